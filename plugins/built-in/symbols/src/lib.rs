//! The built-in `symbols` plugin: definitions, references and outlines, from tree-sitter's grammars.
//! `docs/symbols.md` says what it finds, and `docs/architecture.md` describes the index.

mod file_kind;
mod index;
mod mention;
mod names;
mod parse;
mod spellings;
mod symbol;
mod tools;
mod update;
mod words;

use index::{CATALOG, Index, Reading};
use on_demand::{Error, Manifest, Outcome, Request, ToolAnswer, ToolCall, indexer, job, status};
use segments::Fault;

/// A syntax tree can take a hundred times the memory of its text.
const DEFAULT_MAX_FILE_BYTES: u64 = 1 << 20;

struct Plugin;
on_demand::bindings::export!(Plugin);

fn max_file_bytes(request: &Request) -> Result<u64, Fault> {
    on_demand::max_file_bytes(request, DEFAULT_MAX_FILE_BYTES)
}

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        on_demand::describe(
            &manifest,
            "symbols",
            "Definitions, references and outlines",
            &CATALOG,
        );
        tools::declare(&manifest);
    }

    fn index(request: Request) -> Outcome {
        job::run::<update::Update>(&request)
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let indexed = CATALOG.exists();
        let mut status = status::IndexStatus {
            indexed,
            incomplete: false,
            files: None,
            chunks: None,
            notes: Vec::new(),
        };
        if !indexed {
            return Ok(status);
        }
        let (files, max_bytes) = (
            Index::new(CATALOG.open()?).digests()?,
            max_file_bytes(&request)?,
        );
        let count = |reading| files.iter().filter(|file| file.reading == reading).count();
        status.files = Some(files.iter().filter(|file| file.reading.is_parsed()).count() as u64);
        let symbols = files
            .iter()
            .map(|file| u64::from(file.symbols))
            .sum::<u64>();
        status.notes.push(format!(
            "{symbols} symbol{}",
            if symbols == 1 { "" } else { "s" }
        ));
        let in_part = count(Reading::ParsedInPart);
        status
            .notes
            .extend((in_part > 0).then(|| format!("{in_part} parsed only in part")));
        for skipped in Reading::SKIPPED
            .into_iter()
            .filter(|reading| count(*reading) > 0)
        {
            status.notes.push(format!(
                "{} skipped: {}",
                count(skipped),
                skipped.describe(max_bytes)
            ));
        }
        Ok(status)
    }
}

impl on_demand::tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        Ok(tools::call(&request, &call, &answer)?)
    }
}
