//! Calls a plugin's tools for `plugin test`, with arguments that are generated from their schemas.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use camino::Utf8Path;
use serde_json::{Value, json};

use super::test_repository::strip_project_name;
use crate::git;
use crate::provider::Provider;
use crate::sandbox::{Arguments, CheckoutView, FileSet, ProjectFiles, Tool, ToolAnswer};
use crate::track::{CommitFiles, Tracker};

/// The value of an argument that looks like a path. The test repository always has this file.
const SAMPLE_PATH: &str = "app.py";

/// The reason why a tool was not called. The check then counts as skipped, not as failed.
#[derive(Debug)]
pub struct ToolSkipped(pub &'static str);

impl fmt::Display for ToolSkipped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for ToolSkipped {}

/// The answer to one search or tool call, in a form that can be compared between two indexes.
pub struct RecordedAnswer {
    /// Describes the search or call, as in `searching for heron`.
    pub question: String,
    pub results: BTreeSet<String>,
}

/// Calls the tool with each set of sample arguments, and fails unless every call gives a valid
/// answer. `words` are the values to try for string arguments.
pub fn check_tool(
    provider: &Provider,
    project: &Utf8Path,
    tool: &Tool,
    words: &BTreeSet<&str>,
) -> Result<()> {
    for arguments in sample_calls(provider, tool, words)? {
        call_and_validate(provider, project, tool, &arguments)?;
    }
    Ok(())
}

/// Calls every read-only tool with each set of sample arguments, and returns the answers. The
/// answer of a call that fails is its error message.
pub fn record_tool_answers(
    provider: &Provider,
    project: &Utf8Path,
    words: &BTreeSet<&str>,
) -> Vec<RecordedAnswer> {
    let mut answers = Vec::new();
    for tool in &provider.plugin.manifest.tools {
        if !tool.is_read_only {
            continue;
        }
        // A tool without sample arguments is left out here, since `check_tool` reports it.
        let Ok(calls) = sample_calls(provider, tool, words) else {
            continue;
        };

        for arguments in calls {
            let parts = match call_and_validate(provider, project, tool, &arguments) {
                Ok(answer) => answer_to_strings(answer),
                Err(error) => vec![format!("{error:#}")],
            };
            // The two indexes whose answers are compared belong to projects with different names.
            let results = parts
                .iter()
                .map(|part| strip_project_name(part, project))
                .collect();
            answers.push(RecordedAnswer {
                question: format!("calling {} with {}", tool.name, Value::from(arguments)),
                results,
            });
        }
    }
    answers
}

/// Calls the tool, and checks the line numbers of its hits.
fn call_and_validate(
    provider: &Provider,
    project: &Utf8Path,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<ToolAnswer> {
    // Without a view, `call_tool` scans the project if the tool asks for its files.
    let mut view = None;
    if tool.compares {
        view = Some(view_with_empty_base(provider, project)?);
    }
    let has_index = true;
    // Only the error's text is kept, so that `PluginError::Unsupported` fails the check instead of
    // skipping it.
    let answer = provider
        .call_tool(project, view, has_index, tool, arguments)
        .map_err(|error| anyhow!("{error}"))
        .with_context(|| format!("with {}", Value::from(arguments.clone())))?;

    for hit in &answer.hits {
        if hit.line == 0 || hit.end_line < hit.line {
            bail!(
                "a hit in {} has the lines {} to {}; they count from 1",
                hit.path,
                hit.line,
                hit.end_line
            );
        }
    }
    Ok(answer)
}

/// Returns the project as a change that adds every file. That is the same for the two projects whose
/// answers are compared, though their histories differ.
fn view_with_empty_base(provider: &Provider, project: &Utf8Path) -> Result<Arc<CheckoutView>> {
    let ignore = provider.ignored_files(project)?;
    let snapshot = Tracker::list(project, &ignore)?.snapshot;
    let empty_tree = git::empty_tree_id(project.as_std_path())?;
    let hides_ignored_files = false;
    let base = CommitFiles::load(
        project,
        &empty_tree,
        &snapshot,
        &ignore,
        hides_ignored_files,
    )?;
    let changes = base.changes_to(None, &snapshot)?;

    let mut view = CheckoutView::new(project, snapshot, Vec::new(), None)?;
    let base = ProjectFiles::new("", project, base.snapshot.clone(), Some(Arc::new(base)))?;
    view.set_base(FileSet::new(vec![base]), changes);
    Ok(Arc::new(view))
}

/// Returns a string for each text and hit of the answer, and for its JSON and its total.
fn answer_to_strings(answer: ToolAnswer) -> Vec<String> {
    let mut parts = answer.texts;
    if let Some(json) = answer.json {
        parts.push(json.to_string());
    }
    for hit in answer.hits {
        parts.push(format!(
            "{}:{}-{}:{}",
            hit.path, hit.line, hit.end_line, hit.text
        ));
    }
    if let Some(total) = answer.total {
        parts.push(format!("{total} in all"));
    }
    parts
}

/// Returns the arguments of each call to make. They are the schema's own `examples`, or else the
/// required arguments, generated once for each of `words`.
///
/// Fails with `ToolSkipped` if the tool may change something on a host or server, or if no valid
/// arguments can be generated. Invalid `examples` are an ordinary error.
fn sample_calls(
    provider: &Provider,
    tool: &Tool,
    words: &BTreeSet<&str>,
) -> Result<Vec<Arguments>> {
    // "Cheap to update" means that the plugin may reach no network host or MCP server.
    let reaches_host_or_server = !provider.is_cheap_to_update();
    if !tool.is_read_only && reaches_host_or_server {
        bail!(ToolSkipped(
            "not called, since it may change something on a host or server"
        ));
    }

    if let Some(examples_json) = tool.input_schema.get("examples") {
        let examples: Vec<Arguments> = serde_json::from_value(examples_json.clone())
            .context("its `examples` must be objects")?;
        for example in &examples {
            tool.check_arguments(example)?;
        }
        return Ok(examples);
    }

    let mut calls: Vec<Arguments> = words
        .iter()
        .map(|word| sample_arguments(tool, word))
        .collect();
    // If no argument uses the word, all of the calls are the same.
    calls.dedup();
    for arguments in &calls {
        if tool.check_arguments(arguments).is_err() {
            bail!(ToolSkipped(
                "not called, since no arguments could be made up; give its schema `examples`"
            ));
        }
    }
    Ok(calls)
}

/// Generates a value for each of the tool's required arguments.
fn sample_arguments(tool: &Tool, word: &str) -> Arguments {
    let mut arguments = Arguments::new();
    for (name, schema) in tool.properties() {
        if tool.requires_argument(name) {
            arguments.insert(name.clone(), sample_value(name, schema, word));
        }
    }
    arguments
}

/// Returns a value for one argument: a value that its schema mentions, or else a value of its type.
fn sample_value(argument_name: &str, schema: &Value, word: &str) -> Value {
    // Indexing a `Value` gives null for a missing key.
    let values_in_schema = [
        &schema["examples"][0],
        &schema["default"],
        &schema["const"],
        &schema["enum"][0],
        &schema["minimum"],
    ];
    if let Some(value) = values_in_schema.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }

    match schema["type"].as_str() {
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        Some("array") => json!([sample_value(argument_name, &schema["items"], word)]),
        Some("object") => json!({}),
        _ if is_path_argument(argument_name) => json!(SAMPLE_PATH),
        _ => json!(word),
    }
}

/// Guesses from an argument's name whether it takes a path.
fn is_path_argument(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("path") || name.contains("file")
}
