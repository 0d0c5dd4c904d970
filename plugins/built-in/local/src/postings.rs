//! Reads from a segment which of its documents hold each term.

use std::collections::BTreeMap;

use segments::documents::{Documents, Number};
use segments::{Document, FIRST_DOCUMENT_KEY, Fault, Segment};

use crate::plan::Plan;
use crate::trigram;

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

/// In a segment's table, each key below this is a term, with its posting list.
pub const TERMS: u32 = FIRST_DOCUMENT_KEY;

/// How many documents had each term in the last segment that was asked. A term that was rare there is
/// tried first in the next one, so that most segments are ruled out after a lookup or two.
#[derive(Default)]
pub struct Frequencies(BTreeMap<u32, usize>);

impl Frequencies {
    /// A term that has not been looked up counts as rare, so that each gets its turn.
    fn estimate(&self, plan: &Plan) -> usize {
        match plan {
            Plan::Joint(term) | Plan::Trigram(term) => self.0.get(term).copied().unwrap_or(0),
            Plan::All(parts) => parts
                .iter()
                .map(|part| self.estimate(part))
                .min()
                .unwrap_or(usize::MAX),
            Plan::Any(parts) => parts
                .iter()
                .map(|part| self.estimate(part))
                .fold(0, usize::saturating_add),
        }
    }
}

pub fn skipped(segment: &mut Segment, skip: Skip) -> Result<Documents, Fault> {
    let mut skipped = holders(segment, skip.term())?;
    skipped.keep_only(segment.live());
    Ok(skipped)
}

/// The live documents that the plan does not rule out.
pub fn candidates(
    segment: &mut Segment,
    plan: &Plan,
    frequencies: &mut Frequencies,
) -> Result<Documents, Fault> {
    // Skipped files have no trigrams in the index, so it cannot rule them out.
    let mut candidates = Documents::none(segment.count());
    for skip in [Skip::TooLarge, Skip::Unreadable, Skip::TooLargeForMemory] {
        candidates.add_all(&skipped(segment, skip)?);
    }
    let mut without_joints = segment.live().clone();
    without_joints.remove_all(&holders(segment, HAS_JOINTS)?);
    let live = segment.live().clone();
    candidates.add_all(
        &Narrowing {
            segment,
            without_joints,
            frequencies,
        }
        .narrow(live, plan)?,
    );
    Ok(candidates)
}

fn holders(segment: &mut Segment, term: u32) -> Result<Documents, Fault> {
    let count = segment.count();
    Ok(Documents::decode(segment.table.get(term)?, count)?)
}

/// Every live document with its terms. This reads, and so checks, the whole file.
pub fn contents(mut segment: Segment) -> Result<Vec<(Document, Vec<u32>)>, Fault> {
    let (count, live) = (segment.count(), segment.live().clone());
    let mut terms = vec![Vec::new(); count.into()];
    let mut contents = Vec::new();
    segment.table.for_each(0..=u32::MAX, |key, value| {
        match key.checked_sub(TERMS) {
            None => {
                let mut holders = Documents::decode(value, count)?;
                holders.keep_only(&live);
                holders
                    .iter()
                    .for_each(|number| terms[usize::from(number)].push(key));
            }
            Some(number) if live.contains(number as Number) => {
                contents.push((
                    postcard::from_bytes(value)?,
                    std::mem::take(&mut terms[number as usize]),
                ));
            }
            Some(_) => {}
        }
        Ok(())
    })?;
    Ok(contents)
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
                let mut holders = holders(self.segment, *term)?;
                if let Plan::Joint(_) = plan {
                    holders.add_all(&self.without_joints);
                }
                self.frequencies.0.insert(*term, holders.len());
                among.keep_only(&holders);
            }
            Plan::All(parts) => {
                let mut parts = Vec::from_iter(parts);
                parts.sort_by_cached_key(|part| self.frequencies.estimate(part));
                among = parts
                    .into_iter()
                    .try_fold(among, |among, part| self.narrow(among, part))?;
            }
            Plan::Any(parts) => {
                let before = std::mem::replace(&mut among, Documents::none(self.segment.count()));
                for part in parts {
                    among.add_all(&self.narrow(before.clone(), part)?);
                }
            }
        }
        Ok(among)
    }
}
