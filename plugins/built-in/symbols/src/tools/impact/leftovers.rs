//! Finds the names and string literals that a change has removed, but that still stand elsewhere: in
//! a string, a comment, a document or a language that is not parsed. No compiler reports those.

use std::collections::BTreeSet;

use guest::PluginError;
use guest::page::Hit;
use guest::paths;
use memchr::memmem;
use serde_json::json;

use super::broken_uses::GoneDefinition;
use super::changed_files::{ChangedFile, FileVersion, is_covered, without_quotes};
use crate::index::{IndexedFile, ParseStatus};
use crate::tools::CallContext;
use crate::tools::source::Label;
use crate::words::words;

const LITERAL_LENGTHS: std::ops::RangeInclusive<usize> = 4..=200;
/// Further removed texts are not looked up. The longest come first.
const MAX_TEXTS: usize = 300;
/// A text is not looked for if each of its words is in more files than this.
const MAX_FILES_TO_READ: usize = 50;
/// A literal that this many other source files have, such as `"utf-8"`, belongs to no one place.
const SOURCE_FILES_FOR_COMMON_LITERAL: usize = 3;
const MAX_WORDS_TO_LOOK_UP: usize = 3;

/// A text that the change has removed.
struct RemovedText {
    text: String,
    /// Words that complete "which was …", if the text was a definition's name.
    fate: Option<String>,
}

/// Returns a hit for each line that still has a removed text. Code comes before prose, and the texts
/// take turns. Also returns whether some texts were not looked up.
pub fn find(
    context: &mut CallContext,
    files: &[ChangedFile],
    gone: &[GoneDefinition],
) -> Result<(Vec<Hit>, bool), PluginError> {
    let mut removed = Vec::new();
    let mut names = BTreeSet::new();
    for definition in gone {
        if !definition.is_still_defined && names.insert(definition.name()) {
            removed.push(RemovedText {
                text: definition.name().into(),
                fate: Some(definition.fate()),
            });
        }
    }
    for text in removed_literals(files) {
        if !names.contains(text.as_str()) {
            removed.push(RemovedText { text, fate: None });
        }
    }
    let is_cut = removed.len() > MAX_TEXTS;
    removed.truncate(MAX_TEXTS);

    let mut ranked = Vec::new();
    for text in &removed {
        for (turn, (is_prose, hit)) in find_text(context, text, files)?.into_iter().enumerate() {
            ranked.push(((is_prose, turn), hit));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok((ranked.into_iter().map(|(_, hit)| hit).collect(), is_cut))
}

/// Returns the literals that are on a removed line and on no added line, the longest first.
fn removed_literals(files: &[ChangedFile]) -> Vec<String> {
    let mut literals = BTreeSet::new();
    let mut added_text = Vec::new();
    for file in files {
        // Nothing depends on a text that only a test had.
        if let Some(old) = &file.old
            && !paths::is_test(&file.path)
        {
            literals.extend(literals_on_removed_lines(old, file.new.as_ref()));
        }
        if let Some(new) = &file.new
            && (new.is_parsed || !is_document(&file.path))
        {
            for line in new.lines_missing_from(file.old.as_ref()) {
                added_text.extend_from_slice(new.slice(&line));
            }
        }
    }

    let mut literals = Vec::from_iter(literals);
    literals.sort_by_key(|literal| std::cmp::Reverse(literal.len()));
    let not_added = literals
        .into_iter()
        .filter(|literal| occurrences(&added_text, literal).next().is_none());
    not_added.take(MAX_TEXTS + 1).collect()
}

fn is_document(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["", "adoc", "lock", "markdown", "md", "rst", "sum", "txt"].contains(&extension)
}

fn literals_on_removed_lines(old: &FileVersion, new: Option<&FileVersion>) -> Vec<String> {
    let removed_lines = old.lines_missing_from(new);
    let mut literals = Vec::new();
    for range in &old.strings {
        if is_covered(&removed_lines, range.start) {
            literals.push(without_quotes(old.slice(range)));
        }
    }
    // A file that is not parsed, such as a config file, has no known literals. Its compound words are
    // likely to be keys.
    if !old.is_parsed && !is_document(&old.source.path) {
        for line in &removed_lines {
            let line = old.slice(line);
            let compound_words = words(line)
                .map(|word| &line[word])
                .filter(|word| is_compound(word));
            literals.extend(compound_words);
        }
    }

    literals
        .retain(|literal| LITERAL_LENGTHS.contains(&literal.len()) && !literal.contains(&b'\n'));
    let valid_literals = literals
        .into_iter()
        .filter_map(|literal| str::from_utf8(literal).ok());
    valid_literals
        .map(|literal| literal.trim().to_owned())
        .collect()
}

/// Returns whether a text is more than one plain word, and so is unlikely to occur by chance.
fn is_compound(text: &[u8]) -> bool {
    let has_inner_capital = text
        .windows(2)
        .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    has_inner_capital || !text.iter().all(u8::is_ascii_alphabetic)
}

/// Returns the offsets at which `wanted` occurs, and is no part of a longer word. A plain word
/// counts only in quotes.
fn occurrences<'a>(text: &'a [u8], wanted: &'a str) -> impl Iterator<Item = usize> + 'a {
    let needs_quotes = !is_compound(wanted.as_bytes());
    let is_word_byte = |byte: Option<&u8>| {
        byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
    };
    let is_quote = |byte: Option<&u8>| byte.is_some_and(|byte| b"\"'`".contains(byte));
    memmem::find_iter(text, wanted.as_bytes()).filter(move |&start| {
        let before = text[..start].last();
        let after = text.get(start + wanted.len());
        if needs_quotes {
            return is_quote(before) && is_quote(after);
        }
        !is_word_byte(before) && !is_word_byte(after)
    })
}

/// Returns the hits for one text, each with whether it is in prose or data.
fn find_text(
    context: &mut CallContext,
    removed: &RemovedText,
    changed_files: &[ChangedFile],
) -> Result<Vec<(bool, Hit)>, PluginError> {
    let mut files = files_that_may_have(context, &removed.text)?;
    // The index lacks the words of C's comments. Those in the changed files are the likeliest to have the text.
    for changed in changed_files {
        if let Some(new) = &changed.new
            && occurrences(new.text(), &removed.text).next().is_some()
            && !files.iter().any(|file| file.document.path == changed.path)
            && let Some(file) = context.resolver.project.file_at(&changed.path)
        {
            files.push(file.indexed.clone());
        }
    }

    let mut hits = Vec::new();
    let mut source_file_count = 0;
    for indexed in files {
        let Some(source) = context.read_source(&indexed) else {
            continue;
        };
        let is_prose = indexed.summary.status == ParseStatus::ProseOrData;
        let is_source = indexed.summary.status.is_parsed() && !paths::is_test(&source.path);
        let file = context.resolver.project.file(indexed);

        let mut offsets: Vec<u32> = occurrences(source.text(), &removed.text)
            .map(|offset| offset as u32)
            .collect();
        offsets.dedup_by_key(|offset| source.line_number(*offset));
        if is_source && !offsets.is_empty() {
            source_file_count += 1;
        }
        for offset in offsets {
            let hit = source.use_hit(file.symbols(), &removed.text, offset, label(removed));
            hits.push((is_prose, hit));
        }
    }

    if removed.fate.is_none() && source_file_count >= SOURCE_FILES_FOR_COMMON_LITERAL {
        return Ok(Vec::new());
    }
    hits.sort_by_key(|(is_prose, _)| *is_prose);
    Ok(hits)
}

fn label(removed: &RemovedText) -> Label {
    let text = match &removed.fate {
        Some(fate) => format!("still has {}, which was {fate}", removed.text),
        None => format!("still has \"{}\", which the change removed", removed.text),
    };
    Label {
        text: Some(text),
        fields: json!({"role": "affected", "reason": "leftover"}),
    }
}

/// Returns the files that have the text's longest words outside parsed code.
fn files_that_may_have(
    context: &mut CallContext,
    text: &str,
) -> Result<Vec<IndexedFile>, PluginError> {
    let mut text_words: Vec<&str> = words(text.as_bytes()).map(|word| &text[word]).collect();
    text_words.sort_by_key(|word| std::cmp::Reverse(word.len()));

    let mut files: Option<Vec<IndexedFile>> = None;
    for word in text_words.into_iter().take(MAX_WORDS_TO_LOOK_UP) {
        let Some(with_word) = context.index().few_mentions(word, MAX_FILES_TO_READ)? else {
            continue;
        };
        match &mut files {
            Some(files) => files.retain(|file| {
                with_word
                    .iter()
                    .any(|other| other.document.path == file.document.path)
            }),
            None => files = Some(with_word),
        }
    }
    Ok(files.unwrap_or_default())
}
