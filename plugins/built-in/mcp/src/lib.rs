//! The built-in `mcp` plugin. It decides which tools of an MCP server to call, and what their
//! replies mean. `docs/config.schema.json` describes its settings and recipes.
//!
//! A *recipe* is the list of tool calls, or *steps*, that the user configures for one operation.
//! This file maps each WIT export to a recipe. `runner` runs the recipe's steps, and `classifier`
//! decides whether each step succeeded.

mod background;
mod classifier;
mod exposed;
mod health_check;
mod hits;
mod placeholders;
mod projects;
mod recipe;
mod reply;
mod runner;
mod settings;
mod text;

use guest::exports::indexer::{Failure, Manifest, Outcome};
use guest::exports::{health, indexer, inventory, removal, search, status, tools};
use guest::host::queries::Query;
use guest::host::tool_calls::{ToolAnswer, ToolCall};
use guest::host::types::{Error, Request};

use recipe::{HitPointers, Recipe};
use reply::Reply;
use runner::{PathArgument, RecipeRunner};
use settings::Settings;

/// The labels that servers put before the number of indexed files in a status reply.
const FILE_COUNT_LABELS: &[&str] = &[
    "files",
    "filesIndexed",
    "files indexed",
    "files_count",
    "file_count",
];

/// Why a recipe did not succeed. Each variant holds a message for the user.
enum RecipeError {
    /// The server is busy, so the job should be tried again later.
    Busy(String),
    /// The tool reported a failure. The session is still usable.
    ToolFailed(String),
    /// The tool did not run, so repeating the call in this session is pointless. For example, the
    /// session did not open, a placeholder had no value, or the server rejected the call.
    CallFailed(String),
    /// The server is gone, or refuses the session. This fails a recipe even in an optional step.
    ServerLost(String),
    /// No later attempt can succeed until the provider's entry or its server changes.
    Misconfigured(String),
}

impl RecipeError {
    fn into_message(self) -> String {
        match self {
            Self::Busy(message)
            | Self::ToolFailed(message)
            | Self::CallFailed(message)
            | Self::ServerLost(message)
            | Self::Misconfigured(message) => message,
        }
    }
}

impl From<RecipeError> for Error {
    fn from(error: RecipeError) -> Self {
        Error::Failed(error.into_message())
    }
}

/// The type that implements the plugin's WIT exports.
struct Plugin;
guest::export!(Plugin: indexer, health, inventory, removal, search, status, tools);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("mcp", env!("CARGO_PKG_VERSION"), "Drives an MCP indexer");
        manifest.need_mcp();
        // `${changed}` and the like come from the checkout's list of changes.
        manifest.need_checkout();
        // The host starts the index over when a setting changes, but `pollIntervalMs` only affects
        // timing.
        manifest.ignore_setting("pollIntervalMs");
    }

    fn index(request: Request) -> Outcome {
        match update_index(&request) {
            Ok(summary) => Outcome::Done(summary),
            Err(RecipeError::Busy(reason)) => Outcome::Busy(reason),
            Err(RecipeError::Misconfigured(reason)) => Outcome::Failed(Failure {
                reason,
                retry: false,
            }),
            Err(error) => Outcome::Failed(Failure {
                reason: error.into_message(),
                retry: true,
            }),
        }
    }
}

/// Runs the `update` recipe, or the `index` recipe for `sync --full`, and waits until the server
/// has finished. Returns a summary of the server's last reply.
fn update_index(request: &Request) -> Result<String, RecipeError> {
    let settings = Settings::parse(&request.settings())?;

    // A rebuild can take hours, so it runs only if the user passed `--full`. When the host starts
    // over for any other reason, the `update` recipe runs.
    let rebuild_recipe = match &settings.tools.index {
        Some(recipe) if request.full() => Some(recipe),
        _ => None,
    };
    let recipe = rebuild_recipe.unwrap_or(&settings.tools.update);

    let mut runner = RecipeRunner::open(request, &settings)?;
    let reply = runner.run(recipe, PathArgument::Send)?;
    // A server may only announce its work, with a reply such as "Indexing started". `run` leaves
    // that reply here if no later step has waited for the work.
    let announcement = runner.pending_announcement.take();

    let Some(status_recipe) = &settings.tools.status else {
        return match announcement {
            Some(announcement) => Err(RecipeError::Misconfigured(format!(
                "the server only started the work ({}); add tools.status, or a step with \"until\", to wait for it",
                announcement.summary()
            ))),
            None => Ok(reply.summary()),
        };
    };

    // A rebuild recipe that is only a tool's name has no step that waits. The rebuild may still be
    // running even if the reply does not say so, so the status is polled in that case too.
    let is_bare_rebuild = matches!(rebuild_recipe, Some(Recipe::Tool(_)));
    let was_announced = announcement.is_some();
    if was_announced || is_bare_rebuild {
        let final_status = background::wait_for_index(&mut runner, status_recipe, was_announced)?;
        return Ok(final_status.summary());
    }
    Ok(reply.summary())
}

/// Runs the recipe of an operation other than indexing or searching, in a session of its own.
/// Fails with `Error::Unsupported` if the provider's entry has no `recipe` for the operation.
fn run_operation(
    request: &Request,
    settings: &Settings,
    recipe: Option<&Recipe>,
    path_argument: PathArgument,
) -> Result<Reply, Error> {
    let recipe = recipe.ok_or(Error::Unsupported)?;
    let mut runner = RecipeRunner::open(request, settings)?;
    // A status reply, for example, may say "already in progress" without meaning "try later".
    let reply = runner.run_ignoring_busy_markers(recipe, path_argument)?;
    Ok(reply)
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let settings = Settings::parse(&request.settings())?;
        let recipe = settings.tools.status.as_ref();
        let reply = run_operation(&request, &settings, recipe, PathArgument::Send)?;

        // The project's path could contain a word such as "files", so it is left out.
        let status_text = &reply.text_without_path;
        let files = text::find_labelled_number(status_text, FILE_COUNT_LABELS);
        let chunks = text::find_labelled_number(status_text, &["chunks"]);
        Ok(status::IndexStatus {
            indexed: text::says_indexed(status_text) || files.is_some_and(|count| count > 0),
            incomplete: text::says_incomplete(status_text),
            files,
            chunks,
            notes: Vec::new(),
        })
    }
}

impl inventory::Guest for Plugin {
    fn projects(request: Request) -> Result<Vec<inventory::IndexedProject>, Error> {
        let settings = Settings::parse(&request.settings())?;
        let recipe = settings.tools.list.as_ref();
        let reply = run_operation(&request, &settings, recipe, PathArgument::Omit)?;

        match projects::parse_projects(&reply) {
            Some(indexed_projects) => Ok(indexed_projects),
            None => Err(Error::Failed(format!(
                "the reply of tools.list is no list of projects: {}",
                reply.text
            ))),
        }
    }
}

impl removal::Guest for Plugin {
    fn remove(request: Request) -> Result<(), Error> {
        let settings = Settings::parse(&request.settings())?;
        let recipe = settings.tools.remove.as_ref();
        run_operation(&request, &settings, recipe, PathArgument::Send)?;
        Ok(())
    }
}

impl health::Guest for Plugin {
    fn check(request: Request) -> Result<String, Error> {
        health_check::check_server(&request).map_err(Error::from)
    }
}

impl search::Guest for Plugin {
    fn search(request: Request, query: Query) -> Result<search::Answer, Error> {
        let settings = Settings::parse(&request.settings())?;
        let recipe = settings.tools.search.as_ref().ok_or(Error::Unsupported)?;
        let reply = RecipeRunner::open_for_search(&request, &settings, &query)?
            .run_ignoring_busy_markers(recipe, PathArgument::Send)?;

        // The last step's `hits` key holds JSON pointers to the results and their fields. If there
        // is no such key, `parse_hits` tries the usual field names.
        let pointers = match recipe.steps().last() {
            Some(last_step) => last_step.hits.clone().unwrap_or_default(),
            None => HitPointers::default(),
        };
        let parsed_hits = hits::parse_hits(&reply, &pointers).map_err(Error::Failed)?;

        // A hit has no field for its last line, so the host gets those lines through `query`.
        let end_lines: Vec<Option<u32>> =
            parsed_hits.iter().map(|parsed| parsed.end_line).collect();
        query.set_end_lines(&end_lines);
        let hits = parsed_hits.into_iter().map(|parsed| parsed.hit).collect();
        Ok(search::Answer::Hits(hits))
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        let reply = exposed::call_tool(&request, &call.name(), &call.arguments())?;
        if let Some(json) = &reply.structured {
            answer.set_json(json);
        }
        if !reply.text.is_empty() {
            answer.add_text(&reply.text);
        }
        Ok(())
    }
}
