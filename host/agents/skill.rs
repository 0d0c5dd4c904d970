//! Adds our skill to a folder of skills, and removes it. Without a skill, an agent falls back on grep.

use std::io::Write;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::record::{self, AddedSkill, NewFolders, SetupRecord};
use super::{Action, Removal};
use crate::program;
use crate::state::{State, files};

const TEXT: &str = include_str!("SKILL.md");
const FILE_MODE: u32 = 0o666;

pub fn file_in(skills_dir: &Utf8Path) -> Utf8PathBuf {
    skills_dir.join(program::NAME).join("SKILL.md")
}

pub fn action_for(file: &Utf8Path, record: &SetupRecord) -> Result<Action> {
    let Some(bytes) = files::read(file)? else {
        return Ok(Action::Add);
    };
    if bytes == TEXT.as_bytes() {
        return Ok(Action::Nothing);
    }
    let hash = record::text_hash(&bytes);
    let is_ours = |added: &AddedSkill| added.file == file && added.written_hash == hash;
    if record.skills.iter().any(is_ours) {
        return Ok(Action::Update);
    }
    Ok(Action::KeepUsers)
}

/// The caller must hold the record's lock.
pub fn write(file: &Utf8Path, state: &State, record: &mut SetupRecord) -> Result<()> {
    let new_folders = NewFolders::above(file, record);
    record.skills.retain(|added| added.file != file);
    record.skills.push(AddedSkill {
        file: file.into(),
        written_hash: record::text_hash(TEXT.as_bytes()),
        new_folders,
    });
    record.save(state)?;
    files::replace_user_file(file, FILE_MODE, |output| output.write_all(TEXT.as_bytes()))
}

pub fn remove(added: &AddedSkill) -> Result<Removal> {
    let removal = match files::read(&added.file)? {
        None => Removal::AlreadyGone,
        Some(bytes) if record::text_hash(&bytes) == added.written_hash => Removal::Removed,
        Some(_) => return Ok(Removal::KeptUsers),
    };
    files::remove(&added.file)?;
    added.new_folders.remove_if_empty();
    Ok(removal)
}
