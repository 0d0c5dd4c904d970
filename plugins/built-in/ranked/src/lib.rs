//! The built-in `ranked` plugin: the passages that best fit a question in plain words, by BM25 and a few
//! rules about code. `docs/ask.md` gives the rules, and `docs/architecture.md` describes the index.

mod ask;
mod bm25;
mod definitions;
mod evidence;
mod excerpt;
mod index;
mod passages;
mod purpose;
mod question;
mod ranking;
mod terms;
mod update;
mod vocabulary;

use index::{CATALOG, OpenSegment, Reading};
use on_demand::status::IndexStatus;
use on_demand::{
    Error, Manifest, Outcome, Request, ToolAnswer, ToolCall, indexer, job, paths, status, tools,
};
use segments::Fault;

const DEFAULT_MAX_FILE_BYTES: u64 = 32 << 20;

struct Plugin;
on_demand::bindings::export!(Plugin);

fn max_file_bytes(request: &Request) -> Result<u64, Fault> {
    // An answer quotes a file from one read, which the host limits to this.
    Ok(on_demand::max_file_bytes(request, DEFAULT_MAX_FILE_BYTES)?.min(64 << 20))
}

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        on_demand::describe(
            &manifest,
            "ranked",
            "Answers questions in plain words",
            &CATALOG,
        );
        ask::declare(&manifest);
    }

    fn index(request: Request) -> Outcome {
        job::run::<update::Update>(&request)
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<IndexStatus, Error> {
        if !CATALOG.exists() {
            return Ok(IndexStatus {
                indexed: false,
                incomplete: false,
                files: None,
                chunks: None,
                notes: Vec::new(),
            });
        }
        let (segments, max_file_bytes) = (OpenSegment::all()?, max_file_bytes(&request)?);
        let files = Vec::from_iter(
            segments
                .iter()
                .flat_map(OpenSegment::live_facts)
                .map(|(_, facts)| facts),
        );
        let skipped = Reading::SKIPPED
            .map(|why| (files.iter().filter(|file| file.reading == why).count(), why));
        let note = |(count, why): &(usize, Reading)| {
            format!("{count} skipped: {}", why.describe(max_file_bytes))
        };
        Ok(IndexStatus {
            indexed: true,
            incomplete: false,
            files: Some(
                (files.len() - skipped.iter().map(|(count, _)| count).sum::<usize>()) as u64,
            ),
            chunks: Some(files.iter().map(|file| u64::from(file.passages)).sum()),
            notes: skipped
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(note)
                .collect(),
        })
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        Ok(ask::call(&request, &call, &answer)?)
    }
}
