//! Maps whose keys are paths relative to the checkout. The empty path is the top level.

use std::collections::BTreeMap;

pub type PathMap<T> = BTreeMap<String, T>;

/// Takes out the entry for `path`, and those for everything under it.
pub fn remove_tree<T>(map: &mut PathMap<T>, path: &str) -> Vec<T> {
    if path.is_empty() {
        return std::mem::take(map).into_values().collect();
    }
    // `0` is the character after `/`.
    let below = Vec::from_iter(map.extract_if(format!("{path}/")..format!("{path}0"), |_, _| true));
    below
        .into_iter()
        .map(|(_, value)| value)
        .chain(map.remove(path))
        .collect()
}
