//! A segment: some documents, sorted by path, and which of them hold each trigram. Its file never
//! changes; the catalog says which documents have been deleted since.

use serde::{Deserialize, Serialize};

use crate::documents::{Documents, Number};
use crate::plan::Plan;
use crate::table::{Location, Table};
use crate::{Fault, trigram};

/// Why a document has no trigrams. Each reason has a posting list, as a trigram does.
#[derive(Clone, Copy)]
pub enum Skip {
    Binary,
    TooLarge,
    Unreadable,
    /// The file is within `maxFileBytes`, but larger than the host lets this plugin hold.
    TooLargeForMemory,
}

impl Skip {
    pub fn term(self) -> u32 {
        trigram::COUNT as u32 + self as u32
    }
}

/// In a segment's table, a key below this is a term, with its posting list. Key `TERMS + n` is document `n`.
pub const TERMS: u32 = trigram::COUNT as u32 + 16;

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub path: String,
    /// A hash of the file's content, for `verify`.
    pub checksum: u64,
    /// What the document costs to keep and to merge: its number of terms, plus a constant.
    pub weight: u32,
}

/// What the catalog holds of a segment.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub location: Location,
    pub documents: Number,
    pub deleted: Vec<Number>,
    pub live_weight: u32,
    pub deleted_weight: u32,
}

pub struct Segment {
    pub summary: Summary,
    table: Table,
    live: Documents,
}

impl Segment {
    pub fn open(summary: Summary) -> Result<Self, Fault> {
        let mut live = Documents::every(summary.documents);
        summary.deleted.iter().for_each(|&number| live.remove(number));
        Ok(Self { table: Table::open(summary.location)?, summary, live })
    }

    pub fn live(&self) -> &Documents {
        &self.live
    }

    pub fn document(&mut self, number: Number) -> Result<Document, Fault> {
        Ok(postcard::from_bytes(self.table.get(TERMS + u32::from(number))?)?)
    }

    pub fn skipped(&mut self, skip: Skip) -> Result<Documents, Fault> {
        self.matching(&Plan::Trigram(skip.term()))
    }

    pub fn matching(&mut self, plan: &Plan) -> Result<Documents, Fault> {
        self.narrow(self.live.clone(), plan)
    }

    fn narrow(&mut self, mut among: Documents, plan: &Plan) -> Result<Documents, Fault> {
        match plan {
            _ if among.is_empty() => {}
            Plan::Trigram(term) => among.keep_only(&Documents::decode(self.table.get(*term)?, self.summary.documents)?),
            Plan::All(parts) => among = parts.iter().try_fold(among, |among, part| self.narrow(among, part))?,
            Plan::Any(parts) => {
                let before = std::mem::replace(&mut among, Documents::none(self.summary.documents));
                for part in parts {
                    among.add_all(&self.narrow(before.clone(), part)?);
                }
            }
        }
        Ok(among)
    }

    /// Marks the document with this path as deleted, if the segment has one.
    pub fn delete(&mut self, path: &str) -> Result<(), Fault> {
        let mut range = 0..self.summary.documents;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let document = self.document(middle)?;
            match document.path.as_str().cmp(path) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Greater => range.end = middle,
                std::cmp::Ordering::Equal if !self.live.contains(middle) => break,
                std::cmp::Ordering::Equal => {
                    self.live.remove(middle);
                    self.summary.deleted.push(middle);
                    self.summary.live_weight -= document.weight;
                    self.summary.deleted_weight += document.weight;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Every live document with its terms. This reads, and so checks, the whole file.
    pub fn contents(&self) -> Result<Vec<(Document, Vec<u32>)>, Fault> {
        let mut terms = vec![Vec::new(); self.summary.documents.into()];
        let mut contents = Vec::new();
        self.table.for_each(|key, value| {
            match key.checked_sub(TERMS) {
                None => {
                    let mut holders = Documents::decode(value, self.summary.documents)?;
                    holders.keep_only(&self.live);
                    holders.iter().for_each(|number| terms[usize::from(number)].push(key));
                }
                Some(number) if self.live.contains(number as Number) => {
                    contents.push((postcard::from_bytes(value)?, std::mem::take(&mut terms[number as usize])));
                }
                Some(_) => {}
            }
            Ok(())
        })?;
        Ok(contents)
    }
}
