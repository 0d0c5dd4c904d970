//! The tools that providers offer: how they are declared to an agent, and how their answers read.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::excerpt::Excerpt;
use super::tools::with_notes;
use super::{Tools, arguments};
use crate::config::Config;
use crate::log;
use crate::ops::call::{self, Request, StillIndexing};
use crate::ops::tools::{self, Offered};
use crate::sandbox::{Arguments, ToolAnswer, ToolHit};

/// The argument that chooses the project. It is ours, unless the tool has one of that name.
const PROJECT: &str = "project";

impl Tools {
    /// A client lists the tools once, so the built-in ones are listed even while the config is broken.
    pub fn provided(&self) -> Vec<Tool> {
        let report = match self.app() {
            Ok(app) => tools::list(&app.config, &self.loader),
            Err(_) => {
                let mut config = Config::default();
                config.add_on_demand_providers(|_| false);
                tools::list(&config, &self.loader)
            }
        };
        let failures = report.failures.iter().map(crate::error::with_remedy);
        failures.chain(report.refusals().into_iter().cloned()).for_each(|warning| self.loader.events.warning(&warning));
        report.tools.into_iter().filter(|offered| offered.refusal.is_none()).map(declaration).collect()
    }

    /// None if no provider has a tool with this name.
    pub fn call_provided(&self, name: &str, mut arguments: Arguments) -> Result<Option<String>> {
        let app = self.app()?;
        let mut offered = tools::list(&app.config, &self.loader).tools.into_iter();
        let Some(Offered { provider, tool, refusal, .. }) = offered.find(|offered| offered.served_name == name) else {
            return Ok(None);
        };
        refusal.map_or(Ok(()), |refusal| Err(anyhow!(refusal)))?;
        let project = match tool.property(PROJECT).is_none().then(|| arguments.shift_remove(PROJECT)).flatten() {
            Some(Value::String(project)) => Some(project),
            None | Some(Value::Null) => None,
            Some(_) => bail!("`{PROJECT}` must be a path"),
        };
        let folder = self.folder(project)?;
        let project = call::target(&app, app.config.named(&provider)?, &folder)?.project;
        self.check_served(&project)?;
        let ask = |arguments| call::run(&app, &folder, Request { provider: &provider, tool: &tool.name, arguments });
        let mut answer = match ask(arguments.clone()) {
            Err(failure) if failure.is::<StillIndexing>() => {
                let meanwhile = "Ask again later. Meanwhile `search` and `find` work, and are up to date.";
                return Ok(Some(format!("No answer yet: {}. {meanwhile}", log::clean(&failure.to_string()))));
            }
            answer => answer?,
        };
        // A tool's cursor follows its last hit, so a page that is too large to show is asked for anew.
        let can_page = tool.is_read_only && tool.property("limit").and(tool.property("cursor")).is_some();
        let fitting = answer.hits.len().saturating_sub(excerpt_of(&answer).1);
        if can_page && (1..answer.hits.len()).contains(&fitting) {
            arguments.insert("limit".into(), fitting.into());
            answer = ask(arguments).unwrap_or(answer);
        }
        answer.notes.extend(app.config.missing_file.iter().map(ToString::to_string));
        if !answer.hits.is_empty() && project != folder.path {
            answer.notes.push(format!("Paths are relative to {project}"));
        }
        Ok(Some(reply(answer, tool.is_read_only)))
    }
}

fn declaration(Offered { mut tool, is_open_world, served_name, .. }: Offered) -> Tool {
    if let Some(properties) = tool.input_schema.entry("properties").or_insert(json!({})).as_object_mut() {
        properties.entry(PROJECT).or_insert(json!({"type": "string", "description": arguments::PROJECT}));
    }
    let annotations = ToolAnnotations::new().read_only(tool.is_read_only).open_world(is_open_world);
    Tool::new(served_name, tool.description, tool.input_schema).annotate(annotations)
}

/// As much of the answer as fits a reply, and the number of its parts that are not in there whole.
fn excerpt_of(answer: &ToolAnswer) -> (Excerpt, usize) {
    let hits =
        answer.hits.iter().map(|ToolHit { path, line, text, .. }| format!("{}:{line}:{text}", log::printable(path)));
    let mut parts = answer.texts.iter().cloned().chain(answer.json.iter().map(Value::to_string)).chain(hits);
    let mut excerpt = Excerpt::new(usize::MAX);
    let unshown = match parts.position(|part| excerpt.write_all((part + "\n").as_bytes()).is_err()) {
        Some(_) => 1 + parts.count(),
        None => 0,
    };
    (excerpt, unshown)
}

fn reply(mut answer: ToolAnswer, is_read_only: bool) -> String {
    let (excerpt, unshown) = excerpt_of(&answer);
    // After a cut, the tool's cursor would skip what the agent has not seen.
    let rest = match answer.hits.len() {
        _ if unshown == 0 => answer.describe_rest(|cursor| format!("pass cursor {}", Value::from(cursor))),
        count if count <= unshown => {
            Some("The reply was cut here, for its size; ask for less, or read the file itself".into())
        }
        count => Some(format!(
            "The reply was cut here, for its size, after {} whole results of {}; ask for fewer at a time",
            count - unshown,
            answer.total.unwrap_or(count as u64)
        )),
    };
    let found = if !answer.is_empty() {
        excerpt.text()
    } else if is_read_only {
        "Nothing found".into()
    } else {
        "Done".into()
    };
    answer.notes.extend(rest);
    with_notes(found, answer.notes)
}
