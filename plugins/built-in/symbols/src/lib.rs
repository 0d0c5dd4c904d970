//! The built-in `symbols` plugin: definitions, references and outlines, from tree-sitter's grammars.
//! `docs/symbols.md` says what it finds, and `docs/architecture.md` describes the index.

mod index;
mod names;
mod parse;
mod symbol;
mod tools;
mod update;

use bindings::codeindex::sync::log::{Level, log};
use bindings::codeindex::sync::tool_calls::{ToolAnswer, ToolCall};
use bindings::codeindex::sync::types::{Error, Request};
use bindings::exports::codeindex::sync::indexer::{Failure, Manifest, Outcome};
use bindings::exports::codeindex::sync::{self as exports, indexer, status};
use index::{CATALOG, Index, Reading};
use segments::Fault;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:symbols; world plugin {
            include codeindex:sync/provider@1.1.0;
            export codeindex:sync/status@1.1.0;
            export codeindex:sync/tools@1.1.0;
        }",
        world: "codeindex:symbols/plugin",
        generate_all,
    });
}

/// A syntax tree can take a hundred times the memory of its text.
const DEFAULT_MAX_FILE_BYTES: u64 = 1 << 20;

struct Plugin;
bindings::export!(Plugin with_types_in bindings);

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damaged(reason) => Error::Damaged(reason),
            Fault::Io(reason) | Fault::Refused(reason) => Error::Failed(reason),
        }
    }
}

fn max_file_bytes(request: &Request) -> Result<u64, Fault> {
    segments::max_file_bytes(&request.settings(), DEFAULT_MAX_FILE_BYTES, |warning| log(Level::Warn, warning))
}

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("symbols", env!("CARGO_PKG_VERSION"), "Definitions, references and outlines");
        manifest.set_index_version(CATALOG.format);
        manifest.need_checkout();
        manifest.need_data();
        manifest.share_data();
        tools::declare(&manifest);
    }

    fn index(request: Request) -> Outcome {
        match update::run(&request) {
            Ok(summary) => Outcome::Done(summary),
            Err(Fault::Refused(reason)) => Outcome::Failed(Failure { reason, retry: false }),
            Err(Fault::Damaged(reason) | Fault::Io(reason)) => {
                CATALOG.discard_unpublished();
                Outcome::Failed(Failure { reason, retry: true })
            }
        }
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let indexed = CATALOG.exists();
        let mut status =
            status::IndexStatus { indexed, incomplete: false, files: None, chunks: None, notes: Vec::new() };
        if !indexed {
            return Ok(status);
        }
        let (files, max_bytes) = (Index::open()?.digests()?, max_file_bytes(&request)?);
        let count = |reading| files.iter().filter(|file| file.reading == reading).count();
        status.files = Some((count(Reading::Parsed) + count(Reading::ParsedInPart)) as u64);
        let symbols = files.iter().map(|file| u64::from(file.symbols)).sum::<u64>();
        status.notes.push(format!("{symbols} symbol{}", if symbols == 1 { "" } else { "s" }));
        let in_part = count(Reading::ParsedInPart);
        status.notes.extend((in_part > 0).then(|| format!("{in_part} parsed only in part")));
        for skipped in Reading::SKIPPED.into_iter().filter(|reading| count(*reading) > 0) {
            status.notes.push(format!("{} skipped: {}", count(skipped), skipped.describe(max_bytes)));
        }
        Ok(status)
    }
}

impl exports::tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        Ok(tools::call(&request, &call, &answer)?)
    }
}
