//! Tells a project that was deleted from one on a volume that is not mounted.

use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::paths;

/// Volumes are mounted in these folders or, for the last two, in a user's folder inside them.
const VOLUME_FOLDERS: [&str; 4] = ["/Volumes", "/mnt", "/media", "/run/media"];

/// Where a project stood when it was last indexed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// In the parent folder that has this device and inode.
    In {
        device: u64,
        inode: u64,
    },
    OnItsOwnVolume,
}

impl Location {
    pub fn of(project: &Utf8Path) -> Option<Self> {
        let parent = project.parent()?.metadata().ok()?;
        let is_mount_point = project
            .metadata()
            .is_ok_and(|own| own.dev() != parent.dev());
        Some(if is_mount_point {
            Self::OnItsOwnVolume
        } else {
            Self::In {
                device: parent.dev(),
                inode: parent.ino(),
            }
        })
    }
}

/// Whether a missing project is surely gone. An unmounted volume leaves an empty folder, or none.
pub fn is_deleted(project: &Utf8Path, last_seen: Option<Location>) -> bool {
    let Some(parent) = project.parent() else {
        return false;
    };
    let holds_volumes = |folder: &str| {
        parent == folder || (folder.ends_with("media") && parent.parent() == Some(folder.as_ref()))
    };
    let is_absent = project
        .symlink_metadata()
        .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
    match last_seen {
        _ if !is_absent => false,
        Some(Location::OnItsOwnVolume) => false,
        Some(_) if last_seen == Location::of(project) => true,
        _ => !VOLUME_FOLDERS.into_iter().any(holds_volumes) && paths::has_entries(parent),
    }
}
