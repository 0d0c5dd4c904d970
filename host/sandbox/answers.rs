//! What a call into a plugin gives back, in types that do not depend on a version of the WIT.

use super::bindings::exports::codeindex::sync::{indexer, search};
use crate::model::{Failure, Hit};

/// How a plugin's `index` ended.
pub enum Indexed {
    /// The plugin succeeded. The text is its summary of the work.
    Done(String),
    /// Someone else is writing to the backend. The text is the backend's own message.
    Busy(String),
    Failed(Failure),
}

/// What a plugin's `search` found.
pub enum Answer {
    /// The indexed files that may match. The host reads them to see whether they do.
    Candidates(Vec<String>),
    /// Finished results, best first.
    Hits(Vec<Hit>),
}

/// Why an optional export gave no answer.
#[derive(Debug)]
pub enum NoAnswer {
    Unsupported,
    Damaged(String),
    Failed(String),
}

impl std::fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            NoAnswer::Unsupported => f.write_str("it does not support this"),
            NoAnswer::Damaged(reason) => write!(f, "the index is damaged: {reason}"),
            NoAnswer::Failed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for NoAnswer {}

impl From<&indexer::Failure> for Failure {
    fn from(indexer::Failure { reason, retry }: &indexer::Failure) -> Self {
        Self { reason: reason.clone(), retry: *retry }
    }
}

impl From<search::Answer> for Answer {
    fn from(answer: search::Answer) -> Self {
        let hit = |search::Hit { path, line, score, text }| Hit { path, line, score, text };
        match answer {
            search::Answer::Candidates(paths) => Answer::Candidates(paths),
            search::Answer::Hits(hits) => Answer::Hits(hits.into_iter().map(hit).collect()),
        }
    }
}
