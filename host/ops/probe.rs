//! Asks an MCP server for its tools, and guesses a config entry for it.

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

/// Parts of the names of tools that update an index, likeliest first.
const UPDATING: [&str; 6] = ["update", "reindex", "index_", "sync", "build", "index"];
const NOT_UPDATING: [&str; 7] = [
    "status", "get_", "list", "clear", "remove", "search", "stop",
];
/// Parts of the names of arguments that take a project's path, likeliest first.
const PATHS: [&str; 5] = ["path", "root", "folder", "dir", "repo"];
/// A server that has only listed its tools has nothing to save before it is killed.
const KILL_AFTER: Duration = Duration::from_secs(2);

pub struct Report {
    pub revision: String,
    pub tools: Vec<Tool>,
    /// A guessed entry for `providers` in the config.
    pub entry: Value,
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    pub name: String,
    /// Its JSON type, if the schema gives one.
    pub kind: Option<String>,
    pub is_required: bool,
}

pub enum Address<'a> {
    Program {
        command: &'a str,
        args: &'a [String],
    },
    Url {
        url: &'a str,
        headers: Map<String, Value>,
        allows_http: bool,
    },
}

impl Address<'_> {
    /// An entry with just the name and the way to the server.
    fn entry(self) -> Result<Value> {
        Ok(match self {
            Address::Program { command, args } => {
                let command = paths::resolve_command(command)?;
                json!({"name": Utf8Path::new(&command).file_stem().unwrap_or("server"), "command": command, "args": args})
            }
            Address::Url {
                url,
                headers,
                allows_http,
            } => {
                let mut entry = json!({"name": "team", "url": url, "alongside": true});
                if !headers.is_empty() {
                    entry["headers"] = headers.into();
                }
                if allows_http {
                    entry["allowHttp"] = true.into();
                }
                entry
            }
        })
    }
}

pub fn run(state: &State, events: &dyn Events, address: Address) -> Result<Report> {
    let mut entry = address.entry()?;
    let trial = ProviderEntry::from_json_unchecked(&entry)?;
    let mut server = Server::new(state, &trial, current_checkout().as_deref())?;
    server.cap_kill_after(KILL_AFTER);
    let ServerDescription { revision, tools } = probe::run(
        &server,
        &trial.name,
        &events.begin_task(&trial.name),
        probe::DEFAULT_TIMEOUT,
    )?;
    let tools = Vec::from_iter(tools.iter().map(Tool::from_listing));

    let updating = tools
        .iter()
        .filter(|tool| !NOT_UPDATING.iter().any(|part| tool.name.contains(part)));
    let update = UPDATING
        .iter()
        .find_map(|part| updating.clone().find(|tool| tool.name.contains(part)));
    entry["tools"] =
        json!({"update": update.map_or("<the tool that updates the index>", |tool| &tool.name)});
    let argument_with = |part| {
        update?
            .arguments
            .iter()
            .find(|argument| argument.name.to_lowercase().contains(part))
    };
    if let Some(argument) = PATHS.into_iter().find_map(argument_with) {
        entry["repoArg"] = json!(argument.name);
    }
    Ok(Report {
        revision,
        tools,
        entry,
    })
}

impl Tool {
    fn from_listing(tool: &Value) -> Self {
        let (text, input) = (
            |key| tool[key].as_str().unwrap_or_default().into(),
            &tool["inputSchema"],
        );
        let argument = |(name, schema): (&String, &Value)| Argument {
            name: name.clone(),
            kind: [
                &schema["type"],
                &schema["type"][0],
                &schema["anyOf"][0]["type"],
            ]
            .into_iter()
            .find_map(Value::as_str)
            .map(Into::into),
            is_required: input["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name))),
        };
        let arguments = input["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(argument)
            .collect();
        Self {
            name: text("name"),
            description: text("description"),
            arguments,
        }
    }
}
