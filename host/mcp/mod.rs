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
