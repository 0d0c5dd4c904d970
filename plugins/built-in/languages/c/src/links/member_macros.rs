//! Reads the calls of macros that take the name of a member, such as `offsetof(T, member)`.

use language_kit::{Role, Value};

use super::walker::Walker;

const MAX_ARGUMENTS: usize = 6;

// A macro is known by a part of its name, in lower case.

/// These take a type and a member.
const OFFSET_MACROS: [&str; 4] = ["offsetof", "offset_of", "field_offset", "sizeof_field"];
/// These take a pointer, a type and a member, and give a pointer to that type.
const CONTAINER_MACROS: [&str; 3] = ["container_of", "containerof", "containing_record"];
/// These do the same, provided that their second argument looks like a type.
const ENTRY_MACROS: [&str; 2] = ["_entry", "_data"];
/// The last argument of these may be the member that links the items of a list.
const LIST_MACROS: [&str; 6] = [
    "_entry",
    "_foreach",
    "list_insert",
    "list_remove",
    "tailq_",
    "hash_for_each",
];

impl Walker<'_> {
    /// Links the member among the arguments at `opening`. Returns the call's result, if the
    /// arguments tell its type.
    pub fn read_member_macro(&mut self, opening: usize) -> Option<Value> {
        let arguments = self.argument_starts(opening);
        let [_, .., last] = arguments[..] else {
            return None;
        };
        let is_member =
            self.code.is_name(last) && matches!(self.code.text(last + 1), b")" | b"." | b"[");
        if !is_member {
            return None;
        }

        let callee = self.code.text_before(opening);
        let type_start = arguments[arguments.len() - 2];
        let is_offset = arguments.len() == 2 && contains_any(callee, &OFFSET_MACROS);
        let is_container = arguments.len() == 3
            && (contains_any(callee, &CONTAINER_MACROS)
                || (self.looks_like_type(type_start) && contains_any(callee, &ENTRY_MACROS)));
        if !is_offset && !is_container {
            if self.code.is(last + 1, ")") && contains_any(callee, &LIST_MACROS) {
                self.expected_names
                    .insert(last, (Role::Unknown, Value::Unknown));
            }
            return None;
        }

        let mut value = Value::Expression;
        if let Some(specifiers) = self.specifiers_at(type_start) {
            if let Some(name) = specifiers.name {
                self.expect_role(name, Role::Type);
            }
            value = specifiers.value;
        }
        self.expected_names
            .insert(last, (Role::Read, value.clone()));
        if is_offset {
            return Some(Value::External);
        }
        Some(value)
    }

    /// Returns the position of each argument, or none if there are more than `MAX_ARGUMENTS`.
    fn argument_starts(&self, opening: usize) -> Vec<usize> {
        let closing = self.code.after(opening) - 1;
        let mut starts = vec![opening + 1];
        let mut position = opening + 1;
        while position < closing {
            if self.code.is(position, ",") {
                if starts.len() == MAX_ARGUMENTS {
                    return Vec::new();
                }
                starts.push(position + 1);
            }
            position = self.code.after(position);
        }
        starts
    }

    fn looks_like_type(&self, start: usize) -> bool {
        let word = self.code.text(start);
        matches!(word, b"struct" | b"union" | b"const" | b"typeof")
            || (word.ends_with(b"_t") && self.code.is(start + 1, ","))
    }
}

fn contains_any(name: &[u8], parts: &[&str]) -> bool {
    parts.iter().any(|part| {
        name.windows(part.len())
            .any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
    })
}
