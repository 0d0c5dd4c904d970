//! Finds the paths at which a commit differs from the files on disk, in submodules too.
//!
//! Git is trusted for a file whose size and times are those in its index. Any other file is hashed,
//! as is one that is marked assume-unchanged or skip-worktree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, anyhow};
use bstr::ByteSlice;

use super::changes::{self, IndexEntry, SUBMODULE_MODE, SYMLINK_MODE, TreeDiffEntry};
use super::objects::ObjectStore;

/// What a commit has at one path.
#[derive(Clone)]
pub struct TreeEntry {
    pub mode: String,
    pub id: String,
    /// The repository or submodule that has the object.
    pub store: ObjectStore,
}

impl TreeEntry {
    pub fn is_regular_file(&self) -> bool {
        changes::is_regular_file(&self.mode)
    }
}

impl PartialEq for TreeEntry {
    fn eq(&self, other: &Self) -> bool {
        self.mode == other.mode && self.id == other.id
    }
}

/// How a commit differs from the working tree. Paths are relative to the top of the checkout.
#[derive(Default)]
pub struct Differences {
    /// What the commit has at each path that differs. `None` if it has nothing there.
    pub entries: BTreeMap<Vec<u8>, Option<TreeEntry>>,
    /// The commit's submodules that are not checked out, or that lack the commit that it records.
    pub missing_submodules: Vec<Vec<u8>>,
    /// The files in which a merge, a rebase or the like has left conflicts.
    pub conflicts: BTreeSet<Vec<u8>>,
}

/// Compares `commit` with the checkout at `top`. `files_on_disk` says which untracked files count.
pub fn compare(top: &Path, commit: &str, mut files_on_disk: Vec<&[u8]>) -> Result<Differences> {
    let filter_sections = changes::list_filter_sections(top)?;
    let (diff_listing, index_listing) = run_git(top, commit, &filter_sections)?;
    let index: Vec<IndexEntry> = changes::parse_index(&index_listing).collect();

    let store = ObjectStore::new(top);
    let mut differences = Differences::default();
    let mut paths_to_hash = Vec::new();
    for entry in changes::parse_tree_diff(&diff_listing) {
        if is_unchanged_symlink(top, &entry, &store) {
            continue;
        }
        if entry.is_content_unknown() {
            paths_to_hash.push(entry.path);
        }
        let in_commit = tree_entry(entry.old_mode, entry.old_id, &store);
        differences.entries.insert(entry.path.into(), in_commit);
    }

    let mut submodules = BTreeMap::new();
    for entry in &index {
        if entry.has_conflict {
            differences.conflicts.insert(entry.path.into());
        }
        if entry.is_examined && entry.mode != SUBMODULE_MODE {
            continue;
        }
        // Where `diff-index` has reported nothing, the commit has what the index has.
        let in_index = || tree_entry(entry.mode, entry.id, &store);
        if entry.mode == SUBMODULE_MODE {
            submodules.insert(entry.path.to_vec(), in_index());
        } else if changes::is_regular_file(entry.mode) && changes::can_hash(top, entry.path) {
            let in_commit = differences.entries.entry(entry.path.into());
            in_commit.or_insert_with(in_index);
            paths_to_hash.push(entry.path);
        }
    }
    differences.remove_equal_files(top, &filter_sections, paths_to_hash)?;

    submodules.extend(differences.entries.clone());
    for (path, entry) in submodules {
        if let Some(entry) = entry
            && entry.mode == SUBMODULE_MODE
        {
            differences.add_submodule(top, path, &entry.id, &mut files_on_disk)?;
        }
    }

    for path in files_on_disk {
        let is_tracked = index.binary_search_by(|entry| entry.path.cmp(path)).is_ok();
        if !is_tracked {
            differences.entries.entry(path.into()).or_insert(None);
        }
    }
    Ok(differences)
}

/// Runs `diff-index` and `ls-files` side by side, and returns their outputs.
fn run_git(
    top: &Path,
    commit: &str,
    filter_sections: &BTreeSet<String>,
) -> Result<(Vec<u8>, Vec<u8>)> {
    std::thread::scope(|scope| {
        let index_thread = scope.spawn(|| changes::list_index(top));
        let diff_listing = changes::git_without_filters(top, filter_sections)
            // With other values, git would miss an edit that keeps a file's size and mtime.
            .with_config("core.trustctime=true")
            .with_config("core.checkStat=default")
            .run(&[
                "diff-index",
                "-z",
                "--no-renames",
                "--ignore-submodules=dirty",
                commit,
                "--",
            ])?;
        let index_listing = index_thread
            .join()
            .map_err(|_panic| anyhow!("listing git's index failed"))??;
        Ok((diff_listing, index_listing))
    })
}

/// Returns `None` for the mode of zeros, by which git says that there is no entry.
fn tree_entry(mode: &str, id: &str, store: &ObjectStore) -> Option<TreeEntry> {
    if changes::is_zero(mode) {
        return None;
    }
    Some(TreeEntry {
        mode: mode.into(),
        id: id.into(),
        store: store.clone(),
    })
}

/// Returns whether git has reported a symlink only because it was created again.
fn is_unchanged_symlink(top: &Path, entry: &TreeDiffEntry, store: &ObjectStore) -> bool {
    if entry.old_mode != SYMLINK_MODE || entry.new_mode != SYMLINK_MODE {
        return false;
    }
    let Ok(target) = top.join(OsStr::from_bytes(entry.path)).read_link() else {
        return false;
    };
    let Ok(Some(object)) = store.open(entry.old_id.as_bytes()) else {
        return false;
    };
    std::io::read_to_string(object).is_ok_and(|old_target| Path::new(&old_target) == target)
}

impl Differences {
    /// Hashes the files at `paths`, and removes the entries of those that equal the commit's.
    fn remove_equal_files(
        &mut self,
        top: &Path,
        filter_sections: &BTreeSet<String>,
        mut paths: Vec<&[u8]>,
    ) -> Result<()> {
        paths.retain(|path| changes::can_hash(top, path));
        let hashes = changes::hash_files(top, filter_sections, &paths)?;
        for (path, hash) in paths.into_iter().zip(hashes) {
            if let Some(Some(entry)) = self.entries.get(path)
                && entry.id == hash
            {
                self.entries.remove(path);
            }
        }
        Ok(())
    }

    /// Adds the differences between the submodule at `path` and its `commit`, and takes its files out
    /// of `files_on_disk`. A submodule that lacks the commit goes into `missing_submodules`.
    fn add_submodule(
        &mut self,
        top: &Path,
        path: Vec<u8>,
        commit: &str,
        files_on_disk: &mut Vec<&[u8]>,
    ) -> Result<()> {
        let folder = top.join(OsStr::from_bytes(&path));
        // A symlink could lead out of the checkout.
        let is_real_folder = folder.canonicalize().is_ok_and(|real| real == folder);
        let is_checked_out = is_real_folder && folder.join(".git").exists();
        if !is_checked_out || !matches!(ObjectStore::new(&folder).commit(commit), Ok(Some(_))) {
            self.missing_submodules.push(path);
            return Ok(());
        }

        let prefix = [&path[..], b"/"].concat();
        let inner_files = files_on_disk
            .extract_if(.., |file| file.starts_with_str(&prefix))
            .map(|file| &file[prefix.len()..])
            .collect();
        let inner = compare(&folder, commit, inner_files)?;

        let with_prefix = |inner_path: Vec<u8>| [&prefix[..], &inner_path].concat();
        for (inner_path, entry) in inner.entries {
            self.entries.insert(with_prefix(inner_path), entry);
        }
        self.missing_submodules
            .extend(inner.missing_submodules.into_iter().map(with_prefix));
        self.conflicts
            .extend(inner.conflicts.into_iter().map(with_prefix));
        Ok(())
    }
}
