//! The three tools, and what they share. The index has offsets only, so every line that an answer shows
//! is read from its file.

mod definition;
mod gaps;
mod outline;
mod references;
mod source;

use on_demand::page::{self, Page, Paging};
use on_demand::paths;
use on_demand::{Manifest, Request, Sources, ToolAnswer, ToolCall};
use segments::Fault;
use serde::Deserialize;
use serde_json::json;

use crate::index::{File, Index};
use crate::update::Update;
use source::Source;

const DEFAULT_LIMIT: usize = 100;

pub fn declare(manifest: &Manifest) {
    let add = |name, description, required, properties| {
        page::add_tool(
            manifest,
            name,
            description,
            required,
            properties,
            DEFAULT_LIMIT,
        )
    };
    let within = json!({"type": "string", "description": "Only in this file or folder."});
    add(
        "definition",
        "Find where a function, method, type, constant or macro is defined, with its signature and line range. Use \
         it when you know the name.",
        "name",
        json!({
            "name": {"type": "string", "minLength": 1, "description": "Exact, such as total or Cart.total."},
            "body": {"type": "boolean", "description": "Also give its source."},
            "path": within,
        }),
    );
    add(
        "references",
        "Find the lines of code that use a name, each with the function around it. It skips comments and strings, \
         and goes by name, not by type.",
        "name",
        json!({"name": {"type": "string", "minLength": 1}, "path": within}),
    );
    add(
        "outline",
        "List the symbols of a file or folder, nested, with line ranges. Use it to choose which lines to read.",
        "path",
        json!({"path": {"type": "string", "description": "Relative to the project."}}),
    );
}

/// The arguments of any of the tools. The host has checked them against the tool's schema.
#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    name: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    body: bool,
    #[serde(flatten)]
    paging: Paging,
}

/// One call.
struct Inquiry<'a> {
    arguments: Arguments,
    index: Index,
    sources: Sources,
    answer: &'a ToolAnswer,
    max_file_bytes: u64,
}

pub fn call(request: &Request, call: &ToolCall, answer: &ToolAnswer) -> Result<(), Fault> {
    let mut arguments: Arguments = on_demand::arguments(call)?;
    arguments.path = paths::in_project(&arguments.path, &on_demand::project(request));
    let segments =
        on_demand::open_index::<Update>(request, std::slice::from_ref(&arguments.path), answer)?;
    let mut inquiry = Inquiry {
        arguments,
        index: Index::new(segments),
        sources: Sources::new(request)?,
        answer,
        max_file_bytes: crate::max_file_bytes(request)?,
    };
    match call.name().as_str() {
        "definition" => definition::answer(&mut inquiry),
        "references" => references::answer(&mut inquiry),
        "outline" => outline::answer(&mut inquiry),
        other => Err(Fault::Refused(format!("there is no tool named {other}"))),
    }?;
    inquiry.sources.report_changed(answer);
    Ok(())
}

impl Inquiry<'_> {
    /// The part of `total` results that this call is to give.
    fn page(&self, total: usize) -> Result<Page, Fault> {
        Page::new(&self.arguments.paging, DEFAULT_LIMIT, total)
    }

    fn source(&mut self, file: &File) -> Option<Source> {
        self.sources
            .text(&file.document)
            .map(|text| Source::new(&file.document.path, text))
    }

    fn is_wanted(&self, file: &File) -> bool {
        paths::is_within(&file.document.path, &self.arguments.path)
    }

    /// The files that `path` names. It fails if there are none.
    fn files_asked_for(&mut self) -> Result<Vec<File>, Fault> {
        let path = &self.arguments.path;
        let files = self.index.files_within(path)?;
        if files.is_empty() && !path.is_empty() {
            return Err(Fault::Refused(paths::not_indexed(path)));
        }
        Ok(files)
    }
}
