//! Turns documents, in order of path, into segments.

use std::io;

use segments::documents::{self, Number};
use segments::{Document, Fault, Segment, SegmentWriter, Storage};

use crate::postings::TERMS;

/// The weight at which a segment is written out. It bounds a build's memory, at six bytes for each unit.
pub const MAX_WEIGHT: u32 = 24_000_000;
/// A document weighs this much, plus one for each of its terms. It is large enough that a segment
/// fills before its document numbers run out.
const DOCUMENT_WEIGHT: u32 = MAX_WEIGHT / Number::MAX as u32 + 1;
/// With fewer terms than this, comparing them is quicker than going through a table of all possible ones.
const FEW_TERMS: usize = 200_000;

#[derive(Default)]
pub struct Builder {
    documents: Vec<Document>,
    /// The terms of every document, one document after another.
    terms: Vec<u32>,
    weight: u32,
    built: Vec<Segment>,
}

impl Builder {
    pub fn add(
        &mut self,
        path: String,
        checksum: u64,
        terms: impl Iterator<Item = u32>,
    ) -> Result<(), Fault> {
        // Reserve the maximum in one step. A guest's memory never shrinks, so growing bit by bit
        // would waste the space of each outgrown buffer.
        if self.terms.len() > TERMS as usize / 2 {
            self.terms
                .reserve_exact((MAX_WEIGHT + TERMS) as usize - self.terms.len());
        }
        let before = self.terms.len();
        self.terms.extend(terms);
        let weight = (self.terms.len() - before) as u32 + DOCUMENT_WEIGHT;
        self.documents.push(Document {
            path,
            checksum,
            weight,
        });
        self.weight += weight;
        if self.weight >= MAX_WEIGHT {
            self.write_segment()
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> Result<Vec<Segment>, Fault> {
        if !self.documents.is_empty() {
            self.write_segment()?;
        }
        Ok(self.built)
    }

    fn write_segment(&mut self) -> Result<(), Fault> {
        let count = self.documents.len() as Number;
        let mut writer = SegmentWriter::new(Storage::DataFolder)?;
        let put = |term, holders: &[Number]| writer.put(term, &documents::encode(holders, count));
        if self.terms.len() < FEW_TERMS {
            self.sort_few_by_term(put)
        } else {
            self.sort_many_by_term(put)
        }?;
        self.documents
            .drain(..)
            .try_for_each(|document| writer.put_document(&document))?;
        self.terms.clear();
        self.weight = 0;
        self.built.push(writer.finish()?);
        Ok(())
    }

    /// Each term of each document, with the document's number.
    fn pairs(&self) -> impl Iterator<Item = (u32, Number)> {
        let mut rest = &self.terms[..];
        self.documents
            .iter()
            .zip(0..=Number::MAX)
            .flat_map(move |(document, number)| {
                let own = rest
                    .split_off(..(document.weight - DOCUMENT_WEIGHT) as usize)
                    .unwrap_or_default();
                own.iter().map(move |&term| (term, number))
            })
    }

    fn sort_few_by_term(
        &self,
        mut put: impl FnMut(u32, &[Number]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut pairs = Vec::from_iter(self.pairs());
        pairs.sort_unstable();
        let mut runs = pairs.chunk_by(|a, b| a.0 == b.0);
        runs.try_for_each(|run| {
            put(
                run[0].0,
                &Vec::from_iter(run.iter().map(|(_, number)| *number)),
            )
        })
    }

    /// A counting sort.
    fn sort_many_by_term(
        &self,
        mut put: impl FnMut(u32, &[Number]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut places = vec![0; TERMS as usize];
        self.terms
            .iter()
            .for_each(|&term| places[term as usize] += 1);
        places
            .iter_mut()
            .fold(0, |start, place| start + std::mem::replace(place, start));
        let mut postings = vec![0; self.terms.len()];
        self.pairs().for_each(|(term, number)| {
            let place = &mut places[term as usize];
            postings[*place] = number;
            *place += 1;
        });
        let mut start = 0;
        for (term, end) in (0..).zip(places) {
            if end > start {
                put(term, &postings[start..end])?;
                start = end;
            }
        }
        Ok(())
    }
}
