//! Gives the name of a type its value, seeing through containers and smart pointers.

use language_kit::Value;

use super::walker::Walker;

/// How deeply the arguments of templates are followed.
const MAX_TEMPLATE_DEPTH: usize = 2;

const STANDARD_SEQUENCES: [&str; 10] = [
    "array",
    "deque",
    "initializer_list",
    "list",
    "queue",
    "set",
    "span",
    "stack",
    "unordered_set",
    "vector",
];
const STANDARD_MAPS: [&str; 2] = ["map", "unordered_map"];
/// The endings of the names of templates that act as a pointer to their first argument.
const POINTER_ENDINGS: [&str; 4] = ["_ptr", "Ptr", "Pointer", "optional"];

impl Walker<'_> {
    /// Returns the value of the qualified type that begins at `start` and has the last name `name`.
    pub fn named_type(&self, start: usize, name: usize, depth: usize) -> Value {
        if !self.code.is_cpp {
            return self.value_of_name(name);
        }
        let token = self.code.tokens[name];
        let is_standard = matches!(self.code.text(start), b"std" | b"boost" | b"absl");
        if self.code.template_end(name + 1).is_none() {
            // A template's member type, such as an iterator, may lead to any of its arguments.
            let is_member_of_template = name > start + 1 && self.code.is(name - 2, ">");
            if is_member_of_template || (name > start && token.text.ends_with(b"iterator")) {
                return Value::Expression;
            }
            return self.value_of_name(name);
        }

        let is_pointer = POINTER_ENDINGS
            .iter()
            .any(|ending| token.text.ends_with(ending.as_bytes()));
        if !is_pointer && !is_standard {
            return self.value_of_name(name);
        }
        if depth < MAX_TEMPLATE_DEPTH
            && let Some(first) = self.nested_specifiers_at(name + 2, depth + 1)
        {
            if is_pointer && let Value::Of(_) = first.value {
                return first.value;
            }
            if token.is_any(&STANDARD_SEQUENCES) {
                return first.value.collection();
            }
            if token.is_any(&STANDARD_MAPS)
                && let Some(second) =
                    self.nested_specifiers_at(self.after_pointers(first.end) + 1, depth + 1)
            {
                return second.value.collection();
            }
        }
        Value::Expression
    }
}
