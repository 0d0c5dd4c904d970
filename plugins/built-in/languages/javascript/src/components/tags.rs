//! Reads one tag, and records the uses in its name and its attributes.

use std::ops::Range;

use language_kit::Facts;

use super::{Framework, add_string, expressions, find, names, svelte, vue};
use crate::tokens;

pub struct Tag<'a> {
    pub name: &'a [u8],
    pub end: usize,
    pub is_self_closing: bool,
    /// The value of the attribute `lang` or `type`, which is empty if there is none.
    pub language: &'a [u8],
    /// Whether the tag has Vue's `v-pre`, which makes its content plain text.
    pub is_verbatim: bool,
}

pub struct Attribute {
    pub name: Range<usize>,
    /// Without its quotes.
    pub value: Option<Range<usize>>,
    pub is_of_component: bool,
}

/// Reads the tag whose name begins at `name_start`. Returns `None` if it is not well formed.
pub fn scan<'a>(
    framework: Framework,
    text: &'a [u8],
    facts: &mut Facts,
    name_start: usize,
) -> Option<Tag<'a>> {
    let name_end = end_of_name(text, name_start);
    let is_of_component = add_component_uses(framework, text, facts, name_start..name_end);
    let mut tag = Tag {
        name: &text[name_start..name_end],
        end: name_end,
        is_self_closing: false,
        language: b"",
        is_verbatim: false,
    };
    loop {
        let offset = skip_whitespace(text, tag.end);
        match &text[offset..] {
            [] | [b'<' | b'"' | b'\'' | b'=', ..] => return None,
            [b'>', ..] => {
                tag.is_self_closing = text[offset - 1] == b'/';
                tag.end = offset + 1;
                return Some(tag);
            }
            [b'/', b'/' | b'*', ..] if framework == Framework::Svelte => {
                let comment = tokens::token_at(text, offset);
                facts.regions.comments.push(comment.range());
                tag.end = comment.end;
            }
            [b'/', ..] => tag.end = offset + 1,
            [b'{', ..] if framework == Framework::Svelte => {
                tag.end = svelte::scan_braces(text, facts, offset)?;
            }
            _ => scan_attribute(framework, text, facts, &mut tag, offset, is_of_component)?,
        }
    }
}

/// Reads the attribute at `start`, and moves `tag.end` past it.
fn scan_attribute<'a>(
    framework: Framework,
    text: &'a [u8],
    facts: &mut Facts,
    tag: &mut Tag<'a>,
    start: usize,
    is_of_component: bool,
) -> Option<()> {
    let mut attribute = Attribute {
        name: start..end_of_name(text, start),
        value: None,
        is_of_component,
    };
    let name = &text[attribute.name.clone()];
    tag.end = attribute.name.end;
    tag.is_verbatim |= name == b"v-pre";

    let after_name = skip_whitespace(text, tag.end);
    if text[after_name..].starts_with(b"=") {
        let value_start = skip_whitespace(text, after_name + 1);
        let is_code = tag.name == b"script" && matches!(name, b"generic" | b"generics");
        let (value, end) = if framework == Framework::Svelte && !is_code {
            svelte::scan_attribute_value(text, facts, value_start)?
        } else {
            plain_value(text, value_start)?
        };
        tag.end = end;
        if is_code {
            expressions::scan_range(text, facts, value);
            return Some(());
        }
        if name == b"lang" || (name == b"type" && tag.language.is_empty()) {
            tag.language = &text[value.clone()];
        }
        attribute.value = Some(value);
    }

    match framework {
        Framework::Vue => vue::add_attribute(text, facts, attribute),
        Framework::Svelte => svelte::add_attribute_name(text, facts, attribute),
    }
    Some(())
}

/// Returns the range of a value without its quotes, and the offset after the value.
fn plain_value(text: &[u8], start: usize) -> Option<(Range<usize>, usize)> {
    if let quote @ (b'"' | b'\'') = *text.get(start)? {
        let end = find(text, start + 1, &[quote])?;
        return Some((start + 1..end, end + 1));
    }
    let length = text[start..]
        .iter()
        .position(|byte| byte.is_ascii_whitespace() || *byte == b'>')?;
    Some((start..start + length, start + length))
}

/// Records the uses in a tag's name, and returns whether it names a component.
fn add_component_uses(
    framework: Framework,
    text: &[u8],
    facts: &mut Facts,
    range: Range<usize>,
) -> bool {
    let name = &text[range.clone()];
    if name.first().is_some_and(u8::is_ascii_uppercase) && !name.contains(&b'-')
        || name.contains(&b'.')
    {
        facts.add_uses_in(text, range);
        return true;
    }
    let is_component = match framework {
        Framework::Vue => !names::is_element(name),
        Framework::Svelte => name.contains(&b'-'),
    };
    if !is_component {
        add_string(text, facts, range);
        return false;
    }

    let pascal_case_name = names::pascal_case(name);
    // Vue looks for `myButton` as well as for `MyButton`.
    if framework == Framework::Vue && names::camel_case(name) != pascal_case_name {
        names::add_camel_case_use(text, facts, range.clone());
    }
    names::add_use(text, facts, range, pascal_case_name);
    true
}

/// Returns the end of the name of a tag or an attribute.
fn end_of_name(text: &[u8], start: usize) -> usize {
    let mut end = start;
    loop {
        match &text[end..] {
            [] | [b'/', b'>', ..] | [b'<' | b'>' | b'=' | b'"', ..] => return end,
            [byte, ..] if byte.is_ascii_whitespace() => return end,
            _ => end += 1,
        }
    }
}

fn skip_whitespace(text: &[u8], offset: usize) -> usize {
    text.len() - text[offset..].trim_ascii_start().len()
}
