//! The journal: the paths that a running job's plugin has *acknowledged*, that is, reported as
//! safely stored in the index. If the job fails, the next job need not index those paths again.
//!
//! # Format
//!
//! The `journal` file in the index directory has a line for each acknowledged batch. Each line is
//! written as a line break, a checksum in 16 lowercase hex digits, and an [`Amendment`] in JSON.
//!
//! The checksum is the XXH3-64 hash of the JSON, seeded with the checksum of the *baseline*: the
//! record of what the index held before the job. So a line fails the check if it is damaged, and
//! also if it belongs to another job. Such a line is ignored, so its paths are indexed again.
//!
//! Version 1.0.0 used another format, which `compat::baselines` converts.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use camino::Utf8Path;
use twox_hash::XxHash3_64;

use super::Amendment;

const CHECKSUM_DIGITS: usize = 16;

/// A running job's journal, open for writing.
pub struct Journal {
    file: File,
    baseline_checksum: u64,
}

impl Journal {
    /// Creates an empty journal at `path`, in place of any earlier journal.
    pub(super) fn create(path: &Utf8Path, baseline_checksum: u64) -> Result<Self> {
        let file = File::create(path).with_context(|| format!("cannot write {path}"))?;
        Ok(Self {
            file,
            baseline_checksum,
        })
    }

    /// Records that the index holds `acknowledgement.files`, and no longer holds
    /// `acknowledgement.deleted`.
    pub fn append(&self, acknowledgement: &Amendment) -> Result<()> {
        let json = serde_json::to_string(acknowledgement)?;
        let checksum = line_checksum(json.as_bytes(), self.baseline_checksum);
        // The line break comes first, to end any line that a full disk left unfinished.
        let line = format!("\n{checksum}{json}");
        self.write_and_flush(&line)
            .context("cannot record the job's progress")
    }

    fn write_and_flush(&self, line: &str) -> io::Result<()> {
        let mut file = &self.file;
        file.write_all(line.as_bytes())?;
        file.sync_data()
    }
}

/// Returns the acknowledgements in a journal. Skips lines that are truncated, damaged, or from
/// another job.
pub(super) fn parse(
    journal_bytes: &[u8],
    baseline_checksum: u64,
) -> impl Iterator<Item = Amendment> {
    journal_bytes
        .split(|&byte| byte == b'\n')
        .filter_map(move |line| parse_line(line, baseline_checksum))
}

fn parse_line(line: &[u8], baseline_checksum: u64) -> Option<Amendment> {
    let (stored_checksum, json) = line.split_at_checked(CHECKSUM_DIGITS)?;
    if stored_checksum != line_checksum(json, baseline_checksum).as_bytes() {
        return None;
    }
    serde_json::from_slice(json).ok()
}

fn line_checksum(json: &[u8], baseline_checksum: u64) -> String {
    let hash = XxHash3_64::oneshot_with_seed(baseline_checksum, json);
    format!("{hash:0CHECKSUM_DIGITS$x}")
}
