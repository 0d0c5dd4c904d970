//! Parses a question into the terms to look up, and the names and kinds of file that it asks for.
//!
//! A *term* is what the index looks up: the hash of a word, or of a stem such as `config` for
//! "configuration". A term's *weight* is how much a match of it counts in a score.

use crate::file_kind::FileKind;
use crate::terms::{self, Analyzer, Term, TermKind};

/// English words that say nothing about the subject, separated by spaces. Code seldom has these
/// words, so BM25 would treat them as rare and give them a high weight. They are dropped from a
/// question for that reason.
const STOP_WORDS: &str = "\
    a about an and any are as at be been being by can could did do does for from had happen \
    happens has have how i if in into is it its me my of on or our should so that the their them \
    then there these they this those to via was we were what when where which who why will with \
    would you your";

/// The weight of a stem, and of a whole name that has several parts.
const FULL_WEIGHT: f32 = 1.0;
/// The weight of a word's exact spelling, which is looked up as well as the word's stem.
const EXACT_SPELLING_WEIGHT: f32 = 0.3;
/// The weight of two neighbouring words joined into one name, as "rate limiter" is in
/// `RateLimiter`.
const WORD_PAIR_WEIGHT: f32 = 0.5;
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
    pub fn parse(text: &str, analyzer: &mut Analyzer) -> Self {
        // The filter drops the empty pieces between separators, and pieces such as `__`.
        let words: Vec<&str> = text
            .split(|character| !terms::is_word_char(character))
            .filter(|word| word.contains(char::is_alphanumeric))
            .collect();
        let requested_kinds = words
            .iter()
            .filter_map(|word| FileKind::from_question_word(&word.to_lowercase()))
            .collect();
        let mut question = Self {
            terms: Vec::new(),
            names: Vec::new(),
            requested_kinds,
        };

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
        analyzer.for_each_term(keyword.as_bytes(), |term, kind| match kind {
            TermKind::Stem => self.add_term(term, FULL_WEIGHT),
            TermKind::ExactSpelling => self.add_term(term, EXACT_SPELLING_WEIGHT),
            TermKind::CompoundName => {
                has_several_parts = true;
                self.add_term(term, FULL_WEIGHT);
            }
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

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS
        .split(' ')
        .any(|stop_word| word.eq_ignore_ascii_case(stop_word))
}
