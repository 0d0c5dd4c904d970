//! Saves the `references` tool from resolving the same uses again for each page of a long answer.
//!
//! One question parses only so many files. For a very common name, the uses in those files come first. The
//! uses in all other files follow, unresolved, and can fill many pages. A *checkpoint* in the cursor says where
//! that second part starts, so a page in it needs only the index.

use guest::page::{self, Paging, ResultRun};
use guest::segments::Document;

use crate::index::Candidate;

#[derive(Clone, Copy)]
pub struct Checkpoint {
    /// How many of the candidate files were examined.
    pub file_count: usize,
    /// How many results they gave.
    pub result_count: usize,
    results_hash: u32,
}

impl Checkpoint {
    pub fn new(file_count: usize, results: &[ResultRun]) -> Self {
        Self {
            file_count,
            result_count: results.iter().map(|run| run.count).sum(),
            results_hash: page::hash_results(results),
        }
    }

    /// Returns the cursor's checkpoint, if the requested page starts at or after it.
    pub fn passed_by(paging: &Paging) -> Option<Self> {
        let (page_start, state) = paging.tool_state()?;
        let mut numbers = state.split('.');
        let checkpoint = Self {
            file_count: numbers.next()?.parse().ok()?,
            result_count: numbers.next()?.parse().ok()?,
            results_hash: numbers.next()?.parse().ok()?,
        };
        if page_start < checkpoint.result_count {
            return None;
        }
        Some(checkpoint)
    }

    pub fn to_text(self) -> String {
        format!(
            "{}.{}.{}",
            self.file_count, self.result_count, self.results_hash
        )
    }

    /// Returns a document that stands for all the results before the checkpoint. Its checksum changes with
    /// any of the examined files, so that a cursor is then refused.
    pub fn summary(self, examined: &[Candidate]) -> Document {
        let mut runs = Vec::new();
        for (file, _offsets) in examined {
            runs.push(ResultRun {
                document: &file.document,
                first: self.results_hash as usize,
                count: 1,
            });
        }
        Document {
            path: String::new(),
            checksum: page::hash_results(&runs).into(),
            weight: 0,
        }
    }
}
