//! Lists the tools that providers offer. It reads records only, so no plugin is compiled or run.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::built_in::Role;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::provider::Loader;
use crate::sandbox::Tool;
use crate::words;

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
    /// Each reason for which `serve` leaves tools out.
    pub fn refusals(&self) -> BTreeSet<&String> {
        self.tools.iter().flat_map(|offered| &offered.refusal).collect()
    }
}

pub fn list(config: &Config, loader: &Loader) -> Report {
    let mut report = Report::default();
    for entry in config.every_provider() {
        match loader.record(entry.plugin()).with_context(|| format!("cannot list the tools of {}", entry.name)) {
            Ok(record) => report.tools.extend(record.tools.iter().map(|tool| Offered {
                provider: entry.name.clone(),
                is_open_world: record.is_open_world(),
                served_name: served_name(config, entry, tool),
                tool: tool.clone(),
                refusal: None,
            })),
            Err(failure) => report.failures.push(failure),
        }
    }
    let refusals = Vec::from_iter(report.tools.iter().map(|offered| refusal(offered, &report.tools)));
    report.tools.iter_mut().zip(refusals).for_each(|(offered, refusal)| offered.refusal = refusal);
    report
}

/// The provider's tool with this name.
pub fn find(loader: &Loader, entry: &ProviderEntry, name: &str) -> Result<Tool> {
    let tools = loader.record(entry.plugin())?.tools;
    tools.iter().find(|tool| tool.name == name).cloned().ok_or_else(|| {
        let remedy = match Vec::from_iter(tools.iter().map(|tool| tool.name.as_str())).join(", ") {
            names if names.is_empty() => "it has none; `codeindex-sync tools` lists those of other providers".into(),
            names => format!("choose one of: {names}"),
        };
        problem(format!("{} has no tool named \"{name}\"", entry.name), remedy)
    })
}

/// A provider's name may be any text, and a tool's may not. No name with a provider's in it can be
/// one of ours, since ours have no underscore.
fn served_name(config: &Config, entry: &ProviderEntry, tool: &Tool) -> String {
    let is_first_of_its_plugin = || config.every_provider().find(|other| other.plugin() == entry.plugin());
    if entry.role() == Some(Role::OnDemand) && is_first_of_its_plugin().is_some_and(|first| first.name == entry.name) {
        return tool.name.clone();
    }
    format!("{}_{}", entry.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"), tool.name)
}

/// If two tools would get one name, neither does: an agent must never reach one that it did not mean.
fn refusal(offered: &Offered, all: &[Offered]) -> Option<String> {
    let name = &offered.served_name;
    let namesakes = all.iter().filter(|other| other.served_name == *name);
    let namesakes = Vec::from_iter(namesakes.map(|other| format!("{}'s {}", other.provider, other.tool.name)));
    if namesakes.len() > 1 {
        Some(format!(
            "{name} is not served, since it would name each of {}; rename a provider",
            words::first_few(&namesakes)
        ))
    } else {
        (name.len() > MAX_SERVED_NAME_BYTES).then(|| {
            format!(
                "{name} is not served, since it is over {MAX_SERVED_NAME_BYTES} characters; shorten the provider's name"
            )
        })
    }
}
