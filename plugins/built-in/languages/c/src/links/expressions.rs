//! Gives each name its role and its receiver, and works out the values of expressions.

use language_kit::{Role, Value};

use super::brackets::BracketKind;
use super::walker::Walker;
use crate::c_text::words::is_all_caps;

/// The templates whose result has the type of their first argument.
const TYPED_TEMPLATES: [&str; 9] = [
    "const_cast",
    "dynamic_cast",
    "dynamic_pointer_cast",
    "make_shared",
    "make_unique",
    "qobject_cast",
    "reinterpret_cast",
    "static_cast",
    "static_pointer_cast",
];

/// A smart pointer has the value of its target, but after a `.` these may be its own methods.
const SMART_POINTER_METHODS: [&str; 12] = [
    "assign",
    "cast",
    "emplace",
    "get",
    "has_value",
    "isNull",
    "lock",
    "release",
    "reset",
    "swap",
    "value",
    "value_or",
];

/// A name or a bracket with all that is applied to it from the right, such as `a.b(c)[d]`.
#[derive(Clone)]
pub struct Operand {
    pub start: usize,
    pub value: Value,
    /// Whether this is only the `(T)` of a cast, whose operand follows.
    is_cast: bool,
}

impl Walker<'_> {
    pub fn set_operand(&mut self, start: usize, last: usize, value: Value) {
        self.operands[last] = Some(Operand {
            start,
            value,
            is_cast: false,
        });
    }

    pub fn set_cast(&mut self, start: usize, last: usize, value: Value) {
        self.operands[last] = Some(Operand {
            start,
            value,
            is_cast: true,
        });
    }

    pub fn operand_before(&self, position: usize) -> Option<&Operand> {
        let operand = self.operands.get(position.checked_sub(1)?)?.as_ref()?;
        if operand.is_cast {
            return None;
        }
        Some(operand)
    }

    pub fn value_before(&self, position: usize) -> Value {
        match self.operand_before(position) {
            Some(operand) => operand.value.clone(),
            None => Value::Expression,
        }
    }

    /// Returns the value of the tokens `start..end`, if they are one operand after any `*`, `&`,
    /// `new` and casts.
    pub fn value_between(&self, start: usize, end: usize) -> Value {
        let Some(operand) = self.operand_before(end) else {
            return Value::Expression;
        };
        let mut outermost_cast = None;
        let mut position = start;
        while position < operand.start {
            let next = self.code.after(position);
            match (self.code.text(position), &self.operands[next - 1]) {
                (b"*" | b"&", _) => {}
                (b"new", None) => {}
                (b"(", Some(cast)) if cast.is_cast => {
                    outermost_cast = outermost_cast.or(Some(cast));
                }
                _ => return Value::Expression,
            }
            position = next;
        }
        outermost_cast.unwrap_or(operand).value.clone()
    }

    pub fn link_name(&mut self, name: usize) {
        let mut start = name;
        let mut receiver = Value::Nothing;
        if let Some(separator) = self.separator_before(name) {
            receiver = self.receiver_before(separator, name);
            start = match self.operand_before(separator) {
                Some(operand) => operand.start,
                None => separator,
            };
        }

        let end = self.code.after_name(name);
        let mut role = self.role_between(start, end);
        if let Some((expected_role, expected_receiver)) = self.expected_names.remove(&name) {
            role = expected_role;
            if expected_receiver != Value::Nothing {
                receiver = expected_receiver;
            }
        } else if self.is_label(name) {
            receiver = Value::External;
        }
        // The role `Type` would pass by a binding whose name is in lower case.
        if role == Role::Type && self.may_be_type_parameter(name) {
            role = Role::Unknown;
        }
        receiver = self.receiver_in_macro(name, role, receiver);

        let mut value = self.value_of_name(name);
        if receiver == Value::Unknown {
            value = Value::Expression;
        } else if self.code.is(name, "std") && self.code.is(end, "::") {
            value = Value::Package("std".into());
        } else if end > name + 1 && self.code.tokens[name].is_any(&TYPED_TEMPLATES) {
            value = self.type_at(name + 2);
        }
        self.set_operand(start, end - 1, value);
        if end > name + 1 {
            self.bracket.read_until = self.bracket.read_until.max(end);
        }

        let offset = self.code.tokens[name].start;
        self.links.roles.push((offset, role));
        self.links.receivers.push((offset, receiver));
    }

    /// Returns the position of the `.`, `->` or `::` that makes a name a member.
    fn separator_before(&self, name: usize) -> Option<usize> {
        let mut separator = name.checked_sub(1)?;
        if self.code.is(separator, "template") {
            separator = separator.checked_sub(1)?;
        }
        match self.code.text(separator) {
            // The dot ends a `...`.
            b"." if self.code.text_before(separator) == b"." => None,
            b"->" if self.return_arrows.contains(&separator) => None,
            b"." | b"->" | b"::" => Some(separator),
            _ => None,
        }
    }

    fn receiver_before(&self, separator: usize, name: usize) -> Value {
        if self.code.is(separator, ".") {
            if let Some(value) = self.designated_type(separator) {
                return value;
            }
            if self.code.is_cpp
                && self.code.is(name + 1, "(")
                && self.code.tokens[name].is_any(&SMART_POINTER_METHODS)
            {
                return Value::Expression;
            }
        }
        if self.code.is(separator, "::") {
            return match self.operand_before(separator) {
                Some(operand) if operand.value != Value::Expression => operand.value.clone(),
                None if self.code.text_before(separator) != b">" => Value::Package(String::new()),
                _ => Value::Unknown,
            };
        }
        self.value_before(separator)
    }

    /// Returns the role of the name that ends the operand `start..end`.
    fn role_between(&self, start: usize, end: usize) -> Role {
        let before = self.code.text_before(start);
        if self.code.is(end, "::") {
            return Role::Type;
        }
        if self.code.is_cpp && before == b"new" {
            return Role::Construct;
        }
        match (self.code.text(end), self.code.text(end + 1)) {
            (b"(", _) => Role::Call,
            (b"{", _) if self.code.is_cpp => Role::Construct,
            (b"=", b"=") => Role::Read,
            (b"=", _) | (b"+", b"+") | (b"-", b"-") => Role::Write,
            (b"+" | b"-" | b"*" | b"/" | b"%" | b"&" | b"|" | b"^", b"=") => Role::Write,
            (b"*" | b"&", b")" | b"," | b">") => Role::Type,
            (b")", b"->" | b".") if self.bracket.kind == BracketKind::Expression => Role::Read,
            // The argument of a macro, a template or `sizeof` may be a type.
            (b")" | b"," | b">", _) if matches!(before, b"(" | b"," | b"<") => Role::Unknown,
            _ => Role::Read,
        }
    }

    fn may_be_type_parameter(&self, name: usize) -> bool {
        let text = self.code.text(name);
        if let Some(parameters) = &self.macro_parameters
            && parameters.contains(text)
        {
            return true;
        }
        self.template_parameters.contains(text)
    }

    fn is_label(&self, name: usize) -> bool {
        match self.code.text_before(name) {
            b"goto" => true,
            // A macro before a colon may stand for a `case`.
            b";" | b"{" | b"}" => {
                self.code.is(name + 1, ":")
                    && self.bracket.kind == BracketKind::Block
                    && !self.code.looks_like_macro(name)
            }
            _ => false,
        }
    }

    /// Corrects a receiver in the body of a macro, where a bare name may mean a variable or a
    /// member at the place of the macro's use.
    fn receiver_in_macro(&self, name: usize, role: Role, receiver: Value) -> Value {
        let Some(parameters) = &self.macro_parameters else {
            return receiver;
        };
        let token = self.code.tokens[name];
        if parameters.contains(token.text) {
            return Value::Nothing;
        }
        let is_pasted = self.code.text_before(name) == b"#" || self.code.is(name + 1, "#");
        let is_bound = matches!(role, Role::Call | Role::Type)
            || is_all_caps(token)
            || self.latest_scopes.contains_key(token.text);
        if is_pasted || (receiver == Value::Nothing && !is_bound) {
            return Value::Unknown;
        }
        receiver
    }
}
