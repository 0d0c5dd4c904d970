//! A compact, sorted set of the paths in git's index, which a watcher keeps in memory.

use std::cmp::Ordering;

use anyhow::Result;

use super::Git;

/// The paths that git tracks in a checkout.
pub struct TrackedPaths {
    /// The output of `git ls-files -z`: the paths in byte order, each followed by a NUL.
    bytes: Vec<u8>,
    /// The position of each distinct path in `bytes`.
    spans: Vec<PathSpan>,
}

/// The range of `TrackedPaths::bytes` that one path occupies, without its NUL.
struct PathSpan {
    start: u32,
    end: u32,
}

impl PathSpan {
    fn slice<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..self.end as usize]
    }
}

impl TrackedPaths {
    /// Lists the tracked paths of the checkout that `git` runs in.
    pub fn load(git: Git) -> Result<Self> {
        let mut bytes = git.run(&["ls-files", "-z"])?;
        bytes.shrink_to_fit();
        // Only a check: the `as u32` below would be wrong for 4 GiB of paths or more.
        u32::try_from(bytes.len())?;

        let mut spans = Vec::new();
        let mut start = 0;
        for nul_index in memchr::memchr_iter(0, &bytes) {
            let end = nul_index as u32;
            spans.push(PathSpan { start, end });
            start = end + 1;
        }

        // Git lists a path with a merge conflict once for each of its versions.
        spans.dedup_by_key(|span| span.slice(&bytes));
        Ok(Self { bytes, spans })
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        self.iter_from(path).next() == Some(path)
    }

    /// Returns the paths that start with `prefix`, in order. The iterator keeps `prefix`.
    pub fn starting_with(&self, prefix: Vec<u8>) -> impl Iterator<Item = &[u8]> {
        self.iter_from(&prefix)
            .take_while(move |path| path.starts_with(&prefix))
    }

    /// Returns the paths that are in `self` or in `other`, but not in both.
    pub fn symmetric_difference<'a>(&'a self, other: &'a Self) -> Vec<&'a [u8]> {
        let mut left_paths = self.iter().peekable();
        let mut right_paths = other.iter().peekable();
        let mut difference = Vec::new();

        // Both lists are sorted, so the smaller of the two next paths cannot be in the other list.
        while let Some(&left_path) = left_paths.peek()
            && let Some(&right_path) = right_paths.peek()
        {
            match left_path.cmp(right_path) {
                Ordering::Less => {
                    difference.push(left_path);
                    left_paths.next();
                }
                Ordering::Greater => {
                    difference.push(right_path);
                    right_paths.next();
                }
                Ordering::Equal => {
                    left_paths.next();
                    right_paths.next();
                }
            }
        }

        difference.extend(left_paths);
        difference.extend(right_paths);
        difference
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.spans.iter().map(|span| span.slice(&self.bytes))
    }

    /// Returns the paths that sort at or after `lower_bound`, in order.
    fn iter_from(&self, lower_bound: &[u8]) -> impl Iterator<Item = &[u8]> + use<'_> {
        let first_index = self
            .spans
            .partition_point(|span| span.slice(&self.bytes) < lower_bound);
        self.spans[first_index..]
            .iter()
            .map(|span| span.slice(&self.bytes))
    }
}
