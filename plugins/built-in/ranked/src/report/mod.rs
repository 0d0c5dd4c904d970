//! Splits a bug report into its parts: the title, prose, quoted code, error messages, stack traces, and
//! the template and the lists of versions that every report has.

pub mod frames;
mod traces;

use traces::TraceCollector;
pub use traces::{Trace, is_handler};

/// A text on one line is a plain question, unless it is longer than this or is a frame.
pub const MAX_PLAIN_QUESTION_BYTES: usize = 300;
/// A longer first line is a paragraph, and only its start counts as the title.
const MAX_TITLE_BYTES: usize = 200;
/// A report with less prose than this is little more than its stack trace.
const PROSE_WORDS_PER_FRAME: usize = 3;
/// A heading with more words may be the reporter's own.
const MAX_TEMPLATE_HEADING_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Title,
    Prose,
    /// A block of code or of output.
    Code,
    Error,
    Trace,
}

pub struct Report {
    /// The lines that say something about the subject, without their links.
    pub lines: Vec<(Part, String)>,
    pub traces: Vec<Trace>,
    /// The links to lines of source, such as `https://host/shop/blob/main/cart.py#L12`.
    pub source_links: Vec<String>,
    /// Whether it starts with a banner such as `=== CRASH REPORT`, so that a program wrote all of it.
    has_banner: bool,
}

impl Report {
    /// Returns `None` for a plain question.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_one_short_line = !text.contains('\n') && text.len() <= MAX_PLAIN_QUESTION_BYTES;
        if is_one_short_line && frames::parse(text, "").is_none() {
            return None;
        }

        let text = remove_markup(text);
        let lines: Vec<&str> = text.lines().map(without_quote_marks).collect();
        let mut report = Self {
            lines: Vec::new(),
            traces: Vec::new(),
            source_links: Vec::new(),
            has_banner: text.starts_with("=="),
        };
        let mut traces = TraceCollector::default();
        let mut is_in_fence = false;
        let mut position = 0;
        while let Some(&line) = lines.get(position) {
            position += 1;
            let next_line = lines.get(position).copied().unwrap_or_default();
            if let Some((frame, format, line_count)) = frames::parse(line, next_line) {
                position += line_count - 1;
                report
                    .lines
                    .push((Part::Trace, frame.function().unwrap_or_default().into()));
                traces.add_frame(frame, format);
                // Ruby and PHP put the message on the line of the first frame.
                if let Some(message) = message_beside_frame(line) {
                    report.lines.push((Part::Error, message.into()));
                }
            } else if traces.add_other_line(line) {
                report.lines.push((Part::Trace, line.into()));
            } else if line.trim_start().starts_with("```") && line.matches("```").count() == 1 {
                is_in_fence = !is_in_fence;
            } else {
                report.add_line(line, is_in_fence);
            }
        }
        report.traces = traces.finish();
        Some(report)
    }

    fn add_line(&mut self, line: &str, is_in_fence: bool) {
        let text = self.take_links(line);
        if !text.contains(char::is_alphabetic) {
            return;
        }
        let is_first = self.lines.is_empty() && !is_in_fence;
        if is_first && !is_trace_heading(&text) {
            let (title, rest) = text.split_at(text.floor_char_boundary(MAX_TITLE_BYTES));
            self.lines.push((Part::Title, title.into()));
            self.lines.push((Part::Prose, rest.into()));
        } else if is_version(&text)
            || is_trace_heading(&text)
            || (!is_in_fence && is_template(&text))
        {
            // Every report has these.
        } else if error_message(&text).is_some() {
            self.lines.push((Part::Error, text));
        } else if is_in_fence || looks_like_code(line) {
            self.lines.push((Part::Code, text));
        } else {
            self.lines.push((Part::Prose, text));
        }
    }

    /// Returns the line without its links, and keeps those that lead to source.
    fn take_links(&mut self, line: &str) -> String {
        let mut text = String::new();
        let mut rest = line;
        while let Some(scheme_end) = rest.find("://") {
            let before_scheme =
                rest[..scheme_end].trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
            let start = before_scheme.len();
            text += &rest[..start];
            let length = rest[start..]
                .find([' ', ')', '>', '"', '\''])
                .unwrap_or(rest.len() - start);
            let link = &rest[start..start + length];
            if link.contains("/blob/") {
                self.source_links.push(link.into());
            }
            rest = &rest[start + length..];
        }
        text += rest;
        text.trim().into()
    }

    /// Returns whether the report is little more than a stack trace, so that its words say nothing new.
    pub fn is_bare_trace(&self) -> bool {
        let prose = self.lines.iter().filter(|(part, _)| *part == Part::Prose);
        let prose_words: usize = prose.map(|(_, text)| text.split_whitespace().count()).sum();
        let frame_count: usize = self.traces.iter().map(|trace| trace.frames.len()).sum();
        self.has_banner || prose_words < PROSE_WORDS_PER_FRAME * frame_count
    }
}

/// Removes HTML comments, in which templates give their instructions, a terminal's colours, and a
/// sanitizer's dump of memory.
fn remove_markup(text: &str) -> String {
    let mut plain = text.replace("\r\n", "\n");
    for (opening, closing) in [
        ("<!--", "-->"),
        ("\x1b[", "m"),
        ("Shadow bytes around", "ABORTING"),
    ] {
        let mut pieces = plain.split(opening);
        let mut kept = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            kept += piece.split_once(closing).map_or(piece, |(_, after)| after);
        }
        plain = kept;
    }
    plain
}

/// Removes Markdown's `> ` from a line that is quoted.
fn without_quote_marks(line: &str) -> &str {
    line.trim_start_matches("> ")
}

fn message_beside_frame(line: &str) -> Option<&str> {
    if line.contains("Uncaught ") {
        return Some(line.rsplit_once(" in ")?.0);
    }
    Some(line.split_once(":in ")?.1.split_once("': ")?.1)
}

/// Returns what follows `KeyError:`, `panic:`, `error:` and the like.
pub fn error_message(line: &str) -> Option<&str> {
    let markers = [
        "Error: ",
        "Exception: ",
        "Warning: ",
        "error: ",
        "warning: ",
        "panic: ",
        "fatal: ",
        "ERROR: ",
        "WARNING: ",
    ];
    markers
        .iter()
        .find_map(|marker| line.split_once(marker))
        .map(|(_, message)| message)
}

fn is_trace_heading(text: &str) -> bool {
    text.contains("most recent call last")
        || text.starts_with("goroutine ")
        || text.to_lowercase().ends_with("trace:")
}

/// Returns whether the line gives a version, as `numpy: 1.2.3`, `numpy==1.2` and `- OS: Linux 6.1` do.
fn is_version(text: &str) -> bool {
    let is_number = |word: &str| {
        let word = word.trim_start_matches('v');
        word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.')
    };
    let words: Vec<&str> = text
        .split([' ', '=', ':', '\t', '|', '`', '"', '\''])
        .filter(|word| !word.is_empty())
        .collect();
    let is_missing_package = words.len() == 2 && words[1] == "None";
    let has_version =
        words.iter().skip(1).any(|word| is_number(word)) && words.len() <= 6 && !text.contains('(');
    is_missing_package || has_version
}

/// Returns whether the line is a short heading or a checkbox.
fn is_template(text: &str) -> bool {
    let is_checkbox = ["- [x]", "- [X]", "- [ ]", "* [x]", "* [ ]"]
        .iter()
        .any(|start| text.starts_with(start));
    let is_bold = text.starts_with("**") && text.trim_end_matches(':').ends_with("**");
    let is_heading = text.starts_with('#') || is_bold || text.starts_with("<summary>");
    let is_trailer = text
        .split_once(": ")
        .is_some_and(|(key, _)| key.ends_with("-by"));
    is_checkbox
        || is_trailer
        || text == "_No response_"
        || (is_heading && text.split_whitespace().count() <= MAX_TEMPLATE_HEADING_WORDS + 1)
}

fn looks_like_code(line: &str) -> bool {
    let trimmed = line.trim();
    let has_prompt = [">>> ", "$ ", "In [", "import ", "from "]
        .iter()
        .any(|start| trimmed.starts_with(start));
    let is_indented = line.starts_with("    ") || line.starts_with('\t');
    has_prompt || is_indented || trimmed.ends_with([';', '{', '}']) || trimmed.contains(" = ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_split_into_its_parts_without_its_template() {
        let text = "Total is wrong\r\n<!-- Describe\r\nthe bug -->\r\n### Steps to reproduce\r\n- [x] I have searched\r\n\
            It drops the tax, see https://host.example/shop/blob/main/cart.py#L3 there.\r\n```py\r\ncart.total()\r\n```\r\n\
            KeyError: no such price\r\n**Versions**\r\nshop: 1.2.3\r\nnumpy==2.0\r\n";
        let report = Report::parse(text).unwrap();
        let lines: Vec<(Part, &str)> = report
            .lines
            .iter()
            .map(|(part, text)| (*part, text.as_str()))
            .filter(|(_, text)| !text.is_empty())
            .collect();
        assert_eq!(
            lines,
            [
                (Part::Title, "Total is wrong"),
                (Part::Prose, "It drops the tax, see  there."),
                (Part::Code, "cart.total()"),
                (Part::Error, "KeyError: no such price"),
            ]
        );
        assert_eq!(
            report.source_links,
            ["https://host.example/shop/blob/main/cart.py#L3"]
        );
        assert!(Report::parse("where is the total\n").is_none());
    }

    /// Returns the functions of the first trace, the innermost first.
    fn functions(text: &str) -> Vec<String> {
        let frames = Report::parse(text).unwrap().traces.remove(0).frames;
        frames
            .iter()
            .map(|frame| frame.function().unwrap_or("?").into())
            .collect()
    }

    #[test]
    fn the_call_that_failed_comes_first_in_each_format() {
        let python = "  File \"a.py\", line 1, in outer\n    inner()\n  File \"a.py\", line 5, in inner\n    1 / 0\n";
        assert_eq!(functions(python), ["inner", "outer"]);
        let php = "Uncaught Error: no in /a.php:5\nStack trace:\n#0 /a.php(2): inner()\n#1 /b.php(1): outer()\n";
        assert_eq!(functions(php), ["inner", "outer", "?"]);
        let jvm = "a.Wrapped: no\n\tat a.A.outer(A.java:1)\nCaused by: a.Cause\n\tat a.A.inner(A.java:5)\n";
        assert_eq!(functions(jvm), ["inner"]);
        let gdb =
            "#0  report () at debug.c:1\n#1  <signal handler called>\n#2  inner () at a.c:5\n";
        assert_eq!(functions(gdb), ["inner"]);
    }
}
