//! One file for each command. The doc comment of its `Args` is its help.

mod context;
mod drain;
mod forget;
mod hook;
mod init;
mod log;
mod once;
mod providers;
mod retry;
mod search;
mod status;
mod sync;

use std::process::ExitCode;

use anyhow::Result;
use context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Args),
    Sync(sync::Args),
    Log(log::Args),
    Init(init::Args),
    Drain(drain::Args),
    Once(once::Args),
    Retry(retry::Args),
    Forget(forget::Args),
    Providers(providers::Args),
    Search(search::Args),
    Hook(hook::Args),
    #[command(name = crate::mcp::supervisor::COMMAND, hide = true)]
    Supervise,
}

impl Default for Command {
    fn default() -> Self {
        Command::Status(status::Args::default())
    }
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(args),
        Command::Sync(args) => sync::run(args),
        Command::Log(args) => log::run(args),
        Command::Init(args) => init::run(args),
        Command::Drain(args) => drain::run(args),
        Command::Once(args) => once::run(args),
        Command::Retry(args) => retry::run(args),
        Command::Forget(args) => forget::run(args),
        Command::Providers(args) => providers::run(args),
        Command::Search(args) => search::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Supervise => crate::mcp::supervisor::run().map(|()| ExitCode::SUCCESS),
    }
}

fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
