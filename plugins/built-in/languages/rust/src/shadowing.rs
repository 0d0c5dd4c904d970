//! Takes back the links that a binding of the same name would make wrong.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use language_kit::text::leading_identifier;
use language_kit::{Links, Value};

use crate::values::is_capitalized;

/// A module's name counts as hidden in a file that has more variables with that name.
const MAX_COMPARED_SCOPES: usize = 200;

/// Forgets the type of each field or function that is declared with a type parameter. Outside the
/// generic item, the parameter stands for some other type, and not for its bound.
pub fn forget_generic_types(links: &mut Links, text: &[u8]) {
    let mut bound_names = HashSet::new();
    for binding in &links.bindings {
        bound_names.insert(&text[binding.name.clone()]);
    }
    for (_symbol, value) in &mut links.types {
        if let Value::Of(offset) | Value::CollectionOf(offset) = *value
            && let Some(name) = leading_identifier(&text[offset..])
            && bound_names.contains(name)
        {
            *value = Value::Expression;
        }
    }
}

/// Makes the `body` of `body::Body` match by name where a variable `body` is in scope. Rust keeps
/// modules and variables apart, but a binding hides every name that is spelled like it.
pub fn unlink_modules_named_like_variables(links: &mut Links, text: &[u8]) {
    let mut scopes_by_name: HashMap<&[u8], Vec<&Range<usize>>> = HashMap::new();
    for binding in &links.bindings {
        let name = &text[binding.name.clone()];
        if !is_capitalized(name) {
            scopes_by_name.entry(name).or_default().push(&binding.scope);
        }
    }
    for (offset, receiver) in &mut links.receivers {
        if *receiver != Value::Nothing {
            continue;
        }
        if let Some(name) = leading_identifier(&text[*offset..])
            && text[*offset + name.len()..].starts_with(b"::")
            && let Some(scopes) = scopes_by_name.get(name)
            && (scopes.len() > MAX_COMPARED_SCOPES
                || scopes.iter().any(|scope| scope.contains(offset)))
        {
            *receiver = Value::Unknown;
        }
    }
}
