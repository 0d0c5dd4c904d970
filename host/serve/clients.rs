//! The entry that makes each agent's client start our server.

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use crate::{locations, program};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
}

impl Client {
    pub fn config_file(self) -> &'static str {
        match self {
            Client::ClaudeCode => ".mcp.json at the project's top",
            Client::Codex => "~/.codex/config.toml",
            Client::Cursor => ".cursor/mcp.json in the project, or ~/.cursor/mcp.json",
            Client::Vscode => ".vscode/mcp.json in the project",
        }
    }

    /// Without a `repo`, the server gets whichever project the client has open. Some clients clear the
    /// environment, so the entry has the variables that the user's files depend on.
    pub fn entry(self, repo: Option<&Utf8Path>, flags: &[String]) -> Result<String> {
        // Editors may start a server in any folder, and with a PATH that lacks ours.
        let open_project =
            matches!(self, Client::Cursor | Client::Vscode).then_some("${workspaceFolder}");
        let words = ["serve"]
            .into_iter()
            .chain(flags.iter().map(String::as_str));
        let args = Value::from_iter(words.chain(repo.map(Utf8Path::as_str).or(open_project)));
        let (name, command) = (program::NAME, Value::from(program::stable_path()?.as_str()));
        let mut env = Map::new();
        for (variable, value) in locations::variables_to_pass_on()? {
            env.insert(variable, value.into());
        }
        let mut server = json!({name: {"type": "stdio", "command": command, "args": args}});
        if !env.is_empty() {
            server[name]["env"] = env.clone().into();
        }
        Ok(match self {
            Client::ClaudeCode | Client::Cursor => format!("{:#}", json!({"mcpServers": server})),
            Client::Vscode => format!("{:#}", json!({"servers": server})),
            // A JSON string or list of strings is TOML too, once DEL is escaped.
            Client::Codex => {
                let mut table = format!("[mcp_servers.{name}]\ncommand = {command}\nargs = {args}");
                for (variable, value) in &env {
                    table += &format!("\nenv.{variable} = {value}");
                }
                table.replace('\x7f', "\\u007f")
            }
        })
    }
}
