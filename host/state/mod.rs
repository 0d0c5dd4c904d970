//! The state folder: its layout, its format version, and the names of the files in it.
//!
//! | Path | Contents |
//! |---|---|
//! | `format` | The format version. A folder with a newer version is refused |
//! | `wakeups/`, `jobs/`, `parked/` | The job queue, with a JSON file for each item. See `queue` |
//! | `indexes/<project>.<provider>/` | One provider's index of one project. See `IndexDir` |
//! | `checkouts/`, `worktrees/` | Which projects the user has synced. See `FollowRecord` |
//! | `watchers/` | Each watcher's lock, socket and record. See `WatcherPaths` |
//! | `plugins/` | Installed plugins, and the permissions granted to them |
//! | `cache/` | Compiled code and manifests, which are safe to delete |
//! | `links.json` | The providers of linked plugins, which are not in the config |
//! | `worker.json` | The process that is running the queued jobs. See `DrainProcess` |
//! | `id` | The folder's identity. See `State::id` |
//! | `migrated` | Exists once `compat::migrate` has converted what earlier releases stored |
//! | `path` | The `PATH` that was saved for hooks |
//! | `repo-hooks/` | The hook scripts that `install-repo` wrote in versions 0.5 and 1.0.0 |
//! | `locks/` | Lock files |
//! | `warm/` | The lock files with which a job stops idle servers. See `JobPriorityLock` |
//! | `run/` | Servers' working folders |
//! | `no-handshake/`, `handshake/` | Which servers refuse, or require, MCP's `initialize` |
//! | `tools/` | Cached lists of the servers' tools, for the providers that expose tools |
//! | `sync.log` | The log |
//!
//! Any of these files may turn out to be empty, truncated or altered. A damaged file must always be
//! treated as "unknown", and never as "nothing changed".

pub mod data_folder;
pub mod files;
pub mod leftovers;
pub mod lock;
mod ownership;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use crate::error::{into_problem, problem};
use crate::locations::Locations;
use crate::model::Target;
use ownership::FolderOwnership;
pub use ownership::is_own_entry;

/// The state folder's format version. Increment it when a change to the stored files could make an
/// older release misread them.
const FORMAT_VERSION: u32 = 2;
/// The only earlier format version.
const OLD_FORMAT_VERSION: u32 = 1;

/// How many characters of the label `hashed_key` keeps.
const KEY_LABEL_CHARS: usize = 32;
/// How many bytes of the SHA-256 hash `hashed_key` keeps.
const KEY_HASH_BYTES: usize = 8;

/// The location of the state folder, with methods for the paths inside it.
#[derive(Clone)]
pub struct State {
    dir: Utf8PathBuf,
    cache_dir: Utf8PathBuf,
    /// Whether the user chose `dir`, in which case it may also hold the user's files.
    is_overridden: bool,
}

impl State {
    /// Creates the value without accessing the disk. Call `prepare` before using the folder.
    pub fn new(locations: &Locations) -> Self {
        Self {
            dir: locations.state_dir.clone(),
            cache_dir: locations.cache_dir.clone(),
            is_overridden: locations.is_state_overridden,
        }
    }

    /// Returns a separate state in the temporary folder `dir`, with the same cache of compiled
    /// plugins.
    pub fn with_temporary_dir(&self, dir: Utf8PathBuf) -> Self {
        Self {
            dir,
            cache_dir: self.cache_dir.clone(),
            is_overridden: false,
        }
    }

    /// Creates the state folder, or checks that this release can read the existing folder's format.
    /// A folder of `OLD_FORMAT_VERSION` is relabelled with `FORMAT_VERSION`.
    pub fn prepare(&self) -> Result<()> {
        let format_file = self.dir.join("format");
        let content = files::read(&format_file)
            .map_err(add_unwritable_remedy)?
            .unwrap_or_default();

        match String::from_utf8_lossy(&content).trim().parse::<u32>() {
            Ok(FORMAT_VERSION) => Ok(()),
            Ok(version) if version > FORMAT_VERSION => Err(problem(
                format!(
                    "{} has state format {version}, from a newer codeindex-sync; this release reads format {FORMAT_VERSION}",
                    self.dir
                ),
                "upgrade codeindex-sync, or set CODEINDEX_SYNC_STATE to another folder",
            )),
            Ok(OLD_FORMAT_VERSION) => {
                // Only the version changes here, since `compat::migrate` converts the stored files.
                // A failure is ignored: a folder that is not writable keeps the old version.
                let _ = write_format_version(&format_file);
                Ok(())
            }
            // The folder is new, or its `format` file is damaged.
            _ => self.initialize(&format_file),
        }
    }

    /// Creates the folder and its `format` file. The folder is made private, unless the user may
    /// keep other files in it.
    fn initialize(&self, format_file: &Utf8Path) -> Result<()> {
        let ownership = if self.is_overridden {
            ownership::check(&self.dir)?
        } else {
            FolderOwnership::Exclusive
        };
        if ownership == FolderOwnership::Exclusive {
            files::make_private(&self.dir).map_err(add_unwritable_remedy)?;
        }
        write_format_version(format_file).map_err(add_unwritable_remedy)
    }

    /// Returns this state folder's id, which is created on first use.
    ///
    /// Each index's `record.json` stores this id. A different id there shows that `indexes/` was
    /// copied from another state folder. A server keeps its data outside `indexes/`, so that data
    /// may not have been copied.
    pub fn id(&self) -> Result<String> {
        let id_file = self.dir.join("id");
        if let Some(id) = read_id(&id_file)? {
            return Ok(id);
        }

        // Read the file again under the lock, since another process may have just created it.
        let _lock = lock::Lock::acquire(&self.lock_file("id"))?;
        if let Some(id) = read_id(&id_file)? {
            return Ok(id);
        }

        // The id only has to differ between state folders, so the current time will do.
        let id = jiff::Timestamp::now().as_nanosecond().to_string();
        files::write(&id_file, &id)?;
        Ok(id)
    }

    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    pub fn cache_dir(&self) -> &Utf8Path {
        &self.cache_dir
    }

    pub fn indexes_dir(&self) -> Utf8PathBuf {
        self.dir.join("indexes")
    }

    pub fn watchers_dir(&self) -> Utf8PathBuf {
        self.dir.join("watchers")
    }

    /// Returns the folder that has a subfolder of lock files for each provider. A job uses these
    /// locks to make the provider's idle servers stop.
    pub fn job_priority_locks_dir(&self) -> Utf8PathBuf {
        self.dir.join("warm")
    }

    pub fn log_file(&self) -> Utf8PathBuf {
        self.dir.join("sync.log")
    }

    pub fn lock_file(&self, name: &str) -> Utf8PathBuf {
        self.dir.join("locks").join(name)
    }

    /// Creates and returns the parent of the empty working folders that servers start in.
    pub fn run_dir(&self) -> Result<Utf8PathBuf> {
        let dir = self.dir.join("run");
        files::create_dir(&dir).context("cannot make a working folder for the server")?;
        Ok(dir)
    }
}

fn write_format_version(format_file: &Utf8Path) -> Result<()> {
    files::write(format_file, format!("{FORMAT_VERSION}\n"))
}

/// Gives an error the remedy for a state folder that cannot be used.
fn add_unwritable_remedy(error: anyhow::Error) -> anyhow::Error {
    into_problem(
        error,
        "make the state folder writable, or set CODEINDEX_SYNC_STATE to a writable folder",
    )
}

/// Reads the `id` file. Returns `None` if it is missing.
fn read_id(id_file: &Utf8Path) -> Result<Option<String>> {
    let content = files::read(id_file)?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Returns a short file name of the form `<label>-<hash>`. The hash of `identity` makes the name
/// unique, and `label` makes it recognisable.
pub fn hashed_key(label: &str, identity: &str) -> String {
    let safe_label: String = label
        .chars()
        .take(KEY_LABEL_CHARS)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    let hash = Sha256::digest(identity);
    format!("{safe_label}-{}", hex::encode(&hash[..KEY_HASH_BYTES]))
}

/// Returns a short file name that is unique to `path`.
pub fn path_key(path: &Utf8Path) -> String {
    // The path `/` has no file name.
    let label = path.file_name().unwrap_or("root");
    hashed_key(label, path.as_str())
}

/// Returns a short file name that is unique to the provider with this name.
pub fn provider_key(name: &str) -> String {
    hashed_key(name, name)
}

/// Returns the name of the target's index directory, lock file and job file.
pub fn target_key(target: &Target) -> String {
    let project_part = path_key(&target.project);
    let provider_part = provider_key(&target.provider);
    format!("{project_part}.{provider_part}")
}
