//! Our own MCP server, which gives an agent `search`, `find`, `status` and `sync`, and the tools that providers offer.

mod arguments;
mod asker;
pub mod clients;
mod excerpt;
mod place;
mod provided;
mod reach;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rmcp::handler::server::common::reject_cursor;
use rmcp::handler::server::tool::{IntoCallToolResult, ToolCallContext};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, tool, tool_router};

use crate::mcp::pool::SessionPool;
use crate::{error, program};
use arguments::{FindArguments, SearchArguments, StatusArguments, SyncArguments};
use asker::Asker;
pub use reach::Reach;
pub use tools::Tools;

/// Clients give up on a request that shows no progress for a minute or so.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

const INSTRUCTIONS: &str = "\
Answers about this git checkout, quicker than grep and shorter than reading files. search, ask, find, definition, \
references and outline see every saved edit at once, so they need no sync. They never cover files that git ignores.

- You know the behaviour but not the names: ask.
- You know a name: definition (with body to read it), and references for its uses.
- You know exact text, or need every match: search.
- You know roughly a file's name: find. Before reading a long file: outline.

Results start path:line:. Read the closing lines in [brackets]: they name whatever may hold more results, such as \
files in a language that is not parsed, and the search that shows those. Run it before you take a name for unused. A \
list that was cut gives its total and a cursor; repeat the call with that cursor for more. In a large project the \
first ask or definition may only say how far indexing has come; search and find work meanwhile.";

type Call = RequestContext<RoleServer>;

struct Server(Tools);

#[tool_router]
impl Server {
    /// Find every line that matches a regex. Use it in place of grep, for exact text such as a message or a key.
    #[tool(annotations(read_only_hint = true))]
    async fn search(
        &self,
        Parameters(arguments): Parameters<SearchArguments>,
        call: Call,
    ) -> Result<String, String> {
        self.answer(call, |tools| tools.search(arguments)).await
    }

    /// Find files by a fuzzy name, best first. Use it in place of listing folders.
    #[tool(annotations(read_only_hint = true))]
    async fn find(
        &self,
        Parameters(arguments): Parameters<FindArguments>,
        call: Call,
    ) -> Result<String, String> {
        self.answer(call, |tools| tools.find(arguments)).await
    }

    /// Show whether each index of the project is fresh, stale, running or failed.
    #[tool(annotations(read_only_hint = true))]
    async fn status(
        &self,
        Parameters(arguments): Parameters<StatusArguments>,
        call: Call,
    ) -> Result<String, String> {
        self.answer(call, |tools| tools.status(arguments)).await
    }

    /// Bring the project's indexes up to date. Needed only when a reply says that one is behind.
    #[tool(annotations(
        read_only_hint = false,
        destructive_hint = false,
        idempotent_hint = true
    ))]
    async fn sync(
        &self,
        Parameters(arguments): Parameters<SyncArguments>,
        call: Call,
    ) -> Result<String, String> {
        self.answer(call, |tools| tools.sync(arguments)).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(program::NAME, program::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    /// The config is read anew each time, since the server outlives edits to it.
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        call: Call,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        let has_cache_hints = call
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        let listed = self
            .answer(call, |tools| {
                Ok((tools.provided(), tools.reaches_outside()))
            })
            .await;
        let (provided, reaches_outside) =
            listed.map_err(|reason| ErrorData::internal_error(reason, None))?;
        let mut tools = Self::tool_router().list_all();
        for tool in &mut tools {
            arguments::tidy(Arc::make_mut(&mut tool.input_schema));
            let asks_providers = matches!(&*tool.name, "search" | "sync");
            tool.annotations.get_or_insert_default().open_world_hint =
                Some(asks_providers && reaches_outside);
        }
        tools.extend(provided);
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        let mut list = ListToolsResult::with_all_items(tools);
        (list.ttl_ms, list.cache_scope) =
            has_cache_hints.then_some((0, CacheScope::Private)).unzip();
        Ok(list)
    }

    /// A call of one of our own tools does not look for those of providers.
    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        call: Call,
    ) -> Result<CallToolResponse, ErrorData> {
        let own = Self::tool_router();
        if !own.has_route(&request.name) {
            return call_provided(ToolCallContext::new(self, request, call)).await;
        }
        if let Some(given) = &mut request.arguments {
            arguments::drop_empty(given, |name| name == "pattern");
        }
        own.call(ToolCallContext::new(self, request, call)).await
    }
}

async fn call_provided(
    context: ToolCallContext<'_, Server>,
) -> Result<CallToolResponse, ErrorData> {
    let (name, arguments) = (
        context.name().to_owned(),
        context.arguments.unwrap_or_default(),
    );
    let answer = context
        .service
        .answer(context.request_context, move |tools| {
            tools.call_provided(&name, arguments)
        });
    answer
        .await
        .transpose()
        .ok_or(ErrorData::invalid_params("tool not found", None))?
        .into_call_tool_result()
}

impl Server {
    async fn answer<T: Send + 'static>(
        &self,
        call: Call,
        work: impl FnOnce(&Tools) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let asker = Asker::new(self.0.loader.events.clone(), self.0.patience);
        let tools = self.0.for_asker(asker.clone());
        let answer = tokio::select! {
            answer = tokio::task::spawn_blocking(move || work(&tools)) => answer.map_err(|error| error.to_string())?,
            never = report_progress(&call, &asker) => match never {},
            () = call.ct.cancelled() => {
                asker.cancel();
                return Err("the call was cancelled".into());
            }
        };
        answer.map_err(|failure| crate::log::clean(&error::format_with_remedy(&failure)))
    }
}

/// Tells a client that asked for progress what the work has last said. The figure is the seconds so far,
/// since it must only grow, and one call may have several jobs.
async fn report_progress(call: &Call, asker: &Asker) -> std::convert::Infallible {
    let Some(token) = call.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let began = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let mut progress =
            ProgressNotificationParam::new(token.clone(), began.elapsed().as_secs_f64());
        progress.message = asker.news();
        // A client that has gone is noticed when its stdin closes.
        let _ = call.peer.notify_progress(progress).await;
    }
}

/// Serves on stdio until the client closes stdin.
pub fn run(mut tools: Tools) -> Result<()> {
    let pool = Arc::new(SessionPool::default());
    tools.loader = tools.loader.with_pool(pool.clone()).into();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        Ok(Server(tools)
            .serve(rmcp::transport::stdio())
            .await?
            .waiting()
            .await
            .map(drop)?)
    });
    // A job that is still running is in the queue, and the next drain takes it up.
    runtime.shutdown_background();
    pool.close();
    served
}
