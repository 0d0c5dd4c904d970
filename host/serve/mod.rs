//! Our own MCP server, which gives an agent `search`, `status` and `sync`, and the tools that providers offer.

mod arguments;
mod excerpt;
mod provided;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::tool::{IntoCallToolResult, ToolCallContext};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProgressNotificationParam};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};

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

#[tool_handler(name = "codeindex-sync", router = self.every_tool())]
impl ServerHandler for Server {
    /// A call of one of our own tools does not look for those of providers.
    async fn call_tool(&self, request: CallToolRequestParams, call: Call) -> Result<CallToolResponse, ErrorData> {
        let (own, context) = (Self::tool_router(), ToolCallContext::new(self, request, call));
        if own.has_route(context.name()) { own.call(context).await } else { call_provided(context).await }
    }
}

async fn call_provided(context: ToolCallContext<'_, Server>) -> Result<CallToolResponse, ErrorData> {
    let (name, arguments) = (context.name().to_owned(), context.arguments.unwrap_or_default());
    let answer = context.service.answer(context.request_context, move |tools| tools.call_provided(&name, arguments));
    answer.await.transpose().ok_or(ErrorData::invalid_params("tool not found", None))?.into_call_tool_result()
}

impl Server {
    /// The config is read anew each time, since the server outlives edits to it.
    fn every_tool(&self) -> ToolRouter<Self> {
        let route = |tool| ToolRoute::new_dyn(tool, |context| Box::pin(call_provided(context)));
        self.0.provided().into_iter().map(route).fold(Self::tool_router(), ToolRouter::with_route)
    }

    async fn answer<T: Send + 'static>(
        &self,
        call: Call,
        work: impl FnOnce(&Tools) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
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
