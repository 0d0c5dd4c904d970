//! Guesses from one line, in any language, which name it defines. A wrong guess only changes an order.

use crate::terms::is_in_word;

/// A longer line is data or minified code.
const MAX_LINE_BYTES: usize = 400;

enum Keyword {
    /// Comes before a definition, and so shows that one follows.
    Modifier,
    /// The name follows.
    Defining,
    /// The name follows, though in C it may be a type that is only used.
    Aggregate,
    /// The name follows, but matters only outside a function.
    Variable,
    /// Starts a statement, which can look like a function's head.
    Statement,
}

fn keyword(word: &[u8]) -> Option<Keyword> {
    Some(match word {
        b"abstract" | b"async" | b"data" | b"declare" | b"default" | b"export" | b"final"
        | b"inline" | b"internal" | b"local" | b"open" | b"override" | b"partial" | b"private"
        | b"protected" | b"pub" | b"public" | b"readonly" | b"sealed" | b"static" | b"typedef"
        | b"unsafe" | b"virtual" | b"constexpr" => Keyword::Modifier,
        b"def" | b"defmacro" | b"defmodule" | b"defp" | b"fn" | b"fun" | b"func" | b"function"
        | b"interface" | b"macro_rules" | b"module" | b"object" | b"proc" | b"protocol"
        | b"record" | b"sub" | b"trait" | b"type" | b"typealias" => Keyword::Defining,
        b"class" | b"enum" | b"struct" | b"union" => Keyword::Aggregate,
        b"const" | b"let" | b"val" | b"var" => Keyword::Variable,
        b"catch" | b"else" | b"elseif" | b"for" | b"foreach" | b"from" | b"if" | b"impl"
        | b"import" | b"lock" | b"match" | b"new" | b"return" | b"switch" | b"use" | b"using"
        | b"while" | b"with" => Keyword::Statement,
        _ => return None,
    })
}

/// The word that `text` starts with, and what follows the spaces after it.
fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().take_while(|&&byte| is_in_word(byte)).count());
    (word, rest.trim_ascii_start())
}

fn last_word(text: &[u8]) -> &[u8] {
    text.trim_ascii_end()
        .rsplit(|&byte| !is_in_word(byte))
        .next()
        .unwrap_or_default()
}

/// What follows a leading `(…)`, such as Go's receiver or Rust's `(crate)`.
fn after_parentheses(text: &[u8]) -> &[u8] {
    let end = text
        .starts_with(b"(")
        .then(|| text.iter().position(|&byte| byte == b')'))
        .flatten();
    end.map_or(text, |end| text[end + 1..].trim_ascii_start())
}

pub fn name_in(line: &[u8]) -> Option<&[u8]> {
    let mut code =
        Some(line.trim_ascii()).filter(|code| !code.is_empty() && code.len() <= MAX_LINE_BYTES)?;
    let mut is_outermost = !line[0].is_ascii_whitespace();
    let name = loop {
        let (word, rest) = first_word(code);
        let (next, after_next) = first_word(rest);
        match keyword(word) {
            None if word.is_empty() => {
                break first_word(code.strip_prefix(b"#define")?.trim_ascii_start()).0;
            }
            Some(Keyword::Statement) => return None,
            Some(Keyword::Modifier) if word == b"pub" => {
                (code, is_outermost) = (after_parentheses(rest), true)
            }
            Some(Keyword::Modifier) if !next.is_empty() => (code, is_outermost) = (rest, true),
            Some(Keyword::Aggregate | Keyword::Variable) if keyword(next).is_some() => code = rest,
            Some(Keyword::Defining) if word == b"func" => {
                break first_word(after_parentheses(rest)).0;
            }
            Some(Keyword::Defining) if word == b"macro_rules" => {
                break last_word(rest.strip_suffix(b"{")?);
            }
            // In `def self.build` and `function M.setup`, the name comes after the dot.
            Some(Keyword::Defining) => {
                break after_next
                    .strip_prefix(b".")
                    .map_or(next, |name| first_word(name).0);
            }
            Some(Keyword::Aggregate) if opens_a_type(after_next) => break next,
            Some(Keyword::Variable)
                if is_outermost && !after_next.starts_with(b"*") && !is_import(code) =>
            {
                break next;
            }
            _ => break function_or_constant(code, is_outermost)?,
        }
    };
    Some(name).filter(|name| !name.is_empty())
}

/// Whether this text, after `struct Name`, begins a body and not a variable of that type.
fn opens_a_type(rest: &[u8]) -> bool {
    matches!(rest.first(), None | Some(b'{' | b':' | b'<' | b'(' | b'['))
        || matches!(
            first_word(rest).0,
            b"extends" | b"final" | b"implements" | b"where"
        )
}

fn is_import(code: &[u8]) -> bool {
    memchr::memmem::find(code, b"require(").is_some()
}

/// The name in a head with no keyword, as in `int main(void)`, `render() {` or `LIMIT = 5`.
fn function_or_constant(code: &[u8], is_outermost: bool) -> Option<&[u8]> {
    if !is_outermost && !code.ends_with(b"{") {
        return None;
    }
    let (head, rest) = code.split_at(memchr::memchr2(b'(', b'=', code)?);
    if rest.starts_with(b"=") {
        let name = head.split(|&byte| byte == b':').next().map(last_word);
        return name.filter(|_| is_outermost && !is_import(code));
    }
    let is_call = head.contains(&b'.')
        || code.ends_with(b";")
        || matches!(rest.get(1), Some(b'"' | b'\'' | b'`'));
    let is_prose = head.ends_with(b" ") || code.ends_with(b".");
    let before_generics = head
        .strip_suffix(b">")
        .and_then(|head| Some(&head[..memchr::memrchr(b'<', head)?]));
    // In `go func() {` the function has no name.
    Some(last_word(before_generics.unwrap_or(head)))
        .filter(|name| !is_call && !is_prose && keyword(name).is_none())
}
