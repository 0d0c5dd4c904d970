//! codeindex-sync keeps code indexes in step with git. `docs/architecture.md` explains the design.

mod app;
mod built_in;
mod checkout;
mod checksum;
mod cli;
mod clock;
mod commands;
mod compat;
mod config;
mod error;
mod events;
mod git;
mod hooks;
mod kit;
mod log;
mod mcp;
mod model;
mod net;
mod paths;
mod places;
mod polling;
mod program;
mod progress_bar;
mod provider;
mod queue;
mod sandbox;
mod scheduler;
mod search;
mod serve;
mod state;
mod track;
mod ui;
mod words;
mod worker;

pub use cli::run;
