//! Collects the terms of documents, and writes them to a segment as posting lists.
//!
//! A *document* is an indexed file, and a *segment* is one file of the index. A *term* is a number
//! below `TERM_COUNT`, and usually stands for a few bytes of text. A term's *posting list* holds
//! the ids of the documents that have the term.

use std::io;

use guest::PluginError;
use guest::segments::{Document, DocumentId, Segment, SegmentWriter, Storage, encode_posting_list};

use crate::postings::TERM_COUNT;

/// The total weight of documents at which a segment is full. Weight is an estimate of memory: a job
/// needs six bytes for each unit.
pub const MAX_SEGMENT_WEIGHT: u32 = 24_000_000;
/// A document weighs this much, plus one for each of its terms. The value is just large enough that
/// a segment is full before its document ids run out.
const BASE_DOCUMENT_WEIGHT: u32 = MAX_SEGMENT_WEIGHT / DocumentId::MAX as u32 + 1;
/// Once a builder holds more terms than this (about a million), its job counts as large.
const LARGE_JOB_TERMS: usize = TERM_COUNT as usize / 2;
/// From this many terms on, a counting sort is quicker than a comparison sort.
const MIN_TERMS_FOR_COUNTING_SORT: usize = 200_000;

#[derive(Default)]
pub struct SegmentBuilder {
    documents: Vec<Document>,
    /// The terms of every document, one document after another. A document's number of terms is its
    /// weight minus `BASE_DOCUMENT_WEIGHT`.
    terms: Vec<u32>,
    /// The total weight of the `documents`.
    weight: u32,
}

impl SegmentBuilder {
    /// Adds a document with these distinct terms. Documents must come in order of path.
    pub fn add(&mut self, path: String, checksum: u64, terms: impl IntoIterator<Item = u32>) {
        // A large job reserves the most that it can need in one step. WebAssembly memory never
        // shrinks, so growing bit by bit would waste the space of each outgrown buffer.
        let is_large_job = self.terms.len() > LARGE_JOB_TERMS;
        if is_large_job {
            // The last document may overshoot the limit by all `TERM_COUNT` possible terms.
            let max_terms = (MAX_SEGMENT_WEIGHT + TERM_COUNT) as usize;
            self.terms
                .reserve_exact(max_terms.saturating_sub(self.terms.len()));
        }
        let terms_before = self.terms.len();
        self.terms.extend(terms);
        let term_count = (self.terms.len() - terms_before) as u32;

        let weight = BASE_DOCUMENT_WEIGHT + term_count;
        self.documents.push(Document {
            path,
            checksum,
            weight,
        });
        self.weight += weight;
    }

    pub fn is_full(&self) -> bool {
        self.weight >= MAX_SEGMENT_WEIGHT
    }

    /// Writes the documents to a segment, and empties the builder. Returns None if it has no
    /// documents.
    pub fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        if self.documents.is_empty() {
            return Ok(None);
        }
        let mut writer = SegmentWriter::new(storage)?;
        if self.terms.len() < MIN_TERMS_FOR_COUNTING_SORT {
            self.write_postings_by_comparison_sort(&mut writer)?;
        } else {
            self.write_postings_by_counting_sort(&mut writer)?;
        }
        for document in self.documents.drain(..) {
            writer.put_document(&document)?;
        }
        self.terms.clear();
        self.weight = 0;
        Ok(Some(writer.finish()?))
    }

    /// Returns each document's id, with its terms.
    fn terms_by_document(&self) -> Vec<(DocumentId, &[u32])> {
        let mut result = Vec::new();
        let mut remaining_terms = &self.terms[..];
        for (id, document) in self.documents.iter().enumerate() {
            let term_count = (document.weight - BASE_DOCUMENT_WEIGHT) as usize;
            let (terms, later_terms) = remaining_terms.split_at(term_count);
            result.push((id as DocumentId, terms));
            remaining_terms = later_terms;
        }
        result
    }

    fn write_postings_by_comparison_sort(&self, writer: &mut SegmentWriter) -> io::Result<()> {
        let mut pairs = Vec::with_capacity(self.terms.len());
        for (id, terms) in self.terms_by_document() {
            pairs.extend(terms.iter().map(|&term| (term, id)));
        }
        pairs.sort_unstable();

        for same_term in pairs.chunk_by(|(term_a, _), (term_b, _)| term_a == term_b) {
            let (term, _) = same_term[0];
            let ids: Vec<DocumentId> = same_term.iter().map(|&(_, id)| id).collect();
            self.write_posting_list(writer, term, &ids)?;
        }
        Ok(())
    }

    /// Lays all posting lists end to end in one array, in order of term, and then writes each.
    fn write_postings_by_counting_sort(&self, writer: &mut SegmentWriter) -> io::Result<()> {
        // To save memory, `positions` serves three purposes in turn. First it counts each term's
        // documents.
        let mut positions = vec![0; TERM_COUNT as usize];
        for &term in &self.terms {
            positions[term as usize] += 1;
        }

        // Then it holds where each term's list starts in `ids`.
        let mut start = 0;
        for position in &mut positions {
            let count = *position;
            *position = start;
            start += count;
        }

        // Filling in the lists moves each position to the end of its list.
        let mut ids = vec![0; self.terms.len()];
        for (id, terms) in self.terms_by_document() {
            for &term in terms {
                let position = &mut positions[term as usize];
                ids[*position] = id;
                *position += 1;
            }
        }

        let mut start = 0;
        for (term, end) in positions.into_iter().enumerate() {
            let has_documents = end > start;
            if has_documents {
                self.write_posting_list(writer, term as u32, &ids[start..end])?;
                start = end;
            }
        }
        Ok(())
    }

    fn write_posting_list(
        &self,
        writer: &mut SegmentWriter,
        term: u32,
        ids: &[DocumentId],
    ) -> io::Result<()> {
        let document_count = self.documents.len() as DocumentId;
        writer.put(term, &encode_posting_list(ids, document_count))
    }
}
