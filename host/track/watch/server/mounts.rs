//! File systems: which ones report their changes, and whether one was mounted inside the checkout.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::error::problem;

/// The `statfs` numbers of local file systems whose names are case-sensitive: ext2 to ext4, XFS, Btrfs,
/// ZFS, F2FS, bcachefs, JFS, tmpfs, ramfs and overlayfs. A network or FUSE one can change without an event.
const KNOWN_TO_REPORT: [u32; 10] = [
    0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0xca451a4e, 0x3153464a, 0x01021994, 0x858458f6, 0x794c7630,
];

pub fn check_file_system(folder: &Path) -> Result<()> {
    match rustix::fs::statfs(folder).map(|found| found.f_type as u32) {
        Ok(kind) if !KNOWN_TO_REPORT.contains(&kind) => Err(problem(
            format!("the file system of {} (type {kind:#x}) is not known to report changes", folder.display()),
            "keep the checkout on a local disk; searches are only slower without a watcher",
        )),
        // A folder that has just gone is reported by its parent.
        Ok(_) | Err(_) => Ok(()),
    }
}

/// Mounting raises no inotify event, and hides the folders that we watch.
pub struct Mounts {
    table: File,
    /// The top level with a slash, as the table spells it.
    prefix: String,
    inside: Vec<String>,
}

impl Mounts {
    pub fn under(top: &Utf8Path) -> Result<Self> {
        let escape = |c: char| if " \t\n\\".contains(c) { format!("\\{:03o}", u32::from(c)) } else { c.into() };
        let table = File::open("/proc/self/mountinfo").context("cannot read the list of mounts")?;
        let mut mounts =
            Self { table, prefix: top.as_str().chars().chain(['/']).map(escape).collect(), inside: vec![] };
        mounts.inside = mounts.read()?;
        Ok(mounts)
    }

    /// Whether the mounts inside the checkout have changed since the last call.
    pub fn have_changed(&mut self) -> Result<bool> {
        if rustix::event::poll(&mut [PollFd::new(&self.table, PollFlags::PRI)], Some(&Timespec::default()))? == 0 {
            return Ok(false);
        }
        let now = self.read()?;
        Ok(std::mem::replace(&mut self.inside, now) != self.inside)
    }

    fn read(&mut self) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        self.table.rewind().and_then(|()| self.table.read_to_end(&mut bytes))?;
        let is_inside = |line: &&str| line.split(' ').nth(4).is_some_and(|point| point.starts_with(&self.prefix));
        Ok(String::from_utf8_lossy(&bytes).lines().filter(is_inside).map(Into::into).collect())
    }
}
