//! [`FileState`], which is what a scan records about one file, and helpers for sorted lists of
//! them.

use std::cmp::Ordering;
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// How long after one write another write may still get the same timestamp, on a file system whose
/// timestamps have fractions of a second.
const FINE_TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(20);
/// The same interval on a file system whose timestamps are whole seconds.
const COARSE_TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(3);

/// The state of one file at the time of a scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    /// The path, relative to the project.
    pub path: String,
    /// A hash of the file's size, times and inode. While the *stamp* stays the same, so does the
    /// content, unless the file is `racy`.
    pub stamp: u64,
    /// Whether the file was written so shortly before the scan that a second write could leave the
    /// same stamp. The next scan must hash the file again.
    pub racy: bool,
    /// A hash of the file's bytes. If the file was not read, this is a copy of `stamp`.
    #[serde(rename = "content")]
    pub content_hash: u64,
}

impl FileState {
    /// Returns the state of a file in git or in an editor's buffer, which has no stamp.
    pub fn not_on_disk(path: String) -> Self {
        Self {
            path,
            stamp: 0,
            racy: false,
            // Being equal to `stamp`, this says that the file has not been read.
            content_hash: 0,
        }
    }

    /// Returns whether the open `file` still has the recorded stamp.
    pub fn matches_open_file(&self, file: &std::fs::File) -> bool {
        rustix::fs::fstat(file).is_ok_and(|stat| self.matches_stat(&stat))
    }

    /// Returns whether `stat` gives the recorded stamp.
    pub fn matches_stat(&self, stat: &Stat) -> bool {
        stamp(stat) == self.stamp
    }

    /// Returns the hash of the file's bytes, or `None` if the file was not read.
    pub fn hash(&self) -> Option<u64> {
        let is_unread = self.content_hash == self.stamp;
        if is_unread {
            return None;
        }
        Some(self.content_hash)
    }

    /// Looks up `path` in a list that is sorted by path.
    pub(super) fn find<'a>(sorted_files: &'a [Self], path: &str) -> Option<&'a Self> {
        let index = sorted_files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()?;
        Some(&sorted_files[index])
    }

    /// Returns the files whose paths start with `prefix`, from a list that is sorted by path.
    pub fn starting_with<'a>(sorted_files: &'a [Self], prefix: &str) -> &'a [Self] {
        let start = sorted_files.partition_point(|file| file.path.as_str() < prefix);
        let files_from_start = &sorted_files[start..];
        let count = files_from_start.partition_point(|file| file.path.starts_with(prefix));
        &files_from_start[..count]
    }
}

/// Lets [`pair_by_path`] accept both owned and borrowed files.
impl AsRef<FileState> for FileState {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Computes a file's stamp: a hash of its size, inode, modification time and change time.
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
    let field_bytes = fields.map(u64::to_le_bytes);
    XxHash3_64::oneshot(field_bytes.as_flattened())
}

/// Returns whether the file's change time (ctime) is after `time`, or too shortly before it to be
/// sure.
pub(super) fn may_have_changed_since(stat: &Stat, time: SystemTime) -> bool {
    // A ctime without nanoseconds suggests a file system that stores only whole seconds.
    let resolution = if stat.st_ctime_nsec == 0 {
        COARSE_TIMESTAMP_RESOLUTION
    } else {
        FINE_TIMESTAMP_RESOLUTION
    };
    // A `Duration` cannot be negative, so a ctime before 1970 counts as 1970.
    let ctime_seconds = stat.st_ctime.max(0).cast_unsigned();
    let ctime_since_epoch = Duration::new(ctime_seconds, stat.st_ctime_nsec as u32);

    match SystemTime::UNIX_EPOCH.checked_add(ctime_since_epoch + resolution) {
        Some(latest_possible_change) => latest_possible_change > time,
        // The ctime is too far in the future for a `SystemTime`.
        None => true,
    }
}

/// One path's entries in an old and a new list of files. `NewFile` is `FileState` or `&FileState`.
pub(super) enum FilePair<'a, NewFile> {
    OnlyOld(&'a FileState),
    OnlyNew(NewFile),
    Both(&'a FileState, NewFile),
}

/// Merges two lists that are sorted by path, and yields one [`FilePair`] for each path, in order.
pub(super) fn pair_by_path<NewFile: AsRef<FileState>>(
    old_files: &[FileState],
    new_files: impl IntoIterator<Item = NewFile>,
) -> impl Iterator<Item = FilePair<'_, NewFile>> {
    let mut old_files = old_files.iter().peekable();
    let mut new_files = new_files.into_iter().peekable();
    std::iter::from_fn(move || {
        // The list whose next path sorts first is the one to advance.
        let order = match (old_files.peek(), new_files.peek()) {
            (Some(old), Some(new)) => old.path.cmp(&new.as_ref().path),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        let pair = match order {
            Ordering::Less => FilePair::OnlyOld(old_files.next()?),
            Ordering::Greater => FilePair::OnlyNew(new_files.next()?),
            Ordering::Equal => FilePair::Both(old_files.next()?, new_files.next()?),
        };
        Some(pair)
    })
}
