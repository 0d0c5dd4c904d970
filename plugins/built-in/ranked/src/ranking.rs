//! Weighs the evidence. `docs/ask.md` gives the rules, and `docs/performance.md` what each is worth.

use std::rc::Rc;

use segments::{Document, Fault};

use crate::evidence::{Evidence, File};
use crate::index::OpenSegment;
use crate::purpose::Purpose;
use crate::question::Question;

// Each weight is beside 1 for the passage with the best text.
const FILE_TEXT_WEIGHT: f32 = 0.7;
const PATH_WEIGHT: f32 = 0.7;
const DEFINITION_WEIGHT: f32 = 2.0;
/// Times the logarithm of a file's matching passages. A file that keeps coming back to a subject is about it.
const RECURRENCE_WEIGHT: f32 = 0.1;
/// What is left of the score of a file that is no source, unless its kind is asked for.
const ASIDE_FACTOR: f32 = 0.4;
/// Each further passage of a file is multiplied by this once more, so that one file does not fill the list.
const FURTHER_FACTOR: f32 = 0.5;

pub struct Ranked {
    pub document: Rc<Document>,
    /// The passage's position in the file.
    pub position: usize,
    pub score: f32,
}

/// Never 0, so that it can divide.
fn highest(scores: impl Iterator<Item = f32>) -> f32 {
    scores.fold(f32::MIN_POSITIVE, |highest, score| {
        if score > highest { score } else { highest }
    })
}

/// The first `count` passages, best first. Equal ones come in order of path.
pub fn best(
    segments: &mut [OpenSegment],
    evidence: &Evidence,
    question: &Question,
    count: usize,
) -> Result<Vec<Ranked>, Fault> {
    let files = &evidence.files;
    let top = |part: fn(&File) -> f32| highest(files.iter().map(part));
    let (top_passage, top_text, top_path) = (
        top(|file| file.best_passage),
        top(|file| file.text),
        top(|file| file.path),
    );
    let score = |file: &File, text: f32, defines: f32| {
        let sum = text / top_passage
            + DEFINITION_WEIGHT * defines
            + FILE_TEXT_WEIGHT * file.text / top_text
            + PATH_WEIGHT * file.path / top_path
            + RECURRENCE_WEIGHT * (file.results as f32).ln();
        let is_wanted =
            file.purpose == Purpose::Source || question.purposes.contains(&file.purpose);
        if is_wanted { sum } else { sum * ASIDE_FACTOR }
    };
    let scores_in = |file| {
        evidence
            .passages_of(file)
            .map(move |it| (score(file, it.text, it.defines), it.position))
    };
    // Only a file whose best passage is among the first can have any there.
    let bests = Vec::from_iter(files.iter().map(|file| match file.defines {
        true => highest(scores_in(file).map(|(score, _)| score)),
        false => score(file, file.best_passage, 0.0),
    }));
    let lowest = if count < bests.len() {
        *bests
            .clone()
            .select_nth_unstable_by(count, |a, b| b.total_cmp(a))
            .1
    } else {
        0.0
    };
    let mut ranked = Vec::new();
    for (file, _) in files.iter().zip(bests).filter(|(_, best)| *best >= lowest) {
        let document = Rc::new(segments[file.segment].stored.document(file.number)?);
        let mut own = Vec::from_iter(scores_in(file));
        own.sort_by(|a, b| b.0.total_cmp(&a.0));
        let factors = std::iter::successors(Some(1.0), |factor| Some(factor * FURTHER_FACTOR));
        for ((score, position), factor) in own.into_iter().zip(factors).take(count) {
            ranked.push(Ranked {
                document: document.clone(),
                position,
                score: score * factor,
            });
        }
    }
    ranked.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| a.document.path.cmp(&b.document.path))
    });
    ranked.truncate(count);
    Ok(ranked)
}
