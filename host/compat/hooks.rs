//! Recognises the hooks that versions 0.5 and 1.0.0 installed. They still work, and `install`
//! replaces them.
//!
//! A *dispatcher* is one of our hook scripts, in a folder that `core.hooksPath` points at.

use anyhow::Result;
use camino::Utf8Path;

use crate::program;
use crate::state::{files, path_key};

/// The subfolder of the state folder where both versions' `install-repo` wrote its dispatchers.
pub const REPO_HOOKS_IN_STATE: &str = "repo-hooks";
/// The file name of a copy of the dispatcher that 0.5 kept beside the hooks.
pub const SPARE_SCRIPT: &str = "codeindex-sync-dispatch";
/// The name of the file in which 0.5 saved the `core.hooksPath` that it replaced.
pub const ORIGINAL_PATH_FILE: &str = ".original-hooks-path";

/// Tells the user what is wrong with dispatchers in `REPO_HOOKS_IN_STATE`.
pub const SHORTCOMING_IN_STATE: &str =
    "dispatchers in the state folder; deleting that folder would turn off every hook here";
/// Tells the user what is wrong with the hooks of 1.0.0.
pub const SHORTCOMING_OF_1_0: &str =
    "the hooks of 1.0.0, which miss sparse checkouts and can slow git";

/// Returns a message that tells the user what is wrong with the hooks of 0.5. The message is `Ok`
/// if the hooks work despite their shortcoming. It is `Err` if they cannot work at all, because
/// they look for this program on PATH and it is not there.
pub fn shortcoming_of_0_5() -> Result<&'static str, String> {
    match which::which(program::NAME) {
        Ok(_) => Ok("the hooks of 0.5, which miss resets and stashes"),
        Err(_) => Err(format!(
            "the hooks of 0.5 look for {} on PATH, where it is not found",
            program::NAME
        )),
    }
}

/// Returns the `core.hooksPath` that 0.5 replaced with `dispatchers_dir`, or `None` if 0.5 saved no
/// path there.
pub fn original_hooks_path(dispatchers_dir: &Utf8Path) -> Result<Option<String>> {
    let Some(bytes) = files::read(&dispatchers_dir.join(ORIGINAL_PATH_FILE))? else {
        return Ok(None);
    };
    let hooks_path = String::from_utf8_lossy(&bytes).trim().to_owned();
    if hooks_path.is_empty() {
        return Ok(None);
    }
    Ok(Some(hooks_path))
}

/// Returns whether `dispatchers_dir` has the name that 0.5 or 1.0.0 gave to the dispatchers' folder
/// of the checkout at `top`.
pub fn is_named_after_checkout(dispatchers_dir: &Utf8Path, top: &Utf8Path) -> bool {
    let name_in_1_0 = path_key(top);
    let name_in_0_5 = folder_name_in_0_5(top);
    dispatchers_dir.ends_with(name_in_1_0) || dispatchers_dir.ends_with(name_in_0_5)
}

/// Returns `top` with an underscore in place of each UTF-16 code unit that is not an ASCII letter
/// or digit. Version 0.5 ran on JavaScript, whose strings are UTF-16, so an emoji gave two.
fn folder_name_in_0_5(top: &Utf8Path) -> String {
    let mut name = String::new();
    for code_unit in top.as_str().encode_utf16() {
        match u8::try_from(code_unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => name.push(char::from(byte)),
            _ => name.push('_'),
        }
    }
    name
}
