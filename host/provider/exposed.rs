//! The server's own tools that an entry lists in `expose`. Converts the server's declaration of
//! each into a [`Tool`], and passes calls through to the server.

use std::time::Instant;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value, json};

use super::{Loader, Provider, QUESTION_KILL_AFTER};
use crate::config::{ExposureRules, ProviderEntry, recipe};
use crate::error::problem;
use crate::mcp::tool_list::{ListedTools, ToolListCache};
use crate::mcp::{Server, launch, probe};
use crate::sandbox::{Arguments, ExposedTool, PluginError, Tool, ToolAnswer};
use crate::track::inventory;
use crate::{formatting, log};

/// Returns the server's list of tools. The server is started only if no job or earlier listing has
/// cached the list.
pub fn list_server_tools(
    loader: &Loader,
    entry: &ProviderEntry,
    current_project: Option<&Utf8Path>,
) -> Result<ListedTools> {
    let cache = ToolListCache::for_entry(&loader.state, entry);
    if let Some(listed) = cache.load() {
        return Ok(listed);
    }

    let project = project_to_start_in(loader, entry, current_project)?;
    let mut server = Server::new(&loader.state, entry, project.as_deref())?;
    // The server only lists its tools, so it has nothing to save before it is killed.
    server.cap_kill_after(QUESTION_KILL_AFTER);
    // If the caller has a deadline for jobs, as `serve` does, it applies to listing the tools too.
    let timeout = match loader.events.job_wait_deadline() {
        Some(deadline) => deadline.saturating_duration_since(Instant::now()),
        None => probe::DEFAULT_TIMEOUT,
    };
    let progress = loader.events.begin_task(&entry.name);
    let probed = probe::run(&server, &entry.name, &progress, timeout)?;
    cache.store(probed.tools)
}

/// Picks a project for a server that cannot start without one. Prefers a project that the server
/// has already indexed, since a server may index whichever project it is started in. Returns None
/// if the server needs no project, or if the provider claims none of the candidates.
fn project_to_start_in(
    loader: &Loader,
    entry: &ProviderEntry,
    current_project: Option<&Utf8Path>,
) -> Result<Option<Utf8PathBuf>> {
    if !launch::needs_project(entry) {
        return Ok(None);
    }

    let mut candidates_best_first = Vec::new();
    for target in inventory::all_targets(&loader.state)? {
        if target.provider == entry.name {
            candidates_best_first.push(target.project);
        }
    }
    if let Some(project) = current_project {
        candidates_best_first.push(project.into());
    }
    Ok(candidates_best_first
        .into_iter()
        .find(|project| project.is_dir() && entry.claims(project)))
}

/// Returns the exposed tool as its callers see it: without the arguments that `rules` fix or hide.
pub fn describe_tool(
    entry: &ProviderEntry,
    rules: &ExposureRules,
    listed: &ListedTools,
) -> Result<Tool> {
    let Some(declared) = listed.tools.iter().find(|tool| tool["name"] == rules.tool) else {
        return Err(unknown_tool_error(entry, &rules.tool, listed));
    };
    let input_schema = match declared["inputSchema"].as_object() {
        Some(schema) => schema.clone(),
        None => Map::from_iter([("type".into(), json!("object"))]),
    };
    let description = declared["description"].as_str().unwrap_or_default();
    let read_only_hint = declared["annotations"]["readOnlyHint"].as_bool();
    let mut tool = Tool {
        compares: false,
        name: rules.tool.clone(),
        description: description.trim().into(),
        input_schema,
        is_read_only: is_read_only(rules.read_only, read_only_hint),
        backend_details: None,
    };
    if let Err(cause) = check_rules_fit(rules, &tool) {
        return Err(problem(
            format!("{} cannot expose {}: {cause}", entry.name, tool.name),
            format!(
                "correct its item in \"expose\"; the server's tool takes {}",
                tool.usage()
            ),
        ));
    }

    let fixed = fixed_arguments(entry, rules, &tool);
    let withheld: Vec<String> = fixed.keys().chain(&rules.hide).cloned().collect();
    remove_arguments(&mut tool.input_schema, &withheld);
    tool.backend_details = Some(ExposedTool {
        title: declared["title"].as_str().map(Into::into),
        output_schema: declared["outputSchema"].as_object().cloned(),
        annotations: declared["annotations"]
            .as_object()
            .cloned()
            .unwrap_or_default(),
        fixed_arguments: fixed,
        withheld_arguments: withheld,
    });
    Ok(tool)
}

/// Returns the arguments that are sent with every call of the tool.
fn fixed_arguments(
    entry: &ProviderEntry,
    rules: &ExposureRules,
    tool: &Tool,
) -> Map<String, Value> {
    let mut fixed = rules.arguments.clone();
    // The caller must not choose the project, so `repo_arg` gets a fixed value, unless `rules`
    // already fix or hide that argument.
    if let Some(options) = entry.backend.options()
        && tool.property(&options.repo_arg).is_some()
        && !rules.hide.contains(&options.repo_arg)
    {
        fixed
            .entry(&options.repo_arg)
            .or_insert("${projectPath}".into());
    }
    fixed
}

/// A tool is read-only if the entry or the server says so, and neither says the opposite.
fn is_read_only(by_entry: Option<bool>, by_server: Option<bool>) -> bool {
    match (by_entry, by_server) {
        (Some(false), _) | (_, Some(false)) | (None, None) => false,
        (Some(true), _) | (_, Some(true)) => true,
    }
}

/// Fails if `rules` hide a required argument, or name an argument that the tool lacks. A misspelt
/// name would let callers set the real argument.
fn check_rules_fit(rules: &ExposureRules, tool: &Tool) -> Result<(), String> {
    for name in rules.arguments.keys().chain(&rules.hide) {
        if tool.property(name).is_none() {
            return Err(format!("it has no argument {name}"));
        }
    }
    for name in &rules.hide {
        if tool.requires_argument(name) {
            return Err(format!(
                "it requires {name}, so give {name} a value in \"arguments\""
            ));
        }
    }
    Ok(())
}

fn unknown_tool_error(entry: &ProviderEntry, name: &str, listed: &ListedTools) -> anyhow::Error {
    let mut known_names: Vec<String> = listed.names.iter().map(|it| log::printable(it)).collect();
    // The names that are most like `name` come first.
    known_names.sort_by_key(|known| strsim::damerau_levenshtein(known, name));
    let remedy = if known_names.is_empty() {
        "remove its \"expose\", since the server lists no tools".into()
    } else {
        format!(
            "correct its \"expose\"; the nearest names are {}",
            formatting::abbreviate_list(&known_names)
        )
    };
    problem(
        format!("the server of {} lists no tool {name}", entry.name),
        remedy,
    )
}

fn remove_arguments(schema: &mut Map<String, Value>, names: &[String]) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !names.contains(name));
    }
    if let Some(Value::Array(required_names)) = schema.get_mut("required") {
        required_names.retain(|required_name| !names.iter().any(|name| required_name == name));
    }
}

/// Calls an exposed tool, and translates the paths in its arguments and in its answer.
pub(super) fn call(
    provider: &Provider,
    project: &Utf8Path,
    tool: &Tool,
    exposed_tool: &ExposedTool,
    arguments: &Arguments,
) -> Result<ToolAnswer, PluginError> {
    let path_map = &provider.entry.path_map;
    let mut arguments = arguments.clone();
    for value in arguments.values_mut() {
        path_map.json_to_server(value);
    }
    // The fixed arguments travel in the settings, apart from the caller's arguments, so that the
    // plugin can fill in their placeholders.
    let mut settings = provider.entry.settings.clone();
    settings.insert(
        recipe::FIXED_ARGUMENTS.into(),
        exposed_tool.fixed_arguments.clone().into(),
    );
    let settings = Value::from(settings).to_string();

    // `ask` may repeat a read-only call, so the closure must be able to run again.
    let mut answer = provider.ask(project, tool.is_read_only, |mut call| {
        call.tool = tool.name.clone();
        call.arguments = arguments.clone();
        call.settings = settings.clone();
        provider.plugin.call_tool(call)
    })?;

    // Compare the JSON and the text as the server sent them, before their paths are translated.
    let is_json_redundant = json_repeats_text(&answer);
    if let Some(json) = &mut answer.json {
        path_map.json_to_local(json);
    }
    for text in &mut answer.texts {
        *text = path_map.text_to_local(text).into();
    }

    // `structured` is for programs, and always has the server's JSON.
    answer.structured = answer.json.clone();
    // `json` is printed after the text, so it must not just repeat the text.
    if is_json_redundant {
        answer.json = None;
    }
    Ok(answer)
}

/// Returns whether `answer.json` adds nothing to `answer.texts`. The MCP SDKs send a tool's result
/// twice: as text, and as structured content, where they wrap a plain value as `{"result": …}`.
fn json_repeats_text(answer: &ToolAnswer) -> bool {
    let Some(json) = &answer.json else {
        return false;
    };
    if answer.texts.is_empty() {
        return false;
    }
    if let Some(fields) = json.as_object()
        && fields.keys().eq(["result"])
    {
        return true;
    }
    answer
        .texts
        .iter()
        .any(|text| text.parse::<Value>().is_ok_and(|parsed| parsed == *json))
}
