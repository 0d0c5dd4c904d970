use language_kit::{Language, Plugin, QueryGrammar};

static GRAMMAR: QueryGrammar =
    QueryGrammar::new(|| grammar::LANGUAGE.into(), include_str!("symbols.scm"));

pub static PLUGIN: Plugin = Plugin {
    name: "example-name",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Reads example-name",
    languages: &[Language {
        // There are also `file_names`, and `interpreters` for scripts with a `#!` line.
        extensions: &["example-name"],
        ..Language::new("example-name", |source| GRAMMAR.parse(source.text))
    }],
};
language_kit::export!(PLUGIN);
