//! Everything that one call into a plugin is told and allowed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use camino::Utf8PathBuf;

use super::{Arguments, Endpoint, Files, Grant, Limits};
use crate::events::Progress;
use crate::mcp::Server;
use crate::mcp::pool::SessionHandoff;
use crate::model::Trigger;
use crate::track::{IndexDir, LockedIndexDir};

#[derive(Default)]
pub struct Call {
    pub provider: String,
    /// The name that `plugin grant` knows the plugin by.
    pub plugin: String,
    /// A JSON object.
    pub settings: String,
    pub project: Option<Utf8PathBuf>,
    pub head: Option<String>,
    pub trigger: Trigger,
    /// The change list has every file, and the plugin should drop what it holds.
    pub start_over: bool,
    /// The backend should rebuild its index from nothing, though that may take hours.
    pub full: bool,
    pub repair: bool,
    /// The name of the tool that is called, if one is.
    pub tool: String,
    pub arguments: Arguments,
    pub access: Access,
    pub limits: Limits,
    /// Who hears of the call's progress.
    pub progress: Option<Progress>,
    /// If this is set, refusals go here, and not to the log with the command that grants them.
    pub refused: Option<Refused>,
    /// Set if the call may start with a warm session, and leave one.
    pub loan: Option<SessionHandoff>,
}

/// The grants that a plugin has needed and not had, over any number of calls.
#[derive(Clone, Default)]
pub struct Refused(Arc<Mutex<BTreeSet<Grant>>>);

impl Refused {
    /// A plugin can try any number of hosts.
    const MAX_GRANTS: usize = 100;

    pub(super) fn note(&self, grant: &Grant) {
        let mut grants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if grants.len() < Self::MAX_GRANTS {
            grants.insert(grant.clone());
        }
    }

    pub fn so_far(&self) -> BTreeSet<Grant> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

/// The grants, resolved for one provider and project. The default allows nothing.
#[derive(Default)]
pub struct Access {
    pub files: Option<Files>,
    pub data: Option<Data>,
    /// The server, or why there is none to start.
    pub server: Option<anyhow::Result<Server>>,
    pub endpoints: Vec<Endpoint>,
    pub variables: Vec<(String, String)>,
    /// The grants that the plugin asks for and does not have.
    pub withheld: Vec<Grant>,
}

pub struct Data {
    pub(super) dir: Utf8PathBuf,
    pub(super) writable: bool,
}

impl Data {
    pub fn read_only(slot: &IndexDir) -> Self {
        Self {
            dir: slot.data_dir(),
            writable: false,
        }
    }
}

#[derive(Clone, Default)]
pub struct Query {
    pub text: String,
    pub regex: String,
    pub limit: u32,
    /// Relative to the project. Empty for all of it.
    pub folders: Vec<String>,
}

impl Call {
    /// Lets the call change the index in this slot, and lets other processes see how far it has come.
    pub fn writing(mut self, slot: &LockedIndexDir) -> Self {
        if let Some(data) = &mut self.access.data {
            *data = Data {
                dir: slot.data_dir(),
                writable: true,
            };
        }
        if let Some(Ok(server)) = &mut self.access.server {
            server.lock = Some(slot.share_lock());
        }
        self.progress = self
            .progress
            .map(|progress| slot.record_job_progress(progress));
        self
    }

    /// Limits the call to `time`, and its server's wait between SIGTERM and SIGKILL to `kill_after`.
    pub fn within(mut self, time: Duration, kill_after: Duration) -> Self {
        self.limits.time = self.limits.time.min(time);
        if let Some(Ok(server)) = &mut self.access.server {
            server.cap_kill_after(kill_after);
        }
        self
    }
}
