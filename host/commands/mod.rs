//! One file for each command. The doc comment of its `Args` is its help.

mod claim;
mod cleanup;
mod completion;
mod context;
mod doctor;
mod drain;
mod extensions;
mod forget;
mod hook;
mod init;
mod install;
mod install_repo;
mod list;
mod list_all;
mod log;
mod once;
mod plugin;
mod probe;
mod providers;
mod remove;
mod retry;
mod schedule;
mod search;
mod serve;
mod status;
mod sync;
mod unclaim;
mod uninstall;
mod uninstall_repo;
mod unlock;
mod unschedule;
mod verify;
mod worktrees;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
#[command(defer = true)]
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
    Install(install::Args),
    Uninstall(uninstall::Args),
    InstallRepo(install_repo::Args),
    UninstallRepo(uninstall_repo::Args),
    Schedule(schedule::Args),
    Unschedule(unschedule::Args),
    List(list::Args),
    Verify(verify::Args),
    Cleanup(cleanup::Args),
    Remove(remove::Args),
    Claim(claim::Args),
    Unclaim(unclaim::Args),
    Worktrees(worktrees::Args),
    Unlock(unlock::Args),
    Completion(completion::Args),
    Extensions(extensions::Args),
    Doctor(doctor::Args),
    Plugin(plugin::Args),
    Serve(serve::Args),
    Hook(hook::Args),
    #[command(name = crate::mcp::supervisor::COMMAND, hide = true)]
    Supervise,
}

impl Default for Command {
    fn default() -> Self {
        Command::Status(status::Args::default())
    }
}

pub fn run(command: Command, definition: fn() -> clap::Command) -> Result<ExitCode> {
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
        Command::Install(args) => install::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        Command::InstallRepo(args) => install_repo::run(args),
        Command::UninstallRepo(args) => uninstall_repo::run(args),
        Command::Schedule(args) => schedule::run(args),
        Command::Unschedule(args) => unschedule::run(args),
        Command::List(args) => list::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Cleanup(args) => cleanup::run(args),
        Command::Remove(args) => remove::run(args),
        Command::Claim(args) => claim::run(args),
        Command::Unclaim(args) => unclaim::run(args),
        Command::Worktrees(args) => worktrees::run(args),
        Command::Unlock(args) => unlock::run(args),
        Command::Completion(args) => completion::run(args, &definition()),
        Command::Extensions(args) => extensions::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Plugin(args) => plugin::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Supervise => crate::mcp::supervisor::run().map(|()| ExitCode::SUCCESS),
    }
}

fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
