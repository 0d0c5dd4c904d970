//! The files whose changes inotify may not report. Before each response, the watcher *polls* them:
//! it compares each file's [`stamp`], a hash of its size, times and inode, with the previous stamp.
//!
//! Inotify reports a write only in the folder through which the writer opened the file. So there is
//! no event for a file's other hard links, for a file that is mounted from elsewhere, or for a
//! file that was opened before it got its current name.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{FileType, Stat};

use super::path_map::PathMap;
use crate::checkout::names;
use crate::track::file_state::{may_have_changed_since, stamp};

/// The limit on `PolledFiles::new_names`. Editors save by renaming, so new names keep coming.
/// Writes to a name that has been dropped from the list are left for a rescan to find.
const MAX_NEW_NAMES: usize = 64;

/// The stamp that a polled file had when it was last checked. It is `None` if the file has not been
/// checked yet, or if its stamp was too recent to rely on.
type LastStamp = Option<u64>;

/// The set of polled files. Paths are relative to the checkout.
#[derive(Default)]
pub struct PolledFiles {
    /// Files that have several hard links or are mount points. An entry stays until its file is
    /// deleted.
    linked_or_mounted_files: PathMap<LastStamp>,
    /// The inodes of `linked_or_mounted_files`. Every name that these inodes have in the checkout
    /// must be polled too.
    linked_inodes: HashSet<u64>,
    /// Paths that a file was created at or moved to, oldest first. A path is removed when inotify
    /// reports under that name that a writer has closed the file.
    new_names: VecDeque<(String, LastStamp)>,
    /// Set when a file is first seen to have several hard links. Its other names are unknown until
    /// the next rescan, after which the caller clears this flag.
    pub has_unknown_links: bool,
}

impl PolledFiles {
    /// Starts polling the regular file at `path` if it has several hard links, or once had. May set
    /// `has_unknown_links`.
    pub fn add_if_hard_linked(&mut self, path: &str, stat: &Stat) {
        if self.linked_inodes.contains(&stat.st_ino) {
            self.add(path, stat);
        } else if stat.st_nlink > 1 {
            // This inode is new here, so its other names in the checkout are not polled yet.
            self.has_unknown_links = true;
            self.add(path, stat);
        }
    }

    /// Starts polling the hard-linked or mounted regular file at `path`, until the file is deleted.
    pub fn add(&mut self, path: &str, stat: &Stat) {
        self.linked_inodes.insert(stat.st_ino);
        self.linked_or_mounted_files
            .entry(path.to_owned())
            .or_insert_with(|| reliable_stamp(stat));
    }

    /// Starts polling a path that a file was just created at or moved to. A process may still have
    /// the file open under another name, and its writes would raise no event for `path`.
    pub fn add_new_name(&mut self, path: &str) {
        self.remove_new_name(path);
        if self.new_names.len() == MAX_NEW_NAMES {
            self.new_names.pop_front();
        }
        let not_checked_yet: LastStamp = None;
        self.new_names.push_back((path.to_owned(), not_checked_yet));
    }

    /// Stops polling a path that was passed to `add_new_name`.
    pub fn remove_new_name(&mut self, path: &str) {
        self.new_names.retain(|(name, _)| name != path);
    }

    /// Returns the path and current stamp of each polled file that may have changed since the last
    /// call. Stops polling the files that no longer exist. `top` is the checkout's top level.
    pub fn poll(&mut self, top: &Path) -> Vec<(String, u64)> {
        let mut changed_files = Vec::new();

        let mut deleted_paths = Vec::new();
        for (path, last_stamp) in &mut self.linked_or_mounted_files {
            match poll_file(top, path, last_stamp) {
                PollResult::Unchanged => {}
                PollResult::Changed { new_stamp } => changed_files.push((path.clone(), new_stamp)),
                PollResult::Deleted => deleted_paths.push(path.clone()),
            }
        }
        for path in deleted_paths {
            self.linked_or_mounted_files.remove(&path);
        }

        let mut deleted_names = Vec::new();
        for (path, last_stamp) in &mut self.new_names {
            match poll_file(top, path, last_stamp) {
                PollResult::Unchanged => {}
                PollResult::Changed { new_stamp } => changed_files.push((path.clone(), new_stamp)),
                PollResult::Deleted => deleted_names.push(path.clone()),
            }
        }
        for path in deleted_names {
            self.remove_new_name(&path);
        }

        changed_files
    }
}

/// The result of comparing one file with its last stamp.
enum PollResult {
    Unchanged,
    /// The stamp differs, or there was no reliable stamp to compare with.
    Changed {
        new_stamp: u64,
    },
    /// The path is no longer a regular file, or is inaccessible.
    Deleted,
}

/// Compares the file at `path`, relative to `top`, with `last_stamp`, and updates `last_stamp`.
fn poll_file(top: &Path, path: &str, last_stamp: &mut LastStamp) -> PollResult {
    let Some(stat) = stat_regular_file(&top.join(names::to_path(path))) else {
        return PollResult::Deleted;
    };
    let new_stamp = stamp(&stat);
    if *last_stamp == Some(new_stamp) {
        return PollResult::Unchanged;
    }
    // If the stamp is too recent to rely on, the next poll reports the file again.
    *last_stamp = reliable_stamp(&stat);
    PollResult::Changed { new_stamp }
}

/// Returns the result of `lstat`, or `None` if `path` is inaccessible or is not a regular file.
pub fn stat_regular_file(path: &Path) -> Option<Stat> {
    let stat = rustix::fs::lstat(path).ok()?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return None;
    }
    Some(stat)
}

/// Returns the file's stamp, or `None` if the file changed so recently that another write could
/// leave the same stamp.
pub fn reliable_stamp(stat: &Stat) -> Option<u64> {
    if may_have_changed_since(stat, SystemTime::now()) {
        None
    } else {
        Some(stamp(stat))
    }
}
