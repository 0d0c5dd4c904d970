//! The paths in git's index, held compactly enough for a watcher to keep them all.

use std::cmp::Ordering;

use anyhow::Result;

use super::Git;

pub struct TrackedPaths {
    /// In git's order, which is that of their bytes. Each ends in a NUL.
    bytes: Vec<u8>,
    /// Where each path begins and ends. A path with a conflict counts once.
    spans: Vec<(u32, u32)>,
}

impl TrackedPaths {
    pub fn of(git: Git) -> Result<Self> {
        let mut bytes = git.run(&["ls-files", "-z"])?;
        bytes.shrink_to_fit();
        u32::try_from(bytes.len())?;
        let span = |start: &mut u32, end: usize| {
            Some((std::mem::replace(start, end as u32 + 1), end as u32))
        };
        let mut spans = Vec::from_iter(memchr::memchr_iter(0, &bytes).scan(0, span));
        spans.dedup_by_key(|(start, end)| &bytes[*start as usize..*end as usize]);
        Ok(Self { bytes, spans })
    }

    /// The paths that sort at or after `first`.
    fn from(&self, first: &[u8]) -> impl Iterator<Item = &[u8]> + use<'_> {
        let path = |&(start, end): &(u32, u32)| &self.bytes[start as usize..end as usize];
        self.spans[self.spans.partition_point(|span| path(span) < first)..]
            .iter()
            .map(path)
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        self.from(path).next() == Some(path)
    }

    pub fn starting_with(&self, prefix: Vec<u8>) -> impl Iterator<Item = &[u8]> {
        self.from(&prefix)
            .take_while(move |path| path.starts_with(&prefix))
    }

    /// The paths that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a [u8]> {
        let (mut ours, mut theirs) = (self.from(b"").peekable(), other.from(b"").peekable());
        let mut differing = Vec::new();
        while let (Some(our), Some(their)) = (ours.peek(), theirs.peek()) {
            match our.cmp(their) {
                Ordering::Less => differing.extend(ours.next()),
                Ordering::Greater => differing.extend(theirs.next()),
                Ordering::Equal => drop((ours.next(), theirs.next())),
            }
        }
        differing.into_iter().chain(ours).chain(theirs).collect()
    }
}
