//! An immutable file that maps ascending keys to bytes: blocks of entries, then a directory of the
//! blocks. The directory holds each block's checksum, and the file is named after the directory's
//! checksum, so every byte is checked as it is read.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::Fault;

pub const FOLDER: &str = "/data";
const ASIDE: &str = "/data/aside";
const BLOCK_BYTES: usize = 12 << 10;
/// A block's first key, offset, length and checksum.
const DIRECTORY_ENTRY_BYTES: usize = 20;

/// All that is needed to open and trust a table.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Location {
    checksum: u64,
    directory_offset: u32,
    directory_bytes: u32,
}

impl Location {
    pub fn path(&self) -> String {
        format!("{FOLDER}/{:016x}.segment", self.checksum)
    }
}

pub fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("a vector takes any value")
}

/// Creates the temporary file that `publish` renames into place.
pub fn create_aside() -> io::Result<File> {
    // A file left by a killed job may have been hard-linked into a sibling worktree's folder, so it
    // is deleted and not overwritten.
    let _ = fs::remove_file(ASIDE);
    File::create_new(ASIDE)
}

pub fn publish(path: &str) -> io::Result<()> {
    fs::rename(ASIDE, path)
}

/// Where a new table is kept.
#[derive(Clone, Copy)]
pub enum Storage {
    DataFolder,
    /// For a tool's call, which cannot write to the data folder.
    Memory,
}

enum Output {
    File(BufWriter<File>),
    Memory(Vec<u8>),
}

impl Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Output::File(file) => file.write_all(bytes),
            Output::Memory(memory) => memory.write_all(bytes),
        }
    }
}

pub struct Writer {
    output: Output,
    offset: u32,
    directory: Vec<u8>,
    block: Vec<u8>,
    first_key: u32,
    last_key: u32,
}

impl Writer {
    pub fn new(storage: Storage) -> io::Result<Self> {
        let output = match storage {
            Storage::DataFolder => Output::File(BufWriter::with_capacity(1 << 20, create_aside()?)),
            Storage::Memory => Output::Memory(Vec::new()),
        };
        Ok(Self {
            output,
            offset: 0,
            directory: Vec::new(),
            block: Vec::new(),
            first_key: 0,
            last_key: 0,
        })
    }

    pub fn put(&mut self, key: u32, value: &[u8]) -> io::Result<()> {
        if self.block.is_empty() {
            (self.first_key, self.last_key) = (key, key);
        }
        self.block = append(
            std::mem::take(&mut self.block),
            &(key - self.last_key, value.len()),
        );
        self.block.extend_from_slice(value);
        self.last_key = key;
        if self.block.len() >= BLOCK_BYTES {
            self.end_block()
        } else {
            Ok(())
        }
    }

    fn end_block(&mut self) -> io::Result<()> {
        let length = self.block.len() as u32;
        self.directory.extend(
            [self.first_key, self.offset, length]
                .map(u32::to_le_bytes)
                .as_flattened(),
        );
        self.directory
            .extend(XxHash3_64::oneshot(&self.block).to_le_bytes());
        self.offset += length;
        self.output.write(&self.block)?;
        self.block.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Table, Fault> {
        if !self.block.is_empty() {
            self.end_block()?;
        }
        self.output.write(&self.directory)?;
        let location = Location {
            checksum: XxHash3_64::oneshot(&self.directory),
            directory_offset: self.offset,
            directory_bytes: self.directory.len() as u32,
        };
        match self.output {
            Output::File(mut file) => {
                file.flush()?;
                publish(&location.path())?;
                Table::open(location)
            }
            Output::Memory(bytes) => Ok(Table::new(Box::new(io::Cursor::new(bytes)), location)),
        }
    }
}

struct Block {
    first_key: u32,
    offset: u32,
    length: u32,
    checksum: u64,
}

impl Block {
    fn of(entry: &[u8; DIRECTORY_ENTRY_BYTES]) -> Self {
        let word = |at: usize| u32::from_le_bytes(entry.as_chunks().0[at]);
        let checksum = u64::from(word(3)) | u64::from(word(4)) << 32;
        Self {
            first_key: word(0),
            offset: word(1),
            length: word(2),
            checksum,
        }
    }
}

trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

/// It holds one block at a time. New memory costs a guest more than reading a block again does.
pub struct Table {
    input: Box<dyn Input>,
    pub(crate) location: Location,
    /// Empty until it is first needed.
    directory: Vec<u8>,
    block: Vec<u8>,
    /// Where `block` is in the file.
    block_offset: Option<u32>,
    /// Where the last `get` stopped in the block, so that ascending keys go through it once.
    cursor: Cursor,
}

/// A place between two entries of a block.
#[derive(Clone, Copy, Default)]
struct Cursor {
    offset: usize,
    /// The key of the entry before, or the block's first key at its start.
    key: u32,
}

impl Cursor {
    /// The value of the next entry, and the cursor after it, which has that entry's key.
    fn next(self, block: &[u8]) -> Result<Option<(&[u8], Self)>, Fault> {
        if self.offset == block.len() {
            return Ok(None);
        }
        let ((gap, value), rest): ((u32, &[u8]), _) =
            postcard::take_from_bytes(&block[self.offset..])?;
        Ok(Some((
            value,
            Self {
                offset: block.len() - rest.len(),
                key: self.key + gap,
            },
        )))
    }
}

impl Table {
    pub(crate) fn open(location: Location) -> Result<Self, Fault> {
        let file = File::open(location.path())
            .map_err(|error| Fault::Damaged(format!("cannot open a segment: {error}")))?;
        Ok(Self::new(Box::new(file), location))
    }

    fn new(input: Box<dyn Input>, location: Location) -> Self {
        Self {
            input,
            location,
            directory: Vec::new(),
            block: Vec::new(),
            block_offset: None,
            cursor: Cursor::default(),
        }
    }

    /// Gives back the memory of what has been read.
    pub fn release(&mut self) {
        (self.directory, self.block, self.block_offset) = Default::default();
    }

    /// Like `release`, but keeps the directory. It is for after a large value has been read.
    pub fn release_block(&mut self) {
        (self.block, self.block_offset) = Default::default();
    }

    fn directory(&mut self) -> Result<&[[u8; DIRECTORY_ENTRY_BYTES]], Fault> {
        let Location {
            checksum,
            directory_offset,
            directory_bytes,
        } = self.location;
        if self.directory.is_empty() {
            self.directory = read(
                &mut *self.input,
                directory_offset,
                directory_bytes,
                checksum,
                Vec::new(),
            )?;
        }
        Ok(self.directory.as_chunks().0)
    }

    fn load(&mut self, block: &Block) -> Result<(), Fault> {
        if self.block_offset.take() != Some(block.offset) {
            self.block = read(
                &mut *self.input,
                block.offset,
                block.length,
                block.checksum,
                std::mem::take(&mut self.block),
            )?;
            self.cursor = Cursor {
                offset: 0,
                key: block.first_key,
            };
        }
        self.block_offset = Some(block.offset);
        Ok(())
    }

    /// Empty if there is no such key.
    pub fn get(&mut self, key: u32) -> Result<&[u8], Fault> {
        let directory = self.directory()?;
        let before = directory.partition_point(|entry| Block::of(entry).first_key <= key);
        let Some(block) = directory[..before].last().map(Block::of) else {
            return Ok(&[]);
        };
        self.load(&block)?;
        if self.cursor.key >= key {
            self.cursor = Cursor {
                offset: 0,
                key: block.first_key,
            };
        }
        while let Some((value, after)) = self
            .cursor
            .next(&self.block)?
            .filter(|(_, after)| after.key <= key)
        {
            self.cursor = after;
            if after.key == key {
                return Ok(value);
            }
        }
        Ok(&[])
    }

    pub fn for_each(
        &mut self,
        keys: RangeInclusive<u32>,
        mut visit: impl FnMut(u32, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let directory = self.directory()?;
        let [first, last] = [keys.start(), keys.end()]
            .map(|key| directory.partition_point(|entry| Block::of(entry).first_key <= *key));
        for block in Vec::from_iter(
            directory[first.saturating_sub(1)..last]
                .iter()
                .map(Block::of),
        ) {
            self.load(&block)?;
            let mut cursor = Cursor {
                offset: 0,
                key: block.first_key,
            };
            while let Some((value, after)) = cursor.next(&self.block)? {
                if keys.contains(&after.key) {
                    visit(after.key, value)?;
                }
                cursor = after;
            }
        }
        Ok(())
    }
}

/// `bytes` is a buffer to use again.
fn read(
    input: &mut dyn Input,
    offset: u32,
    length: u32,
    checksum: u64,
    mut bytes: Vec<u8>,
) -> Result<Vec<u8>, Fault> {
    bytes.resize(length as usize, 0);
    let read = input
        .seek(SeekFrom::Start(offset.into()))
        .and_then(|_| input.read_exact(&mut bytes));
    read.map_err(|error| Fault::Damaged(format!("cannot read a segment: {error}")))?;
    if XxHash3_64::oneshot(&bytes) != checksum {
        return Err(Fault::Damaged("a segment fails its checksum".into()));
    }
    Ok(bytes)
}
