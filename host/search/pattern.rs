//! What is searched for.

use anyhow::Result;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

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
        builder.case_insensitive(self.ignore_case).case_smart(self.smart_case);
        builder.fixed_strings(self.fixed).word(self.word).build_many(&self.alternatives).map_err(|error| {
            let error = error.to_string();
            let cause = error.rsplit_once("\nerror: ").map_or(&*error, |(_, cause)| cause);
            problem(
                format!("invalid regex {}: {cause}", self.alternatives.join(" or ")),
                "write a Rust regex that matches within a line, or search for plain text with -F",
            )
        })
    }

    /// Its regex matches at least what `matcher` does.
    pub fn query(&self, limit: u32) -> Query {
        let as_regex = |text: &String| if self.fixed { regex::escape(text) } else { text.clone() };
        let regex = match &self.alternatives[..] {
            [only] => as_regex(only),
            several => several.iter().map(|text| format!("(?:{})", as_regex(text))).collect::<Vec<_>>().join("|"),
        };
        let flags = if self.ignore_case || self.smart_case { "(?i)" } else { "" };
        Query { text: self.alternatives.join(" "), regex: format!("{flags}{regex}"), limit }
    }
}
