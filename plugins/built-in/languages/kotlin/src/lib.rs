//! The plugin for Kotlin.

mod accessors;
mod links;
mod modifiers;
mod rewrite;
mod rules;
mod tokens;

use language_kit::{Facts, Language, ParseError, Plugin, Source};

use crate::rules::GRAMMAR;

pub static PLUGIN: Plugin = Plugin {
    name: "kotlin",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Kotlin",
    languages: &[Language {
        extensions: &["kt", "kts"],
        interpreters: &["kotlin"],
        ..Language::new("kotlin", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    let text = source.text;
    let tokens = tokens::tokenize(text).ok_or_else(language_kit::beyond_limits)?;
    let mut rewritten = rewrite::for_grammar(text, &tokens);
    let mut tree = GRAMMAR.build_tree(&rewritten.text)?;
    // The rules get the file's own text, since the rewritten text misspells some names.
    let mut facts = GRAMMAR.facts(&tree, text)?;

    if modifiers::first_misread_keyword(&facts, text).is_some() {
        let prefixes = modifiers::hide_prefixes(text, &tokens.code, &mut rewritten.text);
        tree = GRAMMAR.build_tree(&rewritten.text)?;
        facts = GRAMMAR.facts(&tree, text)?;
        modifiers::restore_prefixes(&mut facts, prefixes);
    }

    // The grammar reports neither of these errors.
    let misread_keyword = modifiers::first_misread_keyword(&facts, text);
    for start in [misread_keyword, tokens.first_unclosed]
        .into_iter()
        .flatten()
    {
        facts.regions.near_errors.push(start..text.len());
    }
    facts.links = links::collect(&tree, source);
    facts.uses.extend(rewritten.hidden_uses);
    facts.regions.comments = tokens.comments;
    accessors::move_symbols_into_properties(&mut facts.symbols);
    Ok(facts)
}

#[cfg(test)]
mod tests;
