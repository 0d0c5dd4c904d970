//! The built-in `local` plugin: an index that narrows a regex down to the files that may match.
//!
//! `terms` turns a file's text into *terms*, such as trigrams, and `plan` works out which terms a
//! regex requires. `indexing` and `builder` write the index, and `postings` reads it.
//!
//! # Format
//!
//! The index consists of *segments*. Each is a table of keys and values for a batch of files, and
//! has a *document* for each file, with its path and checksum. A key from `postings::FIRST_TERM_KEY`
//! on is a term, and its value is the *posting list*: the documents that have the term. The lower
//! keys hold the documents.

mod builder;
mod indexing;
mod plan;
mod postings;
mod terms;

use std::collections::BTreeMap;

use guest::exports::{indexer, parts, search, status, verification};
use guest::job::{self, Indexer};
use guest::segments::Catalog;
use guest::{Error, Manifest, Outcome, PluginError, Query, Request, files};

use indexing::TermIndexer;
use postings::{SkipReason, TermFrequencies};

const DEFAULT_MAX_FILE_BYTES: u64 = 64 << 20;

/// The type that implements the plugin's WIT exports.
struct Plugin;
guest::export!(Plugin: indexer, parts, search, status, verification);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        let summary = "Exact code search, with nothing else installed";
        manifest.identify("local", env!("CARGO_PKG_VERSION"), summary);
        job::declare::<TermIndexer>(&manifest);
        manifest.need_exact_search();
    }

    fn index(request: Request) -> Outcome {
        job::run::<TermIndexer>(&request)
    }
}

impl parts::Guest for Plugin {
    fn index_part(request: Request, part: parts::Part) -> Result<Vec<u8>, String> {
        job::index_part::<TermIndexer>(&request, &part).map_err(PluginError::into_reason)
    }
}

impl search::Guest for Plugin {
    fn search(_request: Request, query: Query) -> Result<search::Answer, Error> {
        let plan = plan::for_regex(&query.regex());
        let mut frequencies = TermFrequencies::default();
        let mut paths = Vec::new();
        for mut segment in catalog().open()? {
            let candidates = postings::candidates(&mut segment, &plan, &mut frequencies)?;
            for id in candidates.iter() {
                paths.push(segment.document(id)?.path);
            }
        }
        Ok(search::Answer::Candidates(paths))
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let mut status = status::IndexStatus {
            indexed: catalog().exists(),
            incomplete: false,
            files: None,
            chunks: None,
            notes: Vec::new(),
        };
        if !status.indexed {
            return Ok(status);
        }

        let mut segments = catalog().open()?;
        let max_file_bytes = max_file_bytes(&request)?;
        // A skipped file has a document too, so the loop subtracts those files.
        let mut indexed_count: usize = segments.iter().map(|segment| segment.live().len()).sum();
        for reason in SkipReason::ALL {
            let mut skipped_count = 0;
            for segment in &mut segments {
                skipped_count += postings::skipped(segment, reason)?.len();
            }
            if skipped_count == 0 {
                continue;
            }
            indexed_count -= skipped_count;
            let mut note = format!(
                "{skipped_count} skipped: {}",
                reason.describe(max_file_bytes)
            );
            if reason == SkipReason::TooLarge {
                note += " (settings.maxFileBytes)";
            }
            status.notes.push(note);
        }
        status.files = Some(indexed_count as u64);
        Ok(status)
    }
}

impl verification::Guest for Plugin {
    fn verify(request: Request) -> Result<verification::Findings, Error> {
        Ok(verification::Findings {
            endpoint: "the provider's data folder".into(),
            reports: vec![compare_with_files(&request)?],
            // On `--repair`, the host itself indexes the reported files again.
            repair: None,
        })
    }
}

/// Compares each document with its file. Also reads the whole index, and fails if it is damaged.
fn compare_with_files(request: &Request) -> Result<verification::Report, PluginError> {
    let checkout = files::checkout(request)?;
    let max_file_bytes = max_file_bytes(request)?;
    // A document is removed from this map once its file has been compared with it.
    let mut checksum_by_path = BTreeMap::new();
    for segment in catalog().open_if_exists()? {
        for (document, _terms) in postings::read_documents(segment)? {
            checksum_by_path.insert(document.path, document.checksum);
        }
    }
    let indexed_count = checksum_by_path.len();

    let paths = checkout.paths();
    let mut outdated_paths = Vec::new();
    for (position, file) in files::read_all(&checkout, &paths, max_file_bytes).enumerate() {
        guest::host::progress::report(position as u64, Some(paths.len() as u64), &file.path);
        let indexed_checksum = checksum_by_path.remove(&file.path);
        if indexed_checksum != Some(indexing::checksum(&file.content)) {
            outdated_paths.push(file.path);
        }
    }

    Ok(verification::Report {
        collection: request.provider(),
        project_path: request.project().map(|project| project.path),
        // The number of files that should be in the index.
        claimed: paths.len() as u64,
        present: indexed_count as u64,
        // The files that are missing from the index, or have changed since they were indexed.
        stranded: outdated_paths,
        // Even an empty file has a document, so no file is missing for being blank.
        blank: Vec::new(),
        // The documents that are left in the map have no file.
        orphaned: checksum_by_path.into_keys().collect(),
        details: "{}".into(),
    })
}

fn catalog() -> Catalog {
    Catalog::in_data_folder(TermIndexer::FORMAT)
}

fn max_file_bytes(request: &Request) -> Result<u64, PluginError> {
    guest::max_file_bytes(request, DEFAULT_MAX_FILE_BYTES)
}
