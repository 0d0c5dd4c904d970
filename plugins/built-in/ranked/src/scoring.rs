//! Finds the files and passages that have a question's terms, and computes their BM25 scores.
//!
//! A *passage* is a run of a file's lines. A *term* is a word's stem or a whole name, and a text's
//! length is its number of stems. The index consists of *segments*, each with some of the files. A
//! segment has a *posting list* for each term: the passages in which the term occurs.
//!
//! The index stores no statistics. They are counted for each question, among the live (not deleted)
//! documents, so the scores after any history of updates are the same as in a new index.

use std::collections::BTreeMap;
use std::ops::Range;

use guest::PluginError;
use guest::segments::DocumentSet;

use crate::clues::{Clue, FileId};
use crate::index::{self, Field, OpenSegment, PassageLength};
use crate::question::{Question, WeightedTerm};
use guest::file_kind::FileKind;

/// BM25's `k1`, at its usual value. It sets how soon repeats of a term stop adding to a score.
const BM25_K1: f32 = 1.2;
/// BM25's `b`, at its usual value. It sets how much the length of a text lowers the text's score.
const BM25_B: f32 = 0.75;

/// The factor on a term's score if the term is in the name of one of a file's folders. For a term
/// in the file's own name, the factor comes from `Saturation`, and is about 0.5.
const FOLDER_WEIGHT: f32 = 0.15;
/// The weight of a definition whose first letter has the other case than in the question. `Session`
/// more likely asks for the type than for a function `session`, and the other way round.
const OTHER_CASE_WEIGHT: f32 = 0.5;
/// A definition score, from 0 to 1, is multiplied by this so that it can be kept in a byte.
const DEFINITION_SCORE_SCALE: f32 = 255.0;

/// All that matches one question.
pub struct Matches {
    pub files: Vec<FileMatch>,
    /// The question's terms, each with its weight multiplied by its rarity among passages.
    pub weighted_terms: Vec<WeightedTerm>,
    passage_scores_by_segment: Vec<PassageScores>,
}

/// A file whose text or name matches the question.
pub struct FileMatch {
    pub id: FileId,
    pub kind: FileKind,
    /// The score of the file's whole text.
    pub text_score: f32,
    /// The score of the file's name and folders.
    pub path_score: f32,
    /// The highest `PassageMatch::text_score` in the file.
    pub best_passage_score: f32,
    /// Whether any passage in the file has a `PassageMatch::definition_score` above 0.
    pub has_definition: bool,
    /// The clues that point into the file.
    pub clues: Vec<Clue>,
    /// How many passages `Matches::results_in` returns for the file.
    pub result_count: usize,
    /// The file's passages, as indexes into its segment's `PassageScores`.
    passages: Range<usize>,
}

/// A passage that is a result of the question.
pub struct PassageMatch {
    /// The passage's index among the passages of its file.
    pub index_in_file: usize,
    pub text_score: f32,
    /// How likely it is that the passage defines a name that the question asks for, from 0 to 1.
    pub definition_score: f32,
}

impl Matches {
    /// Returns the passages of `file` whose text matches, or that have a clue. If no text in the file
    /// matches, also returns the first passage.
    pub fn results_in(&self, file: &FileMatch) -> impl Iterator<Item = PassageMatch> {
        let scores = &self.passage_scores_by_segment[file.id.segment_index];
        let first_passage = file.passages.start;
        let only_name_matches = file.text_score == 0.0;

        file.passages
            .clone()
            .map(move |passage| PassageMatch {
                index_in_file: passage - first_passage,
                text_score: scores.text[passage],
                definition_score: scores.definition_score(passage),
            })
            .filter(move |passage| {
                let index = passage.index_in_file;
                passage.text_score > 0.0
                    || (only_name_matches && index == 0)
                    || file.clues.iter().any(|clue| clue.passage == Some(index))
            })
    }

    /// Returns the number of results in all the files together.
    pub fn result_count(&self) -> usize {
        self.files.iter().map(|file| file.result_count).sum()
    }
}

/// Scores the documents that match `question`. `searched_documents` has, for each segment, the
/// documents that may be results.
pub fn find_matches(
    segments: &mut [OpenSegment],
    searched_documents: &[DocumentSet],
    question: &Question,
    clues: &[Clue],
) -> Result<Matches, PluginError> {
    let scorer = Scorer::load(segments, question)?;
    let mut clues_by_file: BTreeMap<FileId, Vec<Clue>> = BTreeMap::new();
    for clue in clues {
        clues_by_file.entry(clue.file).or_default().push(*clue);
    }
    let mut matches = Matches {
        // At most, every file matches.
        files: Vec::with_capacity(scorer.totals.files as usize),
        weighted_terms: scorer.weighted_terms(),
        passage_scores_by_segment: Vec::new(),
    };

    for (segment_index, segment) in segments.iter_mut().enumerate() {
        let documents = &searched_documents[segment_index];
        let has_clues = clues
            .iter()
            .any(|clue| clue.file.segment_index == segment_index);
        if documents.is_empty() || !(has_clues || scorer.has_postings_in(segment_index)) {
            // The segment has no results. Empty scores keep the list indexed by `segment_index`.
            matches
                .passage_scores_by_segment
                .push(PassageScores::default());
            continue;
        }

        let scores = scorer.score_segment(segment, segment_index)?;
        for document_id in 0..segment.stored.document_count() {
            let file_scores = &scores.files[usize::from(document_id)];
            // A match in the folders only adds to a score, and does not make the file a result.
            let has_words = file_scores.text > 0.0 || file_scores.name > 0.0;
            let id = FileId {
                segment_index,
                document_id,
            };
            let file_clues = clues_by_file.remove(&id).unwrap_or_default();
            if (has_words || !file_clues.is_empty()) && documents.contains(document_id) {
                matches
                    .files
                    .push(scores.file_match(segment, id, file_clues));
            }
        }
        matches.passage_scores_by_segment.push(scores.passages);
    }

    // A clue may make a result of a passage that has none of the words.
    for position in 0..matches.files.len() {
        let file = &matches.files[position];
        if !file.clues.is_empty() {
            matches.files[position].result_count = matches.results_in(file).count();
        }
    }
    Ok(matches)
}

/// The scores of every file and passage in one segment.
struct SegmentScores {
    /// Indexed by document id.
    files: Vec<FileScores>,
    passages: PassageScores,
}

/// The scores of the three parts of a file that are searched.
#[derive(Clone, Copy, Default)]
struct FileScores {
    text: f32,
    name: f32,
    folders: f32,
    /// A counter for `Scorer::add_text_scores`: how often the current term occurs in the file. It
    /// is set back to 0 after each term.
    term_occurrences: u32,
}

/// The scores of the passages of one segment, indexed by passage number.
#[derive(Default)]
struct PassageScores {
    text: Vec<f32>,
    /// Scaled by `DEFINITION_SCORE_SCALE`. Empty if the segment defines none of the question's
    /// names.
    definition: Vec<u8>,
}

impl SegmentScores {
    /// Collects the scores of one document and its passages.
    fn file_match(&self, segment: &OpenSegment, id: FileId, clues: Vec<Clue>) -> FileMatch {
        let document_id = id.document_id;
        let file_scores = &self.files[usize::from(document_id)];
        let passages = segment.passages_of(document_id);
        let text_scores = &self.passages.text[passages.clone()];
        let matching_passages = text_scores.iter().filter(|&&score| score > 0.0).count();

        FileMatch {
            id,
            clues,
            kind: segment.file_info(document_id).kind,
            text_score: file_scores.text,
            path_score: file_scores.name + file_scores.folders,
            best_passage_score: max_of_non_negative(text_scores),
            has_definition: self.passages.has_definition_in(passages.clone()),
            // If only the file's name matches, the first passage is the one result.
            result_count: matching_passages.max(1),
            passages,
        }
    }
}

impl PassageScores {
    fn definition_score(&self, passage: usize) -> f32 {
        match self.definition.get(passage) {
            Some(&scaled_score) => f32::from(scaled_score) / DEFINITION_SCORE_SCALE,
            // `definition` is empty.
            None => 0.0,
        }
    }

    fn has_definition_in(&self, passages: Range<usize>) -> bool {
        match self.definition.get(passages) {
            Some(scaled_scores) => scaled_scores.iter().any(|&score| score > 0),
            None => false,
        }
    }
}

/// Returns the highest of the scores, or 0 if there are none. It compares the scores' bits as
/// integers, which is quicker, and gives the same order for floats that are not negative.
fn max_of_non_negative(scores: &[f32]) -> f32 {
    let mut max_bits: u32 = 0;
    for score in scores {
        max_bits = max_bits.max(score.to_bits());
    }
    f32::from_bits(max_bits)
}

/// The statistics and posting lists for one question. All of them are read before any segment is
/// scored, because a term's rarity depends on every segment.
struct Scorer {
    totals: IndexTotals,
    terms: Vec<TermPostings>,
    definitions: Vec<DefinitionPostings>,
}

/// Where one of the question's terms occurs.
struct TermPostings {
    question_term: WeightedTerm,
    in_text: PostingLists,
    in_file_names: PostingLists,
    in_folders: PostingLists,
}

/// Where one of the question's names is defined.
struct DefinitionPostings {
    /// The `PassageMatch::definition_score` of the listed passages.
    score: f32,
    postings: PostingLists,
}

impl Scorer {
    fn load(segments: &mut [OpenSegment], question: &Question) -> Result<Self, PluginError> {
        let totals = IndexTotals::count(segments);

        let mut terms = Vec::new();
        for &question_term in &question.terms {
            let term = question_term.term;
            terms.push(TermPostings {
                question_term,
                in_text: PostingLists::read(segments, Field::Text.key(term))?,
                in_file_names: PostingLists::read(segments, Field::FileName.key(term))?,
                in_folders: PostingLists::read(segments, Field::Folders.key(term))?,
            });
        }

        let mut definitions = Vec::new();
        for name in &question.names {
            let same_case = Field::for_definition(name.is_capitalised);
            definitions.push(DefinitionPostings {
                score: name.confidence,
                postings: PostingLists::read(segments, same_case.key(name.term))?,
            });

            let other_case = Field::for_definition(!name.is_capitalised);
            definitions.push(DefinitionPostings {
                score: name.confidence * OTHER_CASE_WEIGHT,
                postings: PostingLists::read(segments, other_case.key(name.term))?,
            });
        }

        Ok(Self {
            totals,
            terms,
            definitions,
        })
    }

    /// Returns the question's terms, each with its `weight_among_passages`.
    fn weighted_terms(&self) -> Vec<WeightedTerm> {
        self.terms
            .iter()
            .map(|term| WeightedTerm {
                term: term.question_term.term,
                weight: self.weight_among_passages(term),
            })
            .collect()
    }

    /// Returns the term's weight in the question, multiplied by the term's rarity among passages.
    fn weight_among_passages(&self, term: &TermPostings) -> f32 {
        let rarity = inverse_document_frequency(term.in_text.passage_count, self.totals.passages);
        term.question_term.weight * rarity
    }

    /// Returns the term's weight in the question, multiplied by the term's rarity among files.
    /// `postings` are the term's lists for the field that is being scored.
    fn weight_among_files(&self, term: &TermPostings, postings: &PostingLists) -> f32 {
        let rarity = inverse_document_frequency(postings.file_count, self.totals.files);
        term.question_term.weight * rarity
    }

    /// Returns whether any of the terms occurs in a text or a file name in the segment. Folders do
    /// not count, since a match in them alone makes no result.
    fn has_postings_in(&self, segment_index: usize) -> bool {
        self.terms.iter().any(|term| {
            !term.in_text.by_segment[segment_index].is_empty()
                || !term.in_file_names.by_segment[segment_index].is_empty()
        })
    }

    fn score_segment(
        &self,
        segment: &mut OpenSegment,
        segment_index: usize,
    ) -> Result<SegmentScores, PluginError> {
        let passage_lengths = segment.read_passage_lengths()?;
        let passage_count = passage_lengths.len();
        let mut scores = SegmentScores {
            files: vec![FileScores::default(); segment.files.len()],
            passages: PassageScores {
                text: vec![0.0; passage_count],
                definition: self.definition_scores(segment, segment_index, passage_count),
            },
        };

        for term in &self.terms {
            self.add_text_scores(term, segment, segment_index, &passage_lengths, &mut scores);
            self.add_path_scores(term, segment, segment_index, &mut scores.files);
        }
        Ok(scores)
    }

    /// Adds one term's share to the text scores of the segment's passages and files.
    fn add_text_scores(
        &self,
        term: &TermPostings,
        segment: &OpenSegment,
        segment_index: usize,
        passage_lengths: &[PassageLength],
        scores: &mut SegmentScores,
    ) {
        let weight_among_passages = self.weight_among_passages(term);
        let passage_saturation = Saturation::new(self.totals.text_stems, self.totals.passages);
        segment.for_each_live_posting(&term.in_text.by_segment[segment_index], |posting| {
            let occurrences = f32::from(posting.count);
            let length = index::decode_passage_length(passage_lengths[posting.passage]);
            scores.passages.text[posting.passage] +=
                weight_among_passages * passage_saturation.apply(occurrences, length);
            scores.files[posting.document_id].term_occurrences += u32::from(posting.count);
        });

        let weight_among_files = self.weight_among_files(term, &term.in_text);
        let file_saturation = Saturation::new(self.totals.text_stems, self.totals.files);
        for (file_scores, file_info) in scores.files.iter_mut().zip(&segment.files) {
            if file_scores.term_occurrences > 0 {
                let occurrences = file_scores.term_occurrences as f32;
                let length = file_info.text_stem_count as f32;
                file_scores.text += weight_among_files * file_saturation.apply(occurrences, length);
                file_scores.term_occurrences = 0;
            }
        }
    }

    /// Adds one term's share to the name and folder scores of the segment's files.
    fn add_path_scores(
        &self,
        term: &TermPostings,
        segment: &OpenSegment,
        segment_index: usize,
        file_scores: &mut [FileScores],
    ) {
        let name_weight = self.weight_among_files(term, &term.in_file_names);
        let name_saturation = Saturation::new(self.totals.name_stems, self.totals.files);
        segment.for_each_live_posting(&term.in_file_names.by_segment[segment_index], |posting| {
            // Repeats of a term in a file's name do not count.
            let occurrences = 1.0;
            let length = f32::from(segment.files[posting.document_id].name_stem_count);
            file_scores[posting.document_id].name +=
                name_weight * name_saturation.apply(occurrences, length);
        });

        let folder_weight = self.weight_among_files(term, &term.in_folders);
        segment.for_each_live_posting(&term.in_folders.by_segment[segment_index], |posting| {
            file_scores[posting.document_id].folders += folder_weight * FOLDER_WEIGHT;
        });
    }

    /// Returns the segment's `PassageScores::definition`.
    fn definition_scores(
        &self,
        segment: &OpenSegment,
        segment_index: usize,
        passage_count: usize,
    ) -> Vec<u8> {
        let mut scaled_scores: Vec<u8> = Vec::new();
        for definition in &self.definitions {
            let scaled_score = (definition.score * DEFINITION_SCORE_SCALE) as u8;
            let list = &definition.postings.by_segment[segment_index];
            segment.for_each_live_posting(list, |posting| {
                // The scores are allocated only when the first definition is found.
                if scaled_scores.is_empty() {
                    scaled_scores = vec![0; passage_count];
                }
                scaled_scores[posting.passage] = scaled_scores[posting.passage].max(scaled_score);
            });
        }
        scaled_scores
    }
}

/// The posting lists of one key in all the segments.
struct PostingLists {
    /// The encoded list from each segment. A list is empty if its segment does not have the key.
    by_segment: Vec<Vec<u8>>,
    /// The number of live files in the lists.
    file_count: u64,
    /// The number of live passages in the lists.
    passage_count: u64,
}

impl PostingLists {
    fn read(segments: &mut [OpenSegment], key: u32) -> Result<Self, PluginError> {
        let mut by_segment = Vec::new();
        let mut file_count = 0;
        let mut passage_count = 0;
        for segment in segments {
            let list = segment.stored.table.get(key)?.to_vec();

            // The postings of one document are next to each other, so each change of document is
            // one more file.
            let mut previous_id = None;
            segment.for_each_live_posting(&list, |posting| {
                if previous_id != Some(posting.document_id) {
                    file_count += 1;
                }
                previous_id = Some(posting.document_id);
                passage_count += 1;
            });
            by_segment.push(list);
        }
        Ok(Self {
            by_segment,
            file_count,
            passage_count,
        })
    }
}

/// Sums over all the live files that have text.
#[derive(Default)]
struct IndexTotals {
    files: u64,
    passages: u64,
    text_stems: u64,
    name_stems: u64,
}

impl IndexTotals {
    fn count(segments: &[OpenSegment]) -> Self {
        let mut totals = Self::default();
        for file in segments.iter().flat_map(OpenSegment::live_files) {
            if file.passage_count > 0 {
                totals.files += 1;
                totals.passages += u64::from(file.passage_count);
                totals.text_stems += u64::from(file.text_stem_count);
                totals.name_stems += u64::from(file.name_stem_count);
            }
        }
        totals
    }
}

/// Returns BM25's measure of the rarity of a term that occurs in `matching_texts` of `all_texts`.
fn inverse_document_frequency(matching_texts: u64, all_texts: u64) -> f32 {
    let other_texts = all_texts - matching_texts;
    // BM25's formula adds 0.5 to both counts, which also avoids a division by zero.
    let ratio = (other_texts as f32 + 0.5) / (matching_texts as f32 + 0.5);
    ratio.ln_1p()
}

/// BM25's term frequency saturation, which turns a number of occurrences into a weight below 1.
/// Each repeat adds less than the one before, and a long text needs more repeats for the same
/// weight.
struct Saturation {
    /// `k1 * b`, divided by the average length of a text.
    length_factor: f32,
}

impl Saturation {
    /// Creates the saturation for `text_count` texts whose lengths add up to `total_length` stems.
    fn new(total_length: u64, text_count: u64) -> Self {
        Self {
            length_factor: BM25_K1 * BM25_B * text_count as f32 / total_length.max(1) as f32,
        }
    }

    /// Returns the weight of a term that has this many `occurrences` in a text of `length` stems.
    fn apply(&self, occurrences: f32, length: f32) -> f32 {
        occurrences / (occurrences + BM25_K1 * (1.0 - BM25_B) + self.length_factor * length)
    }
}
