//! Our MCP client for stdio servers: it starts, frames, negotiates, logs and stops.
//! What to call, and what replies mean, is up to the plugin.

mod connection;
mod incoming;
pub mod launch;
pub mod probe;
mod process;
mod session;
pub mod supervisor;

pub use launch::Server;
pub use process::Ending;
pub use session::{CallError, Session};

/// Oldest first. All but the last begin with `initialize`.
pub const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
