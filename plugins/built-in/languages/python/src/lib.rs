//! Python.

mod rules;

use language_kit::{Language, Plugin};

use rules::GRAMMAR;

pub static PLUGIN: Plugin = Plugin {
    name: "python",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Python",
    languages: &[Language {
        extensions: &["py", "pyi", "pyw"],
        file_names: &["SConstruct", "SConscript"],
        interpreters: &["python", "pypy"],
        ..Language::new("python", |source| GRAMMAR.parse(source.text))
    }],
};
language_kit::export!(PLUGIN);
