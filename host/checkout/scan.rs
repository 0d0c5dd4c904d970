//! Takes a snapshot. Git says which files count, and we look at each one ourselves, so nothing
//! that hides an edit from `git status` (assume-unchanged, filters, user config) hides it from us.

use std::hash::Hasher;
use std::io::{self, Read};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use rustix::fs::FileType;

use super::snapshot::stamp;
use super::{FileState, Snapshot, Tree, names};
use crate::git::{self, Repository};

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

/// A provider's `ignore` globs, which read like the lines of a `.gitignore`.
#[derive(Clone)]
pub struct Ignore(Gitignore);

impl Ignore {
    pub fn new(globs: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        for glob in globs {
            builder.add_line(None, glob)?;
        }
        Ok(Self(builder.build()?))
    }

    fn covers(&self, path: &str) -> bool {
        !self.0.is_empty() && self.0.matched_path_or_any_parents(path, false).is_ignore()
    }
}

/// A scan under way. Git lists the files while the caller loads the previous snapshot.
pub struct Scan {
    root: Utf8PathBuf,
    head: Option<String>,
    began: SystemTime,
    listing: JoinHandle<Result<Vec<String>>>,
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
        let listed = root.to_owned();
        Ok(Self {
            root: root.into(),
            head: repository.head()?,
            began: SystemTime::now(),
            listing: std::thread::spawn(move || list(&listed, "")),
        })
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Files whose stamps are as in `previous` are not read.
    pub fn finish(self, previous: &Snapshot, ignore: &Ignore, depth: Depth) -> Result<Snapshot> {
        let Self { root, head, began, listing } = self;
        let tree = Tree::new(&root)?;
        // Nearly every listed file is a known one, so look at those while git is still at work.
        // On one thread: git takes longer, and more would only take cores from it.
        let mut walker = tree.clone();
        let known: Vec<_> = previous.files.iter().map(|file| look(&mut walker, &file.path, began)).collect();
        let mut paths = listing.join().map_err(|_| anyhow!("listing the files failed"))??;
        let mut files = Vec::with_capacity(paths.len());
        let mut unread = Vec::new();
        while !paths.is_empty() {
            paths.retain(|path| !ignore.covers(path));
            let positions = positions_in(previous, &paths);
            let pairs: Vec<_> = paths.iter().zip(&positions).collect();
            let seen = each(&tree, &pairs, |tree, (path, position)| match position {
                Some(position) => known[*position],
                None => look(tree, path, began),
            });
            let mut in_submodules = Vec::new();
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
                    Seen::Folder if is_submodule(&root, &path) => {
                        in_submodules.extend(list(&root, &format!("{path}/"))?);
                    }
                    Seen::Folder | Seen::Nothing => {}
                }
            }
            paths = in_submodules;
            paths.sort();
        }
        let hashes = each(&tree, &unread, |tree, &at| hash(tree, &files[at].path));
        for (at, hash) in unread.into_iter().zip(hashes) {
            files[at].content = hash.unwrap_or(files[at].stamp);
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        Ok(Snapshot { head, files })
    }
}

/// The sorted paths that git lists in the folder `prefix`, which is empty or ends in a slash.
fn list(root: &Utf8Path, prefix: &str) -> Result<Vec<String>> {
    let listing = git::list_files(root.as_std_path().join(names::to_path(prefix)), &[])?;
    // A trailing slash marks an untracked repository, whose files git does not see.
    let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty() && !name.ends_with(b"/"));
    let mut paths: Vec<_> = names.map(names::to_text).collect();
    if !prefix.is_empty() {
        paths.iter_mut().for_each(|path| path.insert_str(0, prefix));
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

fn is_submodule(root: &Utf8Path, path: &str) -> bool {
    root.as_std_path().join(names::to_path(path)).join(".git").exists()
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
    thread_local! {
        static BUFFER: std::cell::RefCell<Vec<u8>> = std::cell::RefCell::new(vec![0; 128 << 10]);
    }
    let open = tree.open(path).ok().filter(|open| open.size <= MAX_HASHED_BYTES)?;
    let mut rest = open.file.take(open.size);
    let mut hasher = twox_hash::XxHash3_64::new();
    BUFFER.with_borrow_mut(|buffer| {
        loop {
            match rest.read(buffer).ok()? {
                0 => return Some(hasher.finish()),
                read => hasher.write(&buffer[..read]),
            }
        }
    })
}
