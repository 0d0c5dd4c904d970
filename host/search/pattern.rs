//! What is searched for.

use anyhow::Result;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use regex_syntax::ast::{self, Ast, ClassSetItem};

use crate::error::problem;
use crate::sandbox::Query;

#[derive(Default)]
pub struct Pattern {
    /// A line matches if any of these does.
    pub alternatives: Vec<String>,
    pub ignore_case: bool,
    pub smart_case: bool,
    pub fixed: bool,
    pub word: bool,
}

impl Pattern {
    pub fn matcher(&self) -> Result<RegexMatcher> {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).line_terminator(Some(b'\n')).ban_byte(Some(0));
        builder.case_insensitive(self.ignores_case());
        builder.fixed_strings(self.fixed).word(self.word).build_many(&self.alternatives).map_err(|error| {
            let error = error.to_string();
            let cause = error.rsplit_once("\nerror: ").map_or(&*error, |(_, cause)| cause);
            problem(
                format!("invalid regex {}: {cause}", self.alternatives.join(" or ")),
                "write a Rust regex that matches within a line, or search for plain text with -F",
            )
        })
    }

    /// The query for a provider. Its regex matches at least every line that `matcher` does.
    pub fn query(&self, limit: u32) -> Query {
        let flags = if self.ignores_case() { "(?i)" } else { "" };
        Query { text: self.alternatives.join(" "), regex: format!("{flags}{}", self.regex()), limit }
    }

    fn regex(&self) -> String {
        let as_regex = |text: &String| if self.fixed { regex::escape(text) } else { text.clone() };
        match &self.alternatives[..] {
            [only] => as_regex(only),
            several => several.iter().map(|text| format!("(?:{})", as_regex(text))).collect::<Vec<_>>().join("|"),
        }
    }

    /// Whether case is ignored. The index and the matcher must agree on this, since ignoring case can
    /// make a negated class match less.
    fn ignores_case(&self) -> bool {
        let literals = || ast::visit(&ast::parse::Parser::new().parse(&self.regex()).ok()?, Literals::default()).ok();
        let is_lower_case = |literals: Vec<char>| !literals.is_empty() && !literals.into_iter().any(char::is_uppercase);
        self.ignore_case || (self.smart_case && literals().is_some_and(is_lower_case))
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
