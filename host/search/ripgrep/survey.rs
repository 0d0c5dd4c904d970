//! Finds everything in a folder that the index does not rule out, whatever ripgrep's rules make of it.
//!
//! Ripgrep's walker spends most of its time matching each name against the ignore rules. This only
//! compares names, so the walker is left with the few folders that hold something else.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

use crate::checkout::names;
use crate::paths::folder_prefix;
use crate::track::FileState;
use crate::track::watch::RipgrepDifferences;

/// A folder with fewer files is not worth sharing among threads.
const FILES_PER_TASK: usize = 1000;

pub struct Survey<'a> {
    pub project: &'a Path,
    pub freshness: Freshness,
}

/// How we know that a file is still as it was indexed.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    ByWatcher,
    /// Looking at each stamp here is cheaper than a scan, since git need not walk too.
    ByStamp,
}

/// A name in a folder, as the index knows it.
enum Known<'a> {
    File(&'a FileState),
    /// With the files at any depth in it.
    Folder(&'a [FileState]),
}

impl Survey<'_> {
    /// The paths at or under `folder` that are not among the sorted `ruled_out`, which all lie under it.
    /// A folder stands for everything in it.
    pub fn others(&self, folder: &str, ruled_out: &[FileState]) -> Vec<String> {
        let Some(Ok((mut others, subfolders))) =
            (!ruled_out.is_empty()).then(|| self.read(folder, ruled_out))
        else {
            return vec![folder.into()];
        };
        let inside = |(subfolder, files): &(String, &[FileState])| self.others(subfolder, files);
        if ruled_out.len() < FILES_PER_TASK {
            others.extend(subfolders.iter().flat_map(inside));
        } else {
            others.par_extend(subfolders.par_iter().flat_map_iter(inside));
        }
        others
    }

    /// The other entries of this one folder, and the folders in it that hold any of the `ruled_out`.
    #[allow(clippy::type_complexity, reason = "the pair is taken apart at once")]
    fn read<'a>(
        &self,
        folder: &str,
        ruled_out: &'a [FileState],
    ) -> io::Result<(Vec<String>, Vec<(String, &'a [FileState])>)> {
        let (on_disk, prefix) = (
            self.project.join(names::to_path(folder)),
            folder_prefix(folder),
        );
        let open = rustix::fs::open(
            &on_disk,
            OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let (known, mut others, mut subfolders) =
            (by_name(ruled_out, prefix.len()), Vec::new(), Vec::new());
        let mut entries = Dir::new(open)?;
        while let Some(entry) = entries.read().transpose()? {
            let name = names::to_text(entry.file_name().to_bytes());
            let is_unchanged = |file: &FileState| {
                let stat = entries.fd().and_then(|dir| {
                    rustix::fs::statat(dir, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
                });
                stat.is_ok_and(|stat| file.matches_stat(&stat))
            };
            match (known.get(name.as_str()), entry.file_type()) {
                _ if name == "." || name == ".." => {}
                (Some(Known::Folder(files)), FileType::Directory) => {
                    subfolders.push((prefix.clone() + &name, *files))
                }
                // The walker must come by a faulty ignore file, to complain of it as ripgrep does.
                (Some(Known::File(file)), FileType::RegularFile)
                    if (self.freshness == Freshness::ByWatcher || is_unchanged(file))
                        && !RipgrepDifferences::is_invalid_ignore_file(&on_disk, &name) => {}
                _ => others.push(prefix.clone() + &name),
            }
        }
        Ok((others, subfolders))
    }
}

/// The sorted `files` all lie in one folder, whose path and slash take `prefix_length` bytes.
fn by_name(mut files: &[FileState], prefix_length: usize) -> HashMap<&str, Known<'_>> {
    let mut known = HashMap::new();
    while let Some(first) = files.first() {
        let below = &first.path[prefix_length..];
        let (name, entry, count) = match below.find('/') {
            None => (below, Known::File(first), 1),
            Some(slash) => {
                let inside = FileState::starting_with(files, &first.path[..=prefix_length + slash]);
                (&below[..slash], Known::Folder(inside), inside.len())
            }
        };
        known.insert(name, entry);
        files = &files[count..];
    }
    known
}
