//! Ranks paths by how well they match a fuzzy file name pattern.

use std::borrow::Cow;
use std::cmp::Reverse;

use anyhow::Result;
use nucleo_matcher::chars::{normalize, to_lower_case};
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use unicode_normalization::UnicodeNormalization;

use crate::error::problem;

/// The matcher's scores are 16 bits wide, and a far longer pattern would overflow them.
const MAX_PATTERN_CHARACTERS: usize = 500;

/// A fuzzy pattern for paths. A path matches if every word of the pattern matches, in any order.
pub struct FuzzyName {
    words: Vec<Atom>,
    /// The pattern's last word, in lower case, which `is_exact_match` compares with a path's end.
    last_word: String,
}

/// A path that matches the pattern.
struct PathMatch {
    path: String,
    /// See `FuzzyName::is_exact_match`.
    is_exact: bool,
    /// A higher score is a better match.
    score: u32,
}

impl FuzzyName {
    /// Splits `pattern` into words at whitespace. `*` separates words too, so a glob finds roughly
    /// the paths that it would match as a glob.
    pub fn new(pattern: &str) -> Result<Self> {
        if pattern.chars().count() > MAX_PATTERN_CHARACTERS {
            return Err(problem(
                format!("the pattern is over {MAX_PATTERN_CHARACTERS} characters"),
                "shorten it",
            ));
        }

        // In a glob, `**/` also matches no folder at all, so its slash is dropped with the stars.
        let spaced_words = pattern
            .trim_start_matches("./")
            .replace("**/", " ")
            .replace('*', " ");
        let last_word = spaced_words.split_whitespace().next_back();
        Ok(Self {
            words: spaced_words.split_whitespace().map(compile_word).collect(),
            last_word: last_word.unwrap_or_default().to_lowercase(),
        })
    }

    /// Returns the `paths` that match, best first. Of two equally good matches the shorter path
    /// comes first, and paths of equal length keep their order.
    pub fn rank(&self, paths: Vec<String>) -> Vec<String> {
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut char_buffer = Vec::new();

        let mut path_matches = Vec::new();
        for path in paths {
            let Some(path_score) = self.score(&path, &mut matcher, &mut char_buffer) else {
                continue;
            };
            // The file name is scored again on its own, so a match within it counts twice.
            let file_name = path.rsplit('/').next().unwrap_or_default();
            let file_name_score = self.score(file_name, &mut matcher, &mut char_buffer);
            path_matches.push(PathMatch {
                is_exact: self.is_exact_match(&path),
                score: path_score + file_name_score.unwrap_or(0),
                path,
            });
        }

        path_matches.sort_by_key(|path_match| {
            (
                Reverse(path_match.is_exact),
                Reverse(path_match.score),
                path_match.path.len(),
            )
        });
        path_matches
            .into_iter()
            .map(|path_match| path_match.path)
            .collect()
    }

    /// Returns the sum of the words' scores in `text`, or `None` if any word does not match.
    fn score(&self, text: &str, matcher: &mut Matcher, char_buffer: &mut Vec<char>) -> Option<u32> {
        let folded_text = fold_case_and_accents(text);
        let haystack = Utf32Str::new(&folded_text, char_buffer);

        let mut total = 0;
        for word in &self.words {
            let word_score = word.score(haystack, matcher)?;
            total += u32::from(word_score);
        }
        Some(total)
    }

    /// Returns whether the last word spells out the final components of `path`, with or without the
    /// extension. For example, `inode.c` and `ext4/inode` are exact matches for `fs/ext4/inode.c`.
    fn is_exact_match(&self, path: &str) -> bool {
        if self.ends_with_last_word(path) {
            return true;
        }
        match path.rsplit_once('.') {
            Some((without_extension, _)) => self.ends_with_last_word(without_extension),
            None => false,
        }
    }

    /// Returns whether `path` ends with the last word, and the word begins a path component.
    fn ends_with_last_word(&self, path: &str) -> bool {
        let Some(suffix_start) = path.len().checked_sub(self.last_word.len()) else {
            // The path is shorter than the word.
            return false;
        };
        let Some((prefix, suffix)) = path.split_at_checked(suffix_start) else {
            // The suffix would start inside a character.
            return false;
        };
        let begins_component = prefix.is_empty() || prefix.ends_with('/');
        begins_component && suffix.to_lowercase() == self.last_word
    }
}

fn compile_word(word: &str) -> Atom {
    let escape_whitespace = false;
    Atom::new(
        &fold_case_and_accents(word),
        CaseMatching::Ignore,
        Normalization::Never,
        AtomKind::Fuzzy,
        escape_whitespace,
    )
}

/// Converts non-ASCII text to lower case and removes its accents. ASCII text is returned as it is,
/// since the matcher ignores its case.
///
/// The matcher could do this itself, with `Normalization::Smart`, but it treats letters such as `µ`
/// differently in the pattern and in the path.
fn fold_case_and_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    // NFD splits each accent from its letter, and NFC joins the remaining marks up again.
    let without_accents = text.nfd().filter(|&c| !is_combining_accent(c)).nfc();
    without_accents.map(fold_letter).collect()
}

/// Converts a letter to lower case, and a variant of an ASCII letter to that letter: `Ø` to `o`.
fn fold_letter(letter: char) -> char {
    // `normalize` knows some letters only in lower case, such as `ƴ`.
    let plain_letter = normalize(to_lower_case(letter));
    // It may also return a capital, such as `R` for `ʁ`.
    to_lower_case(plain_letter)
}

/// Returns whether `c` is in the Unicode block "Combining Diacritical Marks".
fn is_combining_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(pattern: &str, paths: &[&str]) -> Vec<String> {
        let owned_paths: Vec<String> = paths.iter().map(|&path| path.to_owned()).collect();
        FuzzyName::new(pattern).unwrap().rank(owned_paths)
    }

    /// Returns a random string of at least one and at most `max_pieces` pieces.
    fn random_text(rng: &mut fastrand::Rng, max_pieces: usize) -> String {
        let pieces = [
            "a", "B", "/", ".", "_", "1", "é", "É", "e\u{301}", "İ", "ß", "ẞ", "ǅ", "Σ", "ς", "語",
            "\\", "😀", "\r\n",
        ];
        let piece_count = rng.usize(1..=max_pieces);
        let mut text = String::new();
        for _ in 0..piece_count {
            text.push_str(pieces[rng.usize(..pieces.len())]);
        }
        text
    }

    #[test]
    fn the_best_match_comes_first() {
        for (pattern, best, worse) in [
            ("cart", "a/long/way/down/Cart.py", "carts.py"),
            ("cart", "src/deep/shopping_cart.py", "cart/a.py"),
            ("ext4/inode", "linux/fs/ext4/inode.c", "ext4/inode_t.c"),
            ("UserService", "app/user_service.rb", "users/verify/ice.rb"),
            ("test cart", "tests/cart.py", "cart_tester.py"),
            ("./src/main.rs", "src/main.rs", "a/src/main.rs"),
            ("ガイド", "カ\u{3099}イト\u{3099}.md", "カイト.md"),
            ("cafe", "docs/café.md", "cache_file.md"),
        ] {
            assert_eq!(rank(pattern, &[worse, best])[0], best, "{pattern}");
        }
    }

    #[test]
    fn only_a_star_and_a_space_are_special() {
        let paths = ["src/$id.tsx", "src/a.rs", "b.rs", "!c"];
        assert_eq!(rank("src/**/*.rs", &paths), ["src/a.rs"]);
        assert_eq!(rank("$id", &paths), ["src/$id.tsx"]);
        assert_eq!(rank("!c", &paths), ["!c"]);
        assert_eq!(rank("*", &paths).len(), paths.len());
    }

    #[test]
    fn a_path_matches_itself_whatever_its_characters() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let path = random_text(&mut rng, 11);

            // An unrelated pattern may or may not match, but it must not cause a panic.
            let unrelated_pattern = random_text(&mut rng, 3);
            rank(&unrelated_pattern, &[&path]);

            let prefixed_path = format!("x{path}");
            assert_eq!(rank(&prefixed_path, &[&prefixed_path]).len(), 1, "{path:?}");
        }
    }
}
