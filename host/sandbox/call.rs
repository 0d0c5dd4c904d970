//! The inputs and permissions of one call into a plugin.
//!
//! A [`Grant`] is one permission that the user gives a plugin, such as `checkout` to read the
//! project's files.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use camino::Utf8PathBuf;

use super::facts::FileParser;
use super::limits::MemoryBudget;
use super::parts::PartFiles;
use super::{Arguments, CheckoutView, Endpoint, Grant, Limits};
use crate::checkout::Ignore;
use crate::events::Progress;
use crate::mcp::Server;
use crate::mcp::pool::SessionHandoff;
use crate::model::Trigger;
use crate::track::{IndexDir, LockedIndexDir};

/// Everything that a plugin is told, and is allowed to do, in one call.
#[derive(Default)]
pub struct PluginCall {
    /// The provider's name in the config.
    pub provider: String,
    /// The plugin's name, as the `plugin grant` command takes it.
    pub plugin: String,
    /// The provider's settings, as a JSON object.
    pub settings: String,
    /// The project's folder. `None` if the call is not about a single project.
    pub project: Option<Utf8PathBuf>,
    /// The commit that is checked out.
    pub head: Option<String>,
    pub trigger: Trigger,
    /// The plugin should discard its existing index. Every file is then listed as changed.
    pub start_over: bool,
    /// The user passed `--full`: the backend should rebuild its index from nothing, even if that
    /// takes hours. This implies `start_over`.
    pub full: bool,
    /// The user passed `--repair` to `verify`.
    pub repair: bool,
    /// The name of the tool to call. It is empty in any other kind of call.
    pub tool: String,
    /// The arguments for `tool`.
    pub arguments: Arguments,
    pub access: Access,
    pub limits: Limits,
    /// Receives the call's progress reports.
    pub progress: Option<Progress>,
    /// Collects each grant that the call needs and lacks. If this is `None`, such a grant is
    /// logged, with the command that grants it.
    pub refused_grants: Option<RefusedGrants>,
    /// Set if the call may take an MCP session from the pool, and put one back afterwards.
    pub session_handoff: Option<SessionHandoff>,
    /// Set in a call of `index`, if the plugin exports `parts`.
    pub part_indexer: Option<Arc<dyn PartIndexer>>,
    /// Set if the call shares another call's memory limit, in place of that in `limits`.
    pub shared_memory: Option<MemoryBudget>,
}

/// A plugin that exports `parts`. This is a trait because the plugin's own imports must call it.
pub trait PartIndexer: Send + Sync {
    /// Starts an instance, and has it index parts until no file is left or a part fails. Logs any failure.
    fn index_parts(&self, call: PluginCall, files: PartFiles);
}

impl PluginCall {
    /// Returns how many threads may work for this call. A job that nobody has asked for leaves a core free.
    pub(super) fn max_threads(&self) -> usize {
        let core_count = std::thread::available_parallelism().map_or(1, usize::from);
        match self.trigger {
            Trigger::User | Trigger::Search => core_count,
            Trigger::Hook(_) | Trigger::Save | Trigger::Timer => (core_count - 1).max(1),
        }
    }

    /// Returns the call for an instance that indexes parts of this call's job.
    pub(super) fn for_parts(&self, view: &Arc<CheckoutView>, memory: &MemoryBudget) -> Self {
        let mut access = Access {
            files: Some(FileAccess::Ready(view.clone())),
            parser: self.access.parser.clone(),
            endpoints: self.access.endpoints.clone(),
            variables: self.access.variables.clone(),
            ..Access::default()
        };
        if let Some(data) = &self.access.data {
            access.data = Some(DataAccess {
                dir: data.dir.clone(),
                is_writable: false,
            });
        }
        if self.access.server.is_some() {
            access.server = Some(Err(anyhow::anyhow!("a part cannot use the MCP server")));
        }
        Self {
            provider: self.provider.clone(),
            plugin: self.plugin.clone(),
            settings: self.settings.clone(),
            project: self.project.clone(),
            head: self.head.clone(),
            trigger: self.trigger.clone(),
            start_over: self.start_over,
            full: self.full,
            access,
            limits: self.limits,
            refused_grants: self.refused_grants.clone(),
            shared_memory: Some(memory.clone()),
            ..Self::default()
        }
    }

    /// Lets the call change the index in `index_dir`, and records the call's progress there for
    /// other processes to see. Also gives the lock on `index_dir` to the call's MCP server, so
    /// that the index stays locked until the server has exited.
    pub fn with_write_access(mut self, index_dir: &LockedIndexDir) -> Self {
        if let Some(data) = &mut self.access.data {
            data.dir = index_dir.data_dir();
            data.is_writable = true;
        }
        if let Some(Ok(server)) = &mut self.access.server {
            server.job_lock = Some(index_dir.share_lock());
        }
        if let Some(progress) = self.progress.take() {
            self.progress = Some(index_dir.record_job_progress(progress));
        }
        self
    }

    /// Caps the call's duration at `timeout`. Also caps at `kill_after` the time that the call's
    /// MCP server gets to exit between SIGTERM and SIGKILL.
    pub fn with_timeouts(mut self, timeout: Duration, kill_after: Duration) -> Self {
        self.limits.time = self.limits.time.min(timeout);
        if let Some(Ok(server)) = &mut self.access.server {
            server.cap_kill_after(kill_after);
        }
        self
    }
}

/// A plugin's grants, resolved for one provider and project. The default allows nothing.
#[derive(Default)]
pub struct Access {
    /// `None` without the `checkout` grant.
    pub files: Option<FileAccess>,
    /// Parses the files. `None` unless the manifest has `uses_languages`.
    pub parser: Option<Arc<dyn FileParser>>,
    /// Like `parser`, for the checkout's base. A language may cache a project's build files, so one
    /// instance must not serve two versions of the project.
    pub base_parser: Option<Arc<dyn FileParser>>,
    /// `None` without the `data` grant, or if the call has no project or no index.
    pub data: Option<DataAccess>,
    /// In a call that covers several projects, these take the place of `data`. They are sorted by folder.
    pub combined_indexes: Vec<CombinedIndex>,
    /// The MCP server, or the reason why there is none to start. `None` without the `mcp` grant.
    pub server: Option<anyhow::Result<Server>>,
    /// The hosts and ports that the plugin may send HTTP requests to.
    pub endpoints: Vec<Endpoint>,
    /// The name and value of each environment variable that the plugin may read.
    pub variables: Vec<(String, String)>,
    /// Grants that the plugin's manifest asks for and the user has not given. They are reported as
    /// refused when the call starts.
    pub withheld_grants: Vec<Grant>,
}

/// The project files that a call may read.
pub enum FileAccess {
    /// The project has been scanned already.
    Ready(Arc<CheckoutView>),
    /// The project is scanned only if the plugin asks for its files. This is for calls outside a
    /// job.
    OnDemand { root: Utf8PathBuf, ignore: Ignore },
    /// The plugin has the `checkout` grant, but the call has no project, or the rules for which of
    /// the project's files to ignore could not be loaded.
    NoProject,
}

/// The plugin's data folder, which the guest sees as `/data`.
pub struct DataAccess {
    pub(super) dir: Utf8PathBuf,
    pub(super) is_writable: bool,
}

impl DataAccess {
    pub fn read_only(index_dir: &IndexDir) -> Self {
        Self {
            dir: index_dir.data_dir(),
            is_writable: false,
        }
    }
}

/// The index of one among the projects of a call.
#[derive(Clone)]
pub struct CombinedIndex {
    /// The project's folder, relative to that of the call.
    pub folder: String,
    /// The plugin's data folder. `None` if the project has no usable index.
    pub data_dir: Option<Utf8PathBuf>,
}

impl CombinedIndex {
    /// Returns where the guest sees the data folder of the call's index at `position`.
    pub fn guest_path(position: usize) -> String {
        format!("/data/{position}")
    }
}

/// The input of a plugin's `search` function.
#[derive(Clone, Default)]
pub struct SearchQuery {
    /// The query as the user typed it.
    pub text: String,
    /// The query in the syntax of the `regex` crate, with `-F` and `-i` applied.
    pub regex: String,
    /// The maximum number of ranked hits. It does not limit an answer that only lists the files
    /// which may match.
    pub limit: u32,
    /// The folders or files to search, relative to the project. Empty means the whole project.
    pub folders: Vec<String>,
}

/// Collects the grants that a plugin needed and lacked, over any number of calls. Clones share one
/// set.
#[derive(Clone, Default)]
pub struct RefusedGrants(Arc<Mutex<BTreeSet<Grant>>>);

impl RefusedGrants {
    /// The set is capped because a plugin can try any number of hosts.
    const MAX_GRANTS: usize = 100;

    pub(super) fn insert(&self, grant: &Grant) {
        let mut grants = self.lock();
        if grants.len() < Self::MAX_GRANTS {
            grants.insert(grant.clone());
        }
    }

    /// Returns a copy of the grants that have been refused so far.
    pub fn to_set(&self) -> BTreeSet<Grant> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<Grant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
