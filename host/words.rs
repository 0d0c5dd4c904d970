//! Wording that messages in several layers share.

/// Such as `1 job` or `3 jobs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `a, b, c and 2 more`.
pub fn first_few(names: &[String]) -> String {
    let (named, others) = names.split_at(names.len().min(3));
    named.join(", ")
        + &if others.is_empty() {
            String::new()
        } else {
            format!(" and {} more", others.len())
        }
}
