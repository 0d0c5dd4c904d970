//! [`ServerCommand`]: how an agent starts our server, and the form that this takes in each agent's config.

use std::collections::BTreeMap;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Agent;
use crate::error::problem;
use crate::{locations, program};

/// The text that an editor replaces with the folder of the open project.
pub const PROJECT_PLACEHOLDER: &str = "${workspaceFolder}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerCommand {
    /// We write an absolute path, since an editor's `PATH` may lack this program's folder.
    pub program: String,
    pub args: Vec<String>,
    /// We write the variables that locate the user's files, since some agents clear the environment.
    pub env: BTreeMap<String, String>,
}

impl ServerCommand {
    /// Returns the command that runs `serve` with `flags`. Without a `repo`, the server gets whichever project
    /// the agent has open.
    pub fn new(agent: Agent, repo: Option<&Utf8Path>, flags: &[String]) -> Result<Self> {
        let mut command = Self {
            program: program::lasting_path()?.into(),
            args: vec!["serve".into()],
            env: locations::variables_to_pass_on()?.into_iter().collect(),
        };
        command.args.extend_from_slice(flags);
        command.args.extend(repo.map(Utf8Path::to_string));
        command.check_for_placeholders(agent)?;

        if repo.is_none() && agent.is_editor() {
            command.args.push(PROJECT_PLACEHOLDER.into());
        }
        Ok(command)
    }

    /// Fails if the agent would take a part of a path for a variable. Its config has no way to escape one.
    fn check_for_placeholders(&self, agent: Agent) -> Result<()> {
        let openings: &[&str] = match agent {
            Agent::ClaudeCode | Agent::Cursor | Agent::Vscode => &["${"],
            Agent::Gemini => &["$"],
            Agent::Opencode => &["{env:", "{file:"],
            Agent::Codex => &[],
        };
        let mut texts = vec![&self.program];
        texts.extend(&self.args);
        texts.extend(self.env.values());
        for text in texts {
            if let Some(opening) = openings.iter().find(|opening| text.contains(**opening)) {
                return Err(problem(
                    format!(
                        "{} would take the {opening} in {text} for a variable",
                        agent.title()
                    ),
                    "use a path without it",
                ));
            }
        }
        Ok(())
    }

    /// Reads an entry of the agent's config. Returns `None` if it starts no program.
    pub fn from_entry(agent: Agent, entry: &Value) -> Option<Self> {
        let mut words: Vec<String> = Vec::new();
        if agent == Agent::Opencode {
            words = Vec::deserialize(&entry["command"]).ok()?;
        } else {
            words.push(entry["command"].as_str()?.into());
            if let Some(args) = entry.get("args") {
                words.extend(Vec::<String>::deserialize(args).ok()?);
            }
        }
        let env = match entry.get(env_key(agent)) {
            Some(variables) => BTreeMap::deserialize(variables).ok()?,
            None => BTreeMap::new(),
        };
        let (program, args) = words.split_first()?;
        Some(Self {
            program: program.clone(),
            args: args.to_vec(),
            env,
        })
    }

    /// Returns the entry for the agent's config, as a JSON object.
    pub fn to_entry(&self, agent: Agent) -> Value {
        let mut entry = match agent {
            Agent::ClaudeCode | Agent::Cursor | Agent::Vscode => {
                json!({"type": "stdio", "command": self.program, "args": self.args})
            }
            Agent::Codex | Agent::Gemini => json!({"command": self.program, "args": self.args}),
            Agent::Opencode => json!({"type": "local", "command": self.words()}),
        };
        if !self.env.is_empty() {
            entry[env_key(agent)] = json!(self.env);
        }
        entry
    }

    /// Returns the program and its arguments.
    pub fn words(&self) -> Vec<&str> {
        let mut words = vec![self.program.as_str()];
        words.extend(self.args.iter().map(String::as_str));
        words
    }

    /// Formats a whole config that has only this entry.
    pub fn to_config_text(&self, agent: Agent) -> String {
        if agent == Agent::Codex {
            return self.to_toml_table();
        }
        let config = json!({agent.servers_key(): {program::NAME: self.to_entry(agent)}});
        format!("{config:#}")
    }

    /// The values are written as JSON, since a JSON string or list of strings is also valid TOML once the DEL
    /// character is escaped.
    fn to_toml_table(&self) -> String {
        let mut lines = vec![
            format!("[{}.{}]", Agent::Codex.servers_key(), program::NAME),
            format!("command = {}", json!(self.program)),
            format!("args = {}", json!(self.args)),
        ];
        for (variable, value) in &self.env {
            lines.push(format!("env.{variable} = {}", json!(value)));
        }
        lines.join("\n").replace('\x7f', "\\u007f")
    }
}

/// Returns the key of an entry's environment variables.
pub fn env_key(agent: Agent) -> &'static str {
    match agent {
        Agent::Opencode => "environment",
        _ => "env",
    }
}
