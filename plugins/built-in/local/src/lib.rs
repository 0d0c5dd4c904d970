//! The built-in `local` plugin: a trigram index that narrows a regex down to candidate files.
//! `docs/architecture.md` describes the format.

mod builder;
mod joint;
mod plan;
mod postings;
mod trigram;
mod update;
mod verify;

use bindings::codeindex::sync::log::{Level, log};
use bindings::codeindex::sync::queries::Query;
use bindings::codeindex::sync::types::{Error, Request};
use bindings::exports::codeindex::sync::indexer::{Failure, Manifest, Outcome};
use bindings::exports::codeindex::sync::{indexer, search, status, verification};
use postings::{Frequencies, Skip};
use segments::{Catalog, Fault};

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:local; world plugin {
            include codeindex:sync/provider@1.2.0;
            export codeindex:sync/status@1.2.0;
            export codeindex:sync/search@1.2.0;
            export codeindex:sync/verification@1.2.0;
        }",
        world: "codeindex:local/plugin",
        generate_all,
    });
}

const CATALOG: Catalog = Catalog { format: 1 };
const DEFAULT_MAX_FILE_BYTES: u64 = 64 << 20;
const PROBE_BYTES: usize = 64 << 10;
const OVER_MEMORY: &str = "larger than maxMemoryMb, or than 1 GiB";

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
    segments::max_file_bytes(&request.settings(), DEFAULT_MAX_FILE_BYTES, |warning| {
        log(Level::Warn, warning)
    })
}

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify(
            "local",
            env!("CARGO_PKG_VERSION"),
            "Exact code search, with nothing else installed",
        );
        manifest.set_index_version(CATALOG.format);
        manifest.need_checkout();
        manifest.need_data();
        manifest.share_data();
    }

    fn index(request: Request) -> Outcome {
        match update::run(&request) {
            Ok(summary) => Outcome::Done(summary),
            Err(Fault::Refused(reason)) => Outcome::Failed(Failure {
                reason,
                retry: false,
            }),
            Err(Fault::Damaged(reason)) => Outcome::Failed(Failure {
                reason,
                retry: true,
            }),
            Err(Fault::Io(reason)) => {
                // WASI reports a failed write only as "I/O error". A write through the host gives the
                // cause, such as a full disk.
                let reason = match request.store("probe", &vec![1; PROBE_BYTES]) {
                    Ok(()) => reason,
                    Err(cause) => format!("{reason}; {cause}"),
                };
                CATALOG.discard_unpublished();
                Outcome::Failed(Failure {
                    reason,
                    retry: true,
                })
            }
        }
    }
}

impl search::Guest for Plugin {
    fn search(_: Request, query: Query) -> Result<search::Answer, Error> {
        let plan = plan::for_regex(&query.regex());
        let (mut paths, mut frequencies) = (Vec::new(), Frequencies::default());
        for mut segment in CATALOG.open()? {
            for number in postings::candidates(&mut segment, &plan, &mut frequencies)?.iter() {
                paths.push(segment.document(number)?.path);
            }
        }
        Ok(search::Answer::Candidates(paths))
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        let mut status = status::IndexStatus {
            indexed: CATALOG.exists(),
            incomplete: false,
            files: None,
            chunks: None,
            notes: Vec::new(),
        };
        if !status.indexed {
            return Ok(status);
        }
        let mut segments = CATALOG.open()?;
        let mut files: usize = segments.iter().map(|segment| segment.live().len()).sum();
        let too_large = format!(
            "over {} bytes (settings.maxFileBytes)",
            max_file_bytes(&request)?
        );
        let reasons = [
            (Skip::Binary, "binary"),
            (Skip::TooLarge, &too_large),
            (Skip::TooLargeForMemory, OVER_MEMORY),
            (Skip::Unreadable, "unreadable"),
        ];
        for (skip, why) in reasons {
            let counts = segments
                .iter_mut()
                .map(|segment| Ok(postings::skipped(segment, skip)?.len()));
            let count = counts.sum::<Result<usize, Fault>>()?;
            files -= count;
            status
                .notes
                .extend((count > 0).then(|| format!("{count} skipped: {why}")));
        }
        Ok(status::IndexStatus {
            files: Some(files as u64),
            ..status
        })
    }
}

impl verification::Guest for Plugin {
    fn verify(request: Request) -> Result<verification::Findings, Error> {
        let reports = vec![verify::report(&request)?];
        Ok(verification::Findings {
            endpoint: "the provider's data folder".into(),
            reports,
            repair: None,
        })
    }
}
