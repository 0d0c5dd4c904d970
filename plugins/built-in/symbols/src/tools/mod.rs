//! Declares the tools `definition`, `references`, `calls`, `outline` and `impact`, and dispatches their calls.
//! The index has only offsets, so every line that an answer shows is read from its file.

mod calls;
mod checkpoint;
mod definition;
mod editor;
mod file_filter;
mod gaps;
mod impact;
mod implementations;
mod implicit_uses;
mod map;
mod other_names;
mod outline;
mod references;
mod source;
mod subject;
mod uses;

use std::rc::Rc;

use guest::files::QuotedFiles;
use guest::page::{self, Page, Paging};
use guest::paths::{PathArgument, ProjectFolders};
use guest::segments::Segment;
use guest::{Checkout, Manifest, PluginError, Request, ToolAnswer, ToolCall, paths};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::index::{Candidate, Index, IndexedFile};
use crate::indexing::SymbolIndexer;
use crate::resolve::{Definition, Project, Resolver};
use calls::Direction;
use file_filter::FileFilter;
use source::SourceFile;

/// How many results a page has if the call sets no `limit`.
const DEFAULT_LIMIT: usize = 100;
const MAX_DEPTH: usize = 10;

/// Adds the tools, with their descriptions and schemas, to the plugin's manifest.
pub fn declare(manifest: &Manifest) {
    let path_filter = json!({"type": "string", "description": "Only in this file or folder."});
    let name = json!({"type": "string", "minLength": 1, "description": "Such as total, Cart.total or PATH:LINE:COLUMN."});

    let required_argument = "name";
    page::add_tool(
        manifest,
        "definition",
        "Find where a function, method, type, constant or macro is defined, with its signature and line range. Use \
         it when you know the name, or a place that uses it.",
        required_argument,
        json!({
            "name": name,
            "body": {"type": "boolean", "description": "Also give its source."},
            "implementations": {"type": "boolean", "description": "Give what overrides or extends it."},
            "path": path_filter,
        }),
        DEFAULT_LIMIT,
    );

    let required_argument = "name";
    page::add_tool(
        manifest,
        "references",
        "Find the lines of code that use a definition, each with the function around it. Lines marked [by name] may \
         mean something else.",
        required_argument,
        json!({
            "name": name,
            "path": path_filter,
            "glob": {"type": "array", "items": {"type": "string"}},
            "filesOnly": {"type": "boolean"},
            "declarations": {"type": "boolean", "description": "Also all that a rename must change."},
            "byName": {"type": "boolean", "description": "Any use of the name."},
        }),
        DEFAULT_LIMIT,
    );

    let required_argument = "name";
    page::add_tool(
        manifest,
        "calls",
        "Give the tree of a function's callers, or of what it calls, with the place of each call.",
        required_argument,
        json!({
            "name": name,
            "direction": {"type": "string", "enum": ["callers", "callees"], "default": "callers"},
            "depth": {"type": "integer", "minimum": 1, "maximum": MAX_DEPTH, "default": 1},
        }),
        DEFAULT_LIMIT,
    );

    let required_argument = "path";
    page::add_tool(
        manifest,
        "outline",
        "List the symbols of a file or folder with line ranges, or those around a line. A large folder gets an overview.",
        required_argument,
        json!({"path": {"type": "string"}, "line": {"type": "integer"}, "tokens": {"type": "integer"}}),
        DEFAULT_LIMIT,
    );

    impact::declare(manifest);
}

/// Runs the tool that `call` names, and writes its results to `answer`.
pub fn call(request: &Request, call: &ToolCall, answer: &ToolAnswer) -> Result<(), PluginError> {
    let mut arguments: Arguments = guest::parse_arguments(call)?;
    let project_path = guest::project_path(request);
    arguments.paths = paths::normalize_all(arguments.path.take(), &project_path);

    // To resolve a name, any file may be needed.
    let tool = call.name();
    let is_plain_lookup = tool == "definition"
        && !arguments.implementations
        && (arguments.fuzzy || paths::Position::parse(&arguments.name).is_none());
    let mut needed_paths = vec![String::new()];
    if tool == "outline" || is_plain_lookup {
        needed_paths.clone_from(&arguments.paths);
    }
    // This also indexes the changed files in memory, and reports in `answer` any that do not fit.
    let segments = guest::job::open_fresh_index::<SymbolIndexer>(request, &needed_paths, answer)?;
    let checkout = guest::files::checkout(request)?;
    let mut context = CallContext::new(request, arguments, segments, checkout.into(), answer)?;

    if context.arguments.for_editor && !context.arguments.fuzzy && tool != "outline" {
        let Some(name_position) = editor::name_at_cursor(&mut context)? else {
            return Ok(());
        };
        context.arguments.name = name_position;
    }

    match tool.as_str() {
        "calls" => calls::run(&mut context)?,
        "definition" => definition::run(&mut context)?,
        "references" => references::run(&mut context)?,
        impact::NAME => return impact::run(request, context),
        "outline" => outline::run(&mut context)?,
        other => {
            return Err(PluginError::Refused(format!(
                "there is no tool named {other}"
            )));
        }
    }
    context.quoted_files.report_changed(answer);
    Ok(())
}

/// The arguments of any of the tools. The host has checked them against the tool's schema.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    /// The name or position to look up. Empty for `outline`, which takes none.
    #[serde(default)]
    name: String,
    /// An agent gives one path, and a command may give several. `call` moves them to `paths`.
    path: Option<PathArgument>,
    /// The files and folders that the call is limited to. An empty path is the whole project.
    #[serde(skip)]
    paths: Vec<String>,
    /// Whether `definition` also gives each symbol's source.
    #[serde(default)]
    body: bool,
    #[serde(default)]
    implementations: bool,
    #[serde(default)]
    glob: Vec<String>,
    #[serde(default)]
    files_only: bool,
    #[serde(default)]
    declarations: bool,
    #[serde(default)]
    by_name: bool,
    #[serde(default)]
    tests_only: bool,
    /// Whether an editor asks. A position in `name` is then its cursor, and the answer has doc comments, exact
    /// extents and every use on a line. Only the language server sets this and `fuzzy`, so no schema lists them.
    #[serde(default)]
    for_editor: bool,
    /// Whether `definition` takes `name` as a few letters of a name.
    #[serde(default)]
    fuzzy: bool,
    #[serde(default)]
    direction: Direction,
    /// JSON Schema counts `2.0` as an integer, but serde does not.
    depth: Option<f64>,
    /// The line whose surroundings `outline` gives.
    line: Option<f64>,
    /// The budget of the overview that `outline` gives.
    tokens: Option<f64>,
    #[serde(flatten)]
    paging: Paging,
}

impl Arguments {
    fn depth(&self) -> usize {
        self.depth.map_or(1, |depth| depth as usize)
    }

    fn file_filter(&self) -> FileFilter {
        FileFilter {
            paths: self.paths.clone(),
            globs: self.glob.clone(),
        }
    }
}

/// What a tool reads from and writes to during one call.
struct CallContext<'a> {
    arguments: Arguments,
    resolver: Resolver,
    /// Reads the files whose lines the answer shows, and notes which of them have changed.
    quoted_files: QuotedFiles,
    /// What `describe_place` has returned, by a file's `id` and a symbol's position.
    places: FxHashMap<(usize, u32), Value>,
    /// What `Index::uses` has returned, for the names that imports give to the target.
    uses_by_name_hash: FxHashMap<u64, Vec<Candidate>>,
    answer: &'a ToolAnswer,
    max_file_bytes: u64,
    project_path: String,
}

impl<'a> CallContext<'a> {
    /// `segments` must be the index of `checkout`.
    fn new(
        request: &Request,
        arguments: Arguments,
        segments: Vec<Segment>,
        checkout: Rc<Checkout>,
        answer: &'a ToolAnswer,
    ) -> Result<Self, PluginError> {
        let max_file_bytes = crate::max_file_bytes(request)?;
        let project = Project::new(
            Index::new(segments),
            checkout.clone(),
            ProjectFolders::new(request),
            max_file_bytes,
        );
        Ok(Self {
            arguments,
            resolver: Resolver::new(project),
            quoted_files: QuotedFiles::in_checkout(checkout),
            places: FxHashMap::default(),
            uses_by_name_hash: FxHashMap::default(),
            answer,
            max_file_bytes,
            project_path: guest::project_path(request),
        })
    }

    fn index(&mut self) -> &mut Index {
        &mut self.resolver.project.index
    }

    /// Returns a JSON object that says where a definition is. Its path starts from the project's top.
    fn describe_place(&mut self, definition: &Definition) -> Value {
        let key = definition.key();
        if let Some(place) = self.places.get(&key) {
            return place.clone();
        }
        let mut place = json!({"name": definition.full_name(), "path": definition.file.path()});
        if let Some(source) = self.read_source(&definition.file.indexed) {
            let offset = definition.symbol().name_offset;
            place["line"] = source.line_number(offset).into();
            place["column"] = source.column(offset).into();
        }
        self.places.insert(key, place.clone());
        place
    }

    /// Returns the page that the call asks for, out of `total` results.
    fn requested_page(&self, total: usize) -> Result<Page, PluginError> {
        Page::new(&self.arguments.paging, DEFAULT_LIMIT, total)
    }

    /// Reads a file's text. If the file has changed since it was indexed, returns `None`, and notes
    /// the file so that the answer reports the change.
    fn read_source(&mut self, file: &IndexedFile) -> Option<SourceFile> {
        let text = self.quoted_files.read(&file.document)?;
        Some(SourceFile::new(&file.document.path, text))
    }

    fn is_in_requested_path(&self, file: &IndexedFile) -> bool {
        paths::is_within_any(&file.document.path, &self.arguments.paths)
    }

    /// Returns the files at or under the requested paths, in order of path. Fails if a path was given and
    /// has no files.
    fn files_in_requested_path(&mut self) -> Result<Vec<IndexedFile>, PluginError> {
        let mut all_files = Vec::new();
        for path in &self.arguments.paths {
            let files = self.resolver.project.index.files_within(path)?;
            if files.is_empty() && !path.is_empty() {
                return Err(PluginError::Refused(paths::not_indexed_message(path)));
            }
            all_files.extend(files);
        }
        all_files.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        all_files.dedup_by(|a, b| a.document.path == b.document.path);
        Ok(all_files)
    }

    /// Fails if a `path` argument was given and the index has no file at or under it.
    fn check_requested_path(&mut self) -> Result<(), PluginError> {
        if self.arguments.paths != [""] {
            self.files_in_requested_path()?;
        }
        Ok(())
    }
}
