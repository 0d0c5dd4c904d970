use language_kit::{Language, Plugin, QueryGrammar};

static GRAMMAR: QueryGrammar =
    QueryGrammar::new(|| grammar::LANGUAGE.into(), include_str!("symbols.scm"));

pub static PLUGIN: Plugin = Plugin {
    name: "zig",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Reads Zig",
    languages: &[Language {
        // There are also `file_names`, and `interpreters` for scripts with a `#!` line.
        extensions: &["zig"],
        ..Language::new("zig", |source| GRAMMAR.parse(source.text))
    }],
};
language_kit::export!(PLUGIN);
