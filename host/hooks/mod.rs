//! Getting git to call us: by hooks declared in its config, or on older git by a folder of
//! dispatchers that run the hooks they displace.

pub mod coverage;
pub mod declared;
pub mod dispatcher;
pub mod installation;
pub mod per_ref;
mod script;

/// The hooks after which the working tree may have changed.
pub const TRIGGERS: [&str; 6] = [
    "post-commit",
    "post-checkout",
    "post-merge",
    "post-rewrite",
    "post-applypatch",
    "post-index-change",
];

const HOOKS_PATH: &str = "core.hooksPath";
