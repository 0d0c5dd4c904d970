//! The inotify watches on a checkout's folders, and their events as paths.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::mounts;
use super::path_map::{PathMap, remove_tree};
use super::rescan::WatchedFolders;
use crate::checkout::names;
use crate::error::problem;
use crate::paths::folder_prefix;
use crate::track::watch::protocol::FileId;

/// No read is among these, so reading files never wakes the watcher. `EXCL_UNLINK` is left out, since it
/// would hide the writes to a file that was opened with `O_TMPFILE` and linked later.
const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub enum Event {
    /// The empty path means that anything may have changed.
    Changed { path: String, how: How },
    /// A file that was opened with `O_TMPFILE` was written. It may have any name by now.
    NamelessWrite,
    /// Git has renamed a file into its own folder, as it does with its index.
    GitWrote,
    /// One of the anchors may be gone, or a watch was removed.
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    /// Anything that happens to a folder.
    Folder,
    /// A file was created, linked or moved to this path.
    Named,
    /// A file that was open for writing under this name was closed.
    Closed,
    Otherwise,
}

pub enum Watched {
    Yes,
    /// The path is no longer a folder.
    Gone,
    Unreadable,
}

pub struct Folders {
    inotify: OwnedFd,
    top: Utf8PathBuf,
    watches: PathMap<i32>,
    paths: HashMap<i32, String>,
}

impl Folders {
    pub fn new(top: &Utf8Path) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(
            |error| match error {
                Errno::MFILE => limit_reached("instances"),
                other => anyhow::Error::new(other).context("cannot use inotify"),
            },
        )?;
        Ok(Self {
            inotify,
            top: top.into(),
            watches: PathMap::new(),
            paths: HashMap::new(),
        })
    }

    pub fn on_disk(&self, path: &str) -> PathBuf {
        self.top.as_std_path().join(names::to_path(path))
    }

    pub fn count(&self) -> usize {
        self.watches.len()
    }

    pub fn list(&self) -> WatchedFolders {
        WatchedFolders {
            top: self.top.clone().into(),
            relative: self.watches.keys().cloned().collect(),
        }
    }

    pub fn is_watched(&self, folder: &str) -> bool {
        self.watches.contains_key(folder)
    }

    pub fn watch(&mut self, folder: &str) -> Result<Watched> {
        let path = self.on_disk(folder);
        let watch = match inotify::add_watch(&self.inotify, &path, CHANGES) {
            Ok(watch) => watch,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(Watched::Gone),
            Err(Errno::ACCESS) => return Ok(Watched::Unreadable),
            Err(Errno::NOSPC) => return Err(limit_reached("watches")),
            Err(error) => {
                return Err(problem(
                    format!("cannot watch {}: {error}", path.display()),
                    "move or ignore that folder",
                ));
            }
        };
        mounts::check_file_system(&path)?;
        // A folder has one watch, whatever path leads to it. Usually it has just been moved here.
        if let Some(other) = self
            .paths
            .insert(watch, folder.into())
            .filter(|other| other != folder)
        {
            self.watches.remove(&other);
            let other = self.on_disk(&other);
            if FileId::of(&other).is_some_and(|id| Some(id) == FileId::of(&path)) {
                // A symlink that has just taken a folder's place explains this too, and is dealt with next time.
                let has_no_link =
                    |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
                let message = format!("{} is also mounted at {}", other.display(), path.display());
                anyhow::ensure!(has_no_link(&other) && has_no_link(&path), message);
                return Err(problem(message, "have git ignore one of the two"));
            }
        }
        self.watches.insert(folder.into(), watch);
        Ok(Watched::Yes)
    }

    /// Stops watching the folder, and those under it.
    pub fn unwatch(&mut self, folder: &str) {
        for watch in remove_tree(&mut self.watches, folder) {
            self.paths.remove(&watch);
            // The kernel has removed the watch of a deleted folder already.
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
    }

    /// Wakes the watcher when this file or folder is deleted, renamed or replaced.
    pub fn wake_for_loss_of(&self, anchor: &Utf8Path) -> Result<()> {
        let unlinked = if anchor.is_dir() {
            WatchFlags::DELETE_SELF
        } else {
            WatchFlags::ATTRIB
        };
        self.wake_for(anchor, unlinked | WatchFlags::MOVE_SELF)
    }

    /// Wakes the watcher when git replaces its index or config, so that it need not catch up while someone waits.
    pub fn wake_for_writes_to(&self, git_dir: &Utf8Path) -> Result<()> {
        self.wake_for(git_dir, WatchFlags::MOVED_TO)
    }

    fn wake_for(&self, path: &Utf8Path, events: WatchFlags) -> Result<()> {
        match inotify::add_watch(
            &self.inotify,
            path.as_std_path(),
            events | WatchFlags::MASK_ADD,
        ) {
            Err(Errno::NOSPC) => Err(limit_reached("watches")),
            // These watches only make the watcher notice sooner what it checks for anyway.
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// Reads the queue dry. Linux queues an event within the call that makes the change, so this
    /// gives every change that has finished.
    pub fn read(&self, mut handle: impl FnMut(Event)) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match reader.next() {
                Ok(event) => handle(self.interpret(&event)),
                Err(Errno::AGAIN) => return Ok(()),
                Err(error) => return Err(error).context("cannot read inotify's events"),
            }
        }
    }

    fn interpret(&self, event: &inotify::Event) -> Event {
        let (flags, everything) = (
            event.events(),
            Event::Changed {
                path: String::new(),
                how: How::Folder,
            },
        );
        match (self.paths.get(&event.wd()), event.file_name()) {
            _ if flags.contains(ReadFlags::QUEUE_OVERFLOW) => everything,
            (Some(folder), Some(name)) => {
                let name = names::to_text(name.to_bytes());
                let path = folder_prefix(folder) + &name;
                // The kernel calls such a file `#` and its inode's number.
                let is_nameless = name
                    .strip_prefix('#')
                    .is_some_and(|number| number.parse::<u64>().is_ok())
                    && flags
                        .intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE | ReadFlags::ATTRIB)
                    && !self.on_disk(&path).exists();
                if is_nameless {
                    Event::NamelessWrite
                } else {
                    Event::Changed {
                        path,
                        how: How::of(flags),
                    }
                }
            }
            // What happens to any other folder is reported by its parent.
            (Some(folder), None) if folder.is_empty() => everything,
            (None, Some(_)) => Event::GitWrote,
            (_, None) => Event::Other,
        }
    }
}

impl How {
    fn of(flags: ReadFlags) -> Self {
        if flags.contains(ReadFlags::ISDIR) {
            How::Folder
        } else if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
            How::Named
        } else if flags.contains(ReadFlags::CLOSE_WRITE) {
            How::Closed
        } else {
            How::Otherwise
        }
    }
}

impl AsFd for Folders {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

/// `what` is `watches` or `instances`.
fn limit_reached(what: &str) -> anyhow::Error {
    let setting = std::fs::read_to_string(format!("/proc/sys/fs/inotify/max_user_{what}"))
        .unwrap_or_default();
    let higher = setting
        .trim()
        .parse()
        .unwrap_or(1_u64 << 18)
        .saturating_mul(4);
    problem(
        format!("your user has no inotify {what} left"),
        format!(
            "run: sudo sysctl fs.inotify.max_user_{what}={higher} && codeindex-sync watch start"
        ),
    )
}
