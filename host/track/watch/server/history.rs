//! The changes that a watcher has seen lately, in order.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use super::path_map::{PathMap, remove_tree};
use crate::track::watch::{Changes, Token};

/// Bounds the watcher's memory. An asker who is further behind than this does as well with a scan.
pub const MAX_PATHS: usize = 50_000;

pub struct History {
    instance: u64,
    /// The sequence number of the newest batch.
    sequence: u64,
    batches: VecDeque<Changes>,
    paths: usize,
}

fn paths_in(batch: &Changes) -> usize {
    batch.touched.len() + batch.shown.len()
}

impl History {
    /// A history that knows no earlier token.
    pub fn new() -> Self {
        Self {
            instance: RandomState::new().hash_one(()),
            sequence: 0,
            batches: VecDeque::new(),
            paths: 0,
        }
    }

    pub fn token(&self, git_writes: u64) -> Token {
        Token {
            instance: self.instance,
            sequence: self.sequence,
            git_writes,
        }
    }

    pub fn add(&mut self, batch: Changes) {
        self.sequence += 1;
        self.paths += paths_in(&batch);
        self.batches.push_back(batch);
        while self.paths > MAX_PATHS {
            self.paths -= self.batches.pop_front().as_ref().map_or(0, paths_in);
        }
    }

    /// None if the token is another instance's, or too old.
    pub fn since(&self, token: Token) -> Option<Changes> {
        let newer = self
            .sequence
            .checked_sub(token.sequence)
            .filter(|_| token.instance == self.instance)?;
        let first = self.batches.len().checked_sub(newer.try_into().ok()?)?;
        let (mut touched, mut shown) = (BTreeSet::new(), PathMap::new());
        for batch in self.batches.range(first..) {
            for path in &batch.touched {
                remove_tree(&mut shown, path);
                touched.insert(path.clone());
            }
            shown.extend(batch.shown.iter().cloned());
        }
        Some(Changes {
            touched: touched.into_iter().collect(),
            shown: shown.into_iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::track::watch::Shown;

    fn batch(touched: &[&str], shown: &[&str]) -> Changes {
        Changes {
            touched: touched.iter().map(|&path| path.into()).collect(),
            shown: shown
                .iter()
                .map(|&path| (path.into(), Shown::Tracked))
                .collect(),
        }
    }

    #[test]
    fn a_touched_folder_replaces_what_was_shown_in_it_and_nothing_beside_it() {
        let mut history = History::new();
        let start = history.token(0);
        history.add(batch(&["a-b", "a/x", "a0"], &["a-b", "a/x", "a0"]));
        let middle = history.token(0);
        history.add(batch(&["a"], &["a/y"]));
        assert_eq!(
            history.since(start),
            Some(batch(&["a", "a-b", "a/x", "a0"], &["a-b", "a/y", "a0"]))
        );
        assert_eq!(history.since(middle), Some(batch(&["a"], &["a/y"])));
        assert_eq!(history.since(history.token(0)), Some(Changes::default()));
    }

    #[test]
    fn a_token_that_is_forgotten_or_not_ours_is_unknown() {
        let mut history = History::new();
        let start = history.token(0);
        assert_eq!(History::new().since(start), None);
        assert_eq!(
            history.since(Token {
                sequence: 1,
                ..start
            }),
            None
        );
        history.add(batch(&vec!["a"; MAX_PATHS], &[]));
        let full = history.token(0);
        assert!(history.since(start).is_some());
        history.add(batch(&["b"], &[]));
        assert_eq!(
            (history.since(start), history.since(full)),
            (None, Some(batch(&["b"], &[])))
        );
    }
}
