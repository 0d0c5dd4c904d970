//! Rewrites valid Swift that the grammar rejects into forms that it accepts. Every offset stays the
//! same, and so does every brace, so a file that is really broken still has errors.

use std::ops::Range;

use language_kit::text::blank;

use crate::tokens::{Token, directive_at_start, is_word};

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
const TOKENS_BEFORE_VALUE: [&[u8]; 8] = [b"(", b"[", b"{", b",", b":", b"=", b"return", b"in"];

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

pub fn rewrite(text: &[u8], tokens: &[Token]) -> RewrittenText {
    let mut rewriter = Rewriter {
        tokens,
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

    /// Blanks the tokens at `positions`, keeps their names as uses, and moves to the last of them.
    fn remove(&mut self, positions: Range<usize>) {
        self.position = positions.end - 1;
        for token in &self.tokens[positions] {
            if is_word(token.text) && token.text != b"where" {
                self.rewritten.removed_uses.push(token.range.clone());
            }
            blank(&mut self.rewritten.text[token.range.clone()]);
        }
    }

    fn rewrite_current_token(&mut self) {
        let token = self.current();
        let next = self.peek(1);
        match token.text {
            b"#if" | b"#elseif" | b"#else" | b"#endif" if token.starts_line => {
                self.remove_directive();
            }
            [b'#', ..] if token.starts_line => self.rewrite_macro_call(),
            // The pattern `case .success():`.
            b"(" if next == b")" && self.peek(2) == b":" && self.peek(-2) == b"." => {
                self.replace(2, b"");
            }
            b"(" if next == b")" => self.rewrite_empty_tuple(),
            b";" => self.rewrite_semicolon(),
            b"nonisolated" if next == b"(" && self.peek(3) == b")" => self.rewrite_nonisolated(),
            // In `if await ready {…}`, the grammar takes the block for a trailing closure.
            b"await" | b"try" if is_word(next) && self.peek(-1) != b"." => self.replace(1, b""),
            b"sending" if self.peek(-2) == b"-" && self.peek(-1) == b">" => self.replace(1, b""),
            b"," => self.join_with_next_line(),
            // The key path `\.[index]`, which the grammar accepts only with a type.
            b"." if self.peek(-1) == b"\\" && next == b"[" => self.replace(1, b"T"),
            b"typealias" => self.remove_constraints_of_alias(),
            // The compiler's own attributes have arguments that are no expressions.
            b"_specialize" | b"_lifetime" if self.peek(-1) == b"@" && next == b"(" => {
                self.remove_attribute_arguments();
            }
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
        self.remove(self.position..self.position + directive.len());
    }

    /// Removes the `where T: P` of `typealias A<T> = B<T> where T: P`, up to the end of its line.
    fn remove_constraints_of_alias(&mut self) {
        let mut start = None;
        let mut end = self.position + 1;
        while let Some(token) = self.tokens.get(end) {
            if token.text == b"where" {
                start.get_or_insert(end);
            } else if token.starts_line || matches!(token.text, b"{" | b"}" | b";" | b"typealias") {
                break;
            }
            end += 1;
        }
        if let Some(start) = start {
            self.remove(start..end);
        }
    }

    /// Removes the parentheses after the current token, unless they span several lines.
    fn remove_attribute_arguments(&mut self) {
        let start = self.position + 1;
        let mut depth = 0;
        for (distance, token) in self.tokens[start..].iter().enumerate() {
            if token.starts_line || matches!(token.text, b"{" | b"}" | b"@") {
                return;
            }
            match token.text {
                b"(" => depth += 1,
                b")" => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                self.remove(start..start + distance + 1);
                return;
            }
        }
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
        let is_method_call = self.peek(-2) == b"." && is_word(self.peek(-1));
        let may_be_value = token.starts_line
            || is_after_nil_coalescing
            || (TOKENS_BEFORE_VALUE.contains(&self.peek(-1)) && !is_method_call);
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

    /// The grammar ends a `where` clause at a line break after one of its commas.
    fn join_with_next_line(&mut self) {
        let Some(next) = self.tokens.get(self.position + 1) else {
            return;
        };
        let between = self.current().range.end..next.range.start;
        let between = &mut self.rewritten.text[between];
        if between.trim_ascii().is_empty() {
            between.fill(b' ');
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
