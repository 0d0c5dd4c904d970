//! Svelte's braces, directives, snippets and stores.

use std::ops::Range;

use language_kit::{
    Definition, Facts, Node, RenamedUse, Symbol, SymbolKind, TreeWalker, VisitedNode,
};

use super::tags::Attribute;
use super::{add_string, expressions, names};
use crate::tokens::{self, TokenKind};

/// The built-in functions that are spelled like a subscription to a store.
const RUNES: &str = "$bindable $derived $effect $host $inspect $props $state";
/// How many of a script's symbols `reactive_variable` searches for a declaration.
const MAX_COMPARED_SYMBOLS: usize = 500;

/// Records the `{…}` at `start`, which is an expression or a tag such as `{#if …}`, and returns its
/// end. Returns `None` if it is not well formed.
pub fn scan_braces(text: &[u8], facts: &mut Facts, start: usize) -> Option<usize> {
    let mut expression_start = start + 1;
    let first = tokens::token_at(text, expression_start);
    if first.is_one_of("# : @ /") {
        let keyword = tokens::token_at(text, first.end);
        // A slash begins a regular expression unless it closes a block.
        if !first.is("/") || keyword.is_one_of("await each if key snippet") {
            expression_start = keyword.end;
        }
    }
    let end = expressions::scan(text, facts, expression_start)?;
    if text.get(end) != Some(&b'}') {
        return None;
    }
    Some(end + 1)
}

/// Defines a function if the braces are `{#snippet name(…)}`, and ends it at `{/snippet}`.
/// `open_snippets` has the positions in `facts.symbols` of the snippets around the braces.
pub fn track_snippets(
    text: &[u8],
    facts: &mut Facts,
    open_snippets: &mut Vec<u32>,
    braces: Range<usize>,
) {
    let mark = tokens::token_at(text, braces.start + 1);
    let keyword = tokens::token_at(text, mark.end);
    if !keyword.is("snippet") {
        return;
    }
    let name = tokens::token_at(text, keyword.end);
    if mark.is("#") && name.kind == TokenKind::Word {
        let signature_end = braces.end;
        let kind = SymbolKind::Function;
        let mut symbol = Symbol::new(kind, name.text, name.start, braces, signature_end);
        symbol.parent = open_snippets.last().copied();
        open_snippets.push(facts.symbols.len() as u32);
        facts.symbols.push(symbol);
    } else if mark.is("/")
        && let Some(position) = open_snippets.pop()
    {
        facts.symbols[position as usize].whole.end = braces.end;
    }
}

/// Records an attribute's value, which is text with any number of `{…}`. Returns its range without
/// the quotes, and the offset after it.
pub fn scan_attribute_value(
    text: &[u8],
    facts: &mut Facts,
    start: usize,
) -> Option<(Range<usize>, usize)> {
    let first_byte = *text.get(start)?;
    let is_quoted = matches!(first_byte, b'"' | b'\'');
    let quote_length = usize::from(is_quoted);
    let content_start = start + quote_length;
    let mut text_start = content_start;
    let mut offset = content_start;
    loop {
        let byte = *text.get(offset)?;
        let is_end = if is_quoted {
            byte == first_byte
        } else {
            byte.is_ascii_whitespace() || byte == b'>' || text[offset..].starts_with(b"/>")
        };
        if is_end {
            add_string(text, facts, text_start..offset);
            return Some((content_start..offset, offset + quote_length));
        }
        if byte == b'{' {
            add_string(text, facts, text_start..offset);
            offset = scan_braces(text, facts, offset)?;
            text_start = offset;
        } else {
            offset += 1;
        }
    }
}

/// Records the use in the name of a component's property, or in a directive such as
/// `transition:fade|local`.
pub fn add_attribute_name(text: &[u8], facts: &mut Facts, attribute: Attribute) {
    let name = &text[attribute.name.clone()];
    let Some(colon) = memchr::memchr(b':', name) else {
        if attribute.is_of_component && !name.contains(&b'-') {
            names::add_camel_case_use(text, facts, attribute.name);
        }
        return;
    };

    let is_use = match &name[..colon] {
        b"animate" | b"in" | b"let" | b"out" | b"transition" | b"use" => true,
        // Without a value, `bind:size` is short for `bind:size={size}`.
        b"bind" | b"on" => attribute.value.is_none() || attribute.is_of_component,
        b"class" | b"style" => attribute.value.is_none(),
        _ => false,
    };
    if is_use {
        let length = memchr::memchr(b'|', name).unwrap_or(name.len());
        let start = attribute.name.start;
        facts.add_uses_in(text, start + colon + 1..start + length);
    }
}

/// Returns the variable that `$: name = …` declares, unless the script has declared it already.
pub fn reactive_variable<'tree>(
    walker: &TreeWalker,
    assignment: VisitedNode<'_, 'tree>,
    name: Node,
) -> Option<Definition<'tree>> {
    let statement = assignment
        .parent_of_kind(&["expression_statement"])?
        .parent_of_kind(&["labeled_statement"])?;
    let name_text = walker.node_bytes(name);
    let is_store = name_text.starts_with(b"$");
    if walker.node_bytes(statement.field("label")?) != b"$" || is_store {
        return None;
    }
    for symbol in walker.facts.symbols.iter().take(MAX_COMPARED_SYMBOLS) {
        if symbol.parent.is_none() && symbol.name.as_bytes() == name_text {
            return None;
        }
    }
    Some(Definition {
        body: None,
        ..Definition::new(SymbolKind::Variable, name, statement.node)
    })
}

/// Adds a use of `store` for each `$store`.
pub fn add_store_uses(text: &[u8], facts: &mut Facts) {
    for range in &facts.uses {
        let Some(store) = text[range.clone()].strip_prefix(b"$") else {
            continue;
        };
        let before = &text[..range.start];
        let is_property = before.ends_with(b".") && !before.ends_with(b"...");
        if store.is_empty() || store.starts_with(b"$") || is_property || is_rune(text, range.start)
        {
            continue;
        }
        facts.renamed_uses.push(RenamedUse {
            range: range.clone(),
            name: String::from_utf8_lossy(store).into(),
        });
    }
}

/// Tells a call such as `$state(0)` or `$state.raw(0)` from a store that is named `state`.
fn is_rune(text: &[u8], start: usize) -> bool {
    let name = tokens::token_at(text, start);
    if !name.is_one_of(RUNES) {
        return false;
    }
    let mut next = tokens::token_at(text, name.end);
    if next.is(".") {
        let member = tokens::token_at(text, next.end);
        next = tokens::token_at(text, member.end);
    }
    next.is_one_of("( <")
}
