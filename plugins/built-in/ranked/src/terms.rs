//! Turns text into terms, so that `parseHeaders`, `PARSE_HEADER` and "parsing a header" have some
//! terms in common.
//!
//! A *word* is a run of letters, digits and underscores. A word is split into *parts* at
//! underscores, digits and changes of case. Each part gives a term for its stem, and the whole word
//! may give one more term.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A stem is cut to this many letters, because code shortens words. So `config` matches
/// "configuration".
const MAX_STEM_LETTERS: usize = 6;
/// Only this many letters of a part are given to the stemmer.
const MAX_STEMMER_INPUT_LETTERS: usize = 4 * MAX_STEM_LETTERS;
/// A shorter part is its own stem.
const MIN_LETTERS_TO_STEM: usize = 3;
/// A final "s" is taken for a plural only if this many letters come before it.
const MIN_SINGULAR_LETTERS: usize = 3;
/// A final "er" or "e" is removed from a stem only if this many bytes remain.
const MIN_VERB_BYTES: usize = 4;
/// The length to which git abbreviates a hash.
const MIN_HASH_DIGITS: usize = 7;

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// The unit that is indexed and searched for: the FNV-1a hash of some case-folded letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub u64);

impl Term {
    /// The term for no letters.
    const EMPTY: Self = Self(FNV_OFFSET_BASIS);

    fn from_letters(letters: impl IntoIterator<Item = char>) -> Self {
        let mut hash = FNV_OFFSET_BASIS;
        for letter in letters {
            hash = (hash ^ u64::from(letter)).wrapping_mul(FNV_PRIME);
        }
        Self(hash)
    }
}

/// What a term was made from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TermKind {
    /// The stem of one part of a word. Text that is not stemmed, such as a hash, has this kind too.
    Stem,
    /// All the letters of a word that has one part, if they differ from the word's stem.
    ExactSpelling,
    /// All the letters of a word that has several parts, without any underscores.
    CompoundName,
}

/// The classes of character that decide where words and their parts end.
#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Uppercase,
    /// This includes the letters of scripts that have no case.
    Lowercase,
    Digit,
    Underscore,
    /// A character that separates words.
    Separator,
}

/// The class of each byte. A byte that is not ASCII counts as a letter until its word is decoded.
const BYTE_CLASSES: [CharClass; 256] = {
    let mut classes = [CharClass::Lowercase; 256];
    let mut byte: u8 = 0;
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            b'a'..=b'z' => CharClass::Lowercase,
            b'A'..=b'Z' => CharClass::Uppercase,
            b'0'..=b'9' => CharClass::Digit,
            b'_' => CharClass::Underscore,
            _ => CharClass::Separator,
        };
        byte += 1;
    }
    classes
};

/// A character of a word: a `u8` in an ASCII word, and a `char` in any other word. Nearly all code
/// is ASCII, and bytes are several times quicker to process than characters.
trait Letter: Copy {
    fn class(self) -> CharClass;
    /// Returns the character in lowercase.
    fn fold_case(self) -> char;
}

impl Letter for u8 {
    fn class(self) -> CharClass {
        BYTE_CLASSES[usize::from(self)]
    }

    fn fold_case(self) -> char {
        char::from(self.to_ascii_lowercase())
    }
}

impl Letter for char {
    fn class(self) -> CharClass {
        if self == '_' {
            CharClass::Underscore
        } else if self.is_uppercase() {
            CharClass::Uppercase
        } else if self.is_numeric() {
            CharClass::Digit
        } else {
            CharClass::Lowercase
        }
    }

    fn fold_case(self) -> char {
        let lowercase = self.to_lowercase().next().unwrap_or(self);
        // Greek has two lowercase sigmas for one capital, so both are folded to the same letter.
        if lowercase == 'ς' { 'σ' } else { lowercase }
    }
}

/// Returns whether the byte is an ASCII letter, a digit, an underscore, or not ASCII.
pub fn is_word_byte(byte: u8) -> bool {
    byte.class() != CharClass::Separator
}

/// Returns whether the character is a letter, a digit, an underscore or a combining mark.
pub fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || is_combining_mark(character)
}

/// Returns the range of each run of bytes for which `is_word_byte` holds.
pub fn word_ranges(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let separator_length = text[end..].iter().position(|&byte| is_word_byte(byte))?;
        let start = end + separator_length;
        end = match text[start..].iter().position(|&byte| !is_word_byte(byte)) {
            Some(word_length) => start + word_length,
            None => text.len(),
        };
        Some(start..end)
    })
}

/// Returns the term for a whole word. The term is the same for `rateLimit`, `RATE_LIMIT` and
/// `rate_limits`.
pub fn whole_word_term(word: &[u8]) -> Term {
    if word.is_ascii() {
        term_for_all_letters(word)
    } else {
        term_for_all_letters(&decode_and_normalise(word))
    }
}

/// Returns the term for the letters of `word`, without underscores and without a plural "s".
fn term_for_all_letters<L: Letter>(word: &[L]) -> Term {
    let letters = strip_plural_s(word)
        .iter()
        .filter(|letter| letter.class() != CharClass::Underscore)
        .map(|letter| letter.fold_case());
    Term::from_letters(letters)
}

fn strip_plural_s<L: Letter>(word: &[L]) -> &[L] {
    if let Some((last, singular)) = word.split_last()
        && singular.len() >= MIN_SINGULAR_LETTERS
        && last.fold_case() == 's'
    {
        return singular;
    }
    word
}

/// Decodes a word, removes its accents, and normalises it to Unicode's NFKC. Replaces `ß` and `ı`,
/// so that they match their capitals `SS` and `I`.
fn decode_and_normalise(word: &[u8]) -> Vec<char> {
    let text = String::from_utf8_lossy(word)
        .replace('ß', "ss")
        .replace('ı', "i");
    text.nfkd()
        .filter(|&character| !is_accent(character))
        .nfc()
        .collect()
}

/// Returns whether the character is a combining accent, or a vowel mark of Hebrew or Arabic.
fn is_accent(character: char) -> bool {
    // The range runs from the first combining accent to Arabic's vowel marks. It leaves out scripts
    // such as Devanagari, whose combining marks are needed to tell words apart.
    matches!(character, '\u{300}'..='\u{65f}') && is_combining_mark(character)
}

/// Returns whether the character's script has no spaces between words or, like Korean, joins
/// endings to its words.
fn is_in_unspaced_script(character: char) -> bool {
    matches!(
        character,
        '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan and Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3005}'..='\u{9fff}' // Kana and Chinese characters
        | '\u{ac00}'..='\u{d7af}' // Hangul syllables
        | '\u{f900}'..='\u{faff}' // Compatibility forms of Chinese characters
        | '\u{20000}'.. // Rare Chinese characters
    )
}

/// Returns whether the word is a number such as `0x1f3a`, or a hash that starts with a digit.
fn is_hex_number_or_hash<L: Letter>(word: &[L]) -> bool {
    if word.len() >= 2 && word[0].fold_case() == '0' && word[1].fold_case() == 'x' {
        return true;
    }
    word[0].class() == CharClass::Digit
        && word.len() >= MIN_HASH_DIGITS
        && word
            .iter()
            .all(|letter| letter.fold_case().is_ascii_hexdigit())
}

/// Returns the length of the part that `word` starts with. A run of underscores counts as a part.
fn first_part_length<L: Letter>(word: &[L]) -> usize {
    let first_class = word[0].class();
    let run_length = 1 + count_leading(&word[1..], first_class);
    if first_class != CharClass::Uppercase {
        return run_length;
    }

    let capital_count = run_length;
    let lowercase_count = count_leading(&word[capital_count..], CharClass::Lowercase);
    if capital_count == 1 {
        // A capitalised word, such as `Server`.
        1 + lowercase_count
    } else if lowercase_count == 0 {
        // An acronym, such as `HTTP`.
        capital_count
    } else if lowercase_count == 1 && word[capital_count].fold_case() == 's' {
        // The plural of an acronym, such as `URLs`.
        capital_count + 1
    } else {
        // In `HTTPServer`, the last capital belongs to the next part.
        capital_count - 1
    }
}

/// Returns how many letters at the start of `letters` have this `class`.
fn count_leading<L: Letter>(letters: &[L], class: CharClass) -> usize {
    letters
        .iter()
        .take_while(|letter| letter.class() == class)
        .count()
}

/// A part of a word, with its stem.
#[derive(Clone, Copy)]
struct CachedStem {
    part: Term,
    stem: Term,
}

/// Turns text into terms. It caches recent stems, because stemming is slow.
pub struct Analyzer {
    stemmer: Stemmer,
    /// A part's hash gives its index here. The length is a power of two.
    stem_cache: Vec<CachedStem>,
}

impl Analyzer {
    /// Creates an analyzer whose cache has 2 to the power of `stem_cache_bits` entries.
    pub fn new(stem_cache_bits: u32) -> Self {
        let unused_entry = CachedStem {
            part: Term::EMPTY,
            stem: Term::EMPTY,
        };
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            stem_cache: vec![unused_entry; 1 << stem_cache_bits],
        }
    }

    /// Calls `visit` for each term of `text`, including repeats.
    pub fn for_each_term(&mut self, text: &[u8], mut visit: impl FnMut(Term, TermKind)) {
        for word_range in word_ranges(text) {
            let word = &text[word_range];
            if word.is_ascii() {
                self.visit_word(word, &mut visit);
            } else {
                self.visit_non_ascii(word, &mut visit);
            }
        }
    }

    /// Visits the terms of a range from `word_ranges` that is not ASCII. Once decoded, the range
    /// may turn out to hold punctuation, and words in several scripts.
    fn visit_non_ascii(&mut self, bytes: &[u8], visit: &mut impl FnMut(Term, TermKind)) {
        let characters = decode_and_normalise(bytes);
        for word in characters.split(|&character| !is_word_char(character)) {
            let runs = word.chunk_by(|&a, &b| is_in_unspaced_script(a) == is_in_unspaced_script(b));
            for run in runs {
                if is_in_unspaced_script(run[0]) {
                    visit_unspaced_text(run, visit);
                } else {
                    self.visit_word(run, visit);
                }
            }
        }
    }

    /// Visits the stem of each part of `word` that is longer than one letter. Then visits the term
    /// for the whole word, unless the word has one part and that term is the part's stem.
    fn visit_word<L: Letter>(&mut self, word: &[L], visit: &mut impl FnMut(Term, TermKind)) {
        let whole_word = term_for_all_letters(word);
        if is_hex_number_or_hash(word) {
            // The parts of a number or a hash mean nothing, so the word is not split.
            visit(whole_word, TermKind::Stem);
            return;
        }

        let mut remaining = word;
        let mut part_count = 0;
        let mut last_stem = None;
        while !remaining.is_empty() {
            let (part, after_part) = remaining.split_at(first_part_length(remaining));
            remaining = after_part;
            if part[0].class() == CharClass::Underscore {
                continue;
            }

            part_count += 1;
            if part.len() > 1 {
                let stem = self.cached_stem(part);
                visit(stem, TermKind::Stem);
                last_stem = Some(stem);
            }
        }

        if part_count > 1 {
            visit(whole_word, TermKind::CompoundName);
        } else if part_count == 1 {
            match last_stem {
                // The only part is a single letter, which the loop did not visit.
                None => visit(whole_word, TermKind::Stem),
                Some(stem) if stem != whole_word => visit(whole_word, TermKind::ExactSpelling),
                // The whole word is its own stem, which the loop has visited.
                Some(_) => {}
            }
        }
    }

    /// Returns the term for the stem of `part`, from the cache if possible.
    #[inline(always)]
    fn cached_stem<L: Letter>(&mut self, part: &[L]) -> Term {
        let part_term = Term::from_letters(part.iter().map(|letter| letter.fold_case()));
        if part.len() < MIN_LETTERS_TO_STEM || part[0].class() == CharClass::Digit {
            return part_term;
        }

        // The mask keeps only the low bits of the hash, so the high half is mixed into them first.
        let mixed_hash = (part_term.0 ^ (part_term.0 >> 32)) as usize;
        let index_mask = self.stem_cache.len() - 1;
        let entry = &mut self.stem_cache[mixed_hash & index_mask];
        if entry.part != part_term {
            entry.part = part_term;
            entry.stem = compute_stem(&self.stemmer, part);
        }
        entry.stem
    }
}

/// Visits the terms of text in a script without spaces. It is not known where its words end, so
/// each character is a term, and so is each pair of neighbouring characters.
fn visit_unspaced_text(text: &[char], visit: &mut impl FnMut(Term, TermKind)) {
    for &character in text {
        visit(Term::from_letters([character]), TermKind::Stem);
    }
    for pair in text.windows(2) {
        visit(Term::from_letters([pair[0], pair[1]]), TermKind::Stem);
    }
}

/// Runs the stemmer on `part`, and returns the term for the first letters of the stem. It is
/// `#[cold]` because it runs only on a miss in `stem_cache`.
#[cold]
fn compute_stem<L: Letter>(stemmer: &Stemmer, part: &[L]) -> Term {
    let lowercase: String = part
        .iter()
        .take(MAX_STEMMER_INPUT_LETTERS)
        .map(|letter| letter.fold_case())
        .collect();
    let stem = stemmer.stem(&lowercase);
    let letters = strip_verb_ending(&stem).chars().take(MAX_STEM_LETTERS);
    Term::from_letters(letters)
}

/// Removes a final "er" or "e", so that `parser` matches `parsing`. The stemmer alone gives them
/// the different stems "parser" and "pars".
fn strip_verb_ending(stem: &str) -> &str {
    for ending in ["er", "e"] {
        if let Some(verb) = stem.strip_suffix(ending)
            && verb.len() >= MIN_VERB_BYTES
        {
            return verb;
        }
    }
    stem
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn stems(text: &str) -> BTreeSet<Term> {
        let stem_cache_bits = 2;
        let mut stems = BTreeSet::new();
        Analyzer::new(stem_cache_bits).for_each_term(text.as_bytes(), |term, kind| {
            if kind == TermKind::Stem {
                stems.insert(term);
            }
        });
        stems
    }

    /// Asserts that `query` has stems, and that `text` has all of them.
    #[track_caller]
    fn assert_finds(query: &str, text: &str) {
        let query_stems = stems(query);
        assert!(!query_stems.is_empty(), "{query} has no stems");
        assert!(query_stems.is_subset(&stems(text)), "{query} in {text}");
    }

    #[test]
    fn a_name_has_the_same_terms_in_every_style() {
        for name in [
            "parseHttpHeader",
            "ParseHTTPHeaders",
            "parse_http_header",
            "PARSE_HTTP_HEADER",
            "__parse_HTTP_headers",
        ] {
            assert_eq!(stems(name), stems("parsing HTTP-headers"), "{name}");
            assert_eq!(
                whole_word_term(name.as_bytes()),
                whole_word_term(b"parsehttpheader"),
                "{name}"
            );
        }
    }

    #[test]
    fn a_name_matches_the_words_that_it_is_made_from() {
        assert_finds("validURLs", "valid urls");
        assert_finds("utf8", "UTF-8");
        assert_finds("Parser", "parse");
        assert_finds("config", "configuration");
    }

    #[test]
    fn a_word_is_found_in_a_name_with_digits() {
        assert_finds("users", "0001_create_users");
        assert_finds("model", "3dModelLoader");
        assert_finds("2fa", "is2FAEnabled");
    }

    #[test]
    fn hex_numbers_and_hashes_are_not_split() {
        assert_eq!(stems("0x1fade").len(), 1);
        assert_eq!(stems("12ab34cd").len(), 1);
    }

    #[test]
    fn a_short_word_keeps_its_ending() {
        assert_ne!(stems("user"), stems("use"));
    }

    #[test]
    fn text_in_any_script_is_found_by_one_of_its_words() {
        for (text, word) in [
            ("// 失敗したら再試行する", "再試行"),
            ("连接超时后retry三次", "超时"),
            ("连接超时后retry三次", "retries"),
            ("锁定", "锁"),
            ("연결을 다시 시도합니다", "연결"),
            ("ลองใหม่อีกครั้ง", "ใหม่"),
            ("Повторное СОЕДИНЕНИЕ", "соединения"),
            ("ΟΔΟΣ", "οδός"),
            ("إعادة المحاولة", "المحاولة"),
            ("पुनः प्रयास करें", "प्रयास"),
            ("maxGröße", "GRÖSSE"),
            ("ışık", "IŞIK"),
            ("مُعَالَجَة", "معالجة"),
            ("cafe\u{301}", "CAFÉ"),
            ("“ｒｅｔｒｙ”—twice", "retry"),
        ] {
            assert_finds(word, text);
        }
        assert!(stems("प्रयास").is_disjoint(&stems("प्रकाश")));
    }
}
