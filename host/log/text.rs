//! Makes untrusted text safe to show: no escape sequences, no secrets, one line, a bounded length.

use super::secrets;

/// The length at which the text of a log line is truncated.
pub const MAX_TEXT_CHARS: usize = 2000;

/// Returns whether Unicode counts this as a line break. Besides `\n` and `\r`, those are the
/// vertical tab, the form feed, "next line", and the line and paragraph separators.
fn is_line_break(character: char) -> bool {
    matches!(
        character,
        '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}'
    )
}

/// Returns whether this is a control character, or a bidirectional override, which makes a terminal
/// show text in another order.
fn is_control_or_bidi(character: char) -> bool {
    let is_bidi = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_bidi
}

/// Returns whether `one_line` would remove or replace this character.
pub fn is_unprintable(character: char) -> bool {
    is_control_or_bidi(character) || is_line_break(character)
}

/// Removes escape sequences and control characters from one line. Tabs become spaces. Secrets are
/// not redacted.
pub fn printable(line: &str) -> String {
    if !line.contains(is_control_or_bidi) {
        return line.to_owned();
    }
    let without_escapes = anstream::adapter::strip_str(line).to_string();
    without_escapes
        .replace('\t', " ")
        .replace(is_control_or_bidi, "")
}

/// Like `printable`, but keeps the line breaks and the tabs. The result has no final line break.
pub fn printable_lines(text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        // `printable` would turn tabs into spaces, so it gets only the text between them.
        let columns: Vec<String> = line.split('\t').map(printable).collect();
        lines.push(columns.join("\t"));
    }
    lines.join("\n")
}

/// Makes each line of `text` printable, joins the lines with ` | `, and redacts secrets.
pub fn one_line(text: &str) -> String {
    // Redact first, because a secret may span lines.
    let redacted = secrets::redact(text);

    let printable_lines: Vec<String> = redacted.split(is_line_break).map(printable).collect();
    let trimmed_lines: Vec<&str> = printable_lines
        .iter()
        .map(|line| line.trim())
        .filter(|line| !line.is_empty())
        .collect();
    let joined = trimmed_lines.join(" | ");

    // Redact again, because colour codes may have split a secret.
    secrets::redact(&joined).into_owned()
}

/// Applies `one_line` and truncates the result, as the log does. Use this for errors and summaries
/// that are stored.
pub fn clean(text: &str) -> String {
    truncate(&one_line(text), MAX_TEXT_CHARS)
}

/// Truncates text to `max_chars`, and appends a note of how many characters are missing, if any.
pub fn truncate(text: &str, max_chars: usize) -> String {
    let already_missing = 0;
    truncate_further(text, max_chars, already_missing)
}

/// Like `truncate`, for text whose last `already_missing` characters were cut off earlier.
pub fn truncate_further(text: &str, max_chars: usize, already_missing: u64) -> String {
    let (kept, excess) = match text.char_indices().nth(max_chars) {
        Some((byte_offset, _)) => text.split_at(byte_offset),
        None => (text, ""),
    };

    let missing_chars = excess.chars().count() as u64 + already_missing;
    if missing_chars == 0 {
        return text.to_owned();
    }
    format!("{kept}… [{missing_chars} more chars]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_are_flattened() {
        assert_eq!(
            one_line("  a \r\n\n  b\rc\u{2028}d  e\n"),
            "a | b | c | d  e"
        );
    }

    #[test]
    fn escapes_and_controls_are_dropped() {
        assert_eq!(one_line("\x1b[31mred\x1b[0m"), "red");
        assert_eq!(one_line("\x1b]0;title\x07after"), "after");
        assert_eq!(one_line("a\0b\x08c\x7fd\u{9b}e\u{202e}f"), "abcdef");
        assert_eq!(one_line("tab\there"), "tab here");
    }

    #[test]
    fn long_text_is_cut_between_characters_and_says_how_much_is_missing() {
        assert_eq!(truncate("😀😀", 2), "😀😀");
        assert_eq!(truncate("😀😀😀", 2), "😀😀… [1 more chars]");
        assert_eq!(truncate_further("😀😀😀", 2, 4), "😀😀… [5 more chars]");
    }

    #[test]
    fn a_secret_is_hidden_even_if_colour_codes_split_it() {
        secrets::hide_secrets_in_variables([("API_KEY", "coloured-secret")]);
        assert_eq!(one_line("key coloured-\x1b[1msecret"), "key [redacted]");
    }

    #[test]
    fn a_secret_that_contains_another_is_hidden_whole() {
        secrets::hide_secrets_in_variables([
            ("SHORT_KEY", "nested-secret"),
            ("LONG_KEY", "nested-secret-and-more"),
        ]);
        assert_eq!(
            one_line("nested-secret-and-more nested-secret"),
            "[redacted] [redacted]"
        );
    }
}
