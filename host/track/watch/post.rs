//! Where a checkout's watcher is found: its lock, its socket and its record, in the private state folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Obstacle;
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};

#[derive(Clone)]
pub struct WatcherPaths {
    /// The checkout's top level.
    pub top: Utf8PathBuf,
    pub(super) state_dir: Utf8PathBuf,
    /// The path of each of the post's files, less its extension.
    stem: Utf8PathBuf,
}

/// Written when a watcher starts. It stays if the watcher gives up, to say why.
#[derive(Serialize, Deserialize)]
pub struct WatcherRecord {
    pub checkout: Utf8PathBuf,
    pub since: Timestamp,
    pub gave_up: Option<Obstacle>,
    /// The release that wrote this. Empty before 1.2.0.
    #[serde(default)]
    pub version: String,
}

impl Keyed for WatcherRecord {
    fn key(&self) -> String {
        path_key(&self.checkout)
    }
}

impl WatcherPaths {
    pub fn of(state: &State, top: &Utf8Path) -> Self {
        Self {
            top: top.into(),
            state_dir: state.dir().into(),
            stem: state.watchers_dir().join(path_key(top)),
        }
    }

    /// Every post where a watcher runs or has left something. If its record is lost, `top` is empty.
    pub fn all(state: &State) -> Result<Vec<Self>> {
        let at = |lock: Utf8PathBuf| {
            let post = Self {
                top: Utf8PathBuf::new(),
                state_dir: state.dir().into(),
                stem: lock.with_extension(""),
            };
            Ok(Self {
                top: post
                    .record()?
                    .map(|record| record.checkout)
                    .unwrap_or_default(),
                ..post
            })
        };
        files::list(&state.watchers_dir(), ".lock")?
            .into_iter()
            .map(at)
            .collect()
    }

    /// Whether a watcher runs here. It may still be setting its watches.
    pub fn is_taken(&self) -> bool {
        Lock::is_held(&self.lock_file())
    }

    pub fn record(&self) -> Result<Option<WatcherRecord>> {
        files::read_keyed(&self.record_file())
    }

    /// Deletes whatever an earlier watcher left. Does nothing while one runs.
    pub fn clear(&self) -> Result<()> {
        Lock::try_acquire(&self.lock_file())?.map_or(Ok(()), |lock| self.vacate(lock))
    }

    pub(super) fn vacate(&self, _held: Lock) -> Result<()> {
        [self.socket_file(), self.record_file(), self.lock_file()]
            .iter()
            .try_for_each(|file| files::remove(file))
    }

    pub(super) fn lock_file(&self) -> Utf8PathBuf {
        self.stem.with_extension("lock")
    }

    pub(super) fn record_file(&self) -> Utf8PathBuf {
        self.stem.with_extension("json")
    }

    pub(super) fn socket_file(&self) -> Utf8PathBuf {
        self.stem.with_extension("socket")
    }

    /// Calls `work` with a short name for the socket, since a socket's name is limited to 107 bytes.
    pub(super) fn with_socket_name<T>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let socket = self.socket_file();
        let folder = File::open(socket.with_file_name(""))?;
        work(
            format!(
                "/proc/self/fd/{}/{}",
                folder.as_raw_fd(),
                socket.file_name().unwrap_or_default()
            )
            .as_ref(),
        )
    }
}
