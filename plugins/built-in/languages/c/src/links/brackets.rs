//! Tracks the open brackets, and tells what each of them holds.

use language_kit::{Role, Value};

use super::declarations::InferredVariable;
use super::types::Specifiers;
use super::walker::Walker;

#[derive(Clone, PartialEq)]
pub enum BracketKind {
    /// A file, a namespace or an `extern "C"` block.
    Namespace,
    /// The members of a struct, a union or a class.
    Members,
    /// Statements.
    Block,
    /// `scope_end` is the position at which the function ends.
    Parameters {
        scope_end: usize,
    },
    /// The parentheses after `for`, `if` and the like, whose statement ends at `scope_end`.
    Condition {
        scope_end: usize,
    },
    /// The braces around a value of this type, or around an array of such values.
    Initializer {
        value: Value,
        dimensions: usize,
    },
    Cast(Value),
    /// The arguments of a call with this result.
    Arguments(Value),
    /// Any other expression, or a list of enumerators.
    Expression,
}

pub struct Bracket {
    pub kind: BracketKind,
    pub opening: usize,
    pub closing: usize,
    /// The specifiers of the current declaration, which hold for each of its declarators.
    pub specifiers: Option<Specifiers>,
    pub inferred_variable: Option<InferredVariable>,
    /// Before this position, no declaration starts and no comma ends a declarator.
    pub read_until: usize,
}

impl Bracket {
    pub fn new(kind: BracketKind, opening: usize, closing: usize) -> Self {
        Self {
            kind,
            opening,
            closing,
            specifiers: None,
            inferred_variable: None,
            read_until: 0,
        }
    }

    /// Returns the position up to which a name that is declared in the bracket can be used.
    pub fn scope_end(&self) -> usize {
        match self.kind {
            BracketKind::Parameters { scope_end } | BracketKind::Condition { scope_end } => {
                scope_end
            }
            _ => self.closing,
        }
    }
}

impl Walker<'_> {
    pub fn open_bracket(&mut self, opening: usize) {
        let closing = match self.code.closing(opening) {
            Some(closing) => closing,
            // A block may be unclosed in a macro, or in a file that is being edited.
            None if self.code.is(opening, "{") => self.code.tokens.len(),
            None => return,
        };
        let kind = match self.expected_brackets.remove(&opening) {
            Some(kind) => kind,
            None if self.code.is(opening, "(") => self.parenthesis_kind(opening, closing),
            None if self.code.is(opening, "{") => self.brace_kind(opening, closing),
            None => {
                self.read_lambda(opening, closing);
                BracketKind::Expression
            }
        };
        let outer = std::mem::replace(&mut self.bracket, Bracket::new(kind, opening, closing));
        self.outer_brackets.push(outer);
    }

    fn parenthesis_kind(&mut self, opening: usize, closing: usize) -> BracketKind {
        if let b"for" | b"if" | b"while" | b"switch" | b"constexpr" = self.code.text_before(opening)
        {
            let scope_end = self.code.statement_end(closing + 1);
            return BracketKind::Condition { scope_end };
        }
        let follows_function_name = opening > 0
            && self
                .context
                .ends_function_name(self.code.tokens[opening - 1]);
        let is_catch = self.code.is_cpp && self.code.text_before(opening) == b"catch";
        if follows_function_name || is_catch {
            return self.read_function_tail(opening);
        }
        if let Some(callee) = self.operand_before(opening) {
            // `(a)(b)` may be a cast as well as a call.
            if self.code.text_before(opening) == b")" {
                return BracketKind::Arguments(Value::Expression);
            }
            let result = callee.value.clone();
            return BracketKind::Arguments(self.read_member_macro(opening).unwrap_or(result));
        }
        match self.read_cast(opening, closing) {
            Some(value) => BracketKind::Cast(value),
            None => BracketKind::Expression,
        }
    }

    /// Returns the type in the parentheses, if they are certainly a cast.
    fn read_cast(&mut self, opening: usize, closing: usize) -> Option<Value> {
        let specifiers = self.specifiers_at(opening + 1)?;
        if self.after_pointers(specifiers.end) != closing {
            return None;
        }
        // `(a)(b)` is taken for a cast if `a` is spelt as a type.
        let is_before_operand = self.code.is_name(closing + 1)
            || self.code.is(closing + 1, "{")
            || (self.code.is(closing + 1, "(") && self.code.text_before(closing).ends_with(b"_t"));
        if !specifiers.has_keyword && specifiers.end == closing && !is_before_operand {
            return None;
        }
        if let Some(name) = specifiers.name {
            self.expect_role(name, Role::Type);
        }
        if self.code.is(closing + 1, "{") {
            self.expect_initializer(closing + 1, specifiers.value.clone(), 0);
        }
        Some(specifiers.value)
    }

    pub fn expect_initializer(&mut self, opening: usize, value: Value, dimensions: usize) {
        let kind = BracketKind::Initializer { value, dimensions };
        self.expected_brackets.insert(opening, kind);
    }

    fn brace_kind(&self, opening: usize, closing: usize) -> BracketKind {
        if opening > 0 && self.code.tokens[opening - 1].is_string() {
            return BracketKind::Namespace;
        }
        if self.code.text_before(closing) == b";" {
            return BracketKind::Block;
        }
        let mut value = Value::Expression;
        let mut dimensions = 0;
        match (self.code.text_before(opening), &self.bracket.kind) {
            (b"=", BracketKind::Initializer { .. }) => value = self.value_before(opening - 1),
            (
                b"{" | b",",
                BracketKind::Initializer {
                    value: element,
                    dimensions: outer_dimensions,
                },
            ) => {
                // In a struct, the braces belong to a field whose type is not known here.
                if *outer_dimensions > 0 {
                    value = element.clone();
                    dimensions = outer_dimensions - 1;
                }
            }
            (b"=" | b"," | b"(" | b"return", _) => {}
            (b")" | b"]", _) => return BracketKind::Block,
            _ => match self.operand_before(opening) {
                Some(type_name) if self.code.is_cpp => value = type_name.value.clone(),
                _ => return BracketKind::Block,
            },
        }
        BracketKind::Initializer { value, dimensions }
    }

    /// Leaves the innermost bracket, and records the operand that ends with it.
    pub fn close_bracket(&mut self) {
        self.end_declaration(self.bracket.closing);
        let Some(outer) = self.outer_brackets.pop() else {
            return;
        };
        let Bracket {
            kind,
            opening,
            closing,
            ..
        } = std::mem::replace(&mut self.bracket, outer);

        let start = match self.operand_before(opening) {
            Some(operand) => operand.start,
            None => opening,
        };
        match kind {
            BracketKind::Arguments(value) | BracketKind::Initializer { value, .. } => {
                self.set_operand(start, closing, value);
            }
            BracketKind::Cast(value) => self.set_cast(opening, closing, value),
            BracketKind::Expression if self.code.is(opening, "(") => {
                self.set_operand(opening, closing, self.value_between(opening + 1, closing));
            }
            BracketKind::Expression if self.code.is(opening, "[") => {
                self.set_operand(start, closing, self.indexed_value(opening));
            }
            BracketKind::Block if closing >= self.bracket.read_until => {
                // A function's definition ends with no `;`.
                self.end_declaration(closing);
            }
            _ => {}
        }
    }

    fn indexed_value(&self, opening: usize) -> Value {
        if let Some(value) = self.designated_type(opening) {
            return value;
        }
        let value = self.value_before(opening);
        // In C++, a class can define what indexing gives.
        if self.code.is_cpp {
            return value.element();
        }
        value
    }

    /// Returns the type that is initialized, if the `.` or `[` at `position` starts a designator.
    pub fn designated_type(&self, position: usize) -> Option<Value> {
        match (&self.bracket.kind, self.code.text_before(position)) {
            (BracketKind::Initializer { value, .. }, b"{" | b",") => Some(value.clone()),
            _ => None,
        }
    }
}
