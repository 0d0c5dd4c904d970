//! JSON with comments, the syntax of our config and of most agents' configs.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::Value;

pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// The syntax is JSON with comments and trailing commas, and with nothing that would hide a typo.
pub fn parse_options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_non_finite_numbers: false,
        ..ParseOptions::default()
    }
}

pub fn set_property(object: &CstObject, key: &str, value: &Value) {
    if let Some(property) = object.get(key) {
        property.set_value(to_cst_value(value));
    } else {
        object.append(key, to_cst_value(value));
    }
}

pub fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(fields) => {
            let mut properties = Vec::new();
            for (key, field) in fields {
                properties.push((key.clone(), to_cst_value(field)));
            }
            CstInputValue::Object(properties)
        }
    }
}
