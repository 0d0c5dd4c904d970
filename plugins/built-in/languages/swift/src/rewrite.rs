//! Rewrites valid Swift that the grammar rejects into forms that it accepts. Every offset stays the
//! same, and so does every brace, so a file that is really broken still has errors.

use std::ops::Range;

use language_kit::text::{blank, leading_identifier};

use crate::tokens::{Token, tokenize};

/// Stands for the name of a macro. Unlike a macro call, a variable is accepted among the members of
/// a type and after an attribute.
const UNNAMED_VARIABLE: &[u8] = b"let _=";
/// Stands for `()`. A name is accepted both as a value and as a type.
const PLACEHOLDER_NAME: &[u8] = b" V";
/// After these tokens, the next line goes on with the same statement.
const CONTINUING_TOKENS: [&[u8]; 13] = [
    b"(", b"[", b",", b":", b"=", b"&", b"|", b"if", b"guard", b"while", b"return", b"try",
    b"await",
];
/// After these tokens, `()` is neither a call nor a function's parameters.
const TOKENS_BEFORE_VALUE: [&[u8]; 9] = [
    b"(", b"[", b"{", b",", b":", b"=", b"return", b"in", b"yield",
];

pub struct RewrittenText {
    pub text: Vec<u8>,
    /// The names that the file uses and `text` no longer has.
    pub removed_uses: Vec<Range<usize>>,
}

struct Rewriter<'a> {
    tokens: &'a [Token<'a>],
    /// The position in `tokens` of the current token.
    position: usize,
    rewritten: RewrittenText,
}

pub fn rewrite(text: &[u8]) -> RewrittenText {
    let tokens = tokenize(text);
    let mut rewriter = Rewriter {
        tokens: &tokens,
        position: 0,
        rewritten: RewrittenText {
            text: text.to_vec(),
            removed_uses: Vec::new(),
        },
    };
    while rewriter.position < tokens.len() {
        rewriter.rewrite_current_token();
        rewriter.position += 1;
    }
    rewriter.rewritten
}

impl<'a> Rewriter<'a> {
    fn current(&self) -> &'a Token<'a> {
        &self.tokens[self.position]
    }

    /// Returns the text of the token that is `distance` after the current one, or before it if
    /// `distance` is negative. The text is empty if there is no such token.
    fn peek(&self, distance: isize) -> &'a [u8] {
        let position = self.position.checked_add_signed(distance);
        match position.and_then(|position| self.tokens.get(position)) {
            Some(token) => token.text,
            None => b"",
        }
    }

    /// Overwrites `count` tokens from the current one with `replacement`, which must not be longer
    /// than they are, and pads it with spaces.
    fn replace(&mut self, count: usize, replacement: &[u8]) {
        for token in &self.tokens[self.position..self.position + count] {
            blank(&mut self.rewritten.text[token.range.clone()]);
        }
        let start = self.current().range.start;
        self.rewritten.text[start..start + replacement.len()].copy_from_slice(replacement);
    }

    fn rewrite_current_token(&mut self) {
        let token = self.current();
        let next = self.peek(1);
        match token.text {
            b"#if" | b"#elseif" | b"#else" | b"#endif" if token.starts_line => {
                self.remove_directive();
            }
            [b'#', ..] if token.starts_line => self.rewrite_macro_call(),
            b"(" if next == b")" => self.rewrite_empty_tuple(),
            b";" => self.rewrite_semicolon(),
            b"nonisolated" if next == b"(" && self.peek(3) == b")" => self.rewrite_nonisolated(),
            // In `if await ready {…}`, the grammar takes the block for a trailing closure.
            b"await" if is_word(next) && self.peek(-1) != b"." => self.replace(1, b""),
            b"__owned" | b"__shared" => self.replace(1, b""),
            // The grammar knows neither of these accessors.
            b"_read" | b"init" if next == b"{" && matches!(self.peek(-1), b"{" | b"}" | b")") => {
                self.replace(1, b"get");
            }
            _ => {}
        }
    }

    /// Removes a line such as `#if DEBUG`, which the grammar rejects around attributes and the
    /// cases of a `switch`. Each branch is complete code in Swift, so all of them can stay.
    fn remove_directive(&mut self) {
        let Some(directive) = directive_at_start(&self.tokens[self.position..]) else {
            return;
        };
        for token in directive {
            if is_word(token.text) {
                self.rewritten.removed_uses.push(token.range.clone());
            }
        }
        self.replace(directive.len(), b"");
        self.position += directive.len() - 1;
    }

    /// Turns a statement such as `#warning("…")` or `#Preview {…}` into `let _= ("…")`.
    fn rewrite_macro_call(&mut self) {
        let token = self.current();
        let is_call = is_word(&token.text[1..]) && matches!(self.peek(1), b"(" | b"{");
        let starts_statement = !CONTINUING_TOKENS.contains(&self.peek(-1));
        if !is_call || !starts_statement || token.text.len() < UNNAMED_VARIABLE.len() {
            return;
        }

        // These two are keywords, and not the names of macros.
        if !matches!(token.text, b"#warning" | b"#error") {
            let name = token.range.start + 1..token.range.end;
            self.rewritten.removed_uses.push(name);
        }
        self.replace(1, UNNAMED_VARIABLE);
    }

    /// Replaces the value `()`, as in `.success(())`.
    fn rewrite_empty_tuple(&mut self) {
        let token = self.current();
        let is_after_nil_coalescing = self.peek(-2) == b"?" && self.peek(-1) == b"?";
        let may_be_value = token.starts_line
            || is_after_nil_coalescing
            || TOKENS_BEFORE_VALUE.contains(&self.peek(-1));
        let is_function_type = matches!(self.peek(2), b"-" | b"async" | b"throws");
        let is_empty = self.tokens[self.position + 1].range.start == token.range.end;
        if may_be_value && !is_function_type && is_empty {
            self.replace(2, PLACEHOLDER_NAME);
        }
    }

    /// Moves a `;` in front of the spaces before it, since the grammar rejects `a ; b`.
    fn rewrite_semicolon(&mut self) {
        let token = self.current();
        if token.starts_line {
            return;
        }
        let previous_end = self.tokens[self.position - 1].range.end;
        let with_spaces = &mut self.rewritten.text[previous_end..token.range.end];
        if with_spaces.trim_ascii_start() == b";" {
            with_spaces.rotate_right(1);
        }
    }

    /// The grammar rejects `nonisolated(unsafe)` on a local variable, and `nonisolated(nonsending)`
    /// on a function type.
    fn rewrite_nonisolated(&mut self) {
        let token_count = 4;
        match self.peek(4) {
            // Another modifier keeps the start of the variable where it is.
            b"let" | b"var" => self.replace(token_count, b"lazy"),
            b"(" | b"@" if self.peek(2) == b"nonsending" => self.replace(token_count, b""),
            _ => {}
        }
    }
}

fn is_word(text: &[u8]) -> bool {
    leading_identifier(text).is_some()
}

/// Returns the tokens of the directive that `tokens` start with, including its condition. Returns
/// `None` if an unfinished condition runs on into other code.
fn directive_at_start<'a>(tokens: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    for length in 1..tokens.len() {
        let last = &tokens[length - 1];
        let next = &tokens[length];
        let is_at_operator = matches!(last.text, b"&" | b"|") || matches!(next.text, b"&" | b"|");
        if next.starts_line && !is_at_operator {
            return Some(&tokens[..length]);
        }

        let has_adjacent_words = is_word(last.text) && is_word(next.text);
        if has_adjacent_words || matches!(next.text, [b'{' | b'}' | b'#', ..]) {
            return None;
        }
    }
    Some(tokens)
}
