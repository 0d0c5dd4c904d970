//! A regex matcher that compiles Unicode's `\w` only once a match needs it.
//!
//! That class takes longer to compile than the rest of a search through an index takes. So the first
//! regex is an *approximation*, whose `\w` accepts every character beyond ASCII. It finds every match of
//! the exact regex, and a match of it that is all ASCII is the exact regex's match too.

use std::sync::{Arc, OnceLock};

use grep_matcher::{ByteSet, LineMatchKind, LineTerminator, Match, Matcher};
use grep_regex::{Error, RegexCaptures, RegexMatcher, RegexMatcherBuilder};
use regex_syntax::ast::{self, Ast, ClassPerlKind, RepetitionKind};

/// An ASCII word character, or any character of several bytes.
const APPROXIMATE_WORD_CLASS: &str = r"(?-u:\w|[\xc2-\xf4][\x80-\xbf]+)";
/// More classes could make the exact regex exceed its size limit, which must be reported before any result.
const MAX_WORD_CLASSES: usize = 16;

/// Each thread needs its own clone, since a regex fills a cache as it runs.
#[derive(Clone)]
pub struct PatternMatcher {
    /// The approximation if `deferred` is set, and otherwise the exact regex.
    first: RegexMatcher,
    deferred: Option<DeferredMatcher>,
}

/// The exact regex, which is compiled when it is first needed.
#[derive(Clone)]
struct DeferredMatcher {
    builder: RegexMatcherBuilder,
    patterns: Vec<String>,
    shared: Arc<OnceLock<Result<RegexMatcher, Error>>>,
    own_copy: OnceLock<Result<RegexMatcher, Error>>,
}

impl DeferredMatcher {
    fn get(&self) -> Result<&RegexMatcher, Error> {
        let compile = || self.builder.build_many(&self.patterns);
        let result = self
            .own_copy
            .get_or_init(|| self.shared.get_or_init(compile).clone());
        result.as_ref().map_err(Error::clone)
    }
}

impl PatternMatcher {
    pub fn exact(builder: &RegexMatcherBuilder, patterns: &[String]) -> Result<Self, Error> {
        Ok(Self {
            first: builder.build_many(patterns)?,
            deferred: None,
        })
    }

    /// Finds the same matches as `exact`. The patterns must be regexes whose matches have no `\n`.
    pub fn deferring(builder: &RegexMatcherBuilder, patterns: &[String]) -> Result<Self, Error> {
        let Some(approximations) = approximate(patterns) else {
            return Self::exact(builder, patterns);
        };
        // An error must quote the user's own patterns.
        let Ok(first) = builder.build_many(&approximations) else {
            return Self::exact(builder, patterns);
        };
        let deferred = DeferredMatcher {
            builder: builder.clone(),
            patterns: patterns.to_vec(),
            shared: Arc::default(),
            own_copy: OnceLock::new(),
        };
        Ok(Self {
            first,
            deferred: Some(deferred),
        })
    }

    /// Returns what `search` finds with the exact regex. `is_ascii` tells whether a match is all ASCII.
    fn search<T>(
        &self,
        search: impl Fn(&RegexMatcher) -> Option<T>,
        is_ascii: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, Error> {
        let Some(deferred) = &self.deferred else {
            return Ok(search(&self.first));
        };
        let is_compiled = deferred.own_copy.get().is_some();
        if !is_compiled {
            let found = search(&self.first);
            if found.as_ref().is_none_or(is_ascii) {
                return Ok(found);
            }
        }
        Ok(search(deferred.get()?))
    }
}

// The methods of a `RegexMatcher` cannot fail, so no error is lost by `ok`.
impl Matcher for PatternMatcher {
    type Captures = RegexCaptures;
    type Error = Error;

    fn find_at(&self, haystack: &[u8], at: usize) -> Result<Option<Match>, Error> {
        self.search(
            |matcher| matcher.find_at(haystack, at).ok()?,
            |found| haystack[*found].is_ascii(),
        )
    }

    fn shortest_match_at(&self, haystack: &[u8], at: usize) -> Result<Option<usize>, Error> {
        self.search(
            |matcher| matcher.shortest_match_at(haystack, at).ok()?,
            |&end| is_line_ascii_up_to(haystack, end),
        )
    }

    fn find_candidate_line(&self, haystack: &[u8]) -> Result<Option<LineMatchKind>, Error> {
        self.search(
            |matcher| matcher.find_candidate_line(haystack).ok()?,
            |found| match *found {
                LineMatchKind::Confirmed(end) => is_line_ascii_up_to(haystack, end),
                // The searcher checks a candidate's line itself.
                LineMatchKind::Candidate(_) => true,
            },
        )
    }

    fn new_captures(&self) -> Result<RegexCaptures, Error> {
        // Both regexes have the same groups.
        Ok(self.first.new_captures().expect("it cannot fail"))
    }

    fn captures_at(
        &self,
        haystack: &[u8],
        at: usize,
        captures: &mut RegexCaptures,
    ) -> Result<bool, Error> {
        let exact = match &self.deferred {
            Some(deferred) => deferred.get()?,
            None => &self.first,
        };
        Ok(exact.captures_at(haystack, at, captures) == Ok(true))
    }

    fn capture_count(&self) -> usize {
        self.first.capture_count()
    }

    fn capture_index(&self, name: &str) -> Option<usize> {
        self.first.capture_index(name)
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        self.first.non_matching_bytes()
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.first.line_terminator()
    }
}

fn is_line_ascii_up_to(haystack: &[u8], end: usize) -> bool {
    let line_start = memchr::memrchr(b'\n', &haystack[..end]).unwrap_or(0);
    haystack[line_start..end].is_ascii()
}

/// Replaces each `\w` outside brackets. Returns `None` if there is none, or if a pattern may be invalid.
fn approximate(patterns: &[String]) -> Option<Vec<String>> {
    let mut approximations = Vec::new();
    let mut class_count = 0;
    for pattern in patterns {
        if !pattern.contains(r"\w") {
            approximations.push(pattern.clone());
            continue;
        }
        let syntax_tree = ast::parse::Parser::new().parse(pattern).ok()?;
        let spans = ast::visit(&syntax_tree, WordClassFinder::default()).ok()?;
        class_count += spans.len();

        let mut approximation = pattern.clone();
        for span in spans.iter().rev() {
            approximation.replace_range(span.start.offset..span.end.offset, APPROXIMATE_WORD_CLASS);
        }
        approximations.push(approximation);
    }
    if class_count == 0 || class_count > MAX_WORD_CLASSES {
        return None;
    }
    Some(approximations)
}

/// Finds each `\w` outside brackets, in order.
#[derive(Default)]
struct WordClassFinder {
    spans: Vec<ast::Span>,
}

/// A repetition such as `{100}` copies its classes, and so could exceed `MAX_WORD_CLASSES`.
struct CountedRepetition;

impl ast::Visitor for WordClassFinder {
    type Output = Vec<ast::Span>;
    type Err = CountedRepetition;

    fn finish(self) -> Result<Self::Output, Self::Err> {
        Ok(self.spans)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        match node {
            Ast::ClassPerl(class) if class.kind == ClassPerlKind::Word && !class.negated => {
                self.spans.push(class.span);
            }
            Ast::Repetition(repetition) => {
                if let RepetitionKind::Range(_) = repetition.op.kind {
                    return Err(CountedRepetition);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use grep_searcher::Searcher;
    use grep_searcher::sinks::Bytes;

    use super::*;
    use crate::testing::seeds;

    fn builder() -> RegexMatcherBuilder {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).line_terminator(Some(b'\n'));
        builder
    }

    /// Returns the number of each matching line, and then every match.
    fn results(matcher: &PatternMatcher, text: &[u8]) -> (Vec<u64>, Vec<Match>) {
        let mut line_numbers = Vec::new();
        let sink = Bytes(|number, _line| {
            line_numbers.push(number);
            Ok(true)
        });
        let mut searcher = Searcher::new();
        searcher.search_slice(matcher.clone(), text, sink).unwrap();

        let mut matches = Vec::new();
        let collect = |found| {
            matches.push(found);
            true
        };
        matcher.clone().find_iter(text, collect).unwrap();
        (line_numbers, matches)
    }

    #[test]
    fn the_exact_regex_is_compiled_only_for_a_match_beyond_ascii() {
        let matcher = PatternMatcher::deferring(&builder(), &[r"get\w+".into()]).unwrap();
        let exact = &matcher.deferred.as_ref().unwrap().shared;
        assert_eq!(results(&matcher, "é\ngetSize".as_bytes()).0, [2]);
        assert!(exact.get().is_none());
        assert_eq!(results(&matcher, "get→\ngeté".as_bytes()).0, [2]);
        assert!(exact.get().is_some());
    }

    #[test]
    fn deferring_changes_no_result() {
        let atoms: Vec<&str> = r"\w \w+ \w* \w*? (\w|→) [\w] \\w a ab é ^ $ \b . (?i) (?-u:\w) |"
            .split(' ')
            .collect();
        let pieces: [&[u8]; 9] = [
            b"a",
            b"ab",
            b"\\w",
            b" ",
            b"\n",
            b"\xc3",
            "é".as_bytes(),
            "→".as_bytes(),
            "字".as_bytes(),
        ];
        for seed in seeds(25) {
            let mut random = Rng::with_seed(seed);
            let mut pattern = String::new();
            for _ in 0..random.usize(..4) {
                pattern += random.choice(&atoms).unwrap();
            }
            pattern += random.choice(&atoms[..5]).unwrap();
            let patterns = [pattern];
            let exact = PatternMatcher::exact(&builder(), &patterns).unwrap();
            let deferring = PatternMatcher::deferring(&builder(), &patterns).unwrap();
            for _ in 0..40 {
                let mut text = Vec::new();
                for _ in 0..random.usize(..10) {
                    text.extend(random.choice(pieces).unwrap());
                }
                let expected = results(&exact, &text);
                assert_eq!(
                    results(&deferring, &text),
                    expected,
                    "{patterns:?} {text:?}"
                );
            }
        }
    }
}
