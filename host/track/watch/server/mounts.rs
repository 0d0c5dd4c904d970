//! File systems: which ones report their changes, and whether one was mounted inside the checkout.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::error::problem;
use crate::track::watch::surroundings::{MOUNT_TABLE, Mount, mounts_under};

/// The `statfs` numbers of local file systems whose names are case-sensitive: ext2 to ext4, XFS, Btrfs,
/// ZFS, F2FS, bcachefs, JFS, tmpfs, ramfs and overlayfs. A network or FUSE one can change without an event.
const KNOWN_TO_REPORT: [u32; 10] = [
    0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0xca451a4e, 0x3153464a, 0x01021994,
    0x858458f6, 0x794c7630,
];

pub fn check_file_system(folder: &Path) -> Result<()> {
    match rustix::fs::statfs(folder).map(|found| found.f_type as u32) {
        Ok(kind) if !KNOWN_TO_REPORT.contains(&kind) => Err(problem(
            format!(
                "the file system of {} (type {kind:#x}) is not known to report changes",
                folder.display()
            ),
            "keep the checkout on a local disk; searches are only slower without a watcher",
        )),
        // A folder that has just gone is reported by its parent.
        Ok(_) | Err(_) => Ok(()),
    }
}

/// Mounting raises no inotify event, and hides the folders that we watch.
pub struct Mounts {
    /// Linux makes it ready for `poll` whenever the mounts change.
    table: File,
    top: Utf8PathBuf,
    pub inside: Vec<Mount>,
}

impl Mounts {
    pub fn under(top: &Utf8Path) -> Result<Self> {
        let table = File::open(MOUNT_TABLE).context("cannot read the list of mounts")?;
        Ok(Self {
            table,
            top: top.into(),
            inside: mounts_under(top)?,
        })
    }

    /// Whether the mounts inside the checkout may have changed since the last call.
    pub fn have_changed(&mut self) -> Result<bool> {
        if rustix::event::poll(
            &mut [PollFd::new(&self.table, PollFlags::PRI)],
            Some(&Timespec::default()),
        )? == 0
        {
            return Ok(false);
        }
        // Linux reuses the numbers of mounts and devices, so equal lists may stand for different mounts.
        let before = std::mem::replace(&mut self.inside, mounts_under(&self.top)?);
        Ok(!before.is_empty() || !self.inside.is_empty())
    }
}
