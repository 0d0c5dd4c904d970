//! Lists the tools that providers offer, and decides the name of each tool under `serve`.
//!
//! A plugin's tools come from the record that was stored when it was installed, so no plugin is
//! compiled or run. A provider may also have a *backend*, an MCP server, and *expose* some of that
//! server's tools by naming them in its config entry. A backend is asked for its tools only if
//! their list is not cached yet.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Folder, call};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::mcp::tool_list::{ListedTools, ToolListCache};
use crate::provider::{Loader, exposed};
use crate::sandbox::Tool;
use crate::{built_in, formatting};

/// The longest tool name that every MCP client accepts.
const MAX_SERVED_NAME_BYTES: usize = 64;

/// A tool, with the provider that offers it.
pub struct OfferedTool {
    pub provider: String,
    pub tool: Tool,
    /// Whether the tool can reach a host or a server. This is MCP's `openWorldHint`.
    pub is_open_world: bool,
    /// Whether a call may have `call::REVISION_ARGUMENT`.
    pub takes_revision: bool,
    /// The tool's name under `serve`.
    pub served_name: String,
    /// Why `serve` leaves the tool out, or `None` if it is served. The `call` command can run the
    /// tool either way.
    pub reason_not_served: Option<String>,
}

/// The tools of all providers.
#[derive(Default)]
pub struct ToolsReport {
    pub tools: Vec<OfferedTool>,
    /// The errors that kept some tools from being listed.
    pub failures: Vec<anyhow::Error>,
}

impl ToolsReport {
    /// Returns the distinct values of `reason_not_served`, which say why `serve` leaves tools out.
    pub fn refusals(&self) -> BTreeSet<&String> {
        self.tools
            .iter()
            .filter_map(|offered| offered.reason_not_served.as_ref())
            .collect()
    }

    /// Adds the tools of the provider's plugin. If `server_tools` has the list from the provider's
    /// server, also adds the server's tools that the entry exposes. An exposed tool that cannot be
    /// offered adds an error to `failures`, and does not fail the call.
    fn add_provider(
        &mut self,
        config: &Config,
        loader: &Loader,
        entry: &ProviderEntry,
        server_tools: Option<ListedTools>,
    ) -> Result<()> {
        // The config may pin the plugin to one build. Another build's tools must not be listed.
        loader.check_pin(entry)?;
        let record = loader.record(&entry.plugin)?;
        let is_plugin_open_world = record.is_open_world();

        let mut tools = record.tools;
        if let Some(server_tools) = &server_tools {
            for exposure_rules in entry.backend.exposed_tools() {
                match exposed::describe_tool(entry, exposure_rules, server_tools) {
                    Ok(tool) => tools.push(tool),
                    Err(failure) => self.failures.push(failure),
                }
            }
        }

        for tool in tools {
            self.tools.push(OfferedTool {
                provider: entry.name.clone(),
                is_open_world: open_world_hint(&tool).unwrap_or(is_plugin_open_world),
                takes_revision: call::takes_revision(entry, &tool),
                served_name: served_name(config, entry, &tool),
                tool,
                reason_not_served: None,
            });
        }
        Ok(())
    }

    /// Sets each tool's `reason_not_served`. Call this after adding all tools, since their names
    /// may clash.
    fn set_reasons_not_served(&mut self) {
        let reasons: Vec<Option<String>> = self
            .tools
            .iter()
            .map(|offered| reason_not_to_serve(offered, &self.tools))
            .collect();
        for (offered, reason) in self.tools.iter_mut().zip(reasons) {
            offered.reason_not_served = reason;
        }
    }
}

/// Lists the tools of all providers. `current_folder` is where the user or the agent works.
///
/// A backend is started to ask for its tools only if `may_start_backend` accepts its entry. For any
/// other backend, only a cached list is used.
pub fn list(
    config: &Config,
    loader: &Loader,
    current_folder: Option<&Folder>,
    may_start_backend: impl Fn(&ProviderEntry) -> bool + Sync,
) -> ToolsReport {
    let listings = list_tools_of_all_servers(config, loader, current_folder, &may_start_backend);

    let mut report = ToolsReport::default();
    for (entry, listing) in listings {
        let result = match listing {
            Ok(server_tools) => report.add_provider(config, loader, entry, server_tools),
            Err(failure) => Err(failure),
        };
        if let Err(failure) = result {
            let context = format!("cannot list the tools of {}", entry.name);
            report.failures.push(failure.context(context));
        }
    }
    report.set_reasons_not_served();
    report
}

/// Returns every provider, with the tools that its server lists. The list is `None` if the entry
/// exposes no tools, or if its server may not be started and no list is cached.
fn list_tools_of_all_servers<'a>(
    config: &'a Config,
    loader: &Loader,
    current_folder: Option<&Folder>,
    may_start_backend: &(impl Fn(&ProviderEntry) -> bool + Sync),
) -> Vec<(&'a ProviderEntry, Result<Option<ListedTools>>)> {
    // Backends take seconds to start, so they are asked in parallel.
    std::thread::scope(|scope| {
        let mut entries_with_threads = Vec::new();
        for entry in config.every_provider() {
            if entry.backend.exposed_tools().is_empty() {
                entries_with_threads.push((entry, None));
                continue;
            }
            let thread = scope.spawn(move || {
                if may_start_backend(entry) {
                    list_server_tools(config, loader, entry, current_folder).map(Some)
                } else {
                    Ok(ToolListCache::for_entry(&loader.state, entry).load())
                }
            });
            entries_with_threads.push((entry, Some(thread)));
        }

        let mut listings = Vec::new();
        for (entry, thread) in entries_with_threads {
            let listing = match thread {
                Some(thread) => join_or_resume_panic(thread),
                None => Ok(None),
            };
            listings.push((entry, listing));
        }
        listings
    })
}

fn join_or_resume_panic<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    match thread.join() {
        Ok(value) => value,
        Err(panic) => std::panic::resume_unwind(panic),
    }
}

/// Returns the provider's tool with this name: an exposed tool of its server, or else a tool of its
/// plugin.
pub fn find(
    app: &App,
    entry: &ProviderEntry,
    current_folder: Option<&Folder>,
    name: &str,
) -> Result<Tool> {
    let exposure_rules = entry.backend.exposed_tools();
    if let Some(rules) = exposure_rules.iter().find(|rules| rules.tool == name) {
        let server_tools = list_server_tools(&app.config, &app.loader, entry, current_folder)?;
        return exposed::describe_tool(entry, rules, &server_tools);
    }

    app.loader.check_pin(entry)?;
    let plugin_tools = app.loader.record(&entry.plugin)?.tools;
    match plugin_tools.iter().find(|tool| tool.name == name) {
        Some(tool) => Ok(tool.clone()),
        None => Err(unknown_tool_error(entry, name, &plugin_tools)),
    }
}

fn unknown_tool_error(entry: &ProviderEntry, name: &str, plugin_tools: &[Tool]) -> anyhow::Error {
    let exposure_rules = entry.backend.exposed_tools();
    let mut tool_names: Vec<&str> = plugin_tools.iter().map(|tool| tool.name.as_str()).collect();
    for rules in exposure_rules {
        tool_names.push(&rules.tool);
    }
    let choices = tool_names.join(", ");

    let can_expose_tools = entry.plugin == built_in::MCP.id;
    let remedy = if can_expose_tools && exposure_rules.is_empty() {
        "it has none until its entry names some in \"expose\"".into()
    } else if choices.is_empty() {
        "it has none; `codeindex-sync tools` lists those of other providers".into()
    } else {
        format!("choose one of: {choices}")
    };
    let message = format!("{} has no tool named \"{name}\"", entry.name);
    problem(message, remedy)
}

/// Returns the tools that the entry's server lists. Starts the server if their list is not cached.
fn list_server_tools(
    config: &Config,
    loader: &Loader,
    entry: &ProviderEntry,
    current_folder: Option<&Folder>,
) -> Result<ListedTools> {
    let current_project = current_folder.map(|folder| folder.project_for(config, entry));
    exposed::list_server_tools(loader, entry, current_project.as_deref())
}

/// Returns the `openWorldHint` that a server has declared for one of its own tools, if any.
fn open_world_hint(tool: &Tool) -> Option<bool> {
    let exposed_tool = tool.backend_details.as_ref()?;
    exposed_tool.annotations.get("openWorldHint")?.as_bool()
}

/// Returns whether one of the tools that the entry exposes would be served under this name.
pub fn exposes_tool_as(entry: &ProviderEntry, served_name: &str) -> bool {
    entry
        .backend
        .exposed_tools()
        .iter()
        .any(|rules| prefixed_name(entry, &rules.tool) == served_name)
}

/// Returns the tool's name under `serve`. The first provider of the `symbols` plugin, and the first
/// of `ranked`, serve their tools under the plain names. All other tools get their provider's name
/// as a prefix.
fn served_name(config: &Config, entry: &ProviderEntry, tool: &Tool) -> String {
    let is_symbols_or_ranked = entry.has_built_in_tools();
    if is_symbols_or_ranked && is_first_provider_of_its_plugin(config, entry) {
        tool.name.clone()
    } else {
        prefixed_name(entry, &tool.name)
    }
}

fn is_first_provider_of_its_plugin(config: &Config, entry: &ProviderEntry) -> bool {
    let first_entry = config.first_provider_of_plugin(&entry.plugin);
    first_entry.is_some_and(|first_entry| first_entry.name == entry.name)
}

/// Returns `<provider>_<tool>`. A provider's name may be any text, so characters that a tool's name
/// cannot contain become `_`. The result never clashes with our own tools, whose names have no `_`.
fn prefixed_name(entry: &ProviderEntry, tool_name: &str) -> String {
    let name = format!("{}_{tool_name}", entry.name);
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Returns why `serve` cannot offer the tool, or `None` if it can. If several tools would get the
/// same name, none of them is served, since an agent must never reach a tool that it did not mean.
fn reason_not_to_serve(offered: &OfferedTool, all_tools: &[OfferedTool]) -> Option<String> {
    let name = &offered.served_name;
    let tools_with_this_name: Vec<String> = all_tools
        .iter()
        .filter(|other| other.served_name == *name)
        .map(|other| format!("{}'s {}", other.provider, other.tool.name))
        .collect();

    if tools_with_this_name.len() > 1 {
        return Some(format!(
            "{name} is not served, since these tools would all get that name: {}; rename a provider",
            formatting::abbreviate_list(&tools_with_this_name)
        ));
    }
    if name.len() > MAX_SERVED_NAME_BYTES {
        return Some(format!(
            "{name} is not served, since it is over {MAX_SERVED_NAME_BYTES} characters; shorten the provider's name"
        ));
    }
    None
}
