//! codeindex-sync keeps code indexes in step with git. `docs/architecture.md` is the map.

mod checkout;
mod checksum;
mod cli;
mod commands;
mod config;
mod error;
mod git;
mod hooks;
mod kit;
mod log;
mod mcp;
mod net;
mod pace;
mod places;
mod program;
mod provider;
mod queue;
mod sandbox;
mod scheduler;
mod search;
mod serve;
mod state;
mod ui;
mod worker;

fn main() -> std::process::ExitCode {
    sandbox::spare_address_space();
    cli::run()
}
