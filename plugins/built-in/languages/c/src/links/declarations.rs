//! Reads declarations. A declared symbol gets a type, and a local name becomes a binding.

use language_kit::{Role, Value};

use super::brackets::BracketKind;
use super::types::Specifiers;
use super::walker::Walker;

/// An `auto` variable, which gets its value when its initializer has been read.
pub struct InferredVariable {
    /// Its position in `Links::bindings`.
    binding: usize,
    /// The position of its `=`, or of the `:` in a `for` loop.
    separator: usize,
}

/// The part of a declaration that is about one name, such as `*a[2]` or `(*f)`.
struct Declarator {
    name: usize,
    /// The position after the declarator, or that of its parameters.
    end: usize,
    dimensions: usize,
    is_parenthesized: bool,
}

impl Walker<'_> {
    pub fn may_start_declaration(&self, position: usize) -> bool {
        if position < self.bracket.read_until {
            return false;
        }
        let before = self.code.text_before(position);
        match self.bracket.kind {
            BracketKind::Parameters { .. } => matches!(before, b"(" | b","),
            BracketKind::Condition { .. } => before == b"(",
            BracketKind::Block | BracketKind::Members | BracketKind::Namespace => match before {
                b"" | b";" | b"{" | b"}" => true,
                b":" => self.follows_label(position),
                // A macro needs no `;` after it.
                b")" => {
                    self.operand_before(position).is_some()
                        && self.bracket.specifiers.is_none()
                        && self.code.tokens[position].starts_line
                }
                // This ends `template <…>`.
                b">" => {
                    position == self.bracket.read_until && self.operands[position - 1].is_none()
                }
                _ => self.code.tokens[position - 1].is_string() && self.code.is_word(position),
            },
            _ => false,
        }
    }

    /// Returns whether the `:` before `position` ends a label, such as `public:` or `case 1:`.
    fn follows_label(&self, position: usize) -> bool {
        self.bracket.kind == BracketKind::Members
            || matches!(
                self.code.text(position.wrapping_sub(3)),
                b";" | b"{" | b"}" | b"case"
            )
    }

    pub fn read_declaration(&mut self, start: usize) {
        let Some(mut specifiers) = self.specifiers_at(start) else {
            return;
        };
        let is_declared = self.read_declarator(specifiers.end, &mut specifiers);
        let is_parameter = matches!(self.bracket.kind, BracketKind::Parameters { .. });
        if (is_declared || is_parameter)
            && let Some(name) = specifiers.name
        {
            self.expect_role(name, Role::Type);
        }
        if is_declared || specifiers.has_keyword {
            self.bracket.read_until = self.bracket.read_until.max(specifiers.end + 1);
        }
        if is_parameter {
            // A parameter without a name ends directly after its type.
            self.bracket.read_until = specifiers.end;
        } else if is_declared {
            self.bracket.specifiers = Some(specifiers);
        }
    }

    pub fn read_next_declarator(&mut self, comma: usize) {
        self.infer_variable(comma);
        if let Some(mut specifiers) = self.bracket.specifiers.take() {
            self.read_declarator(comma + 1, &mut specifiers);
            self.bracket.specifiers = Some(specifiers);
        }
    }

    pub fn end_declaration(&mut self, end: usize) {
        self.infer_variable(end);
        self.bracket.specifiers = None;
    }

    fn infer_variable(&mut self, initializer_end: usize) {
        let Some(variable) = self.bracket.inferred_variable.take() else {
            return;
        };
        let mut value = self.value_between(variable.separator + 1, initializer_end);
        if self.code.is(variable.separator, ":") {
            value = value.element();
        }
        self.links.bindings[variable.binding].value = value;
    }

    /// Declares the name in the declarator at `start`. Returns false if there is no declarator.
    fn read_declarator(&mut self, start: usize, specifiers: &mut Specifiers) -> bool {
        if specifiers.is_auto && self.read_structured_binding(self.after_pointers(start)) {
            return true;
        }
        let Some(declarator) = self.declarator_at(start) else {
            return false;
        };
        if !self.is_declaration(start, specifiers, &declarator) {
            return false;
        }
        let Declarator { name, end, .. } = declarator;

        let is_local = !matches!(
            self.bracket.kind,
            BracketKind::Members | BracketKind::Namespace
        );
        // In a C++ function, `T a(b)` constructs a variable.
        let is_constructed = self.code.is_cpp && is_local && !declarator.is_parenthesized;
        let has_parameters = self.code.is(end, "(") && !is_constructed;
        if has_parameters {
            let kind = self.read_function_tail(end);
            self.expected_brackets.insert(end, kind);
        }

        let mut value = specifiers.value.clone();
        if has_parameters && declarator.is_parenthesized {
            value = Value::Expression;
        }
        let is_prototype = has_parameters
            && !declarator.is_parenthesized
            && self.bracket.kind == BracketKind::Block;
        if self.is_symbol(name) {
            if specifiers.is_anonymous {
                // The members of a type without a name are the children of its first declarator.
                specifiers.is_anonymous = false;
                specifiers.value = self.value_of_name(name);
                value = self.value_of_name(name);
            } else {
                let offset = self.code.tokens[name].start;
                self.links.types.push((offset, value.clone()));
            }
        } else if !is_local {
            // The grammar has missed this definition.
            self.expected_names
                .insert(name, (Role::Unknown, Value::Unknown));
        } else if !specifiers.is_extern && !is_prototype {
            if specifiers.is_auto && matches!(self.code.text(end), b"=" | b":") {
                self.bracket.inferred_variable = Some(InferredVariable {
                    binding: self.links.bindings.len(),
                    separator: end,
                });
            }
            self.bind(name, self.bracket.scope_end(), value.clone());
        }

        let initializer = end + usize::from(self.code.is(end, "="));
        if self.code.is(initializer, "{") {
            self.expect_initializer(initializer, value, declarator.dimensions);
        }
        true
    }

    fn declarator_at(&self, start: usize) -> Option<Declarator> {
        let mut position = self.after_pointers(start);
        let is_parenthesized = self.code.is(position, "(");
        let name;
        if is_parenthesized {
            let inner = self.after_pointers(position + 1);
            name = self.code.last_name(inner)?;
            position = self.code.after(position);
            if name == start + 1 || !matches!(self.code.text(position), b"(" | b"[") {
                return None;
            }
        } else {
            name = self.code.last_name(position)?;
            position = self.code.after_name(name);
        }

        let mut dimensions = 0;
        while self.code.is(position, "[") {
            position = self.code.after(position);
            dimensions += 1;
        }
        if self.code.looks_like_macro(position) {
            position += 1;
            if self.code.is(position, "(") {
                position = self.code.after(position);
            }
        }
        Some(Declarator {
            name,
            end: position,
            dimensions,
            is_parenthesized,
        })
    }

    /// Tells a declaration from an expression of the same shape, such as `a & b` or `f(*a)[0]`.
    fn is_declaration(
        &self,
        start: usize,
        specifiers: &Specifiers,
        declarator: &Declarator,
    ) -> bool {
        let end = declarator.end;
        if self.is_symbol(declarator.name) {
            return true;
        }
        if self.code.text_before(declarator.name) == b"::" {
            return false;
        }
        let is_initialized = self.code.is_assignment(end) || matches!(self.code.text(end), b"{");
        match self.bracket.kind {
            BracketKind::Parameters { .. } => true,
            BracketKind::Condition { .. } => {
                let is_loop = self.code.text_before(self.bracket.opening) == b"for";
                is_initialized || (is_loop && matches!(self.code.text(end), b":" | b";" | b","))
            }
            _ if specifiers.has_keyword => true,
            _ if declarator.is_parenthesized => self.code.is(end, "("),
            _ if self.code.is(start, "&") => is_initialized,
            _ if self.code.is(start, "*") && self.code.is(end, "(") => {
                self.macro_parameters.is_none()
            }
            _ => is_initialized || matches!(self.code.text(end), b";" | b"," | b"("),
        }
    }
}
