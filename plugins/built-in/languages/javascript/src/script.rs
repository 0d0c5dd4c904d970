//! Parses JavaScript or TypeScript, and tries again without the types if the grammar finds errors.

use language_kit::{Facts, ParseError};

use crate::{rules, stripping, variance};

/// Some tens of thousands of `a:{` overflow the parser's stack.
const MAX_OPEN_BRACES: usize = 2000;
/// TypeScript's grammar takes quadratic time for `a<b, a<b, …`, which may be type arguments.
const MAX_OPEN_ANGLE_BRACKETS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// With JSX, and with or without Flow's types.
    JavaScript,
    TypeScript,
    Tsx,
}

pub fn parse(dialect: Dialect, text: &[u8], wants_links: bool) -> Result<Facts, ParseError> {
    if is_nested_too_deeply(text) {
        return Err(language_kit::beyond_limits());
    }
    let grammars = match dialect {
        Dialect::JavaScript => &rules::JAVASCRIPT,
        Dialect::TypeScript => &rules::TYPESCRIPT,
        Dialect::Tsx => &rules::TSX,
    };
    let grammar = grammars.choose(wants_links);
    let first_result = grammar.parse(text);
    if first_result.as_ref().is_ok_and(|facts| !facts.has_errors()) {
        return first_result;
    }

    if dialect != Dialect::JavaScript
        && let Some(rewritten) = variance::without_variance(text)
        && let Ok(tree) = grammar.build_tree(&rewritten)
        && !tree.root_node().has_error()
    {
        return grammar.facts(&tree, text);
    }

    let Ok(second_facts) = parse_without_types(dialect, text, wants_links) else {
        return first_result;
    };
    match first_result {
        Ok(first_facts) if lost_bytes(&first_facts) < lost_bytes(&second_facts) => Ok(first_facts),
        _ => Ok(second_facts),
    }
}

fn parse_without_types(
    dialect: Dialect,
    text: &[u8],
    wants_links: bool,
) -> Result<Facts, ParseError> {
    // What is left of Flow after the stripping, such as `import type`, is also TypeScript.
    let grammars = match dialect {
        Dialect::JavaScript | Dialect::Tsx => &rules::TSX,
        Dialect::TypeScript => &rules::TYPESCRIPT,
    };
    let grammar = grammars.choose(wants_links);
    let stripped = stripping::strip_types(dialect, text);
    let tree = grammar.build_tree(&stripped.text)?;
    let mut facts = grammar.facts(&tree, text)?;
    stripping::restore_hook_names(text, &mut facts, &stripped.hook_names);
    stripping::merge_facts(&mut facts, stripped.facts);
    Ok(facts)
}

/// Counts the brackets in strings and comments too, which the limits are high enough to allow for.
fn is_nested_too_deeply(text: &[u8]) -> bool {
    let mut open_braces: usize = 0;
    let mut open_angle_brackets: usize = 0;
    for pair in text.windows(2) {
        match pair {
            [b'{', _] => open_braces += 1,
            [b'}', _] => open_braces = open_braces.saturating_sub(1),
            [b'<', b'<' | b'='] => {}
            [b'<', _] => open_angle_brackets += 1,
            [b'>', _] => open_angle_brackets = open_angle_brackets.saturating_sub(1),
            [b';' | b')', _] => open_angle_brackets = 0,
            _ => continue,
        }
        if open_braces > MAX_OPEN_BRACES || open_angle_brackets > MAX_OPEN_ANGLE_BRACKETS {
            return true;
        }
    }
    false
}

fn lost_bytes(facts: &Facts) -> usize {
    facts.regions.lost.iter().map(|range| range.len()).sum()
}
