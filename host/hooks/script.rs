//! Generates the shell code of the hooks. Git waits for this code, so it starts as few processes as
//! it can.
//!
//! A *dispatcher* is a script that git runs in place of one of the user's hooks, because
//! `core.hooksPath` names the dispatchers' folder. It runs the user's hook itself.

use anyhow::Result;

use super::{TRIGGERS, per_ref};
use crate::error::shell_quote;
use crate::{locations, program};

/// The line that identifies a script as a dispatcher. Version 0.5 wrote the same line.
pub const SIGNATURE: &str = "# codeindex-sync dispatcher";

/// The text that precedes this program's path in a hook.
const PROGRAM_ASSIGNMENT: &str = "program=";

/// The argument that tells this program which git process ran the hook. The hooks that version
/// 1.0.0 wrote do not have it.
pub const GIT_PID_ARGUMENT: &str = r#"--git-pid "$PPID""#;

/// Shell code for `post-index-change` that returns if only git's index changed, as in `git add`.
///
/// `$1` is 1 if the working tree changed too. But `git sparse-checkout` passes 0, so the code never
/// returns in a sparse checkout. During the first such command, only the `.lock` file exists.
const RETURN_IF_ONLY_INDEX_CHANGED: &str = r#"sparse="${GIT_DIR:-.git}/info/sparse-checkout"; [ "$1" = 1 ] || [ -f "$sparse" ] || [ -f "$sparse.lock" ] || return 0"#;

/// Shell code that sets `$common` to the git folder that all of the repository's worktrees share.
const FIND_COMMON_DIR: &str = r#"if [ -z "$GIT_DIR" ] && [ -d .git ]; then common=.git; else common=$(git rev-parse --git-common-dir 2>/dev/null); fi"#;

/// A shell word for the repository's own hooks folder. It needs `FIND_COMMON_DIR` to run first. If
/// `$common` is empty, the path is under `/dev/null`, where no hook can exist.
const REPOSITORY_HOOKS_FOLDER: &str = r#""${common:-/dev/null}/hooks""#;

/// The hooks of Git LFS. LFS cannot install them in a repository while `core.hooksPath` hides the
/// repository's hooks folder, so the dispatchers for these hooks install and run them.
const LFS_HOOKS: [&str; 4] = ["pre-push", "post-checkout", "post-commit", "post-merge"];

/// A shell condition that is true if the repository uses Git LFS.
const USES_LFS: &str = r#"{ [ -d "$common/lfs" ] || { [ -f .gitattributes ] && grep -qs filter=lfs .gitattributes; }; } &&
    git config filter.lfs.clean >/dev/null"#;

/// Shell code that installs LFS's hooks in the repository's own folder, where they stay after
/// `uninstall`.
const INSTALL_LFS_HOOKS: &str =
    r#"git -c core.hooksPath="$common/hooks" lfs update </dev/null >/dev/null 2>&1"#;

/// Shell code that does what git does for `receive.denyCurrentBranch=updateInstead` when there is
/// no `push-to-checkout` hook.
const DEFAULT_PUSH_TO_CHECKOUT: &str = r#"cd "$GIT_WORK_TREE" || exit
base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
git update-index -q --ignore-submodules --refresh
if ! git diff-files --quiet --ignore-submodules || ! git diff-index --quiet --cached --ignore-submodules "$base" --; then
    echo 'Working directory has uncommitted changes' >&2
    exit 1
fi
exec git read-tree -u -m "$1"
"#;

/// Returns shell code that defines the function `notify`, which calls this program. The function
/// takes the hook's arguments, prints nothing, and always succeeds.
pub fn notify_function(hook: &str) -> Result<String> {
    let mut statements: Vec<String> = Vec::new();
    if hook == "post-index-change" {
        statements.push(RETURN_IF_ONLY_INDEX_CHANGED.into());
    }

    // A GUI client runs hooks without a login shell, where this program's variables may be unset.
    // So the hook sets each unset variable to the value that it has at installation.
    for (name, path) in locations::variables_for_hooks()? {
        let quoted_path = shell_quote(path);
        statements.push(format!(
            r#"[ -n "${name}" ] || export {name}={quoted_path}"#
        ));
    }

    // The trailing space ends the path for `parse_program_path`, which would otherwise include the
    // `;`.
    let quoted_program = shell_quote(program::lasting_path()?);
    statements.push(format!("{PROGRAM_ASSIGNMENT}{quoted_program} "));
    // If the program has been moved since installation, the hook looks for it in `PATH`.
    statements.push(format!(r#"[ -x "$program" ] || program={}"#, program::NAME));
    // `--drain` makes the program also start running the queued jobs, in the background.
    statements.push(format!(
        r#"{{ "$program" hook --drain {GIT_PID_ARGUMENT} {hook} "$@"; }} </dev/null >/dev/null 2>&1"#
    ));

    Ok(format!(
        "notify() {{ {}; return 0; }}",
        statements.join("; ")
    ))
}

/// Returns the path of the program that the `notify` function in `hook_code` runs. Returns `None`
/// for the scripts of version 0.5, which look the program up in `PATH`.
pub fn parse_program_path(hook_code: &str) -> Option<String> {
    let (_, after_assignment) = hook_code.split_once(PROGRAM_ASSIGNMENT)?;
    shlex::Shlex::new(after_assignment).next()
}

/// Returns the dispatcher script for `hook`.
///
/// The script runs the first hook of that name in `displaced_folders`, where git looked for hooks
/// before installation. With `runs_repository_hooks`, it falls back on the repository's own hooks
/// folder. If `hook` is one of the `TRIGGERS`, the script then calls this program.
pub fn dispatcher(
    hook: &str,
    displaced_folders: &[String],
    runs_repository_hooks: bool,
) -> Result<String> {
    let mut script = format!(
        "#!/bin/sh\n{SIGNATURE}\n# Runs the hook that it stands in for. Written by codeindex-sync.\n"
    );

    let mut quoted_folders: Vec<String> = displaced_folders.iter().map(shell_quote).collect();
    if runs_repository_hooks {
        script += FIND_COMMON_DIR;
        script += "\n";
        quoted_folders.push(REPOSITORY_HOOKS_FOLDER.into());
    }
    let folder_list = quoted_folders.join(" ");

    // In a push, git runs `pre-receive` before the hooks that it runs once for each ref.
    if hook == "pre-receive" {
        for per_ref_hook in per_ref::HOOKS {
            script += &activate_dormant_dispatcher(per_ref_hook, &folder_list);
        }
    }

    script += &theirs_function(hook, &folder_list, runs_repository_hooks);
    script += "theirs \"$@\"\n";

    // The script's exit status is always the status of the user's hook.
    if TRIGGERS.contains(&hook) {
        script += "status=$?\n";
        script += &notify_function(hook)?;
        script += "\n";
        script += "notify \"$@\"\n";
        script += "exit $status\n";
    }
    Ok(script)
}

/// Returns shell code that defines the function `theirs`, which runs the user's hook. If `folders`
/// have no such hook, the function does what Git LFS or git itself would do without a dispatcher.
fn theirs_function(hook: &str, folders: &str, runs_repository_hooks: bool) -> String {
    let mut code = String::from("theirs() {\n");
    code += &run_first_user_hook(hook, folders);
    if runs_repository_hooks && LFS_HOOKS.contains(&hook) {
        code += &run_lfs_hook(hook);
    } else if hook == "push-to-checkout" {
        code += DEFAULT_PUSH_TO_CHECKOUT;
    }
    code += "}\n";
    code
}

/// Returns shell code that runs the first executable `hook` in `folders`, and then returns from the
/// enclosing shell function.
fn run_first_user_hook(hook: &str, folders: &str) -> String {
    format!(
        r#"for folder in {folders}; do
    if [ -f "$folder/{hook}" ] && [ -x "$folder/{hook}" ]; then "$folder/{hook}" "$@"; return; fi
done
"#
    )
}

/// Returns shell code that installs LFS's hooks and runs `hook`, if the repository uses Git LFS.
fn run_lfs_hook(hook: &str) -> String {
    // A failure of LFS matters only in `pre-push`, where the push would lack its LFS objects.
    let ignore_failure = if hook == "pre-push" {
        ""
    } else {
        " 2>/dev/null || :"
    };
    format!(
        r#"if {USES_LFS}; then
    {INSTALL_LFS_HOOKS}
    git lfs {hook} "$@"{ignore_failure}
fi
"#
    )
}

/// Returns shell code for `pre-receive` that activates the dormant dispatcher for `hook` if one of
/// the `folders` has that hook. The code refuses the push if the activation fails.
///
/// The dispatcher for a per-ref hook slows git down, so it is *dormant* (stored under a name that
/// git does not run) unless the user has that hook. `install` cannot know about the hooks of a
/// repository that only receives pushes, yet they must run, since they may enforce policy.
fn activate_dormant_dispatcher(hook: &str, folders: &str) -> String {
    let dormant = per_ref::dormant_name(hook);
    // `${0%/*}` is the folder that holds the running script. The test after `ln` accepts a link
    // that another push has just created.
    format!(
        r#"for folder in {folders}; do
    if [ -x "$folder/{hook}" ] && [ ! -e "${{0%/*}}/{hook}" ]; then
        ln -s {dormant} "${{0%/*}}/{hook}" || [ -e "${{0%/*}}/{hook}" ] || exit
    fi
done
"#
    )
}
