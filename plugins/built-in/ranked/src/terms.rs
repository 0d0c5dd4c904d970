//! Turns text into terms, so that `parseHeaders`, `PARSE_HEADER` and "parsing a header" have some in common.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Code shortens words, as in `config` and `alloc`, so only this much of a stem counts.
const STEM_LETTERS: usize = 6;
/// As git abbreviates them.
const SHORTEST_HASH: usize = 7;

/// A hash of some letters, without their case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub u64);

impl Term {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// One step of FNV-1a.
    fn followed_by(self, letter: u32) -> Self {
        Self((self.0 ^ u64::from(letter)).wrapping_mul(0x100_0000_01b3))
    }

    fn of(letters: impl IntoIterator<Item = u32>) -> Self {
        letters.into_iter().fold(Self::EMPTY, Self::followed_by)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The stem of a word, or of one part of a name.
    Stem,
    /// All the letters of a word with one part, where those differ from its stem.
    Word,
    /// All the letters of a name with several parts, whatever divides them.
    Name,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Capital,
    /// Letters of scripts without case count as small.
    Small,
    Digit,
    Underscore,
    Other,
}

/// Nearly all code is ASCII, and bytes are several times quicker to go through than characters.
trait Letter: Copy {
    fn class(self) -> Class;
    fn folded(self) -> char;
}

impl Letter for u8 {
    fn class(self) -> Class {
        CLASSES[usize::from(self)]
    }

    fn folded(self) -> char {
        self.to_ascii_lowercase().into()
    }
}

impl Letter for char {
    fn class(self) -> Class {
        match self {
            '_' => Class::Underscore,
            _ if self.is_uppercase() => Class::Capital,
            _ if self.is_numeric() => Class::Digit,
            _ => Class::Small,
        }
    }

    fn folded(self) -> char {
        // Greek has one capital for two small sigmas.
        self.to_lowercase()
            .next()
            .map_or(self, |small| if small == 'ς' { 'σ' } else { small })
    }
}

/// A byte beyond ASCII counts as a letter until it is decoded.
const CLASSES: [Class; 256] = {
    let (mut table, mut byte) = ([Class::Small; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = match byte {
            b'a'..=b'z' => Class::Small,
            b'A'..=b'Z' => Class::Capital,
            b'0'..=b'9' => Class::Digit,
            b'_' => Class::Underscore,
            _ => Class::Other,
        };
        byte += 1;
    }
    table
};

pub fn is_in_word(byte: u8) -> bool {
    byte.class() != Class::Other
}

pub fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || is_combining_mark(c)
}

/// Where each run of ASCII letters, digits, underscores and other than ASCII bytes lies.
pub fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(|&byte| is_in_word(byte))?;
        end = text[start..]
            .iter()
            .position(|&byte| !is_in_word(byte))
            .map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}

/// The term of a whole word or name. It is the same in every style, and for a plural.
pub fn whole(name: &[u8]) -> Term {
    match name.is_ascii() {
        true => whole_of(name),
        false => whole_of(&plain_letters(name)),
    }
}

fn whole_of<L: Letter>(word: &[L]) -> Term {
    let word = match word {
        [singular @ .., last] if singular.len() >= 3 && last.folded() == 's' => singular,
        _ => word,
    };
    Term::of(
        word.iter()
            .filter(|letter| letter.class() != Class::Underscore)
            .map(|letter| letter.folded().into()),
    )
}

/// Takes off accents and the vowel marks of Hebrew and Arabic, and gives each character the one form that it
/// has in Unicode's NFKC. `ß` and `ı` are replaced so that they match `SS` and `I`.
fn plain_letters(word: &[u8]) -> Vec<char> {
    let is_accent = |c: char| matches!(c, '\u{300}'..='\u{65f}') && is_combining_mark(c);
    let text = String::from_utf8_lossy(word)
        .replace('ß', "ss")
        .replace('ı', "i");
    text.nfkd().filter(|&c| !is_accent(c)).nfc().collect()
}

/// Whether the script has no spaces between words or, like Korean, joins endings to them.
fn is_unspaced(c: char) -> bool {
    let is_south_east_asian = matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    is_south_east_asian
        || matches!(c, '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..)
}

/// The length of the part that `word` starts with. `HTTPServer` has two parts, and `URLs` one.
fn part_length<L: Letter>(word: &[L]) -> usize {
    let run_from = |start: usize, class| {
        start
            + word[start..]
                .iter()
                .take_while(|it| it.class() == class)
                .count()
    };
    match word[0].class() {
        Class::Capital => match run_from(1, Class::Capital) {
            1 => run_from(1, Class::Small),
            capitals => match run_from(capitals, Class::Small) - capitals {
                0 => capitals,
                1 if word[capitals].folded() == 's' => capitals + 1,
                _ => capitals - 1,
            },
        },
        class => run_from(1, class),
    }
}

pub struct Analyzer {
    stemmer: Stemmer,
    /// Recent parts with their stems, each in the place that its hash gives. Stemming is slow.
    stems: Vec<(Term, Term)>,
}

impl Analyzer {
    /// It remembers up to 2 to the power of `memory_bits` stems.
    pub fn new(memory_bits: u32) -> Self {
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            stems: vec![(Term::EMPTY, Term::EMPTY); 1 << memory_bits],
        }
    }

    pub fn for_each_term(&mut self, text: &[u8], mut visit: impl FnMut(Term, Form)) {
        for word in words(text).map(|range| &text[range]) {
            if word.is_ascii() {
                self.in_word(word, &mut visit);
                continue;
            }
            let letters = plain_letters(word);
            let pieces = letters.split(|&c| !is_letter(c));
            for run in
                pieces.flat_map(|piece| piece.chunk_by(|&a, &b| is_unspaced(a) == is_unspaced(b)))
            {
                if is_unspaced(run[0]) {
                    // Where its words end is unknown, so each character and each pair stands for one.
                    let grams = run.windows(1).chain(run.windows(2));
                    grams.for_each(|gram| {
                        visit(Term::of(gram.iter().map(|&c| c.into())), Form::Stem)
                    });
                } else {
                    self.in_word(run, &mut visit);
                }
            }
        }
    }

    fn in_word<L: Letter>(&mut self, word: &[L], visit: &mut impl FnMut(Term, Form)) {
        let all_letters = whole_of(word);
        // The parts of a number such as 0x1f3a, or of a hash, mean nothing.
        let is_hex = |digits: &[L]| {
            digits
                .iter()
                .all(|digit| digit.folded().is_ascii_hexdigit())
        };
        let has_prefix = matches!(word, [zero, x, ..] if zero.folded() == '0' && x.folded() == 'x');
        if has_prefix
            || (word[0].class() == Class::Digit && word.len() >= SHORTEST_HASH && is_hex(word))
        {
            return visit(all_letters, Form::Stem);
        }
        let (mut rest, mut parts, mut last_stem) = (word, 0, Term::EMPTY);
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(part_length(rest));
            if part[0].class() != Class::Underscore {
                parts += 1;
                if part.len() > 1 {
                    last_stem = self.stem(part);
                    visit(last_stem, Form::Stem);
                }
            }
        }
        match parts {
            0 => {}
            1 if last_stem == Term::EMPTY => visit(all_letters, Form::Stem),
            1 if last_stem == all_letters => {}
            1 => visit(all_letters, Form::Word),
            _ => visit(all_letters, Form::Name),
        }
    }

    #[inline(always)]
    fn stem<L: Letter>(&mut self, part: &[L]) -> Term {
        let letters = Term::of(part.iter().map(|letter| letter.folded().into()));
        if part.len() < 3 || part[0].class() == Class::Digit {
            return letters;
        }
        let place = (letters.0 ^ letters.0 >> 32) as usize & (self.stems.len() - 1);
        if self.stems[place].0 != letters {
            self.stems[place] = (letters, stem(&self.stemmer, part));
        }
        self.stems[place].1
    }
}

#[cold]
fn stem<L: Letter>(stemmer: &Stemmer, part: &[L]) -> Term {
    let text = String::from_iter(
        part.iter()
            .take(4 * STEM_LETTERS)
            .map(|letter| letter.folded()),
    );
    let stem = stemmer.stem(&text);
    // A `parser` is what does the `parsing`, though the stemmer keeps such short words apart.
    let verb = ["er", "e"]
        .into_iter()
        .find_map(|ending| stem.strip_suffix(ending))
        .filter(|verb| verb.len() >= 4);
    Term::of(
        verb.unwrap_or(&stem)
            .chars()
            .take(STEM_LETTERS)
            .map(u32::from),
    )
}
