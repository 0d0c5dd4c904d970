//! This program itself, for starting it again and for naming it in hooks and timers.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::paths;

pub const NAME: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Another process of the very same version, even if an upgrade has replaced the file.
pub fn command() -> Result<Command> {
    let path = std::env::current_exe().context("cannot find our own program")?;
    let mut command = Command::new(if path.exists() { path.as_path() } else { "/proc/self/exe".as_ref() });
    command.arg0(NAME);
    Ok(command)
}

/// The name on PATH if it leads here, since package managers keep that across upgrades.
pub fn lasting_path() -> Result<Utf8PathBuf> {
    let real = std::env::current_exe().and_then(|path| path.canonicalize()).context("cannot find our own program")?;
    let on_path = which::which(NAME).ok().filter(|path| path.canonicalize().is_ok_and(|found| found == real));
    paths::utf8(on_path.unwrap_or(real))
}
