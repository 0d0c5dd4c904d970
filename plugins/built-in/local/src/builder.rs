//! Collects the terms of documents, and writes them to a segment as posting lists.
//!
//! A *document* is an indexed file, and a *segment* is one file of the index. A *term* is a number
//! below `TERM_COUNT`, and usually stands for a few bytes of text. A term's *posting list* holds
//! the ids of the documents that have the term.
//!
//! Terms are sorted one *bucket* at a time. A bucket is the terms that share their high bits. That halves
//! the memory for a term, and lets the sort work within the processor's cache.

use std::io;

use guest::PluginError;
use guest::segments::{Document, DocumentId, Segment, SegmentWriter, Storage, encode_posting_list};

use crate::postings::{FIRST_TERM_KEY, TERM_COUNT};
use crate::terms::for_each_unrolled;

/// The total weight of documents at which a segment is full. Weight is an estimate of memory: a job
/// needs about three bytes for each unit.
pub const MAX_SEGMENT_WEIGHT: u32 = 24_000_000;
/// A document weighs this much, plus one for each of its terms. The value is just large enough that
/// a segment is full before its document ids run out.
const BASE_DOCUMENT_WEIGHT: u32 = MAX_SEGMENT_WEIGHT / DocumentId::MAX as u32 + 1;
/// Once a builder holds more terms than this, its job counts as large.
const LARGE_JOB_TERMS: usize = 1 << 20;
/// From this many terms in a bucket on, a counting sort is quicker than a comparison sort.
const MIN_TERMS_FOR_COUNTING_SORT: usize = 4000;

const TERMS_PER_BUCKET: usize = 1 << u16::BITS;
const BUCKET_COUNT: usize = (TERM_COUNT as usize).div_ceil(TERMS_PER_BUCKET);

/// The low 16 bits of a term. The high bits are the number of its bucket.
type TermInBucket = u16;

#[derive(Default)]
pub struct SegmentBuilder {
    documents: Vec<Document>,
    /// The terms of every document, one document after another. A document's terms are in order of bucket.
    terms: Vec<TermInBucket>,
    /// For each document, where each of its buckets starts in `terms`, and where the last one ends.
    bucket_bounds: Vec<[u32; BUCKET_COUNT + 1]>,
    /// The total weight of the `documents`.
    weight: u32,
}

impl SegmentBuilder {
    /// Adds a document with these distinct terms. Documents must come in order of path.
    pub fn add(&mut self, path: String, checksum: u64, terms: &[u32]) {
        // A large job reserves the most that it can need in one step. WebAssembly memory never
        // shrinks, so growing bit by bit would waste the space of each outgrown buffer.
        let is_large_job = self.terms.len() > LARGE_JOB_TERMS;
        if is_large_job {
            // The last document may overshoot the limit by all `TERM_COUNT` possible terms.
            let max_terms = (MAX_SEGMENT_WEIGHT + TERM_COUNT) as usize;
            self.terms
                .reserve_exact(max_terms.saturating_sub(self.terms.len()));
        }
        self.add_terms(terms);

        let weight = BASE_DOCUMENT_WEIGHT + terms.len() as u32;
        self.documents.push(Document {
            path,
            checksum,
            weight,
        });
        self.weight += weight;
    }

    /// Appends one document's terms, with a counting sort by bucket.
    fn add_terms(&mut self, terms: &[u32]) {
        let mut positions = [0; BUCKET_COUNT + 1];
        for_each_unrolled(terms, |term| positions[bucket_of(term)] += 1);
        counts_to_starts(&mut positions, self.terms.len() as u32);
        self.bucket_bounds.push(positions);

        self.terms.resize(self.terms.len() + terms.len(), 0);
        let all_terms = &mut self.terms[..];
        for_each_unrolled(terms, |term| {
            let position = &mut positions[bucket_of(term)];
            all_terms[*position as usize] = term as TermInBucket;
            *position += 1;
        });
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
        for document in self.documents.drain(..) {
            writer.put_document(&document)?;
        }
        for number in 0..BUCKET_COUNT {
            self.bucket(number).write(&mut writer)?;
        }
        self.terms.clear();
        self.bucket_bounds.clear();
        self.weight = 0;
        Ok(Some(writer.finish()?))
    }

    fn bucket(&self, number: usize) -> Bucket<'_> {
        let mut terms_by_document = Vec::with_capacity(self.bucket_bounds.len());
        for bounds in &self.bucket_bounds {
            let range = bounds[number] as usize..bounds[number + 1] as usize;
            terms_by_document.push(&self.terms[range]);
        }
        Bucket {
            first_key: FIRST_TERM_KEY + (number * TERMS_PER_BUCKET) as u32,
            terms_by_document,
        }
    }
}

fn bucket_of(term: u32) -> usize {
    term as usize / TERMS_PER_BUCKET
}

/// Replaces the length of each list with its start, if the lists are laid end to end from `start`.
fn counts_to_starts(counts: &mut [u32], mut start: u32) {
    for slot in counts {
        let count = *slot;
        *slot = start;
        start += count;
    }
}

struct Bucket<'a> {
    first_key: u32,
    terms_by_document: Vec<&'a [TermInBucket]>,
}

impl Bucket<'_> {
    /// Writes the posting list of each term in the bucket.
    fn write(&self, writer: &mut SegmentWriter) -> io::Result<()> {
        let term_count: usize = self.terms_by_document.iter().map(|terms| terms.len()).sum();
        if term_count < MIN_TERMS_FOR_COUNTING_SORT {
            self.write_by_comparison_sort(writer)
        } else {
            self.write_by_counting_sort(writer, term_count)
        }
    }

    fn write_by_comparison_sort(&self, writer: &mut SegmentWriter) -> io::Result<()> {
        let mut pairs = Vec::new();
        for (id, terms) in self.terms_by_document.iter().enumerate() {
            pairs.extend(terms.iter().map(|&term| (term, id as DocumentId)));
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
    fn write_by_counting_sort(
        &self,
        writer: &mut SegmentWriter,
        term_count: usize,
    ) -> io::Result<()> {
        // `positions` first counts each term's documents, and then holds where its list starts in `ids`.
        let mut positions = vec![0; TERMS_PER_BUCKET];
        for terms in &self.terms_by_document {
            for_each_unrolled(terms, |term| positions[usize::from(term)] += 1);
        }
        counts_to_starts(&mut positions, 0);

        // Filling in the lists moves each position to the end of its list.
        let mut ids = vec![0; term_count];
        for (id, terms) in self.terms_by_document.iter().enumerate() {
            for_each_unrolled(terms, |term| {
                let position = &mut positions[usize::from(term)];
                ids[*position as usize] = id as DocumentId;
                *position += 1;
            });
        }

        let mut start = 0;
        for (term, end) in positions.into_iter().enumerate() {
            let end = end as usize;
            let has_documents = end > start;
            if has_documents {
                self.write_posting_list(writer, term as TermInBucket, &ids[start..end])?;
                start = end;
            }
        }
        Ok(())
    }

    fn write_posting_list(
        &self,
        writer: &mut SegmentWriter,
        term: TermInBucket,
        ids: &[DocumentId],
    ) -> io::Result<()> {
        let document_count = self.terms_by_document.len() as DocumentId;
        let list = encode_posting_list(ids, document_count);
        writer.put(self.first_key + u32::from(term), &list)
    }
}
