//! Limits a reply to a size that an agent can afford to read, and lets a later call continue from
//! where the reply ended.
//!
//! The server stores nothing between calls. A later call produces the whole output again, and skips
//! the part before its cursor. A cursor is the text `<offset>-<hash>`: the number of bytes to skip,
//! in decimal, and the low 32 bits of their XXH3 hash, in hex.

use std::hash::Hasher;
use std::io::{self, Write};

use anyhow::Result;
use bstr::ByteSlice;
use twox_hash::XxHash3_64;

use crate::error::problem;
use crate::log;

/// The most bytes of results in a reply. Results and notes together must stay under 40,000
/// characters, or Gemini CLI truncates the reply and so removes the notes at its end.
const MAX_RESULT_BYTES: usize = 30_000;

/// The notes of a reply are shortened if together they have more bytes than this.
const MAX_NOTE_BYTES: usize = 6_000;

/// The last note has a limit of its own, so that shortening many notes does not cut off the cursor
/// that it may contain.
const MAX_LAST_NOTE_BYTES: usize = MAX_NOTE_BYTES / 4;

/// A position in the output.
#[derive(Clone, Copy, PartialEq)]
struct Cursor {
    offset: usize,
    /// A hash of the output before `offset`, which shows whether the results have changed between
    /// two calls.
    hash: u32,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let (offset, hash) = text.split_once('-')?;
        Some(Self {
            offset: offset.parse().ok()?,
            hash: u32::from_str_radix(hash, 16).ok()?,
        })
    }
}

/// A writer that keeps one page of the output that is written to it.
pub struct Excerpt {
    /// Where the page starts. `None` for the first page.
    start: Option<Cursor>,
    /// How many bytes before `start` have been skipped so far.
    skipped_length: usize,
    /// The running hash of the skipped bytes.
    skipped_hasher: XxHash3_64,
    page: Vec<u8>,
    /// How much of `MAX_RESULT_BYTES` is used up. It may exceed `page.len()`, since a byte that is
    /// not valid UTF-8 becomes a three-byte replacement character in the reply.
    text_length: usize,
    lines_left: usize,
    is_truncated: bool,
}

impl Excerpt {
    /// Creates an excerpt for the first page.
    pub fn new(max_lines: usize) -> Self {
        Self {
            start: None,
            skipped_length: 0,
            skipped_hasher: XxHash3_64::new(),
            page: Vec::new(),
            text_length: 0,
            lines_left: max_lines,
            is_truncated: false,
        }
    }

    /// Creates an excerpt that starts at `cursor`, which an earlier excerpt's `next_cursor`
    /// returned. A missing or empty cursor means the first page.
    pub fn from_cursor(cursor: Option<&str>, max_lines: usize) -> Result<Self> {
        let mut excerpt = Self::new(max_lines);
        if let Some(text) = cursor
            && !text.is_empty()
        {
            let Some(start) = Cursor::parse(text) else {
                return Err(problem(
                    "the cursor is not one that this tool gave",
                    "ask again without it",
                ));
            };
            excerpt.start = Some(start);
        }
        Ok(excerpt)
    }

    /// Fails if the skipped output differs from the output that the cursor was made for. Call this
    /// after writing.
    pub fn check_cursor(&self) -> Result<()> {
        let end_of_skipped_output = self.cursor_after_skipped_and(b"");
        if let Some(start) = self.start
            && start != end_of_skipped_output
        {
            return Err(problem(
                "the results have changed since that cursor",
                "ask again without it",
            ));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.page.is_empty()
    }

    /// Returns whether some output was refused because the page was full.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// Returns the page, without trailing whitespace.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.page).trim_end().into()
    }

    /// Returns the cursor at which the next page starts.
    pub fn next_cursor(&self) -> String {
        let cursor = self.cursor_after_skipped_and(&self.page);
        format!("{}-{:x}", cursor.offset, cursor.hash)
    }

    /// Returns the position after the skipped output followed by `bytes`.
    fn cursor_after_skipped_and(&self, bytes: &[u8]) -> Cursor {
        let mut hasher = self.skipped_hasher.clone();
        hasher.write(bytes);
        Cursor {
            offset: self.skipped_length + bytes.len(),
            hash: hasher.finish() as u32,
        }
    }

    /// Skips the part of `bytes` that lies before `start`, and returns the length of that part.
    fn skip_to_start(&mut self, bytes: &[u8]) -> usize {
        let Some(start) = self.start else {
            return 0;
        };
        let length = bytes.len().min(start.offset - self.skipped_length);
        self.skipped_length += length;
        self.skipped_hasher.write(&bytes[..length]);
        length
    }

    /// Adds a line, or part of a line, to the page. Returns the number of bytes that were added. If
    /// the page is full, marks it as truncated and fails with `BrokenPipe`.
    fn append_line(&mut self, line: &[u8]) -> io::Result<usize> {
        let space_left = MAX_RESULT_BYTES.saturating_sub(self.text_length);
        let line_text_length = String::from_utf8_lossy(line).len();

        // A line that does not fit is refused, except that the page's first line is shortened.
        let is_first_line = self.page.is_empty();
        let is_too_long = line_text_length > space_left;
        if self.lines_left == 0 || (is_too_long && !is_first_line) {
            self.is_truncated = true;
            return Err(io::ErrorKind::BrokenPipe.into());
        }

        if line.ends_with(b"\n") {
            self.lines_left -= 1;
        }
        // A line that is cut below counts in full. That fills the page, so the rest of the line is
        // refused and starts the next page.
        self.text_length += line_text_length;

        let length = if is_too_long {
            fitting_length(line, space_left)
        } else {
            line.len()
        };
        self.page.extend_from_slice(&line[..length]);
        Ok(length)
    }
}

/// Returns how many bytes of `line` fit in `max_text_length` bytes of text, without splitting a
/// character.
fn fitting_length(line: &[u8], max_text_length: usize) -> usize {
    let mut text_length = 0;
    for (start, _end, character) in line.char_indices() {
        text_length += character.len_utf8();
        if text_length > max_text_length {
            return start;
        }
    }
    line.len()
}

impl Write for Excerpt {
    /// Adds at most one line to the page. Fails with `BrokenPipe` once the page is full, so that
    /// the caller stops writing, as it would for a closed pipe.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let skipped_length = self.skip_to_start(bytes);
        if skipped_length > 0 {
            // Skipped bytes count as written. The caller passes any others in its next call.
            return Ok(skipped_length);
        }

        match bytes.split_inclusive(|&byte| byte == b'\n').next() {
            Some(first_line) => self.append_line(first_line),
            None => Ok(0),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Appends each note to `text`, in brackets on a line of its own. Secrets in the notes are
/// redacted, and notes that are too long are shortened.
pub fn append_notes(mut text: String, notes: &[String]) -> String {
    let mut cleaned_notes: Vec<String> = notes.iter().map(|note| log::clean(note)).collect();
    shorten_notes_to_fit(&mut cleaned_notes);

    for note in cleaned_notes {
        text += &format!("\n[{note}]");
    }
    text
}

/// If the notes together exceed `MAX_NOTE_BYTES`, limits each to an equal share of that. The last
/// note is limited to `MAX_LAST_NOTE_BYTES` instead.
fn shorten_notes_to_fit(notes: &mut [String]) {
    let total_length: usize = notes.iter().map(String::len).sum();
    if total_length <= MAX_NOTE_BYTES {
        return;
    }

    let equal_share = MAX_NOTE_BYTES / notes.len();
    if let Some((last_note, other_notes)) = notes.split_last_mut() {
        for note in other_notes {
            truncate_with_ellipsis(note, equal_share);
        }
        truncate_with_ellipsis(last_note, MAX_LAST_NOTE_BYTES);
    }
}

fn truncate_with_ellipsis(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text.push('…');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes `output` to the page that starts at `cursor`, as a tool does.
    fn page(output: &[u8], cursor: Option<&str>, max_lines: usize) -> Result<Excerpt> {
        let mut excerpt = Excerpt::from_cursor(cursor, max_lines)?;
        // An error only means that the page is full.
        let _ = excerpt.write_all(output);
        excerpt.check_cursor()?;
        Ok(excerpt)
    }

    /// Returns the text of each page of `output`.
    fn all_pages(output: &[u8], max_lines: usize) -> Vec<String> {
        let mut texts = Vec::new();
        let mut cursor = String::new();
        loop {
            let excerpt = page(output, Some(&cursor), max_lines).unwrap();
            texts.push(excerpt.text());
            if !excerpt.is_truncated() {
                return texts;
            }
            cursor = excerpt.next_cursor();
        }
    }

    #[test]
    fn a_page_ends_at_its_limit_and_the_next_one_starts_there() {
        assert_eq!(all_pages(b"a\nb\nc\nd\ne\n", 2), ["a\nb", "c\nd", "e"]);
        assert_eq!(all_pages(b"a\nb\n", 2), ["a\nb"]);
    }

    #[test]
    fn a_page_holds_whole_lines_up_to_its_size_as_text() {
        // Each of these bytes becomes a replacement character of three bytes.
        let line = [&[0xe9; 333][..], b"\n"].concat();
        let pages = all_pages(&line.repeat(70), usize::MAX);

        let line_counts: Vec<usize> = pages.iter().map(|text| text.lines().count()).collect();
        assert_eq!(line_counts, [30, 30, 10]);
        assert!(pages.iter().all(|text| text.len() <= MAX_RESULT_BYTES));
    }

    #[test]
    fn a_line_that_is_longer_than_a_page_continues_on_the_next_and_keeps_its_characters() {
        let line = format!("a{}", "語".repeat(MAX_RESULT_BYTES / 2));
        let pages = all_pages(format!("{line}\n").as_bytes(), 1);
        assert_eq!(pages.len(), 2);
        assert!(pages.concat() == line);
    }

    #[test]
    fn a_cursor_is_refused_only_if_the_output_before_it_has_changed() {
        let cursor = page(b"a\nb\n", None, 1).unwrap().next_cursor();
        let second_page = |output: &[u8]| match page(output, Some(&cursor), 1) {
            Ok(excerpt) => excerpt.text(),
            Err(error) => error.to_string(),
        };

        assert_eq!(second_page(b"a\nchanged\n"), "changed");
        for changed_output in [&b"x\nb\n"[..], b"a", b""] {
            assert_eq!(
                second_page(changed_output),
                "the results have changed since that cursor"
            );
        }
    }

    #[test]
    fn a_cursor_that_is_made_up_is_refused() {
        for cursor in ["2", "-", "a-1", "2-xyz", "2-100000000", "-1-1"] {
            let error = Excerpt::from_cursor(Some(cursor), 1).err().unwrap();
            assert_eq!(
                error.to_string(),
                "the cursor is not one that this tool gave"
            );
        }
    }

    #[test]
    fn long_notes_are_shortened_but_the_cursor_in_the_last_note_stays() {
        let mut notes = vec!["é".repeat(900); 20];
        notes.push(format!("{} pass cursor \"1-a\"", "x".repeat(500)));

        let text = append_notes("results".into(), &notes);
        assert_eq!(text.lines().count(), 22);
        assert!(text.len() < MAX_NOTE_BYTES + MAX_LAST_NOTE_BYTES);
        assert!(text.ends_with("pass cursor \"1-a\"]"));
    }
}
