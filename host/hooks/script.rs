//! The shell code that git runs. It starts no process that it can do without.

use anyhow::Result;

use super::{TRIGGERS, per_ref};
use crate::error::shell_quote;
use crate::{locations, program};

/// The line that tells our scripts from other people's. 0.5 wrote the same line.
pub const SIGNATURE: &str = "# codeindex-sync dispatcher";
const PROGRAM_IS: &str = "program=";
/// Tells the program which process ran the hook. The hooks that 1.0.0 wrote lack it.
pub const GIT_PID: &str = r#"--git-pid "$PPID""#;

/// Shell code that ends `post-index-change` early when git passes 0, which means that only its index
/// changed, as in `git add`. `git sparse-checkout` passes 0 too, so a sparse checkout goes on.
const UNLESS_ONLY_THE_INDEX_CHANGED: &str = r#"sparse="${GIT_DIR:-.git}/info/sparse-checkout"; [ "$1" = 1 ] || [ -f "$sparse" ] || [ -f "$sparse.lock" ] || return 0"#;

/// Git LFS cannot add these to a repository while `core.hooksPath` hides its hooks folder.
const LFS_HOOKS: [&str; 4] = ["pre-push", "post-checkout", "post-commit", "post-merge"];

const USES_LFS: &str = r#"{ [ -d "$common/lfs" ] || { [ -f .gitattributes ] && grep -qs filter=lfs .gitattributes; }; } &&
    git config filter.lfs.clean >/dev/null"#;
/// Shell code that puts LFS's hooks in the repository's own folder, where they outlast `uninstall`.
const INSTALL_LFS_HOOKS: &str =
    r#"git -c core.hooksPath="$common/hooks" lfs update </dev/null >/dev/null 2>&1"#;

/// What `receive.denyCurrentBranch=updateInstead` does when there is no hook to do it.
const UPDATE_INSTEAD: &str = r#"cd "$GIT_WORK_TREE" || exit
base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
git update-index -q --ignore-submodules --refresh
if ! git diff-files --quiet --ignore-submodules || ! git diff-index --quiet --cached --ignore-submodules "$base" --; then
    echo 'Working directory has uncommitted changes' >&2
    exit 1
fi
exec git read-tree -u -m "$1"
"#;

/// Defines the function `notify`, which takes the hook's arguments, prints nothing and succeeds.
pub fn notify(hook: &str) -> Result<String> {
    let mut steps = Vec::new();
    if hook == "post-index-change" {
        steps.push(UNLESS_ONLY_THE_INDEX_CHANGED.into());
    }
    // A GUI client runs hooks without a login shell, so our variables may be unset there.
    for (name, path) in locations::variables_for_hooks()? {
        steps.push(format!(
            r#"[ -n "${name}" ] || export {name}={}"#,
            shell_quote(path)
        ));
    }
    steps.push(format!(
        "{PROGRAM_IS}{} ",
        shell_quote(program::stable_path()?)
    ));
    steps.push(format!(r#"[ -x "$program" ] || program={}"#, program::NAME));
    steps.push(format!(
        r#"{{ "$program" hook --drain {GIT_PID} {hook} "$@"; }} </dev/null >/dev/null 2>&1"#
    ));
    Ok(format!("notify() {{ {}; return 0; }}", steps.join("; ")))
}

/// The program that a `notify` in this text runs. None in 0.5's scripts, which look it up on PATH.
pub fn program_in(text: &str) -> Option<String> {
    shlex::Shlex::new(text.split_once(PROGRAM_IS)?.1).next()
}

/// The dispatcher script for `hook`. It runs the first hook of that name in the `displaced` folders
/// or, with `or_repo_hooks`, in the repository's own hooks folder.
pub fn dispatcher(hook: &str, displaced: &[String], or_repo_hooks: bool) -> Result<String> {
    let mut folders: Vec<_> = displaced.iter().map(shell_quote).collect();
    let mut script = format!(
        "#!/bin/sh\n{SIGNATURE}\n# Runs the hook that it stands in for. Written by codeindex-sync.\n"
    );
    if or_repo_hooks {
        script += r#"if [ -z "$GIT_DIR" ] && [ -d .git ]; then common=.git; else common=$(git rev-parse --git-common-dir 2>/dev/null); fi"#;
        script += "\n";
        folders.push(r#""${common:-/dev/null}/hooks""#.into());
    }
    let folders = folders.join(" ");
    if hook == "pre-receive" {
        script.extend(per_ref::HOOKS.map(|hook| wake_dormant(hook, &folders)));
    }
    script += &format!("theirs() {{\nfor folder in {folders}; do\n");
    script += &format!(
        "    if [ -f \"$folder/{hook}\" ] && [ -x \"$folder/{hook}\" ]; then \"$folder/{hook}\" \"$@\"; return; fi\ndone\n"
    );
    if or_repo_hooks && LFS_HOOKS.contains(&hook) {
        // A failure of LFS matters only in `pre-push`, where the push would lack its LFS objects.
        let quietly = if hook == "pre-push" {
            ""
        } else {
            " 2>/dev/null || :"
        };
        script += &format!(
            "if {USES_LFS}; then\n    {INSTALL_LFS_HOOKS}\n    git lfs {hook} \"$@\"{quietly}\nfi\n"
        );
    } else if hook == "push-to-checkout" {
        script += UPDATE_INSTEAD;
    }
    script += "}\ntheirs \"$@\"\n";
    if TRIGGERS.contains(&hook) {
        script += &format!(
            "status=$?\n{}\nnotify \"$@\"\nexit $status\n",
            notify(hook)?
        );
    }
    Ok(script)
}

/// Shell code for `pre-receive` that activates a dormant dispatcher if the repository has that hook,
/// and refuses the push if it cannot. We never hear of a repository that only receives pushes, and
/// its hooks may enforce policy.
fn wake_dormant(hook: &str, folders: &str) -> String {
    let dormant = per_ref::dormant_name(hook);
    format!(
        r#"for folder in {folders}; do
    if [ -x "$folder/{hook}" ] && [ ! -e "${{0%/*}}/{hook}" ]; then
        ln -s {dormant} "${{0%/*}}/{hook}" || [ -e "${{0%/*}}/{hook}" ] || exit
    fi
done
"#
    )
}
