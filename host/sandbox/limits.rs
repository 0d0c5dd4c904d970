//! Time, memory, handles and disk: the bounds on every call.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::events::Progress;
use crate::state::data_folder;

pub const MAX_HANDLES: usize = 2048;
const MAX_TABLE_ELEMENTS: usize = 4_000_000;
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// How often a busy guest yields, so that its limits can be checked.
const TICK: Duration = Duration::from_millis(25);
/// With less free space than this, a disk counts as full.
const FULL_DISK_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: u64,
    pub data_bytes: u64,
}

/// The limits of a plugin's `describe` call.
impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory_bytes: 512 << 20,
            data_bytes: 0,
        }
    }
}

/// A limit that the plugin broke, in words for the user.
#[derive(Debug)]
pub struct LimitExceeded {
    pub reason: String,
    /// The limit was the deadline. That is the only limit for which a retry is worthwhile.
    pub is_timeout: bool,
}

impl LimitExceeded {
    pub fn new(reason: String) -> Self {
        Self {
            reason,
            is_timeout: false,
        }
    }
}

impl std::fmt::Display for LimitExceeded {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for LimitExceeded {}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// Counts all of a component's memories together, and all of its tables.
pub struct MemoryCap {
    limit: u64,
    bytes: u64,
    table_elements: usize,
}

impl MemoryCap {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            bytes: 0,
            table_elements: 0,
        }
    }
}

impl wasmtime::ResourceLimiter for MemoryCap {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.bytes = self
            .bytes
            .saturating_add(desired.saturating_sub(current) as u64);
        if self.bytes > self.limit {
            let limit = mebibytes(self.limit);
            return Err(LimitExceeded::new(format!(
                "the plugin went over its memory limit of {limit} MiB (maxMemoryMb)"
            ))
            .into());
        }
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.table_elements = self
            .table_elements
            .saturating_add(desired.saturating_sub(current));
        if self.table_elements > MAX_TABLE_ELEMENTS {
            return Err(LimitExceeded::new(format!(
                "the plugin went over the limit of {MAX_TABLE_ELEMENTS} table elements"
            ))
            .into());
        }
        Ok(true)
    }
}

/// Measures a call's time against its deadline. It restarts when the plugin acknowledges new work.
#[derive(Clone)]
pub struct Stopwatch(Arc<Mutex<Instant>>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn restart(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    fn elapsed(&self) -> Duration {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .elapsed()
    }
}

/// Advances the engine's epoch, which makes busy guests yield, until it is dropped. Each call has its
/// own ticker, so that an idle process sleeps.
pub struct Ticker {
    _stops_when_dropped: mpsc::Sender<()>,
}

impl Ticker {
    pub fn start(engine: &wasmtime::Engine) -> std::io::Result<Self> {
        let (engine, (sender, receiver)) = (engine.clone(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            while receiver.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                engine.increment_epoch();
            }
        })?;
        Ok(Self {
            _stops_when_dropped: sender,
        })
    }
}

/// A message if the data folder's disk is full. WASI's streams tell a guest only "I/O error".
pub fn full_disk(data_dir: &Utf8Path) -> Option<String> {
    let disk = rustix::fs::statvfs(data_dir.as_std_path())
        .ok()
        .filter(|disk| disk.f_blocks > 0)?;
    (disk.f_bavail.saturating_mul(disk.f_frsize) < FULL_DISK_BYTES)
        .then(|| format!("the disk is full at {data_dir}"))
}

pub fn check_data(dir: Option<&Utf8Path>, limits: Limits) -> Result<(), LimitExceeded> {
    if dir.is_some_and(|dir| data_folder::size(dir) > limits.data_bytes) {
        return Err(LimitExceeded::new(format!(
            "the plugin's data folder is over its size limit of {} MiB; raise maxDataMb, or drop the index with: codeindex-sync remove",
            mebibytes(limits.data_bytes)
        )));
    }
    Ok(())
}

/// Returns when the call runs out of time or disk, or is cancelled. The `Ticker` makes a spinning guest
/// yield so that this can run, and a sleeping guest has yielded already.
pub async fn watch(
    limits: Limits,
    stopwatch: Stopwatch,
    data_dir: Option<&Utf8Path>,
    progress: Progress,
) -> LimitExceeded {
    let mut pause = CHECK_INTERVAL;
    loop {
        let Some(left) = limits.time.checked_sub(stopwatch.elapsed()) else {
            let reason = format!("timed out after {} ms (timeoutMs)", limits.time.as_millis());
            return LimitExceeded {
                reason,
                is_timeout: true,
            };
        };
        tokio::time::sleep(pause.min(left)).await;
        progress.tick();
        if progress.is_cancelled() {
            return LimitExceeded::new("the call was cancelled".into());
        }
        let began = Instant::now();
        if let Err(exceeded) = check_data(data_dir, limits) {
            return exceeded;
        }
        // Measuring a folder of many files must not become most of the work.
        pause = CHECK_INTERVAL.max(began.elapsed() * 10);
    }
}

#[cfg(test)]
mod tests {
    use wasmtime::ResourceLimiter;

    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn all_of_a_components_memories_count_towards_one_cap() {
        let mut cap = MemoryCap::new(100);
        let growths = [(0, 40), (40, 60), (0, 40), (40, 41)];
        assert_eq!(
            growths.map(|(from, to)| cap.memory_growing(from, to, None).is_ok()),
            [true, true, true, false]
        );
    }

    #[test]
    fn all_of_its_tables_count_towards_another() {
        let mut cap = MemoryCap::new(0);
        let sizes = [MAX_TABLE_ELEMENTS - 1, 1, 1];
        assert_eq!(
            sizes.map(|size| cap.table_growing(0, size, None).is_ok()),
            [true, true, false]
        );
    }

    #[test]
    fn empty_files_count_towards_the_size_of_a_data_folder() {
        let scratch = Scratch::new();
        let is_within_limit_with = |name: &str| {
            scratch.write(name, "");
            check_data(
                Some(&scratch.dir),
                Limits {
                    data_bytes: 8192,
                    ..Limits::default()
                },
            )
            .is_ok()
        };
        assert_eq!(
            ["a", "b", "c"].map(is_within_limit_with),
            [true, true, false]
        );
    }
}
