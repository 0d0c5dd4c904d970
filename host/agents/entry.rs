//! Adds our entry to an agent's config, and removes it. An entry is *ours* while its command is the one that
//! the `SetupRecord` has. Any other entry with our name is the user's, and is never touched. If the user
//! adds a setting to our entry, its command is still updated, but it is no longer removed.

use anyhow::Result;

use super::config_file::{self, AgentConfig};
use super::record::{self, AddedEntry, NewFolders, Replacement, SetupRecord};
use super::server_command::ServerCommand;
use super::{Action, AgentFiles, Removal};
use crate::state::{State, files};

/// A change to one agent's config that has not been made yet.
pub struct EntryChange {
    pub action: Action,
    pub command: ServerCommand,
    /// The file's new text and its record. Set if the `action` changes the file.
    edit: Option<(String, AddedEntry)>,
}

impl EntryChange {
    /// Reads the config. Fails if it needs a change and cannot have it.
    pub fn prepare(agent_files: &AgentFiles, record: &SetupRecord) -> Result<Self> {
        let file = &agent_files.config_file;
        let no_repo = None;
        let command = ServerCommand::new(agent_files.agent, no_repo, &[])?;
        let config = AgentConfig::read(agent_files.agent, file)?;
        let current_command = config.server_command();
        let earlier = record
            .entries
            .iter()
            .find(|added| added.file == *file && current_command.as_ref() == Some(&added.command));

        let action = if config.entry_by_any_name().is_none() {
            Action::Add
        } else if current_command.as_ref() == Some(&command) {
            Action::Nothing
        } else if earlier.is_some() {
            Action::Update
        } else {
            Action::KeepUsers
        };
        if !action.changes_file() {
            return Ok(Self {
                action,
                command,
                edit: None,
            });
        }

        config_file::check_writable(file)?;
        let new_text = config.with_entry(&command)?;
        let (old_text, had_servers_key) = match earlier {
            Some(earlier) => (text_without(&config, earlier)?, earlier.had_servers_key),
            None => (config.text.clone(), config.has_servers_key()),
        };
        let added = AddedEntry {
            agent: agent_files.agent,
            file: file.clone(),
            command: command.clone(),
            had_servers_key,
            written_hash: record::text_hash(new_text.as_bytes()),
            undo: old_text.map(|old_text| Replacement::between(&new_text, &old_text)),
            new_folders: NewFolders::above(file, record),
        };
        Ok(Self {
            action,
            command,
            edit: Some((new_text, added)),
        })
    }

    /// The caller must have held the record's lock since `prepare`.
    pub fn apply(self, state: &State, record: &mut SetupRecord) -> Result<()> {
        let Some((new_text, added)) = self.edit else {
            return Ok(());
        };
        // Until the file is written, the record has both the old entry and the new. So it knows the entry
        // as ours, wherever this is interrupted.
        record.entries.push(added.clone());
        record.save(state)?;
        config_file::write(&added.file, &new_text)?;

        record.entries.retain(|other| other.file != added.file);
        record.entries.push(added);
        record.save(state)
    }
}

pub fn remove(added: &AddedEntry) -> Result<Removal> {
    let config = AgentConfig::read(added.agent, &added.file)?;
    if config.entry().is_none() {
        return Ok(Removal::AlreadyGone);
    }
    if config.server_command().as_ref() != Some(&added.command) || config.has_own_settings() {
        return Ok(Removal::KeptUsers);
    }
    match text_without(&config, added)? {
        Some(text) => config_file::write(&added.file, &text)?,
        None => files::remove(&files::path_to_write(&added.file)?)?,
    }
    added.new_folders.remove_if_empty();
    Ok(Removal::Removed)
}

/// Returns the config's text without the `added` entry, or `None` if the file should then not exist. If nothing
/// else has changed the file, that is exactly its old text.
fn text_without(config: &AgentConfig, added: &AddedEntry) -> Result<Option<String>> {
    let text = config.text.as_deref().unwrap_or_default();
    if record::text_hash(text.as_bytes()) == added.written_hash {
        let Some(undo) = &added.undo else {
            return Ok(None);
        };
        if let Some(old_text) = undo.apply(text) {
            return Ok(Some(old_text));
        }
    }
    Ok(Some(config.without_entry(added.had_servers_key)?))
}
