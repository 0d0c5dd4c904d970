//! The `hook` command, which our git hooks run to queue the current checkout.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::git::GitProcess;
use crate::locations::Locations;
use crate::ops::hook::{self, HookRequest};

/// Queue the current repository; git hooks call this
#[derive(clap::Args)]
pub struct Args {
    /// Also start a drain in the background
    #[arg(long)]
    drain: bool,

    /// The id of the git process that runs the hook
    #[arg(long, hide = true)]
    git_pid: Option<i32>,

    /// The hook's name, then git's arguments to it
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "NAME"
    )]
    name_and_arguments: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let locations = Locations::from_environment()?;
    let request = HookRequest {
        name_and_arguments: &args.name_and_arguments,
        git: args.git_pid.map(GitProcess),
        starts_drain: args.drain,
    };
    hook::run(&locations, request)?;
    Ok(ExitCode::SUCCESS)
}
