//! The `setup` operation, which connects the user's coding agents to our MCP server, and its undoing for
//! `uninstall`. An agent whose config cannot be changed is reported, and does not keep the others from being
//! connected.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::install_rg::{self, InstallRgReport};
use crate::agents::config_file::{self, AgentConfig};
use crate::agents::entry::{self, EntryChange};
use crate::agents::record::SetupRecord;
use crate::agents::server_command::ServerCommand;
use crate::agents::{self, Action, Agent, Removal, skill};
use crate::program;
use crate::state::{State, files};

/// Whether `run` changes files, or only says what it would change.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plan,
    Apply,
}

/// Something that `setup` adds.
pub enum Addition {
    Entry(Agent),
    Skill,
    Rg,
}

/// One file that `setup` has looked at.
pub struct SetupStep {
    pub addition: Addition,
    pub file: Utf8PathBuf,
    pub action: Result<Action>,
    /// The command in an entry.
    pub command: Option<ServerCommand>,
}

/// Returns a step for each agent's entry, and then one for each skill. There are none if the user has no agent.
///
/// Each call reads the files again, since an agent may rewrite its config while the user reads the plan.
pub fn run(state: &State, mode: Mode) -> Result<Vec<SetupStep>> {
    // If the program runs from a cache, fail once here, and not once for each agent.
    program::lasting_path()?;
    let _lock = SetupRecord::lock(state)?;
    let mut record = SetupRecord::load(state)?;

    let mut steps = Vec::new();
    let mut skill_files = Vec::new();
    for agent_files in agents::find_all()? {
        let mut command = None;
        let action = match EntryChange::prepare(&agent_files, &record) {
            Ok(change) => {
                command = Some(change.command.clone());
                set_up_entry(change, state, &mut record, mode)
            }
            Err(failure) => Err(failure),
        };

        let skill_file = skill::file_in(&agent_files.skills_dir);
        if action.is_ok() && !skill_files.contains(&skill_file) {
            skill_files.push(skill_file);
        }
        steps.push(SetupStep {
            addition: Addition::Entry(agent_files.agent),
            file: agent_files.config_file,
            action,
            command,
        });
    }

    for file in skill_files {
        steps.push(SetupStep {
            addition: Addition::Skill,
            action: set_up_skill(&file, state, &mut record, mode),
            file,
            command: None,
        });
    }
    Ok(steps)
}

fn set_up_entry(
    change: EntryChange,
    state: &State,
    record: &mut SetupRecord,
    mode: Mode,
) -> Result<Action> {
    let action = change.action;
    if mode == Mode::Apply {
        change.apply(state, record)?;
    }
    Ok(action)
}

fn set_up_skill(
    file: &Utf8Path,
    state: &State,
    record: &mut SetupRecord,
    mode: Mode,
) -> Result<Action> {
    let action = skill::action_for(file, record)?;
    if mode == Mode::Apply && action.changes_file() {
        skill::write(file, state, record)?;
    }
    Ok(action)
}

/// Like `install_rg::install`, but `undo` removes this `rg` again.
pub fn add_rg(state: &State, folder: &Utf8Path) -> Result<InstallRgReport> {
    let _lock = SetupRecord::lock(state)?;
    let mut record = SetupRecord::load(state)?;
    let report = install_rg::install(folder)?;
    record.rg_folder = Some(folder.into());
    record.save(state)?;
    Ok(report)
}

/// One file from which `undo` has tried to remove something.
pub struct UndoStep {
    pub addition: Addition,
    pub file: Utf8PathBuf,
    pub removal: Result<Removal>,
}

/// Removes what `setup` has added. What cannot be removed stays in the record, for the next attempt.
pub fn undo(state: &State) -> Result<Vec<UndoStep>> {
    // Taking the lock would create the state folder.
    if !SetupRecord::path(state).exists() {
        return Ok(Vec::new());
    }
    let _lock = SetupRecord::lock(state)?;
    let record = SetupRecord::load(state)?;

    let mut steps = Vec::new();
    let mut remaining = SetupRecord::default();
    for added in record.entries {
        let removal = entry::remove(&added);
        if removal.is_err() {
            remaining.entries.push(added.clone());
        }
        steps.push(UndoStep {
            addition: Addition::Entry(added.agent),
            file: added.file,
            removal,
        });
    }
    for added in record.skills {
        let removal = skill::remove(&added);
        if removal.is_err() {
            remaining.skills.push(added.clone());
        }
        steps.push(UndoStep {
            addition: Addition::Skill,
            file: added.file,
            removal,
        });
    }
    if let Some(folder) = record.rg_folder {
        let removal = install_rg::remove_if_ours(&folder);
        if removal.is_err() {
            remaining.rg_folder = Some(folder.clone());
        }
        steps.push(UndoStep {
            addition: Addition::Rg,
            file: folder,
            removal,
        });
    }

    if steps.iter().all(|step| step.removal.is_ok()) {
        files::remove(&SetupRecord::path(state))?;
    } else {
        remaining.save(state)?;
    }
    Ok(steps)
}

/// An agent whose config has an entry for our server.
pub struct Connection {
    pub agent: Agent,
    pub config_file: Utf8PathBuf,
    pub is_disabled: bool,
    /// Why the entry cannot work, as far as that shows without starting it.
    pub fault: Option<String>,
}

/// Returns the agents whose configs have an entry for our server. An agent whose config cannot be read is
/// included, with that as its `fault`, only if `setup` once added an entry there.
pub fn find_connections(state: &State) -> Vec<Connection> {
    let record = SetupRecord::load(state).unwrap_or_default();
    let mut connections = Vec::new();
    for found in agents::find_all().unwrap_or_default() {
        let was_set_up = record
            .entries
            .iter()
            .any(|added| added.file == found.config_file);
        let mut is_disabled = false;
        let fault = match AgentConfig::read(found.agent, &found.config_file) {
            Ok(config) => {
                let Some(entry) = config.entry_by_any_name() else {
                    continue;
                };
                is_disabled = config_file::is_disabled(entry);
                find_missing_program(found.agent, entry)
            }
            Err(failure) if was_set_up => Some(format!("{failure:#}")),
            Err(_) => continue,
        };
        connections.push(Connection {
            agent: found.agent,
            config_file: found.config_file,
            is_disabled,
            fault,
        });
    }
    connections
}

fn find_missing_program(agent: Agent, entry: &Value) -> Option<String> {
    let program = ServerCommand::from_entry(agent, entry)?.program;
    if Utf8Path::new(&program).is_absolute() && !Utf8Path::new(&program).exists() {
        return Some(format!("{program} is missing"));
    }
    None
}
