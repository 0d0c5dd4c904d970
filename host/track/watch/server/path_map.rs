//! Sorted maps whose keys are relative paths, and the removal of a whole folder from such a map.

use std::collections::BTreeMap;

/// The relative path of the top level of a checkout or repository.
pub const TOP_LEVEL: &str = "";

/// A map whose keys are relative paths with `/` between their components.
pub type PathMap<T> = BTreeMap<String, T>;

/// A set of relative paths. It is a map so that [`remove_tree`] works on it.
pub type PathSet = PathMap<()>;

/// Removes the entries for `path` and for everything under `path`, and returns their values.
pub fn remove_tree<T>(map: &mut PathMap<T>, path: &str) -> Vec<T> {
    if path == TOP_LEVEL {
        return std::mem::take(map).into_values().collect();
    }

    // `0` is the character after `/`, so this range holds exactly the keys that start with `path/`.
    let descendants = format!("{path}/")..format!("{path}0");
    // `BTreeMap` has no `drain` for a range, so extract every entry in the range.
    let mut removed: Vec<T> = map
        .extract_if(descendants, |_, _| true)
        .map(|(_, value)| value)
        .collect();
    if let Some(value) = map.remove(path) {
        removed.push(value);
    }
    removed
}
