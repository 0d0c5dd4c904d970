//! The watcher's recent changes, in order, from which it computes the changes since a token.
//! A *token* is a position in this history, which a client keeps from an earlier request.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use super::path_map::{PathMap, remove_tree};
use crate::track::watch::{ChangedPaths, WatcherToken};

/// The number of paths that a history keeps, which limits the watcher's memory. A client that has
/// missed more changes has to scan, which is as fast as checking that many paths.
pub const MAX_HISTORY_PATHS: usize = 50_000;

/// A queue of numbered batches of changes. The oldest batches are dropped when the queue is full.
pub struct ChangeHistory {
    /// The random id of this history. See `WatcherToken::history_id`.
    history_id: u64,
    /// The sequence number of the newest batch.
    sequence: u64,
    /// The batches, oldest first.
    batches: VecDeque<ChangedPaths>,
    /// The total number of paths in `batches`.
    path_count: usize,
}

impl ChangeHistory {
    /// Creates an empty history, which accepts no token from an earlier history.
    pub fn new() -> Self {
        // Each `RandomState` has different keys, so hashing any value gives a random number.
        let random_id = RandomState::new().hash_one(());
        Self {
            history_id: random_id,
            sequence: 0,
            batches: VecDeque::new(),
            path_count: 0,
        }
    }

    /// Returns the token for the position after the newest batch. `git_writes`, the watcher's count
    /// of writes to git's own files, is passed on in the token and plays no part in the history.
    pub fn current_token(&self, git_writes: u64) -> WatcherToken {
        WatcherToken {
            history_id: self.history_id,
            sequence: self.sequence,
            git_writes,
        }
    }

    /// Appends `batch`, and drops the oldest batches until at most `MAX_HISTORY_PATHS` paths
    /// remain.
    pub fn add(&mut self, batch: ChangedPaths) {
        self.sequence += 1;
        self.path_count += count_paths(&batch);
        self.batches.push_back(batch);

        while self.path_count > MAX_HISTORY_PATHS {
            let Some(oldest_batch) = self.batches.pop_front() else {
                break;
            };
            self.path_count -= count_paths(&oldest_batch);
        }
    }

    /// Merges the batches that were added after `token`. Returns `None` if the token is from
    /// another history, or if some of those batches have been dropped.
    pub fn changes_since(&self, token: WatcherToken) -> Option<ChangedPaths> {
        if token.history_id != self.history_id || token.sequence > self.sequence {
            return None;
        }
        let newer_batch_count = usize::try_from(self.sequence - token.sequence).ok()?;
        if newer_batch_count > self.batches.len() {
            return None;
        }
        let first_newer_batch = self.batches.len() - newer_batch_count;

        let mut touched = BTreeSet::new();
        let mut listed_by_git = PathMap::new();
        for batch in self.batches.range(first_newer_batch..) {
            for path in &batch.touched {
                // The batch has git's newer listing of everything at and under `path`, so drop the
                // older listing.
                remove_tree(&mut listed_by_git, path);
                touched.insert(path.clone());
            }
            listed_by_git.extend(batch.listed_by_git.iter().cloned());
        }

        Some(ChangedPaths {
            touched: touched.into_iter().collect(),
            listed_by_git: listed_by_git.into_iter().collect(),
        })
    }
}

fn count_paths(batch: &ChangedPaths) -> usize {
    batch.touched.len() + batch.listed_by_git.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::track::watch::GitPathKind;

    /// The history only copies this number into its tokens.
    const GIT_WRITES: u64 = 0;

    fn batch(touched: &[&str], tracked: &[&str]) -> ChangedPaths {
        ChangedPaths {
            touched: touched.iter().map(|&path| path.to_owned()).collect(),
            listed_by_git: tracked
                .iter()
                .map(|&path| (path.to_owned(), GitPathKind::Tracked))
                .collect(),
        }
    }

    #[test]
    fn a_touched_folder_replaces_the_paths_listed_in_it_but_not_its_siblings() {
        let mut history = ChangeHistory::new();
        let start = history.current_token(GIT_WRITES);
        history.add(batch(&["a-b", "a/x", "a0"], &["a-b", "a/x", "a0"]));
        let middle = history.current_token(GIT_WRITES);
        history.add(batch(&["a"], &["a/y"]));
        let end = history.current_token(GIT_WRITES);

        assert_eq!(
            history.changes_since(start),
            Some(batch(&["a", "a-b", "a/x", "a0"], &["a-b", "a/y", "a0"]))
        );
        assert_eq!(history.changes_since(middle), Some(batch(&["a"], &["a/y"])));
        assert_eq!(history.changes_since(end), Some(ChangedPaths::default()));
    }

    #[test]
    fn a_token_that_is_too_old_or_from_another_history_is_unknown() {
        let mut history = ChangeHistory::new();
        let start = history.current_token(GIT_WRITES);
        assert_eq!(ChangeHistory::new().changes_since(start), None);

        let future_token = WatcherToken {
            sequence: 1,
            ..start
        };
        assert_eq!(history.changes_since(future_token), None);

        history.add(batch(&vec!["a"; MAX_HISTORY_PATHS], &[]));
        let when_full = history.current_token(GIT_WRITES);
        assert!(history.changes_since(start).is_some());

        history.add(batch(&["b"], &[]));
        assert_eq!(history.changes_since(start), None);
        assert_eq!(history.changes_since(when_full), Some(batch(&["b"], &[])));
    }
}
