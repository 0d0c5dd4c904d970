//! Declares the tools `definition`, `references` and `outline`, and dispatches their calls. The
//! index has only offsets, so every line that an answer shows is read from its file.

mod definition;
mod gaps;
mod outline;
mod references;
mod source;

use guest::files::QuotedFiles;
use guest::page::{self, Page, Paging};
use guest::{Manifest, PluginError, Request, ToolAnswer, ToolCall, paths};
use serde::Deserialize;
use serde_json::json;

use crate::index::{Index, IndexedFile};
use crate::indexing::SymbolIndexer;
use source::SourceFile;

/// How many results a page has if the call sets no `limit`.
const DEFAULT_LIMIT: usize = 100;

/// Adds the tools, with their descriptions and schemas, to the plugin's manifest.
pub fn declare(manifest: &Manifest) {
    let path_filter = json!({"type": "string", "description": "Only in this file or folder."});

    let required_argument = "name";
    page::add_tool(
        manifest,
        "definition",
        "Find where a function, method, type, constant or macro is defined, with its signature and line range. Use \
         it when you know the name.",
        required_argument,
        json!({
            "name": {"type": "string", "minLength": 1, "description": "Exact, such as total or Cart.total."},
            "body": {"type": "boolean", "description": "Also give its source."},
            "path": path_filter,
        }),
        DEFAULT_LIMIT,
    );

    let required_argument = "name";
    page::add_tool(
        manifest,
        "references",
        "Find the lines of code that use a name, each with the function around it. It skips comments and strings, \
         and goes by name, not by type.",
        required_argument,
        json!({"name": {"type": "string", "minLength": 1}, "path": path_filter}),
        DEFAULT_LIMIT,
    );

    let required_argument = "path";
    page::add_tool(
        manifest,
        "outline",
        "List the symbols of a file or folder, nested, with line ranges. Use it to choose which lines to read.",
        required_argument,
        json!({"path": {"type": "string", "description": "Relative to the project."}}),
        DEFAULT_LIMIT,
    );
}

/// Runs the tool that `call` names, and writes its results to `answer`.
pub fn call(request: &Request, call: &ToolCall, answer: &ToolAnswer) -> Result<(), PluginError> {
    let mut arguments: Arguments = guest::parse_arguments(call)?;
    arguments.path = paths::normalize(&arguments.path, &guest::project_path(request));

    let requested_paths = std::slice::from_ref(&arguments.path);
    // This also indexes the changed files in memory, and reports in `answer` any that do not fit.
    let segments = guest::job::open_fresh_index::<SymbolIndexer>(request, requested_paths, answer)?;
    let mut context = CallContext {
        arguments,
        index: Index::new(segments),
        quoted_files: QuotedFiles::new(request)?,
        answer,
        max_file_bytes: crate::max_file_bytes(request)?,
    };

    match call.name().as_str() {
        "definition" => definition::run(&mut context)?,
        "references" => references::run(&mut context)?,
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
struct Arguments {
    /// The name to look up. Empty for `outline`, which takes none.
    #[serde(default)]
    name: String,
    /// The file or folder that the call is limited to. An empty path is the whole project.
    #[serde(default)]
    path: String,
    /// Whether `definition` also gives each symbol's source.
    #[serde(default)]
    body: bool,
    #[serde(flatten)]
    paging: Paging,
}

/// What a tool reads from and writes to during one call.
struct CallContext<'a> {
    arguments: Arguments,
    index: Index,
    /// Reads the files whose lines the answer shows, and notes which of them have changed.
    quoted_files: QuotedFiles,
    answer: &'a ToolAnswer,
    max_file_bytes: u64,
}

impl CallContext<'_> {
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
        paths::is_within(&file.document.path, &self.arguments.path)
    }

    /// Returns the files at or under the `path` argument. Fails if a path was given and has no
    /// files.
    fn files_in_requested_path(&mut self) -> Result<Vec<IndexedFile>, PluginError> {
        let path = &self.arguments.path;
        let files = self.index.files_within(path)?;
        if files.is_empty() && !path.is_empty() {
            return Err(PluginError::Refused(paths::not_indexed_message(path)));
        }
        Ok(files)
    }

    /// Fails if a `path` argument was given and the index has no file at or under it.
    fn check_requested_path(&mut self) -> Result<(), PluginError> {
        if !self.arguments.path.is_empty() {
            self.files_in_requested_path()?;
        }
        Ok(())
    }
}
