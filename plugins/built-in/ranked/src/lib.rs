//! The built-in `ranked` plugin. It finds the passages that best fit a question in plain words,
//! using BM25 and a few rules about code. `docs/questions.md` gives the rules.
//!
//! A job runs `indexing`, which cuts each file into `passages` and stores their `terms` in the
//! `index`. The `ask` tool parses a `question`, computes BM25 scores in `scoring`, combines the
//! scores in `ranking`, and shows an `excerpt` of each result. A whole bug `report` becomes a question in
//! `report_question`, and its `clues` add to the scores.

mod ask;
mod clues;
mod definitions;
mod excerpt;
mod index;
mod indexing;
mod key_cache;
mod outlines;
mod passages;
mod question;
mod ranking;
mod report;
mod report_question;
mod scoring;
mod terms;

use guest::exports::status::{self, IndexStatus};
use guest::exports::{indexer, parts, tools};
use guest::segments::Catalog;
use guest::{Error, Manifest, Outcome, PluginError, Request, ToolAnswer, ToolCall, job};

use index::{FileInfo, OpenSegment, ReadStatus};
use indexing::PassageIndexer;

const DEFAULT_MAX_FILE_BYTES: u64 = 32 << 20;
/// The most that the host returns from one read. `ask` gets each file that it quotes with a single
/// read, so a larger file is not indexed.
const MAX_HOST_READ_BYTES: u64 = 64 << 20;

/// The type that implements the plugin's WIT exports.
struct Plugin;
guest::export!(Plugin: indexer, parts, status, tools);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        let summary = "Answers questions in plain words";
        manifest.identify("ranked", env!("CARGO_PKG_VERSION"), summary);
        job::declare::<PassageIndexer>(&manifest);
        manifest.read_changes_in_tools();
        manifest.combine_projects();
        manifest.use_languages();
        ask::declare_tool(&manifest);
    }

    fn index(request: Request) -> Outcome {
        job::run::<PassageIndexer>(&request)
    }
}

impl parts::Guest for Plugin {
    fn index_part(request: Request, part: parts::Part) -> Result<Vec<u8>, String> {
        job::index_part::<PassageIndexer>(&request, &part).map_err(PluginError::into_reason)
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<IndexStatus, Error> {
        if !catalog().exists() {
            return Ok(IndexStatus {
                indexed: false,
                incomplete: false,
                files: None,
                chunks: None,
                notes: Vec::new(),
            });
        }

        let segments = OpenSegment::open_all(catalog().open()?)?;
        let max_file_bytes = max_file_bytes(&request)?;
        let files: Vec<&FileInfo> = segments.iter().flat_map(OpenSegment::live_files).collect();
        let passage_count: u64 = files.iter().map(|file| u64::from(file.passage_count)).sum();

        // `files` also has the files that were skipped, such as binary files.
        let indexed_count = files
            .iter()
            .filter(|file| !ReadStatus::SKIPPED.contains(&file.read_status))
            .count();

        let mut notes = Vec::new();
        for read_status in ReadStatus::SKIPPED {
            let skipped_count = files
                .iter()
                .filter(|file| file.read_status == read_status)
                .count();
            if skipped_count > 0 {
                let reason = read_status.describe(max_file_bytes);
                notes.push(format!("{skipped_count} skipped: {reason}"));
            }
        }

        Ok(IndexStatus {
            indexed: true,
            incomplete: false,
            files: Some(indexed_count as u64),
            chunks: Some(passage_count),
            notes,
        })
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        ask::answer_question(&request, &call, &answer).map_err(Error::from)
    }
}

fn catalog() -> Catalog {
    Catalog::in_data_folder(index::FORMAT)
}

/// Returns the size of the largest file to index: the `maxFileBytes` setting, but no more than
/// `MAX_HOST_READ_BYTES`.
fn max_file_bytes(request: &Request) -> Result<u64, PluginError> {
    let configured = guest::max_file_bytes(request, DEFAULT_MAX_FILE_BYTES)?;
    Ok(configured.min(MAX_HOST_READ_BYTES))
}
