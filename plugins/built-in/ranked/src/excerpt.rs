//! Chooses the few lines of a passage that show why the passage matches a question.
//!
//! A *passage* is a run of lines that is returned as one result. A *term* is a word, or a part of
//! one, in the form that is indexed: `parseHeaders` and "parsing a header" have terms in common.

use std::ops::Range;

use crate::outlines::{self, Symbol};
use crate::question::WeightedTerm;
use crate::terms::{self, Analyzer};
use crate::{definitions, passages};

const MAX_LINES: usize = 3;
/// A longer line is shortened to this many bytes.
const MAX_LINE_BYTES: usize = 160;
/// How much of a shortened line is shown before its first match.
const BYTES_BEFORE_MATCH: usize = 40;
/// The distance between the starts of the pieces in which `find_first_match` searches a word that
/// is not ASCII. A piece is twice this long, so a term that one piece cuts is whole in the next.
const PIECE_STEP_BYTES: usize = 40;
/// Multiplies the score of a line that defines a name, which says more than a line that uses one.
const DEFINITION_FACTOR: f32 = 1.5;
/// Multiplies a term's weight each time that a chosen line has the term, so that the next lines
/// show the question's other terms.
const REPEATED_TERM_FACTOR: f32 = 0.3;

/// The part of a passage that a result shows. Lines are numbered from 1.
pub struct Excerpt {
    /// The number of the passage's first line that is not blank.
    pub first_line: u32,
    /// The number of the passage's last line that is not blank.
    pub last_line: u32,
    /// The chosen lines, in the file's order.
    pub lines: Vec<ExcerptLine>,
    /// The name that the best line defines, or else the name of the definition around that line.
    pub container: Option<String>,
}

/// A chosen line, trimmed and shortened for display.
pub struct ExcerptLine {
    pub number: u32,
    pub text: String,
}

/// A line of the passage that is not blank, and so may be chosen.
struct CandidateLine<'a> {
    number: u32,
    /// The offset in the file at which `text` ends.
    end_offset: usize,
    /// The line without trailing whitespace.
    text: &'a [u8],
    /// The indices of the question's terms that occur in the line.
    term_indices: Vec<usize>,
}

impl Excerpt {
    /// Builds the excerpt of the passage that has the byte range `passage` in `file_text`. The
    /// `clue_line` counts as its best line. `symbols` is `None` if no language has parsed the file.
    pub fn new(
        file_text: &[u8],
        symbols: Option<&[Symbol]>,
        passage: Range<usize>,
        clue_line: Option<u32>,
        question_terms: &[WeightedTerm],
        analyzer: &mut Analyzer,
    ) -> Self {
        let candidates = candidate_lines(file_text, passage, question_terms, analyzer);
        // An all-blank passage has no candidates. It can only be the file's first, at line 1.
        let first_line = candidates.first().map_or(1, |line| line.number);
        let last_line = candidates.last().map_or(1, |line| line.number);

        let chosen = choose_lines(candidates, clue_line, question_terms);
        let container = match (chosen.first(), symbols) {
            (Some(best_line), Some(symbols)) => outlines::symbol_around(symbols, best_line.number)
                .map(|symbol| symbol.full_name.clone()),
            (Some(best_line), None) => guess_container_name(file_text, best_line),
            (None, _) => None,
        };

        let mut lines = Vec::new();
        for line in &chosen {
            lines.push(ExcerptLine {
                number: line.number,
                text: shorten_line(line.text, question_terms, analyzer),
            });
        }
        lines.sort_by_key(|line| line.number);

        Self {
            first_line,
            last_line,
            lines,
            container,
        }
    }
}

/// Returns the lines of the passage that are not blank.
fn candidate_lines<'a>(
    file_text: &'a [u8],
    passage: Range<usize>,
    question_terms: &[WeightedTerm],
    analyzer: &mut Analyzer,
) -> Vec<CandidateLine<'a>> {
    let lines_before = memchr::memchr_iter(b'\n', &file_text[..passage.start]).count();
    let passage_text = &file_text[passage.clone()];

    let mut candidates = Vec::new();
    for (line_index, line_range) in passages::line_ranges(passage_text).enumerate() {
        let start_offset = passage.start + line_range.start;
        let text = passage_text[line_range].trim_ascii_end();
        if text.is_empty() {
            continue;
        }
        candidates.push(CandidateLine {
            number: (lines_before + line_index + 1) as u32,
            end_offset: start_offset + text.len(),
            text,
            term_indices: matching_term_indices(text, question_terms, analyzer),
        });
    }
    candidates
}

/// Returns the indices of the `question_terms` that occur in `text`, without duplicates.
fn matching_term_indices(
    text: &[u8],
    question_terms: &[WeightedTerm],
    analyzer: &mut Analyzer,
) -> Vec<usize> {
    let mut indices = Vec::new();
    analyzer.for_each_term(text, |term, _kind| {
        if let Some(index) = question_terms.iter().position(|entry| entry.term == term)
            && !indices.contains(&index)
        {
            indices.push(index);
        }
    });
    indices
}

/// Returns up to `MAX_LINES` matching lines, best first. If no line matches, returns the first
/// line.
fn choose_lines<'a>(
    mut candidates: Vec<CandidateLine<'a>>,
    clue_line: Option<u32>,
    question_terms: &[WeightedTerm],
) -> Vec<CandidateLine<'a>> {
    let mut term_weights: Vec<f32> = question_terms.iter().map(|entry| entry.weight).collect();
    let mut chosen: Vec<_> = candidates
        .extract_if(.., |line| Some(line.number) == clue_line)
        .collect();
    while chosen.len() < MAX_LINES && !candidates.is_empty() {
        let mut best_index = 0;
        let mut best_score = 0.0;
        for (index, line) in candidates.iter().enumerate() {
            let score = line_score(line, &term_weights);
            if score > best_score {
                best_index = index;
                best_score = score;
            }
        }
        // A line with none of the terms is chosen only if the excerpt would otherwise be empty.
        if best_score == 0.0 && !chosen.is_empty() {
            break;
        }

        let best_line = candidates.remove(best_index);
        for &term_index in &best_line.term_indices {
            term_weights[term_index] *= REPEATED_TERM_FACTOR;
        }
        chosen.push(best_line);
    }
    chosen
}

/// Returns how well a line shows the question's terms, or 0 if the line has none of them.
fn line_score(line: &CandidateLine, term_weights: &[f32]) -> f32 {
    let score: f32 = line
        .term_indices
        .iter()
        .map(|&index| term_weights[index])
        .sum();
    if score > 0.0 && definitions::defined_name(line.text).is_some() {
        score * DEFINITION_FACTOR
    } else {
        score
    }
}

/// Returns the name that `best_line` defines, or else the name of the definition around that line.
/// The search goes upwards, through lines with less and less indentation.
fn guess_container_name(file_text: &[u8], best_line: &CandidateLine) -> Option<String> {
    let lines_upwards = file_text[..best_line.end_offset].rsplit(|&byte| byte == b'\n');
    // Only a line with less indentation than this can enclose `best_line`.
    let mut indent_limit = usize::MAX;
    for (lines_above, line) in lines_upwards.enumerate() {
        let indent = passages::indent_width(line);
        if indent >= indent_limit {
            continue;
        }
        if let Some(name) = definitions::defined_name(line) {
            return Some(String::from_utf8_lossy(name).into_owned());
        }

        let is_best_line = lines_above == 0;
        if is_best_line || has_meaningful_indent(line) {
            indent_limit = indent;
        }
        if indent_limit == 0 {
            break;
        }
    }
    None
}

/// Returns whether the line's indentation shows how deeply the line is nested. A brace or a comment
/// (no word at the start) and a label such as `out:` (no space) may stand further left than the
/// code around them.
fn has_meaningful_indent(line: &[u8]) -> bool {
    let first_byte = line.trim_ascii().first();
    let starts_with_word = first_byte.is_some_and(|&byte| terms::is_word_byte(byte));
    starts_with_word && line.contains(&b' ')
}

/// Returns at most `MAX_LINE_BYTES` of the trimmed line, with "…" at each cut. This is the start of
/// the line, unless the first match ends beyond that, and then it is the part around the match.
fn shorten_line(line: &[u8], question_terms: &[WeightedTerm], analyzer: &mut Analyzer) -> String {
    let line = line.trim_ascii();
    let start = match find_first_match(line, question_terms, analyzer) {
        Some(first_match) if first_match.end > MAX_LINE_BYTES => {
            first_match.start.saturating_sub(BYTES_BEFORE_MATCH)
        }
        _ => 0,
    };
    let end = line.len().min(start + MAX_LINE_BYTES);

    let decoded = String::from_utf8_lossy(&line[start..end]).replace('\r', " ");
    // A cut in the middle of a character leaves replacement characters at the ends, so trim them.
    let shown = decoded.trim_matches(char::REPLACEMENT_CHARACTER);
    let prefix = if start > 0 { "…" } else { "" };
    let suffix = if end < line.len() { "…" } else { "" };
    format!("{prefix}{shown}{suffix}")
}

/// Returns the byte range of the first word, or piece of a word, that has one of the terms.
fn find_first_match(
    line: &[u8],
    question_terms: &[WeightedTerm],
    analyzer: &mut Analyzer,
) -> Option<Range<usize>> {
    for word in terms::word_ranges(line) {
        // Text without spaces, such as Chinese, is one very long word. A word that is not ASCII is
        // therefore searched in overlapping pieces, and an ASCII word in one piece.
        let step = if line[word.clone()].is_ascii() {
            word.len()
        } else {
            PIECE_STEP_BYTES
        };
        for start in word.clone().step_by(step) {
            let end = word.end.min(start + 2 * step);
            if !matching_term_indices(&line[start..end], question_terms, analyzer).is_empty() {
                return Some(start..end);
            }
        }
    }
    None
}
