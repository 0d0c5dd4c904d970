//! Checks that each agent can start our server, by starting its entry as the agent would.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Finding, Severity};
use crate::agents::config_file::{self, AgentConfig};
use crate::agents::server_command::{PROJECT_PLACEHOLDER, ServerCommand};
use crate::agents::{self, Agent, AgentFiles};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::mcp::{Server, probe};
use crate::{error, formatting, paths};

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Codex gives a server these of its own variables, and those in the entry.
const VARIABLES_FROM_CODEX: [&str; 10] = [
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
];

pub fn check(app: &App) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for agent_files in agents::find_all()? {
        findings.push(check_agent(app, &agent_files));
    }
    if findings.is_empty() {
        findings.push(Finding::note("No coding agent was found"));
    }
    Ok(findings)
}

fn check_agent(app: &App, agent_files: &AgentFiles) -> Finding {
    let agent = agent_files.agent;
    let title = agent.title();
    let file = &agent_files.config_file;
    let config = match AgentConfig::read(agent, file) {
        Ok(config) => config,
        // The file is the agent's, and may never have had our entry.
        Err(failure) => {
            return Finding {
                severity: Severity::Warning,
                text: format!("{title}: {failure:#}"),
                remedy: error::remedy(&failure).map(String::from),
            };
        }
    };
    let Some(entry) = config.entry_by_any_name() else {
        let text = format!("{title}: {file} has no entry for our server");
        return Finding::with_remedy(Severity::Note, text, "run: codeindex-sync setup");
    };
    if config_file::is_disabled(entry) {
        return Finding::note(format!("{title}: our server is turned off in {file}"));
    }

    let remedy = format!(
        "run `codeindex-sync setup`. If the entry is your own, correct it in {file}, or delete it first"
    );
    let Some(command) = ServerCommand::from_entry(agent, entry) else {
        let text = format!("{title}: the entry for our server has no valid command");
        return Finding::with_remedy(Severity::Error, text, remedy);
    };
    match count_tools(app, agent, &command, entry["cwd"].as_str()) {
        Ok(tool_count) => {
            let tools = formatting::pluralize(tool_count, "tool");
            Finding::good(format!("{title}: our server starts, and has {tools}"))
        }
        Err(failure) => {
            let text = format!("{title}: our server does not start: {failure:#}");
            Finding::with_remedy(Severity::Error, text, remedy)
        }
    }
}

/// Starts the command in the folder and with the environment that the agent would give it, if the current
/// folder were its project.
fn count_tools(
    app: &App,
    agent: Agent,
    command: &ServerCommand,
    folder_in_entry: Option<&str>,
) -> Result<usize> {
    let project = paths::absolute(".".as_ref())?;
    let fill_in = |text: &str| {
        if agent.is_editor() {
            return text.replace(PROJECT_PLACEHOLDER, project.as_str());
        }
        text.to_owned()
    };
    let start_dir = match folder_in_entry {
        Some(folder) => project.join(fill_in(folder)),
        None if agent.is_editor() => paths::home_dir()?,
        None => project.clone(),
    };
    let mut words: Vec<String> = command.words().into_iter().map(fill_in).collect();
    if agent == Agent::Codex {
        words = with_only_variables_from_codex(words, &command.env);
    }

    let entry = ProviderEntry::from_json_unchecked(&json!({
        "name": agent,
        "command": words[0],
        "args": words[1..],
        "env": command.env,
        "cwd": start_dir,
    }))?;
    let no_project = None;
    let server = Server::new(&app.state, &entry, no_project)?;
    let progress = app.events.begin_task(agent.title());
    let description = probe::run(&server, &entry.name, &progress, START_TIMEOUT)?;
    Ok(description.tools.len())
}

/// Returns a command line that runs `words` with no inherited variable but those that Codex passes on.
fn with_only_variables_from_codex(
    words: Vec<String>,
    entry_env: &BTreeMap<String, String>,
) -> Vec<String> {
    let mut command_line = vec![String::from("/usr/bin/env")];
    for (name, _value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if !VARIABLES_FROM_CODEX.contains(&&*name) && !entry_env.contains_key(&*name) {
            command_line.extend(["-u".into(), name.into_owned()]);
        }
    }
    // `env` would take a program whose path has `=` for a variable.
    command_line.extend(["/bin/sh", "-c", r#"exec "$@""#, "sh"].map(String::from));
    command_line.extend(words);
    command_line
}
