//! Adds or removes the script named `rg` through which other programs run us in place of ripgrep.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::error::problem;
use crate::search::ripgrep::{launcher, on_path};
use crate::{paths, program};

pub struct Added {
    pub link: Utf8PathBuf,
    /// The `rg` that PATH gives, unless that is ours.
    pub rival: Option<PathBuf>,
    pub is_on_path: bool,
}

/// Makes the folder if need be. An earlier `rg` of ours is replaced, and nothing else is.
pub fn add(folder: &Utf8Path) -> Result<Added> {
    let link = link_in(folder)?;
    let script = launcher::script(&program::stable_path()?);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {folder}"))?;
    remove_ours(
        &link,
        "name another folder, such as one that comes earlier on PATH",
    )?;
    write_executable(&link, &script).with_context(|| format!("cannot write {link}"))?;
    let on_path = on_path::all();
    let is_on_path = on_path.iter().any(|found| {
        found.parent().and_then(|dir| dir.canonicalize().ok()) == folder.canonicalize().ok()
    });
    Ok(Added {
        rival: on_path
            .into_iter()
            .next()
            .filter(|first| !on_path::is_ours(first)),
        is_on_path,
        link,
    })
}

/// Leaves nothing behind if it fails: an empty `rg` would find nothing, and exit as if all were well.
fn write_executable(path: &Utf8Path, text: &str) -> std::io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o777)
        .open(path)?;
    let written = file.write_all(text.as_bytes());
    if written.is_err() {
        std::fs::remove_file(path)?;
    }
    written
}

/// The path of our `rg`, if there was one.
pub fn remove(folder: &Utf8Path) -> Result<Option<Utf8PathBuf>> {
    let link = link_in(folder)?;
    Ok(remove_ours(
        &link,
        "`codeindex-sync doctor` names our rg if it is on PATH",
    )?
    .then_some(link))
}

fn link_in(folder: &Utf8Path) -> Result<Utf8PathBuf> {
    Ok(paths::absolute(folder)?.join(on_path::NAME))
}

/// Returns whether there was anything to remove.
fn remove_ours(link: &Utf8Path, remedy_if_anothers: &str) -> Result<bool> {
    if link.symlink_metadata().is_err() {
        return Ok(false);
    }
    let leads_to_us = || {
        Some(paths::resolve_symlinks(link))
            == program::stable_path()
                .ok()
                .map(|ours| paths::resolve_symlinks(&ours))
    };
    let is_ours = launcher::is_ours(link.as_ref()) || (link.is_symlink() && leads_to_us());
    if !is_ours {
        return Err(problem(
            format!("{link} was not made by {}, so it stays", program::NAME),
            remedy_if_anothers,
        ));
    }
    std::fs::remove_file(link)
        .map(|()| true)
        .with_context(|| format!("cannot remove {link}"))
}
