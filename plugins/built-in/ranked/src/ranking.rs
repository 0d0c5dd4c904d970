//! Combines the BM25 scores from `scoring` into one score for each passage, and picks the best
//! passages. A *passage* is a run of lines of a file, such as a function.
//!
//! `docs/questions.md` outlines the rules, and `docs/performance.md` has their scores.

use std::rc::Rc;

use guest::PluginError;
use guest::segments::Document;

use crate::clues::FileId;
use crate::index::OpenSegment;
use crate::question::Question;
use crate::scoring::{FileMatch, Matches, PassageMatch};
use guest::file_kind::FileKind;

// A passage's score is a weighted sum, in which the score of its own text has the weight 1.
const FILE_TEXT_WEIGHT: f32 = 0.7;
const PATH_WEIGHT: f32 = 0.7;
/// The weight of the likelihood, from 0 to 1, that the passage defines a name in the question.
const DEFINITION_WEIGHT: f32 = 2.0;
/// The weight of the logarithm of a file's number of matching passages. A file that mentions a
/// subject in many places is probably about that subject.
const RESULT_COUNT_WEIGHT: f32 = 0.1;
/// The share of a clue to one passage that the other passages of its file get.
const CLUE_SHARE_FOR_FILE: f32 = 0.5;

/// Multiplies the scores in a file that is not source, unless the question asks for its kind.
const UNREQUESTED_KIND_FACTOR: f32 = 0.4;
/// Multiplies a passage's score once for each better passage in the same file, so that one file
/// does not fill the list.
const SAME_FILE_FACTOR: f32 = 0.5;

/// A passage with its final score.
pub struct RankedPassage {
    pub file: FileId,
    pub document: Rc<Document>,
    /// The passage's index among the passages of its file.
    pub index_in_file: usize,
    pub score: f32,
    /// The line of the passage's strongest clue that has one.
    pub clue_line: Option<u32>,
}

/// Returns the best `count` passages, best first. Passages with equal scores are ordered by path.
pub fn best_passages(
    segments: &mut [OpenSegment],
    matches: &Matches,
    question: &Question,
    count: usize,
) -> Result<Vec<RankedPassage>, PluginError> {
    let ranker = Ranker::new(matches, question);

    // A file can have a passage among the best `count` only if its best passage is among them. So
    // the files whose best score is below `cutoff` are skipped.
    let best_scores: Vec<f32> = matches
        .files
        .iter()
        .map(|file| ranker.best_score_in(file))
        .collect();
    let cutoff = cutoff_score(&best_scores, count);

    let mut ranked = Vec::new();
    for (file, best_score) in matches.files.iter().zip(best_scores) {
        if best_score >= cutoff {
            let document = segments[file.id.segment_index]
                .stored
                .document(file.id.document_id)?;
            ranked.extend(ranker.rank_within_file(file, document, count));
        }
    }

    ranked.sort_by(|a, b| {
        let by_descending_score = b.score.total_cmp(&a.score);
        by_descending_score.then_with(|| a.document.path.cmp(&b.document.path))
    });
    ranked.truncate(count);
    Ok(ranked)
}

/// Returns the highest score outside the top `count`, or 0 if there are no more than `count`.
fn cutoff_score(scores: &[f32], count: usize) -> f32 {
    if scores.len() <= count {
        return 0.0;
    }
    let mut descending = scores.to_vec();
    descending.select_nth_unstable_by(count, |a, b| b.total_cmp(a));
    descending[count]
}

/// Computes the combined scores for one question.
struct Ranker<'a> {
    matches: &'a Matches,
    question: &'a Question,
    // The highest BM25 scores among all the matches. `combined_score` divides by them, to scale
    // each score to at most 1.
    max_passage_score: f32,
    max_file_text_score: f32,
    max_path_score: f32,
}

impl<'a> Ranker<'a> {
    fn new(matches: &'a Matches, question: &'a Question) -> Self {
        let files = &matches.files;
        Self {
            matches,
            question,
            max_passage_score: max_score(files.iter().map(|file| file.best_passage_score)),
            max_file_text_score: max_score(files.iter().map(|file| file.text_score)),
            max_path_score: max_score(files.iter().map(|file| file.path_score)),
        }
    }

    /// Returns the score of a passage of `file`, before `SAME_FILE_FACTOR` is applied.
    fn combined_score(&self, file: &FileMatch, passage: &PassageMatch) -> f32 {
        let score = passage.text_score / self.max_passage_score
            + DEFINITION_WEIGHT * passage.definition_score
            + clue_score(file, passage.index_in_file)
            + FILE_TEXT_WEIGHT * file.text_score / self.max_file_text_score
            + PATH_WEIGHT * file.path_score / self.max_path_score
            + RESULT_COUNT_WEIGHT * (file.result_count as f32).ln();

        if file.kind == FileKind::Source {
            score * self.question.source_factor
        } else if self.question.requested_kinds.contains(&file.kind) {
            score
        } else {
            score * UNREQUESTED_KIND_FACTOR
        }
    }

    /// Returns the combined score of the best passage of `file`.
    fn best_score_in(&self, file: &FileMatch) -> f32 {
        if !file.has_definition && file.clues.is_empty() {
            // The passages differ only in their text scores, so the passage with the best text
            // score is the best passage.
            let best_passage = PassageMatch {
                index_in_file: 0,
                text_score: file.best_passage_score,
                definition_score: 0.0,
            };
            return self.combined_score(file, &best_passage);
        }

        let scores = self
            .matches
            .results_in(file)
            .map(|passage| self.combined_score(file, &passage));
        max_score(scores)
    }

    /// Returns the best `count` passages of `file` with their final scores, best first.
    fn rank_within_file(
        &self,
        file: &FileMatch,
        document: Document,
        count: usize,
    ) -> Vec<RankedPassage> {
        let document = Rc::new(document);
        let mut ranked = Vec::new();
        for passage in self.matches.results_in(file) {
            ranked.push(RankedPassage {
                file: file.id,
                clue_line: clue_line(file, passage.index_in_file),
                document: Rc::clone(&document),
                index_in_file: passage.index_in_file,
                score: self.combined_score(file, &passage),
            });
        }
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranked.truncate(count);

        let mut factor: f32 = 1.0;
        for passage in &mut ranked {
            passage.score *= factor;
            factor *= SAME_FILE_FACTOR;
        }
        ranked
    }
}

/// Returns what the file's clues add to the score of one of its passages.
fn clue_score(file: &FileMatch, passage: usize) -> f32 {
    let mut score = 0.0;
    for clue in &file.clues {
        if clue.passage.is_none_or(|index| index == passage) {
            score += clue.strength;
        } else {
            score += clue.strength * CLUE_SHARE_FOR_FILE;
        }
    }
    score
}

fn clue_line(file: &FileMatch, passage: usize) -> Option<u32> {
    let clues = file.clues.iter();
    let with_lines = clues.filter(|clue| clue.passage == Some(passage) && clue.line.is_some());
    with_lines
        .max_by(|a, b| a.strength.total_cmp(&b.strength))?
        .line
}

/// Returns the highest of the scores, but at least `f32::MIN_POSITIVE`, so that the result is safe
/// to divide by.
fn max_score(scores: impl Iterator<Item = f32>) -> f32 {
    let mut max = f32::MIN_POSITIVE;
    for score in scores {
        if score > max {
            max = score;
        }
    }
    max
}
