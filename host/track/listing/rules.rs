//! Notices changes to the ignore rules that come from outside a project's folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::checkout::names;
use crate::git::rules::{self, IgnoreSources};
use crate::git::{Git, Repository};
use crate::track::file_state::{may_have_changed_since, stamp};

/// The state of git's config and of the ignore files outside the project's folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleStamps {
    /// What decides which files those are.
    environment: String,
    /// The paths are encoded by `names::to_text`.
    files: Vec<(String, FileStamp)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum FileStamp {
    Missing,
    Stamp(u64),
    /// The file cannot be examined, or is too new for its stamp to show another write.
    Unknown,
}

impl RuleStamps {
    pub fn take(repository: &Repository, root: &Utf8Path, started_at: SystemTime) -> Result<Self> {
        let sources = IgnoreSources::load(repository, || Git::in_dir(&repository.top))?;
        let mut paths: Vec<PathBuf> = sources.config_files;
        paths.extend(sources.ignore_files);
        for folder in root.ancestors().skip(1) {
            if folder.starts_with(&repository.top) {
                paths.push(folder.join(".gitignore").into());
            }
        }

        let mut files = Vec::new();
        for path in paths {
            let text = names::to_text(path.as_os_str().as_encoded_bytes());
            files.push((text, file_stamp(&path, started_at)));
        }
        Ok(Self {
            environment: describe_environment(repository),
            files,
        })
    }

    pub fn are_current(&self, repository: &Repository) -> bool {
        let now = SystemTime::now();
        for (path, saved_stamp) in &self.files {
            let stamp = file_stamp(&names::to_path(path), now);
            if stamp == FileStamp::Unknown || stamp != *saved_stamp {
                return false;
            }
        }
        self.environment == describe_environment(repository)
    }
}

fn describe_environment(repository: &Repository) -> String {
    let variables = rules::describe_environment();
    format!("{:?} {:?} {variables}", repository.top, repository.git_dir)
}

fn file_stamp(path: &Path, started_at: SystemTime) -> FileStamp {
    match rustix::fs::stat(path) {
        // Writes to a device such as `/dev/null`, which often stands for no config, change its times.
        Ok(stat) if rustix::fs::FileType::from_raw_mode(stat.st_mode).is_char_device() => {
            FileStamp::Missing
        }
        Ok(stat) if !may_have_changed_since(&stat, started_at) => FileStamp::Stamp(stamp(&stat)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => FileStamp::Missing,
        _ => FileStamp::Unknown,
    }
}
