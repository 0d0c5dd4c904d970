//! Wording that messages in several layers share.

/// Such as `1 job` or `3 jobs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
