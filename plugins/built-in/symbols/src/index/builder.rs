//! Turns files, in order of path, into segments.

use segments::documents::Number;
use segments::{Document, Fault, Segment, SegmentWriter, Storage, append};

use super::{
    DIGESTS, Defined, Digest, Reading, SYMBOLS, USES, Used, definition_key, from_gaps, list,
    use_key,
};
use crate::symbol::Symbol;

/// The weight at which a segment is full. It bounds a build's memory, at about 30 bytes for each unit.
pub const MAX_WEIGHT: u32 = 6_000_000;
/// A use weighs 1. A document weighs enough that a segment fills before its numbers run out.
const DOCUMENT_WEIGHT: u32 = MAX_WEIGHT / Number::MAX as u32 + 1;
const SYMBOL_WEIGHT: u32 = 6;

/// All that the index keeps of one file.
pub struct Contents {
    pub path: String,
    pub checksum: u64,
    pub reading: Reading,
    pub symbols: Vec<Symbol>,
    /// The hash of each name that is used, and its offset.
    pub uses: Vec<(u64, u32)>,
}

#[derive(Default)]
pub struct Builder {
    documents: Vec<Document>,
    digests: Vec<Digest>,
    symbols: Vec<Vec<Symbol>>,
    uses: Vec<(u64, Number, u32)>,
    weight: u32,
}

impl Builder {
    pub fn add(
        &mut self,
        Contents {
            path,
            checksum,
            reading,
            symbols,
            uses,
        }: Contents,
    ) {
        let number = self.documents.len() as Number;
        let weight = DOCUMENT_WEIGHT + SYMBOL_WEIGHT * symbols.len() as u32 + uses.len() as u32;
        self.uses.extend(
            uses.into_iter()
                .map(|(hash, offset)| (hash, number, offset)),
        );
        self.documents.push(Document {
            path,
            checksum,
            weight,
        });
        self.digests.push(Digest {
            reading,
            symbols: symbols.len() as u32,
        });
        self.symbols.push(symbols);
        self.weight += weight;
    }

    pub fn is_full(&self) -> bool {
        self.weight >= MAX_WEIGHT
    }

    /// Writes what has been added, and leaves the builder empty. None if that is nothing.
    pub fn write(&mut self, storage: Storage) -> Result<Option<Segment>, Fault> {
        if self.documents.is_empty() {
            return Ok(None);
        }
        let mut writer = SegmentWriter::new(storage)?;
        writer.put(DIGESTS, &append(Vec::new(), &self.digests))?;
        self.documents
            .iter()
            .try_for_each(|document| writer.put_document(document))?;
        for (key, symbols) in (SYMBOLS..)
            .zip(&self.symbols)
            .filter(|(_, symbols)| !symbols.is_empty())
        {
            writer.put(key, &append(Vec::new(), symbols))?;
        }
        self.write_definitions(&mut writer)?;
        self.write_uses(&mut writer)?;
        // The list of uses keeps its room. A guest's memory never shrinks, so growing another would waste it.
        self.uses.clear();
        *self = Self {
            uses: std::mem::take(&mut self.uses),
            ..Self::default()
        };
        writer.finish().map(Some)
    }

    fn write_definitions(&self, writer: &mut SegmentWriter) -> Result<(), Fault> {
        let mut all = Vec::new();
        for (symbols, number) in self.symbols.iter().zip(0..=Number::MAX) {
            let own = (0..)
                .zip(symbols)
                .filter(|(_, symbol)| !symbol.kind.borrows_its_name());
            all.extend(own.map(|(position, symbol)| {
                (
                    definition_key(&symbol.name),
                    &*symbol.name,
                    (number, position),
                )
            }));
        }
        all.sort_unstable();
        for of_key in all.chunk_by(|a, b| a.0 == b.0) {
            let of_name = of_key.chunk_by(|a, b| a.1 == b.1);
            let defined: Vec<Defined<&str>> = of_name
                .map(|run| (run[0].1, run.iter().map(|it| it.2).collect()))
                .collect();
            writer.put(of_key[0].0, &append(Vec::new(), &defined))?;
        }
        Ok(())
    }

    fn write_uses(&mut self, writer: &mut SegmentWriter) -> Result<(), Fault> {
        self.uses.sort_unstable();
        let in_file = |run: &[(u64, Number, u32)]| {
            let gaps = run.iter().scan(0, |last, &(.., offset)| {
                Some(offset - std::mem::replace(last, offset))
            });
            (run[0].1, gaps.collect())
        };
        for of_key in self.uses.chunk_by(|a, b| use_key(a.0).0 == use_key(b.0).0) {
            let of_name = |run: &[(u64, Number, u32)]| {
                (
                    use_key(run[0].0).1,
                    run.chunk_by(|a, b| a.1 == b.1).map(in_file).collect(),
                )
            };
            let used: Vec<Used> = of_key.chunk_by(|a, b| a.0 == b.0).map(of_name).collect();
            writer.put(use_key(of_key[0].0).0, &append(Vec::new(), &used))?;
        }
        Ok(())
    }
}

/// Writes the live documents of these segments anew.
pub fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault> {
    let mut files = Vec::new();
    for segment in segments {
        files.extend(contents(segment)?);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let (mut builder, mut merged) = (Builder::default(), Vec::new());
    for file in files {
        builder.add(file);
        if builder.is_full() {
            merged.extend(builder.write(Storage::DataFolder)?);
        }
    }
    merged.extend(builder.write(Storage::DataFolder)?);
    Ok(merged)
}

fn contents(mut segment: Segment) -> Result<Vec<Contents>, Fault> {
    let mut uses = vec![Vec::new(); segment.count().into()];
    segment.table.for_each(USES..=u32::MAX, |key, value| {
        for (rest, by_file) in postcard::from_bytes::<Vec<Used>>(value)? {
            let hash = u64::from(key - USES) << 32 | u64::from(u32::from_le_bytes(rest));
            for (number, gaps) in by_file {
                uses[usize::from(number)].extend(from_gaps(gaps).map(|offset| (hash, offset)));
            }
        }
        Ok(())
    })?;
    let digests: Vec<Digest> = list(&mut segment, DIGESTS)?;
    let mut live = Vec::new();
    for number in segment.live().clone().iter() {
        let (Document { path, checksum, .. }, at) =
            (segment.document(number)?, usize::from(number));
        let symbols = list(&mut segment, SYMBOLS + u32::from(number))?;
        live.push(Contents {
            path,
            checksum,
            reading: digests[at].reading,
            symbols,
            uses: std::mem::take(&mut uses[at]),
        });
    }
    Ok(live)
}
