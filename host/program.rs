//! This program itself, for starting it again and for naming it in hooks and timers.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::paths;

pub const NAME: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A command that starts this program again. On Linux it is the same version even if an upgrade has
/// replaced the file.
pub fn command() -> Result<Command> {
    let path = std::env::current_exe().context("cannot find our own program")?;
    let mut command = Command::new(if path.exists() {
        path.as_path()
    } else {
        "/proc/self/exe".as_ref()
    });
    command.arg0(NAME);
    Ok(command)
}

/// Like `command`, but after an upgrade it starts the new version.
pub fn installed_command() -> Result<Command> {
    let running = std::env::current_exe().context("cannot find our own program")?;
    // Linux marks the path of a program whose file was replaced.
    let path = running
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(running.as_path(), Path::new);
    let mut command = Command::new(path);
    command.arg0(NAME);
    Ok(command)
}

/// The path to write into hooks and timers. The one on PATH is preferred if it leads to this program,
/// since package managers keep it across upgrades.
pub fn stable_path() -> Result<Utf8PathBuf> {
    let real = std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .context("cannot find our own program")?;
    let on_path = which::which(NAME)
        .ok()
        .filter(|path| path.canonicalize().is_ok_and(|found| found == real));
    paths::utf8(on_path.unwrap_or(real))
}

/// Whether a signal or a debugger has stopped the process. False where there is no `/proc`.
pub fn is_suspended(pid: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ")
        .is_some_and(|(_, state)| state.starts_with(['T', 't']))
}
