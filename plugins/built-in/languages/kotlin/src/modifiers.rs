//! Hides the modifiers and annotations of types and functions from the grammar. It has no reserved
//! words, so it can read `internal abstract class C {}` as a chain of infix calls, without noticing
//! an error.

use std::ops::Range;

use language_kit::Facts;
use language_kit::text::{blank, is_identifier_byte, leading_identifier, starts_line};

const MODIFIERS: [&str; 21] = [
    "abstract",
    "actual",
    "annotation",
    "data",
    "expect",
    "external",
    "final",
    "infix",
    "inline",
    "inner",
    "internal",
    "open",
    "operator",
    "override",
    "private",
    "protected",
    "public",
    "sealed",
    "suspend",
    "tailrec",
    "value",
];
/// How far to look for the start of an annotation's arguments.
const MAX_ARGUMENT_TOKENS: usize = 200;

/// The modifiers and annotations before the keyword of a type or a function.
pub struct Prefix {
    /// Ends where the keyword starts.
    range: Range<usize>,
    /// The start of the first modifier after the annotations, or that of the keyword.
    signature_start: usize,
    uses: Vec<Range<usize>>,
    has_expect: bool,
}

/// Returns the offset of the first keyword of a definition that the grammar took for a name.
pub fn first_misread_keyword(facts: &Facts, text: &[u8]) -> Option<usize> {
    for name in &facts.uses {
        let is_keyword = matches!(
            &text[name.clone()],
            b"class" | b"interface" | b"object" | b"fun" | b"val" | b"var" | b"typealias"
        );
        let is_in_backticks = text[..name.start].ends_with(b"`");
        if is_keyword && !is_in_backticks {
            return Some(name.start);
        }
    }
    None
}

/// Blanks the prefix of each definition in `rewritten`, and returns the prefixes in order.
pub fn hide_prefixes(text: &[u8], tokens: &[Range<usize>], rewritten: &mut [u8]) -> Vec<Prefix> {
    let mut prefixes = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        if matches!(
            &text[token.clone()],
            b"class" | b"interface" | b"object" | b"fun"
        ) {
            let prefix = find_prefix(text, &tokens[..position], token.start);
            blank(&mut rewritten[prefix.range.clone()]);
            prefixes.push(prefix);
        }
    }
    prefixes
}

/// Adds to `facts` what the grammar would have found in the hidden prefixes.
pub fn restore_prefixes(facts: &mut Facts, prefixes: Vec<Prefix>) {
    for symbol in &mut facts.symbols {
        let found = prefixes.binary_search_by_key(&symbol.whole.start, |prefix| prefix.range.end);
        if let Ok(position) = found {
            let prefix = &prefixes[position];
            symbol.whole.start = prefix.range.start;
            symbol.signature.start = prefix.signature_start;
            symbol.is_declaration |= prefix.has_expect;
        }
    }
    for prefix in prefixes {
        facts.uses.extend(prefix.uses);
    }
}

fn find_prefix(text: &[u8], mut tokens_before: &[Range<usize>], keyword_start: usize) -> Prefix {
    let mut start = keyword_start;
    let mut has_expect = false;
    // A word such as `data` on the line before may be a variable.
    while let [earlier @ .., last] = tokens_before
        && is_modifier(&text[last.clone()])
        && !starts_line(text, start)
    {
        has_expect |= &text[last.clone()] == b"expect";
        start = last.start;
        tokens_before = earlier;
    }

    let signature_start = start;
    let mut uses = Vec::new();
    while let Some(at_sign) = start_of_last_annotation(text, tokens_before) {
        for token in &tokens_before[at_sign..] {
            let word = &text[token.clone()];
            if leading_identifier(word).is_some() && word != b"class" {
                uses.push(token.clone());
            }
        }
        start = tokens_before[at_sign].start;
        tokens_before = &tokens_before[..at_sign];
    }
    Prefix {
        range: start..keyword_start,
        signature_start,
        uses,
        has_expect,
    }
}

fn is_modifier(word: &[u8]) -> bool {
    MODIFIERS.iter().any(|modifier| modifier.as_bytes() == word)
}

/// Returns the position of the `@` if the tokens end with an annotation such as `@a.B(c)`.
fn start_of_last_annotation(text: &[u8], tokens: &[Range<usize>]) -> Option<usize> {
    let mut name = tokens.len().checked_sub(1)?;
    if &text[tokens[name].clone()] == b")" {
        name = opening_parenthesis(text, tokens)?.checked_sub(1)?;
    }
    loop {
        let before_name = name.checked_sub(1)?;
        match &text[tokens[before_name].clone()] {
            b"@" if !is_label(text, tokens[before_name].start) => return Some(before_name),
            b"." => name = before_name.checked_sub(1)?,
            _ => return None,
        }
    }
}

/// Returns whether the `@` at `offset` belongs to a label, as in `this@Cart`, and not to an
/// annotation.
fn is_label(text: &[u8], offset: usize) -> bool {
    text[..offset]
        .last()
        .copied()
        .is_some_and(is_identifier_byte)
}

/// Returns the position of the `(` that matches the last token.
fn opening_parenthesis(text: &[u8], tokens: &[Range<usize>]) -> Option<usize> {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate().rev().take(MAX_ARGUMENT_TOKENS) {
        match &text[token.clone()] {
            b")" => depth += 1,
            b"(" if depth == 1 => return Some(position),
            b"(" => depth -= 1,
            _ => {}
        }
    }
    None
}
