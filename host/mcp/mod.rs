//! The MCP client. It starts a server or connects to one, frames messages, negotiates the protocol
//! revision and logs what the server sends. The plugin decides which tools to call, and what their
//! replies mean.
//!
//! - A `Server` holds the settings for starting or reaching a provider's server.
//! - A `Session` negotiates the revision and calls tools, over a `Transport`.
//! - A `Transport` is a `StdioConnection` to a server's process, or an `HttpConnection` that speaks
//!   Streamable HTTP.
//! - A `supervisor` is a small process that starts one such server process, and later stops it.
//! - Under `serve`, the `pool` keeps sessions open between calls.
//!
//! MCP revisions up to 2025-11-25 begin with a handshake, the `initialize` request. Revision
//! 2026-07-28 has none, and is called the no-handshake revision in this module.

mod error;
mod http;
mod incoming;
mod job_priority;
pub mod launch;
pub mod pool;
pub mod probe;
mod process;
mod server;
mod session;
mod stdio;
pub mod supervisor;
pub mod tool_list;
mod tool_reply;
mod transport;

pub use error::{Busy, RequestError};
pub use job_priority::JobPriorityGuard;
pub use process::ShutdownReport;
pub use server::Server;
pub use session::Session;
