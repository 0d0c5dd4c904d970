//! The arguments of our own tools, and helpers that adapt schemas and arguments to MCP clients.
//!
//! The doc comments on the fields become the descriptions in the tools' schemas. An agent reads
//! the descriptions in every conversation, so they say only what the fields' names do not.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The description of the `project` argument, which every tool takes.
pub const PROJECT_DESCRIPTION: &str = "Another worktree or clone.";

/// The description of the `rev` argument, for a tool that answers about one commit.
pub const REVISION_DESCRIPTION: &str = "At this commit or tag.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    #[schemars(description = PROJECT_DESCRIPTION)]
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
    #[schemars(description = REVISION_DESCRIPTION)]
    pub rev: Option<String>,
    /// Use this configured index instead.
    pub provider: Option<String>,
    #[schemars(description = PROJECT_DESCRIPTION)]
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
    #[schemars(description = REVISION_DESCRIPTION)]
    pub rev: Option<String>,
    #[schemars(description = PROJECT_DESCRIPTION)]
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryArguments {
    /// Such as total, Cart.total or PATH:LINE.
    pub name: String,
    /// Also show each change to it.
    #[serde(default)]
    pub patch: bool,
    /// Commits: 20 by default.
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    /// Start at this commit or tag.
    pub rev: Option<String>,
    #[schemars(description = PROJECT_DESCRIPTION)]
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncArguments {
    /// Run only this provider.
    pub provider: Option<String>,
    #[schemars(description = PROJECT_DESCRIPTION)]
    pub project: Option<String>,
}

/// Removes the parts of a derived schema that only reflect Rust's types: `$schema`, and each
/// property's `format`, `default` and `null` type. Then applies `split_union_types`.
pub fn simplify_derived_schema(schema: &mut Map<String, Value>) {
    // Unlike `remove`, `shift_remove` keeps the other keys in order.
    schema.shift_remove("$schema");

    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            property.retain(|key, _| key != "format" && key != "default");
            if let Some(Value::Array(types)) = property.get_mut("type") {
                types.retain(|type_name| type_name != "null");
            }
        }
    }

    split_union_types(schema);
}

/// Rewrites each `"type": [a, b]`, at any depth, as an equivalent `anyOf`, since Gemini CLI warns
/// about a list of types. `"type": [a]` becomes `"type": a`. A schema can have only one `anyOf`,
/// so a schema that already has one keeps its `"type": [a, b]`.
pub fn split_union_types(schema: &mut Map<String, Value>) {
    for (keyword, value) in schema.iter_mut() {
        for subschema in subschemas(keyword, value) {
            if let Value::Object(subschema) = subschema {
                split_union_types(subschema);
            }
        }
    }

    let Some(Value::Array(types)) = schema.get("type").cloned() else {
        return;
    };
    if types.len() == 1 {
        schema.insert("type".into(), types[0].clone());
    } else if !schema.contains_key("anyOf") {
        let alternatives: Vec<Value> = types
            .iter()
            .map(|type_name| json!({"type": type_name}))
            .collect();
        schema.shift_remove("type");
        schema.insert("anyOf".into(), Value::Array(alternatives));
    }
}

/// Returns the schemas in the value of a JSON Schema keyword. The list is empty for a keyword that
/// holds plain data, such as `default`.
fn subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match (keyword, value) {
        ("properties" | "$defs" | "definitions", Value::Object(schemas)) => {
            schemas.values_mut().collect()
        }
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => {
            schemas.iter_mut().collect()
        }
        ("items" | "additionalProperties", schema) => vec![schema],
        _ => Vec::new(),
    }
}

/// Removes each optional argument whose value is null or an empty string. Some clients send every
/// optional argument, and use those values for the arguments that they mean to omit.
pub fn remove_empty_optional_arguments(
    arguments: &mut Map<String, Value>,
    is_required: impl Fn(&str) -> bool,
) {
    arguments.retain(|name, value| {
        let is_empty = value.is_null() || value == "";
        is_required(name) || !is_empty
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn union_types_are_split_at_any_depth_but_not_in_data() {
        let union = json!({"type": ["string", "integer"]});
        let split = json!({"anyOf": [{"type": "string"}, {"type": "integer"}]});
        // One property is itself named "type", and the value of "default" is data.
        let mut schema = json!({
            "properties": {"type": union, "list": {"items": union, "default": union}},
        });
        let expected = json!({
            "properties": {"type": split, "list": {"items": split, "default": union}},
        });

        split_union_types(schema.as_object_mut().unwrap());
        assert_eq!(schema, expected);
    }
}
