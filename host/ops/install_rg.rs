//! The `install-rg` and `uninstall-rg` operations, which add and remove a script named `rg`.
//! Through that script, other programs run us in place of ripgrep.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::agents::Removal;
use crate::error::problem;
use crate::search::ripgrep::{launcher, on_path};
use crate::{paths, program};

/// The permissions of the script, before the user's umask is applied.
const EXECUTABLE_MODE: u32 = 0o777;

/// The result of `install`.
pub struct InstallRgReport {
    /// The absolute path of the new script.
    pub script_path: Utf8PathBuf,
    /// The program that typing `rg` runs instead of ours. It is `None` if ours comes first on
    /// `PATH`, or if `PATH` has no `rg`.
    pub other_rg: Option<PathBuf>,
    /// Whether the script's folder is on `PATH`.
    pub is_on_path: bool,
}

/// Writes our `rg` script into `folder`, which is created if it is missing. An earlier `rg` of ours
/// is replaced. Fails if the folder has any other `rg`.
pub fn install(folder: &Utf8Path) -> Result<InstallRgReport> {
    let script_path = script_path_in(folder)?;
    let script = launcher::generate_script(&program::lasting_path()?);

    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {folder}"))?;
    let remedy = "name another folder, such as one that comes earlier on PATH";
    remove_our_rg(&script_path, remedy)?;
    write_executable(&script_path, &script)
        .with_context(|| format!("cannot write {script_path}"))?;

    let rg_programs = on_path::find_all_rg();
    let real_folder = folder.canonicalize().ok();
    // `folder` has an `rg` now, so it is on `PATH` if one of the programs found lies in it.
    let is_on_path = rg_programs.iter().any(|rg_path| {
        let real_parent = rg_path.parent().and_then(|dir| dir.canonicalize().ok());
        real_parent == real_folder
    });
    let other_rg = match rg_programs.first() {
        Some(first_rg) if !on_path::starts_this_program(first_rg) => Some(first_rg.clone()),
        _ => None,
    };

    Ok(InstallRgReport {
        script_path,
        other_rg,
        is_on_path,
    })
}

/// Creates an executable file. If the write fails, the file is deleted, because an empty `rg`
/// script would find nothing and still exit with success.
fn write_executable(path: &Utf8Path, text: &str) -> std::io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(EXECUTABLE_MODE)
        .open(path)?;

    let write_result = file.write_all(text.as_bytes());
    if write_result.is_err() {
        std::fs::remove_file(path)?;
    }
    write_result
}

/// Removes our `rg` from `folder`, and returns its path. Returns `None` if the folder has no `rg`,
/// and fails if its `rg` is not ours.
pub fn uninstall(folder: &Utf8Path) -> Result<Option<Utf8PathBuf>> {
    let script_path = script_path_in(folder)?;

    let remedy = "`codeindex-sync doctor` names our rg if it is on PATH";
    let was_removed = remove_our_rg(&script_path, remedy)?;
    if !was_removed {
        return Ok(None);
    }
    Ok(Some(script_path))
}

/// Like `uninstall`, but another `rg` in the folder is no error.
pub fn remove_if_ours(folder: &Utf8Path) -> Result<Removal> {
    let script_path = script_path_in(folder)?;
    if !launcher::is_launcher(script_path.as_std_path()) {
        return Ok(Removal::AlreadyGone);
    }
    std::fs::remove_file(&script_path).with_context(|| format!("cannot remove {script_path}"))?;
    Ok(Removal::Removed)
}

/// Returns whether `folder` or a folder on `PATH` has our `rg`.
pub fn is_installed(folder: &Utf8Path) -> bool {
    let mut candidates = on_path::find_all_rg();
    candidates.push(folder.join(on_path::RG_NAME).into());
    candidates.iter().any(|rg| on_path::starts_this_program(rg))
}

fn script_path_in(folder: &Utf8Path) -> Result<Utf8PathBuf> {
    Ok(paths::absolute(folder)?.join(on_path::RG_NAME))
}

/// Deletes the file at `path`, and returns whether the file existed. Fails with
/// `remedy_if_not_ours` if the file is neither our script nor a symlink to this program.
fn remove_our_rg(path: &Utf8Path, remedy_if_not_ours: &str) -> Result<bool> {
    // Unlike `Path::exists`, this counts a dangling symlink.
    let exists = path.symlink_metadata().is_ok();
    if !exists {
        return Ok(false);
    }

    let is_ours = launcher::is_launcher(path.as_std_path()) || is_symlink_to_this_program(path);
    if !is_ours {
        return Err(problem(
            format!("{path} was not made by {}, so it stays", program::NAME),
            remedy_if_not_ours,
        ));
    }

    std::fs::remove_file(path).with_context(|| format!("cannot remove {path}"))?;
    Ok(true)
}

fn is_symlink_to_this_program(path: &Utf8Path) -> bool {
    if !path.is_symlink() {
        return false;
    }
    let Ok(program_path) = program::stable_path() else {
        return false;
    };
    paths::resolve_symlinks(path) == paths::resolve_symlinks(&program_path)
}
