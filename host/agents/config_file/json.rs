//! Reads and edits a config in JSON, which may have comments.

use anyhow::{Result, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use crate::agents::Agent;
use crate::agents::server_command::{self, ServerCommand};
use crate::config::jsonc;
use crate::program;

/// Returns the JSON syntax that `agent` accepts. An entry in a file that the agent rejects would never be used.
fn parse_options(agent: Agent) -> ParseOptions {
    ParseOptions {
        allow_comments: agent != Agent::ClaudeCode,
        allow_trailing_commas: !matches!(agent, Agent::ClaudeCode | Agent::Gemini),
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        ..jsonc::parse_options()
    }
}

/// Returns the value of a top-level key. An empty file has no keys.
pub fn read_key(text: &str, agent: Agent, key: &str) -> Result<Option<Value>> {
    let config: Option<Value> = jsonc_parser::parse_to_serde_value(text, &parse_options(agent))?;
    match config {
        None => Ok(None),
        Some(Value::Object(mut config)) => Ok(config.remove(key)),
        Some(_) => bail!("it is not an object"),
    }
}

pub fn set_entry(text: &str, agent: Agent, command: &ServerCommand) -> Result<String> {
    let root = CstRootNode::parse(text, &parse_options(agent))?;
    let servers = root
        .object_value_or_set()
        .object_value_or_set(agent.servers_key());
    let entry = servers.object_value_or_set(program::NAME);

    if command.env.is_empty()
        && let Some(old_env) = entry.get(server_command::env_key(agent))
    {
        old_env.remove();
    }
    for (key, value) in command.to_entry(agent).as_object().into_iter().flatten() {
        jsonc::set_property(&entry, key, value);
    }
    Ok(root.to_string())
}

pub fn remove_entry(text: &str, agent: Agent, keeps_servers_key: bool) -> Result<String> {
    let root = CstRootNode::parse(text, &parse_options(agent))?;
    let config = root.object_value_or_set();
    let servers = config.object_value_or_set(agent.servers_key());
    if let Some(entry) = servers.get(program::NAME) {
        entry.remove();
    }

    let has_comment = servers.children().iter().any(|node| node.is_comment());
    if !keeps_servers_key
        && !has_comment
        && servers.properties().is_empty()
        && let Some(property) = config.get(agent.servers_key())
    {
        property.remove();
    }
    Ok(root.to_string())
}
