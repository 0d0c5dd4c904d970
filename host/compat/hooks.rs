//! Hooks that 0.5 and 1.0.0 installed. They still work, and `install` replaces them.

use anyhow::Result;
use camino::Utf8Path;

use crate::program;
use crate::state::{files, path_key};

/// The folder, inside the state folder, where both versions kept the dispatchers of `install-repo`.
pub const REPO_HOOKS_IN_STATE: &str = "repo-hooks";
/// A copy of the dispatcher that 0.5 kept beside the hooks.
pub const SPARE_SCRIPT: &str = "codeindex-sync-dispatch";
/// Where 0.5 noted the `core.hooksPath` that it took over.
pub const ORIGINAL_PATH_FILE: &str = ".original-hooks-path";

/// The `core.hooksPath` that 0.5 replaced with `dispatchers`.
pub fn original_hooks_path(dispatchers: &Utf8Path) -> Result<Option<String>> {
    let bytes = files::read(&dispatchers.join(ORIGINAL_PATH_FILE))?.unwrap_or_default();
    Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|path| !path.is_empty()))
}

/// Whether 0.5 or 1.0.0 would have given this name to the dispatchers of the checkout at `top`.
pub fn is_folder_of(dispatchers: &Utf8Path, top: &Utf8Path) -> bool {
    // 0.5 wrote an underscore for each UTF-16 unit that is not an ASCII letter or digit.
    let kept = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    let in_0_5: String = top
        .as_str()
        .encode_utf16()
        .map(|unit| kept(unit).map_or('_', char::from))
        .collect();
    dispatchers.ends_with(path_key(top)) || dispatchers.ends_with(in_0_5)
}

pub const SHORTCOMING_IN_STATE: &str =
    "dispatchers in the state folder; deleting that would turn off every hook here";
pub const SHORTCOMING_OF_1_0: &str =
    "the hooks of 1.0.0, which miss sparse checkouts and can slow git";

/// What the hooks of 0.5 lack. They look us up on PATH, so if we are not there, the error says that.
pub fn shortcoming_of_0_5() -> Result<&'static str, String> {
    match which::which(program::NAME) {
        Ok(_) => Ok("the hooks of 0.5, which miss resets and stashes"),
        Err(_) => Err(format!(
            "the hooks of 0.5 look for {} on PATH, where it is not",
            program::NAME
        )),
    }
}
