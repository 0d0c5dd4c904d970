//! Calls a plugin's tools with arguments that are made up from their schemas.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use camino::Utf8Path;
use serde_json::{Value, json};

use crate::provider::Provider;
use crate::sandbox::{Arguments, Tool, ToolAnswer};

/// A file that the scripted history never deletes.
const LASTING_FILE: &str = "app.py";

/// Why a tool was not called. That is no fault of the plugin's.
#[derive(Debug)]
pub struct NotTried(pub &'static str);

impl std::fmt::Display for NotTried {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for NotTried {}

/// Fails unless the tool answers each call.
pub fn try_out(
    provider: &Provider,
    project: &Utf8Path,
    tool: &Tool,
    words: &BTreeSet<&str>,
) -> Result<()> {
    calls(provider, tool, words)?
        .iter()
        .try_for_each(|arguments| call(provider, project, tool, arguments).map(drop))
}

/// Each call of a read-only tool, with the parts of its answer or its failure.
pub fn answers(
    provider: &Provider,
    project: &Utf8Path,
    words: &BTreeSet<&str>,
) -> Vec<(String, BTreeSet<String>)> {
    let mut answers = Vec::new();
    for tool in provider
        .plugin
        .manifest
        .tools
        .iter()
        .filter(|tool| tool.is_read_only)
    {
        for arguments in calls(provider, tool, words).unwrap_or_default() {
            let parts = call(provider, project, tool, &arguments)
                .map_or_else(|failure| vec![format!("{failure:#}")], parts);
            // The two projects that are compared have different names.
            let anonymous = |part: &String| {
                part.replace(project.as_str(), "")
                    .replace(project.file_name().unwrap_or_default(), "")
            };
            answers.push((
                format!("calling {} with {}", tool.name, Value::from(arguments)),
                parts.iter().map(anonymous).collect(),
            ));
        }
    }
    answers
}

fn call(
    provider: &Provider,
    project: &Utf8Path,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<ToolAnswer> {
    let answer = provider
        .call_tool(project, None, true, tool, arguments)
        .map_err(|failure| anyhow::anyhow!("{failure}"));
    let answer = answer.with_context(|| format!("with {}", Value::from(arguments.clone())))?;
    if let Some(hit) = answer
        .hits
        .iter()
        .find(|hit| hit.line == 0 || hit.end_line < hit.line)
    {
        bail!(
            "a hit in {} has the lines {} to {}; they count from 1",
            hit.path,
            hit.line,
            hit.end_line
        );
    }
    Ok(answer)
}

fn parts(
    ToolAnswer {
        texts,
        json,
        hits,
        total,
        ..
    }: ToolAnswer,
) -> Vec<String> {
    let hits = hits
        .into_iter()
        .map(|hit| format!("{}:{}-{}:{}", hit.path, hit.line, hit.end_line, hit.text));
    let total = total.map(|total| format!("{total} in all"));
    texts
        .into_iter()
        .chain(json.map(|json| json.to_string()))
        .chain(hits)
        .chain(total)
        .collect()
}

/// The schema's own `examples`, or else its required arguments, once with each of the `words`.
fn calls(provider: &Provider, tool: &Tool, words: &BTreeSet<&str>) -> Result<Vec<Arguments>> {
    if !tool.is_read_only && !provider.is_cheap_to_update() {
        bail!(NotTried(
            "not called, since it may change something on a host or server"
        ));
    }
    if let Some(examples) = tool.input_schema.get("examples") {
        let examples: Vec<Arguments> =
            serde_json::from_value(examples.clone()).context("its `examples` must be objects")?;
        return examples
            .iter()
            .try_for_each(|example| tool.check_arguments(example))
            .map(|()| examples);
    }
    let required = || {
        tool.properties()
            .into_iter()
            .filter(|(name, _)| tool.requires_argument(name))
    };
    let made_up = |word: &&str| {
        required()
            .map(|(name, schema)| (name.clone(), sample(name, schema, word)))
            .collect()
    };
    let mut calls: Vec<Arguments> = words.iter().map(made_up).collect();
    calls.dedup();
    if calls
        .iter()
        .any(|arguments| tool.check_arguments(arguments).is_err())
    {
        bail!(NotTried(
            "not called, since no arguments could be made up; give its schema `examples`"
        ));
    }
    Ok(calls)
}

fn sample(name: &str, schema: &Value, word: &str) -> Value {
    let given = [
        &schema["examples"][0],
        &schema["default"],
        &schema["const"],
        &schema["enum"][0],
        &schema["minimum"],
    ];
    given
        .into_iter()
        .find(|value| !value.is_null())
        .cloned()
        .unwrap_or_else(|| match schema["type"].as_str() {
            Some("integer" | "number") => json!(1),
            Some("boolean") => json!(false),
            Some("array") => json!([sample(name, &schema["items"], word)]),
            Some("object") => json!({}),
            _ if ["path", "file"]
                .iter()
                .any(|hint| name.to_lowercase().contains(hint)) =>
            {
                json!(LASTING_FILE)
            }
            _ => json!(word),
        })
}
