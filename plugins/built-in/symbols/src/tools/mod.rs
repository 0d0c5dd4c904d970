//! The three tools, and what they share. The index has offsets only, so every line that an answer shows
//! is read from its file.

mod definition;
mod outline;
mod page;
mod references;
mod source;

use segments::Fault;
use serde::Deserialize;
use serde_json::json;

use crate::bindings::codeindex::sync::files::Checkout;
use crate::index::{ANY_ACCENTED_NAME, File, Index, Reading};
use crate::{Manifest, Request, ToolAnswer, ToolCall, names};
use page::{DEFAULT_LIMIT, MAX_LIMIT, Page};
use source::Source;

const NAMED_FILES: usize = 5;

pub fn declare(manifest: &Manifest) {
    let add = |name, description, required: &str, mut properties: serde_json::Value| {
        properties["limit"] = json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT});
        properties["cursor"] = json!({"type": "string", "description": "From a reply that was cut."});
        let schema =
            json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
        manifest.add_tool(name, description, &schema.to_string(), true);
    };
    let within = json!({"type": "string", "description": "Only in this file or folder."});
    add(
        "definition",
        "Find where a function, method, type, constant or macro is defined, with its signature and line range.",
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
    /// A schema's `integer` may be written as `5.0`.
    limit: Option<f64>,
    cursor: Option<String>,
}

/// One call.
struct Inquiry<'a> {
    arguments: Arguments,
    index: Index,
    checkout: Checkout,
    answer: &'a ToolAnswer,
    max_file_bytes: u64,
    /// The files whose hits are left out, since they are no longer as the index has them.
    changed: Vec<String>,
}

pub fn call(request: &Request, call: &ToolCall, answer: &ToolAnswer) -> Result<(), Fault> {
    let mut arguments: Arguments = serde_json::from_str(&call.arguments())
        .map_err(|error| Fault::Refused(format!("the arguments are not valid: {error}")))?;
    arguments.path = in_project(&arguments.path, &request.project().map(|project| project.path).unwrap_or_default());
    let mut inquiry = Inquiry {
        arguments,
        index: Index::open()?,
        checkout: request.checkout().map_err(Fault::Refused)?,
        answer,
        max_file_bytes: crate::max_file_bytes(request)?,
        changed: Vec::new(),
    };
    match call.name().as_str() {
        "definition" => definition::answer(&mut inquiry),
        "references" => references::answer(&mut inquiry),
        "outline" => outline::answer(&mut inquiry),
        other => Err(Fault::Refused(format!("there is no tool named {other}"))),
    }?;
    if !inquiry.changed.is_empty() {
        answer.add_note(&format!("left out, as changed since they were indexed: {}", first_few(inquiry.changed)));
    }
    Ok(())
}

/// A path as the index spells it. Agents also write `./a`, `a/` and absolute paths.
fn in_project(path: &str, project: &str) -> String {
    if path.starts_with('/') && !names::is_within(path, project) {
        return path.into();
    }
    let mut parts = Vec::new();
    for part in path.strip_prefix(project).unwrap_or(path).split('/').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn first_few(mut items: Vec<String>) -> String {
    let others = items.split_off(items.len().min(NAMED_FILES)).len();
    items.join(", ") + &if others == 0 { String::new() } else { format!(" and {others} more") }
}

impl Inquiry<'_> {
    /// The part of `total` results that this call is to give.
    fn page(&self, total: usize) -> Result<Page, Fault> {
        let limit = self.arguments.limit.map_or(DEFAULT_LIMIT, |limit| limit as usize);
        Page::new(self.arguments.cursor.as_deref(), limit, total)
    }

    fn source(&mut self, file: &File) -> Option<Source> {
        let source = Source::read(&self.checkout, &file.document);
        if source.is_none() && !self.changed.contains(&file.document.path) {
            self.changed.push(file.document.path.clone());
        }
        source
    }

    fn is_wanted(&self, file: &File) -> bool {
        names::is_within(&file.document.path, &self.arguments.path)
    }

    /// The files that `path` names. It fails if there are none, or if it is one file that was not parsed.
    fn files_asked_for(&mut self) -> Result<Vec<File>, Fault> {
        let path = &self.arguments.path;
        match self.index.files_within(path)? {
            files if files.is_empty() && !path.is_empty() => Err(Fault::Refused(format!(
                "the project has no file at or under {path} that git shows; name one that is not ignored, by its path from the project's top"
            ))),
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
