//! Parses a question into the terms to look up, and the names and kinds of file that it asks for.
//!
//! A *term* is what the index looks up: the hash of a word, or of a stem such as `config` for
//! "configuration". A term's *weight* is how much a match of it counts in a score.

use crate::terms::{self, Analyzer, Term, TermKind};
use guest::file_kind::FileKind;

/// English words that say nothing about the subject, separated by spaces. Code seldom has these
/// words, so BM25 would treat them as rare and give them a high weight. They are dropped from a
/// question for that reason.
const STOP_WORDS: &str = "\
    a about an and any are as at be been being by can could did do does for from had happen \
    happens has have how i if in into is it its me my of on or our should so that the their them \
    then there these they this those to via was we were what when where which who why will with \
    would you your";

/// The keywords of a question about working on the project, such as "how do I run the unit tests".
const INSTRUCTION_WORDS: &str = "\
    all benchmarks build code compile contribute get install lint linter locally one project release run \
    set setup single source start started suite test tests unit up";

/// Multiplies the scores in source files if the question asks for tests, which repeat their words.
const SOURCE_FACTOR_FOR_TESTS: f32 = 0.5;
/// Multiplies the scores in source files if the question asks for instructions.
const SOURCE_FACTOR_FOR_INSTRUCTIONS: f32 = 0.6;

/// The weight of a stem, and of a whole name that has several parts.
const FULL_WEIGHT: f32 = 1.0;
/// The weight of a word's exact spelling, which is looked up as well as the word's stem.
const EXACT_SPELLING_WEIGHT: f32 = 0.3;
/// The weight of two neighbouring words joined into one name, as "rate limiter" is in
/// `RateLimiter`.
pub const WORD_PAIR_WEIGHT: f32 = 0.5;
/// How likely it is that a question with several keywords, such as "who calls parseHeader", asks
/// for the definition of a name in it.
const CONFIDENCE_IN_A_SENTENCE: f32 = 0.25;

/// A parsed question.
pub struct Question {
    /// The terms to look up, without duplicates.
    pub terms: Vec<WeightedTerm>,
    /// The words whose definitions the question may be asking for.
    pub names: Vec<QuestionName>,
    /// The kinds of file that the question asks for, in addition to source files.
    pub requested_kinds: Vec<FileKind>,
    /// Multiplies the scores in source files. It is below 1 if the question prefers another kind.
    pub source_factor: f32,
    /// Whether the question asks how to build, test or run the project.
    pub wants_instructions: bool,
}

/// A term, and how much a match of the term counts.
#[derive(Clone, Copy)]
pub struct WeightedTerm {
    pub term: Term,
    pub weight: f32,
}

/// A word of the question that may be the name of a function, a type or the like.
pub struct QuestionName {
    /// The term for the whole name.
    pub term: Term,
    pub is_capitalised: bool,
    /// How likely it is that the question asks for this name's definition, from 0 to 1.
    pub confidence: f32,
}

impl Question {
    pub fn new(terms: Vec<WeightedTerm>, requested_kinds: Vec<FileKind>) -> Self {
        Self {
            terms,
            names: Vec::new(),
            requested_kinds,
            source_factor: 1.0,
            wants_instructions: false,
        }
    }

    pub fn parse(text: &str, analyzer: &mut Analyzer) -> Self {
        let words = split_words(text);
        let requested_kinds = words
            .iter()
            .filter_map(|word| FileKind::from_question_word(&word.to_lowercase()))
            .collect();
        let mut question = Self::new(Vec::new(), requested_kinds);
        if asks_for_instructions(&words) {
            question.wants_instructions = true;
            question.requested_kinds = vec![FileKind::Prose];
            question.source_factor = SOURCE_FACTOR_FOR_INSTRUCTIONS;
        } else if asks_for_tests(&words) {
            question.source_factor = SOURCE_FACTOR_FOR_TESTS;
        }

        // The keywords are the words that are not stop words. If the question has only stop words,
        // they are all keywords.
        let has_only_stop_words = words.iter().all(|word| is_stop_word(word));
        let mut keywords = words.clone();
        if !has_only_stop_words {
            keywords.retain(|word| !is_stop_word(word));
        }

        let is_sole_keyword = keywords.len() == 1;
        for keyword in &keywords {
            question.add_keyword(keyword, is_sole_keyword, analyzer);
        }

        // Two neighbouring keywords may be one name in the code, so look that name up too. The
        // pairs come from `words`, since keywords with a stop word between them are not neighbours.
        for pair in words.windows(2) {
            if keywords.contains(&pair[0]) && keywords.contains(&pair[1]) {
                let joined = pair.concat();
                question.add_term(terms::whole_word_term(joined.as_bytes()), WORD_PAIR_WEIGHT);
            }
        }
        question
    }

    /// Adds the keyword's terms. Also adds the keyword to `names` if it is the question's sole
    /// keyword, or has several parts, as `parseHeader` does.
    fn add_keyword(&mut self, keyword: &str, is_sole_keyword: bool, analyzer: &mut Analyzer) {
        let mut has_several_parts = false;
        analyzer.for_each_term(keyword.as_bytes(), |term, kind| {
            has_several_parts |= kind == TermKind::CompoundName;
            self.add_term(term, weight_of(kind));
        });

        if is_sole_keyword || has_several_parts {
            let confidence = if is_sole_keyword {
                1.0
            } else {
                CONFIDENCE_IN_A_SENTENCE
            };
            self.names.push(QuestionName {
                term: terms::whole_word_term(keyword.as_bytes()),
                is_capitalised: keyword.starts_with(|first: char| first.is_ascii_uppercase()),
                confidence,
            });
        }
    }

    /// Adds a term. A term that is added twice keeps the higher weight.
    fn add_term(&mut self, term: Term, weight: f32) {
        match self.terms.iter_mut().find(|existing| existing.term == term) {
            Some(existing) => existing.weight = existing.weight.max(weight),
            None => self.terms.push(WeightedTerm { term, weight }),
        }
    }
}

pub fn weight_of(kind: TermKind) -> f32 {
    match kind {
        TermKind::Stem | TermKind::CompoundName => FULL_WEIGHT,
        TermKind::ExactSpelling => EXACT_SPELLING_WEIGHT,
    }
}

pub fn split_words(text: &str) -> Vec<&str> {
    // The filter drops the empty pieces between separators, and pieces such as `__`.
    text.split(|character| !terms::is_word_char(character))
        .filter(|word| word.contains(char::is_alphanumeric))
        .collect()
}

fn asks_for_instructions(words: &[&str]) -> bool {
    let starts_with_how = words
        .first()
        .is_some_and(|word| word.eq_ignore_ascii_case("how"));
    let is_instruction_word = |word: &&str| is_in_list(word, INSTRUCTION_WORDS);
    starts_with_how
        && words.iter().any(is_instruction_word)
        && words
            .iter()
            .all(|word| is_stop_word(word) || is_instruction_word(word))
}

/// "Testing" more often names a project's helpers for its users, and "spec" a specification.
fn asks_for_tests(words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| is_in_list(word, "test tests tested specs"))
}

pub fn is_stop_word(word: &str) -> bool {
    is_in_list(word, STOP_WORDS)
}

/// Returns whether `word` is one of the words in `list`, which are separated by spaces.
pub fn is_in_list(word: &str, list: &str) -> bool {
    list.split(' ')
        .any(|listed| word.eq_ignore_ascii_case(listed))
}
