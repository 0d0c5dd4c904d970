//! Cuts a file into passages of whole lines. It prefers to cut where a function or a section begins.

use std::ops::Range;

/// A passage of this size ends at the next good place, and one of twice the size anywhere.
const USUAL_BYTES: usize = 1000;
/// A huge file has longer passages instead of more. Most such files are generated, and would fill the index.
const MAX_PASSAGES: usize = 250;
/// A line that is indented further is probably inside a function.
const MAX_OUTER_INDENT: usize = 4;

pub fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Where each line lies, with its ending.
pub fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr_iter(b'\n', text)
        .map(|end| end + 1)
        .chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
        .filter(|line| !line.is_empty())
}

/// In columns, with a tab as four.
pub fn indent(line: &[u8]) -> usize {
    let blanks = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t'));
    blanks.map(|&byte| if byte == b'\t' { 4 } else { 1 }).sum()
}

/// The passages cover the text, and there is always one.
pub fn split(text: &[u8]) -> Vec<Range<usize>> {
    let usual =
        USUAL_BYTES.max((text.len() - memchr::memchr_iter(b'\r', text).count()) / MAX_PASSAGES);
    let (mut passages, mut start, mut size, mut follows_blank) = (Vec::new(), 0, 0, false);
    for range in lines(text) {
        // Line endings are not counted, so their style does not move a cut.
        let line = text[range.clone()].trim_ascii_end();
        let is_good_place = || follows_blank && indent(line) <= MAX_OUTER_INDENT;
        if !line.is_empty() && size >= usual && (size >= 2 * usual || is_good_place()) {
            passages.push(start..range.start);
            (start, size) = (range.start, 0);
        }
        size += line.len() + 1;
        follows_blank = line.is_empty();
    }
    passages.push(start..text.len());
    passages
}
