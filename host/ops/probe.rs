//! The `providers probe` command: asks an MCP server for its tools, and guesses a config entry for
//! it.

use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::folder::current_checkout;
use crate::config::ProviderEntry;
use crate::events::Events;
use crate::mcp::Server;
use crate::mcp::probe::{self, ServerDescription};
use crate::paths;
use crate::state::State;

/// A tool whose name contains one of these probably updates the index. The likeliest comes first,
/// so `index_project` is preferred to `open_index`.
const UPDATE_TOOL_KEYWORDS: [&str; 6] = ["update", "reindex", "index_", "sync", "build", "index"];

/// A tool whose name contains one of these, such as `index_status`, is never guessed to update the
/// index.
const NON_UPDATE_KEYWORDS: [&str; 7] = [
    "status", "get_", "list", "clear", "remove", "search", "stop",
];

/// An argument whose name contains one of these probably takes the project's path. The likeliest
/// comes first.
const PATH_ARGUMENT_KEYWORDS: [&str; 5] = ["path", "root", "folder", "dir", "repo"];

/// The longest wait between SIGTERM and SIGKILL. A server that has only listed its tools has
/// nothing to save.
const KILL_AFTER: Duration = Duration::from_secs(2);

/// What the server offers, and how it might be configured.
pub struct ProbeReport {
    /// The MCP revision that the server speaks.
    pub revision: String,
    pub tools: Vec<ProbedTool>,
    /// A guessed entry for `providers` in the config.
    pub entry: Value,
}

/// A tool that the server lists.
pub struct ProbedTool {
    pub name: String,
    pub description: String,
    pub arguments: Vec<ProbedArgument>,
}

/// A property in a tool's input schema.
pub struct ProbedArgument {
    pub name: String,
    /// The argument's type, or `None` if the schema gives none.
    pub json_type: Option<String>,
    pub is_required: bool,
}

/// How to start or reach the server.
pub enum Address<'a> {
    Program {
        command: &'a str,
        args: &'a [String],
    },
    Url {
        url: &'a str,
        headers: Map<String, Value>,
        /// Whether plain HTTP is allowed for a host that is not on loopback.
        allows_http: bool,
    },
}

impl Address<'_> {
    /// Returns a provider entry that has a name and this address, but no tools yet.
    fn into_entry(self) -> Result<Value> {
        match self {
            Address::Program { command, args } => {
                let command = paths::resolve_command(command)?;
                let name = Utf8Path::new(&command).file_stem().unwrap_or("server");
                Ok(json!({"name": name, "command": command, "args": args}))
            }
            Address::Url {
                url,
                headers,
                allows_http,
            } => {
                // A server with a URL is taken to be shared by a team. With `alongside`, it indexes
                // a project in addition to the user's own provider.
                let mut entry = json!({"name": "team", "url": url, "alongside": true});
                if !headers.is_empty() {
                    entry["headers"] = headers.into();
                }
                if allows_http {
                    entry["allowHttp"] = true.into();
                }
                Ok(entry)
            }
        }
    }
}

pub fn run(state: &State, events: &dyn Events, address: Address) -> Result<ProbeReport> {
    let mut entry = address.into_entry()?;
    let description = describe_server(state, events, &entry)?;
    let tools: Vec<ProbedTool> = description.tools.iter().map(parse_tool).collect();

    match guess_update_tool(&tools) {
        Some(update_tool) => {
            entry["tools"] = json!({"update": update_tool.name});
            if let Some(argument) = guess_path_argument(update_tool) {
                entry["repoArg"] = json!(argument.name);
            }
        }
        None => entry["tools"] = json!({"update": "<the tool that updates the index>"}),
    }

    Ok(ProbeReport {
        revision: description.revision,
        tools,
        entry,
    })
}

/// Starts or connects to the entry's server, and asks it for its MCP revision and its tools.
fn describe_server(
    state: &State,
    events: &dyn Events,
    entry_json: &Value,
) -> Result<ServerDescription> {
    let entry = ProviderEntry::from_json_unchecked(entry_json)?;
    let project = current_checkout();
    let mut server = Server::new(state, &entry, project.as_deref())?;
    server.cap_kill_after(KILL_AFTER);

    let progress = events.begin_task(&entry.name);
    probe::run(&server, &entry.name, &progress, probe::DEFAULT_TIMEOUT)
}

/// Parses one tool from the server's `tools/list` response. Missing fields become empty.
fn parse_tool(tool: &Value) -> ProbedTool {
    let input_schema = &tool["inputSchema"];
    let required_names = input_schema["required"].as_array();

    let mut arguments = Vec::new();
    if let Some(properties) = input_schema["properties"].as_object() {
        for (name, property_schema) in properties {
            arguments.push(ProbedArgument {
                name: name.clone(),
                json_type: first_json_type(property_schema).map(String::from),
                is_required: required_names.is_some_and(|names| names.contains(&json!(name))),
            });
        }
    }

    ProbedTool {
        name: tool["name"].as_str().unwrap_or_default().into(),
        description: tool["description"].as_str().unwrap_or_default().into(),
        arguments,
    }
}

/// Returns the type that a JSON schema gives. If the schema allows several types, returns the
/// first.
fn first_json_type(schema: &Value) -> Option<&str> {
    let single_type = schema["type"].as_str();
    let first_in_list = schema["type"][0].as_str();
    let first_in_any_of = schema["anyOf"][0]["type"].as_str();
    single_type.or(first_in_list).or(first_in_any_of)
}

/// Returns the tool that most likely updates the index, judging by its name.
fn guess_update_tool(tools: &[ProbedTool]) -> Option<&ProbedTool> {
    for keyword in UPDATE_TOOL_KEYWORDS {
        for tool in tools {
            if tool.name.contains(keyword) && !has_non_update_keyword(&tool.name) {
                return Some(tool);
            }
        }
    }
    None
}

fn has_non_update_keyword(tool_name: &str) -> bool {
    NON_UPDATE_KEYWORDS
        .iter()
        .any(|keyword| tool_name.contains(keyword))
}

/// Returns the argument that most likely takes the project's path, judging by its name.
fn guess_path_argument(tool: &ProbedTool) -> Option<&ProbedArgument> {
    for keyword in PATH_ARGUMENT_KEYWORDS {
        for argument in &tool.arguments {
            if argument.name.to_lowercase().contains(keyword) {
                return Some(argument);
            }
        }
    }
    None
}
