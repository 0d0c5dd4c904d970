//! Our own MCP server, which gives an agent `search`, `status` and `sync`.

mod arguments;
mod excerpt;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};

use crate::error;
use arguments::{SearchArguments, StatusArguments, SyncArguments};
pub use tools::Tools;

/// Clients give up on a request that shows no progress for a minute or so.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

type Call = RequestContext<RoleServer>;

struct Server(Arc<Tools>);

#[tool_router]
impl Server {
    /// Search the project's code by regex. It sees edits at once, and prints path:line:text.
    #[tool(annotations(read_only_hint = true))]
    async fn search(&self, Parameters(arguments): Parameters<SearchArguments>, call: Call) -> Result<String, String> {
        self.answer(call, |tools| tools.search(arguments)).await
    }

    /// Show whether each index of the project is fresh, stale, running or failed.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self, Parameters(arguments): Parameters<StatusArguments>, call: Call) -> Result<String, String> {
        self.answer(call, |tools| tools.status(arguments)).await
    }

    /// Bring the project's indexes up to date. The default search does not need this.
    #[tool(annotations(read_only_hint = false, destructive_hint = false, idempotent_hint = true))]
    async fn sync(&self, Parameters(arguments): Parameters<SyncArguments>, call: Call) -> Result<String, String> {
        self.answer(call, |tools| tools.sync(arguments)).await
    }
}

#[tool_handler(name = "codeindex-sync")]
impl ServerHandler for Server {}

impl Server {
    async fn answer(
        &self,
        call: Call,
        work: impl FnOnce(&Tools) -> Result<String> + Send + 'static,
    ) -> Result<String, String> {
        let tools = self.0.clone();
        let answer = tokio::select! {
            answer = tokio::task::spawn_blocking(move || work(&tools)) => answer.map_err(|error| error.to_string())?,
            never = report_progress(call) => match never {},
        };
        answer.map_err(|failure| crate::log::clean(&error::with_remedy(&failure)))
    }
}

/// Tells a client that asked for progress how many seconds we have been at work.
async fn report_progress(call: Call) -> std::convert::Infallible {
    let Some(token) = call.meta.get_progress_token() else { return std::future::pending().await };
    let began = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let progress = ProgressNotificationParam::new(token.clone(), began.elapsed().as_secs_f64());
        // A client that has gone is noticed when its stdin closes.
        let _ = call.peer.notify_progress(progress).await;
    }
}

/// Serves on stdio until the client closes stdin.
pub fn run(tools: Tools) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        Ok(Server(Arc::new(tools)).serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?)
    });
    // A job that is still running is in the queue, and the next drain takes it up.
    runtime.shutdown_background();
    served
}
