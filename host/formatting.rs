//! Formats counts and lists for the messages of several layers.

/// How many names `abbreviate_list` shows.
const MAX_NAMES_SHOWN: usize = 3;

/// Returns the count followed by the noun, such as `1 job` or `3 jobs`.
pub fn pluralize(count: usize, noun: &str) -> String {
    if count == 1 {
        format!("{count} {noun}")
    } else {
        format!("{count} {noun}s")
    }
}

/// Joins the first few names and counts the others, as in `a, b, c and 2 more`.
pub fn abbreviate_list(names: &[String]) -> String {
    if names.len() <= MAX_NAMES_SHOWN {
        return names.join(", ");
    }

    let shown_names = names[..MAX_NAMES_SHOWN].join(", ");
    let omitted_count = names.len() - MAX_NAMES_SHOWN;
    format!("{shown_names} and {omitted_count} more")
}
