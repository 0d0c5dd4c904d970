//! Checks that a server works, and that it has the tools which the provider's entry names.
//!
//! The entry has a *recipe* for each operation, such as `update`: the tool calls that carry it out.

use guest::host::mcp::{CallError, Session};
use guest::host::types::Request;

use crate::recipe::Recipe;
use crate::runner::{PathArgument, RecipeRunner};
use crate::settings::Settings;
use crate::{RecipeError, text};

/// An unlisted tool name is taken for a typo if this many edits turn it into a listed name.
const MAX_TYPO_DISTANCE: usize = 2;

/// Runs the health check, and returns a one-line summary if it passes.
pub fn check_server(request: &Request) -> Result<String, RecipeError> {
    let settings = Settings::parse(&request.settings())?;
    let tools = &settings.tools;
    let mut runner = RecipeRunner::open(request, &settings)?;

    let has_project = request.project().is_some();
    let mut summary = check_reachable(&mut runner, has_project)?.to_owned();

    // A server can work without `tools/list`, so an error here does not fail the check.
    let listed_tools = runner.session.list_tools().unwrap_or_default();
    if listed_tools.is_empty() {
        // There is nothing to compare the entry's tool names with.
        return Ok(summary);
    }

    // `update` is the only required recipe. Its unlisted tools are called, since they may still
    // work. The unlisted tools of the optional recipes are only checked for typos.
    for name in unlisted_tools(&tools.update, &listed_tools) {
        check_unlisted_update_tool(&runner.session, &name, &listed_tools)?;
    }

    for recipe in [&tools.index, &tools.list, &tools.remove, &tools.search] {
        let Some(recipe) = recipe else {
            continue;
        };
        for name in unlisted_tools(recipe, &listed_tools) {
            check_for_typo(&name, &listed_tools)?;
            summary += &format!("; the server does not list the tool {name}");
        }
    }
    Ok(summary)
}

/// Runs the `health` recipe or, if the entry has none, the `status` recipe. Passes without a call
/// if neither can be run. Returns the start of the summary.
fn check_reachable(
    runner: &mut RecipeRunner,
    has_project: bool,
) -> Result<&'static str, RecipeError> {
    let settings = runner.settings;
    let (recipe, path_argument) = match (&settings.tools.health, &settings.tools.status) {
        (Some(health), _) => (health, PathArgument::Omit),
        (None, Some(status)) if has_project => (status, PathArgument::Send),
        // Outside a project there is no path to send, so only a bare tool name is called. Any other
        // recipe may have `${projectPath}` in its arguments.
        (None, Some(status @ Recipe::Tool(_))) => (status, PathArgument::Omit),
        _ => return Ok("the server starts; no health or status tool could be called"),
    };
    // A server that replies that it is busy indexing is still reachable.
    runner.run_ignoring_busy_markers(recipe, path_argument)?;
    Ok("reachable")
}

/// Fails if the server says that it has no tool `name`.
///
/// Some servers leave working tools out of their list, so the tool is called to find out. The call
/// has no project path, so it indexes nothing. A working tool may well refuse such a call, so any
/// other error passes.
fn check_unlisted_update_tool(
    session: &Session,
    name: &str,
    listed_tools: &[String],
) -> Result<(), RecipeError> {
    let error_text = match session.call_tool(name, "{}") {
        Ok(reply) if reply.is_error => reply.text,
        Ok(_) => return Ok(()),
        Err(CallError::Rejected(reason) | CallError::Lost(reason)) => reason,
    };
    if text::says_no_such_tool(&error_text, name) {
        return Err(RecipeError::CallFailed(format!(
            "the server rejects tools.update {name}: {error_text}; it lists {}",
            listed_tools.join(", ")
        )));
    }
    Ok(())
}

/// Fails if the unlisted tool `name` looks like a misspelling of one of the `listed_tools`.
fn check_for_typo(name: &str, listed_tools: &[String]) -> Result<(), RecipeError> {
    for listed in listed_tools {
        if strsim::damerau_levenshtein(listed, name) <= MAX_TYPO_DISTANCE {
            return Err(RecipeError::CallFailed(format!(
                "the server has no tool {name}; did you mean {listed}?"
            )));
        }
    }
    Ok(())
}

/// Returns the names of the tools that `recipe` calls and that the server does not list.
fn unlisted_tools(recipe: &Recipe, listed_tools: &[String]) -> Vec<String> {
    let mut names = tool_names(recipe);
    names.retain(|name| !listed_tools.contains(name));
    names
}

fn tool_names(recipe: &Recipe) -> Vec<String> {
    match recipe {
        Recipe::Tool(name) => vec![name.clone()],
        Recipe::Step(step) => vec![step.tool.clone()],
        Recipe::List(recipes) => recipes.iter().flat_map(tool_names).collect(),
    }
}
