//! A *rescan* checks the ctime (inode change time) of every file in the watched folders, to find
//! the writes that raise no file system event: writes through a memory mapping, or through a new
//! hard link outside the checkout.
//!
//! There is no timer: the watcher checks whether a rescan is due only after a client's request or
//! an edit, so an idle watcher never wakes.

use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use crate::checkout::names;
use crate::paths::folder_prefix;
use crate::track::file_state::may_have_changed_since;

/// While the watcher is in use, a background rescan starts once the last rescan is this old.
const BACKGROUND_RESCAN_DUE_AFTER: Duration = Duration::from_secs(30);
/// If the last rescan is older than this, the watcher rescans before it responds to a client. The
/// value is just under the one minute that `docs/hooks.md` promises.
const RESCAN_OVERDUE_AFTER: Duration = Duration::from_secs(58);
/// How much the `nice` value of a background rescan's thread is raised.
const BACKGROUND_NICENESS: i32 = 10;
/// The most threads that `rescan_now` uses. Each thread costs memory.
const MAX_THREADS: usize = 4;

/// The folders whose files a rescan checks.
pub struct FolderList {
    /// The checkout's top level.
    pub top: PathBuf,
    /// The folders, relative to `top`.
    pub folders: Vec<String>,
}

/// A file that may have changed since the previous rescan. Gaining a hard link counts as a change.
pub struct ChangedFile {
    /// The path relative to the checkout.
    pub path: String,
    pub stat: Stat,
}

/// The time at which a rescan started, on the monotonic clock and on the system clock.
#[derive(Clone, Copy)]
struct StartTime {
    /// Used to measure the age of the rescan.
    instant: Instant,
    /// Used for comparisons with the ctime of files.
    system_time: SystemTime,
}

impl StartTime {
    fn now() -> Self {
        Self {
            instant: Instant::now(),
            system_time: SystemTime::now(),
        }
    }
}

/// A rescan on another thread, whose result has not been collected yet.
struct BackgroundRescan {
    start_time: StartTime,
    thread: JoinHandle<Vec<ChangedFile>>,
}

/// Runs rescans, and knows when the next rescan is due.
pub struct Rescanner {
    /// The start of the last completed rescan. Every write before that time has been found.
    last_rescan: StartTime,
    background_rescan: Option<BackgroundRescan>,
}

impl Rescanner {
    /// Creates a rescanner for a watcher that is about to walk the whole checkout. That walk counts
    /// as the first rescan.
    pub fn new() -> Self {
        Self {
            last_rescan: StartTime::now(),
            background_rescan: None,
        }
    }

    /// Returns whether the last rescan is too old for a response to rely on.
    pub fn is_overdue(&self, now: Instant) -> bool {
        now.duration_since(self.last_rescan.instant) > RESCAN_OVERDUE_AFTER
    }

    pub fn is_background_rescan_due(&self, now: Instant) -> bool {
        self.background_rescan.is_none()
            && now.duration_since(self.last_rescan.instant) > BACKGROUND_RESCAN_DUE_AFTER
    }

    /// Starts a rescan on a low-priority thread. The end of the rescan does not wake the watcher:
    /// the result is kept until `take_background_result` is called.
    pub fn start_in_background(&mut self, folder_list: FolderList) {
        let start_time = StartTime::now();
        let since = self.last_rescan.system_time;
        let spawn_result = thread::Builder::new().spawn(move || {
            // On Linux, `nice` lowers the priority of the calling thread only. If it fails, the
            // rescan still works at normal priority.
            let _ = rustix::process::nice(BACKGROUND_NICENESS);
            find_changed_files(&folder_list.top, &folder_list.folders, since)
        });

        self.background_rescan = match spawn_result {
            Ok(thread) => Some(BackgroundRescan { start_time, thread }),
            // Without a thread, `rescan_now` does the work once the rescan is overdue.
            Err(_) => None,
        };
    }

    /// Returns the files that the background rescan found. The list is empty if no background
    /// rescan has finished, or if its thread panicked. A rescan counts as completed only once this
    /// has returned its files.
    pub fn take_background_result(&mut self) -> Vec<ChangedFile> {
        let finished_rescan = self
            .background_rescan
            .take_if(|rescan| rescan.thread.is_finished());
        let Some(rescan) = finished_rescan else {
            return Vec::new();
        };
        let Ok(changed_files) = rescan.thread.join() else {
            return Vec::new();
        };
        self.last_rescan = rescan.start_time;
        changed_files
    }

    /// Rescans on several threads, because a client is waiting, and returns the changed files. The
    /// result of a background rescan that is under way is discarded.
    pub fn rescan_now(&mut self, folder_list: &FolderList) -> Vec<ChangedFile> {
        self.background_rescan = None;
        let since = self.last_rescan.system_time;
        self.last_rescan = StartTime::now();
        find_changed_files_in_parallel(folder_list, since)
    }
}

/// Divides the folders among several threads, each of which runs `find_changed_files`.
fn find_changed_files_in_parallel(folder_list: &FolderList, since: SystemTime) -> Vec<ChangedFile> {
    let thread_count = match thread::available_parallelism() {
        Ok(core_count) => core_count.get().min(MAX_THREADS),
        Err(_) => 1,
    };
    // `chunks` panics if its size is 0.
    let folders_per_thread = folder_list.folders.len().div_ceil(thread_count).max(1);
    let top = folder_list.top.as_path();

    thread::scope(|scope| {
        let mut changed_files = Vec::new();
        let mut workers = Vec::new();
        for folders in folder_list.folders.chunks(folders_per_thread) {
            let spawn_result = thread::Builder::new()
                .spawn_scoped(scope, move || find_changed_files(top, folders, since));
            match spawn_result {
                Ok(worker) => workers.push(worker),
                // If no thread can be started, the current thread does the work.
                Err(_) => changed_files.extend(find_changed_files(top, folders, since)),
            }
        }

        for worker in workers {
            match worker.join() {
                Ok(files) => changed_files.extend(files),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        changed_files
    })
}

/// Returns the regular files directly in `folders` that may have changed after `since`.
///
/// A folder or file that cannot be read is skipped. Deleting it or changing its permissions raises
/// an event, so the watcher learns of that without a rescan.
fn find_changed_files(top: &Path, folders: &[String], since: SystemTime) -> Vec<ChangedFile> {
    let open_flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    let mut changed_files = Vec::new();

    for folder in folders {
        let absolute_path = top.join(names::to_path(folder));
        let Ok(folder_fd) = rustix::fs::open(absolute_path, open_flags, Mode::empty()) else {
            continue;
        };
        let Ok(entries) = Dir::read_from(&folder_fd) else {
            continue;
        };

        for entry in entries {
            let Ok(entry) = entry else {
                break;
            };
            // This saves a `statat`. The entry's type may be unknown, so `stat` is checked too.
            if entry.file_type() == FileType::Directory {
                continue;
            }
            let name = entry.file_name();
            let Ok(stat) = rustix::fs::statat(&folder_fd, name, AtFlags::SYMLINK_NOFOLLOW) else {
                continue;
            };

            let is_regular_file = FileType::from_raw_mode(stat.st_mode).is_file();
            if is_regular_file && may_have_changed_since(&stat, since) {
                let path = folder_prefix(folder) + &names::to_text(name.to_bytes());
                changed_files.push(ChangedFile { path, stat });
            }
        }
    }
    changed_files
}
