//! A list of files on disk that can be read by path: a tree of blocks, which never changes. Each
//! block's checksum is in its parent, and the root's is in the baseline, so what is read is checked.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::file_state::FileState;
use crate::state::files;

pub(super) const EXTENSION: &str = ".files";
const ENTRIES_PER_BLOCK: usize = 64;

/// Names a table by its content, and is all that is needed to open and trust it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TableId {
    root: BlockPlace,
    pub files: usize,
}

impl TableId {
    pub fn path_in(self, dir: &Utf8Path) -> Utf8PathBuf {
        dir.join(format!("{:016x}{EXTENSION}", self.root.checksum))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct BlockPlace {
    offset: u64,
    length: usize,
    checksum: u64,
}

#[derive(Serialize, Deserialize)]
enum Block {
    Files(Vec<FileState>),
    /// Each child, with the first path in it.
    Children(Vec<(String, BlockPlace)>),
}

/// A block failed its checksum. The table has been deleted, so its baseline now loads as damaged.
#[derive(Debug)]
pub struct DamagedTable;

impl std::fmt::Display for DamagedTable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the stored snapshot is damaged")
    }
}

impl std::error::Error for DamagedTable {}

/// Runs `work` a second time if it came upon damage in a baseline that it had loaded as sound.
pub fn again_if_damaged<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    work().or_else(|failure| {
        if failure.is::<DamagedTable>() {
            work()
        } else {
            Err(failure)
        }
    })
}

pub struct FileTable {
    pub id: TableId,
    path: Utf8PathBuf,
    file: File,
    /// The blocks from the root to the last path that was read. Sorted paths mostly share them.
    descent: Mutex<Vec<(BlockPlace, Arc<Block>)>>,
}

impl FileTable {
    pub fn open(dir: &Utf8Path, id: TableId) -> Result<Self> {
        let path = id.path_in(dir);
        let file = files::none_if_missing(File::open(&path))
            .with_context(|| format!("cannot read {path}"))?;
        let table = Self {
            id,
            path,
            file: file.ok_or(DamagedTable)?,
            descent: Mutex::default(),
        };
        table.block(0, id.root).map(|_| table)
    }

    pub fn get(&self, path: &str) -> Result<Option<FileState>> {
        let (mut depth, mut place) = (0, self.id.root);
        loop {
            match &*self.block(depth, place)? {
                Block::Files(files) => return Ok(FileState::find(files, path).cloned()),
                Block::Children(children) => {
                    (depth, place) = (depth + 1, from_holder_of(children, path)[0].1)
                }
            }
        }
    }

    /// How many files sort before `path`. Every block but the last of its level is full.
    pub fn rank(&self, path: &str) -> Result<usize> {
        let (mut depth, mut place, mut blocks_before) = (0, self.id.root, 0);
        loop {
            let entries_before = blocks_before * ENTRIES_PER_BLOCK;
            match &*self.block(depth, place)? {
                Block::Files(files) => {
                    return Ok(entries_before + files.partition_point(|file| *file.path < *path));
                }
                Block::Children(children) => {
                    let rest = from_holder_of(children, path);
                    (depth, place, blocks_before) = (
                        depth + 1,
                        rest[0].1,
                        entries_before + children.len() - rest.len(),
                    );
                }
            }
        }
    }

    /// Visits the files whose paths start with `prefix`, in order.
    pub fn for_each(&self, prefix: &str, visit: &mut dyn FnMut(&FileState)) -> Result<()> {
        self.for_each_below(0, self.id.root, prefix, visit)
    }

    fn for_each_below(
        &self,
        depth: usize,
        place: BlockPlace,
        prefix: &str,
        visit: &mut dyn FnMut(&FileState),
    ) -> Result<()> {
        match &*self.block(depth, place)? {
            Block::Files(files) => FileState::starting_with(files, prefix)
                .iter()
                .for_each(visit),
            Block::Children(children) => {
                let may_hold_any = |first: &str| first < prefix || first.starts_with(prefix);
                for (_, child) in from_holder_of(children, prefix)
                    .iter()
                    .take_while(|(first, _)| may_hold_any(first))
                {
                    self.for_each_below(depth + 1, *child, prefix, visit)?;
                }
            }
        }
        Ok(())
    }

    fn block(&self, depth: usize, place: BlockPlace) -> Result<Arc<Block>> {
        let mut descent = self.descent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, block)) = descent.get(depth).filter(|(known, _)| *known == place) {
            return Ok(block.clone());
        }
        let mut bytes = vec![0; place.length];
        let is_sound = self.file.read_exact_at(&mut bytes, place.offset).is_ok()
            && XxHash3_64::oneshot(&bytes) == place.checksum;
        let Some(block) = is_sound
            .then(|| postcard::from_bytes(&bytes).ok())
            .flatten()
            .map(Arc::new)
        else {
            // In a read-only state folder this fails, and the caller reports the damage.
            let _ = files::remove(&self.path);
            return Err(DamagedTable.into());
        };
        descent.truncate(depth);
        descent.push((place, Arc::clone(&block)));
        Ok(block)
    }
}

/// The children from the one that would hold `path` onwards.
fn from_holder_of<'a>(
    children: &'a [(String, BlockPlace)],
    path: &str,
) -> &'a [(String, BlockPlace)] {
    &children[children
        .partition_point(|(first, _)| first.as_str() <= path)
        .saturating_sub(1)..]
}

/// Writes a table, from files that are added in order of path.
pub struct TableWriter {
    dir: Utf8PathBuf,
    out: BufWriter<tempfile::NamedTempFile>,
    offset: u64,
    files: usize,
    unwritten: Vec<FileState>,
    written: Vec<(String, BlockPlace)>,
    /// The first failure to write, which `finish` reports.
    outcome: io::Result<()>,
}

impl TableWriter {
    pub fn new(dir: &Utf8Path) -> Result<Self> {
        files::create_dir(dir)?;
        let aside = files::create_locked_temp_file(dir)
            .with_context(|| format!("cannot write in {dir}"))?;
        let out = BufWriter::with_capacity(256 << 10, aside);
        Ok(Self {
            dir: dir.into(),
            out,
            offset: 0,
            files: 0,
            unwritten: vec![],
            written: vec![],
            outcome: Ok(()),
        })
    }

    pub fn add(&mut self, file: &FileState) {
        if self.unwritten.len() == ENTRIES_PER_BLOCK {
            self.write_files();
        }
        self.unwritten.push(file.clone());
        self.files += 1;
    }

    /// Returns once the table is on the disk.
    pub fn finish(mut self) -> Result<FileTable> {
        self.write_files();
        while self.written.len() > 1 {
            for children in std::mem::take(&mut self.written).chunks(ENTRIES_PER_BLOCK) {
                self.write(children[0].0.clone(), &Block::Children(children.to_vec()));
            }
        }
        let id = TableId {
            root: self.written[0].1,
            files: self.files,
        };
        let path = id.path_in(&self.dir);
        let stored = self.outcome.and_then(|()| {
            let aside = self.out.into_inner()?;
            aside.as_file().sync_data()?;
            Ok(aside.persist(&path)?)
        });
        stored.with_context(|| format!("cannot write {path}"))?;
        FileTable::open(&self.dir, id)
    }

    fn write_files(&mut self) {
        let files = std::mem::take(&mut self.unwritten);
        self.write(
            files
                .first()
                .map(|file| file.path.clone())
                .unwrap_or_default(),
            &Block::Files(files),
        );
    }

    fn write(&mut self, first_path: String, block: &Block) {
        let bytes = postcard::to_stdvec(block).expect("a vector takes any block");
        let place = BlockPlace {
            offset: self.offset,
            length: bytes.len(),
            checksum: XxHash3_64::oneshot(&bytes),
        };
        self.written.push((first_path, place));
        self.offset += bytes.len() as u64;
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(&bytes);
        }
    }
}
