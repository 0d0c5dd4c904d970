//! Takes a snapshot. Git says which files count, and we look at each one ourselves, so nothing
//! that hides an edit from `git status` (assume-unchanged, filters, user config) hides it from us.

use std::io::{self, Read};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;
use rustix::fs::FileType;

use super::snapshot::stamp;
use super::{FileState, Ignore, Snapshot, Tree, names};
use crate::git::files::{Listed, Listing};
use crate::git::{self, Git, Repository};
use crate::{checksum, paths};

/// Larger files are known by their stamp alone.
const MAX_HASHED_BYTES: u64 = 64 << 20;
const FILES_PER_TASK: usize = 256;

/// How long after a write another one may still get the same timestamp.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(3);

/// How to treat a file whose stamp is new.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Read it, to learn whether its content is new too.
    Content,
    /// Take it for changed.
    Stamps,
}

/// A scan under way. Git lists the files while the caller loads the previous snapshot.
pub struct Scan {
    root: Utf8PathBuf,
    head: Option<String>,
    began: SystemTime,
    listing: JoinHandle<Result<Paths>>,
}

pub struct Scanned {
    pub snapshot: Snapshot,
    /// Folders that git does not look into: untracked repositories, and submodules that have files
    /// but no repository. Their files are not in the snapshot.
    pub nested: Vec<String>,
    /// Files that are not in the snapshot because the backend would leave them out.
    pub left_out: Vec<String>,
}

/// What git lists, relative to the scan's root.
#[derive(Default)]
struct Paths {
    /// Sorted. Any of them may turn out to be a submodule, a symlink, or gone.
    files: Vec<String>,
    untracked: Vec<String>,
    nested: Vec<String>,
}

#[derive(Clone, Copy)]
enum Seen {
    File {
        stamp: u64,
        racy: bool,
    },
    Folder,
    /// Gone, or a symlink or device, or behind a symlink.
    Nothing,
}

impl Scan {
    pub fn start(root: &Utf8Path) -> Result<Self> {
        let repository = Repository::find(root).with_context(|| format!("{root} is not in a git repository"))?;
        let (git, below_top) = (Git::at(root), root.strip_prefix(&repository.top)?.to_owned());
        Ok(Self {
            root: root.into(),
            head: repository.head()?,
            began: SystemTime::now(),
            listing: std::thread::spawn(move || {
                let mut paths = Paths::default();
                paths.add(&Listing::of(git, below_top.as_str(), &[])?, "");
                Ok(paths)
            }),
        })
    }

    /// The files that are there now, without reading any.
    pub fn list(root: &Utf8Path, ignore: &Ignore) -> Result<Scanned> {
        Self::start(root)?.finish(&Snapshot::default(), ignore, Depth::Stamps)
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Files whose stamps are as in `previous` are not read.
    pub fn finish(self, previous: &Snapshot, ignore: &Ignore, depth: Depth) -> Result<Scanned> {
        let Self { root, head, began, listing } = self;
        let tree = Tree::new(&root)?;
        // Nearly every listed file is a known one, so look at those while git is still at work.
        // On one thread: git takes longer, and more would only take cores from it.
        let mut walker = tree.clone();
        let known: Vec<_> = previous.files.iter().map(|file| look(&mut walker, &file.path, began)).collect();
        git::version::supported()?;
        let mut listed = listing.join().map_err(|_| anyhow!("listing the files failed"))??;
        let mut files = Vec::with_capacity(listed.files.len());
        let (mut unread, mut left_out) = (Vec::new(), Vec::new());
        while !listed.files.is_empty() {
            let mut paths = std::mem::take(&mut listed.files);
            paths.retain(|path| !ignore.covers_file(path));
            if ignore.leaves_out_untracked {
                left_out.extend(paths.extract_if(.., |path| listed.untracked.binary_search(path).is_ok()));
            }
            let positions = positions_in(previous, &paths);
            let pairs: Vec<_> = paths.iter().zip(&positions).collect();
            let seen = each(&tree, &pairs, |tree, (path, position)| match position {
                Some(position) => known[*position],
                None => look(tree, path, began),
            });
            for ((path, position), seen) in paths.into_iter().zip(positions).zip(seen) {
                match seen {
                    Seen::File { stamp, racy } => {
                        let same = position.map(|at| &previous.files[at]).filter(|old| old.stamp == stamp);
                        if same.map_or(depth == Depth::Content, |old| old.racy) {
                            unread.push(files.len());
                        }
                        let content = same.map_or(stamp, |old| old.content);
                        files.push(FileState { path, stamp, racy, content });
                    }
                    Seen::Folder => {
                        let folder = root.as_std_path().join(names::to_path(&path));
                        if folder.join(".git").exists() {
                            listed.add(&Listing::of(Git::in_submodule(folder), "", &[])?, &format!("{path}/"));
                        } else if paths::has_entries(folder) {
                            listed.nested.push(path);
                        }
                    }
                    Seen::Nothing => {}
                }
            }
        }
        let hashes = each(&tree, &unread, |tree, &at| hash(tree, &files[at].path));
        for (at, hash) in unread.into_iter().zip(hashes) {
            files[at].content = hash.unwrap_or(files[at].stamp);
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        listed.nested.retain(|folder| !ignore.covers_folder(folder));
        Ok(Scanned { snapshot: Snapshot { head, files }, nested: listed.nested, left_out })
    }
}

impl Paths {
    /// `prefix` is the listed folder, and is empty or ends in a slash.
    fn add(&mut self, listing: &Listing, prefix: &str) {
        let path =
            |name| if prefix.is_empty() { names::to_text(name) } else { prefix.to_owned() + &names::to_text(name) };
        for entry in listing.iter() {
            match entry {
                Listed::Tracked(name) => self.files.push(path(name)),
                Listed::Untracked(name) => {
                    self.files.push(path(name));
                    self.untracked.push(path(name));
                }
                Listed::Repository(name) => self.nested.push(path(name)),
            }
        }
        self.files.sort();
        self.files.dedup();
        self.untracked.sort();
    }
}

/// Where each of the sorted `paths` stands in `snapshot`.
fn positions_in(snapshot: &Snapshot, paths: &[String]) -> Vec<Option<usize>> {
    let mut files = snapshot.files.iter().enumerate().peekable();
    let position = |path: &String| {
        while files.next_if(|(_, file)| file.path < *path).is_some() {}
        files.next_if(|(_, file)| file.path == *path).map(|(at, _)| at)
    };
    paths.iter().map(position).collect()
}

/// Maps on all cores, in runs that share their open folders.
fn each<T: Sync, R: Send>(tree: &Tree, items: &[T], work: impl Fn(&mut Tree, &T) -> R + Sync) -> Vec<R> {
    let run = |items: &[T]| {
        let mut tree = tree.clone();
        items.iter().map(|item| work(&mut tree, item)).collect::<Vec<_>>()
    };
    if items.len() <= FILES_PER_TASK {
        return run(items);
    }
    items.par_chunks(FILES_PER_TASK).flat_map_iter(run).collect()
}

fn look(tree: &mut Tree, path: &str, scan_began: SystemTime) -> Seen {
    let stat = match tree.stat(path) {
        Ok(stat) => stat,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Seen::Nothing,
        // Kept, so that whoever reads it reports why it cannot be read.
        Err(_) => return Seen::File { stamp: 0, racy: false },
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => {
            let tick = if stat.st_ctime_nsec == 0 { COARSE_TICK } else { FINE_TICK };
            let changed = Duration::new(stat.st_ctime.max(0).cast_unsigned(), stat.st_ctime_nsec as u32);
            let racy = SystemTime::UNIX_EPOCH.checked_add(changed + tick).is_none_or(|safe| safe > scan_began);
            Seen::File { stamp: stamp(&stat), racy }
        }
        FileType::Directory => Seen::Folder,
        _ => Seen::Nothing,
    }
}

fn hash(tree: &mut Tree, path: &str) -> Option<u64> {
    let open = tree.open(path).ok().filter(|open| open.size <= MAX_HASHED_BYTES)?;
    checksum::of(open.file.take(open.size)).ok()
}
