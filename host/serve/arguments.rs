//! What an agent passes to each tool. The doc comments are the descriptions that it reads, in every
//! conversation, so they say only what the names do not.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The description of `project`, which every tool takes.
pub const PROJECT: &str = "Another worktree or clone.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    #[schemars(description = PROJECT)]
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchArguments {
    /// A Rust regex, matched within lines.
    #[serde(alias = "query")]
    pub pattern: String,
    /// Only in this file or folder.
    pub path: Option<String>,
    /// Such as *.py, or !tests/** to leave files out.
    pub glob: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
    /// Take the pattern as plain text.
    #[serde(default)]
    pub fixed: bool,
    /// Match whole words only.
    #[serde(default)]
    pub word: bool,
    #[serde(default)]
    pub files_only: bool,
    /// Lines to show around each match.
    #[serde(default)]
    pub context: u8,
    /// Lines: 100 by default, 1000 at most.
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    /// Use this configured index instead.
    pub provider: Option<String>,
    #[schemars(description = PROJECT)]
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindArguments {
    /// Letters of the path in order, such as usrctl or "test cart".
    pub pattern: String,
    /// 20 by default, 1000 at most.
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    #[schemars(description = PROJECT)]
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncArguments {
    /// Run only this provider.
    pub provider: Option<String>,
    #[schemars(description = PROJECT)]
    pub project: Option<String>,
}

/// Drops what the derived schema says only because of Rust's types. The same arguments stay valid.
pub fn tidy(schema: &mut Map<String, Value>) {
    schema.shift_remove("$schema");
    let properties = schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    for property in properties.filter_map(|(_, property)| property.as_object_mut()) {
        property.retain(|key, _| key != "format" && key != "default");
        if let Some(Value::Array(types)) = property.get_mut("type") {
            types.retain(|kind| kind != "null");
        }
    }
    split_union_types(schema);
}

/// Rewrites each `"type": [a, b]` as an `anyOf` that means the same. Gemini CLI warns about the first form.
pub fn split_union_types(schema: &mut Map<String, Value>) {
    for (key, value) in schema.iter_mut() {
        let inner: Vec<&mut Value> = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                list.iter_mut().collect()
            }
            ("items" | "additionalProperties", single) => vec![single],
            _ => continue,
        };
        inner
            .into_iter()
            .filter_map(Value::as_object_mut)
            .for_each(split_union_types);
    }
    let Some(Value::Array(types)) = schema.get("type").cloned() else {
        return;
    };
    if let [only] = &types[..] {
        schema.insert("type".into(), only.clone());
    } else if !schema.contains_key("anyOf") {
        schema.shift_remove("type");
        schema.insert(
            "anyOf".into(),
            types.iter().map(|kind| json!({"type": kind})).collect(),
        );
    }
}

/// Some clients fill in every optional argument, with null or an empty string for those that they do not mean.
pub fn drop_empty(arguments: &mut Map<String, Value>, is_required: impl Fn(&str) -> bool) {
    arguments.retain(|name, value| is_required(name) || !(value.is_null() || value == ""));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn union_types_are_split_at_any_depth_but_not_in_data() {
        let union = json!({"type": ["string", "integer"]});
        let split = json!({"anyOf": [{"type": "string"}, {"type": "integer"}]});
        let schema =
            |a: &Value| json!({"properties": {"type": a, "list": {"items": a, "default": union}}});
        let mut rewritten = schema(&union);
        split_union_types(rewritten.as_object_mut().unwrap());
        assert_eq!(rewritten, schema(&split));
    }
}
