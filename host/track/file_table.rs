//! The file table: an immutable list of [`FileState`]s on disk, in which a path can be looked up
//! without reading the whole list.
//!
//! # Format
//!
//! A table is a tree of [`Block`]s, each in postcard's encoding. The file holds the blocks and
//! nothing else: first the leaves, sorted by path, then each level of branches, and the root last.
//! Every block has [`ENTRIES_PER_BLOCK`] entries, except the last block of each level.
//!
//! A branch holds the offset, length and XXH3-64 checksum of each child. Those of the root are in
//! the [`TableId`], which is stored in the *baseline*: the file that says what an index holds. So
//! every block is verified as it is read. The file's name is the root's checksum in 16 hex digits,
//! plus [`EXTENSION`].

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use twox_hash::XxHash3_64;

use super::file_state::FileState;
use crate::state::files;

pub(super) const EXTENSION: &str = ".files";
const ENTRIES_PER_BLOCK: usize = 64;
const WRITE_BUFFER_BYTES: usize = 256 * 1024;
const ROOT_DEPTH: usize = 0;

/// Identifies a table by its content. It has all that is needed to open and verify the table.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TableId {
    root: BlockRef,
    pub file_count: usize,
}

impl TableId {
    /// Returns the path that the table's file has in `dir`.
    pub fn path_in(self, dir: &Utf8Path) -> Utf8PathBuf {
        dir.join(format!("{:016x}{EXTENSION}", self.root.checksum))
    }
}

/// The position of a block in the table's file, and the checksum of its bytes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct BlockRef {
    offset: u64,
    length: usize,
    checksum: u64,
}

/// A node of the tree. Its entries are sorted by path.
#[derive(Clone, Serialize, Deserialize)]
enum Block {
    Leaf(Vec<FileState>),
    Branch(Vec<Child>),
}

/// An entry in a branch.
#[derive(Clone, Serialize, Deserialize)]
struct Child {
    /// The path of the first file in the child's subtree.
    first_path: String,
    block_ref: BlockRef,
}

/// The error for a table that is missing, or has a block that is unreadable or fails its checksum.
/// A table with such a block is deleted, so that the next `FileTable::open` fails at once.
#[derive(Debug)]
pub struct DamagedTableError;

impl std::fmt::Display for DamagedTableError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the stored snapshot is damaged")
    }
}

impl std::error::Error for DamagedTableError {}

/// Runs `operation`, and runs it once more if it fails on a damaged file table.
///
/// Blocks are verified only as they are read, so a baseline can load as usable and turn out to be
/// damaged later. The first run has then deleted the table, so the second run loads the baseline as
/// unusable, and does without it.
pub fn retry_if_damaged<T>(mut operation: impl FnMut() -> Result<T>) -> Result<T> {
    match operation() {
        Err(error) if error.is::<DamagedTableError>() => operation(),
        result => result,
    }
}

/// A table that is open for reading.
pub struct FileTable {
    pub id: TableId,
    path: Utf8PathBuf,
    file: File,
    /// The last block that was read at each depth, starting with the root. Lookups in sorted order
    /// mostly need the same blocks again.
    cache: Mutex<Vec<CachedBlock>>,
}

struct CachedBlock {
    block_ref: BlockRef,
    block: Arc<Block>,
}

impl FileTable {
    /// Opens the table `id` in `dir`, and verifies its root block. Fails with [`DamagedTableError`]
    /// if the table is missing or that block is damaged.
    pub fn open(dir: &Utf8Path, id: TableId) -> Result<Self> {
        let path = id.path_in(dir);
        let file = files::none_if_missing(File::open(&path))
            .with_context(|| format!("cannot read {path}"))?;
        let Some(file) = file else {
            return Err(DamagedTableError.into());
        };

        let table = Self {
            id,
            path,
            file,
            cache: Mutex::default(),
        };
        table.load_block(ROOT_DEPTH, id.root)?;
        Ok(table)
    }

    /// Returns the state of the file at `path`, or `None` if the table has no such file.
    pub fn get(&self, path: &str) -> Result<Option<FileState>> {
        let mut depth = ROOT_DEPTH;
        let mut block_ref = self.id.root;
        loop {
            let block = self.load_block(depth, block_ref)?;
            match &*block {
                Block::Leaf(files) => return Ok(FileState::find(files, path).cloned()),
                Block::Branch(children) => {
                    let child_index = child_index_for(children, path);
                    block_ref = children[child_index].block_ref;
                    depth += 1;
                }
            }
        }
    }

    /// Returns the number of files that sort before `path`.
    pub fn count_files_before(&self, path: &str) -> Result<usize> {
        let mut depth = ROOT_DEPTH;
        let mut block_ref = self.id.root;
        // The number of blocks that come before the current block on its level.
        let mut blocks_before = 0;
        loop {
            // Those blocks are all full, since only the last block of a level can have fewer
            // entries.
            let entries_before = blocks_before * ENTRIES_PER_BLOCK;
            let block = self.load_block(depth, block_ref)?;
            match &*block {
                Block::Leaf(files) => {
                    let index_in_leaf = files.partition_point(|file| file.path.as_str() < path);
                    return Ok(entries_before + index_in_leaf);
                }
                Block::Branch(children) => {
                    let child_index = child_index_for(children, path);
                    // Each entry on this level stands for one block on the next level.
                    blocks_before = entries_before + child_index;
                    block_ref = children[child_index].block_ref;
                    depth += 1;
                }
            }
        }
    }

    /// Calls `visit` for each file whose path starts with `prefix`, in order of path.
    pub fn visit_files(&self, prefix: &str, visit: &mut dyn FnMut(FileState)) -> Result<()> {
        self.visit_subtree(ROOT_DEPTH, self.id.root, prefix, visit)
    }

    fn visit_subtree(
        &self,
        depth: usize,
        block_ref: BlockRef,
        prefix: &str,
        visit: &mut dyn FnMut(FileState),
    ) -> Result<()> {
        // A visit to every file needs each block once, and so need not copy its files out of the cache.
        let block = if prefix.is_empty() {
            self.read_block_or_delete_table(block_ref)?
        } else {
            Arc::unwrap_or_clone(self.load_block(depth, block_ref)?)
        };
        match block {
            Block::Leaf(files) => {
                for file in files {
                    if file.path.starts_with(prefix) {
                        visit(file);
                    }
                }
            }
            Block::Branch(children) => {
                let first_index = child_index_for(&children, prefix);
                for child in &children[first_index..] {
                    let first_path = child.first_path.as_str();
                    let is_past_prefix = first_path > prefix && !first_path.starts_with(prefix);
                    if is_past_prefix {
                        break;
                    }
                    self.visit_subtree(depth + 1, child.block_ref, prefix, visit)?;
                }
            }
        }
        Ok(())
    }

    /// Returns a block from the cache or from the file. Deletes the table if the block is damaged.
    fn load_block(&self, depth: usize, block_ref: BlockRef) -> Result<Arc<Block>> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = cache.get(depth)
            && cached.block_ref == block_ref
        {
            return Ok(Arc::clone(&cached.block));
        }

        let block = Arc::new(self.read_block_or_delete_table(block_ref)?);
        // Drop the old block at this depth, and the blocks that were reached through it.
        cache.truncate(depth);
        cache.push(CachedBlock {
            block_ref,
            block: Arc::clone(&block),
        });
        Ok(block)
    }

    fn read_block_or_delete_table(&self, block_ref: BlockRef) -> Result<Block> {
        let Some(block) = self.read_block(block_ref) else {
            // Deleting fails in a read-only state folder. The damage is still the error to report.
            let _ = files::remove(&self.path);
            return Err(DamagedTableError.into());
        };
        Ok(block)
    }

    /// Reads a block from the file. Returns `None` if the block is unreadable or damaged.
    fn read_block(&self, block_ref: BlockRef) -> Option<Block> {
        let mut bytes = vec![0; block_ref.length];
        self.file.read_exact_at(&mut bytes, block_ref.offset).ok()?;
        if XxHash3_64::oneshot(&bytes) != block_ref.checksum {
            return None;
        }
        postcard::from_bytes(&bytes).ok()
    }
}

/// Returns the index of the child whose subtree would hold `path`. That is the last child that
/// starts at or before `path`, or the first child if they all start after it.
fn child_index_for(children: &[Child], path: &str) -> usize {
    let first_index_after = children.partition_point(|child| child.first_path.as_str() <= path);
    first_index_after.saturating_sub(1)
}

/// Writes a new table. Files must be added in order of path.
pub struct TableWriter {
    dir: Utf8PathBuf,
    output: BufWriter<NamedTempFile>,
    /// The offset in `output` at which the next block starts.
    next_offset: u64,
    file_count: usize,
    /// The files of the leaf that is being filled.
    current_leaf: Vec<FileState>,
    /// The blocks written so far on the level of the tree that is being built.
    current_level: Vec<Child>,
    /// The first write error, which `finish` reports.
    write_error: Option<io::Error>,
}

impl TableWriter {
    /// Starts a table in a temporary file in `dir`.
    pub fn new(dir: &Utf8Path) -> Result<Self> {
        files::create_dir(dir)?;
        let temporary_file = files::create_locked_temp_file(dir)
            .with_context(|| format!("cannot write in {dir}"))?;
        Ok(Self {
            dir: dir.into(),
            output: BufWriter::with_capacity(WRITE_BUFFER_BYTES, temporary_file),
            next_offset: 0,
            file_count: 0,
            current_leaf: Vec::new(),
            current_level: Vec::new(),
            write_error: None,
        })
    }

    /// Appends `file`. A write error is kept for `finish` to report.
    pub fn add(&mut self, file: FileState) {
        // A full leaf is written only when another file follows, since `finish` writes the last.
        if self.current_leaf.len() == ENTRIES_PER_BLOCK {
            self.write_leaf();
        }
        self.current_leaf.push(file);
        self.file_count += 1;
    }

    /// Completes the table, flushes it to disk, and opens it for reading.
    pub fn finish(mut self) -> Result<FileTable> {
        self.write_leaf();
        // Add levels of branches until a level has only one block, which is the root.
        while self.current_level.len() > 1 {
            let lower_level = std::mem::take(&mut self.current_level);
            for children in lower_level.chunks(ENTRIES_PER_BLOCK) {
                let first_path = children[0].first_path.clone();
                self.write_block(first_path, &Block::Branch(children.to_vec()));
            }
        }
        let id = TableId {
            root: self.current_level[0].block_ref,
            file_count: self.file_count,
        };

        let path = id.path_in(&self.dir);
        let result = match self.write_error {
            Some(error) => Err(error),
            None => flush_and_rename(self.output, &path),
        };
        result.with_context(|| format!("cannot write {path}"))?;
        FileTable::open(&self.dir, id)
    }

    fn write_leaf(&mut self) {
        let files = std::mem::take(&mut self.current_leaf);
        let first_path = match files.first() {
            Some(file) => file.path.clone(),
            // A table with no files consists of one empty leaf.
            None => String::new(),
        };
        self.write_block(first_path, &Block::Leaf(files));
    }

    /// Appends `block` to the file and to the current level.
    fn write_block(&mut self, first_path: String, block: &Block) {
        let bytes = postcard::to_stdvec(block).expect("encoding a block into a Vec cannot fail");
        let block_ref = BlockRef {
            offset: self.next_offset,
            length: bytes.len(),
            checksum: XxHash3_64::oneshot(&bytes),
        };
        self.current_level.push(Child {
            first_path,
            block_ref,
        });
        self.next_offset += bytes.len() as u64;

        if self.write_error.is_none() {
            self.write_error = self.output.write_all(&bytes).err();
        }
    }
}

fn flush_and_rename(output: BufWriter<NamedTempFile>, path: &Utf8Path) -> io::Result<()> {
    let temporary_file = output.into_inner()?;
    temporary_file.as_file().sync_data()?;
    temporary_file.persist(path)?;
    Ok(())
}
