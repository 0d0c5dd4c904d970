//! The patterns of a search, and how they become a regex matcher and a query for a provider.

use grep_regex::RegexMatcherBuilder;
use regex_syntax::ast::{self, Ast, ClassSetItem};

use super::{InputOptions, LineEnd, PatternMatcher};
use crate::error::problem;
use crate::sandbox::SearchQuery;

/// The patterns to search for, and the options for matching them.
#[derive(Default)]
pub struct PatternOptions {
    /// The patterns. A line matches if any of them matches.
    pub alternatives: Vec<String>,
    pub case: CaseMode,
    /// `--fixed-strings`: the patterns are plain text, not regexes.
    pub fixed_strings: bool,
    /// `None` means that a match may start and end anywhere.
    pub boundary: Option<Boundary>,
    /// `--invert-match`: the results are the lines that do not match.
    pub invert_match: bool,
    /// `--multiline`: a match may span lines.
    pub multiline: bool,
    /// `--multiline-dotall`: `.` matches a line break. This has no effect without `multiline`.
    pub multiline_dotall: bool,
    /// `--no-unicode`: classes and case folding cover only ASCII, and `.` matches one byte.
    pub no_unicode: bool,
    /// `--regex-size-limit`: the most bytes for the compiled regex.
    pub regex_size_limit: Option<usize>,
    /// `--dfa-size-limit`: the most bytes for the regex's cache.
    pub dfa_size_limit: Option<usize>,
}

/// Whether upper and lower case match each other.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum CaseMode {
    /// `--case-sensitive`.
    #[default]
    Sensitive,
    /// `--ignore-case`.
    Insensitive,
    /// `--smart-case`: insensitive if the patterns have literal characters, and none of those is
    /// uppercase.
    Smart,
}

/// Where a match must start and end.
#[derive(Clone, Copy, PartialEq)]
pub enum Boundary {
    /// `--word-regexp`: a match must be a whole word.
    Word,
    /// `--line-regexp`: a match must be a whole line.
    Line,
}

impl PatternOptions {
    /// Compiles the patterns into one matcher.
    pub fn build_matcher(&self, input: &InputOptions) -> Result<PatternMatcher, grep_regex::Error> {
        let banned_byte = if input.treats_nul_as_text() {
            None
        } else {
            // A NUL marks a file as binary and can never match, so a pattern with one is an error.
            Some(b'\0')
        };

        let mut builder = RegexMatcherBuilder::new();
        // `multi_line` is not `--multiline`. It makes `^` and `$` match at the ends of each line.
        builder
            .multi_line(true)
            .unicode(!self.no_unicode)
            .case_insensitive(self.is_case_insensitive())
            .fixed_strings(self.fixed_strings)
            .ban_byte(banned_byte)
            .word(self.boundary == Some(Boundary::Word))
            .whole_line(self.boundary == Some(Boundary::Line))
            .crlf(input.line_end == LineEnd::CrLf);

        if self.multiline {
            // A match never contains the line terminator, so there must be none.
            builder.line_terminator(None);
            builder.dot_matches_new_line(self.multiline_dotall);
        } else if input.line_end != LineEnd::CrLf {
            // CRLF is left out because `crlf` above has set that terminator already.
            let terminator = input.line_end.terminator().as_byte();
            builder.line_terminator(Some(terminator));
        }

        if let Some(bytes) = self.regex_size_limit {
            builder.size_limit(bytes);
        }
        if let Some(bytes) = self.dfa_size_limit {
            builder.dfa_size_limit(bytes);
        }

        let has_unicode_classes = !self.fixed_strings && !self.no_unicode;
        let matches_within_lines = !self.multiline && input.line_end != LineEnd::Nul;
        if has_unicode_classes && matches_within_lines && self.regex_size_limit.is_none() {
            return PatternMatcher::deferring(&builder, &self.alternatives);
        }
        PatternMatcher::exact(&builder, &self.alternatives)
    }

    /// Converts an error of `build_matcher` into an error with a one-line message and a remedy.
    pub fn explain_regex_error(&self, error: &grep_regex::Error) -> anyhow::Error {
        // A syntax error quotes the regex over several lines, and gives the cause on the last line.
        let full_message = error.to_string();
        let cause = match full_message.rsplit_once("\nerror: ") {
            Some((_, cause)) => cause,
            None => full_message.as_str(),
        };
        problem(
            format!("invalid regex {}: {cause}", self.alternatives.join(" or ")),
            "write a Rust regex that matches within a line (or add -U), \
             or search for plain text with -F",
        )
    }

    /// Returns a query that asks a provider to search the whole project, for at most `limit` ranked
    /// hits. The query's regex ignores `boundary`, so it may match more lines than `build_matcher`.
    pub fn provider_query(&self, limit: u32) -> SearchQuery {
        let mut regex = String::new();
        if self.is_case_insensitive() {
            regex.push_str("(?i)");
        }
        if self.no_unicode {
            regex.push_str("(?-u)");
        }
        regex.push_str(&self.combined_regex());

        SearchQuery {
            text: self.alternatives.join(" "),
            regex,
            limit,
            folders: Vec::new(),
        }
    }

    /// Returns one regex that matches any of the patterns.
    fn combined_regex(&self) -> String {
        if let [pattern] = self.alternatives.as_slice() {
            return self.pattern_to_regex(pattern);
        }
        let groups: Vec<String> = self
            .alternatives
            .iter()
            .map(|pattern| format!("(?:{})", self.pattern_to_regex(pattern)))
            .collect();
        groups.join("|")
    }

    fn pattern_to_regex(&self, pattern: &str) -> String {
        if self.fixed_strings {
            regex::escape(pattern)
        } else {
            pattern.to_owned()
        }
    }

    /// Returns whether the search ignores case, after resolving `CaseMode::Smart`.
    ///
    /// The provider's query uses this too. Always ignoring case there would not just find more
    /// lines, but also miss some: `[^a]` matches `A`, and `(?i)[^a]` does not.
    fn is_case_insensitive(&self) -> bool {
        match self.case {
            CaseMode::Sensitive => false,
            CaseMode::Insensitive => true,
            CaseMode::Smart => {
                let literals = literal_characters(&self.combined_regex());
                let has_uppercase = literals.iter().any(|literal| literal.is_uppercase());
                !literals.is_empty() && !has_uppercase
            }
        }
    }
}

/// Returns the literal characters in a regex: `a` for `a\W`, where the `W` only names a class.
/// The result is empty if the regex is invalid.
fn literal_characters(regex: &str) -> Vec<char> {
    // The matcher wraps each pattern in a group, which makes even `a)(b` valid. Do the same here.
    let group = format!("(?:{regex})");
    let Ok(syntax_tree) = ast::parse::Parser::new().parse(&group) else {
        return Vec::new();
    };
    // `LiteralCollector` cannot fail.
    ast::visit(&syntax_tree, LiteralCollector::default()).unwrap_or_default()
}

/// Collects the literal characters in a regex's syntax tree, including those in `[...]` classes.
#[derive(Default)]
struct LiteralCollector {
    literals: Vec<char>,
}

impl ast::Visitor for LiteralCollector {
    type Output = Vec<char>;
    type Err = std::convert::Infallible;

    fn finish(self) -> Result<Vec<char>, Self::Err> {
        Ok(self.literals)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        if let Ast::Literal(literal) = node {
            self.literals.push(literal.c);
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Literal(literal) => self.literals.push(literal.c),
            ClassSetItem::Range(range) => self.literals.extend([range.start.c, range.end.c]),
            _ => {}
        }
        Ok(())
    }
}
