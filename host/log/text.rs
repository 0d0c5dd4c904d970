//! Makes anyone's text safe to show: no escapes, no secrets, one line, a bounded length.

use super::secrets;

pub const MAX_CHARS: usize = 2000;

fn is_line_break(character: char) -> bool {
    matches!(
        character,
        '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}'
    )
}

/// Controls, and the overrides that make a terminal show text in another order.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `one_line` would take this character out, or replace it.
pub fn is_unprintable(character: char) -> bool {
    is_unsafe(character) || is_line_break(character)
}

/// One line of text without escape sequences or controls. Tabs become spaces.
pub fn printable(line: &str) -> String {
    if !line.contains(is_unsafe) {
        return line.into();
    }
    let shown = anstream::adapter::strip_str(line).to_string();
    shown.replace('\t', " ").replace(is_unsafe, "")
}

pub fn one_line(text: &str) -> String {
    // Secrets are redacted before and after cleaning: one may span lines, or be whole only once
    // colour codes are gone.
    let text = secrets::redact(text);
    let lines = text.split(is_line_break).map(printable).collect::<Vec<_>>();
    let lines = lines
        .iter()
        .map(|line| line.trim())
        .filter(|line| !line.is_empty());
    secrets::redact(&lines.collect::<Vec<_>>().join(" | ")).into_owned()
}

/// Cuts text to `max_chars`, and says how many characters are missing. `dropped` counts those that
/// were lost before the text got here.
pub fn cut(text: &str, max_chars: usize, dropped: u64) -> String {
    let end = text
        .char_indices()
        .nth(max_chars)
        .map_or(text.len(), |(at, _)| at);
    match text[end..].chars().count() as u64 + dropped {
        0 => text.into(),
        more => format!("{}… [{more} more chars]", &text[..end]),
    }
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
        let texts = [
            "\x1b[31mred\x1b[0m",
            "\x1b]0;title\x07after",
            "a\0b\x08c\x7fd\u{9b}e\u{202e}f",
            "tab\there",
        ];
        assert_eq!(texts.map(one_line), ["red", "after", "abcdef", "tab here"]);
    }

    #[test]
    fn long_text_is_cut_between_characters_and_says_how_much_is_missing() {
        assert_eq!(
            [cut("😀😀", 2, 0), cut("😀😀😀", 2, 0), cut("😀😀😀", 2, 4)],
            ["😀😀", "😀😀… [1 more chars]", "😀😀… [5 more chars]"]
        );
    }

    #[test]
    fn a_secret_is_hidden_even_if_colour_codes_split_it() {
        secrets::hide_secrets([("API_KEY", "coloured-secret")]);
        assert_eq!(one_line("key coloured-\x1b[1msecret"), "key [redacted]");
    }

    #[test]
    fn a_secret_that_contains_another_is_hidden_whole() {
        secrets::hide_secrets([
            ("SHORT_KEY", "nested-secret"),
            ("LONG_KEY", "nested-secret-and-more"),
        ]);
        assert_eq!(
            one_line("nested-secret-and-more nested-secret"),
            "[redacted] [redacted]"
        );
    }
}
