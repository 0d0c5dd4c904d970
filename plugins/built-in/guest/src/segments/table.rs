//! A *table*: an immutable file that maps ascending `u32` keys to bytes. Each segment of an index
//! is stored as one table.
//!
//! # Format
//!
//! The file is a series of blocks, followed by a directory.
//!
//! - A block holds about 12 KiB of entries. An entry is its key's distance from the previous key in
//!   the block, the value's length, and the value. Both numbers are varints.
//! - The directory has a [`BlockInfo`] for each block: three `u32` and one `u64`, little-endian.
//!
//! The directory holds each block's checksum, and the file is named after the directory's checksum.
//! So every byte is verified as it is read.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{append_encoded, prefix_damage};
use crate::PluginError;

const BLOCK_BYTES: usize = 12 << 10;
const BLOCK_INFO_BYTES: usize = 20;
const WRITE_BUFFER_BYTES: usize = 1 << 20;
/// Enough for a full segment of `local` or `ranked`.
const LARGE_TABLE_BYTES: usize = 24 << 20;
/// A table is written under this name, and renamed once it is complete.
const TEMP_FILE_NAME: &str = "aside";

/// All that is needed to find, open and verify a table. The order of the fields is part of the
/// format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TableId {
    directory_checksum: u64,
    directory_offset: u32,
    directory_length: u32,
}

impl TableId {
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:016x}.segment", self.directory_checksum))
    }
}

/// Where a new segment is kept.
#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Folder(&'a Path),
    /// For a tool's call or a part of a job, which cannot write to the data folder.
    Memory,
}

/// Returns the path at which a file is written before it is renamed into place.
pub(super) fn temp_path(folder: &Path) -> PathBuf {
    folder.join(TEMP_FILE_NAME)
}

pub(super) fn create_temp_file(folder: &Path) -> io::Result<File> {
    let path = temp_path(folder);
    // A killed job may have left a temporary file, which may since have been hard-linked into
    // another worktree's folder. Overwriting would change that worktree's file too, so delete it.
    // Usually there is no such file. If there is and it cannot be deleted, `create_new` fails.
    let _ = fs::remove_file(&path);
    File::create_new(path)
}

/// One block's entry in the directory.
#[derive(Clone, Copy)]
struct BlockInfo {
    first_key: u32,
    offset: u32,
    length: u32,
    checksum: u64,
}

impl BlockInfo {
    fn decode(bytes: &[u8; BLOCK_INFO_BYTES]) -> Self {
        // The other fields are four bytes each, so the checksum is read as two halves.
        let (words, _) = bytes.as_chunks::<4>();
        let checksum_low = u64::from(u32::from_le_bytes(words[3]));
        let checksum_high = u64::from(u32::from_le_bytes(words[4]));
        Self {
            first_key: u32::from_le_bytes(words[0]),
            offset: u32::from_le_bytes(words[1]),
            length: u32::from_le_bytes(words[2]),
            checksum: (checksum_high << 32) | checksum_low,
        }
    }

    fn append_to(&self, directory: &mut Vec<u8>) {
        directory.extend(self.first_key.to_le_bytes());
        directory.extend(self.offset.to_le_bytes());
        directory.extend(self.length.to_le_bytes());
        directory.extend(self.checksum.to_le_bytes());
    }
}

enum Output {
    File {
        file: BufWriter<File>,
        folder: PathBuf,
    },
    Memory(Vec<u8>),
}

impl Output {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Output::File { file, .. } => file.write_all(bytes),
            Output::Memory(memory) => {
                // WebAssembly memory never shrinks, so growing bit by bit would waste each outgrown buffer.
                if memory.len() > WRITE_BUFFER_BYTES {
                    memory.reserve_exact(LARGE_TABLE_BYTES.saturating_sub(memory.len()));
                }
                memory.write_all(bytes)
            }
        }
    }
}

pub(super) struct TableWriter {
    output: Output,
    bytes_written: u32,
    directory: Vec<u8>,
    /// The entries of the block that is being filled.
    block: Vec<u8>,
    first_key_in_block: u32,
    previous_key: u32,
}

impl TableWriter {
    pub fn new(storage: Storage) -> io::Result<Self> {
        let output = match storage {
            Storage::Folder(folder) => Output::File {
                file: BufWriter::with_capacity(WRITE_BUFFER_BYTES, create_temp_file(folder)?),
                folder: folder.into(),
            },
            Storage::Memory => Output::Memory(Vec::new()),
        };
        Ok(Self {
            output,
            bytes_written: 0,
            directory: Vec::new(),
            block: Vec::new(),
            first_key_in_block: 0,
            previous_key: 0,
        })
    }

    /// Adds an entry. `key` must be greater than every earlier key.
    pub fn put(&mut self, key: u32, value: &[u8]) -> io::Result<()> {
        if self.block.is_empty() {
            self.first_key_in_block = key;
            self.previous_key = key;
        }
        let key_delta = key - self.previous_key;
        // Postcard encodes this pair as the two varints that start an entry.
        let header = (key_delta, value.len());
        self.block = append_encoded(std::mem::take(&mut self.block), &header);
        self.block.extend_from_slice(value);
        self.previous_key = key;

        if self.block.len() >= BLOCK_BYTES {
            self.write_block()?;
        }
        Ok(())
    }

    fn write_block(&mut self) -> io::Result<()> {
        let info = BlockInfo {
            first_key: self.first_key_in_block,
            offset: self.bytes_written,
            length: self.block.len() as u32,
            checksum: XxHash3_64::oneshot(&self.block),
        };
        info.append_to(&mut self.directory);
        self.output.write_all(&self.block)?;
        self.bytes_written += info.length;
        self.block.clear();
        Ok(())
    }

    /// Completes the table, and opens it for reading.
    pub fn finish(mut self) -> Result<Table, PluginError> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        self.output.write_all(&self.directory)?;
        let id = TableId {
            directory_checksum: XxHash3_64::oneshot(&self.directory),
            directory_offset: self.bytes_written,
            directory_length: self.directory.len() as u32,
        };
        match self.output {
            Output::File { mut file, folder } => {
                file.flush()?;
                fs::rename(temp_path(&folder), id.path_in(&folder))?;
                Table::open(&folder, id)
            }
            Output::Memory(bytes) => Ok(Table::new(Box::new(io::Cursor::new(bytes)), id)),
        }
    }
}

/// A file or a buffer in memory. The trait exists because `dyn Read + Seek` is not a valid type.
trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

/// A position between two entries of a block.
#[derive(Clone, Copy, Default)]
struct Cursor {
    offset: usize,
    /// The key of the entry before this position or, at the block's start, the block's first key.
    key: u32,
}

impl Cursor {
    fn at_start_of(block: BlockInfo) -> Self {
        Self {
            offset: 0,
            key: block.first_key,
        }
    }

    /// Returns the next entry's value, and the cursor after that entry. The returned cursor's `key`
    /// is the entry's key. Returns None at the end of the block.
    fn next(self, block: &[u8]) -> Result<Option<(&[u8], Self)>, PluginError> {
        if self.offset == block.len() {
            return Ok(None);
        }
        let (entry, rest) = postcard::take_from_bytes::<(u32, &[u8])>(&block[self.offset..])?;
        let (key_delta, value) = entry;
        let after = Self {
            offset: block.len() - rest.len(),
            key: self.key + key_delta,
        };
        Ok(Some((value, after)))
    }
}

/// A table that is open for reading. It holds one block at a time, because growing a WASM
/// instance's memory costs more than reading a block again.
pub struct Table {
    input: Box<dyn Input>,
    pub(super) id: TableId,
    /// What the reason of an error for damage starts with.
    pub(super) damage_prefix: String,
    /// Empty until it is first needed.
    directory: Vec<u8>,
    block: Vec<u8>,
    /// The offset of `block` in the file. None if `block` holds nothing valid.
    loaded_offset: Option<u32>,
    /// Where the last `get` stopped in `block`, so that a `get` of a higher key can go on from
    /// there.
    cursor: Cursor,
}

impl Table {
    pub(super) fn open(folder: &Path, id: TableId) -> Result<Self, PluginError> {
        let file = File::open(id.path_in(folder))
            .map_err(|error| PluginError::Damaged(format!("cannot open a segment: {error}")))?;
        Ok(Self::new(Box::new(file), id))
    }

    /// Stores what `append_file_to` has given for the table `id` as a file in `folder`.
    pub(super) fn store(folder: &Path, id: TableId, bytes: &[u8]) -> io::Result<()> {
        create_temp_file(folder)?.write_all(bytes)?;
        fs::rename(temp_path(folder), id.path_in(folder))
    }

    /// Appends the table's whole file to `output`.
    pub(super) fn append_file_to(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        self.input.rewind()?;
        self.input.read_to_end(output)?;
        Ok(())
    }

    fn new(input: Box<dyn Input>, id: TableId) -> Self {
        Self {
            input,
            id,
            damage_prefix: String::new(),
            directory: Vec::new(),
            block: Vec::new(),
            loaded_offset: None,
            cursor: Cursor::default(),
        }
    }

    /// Frees the directory and the block. They are read again when needed.
    pub fn free_buffers(&mut self) {
        self.directory = Vec::new();
        self.free_block();
    }

    /// Frees the buffer that holds the block that was read last, but keeps the directory. A value
    /// is never split between blocks, so reading a large value leaves that buffer just as large.
    pub fn free_block(&mut self) {
        self.block = Vec::new();
        self.loaded_offset = None;
    }

    /// Returns the value of `key`, which is empty if the table has no such key.
    pub fn get(&mut self, key: u32) -> Result<&[u8], PluginError> {
        let directory = self.directory()?;
        // The key can only be in the last block that starts at or before it.
        let block_count = count_blocks_up_to(directory, key);
        let Some(encoded_info) = directory[..block_count].last() else {
            return Ok(&[]);
        };
        let info = BlockInfo::decode(encoded_info);
        self.load_block(info)?;

        // The cursor only moves forwards, so it starts again if it may have passed the key.
        if self.cursor.key >= key {
            self.cursor = Cursor::at_start_of(info);
        }
        while let Some((value, after)) = self.cursor.next(&self.block)? {
            if after.key > key {
                break;
            }
            self.cursor = after;
            if after.key == key {
                return Ok(value);
            }
        }
        Ok(&[])
    }

    /// Calls `visit` with the key and value of each entry in `keys`, in ascending order.
    pub fn for_each(
        &mut self,
        keys: RangeInclusive<u32>,
        mut visit: impl FnMut(u32, &[u8]) -> Result<(), PluginError>,
    ) -> Result<(), PluginError> {
        let directory = self.directory()?;
        // Begin with the last block that starts at or before the range, or else with block 0.
        let first_block = count_blocks_up_to(directory, *keys.start()).saturating_sub(1);
        let end_block = count_blocks_up_to(directory, *keys.end());
        let blocks: Vec<BlockInfo> = directory[first_block..end_block]
            .iter()
            .map(BlockInfo::decode)
            .collect();

        for info in blocks {
            self.load_block(info)?;
            let mut cursor = Cursor::at_start_of(info);
            while let Some((value, after)) = cursor.next(&self.block)? {
                if keys.contains(&after.key) {
                    visit(after.key, value)?;
                }
                cursor = after;
            }
        }
        Ok(())
    }

    /// Returns the encoded `BlockInfo` of each block. They stay encoded because a binary search
    /// looks at only a few of them.
    fn directory(&mut self) -> Result<&[[u8; BLOCK_INFO_BYTES]], PluginError> {
        if self.directory.is_empty() {
            let mut directory = vec![0; self.id.directory_length as usize];
            let offset = self.id.directory_offset;
            read_verified(
                &mut *self.input,
                offset,
                &mut directory,
                self.id.directory_checksum,
            )
            .map_err(|error| prefix_damage(&self.damage_prefix, error))?;
            self.directory = directory;
        }
        let (block_infos, _) = self.directory.as_chunks();
        Ok(block_infos)
    }

    /// Reads a block into `block` and moves `cursor` to its start, unless it is loaded already.
    fn load_block(&mut self, info: BlockInfo) -> Result<(), PluginError> {
        if self.loaded_offset == Some(info.offset) {
            return Ok(());
        }
        // Cleared first, so that after a failed read `block` is not mistaken for the previous
        // block.
        self.loaded_offset = None;
        self.block.resize(info.length as usize, 0);
        read_verified(
            &mut *self.input,
            info.offset,
            &mut self.block,
            info.checksum,
        )
        .map_err(|error| prefix_damage(&self.damage_prefix, error))?;
        self.loaded_offset = Some(info.offset);
        self.cursor = Cursor::at_start_of(info);
        Ok(())
    }
}

/// Returns the number of blocks whose first key is at most `key`.
fn count_blocks_up_to(directory: &[[u8; BLOCK_INFO_BYTES]], key: u32) -> usize {
    directory.partition_point(|info| BlockInfo::decode(info).first_key <= key)
}

/// Fills `buffer` from `offset`, and checks its checksum.
fn read_verified(
    input: &mut dyn Input,
    offset: u32,
    buffer: &mut [u8],
    checksum: u64,
) -> Result<(), PluginError> {
    input
        .seek(SeekFrom::Start(offset.into()))
        .map_err(read_error)?;
    input.read_exact(buffer).map_err(read_error)?;
    if XxHash3_64::oneshot(buffer) != checksum {
        return Err(PluginError::Damaged("a segment fails its checksum".into()));
    }
    Ok(())
}

fn read_error(error: io::Error) -> PluginError {
    PluginError::Damaged(format!("cannot read a segment: {error}"))
}
