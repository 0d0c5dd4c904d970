//! The plugin for Scala 2 and 3.

mod extents;
mod imports;
mod names;
mod rules;
mod values;

use std::borrow::Cow;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

pub static PLUGIN: Plugin = Plugin {
    name: "scala",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Scala",
    languages: &[Language {
        extensions: &["scala", "sc", "sbt"],
        interpreters: &["scala"],
        ..Language::new("scala", parse)
    }],
};
language_kit::export!(PLUGIN);

/// Stands for a byte that is not UTF-8. Like that byte, it is an error in code but not in a string.
const INVALID_BYTE_STAND_IN: u8 = 0x7f;

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = rules::GRAMMAR.parse(source.text)?;
    // All parts of an interpolated string are found before the strings that are nested in it.
    facts.regions.strings.sort_by_key(|string| string.start);
    extents::remove_trailing_comments(&mut facts, source.text);
    Ok(facts)
}

/// tree-sitter reads an invalid byte at the end of a chunk twice, and crashes if the limit on reads
/// ends the text between the two.
fn replace_invalid_utf8(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    let mut valid = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        valid.extend_from_slice(chunk.valid().as_bytes());
        valid.resize(valid.len() + chunk.invalid().len(), INVALID_BYTE_STAND_IN);
    }
    Some(Cow::Owned(valid))
}

#[cfg(test)]
mod tests;
