//! Looks at a project's files. Git says which files count, and we look at each one ourselves, so nothing
//! that hides an edit from `git status` (assume-unchanged, filters, user config) hides it from us.

use std::io::{self, Read};
use std::thread::JoinHandle;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustix::fs::FileType;

use super::file_state::{FileState, may_have_changed_since, stamp};
use crate::checkout::{Ignore, Tree, names};
use crate::git::files::{FileListing, ListedPath};
use crate::git::{self, Git, Repository};
use crate::{checksum, paths};

/// Larger files are known by their stamp alone.
const MAX_HASHED_BYTES: u64 = 64 << 20;
const FILES_PER_TASK: usize = 256;

/// Which files a scan reads. A file's stamp is a hash of its size, times and inode.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// A file with a new stamp counts as changed, and is not read. This is enough for a search, which
    /// reads it anyway.
    Stamps,
    /// A file with a new stamp is read, to learn whether its content is new too.
    Content,
    /// Every file is read, whatever its stamp.
    Everything,
}

/// A scan under way. Git lists the files while the caller loads the previous snapshot.
pub(super) struct Scan {
    root: Utf8PathBuf,
    head: Option<String>,
    began: SystemTime,
    listing: Source,
}

enum Source {
    Git(JoinHandle<Result<Paths>>),
    /// The paths are known, and only they are looked at.
    Given(Paths),
}

/// What a scan found. `WorkingTree` explains the fields.
pub(super) struct Scanned {
    pub head: Option<String>,
    pub files: Vec<FileState>,
    pub nested: Vec<String>,
    pub left_out: Vec<String>,
}

/// What git lists, relative to the scan's root.
#[derive(Default)]
pub(super) struct Paths {
    /// Sorted. Any of them may turn out to be a submodule, a symlink, or gone.
    pub files: Vec<String>,
    pub untracked: Vec<String>,
    pub nested: Vec<String>,
}

#[derive(Clone, Copy)]
enum OnDisk {
    File {
        stamp: u64,
        racy: bool,
    },
    Folder,
    /// Gone, or a symlink or device, or behind a symlink.
    Nothing,
}

impl Scan {
    pub fn start(repository: &Repository, root: &Utf8Path) -> Result<Self> {
        let (git, below_top) = (
            Git::in_dir(root),
            root.strip_prefix(&repository.top)?.to_owned(),
        );
        let mut scan = Self::of_listed(repository, root, Paths::default())?;
        let is_tracked_only = repository.contains_home();
        scan.listing = Source::Git(std::thread::spawn(move || {
            let listing = if is_tracked_only {
                FileListing::tracked(git)?
            } else {
                FileListing::tracked_and_untracked(git, below_top.as_str(), &[])?
            };
            let mut paths = Paths::default();
            paths.add(&listing, "");
            Ok(paths)
        }));
        Ok(scan)
    }

    /// A scan of the untracked files at or under the `wanted` paths. The empty path is all of `root`.
    pub fn of_untracked(
        repository: &Repository,
        root: &Utf8Path,
        wanted: &[String],
    ) -> Result<Self> {
        let pathspecs = if wanted.iter().any(String::is_empty) {
            &[]
        } else {
            wanted
        };
        let listing = FileListing::untracked(
            Git::in_dir(root),
            root.strip_prefix(&repository.top)?.as_str(),
            pathspecs,
        )?;
        let mut paths = Paths::default();
        paths.add(&listing, "");
        Self::of_listed(repository, root, paths)
    }

    /// A scan of just these paths.
    pub fn of_listed(repository: &Repository, root: &Utf8Path, paths: Paths) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            head: repository.head()?,
            began: SystemTime::now(),
            listing: Source::Given(paths),
        })
    }

    /// A file whose stamp is as in `previous` takes its content hash from there.
    pub fn finish(self, previous: &[FileState], ignore: &Ignore, depth: Depth) -> Result<Scanned> {
        let Self {
            root,
            head,
            began,
            listing,
        } = self;
        let tree = Tree::new(&root)?;
        let previous = if depth == Depth::Everything {
            &[]
        } else {
            previous
        };
        // Nearly every file that git will list is in `previous`, so stat those while git is still at
        // work. One thread is enough: git takes longer, and more threads would take cores from it.
        let mut walker = tree.clone();
        let known: Vec<_> = previous
            .iter()
            .map(|file| stat_path(&mut walker, &file.path, began))
            .collect();
        let mut listed = match listing {
            Source::Git(thread) => {
                git::check_version()?;
                thread
                    .join()
                    .map_err(|_| anyhow!("listing the files failed"))??
            }
            Source::Given(paths) => paths,
        };
        let mut files = Vec::with_capacity(listed.files.len());
        let (mut to_hash, mut left_out) = (Vec::new(), Vec::new());
        // Each submodule that turns up adds its files, for another round.
        while !listed.files.is_empty() {
            let mut paths = std::mem::take(&mut listed.files);
            paths.retain(|path| !ignore.ignores_file(path));
            if ignore.hides_untracked {
                paths.retain(|path| listed.untracked.binary_search(path).is_err());
            } else if ignore.leaves_out_untracked {
                left_out.extend(
                    paths.extract_if(.., |path| listed.untracked.binary_search(path).is_ok()),
                );
            }
            let positions = positions_in(previous, &paths);
            let pairs: Vec<_> = paths.iter().zip(&positions).collect();
            let seen = map_in_parallel(&tree, &pairs, |tree, (path, position)| match position {
                Some(position) => known[*position],
                None => stat_path(tree, path, began),
            });
            for ((path, position), seen) in paths.into_iter().zip(positions).zip(seen) {
                match seen {
                    OnDisk::File { stamp, racy } => {
                        let same = position
                            .map(|at| &previous[at])
                            .filter(|old| old.stamp == stamp);
                        if same.map_or(depth != Depth::Stamps, |old| old.racy) {
                            to_hash.push(files.len());
                        }
                        let content = same.map_or(stamp, |old| old.content);
                        files.push(FileState {
                            path,
                            stamp,
                            racy,
                            content,
                        });
                    }
                    OnDisk::Folder => {
                        let folder = root.as_std_path().join(names::to_path(&path));
                        if folder.join(".git").exists() {
                            listed.add(
                                &FileListing::tracked_and_untracked(
                                    Git::in_submodule(folder),
                                    "",
                                    &[],
                                )?,
                                &format!("{path}/"),
                            );
                        } else if paths::has_entries(folder) {
                            listed.nested.push(path);
                        }
                    }
                    OnDisk::Nothing => {}
                }
            }
        }
        let hashes = map_in_parallel(&tree, &to_hash, |tree, &at| hash(tree, &files[at].path));
        for (at, hash) in to_hash.into_iter().zip(hashes) {
            files[at].content = hash.unwrap_or(files[at].stamp);
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        listed
            .nested
            .retain(|folder| !ignore.hides_untracked && !ignore.ignores_folder(folder));
        for paths in [&mut listed.nested, &mut left_out] {
            paths.sort();
            paths.dedup();
        }
        Ok(Scanned {
            head,
            files,
            nested: listed.nested,
            left_out,
        })
    }
}

impl Paths {
    /// `prefix` is the listed folder, and is empty or ends in a slash.
    fn add(&mut self, listing: &FileListing, prefix: &str) {
        let path = |name| {
            if prefix.is_empty() {
                names::to_text(name)
            } else {
                prefix.to_owned() + &names::to_text(name)
            }
        };
        for entry in listing.iter() {
            match entry {
                ListedPath::Tracked(name) => self.files.push(path(name)),
                ListedPath::Untracked(name) => {
                    self.files.push(path(name));
                    self.untracked.push(path(name));
                }
                ListedPath::Repository(name) => self.nested.push(path(name)),
            }
        }
        self.sort();
    }

    pub fn sort(&mut self) {
        self.files.sort();
        self.files.dedup();
        self.untracked.sort();
    }
}

/// Where each of the sorted `paths` stands in the sorted `files`.
fn positions_in(files: &[FileState], paths: &[String]) -> Vec<Option<usize>> {
    let mut files = files.iter().enumerate().peekable();
    let position = |path: &String| {
        while files.next_if(|(_, file)| file.path < *path).is_some() {}
        files
            .next_if(|(_, file)| file.path == *path)
            .map(|(at, _)| at)
    };
    paths.iter().map(position).collect()
}

/// Each thread takes a run of neighbouring paths, since those share the tree's open folders.
fn map_in_parallel<T: Sync, R: Send>(
    tree: &Tree,
    items: &[T],
    work: impl Fn(&mut Tree, &T) -> R + Sync,
) -> Vec<R> {
    let run = |items: &[T]| {
        let mut tree = tree.clone();
        items
            .iter()
            .map(|item| work(&mut tree, item))
            .collect::<Vec<_>>()
    };
    if items.len() <= FILES_PER_TASK {
        return run(items);
    }
    items
        .par_chunks(FILES_PER_TASK)
        .flat_map_iter(run)
        .collect()
}

fn stat_path(tree: &mut Tree, path: &str, scan_began: SystemTime) -> OnDisk {
    let stat = match tree.stat(path) {
        Ok(stat) => stat,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return OnDisk::Nothing,
        // A path that we may not look at stays listed, so that whoever reads it reports the error.
        Err(_) => {
            return OnDisk::File {
                stamp: 0,
                racy: false,
            };
        }
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => OnDisk::File {
            stamp: stamp(&stat),
            racy: may_have_changed_since(&stat, scan_began),
        },
        FileType::Directory => OnDisk::Folder,
        _ => OnDisk::Nothing,
    }
}

fn hash(tree: &mut Tree, path: &str) -> Option<u64> {
    let open = tree
        .open(path)
        .ok()
        .filter(|open| open.size <= MAX_HASHED_BYTES)?;
    checksum::from_reader(open.file.take(open.size)).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::Scratch;

    const LONG_AFTER: Duration = Duration::from_secs(3600);

    /// Scans a project whose only file is `a`, as if at the time `began`.
    fn scan(scratch: &Scratch, previous: &[FileState], began: SystemTime) -> Vec<FileState> {
        let listing = Source::Given(Paths {
            files: vec!["a".into()],
            ..Paths::default()
        });
        let scan = Scan {
            root: scratch.dir.clone(),
            head: None,
            began,
            listing,
        };
        scan.finish(previous, &Ignore::new(&[]).unwrap(), Depth::Content)
            .unwrap()
            .files
    }

    #[test]
    fn a_file_that_was_too_new_for_its_stamp_is_read_again() {
        let scratch = Scratch::new();
        scratch.write("a", "content");
        let written = scratch
            .dir
            .join("a")
            .metadata()
            .unwrap()
            .modified()
            .unwrap();
        for (began, is_read_again) in [(written, true), (written + LONG_AFTER, false)] {
            let mut first = scan(&scratch, &[], began);
            let real = first[0].content;
            // As if the file had been written again within the same tick of the clock.
            first[0].content = !real;
            assert_eq!(
                scan(&scratch, &first, written + LONG_AFTER)[0].content == real,
                is_read_again
            );
        }
    }
}
