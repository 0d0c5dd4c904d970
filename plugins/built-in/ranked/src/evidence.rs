//! Finds the passages that have a question's terms, and gives each its BM25 scores. Every statistic is
//! counted from live documents at that moment, so the scores do not depend on the index's history.

use std::ops::Range;

use segments::Fault;
use segments::documents::{Documents, Number};

use crate::bm25::{Saturation, rarity};
use crate::index::{Field, OpenSegment};
use crate::purpose::Purpose;
use crate::question::Question;

/// What a word counts in a file's folders. In its name it counts about 0.5.
const FOLDER_WEIGHT: f32 = 0.15;
/// `Session` is more likely to ask for the type than for a function `session`, and the other way round.
const OTHER_CASE_WEIGHT: f32 = 0.5;

/// A file in which something matches.
pub struct File {
    pub segment: usize,
    pub number: Number,
    pub purpose: Purpose,
    /// The scores of all its text, and of its path.
    pub text: f32,
    pub path: f32,
    /// The highest `Passage::text` in it, and whether any passage has a `Passage::defines`.
    pub best_passage: f32,
    pub defines: bool,
    /// Its entries in the segment's part of `Evidence::passages`, and how many of them are results.
    passages: Range<usize>,
    pub results: usize,
}

pub struct Passage {
    /// Its position in the file.
    pub position: usize,
    pub text: f32,
    /// How sure it is that the passage defines a name that is asked for.
    pub defines: f32,
}

pub struct Evidence {
    pub files: Vec<File>,
    passages: Vec<PassageScores>,
    /// How much each of the question's terms tells, by its weight and its rarity.
    pub importance: Vec<f32>,
}

/// For the passages of one segment, as in `Passage`.
#[derive(Default)]
struct PassageScores {
    text: Vec<f32>,
    /// In 255ths. It is empty if the segment defines none of the names.
    defines: Vec<u8>,
}

impl Evidence {
    /// The file's results. If its name alone matches, that is its first passage.
    pub fn passages_of(&self, file: &File) -> impl Iterator<Item = Passage> {
        let PassageScores { text, defines } = &self.passages[file.segment];
        let defines = |at: usize| {
            defines
                .get(at)
                .map_or(0.0, |&share| f32::from(share) / 255.0)
        };
        let all = file
            .passages
            .clone()
            .enumerate()
            .map(move |(position, at)| Passage {
                position,
                text: text[at],
                defines: defines(at),
            });
        all.filter(|passage| passage.text > 0.0 || (passage.position == 0 && file.text == 0.0))
    }

    pub fn total(&self) -> usize {
        self.files.iter().map(|file| file.results).sum()
    }
}

/// One field's postings for one term, in each segment.
struct Lists {
    by_segment: Vec<Vec<u8>>,
    files: u64,
    passages: u64,
}

impl Lists {
    fn read(segments: &mut [OpenSegment], key: u32) -> Result<Self, Fault> {
        let (mut by_segment, mut files, mut passages) = (Vec::new(), 0, 0);
        for segment in segments {
            let (list, mut last) = (segment.stored.table.get(key)?.to_vec(), usize::MAX);
            segment.for_each_posting(&list, |document, _, _| {
                files += u64::from(std::mem::replace(&mut last, document) != document);
                passages += 1;
            });
            by_segment.push(list);
        }
        Ok(Self {
            by_segment,
            files,
            passages,
        })
    }
}

/// Sums over the files that have text.
#[derive(Default)]
struct Totals {
    files: u64,
    passages: u64,
    terms: u64,
    name_terms: u64,
}

impl Totals {
    fn of(segments: &[OpenSegment]) -> Self {
        let mut totals = Self::default();
        for (_, facts) in segments
            .iter()
            .flat_map(OpenSegment::live_facts)
            .filter(|(_, facts)| facts.passages > 0)
        {
            totals.files += 1;
            totals.passages += u64::from(facts.passages);
            totals.terms += u64::from(facts.terms);
            totals.name_terms += u64::from(facts.name_terms);
        }
        totals
    }
}

/// One of the question's terms.
struct Occurrences {
    weight: f32,
    in_text: Lists,
    in_names: Lists,
    in_folders: Lists,
}

/// All that is read from the index for a question, before any of it is scored.
struct Survey {
    totals: Totals,
    terms: Vec<Occurrences>,
    /// Where the names are defined, with how sure it is that each is asked for.
    definitions: Vec<(f32, Lists)>,
}

/// `wanted` has the documents of each segment that are asked about.
pub fn gather(
    segments: &mut [OpenSegment],
    wanted: &[Documents],
    question: &Question,
) -> Result<Evidence, Fault> {
    let survey = Survey::of(segments, question)?;
    let importance = survey
        .terms
        .iter()
        .map(|term| survey.importance(term))
        .collect();
    let mut evidence = Evidence {
        files: Vec::with_capacity(survey.totals.files as usize),
        passages: Vec::new(),
        importance,
    };
    for (at, (segment, wanted)) in segments.iter_mut().zip(wanted).enumerate() {
        let (files, scores) = if wanted.is_empty() || !survey.has_any_in(at) {
            Default::default()
        } else {
            survey.score(at, segment)?
        };
        for (
            number,
            FileScores {
                text,
                name,
                folders,
                ..
            },
        ) in (0..=Number::MAX).zip(files)
        {
            if text + name > 0.0 && wanted.contains(number) {
                let passages = segment.passages(number);
                let own = &scores.text[passages.clone()];
                evidence.files.push(File {
                    segment: at,
                    number,
                    purpose: segment.facts[usize::from(number)].purpose,
                    text,
                    path: name + folders,
                    // Floats that are not negative have the order of their bits, which are quicker to compare.
                    best_passage: f32::from_bits(
                        own.iter().map(|score| score.to_bits()).fold(0, u32::max),
                    ),
                    defines: scores
                        .defines
                        .get(passages.clone())
                        .is_some_and(|own| own.iter().any(|&share| share > 0)),
                    results: own.iter().filter(|&&score| score > 0.0).count().max(1),
                    passages,
                });
            }
        }
        evidence.passages.push(scores);
    }
    Ok(evidence)
}

#[derive(Clone, Copy, Default)]
struct FileScores {
    text: f32,
    name: f32,
    folders: f32,
    /// How often the term that is being scored has occurred so far.
    count: u32,
}

impl Survey {
    fn of(segments: &mut [OpenSegment], question: &Question) -> Result<Self, Fault> {
        let mut survey = Self {
            totals: Totals::of(segments),
            terms: Vec::new(),
            definitions: Vec::new(),
        };
        for &(term, weight) in &question.terms {
            let mut read = |field: Field| Lists::read(segments, field.key(term));
            let (in_text, in_names, in_folders) = (
                read(Field::Text)?,
                read(Field::FileName)?,
                read(Field::Folders)?,
            );
            survey.terms.push(Occurrences {
                weight,
                in_text,
                in_names,
                in_folders,
            });
        }
        for name in &question.names {
            for (is_capitalised, weight) in [
                (name.is_capitalised, 1.0),
                (!name.is_capitalised, OTHER_CASE_WEIGHT),
            ] {
                let lists = Lists::read(segments, Field::defined(is_capitalised).key(name.term))?;
                survey.definitions.push((name.certainty * weight, lists));
            }
        }
        Ok(survey)
    }

    fn importance(&self, term: &Occurrences) -> f32 {
        term.weight * rarity(term.in_text.passages, self.totals.passages)
    }

    /// `at` is a segment's position among all of them.
    fn has_any_in(&self, at: usize) -> bool {
        self.terms
            .iter()
            .flat_map(|term| [&term.in_text, &term.in_names])
            .any(|lists| !lists.by_segment[at].is_empty())
    }

    fn score(
        &self,
        at: usize,
        segment: &mut OpenSegment,
    ) -> Result<(Vec<FileScores>, PassageScores), Fault> {
        let (lengths, totals) = (segment.lengths()?, &self.totals);
        let (mut files, mut text) = (
            vec![FileScores::default(); segment.facts.len()],
            vec![0.0; lengths.len()],
        );
        let in_passage = Saturation::new(totals.terms, totals.passages);
        let (in_file, in_name) = (
            Saturation::new(totals.terms, totals.files),
            Saturation::new(totals.name_terms, totals.files),
        );
        for term in &self.terms {
            let importance = self.importance(term);
            let [of_text, of_name, of_folder] = [&term.in_text, &term.in_names, &term.in_folders]
                .map(|lists| term.weight * rarity(lists.files, totals.files));
            segment.for_each_posting(&term.in_text.by_segment[at], |document, passage, count| {
                let root = f32::from(lengths[passage]);
                text[passage] += importance * in_passage.of(count.into(), root * root);
                files[document].count += u32::from(count);
            });
            for (file, facts) in files
                .iter_mut()
                .zip(&segment.facts)
                .filter(|(file, _)| file.count > 0)
            {
                file.text += of_text
                    * in_file.of(std::mem::take(&mut file.count) as f32, facts.terms as f32);
            }
            segment.for_each_posting(&term.in_names.by_segment[at], |document, _, _| {
                files[document].name +=
                    of_name * in_name.of(1.0, segment.facts[document].name_terms.into());
            });
            segment.for_each_posting(&term.in_folders.by_segment[at], |document, _, _| {
                files[document].folders += of_folder * FOLDER_WEIGHT;
            });
        }
        let mut defines = Vec::new();
        for (certainty, lists) in &self.definitions {
            segment.for_each_posting(&lists.by_segment[at], |_, passage, _| {
                defines.resize(lengths.len(), 0);
                defines[passage] = defines[passage].max((certainty * 255.0) as u8);
            });
        }
        Ok((files, PassageScores { text, defines }))
    }
}
