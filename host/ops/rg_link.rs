//! Adds or removes the link named `rg` through which other programs run us in place of ripgrep.

use std::path::PathBuf;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::error::problem;
use crate::search::ripgrep::on_path;
use crate::{paths, program};

pub struct Added {
    pub link: Utf8PathBuf,
    /// The `rg` that PATH gives, unless that is ours.
    pub rival: Option<PathBuf>,
    pub is_on_path: bool,
}

/// Makes the folder if need be. An earlier link of ours is replaced, and nothing else is.
pub fn add(folder: &Utf8Path) -> Result<Added> {
    let (link, target) = (link_in(folder)?, program::stable_path()?);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {folder}"))?;
    remove_ours(&link, "name another folder, such as one that comes earlier on PATH")?;
    std::os::unix::fs::symlink(target, &link).with_context(|| format!("cannot make the link {link}"))?;
    let on_path = on_path::all();
    let is_on_path = on_path
        .iter()
        .any(|found| found.parent().and_then(|dir| dir.canonicalize().ok()) == folder.canonicalize().ok());
    Ok(Added { rival: on_path.into_iter().next().filter(|first| !on_path::is_ours(first)), is_on_path, link })
}

/// The link, if there was one.
pub fn remove(folder: &Utf8Path) -> Result<Option<Utf8PathBuf>> {
    let link = link_in(folder)?;
    Ok(remove_ours(&link, "`codeindex-sync doctor` names our link if it is on PATH")?.then_some(link))
}

fn link_in(folder: &Utf8Path) -> Result<Utf8PathBuf> {
    Ok(paths::absolute(folder)?.join(on_path::NAME))
}

/// Returns whether there was anything to remove.
fn remove_ours(link: &Utf8Path, remedy_if_anothers: &str) -> Result<bool> {
    if link.symlink_metadata().is_err() {
        return Ok(false);
    }
    let leads_to_us = || Some(paths::real(link)) == program::stable_path().ok().map(|ours| paths::real(&ours));
    let is_ours = on_path::is_our_link(link.as_ref()) || (link.is_symlink() && leads_to_us());
    if !is_ours {
        return Err(problem(format!("{link} is not a link to {}, so it stays", program::NAME), remedy_if_anothers));
    }
    std::fs::remove_file(link).map(|()| true).with_context(|| format!("cannot remove {link}"))
}
