//! The `tools` of an MCP provider: which of the server's tools to call for each operation.
//!
//! The calls for one operation are its [`Recipe`]. The host only validates recipes, and passes them
//! to the `mcp` plugin as JSON, in the plugin's settings.

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What to call for each operation. Only `update` is required.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Tools {
    /// Brings the index up to date.
    pub update: Recipe,
    /// Rebuilds the index, for `sync --full`.
    pub index: Option<Recipe>,
    /// Describes one project's index.
    pub status: Option<Recipe>,
    /// Shows that the backend works.
    pub health: Option<Recipe>,
    /// Lists every indexed project.
    pub list: Option<Recipe>,
    /// Drops one project's index.
    pub remove: Option<Recipe>,
    /// Answers `${query}`.
    pub search: Option<Recipe>,
    #[serde(flatten, skip_serializing)]
    #[schemars(skip)]
    pub unknown_keys: Map<String, Value>,
}

/// A tool's name, a step, or a list of either, run in one session.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Recipe {
    /// Called with the project's path under `repoArg`.
    Tool(String),
    Step(Box<Step>),
    List(Vec<Recipe>),
}

/// One tool call, and how to read its reply.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    pub tool: String,
    /// Any JSON. Strings may hold placeholders such as `${projectPath}`.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// The step fails if any of these holds.
    #[serde(default)]
    pub fail_when: Vec<Condition>,
    /// The job is put off, at no cost, if any of these holds.
    #[serde(default)]
    pub busy_when: Vec<Condition>,
    /// Go on to the next step if this one fails.
    #[serde(default)]
    pub optional: bool,
    /// Repeat the call until this holds.
    pub until: Option<Condition>,
    /// How many replies in a row must meet `until`. One by default.
    pub times: Option<u32>,
    /// Added to the error when the step fails: what the user should do.
    pub hint: Option<String>,
    /// In the last step of `search`: where the reply has its hits.
    // An index is rebuilt when the JSON of its recipes changes, so never write `"hits": null`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<HitPointers>,
}

/// JSON pointers. All but `list` are looked up in a hit, and then in the records around it. Where one is
/// left out, the usual names are tried.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HitPointers {
    /// The list of hits. `*` stands for each item of a list on the way, as in `/files/*/matches`.
    pub list: Option<String>,
    pub path: Option<String>,
    /// A number, or a range such as `"12-30"` or `[12, 30]`.
    pub line: Option<String>,
    pub end_line: Option<String>,
    pub score: Option<String>,
    pub text: Option<String>,
    /// The server counts lines from 0.
    #[serde(default)]
    pub zero_based: bool,
}

/// A key that the host adds to the `mcp` plugin's settings when it calls a tool that the config
/// lists under `expose`. The value holds the arguments that the config sets for that tool.
pub const FIXED_ARGUMENTS: &str = "fixedArguments";

/// Text that the reply contains, in any case, or a test of a JSON field.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(
    untagged,
    expecting = r#"expected some text, or an object with "pointer" and one of "equals" and "notEquals""#
)]
pub enum Condition {
    Text(String),
    Field(FieldTest),
}

/// Looks in `structuredContent`, then in the reply's text read as JSON.
/// A missing field meets neither test.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct FieldTest {
    /// A JSON pointer, such as `/status`.
    pub pointer: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Comparison {
    Equals(Value),
    NotEquals(Value),
}

impl Tools {
    /// Returns a copy without the `hits` of the `search` recipe. An index is rebuilt when this copy
    /// changes, and `hits`, which only says how to read a reply, must not cause that.
    pub(super) fn without_hit_pointers(&self) -> Self {
        let mut tools = self.clone();
        if let Some(search) = &mut tools.search {
            search.remove_hit_pointers();
        }
        tools
    }

    /// Returns whether the `update` or `index` recipe has `${placeholder}` in its arguments.
    pub fn indexes_with(&self, placeholder: &str) -> bool {
        let mut steps = self.update.steps();
        if let Some(index) = &self.index {
            steps.extend(index.steps());
        }
        let placeholder_in_braces = format!("${{{placeholder}}}");
        steps
            .iter()
            .flat_map(|step| step.arguments.values())
            .any(|value| value.to_string().contains(&placeholder_in_braces))
    }
}

impl Step {
    /// Returns whether the step has nothing but `tool` and `hits`. The plugin treats such a step
    /// exactly like a `Recipe::Tool`.
    fn is_name_with_hits(&self) -> bool {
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

    fn remove_hit_pointers(&mut self) {
        match self {
            Recipe::Tool(_) => {}
            // To add `hits`, a user rewrites `"name"` as `{"tool": "name", "hits": …}`. Turn that
            // back into the bare name, so that the result equals the recipe before that edit.
            Recipe::Step(step) if step.is_name_with_hits() => {
                *self = Recipe::Tool(step.tool.clone())
            }
            Recipe::Step(step) => step.hits = None,
            Recipe::List(list) => {
                for recipe in list {
                    recipe.remove_hit_pointers();
                }
            }
        }
    }
}

// Not derived: an untagged enum would lose the position of an error inside a step.
impl<'de> Deserialize<'de> for Recipe {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RecipeVisitor)
    }
}

struct RecipeVisitor;

impl<'de> Visitor<'de> for RecipeVisitor {
    type Value = Recipe;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a tool's name, a step or a list of steps")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Recipe, E> {
        Ok(Recipe::Tool(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Recipe, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Recipe::Step)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Recipe, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(seq)).map(Recipe::List)
    }
}

/// What `${…}` may name in a step's arguments, besides `reply<N>/<pointer>`.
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

/// A text, split at its first `${name}`.
pub struct Placeholder<'a> {
    pub before: &'a str,
    pub name: &'a str,
    pub after: &'a str,
}

pub fn split_placeholder(text: &str) -> Option<Placeholder<'_>> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    Some(Placeholder {
        before,
        name,
        after,
    })
}

/// Returns the index, from 0, of the step that `reply<N>/<pointer>` refers to. `N` counts from 1.
/// Returns None for any other placeholder.
pub fn referenced_step(placeholder: &str) -> Option<usize> {
    let reference = placeholder.strip_prefix("reply")?;
    let number: usize = reference.split('/').next()?.parse().ok()?;
    number.checked_sub(1)
}
