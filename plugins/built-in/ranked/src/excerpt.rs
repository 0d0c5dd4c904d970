//! Chooses the few lines of a passage that show why it was found.

use std::ops::Range;

use crate::terms::{self, Analyzer, Term};
use crate::{definitions, passages};

const MAX_LINES: usize = 3;
const MAX_LINE_BYTES: usize = 160;
/// How much of a long line is shown before its first match.
const LEAD_BYTES: usize = 40;
/// A line that defines a name says more than one that uses it.
const DEFINITION_FACTOR: f32 = 1.5;
/// A term counts this much on a line once another line shows it, so that the lines cover the question.
const REPEAT_FACTOR: f32 = 0.3;

pub struct Excerpt {
    /// The passage's first and last lines that are not blank, counted from 1.
    pub first_line: u32,
    pub last_line: u32,
    /// The chosen lines in their order, with their numbers.
    pub lines: Vec<(u32, String)>,
    /// The name that the best line defines, or else the one that it seems to lie in.
    pub container: Option<String>,
}

struct Line<'a> {
    number: u32,
    start: usize,
    text: &'a [u8],
    /// Positions among the question's terms.
    terms: Vec<usize>,
}

/// `wanted` are the question's terms, each with how much it tells.
pub fn of(
    text: &[u8],
    passage: Range<usize>,
    wanted: &[(Term, f32)],
    analyzer: &mut Analyzer,
) -> Excerpt {
    let lines_before = memchr::memchr_iter(b'\n', &text[..passage.start]).count() as u32;
    let mut lines = Vec::new();
    for (range, number) in passages::lines(&text[passage.clone()]).zip(lines_before + 1..) {
        let (start, line) = (
            passage.start + range.start,
            text[passage.clone()][range].trim_ascii_end(),
        );
        lines.extend((!line.is_empty()).then(|| Line {
            number,
            start,
            text: line,
            terms: matches(line, wanted, analyzer),
        }));
    }
    let [first_line, last_line] =
        [lines.first(), lines.last()].map(|line| line.map_or(1, |line| line.number));
    let chosen = choose(
        lines,
        wanted.iter().map(|(_, importance)| *importance).collect(),
    );
    let container = chosen
        .first()
        .and_then(|best| container(&text[..best.start + best.text.len()]));
    let mut lines = Vec::from_iter(
        chosen
            .iter()
            .map(|line| (line.number, shortened(line.text, wanted, analyzer))),
    );
    lines.sort();
    Excerpt {
        first_line,
        last_line,
        lines,
        container: container.map(|name| String::from_utf8_lossy(name).into()),
    }
}

fn matches(text: &[u8], wanted: &[(Term, f32)], analyzer: &mut Analyzer) -> Vec<usize> {
    let mut found = Vec::new();
    analyzer.for_each_term(text, |term, _| {
        let position = wanted.iter().position(|(known, _)| *known == term);
        found.extend(position.filter(|position| !found.contains(position)));
    });
    found
}

/// The best line comes first. If no line matches, that is the first one.
fn choose(mut lines: Vec<Line>, mut importance: Vec<f32>) -> Vec<Line> {
    let mut chosen = Vec::new();
    while chosen.len() < MAX_LINES {
        let worth = |line: &Line| match line.terms.iter().map(|&term| importance[term]).sum() {
            0.0 => 0.0,
            sum if definitions::name_in(line.text).is_some() => sum * DEFINITION_FACTOR,
            sum => sum,
        };
        let best = lines
            .iter()
            .map(worth)
            .enumerate()
            .min_by(|a, b| b.1.total_cmp(&a.1));
        let Some((best, _)) = best.filter(|(_, worth)| *worth > 0.0 || chosen.is_empty()) else {
            break;
        };
        lines[best]
            .terms
            .iter()
            .for_each(|&term| importance[term] *= REPEAT_FACTOR);
        chosen.push(lines.remove(best));
    }
    chosen
}

/// Goes up from the last line of `text` through ever less indented ones, to the first that defines a name.
fn container(text: &[u8]) -> Option<&[u8]> {
    let mut inner = usize::MAX;
    for line in text.rsplit(|&byte| byte == b'\n') {
        // Braces, comments and labels may stand further left than the code around them.
        let is_code = line
            .trim_ascii()
            .first()
            .is_some_and(|&byte| terms::is_in_word(byte));
        let name = (passages::indent(line) < inner)
            .then(|| definitions::name_in(line))
            .flatten();
        if name.is_some() {
            return name;
        }
        if inner == usize::MAX || (is_code && line.contains(&b' ')) {
            inner = inner.min(passages::indent(line));
        }
        if inner == 0 {
            break;
        }
    }
    None
}

/// The line without its indent or, if it is long, the part around its first match.
fn shortened(line: &[u8], wanted: &[(Term, f32)], analyzer: &mut Analyzer) -> String {
    let line = line.trim_ascii();
    // Text without spaces, such as Chinese, is one endless word, so it is tried in overlapping pieces.
    let mut pieces = terms::words(line).flat_map(|word| {
        let step = if line[word.clone()].is_ascii() {
            word.len()
        } else {
            LEAD_BYTES
        };
        word.clone()
            .step_by(step)
            .map(move |start| start..word.end.min(start + 2 * step))
    });
    let first_match =
        pieces.find(|word| !matches(&line[word.clone()], wanted, analyzer).is_empty());
    let start = first_match
        .filter(|word| word.end > MAX_LINE_BYTES)
        .map_or(0, |word| word.start.saturating_sub(LEAD_BYTES));
    let end = line.len().min(start + MAX_LINE_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let shown = String::from_utf8_lossy(&line[start..end]).replace('\r', " ");
    format!(
        "{}{}{}",
        dots(start > 0),
        shown.trim_matches('\u{fffd}'),
        dots(end < line.len())
    )
}
