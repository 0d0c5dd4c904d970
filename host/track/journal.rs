//! What a running job has acknowledged, a line for each batch. Each line's checksum ties it to the
//! baseline stored before the job, so damaged lines and those of another job are ignored.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use camino::Utf8Path;
use twox_hash::XxHash3_64;

use super::Amendment;

const CHECKSUM_DIGITS: usize = 16;

pub struct Journal {
    file: File,
    baseline_checksum: u64,
}

fn checksum(json: &[u8], baseline_checksum: u64) -> String {
    format!(
        "{:0CHECKSUM_DIGITS$x}",
        XxHash3_64::oneshot_with_seed(baseline_checksum, json)
    )
}

impl Journal {
    pub(super) fn create(path: &Utf8Path, baseline_checksum: u64) -> Result<Self> {
        Ok(Self {
            file: File::create(path).with_context(|| format!("cannot write {path}"))?,
            baseline_checksum,
        })
    }

    /// Records that the index now holds these files, and no longer holds the deleted ones.
    pub fn append(&self, acknowledgement: &Amendment) -> Result<()> {
        let json = serde_json::to_string(acknowledgement)?;
        // The leading line break ends any line that a full disk left unfinished.
        let line = format!(
            "\n{}{json}",
            checksum(json.as_bytes(), self.baseline_checksum)
        );
        let written = (&self.file)
            .write_all(line.as_bytes())
            .and_then(|()| self.file.sync_data());
        written.context("cannot record the job's progress")
    }
}

/// Skips the lines that are cut short, damaged, or from another job.
pub(super) fn read(journal: &[u8], baseline_checksum: u64) -> impl Iterator<Item = Amendment> {
    journal
        .split(|&byte| byte == b'\n')
        .filter_map(move |line| {
            let (stated, json) = line.split_at_checked(CHECKSUM_DIGITS)?;
            (stated == checksum(json, baseline_checksum).as_bytes())
                .then(|| serde_json::from_slice(json).ok())?
        })
}
