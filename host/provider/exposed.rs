//! Turns what a server says of its tools into the tools that its entry exposes.

use std::time::Instant;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::Loader;
use super::questions::KILL_AFTER;
use crate::config::{ExposureRules, ProviderEntry};
use crate::error::problem;
use crate::mcp::tool_list::{Listed, ToolList};
use crate::mcp::{Server, launch, probe};
use crate::sandbox::{Exposed, Tool};
use crate::track::inventory;
use crate::{log, words};

/// Asks the server, unless its tools are known from a job or an earlier listing. `here` is a project to start it
/// for, if it needs one and has indexed none.
pub fn learn(loader: &Loader, entry: &ProviderEntry, here: Option<&Utf8Path>) -> Result<Listed> {
    let list = ToolList::of(&loader.state, entry);
    if let Some(listed) = list.load() {
        return Ok(listed);
    }
    let synced = inventory::all_targets(&loader.state)?.into_iter().filter(|target| target.provider == entry.name);
    let mut projects = synced.map(|target| target.project).chain(here.map(Into::into));
    let project = projects.find(|project| launch::needs_project(entry) && project.is_dir() && entry.claims(project));
    let mut server = Server::new(&loader.state, entry, project.as_deref())?;
    server.cap_kill_after(KILL_AFTER);
    let left = loader.events.end_of_patience().map(|end| end.saturating_duration_since(Instant::now()));
    let progress = loader.events.begin_task(&entry.name);
    list.store(probe::run(&server, &entry.name, &progress, left.unwrap_or(probe::PATIENCE))?.tools)
}

/// The tool as its callers see it. A rule that does not fit the server's schema is an error, since a misspelt
/// name would leave the real argument open.
pub fn tool(entry: &ProviderEntry, rules: ExposureRules, listed: &Listed) -> Result<Tool> {
    let ExposureRules { tool: name, arguments: mut fixed, hide, read_only } = rules;
    let Some(declared) = listed.tools.iter().find(|tool| tool["name"] == name) else {
        let mut names = Vec::from_iter(listed.names.iter().map(|name| log::printable(name)));
        names.sort_by_key(|other: &String| strsim::damerau_levenshtein(other, &name));
        let remedy = format!("correct its \"expose\"; the nearest names are {}", words::first_few(&names));
        let remedy = if names.is_empty() { "remove its \"expose\", since it lists none".into() } else { remedy };
        return Err(problem(format!("the server of {} lists no tool {name}", entry.name), remedy));
    };
    let object = |key: &str| declared[key].as_object().cloned();
    let mut tool = Tool {
        description: declared["description"].as_str().unwrap_or_default().trim().into(),
        input_schema: object("inputSchema").unwrap_or_else(|| Map::from_iter([("type".into(), json!("object"))])),
        // If the entry and the server disagree, the cautious one wins.
        is_read_only: read_only.into_iter().chain(declared["annotations"]["readOnlyHint"].as_bool()).min()
            == Some(true),
        name,
        exposed: None,
    };
    let misfit = |fault: String| {
        let remedy = format!("correct its item in \"expose\"; the server's tool takes {}", tool.usage());
        problem(format!("{} cannot expose {}: {fault}", entry.name, tool.name), remedy)
    };
    if let Some(unknown) = fixed.keys().chain(&hide).find(|name| tool.property(name).is_none()) {
        return Err(misfit(format!("it has no argument {unknown}")));
    }
    if tool.property(entry.repo_arg()).is_some() && !hide.iter().any(|name| name == entry.repo_arg()) {
        fixed.entry(entry.repo_arg()).or_insert("${projectPath}".into());
    }
    if let Some(required) = hide.iter().find(|name| tool.requires(name)) {
        return Err(misfit(format!("it requires {required}, so give that a value in \"arguments\"")));
    }
    let withheld = Vec::from_iter(fixed.keys().cloned().chain(hide));
    withhold(&mut tool.input_schema, &withheld);
    tool.exposed = Some(Exposed {
        title: declared["title"].as_str().map(Into::into),
        output_schema: object("outputSchema"),
        annotations: object("annotations").unwrap_or_default(),
        fixed,
        withheld,
    });
    Ok(tool)
}

fn withhold(schema: &mut Map<String, Value>, names: &[String]) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !names.contains(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|required| names.iter().all(|name| required != name));
    }
}
