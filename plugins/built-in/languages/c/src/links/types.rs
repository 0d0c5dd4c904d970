//! Reads the types in declarations and casts.

use language_kit::{Role, Value};

use super::brackets::BracketKind;
use super::walker::Walker;
use crate::c_text::tokens::MAX_SEARCHED_TOKENS;

/// How many words may stand before a declared name, and how many `*`.
const MAX_SPECIFIERS: usize = 16;

/// The part of a declaration before its first declarator, such as `static const struct a`.
#[derive(Clone, Default)]
pub struct Specifiers {
    /// The position after the specifiers.
    pub end: usize,
    /// `Unknown` if no type has been read.
    pub value: Value,
    /// The position of the type's name.
    pub name: Option<usize>,
    /// Whether a keyword shows that the tokens are no expression.
    pub has_keyword: bool,
    pub is_auto: bool,
    pub is_extern: bool,
    /// Whether the type is defined in place and has no name, as in `struct {…} a`.
    pub is_anonymous: bool,
}

/// What follows `struct`, `class`, `union` or `enum`.
struct TypeHead {
    name: Option<usize>,
    after_name: usize,
    /// The position of the `{`.
    body: Option<usize>,
}

impl Walker<'_> {
    pub fn type_at(&self, start: usize) -> Value {
        match self.specifiers_at(start) {
            Some(specifiers) => specifiers.value,
            None => Value::Expression,
        }
    }

    pub fn specifiers_at(&self, start: usize) -> Option<Specifiers> {
        self.nested_specifiers_at(start, 0)
    }

    pub fn nested_specifiers_at(&self, start: usize, depth: usize) -> Option<Specifiers> {
        let mut specifiers = Specifiers {
            end: start,
            ..Specifiers::default()
        };
        for _ in 0..MAX_SPECIFIERS {
            let position = specifiers.end;
            if self.code.is(position, "[") && self.code.is(position + 1, "[") {
                specifiers.end = self.code.after(position);
                continue;
            }
            if !self.code.is_word(position) && !self.code.is(position, "::") {
                break;
            }
            if let Some(end) = self.read_keyword_specifier(position, &mut specifiers) {
                specifiers.has_keyword = true;
                specifiers.end = end;
            } else if let Some(end) = self.read_named_specifier(position, depth, &mut specifiers) {
                specifiers.end = end;
            } else {
                break;
            }
        }
        if specifiers.value == Value::Unknown {
            return None;
        }
        Some(specifiers)
    }

    /// Adds a keyword to `specifiers`, and returns the position after what belongs to it.
    fn read_keyword_specifier(&self, keyword: usize, specifiers: &mut Specifiers) -> Option<usize> {
        let mut end = keyword + 1;
        match self.code.text(keyword) {
            b"const" | b"inline" | b"register" | b"static" | b"thread_local" | b"typedef"
            | b"volatile" | b"constexpr" => {}
            b"consteval" | b"explicit" | b"friend" | b"mutable" | b"typename" | b"virtual"
                if self.code.is_cpp => {}
            b"_Atomic" | b"_Noreturn" | b"_Thread_local" => {}
            b"extern" => specifiers.is_extern = true,
            b"bool" | b"char" | b"double" | b"float" | b"int" | b"long" | b"short" | b"signed"
            | b"unsigned" => {
                specifiers.value = Value::External;
                specifiers.name = None;
            }
            b"void" | b"auto" | b"__auto_type" => {
                specifiers.value = Value::Expression;
                specifiers.name = None;
                specifiers.is_auto = !self.code.is(keyword, "void");
            }
            b"decltype" | b"typeof" | b"__typeof" | b"__typeof__" => {
                specifiers.value = Value::Expression;
                end = self.code.after(end);
            }
            b"class" | b"enum" | b"struct" | b"union" if !self.code.is_name(keyword) => {
                let head = self.type_head(keyword);
                specifiers.name = head.name;
                specifiers.is_anonymous = head.name.is_none();
                specifiers.value = match head.name {
                    Some(name) => self.value_of_name(name),
                    None => Value::Expression,
                };
                end = match head.body {
                    Some(body) => self.code.after(body),
                    None => head.after_name,
                };
            }
            _ => return None,
        }
        Some(end)
    }

    /// Adds a type's name or a macro to `specifiers`, and returns the position after it. Returns
    /// `None` for the name that is declared.
    fn read_named_specifier(
        &self,
        start: usize,
        depth: usize,
        specifiers: &mut Specifiers,
    ) -> Option<usize> {
        let name = self.code.last_name(start)?;
        let end = self.code.after_name(name);
        let mut value = self.named_type(start, name, depth);
        if specifiers.value != Value::Unknown {
            let is_followed = self.code.is_word(end) || matches!(self.code.text(end), b"*" | b"&");
            if !is_followed || self.is_symbol(name) {
                return None;
            }
            let follows_macro = specifiers.name.is_some_and(|earlier| {
                self.code.looks_like_macro(earlier) && !self.follows_type_keyword(earlier)
            });
            match (follows_macro, self.code.looks_like_macro(name)) {
                (false, false) => return None,
                (false, true) => return Some(end),
                (true, false) => {}
                // Either word may be the type, as in `DWORD WINAPI` and `EXPORT DWORD`.
                (true, true) => {
                    specifiers.value = Value::Expression;
                    return Some(end);
                }
            }
        }
        if self.code.is(end, "::") {
            value = Value::Expression;
        }
        specifiers.value = value;
        specifiers.name = Some(name);
        Some(end)
    }

    fn follows_type_keyword(&self, name: usize) -> bool {
        matches!(self.code.text_before(name), b"enum" | b"struct" | b"union")
    }

    /// Returns the position after any `*`, `&`, `...`, and the qualifiers and macros among them.
    pub fn after_pointers(&self, start: usize) -> usize {
        let mut position = start;
        for _ in 0..MAX_SPECIFIERS {
            let is_skipped = match self.code.text(position) {
                b"*" | b"&" | b"const" | b"volatile" | b"restrict" => true,
                b"." => self.code.is(position + 1, ".") || self.code.text_before(position) == b".",
                _ => {
                    (self.code.is_word(position + 1) || self.code.is(position + 1, "*"))
                        && self.code.looks_like_macro(position)
                        && !self.is_symbol(position)
                }
            };
            if !is_skipped {
                break;
            }
            position += 1;
        }
        position
    }

    fn type_head(&self, keyword: usize) -> TypeHead {
        let mut start = keyword + 1;
        if self.code.is_cpp && matches!(self.code.text(start), b"class" | b"struct") {
            start += 1;
        }
        // As in `class EXPORT Name {`.
        if self.code.looks_like_macro(start) && !self.is_symbol(start) {
            let head = self.type_head_from_name(start + 1);
            if head.body.is_some() && head.name.is_some() {
                return head;
            }
        }
        self.type_head_from_name(start)
    }

    fn type_head_from_name(&self, start: usize) -> TypeHead {
        let name = self.code.last_name(start);
        let after_name = name.map_or(start, |name| self.code.after_name(name));
        let mut position = after_name + usize::from(self.code.is(after_name, "final"));
        if self.code.is(position, ":") {
            for _ in 0..MAX_SEARCHED_TOKENS {
                if matches!(self.code.text(position), b"" | b";" | b"{" | b")") {
                    break;
                }
                position = self.code.after(position);
            }
        }
        let mut body = None;
        if self.code.is(position, "{") {
            body = Some(position);
        }
        TypeHead {
            name,
            after_name,
            body,
        }
    }

    /// Links the name and the bases after `struct`, `class`, `union` or `enum`.
    pub fn read_type_head(&mut self, keyword: usize) {
        if self.code.text_before(keyword) == b"enum" {
            return;
        }
        let head = self.type_head(keyword);
        if let Some(name) = head.name {
            self.expect_role(name, Role::Type);
        }
        let Some(body) = head.body else {
            return;
        };
        self.bracket.read_until = self.bracket.read_until.max(body);
        if self.code.is(keyword, "enum") {
            self.expected_brackets.insert(body, BracketKind::Expression);
            return;
        }
        self.expected_brackets.insert(body, BracketKind::Members);
        if let Some(name) = head.name {
            self.read_bases(name, head.after_name, body);
        }
    }
}
