//! What an agent passes to each tool. The doc comments are the descriptions that it reads.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    /// The absolute path of one of this repository's worktrees, or of another project that is already indexed.
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchArguments {
    /// A Rust regex, matched within lines.
    #[serde(alias = "query")]
    pub pattern: String,
    /// Search only this file or folder, relative to the project.
    pub path: Option<String>,
    /// Search only paths that match, or with a leading ! only those that do not.
    pub glob: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
    /// Take the pattern as plain text.
    #[serde(default)]
    pub fixed: bool,
    /// Match whole words only.
    #[serde(default)]
    pub word: bool,
    /// Give only the paths that match.
    #[serde(default)]
    pub files_only: bool,
    /// Lines to show around each match.
    #[serde(default)]
    pub context: u8,
    /// The most lines to give: 100 by default, and at most 1000.
    pub limit: Option<u32>,
    /// Ask this provider instead of the exact one, such as a semantic index.
    pub provider: Option<String>,
    /// The absolute path of one of this repository's worktrees, or of another project that is already indexed.
    pub project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncArguments {
    /// Run only this provider.
    pub provider: Option<String>,
    /// The absolute path of one of this repository's worktrees, or of another project that is already indexed.
    pub project: Option<String>,
}
