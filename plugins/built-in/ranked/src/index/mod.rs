//! What a segment holds, and under which keys. The documents are every file of the project, and their
//! passages are numbered through the whole segment.
//!
//! | Key | Value |
//! |---|---|
//! | `FACTS` | The `Facts` of each document |
//! | `LENGTHS` | A `Length` for each passage |
//! | `Field::key(term)` | The term's postings. What concerns a whole file is listed under its first passage |

mod builder;
pub mod postings;

use std::ops::Range;

use segments::documents::Number;
use segments::{Catalog, Fault, Segment};
use serde::{Deserialize, Serialize};

use crate::purpose::Purpose;
use crate::terms::Term;
pub use builder::{Builder, MAX_WEIGHT, merge};

/// Raise the format whenever the same file would get other passages, terms or facts.
pub const CATALOG: Catalog = Catalog { format: 1 };

const FACTS: u32 = 0;
const LENGTHS: u32 = 1;
const FIRST_TERM: u32 = 1 << 22;
/// A segment has at most this many documents, so none has this number.
const DELETED: Number = Number::MAX;

/// Where a term occurs.
#[derive(Clone, Copy)]
pub enum Field {
    Text,
    FileName,
    Folders,
    /// As the whole of a name that the passage defines.
    Defined,
    /// Like `Defined`, for a name that starts with a capital, as those of types do.
    DefinedCapitalised,
}

impl Field {
    pub fn defined(is_capitalised: bool) -> Self {
        if is_capitalised {
            Self::DefinedCapitalised
        } else {
            Self::Defined
        }
    }

    /// No term's letters are stored. Among ten million terms, one in 400 shares its key with another.
    pub fn key(self, Term(hash): Term) -> u32 {
        let salted = (hash ^ hash >> 29).wrapping_add(self as u64);
        let key = (salted.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        if key < FIRST_TERM {
            key + FIRST_TERM
        } else {
            key
        }
    }
}

/// What became of a file. The index stores this by its position here.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reading {
    Read,
    /// Only its ASCII words are known.
    NotUtf8,
    Binary,
    TooLarge,
    Unreadable,
}

impl Reading {
    pub const SKIPPED: [Self; 3] = [Self::Binary, Self::TooLarge, Self::Unreadable];

    /// Completes "the file is …".
    pub fn describe(self, max_file_bytes: u64) -> String {
        match self {
            Reading::Read => "read".into(),
            Reading::NotUtf8 => "not saved as UTF-8".into(),
            Reading::Binary => "binary".into(),
            Reading::TooLarge => {
                format!("too large, at over {max_file_bytes} bytes (settings.maxFileBytes)")
            }
            Reading::Unreadable => "unreadable".into(),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Facts {
    pub reading: Reading,
    pub purpose: Purpose,
    /// 0 if the file was skipped or is empty.
    pub passages: u16,
    /// How many terms its text has, and its name.
    pub terms: u32,
    pub name_terms: u8,
}

/// The square root of a passage's number of terms, which fits a byte.
pub type Length = u8;

/// A segment, with what every question needs of it.
pub struct OpenSegment {
    pub stored: Segment,
    pub facts: Vec<Facts>,
    /// The number of each document's first passage, and then the number of passages.
    starts: Vec<usize>,
    /// The document of each passage, or `DELETED`.
    owners: Vec<Number>,
}

impl OpenSegment {
    pub fn open(mut segment: Segment) -> Result<Self, Fault> {
        let facts: Vec<Facts> = postcard::from_bytes(segment.table.get(FACTS)?)?;
        segment.table.release_block();
        let total = facts.iter().map(|facts| usize::from(facts.passages)).sum();
        let (mut starts, mut owners) = (
            Vec::with_capacity(facts.len() + 1),
            Vec::with_capacity(total),
        );
        starts.push(0);
        for (number, facts) in (0..=Number::MAX).zip(&facts) {
            let owner = if segment.live().contains(number) {
                number
            } else {
                DELETED
            };
            owners.extend(std::iter::repeat_n(owner, facts.passages.into()));
            starts.push(owners.len());
        }
        Ok(Self {
            stored: segment,
            facts,
            starts,
            owners,
        })
    }

    pub fn all() -> Result<Vec<Self>, Fault> {
        CATALOG.open()?.into_iter().map(Self::open).collect()
    }

    pub fn lengths(&mut self) -> Result<Vec<Length>, Fault> {
        let lengths = self.stored.table.get(LENGTHS)?.into();
        self.stored.table.release_block();
        Ok(lengths)
    }

    pub fn passages(&self, document: Number) -> Range<usize> {
        self.starts[usize::from(document)]..self.starts[usize::from(document) + 1]
    }

    pub fn live_facts(&self) -> impl Iterator<Item = (Number, &Facts)> {
        (0..=Number::MAX)
            .zip(&self.facts)
            .filter(|(number, _)| self.stored.live().contains(*number))
    }

    /// Visits each posting of a live document with that document, its passage and its count.
    pub fn for_each_posting(&self, list: &[u8], mut visit: impl FnMut(usize, usize, u8)) {
        postings::decode(list, |passage, count| {
            if self.owners[passage] != DELETED {
                visit(self.owners[passage].into(), passage, count);
            }
        });
    }
}
