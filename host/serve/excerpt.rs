//! Takes only as much output as an agent can afford to read, from where its last reply ended.

use std::hash::Hasher;
use std::io::{self, Write};

use anyhow::Result;
use twox_hash::XxHash3_64;

use crate::error::problem;
use crate::log;

/// Gemini CLI cuts a reply at 40,000 characters, and would take the notes at its end with that.
const MAX_BYTES: usize = 30_000;
const MAX_NOTE_BYTES: usize = 6_000;

/// A place in the output. It has a hash of what comes before, since results may move between two calls.
#[derive(Clone, Copy, PartialEq)]
struct Cursor {
    bytes: usize,
    hash: u32,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let (bytes, hash) = text.split_once('-')?;
        Some(Self {
            bytes: bytes.parse().ok()?,
            hash: u32::from_str_radix(hash, 16).ok()?,
        })
    }
}

pub struct Excerpt {
    start: Option<Cursor>,
    /// The number of bytes before `start` that have been passed over, and their hash.
    passed: (usize, XxHash3_64),
    bytes: Vec<u8>,
    /// The length of `bytes` as text.
    text_bytes: usize,
    lines_left: usize,
    pub is_cut: bool,
}

impl Excerpt {
    pub fn new(max_lines: usize) -> Self {
        Self {
            start: None,
            passed: (0, XxHash3_64::new()),
            bytes: Vec::new(),
            text_bytes: 0,
            lines_left: max_lines,
            is_cut: false,
        }
    }

    /// `cursor` is what an earlier excerpt of the same output gave.
    pub fn continuing(cursor: Option<&str>, max_lines: usize) -> Result<Self> {
        let unknown = || {
            problem(
                "the cursor is not one that this tool gave",
                "ask again without it",
            )
        };
        let start = cursor
            .filter(|text| !text.is_empty())
            .map(|text| Cursor::parse(text).ok_or_else(unknown));
        Ok(Self {
            start: start.transpose()?,
            ..Self::new(max_lines)
        })
    }

    /// Fails if the output before the cursor is not what it was.
    pub fn check_start(&self) -> Result<()> {
        match self
            .start
            .is_none_or(|start| start == self.cursor_after(&[]))
        {
            true => Ok(()),
            false => Err(problem(
                "the results have changed since that cursor",
                "ask again without it",
            )),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_end().into()
    }

    /// Gets what follows this excerpt.
    pub fn cursor(&self) -> String {
        let Cursor { bytes, hash } = self.cursor_after(&self.bytes);
        format!("{bytes}-{hash:x}")
    }

    fn cursor_after(&self, taken: &[u8]) -> Cursor {
        let (passed, mut hasher) = self.passed.clone();
        hasher.write(taken);
        Cursor {
            bytes: passed + taken.len(),
            hash: hasher.finish() as u32,
        }
    }
}

/// Puts each note on a line of its own after the results. If they are too long, all but the last are
/// shortened, since that one has the cursor.
pub fn with_notes(mut text: String, notes: Vec<String>) -> String {
    let mut notes: Vec<String> = notes.iter().map(|note| log::clean(note)).collect();
    let share = MAX_NOTE_BYTES / notes.len().max(1);
    if notes.iter().map(String::len).sum::<usize>() > MAX_NOTE_BYTES {
        let last = notes.len() - 1;
        for (position, note) in notes.iter_mut().enumerate() {
            let limit = if position == last {
                MAX_NOTE_BYTES / 4
            } else {
                share
            };
            if note.len() > limit {
                note.truncate(note.floor_char_boundary(limit));
                note.push('…');
            }
        }
    }
    for note in notes {
        text += &format!("\n[{note}]");
    }
    text
}

impl Write for Excerpt {
    /// Takes one line at a time. When the excerpt is full, it fails as a closed pipe does.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let to_pass = self
            .start
            .map_or(0, |start| start.bytes - self.passed.0)
            .min(bytes.len());
        if to_pass > 0 {
            self.passed.0 += to_pass;
            self.passed.1.write(&bytes[..to_pass]);
            return Ok(to_pass);
        }
        let Some(line) = bytes.split_inclusive(|&byte| byte == b'\n').next() else {
            return Ok(0);
        };
        let room = MAX_BYTES.saturating_sub(self.text_bytes);
        // A byte that is not UTF-8 grows to three in the reply.
        let length = String::from_utf8_lossy(line).len();
        // A line that does not fit is refused, except the first, which is cut short.
        if self.lines_left == 0 || (length > room && !self.bytes.is_empty()) {
            self.is_cut = true;
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.lines_left -= usize::from(line.ends_with(b"\n"));
        self.text_bytes += length;
        self.bytes.write(&line[..line.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
