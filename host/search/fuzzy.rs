//! Orders paths by how well they fit a loosely typed name.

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

/// Takes off case and accents. The matcher's own way differs between pattern and path for letters such as `µ`.
fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let letters = text
        .nfd()
        .filter(|c| !matches!(c, '\u{300}'..='\u{36f}'))
        .nfc();
    letters
        .map(|c| to_lower_case(normalize(to_lower_case(c))))
        .collect()
}

pub struct FuzzyName {
    words: Vec<Atom>,
    /// The last word, in small letters.
    last_word: String,
}

impl FuzzyName {
    /// Each word must fit, in any order. `*` divides words too, so a glob finds roughly what it would match.
    pub fn new(text: &str) -> Result<Self> {
        if text.chars().count() > MAX_PATTERN_CHARACTERS {
            return Err(problem(
                format!("the pattern is over {MAX_PATTERN_CHARACTERS} characters"),
                "shorten it",
            ));
        }
        let words = text
            .trim_start_matches("./")
            .replace("**/", " ")
            .replace('*', " ");
        let atom = |word| {
            Atom::new(
                &plain(word),
                CaseMatching::Ignore,
                Normalization::Never,
                AtomKind::Fuzzy,
                false,
            )
        };
        Ok(Self {
            words: words.split_whitespace().map(atom).collect(),
            last_word: words
                .split_whitespace()
                .next_back()
                .unwrap_or_default()
                .to_lowercase(),
        })
    }

    /// The paths that fit, best first. Among equals the shorter comes first, and then the order is kept.
    pub fn rank(&self, paths: Vec<String>) -> Vec<String> {
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let mut score = |text: &str| {
            let text = plain(text);
            let text = Utf32Str::new(&text, &mut buffer);
            self.words
                .iter()
                .map(|word| word.score(text, &mut matcher).map(u32::from))
                .sum::<Option<u32>>()
        };
        let mut found = Vec::from_iter(paths.into_iter().filter_map(|path| {
            // A fit within the file's own name counts twice.
            let total = score(&path)? + score(path.rsplit('/').next()?).unwrap_or(0);
            Some((
                Reverse((self.names_exactly(&path), total)),
                path.len(),
                path,
            ))
        }));
        found.sort_by_key(|&(fit, length, _)| (fit, length));
        found.into_iter().map(|(.., path)| path).collect()
    }

    /// Whether the last word is the end of the path from some folder on, with or without the extension.
    fn names_exactly(&self, path: &str) -> bool {
        let ends_with_word = |text: &str| {
            let parts = text
                .len()
                .checked_sub(self.last_word.len())
                .and_then(|start| text.split_at_checked(start));
            parts.is_some_and(|(before, end)| {
                (before.is_empty() || before.ends_with('/')) && end.to_lowercase() == self.last_word
            })
        };
        ends_with_word(path)
            || path
                .rsplit_once('.')
                .is_some_and(|(stem, _)| ends_with_word(stem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(pattern: &str, paths: &[&str]) -> Vec<String> {
        FuzzyName::new(pattern)
            .unwrap()
            .rank(paths.iter().map(|&path| path.into()).collect())
    }

    #[test]
    fn the_file_that_was_meant_comes_first() {
        for (pattern, best, other) in [
            ("cart", "a/long/way/down/Cart.py", "carts.py"),
            ("cart", "src/deep/shopping_cart.py", "cart/a.py"),
            ("ext4/inode", "linux/fs/ext4/inode.c", "ext4/inode_t.c"),
            ("UserService", "app/user_service.rb", "users/verify/ice.rb"),
            ("test cart", "tests/cart.py", "cart_tester.py"),
            ("./src/main.rs", "src/main.rs", "a/src/main.rs"),
            ("ガイド", "カ\u{3099}イト\u{3099}.md", "カイト.md"),
            ("cafe", "docs/café.md", "cache_file.md"),
        ] {
            assert_eq!(rank(pattern, &[other, best])[0], best, "{pattern}");
        }
    }

    #[test]
    fn only_a_star_and_a_space_are_special() {
        let paths = ["src/$id.tsx", "src/a.rs", "b.rs", "!c"];
        assert_eq!(rank("src/**/*.rs", &paths), ["src/a.rs"]);
        assert_eq!(
            [rank("$id", &paths), rank("!c", &paths)],
            [["src/$id.tsx"], ["!c"]]
        );
        assert_eq!(rank("*", &paths).len(), paths.len());
    }

    #[test]
    fn a_path_is_found_by_itself_whatever_its_characters() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [
            "a", "B", "/", ".", "_", "1", "é", "É", "e\u{301}", "İ", "ß", "ẞ", "ǅ", "Σ", "ς", "語",
            "\\", "😀", "\r\n",
        ];
        let mut text = |most| {
            String::from_iter(
                (0..random.usize(1..most)).map(|_| pieces[random.usize(..pieces.len())]),
            )
        };
        for _ in 0..3000 {
            let (path, other) = (text(12), text(4));
            rank(&other, &[&path]);
            assert_eq!(
                rank(&format!("x{path}"), &[&format!("x{path}")]).len(),
                1,
                "{path:?}"
            );
        }
    }
}
