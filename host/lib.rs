//! codeindex-sync keeps code indexes in step with git.
//!
//! This file is the map of the program. A module may use only those that are declared after it, and
//! `tests/structure.rs` holds us to that. `docs/architecture.md` follows a commit and a search through
//! the modules, and has a glossary.

// The front ends. They only translate to and from an operation.
mod cli;
mod serve;

// What each command does: a request in, a report out.
mod ops;

// The features that operations are made of.
mod search;
mod hooks;
mod scheduler;
mod kit;

// Getting jobs done.
mod worker;
mod view;
mod app;
mod compat;
mod queue;

// Running plugins, and the servers that they drive.
mod provider;
mod sandbox;
mod mcp;

// What has changed since an index was built.
mod track;

// Files, git and the log.
mod config;
mod state;
mod gap;
mod checkout;
mod git;
mod log;

// Plain data and small helpers.
mod model;
mod built_in;
mod events;
mod clock;
mod polling;
mod net;
mod checksum;
mod program;
mod places;
mod paths;
mod words;
mod error;

#[cfg(test)]
mod testing;

// Nothing else is exported, so nothing else becomes a promise to other crates.
pub use cli::run;
