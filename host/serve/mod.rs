//! Our own MCP server, which gives an agent `search`, `find`, `history`, `status` and `sync`, and
//! the tools that providers offer.
//!
//! This file handles the protocol, and runs each call on a blocking thread. `own_tools` and
//! `provider_tools` do the work of a call.

mod access;
mod arguments;
mod call_events;
mod context;
mod excerpt;
mod history_tool;
mod location;
mod own_tools;
mod provider_tools;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use camino::Utf8Path;
use rmcp::handler::server::common::reject_cursor;
use rmcp::handler::server::tool::{IntoCallToolResult, ToolCallContext};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, tool, tool_router};

use crate::mcp::pool::SessionPool;
use crate::workspace::{self, Workspace};
use crate::{error, formatting, log, paths, program};
pub use access::AccessPolicy;
use arguments::{FindArguments, HistoryArguments, SearchArguments, StatusArguments, SyncArguments};
use call_events::CallEvents;
pub use context::ToolContext;

/// How often a running call reports progress. Clients time out a request that shows no progress for
/// about a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// The text that tells an agent how to use the tools. A client gets it when it connects.
const INSTRUCTIONS: &str = "\
Answers about this git checkout, quicker than grep and shorter than reading files. search, ask, find, definition, \
references, calls and outline see every saved edit at once, so they need no sync. They never cover files that git ignores.

- You know the behaviour but not the names: ask.
- You know a name, or a PATH:LINE:COLUMN: definition (with body to read it), references for its uses, and calls for \
who calls it.
- You know exact text, or need every match: search.
- You know roughly a file's name: find. Before reading a long file: outline.
- After editing, or to review a commit: impact. To learn why code is as it is: history. For another commit, pass rev.

Results start path:line:, or line: under a heading such as #1 path; a later #1 is that file again. Read the closing lines in [brackets]: they name whatever may hold more results, such as \
files in a language that is not parsed, and the search that shows those. Run it before you take a name for unused. A \
list that was cut gives its total and a cursor; repeat the call with that cursor for more. In a large project the \
first ask or definition may only say how far indexing has come; search and find work meanwhile.";

/// Returns `INSTRUCTIONS`. Outside a checkout, they end with what the folder holds.
fn instructions(start_dir: &Utf8Path) -> String {
    if workspace::find_checkout(start_dir).is_some() {
        return INSTRUCTIONS.into();
    }
    let found = match Workspace::find(start_dir) {
        Ok(found) => found,
        Err(failure) => {
            let reason = log::clean(&failure.to_string());
            return format!(
                "{INSTRUCTIONS}\n\n{reason}, so each call must name a repository in project."
            );
        }
    };
    if found.checkouts.is_empty() {
        return format!(
            "{INSTRUCTIONS}\n\nThis folder holds no repository yet, so only search answers. A new clone is seen at once."
        );
    }

    let mut folders = Vec::new();
    for checkout in &found.checkouts {
        folders.push(log::clean(
            paths::relative_to(&checkout.top, start_dir).as_str(),
        ));
    }
    format!(
        "{INSTRUCTIONS}\n\nThis folder is no checkout. Each call covers all the repositories in it, which status lists: {}.",
        formatting::abbreviate_list(&folders)
    )
}

/// Serves on stdio until the client closes stdin.
pub fn run(mut context: ToolContext) -> Result<()> {
    // The providers that `loader` creates keep their MCP sessions open in this pool between calls.
    let pool = Arc::new(SessionPool::default());
    context.loader = Arc::new(context.loader.with_pool(pool.clone()));

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(serve_on_stdio(Server { context }));

    // Exit without waiting for running jobs. A job stays in the queue until it is done, so an
    // interrupted job is run again later.
    runtime.shutdown_background();
    pool.close();
    result
}

async fn serve_on_stdio(server: Server) -> Result<()> {
    let service = server.serve(rmcp::transport::stdio()).await?;
    service.waiting().await?;
    Ok(())
}

/// Handles the requests of the MCP client.
struct Server {
    context: ToolContext,
}

// Our own tools. Each method's name and doc comment are the name and description that agents see.
#[tool_router]
impl Server {
    /// Find every line that matches a regex. Use it in place of grep, for exact text such as a message or a key.
    #[tool(annotations(read_only_hint = true))]
    async fn search(
        &self,
        Parameters(arguments): Parameters<SearchArguments>,
        request: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.run_blocking(request, |context| own_tools::search(context, arguments))
            .await
    }

    /// Find files by a fuzzy name, best first. Use it in place of listing folders.
    #[tool(annotations(read_only_hint = true))]
    async fn find(
        &self,
        Parameters(arguments): Parameters<FindArguments>,
        request: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.run_blocking(request, |context| own_tools::find(context, arguments))
            .await
    }

    /// List the commits that changed a definition, newest first, with the first release of each. It follows moves and renames.
    #[tool(annotations(read_only_hint = true))]
    async fn history(
        &self,
        Parameters(arguments): Parameters<HistoryArguments>,
        request: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.run_blocking(request, |context| history_tool::history(context, arguments))
            .await
    }

    /// Show whether each index of the project is fresh, stale, running or failed.
    #[tool(annotations(read_only_hint = true))]
    async fn status(
        &self,
        Parameters(arguments): Parameters<StatusArguments>,
        request: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.run_blocking(request, |context| own_tools::status(context, arguments))
            .await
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
        request: RequestContext<RoleServer>,
    ) -> Result<String, String> {
        self.run_blocking(request, |context| own_tools::sync(context, arguments))
            .await
    }
}

impl Server {
    /// Runs `work` on a blocking thread, and meanwhile reports progress and watches for the client
    /// to cancel the request. An error is returned as the message for the agent.
    async fn run_blocking<T: Send + 'static>(
        &self,
        request: RequestContext<RoleServer>,
        work: impl FnOnce(&ToolContext) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let server_events = self.context.loader.events.clone();
        let events = CallEvents::new(server_events, self.context.indexing_timeout);
        let context = self.context.with_events(events.clone());
        let task = tokio::task::spawn_blocking(move || work(&context));

        let join_result = tokio::select! {
            join_result = task => join_result,
            // This branch only keeps `report_progress` running. That function never returns, so
            // the `match` needs no arms.
            never = report_progress(&request, &events) => match never {},
            () = request.ct.cancelled() => {
                events.cancel();
                return Err("the call was cancelled".into());
            }
        };

        match join_result {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(failure)) => {
                let full_message = error::format_with_remedy(&failure);
                let one_line_message = log::clean(&full_message);
                Err(one_line_message)
            }
            Err(join_error) => Err(join_error.to_string()),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(program::NAME, program::VERSION))
            .with_instructions(instructions(&self.context.access.start_dir))
    }

    /// Lists every tool, on one page. Most clients ask only once, but the list is built for each
    /// request, since the config may be edited while the server runs.
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(page.as_ref())?;
        let supports_cache_hints = request
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);

        let tools = self
            .run_blocking(request, |context| Ok(declare_all_tools(context)))
            .await
            .map_err(|message| ErrorData::internal_error(message, None))?;

        let mut result = ListToolsResult::with_all_items(tools);
        if supports_cache_hints {
            // These protocol versions require both hints. The list depends on this user's config,
            // which may change at any time, so a client must neither reuse nor share the list.
            result.ttl_ms = Some(0);
            result.cache_scope = Some(CacheScope::Private);
        }
        Ok(result)
    }

    /// Runs one of our own tools, or else the provider's tool of that name.
    async fn call_tool(
        &self,
        mut params: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let router = Self::tool_router();
        if !router.has_route(&params.name) {
            return call_provider_tool(ToolCallContext::new(self, params, request)).await;
        }

        if let Some(call_arguments) = &mut params.arguments {
            arguments::remove_empty_optional_arguments(call_arguments, is_required_by_own_tools);
        }
        router
            .call(ToolCallContext::new(self, params, request))
            .await
    }
}

/// Returns whether any of our own tools requires the argument.
fn is_required_by_own_tools(argument_name: &str) -> bool {
    matches!(argument_name, "pattern" | "name")
}

/// Returns the declarations of our own tools and the providers' tools, sorted by name.
fn declare_all_tools(context: &ToolContext) -> Vec<Tool> {
    let provider_declarations = provider_tools::declare_all(context);
    let has_open_world_provider = context.has_open_world_provider();

    let mut tools = Server::tool_router().list_all();
    for tool in &mut tools {
        arguments::simplify_derived_schema(Arc::make_mut(&mut tool.input_schema));

        // MCP calls a tool "open world" if it can reach a host or a server. Our own tools can do
        // that only through a provider, which `search` may query and `sync` may run.
        let may_run_any_provider = tool.name == "search" || tool.name == "sync";
        let annotations = tool.annotations.get_or_insert_default();
        annotations.open_world_hint = Some(may_run_any_provider && has_open_world_provider);
    }

    tools.extend(provider_declarations);
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools
}

/// Runs a provider's tool. An unknown name is a protocol error, while any other failure is a tool
/// result that the agent can read.
async fn call_provider_tool(
    call: ToolCallContext<'_, Server>,
) -> Result<CallToolResponse, ErrorData> {
    let server = call.service;
    let name = call.name().to_owned();
    let arguments = call.arguments.unwrap_or_default();

    let result = server
        .run_blocking(call.request_context, move |context| {
            provider_tools::call_tool(context, &name, arguments)
        })
        .await;
    // `into_call_tool_result` turns an `Err` into a result that has `isError` set.
    let tool_result: Result<CallToolResult, String> = match result {
        Ok(Some(reply)) => Ok(reply),
        Ok(None) => return Err(ErrorData::invalid_params("tool not found", None)),
        Err(message) => Err(message),
    };
    tool_result.into_call_tool_result()
}

/// Sends the call's latest status to the client every `PROGRESS_INTERVAL`, if the client asked for
/// progress. Never returns.
async fn report_progress(request: &RequestContext<RoleServer>, events: &CallEvents) -> Infallible {
    let Some(token) = request.meta.get_progress_token() else {
        return std::future::pending().await;
    };

    let started_at = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;

        // The progress value must only grow, and one call may run several jobs. So the value is
        // the elapsed time, and not a job's percentage.
        let elapsed_seconds = started_at.elapsed().as_secs_f64();
        let mut progress = ProgressNotificationParam::new(token.clone(), elapsed_seconds);
        progress.message = events.latest_status();
        // An error can be ignored: if the client has gone, the server ends when stdin closes.
        let _ = request.peer.notify_progress(progress).await;
    }
}
