//! Reads a baseline of state format 1, which had every file in `snapshot` itself. The next job of
//! its slot stores it in today's format.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;

use super::index_files::{BackendFile, DataFile, IndexFiles};
use super::{Baseline, LastJob, Snapshot, journal, journal_1_0, sealed};
use crate::model::Target;

/// A file of hashed paths that format 1 kept beside `snapshot`.
pub(super) const PATH_SET: &str = "members";
const CHECKSUM_SEED: u64 = 0;

/// The fields that were added after 1.0.0. They come last in the file.
#[derive(Deserialize)]
struct Appendix {
    target: Target,
    variables: Option<String>,
    unread: BTreeSet<String>,
    data_files: Option<Vec<DataFile>>,
    backend_files: Option<Vec<BackendFile>>,
    last_job: LastJob,
}

struct Decoded {
    baseline: Baseline,
    /// None if the file has no appendix.
    target: Option<Target>,
    checksum: u64,
}

fn decode_snapshot(bytes: &[u8]) -> Option<Decoded> {
    let (body, checksum) = sealed::body_of(bytes, CHECKSUM_SEED)?;
    let ((index_config, head, files, dirty, fingerprint), rest) =
        postcard::take_from_bytes(body).ok()?;
    let (snapshot, index_files) = (
        Snapshot::of(head, files),
        IndexFiles {
            fingerprint,
            ..IndexFiles::default()
        },
    );
    let mut baseline = Baseline {
        index_config,
        snapshot,
        dirty,
        index_files,
        ..Baseline::default()
    };
    if rest.is_empty() {
        return Some(Decoded {
            baseline,
            target: None,
            checksum,
        });
    }
    let Appendix {
        target,
        variables,
        unread,
        data_files,
        backend_files,
        last_job,
    } = postcard::from_bytes(rest).ok()?;
    baseline.index_config.variables = variables;
    baseline.index_files = IndexFiles {
        fingerprint,
        data_files,
        backend_files,
    };
    Some(Decoded {
        baseline: Baseline {
            unread,
            last_job,
            ..baseline
        },
        target: Some(target),
        checksum,
    })
}

pub(super) fn target_in(bytes: &[u8]) -> Option<Target> {
    decode_snapshot(bytes)?.target
}

/// None if `snapshot` is damaged, and there is no journal.
pub(super) fn decode(snapshot: Option<&[u8]>, journal: Option<&[u8]>) -> Result<Option<Baseline>> {
    match (snapshot.and_then(decode_snapshot), journal) {
        (
            Some(Decoded {
                mut baseline,
                target: Some(_),
                checksum,
            }),
            journal,
        ) => baseline
            .apply(journal::read(journal.unwrap_or_default(), checksum))
            .map(|()| Some(baseline)),
        (decoded, None) => Ok(decoded.map(|decoded| decoded.baseline)),
        // Without an appendix to go by, a journal can only be one that 1.0.0 left.
        (decoded, Some(journal)) => {
            journal_1_0::replay(decoded.map(|decoded| decoded.baseline), journal).map(Some)
        }
    }
}
