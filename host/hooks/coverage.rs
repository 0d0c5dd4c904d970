//! Whether our hooks really fire, in one repository or by default.

use anyhow::Result;
use camino::Utf8Path;

use super::dispatcher::{self, is_executable};
use super::{TRIGGERS, declared, script};
use crate::compat;
use crate::error::shell_quote;
use crate::git::GitConfig;

pub enum Coverage {
    /// Our hooks fire. The text says how they are installed.
    Covered(String),
    /// The hooks of an earlier version fire. `lack` says what is wrong with them.
    Outdated {
        lack: &'static str,
        remedy: String,
    },
    NotInstalled,
    Broken {
        cause: String,
        remedy: String,
    },
}

pub fn check(settings: GitConfig) -> Result<Coverage> {
    let reinstall = match settings {
        GitConfig::Local(top)
            if dispatcher::hooks_path(settings)? != dispatcher::hooks_path(GitConfig::Global)? =>
        {
            format!("run: codeindex-sync install-repo {}", shell_quote(top))
        }
        _ => "run: codeindex-sync install".into(),
    };
    let broken = |cause: String| {
        Ok(Coverage::Broken {
            cause,
            remedy: reinstall.clone(),
        })
    };
    let entries = settings.matching_entries(r"^hook\.codeindex-sync-")?;
    let value = |hook, key| {
        entries
            .iter()
            .rfind(|(name, _)| *name == format!("{}.{key}", declared::section(hook)))
    };
    let is_declared = TRIGGERS
        .into_iter()
        .all(|hook| value(hook, "event").is_some_and(|(_, event)| event == hook));
    let (code, means) = if is_declared && declared::are_supported()? {
        for key in TRIGGERS
            .into_iter()
            .flat_map(|hook| [declared::section(hook), format!("hook.{hook}")])
        {
            if settings
                .effective_value(&format!("{key}.enabled"), "bool")?
                .is_some_and(|enabled| enabled == "false")
            {
                return Ok(Coverage::Broken {
                    cause: format!("{key}.enabled is false"),
                    remedy: "unset that with git config".into(),
                });
            }
        }
        (
            value(TRIGGERS[0], "command").map(|(_, command)| command.clone()),
            "hooks in git's config".into(),
        )
    } else {
        let base: &Utf8Path = if let GitConfig::Local(top) = settings {
            top
        } else {
            "/".as_ref()
        };
        let dir = dispatcher::hooks_path(settings)?.map(|dir| base.join(dir));
        let Some(dir) = dir.clone().filter(|dir| dispatcher::is_ours(dir)) else {
            return match dir {
                Some(dir) if dispatcher::Installed::find(settings)?.is_some() => broken(format!(
                    "our dispatchers in {dir} are gone, so no hook runs at all"
                )),
                _ if is_declared => broken(
                    "our hooks are declared in git's config, which git before 2.54 ignores".into(),
                ),
                Some(dir) if dispatcher::Installed::find(GitConfig::Global)?.is_some() => {
                    broken(format!("core.hooksPath is {dir}, which bypasses our hooks"))
                }
                _ => Ok(Coverage::NotInstalled),
            };
        };
        let is_sound = |hook: &&str| {
            is_executable(&dir.join(hook)) && dispatcher::read_ours(&dir.join(hook)).is_some()
        };
        if let Some(hook) = TRIGGERS.into_iter().find(|hook| !is_sound(hook)) {
            return broken(format!(
                "{} is missing, not executable, or another tool's",
                dir.join(hook)
            ));
        }
        (
            dispatcher::read_ours(&dir.join(TRIGGERS[0])),
            format!("dispatchers in {dir}"),
        )
    };
    let outdated = |lack| {
        Ok(Coverage::Outdated {
            lack,
            remedy: reinstall.clone(),
        })
    };
    let is_in_state = dispatcher::Installed::find(settings)?
        .is_some_and(|installed| installed.is_in_state_folder());
    let is_current = code
        .as_ref()
        .is_some_and(|code| code.contains(script::GIT_PID));
    match code.as_deref().and_then(script::program_in) {
        Some(program) if !is_executable(program.as_ref()) => {
            broken(format!("the hooks run {program}, which is gone"))
        }
        Some(_) if is_in_state => outdated(compat::hooks::SHORTCOMING_IN_STATE),
        Some(_) if !is_current => outdated(compat::hooks::SHORTCOMING_OF_1_0),
        Some(_) => Ok(Coverage::Covered(means)),
        None => compat::hooks::shortcoming_of_0_5().map_or_else(broken, outdated),
    }
}
