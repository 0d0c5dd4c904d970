//! Takes our hooks out of git's global config, and stops the watchers.

use anyhow::Result;

use super::{Steps, watch};
use crate::error::problem;
use crate::git::GitConfig;
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};
use crate::state::State;

pub enum Step {
    StoppedWatchers(usize),
    RemovedDeclaredHooks,
    RestoredHooksPath,
}

/// There is no step if nothing was installed.
pub fn run(state: &State, on_step: impl FnMut(&Step)) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        done.extend(declared::uninstall(GitConfig::Global)?.then_some(Step::RemovedDeclaredHooks));
        done.extend(
            Some(watch::stop(state, None)?.len())
                .filter(|count| *count > 0)
                .map(Step::StoppedWatchers),
        );
        match (
            InstalledDispatchers::find(GitConfig::Global)?,
            dispatcher::hooks_path(GitConfig::Global)?,
        ) {
            (Some(installed), _) => {
                installed.restore_hooks_path(GitConfig::Global)?;
                // 0.5's own `uninstall` left its scripts in place, and a repository may point at them.
                if !installed.is_from_0_5() {
                    installed.delete_files()?;
                }
                done.push(Step::RestoredHooksPath);
                Ok(())
            }
            (None, Some(dir)) if done.is_empty() => Err(problem(
                format!("core.hooksPath is {dir}, which is not ours"),
                "there is nothing to uninstall; to unset it anyway: git config --global --unset core.hooksPath",
            )),
            (None, _) => Ok(()),
        }
    })
}
