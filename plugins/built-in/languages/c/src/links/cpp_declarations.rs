//! Reads the declarations that only C++ has.

use language_kit::{Import, Role, Value};

use super::brackets::BracketKind;
use super::walker::Walker;
use crate::c_text::tokens::closing_angle_bracket;

impl Walker<'_> {
    /// Records the bases of the class `name`, which stand between `start` and its body.
    pub fn read_bases(&mut self, name: usize, start: usize, body: usize) {
        let mut position = start;
        while position < body {
            let is_base = matches!(
                self.code.text_before(position),
                b":" | b"," | b"public" | b"protected" | b"private" | b"virtual"
            );
            if is_base && let Some(base) = self.code.last_name(position) {
                self.expect_role(base, Role::Type);
                let offset = self.code.tokens[name].start;
                self.links.bases.push((offset, self.value_of_name(base)));
                position = self.code.after_name(base);
            } else {
                position = self.code.after(position);
            }
        }
    }

    pub fn read_template_parameters(&mut self, keyword: usize) {
        if !self.code.is(keyword + 1, "<") {
            return;
        }
        let Some(distance) = closing_angle_bracket(&self.code.tokens[keyword..]) else {
            return;
        };
        let closing = keyword + distance;
        if closing < self.bracket.read_until {
            // A parameter of a template is itself a template.
            return;
        }
        self.bracket.read_until = closing + 1;

        let mut scope_end = self.code.statement_end(closing + 1);
        // The braces were those of a member initializer, as in `: a{1}, b{2} {…}`.
        if matches!(self.code.text(scope_end + 1), b"," | b"{") {
            scope_end = self.code.statement_end(scope_end + 1);
        }
        let mut is_in_default = false;
        let mut position = keyword + 2;
        while position < closing {
            match self.code.text(position) {
                b"=" => is_in_default = true,
                b"," => is_in_default = false,
                b"<" | b"::" => {}
                _ if self.code.is_name(position) => {
                    let is_declared = !is_in_default
                        && matches!(self.code.text(position + 1), b"," | b">" | b"=")
                        && !matches!(self.code.text_before(position), b"<" | b"," | b"::");
                    if is_declared {
                        self.template_parameters.insert(self.code.text(position));
                        self.bind(position, scope_end, Value::Expression);
                    }
                    position = self.code.after_name(position) - 1;
                }
                _ => {}
            }
            position = self.code.after(position);
        }
    }

    /// Binds the names of `auto [a, b]`. Returns false if there is no `[` at `opening`.
    pub fn read_structured_binding(&mut self, opening: usize) -> bool {
        if !self.code.is(opening, "[") {
            return false;
        }
        let mut name = opening + 1;
        while self.code.is_name(name) {
            self.bind(name, self.bracket.scope_end(), Value::Expression);
            if !self.code.is(name + 1, ",") {
                break;
            }
            name += 2;
        }
        true
    }

    pub fn read_namespace(&mut self, keyword: usize) {
        let name = self.code.last_name(keyword + 1);
        let end = name.unwrap_or(keyword) + 1;
        if self.code.is(end, "{") {
            self.expected_brackets.insert(end, BracketKind::Namespace);
        } else if self.code.is(end, "=")
            && let Some(name) = name
            && let Some(original) = self.code.last_name(end + 1)
        {
            self.import_name(name, original);
        }
    }

    pub fn read_using(&mut self, keyword: usize) {
        let is_namespace = self.code.is(keyword + 1, "namespace");
        let start = keyword + 1 + usize::from(is_namespace);
        let Some(name) = self.code.last_name(start) else {
            return;
        };
        if is_namespace {
            self.expect_role(name, Role::Type);
            let mut parts = Vec::new();
            for part in &self.code.tokens[start..=name] {
                if part.is_word() {
                    parts.push(String::from_utf8_lossy(part.text));
                }
            }
            self.add_import(None, name, Value::Package(parts.join(".")));
        } else if self.code.is(name + 1, "=") {
            self.read_alias(name);
        } else if self.bracket.kind != BracketKind::Members && !self.code.is(start, "std") {
            // In a class, and for `std::swap`, the name only joins other overloads.
            self.import_name(name, name);
        }
    }

    /// Reads `using name = T`.
    fn read_alias(&mut self, name: usize) {
        let Some(specifiers) = self.specifiers_at(name + 2) else {
            return;
        };
        if let Some(original) = specifiers.name {
            self.expect_role(original, Role::Type);
        }
        if !self.code.is(specifiers.end, "(") {
            let offset = self.code.tokens[name].start;
            self.links.types.push((offset, specifiers.value));
        }
    }

    fn import_name(&mut self, name: usize, original: usize) {
        self.expect_role(original, Role::Import);
        self.add_import(Some(name), original, self.value_of_name(original));
    }

    /// Adds an import that holds from the token at `last` to the end of the innermost bracket.
    fn add_import(&mut self, name: Option<usize>, last: usize, target: Value) {
        let mut local = None;
        if let Some(name) = name {
            let token = self.code.tokens[name];
            local = Some((token.range(), String::from_utf8_lossy(token.text).into()));
        }
        let scope_end = self.bracket.scope_end().max(last);
        self.links.imports.push(Import {
            local,
            target,
            scope: self.code.end_offset(last)..self.code.end_offset(scope_end),
            is_exported: self.bracket.kind == BracketKind::Namespace,
        });
    }
}
