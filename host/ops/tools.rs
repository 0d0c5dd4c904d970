//! Lists the tools that providers offer. No plugin is compiled or run, and a backend is asked only the first time.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::Folder;
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::formatting;
use crate::mcp::tool_list::{ListedTools, ToolListCache};
use crate::provider::{Loader, exposed};
use crate::sandbox::Tool;

/// The longest name that every MCP client takes.
const MAX_SERVED_NAME_BYTES: usize = 64;

pub struct Offered {
    pub provider: String,
    pub tool: Tool,
    /// The plugin can reach a host or a server.
    pub is_open_world: bool,
    /// The tool's name under `serve`.
    pub served_name: String,
    /// Why `serve` does not offer it, if it does not. `call` still reaches it.
    pub refusal: Option<String>,
}

#[derive(Default)]
pub struct Report {
    pub tools: Vec<Offered>,
    /// Why the tools of some providers are not known.
    pub failures: Vec<anyhow::Error>,
}

impl Report {
    /// `listed` is what the provider's server has said of the tools that it exposes, if that is known.
    fn add(
        &mut self,
        config: &Config,
        loader: &Loader,
        entry: &ProviderEntry,
        listed: Option<ListedTools>,
    ) -> Result<()> {
        loader.check_pin(entry)?;
        let record = loader.record(entry.plugin.as_str())?;
        let (is_open_world, mut tools) = (record.is_open_world(), record.tools);
        for (listed, exposure) in listed.iter().cycle().zip(entry.backend.exposed_tools()) {
            match exposed::describe_tool(entry, exposure, listed) {
                Ok(tool) => tools.push(tool),
                Err(failure) => self.failures.push(failure),
            }
        }
        for tool in tools {
            let hint = tool
                .exposed
                .as_ref()
                .and_then(|exposed| exposed.annotations.get("openWorldHint")?.as_bool());
            let (provider, served_name) = (entry.name.clone(), served_name(config, entry, &tool));
            self.tools.push(Offered {
                provider,
                is_open_world: hint.unwrap_or(is_open_world),
                served_name,
                tool,
                refusal: None,
            });
        }
        Ok(())
    }

    /// Each reason for which `serve` leaves tools out.
    pub fn refusals(&self) -> BTreeSet<&String> {
        self.tools
            .iter()
            .flat_map(|offered| &offered.refusal)
            .collect()
    }
}

/// `here` is the folder that the user or the agent is in. Only the backends that `may_ask` allows are started to
/// learn their tools.
pub fn list(
    config: &Config,
    loader: &Loader,
    here: Option<&Folder>,
    may_ask: impl Fn(&ProviderEntry) -> bool + Sync,
) -> Report {
    let listed = |entry: &ProviderEntry| match may_ask(entry) {
        true => {
            exposed::list_server_tools(loader, entry, project_of(config, entry, here).as_deref())
                .map(Some)
        }
        false => Ok(ToolListCache::for_entry(&loader.state, entry).load()),
    };
    let mut report = Report::default();
    std::thread::scope(|threads| {
        // Backends take seconds to start, so they are asked side by side.
        let ask = |entry| threads.spawn(move || listed(entry));
        let asking = config.every_provider().map(|entry| {
            (
                entry,
                (!entry.backend.exposed_tools().is_empty()).then(|| ask(entry)),
            )
        });
        for (entry, thread) in Vec::from_iter(asking) {
            let listed = thread.map_or(Ok(None), |thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            if let Err(failure) =
                listed.and_then(|listed| report.add(config, loader, entry, listed))
            {
                report
                    .failures
                    .push(failure.context(format!("cannot list the tools of {}", entry.name)));
            }
        }
    });
    let refusals = Vec::from_iter(
        report
            .tools
            .iter()
            .map(|offered| refusal(offered, &report.tools)),
    );
    report
        .tools
        .iter_mut()
        .zip(refusals)
        .for_each(|(offered, refusal)| offered.refusal = refusal);
    report
}

/// The provider's tool with this name.
pub fn find(app: &App, entry: &ProviderEntry, here: &Folder, name: &str) -> Result<Tool> {
    let mut exposures = entry.backend.exposed_tools().iter();
    if let Some(rules) = exposures.clone().find(|rules| rules.tool == name) {
        let project = project_of(&app.config, entry, Some(here));
        return exposed::describe_tool(
            entry,
            rules,
            &exposed::list_server_tools(&app.loader, entry, project.as_deref())?,
        );
    }
    app.loader.check_pin(entry)?;
    let tools = app.loader.record(entry.plugin.as_str())?.tools;
    tools
        .iter()
        .find(|tool| tool.name == name)
        .cloned()
        .ok_or_else(|| {
            let names = tools
                .iter()
                .map(|tool| tool.name.clone())
                .chain(exposures.by_ref().map(|rules| rules.tool.clone()));
            let remedy = match Vec::from_iter(names).join(", ") {
                _ if entry.backend.exposed_tools().is_empty()
                    && entry.plugin == crate::built_in::MCP.id =>
                {
                    "it has none until its entry names some in \"expose\"".into()
                }
                names if names.is_empty() => {
                    "it has none; `codeindex-sync tools` lists those of other providers".into()
                }
                names => format!("choose one of: {names}"),
            };
            problem(
                format!("{} has no tool named \"{name}\"", entry.name),
                remedy,
            )
        })
}

fn project_of(
    config: &Config,
    entry: &ProviderEntry,
    here: Option<&Folder>,
) -> Option<Utf8PathBuf> {
    here.map(|folder| folder.project_for(config, entry))
}

/// Whether one of the tools that the entry exposes would be served under this name.
pub fn exposes_as(entry: &ProviderEntry, name: &str) -> bool {
    entry
        .backend
        .exposed_tools()
        .iter()
        .any(|exposure| prefixed(entry, &exposure.tool) == name)
}

/// A provider's name may be any text, and a tool's may not. No name with a provider's in it can be
/// one of ours, since ours have no underscore.
fn served_name(config: &Config, entry: &ProviderEntry, tool: &Tool) -> String {
    let is_first_of_its_plugin = || {
        config
            .every_provider()
            .find(|other| other.plugin.as_str() == entry.plugin.as_str())
    };
    if entry.has_built_in_tools()
        && is_first_of_its_plugin().is_some_and(|first| first.name == entry.name)
    {
        return tool.name.clone();
    }
    prefixed(entry, &tool.name)
}

fn prefixed(entry: &ProviderEntry, tool: &str) -> String {
    format!("{}_{tool}", entry.name).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// If two tools would get one name, neither does: an agent must never reach one that it did not mean.
fn refusal(offered: &Offered, all: &[Offered]) -> Option<String> {
    let name = &offered.served_name;
    let namesakes = all.iter().filter(|other| other.served_name == *name);
    let namesakes =
        Vec::from_iter(namesakes.map(|other| format!("{}'s {}", other.provider, other.tool.name)));
    if namesakes.len() > 1 {
        Some(format!(
            "{name} is not served, since it would name each of {}; rename a provider",
            formatting::abbreviate_list(&namesakes)
        ))
    } else {
        (name.len() > MAX_SERVED_NAME_BYTES).then(|| {
            format!(
                "{name} is not served, since it is over {MAX_SERVED_NAME_BYTES} characters; shorten the provider's name"
            )
        })
    }
}
