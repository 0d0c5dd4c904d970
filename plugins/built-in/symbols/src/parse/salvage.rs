//! Finds the definitions that a syntax error has hidden from the grammar, by how their lines begin. One
//! open bracket or quote, as a file has in the middle of an edit, can hide all that follows it.

use std::collections::HashSet;

use super::words;
use crate::symbol::{Kind, Symbol};

const MODIFIERS: [&str; 14] = [
    "abstract",
    "async",
    "const",
    "default",
    "export",
    "final",
    "internal",
    "private",
    "protected",
    "pub",
    "pub(crate)",
    "public",
    "static",
    "unsafe",
];

/// Adds a symbol for each line that has one of the `keywords` and then a name. Nothing more is known of
/// it than that line.
pub fn add_missing(text: &[u8], keywords: &[(&str, Kind)], symbols: &mut Vec<Symbol>) {
    let known: HashSet<_> = symbols.iter().map(|symbol| symbol.name_offset).collect();
    let offset = |part: &[u8]| (part.as_ptr().addr() - text.as_ptr().addr()) as u32;
    for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        let Some((kind, name)) =
            definition(line, keywords).filter(|(_, name)| !known.contains(&offset(name)))
        else {
            continue;
        };
        let whole = offset(line)..offset(line) + line.len() as u32;
        symbols.push(Symbol::alone(
            kind,
            name,
            offset(name),
            whole.clone(),
            whole.end,
        ));
    }
}

fn definition<'a>(line: &'a [u8], keywords: &[(&str, Kind)]) -> Option<(Kind, &'a [u8])> {
    let after = |rest: &'a [u8], word: &str| rest.strip_prefix(word.as_bytes())?.strip_prefix(b" ");
    let unmodified = std::iter::successors(Some(line), |rest| {
        MODIFIERS.iter().find_map(|word| after(rest, word))
    })
    .last()?;
    let (kind, rest) = keywords
        .iter()
        .find_map(|(word, kind)| Some((*kind, after(unmodified, word)?)))?;
    // Go and Ruby put a method's receiver before its name.
    let rest = match rest {
        [b'(', ..] => rest[memchr::memchr(b')', rest)? + 1..].strip_prefix(b" ")?,
        _ => rest.strip_prefix(b"self.").unwrap_or(rest),
    };
    let name = words(rest).next().filter(|name| rest.starts_with(name))?;
    // A name that more words follow is more likely prose, in a comment or a string.
    let is_prose = matches!(&rest[name.len()..], [b' ', b'a'..=b'z', ..]);
    let is_heritage = [" extends ", " implements ", " struct", " interface"]
        .iter()
        .any(|word| rest[name.len()..].starts_with(word.as_bytes()));
    (!is_prose || is_heritage).then_some((kind, name))
}
