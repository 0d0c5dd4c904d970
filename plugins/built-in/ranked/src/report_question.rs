//! Turns a report's parts into a question: each word counts by where it stands, and by how often.

use std::collections::BTreeMap;

use crate::question::{self, Question, WeightedTerm};
use crate::report::{Part, Report};
use crate::terms::{self, Analyzer, Term};
use guest::file_kind::FileKind;

/// Each term costs a pass over its posting lists, so only the weightiest are looked up.
const MAX_TERMS: usize = 40;
/// A word that counts this much in all gets half of the greatest weight.
const HALF_WEIGHT_COUNT: f32 = 4.0;

/// Words that say that there is a bug, and nothing about where it is.
const REPORT_WORDS: &str = "\
    actual actually after all also am anyone anything appears before behavior behaviour believe below \
    bug but case correct correctly currently describe description doesn don else error even example expect expected fail fails \
    fix following get gets getting gives here however incorrect instead isn issue just know like look looks \
    make maybe might more need no not now only other out please possible probably problem really reproduce \
    result results see seem seems some something steps still sure than thank thanks think tried try trying use used using \
    ve version very want way while without work working works wrong";

/// Returns how much one occurrence of a word counts.
fn weight_of(part: Part) -> f32 {
    match part {
        Part::Title => 4.0,
        Part::Prose => 1.0,
        Part::Error => 1.0,
        Part::Code => 0.5,
        Part::Trace => 0.2,
    }
}

pub fn to_question(report: &Report, analyzer: &mut Analyzer) -> Question {
    let mut counts: BTreeMap<Term, (f32, f32)> = BTreeMap::new();
    let mut add = |term: Term, kind_weight: f32, count: f32| {
        let entry = counts.entry(term).or_insert((kind_weight, 0.0));
        entry.0 = entry.0.max(kind_weight);
        entry.1 += count;
    };
    for (part, text) in &report.lines {
        let count = weight_of(*part);
        let words = question::split_words(text);
        for word in words.iter().filter(|word| is_keyword(word)) {
            analyzer.for_each_term(word.as_bytes(), |term, kind| {
                add(term, question::weight_of(kind), count)
            });
        }
        if *part == Part::Title {
            for pair in words
                .windows(2)
                .filter(|pair| pair.iter().all(|word| is_keyword(word)))
            {
                add(
                    terms::whole_word_term(pair.concat().as_bytes()),
                    question::WORD_PAIR_WEIGHT,
                    count,
                );
            }
        }
    }

    // As in BM25, each repeat of a word adds less than the one before.
    let mut terms = Vec::new();
    for (term, (kind_weight, count)) in counts {
        let weight = kind_weight * count / (count + HALF_WEIGHT_COUNT);
        terms.push(WeightedTerm { term, weight });
    }
    terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    terms.truncate(MAX_TERMS);

    Question::new(terms, kinds_in_title(report))
}

pub fn is_keyword(word: &str) -> bool {
    let is_number = word.starts_with(|first: char| first.is_ascii_digit());
    let is_letter = word.len() == 1;
    !is_number
        && !is_letter
        && !question::is_stop_word(word)
        && !question::is_in_list(word, REPORT_WORDS)
}

/// Nearly every report speaks of tests or of examples. It is about them only if its title starts so, as
/// `docs: …` and `Flaky test …` do.
fn kinds_in_title(report: &Report) -> Vec<FileKind> {
    let Some((Part::Title, title)) = report.lines.first() else {
        return Vec::new();
    };
    let first_words = question::split_words(title).into_iter().take(2);
    first_words
        .filter_map(|word| FileKind::from_question_word(&word.to_lowercase()))
        .collect()
}
