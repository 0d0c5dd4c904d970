//! Reads what stands around the parameters of a function or a lambda.

use language_kit::{Role, Value};

use super::brackets::BracketKind;
use super::walker::Walker;
use crate::c_text::tokens::MAX_SEARCHED_TOKENS;

/// How long the name of an operator may be, as in `operator const a::b *`.
const MAX_OPERATOR_TOKENS: usize = 6;

impl Walker<'_> {
    /// Reads from the parameters at `opening` to the function's body, and returns the kind of the
    /// parameters' bracket.
    pub fn read_function_tail(&mut self, opening: usize) -> BracketKind {
        let mut position = self.code.after(opening);
        let mut is_in_initializers = false;
        for _ in 0..MAX_SEARCHED_TOKENS {
            match self.code.text(position) {
                b"" | b";" | b"}" | b")" | b"=" => break,
                b"," if !is_in_initializers => break,
                b":" | b"," if self.code.is_cpp => {
                    is_in_initializers = true;
                    position = self.read_member_initializer(position + 1);
                }
                b"->" => self.read_trailing_return_type(opening, position),
                b"{" => {
                    self.expected_brackets.insert(position, BracketKind::Block);
                    self.bracket.read_until = self.bracket.read_until.max(position);
                    let scope_end = self.code.closing(position).unwrap_or(self.bracket.closing);
                    return BracketKind::Parameters { scope_end };
                }
                _ if self.code.is_name(position) => position = self.code.after_name(position) - 1,
                _ => {}
            }
            position = self.code.after(position);
        }
        BracketKind::Parameters {
            scope_end: position - 1,
        }
    }

    /// Links the `a` of `: a(1)` in a constructor, and returns the position of its bracket.
    fn read_member_initializer(&mut self, start: usize) -> usize {
        let Some(name) = self.code.last_name(start) else {
            return start;
        };
        let end = self.code.after_name(name);
        let is_base = end > start + 1 || self.code.text(name)[0].is_ascii_uppercase();
        if is_base {
            self.expect_role(name, Role::Construct);
        } else {
            self.expected_names
                .insert(name, (Role::Write, Value::OwnType));
        }
        end
    }

    fn read_trailing_return_type(&mut self, parameters: usize, arrow: usize) {
        self.return_arrows.insert(arrow);
        let Some(specifiers) = self.specifiers_at(arrow + 1) else {
            return;
        };
        if let Some(name) = specifiers.name {
            self.expect_role(name, Role::Type);
        }
        // The function's type is recorded after this one, and so its `auto` does not count.
        if self.code.follows_name(parameters) && self.is_symbol(parameters - 1) {
            let offset = self.code.tokens[parameters - 1].start;
            self.links.types.push((offset, specifiers.value));
        }
    }

    /// Reads the head of an operator's declaration.
    pub fn read_operator(&mut self, keyword: usize) {
        if self.bracket.kind != BracketKind::Members && self.bracket.kind != BracketKind::Namespace
        {
            return;
        }
        // The token directly after the keyword belongs to the name, even in `operator()`.
        let first = keyword + 2;
        let mut candidates = first..first + MAX_OPERATOR_TOKENS;
        if let Some(opening) = candidates.find(|&position| self.code.is(position, "(")) {
            let kind = self.read_function_tail(opening);
            self.expected_brackets.insert(opening, kind);
        }
    }

    /// Reads the head of a lambda, if the square brackets are its captures.
    pub fn read_lambda(&mut self, opening: usize, closing: usize) {
        let is_lambda = self.code.is_cpp
            && matches!(self.code.text(closing + 1), b"(" | b"{")
            && self.operand_before(opening).is_none()
            && self.code.text_before(opening) != b"operator";
        if !is_lambda {
            return;
        }
        let mut scope_end = self.code.after(closing + 1) - 1;
        if self.code.is(closing + 1, "(") {
            let kind = self.read_function_tail(closing + 1);
            if let BracketKind::Parameters { scope_end: end } = kind {
                scope_end = end;
            }
            self.expected_brackets.insert(closing + 1, kind);
        }

        let mut position = opening + 1;
        while position < closing {
            // In `[a = a]`, the second name is not the new variable.
            if self.code.is_name(position)
                && self.code.is_assignment(position + 1)
                && self.code.text(position) != self.code.text(position + 2)
            {
                self.bind(position, scope_end, Value::Expression);
            }
            position = self.code.after(position);
        }
    }
}
