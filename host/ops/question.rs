//! The `def`, `refs`, `callers`, `callees`, `outline`, `map`, `impact` and `ask` commands. Each calls a tool of a
//! built-in plugin, and follows the tool's cursor through all the pages of the answer.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::call::{self, CallScope, MAX_RETRIES, ToolCaller};
use super::place::{self, split_position};
use super::{Folder, tools};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::gap::Gap;
use crate::sandbox::{Arguments, Tool, ToolHit};
use crate::worker::refresh::RefreshPolicy;
use crate::{built_in, paths};

/// The most hits that the built-in tools return from one call.
const MAX_HITS_PER_PAGE: u64 = 20_000;

/// What a command asks about the code. A `name` may also be a position, such as `src/cart.py:3:9`.
pub enum Question<'a> {
    Definition {
        name: &'a str,
        with_body: bool,
        wants_implementations: bool,
    },
    References {
        name: &'a str,
        /// As for `search`, relative to the current folder.
        globs: &'a [String],
        files_only: bool,
        with_declarations: bool,
        by_name: bool,
    },
    Calls {
        name: &'a str,
        /// `callers` or `callees`.
        direction: &'static str,
        depth: u8,
    },
    Outline,
    /// An overview of a folder, in about this many tokens.
    Map {
        tokens: u32,
    },
    /// What a change affects. `QuestionRequest::revision` names the change.
    Impact {
        depth: u8,
        tests_only: bool,
    },
    /// A question in natural language.
    Ask(&'a str),
}

impl Question<'_> {
    /// Returns the entry of the provider that answers this kind of question.
    pub fn provider_entry<'a>(&self, app: &'a App) -> Result<&'a ProviderEntry> {
        let plugin = match self {
            Self::Ask(_) => &built_in::RANKED,
            Self::Definition { .. }
            | Self::References { .. }
            | Self::Calls { .. }
            | Self::Impact { .. }
            | Self::Map { .. }
            | Self::Outline => &built_in::SYMBOLS,
        };
        app.config
            .first_provider_of_plugin(plugin.id)
            .with_context(|| format!("no provider runs the plugin {}", plugin.name))
    }

    fn tool_name(&self) -> &'static str {
        match self {
            Self::Definition { .. } => "definition",
            Self::References { .. } => "references",
            Self::Calls { .. } => "calls",
            Self::Outline | Self::Map { .. } => "outline",
            Self::Impact { .. } => "impact",
            Self::Ask(_) => "ask",
        }
    }

    fn name(&self) -> Option<&str> {
        let (Self::Definition { name, .. }
        | Self::References { name, .. }
        | Self::Calls { name, .. }) = self
        else {
            return None;
        };
        Some(name)
    }

    /// Returns the tool's arguments, except for `limit` and `cursor`. `current_folder` is relative to the
    /// project.
    fn tool_arguments(&self, paths_in_project: &[String], current_folder: &str) -> Value {
        // Only `ask` takes several paths. For the other tools, "" is the whole project.
        let path = match paths_in_project.first() {
            Some(path) => path.as_str(),
            None => "",
        };
        match self {
            Self::Definition {
                name,
                with_body,
                wants_implementations,
            } => {
                json!({"name": name, "body": with_body, "implementations": wants_implementations, "path": path})
            }
            Self::References {
                name,
                globs,
                files_only,
                with_declarations,
                by_name,
            } => {
                let globs: Vec<String> = globs
                    .iter()
                    .map(|glob| glob_in_project(glob, current_folder))
                    .collect();
                json!({
                    "name": name,
                    "path": path,
                    "glob": globs,
                    "filesOnly": files_only,
                    "declarations": with_declarations,
                    "byName": by_name,
                })
            }
            Self::Calls {
                name,
                direction,
                depth,
            } => json!({"name": name, "direction": direction, "depth": depth}),
            Self::Outline => json!({"path": path}),
            Self::Map { tokens } => json!({"path": path, "tokens": tokens}),
            Self::Impact { depth, tests_only } => json!({"depth": depth, "testsOnly": tests_only}),
            Self::Ask(question) => json!({"question": question, "path": paths_in_project}),
        }
    }
}

/// Makes a glob that has a slash start from the project's top, and not from `current_folder`.
fn glob_in_project(glob: &str, current_folder: &str) -> String {
    let pattern = glob.strip_prefix('!').unwrap_or(glob);
    if !pattern.trim_end_matches('/').contains('/') {
        return glob.into();
    }
    let negation = &glob[..glob.len() - pattern.len()];
    let prefix = paths::folder_prefix(&globset::escape(current_folder));
    format!("{negation}/{prefix}{}", pattern.trim_start_matches('/'))
}

/// A question, with the part of the project that it covers.
pub struct QuestionRequest<'a> {
    pub question: Question<'a>,
    /// The files or folders to look in. Empty for the whole project that contains the current
    /// folder. Only `Question::Ask` may have several.
    pub paths: &'a [Utf8PathBuf],
    /// `None` for all hits.
    pub max_hits: Option<u64>,
    /// The commit to answer about, as the user has typed it. `None` for the working tree.
    pub revision: Option<&'a str>,
}

/// Everything in an answer except the hits, which go to a `HitCollector`.
#[derive(Default)]
pub struct QuestionReport {
    /// How many hits the collector has received.
    pub hit_count: u64,
    /// How many hits exist, including those beyond `max_hits`.
    pub total_hit_count: u64,
    pub notes: Vec<String>,
    /// The parts of the project that the answer does not cover.
    pub gaps: Vec<Gap>,
}

/// Receives the hits of a question, page by page. It must not show any hit before `run` returns,
/// since a retry discards the hits so far.
pub trait HitCollector {
    /// Adds one page of hits, whose paths are relative to `project`.
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> Result<()>;

    /// Discards all the hits that have been added.
    fn clear(&mut self);
}

/// Answers the question, and passes the hits to `collector`. All hits should come from one state of
/// the project, so the question starts over if the project or its index changes along the way.
/// After `MAX_RETRIES` retries, the last attempt's answer or error is returned.
pub fn run(
    app: &App,
    request: QuestionRequest,
    collector: &mut impl HitCollector,
) -> Result<QuestionReport> {
    let question = &request.question;
    let entry = question.provider_entry(app)?;
    let mut user_paths = request.paths.to_vec();
    let mut outlined_line = None;
    if let (Question::Outline, [path]) = (question, request.paths) {
        let place = place::locate(app, path.as_str(), request.revision)?;
        outlined_line = place.line();
        user_paths = vec![place.path.into()];
    }
    let name =
        place::locate_if_position(app, question.name().unwrap_or_default(), request.revision)?;
    let position = split_position(&name);
    // The file of a position comes first, so that it decides which project answers.
    if let Some((path, _)) = position {
        user_paths.insert(0, path.into());
    }
    let (absolute_paths, folder) = resolve_paths(&user_paths, request.revision)?;
    let target = call::target_for_folder(app, entry, &folder)?;
    let mut paths_in_project = make_relative_to_project(&absolute_paths, &target.project, &folder)?;

    let mut position_in_project = None;
    if let Some((_, line_and_column)) = position {
        position_in_project = Some(paths_in_project.remove(0) + line_and_column);
    }
    let mut arguments =
        question.tool_arguments(&paths_in_project, &current_folder_in(&target.project));
    if let Some(position) = position_in_project {
        arguments["name"] = position.into();
    }
    if let Some(line) = outlined_line {
        arguments["line"] = line.into();
    }

    let paged_call = PagedCall {
        project: &target.project,
        tool: tools::find(app, entry, &folder, question.tool_name())?,
        arguments: serde_json::from_value(arguments)?,
        max_hits: request.max_hits.unwrap_or(u64::MAX),
    };

    let scope = CallScope {
        folder: &folder,
        paths: &paths_in_project,
        versions: call::versions_for(&paged_call.tool, &folder, request.revision)?,
    };
    let mut caller = ToolCaller::open(app, entry, &scope, scope.refresh_policy())?;
    let mut index_lock = None;
    let mut retries_left = MAX_RETRIES;
    loop {
        let mut report = QuestionReport::default();
        let result = paged_call.fetch_all_pages(&mut caller, &mut report, collector);
        let got_first_page = report.hit_count > 0;
        let saw_concurrent_change = match &result {
            Ok(()) => report.gaps.iter().any(Gap::is_from_concurrent_change),
            // The tool rejects its cursor once a job has changed the index, so an error after the
            // first page counts as a change.
            Err(_) => got_first_page,
        };
        if !saw_concurrent_change || retries_left == 0 {
            result?;
            return Ok(report);
        }

        retries_left -= 1;
        collector.clear();
        // Keep jobs from changing the index during the retries. If locking fails, as in a read-only
        // state folder, retry without the lock.
        if index_lock.is_none() {
            index_lock = app.lock_index_dir(&target).ok();
        }
        // No job can refresh a locked index, so the tool reads the changed files itself.
        caller = ToolCaller::open(app, entry, &scope, RefreshPolicy::Never)?;
    }
}

/// Returns a folder of the project that `name` is about. Also returns `name`, with its path made
/// relative to that project if it is a position.
pub fn locate_name(app: &App, name: &str, revision: Option<&str>) -> Result<(Folder, String)> {
    let name = place::locate_if_position(app, name, revision)?;
    let Some((path, line_and_column)) = split_position(&name) else {
        return Ok((Folder::from_path(Utf8Path::new("."))?, name));
    };
    let (absolute_paths, folder) = resolve_paths(&[path.into()], revision)?;
    let entry = Question::Outline.provider_entry(app)?;
    let project = call::target_for_folder(app, entry, &folder)?.project;
    let path_in_project = make_relative_to_project(&absolute_paths, &project, &folder)?.concat();
    Ok((folder, path_in_project + line_and_column))
}

/// Returns the current folder relative to the project, or the project's top if it lies outside.
fn current_folder_in(project: &Utf8Path) -> String {
    let Ok(current_dir) = paths::absolute(Utf8Path::new(".")) else {
        return String::new();
    };
    match paths::resolve_symlinks(&current_dir).strip_prefix(project) {
        Ok(folder) => folder.to_string(),
        Err(_) => String::new(),
    }
}

/// Makes the user's paths absolute, and resolves their symlinks. Also returns the folder that decides
/// which project answers. Without a `revision`, fails if a path does not exist.
fn resolve_paths(
    user_paths: &[Utf8PathBuf],
    revision: Option<&str>,
) -> Result<(Vec<Utf8PathBuf>, Folder)> {
    if revision.is_some() {
        return resolve_paths_at_commit(user_paths);
    }
    let mut absolute_paths = Vec::new();
    for path in user_paths {
        absolute_paths.push(paths::resolve_existing(Utf8Path::new(""), path)?);
    }
    let folder = folder_of_first_path(&absolute_paths)?;
    Ok((absolute_paths, folder))
}

/// Like `resolve_paths`, but a path need not exist today. A path in a submodule is answered by the
/// current checkout, since the revision is one of that repository.
fn resolve_paths_at_commit(user_paths: &[Utf8PathBuf]) -> Result<(Vec<Utf8PathBuf>, Folder)> {
    let current_dir = Utf8Path::new(".");
    let mut absolute_paths = Vec::new();
    let mut first_folder = None;
    for path in user_paths {
        let (absolute_path, folder) = paths::resolve_possibly_missing(current_dir, path)?;
        absolute_paths.push(absolute_path);
        first_folder.get_or_insert(folder);
    }
    let folder = Folder::from_path(first_folder.as_deref().unwrap_or(current_dir))?;
    Ok((
        absolute_paths,
        folder.outside_submodules_of(Folder::current()),
    ))
}

/// Returns the folder that decides which project answers: the first path, or its parent if that
/// path is a file. Without any paths, returns the current folder.
fn folder_of_first_path(absolute_paths: &[Utf8PathBuf]) -> Result<Folder> {
    let path = match absolute_paths.first() {
        Some(path) => path.as_path(),
        None => Utf8Path::new("."),
    };
    let is_file = !path.is_dir();
    if is_file && let Some(parent) = path.parent() {
        return Folder::from_path(parent);
    }
    Folder::from_path(path)
}

/// Returns the paths in the form that tools take. Fails if a path is outside the project.
fn make_relative_to_project(
    absolute_paths: &[Utf8PathBuf],
    project: &Utf8Path,
    folder: &Folder,
) -> Result<Vec<String>> {
    let checkout_top = folder.checkout.top.as_path();
    let is_project_in_this_checkout = project.starts_with(checkout_top);
    let base_dir = if is_project_in_this_checkout {
        project
    } else {
        // `folder` and the paths are in a linked worktree, for which the main checkout's index
        // answers.
        checkout_top
    };

    let mut relative_paths = Vec::new();
    for path in absolute_paths {
        let Ok(relative_path) = path.strip_prefix(base_dir) else {
            return Err(problem(
                format!("{path} is not in {project}"),
                "ask about one project at a time",
            ));
        };
        relative_paths.push(names::to_text(relative_path.as_str().as_bytes()));
    }
    Ok(relative_paths)
}

/// A call of a tool that returns its hits in pages.
struct PagedCall<'a> {
    project: &'a Utf8Path,
    tool: Tool,
    /// The arguments that are the same for every page.
    arguments: Arguments,
    max_hits: u64,
}

impl PagedCall<'_> {
    /// Calls the tool until it has no more pages, or has returned `max_hits` hits. After an error,
    /// `report` covers the pages up to that error.
    fn fetch_all_pages(
        &self,
        caller: &mut ToolCaller,
        report: &mut QuestionReport,
        collector: &mut impl HitCollector,
    ) -> Result<()> {
        let mut arguments = self.arguments.clone();
        while report.hit_count < self.max_hits {
            let limit = MAX_HITS_PER_PAGE.min(self.max_hits - report.hit_count);
            arguments.insert("limit".into(), limit.into());
            let page = caller.call(&self.tool, &arguments)?;

            report.hit_count += page.hits.len() as u64;
            report.total_hit_count = page.total.unwrap_or(report.hit_count);
            // Each page repeats the notes and the gaps of the whole answer.
            extend_without_duplicates(&mut report.notes, page.notes);
            extend_without_duplicates(&mut report.gaps, page.gaps);
            collector.add(self.project, page.hits)?;

            let Some(cursor) = page.cursor else {
                break;
            };
            arguments.insert("cursor".into(), cursor.into());
        }
        Ok(())
    }
}

fn extend_without_duplicates<T: PartialEq>(list: &mut Vec<T>, new_items: Vec<T>) {
    for item in new_items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
