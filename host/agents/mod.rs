//! The coding agents that `setup` connects to our MCP server, and where each keeps its files.
//!
//! An agent gets an *entry* in its config, which starts `serve`, and a *skill*, a short text on when to use
//! which tool. Only the user's own config is read or written, and never one in a repository.

pub mod config_file;
pub mod entry;
pub mod record;
pub mod server_command;
pub mod skill;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{locations, paths};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

/// Where one agent has the files that concern us. Neither need exist yet.
pub struct AgentFiles {
    pub agent: Agent,
    pub config_file: Utf8PathBuf,
    pub skills_dir: Utf8PathBuf,
}

impl Agent {
    pub const ALL: [Self; 6] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Cursor,
        Self::Vscode,
        Self::Gemini,
        Self::Opencode,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
        }
    }

    /// Returns the top-level key under which the agent's config lists its MCP servers.
    pub fn servers_key(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            Self::Opencode => "mcp",
        }
    }

    /// Returns whether the agent may start a server in any folder, and not in that of the open project.
    pub fn is_editor(self) -> bool {
        matches!(self, Self::Cursor | Self::Vscode)
    }

    /// Describes, for the user, the file that an entry belongs in.
    pub fn describe_config_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".mcp.json at the project's top",
            Self::Codex => "~/.codex/config.toml",
            Self::Cursor => ".cursor/mcp.json in the project, or ~/.cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json in the project",
            Self::Gemini => ".gemini/settings.json in the project, or ~/.gemini/settings.json",
            Self::Opencode => "opencode.json in the project, or in ~/.config/opencode",
        }
    }

    /// Returns the name of the agent's program, if it is started from a shell.
    fn program_name(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Gemini => Some("gemini"),
            Self::Opencode => Some("opencode"),
            Self::Cursor | Self::Vscode => None,
        }
    }

    /// Returns the folder that the agent makes for its settings when it first runs.
    fn config_dir(self) -> Result<Utf8PathBuf> {
        let home = paths::home_dir()?;
        let xdg_config = folder_from_variable("XDG_CONFIG_HOME", home.join(".config"))?;
        let dir = match self {
            Self::ClaudeCode => folder_from_variable("CLAUDE_CONFIG_DIR", home.join(".claude"))?,
            Self::Codex => folder_from_variable("CODEX_HOME", home.join(".codex"))?,
            Self::Cursor => home.join(".cursor"),
            Self::Vscode if cfg!(target_os = "macos") => {
                home.join("Library/Application Support/Code/User")
            }
            Self::Vscode => xdg_config.join("Code/User"),
            Self::Gemini => folder_from_variable("GEMINI_CLI_HOME", home)?.join(".gemini"),
            Self::Opencode => xdg_config.join("opencode"),
        };
        Ok(dir)
    }

    /// Returns `None` if the user does not have this agent.
    fn find_files(self) -> Result<Option<AgentFiles>> {
        let home = paths::home_dir()?;
        let dir = self.config_dir()?;
        let config_file = match self {
            Self::ClaudeCode => {
                folder_from_variable("CLAUDE_CONFIG_DIR", home.clone())?.join(".claude.json")
            }
            Self::Codex => dir.join("config.toml"),
            Self::Cursor | Self::Vscode => dir.join("mcp.json"),
            Self::Gemini => dir.join("settings.json"),
            Self::Opencode if dir.join("opencode.jsonc").exists() => dir.join("opencode.jsonc"),
            Self::Opencode => dir.join("opencode.json"),
        };
        // An agent that has just been installed has no folder yet.
        let is_on_path = || {
            self.program_name()
                .is_some_and(|name| which::which(name).is_ok())
        };
        if !dir.is_dir() && !config_file.exists() && !is_on_path() {
            return Ok(None);
        }

        let skills_dir = match self {
            Self::ClaudeCode => dir.join("skills"),
            Self::Gemini => folder_from_variable("GEMINI_CLI_HOME", home)?.join(".agents/skills"),
            // These agents all read the one folder, so a copy for each would be listed several times.
            Self::Codex | Self::Cursor | Self::Vscode | Self::Opencode => {
                home.join(".agents/skills")
            }
        };
        Ok(Some(AgentFiles {
            agent: self,
            config_file,
            skills_dir,
        }))
    }
}

/// Returns the agents that this user has.
pub fn find_all() -> Result<Vec<AgentFiles>> {
    let mut found = Vec::new();
    for agent in Agent::ALL {
        found.extend(agent.find_files()?);
    }
    Ok(found)
}

fn folder_from_variable(name: &str, default: Utf8PathBuf) -> Result<Utf8PathBuf> {
    Ok(locations::path_from_variable(name)?.unwrap_or(default))
}

/// What `setup` would do about an entry or a skill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Add,
    /// We added it, and it is outdated, as after the program has moved.
    Update,
    /// It is as we would write it.
    Nothing,
    /// The user wrote or changed it, so it stays.
    KeepUsers,
}

impl Action {
    pub fn changes_file(self) -> bool {
        matches!(self, Self::Add | Self::Update)
    }
}

/// What `uninstall` did about an entry or a skill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Removed,
    AlreadyGone,
    /// The user has changed it since we added it, so it stays.
    KeptUsers,
}
