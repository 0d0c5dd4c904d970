//! Parses JavaScript or TypeScript, and tries again without the types if the grammar finds errors.

use language_kit::{Facts, Grammar, ParseError};

use crate::{rules, stripping};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// With JSX, and with or without Flow's types.
    JavaScript,
    TypeScript,
    Tsx,
}

pub fn parse(dialect: Dialect, text: &[u8]) -> Result<Facts, ParseError> {
    let grammar = match dialect {
        Dialect::JavaScript => &rules::JAVASCRIPT,
        Dialect::TypeScript => &rules::TYPESCRIPT,
        Dialect::Tsx => &rules::TSX,
    };
    let first_result = grammar.parse(text);
    if first_result.as_ref().is_ok_and(|facts| !facts.has_errors()) {
        return first_result;
    }

    let Ok(second_facts) = parse_without_types(dialect, text) else {
        return first_result;
    };
    match first_result {
        Ok(first_facts) if lost_bytes(&first_facts) < lost_bytes(&second_facts) => Ok(first_facts),
        _ => Ok(second_facts),
    }
}

fn parse_without_types(dialect: Dialect, text: &[u8]) -> Result<Facts, ParseError> {
    // What is left of Flow after the stripping, such as `import type`, is also TypeScript.
    let grammar: &'static Grammar = match dialect {
        Dialect::JavaScript | Dialect::Tsx => &rules::TSX,
        Dialect::TypeScript => &rules::TYPESCRIPT,
    };
    let stripped = stripping::strip_types(dialect, text);
    let tree = grammar.build_tree(&stripped.text)?;
    let mut facts = grammar.facts(&tree, text)?;
    stripping::restore_hook_names(text, &mut facts, &stripped.hook_names);
    stripping::merge_facts(&mut facts, stripped.facts);
    Ok(facts)
}

fn lost_bytes(facts: &Facts) -> usize {
    facts.regions.lost.iter().map(|range| range.len()).sum()
}
