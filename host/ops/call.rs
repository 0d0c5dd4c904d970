//! Calls a provider's tool. If the provider is *cheap to update*, which means that it uses no
//! network host or MCP server, its index is brought up to date first. Otherwise the answer gets a
//! [`Gap`] (a report of files that the answer does not cover) that says how far behind it is.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Area;
use super::covered_projects::CallScope;
use super::place::split_position;
use super::tool_caller::ToolCaller;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::gap::Gap;
use crate::sandbox::{Arguments, Tool, ToolAnswer};

/// How many times a call is repeated because files changed while the tool read them.
pub(super) const MAX_RETRIES: usize = 2;

/// The argument by which a caller names a commit or a change. The host handles it, and the tool
/// never sees it.
pub const REVISION_ARGUMENT: &str = "rev";

/// One call of a tool.
pub struct CallRequest<'a> {
    pub provider: &'a str,
    pub tool: &'a Tool,
    pub arguments: Arguments,
    /// The paths that the arguments ask about, relative to the area's root. Empty for all of it.
    pub paths: &'a [String],
}

/// Calls the tool on the projects of `area`. The arguments are checked against the
/// tool's schema before any job or plugin runs. If files change while the tool reads them, the call
/// may be repeated.
pub fn run(app: &App, area: &Area, mut request: CallRequest) -> Result<ToolAnswer> {
    let entry = app.config.require_provider(request.provider)?;
    let mut revision = None;
    if takes_revision(entry, request.tool) {
        revision = match request.arguments.shift_remove(REVISION_ARGUMENT) {
            None | Some(Value::Null) => None,
            Some(Value::String(revision)) => Some(revision),
            Some(_) => bail!("`{REVISION_ARGUMENT}` must be a string, such as \"HEAD~1\""),
        };
    }
    request.tool.check_arguments(&request.arguments)?;

    let scope = CallScope {
        area,
        paths: request.paths,
        resolves_names: resolves_names(&request.tool.name, &request.arguments),
        revision: revision.as_deref(),
        is_about_change: request.tool.compares,
    };

    let mut retries_left = MAX_RETRIES;
    loop {
        let mut caller = ToolCaller::open(app, entry, &scope, scope.refresh_policy())?;
        let answer = caller.call(request.tool, &request.arguments)?;

        let saw_concurrent_change = answer.gaps.iter().any(Gap::is_from_concurrent_change);
        // A call that reaches a network host or an MCP server may have side effects there.
        let is_safe_to_repeat = caller.provider().is_cheap_to_update();
        let can_retry = retries_left > 0 && is_safe_to_repeat;
        if !saw_concurrent_change || !can_retry {
            return Ok(answer);
        }
        retries_left -= 1;
    }
}

/// Returns whether the host accepts `REVISION_ARGUMENT` for this tool.
pub fn takes_revision(entry: &ProviderEntry, tool: &Tool) -> bool {
    tool.compares || entry.has_built_in_tools()
}

/// Returns whether a call of a built-in tool follows names from one file into others, which may be outside
/// the paths that it asks about.
pub fn resolves_names(tool_name: &str, arguments: &Arguments) -> bool {
    match tool_name {
        "ask" | "outline" => false,
        "definition" => {
            let name = arguments.get("name").and_then(Value::as_str);
            let is_position = name.and_then(split_position).is_some();
            is_position || arguments.get("implementations") == Some(&Value::Bool(true))
        }
        _ => true,
    }
}
