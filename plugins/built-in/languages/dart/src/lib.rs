//! The plugin for Dart.

mod members;
mod rules;

use language_kit::{Language, Plugin};

pub static PLUGIN: Plugin = Plugin {
    name: "dart",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Dart",
    languages: &[Language {
        extensions: &["dart"],
        interpreters: &["dart"],
        ..Language::new("dart", |source| rules::GRAMMAR.parse(source.text))
    }],
};
language_kit::export!(PLUGIN);
