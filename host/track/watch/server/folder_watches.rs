//! Keeps an inotify watch on each folder of a checkout. An event names its folder only by the number of the
//! watch, so this module also finds the path that each event is about.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::inotify::{ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::inotify::{self, Event, Inotify, Subscription, WatchDescriptor};
use super::mounts;
use super::path_map::{PathMap, TOP_LEVEL, remove_tree};
use super::rescan::FolderList;
use crate::checkout::names;
use crate::error::problem;
use crate::paths::folder_prefix;
use crate::track::watch::protocol::FileId;

/// The flags for the watch on each folder of the checkout.
///
/// They include no event for reads, so reading files never wakes the watcher. `EXCL_UNLINK` is left
/// out because it would hide the writes to a file that was opened with `O_TMPFILE` and linked
/// later.
const FOLDER_WATCH_FLAGS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// The meaning of one inotify event.
pub enum WatchEvent {
    /// Something happened at `path`, which is relative to the checkout. If the path is `TOP_LEVEL`,
    /// anything may have changed.
    PathChanged { path: String, kind: ChangeKind },
    /// A file that was created without a name (`O_TMPFILE`) was written. It may have been linked
    /// to a path since, but the event does not say which.
    UnnamedFileWritten,
    /// A file was renamed into a git directory, which is how git replaces its index and config.
    GitFileReplaced,
    /// An event that only wakes the watcher: a path that was passed to `wake_on_removal` may be
    /// gone, a watch was removed, or a folder reported a change that its parent reports too.
    Other,
}

/// What happened at the path of a `WatchEvent::PathChanged`.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangeKind {
    /// Any change to a folder.
    Folder,
    /// A file was created at, linked to or moved to the path.
    NewFileName,
    /// A file that was open for writing under the path was closed.
    FileClosed,
    /// Any other change to a file, such as a write or a deletion.
    Other,
}

impl ChangeKind {
    fn from_flags(flags: ReadFlags) -> Self {
        if flags.contains(ReadFlags::ISDIR) {
            Self::Folder
        } else if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
            Self::NewFileName
        } else if flags.contains(ReadFlags::CLOSE_WRITE) {
            Self::FileClosed
        } else {
            Self::Other
        }
    }
}

/// The result of trying to watch a folder.
#[derive(PartialEq)]
pub enum WatchOutcome {
    Watched,
    /// The path is gone, or leads to something other than a folder, such as a symlink.
    Missing,
    /// The user has no permission to read the folder.
    Unreadable,
}

/// The watches on a checkout's folders. Folders are named by their path relative to the checkout.
pub struct FolderWatches {
    pub subscription: Subscription,
    top: Utf8PathBuf,
    descriptor_by_folder: PathMap<WatchDescriptor>,
    folder_by_descriptor: HashMap<WatchDescriptor, String>,
}

impl FolderWatches {
    pub fn new(top: &Utf8Path, inotify: &Inotify) -> Self {
        Self {
            subscription: inotify.subscribe(),
            top: top.into(),
            descriptor_by_folder: PathMap::new(),
            folder_by_descriptor: HashMap::new(),
        }
    }

    /// Converts a path that is relative to the checkout into a path for system calls.
    pub fn absolute_path(&self, path: &str) -> PathBuf {
        self.top.as_std_path().join(names::to_path(path))
    }

    pub fn folder_count(&self) -> usize {
        self.descriptor_by_folder.len()
    }

    /// Returns a copy of the list of watched folders, for a rescan, which checks each file in them
    /// for writes that raised no event.
    pub fn folder_list(&self) -> FolderList {
        FolderList {
            top: self.top.clone().into(),
            folders: self.descriptor_by_folder.keys().cloned().collect(),
        }
    }

    pub fn is_watched(&self, folder: &str) -> bool {
        self.descriptor_by_folder.contains_key(folder)
    }

    /// Sets a watch on `folder`, but not on its subfolders. Fails if inotify could miss the
    /// folder's changes, because of its file system or because it is mounted at two paths.
    pub fn watch(&mut self, folder: &str) -> Result<WatchOutcome> {
        let path = self.absolute_path(folder);
        let descriptor = match self.subscription.add_watch(&path, FOLDER_WATCH_FLAGS) {
            Ok(descriptor) => descriptor,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(WatchOutcome::Missing),
            Err(Errno::ACCESS) => return Ok(WatchOutcome::Unreadable),
            // Inotify reports the user's limit on watches as "no space left on device".
            Err(Errno::NOSPC) => return Err(inotify::limit_error("watches")),
            Err(error) => {
                return Err(problem(
                    format!("cannot watch {}: {error}", path.display()),
                    "move that folder out of the checkout, or have git ignore it",
                ));
            }
        };
        mounts::check_file_system(&path)?;

        // Inotify gives a folder one descriptor, whichever path leads to the folder. If the
        // descriptor was known under another path, the folder has usually just been moved, so
        // forget that path. The exception is a folder that is mounted at both paths.
        let previous_folder = self
            .folder_by_descriptor
            .insert(descriptor, folder.to_owned());
        if let Some(previous_folder) = previous_folder
            && previous_folder != folder
        {
            self.descriptor_by_folder.remove(&previous_folder);
            ensure_not_same_folder(&self.absolute_path(&previous_folder), &path)?;
        }

        self.descriptor_by_folder
            .insert(folder.to_owned(), descriptor);
        Ok(WatchOutcome::Watched)
    }

    /// Removes the watches on `folder` and on all folders under it.
    pub fn unwatch(&mut self, folder: &str) {
        for descriptor in remove_tree(&mut self.descriptor_by_folder, folder) {
            self.folder_by_descriptor.remove(&descriptor);
            self.subscription.remove_watch(descriptor);
        }
    }

    /// Makes the watcher wake when the file or folder at `path` is deleted, renamed or replaced.
    pub fn wake_on_removal(&mut self, path: &Utf8Path) -> Result<()> {
        let deletion_flag = if path.is_dir() {
            WatchFlags::DELETE_SELF
        } else {
            // Unlinking a file changes its link count, which is an attribute.
            WatchFlags::ATTRIB
        };
        self.add_wake_watch(path, deletion_flag | WatchFlags::MOVE_SELF)
    }

    /// Makes the watcher wake when git replaces its index or config, so that the watcher can catch
    /// up before a client is waiting.
    pub fn wake_on_git_writes(&mut self, git_dir: &Utf8Path) -> Result<()> {
        self.add_wake_watch(git_dir, WatchFlags::MOVED_TO)
    }

    /// Adds a watch whose only purpose is to wake the watcher.
    fn add_wake_watch(&mut self, path: &Utf8Path, flags: WatchFlags) -> Result<()> {
        match self.subscription.add_watch(path.as_std_path(), flags) {
            Err(Errno::NOSPC) => Err(inotify::limit_error("watches")),
            // Other errors are harmless: the watch only speeds up a check that happens anyway.
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// Calls `handle_event` for each event since the last call.
    pub fn read_events(&self, mut handle_event: impl FnMut(WatchEvent)) -> Result<()> {
        for event in self.subscription.take_events()? {
            handle_event(self.translate_event(event));
        }
        Ok(())
    }

    fn translate_event(&self, event: Event) -> WatchEvent {
        let flags = event.flags;
        let everything_changed = WatchEvent::PathChanged {
            path: TOP_LEVEL.to_owned(),
            kind: ChangeKind::Folder,
        };
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            return everything_changed;
        }

        let watched_folder = self.folder_by_descriptor.get(&event.descriptor);
        let Some(name) = event.file_name else {
            // The event is about a watched path itself. That matters only for the top level,
            // because a change to any other folder is also reported by the folder's parent.
            if watched_folder.is_some_and(|folder| folder == TOP_LEVEL) {
                return everything_changed;
            }
            return WatchEvent::Other;
        };
        let Some(folder) = watched_folder else {
            // Outside the checkout's folders, only `wake_on_git_writes` asks for events with names.
            // A queued event of a folder that has since been unwatched also ends up here.
            return WatchEvent::GitFileReplaced;
        };

        let path = folder_prefix(folder) + &name;
        let is_write =
            flags.intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE | ReadFlags::ATTRIB);
        // An ordinary file may be named like `#123` too, but then the path exists.
        let is_unnamed_file_write =
            is_write && is_tmpfile_name(&name) && !self.absolute_path(&path).exists();
        if is_unnamed_file_write {
            return WatchEvent::UnnamedFileWritten;
        }
        WatchEvent::PathChanged {
            path,
            kind: ChangeKind::from_flags(flags),
        }
    }
}

/// Returns whether `name` has the form that the kernel uses for a file opened with `O_TMPFILE`: `#`
/// followed by the inode number.
fn is_tmpfile_name(name: &str) -> bool {
    name.strip_prefix('#')
        .is_some_and(|inode| inode.parse::<u64>().is_ok())
}

/// Fails if both paths lead to the same folder, because its events could name only one of the
/// paths.
fn ensure_not_same_folder(previous_path: &Path, path: &Path) -> Result<()> {
    let Some(previous_id) = FileId::for_path(previous_path) else {
        // Nothing is left at the previous path, so the folder was moved.
        return Ok(());
    };
    if FileId::for_path(path) != Some(previous_id) {
        return Ok(());
    }

    let message = format!(
        "{} is also mounted at {}, and inotify can report its changes \
         under only one of these paths",
        previous_path.display(),
        path.display()
    );
    let is_mounted_twice = is_canonical(previous_path) && is_canonical(path);
    if is_mounted_twice {
        return Err(problem(message, "have git ignore one of the two folders"));
    }
    // One path leads through a symlink, which may have just replaced a folder. Return an error
    // without a remedy, which counts as temporary, so that the next `catch_up` tries again.
    bail!(message)
}

/// Returns whether the absolute `path` exists and has no symlink in it.
fn is_canonical(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real_path| real_path == path)
}
