//! The `tools` setting, which has a *recipe* for each operation: the server's tools to call, and
//! how to read their replies. Each call is a *step*.
//!
//! `docs/config.schema.json` describes these keys. The host validates them before the plugin gets
//! them.

use serde::Deserialize;
use serde_json::{Map, Value};

/// A key that the host adds to the plugin's settings when it passes a call on to a tool in the
/// provider's `expose` list. It holds the arguments that the list sets for that tool.
pub const FIXED_ARGUMENTS: &str = "fixedArguments";

/// The names that `${…}` may have in a step's arguments, besides `reply<N>/<pointer>`.
pub const PLACEHOLDERS: [&str; 12] = [
    "projectPath",
    "projectName",
    "projectId",
    "head",
    "branch",
    "remoteUrl",
    "changed",
    "added",
    "modified",
    "deleted",
    "query",
    "limit",
];

/// The recipe of each operation.
#[derive(Clone, Deserialize)]
pub struct Tools {
    pub update: Recipe,
    /// Rebuilds the index, for `sync --full`.
    pub index: Option<Recipe>,
    pub status: Option<Recipe>,
    pub health: Option<Recipe>,
    pub list: Option<Recipe>,
    pub remove: Option<Recipe>,
    pub search: Option<Recipe>,
}

/// The tool calls of one operation, which all run in one session.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Recipe {
    /// A tool's name. The tool gets the project's path in the argument that the `repoArg` setting
    /// names.
    Tool(String),
    // `List` must come before `Step`: serde tries the variants in order, and would read an array as
    // a `Step` too.
    List(Vec<Recipe>),
    Step(Box<Step>),
}

/// One tool call, and how to read its reply.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Step {
    pub tool: String,
    /// The tool's arguments. Their strings may hold `${…}` placeholders.
    pub arguments: Map<String, Value>,
    /// The step fails if any of these holds.
    pub fail_when: Vec<Condition>,
    /// The server is busy if any of these holds.
    pub busy_when: Vec<Condition>,
    /// The recipe goes on if this step fails, unless the server is busy or the connection is lost.
    pub optional: bool,
    /// The call is repeated until this holds.
    pub until: Option<Condition>,
    /// How many replies in a row must meet `until`. `None` means one.
    pub times: Option<u32>,
    /// A remedy, which is added to the error if the tool runs and reports a failure.
    pub hint: Option<String>,
    /// Where the hits are in the reply. Only for the last step of a search.
    pub hits: Option<HitPointers>,
}

/// JSON pointers to the hits in a search's reply, and to the parts of each hit.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HitPointers {
    pub list: Option<String>,
    pub path: Option<String>,
    pub line: Option<String>,
    pub end_line: Option<String>,
    pub score: Option<String>,
    pub text: Option<String>,
    /// The server counts lines from 0.
    pub zero_based: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Condition {
    /// Holds if the reply contains this text, ignoring case.
    Text(String),
    Field(FieldTest),
}

/// A test of one field in the reply's JSON. A missing field passes neither comparison.
#[derive(Clone, Debug, Deserialize)]
pub struct FieldTest {
    pub pointer: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    Equals(Value),
    NotEquals(Value),
}

impl Step {
    /// Returns whether the step has nothing but `tool` and `hits`. Such a step gets the same
    /// default arguments as a `Recipe::Tool`.
    pub fn is_name_with_hits(&self) -> bool {
        // `times` needs no check, since it is valid only together with `until`.
        let has_rules = !self.fail_when.is_empty()
            || !self.busy_when.is_empty()
            || self.until.is_some()
            || self.hint.is_some();
        self.hits.is_some() && self.arguments.is_empty() && !self.optional && !has_rules
    }
}

impl Recipe {
    /// Returns the steps that are written as objects. A bare tool name is not among them.
    pub fn steps(&self) -> Vec<&Step> {
        match self {
            Recipe::Tool(_) => Vec::new(),
            Recipe::Step(step) => vec![step],
            Recipe::List(list) => list.iter().flat_map(Recipe::steps).collect(),
        }
    }
}

/// Splits `text` at its first `${name}`. Returns the text before it, the name, and the text after
/// it.
pub fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

/// Parses `reply<N>/<pointer>` into a step's index and a JSON pointer. `N` counts from 1, so
/// `reply1/id` gives `(0, "/id")`.
pub fn reply_reference(placeholder: &str) -> Option<(usize, &str)> {
    let reference = placeholder.strip_prefix("reply")?;
    let pointer_start = reference.find('/').unwrap_or(reference.len());
    let (number, pointer) = reference.split_at(pointer_start);
    let step_number: usize = number.parse().ok()?;
    let index = step_number.checked_sub(1)?;
    Some((index, pointer))
}
