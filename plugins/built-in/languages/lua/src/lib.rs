//! Lua.

mod imports;
mod reassignments;
mod rules;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

use rules::GRAMMAR;

pub static PLUGIN: Plugin = Plugin {
    name: "lua",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Lua",
    languages: &[Language {
        extensions: &["lua", "rockspec"],
        interpreters: &["lua", "luajit"],
        ..Language::new("lua", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let tree = GRAMMAR.build_tree(source.text)?;
    let mut facts = GRAMMAR.facts(&tree, source.text)?;
    reassignments::remove(&mut facts.symbols, &tree, source.text);
    Ok(facts)
}
