//! The `def`, `refs`, `callers`, `callees`, `outline`, `map`, `impact` and `ask` commands. Each calls a tool of a
//! built-in plugin, and follows the tool's cursor through all the pages of the answer.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::call::{self, MAX_RETRIES};
use super::covered_projects::CallScope;
use super::place::{self, split_position};
use super::tool_caller::ToolCaller;
use super::{Area, NamedPaths, tools};
use crate::app::App;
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
    /// The definitions whose names have these letters, in order.
    FuzzyDefinition(&'a str),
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
            | Self::FuzzyDefinition(_)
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
            Self::Definition { .. } | Self::FuzzyDefinition(_) => "definition",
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

    /// Returns whether the question's paths limit its answer. Otherwise they only choose repositories.
    fn is_limited_by_paths(&self) -> bool {
        !matches!(self, Self::Calls { .. } | Self::Impact { .. })
    }

    /// Returns the tool's arguments, except for `limit` and `cursor`. The files and folders in `path`, and
    /// `current_folder`, are relative to the area's root.
    fn tool_arguments(&self, path: &[String], current_folder: &str) -> Value {
        match self {
            Self::Definition {
                name,
                with_body,
                wants_implementations,
            } => {
                json!({"name": name, "body": with_body, "implementations": wants_implementations, "path": path})
            }
            Self::FuzzyDefinition(letters) => json!({"name": letters, "fuzzy": true, "path": path}),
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
            Self::Ask(question) => json!({"question": question, "path": path}),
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
    /// The files or folders to look in. Empty for the whole area of the current folder.
    pub paths: &'a [Utf8PathBuf],
    /// Whether to look in every indexed project, and not in `paths`.
    pub covers_all_projects: bool,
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
    let places = NamedPlaces::locate(app, &request)?;
    run_at(app, request, &places, collector)
}

/// Like `run`, but takes the paths and the position from `places`, and not from the `request`.
pub fn run_at(
    app: &App,
    request: QuestionRequest,
    places: &NamedPlaces,
    collector: &mut impl HitCollector,
) -> Result<QuestionReport> {
    let question = &request.question;
    let entry = question.provider_entry(app)?;
    let tool = tools::find(app, entry, None, question.tool_name())?;
    let area = choose_area(app, entry, &request, places)?;
    let root = area.root_for(app, entry)?;

    let mut paths_in_area = Vec::new();
    if question.is_limited_by_paths() {
        for path in &places.paths {
            paths_in_area.push(area.path_for_tool(app, entry, path)?);
        }
    }
    let current_folder = places
        .current_dir
        .strip_prefix(&root)
        .map_or("", Utf8Path::as_str);
    let arguments = question.tool_arguments(&paths_in_area, current_folder);
    let mut arguments: Arguments = serde_json::from_value(arguments)?;
    if let Some(position) = &places.position {
        let path = area.path_for_tool(app, entry, &position.file)?;
        arguments.insert("name".into(), (path + &position.line_and_column).into());
    }
    if places.is_from_editor {
        arguments.insert("forEditor".into(), true.into());
    }
    if let Some(line) = places.outlined_line {
        arguments.insert("line".into(), line.into());
    }

    let scope = CallScope {
        area: &area,
        paths: &paths_in_area,
        resolves_names: call::resolves_names(&tool.name, &arguments),
        revision: request.revision,
        is_about_change: tool.compares,
    };
    let paged_call = PagedCall {
        project: &root,
        tool,
        arguments,
        max_hits: request.max_hits.unwrap_or(u64::MAX),
    };
    fetch_consistent_answer(app, entry, &scope, &paged_call, collector)
}

/// Brings the symbol index of the repositories at `folder` up to date, so that a later question need not wait.
pub fn prepare_symbol_index(app: &App, folder: &Utf8Path) -> Result<()> {
    let entry = Question::Outline.provider_entry(app)?;
    let scope = CallScope {
        area: &Area::at(folder)?,
        paths: &[],
        resolves_names: true,
        revision: None,
        is_about_change: false,
    };
    ToolCaller::open(app, entry, &scope, scope.refresh_policy())?;
    Ok(())
}

/// The paths and places in a request, as absolute paths with their symlinks resolved.
pub struct NamedPlaces {
    /// The folder that the user works in.
    pub current_dir: Utf8PathBuf,
    pub paths: Vec<Utf8PathBuf>,
    /// Set if the question's name is a position.
    pub position: Option<Position>,
    /// Set if the only one of the `paths` is a place to outline.
    pub outlined_line: Option<u32>,
    /// Whether an editor asks. The `position` is then its cursor, which may be just after a name, or on none.
    pub is_from_editor: bool,
}

pub struct Position {
    pub file: Utf8PathBuf,
    /// `:LINE` or `:LINE:COLUMN`.
    pub line_and_column: String,
}

impl Position {
    /// Returns `None` if `name` is no position.
    fn locate(app: &App, name: &str, revision: Option<&str>) -> Result<Option<Self>> {
        let name = place::locate_if_position(app, name, revision)?;
        let Some((path, line_and_column)) = split_position(&name) else {
            return Ok(None);
        };
        Ok(Some(Self {
            file: resolve_path(path.as_ref(), revision)?,
            line_and_column: line_and_column.into(),
        }))
    }
}

impl NamedPlaces {
    fn locate(app: &App, request: &QuestionRequest) -> Result<Self> {
        let name = request.question.name().unwrap_or_default();
        let mut places = Self {
            current_dir: paths::resolve_existing("".as_ref(), ".".as_ref())?,
            paths: Vec::new(),
            position: Position::locate(app, name, request.revision)?,
            outlined_line: None,
            is_from_editor: false,
        };
        if request.covers_all_projects {
            return Ok(places);
        }

        for typed_path in request.paths {
            let mut path = typed_path.clone();
            if let Question::Outline = request.question {
                let place = place::locate(app, typed_path.as_str(), request.revision)?;
                places.outlined_line = places.outlined_line.or(place.line());
                path = place.path.into();
            }
            places.paths.push(resolve_path(&path, request.revision)?);
        }
        if places.outlined_line.is_some() && places.paths.len() > 1 {
            return Err(problem(
                "a place cannot be combined with other paths",
                "outline one place at a time",
            ));
        }
        Ok(places)
    }
}

fn choose_area(
    app: &App,
    entry: &ProviderEntry,
    request: &QuestionRequest,
    places: &NamedPlaces,
) -> Result<Area> {
    if request.covers_all_projects {
        return Area::of_indexed_projects(app);
    }
    // The file of a position comes first, so that it decides which project answers.
    let mut paths = Vec::new();
    if let Some(position) = &places.position {
        paths.push(position.file.clone());
    }
    paths.extend_from_slice(&places.paths);

    let resolves_names = match request.question {
        Question::Definition {
            wants_implementations,
            ..
        } => wants_implementations || places.position.is_some(),
        Question::References { .. } => true,
        // For these two, paths say which repositories to open, and do not filter the results.
        Question::Calls { .. } | Question::Impact { .. } => places.paths.is_empty(),
        Question::FuzzyDefinition(_)
        | Question::Outline
        | Question::Map { .. }
        | Question::Ask(_) => false,
    };
    let named_paths = NamedPaths {
        paths: &paths,
        current_dir: &places.current_dir,
        resolves_names,
        is_about_commit: request.revision.is_some(),
        // The revision is one of the current repository.
        includes_submodules: request.revision.is_some(),
    };
    Area::for_question(app, entry, &named_paths)
}

/// Fetches all pages of the answer, and starts over if the project or its index changes along the way.
fn fetch_consistent_answer(
    app: &App,
    entry: &ProviderEntry,
    scope: &CallScope,
    paged_call: &PagedCall,
    collector: &mut impl HitCollector,
) -> Result<QuestionReport> {
    let mut caller = ToolCaller::open(app, entry, scope, scope.refresh_policy())?;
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
        if index_lock.is_none()
            && let Area::Project(folder) = scope.area
        {
            index_lock = app
                .lock_index_dir(&folder.target_for(&app.config, entry)?)
                .ok();
        }
        // No job can refresh a locked index, so the tool reads the changed files itself.
        caller = ToolCaller::open(app, entry, scope, RefreshPolicy::Never)?;
    }
}

/// Returns the area that `name` is about. Also returns `name`, with its path made relative to that area
/// if it is a position.
pub fn locate_name(app: &App, name: &str, revision: Option<&str>) -> Result<(Area, String)> {
    let current_dir = Utf8Path::new(".");
    let Some(position) = Position::locate(app, name, revision)? else {
        return Ok((Area::at(current_dir)?, name.into()));
    };
    let named_paths = NamedPaths {
        paths: std::slice::from_ref(&position.file),
        current_dir,
        resolves_names: true,
        is_about_commit: revision.is_some(),
        includes_submodules: revision.is_some(),
    };
    let entry = Question::Outline.provider_entry(app)?;
    let area = Area::for_question(app, entry, &named_paths)?;
    let path_in_area = area.path_for_tool(app, entry, &position.file)?;
    Ok((area, path_in_area + &position.line_and_column))
}

/// Makes a user's path absolute, and resolves its symlinks. Without a `revision`, fails if the path does not
/// exist.
fn resolve_path(path: &Utf8Path, revision: Option<&str>) -> Result<Utf8PathBuf> {
    if revision.is_none() {
        return paths::resolve_existing(Utf8Path::new(""), path);
    }
    let (absolute_path, _folder) = paths::resolve_possibly_missing(Utf8Path::new("."), path)?;
    Ok(absolute_path)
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
