//! The state folder: where everything in it lives, and which format it has.

pub mod data_folder;
pub mod files;
pub mod leftovers;
pub mod lock;
mod ownership;

use ownership::Contents;
pub use ownership::is_own_entry;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use crate::error::{problem, replace_remedy};
use crate::locations::Locations;
use crate::model::Target;

/// The state folder's format. Raise it when an older program could misread what we store.
const FORMAT: u32 = 2;

#[derive(Clone)]
pub struct State {
    dir: Utf8PathBuf,
    cache_dir: Utf8PathBuf,
    /// See `Locations::is_state_named`.
    is_named: bool,
}

impl State {
    /// Looks at nothing on the disk. Call `prepare` before using anything in the folder.
    pub fn at(places: &Locations) -> Self {
        Self {
            dir: places.state_dir.clone(),
            cache_dir: places.cache_dir.clone(),
            is_named: places.is_state_overridden,
        }
    }

    /// A temporary state folder in `dir`, which shares our cache of compiled plugins.
    pub fn scratch(&self, dir: Utf8PathBuf) -> Self {
        Self {
            dir,
            cache_dir: self.cache_dir.clone(),
            is_named: false,
        }
    }

    /// Creates the folder, or checks that we can read its format.
    pub fn prepare(&self) -> Result<()> {
        let path = self.dir.join("format");
        let unusable = |error: anyhow::Error| {
            replace_remedy(
                error,
                "make it writable, or set CODEINDEX_SYNC_STATE to a folder that is",
            )
        };
        let stored = files::read(&path).map_err(unusable)?.unwrap_or_default();
        match String::from_utf8_lossy(&stored).trim().parse::<u32>() {
            Ok(FORMAT) => Ok(()),
            Ok(newer) if newer > FORMAT => Err(problem(
                format!(
                    "{} has state format {newer}, from a newer codeindex-sync; this one reads format {FORMAT}",
                    self.dir
                ),
                "upgrade codeindex-sync, or set CODEINDEX_SYNC_STATE to another folder",
            )),
            // Each baseline is converted by its next job. A folder that we cannot write stays as it is.
            Ok(1) => files::write(&path, format!("{FORMAT}\n")).or(Ok(())),
            // A new folder, or a damaged file.
            _ => {
                if !self.is_named || ownership::check(&self.dir)? == Contents::OnlyOurs {
                    files::make_private(&self.dir).map_err(unusable)?;
                }
                files::write(&path, format!("{FORMAT}\n")).map_err(unusable)
            }
        }
    }

    /// Tells this state folder from another that its `indexes` may be copied into.
    pub fn id(&self) -> Result<String> {
        let path = self.dir.join("id");
        let stored = || {
            Ok::<_, anyhow::Error>(
                files::read(&path)?.map(|id| String::from_utf8_lossy(&id).into_owned()),
            )
        };
        if let Some(id) = stored()? {
            return Ok(id);
        }
        let _lock = lock::Lock::wait(&self.lock_file("id"))?;
        let id = stored()?.unwrap_or_else(|| jiff::Timestamp::now().as_nanosecond().to_string());
        files::write(&path, &id).map(|()| id)
    }

    pub fn indexes_dir(&self) -> Utf8PathBuf {
        self.dir.join("indexes")
    }

    pub fn watchers_dir(&self) -> Utf8PathBuf {
        self.dir.join("watchers")
    }

    /// Holds a folder of locks for each provider, by which its warm servers give way to its jobs.
    pub fn warm_dir(&self) -> Utf8PathBuf {
        self.dir.join("warm")
    }

    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    pub fn cache_dir(&self) -> &Utf8Path {
        &self.cache_dir
    }

    pub fn log_file(&self) -> Utf8PathBuf {
        self.dir.join("sync.log")
    }

    pub fn lock_file(&self, name: &str) -> Utf8PathBuf {
        self.dir.join("locks").join(name)
    }

    /// The parent of the empty folders that servers start in.
    pub fn run_dir(&self) -> Result<Utf8PathBuf> {
        let dir = self.dir.join("run");
        files::create_dir(&dir).context("cannot make a working folder for the server")?;
        Ok(dir)
    }
}

/// A short file name that only `identity` maps to. `label` makes it recognisable.
pub fn key(label: &str, identity: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let label: String = label.chars().take(32).map(safe).collect();
    format!("{label}-{}", hex::encode(&Sha256::digest(identity)[..8]))
}

pub fn path_key(path: &Utf8Path) -> String {
    key(path.file_name().unwrap_or("root"), path.as_str())
}

/// Names the target's index folder, its lock and its job file.
pub fn target_key(target: &Target) -> String {
    format!(
        "{}.{}",
        path_key(&target.project),
        key(&target.provider, &target.provider)
    )
}
