//! The tools that providers offer: how they are declared to an agent, and how their answers read.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use camino::Utf8Path;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use super::excerpt::{Excerpt, with_notes};
use super::place::{self, Place};
use super::tools::describe_gaps;
use super::{Tools, arguments};
use crate::app::App;
use crate::checkout::names;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::git::Repository;
use crate::ops::Folder;
use crate::ops::call::{self, Request};
use crate::ops::tools::{self, Offered, Report};
use crate::provider::installed::PluginRecords;
use crate::sandbox::{Arguments, ExposedTool, ToolAnswer, ToolHit};
use crate::worker::refresh::StillIndexing;
use crate::{error, log};

/// The argument that chooses the project. It is ours, unless the tool has one of that name.
const PROJECT: &str = "project";
/// Our notes go into a structured reply under this key too, since some clients show an agent nothing else.
const NOTES: &str = "indexWarnings";
/// The argument by which the tools of `symbols` and `ranked` take one path, or several.
const PATH: &str = "path";

impl Tools {
    /// A client lists the tools once, so the built-in ones are listed even while the config is broken.
    pub fn provided(&self) -> Vec<Tool> {
        let report = match self.app() {
            Ok(app) => tools::list(
                &app.config,
                &self.loader,
                self.start_folder().as_ref(),
                |_| true,
            ),
            Err(_) => {
                let mut config = Config::default();
                config.resolve_plugins(&PluginRecords(&self.loader.state));
                tools::list(&config, &self.loader, None, |_| true)
            }
        };
        let failures = report.failures.iter().map(error::format_with_remedy);
        failures
            .chain(report.refusals().into_iter().cloned())
            .for_each(|warning| self.loader.events.warning(&warning));
        report
            .tools
            .into_iter()
            .filter(|offered| offered.refusal.is_none())
            .map(declaration)
            .collect()
    }

    /// Whether any provider can reach a host or a server. In doubt, one can.
    pub fn reaches_outside(&self) -> bool {
        let is_local = |entry: &ProviderEntry| {
            self.loader
                .record(entry.plugin.as_str())
                .is_ok_and(|it| !it.is_open_world())
        };
        !self
            .app()
            .is_ok_and(|app| app.config.providers.iter().all(is_local))
    }

    fn start_folder(&self) -> Option<Folder> {
        Folder::at(&self.reach.started_in).ok()
    }

    /// Rewrites the `path` argument of a built-in tool for the project that holds it, which may be another
    /// worktree or a clone. Returns a folder in that project, and the paths in it.
    fn locate(
        &self,
        app: &App,
        entry: &ProviderEntry,
        place: &Place,
        arguments: &mut Arguments,
    ) -> Result<(Folder, Vec<String>)> {
        let typed: Vec<&mut Value> = match arguments.get_mut(PATH) {
            Some(Value::Array(several)) => several.iter_mut().collect(),
            single => Vec::from_iter(single),
        };
        let root = place.root(app, entry);
        let mut chosen: Option<Folder> = None;
        let mut paths = Vec::new();
        for value in typed {
            // The check against the schema reports any other type.
            let Value::String(text) = value else { continue };
            let (path, mut folder) = self.resolve(app, place, &root, text)?;
            if let Ok(own) = place.folder()
                && is_submodule_of(&folder.checkout, &own.checkout)
            {
                folder = own;
            }
            let folder = chosen.get_or_insert(folder);
            let project = call::target(app, entry, folder)?.project;
            // A linked worktree may be answered for by the main checkout.
            let top = if project.starts_with(&folder.checkout.top) {
                &project
            } else {
                &folder.checkout.top
            };
            let outside = |_| {
                problem(
                    format!("{text} is not in {project}"),
                    "ask about one project at a time",
                )
            };
            *text = path.strip_prefix(top).map_err(outside)?.to_string();
            paths.push(text.clone());
        }
        match chosen {
            Some(folder) => Ok((folder, paths)),
            None => Ok((place.folder()?, paths)),
        }
    }

    /// None if no provider has a tool with this name.
    pub fn call_provided(
        &self,
        name: &str,
        mut arguments: Arguments,
    ) -> Result<Option<CallToolResult>> {
        let app = self.app()?;
        let is_its = |entry: &ProviderEntry| tools::exposes_as(entry, name);
        let Report {
            tools: offered,
            failures,
        } = tools::list(
            &app.config,
            &self.loader,
            self.start_folder().as_ref(),
            is_its,
        );
        let Some(Offered {
            provider,
            tool,
            refusal,
            ..
        }) = offered
            .into_iter()
            .find(|offered| offered.served_name == name)
        else {
            let reasons = Vec::from_iter(failures.iter().map(error::format_with_remedy)).join("; ");
            return if app.config.providers.iter().any(is_its) {
                Err(anyhow!(reasons))
            } else {
                Ok(None)
            };
        };
        refusal.map_or(Ok(()), |refusal| Err(anyhow!(refusal)))?;
        let project = match tool
            .property(PROJECT)
            .is_none()
            .then(|| arguments.shift_remove(PROJECT))
            .flatten()
        {
            Some(Value::String(project)) if !project.is_empty() => Some(project),
            None | Some(Value::Null | Value::String(_)) => None,
            Some(_) => bail!("`{PROJECT}` must be a path"),
        };
        let entry = app.config.require_provider(&provider)?;
        let is_built_in = entry.has_built_in_tools();
        // An empty value may mean something to another's tool, so there it stays unless it does not fit.
        if is_built_in || tool.check_arguments(&arguments).is_err() {
            arguments::drop_empty(&mut arguments, |name| tool.requires_argument(name));
        }
        let place = self.place(&app, project.as_deref())?;
        let (folder, paths) = if is_built_in {
            self.locate(&app, entry, &place, &mut arguments)?
        } else {
            (place.folder()?, Vec::new())
        };
        let project = call::target(&app, entry, &folder)?.project;
        self.reach.check(&app, &project)?;
        let root = if is_built_in {
            place.root(&app, entry)
        } else {
            project.clone()
        };
        let ask = |arguments| {
            let request = Request {
                provider: &provider,
                tool: &tool,
                arguments,
                paths: &paths,
            };
            call::run(&app, &folder, request).map(|answer| with_paths_from(&root, &project, answer))
        };
        let mut answer = match ask(arguments.clone()) {
            Err(failure) if failure.is::<StillIndexing>() => {
                let meanwhile =
                    "Ask again later. Meanwhile `search` and `find` work, and are up to date.";
                let text = format!(
                    "No answer yet: {}. {meanwhile}",
                    log::clean(&failure.to_string())
                );
                return Ok(Some(CallToolResult::success(vec![ContentBlock::text(
                    text,
                )])));
            }
            answer => answer?,
        };
        // A tool's cursor follows its last hit, so a page that is too large to show is asked for anew.
        let can_page = tool.is_read_only
            && tool
                .property("limit")
                .and(tool.property("cursor"))
                .is_some();
        let fitting = answer.hits.len().saturating_sub(excerpt_of(&answer).1);
        if can_page && (1..answer.hits.len()).contains(&fitting) {
            arguments.insert("limit".into(), fitting.into());
            answer = ask(arguments).unwrap_or(answer);
        }
        answer
            .notes
            .splice(..0, describe_gaps(&answer.gaps, &root, &place));
        answer
            .notes
            .extend(app.config.missing_file.iter().map(ToString::to_string));
        if !answer.hits.is_empty() {
            answer.notes.extend(place.describe_root(&root));
        }
        Ok(Some(
            match tool
                .exposed
                .is_some_and(|exposed| exposed.output_schema.is_some())
            {
                true => structured_reply(answer, tool.is_read_only),
                false => CallToolResult::success(vec![ContentBlock::text(reply(
                    answer,
                    tool.is_read_only,
                ))]),
            },
        ))
    }
}

fn is_submodule_of(inner: &Repository, outer: &Repository) -> bool {
    inner.top != outer.top
        && std::iter::successors(inner.superproject(), Repository::superproject)
            .any(|above| above.top == outer.top)
}

/// A tool's paths are relative to its project, which may be another than the one that the agent works in.
fn with_paths_from(root: &Utf8Path, project: &Utf8Path, mut answer: ToolAnswer) -> ToolAnswer {
    if root != project {
        for hit in &mut answer.hits {
            hit.path = place::shown_from(root, &project.join(&hit.path)).into();
        }
    }
    answer
}

/// Whether a reply that fits this schema still does with our notes in it, once `properties` lists them.
fn has_room_for_notes(schema: &Map<String, Value>) -> bool {
    let others = [
        "$ref",
        "allOf",
        "anyOf",
        "oneOf",
        "maxProperties",
        "propertyNames",
        "patternProperties",
    ];
    schema.get("type").is_some_and(|kind| kind == "object")
        && !others.iter().any(|key| schema.contains_key(*key))
}

fn declaration(
    Offered {
        mut tool,
        is_open_world,
        served_name,
        ..
    }: Offered,
) -> Tool {
    if let Some(properties) = tool
        .input_schema
        .entry("properties")
        .or_insert(json!({}))
        .as_object_mut()
    {
        properties
            .entry(PROJECT)
            .or_insert(json!({"type": "string", "description": arguments::PROJECT}));
    }
    arguments::split_union_types(&mut tool.input_schema);
    let ExposedTool {
        title,
        output_schema,
        annotations,
        ..
    } = tool.exposed.unwrap_or_default();
    // A client would refuse a reply that has gained notes against its schema.
    let mut output_schema = output_schema.filter(has_room_for_notes);
    output_schema
        .iter_mut()
        .for_each(arguments::split_union_types);
    let properties = output_schema
        .as_mut()
        .map(|schema| schema.entry("properties").or_insert(json!({})));
    if let Some(Value::Object(properties)) = properties {
        let description = "Says if this answer is stale or incomplete.";
        properties.insert(
            NOTES.into(),
            json!({"type": "array", "items": {"type": "string"}, "description": description}),
        );
    }
    let annotations: ToolAnnotations =
        serde_json::from_value(annotations.into()).unwrap_or_default();
    let annotations = annotations
        .read_only(tool.is_read_only)
        .open_world(is_open_world);
    let mut declared =
        Tool::new(served_name, tool.description, tool.input_schema).annotate(annotations);
    (declared.title, declared.output_schema) = (title, output_schema.map(Into::into));
    declared
}

/// A client that was given an output schema takes no success without the structured form, and that cannot be cut.
fn structured_reply(mut answer: ToolAnswer, is_read_only: bool) -> CallToolResult {
    let mut structured = answer
        .structured
        .take()
        .filter(|_| excerpt_of(&answer).1 == 0);
    if let Some(value) = &mut structured
        && !answer.notes.is_empty()
    {
        if !value.is_object() {
            *value = json!({"result": value.take()});
        }
        value[NOTES] = answer.notes.iter().map(|note| log::clean(note)).collect();
    }
    let content = vec![ContentBlock::text(reply(answer, is_read_only))];
    let mut result = if structured.is_some() {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    };
    result.structured_content = structured;
    result
}

/// As much of the answer as fits a reply, and the number of its parts that are not in there whole.
fn excerpt_of(answer: &ToolAnswer) -> (Excerpt, usize) {
    let hits = answer.hits.iter().map(
        |ToolHit {
             path, line, text, ..
         }| format!("{}:{line}:{text}", names::quote(path)),
    );
    let mut parts = answer
        .texts
        .iter()
        .cloned()
        .chain(answer.json.iter().map(Value::to_string))
        .chain(hits);
    let mut excerpt = Excerpt::new(usize::MAX);
    let unshown = match parts.position(|part| excerpt.write_all((part + "\n").as_bytes()).is_err())
    {
        Some(_) => 1 + parts.count(),
        None => 0,
    };
    (excerpt, unshown)
}

fn reply(mut answer: ToolAnswer, is_read_only: bool) -> String {
    let (excerpt, unshown) = excerpt_of(&answer);
    // After a cut, the tool's cursor would skip what the agent has not seen.
    let rest = match answer.hits.len() {
        _ if unshown == 0 => {
            answer.describe_truncation(|cursor| format!("pass cursor {}", Value::from(cursor)))
        }
        count if count <= unshown => Some(
            "The reply was cut here, for its size; ask for less, or read the file itself".into(),
        ),
        count => Some(format!(
            "The reply was cut here, for its size, after {} whole results of {}; ask for fewer at a time",
            count - unshown,
            answer.total.unwrap_or(count as u64)
        )),
    };
    let found = if !answer.is_empty() {
        excerpt.text()
    } else if !answer.gaps.is_empty() {
        "Nothing found in what was examined, but there may be more:".into()
    } else if is_read_only {
        "Nothing found".into()
    } else {
        "Done".into()
    };
    answer.notes.extend(rest);
    with_notes(found, answer.notes)
}
