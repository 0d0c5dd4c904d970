//! The three tools, and what they share. The index has offsets only, so every line that an answer shows
//! is read from its file.

mod definition;
mod outline;
mod references;
mod source;

use on_demand::page::{self, Page, Paging};
use on_demand::paths::{self, first_few};
use on_demand::{Manifest, Request, Sources, ToolAnswer, ToolCall};
use segments::Fault;
use serde::Deserialize;
use serde_json::json;

use crate::index::{ANY_ACCENTED_NAME, File, Index, Reading};
use source::Source;

const DEFAULT_LIMIT: usize = 100;

pub fn declare(manifest: &Manifest) {
    let add = |name, description, required, properties| {
        page::add_tool(manifest, name, description, required, properties, DEFAULT_LIMIT)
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
    let mut inquiry = Inquiry {
        arguments,
        index: Index::open()?,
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
    inquiry.sources.note_changed(answer);
    Ok(())
}

impl Inquiry<'_> {
    /// The part of `total` results that this call is to give.
    fn page(&self, total: usize) -> Result<Page, Fault> {
        Page::new(&self.arguments.paging, DEFAULT_LIMIT, total)
    }

    fn source(&mut self, file: &File) -> Option<Source> {
        self.sources.text(&file.document).map(|text| Source::new(&file.document.path, text))
    }

    fn is_wanted(&self, file: &File) -> bool {
        paths::is_within(&file.document.path, &self.arguments.path)
    }

    /// The files that `path` names. It fails if there are none, or if it is one file that was not parsed.
    fn files_asked_for(&mut self) -> Result<Vec<File>, Fault> {
        let path = &self.arguments.path;
        match self.index.files_within(path)? {
            files if files.is_empty() && !path.is_empty() => Err(Fault::Refused(paths::not_indexed(path))),
            files => match &files[..] {
                [only] if only.document.path == *path && !only.digest.reading.is_parsed() => {
                    let why = only.digest.reading.describe(self.max_file_bytes);
                    Err(Fault::Refused(format!("{path} was not parsed: it is {why}")))
                }
                _ => Ok(files),
            },
        }
    }

    /// Names source files that an answer does not cover.
    fn note_unparsed(&self, files: &[&File], consequence: &str) {
        for reading in Reading::SKIPPED.into_iter().chain([Reading::ParsedInPart]) {
            let its = files.iter().filter(|file| file.digest.reading == reading);
            let paths = Vec::from_iter(its.map(|file| file.document.path.clone()));
            if !paths.is_empty() {
                let why = reading.describe(self.max_file_bytes);
                self.answer.add_note(&format!("{consequence}: {} ({why})", first_few(paths)));
            }
        }
    }

    /// Explains what a search for the name has not covered. `total` is how many results it has.
    fn note_gaps(&mut self, name: &str, total: usize) -> Result<(), Fault> {
        if total == 0 && !self.arguments.path.is_empty() {
            self.files_asked_for()?;
        }
        if !name.is_ascii() {
            let others = self.index.uses(ANY_ACCENTED_NAME)?.into_iter().map(|(file, _)| file);
            let paths = Vec::from_iter(others.filter(|file| self.is_wanted(file)).map(|file| file.document.path));
            if !paths.is_empty() {
                self.answer.add_note(&format!("these may have {name}: {} (not saved as UTF-8)", first_few(paths)));
            }
        }
        let unparsed = self.index.unparsed_with(name)?;
        // Many files of C are parsed only in part and hide nothing, so they are named only after a miss.
        let is_news = |file: &&File| self.is_wanted(file) && (total == 0 || !file.digest.reading.is_parsed());
        self.note_unparsed(&Vec::from_iter(unparsed.iter().filter(is_news)), &format!("these may have {name}"));
        Ok(())
    }
}
