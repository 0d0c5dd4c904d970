//! Distinguishes a deleted project from a project whose volume is not mounted.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::paths;

/// Volumes are mounted directly in these folders.
const MOUNT_FOLDERS: [&str; 4] = ["/Volumes", "/mnt", "/media", "/run/media"];
/// These folders may also have a subfolder for each user, in which that user's volumes are mounted.
const PER_USER_MOUNT_FOLDERS: [&str; 2] = ["/media", "/run/media"];

/// Where a project was when it was last indexed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    /// The project was in the parent folder that has this device and inode.
    #[serde(rename = "in")]
    InFolder { device: u64, inode: u64 },
    /// The project's folder was itself a mount point.
    OnItsOwnVolume,
}

impl Location {
    /// Returns the project's current location, or `None` if its parent folder cannot be examined.
    /// The project's own folder need not exist.
    pub fn for_project(project: &Utf8Path) -> Option<Self> {
        let parent = project.parent()?;
        let parent_metadata = parent.metadata().ok()?;
        if let Ok(project_metadata) = project.metadata()
            && project_metadata.dev() != parent_metadata.dev()
        {
            return Some(Self::OnItsOwnVolume);
        }
        Some(Self::InFolder {
            device: parent_metadata.dev(),
            inode: parent_metadata.ino(),
        })
    }
}

/// Returns whether the project has certainly been deleted. Returns `false` if the project exists,
/// or if it may be on a volume that is not mounted. `last_location` is `None` if it was not
/// recorded.
pub fn is_deleted(project: &Utf8Path, last_location: Option<Location>) -> bool {
    let Some(parent) = project.parent() else {
        // The project is `/`, which always exists.
        return false;
    };
    let is_missing = project
        .symlink_metadata()
        .is_err_and(|error| error.kind() == ErrorKind::NotFound);
    if !is_missing {
        return false;
    }
    // A mount point may be removed when its volume is unmounted, so its absence proves nothing.
    if last_location == Some(Location::OnItsOwnVolume) {
        return false;
    }

    // If the parent is still the same folder, then the project's volume is mounted.
    if let Some(last_location) = last_location
        && let Some(current_location) = Location::for_project(project)
        && current_location == last_location
    {
        return true;
    }

    // An unmounted volume leaves an empty folder, or no folder at all. So a parent that has entries
    // is mounted, unless it is a folder like `/mnt`, whose entries are other volumes.
    !is_mount_folder(parent) && paths::has_entries(parent)
}

/// Returns whether volumes are usually mounted directly in `folder`.
fn is_mount_folder(folder: &Utf8Path) -> bool {
    if MOUNT_FOLDERS.map(Utf8Path::new).contains(&folder) {
        return true;
    }
    let Some(parent) = folder.parent() else {
        return false;
    };
    PER_USER_MOUNT_FOLDERS.map(Utf8Path::new).contains(&parent)
}
