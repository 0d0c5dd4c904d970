//! Checks that a file system reports its changes to inotify, and detects when something is mounted
//! or unmounted inside the checkout.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::error::problem;
use crate::track::file_system::is_local;
use crate::track::watch::namespace::{MOUNT_TABLE, Mount, read_mounts_under};

/// Fails if `folder` is on a file system that is not known to report its changes.
pub fn check_file_system(folder: &Path) -> Result<()> {
    let Ok(file_system) = rustix::fs::statfs(folder) else {
        // The folder may have just been deleted. That is no reason to stop watching the checkout,
        // and the watch on the folder's parent reports the deletion.
        return Ok(());
    };
    // A network or FUSE file system can change without raising an event.
    if is_local(&file_system) {
        return Ok(());
    }
    let type_number = file_system.f_type as u32;
    Err(problem(
        format!(
            "the file system of {} (type {type_number:#x}) is not known to report changes",
            folder.display()
        ),
        "keep the checkout on a local disk; without a watcher, searches still work but are slower",
    ))
}

/// Keeps track of the mounts inside a checkout. A new mount raises no inotify event, and hides the
/// watched folders beneath it.
pub struct MountMonitor {
    /// The open `MOUNT_TABLE`. Linux reports `POLLPRI` on this file whenever the mounts change.
    mount_table: File,
    top: Utf8PathBuf,
    /// The mounts inside the checkout, as of the last `check_for_changes`.
    pub mounts: Vec<Mount>,
}

impl MountMonitor {
    pub fn new(top: &Utf8Path) -> Result<Self> {
        let mount_table = File::open(MOUNT_TABLE).context("cannot read the list of mounts")?;
        Ok(Self {
            mount_table,
            top: top.into(),
            mounts: read_mounts_under(top)?,
        })
    }

    /// Updates `mounts`, and returns whether the mounts inside the checkout may have changed since
    /// the last call.
    pub fn check_for_changes(&mut self) -> Result<bool> {
        let mut poll_fds = [PollFd::new(&self.mount_table, PollFlags::PRI)];
        let zero_timeout = Timespec::default();
        let ready_count = rustix::event::poll(&mut poll_fds, Some(&zero_timeout))?;
        if ready_count == 0 {
            return Ok(false);
        }

        // Report a change if the checkout has or had any mount, even if the two lists are equal.
        // Linux reuses the numbers of mounts and devices, so equal lists may describe different
        // mounts.
        let had_mounts = !self.mounts.is_empty();
        self.mounts = read_mounts_under(&self.top)?;
        Ok(had_mounts || !self.mounts.is_empty())
    }
}
