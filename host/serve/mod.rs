//! Our own MCP server, which gives an agent `search`, `status` and `sync`.

mod excerpt;
mod tools;

use std::sync::Arc;

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

use crate::error;
pub use tools::Tools;
use tools::{ProjectArguments, SearchArguments, SyncArguments};

struct Server(Arc<Tools>);

#[tool_router]
impl Server {
    /// Search the project's code by regex. It sees edits at once, and prints path:line:text.
    #[tool(annotations(read_only_hint = true))]
    async fn search(&self, Parameters(arguments): Parameters<SearchArguments>) -> Result<String, String> {
        self.answer(|tools| tools.search(arguments)).await
    }

    /// Show whether each index of the project is fresh, stale, running or failed.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self, Parameters(arguments): Parameters<ProjectArguments>) -> Result<String, String> {
        self.answer(|tools| tools.status(arguments)).await
    }

    /// Bring the project's indexes up to date. The default search does not need this.
    #[tool]
    async fn sync(&self, Parameters(arguments): Parameters<SyncArguments>) -> Result<String, String> {
        self.answer(|tools| tools.sync(arguments)).await
    }
}

#[tool_handler(name = "codeindex-sync")]
impl ServerHandler for Server {}

impl Server {
    async fn answer(&self, work: impl FnOnce(&Tools) -> Result<String> + Send + 'static) -> Result<String, String> {
        let tools = self.0.clone();
        let answer = tokio::task::spawn_blocking(move || work(&tools)).await.map_err(|error| error.to_string())?;
        answer.map_err(|failure| crate::log::clean(&error::with_remedy(&failure)))
    }
}

/// Until the client closes stdin.
pub fn run(tools: Tools) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        Ok(Server(Arc::new(tools)).serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?)
    });
    // A job that is still running is in the queue, and the next drain takes it up.
    runtime.shutdown_background();
    served
}
