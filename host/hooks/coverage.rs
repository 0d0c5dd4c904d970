//! Checks whether git really runs this program's hooks, in one repository or globally.
//!
//! The hooks are installed in one of two ways. *Declared* hooks are `hook.*` settings in git's
//! config, which need git 2.54. *Dispatchers* are scripts in the `core.hooksPath` folder.

use anyhow::Result;
use camino::Utf8Path;

use super::dispatcher::{self, InstalledDispatchers, is_executable};
use super::{TRIGGERS, declared, script};
use crate::compat;
use crate::error::shell_quote;
use crate::git::GitConfig;

/// Whether git runs this program's hooks.
pub enum Coverage {
    /// The hooks work. The text says how they are installed.
    Covered(String),
    /// The hooks run, but an earlier version installed them.
    Outdated {
        /// What is wrong with the earlier version's hooks.
        shortcoming: &'static str,
        remedy: String,
    },
    NotInstalled,
    /// The hooks were installed, but do not run.
    Broken {
        cause: String,
        remedy: String,
    },
}

/// Checks the hooks that apply globally or in one repository, as `git_config` says.
pub fn check(git_config: GitConfig) -> Result<Coverage> {
    let remedy = reinstall_remedy(git_config)?;
    // These are the settings in the sections that `declared::config_section` names.
    let hook_entries = git_config.matching_entries(r"^hook\.codeindex-sync-")?;
    let are_hooks_declared = TRIGGERS
        .into_iter()
        .all(|hook| declared_value(&hook_entries, hook, "event") == Some(hook));

    if are_hooks_declared && declared::are_supported()? {
        check_declared_hooks(git_config, &hook_entries, remedy)
    } else {
        check_dispatchers(git_config, are_hooks_declared, remedy)
    }
}

/// Returns the remedy that installs the hooks again. A repository with its own `core.hooksPath`
/// needs `install-repo`.
fn reinstall_remedy(git_config: GitConfig) -> Result<String> {
    if let GitConfig::Local(top) = git_config {
        let local_hooks_path = dispatcher::hooks_path(git_config)?;
        let global_hooks_path = dispatcher::hooks_path(GitConfig::Global)?;
        if local_hooks_path != global_hooks_path {
            return Ok(format!(
                "run: codeindex-sync install-repo {}",
                shell_quote(top)
            ));
        }
    }
    Ok("run: codeindex-sync install".into())
}

/// Returns the last value that `hook_entries` has for the setting `name` of a declared hook.
fn declared_value<'a>(
    hook_entries: &'a [(String, String)],
    hook: &str,
    name: &str,
) -> Option<&'a str> {
    let key = format!("{}.{name}", declared::config_section(hook));
    let (_, value) = hook_entries
        .iter()
        .rfind(|(entry_key, _)| *entry_key == key)?;
    Some(value.as_str())
}

/// Checks hooks that are declared in git's config.
fn check_declared_hooks(
    git_config: GitConfig,
    hook_entries: &[(String, String)],
    remedy: String,
) -> Result<Coverage> {
    if let Some(key) = find_disabling_key(git_config)? {
        return Ok(Coverage::Broken {
            cause: format!("{key} is false"),
            remedy: "unset that key with git config".into(),
        });
    }

    // All the hooks are installed together, so one hook's code is enough to check.
    let hook_code = declared_value(hook_entries, TRIGGERS[0], "command").unwrap_or_default();
    let install_method = "hooks in git's config".to_owned();
    check_hook_code(git_config, hook_code, install_method, remedy)
}

/// Returns an `enabled` key that is false. Such a key turns off either one of our declared hooks,
/// or every hook of an event such as `post-commit`.
fn find_disabling_key(git_config: GitConfig) -> Result<Option<String>> {
    for hook in TRIGGERS {
        let hook_key = format!("{}.enabled", declared::config_section(hook));
        let event_key = format!("hook.{hook}.enabled");
        for key in [hook_key, event_key] {
            let value = git_config.effective_value(&key, "bool")?;
            if value.as_deref() == Some("false") {
                return Ok(Some(key));
            }
        }
    }
    Ok(None)
}

/// Checks the dispatchers. `are_hooks_declared` means that the config declares the hooks, though
/// this git is too old to run them.
fn check_dispatchers(
    git_config: GitConfig,
    are_hooks_declared: bool,
    remedy: String,
) -> Result<Coverage> {
    let hooks_path = dispatcher::hooks_path(git_config)?;
    let hooks_dir = hooks_path.map(|path| git_config.base_dir().join(path));

    let dispatchers_dir = match hooks_dir.as_deref() {
        Some(dir) if dispatcher::contains_dispatchers(dir) => dir,
        other_dir_or_none => {
            let cause =
                explain_missing_dispatchers(git_config, other_dir_or_none, are_hooks_declared)?;
            return match cause {
                Some(cause) => Ok(Coverage::Broken { cause, remedy }),
                None => Ok(Coverage::NotInstalled),
            };
        }
    };

    for hook in TRIGGERS {
        let file = dispatchers_dir.join(hook);
        if !is_executable(&file) || !dispatcher::is_dispatcher(&file) {
            let cause = format!("{file} is missing, not executable, or another tool's");
            return Ok(Coverage::Broken { cause, remedy });
        }
    }

    // All the dispatchers are written together, so one script's code is enough to check.
    let first_script = dispatchers_dir.join(TRIGGERS[0]);
    let hook_code = dispatcher::read_dispatcher(&first_script).unwrap_or_default();
    let install_method = format!("dispatchers in {dispatchers_dir}");
    check_hook_code(git_config, &hook_code, install_method, remedy)
}

/// Explains why git finds no dispatchers in `hooks_dir`, which is `None` if `core.hooksPath` is
/// unset. Returns `None` if the reason is simply that no hooks were installed.
fn explain_missing_dispatchers(
    git_config: GitConfig,
    hooks_dir: Option<&Utf8Path>,
    are_hooks_declared: bool,
) -> Result<Option<String>> {
    // `find` recognises our folder even after its scripts have been deleted.
    if let Some(dir) = hooks_dir
        && InstalledDispatchers::find(git_config)?.is_some()
    {
        return Ok(Some(format!(
            "our dispatchers in {dir} are gone, so no hook runs at all"
        )));
    }
    if are_hooks_declared {
        return Ok(Some(
            "our hooks are declared in git's config, which git before 2.54 ignores".into(),
        ));
    }
    // Our dispatchers are installed globally, but the repository overrides `core.hooksPath`.
    if let Some(dir) = hooks_dir
        && InstalledDispatchers::find(GitConfig::Global)?.is_some()
    {
        return Ok(Some(format!(
            "core.hooksPath is {dir}, which bypasses our hooks"
        )));
    }
    Ok(None)
}

/// Checks a hook that git does run: whether the program that `hook_code` calls exists, and whether
/// the hook's code and folder are those of the current version. `install_method` is the text for
/// `Coverage::Covered`.
fn check_hook_code(
    git_config: GitConfig,
    hook_code: &str,
    install_method: String,
    remedy: String,
) -> Result<Coverage> {
    let dispatchers = InstalledDispatchers::find(git_config)?;
    let is_in_state_folder =
        dispatchers.is_some_and(|dispatchers| dispatchers.is_in_state_folder());

    // A hook that does not name the program's path was written by version 0.5. It still runs,
    // unless the program is missing from PATH.
    let Some(program) = script::parse_program_path(hook_code) else {
        return match compat::hooks::shortcoming_of_0_5() {
            Ok(shortcoming) => Ok(Coverage::Outdated {
                shortcoming,
                remedy,
            }),
            Err(cause) => Ok(Coverage::Broken { cause, remedy }),
        };
    };

    if !is_executable(Utf8Path::new(&program)) {
        let cause = format!("the hooks run {program}, which is gone");
        return Ok(Coverage::Broken { cause, remedy });
    }
    // Dispatchers in the state folder are outdated, since deleting that folder turns them off.
    if is_in_state_folder {
        let shortcoming = compat::hooks::SHORTCOMING_IN_STATE;
        return Ok(Coverage::Outdated {
            shortcoming,
            remedy,
        });
    }
    // A hook without this argument was written by version 1.0.0.
    if !hook_code.contains(script::GIT_PID_ARGUMENT) {
        let shortcoming = compat::hooks::SHORTCOMING_OF_1_0;
        return Ok(Coverage::Outdated {
            shortcoming,
            remedy,
        });
    }
    Ok(Coverage::Covered(install_method))
}
