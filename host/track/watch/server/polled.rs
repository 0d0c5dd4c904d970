//! The files whose changes inotify may not report, and whose stamps are compared before each answer.
//!
//! An event goes to the folder through which a file was opened. So there is none for a file's other hard
//! links, for a file that is mounted from elsewhere, or for one that was opened before it got its name.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{FileType, Stat};

use super::path_map::PathMap;
use crate::checkout::names;
use crate::track::file_state::{may_have_changed_since, stamp};

/// Editors save by renaming, so there is no end to new names. An older one is left to the rescan.
const MAX_NEW_NAMES: usize = 64;

/// None if the stamp was too new to rely on.
type Stamp = Option<u64>;

/// Paths are relative to the checkout.
#[derive(Default)]
pub struct PolledFiles {
    /// Files with several links, and mount points. Entries are removed only once the file is gone.
    lasting: PathMap<Stamp>,
    /// The inodes in `lasting`. All of their names in the checkout are in there too.
    inodes: HashSet<u64>,
    /// Names that were created or moved here, and under which nobody has closed a file since.
    new_names: VecDeque<(String, Stamp)>,
    /// A file has gained a link, and its other names are unknown until the next rescan.
    pub has_unknown_links: bool,
}

impl PolledFiles {
    /// Starts to poll a regular file if it has several links, or had.
    pub fn note(&mut self, path: &str, stat: &Stat) {
        let is_known = self.inodes.contains(&stat.st_ino);
        if stat.st_nlink > 1 || is_known {
            self.has_unknown_links |= !is_known;
            self.add(path, stat);
        }
    }

    pub fn add(&mut self, path: &str, stat: &Stat) {
        self.inodes.insert(stat.st_ino);
        self.lasting
            .entry(path.into())
            .or_insert_with(|| reliable_stamp(stat));
    }

    pub fn note_new_name(&mut self, path: &str) {
        self.note_closed(path);
        if self.new_names.len() == MAX_NEW_NAMES {
            self.new_names.pop_front();
        }
        self.new_names.push_back((path.into(), None));
    }

    pub fn note_closed(&mut self, path: &str) {
        self.new_names.retain(|(name, _)| name != path);
    }

    /// The files that may have changed since the last call, with their stamps.
    pub fn poll(&mut self, top: &Path) -> Vec<(String, u64)> {
        let mut changed = Vec::new();
        let mut is_still_there = |path: &str, known: &mut Stamp| {
            let Some(stat) = regular_file(&top.join(names::to_path(path))) else {
                return false;
            };
            if *known != Some(stamp(&stat)) {
                changed.push((path.to_owned(), stamp(&stat)));
                *known = reliable_stamp(&stat);
            }
            true
        };
        self.lasting
            .retain(|path, known| is_still_there(path, known));
        self.new_names
            .retain_mut(|(path, known)| is_still_there(path, known));
        changed
    }
}

/// None for anything else, and for what cannot be looked at.
pub fn regular_file(path: &Path) -> Option<Stat> {
    rustix::fs::lstat(path)
        .ok()
        .filter(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

pub fn reliable_stamp(stat: &Stat) -> Stamp {
    if may_have_changed_since(stat, SystemTime::now()) {
        None
    } else {
        Some(stamp(stat))
    }
}
