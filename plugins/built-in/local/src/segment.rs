//! A segment: some documents, sorted by path, and which of them hold each trigram. Its file never
//! changes; the catalog says which documents have been deleted since.

use std::collections::BTreeMap;
use std::ops::Range;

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

/// The term of every document whose joints are in the index. Version 1.0.0 indexed none.
pub const HAS_JOINTS: u32 = TERMS - 1;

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

/// How many documents had each term in the last segment that was asked. A term that was rare there is
/// tried first in the next one, so that most segments are ruled out after a lookup or two.
#[derive(Default)]
pub struct Frequencies(BTreeMap<u32, usize>);

impl Frequencies {
    /// A term that has not been looked up counts as rare, so that each gets its turn.
    fn estimate(&self, plan: &Plan) -> usize {
        match plan {
            Plan::Joint(term) | Plan::Trigram(term) => self.0.get(term).copied().unwrap_or(0),
            Plan::All(parts) => parts.iter().map(|part| self.estimate(part)).min().unwrap_or(usize::MAX),
            Plan::Any(parts) => parts.iter().map(|part| self.estimate(part)).fold(0, usize::saturating_add),
        }
    }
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
        let mut skipped = self.holders(skip.term())?;
        skipped.keep_only(&self.live);
        Ok(skipped)
    }

    /// The live documents that the plan does not rule out.
    pub fn candidates(&mut self, plan: &Plan, frequencies: &mut Frequencies) -> Result<Documents, Fault> {
        // Skipped files have no trigrams in the index, so it cannot rule them out.
        let mut candidates = Documents::none(self.summary.documents);
        for skip in [Skip::TooLarge, Skip::Unreadable, Skip::TooLargeForMemory] {
            candidates.add_all(&self.skipped(skip)?);
        }
        let mut without_joints = self.live.clone();
        without_joints.remove_all(&self.holders(HAS_JOINTS)?);
        let live = self.live.clone();
        candidates.add_all(&Narrowing { segment: self, without_joints, frequencies }.narrow(live, plan)?);
        Ok(candidates)
    }

    fn holders(&mut self, term: u32) -> Result<Documents, Fault> {
        Ok(Documents::decode(self.table.get(term)?, self.summary.documents)?)
    }

    /// Marks the documents with these sorted paths as deleted, if the segment has them.
    pub fn delete(&mut self, paths: &[&str]) -> Result<(), Fault> {
        // A large segment covers one stretch of the project's paths, and most changes lie outside it.
        let (first, last) = (self.document(0)?.path, self.document(self.summary.documents - 1)?.path);
        let inside = paths.partition_point(|path| **path < *first)..paths.partition_point(|path| **path <= *last);
        self.delete_among(0..self.summary.documents, &paths[inside])?;
        self.table.release();
        Ok(())
    }

    fn delete_among(&mut self, numbers: Range<Number>, paths: &[&str]) -> Result<(), Fault> {
        if numbers.is_empty() || paths.is_empty() {
            return Ok(());
        }
        let middle = numbers.start.midpoint(numbers.end);
        let document = self.document(middle)?;
        let (before, mut after) = paths.split_at(paths.partition_point(|path| **path < *document.path));
        if after.first() == Some(&document.path.as_str()) {
            after = &after[1..];
            if self.live.contains(middle) {
                self.live.remove(middle);
                self.summary.deleted.push(middle);
                self.summary.live_weight -= document.weight;
                self.summary.deleted_weight += document.weight;
            }
        }
        self.delete_among(numbers.start..middle, before)?;
        self.delete_among(middle + 1..numbers.end, after)
    }

    /// Every live document with its terms. This reads, and so checks, the whole file.
    pub fn contents(&mut self) -> Result<Vec<(Document, Vec<u32>)>, Fault> {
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

/// One query at work on one segment.
struct Narrowing<'a> {
    segment: &'a mut Segment,
    without_joints: Documents,
    frequencies: &'a mut Frequencies,
}

impl Narrowing<'_> {
    fn narrow(&mut self, mut among: Documents, plan: &Plan) -> Result<Documents, Fault> {
        match plan {
            _ if among.is_empty() => {}
            Plan::Joint(term) | Plan::Trigram(term) => {
                let mut holders = self.segment.holders(*term)?;
                if let Plan::Joint(_) = plan {
                    holders.add_all(&self.without_joints);
                }
                self.frequencies.0.insert(*term, holders.len());
                among.keep_only(&holders);
            }
            Plan::All(parts) => {
                let mut parts = Vec::from_iter(parts);
                parts.sort_by_cached_key(|part| self.frequencies.estimate(part));
                among = parts.into_iter().try_fold(among, |among, part| self.narrow(among, part))?;
            }
            Plan::Any(parts) => {
                let before = std::mem::replace(&mut among, Documents::none(self.segment.summary.documents));
                for part in parts {
                    among.add_all(&self.narrow(before.clone(), part)?);
                }
            }
        }
        Ok(among)
    }
}
