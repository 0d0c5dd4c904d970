//! Generates the config entry that makes an MCP client start our server, for `serve
//! --print-config`.

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use crate::{locations, program};

/// An MCP client whose config format we know.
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
    /// Describes, for the user, the file that the entry belongs in.
    pub fn config_file(self) -> &'static str {
        match self {
            Client::ClaudeCode => ".mcp.json at the project's top",
            Client::Codex => "~/.codex/config.toml",
            Client::Cursor => ".cursor/mcp.json in the project, or ~/.cursor/mcp.json",
            Client::Vscode => ".vscode/mcp.json in the project",
        }
    }

    /// Returns the text of an entry that runs `serve` with `flags`. Without a `repo`, the server
    /// gets whichever project the client has open.
    pub fn config_entry(self, repo: Option<&Utf8Path>, flags: &[String]) -> Result<String> {
        let command = ServerCommand::new(self, repo, flags)?;
        let entry = match self {
            Client::ClaudeCode | Client::Cursor => command.format_as_json("mcpServers"),
            Client::Vscode => command.format_as_json("servers"),
            Client::Codex => command.format_as_toml(),
        };
        Ok(entry)
    }
}

/// The command by which a client starts the server.
struct ServerCommand {
    /// An absolute path, since an editor's `PATH` may lack this program's folder.
    program: String,
    args: Vec<String>,
    /// The variables that locate the user's files, since some clients clear the environment.
    env: Map<String, Value>,
}

impl ServerCommand {
    fn new(client: Client, repo: Option<&Utf8Path>, flags: &[String]) -> Result<Self> {
        let mut args = vec![String::from("serve")];
        args.extend_from_slice(flags);
        if let Some(repo) = repo {
            args.push(repo.to_string());
        } else if matches!(client, Client::Cursor | Client::Vscode) {
            // These editors may start a server in any folder. They replace this placeholder with
            // the open project.
            args.push(String::from("${workspaceFolder}"));
        }

        let program = program::stable_path()?.as_str().to_owned();
        let mut env = Map::new();
        for (variable, value) in locations::variables_to_pass_on()? {
            env.insert(variable, value.into());
        }
        Ok(Self { program, args, env })
    }

    /// Formats a JSON config that lists the server under the top-level key `servers_key`.
    fn format_as_json(&self, servers_key: &str) -> String {
        let mut server = json!({"type": "stdio", "command": self.program, "args": self.args});
        if !self.env.is_empty() {
            server["env"] = Value::Object(self.env.clone());
        }

        let mut config = json!({});
        config[servers_key][program::NAME] = server;
        format!("{config:#}")
    }

    /// Formats a table for Codex's TOML config. The values are written as JSON, since a JSON string
    /// or list of strings is also valid TOML once the DEL character is escaped.
    fn format_as_toml(&self) -> String {
        let mut lines = vec![
            format!("[mcp_servers.{}]", program::NAME),
            format!("command = {}", json!(self.program)),
            format!("args = {}", json!(self.args)),
        ];
        for (variable, value) in &self.env {
            lines.push(format!("env.{variable} = {value}"));
        }
        lines.join("\n").replace('\x7f', "\\u007f")
    }
}
