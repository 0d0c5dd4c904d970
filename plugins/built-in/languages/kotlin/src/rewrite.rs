//! Rewrites the valid Kotlin that the grammar rejects or misreads, and keeps every offset.

use std::ops::Range;

use language_kit::text::{blank, leading_identifier, starts_line};

use crate::tokens::Tokens;

/// How far to look for the end of `context(…)`.
const MAX_CONTEXT_TOKENS: usize = 100;
/// A modifier that the grammar accepts on any definition, and that is shorter than `context`.
const NEUTRAL_MODIFIER: &[u8] = b"open";

pub struct Rewritten {
    pub text: Vec<u8>,
    /// The names in the code that was overwritten.
    pub hidden_uses: Vec<Range<usize>>,
}

struct Rewriter<'a> {
    original: &'a [u8],
    tokens: &'a [Range<usize>],
    result: Rewritten,
}

pub fn for_grammar(text: &[u8], tokens: &Tokens) -> Rewritten {
    let mut rewriter = Rewriter {
        original: text,
        tokens: &tokens.code,
        result: Rewritten {
            text: text.to_vec(),
            hidden_uses: Vec::new(),
        },
    };
    // The grammar skips the character after `\$`, and takes `\$` for an escape in a raw string too.
    for escape in &tokens.awkward_escapes {
        blank(&mut rewriter.result.text[escape.clone()]);
    }
    // The grammar drops a block comment before some words, such as `abstract`.
    for comment in &tokens.comments {
        blank(&mut rewriter.result.text[comment.clone()]);
    }
    rewriter.rewrite_code();
    rewriter.result
}

impl<'a> Rewriter<'a> {
    fn rewrite_code(&mut self) {
        let mut has_seen_block = false;
        let mut is_in_enum_header = false;
        for position in 0..self.tokens.len() {
            match self.token(position) {
                b"enum" => is_in_enum_header = self.token(position + 1) == b"class",
                b"{" => {
                    has_seen_block = true;
                    // An enum without entries needs the semicolon in `{;`.
                    if !is_in_enum_header {
                        self.remove_semicolon_after(position);
                    }
                    is_in_enum_header = false;
                }
                // The grammar wants a line break after the last member in `class A { val b = 0 }`.
                b"}" => self.break_line_before(position),
                b";" => self.remove_semicolon_after(position),
                b"?" => self.remove_nullable_mark_before_reference(position),
                b":" => self.remove_reference_mark_at_line_start(position),
                b"@" => self.put_file_annotation_on_own_line(position),
                b"catch" | b"finally" => self.rename_function_named_like_clause(position),
                b"context" => self.replace_context_parameters(position),
                b"import" if has_seen_block => self.turn_import_into_expression(position),
                _ => {}
            }
        }
    }

    /// Returns the text of a token, which is empty past the last token.
    fn token(&self, position: usize) -> &'a [u8] {
        match self.tokens.get(position) {
            Some(range) => &self.original[range.clone()],
            None => b"",
        }
    }

    fn previous_token(&self, position: usize) -> &'a [u8] {
        match position.checked_sub(1) {
            Some(previous) => self.token(previous),
            None => b"",
        }
    }

    fn is_first_on_line(&self, position: usize) -> bool {
        starts_line(self.original, self.tokens[position].start)
    }

    fn blank_token(&mut self, position: usize) {
        blank(&mut self.result.text[self.tokens[position].clone()]);
    }

    /// Turns the space before a token into a line break, if there is such a space.
    fn break_line_before(&mut self, position: usize) {
        let start = self.tokens[position].start;
        if let [.., space @ b' '] = &mut self.result.text[..start] {
            *space = b'\n';
        }
    }

    /// The grammar rejects the last semicolon in `{;` and `;;`.
    fn remove_semicolon_after(&mut self, position: usize) {
        if self.token(position + 1) == b";" {
            self.blank_token(position + 1);
        }
    }

    /// The grammar reads `?:` in `String?::plus`.
    fn remove_nullable_mark_before_reference(&mut self, position: usize) {
        if self.original[self.tokens[position].end..].starts_with(b"::") {
            self.blank_token(position);
        }
    }

    /// The grammar joins a line that starts with `::name` to the line before.
    fn remove_reference_mark_at_line_start(&mut self, position: usize) {
        if self.token(position + 1) == b":"
            && self.token(position + 2) != b"class"
            && self.is_first_on_line(position)
        {
            self.blank_token(position);
            self.blank_token(position + 1);
        }
    }

    /// The grammar wants a line break between `@file:A` and `@file:B`.
    fn put_file_annotation_on_own_line(&mut self, position: usize) {
        if self.token(position + 1) == b"file" && self.token(position + 2) == b":" {
            self.break_line_before(position);
        }
    }

    /// The grammar takes a call such as `catch<Failure> {…}` for a clause of `try`.
    fn rename_function_named_like_clause(&mut self, position: usize) {
        let opening_bracket = match self.token(position) {
            b"catch" => b"(",
            _ => b"{",
        };
        let is_clause =
            self.previous_token(position) == b"}" && self.token(position + 1) == opening_bracket;
        if !is_clause {
            self.result.text[self.tokens[position].start] = b'_';
        }
    }

    /// The grammar does not know the `context(log: Logger)` before a definition. A modifier takes
    /// its place, so that the definition still starts there.
    fn replace_context_parameters(&mut self, position: usize) {
        if self.token(position + 1) != b"(" || !self.is_first_on_line(position) {
            return;
        }
        let Some(closing) = self.closing_parenthesis(position + 1) else {
            return;
        };
        if !can_start_definition(self.token(closing + 1)) {
            return;
        }

        for inner in position + 1..closing {
            if leading_identifier(self.token(inner)).is_some() {
                self.result.hidden_uses.push(self.tokens[inner].clone());
            }
        }
        // Before a line break, the grammar would take the modifier for a variable.
        let next_text = self.original[self.tokens[closing].end..].trim_ascii_start();
        let end = self.original.len() - next_text.len();
        let replaced = &mut self.result.text[self.tokens[position].start..end];
        replaced.fill(b' ');
        replaced[..NEUTRAL_MODIFIER.len()].copy_from_slice(NEUTRAL_MODIFIER);
    }

    fn closing_parenthesis(&self, opening: usize) -> Option<usize> {
        let mut depth = 0;
        for position in opening..opening + MAX_CONTEXT_TOKENS {
            match self.token(position) {
                b"(" => depth += 1,
                b")" if depth == 1 => return Some(position),
                b")" => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// A Gradle script may have imports after its `plugins {…}`, but the grammar wants them first.
    fn turn_import_into_expression(&mut self, position: usize) {
        if self.token(position + 2) != b"." || !self.is_first_on_line(position) {
            return;
        }
        self.blank_token(position);
        let mut dot = position + 2;
        while self.token(dot + 2) == b"." {
            dot += 2;
        }
        if self.token(dot + 1) == b"*" {
            self.blank_token(dot);
            self.blank_token(dot + 1);
        }
    }
}

/// Returns whether a function or a property can start with this token.
fn can_start_definition(token: &[u8]) -> bool {
    const FIRST_TOKENS: [&str; 19] = [
        "@",
        "abstract",
        "actual",
        "expect",
        "final",
        "fun",
        "infix",
        "inline",
        "internal",
        "open",
        "operator",
        "override",
        "private",
        "protected",
        "public",
        "suspend",
        "tailrec",
        "val",
        "var",
    ];
    FIRST_TOKENS.iter().any(|first| first.as_bytes() == token)
}
