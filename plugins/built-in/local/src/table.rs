//! An immutable file that maps ascending keys to bytes: blocks of entries, then a directory of the
//! blocks. The directory holds each block's checksum, and the file is named after the directory's
//! checksum, so every byte is checked as it is read.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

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

pub struct Writer {
    file: BufWriter<File>,
    offset: u32,
    directory: Vec<u8>,
    block: Vec<u8>,
    first_key: u32,
    last_key: u32,
}

impl Writer {
    pub fn new() -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 20, create_aside()?);
        Ok(Self { file, offset: 0, directory: Vec::new(), block: Vec::new(), first_key: 0, last_key: 0 })
    }

    pub fn put(&mut self, key: u32, value: &[u8]) -> io::Result<()> {
        if self.block.is_empty() {
            (self.first_key, self.last_key) = (key, key);
        }
        self.block = append(std::mem::take(&mut self.block), &(key - self.last_key, value.len()));
        self.block.extend_from_slice(value);
        self.last_key = key;
        if self.block.len() >= BLOCK_BYTES { self.end_block() } else { Ok(()) }
    }

    fn end_block(&mut self) -> io::Result<()> {
        let length = self.block.len() as u32;
        self.directory.extend([self.first_key, self.offset, length].map(u32::to_le_bytes).as_flattened());
        self.directory.extend(XxHash3_64::oneshot(&self.block).to_le_bytes());
        self.offset += length;
        self.file.write_all(&self.block).map(|()| self.block.clear())
    }

    pub fn finish(mut self) -> io::Result<Location> {
        if !self.block.is_empty() {
            self.end_block()?;
        }
        self.file.write_all(&self.directory)?;
        self.file.flush()?;
        let location = Location {
            checksum: XxHash3_64::oneshot(&self.directory),
            directory_offset: self.offset,
            directory_bytes: self.directory.len() as u32,
        };
        publish(&location.path()).map(|()| location)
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
        Self { first_key: word(0), offset: word(1), length: word(2), checksum }
    }
}

pub struct Table {
    file: File,
    directory: Vec<u8>,
    /// The blocks that `get` has read, by offset.
    cache: BTreeMap<u32, Decoded>,
}

struct Decoded {
    bytes: Vec<u8>,
    entries: Vec<(u32, std::ops::Range<usize>)>,
}

impl Table {
    pub fn open(location: Location) -> Result<Self, Fault> {
        let file =
            File::open(location.path()).map_err(|error| Fault::Damaged(format!("cannot open a segment: {error}")))?;
        let directory = read(&file, location.directory_offset, location.directory_bytes, location.checksum)?;
        Ok(Self { file, directory, cache: BTreeMap::new() })
    }

    /// Empty if there is no such key.
    pub fn get(&mut self, key: u32) -> Result<&[u8], Fault> {
        let (directory, _) = self.directory.as_chunks();
        let before = directory.partition_point(|entry| Block::of(entry).first_key <= key);
        let Some(block) = directory[..before].last().map(Block::of) else { return Ok(&[]) };
        let Decoded { bytes, entries } = match self.cache.entry(block.offset) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(decode(&self.file, &block)?),
        };
        Ok(entries.binary_search_by_key(&key, |(key, _)| *key).map_or(&[], |at| &bytes[entries[at].1.clone()]))
    }

    pub fn for_each(&self, mut visit: impl FnMut(u32, &[u8]) -> Result<(), Fault>) -> Result<(), Fault> {
        self.directory.as_chunks().0.iter().try_for_each(|entry| {
            let Decoded { bytes, entries } = decode(&self.file, &Block::of(entry))?;
            entries.into_iter().try_for_each(|(key, value)| visit(key, &bytes[value]))
        })
    }
}

fn decode(file: &File, block: &Block) -> Result<Decoded, Fault> {
    let bytes = read(file, block.offset, block.length, block.checksum)?;
    let (mut key, mut rest) = (block.first_key, &bytes[..]);
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let ((gap, value), after): ((u32, &[u8]), _) = postcard::take_from_bytes(rest)?;
        let end = bytes.len() - after.len();
        (key, rest) = (key + gap, after);
        entries.push((key, end - value.len()..end));
    }
    Ok(Decoded { bytes, entries })
}

fn read(mut file: &File, offset: u32, length: u32, checksum: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0; length as usize];
    let read = file.seek(SeekFrom::Start(offset.into())).and_then(|_| file.read_exact(&mut bytes));
    read.map_err(|error| Fault::Damaged(format!("cannot read a segment: {error}")))?;
    if XxHash3_64::oneshot(&bytes) != checksum {
        return Err(Fault::Damaged("a segment fails its checksum".into()));
    }
    Ok(bytes)
}
