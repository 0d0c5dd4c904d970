//! The plugin for Swift.

mod bindings;
mod declarations;
mod links;
mod patterns;
mod respell;
mod rewrite;
mod rules;
mod tokens;
mod values;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

use crate::rules::GRAMMAR;

pub static PLUGIN: Plugin = Plugin {
    name: "swift",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Swift",
    languages: &[Language {
        extensions: &["swift"],
        interpreters: &["swift"],
        ..Language::new("swift", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let mut facts = parse_with_retry(source)?;
    facts.links.rules = Some(links::name_rules());
    Ok(facts)
}

/// Parses the file. After a syntax error, parses it once more without the forms of valid Swift that
/// the grammar does not know.
fn parse_with_retry(source: &Source) -> Result<Facts, ParseError> {
    let tree = GRAMMAR.build_tree(source.text)?;
    if !tree.root_node().has_error() {
        return GRAMMAR.facts(&tree, source.text);
    }

    let tokens = tokens::tokenize(source.text);
    let rewritten = rewrite::rewrite(source.text, &tokens);
    let respelled_text = respell::respell(&rewritten.text, &tokens);
    if respelled_text == source.text {
        return GRAMMAR.facts(&tree, source.text);
    }
    // A tree can be a hundred times as large as its text.
    drop(tree);

    let tree = GRAMMAR.build_tree(&respelled_text)?;
    let mut facts = GRAMMAR.facts(&tree, &rewritten.text)?;
    // A name that only the rewritten text has is no use.
    facts
        .uses
        .retain(|name| rewritten.text[name.clone()] == source.text[name.clone()]);
    facts.uses.extend(rewritten.removed_uses);
    Ok(facts)
}
