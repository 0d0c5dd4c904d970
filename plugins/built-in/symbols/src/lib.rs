//! The built-in `symbols` plugin: definitions, references and outlines.
//!
//! The host gets each file's facts from a language plugin. `parsed_file` turns them into *symbols*
//! (the names that the file defines) and *uses* (the names that it refers to). `indexing` decides
//! what to keep of each file, `index` stores that and reads it back,
//! `resolve` works out what a use means, and `tools` answers calls.
//! `docs/questions.md` says what is found.

mod find_mentions;
mod index;
mod indexing;
mod mention;
mod names;
mod parsed_file;
mod resolve;
mod spellings;
mod symbol;
mod tools;
mod words;

use guest::exports::{indexer, status};
use guest::segments::Catalog;
use guest::{Error, Manifest, Outcome, PluginError, Request, ToolAnswer, ToolCall, job};

use index::{FileSummary, Index, ParseStatus};
use indexing::SymbolIndexer;

/// The size of the largest file that is parsed. A syntax tree can take a hundred times the memory
/// of its text.
const DEFAULT_MAX_FILE_BYTES: u64 = 1 << 20;

/// The type that implements the interfaces which this plugin exports to the host.
struct Plugin;
guest::export!(Plugin: indexer, status, tools);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        let summary = "Definitions, references and outlines";
        manifest.identify("symbols", env!("CARGO_PKG_VERSION"), summary);
        job::declare::<SymbolIndexer>(&manifest);
        manifest.use_languages();
        // Tell the host that a tool call reads the changed files itself, so that its answer is
        // fresh even if no job can run first.
        manifest.read_changes_in_tools();
        manifest.combine_projects();
        tools::declare(&manifest);
    }

    fn index(request: Request) -> Outcome {
        job::run::<SymbolIndexer>(&request)
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let mut index_status = status::IndexStatus {
            indexed: catalog().exists(),
            incomplete: false,
            files: None,
            chunks: None,
            notes: Vec::new(),
        };
        if !index_status.indexed {
            return Ok(index_status);
        }

        let files = Index::new(catalog().open()?).file_summaries()?;
        let parsed_count = files.iter().filter(|file| file.status.is_parsed()).count();
        index_status.files = Some(parsed_count as u64);
        index_status.notes = status_notes(&files, max_file_bytes(&request)?);
        Ok(index_status)
    }
}

impl guest::exports::tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        Ok(tools::call(&request, &call, &answer)?)
    }
}

/// Returns the list of the segments (the immutable files) that make up the project's index.
fn catalog() -> Catalog {
    Catalog::in_data_folder(index::FORMAT)
}

/// Returns the provider's `maxFileBytes` setting, or its default.
fn max_file_bytes(request: &Request) -> Result<u64, PluginError> {
    guest::max_file_bytes(request, DEFAULT_MAX_FILE_BYTES)
}

/// Returns the notes that the `list` command shows: the number of symbols, the number of files
/// with syntax errors, and the number of skipped files for each reason.
fn status_notes(files: &[FileSummary], max_file_bytes: u64) -> Vec<String> {
    let symbol_count: u64 = files.iter().map(|file| u64::from(file.symbol_count)).sum();
    let plural_ending = if symbol_count == 1 { "" } else { "s" };
    let mut notes = vec![format!("{symbol_count} symbol{plural_ending}")];

    let partly_parsed_count = count_with_status(files, ParseStatus::ParsedInPart);
    if partly_parsed_count > 0 {
        notes.push(format!("{partly_parsed_count} parsed only in part"));
    }

    for status in ParseStatus::SKIPPED {
        let count = count_with_status(files, status);
        if count > 0 {
            let reason = status.describe(max_file_bytes);
            notes.push(format!("{count} skipped: {reason}"));
        }
    }
    notes
}

fn count_with_status(files: &[FileSummary], status: ParseStatus) -> usize {
    files.iter().filter(|file| file.status == status).count()
}
