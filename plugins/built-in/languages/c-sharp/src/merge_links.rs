//! Removes the links that several parses of one file have in common.

use std::collections::HashSet;

use language_kit::{Links, Value};

/// Keeps only the entry that counts for each offset.
pub fn keep_first_values<T>(entries: &mut Vec<(usize, T)>) {
    entries.sort_by_key(|(offset, _)| *offset);
    entries.dedup_by_key(|(offset, _)| *offset);
}

/// `links` must have at most one receiver and one type for an offset from each parse.
pub fn remove_repeated_links(links: &mut Links) {
    keep_first_values(&mut links.roles);
    keep_agreed_values(&mut links.receivers, &Value::Unknown);
    keep_agreed_values(&mut links.types, &Value::Expression);

    links.extra_uses.sort_by_key(|extra| extra.name.start);
    links.extra_uses.dedup_by_key(|extra| extra.name.start);

    let mut seen_bases = HashSet::new();
    links
        .bases
        .retain(|(offset, base)| seen_bases.insert((*offset, key_of(base))));
    let mut seen_bindings = HashSet::new();
    links.bindings.retain(|binding| {
        seen_bindings.insert((
            binding.name.start,
            binding.scope.clone(),
            key_of(&binding.value),
        ))
    });
    let mut seen_imports = HashSet::new();
    links
        .imports
        .retain(|import| seen_imports.insert((import.scope.clone(), key_of(&import.target))));
}

/// `Value` has no hash of its own.
fn key_of(value: &Value) -> String {
    format!("{value:?}")
}

/// Keeps one entry for each offset. Its value is `fallback` if the branches disagree.
fn keep_agreed_values(entries: &mut Vec<(usize, Value)>, fallback: &Value) {
    entries.sort_by_key(|(offset, _)| *offset);
    entries.dedup_by(|(later_offset, later_value), (offset, value)| {
        if later_offset == offset && later_value != value {
            *value = fallback.clone();
        }
        later_offset == offset
    });
}
