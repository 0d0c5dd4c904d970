//! The plugin for Scala 2 and 3.

mod extents;
mod imports;
mod names;
mod rules;
mod values;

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

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = rules::GRAMMAR.parse(source.text)?;
    // All parts of an interpolated string are found before the strings that are nested in it.
    facts.regions.strings.sort_by_key(|string| string.start);
    extents::remove_trailing_comments(&mut facts, source.text);
    Ok(facts)
}

#[cfg(test)]
mod tests;
