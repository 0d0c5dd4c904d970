//! Recovers the functions that a syntax error, such as a missing `fi`, has hidden from the grammar.

use std::collections::HashSet;

use language_kit::{Symbol, SymbolKind};

use crate::lexer::{Token, TokenKind};

/// Adds a symbol for each `name()` and `function name` that `symbols` lacks. A new symbol covers
/// only those tokens.
pub fn add_missing_functions(text: &[u8], tokens: &[Token], symbols: &mut Vec<Symbol>) {
    let mut known_name_offsets: HashSet<usize> = symbols
        .iter()
        .map(|symbol| symbol.name_range.start)
        .collect();
    for window in tokens.windows(3) {
        let [first, second, third] = window else {
            continue;
        };
        let is_function_keyword =
            first.kind == TokenKind::Keyword && &text[first.range.clone()] == b"function";
        let (name, end) = if is_function_keyword {
            (second, second.range.end)
        } else if &text[second.range.start..third.range.end] == b"()" {
            (first, third.range.end)
        } else {
            continue;
        };
        if name.kind == TokenKind::Word && known_name_offsets.insert(name.range.start) {
            let name_text = &text[name.range.clone()];
            let whole = first.range.start..end;
            symbols.push(Symbol::new(
                SymbolKind::Function,
                name_text,
                name.range.start,
                whole,
                end,
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use language_kit::Source;

    #[test]
    fn a_broken_script_has_errors_and_keeps_its_functions() {
        for broken in [
            "if true; then",
            "fi",
            "echo \"open",
            "echo $(open",
            "cat <<END",
            "[[ -n a",
        ] {
            let text = format!("a-b() {{\n{broken}\n}}\nfunction c {{\n:\n}}\n");
            let source = Source {
                path: "a.sh",
                text: text.as_bytes(),
                is_guess: false,
                wants_links: true,
            };
            let facts = crate::parse(&source).unwrap();
            let mut names: Vec<&str> = facts
                .symbols
                .iter()
                .map(|symbol| symbol.name.as_str())
                .collect();
            names.sort_unstable();
            assert_eq!(names, ["a-b", "c"], "{broken}");
            assert!(facts.has_errors(), "{broken}");
        }
    }
}
