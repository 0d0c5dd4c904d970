//! The plugin for Dart.

mod bindings;
mod declarations;
mod imports;
mod links;
mod members;
mod modules;
mod rules;
mod values;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

pub static PLUGIN: Plugin = Plugin {
    name: "dart",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Dart",
    languages: &[Language {
        extensions: &["dart"],
        interpreters: &["dart"],
        find_module: modules::find_module,
        ..Language::new("dart", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = rules::GRAMMAR.parse(source.text)?;
    facts.links.rules = Some(links::name_rules());
    Ok(facts)
}
