//! Looks at every file in the watched folders, for the writes that raise no event at all: those through
//! an open mapping, or through a new link outside the checkout.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use crate::checkout::names;
use crate::paths::folder_prefix;
use crate::track::file_state::may_have_changed_since;

/// While the watcher is in use, a rescan is started in the background once the last is this old.
const BACKGROUND_AGE: Duration = Duration::from_secs(30);
/// No answer rests on an older rescan than this. After a pause in its use, the watcher rescans first.
const MAX_AGE: Duration = Duration::from_secs(58);
const BACKGROUND_NICENESS: i32 = 10;
/// Each thread costs memory.
const MAX_THREADS: usize = 4;

#[derive(Clone, Copy)]
struct Moment {
    instant: Instant,
    /// For comparing with files' times.
    time: SystemTime,
}

/// The files that a rescan found changed, relative to the checkout. Gaining a link counts as a change.
pub type Changed = Vec<(String, Stat)>;

/// What to look at.
pub struct WatchedFolders {
    pub top: PathBuf,
    pub relative: Vec<String>,
}

pub struct Rescans {
    /// Every write before this moment is known.
    complete_up_to: Moment,
    running: Option<(Moment, JoinHandle<Changed>)>,
}

impl Moment {
    fn now() -> Self {
        Self {
            instant: Instant::now(),
            time: SystemTime::now(),
        }
    }
}

impl Rescans {
    /// For a watcher that is about to look at every file.
    pub fn new() -> Self {
        Self {
            complete_up_to: Moment::now(),
            running: None,
        }
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        now.duration_since(self.complete_up_to.instant) > MAX_AGE
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.running.is_none() && now.duration_since(self.complete_up_to.instant) > BACKGROUND_AGE
    }

    /// The result waits for `take_finished`, so the end of a rescan wakes nobody.
    pub fn start_in_background(&mut self, folders: WatchedFolders) {
        let began = Moment::now();
        let since = self.complete_up_to.time;
        let thread = std::thread::Builder::new().spawn(move || {
            // On Linux this lowers the priority of this thread alone.
            let _ = rustix::process::nice(BACKGROUND_NICENESS);
            changed_in(&folders.top, &folders.relative, since)
        });
        // Without a thread, the next rescan is made when it is overdue.
        self.running = thread.ok().map(|thread| (began, thread));
    }

    pub fn take_finished(&mut self) -> Changed {
        let Some((began, thread)) = self.running.take_if(|(_, thread)| thread.is_finished()) else {
            return Vec::new();
        };
        let Ok(changed) = thread.join() else {
            return Vec::new();
        };
        self.complete_up_to = began;
        changed
    }

    /// Rescans on several cores, for an asker who is waiting.
    pub fn run_now(&mut self, folders: &WatchedFolders) -> Changed {
        self.running = None;
        let since = std::mem::replace(&mut self.complete_up_to, Moment::now()).time;
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_THREADS);
        let share = folders.relative.len().div_ceil(threads).max(1);
        std::thread::scope(|scope| {
            let mut changed = Vec::new();
            let mut workers = Vec::new();
            for part in folders.relative.chunks(share) {
                match std::thread::Builder::new()
                    .spawn_scoped(scope, move || changed_in(&folders.top, part, since))
                {
                    Ok(worker) => workers.push(worker),
                    Err(_) => changed.extend(changed_in(&folders.top, part, since)),
                }
            }
            for worker in workers {
                changed.extend(
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                );
            }
            changed
        })
    }
}

/// A folder that cannot be read is passed over, since an event has told of that.
fn changed_in(top: &std::path::Path, folders: &[String], since: SystemTime) -> Changed {
    let mut changed = Vec::new();
    for folder in folders {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        let Ok(open) = rustix::fs::open(top.join(names::to_path(folder)), flags, Mode::empty())
        else {
            continue;
        };
        let Ok(entries) = Dir::read_from(&open) else {
            continue;
        };
        for entry in entries
            .map_while(Result::ok)
            .filter(|entry| entry.file_type() != FileType::Directory)
        {
            let Ok(stat) = rustix::fs::statat(&open, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
            else {
                continue;
            };
            if FileType::from_raw_mode(stat.st_mode).is_file()
                && may_have_changed_since(&stat, since)
            {
                changed.push((
                    folder_prefix(folder) + &names::to_text(entry.file_name().to_bytes()),
                    stat,
                ));
            }
        }
    }
    changed
}
