//! What a segment holds, under which keys, and how it is read. The documents are every file of the project.
//!
//! | Key | Value |
//! |---|---|
//! | `DIGESTS` | A `Digest` for each document |
//! | `SYMBOLS` + a document's number | Its symbols |
//! | `definition_key(name)` | A `Defined` for each name with that key |
//! | `use_key(hash)` | A `Used` for each hash with that key |
//! | `use_key(mention_hash(hash))` | The same, with the numbers of `Mention`s in place of offsets |

mod builder;

use segments::documents::Number;
use segments::{Catalog, Document, Fault, Segment};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::mention::Mention;
use crate::names;
use crate::symbol::Symbol;
pub use builder::{Builder, Contents, MAX_WEIGHT, merge};

/// Raise the format whenever the same file would get other symbols or uses.
pub const CATALOG: Catalog = Catalog { format: 2 };

const DIGESTS: u32 = 0;
const SYMBOLS: u32 = 1 << 22;
const DEFINITIONS: u32 = 1 << 30;
const USES: u32 = 1 << 31;
const NAME_HASH_BITS: u32 = 23;
const MAX_KEYED_LENGTH: usize = 127;

/// Stands for every name, in a file of which not even the words are known.
pub const ANY_NAME: u64 = 0;

/// Stands for every name that is not ASCII, in a file that is not UTF-8.
pub const ANY_ACCENTED_NAME: u64 = 1;

/// What became of a file. The index stores this by its position here.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reading {
    Parsed,
    ParsedInPart,
    WithSkippedBranch,
    WithEmbeddedCode,
    OtherLanguage,
    ProseOrData,
    /// Empty, or binary and not named like source.
    NoText,
    TooLarge,
    TooHard,
    Binary,
    Unreadable,
}

impl Reading {
    pub const SKIPPED: [Self; 7] = [
        Self::OtherLanguage,
        Self::ProseOrData,
        Self::NoText,
        Self::TooLarge,
        Self::TooHard,
        Self::Binary,
        Self::Unreadable,
    ];

    pub fn is_parsed(self) -> bool {
        !Self::SKIPPED.contains(&self)
    }

    /// Completes "the file is …".
    pub fn describe(self, max_file_bytes: u64) -> String {
        match self {
            Reading::Parsed => "parsed".into(),
            Reading::ParsedInPart => "parsed only in part, for syntax errors or macros".into(),
            Reading::WithSkippedBranch => "parsed without some branches of #if".into(),
            Reading::WithEmbeddedCode => "partly in another language".into(),
            Reading::OtherLanguage => "in another language".into(),
            Reading::ProseOrData => "prose or data".into(),
            Reading::NoText => "without text".into(),
            Reading::TooLarge => {
                format!("too large, at over {max_file_bytes} bytes (settings.maxFileBytes)")
            }
            Reading::TooHard => "beyond the parser's limits".into(),
            Reading::Binary => "binary".into(),
            Reading::Unreadable => "unreadable".into(),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Digest {
    pub reading: Reading,
    pub symbols: u32,
}

/// A name, with the document and the position of each symbol that has it.
type Defined<Name> = (Name, Vec<(Number, u32)>);

/// The rest of a name's hash, and the gaps between the offsets of its uses in each document.
type Used = ([u8; 4], Vec<(Number, Vec<u32>)>);

/// Uses are kept by a hash of their name, which saves storing the name. Two of ten million names have
/// the same one in about one project of 200,000.
pub fn name_hash(name: &[u8]) -> u64 {
    // A key has room for 31 bits, and its entry for 32 more.
    XxHash3_64::oneshot(name) >> 1
}

fn use_key(hash: u64) -> (u32, [u8; 4]) {
    (USES | (hash >> 32) as u32, (hash as u32).to_le_bytes())
}

/// Names of one length lie together, so that close names can be found without reading them all.
fn definition_key(name: &str) -> u32 {
    first_key_of_length(names::folded(name).count())
        | (name_hash(name.as_bytes()) as u32 & ((1 << NAME_HASH_BITS) - 1))
}

fn first_key_of_length(length: usize) -> u32 {
    DEFINITIONS | (length.min(MAX_KEYED_LENGTH) as u32) << NAME_HASH_BITS
}

fn list<T: DeserializeOwned>(segment: &mut Segment, key: u32) -> Result<Vec<T>, Fault> {
    match segment.table.get(key)? {
        [] => Ok(Vec::new()),
        bytes => Ok(postcard::from_bytes(bytes)?),
    }
}

fn from_gaps(gaps: Vec<u32>) -> impl Iterator<Item = u32> {
    gaps.into_iter().scan(0, |offset, gap| {
        *offset += gap;
        Some(*offset)
    })
}

/// A live document.
pub struct File {
    pub document: Document,
    pub digest: Digest,
    segment: usize,
    number: Number,
}

pub struct Index {
    segments: Vec<Segment>,
}

impl Index {
    pub fn new(segments: Vec<Segment>) -> Self {
        Self { segments }
    }

    pub fn digests(&mut self) -> Result<Vec<Digest>, Fault> {
        let mut live = Vec::new();
        for segment in &mut self.segments {
            let all: Vec<Digest> = list(segment, DIGESTS)?;
            live.extend(segment.live().iter().map(|number| all[usize::from(number)]));
        }
        Ok(live)
    }

    pub fn symbols(&mut self, file: &File) -> Result<Vec<Symbol>, Fault> {
        list(
            &mut self.segments[file.segment],
            SYMBOLS + u32::from(file.number),
        )
    }

    /// The file at this path, or the files under it, in order of path.
    pub fn files_within(&mut self, path: &str) -> Result<Vec<File>, Fault> {
        let found = self.gather(|segment| {
            Ok(segment
                .within(path)?
                .iter()
                .map(|number| (number, ()))
                .collect())
        })?;
        Ok(found.into_iter().map(|(file, ())| file).collect())
    }

    /// The files that define the name, in order of path, with the positions of those symbols.
    pub fn definitions(&mut self, name: &str) -> Result<Vec<(File, Vec<u32>)>, Fault> {
        self.gather(|segment| {
            let defined: Vec<Defined<String>> = list(segment, definition_key(name))?;
            let places = defined
                .into_iter()
                .find(|(defined, _)| defined == name)
                .unwrap_or_default()
                .1;
            let by_file = places.chunk_by(|a, b| a.0 == b.0);
            Ok(by_file
                .map(|run| {
                    (
                        run[0].0,
                        run.iter().map(|(_, position)| *position).collect(),
                    )
                })
                .collect())
        })
    }

    /// The files that use the name with this hash, in order of path, with the offset of the first use on
    /// each line.
    pub fn uses(&mut self, hash: u64) -> Result<Vec<(File, Vec<u32>)>, Fault> {
        self.gather(|segment| {
            let by_file = holders(segment, hash)?.into_iter();
            Ok(by_file
                .map(|(number, gaps)| (number, from_gaps(gaps).collect()))
                .collect())
        })
    }

    /// The files that mention the word in a way that `matters`, in order of path. Each comes with the
    /// first such mention.
    pub fn mentions(
        &mut self,
        word: &str,
        matters: impl Fn(Mention) -> bool,
    ) -> Result<Vec<(File, Mention)>, Fault> {
        let hash = mention_hash(name_hash(word.as_bytes()));
        self.gather(|segment| {
            let mut found = Vec::new();
            for (number, gaps) in holders(segment, hash)? {
                let mut mentions = from_gaps(gaps)
                    .filter_map(|position| Mention::ALL.get(position as usize).copied());
                if let Some(mention) = mentions.find(|mention| matters(*mention)) {
                    found.push((number, mention));
                }
            }
            Ok(found)
        })
    }

    /// Visits each defined name whose folded length is in this range. A name may come more than once.
    pub fn for_each_name(
        &mut self,
        shortest: usize,
        longest: usize,
        mut visit: impl FnMut(&str),
    ) -> Result<(), Fault> {
        let keys = first_key_of_length(shortest)
            ..=first_key_of_length(longest) | ((1 << NAME_HASH_BITS) - 1);
        for segment in &mut self.segments {
            let live = segment.live().clone();
            segment.table.for_each(keys.clone(), |_, value| {
                let defined: Vec<Defined<&str>> = postcard::from_bytes(value)?;
                let is_live = |(_, places): &&Defined<&str>| {
                    places.iter().any(|(number, _)| live.contains(*number))
                };
                defined
                    .iter()
                    .filter(is_live)
                    .for_each(|(name, _)| visit(name));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Asks each segment for some of its documents, and gives the live ones in order of path.
    fn gather<T>(
        &mut self,
        find: impl Fn(&mut Segment) -> Result<Vec<(Number, T)>, Fault>,
    ) -> Result<Vec<(File, T)>, Fault> {
        let mut files = Vec::new();
        for (position, segment) in self.segments.iter_mut().enumerate() {
            let mut found = find(segment)?;
            found.retain(|(number, _)| segment.live().contains(*number));
            let digests: Vec<Digest> = if found.is_empty() {
                continue;
            } else {
                list(segment, DIGESTS)?
            };
            for (number, value) in found {
                let (document, digest) = (segment.document(number)?, digests[usize::from(number)]);
                files.push((
                    File {
                        document,
                        digest,
                        segment: position,
                        number,
                    },
                    value,
                ));
            }
        }
        files.sort_by(|(a, _), (b, _)| a.document.path.cmp(&b.document.path));
        Ok(files)
    }
}

/// The hash under which a word's `Mention`s are kept, apart from the uses of that name.
pub fn mention_hash(name_hash: u64) -> u64 {
    name_hash ^ 1
}

fn holders(segment: &mut Segment, hash: u64) -> Result<Vec<(Number, Vec<u32>)>, Fault> {
    let (key, rest) = use_key(hash);
    let used: Vec<Used> = list(segment, key)?;
    Ok(used
        .into_iter()
        .find(|(its_rest, _)| *its_rest == rest)
        .unwrap_or_default()
        .1)
}
