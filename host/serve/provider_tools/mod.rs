//! Serves the tools that providers offer.
//!
//! This file runs a call of such a tool. `declarations` describes the tools to the client, and
//! `reply` formats their answers.

mod declarations;
mod reply;

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use rmcp::model::CallToolResult;
use serde_json::Value;

use super::access::AccessPolicy;
use super::arguments::remove_empty_optional_arguments;
use super::context::ToolContext;
use super::location::{CallLocation, path_for_reply};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error;
use crate::ops::call::{self, CallRequest};
use crate::ops::place::{self, Place};
use crate::ops::tools::{self, OfferedTool};
use crate::ops::{Area, Folder, NamedPaths};
use crate::sandbox::{Arguments, Tool, ToolAnswer};
use crate::worker::refresh::StillIndexing;
pub use declarations::declare_all;
use reply::PathLayout;
pub use reply::still_indexing_text;

/// The argument that chooses the project. We add it to each tool that has no argument of this name.
const PROJECT_ARGUMENT: &str = "project";

/// The argument by which a built-in tool takes one path or a list of paths. The built-in tools are
/// those of the plugins `symbols` and `ranked`.
const PATH_ARGUMENT: &str = "path";

/// The argument by which a built-in tool takes a name, or a position such as `src/cart.py:3:9`.
const NAME_ARGUMENT: &str = "name";

/// The argument by which `outline` takes a line of the file at `path`.
const LINE_ARGUMENT: &str = "line";

/// The built-in tools that have many hits in a file, so that repeated paths would be much of a reply.
const TOOLS_WITH_HEADINGS: [&str; 2] = ["references", "calls"];

/// The key under which a structured reply repeats our notes, since some clients show an agent only
/// the structured content.
const NOTES_KEY: &str = "indexWarnings";

/// The part of an area that a call asks about.
struct RequestedScope {
    area: Area,
    /// Paths relative to the area's root. Empty for all of it.
    paths: Vec<String>,
}

/// The facts about a tool call that decide which repositories are opened for its paths.
struct UseOfPaths {
    /// Whether the tool follows a name into repositories outside the paths.
    resolves_names: bool,
    is_about_commit: bool,
}

/// A tool call whose project is resolved and allowed. It can be run with different arguments.
struct PreparedCall<'a> {
    app: &'a App,
    offered: &'a OfferedTool,
    scope: &'a RequestedScope,
    /// The project that the tool runs on. The tool returns paths relative to this folder.
    project: &'a Utf8Path,
    /// The folder that the agent expects paths to be relative to.
    reply_root: &'a Utf8Path,
    path_layout: PathLayout,
}

impl PreparedCall<'_> {
    /// Runs the tool. The paths of the hits in the returned answer are relative to `reply_root`.
    fn run(&self, arguments: Arguments) -> Result<ToolAnswer> {
        let request = CallRequest {
            provider: &self.offered.provider,
            tool: &self.offered.tool,
            arguments,
            paths: &self.scope.paths,
        };
        let mut answer = call::run(self.app, &self.scope.area, request)?;

        // The tool's project may not be the project that the agent works in.
        if self.reply_root != self.project {
            for hit in &mut answer.hits {
                let absolute_path = self.project.join(&hit.path);
                hit.path = path_for_reply(self.reply_root, &absolute_path).into_string();
            }
        }
        Ok(answer)
    }

    /// Runs the tool. If only some of the hits fit in a reply, and the tool supports paging, runs
    /// it again with a lower `limit`. Merely cutting 50 hits down to 30 would leave a cursor that
    /// starts the next page at hit 51.
    fn run_to_fit_reply(&self, mut arguments: Arguments) -> Result<ToolAnswer> {
        let answer = self.run(arguments.clone())?;

        let fitting_hits = reply::count_fitting_hits(&answer, self.path_layout);
        let fits_partly = fitting_hits > 0 && fitting_hits < answer.hits.len();
        if !fits_partly || !supports_paging(&self.offered.tool) {
            return Ok(answer);
        }

        arguments.insert("limit".into(), fitting_hits.into());
        // If the second run fails, the first answer is still usable in truncated form.
        Ok(self.run(arguments).unwrap_or(answer))
    }
}

/// Runs the provider's tool that is served as `served_name`. Returns `None` if there is no such
/// tool.
pub fn call_tool(
    context: &ToolContext,
    served_name: &str,
    mut arguments: Arguments,
) -> Result<Option<CallToolResult>> {
    let app = context.load_app()?;
    let Some(offered) = find_tool(context, &app, served_name)? else {
        return Ok(None);
    };
    let tool = &offered.tool;
    let project_argument = take_project_argument(tool, &mut arguments)?;
    let entry = app.config.require_provider(&offered.provider)?;
    let is_built_in = entry.has_built_in_tools();

    // Agents often send an empty value for an argument that they mean to leave out. A third-party
    // tool may give that value a meaning, so it keeps the value if its schema accepts the call.
    if is_built_in || tool.check_arguments(&arguments).is_err() {
        remove_empty_optional_arguments(&mut arguments, |name| tool.requires_argument(name));
    }

    let location = CallLocation::new(&app, &context.access, project_argument.as_deref())?;
    let scope = if is_built_in {
        if tool.property(LINE_ARGUMENT).is_some() {
            split_place_argument(&app, &context.access, entry, &location, &mut arguments)?;
        }
        rewrite_path_arguments(
            &app,
            &context.access,
            entry,
            &location,
            &tool.name,
            &mut arguments,
        )?
    } else {
        RequestedScope {
            area: location.area(&app, &context.access, location.dir())?,
            paths: Vec::new(),
        }
    };
    let project = allowed_root(&app, &context.access, entry, &scope.area)?;
    // A built-in tool's reply has paths relative to the same root as its `path` argument, even if
    // that argument has led to another project. Any other tool keeps its own paths.
    let reply_root = if is_built_in {
        location.root_for_provider(&app, entry)
    } else {
        project.clone()
    };

    let mut path_layout = PathLayout::OnEachHit;
    if is_built_in && TOOLS_WITH_HEADINGS.contains(&tool.name.as_str()) {
        path_layout = PathLayout::Headings;
    }

    let prepared = PreparedCall {
        app: &app,
        offered: &offered,
        scope: &scope,
        project: &project,
        reply_root: &reply_root,
        path_layout,
    };
    let mut answer = match prepared.run_to_fit_reply(arguments) {
        Ok(answer) => answer,
        // The agent only has to ask again later, so this reply is not an error.
        Err(failure) if failure.is::<StillIndexing>() => {
            return Ok(Some(reply::still_indexing_reply(&failure)));
        }
        Err(failure) => return Err(failure),
    };

    add_server_notes(&mut answer, &app, &location, &reply_root);
    Ok(Some(reply::answer_reply(answer, tool, path_layout)))
}

/// Finds the tool that is served as `served_name`. Returns `None` if no provider has such a tool.
/// Fails if the tool exists, but cannot be loaded or is not served.
fn find_tool(context: &ToolContext, app: &App, served_name: &str) -> Result<Option<OfferedTool>> {
    let start_folder = Folder::from_path(&context.access.start_dir).ok();
    // Starting a backend takes seconds, so start only one that exposes a tool under this name.
    let may_start_backend = |entry: &ProviderEntry| tools::exposes_tool_as(entry, served_name);
    let report = tools::list(
        &app.config,
        &context.loader,
        start_folder.as_ref(),
        may_start_backend,
    );

    let found = report
        .tools
        .into_iter()
        .find(|offered| offered.served_name == served_name);
    if let Some(offered) = found {
        if let Some(refusal) = offered.reason_not_served {
            bail!(refusal);
        }
        return Ok(Some(offered));
    }

    // A tool that the config exposes is missing only if its backend's tools could not be listed.
    // Report that failure, rather than an unknown tool.
    let is_in_config = app
        .config
        .providers
        .iter()
        .any(|entry| tools::exposes_tool_as(entry, served_name));
    if is_in_config {
        let reasons: Vec<String> = report
            .failures
            .iter()
            .map(error::format_with_remedy)
            .collect();
        bail!(reasons.join("; "));
    }
    Ok(None)
}

/// Removes our `project` argument from `arguments`, and returns its value. Returns `None` if it is
/// missing or empty, or if the argument of that name is the tool's own.
fn take_project_argument(tool: &Tool, arguments: &mut Arguments) -> Result<Option<String>> {
    if tool.property(PROJECT_ARGUMENT).is_some() {
        return Ok(None);
    }

    match arguments.shift_remove(PROJECT_ARGUMENT) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(project)) if project.is_empty() => Ok(None),
        Some(Value::String(project)) => Ok(Some(project)),
        Some(_) => bail!("`{PROJECT_ARGUMENT}` must be a path"),
    }
}

/// Returns the area's root. Fails unless the agent may read each of the area's projects.
fn allowed_root(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    area: &Area,
) -> Result<Utf8PathBuf> {
    let root = area.root_for(app, entry)?;
    if let Area::Project(_) = area {
        access.check(app, &root)?;
        return Ok(root);
    }
    for folder in area.folders() {
        access.check(app, &folder.path)?;
    }
    Ok(root)
}

/// Returns the area that `name` is about. Also returns `name`, with its path made relative to that area
/// if it is a position. Fails if the agent may not read that area.
pub fn locate_name(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    location: &CallLocation,
    name: &str,
) -> Result<(Area, String)> {
    let mut arguments = Arguments::from_iter([(NAME_ARGUMENT.into(), name.into())]);
    let scope = rewrite_path_arguments(app, access, entry, location, "definition", &mut arguments)?;
    allowed_root(app, access, entry, &scope.area)?;
    let name = arguments[NAME_ARGUMENT].as_str().unwrap_or(name);
    Ok((scope.area, name.into()))
}

/// Like `rewrite_paths`, for a built-in tool's `path` argument, and for a `name` that is a position.
fn rewrite_path_arguments(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    location: &CallLocation,
    tool_name: &str,
    arguments: &mut Arguments,
) -> Result<RequestedScope> {
    let mut name = text_argument(arguments, NAME_ARGUMENT)
        .unwrap_or_default()
        .to_owned();
    if Place::parse(&name).line().is_some() {
        let revision = text_argument(arguments, call::REVISION_ARGUMENT);
        let place = locate_place(app, access, entry, location, &name, revision)?;
        name = place.path + &place.line_and_column;
    }
    let use_of_paths = UseOfPaths {
        resolves_names: place::split_position(&name).is_some()
            || call::resolves_names(tool_name, arguments),
        is_about_commit: text_argument(arguments, call::REVISION_ARGUMENT).is_some(),
    };
    let mut values: Vec<&mut Value> = match arguments.get_mut(PATH_ARGUMENT) {
        Some(Value::Array(items)) => items.iter_mut().collect(),
        Some(value) => vec![value],
        None => Vec::new(),
    };
    let Some((position_path, line_and_column)) = place::split_position(&name) else {
        return rewrite_paths(app, access, entry, location, values, use_of_paths);
    };

    let mut position_path = Value::from(position_path);
    values.insert(0, &mut position_path);
    let mut scope = rewrite_paths(app, access, entry, location, values, use_of_paths)?;
    // The file of a position chooses the project, but does not limit the answer.
    let position = scope.paths.remove(0) + line_and_column;
    arguments.insert(NAME_ARGUMENT.into(), position.into());
    Ok(scope)
}

/// Turns a `path` argument that is a place, such as `db.c:12`, into a path and a `line`.
fn split_place_argument(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    location: &CallLocation,
    arguments: &mut Arguments,
) -> Result<()> {
    let Some(text) = text_argument(arguments, PATH_ARGUMENT) else {
        return Ok(());
    };
    let revision = text_argument(arguments, call::REVISION_ARGUMENT);
    let place = locate_place(app, access, entry, location, text, revision)?;
    if let Some(line) = place.line() {
        arguments.insert(LINE_ARGUMENT.into(), line.into());
    }
    arguments.insert(PATH_ARGUMENT.into(), place.path.into());
    Ok(())
}

/// Parses a place, and looks for its file in the call's project unless its path leads to one.
fn locate_place(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    location: &CallLocation,
    text: &str,
    revision: Option<&str>,
) -> Result<Place> {
    let root = location.root_for_provider(app, entry);
    // A path that the agent may not read counts as missing, so that it cannot learn which exist.
    let exists = |path: &str| {
        let resolved = location.resolve_path(app, access, &root, path);
        resolved.is_ok_and(|resolved| resolved.exists())
    };
    if exists(text) {
        return Ok(Place {
            path: text.into(),
            line_and_column: String::new(),
        });
    }
    let mut place = Place::parse(text);
    if !exists(&place.path)
        && let Ok(area) = location.area(app, access, &root)
    {
        place.locate_in(app, &area, revision)?;
    }
    Ok(place)
}

fn text_argument<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.get(name)?.as_str()
}

/// Makes each path in `values` relative to its area, and returns the scope that the paths cover.
/// Without paths, the scope is the call's whole area.
///
/// The paths choose the area, which may be another worktree or a clone. Fails if the agent may not read one.
fn rewrite_paths(
    app: &App,
    access: &AccessPolicy,
    entry: &ProviderEntry,
    location: &CallLocation,
    mut values: Vec<&mut Value>,
    use_of_paths: UseOfPaths,
) -> Result<RequestedScope> {
    // The schema check reports a value of any other type later.
    values.retain(|value| value.is_string());
    if values.is_empty() {
        return Ok(RequestedScope {
            area: location.area(app, access, location.dir())?,
            paths: Vec::new(),
        });
    }

    let call_root = location.root_for_provider(app, entry);
    let mut absolute_paths = Vec::new();
    for path_argument in values.iter().filter_map(|value| value.as_str()) {
        absolute_paths.push(location.resolve_path(app, access, &call_root, path_argument)?);
    }
    let named_paths = NamedPaths {
        paths: &absolute_paths,
        current_dir: location.dir(),
        resolves_names: use_of_paths.resolves_names,
        is_about_commit: use_of_paths.is_about_commit,
        includes_submodules: true,
    };
    let area = Area::for_question(app, entry, &named_paths)?;

    let mut paths = Vec::new();
    for (value, absolute_path) in values.into_iter().zip(&absolute_paths) {
        let path = area.path_for_tool(app, entry, absolute_path)?;
        *value = path.as_str().into();
        paths.push(path);
    }
    Ok(RequestedScope { area, paths })
}

/// Returns whether the tool takes `limit` and `cursor`, and is safe to run twice.
fn supports_paging(tool: &Tool) -> bool {
    tool.is_read_only && tool.property("limit").is_some() && tool.property("cursor").is_some()
}

/// Adds our notes to the tool's own. Notes on gaps, the parts of the project that the answer does
/// not cover, go first. Our other notes go last.
fn add_server_notes(answer: &mut ToolAnswer, app: &App, location: &CallLocation, root: &Utf8Path) {
    let mut notes = location.gap_notes(&answer.gaps, root);
    notes.append(&mut answer.notes);

    if let Some(warning) = &app.config.missing_file_warning {
        notes.push(warning.to_string());
    }
    if !answer.hits.is_empty()
        && let Some(note) = location.root_note(root)
    {
        notes.push(note);
    }
    answer.notes = notes;
}
