//! What a question asks for.

use crate::purpose::Purpose;
use crate::terms::{self, Analyzer, Form, Term};

/// English words that say nothing of the subject. Code seldom has them, so they would count as rare.
const STOP_WORDS: &str = "\
    a about an and any are as at be been being by can could did do does for from had happen happens has have how i \
    if in into is it its me my of on or our should so that the their them then there these they this those to via \
    was we were what when where which who why will with would you your";

/// How much a word's exact spelling counts beside its stem.
const SPELLING_WEIGHT: f32 = 0.3;
/// How much it counts that two neighbouring words, such as "rate limiter", are one name in the code.
const PAIR_WEIGHT: f32 = 0.5;
/// How sure it is that a name within a sentence asks for its definition.
const CERTAINTY_IN_A_SENTENCE: f32 = 0.25;

pub struct Question {
    /// Each term once, with how much it counts.
    pub terms: Vec<(Term, f32)>,
    /// The words whose definitions may be what is asked for.
    pub names: Vec<Name>,
    /// The kinds of file that it asks for, beside source.
    pub purposes: Vec<Purpose>,
}

pub struct Name {
    pub term: Term,
    pub is_capitalised: bool,
    /// How sure it is that a name is meant, up to 1.
    pub certainty: f32,
}

impl Question {
    pub fn parse(text: &str, analyzer: &mut Analyzer) -> Self {
        let all = Vec::from_iter(
            text.split(|c| !terms::is_letter(c))
                .filter(|word| word.contains(char::is_alphanumeric)),
        );
        let is_telling = |word: &str| {
            !STOP_WORDS
                .split(' ')
                .any(|stop| word.eq_ignore_ascii_case(stop))
        };
        let has_telling_word = all.iter().any(|word| is_telling(word));
        let counts = |word: &str| is_telling(word) || !has_telling_word;
        let count = all.iter().filter(|word| counts(word)).count();
        let purposes = all
            .iter()
            .filter_map(|word| Purpose::named_by(&word.to_lowercase()))
            .collect();
        let mut question = Self {
            terms: Vec::new(),
            names: Vec::new(),
            purposes,
        };
        for word in all.iter().filter(|word| counts(word)) {
            let mut has_parts = false;
            analyzer.for_each_term(word.as_bytes(), |term, form| {
                has_parts |= form == Form::Name;
                question.add(
                    term,
                    if form == Form::Word {
                        SPELLING_WEIGHT
                    } else {
                        1.0
                    },
                );
            });
            question
                .names
                .extend((count == 1 || has_parts).then(|| Name {
                    term: terms::whole(word.as_bytes()),
                    is_capitalised: word.starts_with(|c: char| c.is_ascii_uppercase()),
                    certainty: if count == 1 {
                        1.0
                    } else {
                        CERTAINTY_IN_A_SENTENCE
                    },
                }));
        }
        for pair in all
            .windows(2)
            .filter(|pair| pair.iter().all(|word| counts(word)))
        {
            question.add(terms::whole(pair.concat().as_bytes()), PAIR_WEIGHT);
        }
        question
    }

    fn add(&mut self, term: Term, weight: f32) {
        match self.terms.iter_mut().find(|(known, _)| *known == term) {
            Some((_, known)) => *known = known.max(weight),
            None => self.terms.push((term, weight)),
        }
    }
}
