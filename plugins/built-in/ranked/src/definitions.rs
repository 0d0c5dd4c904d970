//! Guesses which name a line of code defines, in any language and without parsing. A wrong guess
//! only changes the order of the results.

use crate::terms::is_word_byte;

/// A longer line is data or minified code, and is taken to define nothing.
const MAX_LINE_BYTES: usize = 400;

/// What a keyword at the start of a line says about the rest of the line.
enum KeywordKind {
    /// A keyword such as `public`, which shows that a definition follows.
    Modifier,
    /// A keyword such as `fn`, which the defined name follows.
    Definition,
    /// A keyword such as `struct`. A type's name follows, but C's `struct Cart *cart` does not
    /// define that type.
    Aggregate,
    /// A keyword such as `const`. A name follows, but a local variable is not counted as a
    /// definition.
    Variable,
    /// A keyword such as `if`. It starts a statement, which can look like a function's signature.
    Statement,
}

/// Returns the kind of keyword that `word` is, or `None` if it is not a keyword.
fn keyword_kind(word: &[u8]) -> Option<KeywordKind> {
    let kind = match word {
        b"abstract" | b"async" | b"data" | b"declare" | b"default" | b"export" | b"final"
        | b"inline" | b"internal" | b"local" | b"open" | b"override" | b"partial" | b"private"
        | b"protected" | b"pub" | b"public" | b"readonly" | b"sealed" | b"static" | b"typedef"
        | b"unsafe" | b"virtual" | b"constexpr" => KeywordKind::Modifier,
        b"def" | b"defmacro" | b"defmodule" | b"defp" | b"fn" | b"fun" | b"func" | b"function"
        | b"interface" | b"macro_rules" | b"module" | b"object" | b"proc" | b"protocol"
        | b"record" | b"sub" | b"trait" | b"type" | b"typealias" => KeywordKind::Definition,
        b"class" | b"enum" | b"struct" | b"union" => KeywordKind::Aggregate,
        b"const" | b"let" | b"val" | b"var" => KeywordKind::Variable,
        b"catch" | b"else" | b"elseif" | b"for" | b"foreach" | b"from" | b"if" | b"impl"
        | b"import" | b"lock" | b"match" | b"new" | b"return" | b"switch" | b"use" | b"using"
        | b"while" | b"with" => KeywordKind::Statement,
        _ => return None,
    };
    Some(kind)
}

fn is_keyword(word: &[u8]) -> bool {
    keyword_kind(word).is_some()
}

/// Returns the name that `line` seems to define, or `None` if it defines nothing. The name is never
/// empty.
pub fn defined_name(line: &[u8]) -> Option<&[u8]> {
    let code = line.trim_ascii();
    if code.is_empty() || code.len() > MAX_LINE_BYTES {
        return None;
    }

    // Without parsing, a line that is not indented is taken to be outside any function.
    let is_outside_function = !line[0].is_ascii_whitespace();
    let name = find_name(code, is_outside_function)?;
    if name.is_empty() { None } else { Some(name) }
}

/// Skips the modifiers at the start of `code`, and returns the word that is in the position of the
/// defined name. That word may be empty.
///
/// A line with a modifier, such as `private int count = 0`, is taken to be outside any function
/// even if it is indented, since it is probably a member of a class.
fn find_name(mut code: &[u8], mut is_outside_function: bool) -> Option<&[u8]> {
    loop {
        let (word, after_word) = split_first_word(code);
        if word.is_empty() {
            // Of the lines that start with punctuation, only C's `#define` counts as a definition.
            let after_define = code.strip_prefix(b"#define")?;
            return Some(first_word(after_define.trim_ascii_start()));
        }
        let (second_word, after_second_word) = split_first_word(after_word);

        match keyword_kind(word) {
            Some(KeywordKind::Statement) => return None,
            // Rust's `pub` may have a scope, as in `pub(crate)`.
            Some(KeywordKind::Modifier) if word == b"pub" => {
                code = skip_parentheses(after_word);
                is_outside_function = true;
            }
            // With no word after it, as in `open(path)`, the word is not used as a modifier.
            Some(KeywordKind::Modifier) if !second_word.is_empty() => {
                code = after_word;
                is_outside_function = true;
            }
            // In `enum class` and `const fn`, the second keyword decides.
            Some(KeywordKind::Aggregate | KeywordKind::Variable) if is_keyword(second_word) => {
                code = after_word;
            }
            Some(KeywordKind::Definition) => return name_after_keyword(word, after_word),
            Some(KeywordKind::Aggregate) if is_start_of_type_body(after_second_word) => {
                return Some(second_word);
            }
            Some(KeywordKind::Variable) => {
                // In C's `const char *name`, the second word is a type.
                let is_pointer_type = after_second_word.starts_with(b"*");
                if is_outside_function && !is_pointer_type && !is_import(code) {
                    return Some(second_word);
                }
                // The line may still define a name further on, as `const char *name(void)` does.
                return name_without_keyword(code, is_outside_function);
            }
            // `word` is no keyword, or only starts a type, as in `struct Cart *new_cart(void)`.
            _ => return name_without_keyword(code, is_outside_function),
        }
    }
}

/// Returns the name that follows a keyword of the kind `KeywordKind::Definition`.
fn name_after_keyword<'a>(keyword: &[u8], after_keyword: &'a [u8]) -> Option<&'a [u8]> {
    match keyword {
        // A Go method has its receiver before its name.
        b"func" => Some(first_word(skip_parentheses(after_keyword))),
        // The text after the keyword is `! name {`.
        b"macro_rules" => after_keyword.strip_suffix(b"{").map(last_word),
        _ => {
            let (word, after_word) = split_first_word(after_keyword);
            // In `def self.build` and `function M.setup`, the name comes after the dot.
            match after_word.strip_prefix(b".") {
                Some(after_dot) => Some(first_word(after_dot)),
                None => Some(word),
            }
        }
    }
}

/// Returns the name of a function or a constant that is defined without a keyword, as in
/// `int main(void)`, `render() {` or `LIMIT = 5`.
fn name_without_keyword(code: &[u8], is_outside_function: bool) -> Option<&[u8]> {
    // An indented line is probably a statement, unless it opens a body, as a method does.
    if !is_outside_function && !code.ends_with(b"{") {
        return None;
    }

    let delimiter_offset = memchr::memchr2(b'(', b'=', code)?;
    let before_delimiter = &code[..delimiter_offset];
    if code[delimiter_offset] == b'=' {
        if !is_outside_function || is_import(code) {
            return None;
        }
        // In `LIMIT: int = 5`, the name comes before the colon.
        let before_colon = before_delimiter.split(|&byte| byte == b':').next()?;
        return Some(last_word(before_colon));
    }

    // A signature has no string after its `(`, unlike the call `describe('Cart', () => {`.
    let has_string_argument = matches!(code.get(delimiter_offset + 1), Some(b'"' | b'\'' | b'`'));
    let is_method_call = before_delimiter.contains(&b'.');
    let is_call_or_prototype = code.ends_with(b";");
    // A sentence has a space before a `(`, as in "The cart (a list)", or ends with a full stop.
    let is_prose = before_delimiter.ends_with(b" ") || code.ends_with(b".");
    if has_string_argument || is_method_call || is_call_or_prototype || is_prose {
        return None;
    }

    let name = last_word(strip_generics(before_delimiter));
    // In `go func() {` the function has no name.
    if is_keyword(name) { None } else { Some(name) }
}

/// Returns whether the text after `struct Name` continues the definition of a type, as opposed to
/// declaring a variable of that type.
fn is_start_of_type_body(after_name: &[u8]) -> bool {
    match after_name.first() {
        None | Some(b'{' | b':' | b'<' | b'(' | b'[') => true,
        Some(_) => matches!(
            first_word(after_name),
            b"extends" | b"final" | b"implements" | b"where"
        ),
    }
}

/// Returns whether the line has a `require(…)`, as in `var Cart = require('cart')`. Such an import
/// looks like the definition of a variable.
fn is_import(code: &[u8]) -> bool {
    memchr::memmem::find(code, b"require(").is_some()
}

/// Returns the word that `text` starts with, which may be empty, and the remaining text without
/// its leading whitespace.
fn split_first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let word = first_word(text);
    (word, text[word.len()..].trim_ascii_start())
}

/// Returns the word that `text` starts with, which may be empty.
fn first_word(text: &[u8]) -> &[u8] {
    let length = text.iter().take_while(|&&byte| is_word_byte(byte)).count();
    &text[..length]
}

/// Returns the word that `text` ends with, which may be empty. Trailing whitespace is ignored.
fn last_word(text: &[u8]) -> &[u8] {
    text.trim_ascii_end()
        .rsplit(|&byte| !is_word_byte(byte))
        .next()
        .unwrap_or_default()
}

/// Skips a leading `(…)`, such as Go's receiver or Rust's `(crate)`, if `text` has one.
fn skip_parentheses(text: &[u8]) -> &[u8] {
    if text.starts_with(b"(")
        && let Some(close) = text.iter().position(|&byte| byte == b')')
    {
        return text[close + 1..].trim_ascii_start();
    }
    text
}

/// Removes a trailing `<…>`, if `text` has one.
fn strip_generics(text: &[u8]) -> &[u8] {
    if text.ends_with(b">")
        && let Some(open) = memchr::memrchr(b'<', text)
    {
        return &text[..open];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn defined_name_as_str(line: &str) -> Option<&str> {
        let name = defined_name(line.as_bytes())?;
        Some(str::from_utf8(name).unwrap())
    }

    #[test]
    fn a_definition_gives_its_name() {
        for line in [
            "    async def Cart(self):",
            "  def self.Cart(a)",
            "pub(crate) const fn Cart<T>() {",
            "pub struct Cart<T>(T);",
            "macro_rules! Cart {",
            "func (s *Shop) Cart() int {",
            "type Cart struct {",
            "export default class Cart extends Base {",
            "export const Cart = () => {",
            "  Cart(items) {",
            "shop.Cart = function () {",
            "    public static List<Item> Cart<T>(int count)",
            "enum class Cart {",
            "static struct shop *Cart(struct shop *shop)",
            "int Shop::Cart(int count,",
            "#define Cart(a) (a)",
            "Cart: int = 5\r\n",
        ] {
            assert_eq!(defined_name_as_str(line), Some("Cart"), "{line}");
        }
    }

    #[test]
    fn a_use_of_a_name_is_not_a_definition() {
        for line in [
            "    struct Cart *cart = next();",
            "struct Cart;",
            "int Cart(void);",
            "    const cart = new Cart();",
            "var Cart = require('cart');",
            "    if (cart) {",
            "    go func() {",
            "    Cart(items)",
            "describe('Cart', () => {",
            "    items.map(function () {",
            "// class Cart",
            "The cart (a list) is kept",
            "",
        ] {
            assert_eq!(defined_name_as_str(line), None, "{line}");
        }
    }
}
