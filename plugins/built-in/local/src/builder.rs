//! Turns documents, in order of path, into segments.

use crate::Fault;
use crate::documents::{self, Number};
use crate::segment::{Document, Segment, Summary, TERMS};
use crate::table::{self, Writer};

/// The weight at which a segment is written out. It bounds a build's memory, at six bytes for each unit.
pub const MAX_WEIGHT: u32 = 24_000_000;
/// A document weighs this much, plus one for each of its terms. It is large enough that a segment
/// fills before its document numbers run out.
const DOCUMENT_WEIGHT: u32 = MAX_WEIGHT / Number::MAX as u32 + 1;

#[derive(Default)]
pub struct Builder {
    documents: Vec<Document>,
    /// The terms of every document, one document after another.
    terms: Vec<u32>,
    weight: u32,
    built: Vec<Segment>,
}

impl Builder {
    pub fn add(&mut self, path: String, checksum: u64, terms: impl Iterator<Item = u32>) -> Result<(), Fault> {
        // Reserve the maximum in one step. A guest's memory never shrinks, so growing bit by bit
        // would waste the space of each outgrown buffer.
        if self.terms.len() > TERMS as usize / 2 {
            self.terms.reserve_exact((MAX_WEIGHT + TERMS) as usize - self.terms.len());
        }
        let before = self.terms.len();
        self.terms.extend(terms);
        let weight = (self.terms.len() - before) as u32 + DOCUMENT_WEIGHT;
        self.documents.push(Document { path, checksum, weight });
        self.weight += weight;
        if self.weight >= MAX_WEIGHT { self.write_segment() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<Segment>, Fault> {
        if !self.documents.is_empty() {
            self.write_segment()?;
        }
        Ok(self.built)
    }

    fn write_segment(&mut self) -> Result<(), Fault> {
        let count = self.documents.len() as Number;
        let (ends, postings) = self.sort_by_term();
        let mut writer = Writer::new()?;
        let mut start = 0;
        for (term, end) in (0..).zip(ends) {
            if end > start {
                writer.put(term, &documents::encode(&postings[start..end], count))?;
                start = end;
            }
        }
        for (key, document) in (TERMS..).zip(self.documents.drain(..)) {
            writer.put(key, &table::append(Vec::new(), &document))?;
        }
        self.terms.clear();
        let (location, live_weight) = (writer.finish()?, std::mem::take(&mut self.weight));
        let summary = Summary { location, documents: count, deleted: Vec::new(), live_weight, deleted_weight: 0 };
        self.built.push(Segment::open(summary)?);
        Ok(())
    }

    /// A counting sort. Returns where each term's list ends, and the lists.
    fn sort_by_term(&self) -> (Vec<usize>, Vec<Number>) {
        let mut places = vec![0; TERMS as usize];
        self.terms.iter().for_each(|&term| places[term as usize] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        let mut postings = vec![0; self.terms.len()];
        let mut terms = self.terms.iter();
        for (document, number) in self.documents.iter().zip(0..=Number::MAX) {
            for &term in terms.by_ref().take((document.weight - DOCUMENT_WEIGHT) as usize) {
                let place = &mut places[term as usize];
                postings[*place] = number;
                *place += 1;
            }
        }
        (places, postings)
    }
}
