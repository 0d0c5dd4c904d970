//! Installs the git hooks that call this program, and checks that they work.
//!
//! There are two ways to install them:
//!
//! - Git 2.54 and later can declare hooks in its config. See `declared`.
//! - For older git, `core.hooksPath` is pointed at a folder of dispatchers. A dispatcher is a
//!   script that runs the hook that git would otherwise have run, and then calls this program. See
//!   `dispatcher`.

pub mod coverage;
pub mod declared;
pub mod dispatcher;
pub mod installation;
pub mod per_ref;
mod script;

/// The hooks that call this program, because the working tree may have changed when git runs them.
pub const TRIGGERS: [&str; 6] = [
    "post-commit",
    "post-checkout",
    "post-merge",
    "post-rewrite",
    "post-applypatch",
    "post-index-change",
];

/// The git config key that names the folder which git takes its hooks from.
const HOOKS_PATH_KEY: &str = "core.hooksPath";
