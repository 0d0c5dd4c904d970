//! codeindex-sync keeps code indexes in step with git.
//!
//! This file lists the modules in layers, from the top. A module may import only the modules that
//! are declared after it, which `tests/structure.rs` checks. `docs/architecture.md` follows a
//! commit and a search through the modules.

// The front ends: the command line, the language server and the MCP server. They call an operation
// and format its report.
mod cli;
mod lsp;
mod serve;

// The operations, one for each command. An operation takes a request and returns a report.
mod ops;

// The features that the operations use.
mod search;
mod history;
mod agents;
mod hooks;
mod scheduler;
mod kit;

// Queueing and running indexing jobs, and opening indexes.
mod worker;
mod view;
mod app;
mod compat;
mod queue;

// Running plugins, and the servers that they drive.
mod provider;
mod sandbox;
mod mcp;

// Tracking which files have changed since an index was built.
mod track;

// The config, the state folder, a project's files, git and the log.
mod config;
mod state;
mod workspace;
mod gap;
mod checkout;
mod git;
mod log;

// Plain data and small helpers.
mod model;
mod language_table;
mod built_in;
mod events;
mod parallel;
mod clock;
mod net;
mod checksum;
mod program;
mod locations;
mod paths;
mod formatting;
mod error;

#[cfg(test)]
mod testing;

// Only the entry point is exported, so that the crate has no other public API to keep stable.
pub use cli::run;
