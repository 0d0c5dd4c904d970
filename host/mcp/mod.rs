//! Our MCP client. It starts a server or connects to one, frames messages, negotiates the revision and
//! logs. The plugin decides what to call, and what replies mean.

mod failure;
mod http;
mod incoming;
pub mod launch;
mod listener;
pub mod pool;
pub mod probe;
mod process;
mod right_of_way;
mod server;
mod session;
mod stdio;
pub mod supervisor;
pub mod tool_list;
mod transport;

pub use failure::{Busy, Failure};
pub use process::Ending;
pub use right_of_way::Claim;
pub use server::Server;
pub use session::Session;
