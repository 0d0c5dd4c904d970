//! Finds where a report's error messages stand in the project's source.
//!
//! A message has values in it that its source lacks, so the longest run of its words is looked for.

use guest::PluginError;

use super::{Clue, ClueSearch, FileId};
use crate::question::Question;
use crate::report::{self, Part, Report};
use crate::{passages, ranking, scoring, terms};
use guest::file_kind::FileKind;

const MESSAGE_STRENGTH: f32 = 0.5;
const MAX_MESSAGES: usize = 4;
const MAX_WORDS: usize = 30;
/// A shorter run of words is in many places by chance.
const MIN_RUN_WORDS: usize = 4;
/// How many of the passages that best fit a message's words are read.
const PASSAGES_TO_READ: usize = 10;

impl ClueSearch<'_> {
    pub(super) fn find_messages(&mut self, report: &Report) -> Result<Vec<Clue>, PluginError> {
        let mut clues = Vec::new();
        for message in messages_in(report).into_iter().take(MAX_MESSAGES) {
            clues.extend(self.find_message(&message)?);
        }
        Ok(clues)
    }

    fn find_message(&mut self, message_words: &[&str]) -> Result<Vec<Clue>, PluginError> {
        let mut question = Question::parse(&message_words.join(" "), self.analyzer);
        // The word "test" in an error message does not mean that test files are wanted.
        question.requested_kinds.clear();
        question.source_factor = 1.0;
        let matches =
            scoring::find_matches(self.segments, self.searched_documents, &question, &[])?;
        let mut runs: Vec<(usize, FileId, usize, u32)> = Vec::new();
        for ranked in ranking::best_passages(self.segments, &matches, &question, PASSAGES_TO_READ)?
        {
            if self.kind_of(ranked.file) != FileKind::Source {
                continue;
            }
            let Some(bytes) = self.quoted_files.read(&ranked.document) else {
                continue;
            };
            // The message may be in another passage of the file than the one that has most of its words.
            let text = passages::strip_byte_order_mark(&bytes);
            let (length, offset) = longest_run(message_words, text);
            let line = memchr::memchr_iter(b'\n', &text[..offset]).count() as u32 + 1;
            if length >= MIN_RUN_WORDS && !runs.iter().any(|(_, file, ..)| *file == ranked.file) {
                runs.push((
                    length,
                    ranked.file,
                    passages::index_of_line(text, line),
                    line,
                ));
            }
        }

        let longest = runs.iter().map(|(length, ..)| *length).max();
        runs.retain(|(length, ..)| Some(*length) == longest);
        let mut clues = Vec::new();
        for &(_, file, passage, line) in &runs {
            clues.push(Clue {
                file,
                passage: Some(passage),
                line: Some(line),
                strength: MESSAGE_STRENGTH / runs.len() as f32,
            });
        }
        Ok(clues)
    }
}

/// Returns the words of each error message, and then those of each sentence in quotes. Output without
/// a word such as `error:` counts last.
fn messages_in(report: &Report) -> Vec<Vec<&str>> {
    let mut errors = Vec::new();
    let mut others = Vec::new();
    for (part, text) in &report.lines {
        if let Some(message) = report::error_message(text) {
            errors.push(message);
        } else if *part == Part::Error {
            errors.push(text);
        } else if matches!(part, Part::Title | Part::Prose) {
            others.extend(text.split(['"', '“', '”']).skip(1).step_by(2));
        } else if *part == Part::Code && !text.contains(['=', '(', '#']) {
            others.push(text);
        }
    }

    let mut messages = Vec::new();
    for text in errors.into_iter().chain(others) {
        let words: Vec<&str> = terms::word_ranges(text.as_bytes())
            .map(|word| &text[word])
            .take(MAX_WORDS)
            .collect();
        if words.len() >= MIN_RUN_WORDS && !messages.contains(&words) {
            messages.push(words);
        }
        if messages.len() == MAX_MESSAGES {
            break;
        }
    }
    messages
}

/// Returns the most consecutive words of the message that `text` has in a row, and the offset of the
/// last of them.
fn longest_run(message_words: &[&str], text: &[u8]) -> (usize, usize) {
    // For each word of the message, the length of the run that ends with it at the current word of `text`.
    let mut lengths = vec![0; message_words.len()];
    let mut best = (0, 0);
    for range in terms::word_ranges(text) {
        for position in (0..message_words.len()).rev() {
            if message_words[position].as_bytes() != &text[range.clone()] {
                lengths[position] = 0;
                continue;
            }
            lengths[position] = 1 + lengths[..position].last().unwrap_or(&0);
            if lengths[position] > best.0 {
                best = (lengths[position], range.start);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_words_goes_across_quotes_and_lines_but_not_across_a_value() {
        let message = ["cart", "12", "has", "no", "such", "price"];
        let source = b"raise Error('cart %d has no '\n  'such price')";
        assert_eq!(longest_run(&message, source).0, 4);
    }
}
