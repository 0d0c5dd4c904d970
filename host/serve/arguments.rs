//! What an agent passes to each tool. The doc comments are the descriptions that it reads, in every
//! conversation, so they say only what the names do not.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The description of `project`, which every tool takes.
pub const PROJECT: &str = "Another worktree or indexed project.";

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
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for property in properties.filter_map(|(_, property)| property.as_object_mut()) {
        property.retain(|key, _| key != "format" && key != "default");
    }
}
