//! The tools that an entry exposes: how the server's declarations become ours, and how a call is passed through.

use std::time::Instant;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::questions::KILL_AFTER;
use super::{Loader, Provider};
use crate::config::{ExposureRules, ProviderEntry, recipe};
use crate::error::problem;
use crate::mcp::tool_list::{Listed, ToolList};
use crate::mcp::{Server, launch, probe};
use crate::sandbox::{Arguments, Call, Exposed, NoAnswer, Tool, ToolAnswer};
use crate::track::inventory;
use crate::{log, words};

/// Asks the server, unless its tools are known from a job or an earlier listing. `here` is a project to start it
/// for, if it needs one and has indexed none.
pub fn learn(loader: &Loader, entry: &ProviderEntry, here: Option<&Utf8Path>) -> Result<Listed> {
    let list = ToolList::of(&loader.state, entry);
    if let Some(listed) = list.load() {
        return Ok(listed);
    }
    let synced = inventory::all_targets(&loader.state)?
        .into_iter()
        .filter(|target| target.provider == entry.name);
    let mut projects = synced
        .map(|target| target.project)
        .chain(here.map(Into::into));
    let project = projects
        .find(|project| launch::needs_project(entry) && project.is_dir() && entry.claims(project));
    let mut server = Server::new(&loader.state, entry, project.as_deref())?;
    server.cap_kill_after(KILL_AFTER);
    let left = loader
        .events
        .end_of_patience()
        .map(|end| end.saturating_duration_since(Instant::now()));
    let progress = loader.events.begin_task(&entry.name);
    list.store(
        probe::run(
            &server,
            &entry.name,
            &progress,
            left.unwrap_or(probe::PATIENCE),
        )?
        .tools,
    )
}

/// The tool as its callers see it. A rule that does not fit the server's schema is an error, since a misspelt
/// name would leave the real argument open.
pub fn tool(entry: &ProviderEntry, rules: ExposureRules, listed: &Listed) -> Result<Tool> {
    let ExposureRules {
        tool: name,
        arguments: mut fixed,
        hide,
        read_only,
    } = rules;
    let Some(declared) = listed.tools.iter().find(|tool| tool["name"] == name) else {
        let mut names = Vec::from_iter(listed.names.iter().map(|name| log::printable(name)));
        names.sort_by_key(|other: &String| strsim::damerau_levenshtein(other, &name));
        let remedy = format!(
            "correct its \"expose\"; the nearest names are {}",
            words::first_few(&names)
        );
        let remedy = if names.is_empty() {
            "remove its \"expose\", since it lists none".into()
        } else {
            remedy
        };
        return Err(problem(
            format!("the server of {} lists no tool {name}", entry.name),
            remedy,
        ));
    };
    let object = |key: &str| declared[key].as_object().cloned();
    let mut tool = Tool {
        description: declared["description"]
            .as_str()
            .unwrap_or_default()
            .trim()
            .into(),
        input_schema: object("inputSchema")
            .unwrap_or_else(|| Map::from_iter([("type".into(), json!("object"))])),
        // If the entry and the server disagree, the cautious one wins.
        is_read_only: read_only
            .into_iter()
            .chain(declared["annotations"]["readOnlyHint"].as_bool())
            .min()
            == Some(true),
        name,
        exposed: None,
    };
    let misfit = |fault: String| {
        let remedy = format!(
            "correct its item in \"expose\"; the server's tool takes {}",
            tool.usage()
        );
        problem(
            format!("{} cannot expose {}: {fault}", entry.name, tool.name),
            remedy,
        )
    };
    if let Some(unknown) = fixed
        .keys()
        .chain(&hide)
        .find(|name| tool.property(name).is_none())
    {
        return Err(misfit(format!("it has no argument {unknown}")));
    }
    if tool.property(entry.repo_arg()).is_some()
        && !hide.iter().any(|name| name == entry.repo_arg())
    {
        fixed
            .entry(entry.repo_arg())
            .or_insert("${projectPath}".into());
    }
    if let Some(required) = hide.iter().find(|name| tool.requires(name)) {
        return Err(misfit(format!(
            "it requires {required}, so give that a value in \"arguments\""
        )));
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

impl Provider {
    pub(super) fn call_exposed(
        &self,
        project: &Utf8Path,
        tool: &Tool,
        exposed: &Exposed,
        given: &Arguments,
    ) -> Result<ToolAnswer, NoAnswer> {
        let (map, mut settings, mut arguments) = (
            self.entry.path_map(),
            self.entry.plugin_settings(),
            given.clone(),
        );
        settings.insert(recipe::FIXED_ARGUMENTS.into(), exposed.fixed.clone().into());
        arguments
            .values_mut()
            .for_each(|value| map.json_to_server(value));
        let settings = Value::from(settings).to_string();
        let mut answer = self.ask_warm(project, tool.is_read_only, |call| {
            self.plugin.call_tool(Call {
                tool: tool.name.clone(),
                arguments: arguments.clone(),
                settings: settings.clone(),
                ..call
            })
        })?;
        // The SDKs repeat the text as structured content, a plain value under `result`. Anything else is shown too.
        let says_more = |json: &Value| {
            let is_wrapper = json
                .as_object()
                .is_some_and(|fields| fields.keys().eq(["result"]));
            answer.texts.is_empty()
                || (!is_wrapper
                    && answer
                        .texts
                        .iter()
                        .all(|text| text.parse().ok().as_ref() != Some(json)))
        };
        let is_shown = answer.json.as_ref().is_some_and(says_more);
        answer
            .json
            .iter_mut()
            .for_each(|json| map.json_to_local(json));
        answer
            .texts
            .iter_mut()
            .for_each(|text| *text = map.text_to_local(text).into());
        answer.structured = if is_shown {
            answer.json.clone()
        } else {
            answer.json.take()
        };
        Ok(answer)
    }
}
