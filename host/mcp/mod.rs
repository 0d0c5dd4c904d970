//! Our MCP client for stdio servers. It starts and stops a server, frames messages, negotiates the
//! revision and logs. The plugin decides what to call, and what replies mean.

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
