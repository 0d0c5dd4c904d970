//! Finds the programs named `rg` on PATH, and tells a real ripgrep from this program.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::launcher;
use crate::program;

/// The file name of ripgrep's executable.
pub const RG_NAME: &str = "rg";

/// Returns every executable named `rg` on PATH, in the order of PATH.
pub fn find_all_rg() -> Vec<PathBuf> {
    let path_variable = std::env::var_os("PATH").unwrap_or_default();
    let mut executables = Vec::new();
    for folder in std::env::split_paths(&path_variable) {
        // With a relative entry, the files in a checkout could decide which program is run.
        if folder.is_relative() {
            continue;
        }
        // Given a whole path, `which` only checks that the path is an executable file.
        if let Ok(executable) = which::which(folder.join(RG_NAME)) {
            executables.push(executable);
        }
    }
    executables
}

/// Returns the first `rg` on PATH that does not start this program.
pub fn find_real_ripgrep() -> Option<PathBuf> {
    find_all_rg()
        .into_iter()
        .find(|executable| !starts_this_program(executable))
}

/// Returns whether running `executable` starts any release of this program.
pub fn starts_this_program(executable: &Path) -> bool {
    // The launcher is our own script named `rg`, which can be recognized without running it.
    if launcher::is_launcher(executable) {
        return true;
    }

    // A copy, a wrapper script or a version manager's shim can be recognized only by its version
    // text.
    let version_output = Command::new(executable)
        .arg("--version")
        .stdin(Stdio::null())
        .output();
    match version_output {
        Ok(output) => String::from_utf8_lossy(&output.stdout).contains(program::NAME),
        // A file that cannot be run starts nothing.
        Err(_) => false,
    }
}
