//! This program's own executable and process: how to start it again, which path to write into hooks
//! and timers, and its limits.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Resource, Rlimit};

use crate::error::problem;
use crate::paths;

pub const NAME: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The limit on open files that the process asks for. It has room for several guests at their handle
/// limit, and for the sockets or indexes of the most repositories that a folder may have.
const OPEN_FILES_LIMIT: u64 = 10_240;

/// Returns a command that starts this program again. On Linux it starts the running version, even
/// if an upgrade has replaced the executable.
pub fn command() -> Result<Command> {
    let executable = std::env::current_exe().context("cannot find our own program")?;
    if executable.exists() {
        Ok(command_with_own_name(&executable))
    } else {
        // The file was replaced or deleted, but Linux still offers the running program here.
        Ok(command_with_own_name(Path::new("/proc/self/exe")))
    }
}

/// Returns a command that starts the installed executable, which after an upgrade is the new
/// version.
pub fn installed_command() -> Result<Command> {
    let running_path = std::env::current_exe().context("cannot find our own program")?;

    // Linux appends " (deleted)" to the path of a running program whose file was replaced.
    let mut installed_path = running_path.as_path();
    if let Some(path_text) = running_path.to_str()
        && let Some(without_suffix) = path_text.strip_suffix(" (deleted)")
    {
        installed_path = Path::new(without_suffix);
    }

    Ok(command_with_own_name(installed_path))
}

/// Returns a command that starts `executable` with `NAME` as its `argv[0]`. The file may be a link
/// or a copy named `rg`, and under that name this program acts as ripgrep.
fn command_with_own_name(executable: &Path) -> Command {
    let mut command = Command::new(executable);
    command.arg0(NAME);
    command
}

/// Returns the path of this program to write into hooks, timers, scripts and agents' configs. Fails if the
/// program runs from a cache, as under `uvx` or `pipx run`, where the path would stop working without notice.
pub fn lasting_path() -> Result<Utf8PathBuf> {
    let path = stable_path()?;
    if let Some(cache_dir) = find_cache_around(&path) {
        return Err(problem(
            format!(
                "this program runs from the cache {cache_dir}, which may be emptied at any time"
            ),
            "install it first, as with `uv tool install` or `pipx install`, and run that copy",
        ));
    }
    Ok(path)
}

fn find_cache_around(program: &Utf8Path) -> Option<&Utf8Path> {
    let mut user_caches = Vec::new();
    if let Ok(home) = paths::home_dir() {
        user_caches.extend([home.join(".cache"), home.join("Library/Caches")]);
    }
    if let Ok(folder) = std::env::var("XDG_CACHE_HOME") {
        user_caches.push(folder.into());
    }

    // A cache that was moved elsewhere has a `CACHEDIR.TAG`. So do Cargo's target folder and each virtual
    // environment of uv's, which last. Only a tag above a virtual environment counts.
    let mut is_above_virtual_env = false;
    for folder in program.ancestors() {
        let is_user_cache = user_caches
            .iter()
            .any(|cache| paths::resolve_symlinks(cache) == folder || cache == folder);
        if is_user_cache || (is_above_virtual_env && folder.join("CACHEDIR.TAG").exists()) {
            return Some(folder);
        }
        if folder.join("pyvenv.cfg").exists() {
            is_above_virtual_env = true;
        }
    }
    None
}

/// Returns the path of this program.
///
/// The path found through `PATH` is preferred if it resolves to this executable, because package
/// managers keep that path across upgrades.
pub fn stable_path() -> Result<Utf8PathBuf> {
    let real_path = std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .context("cannot find our own program")?;

    if let Ok(found_path) = which::which(NAME)
        && let Ok(resolved_path) = found_path.canonicalize()
        && resolved_path == real_path
    {
        return paths::to_utf8(found_path);
    }
    paths::to_utf8(real_path)
}

/// Returns whether a signal or a debugger has stopped the process. Returns false if the process has
/// ended, or the system has no `/proc`.
pub fn is_suspended(pid: i32) -> bool {
    let Ok(stat) = std::fs::read_to_string(format!("/proc/{pid}/stat")) else {
        return false;
    };
    // The file reads `pid (name) state ...`, and the name may itself contain a parenthesis.
    let Some((_, after_name)) = stat.rsplit_once(") ") else {
        return false;
    };
    // The state is `T` after a stop signal, and `t` under a debugger.
    after_name.starts_with(['T', 't'])
}

/// Raises the soft limit on open files to `OPEN_FILES_LIMIT`, or as far as the hard limit allows.
pub fn raise_open_files_limit() {
    // In an `Rlimit`, `None` means unlimited.
    let limit = rustix::process::getrlimit(Resource::Nofile);
    if let Some(soft_limit) = limit.current
        && soft_limit < OPEN_FILES_LIMIT
    {
        let hard_limit = limit.maximum.unwrap_or(u64::MAX);
        let raised = Rlimit {
            current: Some(OPEN_FILES_LIMIT.min(hard_limit)),
            maximum: limit.maximum,
        };
        // A failure is ignored, since most work fits under the lower limit.
        let _ = rustix::process::setrlimit(Resource::Nofile, raised);
    }
}
