//! Reads a segment's posting lists, to find the documents that a `Plan` does not rule out.
//!
//! A *term* is a number that is indexed for a document. Most terms stand for a *trigram* (three
//! bytes of text) or a *joint* (the bytes around the place where two words of a name meet). A term's
//! *posting list* holds the documents that have it. A [`Plan`] says which terms a matching file must have.

use std::collections::BTreeMap;

use guest::PluginError;
use guest::segments::{Document, DocumentSet, Segment};

use crate::plan::Plan;
use crate::terms::TERM_LIMIT;

/// The terms are the trigrams, joints and humps below `TERM_LIMIT`, and then each `SkipReason`.
pub const TERM_COUNT: u32 = TERM_LIMIT as u32 + SkipReason::ALL.len() as u32;
/// A term's posting list has this key plus the term. The keys of the documents are all lower.
pub const FIRST_TERM_KEY: u32 = 1 << 22;

/// Why a document's text is not indexed. Each reason is a term, so the order is part of the format.
#[derive(Clone, Copy, PartialEq)]
pub enum SkipReason {
    Binary,
    TooLarge,
    Unreadable,
    /// The file is within `maxFileBytes`, but larger than the host lets this plugin hold.
    TooLargeForMemory,
}

impl SkipReason {
    /// Every reason, in the order in which `codeindex-sync list` shows them.
    pub const ALL: [Self; 4] = [
        Self::Binary,
        Self::TooLarge,
        Self::TooLargeForMemory,
        Self::Unreadable,
    ];

    pub fn term(self) -> u32 {
        TERM_LIMIT as u32 + self as u32
    }

    pub fn describe(self, max_file_bytes: u64) -> String {
        match self {
            Self::Binary => "binary".into(),
            Self::TooLarge => format!("over {max_file_bytes} bytes"),
            Self::Unreadable => "unreadable".into(),
            Self::TooLargeForMemory => "larger than maxMemoryMb, or than 1 GiB".into(),
        }
    }
}

/// For each term, how many documents had it in the segment where it was most recently looked up. A
/// term that was rare there is tried first in the next segment, so that most segments are ruled out
/// after a lookup or two.
#[derive(Default)]
pub struct TermFrequencies {
    count_by_term: BTreeMap<u32, usize>,
}

impl TermFrequencies {
    /// Estimates how many documents meet `plan`.
    fn estimate(&self, plan: &Plan) -> usize {
        match plan {
            // A term that has not been looked up counts as rare, so that each is tried once.
            Plan::Joint(term) | Plan::Trigram(term) => {
                self.count_by_term.get(term).copied().unwrap_or(0)
            }
            Plan::All(parts) => {
                let estimates = parts.iter().map(|part| self.estimate(part));
                // With no parts, every document meets the plan.
                estimates.min().unwrap_or(usize::MAX)
            }
            Plan::Any(parts) => {
                let mut sum: usize = 0;
                for part in parts {
                    sum = sum.saturating_add(self.estimate(part));
                }
                sum
            }
        }
    }
}

/// Returns the live (not deleted) documents that may have a match for `plan`. Also updates
/// `frequencies` for the terms that it looks up.
pub fn candidates(
    segment: &mut Segment,
    plan: &Plan,
    frequencies: &mut TermFrequencies,
) -> Result<DocumentSet, PluginError> {
    // The index cannot rule out a text file that it has skipped, so each such file is a candidate.
    // `SkipReason::Binary` is left out, because binary files are not searched.
    let mut candidates = DocumentSet::empty(segment.document_count());
    for reason in [
        SkipReason::TooLarge,
        SkipReason::Unreadable,
        SkipReason::TooLargeForMemory,
    ] {
        candidates.add_all(&skipped(segment, reason)?);
    }

    let live = segment.live().clone();
    let mut query = SegmentQuery {
        segment,
        frequencies,
    };
    candidates.add_all(&query.filter(live, plan)?);
    Ok(candidates)
}

/// Returns the live documents that were skipped for `reason`.
pub fn skipped(segment: &mut Segment, reason: SkipReason) -> Result<DocumentSet, PluginError> {
    let mut documents = documents_with(segment, reason.term())?;
    documents.keep_only(segment.live());
    Ok(documents)
}

/// Returns the documents that have `term`, including deleted ones.
fn documents_with(segment: &mut Segment, term: u32) -> Result<DocumentSet, PluginError> {
    let document_count = segment.document_count();
    let posting_list = segment.table.get(FIRST_TERM_KEY + term)?;
    Ok(DocumentSet::decode(posting_list, document_count)?)
}

/// One query, while it runs on one segment.
struct SegmentQuery<'a> {
    segment: &'a mut Segment,
    frequencies: &'a mut TermFrequencies,
}

impl SegmentQuery<'_> {
    /// Returns those of the `documents` that meet `plan`, and records in `frequencies` how many
    /// documents have each term that it looks up.
    fn filter(
        &mut self,
        mut documents: DocumentSet,
        plan: &Plan,
    ) -> Result<DocumentSet, PluginError> {
        if documents.is_empty() {
            return Ok(documents);
        }
        match plan {
            Plan::Joint(term) | Plan::Trigram(term) => {
                let with_term = documents_with(self.segment, *term)?;
                self.frequencies
                    .count_by_term
                    .insert(*term, with_term.len());
                documents.keep_only(&with_term);
                Ok(documents)
            }
            Plan::All(parts) => {
                let mut rarest_first: Vec<&Plan> = parts.iter().collect();
                rarest_first.sort_by_cached_key(|part| self.frequencies.estimate(part));
                for part in rarest_first {
                    documents = self.filter(documents, part)?;
                }
                Ok(documents)
            }
            Plan::Any(parts) => {
                let mut union = DocumentSet::empty(self.segment.document_count());
                for part in parts {
                    union.add_all(&self.filter(documents.clone(), part)?);
                }
                Ok(union)
            }
        }
    }
}

/// Returns every live document with its terms. This reads, and so verifies, all of the segment that
/// a search may read.
pub fn read_documents(mut segment: Segment) -> Result<Vec<(Document, Vec<u32>)>, PluginError> {
    let document_count = segment.document_count();
    let live = segment.live().clone();
    let mut terms_by_id = vec![Vec::new(); document_count.into()];
    segment
        .table
        .for_each(FIRST_TERM_KEY..=u32::MAX, |key, list| {
            let mut with_term = DocumentSet::decode(list, document_count)?;
            with_term.keep_only(&live);
            for id in with_term.iter() {
                terms_by_id[usize::from(id)].push(key - FIRST_TERM_KEY);
            }
            Ok(())
        })?;

    let mut documents = Vec::new();
    for id in live.iter() {
        let terms = std::mem::take(&mut terms_by_id[usize::from(id)]);
        documents.push((segment.document(id)?, terms));
    }
    Ok(documents)
}
