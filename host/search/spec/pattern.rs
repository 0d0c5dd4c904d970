//! What is searched for.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use regex_syntax::ast::{self, Ast, ClassSetItem};

use super::{Input, LineEnd};
use crate::error::problem;
use crate::sandbox::SearchQuery;

#[derive(Default)]
pub struct Pattern {
    /// A line matches if any of these does.
    pub alternatives: Vec<String>,
    pub case: Case,
    pub is_fixed: bool,
    pub boundary: Option<Boundary>,
    /// The lines that do not match are the results.
    pub is_inverted: bool,
    pub spans_lines: bool,
    /// Counts only with `spans_lines`.
    pub dot_matches_line_end: bool,
    /// Classes and case folding know only ASCII, and `.` matches any one byte.
    pub is_about_bytes: bool,
    pub max_regex_bytes: Option<usize>,
    pub max_cache_bytes: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Case {
    #[default]
    Heeded,
    Ignored,
    /// Ignored unless the pattern has a capital.
    Smart,
}

/// What a match must be the whole of.
#[derive(Clone, Copy, PartialEq)]
pub enum Boundary {
    Word,
    Line,
}

impl Pattern {
    pub fn matcher(&self, input: &Input) -> Result<RegexMatcher, grep_regex::Error> {
        let mut builder = RegexMatcherBuilder::new();
        builder
            .multi_line(true)
            .unicode(!self.is_about_bytes)
            .case_insensitive(self.ignores_case());
        builder
            .fixed_strings(self.is_fixed)
            .ban_byte((!input.takes_nul_as_text()).then_some(0));
        builder
            .word(self.boundary == Some(Boundary::Word))
            .whole_line(self.boundary == Some(Boundary::Line));
        builder.crlf(input.line_end == LineEnd::CrLf);
        match input.line_end {
            _ if self.spans_lines => builder
                .line_terminator(None)
                .dot_matches_new_line(self.dot_matches_line_end),
            LineEnd::CrLf => &mut builder,
            one_byte => builder.line_terminator(Some(one_byte.terminator().as_byte())),
        };
        if let Some(bytes) = self.max_regex_bytes {
            builder.size_limit(bytes);
        }
        if let Some(bytes) = self.max_cache_bytes {
            builder.dfa_size_limit(bytes);
        }
        builder.build_many(&self.alternatives)
    }

    /// An error of `matcher`, on one line and with a remedy.
    pub fn explain(&self, error: &grep_regex::Error) -> anyhow::Error {
        let error = error.to_string();
        let cause = error
            .rsplit_once("\nerror: ")
            .map_or(&*error, |(_, cause)| cause);
        problem(
            format!("invalid regex {}: {cause}", self.alternatives.join(" or ")),
            "write a Rust regex that matches within a line (or add -U), or search for plain text with -F",
        )
    }

    /// The query for a provider. Its regex matches at least every line that `matcher` does.
    pub fn query(&self, limit: u32) -> SearchQuery {
        let case = if self.ignores_case() { "(?i)" } else { "" };
        let bytes = if self.is_about_bytes { "(?-u)" } else { "" };
        SearchQuery {
            text: self.alternatives.join(" "),
            regex: format!("{case}{bytes}{}", self.regex()),
            limit,
            folders: Vec::new(),
        }
    }

    fn regex(&self) -> String {
        let as_regex = |text: &String| {
            if self.is_fixed {
                regex::escape(text)
            } else {
                text.clone()
            }
        };
        match &self.alternatives[..] {
            [only] => as_regex(only),
            several => several
                .iter()
                .map(|text| format!("(?:{})", as_regex(text)))
                .collect::<Vec<_>>()
                .join("|"),
        }
    }

    /// Whether case is ignored. The index and the matcher must agree on this, since ignoring case can
    /// make a negated class match less.
    fn ignores_case(&self) -> bool {
        let parsed = || {
            ast::parse::Parser::new()
                .parse(&format!("(?:{})", self.regex()))
                .ok()
        };
        let literals = || ast::visit(&parsed()?, Literals::default()).ok();
        let is_lower_case = |literals: Vec<char>| {
            !literals.is_empty() && !literals.into_iter().any(char::is_uppercase)
        };
        self.case == Case::Ignored
            || (self.case == Case::Smart && literals().is_some_and(is_lower_case))
    }
}

/// Collects the characters that a regex spells out, which is what smart case goes by.
#[derive(Default)]
struct Literals(Vec<char>);

impl ast::Visitor for Literals {
    type Output = Vec<char>;
    type Err = std::convert::Infallible;

    fn finish(self) -> Result<Vec<char>, Self::Err> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), Self::Err> {
        if let Ast::Literal(literal) = ast {
            self.0.push(literal.c);
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Literal(literal) => self.0.push(literal.c),
            ClassSetItem::Range(range) => self.0.extend([range.start.c, range.end.c]),
            _ => {}
        }
        Ok(())
    }
}
