//! Vue's directives, interpolations and bindings in styles.

use std::ops::Range;

use language_kit::Facts;

use super::tags::Attribute;
use super::{add_error, add_string, expressions, find, names};
use crate::tokens::{self, TokenKind};

const BUILT_IN_DIRECTIVES: &str = "v-bind v-cloak v-else v-else-if v-for v-html v-if v-memo \
    v-model v-on v-once v-pre v-show v-slot v-text";
const STYLE_BINDING: &[u8] = b"v-bind(";

/// Records the `{{ … }}` at `start`, and returns its end.
pub fn scan_interpolation(text: &[u8], facts: &mut Facts, start: usize) -> Option<usize> {
    let expression_start = start + "{{".len();
    let expression_end = find(text, expression_start, b"}}")?;
    expressions::scan_range(text, facts, expression_start..expression_end);
    Some(expression_end + "}}".len())
}

pub fn add_attribute(text: &[u8], facts: &mut Facts, attribute: Attribute) {
    let name = &text[attribute.name.clone()];
    let is_directive = matches!(name, [b'v', b'-', ..] | [b':' | b'@' | b'#' | b'.', ..]);
    if is_directive {
        add_directive_name(text, facts, &attribute);
    } else if attribute.is_of_component {
        names::add_camel_case_use(text, facts, attribute.name);
    }

    let Some(value) = attribute.value else {
        return;
    };
    if is_directive || name == b"slot-scope" {
        expressions::scan_range(text, facts, value);
    } else {
        add_string(text, facts, value);
    }
}

/// Records the uses in a name such as `v-my-directive:argument.modifier` or `:[key]`.
fn add_directive_name(text: &[u8], facts: &mut Facts, attribute: &Attribute) {
    let start = attribute.name.start;
    let name = &text[attribute.name.clone()];
    // A shorthand such as `@click` has only an argument.
    let mut directive: &[u8] = b"";
    if name.starts_with(b"v-") {
        directive = &name[..length_before(name, b":.")];
        let mut built_in_names = BUILT_IN_DIRECTIVES.split(' ');
        if !built_in_names.any(|built_in| built_in.as_bytes() == directive) {
            names::add_camel_case_use(text, facts, start..start + directive.len());
        }
        if name.get(directive.len()) != Some(&b':') {
            return;
        }
    }

    let argument_start = start + directive.len() + 1;
    let argument = &text[argument_start..attribute.name.end];
    if argument.starts_with(b"[") {
        expressions::scan(&text[..attribute.name.end], facts, argument_start + 1);
        return;
    }
    // The argument of a component names one of its properties, events or slots. Without a value,
    // `:size` is short for `:size="size"`.
    let is_binding = directive == b"v-bind" || matches!(name[0], b':' | b'.');
    let is_slot = directive == b"v-slot" || name[0] == b'#';
    if attribute.is_of_component || is_slot || (is_binding && attribute.value.is_none()) {
        let argument_end = argument_start + length_before(argument, b":.");
        names::add_camel_case_use(text, facts, argument_start..argument_end);
    }
}

fn length_before(text: &[u8], separators: &[u8]) -> usize {
    text.iter()
        .take_while(|byte| !separators.contains(byte))
        .count()
}

/// Records a style sheet as text, except for the expression in each `v-bind(…)`.
pub fn scan_style(text: &[u8], facts: &mut Facts, range: Range<usize>) {
    let text = &text[..range.end];
    let mut text_start = range.start;
    let mut offset = range.start;
    while offset < range.end {
        let rest = &text[offset..];
        if rest.starts_with(b"/*") {
            let comment = tokens::token_at(text, offset);
            add_string(text, facts, text_start..offset);
            facts.regions.comments.push(comment.range());
            offset = comment.end;
            text_start = offset;
        } else if rest.starts_with(STYLE_BINDING) {
            add_string(text, facts, text_start..offset);
            offset = scan_style_binding(text, facts, offset + STYLE_BINDING.len());
            text_start = offset;
        } else {
            offset += 1;
        }
    }
    add_string(text, facts, text_start..range.end);
}

/// Records the argument of `v-bind`, which may be in quotes, and returns its end.
fn scan_style_binding(text: &[u8], facts: &mut Facts, start: usize) -> usize {
    let first = tokens::token_at(text, start);
    if first.kind == TokenKind::String {
        expressions::scan_range(text, facts, first.range_without_quotes());
        return first.end;
    }
    let Some(end) = expressions::scan(text, facts, start) else {
        add_error(facts, start..text.len());
        return text.len();
    };
    end
}
