//! Reads commits and the contents of files from git's object store, and never fetches one.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::Git;
use super::running::RunningGit;

/// The objects of one repository. Clones share their `git cat-file` processes, of which there is one
/// for each object that is open at the same time.
#[derive(Clone)]
pub struct ObjectStore {
    top: PathBuf,
    idle_processes: Arc<Mutex<Vec<RunningGit>>>,
}

/// An object whose content can be read as a stream.
pub struct Object {
    pub id: String,
    /// `commit`, `tree`, `blob` or `tag`.
    pub kind: String,
    pub size: u64,
    bytes_left: u64,
    /// `None` only while the object is dropped.
    process: Option<RunningGit>,
    store: ObjectStore,
}

/// A commit's place in the history.
#[derive(Clone)]
pub struct Commit {
    pub id: String,
    /// A shallow clone may lack these.
    pub parents: Vec<String>,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
}

impl ObjectStore {
    pub fn new(top: impl AsRef<Path>) -> Self {
        Self {
            top: top.as_ref().into(),
            idle_processes: Arc::default(),
        }
    }

    /// Returns the top folder of the repository's checkout.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Opens the object with this name, which is an id or a revision such as `v1.0:src/cart.py`.
    /// Returns `None` if there is no such object, or if this is a partial clone that lacks it.
    ///
    /// The name goes to git's stdin, so git never takes it for an option.
    pub fn open(&self, name: &[u8]) -> io::Result<Option<Object>> {
        // `cat-file` reads a name from each line.
        if name.find_byteset(b"\n\r\0").is_some() {
            return Ok(None);
        }
        let mut process = self.take_process()?;
        // If git has ended, `read_line` reports why.
        let _ = process.write(&[name, b"\n"].concat());
        let header = match process.read_line() {
            Ok(header) => header.unwrap_or_default(),
            Err(_) if is_partial_clone(&self.top) => return Ok(None),
            Err(error) => return Err(error),
        };

        // The header is `<id> <kind> <size>`, or else the name and `missing` or `ambiguous`.
        let fields: Vec<&str> = header.split(' ').collect();
        if let [id, kind, size] = fields[..]
            && let Ok(size) = size.parse()
        {
            return Ok(Some(Object {
                id: id.into(),
                kind: kind.into(),
                size,
                bytes_left: size,
                process: Some(process),
                store: self.clone(),
            }));
        }
        self.return_process(process);
        Ok(None)
    }

    /// Returns the commit that `revision` names, directly or through a tag, or `None` if it names
    /// no commit that this clone has.
    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let Some(mut object) = self.open(revision.as_bytes())? else {
            return Ok(None);
        };
        if object.kind == "tag" {
            return self.commit(&format!("{}^{{commit}}", object.id));
        }
        if object.kind != "commit" {
            return Ok(None);
        }

        let mut bytes = Vec::new();
        object
            .read_to_end(&mut bytes)
            .with_context(|| format!("cannot read the commit {}", object.id))?;
        Ok(Some(parse_commit(&object.id, &bytes)))
    }

    fn take_process(&self) -> io::Result<RunningGit> {
        let idle = self.idle_processes.lock();
        if let Some(process) = idle.unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(process);
        }
        Git::offline(&self.top)
            .start(&["cat-file", "--batch"])
            .map_err(io::Error::other)
    }

    fn return_process(&self, process: RunningGit) {
        let idle = self.idle_processes.lock();
        idle.unwrap_or_else(PoisonError::into_inner).push(process);
    }
}

/// Returns whether the repository at `dir` is a partial clone. Git fails there whenever it would have
/// to fetch an object, with a message that differs between its commands and its versions.
pub fn is_partial_clone(dir: impl AsRef<Path>) -> bool {
    let keys = r"^(remote\..*\.promisor|extensions\.partialclone)$";
    let found = Git::in_dir(dir).run_lookup(&["config", "--get-regexp", keys]);
    matches!(found, Ok(Some(_)))
}

fn parse_commit(id: &str, bytes: &[u8]) -> Commit {
    let mut commit = Commit {
        id: id.into(),
        parents: Vec::new(),
        time: 0,
    };
    // The headers end at the first empty line.
    for line in bytes.lines().take_while(|line| !line.is_empty()) {
        if let Some(parent) = line.strip_prefix(b"parent ") {
            commit.parents.push(parent.to_str_lossy().into());
        } else if line.starts_with(b"committer ") {
            // The line ends with the time and the time zone.
            let time = line.rsplit_str(" ").nth(1).unwrap_or_default();
            commit.time = time.to_str_lossy().parse().unwrap_or_default();
        }
    }
    commit
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(process) = &mut self.process else {
            return Ok(0);
        };
        let length = (&mut process.stdout).take(self.bytes_left).read(buffer)?;
        if length == 0 && self.bytes_left > 0 && !buffer.is_empty() {
            return Err(io::Error::other("git stopped before the end of the file"));
        }
        self.bytes_left -= length as u64;
        Ok(length)
    }
}

impl Drop for Object {
    /// Lets the next object use the process. If much of the content is unread, the process is
    /// killed instead, since starting another is quicker than skipping that content.
    fn drop(&mut self) {
        const MAX_SKIPPED_BYTES: u64 = 1 << 20;
        let Some(mut process) = self.process.take() else {
            return;
        };
        if self.bytes_left > MAX_SKIPPED_BYTES {
            return;
        }
        // A line ending follows the content.
        let length = self.bytes_left + 1;
        let skipped = io::copy(&mut (&mut process.stdout).take(length), &mut io::sink());
        if skipped.is_ok_and(|skipped| skipped == length) {
            self.store.return_process(process);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn an_object_that_is_read_in_part_or_is_missing_does_not_disturb_the_next() {
        let scratch = Scratch::new();
        let checkout = scratch.repository("r");
        scratch.shell(
            "r",
            "printf 0123456789 > digits; printf abc > letters; git add .; git commit -qm two",
        );
        let store = ObjectStore::new(&checkout.top);

        let mut start = [0; 4];
        let mut digits = store.open(b"HEAD:digits").unwrap().unwrap();
        digits.read_exact(&mut start).unwrap();
        assert_eq!((&start, digits.size), (b"0123", 10));
        drop(digits);
        for name in ["HEAD:absent", "HEAD:a b", "--batch", "HEAD\nHEAD"] {
            assert!(store.open(name.as_bytes()).unwrap().is_none(), "{name}");
        }

        let letters = store.open(b"HEAD:letters").unwrap().unwrap();
        assert_eq!(io::read_to_string(letters).unwrap(), "abc");
    }
}
