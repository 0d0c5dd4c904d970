//! Turns files, in order of path, into segments.

use segments::documents::Number;
use segments::{Document, Fault, Segment, SegmentWriter, Storage, append};

use super::{FACTS, FIRST_TERM, Facts, LENGTHS, Length, OpenSegment, postings};

/// The weight at which a segment is full. It bounds a build's memory, at eight bytes for each unit.
pub const MAX_WEIGHT: u32 = 12_000_000;
/// A posting and a passage weigh 1. A document weighs enough that a segment fills before its numbers run out.
const DOCUMENT_WEIGHT: u32 = MAX_WEIGHT / Number::MAX as u32 + 1;
const RECENT_KEYS: usize = 1 << 13;

/// A key, a passage and a count, packed so that they sort in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Posting(u64);

impl Posting {
    fn new(key: u32, passage: u32, count: u8) -> Self {
        Self(u64::from(key) << 32 | u64::from(passage) << 8 | u64::from(count))
    }

    fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn passage(self) -> u32 {
        self.0 as u32 >> 8
    }

    fn count(self) -> u8 {
        self.0 as u8
    }
}

pub struct Builder {
    documents: Vec<Document>,
    facts: Vec<Facts>,
    lengths: Vec<Length>,
    /// A key may come more than once for a passage. Its counts are added when the segment is written.
    postings: Vec<Posting>,
    /// Where in `postings` a key with these low bits was last put, so that most repeats are counted there.
    recent: Vec<usize>,
    weight: u32,
}

impl Builder {
    pub fn new() -> Self {
        let (documents, facts, lengths, postings) = Default::default();
        Self {
            documents,
            facts,
            lengths,
            postings,
            recent: vec![0; RECENT_KEYS],
            weight: 0,
        }
    }

    /// Counts a key in the passage that the next `end_passage` ends.
    #[inline(always)]
    pub fn count(&mut self, key: u32, count: u8) {
        let (passage, recent) = (
            self.lengths.len() as u32,
            &mut self.recent[key as usize % RECENT_KEYS],
        );
        match self
            .postings
            .get_mut(*recent)
            .filter(|known| (known.key(), known.passage()) == (key, passage))
        {
            Some(known) => *known = Posting::new(key, passage, known.count().saturating_add(count)),
            None => {
                *recent = self.postings.len();
                self.postings.push(Posting::new(key, passage, count));
            }
        }
    }

    pub fn end_passage(&mut self, terms: u32) {
        self.lengths.push((terms as f32).sqrt().round() as Length);
    }

    /// Ends the document to which the passages since the last call belong.
    pub fn end_document(&mut self, path: String, checksum: u64, facts: Facts) {
        let weight = (self.postings.len() + self.lengths.len()) as u32
            + DOCUMENT_WEIGHT * (self.facts.len() as u32 + 1);
        self.documents.push(Document {
            path,
            checksum,
            weight: weight - self.weight,
        });
        self.facts.push(facts);
        self.weight = weight;
    }

    pub fn is_full(&self) -> bool {
        self.weight >= MAX_WEIGHT
    }

    /// Writes what has been added, and leaves the builder empty. None if that is nothing.
    pub fn write(&mut self, storage: Storage) -> Result<Option<Segment>, Fault> {
        if self.documents.is_empty() {
            return Ok(None);
        }
        let (mut writer, mut list) = (SegmentWriter::new(storage)?, Vec::new());
        writer.put(FACTS, &append(Vec::new(), &self.facts))?;
        writer.put(LENGTHS, &self.lengths)?;
        self.documents
            .iter()
            .try_for_each(|document| writer.put_document(document))?;
        self.postings.sort_unstable();
        let total = |same: &[Posting]| {
            same.iter()
                .map(|posting| posting.count())
                .fold(0, u8::saturating_add)
        };
        for of_key in self.postings.chunk_by(|a, b| a.key() == b.key()) {
            let of_passage = of_key.chunk_by(|a, b| a.passage() == b.passage());
            list.clear();
            postings::encode(
                of_passage.map(|same| (same[0].passage(), total(same))),
                &mut list,
            );
            writer.put(of_key[0].key(), &list)?;
        }
        // The postings keep their room. A guest's memory never shrinks, so growing another list would waste it.
        self.postings.clear();
        *self = Self {
            postings: std::mem::take(&mut self.postings),
            ..Self::new()
        };
        writer.finish().map(Some)
    }
}

/// Writes the live documents of these segments as one.
pub fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault> {
    let mut segments = segments
        .into_iter()
        .map(OpenSegment::open)
        .collect::<Result<Vec<_>, _>>()?;
    let mut documents = Vec::new();
    for (at, segment) in segments.iter_mut().enumerate() {
        for number in segment.stored.live().clone().iter() {
            documents.push((segment.stored.document(number)?, at, number));
        }
    }
    documents.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    let lengths = segments
        .iter_mut()
        .map(OpenSegment::lengths)
        .collect::<Result<Vec<_>, _>>()?;
    let mut new_numbers = Vec::from_iter(lengths.iter().map(|lengths| vec![None; lengths.len()]));
    let mut builder = Builder::new();
    for (document, at, number) in documents {
        for passage in segments[at].passages(number) {
            new_numbers[at][passage] = Some(builder.lengths.len() as u32);
            builder.lengths.push(lengths[at][passage]);
        }
        builder.facts.push(segments[at].facts[usize::from(number)]);
        builder.documents.push(document);
    }
    for (mut segment, new_numbers) in segments.into_iter().zip(new_numbers) {
        segment
            .stored
            .table
            .for_each(FIRST_TERM..=u32::MAX, |key, list| {
                postings::decode(list, |passage, count| {
                    builder.postings.extend(
                        new_numbers[passage].map(|passage| Posting::new(key, passage, count)),
                    );
                });
                Ok(())
            })?;
    }
    Ok(Vec::from_iter(builder.write(Storage::DataFolder)?))
}
