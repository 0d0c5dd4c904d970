//! What we know of one file, and how two sorted lists of files differ.

use std::cmp::Ordering;
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

/// How long after a write another one may still get the same timestamp, on a file system with
/// fractions of a second and on one without.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub path: String,
    /// A hash of the size, times and inode. While it stays the same, so does the content.
    pub stamp: u64,
    /// The file was written so shortly before the scan that a second write could leave the same
    /// timestamps. The next scan must hash it again.
    pub racy: bool,
    /// A hash of the bytes. If the file was not read, this is a copy of `stamp`.
    pub content: u64,
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the types of these fields differ between platforms"
)]
pub(super) fn stamp(stat: &Stat) -> u64 {
    let fields = [
        stat.st_size as u64,
        stat.st_ino as u64,
        stat.st_mtime as u64,
        stat.st_mtime_nsec as u64,
        stat.st_ctime as u64,
        stat.st_ctime_nsec as u64,
    ];
    twox_hash::XxHash3_64::oneshot(fields.map(u64::to_le_bytes).as_flattened())
}

/// Whether the file's time of change is after `time`, or too close before it to tell.
pub(super) fn may_have_changed_since(stat: &Stat, time: SystemTime) -> bool {
    let tick = if stat.st_ctime_nsec == 0 {
        COARSE_TICK
    } else {
        FINE_TICK
    };
    let changed = Duration::new(
        stat.st_ctime.max(0).cast_unsigned(),
        stat.st_ctime_nsec as u32,
    );
    SystemTime::UNIX_EPOCH
        .checked_add(changed + tick)
        .is_none_or(|safe| safe > time)
}

impl FileState {
    /// Whether this open file is still as the snapshot saw it.
    pub fn describes(&self, file: &std::fs::File) -> bool {
        rustix::fs::fstat(file).is_ok_and(|stat| self.has_stamp_of(&stat))
    }

    /// The hash of the file's bytes. None if it was not read.
    pub fn hash(&self) -> Option<u64> {
        (self.content != self.stamp).then_some(self.content)
    }

    pub fn has_stamp_of(&self, stat: &Stat) -> bool {
        stamp(stat) == self.stamp
    }

    pub(super) fn find<'a>(sorted: &'a [Self], path: &str) -> Option<&'a Self> {
        sorted
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|at| &sorted[at])
    }

    pub fn starting_with<'a>(sorted: &'a [Self], prefix: &str) -> &'a [Self] {
        let rest = &sorted[sorted.partition_point(|file| file.path.as_str() < prefix)..];
        &rest[..rest.partition_point(|file| file.path.starts_with(prefix))]
    }
}

/// Goes through two sorted lists together, and gives each path's entry in the one and in the other.
pub(super) fn pair_up<A: AsRef<FileState>, B: AsRef<FileState>>(
    left: impl IntoIterator<Item = A>,
    right: impl IntoIterator<Item = B>,
) -> impl Iterator<Item = (Option<A>, Option<B>)> {
    let (mut left, mut right) = (left.into_iter().peekable(), right.into_iter().peekable());
    std::iter::from_fn(move || {
        let order = match (left.peek(), right.peek()) {
            (None, None) => return None,
            (Some(a), Some(b)) => a.as_ref().path.cmp(&b.as_ref().path),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        Some((
            left.next_if(|_| order.is_le()),
            right.next_if(|_| order.is_ge()),
        ))
    })
}

impl AsRef<FileState> for FileState {
    fn as_ref(&self) -> &Self {
        self
    }
}
