//! Finds the programs named `rg` on PATH, and tells a real ripgrep from ourselves.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::launcher;
use crate::program;

pub const NAME: &str = "rg";

/// In the order of PATH. A relative entry is left out, or a checkout could choose the program.
pub fn all() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders
        .filter_map(|folder| which::which(folder.join(NAME)).ok())
        .collect()
}

pub fn real_ripgrep() -> Option<PathBuf> {
    all().into_iter().find(|program| !is_ours(program))
}

/// Whether running this leads to any release of ours. A copy, a script or a version manager's shim
/// shows that only when asked for its version.
pub fn is_ours(program: &Path) -> bool {
    let names_us = || {
        let answer = Command::new(program)
            .arg("--version")
            .stdin(Stdio::null())
            .output();
        answer.is_ok_and(|answer| String::from_utf8_lossy(&answer.stdout).contains(program::NAME))
    };
    launcher::is_ours(program) || names_us()
}
