//! The limits on every call into a plugin: time, memory, handles and disk space. The plugin's WASM
//! code is called the *guest*.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::events::Progress;
use crate::state::data_folder;

/// How many resource handles a guest may hold at once.
pub const MAX_HANDLES: usize = 2048;
/// In a call that covers several projects, this is added to `MAX_HANDLES` for each of them.
pub const HANDLES_PER_COMBINED_INDEX: usize = 64;
/// The largest file that `read-text` loads, whatever limit the guest asks for.
const MAX_TEXT_BYTES: u64 = 1 << 30;
/// How many elements all of a component's WASM tables may have together.
const MAX_TABLE_ELEMENTS: usize = 4_000_000;
/// The shortest pause between two checks of a running call.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The pause after measuring the data folder is at least this many times as long as the measuring
/// took, so that measuring a folder of many files does not become most of the work.
const PAUSE_TO_MEASURING_RATIO: u32 = 10;
/// How often `EpochTicker` makes a busy guest yield, so that its limits can be checked.
const EPOCH_INTERVAL: Duration = Duration::from_millis(25);
/// With less free space than this, a disk counts as full.
const MIN_FREE_DISK_BYTES: u64 = 1 << 20;

/// The limits of a call that the user can configure.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The timeout. It restarts whenever the plugin reports that it has indexed more files.
    pub time: Duration,
    pub memory_bytes: u64,
    /// The maximum size of the plugin's data folder.
    pub data_bytes: u64,
}

impl Limits {
    /// Lowers the size limit that a guest has given for reading files. A file that is too large for the
    /// guest's memory must not be loaded into the host's either.
    pub(super) fn cap_file_bytes(self, max_bytes: u64) -> u64 {
        max_bytes.min(MAX_TEXT_BYTES).min(self.memory_bytes)
    }
}

impl Default for Limits {
    /// Returns the limits of a plugin's `describe` call.
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory_bytes: 512 << 20,
            // `describe` has no data folder.
            data_bytes: 0,
        }
    }
}

/// The error with which the host stops a guest on purpose, as opposed to a crash. Usually the guest
/// has exceeded a limit, but the call may also have been cancelled, or its tool answer be invalid.
#[derive(Debug)]
pub struct LimitExceeded {
    /// The message for the user.
    pub reason: String,
    /// Whether the exceeded limit is the timeout. Only then is a retry worthwhile.
    pub is_timeout: bool,
}

impl LimitExceeded {
    /// Creates the error for any cause other than the timeout. The call will not be retried.
    pub fn new(reason: String) -> Self {
        Self {
            reason,
            is_timeout: false,
        }
    }
}

impl fmt::Display for LimitExceeded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for LimitExceeded {}

/// The memory that one guest, or several together, may use. Clones share one count.
#[derive(Clone)]
pub struct MemoryBudget {
    max_bytes: u64,
    used_bytes: Arc<AtomicU64>,
}

impl MemoryBudget {
    pub fn new(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            used_bytes: Arc::default(),
        }
    }

    pub fn free_bytes(&self) -> u64 {
        self.max_bytes - self.used_bytes.load(Ordering::Relaxed)
    }

    /// Counts `bytes` as used, unless that would exceed the budget. Returns whether it did.
    fn try_take(&self, bytes: u64) -> bool {
        let add_if_it_fits = |used: u64| {
            let total = used.saturating_add(bytes);
            if total > self.max_bytes {
                return None;
            }
            Some(total)
        };
        self.used_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add_if_it_fits)
            .is_ok()
    }
}

/// Limits the total size of all of a component's memories, and the total size of all of its tables.
///
/// Growth past a limit is an error rather than `Ok(false)`, so that the call ends with a message
/// that names the limit.
pub struct MemoryLimiter {
    pub budget: MemoryBudget,
    /// This component's share of `budget`, which is given back when the limiter is dropped.
    used_bytes: u64,
    used_table_elements: usize,
    has_run_out: bool,
}

impl MemoryLimiter {
    pub fn new(max_bytes: u64) -> Self {
        Self::sharing(&MemoryBudget::new(max_bytes))
    }

    pub fn sharing(budget: &MemoryBudget) -> Self {
        Self {
            budget: budget.clone(),
            used_bytes: 0,
            used_table_elements: 0,
            has_run_out: false,
        }
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes
    }

    /// Returns whether the component has asked for more memory than the budget had left.
    pub fn has_run_out(&self) -> bool {
        self.has_run_out
    }
}

impl Drop for MemoryLimiter {
    fn drop(&mut self) {
        self.budget
            .used_bytes
            .fetch_sub(self.used_bytes, Ordering::Relaxed);
    }
}

impl wasmtime::ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let added_bytes = desired.saturating_sub(current) as u64;
        if !self.budget.try_take(added_bytes) {
            self.has_run_out = true;
            let limit = to_mebibytes(self.budget.max_bytes);
            let reason =
                format!("the plugin went over its memory limit of {limit} MiB (maxMemoryMb)");
            return Err(LimitExceeded::new(reason).into());
        }
        self.used_bytes += added_bytes;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let added_elements = desired.saturating_sub(current);
        self.used_table_elements = self.used_table_elements.saturating_add(added_elements);
        if self.used_table_elements > MAX_TABLE_ELEMENTS {
            let reason =
                format!("the plugin went over the limit of {MAX_TABLE_ELEMENTS} table elements");
            return Err(LimitExceeded::new(reason).into());
        }
        Ok(true)
    }
}

/// Measures the time that counts towards a call's timeout. Clones share one start time.
#[derive(Clone)]
pub struct Stopwatch(Arc<Mutex<Instant>>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn restart(&self) {
        *self.lock_start_time() = Instant::now();
    }

    fn elapsed(&self) -> Duration {
        self.lock_start_time().elapsed()
    }

    fn lock_start_time(&self) -> MutexGuard<'_, Instant> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A thread that increments the engine's *epoch*, a counter that running guests check, and yield
/// when it changes. The thread lasts for only one call, so that an idle process never wakes up.
pub struct EpochTicker {
    /// Nothing is ever sent. Dropping the sender disconnects the channel, which stops the thread.
    _stop_sender: mpsc::Sender<()>,
}

impl EpochTicker {
    pub fn start(engine: &wasmtime::Engine) -> std::io::Result<Self> {
        let engine = engine.clone();
        let (stop_sender, stop_receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while stop_receiver.recv_timeout(EPOCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                engine.increment_epoch();
            }
        })?;
        Ok(Self {
            _stop_sender: stop_sender,
        })
    }
}

/// Returns whether the disk that holds `dir` is full. Returns false if its size is unknown.
pub fn is_disk_full(dir: &Utf8Path) -> bool {
    let Ok(disk) = rustix::fs::statvfs(dir.as_std_path()) else {
        return false;
    };
    let has_known_size = disk.f_blocks > 0;
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    has_known_size && free_bytes < MIN_FREE_DISK_BYTES
}

/// Fails if the plugin's data folder is larger than `limits` allow.
pub fn check_data_size(data_dir: &Utf8Path, limits: Limits) -> Result<(), LimitExceeded> {
    if data_folder::size(data_dir) > limits.data_bytes {
        return Err(LimitExceeded::new(format!(
            "the plugin's data folder is over its size limit of {} MiB; raise maxDataMb, or drop the index with: codeindex-sync remove",
            to_mebibytes(limits.data_bytes)
        )));
    }
    Ok(())
}

/// Returns when the call times out, is cancelled, or has filled its data folder past the limit.
/// Until then, it ticks `progress` at each check, to show that the call is still running.
///
/// This future shares a thread with the guest. The `EpochTicker` makes a busy guest yield so that
/// the future can run, and a sleeping guest has yielded already.
pub async fn wait_until_exceeded(
    limits: Limits,
    stopwatch: Stopwatch,
    writable_data_dir: Option<&Utf8Path>,
    progress: Progress,
) -> LimitExceeded {
    let mut pause = MIN_CHECK_INTERVAL;
    loop {
        let Some(time_left) = limits.time.checked_sub(stopwatch.elapsed()) else {
            return LimitExceeded {
                reason: format!("timed out after {} ms (timeoutMs)", limits.time.as_millis()),
                is_timeout: true,
            };
        };
        tokio::time::sleep(pause.min(time_left)).await;

        progress.tick();
        if progress.is_cancelled() {
            return LimitExceeded::new("the call was cancelled".into());
        }

        let measuring_start = Instant::now();
        if let Some(data_dir) = writable_data_dir
            && let Err(exceeded) = check_data_size(data_dir, limits)
        {
            return exceeded;
        }
        pause = MIN_CHECK_INTERVAL.max(measuring_start.elapsed() * PAUSE_TO_MEASURING_RATIO);
    }
}

fn to_mebibytes(bytes: u64) -> f64 {
    bytes as f64 / (1024.0 * 1024.0)
}

#[cfg(test)]
mod tests {
    use wasmtime::ResourceLimiter;

    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn all_memories_of_a_component_count_towards_one_limit() {
        let mut limiter = MemoryLimiter::new(100);
        // The first memory grows to 60 bytes.
        assert!(limiter.memory_growing(0, 40, None).is_ok());
        assert!(limiter.memory_growing(40, 60, None).is_ok());
        // The second memory has room for 40.
        assert!(limiter.memory_growing(0, 40, None).is_ok());
        assert!(limiter.memory_growing(40, 41, None).is_err());
    }

    #[test]
    fn components_share_a_budget_until_they_are_dropped() {
        let budget = MemoryBudget::new(100);
        let mut first = MemoryLimiter::sharing(&budget);
        let mut second = MemoryLimiter::sharing(&budget);
        assert!(first.memory_growing(0, 60, None).is_ok());
        assert!(second.memory_growing(0, 41, None).is_err());
        drop(first);
        assert!(second.memory_growing(0, 100, None).is_ok());
    }

    #[test]
    fn all_tables_of_a_component_count_towards_one_limit() {
        let mut limiter = MemoryLimiter::new(0);
        assert!(
            limiter
                .table_growing(0, MAX_TABLE_ELEMENTS - 1, None)
                .is_ok()
        );
        assert!(limiter.table_growing(0, 1, None).is_ok());
        assert!(limiter.table_growing(0, 1, None).is_err());
    }

    #[test]
    fn empty_files_count_towards_the_size_of_a_data_folder() {
        let scratch = Scratch::new();
        let limits = Limits {
            data_bytes: 8192,
            ..Limits::default()
        };

        scratch.write("a", "");
        assert!(check_data_size(&scratch.dir, limits).is_ok());
        scratch.write("b", "");
        assert!(check_data_size(&scratch.dir, limits).is_ok());
        scratch.write("c", "");
        assert!(check_data_size(&scratch.dir, limits).is_err());
    }
}
