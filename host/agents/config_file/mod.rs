//! [`AgentConfig`]: an agent's config file, in which we add or remove our entry and leave the rest as it is.

mod json;
mod toml;

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::Agent;
use super::server_command::{self, ServerCommand};
use crate::config::jsonc::BYTE_ORDER_MARK;
use crate::error::problem;
use crate::program;
use crate::state::files;

/// Claude Code keeps a history in its config, so the file can be large.
const MAX_BYTES: u64 = 64 << 20;

pub struct AgentConfig {
    agent: Agent,
    path: Utf8PathBuf,
    /// `None` if there is no such file.
    pub text: Option<String>,
    /// The agent's MCP servers, by name. `None` if the file lacks their key.
    servers: Option<serde_json::Map<String, Value>>,
}

impl AgentConfig {
    /// Fails if the file exists and cannot be parsed.
    pub fn read(agent: Agent, path: &Utf8Path) -> Result<Self> {
        let read_result =
            std::fs::File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
        let text = match files::none_if_missing(read_result) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(problem(format!("{path} is not UTF-8"), "save it as UTF-8"));
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read {path}")),
        };
        if text
            .as_ref()
            .is_some_and(|text| text.len() as u64 > MAX_BYTES)
        {
            return Err(problem(
                format!("{path} is larger than 64 MiB"),
                "add the entry that `codeindex-sync serve --print-config` gives",
            ));
        }
        Self::parse(agent, path, text)
    }

    fn parse(agent: Agent, path: &Utf8Path, text: Option<String>) -> Result<Self> {
        let (_mark, body) = split_off_mark(text.as_deref().unwrap_or_default());
        let key = agent.servers_key();
        let parsed = match agent {
            Agent::Codex => toml::read_key(body, key),
            _ => json::read_key(body, agent, key),
        };
        let servers = match parsed {
            Ok(None) => None,
            Ok(Some(Value::Object(servers))) => Some(servers),
            Ok(Some(_)) => return Err(parse_error(path, &format!("{key} is not an object"))),
            Err(failure) => return Err(parse_error(path, &failure.to_string())),
        };
        Ok(Self {
            agent,
            path: path.into(),
            text,
            servers,
        })
    }

    /// Returns the entry that has our name, whoever wrote it.
    pub fn entry(&self) -> Option<&Value> {
        self.servers.as_ref()?.get(program::NAME)
    }

    /// Returns the command in `entry`.
    pub fn server_command(&self) -> Option<ServerCommand> {
        ServerCommand::from_entry(self.agent, self.entry()?)
    }

    /// Returns the entry that has our name or, without one, an entry that runs this program under another name.
    pub fn entry_by_any_name(&self) -> Option<&Value> {
        let runs_our_server = |entry: &&Value| {
            ServerCommand::from_entry(self.agent, entry)
                .is_some_and(|command| Utf8Path::new(&command.program).ends_with(program::NAME))
        };
        self.entry()
            .or_else(|| self.servers.as_ref()?.values().find(runs_our_server))
    }

    /// Returns whether our entry has a setting that we do not write, such as a timeout.
    pub fn has_own_settings(&self) -> bool {
        let our_keys = [
            "type",
            "command",
            "args",
            server_command::env_key(self.agent),
        ];
        let Some(Value::Object(entry)) = self.entry() else {
            return false;
        };
        entry.keys().any(|key| !our_keys.contains(&key.as_str()))
    }

    pub fn has_servers_key(&self) -> bool {
        self.servers.is_some()
    }

    /// Returns the file's text with our entry set to `command`. Any other key of the entry stays.
    pub fn with_entry(&self, command: &ServerCommand) -> Result<String> {
        let (mark, body) = split_off_mark(self.text.as_deref().unwrap_or_default());
        let new_body = match self.agent {
            Agent::Codex => toml::set_entry(body, command)?,
            _ => json::set_entry(body, self.agent, command)?,
        };
        self.check_edit(format!("{mark}{new_body}"), Some(command))
    }

    /// Returns the file's text without our entry. Unless `keeps_servers_key` is set, an empty list of servers
    /// goes too.
    pub fn without_entry(&self, keeps_servers_key: bool) -> Result<String> {
        let (mark, body) = split_off_mark(self.text.as_deref().unwrap_or_default());
        let new_body = match self.agent {
            Agent::Codex => toml::remove_entry(body)?,
            _ => json::remove_entry(body, self.agent, keeps_servers_key)?,
        };
        self.check_edit(format!("{mark}{new_body}"), None)
    }

    /// Returns `new_text` if the agent would find `expected` in it. It would not if a key stands twice, since
    /// we edit the first, and the agent reads the last.
    fn check_edit(&self, new_text: String, expected: Option<&ServerCommand>) -> Result<String> {
        let edited = Self::parse(self.agent, &self.path, Some(new_text))?;
        if edited.server_command().as_ref() != expected {
            return Err(parse_error(&self.path, "it has a key twice"));
        }
        Ok(edited.text.unwrap_or_default())
    }
}

/// Returns whether the user has turned this entry off.
pub fn is_disabled(entry: &Value) -> bool {
    entry["enabled"] == false || entry["disabled"] == true
}

fn parse_error(path: &Utf8Path, reason: &str) -> anyhow::Error {
    problem(
        format!("cannot parse {path}: {reason}"),
        "correct the file, and try again",
    )
}

/// Returns the text's byte-order mark, which may be empty, and the rest.
fn split_off_mark(text: &str) -> (&str, &str) {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    text.split_at(text.len() - body.len())
}

/// Fails if the user has made the file read-only. A rename would replace it all the same.
pub fn check_writable(path: &Utf8Path) -> Result<()> {
    if path
        .metadata()
        .is_ok_and(|found| found.permissions().readonly())
    {
        return Err(problem(
            format!("{path} is read-only"),
            "make it writable, or edit it yourself; `codeindex-sync serve --print-config` gives the entry",
        ));
    }
    Ok(())
}

/// Replaces the file in one step. A symlink stays, and so does the file's mode. A new file is private, since
/// an agent may later put keys there.
pub fn write(path: &Utf8Path, text: &str) -> Result<()> {
    check_writable(path)?;
    files::replace_user_file(&files::path_to_write(path)?, files::PRIVATE_MODE, |file| {
        file.write_all(text.as_bytes())?;
        file.sync_all()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(program: &str) -> ServerCommand {
        ServerCommand {
            program: program.into(),
            args: vec!["serve".into()],
            env: [("A".to_owned(), "\"b\"\x7f".to_owned())].into(),
        }
    }

    fn parse(agent: Agent, text: &str) -> Result<AgentConfig> {
        AgentConfig::parse(agent, "file".as_ref(), Some(text.into()))
    }

    #[test]
    fn adding_updating_and_removing_an_entry_keeps_the_rest() {
        for (agent, text) in [
            (
                Agent::Cursor,
                "{\n  // mine\n  \"z\": 1.50,\n  \"a\": [1,2]\n}\n",
            ),
            (
                Agent::Cursor,
                "\u{feff}{\r\n\t\"mcpServers\": {\r\n\t\t\"x\": {}, // mine\r\n\t},\r\n}",
            ),
            (Agent::Opencode, "{\n  \"mcp\": {\n    \"x\": {}\n  }\n}\n"),
            (Agent::Codex, ""),
            (
                Agent::Codex,
                "model = 'x' # mine\n\n[mcp_servers.x]\ncommand = 'y'\n# last\n",
            ),
            (Agent::Codex, "\u{feff}model = 'x'\r\n"),
            (Agent::Codex, "mcp_servers = { x = { command = 'y' } }\n"),
        ] {
            let config = parse(agent, text).unwrap();
            let added = config.with_entry(&command("/old")).unwrap();
            let updated = parse(agent, &added)
                .unwrap()
                .with_entry(&command("/new"))
                .unwrap();
            assert!(!updated.contains("/old"), "{updated}");

            let updated = parse(agent, &updated).unwrap();
            let removed = updated.without_entry(config.has_servers_key()).unwrap();
            assert_eq!(removed, text);
        }
    }

    #[test]
    fn our_tables_are_removed_from_toml_without_moving_other_lines() {
        let text = "a.x = 1\nb = 2\na.y = 3\n[mcp_servers.codeindex-sync]\ncommand = 'x' # ours\n\
                    # about other\n[other]\n[mcp_servers.codeindex-sync.tools.sync]\nask = true\n";
        let removed = parse(Agent::Codex, text)
            .unwrap()
            .without_entry(true)
            .unwrap();
        assert_eq!(removed, "a.x = 1\nb = 2\na.y = 3\n# about other\n[other]\n");
    }

    #[test]
    fn a_file_that_we_cannot_edit_safely_is_refused_with_the_cause() {
        for (agent, text, cause) in [
            (Agent::Cursor, "{\"a\": 1 \"b\": 2}", "line 1"),
            (Agent::Cursor, "[]", "not an object"),
            (Agent::Cursor, "{'a': 1}", "line 1"),
            (Agent::ClaudeCode, "// mine\n{}", "line 1"),
            (Agent::Gemini, "// mine\n{\"a\": 1,}", "line 2"),
            (
                Agent::Cursor,
                "{\"mcpServers\": []}",
                "mcpServers is not an object",
            ),
            (
                Agent::Cursor,
                "{\"mcpServers\": {}, \"mcpServers\": {}}",
                "a key twice",
            ),
            (Agent::Codex, "a = 1\ntoken = hunter2", "line 2"),
            (
                Agent::Codex,
                "mcp_servers = 1",
                "mcp_servers is not an object",
            ),
        ] {
            let result = parse(agent, text).and_then(|config| config.with_entry(&command("/x")));
            let message = result.unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
