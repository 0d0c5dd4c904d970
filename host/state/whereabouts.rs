//! Tells a project that was deleted from one on a volume that is not mounted.

use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::paths;

/// Where volumes appear, or one level below, under a user's name.
const VOLUME_FOLDERS: [&str; 4] = ["/Volumes", "/mnt", "/media", "/run/media"];

/// Where a project stood when it was last indexed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Whereabouts {
    /// In the folder with this identity.
    In {
        device: u64,
        inode: u64,
    },
    OnItsOwnVolume,
}

impl Whereabouts {
    pub fn of(project: &Utf8Path) -> Option<Self> {
        let parent = project.parent()?.metadata().ok()?;
        let is_mount_point = project.metadata().is_ok_and(|own| own.dev() != parent.dev());
        Some(if is_mount_point { Self::OnItsOwnVolume } else { Self::In { device: parent.dev(), inode: parent.ino() } })
    }
}

/// Whether a missing project is surely gone. An unmounted volume leaves an empty folder, or none.
pub fn is_deleted(project: &Utf8Path, last_seen: Option<Whereabouts>) -> bool {
    let Some(parent) = project.parent() else { return false };
    let holds_volumes =
        |folder: &str| parent == folder || (folder.ends_with("media") && parent.parent() == Some(folder.as_ref()));
    let is_absent = project.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
    match last_seen {
        _ if !is_absent => false,
        Some(Whereabouts::OnItsOwnVolume) => false,
        Some(_) if last_seen == Whereabouts::of(project) => true,
        _ => !VOLUME_FOLDERS.into_iter().any(holds_volumes) && paths::has_entries(parent),
    }
}
