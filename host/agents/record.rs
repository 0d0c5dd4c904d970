//! [`SetupRecord`]: what `setup` has added, so that `uninstall` removes that and nothing else. It is stored as
//! `setup.json` in the state folder.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::server_command::ServerCommand;
use crate::state::lock::Lock;
use crate::state::{State, files};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetupRecord {
    pub entries: Vec<AddedEntry>,
    pub skills: Vec<AddedSkill>,
    /// The folder into which `setup` has put our `rg`.
    pub rg_folder: Option<Utf8PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddedEntry {
    pub agent: Agent,
    pub file: Utf8PathBuf,
    pub command: ServerCommand,
    /// Whether the file had its `Agent::servers_key`, such as `mcpServers`, before `setup` edited it.
    pub had_servers_key: bool,
    /// The `text_hash` of the file as we wrote it.
    pub written_hash: String,
    /// Turns the file as we wrote it into the file as it was. `None` if there was no file.
    pub undo: Option<Replacement>,
    pub new_folders: NewFolders,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddedSkill {
    pub file: Utf8PathBuf,
    pub written_hash: String,
    pub new_folders: NewFolders,
}

/// The folders that we made for a file, innermost first.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewFolders(Vec<Utf8PathBuf>);

impl NewFolders {
    /// Returns the folders above `file` that do not exist yet, or that we made for another file. A folder
    /// that two files share is then deleted with whichever file is removed last.
    pub fn above(file: &Utf8Path, record: &SetupRecord) -> Self {
        let mut known_folders = Vec::new();
        for added in &record.entries {
            known_folders.extend(&added.new_folders.0);
        }
        for added in &record.skills {
            known_folders.extend(&added.new_folders.0);
        }

        let mut folders = Vec::new();
        for folder in file.ancestors().skip(1) {
            if !folder.exists() || known_folders.iter().any(|known| *known == folder) {
                folders.push(folder.to_owned());
            }
        }
        Self(folders)
    }

    pub fn remove_if_empty(&self) {
        for folder in &self.0 {
            // This fails, as it should, if the folder has other files by now.
            let _ = std::fs::remove_dir(folder);
        }
    }
}

/// One edit of a text. We store this and no copy of the old text, which may hold secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replacement {
    start: usize,
    end: usize,
    text: String,
}

impl Replacement {
    /// Returns the smallest replacement that turns `from` into `to`.
    pub fn between(from: &str, to: &str) -> Self {
        let start = common_length(from.chars(), to.chars());
        let from_rest = &from[start..];
        let to_rest = &to[start..];
        let suffix_length = common_length(from_rest.chars().rev(), to_rest.chars().rev());
        Self {
            start,
            end: from.len() - suffix_length,
            text: to_rest[..to_rest.len() - suffix_length].into(),
        }
    }

    /// Returns `None` if the replacement does not fit `text`.
    pub fn apply(&self, text: &str) -> Option<String> {
        let before = text.get(..self.start)?;
        let after = text.get(self.end..)?;
        Some([before, &self.text, after].concat())
    }
}

/// Returns the length in bytes of the characters with which both sequences start.
fn common_length(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    let common = a.zip(b).take_while(|(a, b)| a == b);
    common.map(|(character, _)| character.len_utf8()).sum()
}

pub fn text_hash(text: &[u8]) -> String {
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(text))
}

impl SetupRecord {
    /// Keeps another process from changing the record, or a file that it lists.
    pub fn lock(state: &State) -> Result<Lock> {
        Lock::acquire(&state.lock_file("setup"))
    }

    pub fn path(state: &State) -> Utf8PathBuf {
        state.dir().join("setup.json")
    }

    pub fn load(state: &State) -> Result<Self> {
        Ok(files::read_json(&Self::path(state))?.unwrap_or_default())
    }

    pub fn save(&self, state: &State) -> Result<()> {
        files::write_json(&Self::path(state), self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_holds_only_what_differs() {
        for (from, to, stored) in [
            ("secret, added; secret", "secret; secret", ""),
            ("aaa", "aa", ""),
            ("aa", "aaa", "a"),
            ("xéx", "xèx", "è"),
            ("{}", "", ""),
        ] {
            let replacement = Replacement::between(from, to);
            assert_eq!(replacement.text, stored);
            assert_eq!(replacement.apply(from).unwrap(), to);
        }
    }
}
