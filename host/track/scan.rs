//! Scans a project: lists its files with git, and records a [`FileState`] for each.
//!
//! Git only decides which files belong to the project. The scan examines each file itself, because
//! assume-unchanged flags, filters and user config can all hide an edit from `git status`.
//!
//! A file's *stamp* is a hash of its size, times and inode. A file is *racy* if it was written so
//! shortly before a scan that a second write could leave its stamp the same.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::thread::JoinHandle;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustix::fs::FileType;

use super::file_state::{FileState, may_have_changed_since, stamp};
use super::listing::{ListedPaths, Listing};
use super::{Snapshot, WorkingTree};
use crate::checkout::{Ignore, Tree, names};
use crate::git::files::FileListing;
use crate::git::{self, Git, Repository};
use crate::{checksum, paths};

/// A larger file is never read, and is compared by its stamp alone.
const MAX_HASHED_BYTES: u64 = 64 * 1024 * 1024;
/// Fewer files than this are not worth a parallel task.
const MIN_FILES_PER_TASK: usize = 256;
/// Without pathspecs, git lists every file.
const NO_PATHSPECS: &[&str] = &[];

/// Which files a scan reads. At every depth, a file with an unchanged stamp is also read if the
/// previous scan found it racy.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanDepth {
    /// A file with a new stamp counts as changed, and is not read. This is enough for a search,
    /// which reads the changed files anyway.
    Stamps,
    /// A file with a new stamp is read, to find out whether its content has changed too.
    Content,
    /// Every file is read, whatever its stamp.
    Everything,
}

/// A scan that has been started. Git can list the files while the caller loads the previous
/// snapshot.
pub(super) struct Scan {
    root: Utf8PathBuf,
    head: Option<String>,
    started_at: SystemTime,
    path_source: PathSource,
}

/// Where a scan gets the paths to examine.
enum PathSource {
    /// A background thread is running git to list the paths.
    GitThread(JoinHandle<Result<ListedPaths>>),
    /// The paths were known when the scan started.
    Given(ListedPaths),
}

impl PathSource {
    /// Returns the paths, after waiting for git if necessary.
    fn into_paths(self) -> Result<ListedPaths> {
        match self {
            Self::GitThread(thread) => match thread.join() {
                Ok(result) => result,
                Err(_panic) => Err(anyhow!("listing the files failed")),
            },
            Self::Given(listed) => Ok(listed),
        }
    }
}

/// What a scan found. Each list is sorted.
pub(super) struct ScanResult {
    pub head: Option<String>,
    /// The files that were given to the scan, without those that are just as they were.
    pub previous_files: Vec<FileState>,
    /// The current files, without those that are just as they were.
    pub files: Vec<FileState>,
    /// The folders that git may not have looked into, such as untracked repositories.
    pub nested: Vec<String>,
    /// The untracked files, if the provider indexes only tracked files. They are not in `files`.
    pub left_out: Vec<String>,
}

impl Scan {
    /// Starts a scan of all the files under `root`, which git lists in the background. `Listing` explains
    /// `saved_listing_file`.
    pub fn start(
        repository: &Repository,
        root: &Utf8Path,
        saved_listing_file: Option<Utf8PathBuf>,
    ) -> Result<Self> {
        let head = repository.head()?;
        let started_at = SystemTime::now();
        let listing = Listing {
            repository: repository.clone(),
            root: root.into(),
            saved_file: saved_listing_file,
            started_at,
        };
        let git_thread = std::thread::spawn(move || listing.run());
        Ok(Self {
            root: root.into(),
            head,
            started_at,
            path_source: PathSource::GitThread(git_thread),
        })
    }

    /// Starts a scan of the untracked files at or under `requested_paths`. The empty path stands
    /// for all of `root`. Unlike `start`, this waits for git.
    pub fn for_untracked(
        repository: &Repository,
        root: &Utf8Path,
        requested_paths: &[String],
    ) -> Result<Self> {
        // Git rejects an empty pathspec, and lists everything if it gets no pathspecs.
        let pathspecs = if requested_paths.iter().any(String::is_empty) {
            &[]
        } else {
            requested_paths
        };
        let git = Git::in_dir(root);
        let root_in_checkout = root.strip_prefix(&repository.top)?;
        let listing = FileListing::untracked(git, root_in_checkout.as_str(), pathspecs)?;
        Self::for_paths(repository, root, ListedPaths::from_listing(&listing))
    }

    /// Starts a scan of only the `listed` paths.
    pub fn for_paths(
        repository: &Repository,
        root: &Utf8Path,
        listed: ListedPaths,
    ) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            head: repository.head()?,
            started_at: SystemTime::now(),
            path_source: PathSource::Given(listed),
        })
    }

    /// Lists the files, for a caller that has no previous files. No file's content is read.
    pub fn into_working_tree(self, ignore: &Ignore) -> Result<WorkingTree> {
        let no_previous_files = Vec::new();
        let no_dirty_paths = BTreeSet::new();
        let result = self.finish(
            no_previous_files,
            &no_dirty_paths,
            ignore,
            ScanDepth::Stamps,
        )?;
        let snapshot = Snapshot::from_files(result.head, result.files);
        WorkingTree::new(snapshot, result.nested, result.left_out)
    }

    /// Examines the listed files. A file that has the same stamp as in the sorted `previous_files`
    /// takes its content hash from there. The `dirty_paths` never count as being just as they were.
    pub fn finish(
        self,
        previous_files: Vec<FileState>,
        dirty_paths: &BTreeSet<String>,
        ignore: &Ignore,
        depth: ScanDepth,
    ) -> Result<ScanResult> {
        let tree = Tree::new(&self.root)?;
        if let PathSource::GitThread(_) = self.path_source {
            // Fail if the installed git is too old.
            git::check_version()?;
        }

        // Nearly every file that git will list is in `previous_files`, so stat those while git is
        // still running.
        let prefetched_stats = map_in_parallel(&tree, &previous_files, |tree, file| {
            stat_path(tree, &file.path, self.started_at)
        });

        let listed = self.path_source.into_paths()?;
        let mut scanner = Scanner {
            root: &self.root,
            tree: &tree,
            started_at: self.started_at,
            ignore,
            depth,
            is_unchanged: vec![false; previous_files.len()],
            previous_files,
            dirty_paths,
            prefetched_stats,
            files: Vec::new(),
            listed,
            indices_to_hash: Vec::new(),
            left_out: Vec::new(),
        };

        // Each submodule that is found adds its files to `listed`, for another round.
        while !scanner.listed.files.is_empty() {
            let round_paths = scanner.take_paths_to_examine();
            scanner.examine_paths(round_paths)?;
        }
        scanner.hash_files();
        Ok(scanner.into_result(self.head))
    }
}

/// The working state of [`Scan::finish`].
struct Scanner<'a> {
    root: &'a Utf8Path,
    tree: &'a Tree,
    started_at: SystemTime,
    ignore: &'a Ignore,
    depth: ScanDepth,
    previous_files: Vec<FileState>,
    dirty_paths: &'a BTreeSet<String>,
    /// Whether each of `previous_files` has been found just as it was. Such a file is not put in `files`.
    is_unchanged: Vec<bool>,
    /// The current state on disk of each of `previous_files`, at the same index.
    prefetched_stats: Vec<PathStat>,
    /// The paths from git. `listed.files` holds only the paths that have not been examined yet.
    listed: ListedPaths,
    /// The regular files found so far.
    files: Vec<FileState>,
    /// The indices in `files` of the files whose content must be read.
    indices_to_hash: Vec<usize>,
    left_out: Vec<String>,
}

impl Scanner<'_> {
    /// Empties `listed.files`, and returns the paths that `ignore` lets through, sorted. With
    /// `leaves_out_untracked`, untracked files go to `left_out` instead. With `hides_untracked`, they are
    /// dropped, since even their names must stay private.
    fn take_paths_to_examine(&mut self) -> Vec<String> {
        let mut file_paths = std::mem::take(&mut self.listed.files);
        file_paths.retain(|path| !self.ignore.ignores_file(path));

        if self.ignore.hides_untracked {
            file_paths.retain(|path| !self.listed.is_untracked(path));
        } else if self.ignore.leaves_out_untracked {
            let untracked_paths = file_paths.extract_if(.., |path| self.listed.is_untracked(path));
            self.left_out.extend(untracked_paths);
        }
        file_paths
    }

    /// Stats each of the sorted paths, and records the file or folder that is there.
    fn examine_paths(&mut self, sorted_paths: Vec<String>) -> Result<()> {
        let candidates = self.match_with_previous(sorted_paths);
        let stats = map_in_parallel(self.tree, &candidates, |tree, candidate| {
            match candidate.previous_index {
                Some(index) => self.prefetched_stats[index],
                None => stat_path(tree, &candidate.path, self.started_at),
            }
        });

        for (candidate, stat) in candidates.into_iter().zip(stats) {
            match stat {
                PathStat::File { stamp, racy } => self.add_file(candidate, stamp, racy),
                PathStat::Folder => self.add_folder(candidate.path)?,
                PathStat::Skipped => {}
            }
        }
        Ok(())
    }

    /// Finds each path in `previous_files`, in one pass over the two sorted lists. Sets `is_unchanged` for
    /// the files that are just as they were, and returns the other paths.
    fn match_with_previous(&mut self, mut sorted_paths: Vec<String>) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let mut next_index = 0;
        for path in &mut sorted_paths {
            let mut previous_index = None;
            while let Some(previous) = self.previous_files.get(next_index) {
                match previous.path.cmp(path) {
                    Ordering::Less => next_index += 1,
                    Ordering::Equal => {
                        previous_index = Some(next_index);
                        next_index += 1;
                        break;
                    }
                    Ordering::Greater => break,
                }
            }

            match previous_index {
                Some(index) if self.is_as_it_was(index) => self.is_unchanged[index] = true,
                _ => candidates.push(Candidate {
                    path: std::mem::take(path),
                    previous_index,
                }),
            }
        }
        drop_in_background(sorted_paths);
        candidates
    }

    /// Returns whether the previous file at `index` has the same stamp, and no reason to be read or indexed.
    fn is_as_it_was(&self, index: usize) -> bool {
        let previous = &self.previous_files[index];
        let PathStat::File { stamp, racy } = self.prefetched_stats[index] else {
            return false;
        };
        stamp == previous.stamp
            && !racy
            && !previous.racy
            && self.depth != ScanDepth::Everything
            && !self.dirty_paths.contains(&previous.path)
    }

    /// Records a regular file, and decides whether `hash_files` must read it.
    fn add_file(&mut self, candidate: Candidate, stamp: u64, racy: bool) {
        // Until a file is read, its stamp is used as its content hash.
        let mut content_hash = stamp;
        let mut needs_hashing = self.depth != ScanDepth::Stamps;
        if let Some(index) = candidate.previous_index {
            let previous = &self.previous_files[index];
            if previous.stamp == stamp && self.depth != ScanDepth::Everything {
                content_hash = previous.content_hash;
                // A racy file may have been written again without getting a new stamp.
                needs_hashing = previous.racy;
            }
        }

        if needs_hashing {
            self.indices_to_hash.push(self.files.len());
        }
        self.files.push(FileState {
            path: candidate.path,
            stamp,
            racy,
            content_hash,
        });
    }

    /// Handles a listed path that is a folder on disk, as a submodule is. If the folder has a
    /// repository, its files are listed for the next round. Any other folder that is not empty is
    /// added to `listed.nested`.
    fn add_folder(&mut self, path: String) -> Result<()> {
        let folder = self.root.as_std_path().join(names::to_path(&path));
        if folder.join(".git").exists() {
            let git = Git::in_submodule(folder);
            let no_subfolder = "";
            let listing = FileListing::tracked_and_untracked(git, no_subfolder, NO_PATHSPECS)?;
            self.listed.add_listing(&listing, &format!("{path}/"));
        } else if paths::has_entries(folder) {
            // Git does not look into a submodule that has files but no repository.
            self.listed.nested.push(path);
        }
        Ok(())
    }

    /// Reads the files in `indices_to_hash`, and sets their content hashes.
    fn hash_files(&mut self) {
        let hashes = map_in_parallel(self.tree, &self.indices_to_hash, |tree, &index| {
            hash_file(tree, &self.files[index].path)
        });
        for (&index, hash) in self.indices_to_hash.iter().zip(hashes) {
            let file = &mut self.files[index];
            // A file that is too large or unreadable is compared by its stamp.
            file.content_hash = hash.unwrap_or(file.stamp);
        }
    }

    fn into_result(self, head: Option<String>) -> ScanResult {
        // The paths of each round were sorted and unique, but not those of all rounds together.
        let mut files = self.files;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);

        let mut nested = self.listed.nested;
        // The files in nested folders are untracked, so hide those folders too.
        if self.ignore.hides_untracked {
            nested.clear();
        }
        nested.retain(|folder| !self.ignore.ignores_folder(folder));
        nested.sort();
        nested.dedup();

        let mut left_out = self.left_out;
        left_out.sort();
        left_out.dedup();

        let mut previous_files = Vec::new();
        for (file, is_unchanged) in self.previous_files.iter().zip(self.is_unchanged) {
            if !is_unchanged {
                previous_files.push(file.clone());
            }
        }
        drop_in_background(self.previous_files);

        ScanResult {
            head,
            previous_files,
            files,
            nested,
            left_out,
        }
    }
}

/// A listed path that is about to be examined.
struct Candidate {
    path: String,
    /// The index of the same path in `Scanner::previous_files`. `None` if the path is new.
    previous_index: Option<usize>,
}

/// Frees a long list on another core. Freeing each path of a large project takes a twentieth of its scan.
fn drop_in_background<Item: Send + 'static>(items: Vec<Item>) {
    if items.len() > MIN_FILES_PER_TASK {
        rayon::spawn(move || drop(items));
    }
}

/// Applies `operation` to each item, and returns the results in the same order.
///
/// Each task takes a run of consecutive items, since neighbouring paths share the folders that a
/// `Tree` keeps open.
fn map_in_parallel<Item: Sync, Output: Send>(
    tree: &Tree,
    items: &[Item],
    operation: impl Fn(&mut Tree, &Item) -> Output + Sync,
) -> Vec<Output> {
    if items.len() <= MIN_FILES_PER_TASK {
        let mut tree = tree.clone();
        return items
            .iter()
            .map(|item| operation(&mut tree, item))
            .collect();
    }
    items
        .par_iter()
        .with_min_len(MIN_FILES_PER_TASK)
        .map_init(|| tree.clone(), &operation)
        .collect()
}

/// What is on disk at a listed path.
#[derive(Clone, Copy)]
enum PathStat {
    /// A regular file. [`FileState`] explains the fields.
    File {
        stamp: u64,
        racy: bool,
    },
    Folder,
    /// The path is missing, is a symlink or a device, or leads through a symlink.
    Skipped,
}

fn stat_path(tree: &mut Tree, path: &str, scan_started_at: SystemTime) -> PathStat {
    let stat = match tree.stat(path) {
        Ok(stat) => stat,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return PathStat::Skipped,
        // An inaccessible path is kept as a file, so that the code that reads it reports the error.
        // It has no real stamp, so a constant keeps it from counting as changed in every scan.
        Err(_) => {
            return PathStat::File {
                stamp: 0,
                racy: false,
            };
        }
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => PathStat::File {
            stamp: stamp(&stat),
            racy: may_have_changed_since(&stat, scan_started_at),
        },
        FileType::Directory => PathStat::Folder,
        _ => PathStat::Skipped,
    }
}

/// Returns the hash of the file's bytes, or `None` if the file is too large or cannot be read.
fn hash_file(tree: &mut Tree, path: &str) -> Option<u64> {
    let open_file = tree.open(path).ok()?;
    if open_file.size > MAX_HASHED_BYTES {
        return None;
    }
    // Stop at the size that was checked, even if the file is still growing.
    let content = open_file.file.take(open_file.size);
    checksum::from_reader(content).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::Scratch;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Scans a project whose only file is `a`, as if the scan had started at `started_at`.
    fn scan_at(
        scratch: &Scratch,
        previous_files: &[FileState],
        started_at: SystemTime,
    ) -> Vec<FileState> {
        let listed = ListedPaths {
            files: vec!["a".into()],
            ..ListedPaths::default()
        };
        let scan = Scan {
            root: scratch.dir.clone(),
            head: None,
            started_at,
            path_source: PathSource::Given(listed),
        };
        let ignore = Ignore::new(&[]).unwrap();
        let result = scan.finish(
            previous_files.to_vec(),
            &BTreeSet::new(),
            &ignore,
            ScanDepth::Content,
        );
        result.unwrap().files
    }

    #[test]
    fn a_file_that_was_too_new_for_its_stamp_is_read_again() {
        let scratch = Scratch::new();
        scratch.write("a", "content");
        let metadata = scratch.dir.join("a").metadata().unwrap();
        let written_at = metadata.modified().unwrap();
        let much_later = written_at + HOUR;

        for (first_scan_at, should_read_again) in [(written_at, true), (much_later, false)] {
            let mut first_scan = scan_at(&scratch, &[], first_scan_at);
            let real_hash = first_scan[0].content_hash;
            // Record a wrong hash, as if the file had been written again with the same timestamp.
            first_scan[0].content_hash = !real_hash;

            let second_scan = scan_at(&scratch, &first_scan, much_later);
            let was_read_again = second_scan
                .iter()
                .any(|file| file.content_hash == real_hash);
            assert_eq!(was_read_again, should_read_again);
        }
    }
}
