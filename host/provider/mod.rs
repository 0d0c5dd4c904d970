//! A provider: a config entry, its loaded plugin, and what that plugin is granted.
//!
//! How the host treats a provider follows from its entry, grants and manifest, and never from a
//! name. So a third party's plugin is treated like a built-in that does the same.
//!
//! A *job* updates an index. A *question* is a call whose answer someone is waiting for, such as a
//! search, a tool call or a status request.

pub mod exposed;
pub mod installed;
pub mod languages;
pub mod link;
mod loader;
pub mod removal;
pub mod source;
pub mod upstream;
pub mod validity;
mod verification;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::Ignore;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::events::Events;
use crate::git::Repository;
use crate::mcp::pool::{PoolRequest, SessionPool};
use crate::mcp::{Server, launch};
use crate::model::Target;
use crate::sandbox::facts::FileParser;
use crate::sandbox::{
    Access, Arguments, CheckoutView, CombinedIndex, DataAccess, Endpoint, Export, FileAccess,
    Grant, IndexStatus, IndexedProject, Limits, Plugin, PluginCall, PluginError, RefusedGrants,
    SearchAnswer, SearchQuery, Tool, ToolAnswer,
};
use crate::state::{State, data_folder};
use crate::track::{IndexDir, inventory};
use crate::{log, paths};
use languages::Languages;
pub use loader::Loader;
pub use removal::Removal;
pub use upstream::Upstream;
pub use verification::Verifier;

const DEFAULT_JOB_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_QUESTION_TIMEOUT: Duration = Duration::from_secs(30);
/// Caps `timeoutMs` for a question, since users may set that key to hours for indexing.
const MAX_QUESTION_TIMEOUT: Duration = Duration::from_secs(120);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(8);
/// The wait between SIGTERM and SIGKILL after a question. A server that only answered has nothing
/// to save.
const QUESTION_KILL_AFTER: Duration = Duration::from_secs(1);
/// How many of the backend's warnings and errors a failure quotes.
const MAX_QUOTED_LOG_LINES: usize = 5;

#[derive(Clone)]
pub struct Provider {
    pub entry: ProviderEntry,
    pub plugin: Arc<Plugin>,
    pub grants: BTreeSet<Grant>,
    /// The component's digest if the plugin was added with `--link`, and None otherwise. A new
    /// digest has the plugin's indexes rebuilt, since its author may have changed anything.
    pub linked_build: Option<String>,
    /// Collects the plugin's requests that the sandbox refused for lack of a grant. Only
    /// `plugin test` sets this, to report the refusals itself.
    pub refused_grants: Option<RefusedGrants>,
    /// The language plugins that parse files for this provider. None if it asks for no facts.
    pub languages: Option<Languages>,
    pub state: State,
    pub events: Arc<dyn Events>,
    /// Keeps MCP sessions between questions. Only `serve` has a pool.
    pool: Option<Arc<SessionPool>>,
}

impl Provider {
    /// Fails if the plugin is a language.
    pub fn new(
        loader: &Loader,
        entry: &ProviderEntry,
        plugin: Arc<Plugin>,
        grants: BTreeSet<Grant>,
    ) -> Result<Self> {
        if plugin.is_language() {
            return Err(problem(
                format!(
                    "the plugin \"{}\" is a language, and no provider",
                    entry.plugin
                ),
                format!(
                    "a language needs no entry; remove \"{}\" from providers",
                    entry.name
                ),
            ));
        }
        let mut languages = None;
        if plugin.manifest.uses_languages {
            languages = Some(Languages::find(loader, &entry.language_config)?);
        }
        Ok(Self {
            languages,
            entry: entry.clone(),
            plugin,
            grants,
            linked_build: None,
            refused_grants: None,
            state: loader.state.clone(),
            events: loader.events.clone(),
            pool: loader.pool.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn target(&self, project: &Utf8Path) -> Target {
        Target::new(project, self.name())
    }

    pub fn index_dir(&self, project: &Utf8Path) -> IndexDir {
        IndexDir::new(&self.state, &self.target(project))
    }

    pub fn ignored_files(&self, project: &Utf8Path) -> Result<Ignore> {
        self.entry.ignored_files(project, self.state.dir())
    }

    /// Returns the grants that the plugin asks for and does not have.
    pub fn missing_grants(&self) -> Vec<Grant> {
        let needs = &self.plugin.manifest.needs;
        needs.difference(&self.grants).cloned().collect()
    }

    /// Returns whether calls into the plugin use the entry's MCP server.
    ///
    /// We cannot see inside a server, so callers assume the worst: its index is outside our state
    /// folder, clones may share that index, and rebuilding it may take hours.
    pub fn runs_server(&self) -> bool {
        self.grants.contains(&Grant::Mcp) && !self.entry.backend.is_none()
    }

    /// Returns whether the provider runs a server, and the arguments in `tools.update` or
    /// `tools.index` use this placeholder. For `${remoteUrl}`, pass `"remoteUrl"`.
    fn indexes_with(&self, placeholder: &str) -> bool {
        let Some(tools) = self.entry.backend.tools() else {
            return false;
        };
        self.runs_server() && tools.indexes_with(placeholder)
    }

    /// Returns whether the server fetches the project from its git remote, and so sees only what is
    /// pushed.
    pub fn indexes_from_remote(&self) -> bool {
        self.indexes_with("remoteUrl")
    }

    /// Returns whether the server reads the checkout directly, so that we cannot tell which version
    /// of a file it got.
    pub fn server_reads_checkout(&self) -> bool {
        self.runs_server() && !self.indexes_from_remote()
    }

    /// Returns whether the provider's jobs reach no network host or MCP server. Such a job costs
    /// only this machine's time, so a question may run the job before answering.
    pub fn is_cheap_to_update(&self) -> bool {
        !self.grants.iter().any(Grant::allows_external_access)
    }

    /// Returns whether `projects` reads the state folder rather than asking the plugin. It does so
    /// if the plugin keeps its indexes in our data folders, and cannot list them itself.
    fn is_listed_by_host(&self) -> bool {
        self.grants.contains(&Grant::Data) && !self.plugin.has_export(Export::Inventory)
    }

    /// Returns whether a new worktree's or clone's index can start as hard links to a sibling's
    /// data files.
    pub fn can_share_data(&self) -> bool {
        self.plugin.manifest.shares_data && !self.runs_server()
    }

    /// Returns whether the plugin's tools read the files that differ from the index, and so give
    /// current answers without a job.
    pub fn reads_changes(&self) -> bool {
        self.plugin.manifest.reads_changes_in_tools && self.grants.contains(&Grant::Checkout)
    }

    /// Returns whether one call of a tool can answer for several projects.
    pub fn combines_projects(&self) -> bool {
        self.plugin.manifest.combines_projects
            && self.reads_changes()
            && self.is_cheap_to_update()
            && self.grants.contains(&Grant::Data)
    }

    /// Prepares a call with this provider's grants and limits, and a read-only data folder. Also
    /// begins a progress task for the call, and makes the log redact the secrets in its variables.
    pub fn prepare_call(&self, project: Option<&Utf8Path>) -> PluginCall {
        let entry = &self.entry;
        let access = self.access(project);
        log::hide_secrets_in_variables(access.variables.iter().cloned());
        PluginCall {
            provider: entry.name.clone(),
            plugin: entry.plugin.clone(),
            settings: serde_json::Value::from(entry.settings.clone()).to_string(),
            project: project.map(Into::into),
            access,
            limits: Limits {
                time: entry.limits.timeout.unwrap_or(DEFAULT_JOB_TIMEOUT),
                memory_bytes: entry.limits.memory_bytes,
                data_bytes: entry.limits.data_bytes,
            },
            refused_grants: self.refused_grants.clone(),
            progress: Some(self.events.begin_task(entry.label(&*self.events))),
            ..PluginCall::default()
        }
    }

    /// Returns `None` if the plugin asks for no facts.
    pub fn new_parser(&self) -> Option<Arc<dyn FileParser>> {
        let languages = self.languages.as_ref()?;
        Some(Arc::new(languages.new_pool(self.entry.limits.memory_bytes)))
    }

    /// Turns the grants into what the sandbox lets one call use.
    fn access(&self, project: Option<&Utf8Path>) -> Access {
        let mut access = Access {
            withheld_grants: self.missing_grants(),
            parser: self.new_parser(),
            ..Access::default()
        };
        for grant in &self.grants {
            match grant {
                Grant::Checkout => access.files = Some(self.file_access(project)),
                Grant::Data => {
                    if let Some(project) = project {
                        access.data = Some(DataAccess::read_only(&self.index_dir(project)));
                    }
                }
                // This grant only lets the provider answer `search` and `rg`. It gives a call no
                // access.
                Grant::ExactSearch => {}
                Grant::Mcp => access.server = Some(Server::new(&self.state, &self.entry, project)),
                Grant::Host(authority) => {
                    access.endpoints.extend(Endpoint::from_authority(authority))
                }
                Grant::HostInSetting(_)
                | Grant::HostInVariable(_)
                | Grant::HostInVariableWithPort(..) => {
                    if let Some(endpoint) = endpoint_named_by(&self.entry, grant) {
                        access.endpoints.push(endpoint);
                    }
                }
                Grant::Variable(name) => {
                    if let Some(value) = self.entry.variable(name) {
                        access.variables.push((name.clone(), value));
                    }
                }
            }
        }
        access
    }

    /// Returns the files that a call with the `checkout` grant may read. If the `ignore` rules
    /// cannot be built, the call may read no file, rather than files that the user has hidden.
    fn file_access(&self, project: Option<&Utf8Path>) -> FileAccess {
        if let Some(root) = project
            && let Ok(ignore) = self.ignored_files(root)
        {
            return FileAccess::OnDemand {
                root: root.into(),
                ignore,
            };
        }
        FileAccess::NoProject
    }

    /// Like `prepare_call`, with the shorter deadlines of a call that someone is waiting for. Also
    /// gives the call the project's HEAD, or None if git cannot read HEAD.
    fn prepare_question(&self, project: Option<&Utf8Path>) -> PluginCall {
        let max_time = match self.entry.limits.timeout {
            Some(configured) => configured.min(MAX_QUESTION_TIMEOUT),
            None => DEFAULT_QUESTION_TIMEOUT,
        };
        let mut call = self
            .prepare_call(project)
            .with_timeouts(max_time, QUESTION_KILL_AFTER);
        if let Some(project) = project
            && let Some(repository) = Repository::find(project)
        {
            call.head = repository.head().unwrap_or(None);
        }
        call
    }

    pub fn status(&self, project: &Utf8Path) -> Result<IndexStatus, PluginError> {
        with_backend_log(|| self.plugin.status(self.prepare_question(Some(project))))
    }

    pub fn check_health(&self, project: Option<&Utf8Path>) -> Result<String, PluginError> {
        let call = self
            .prepare_question(project)
            .with_timeouts(HEALTH_TIMEOUT, QUESTION_KILL_AFTER);
        with_backend_log(|| self.plugin.check_health(call))
    }

    pub fn search(
        &self,
        project: &Utf8Path,
        query: &SearchQuery,
    ) -> Result<SearchAnswer, PluginError> {
        let is_read_only = true;
        let mut answer = self.ask(project, is_read_only, |call| {
            self.plugin.search(call, query)
        })?;
        if let SearchAnswer::Hits(hits) = &mut answer {
            let path_map = &self.entry.path_map;
            for hit in hits {
                match &hit.path {
                    Some(path) => hit.path = Some(path_map.to_local(path)),
                    // The reply was not structured, so any path is in its text.
                    None => hit.text = path_map.text_to_local(&hit.text).into(),
                }
            }
        }
        Ok(answer)
    }

    /// Calls one of the provider's tools. With a `view`, the plugin reads files without another
    /// scan of the project. If `has_index` is false, the plugin must read every file, which only a
    /// provider that `reads_changes` can do.
    pub fn call_tool(
        &self,
        project: &Utf8Path,
        view: Option<Arc<CheckoutView>>,
        has_index: bool,
        tool: &Tool,
        arguments: &Arguments,
    ) -> Result<ToolAnswer, PluginError> {
        if let Some(exposed_tool) = &tool.backend_details {
            return exposed::call(self, project, tool, exposed_tool, arguments);
        }
        self.ask(project, tool.is_read_only, |mut call| {
            self.set_up_tool_call(&mut call, view.as_ref(), tool, arguments);
            // In a tool call, `start_over` tells the plugin that there is no index, and that every
            // file counts as changed.
            if !has_index {
                call.start_over = true;
                call.access.data = None;
            }
            self.plugin.call_tool(call)
        })
    }

    /// Like `call_tool`, for a provider that `combines_projects`. The paths in `view` and the folders of the
    /// `indexes` are relative to `root`.
    pub fn call_tool_on_projects(
        &self,
        root: &Utf8Path,
        view: &Arc<CheckoutView>,
        indexes: &[CombinedIndex],
        tool: &Tool,
        arguments: &Arguments,
    ) -> Result<ToolAnswer, PluginError> {
        self.ask(root, tool.is_read_only, |mut call| {
            self.set_up_tool_call(&mut call, Some(view), tool, arguments);
            call.access.data = None;
            call.access.combined_indexes = indexes.to_vec();
            self.plugin.call_tool(call)
        })
    }

    fn set_up_tool_call(
        &self,
        call: &mut PluginCall,
        view: Option<&Arc<CheckoutView>>,
        tool: &Tool,
        arguments: &Arguments,
    ) {
        call.tool = tool.name.clone();
        call.arguments = arguments.clone();
        let may_read_files = call.access.files.is_some();
        if may_read_files && let Some(view) = view {
            call.access.files = Some(FileAccess::Ready(view.clone()));
            if view.base.is_some() {
                call.access.base_parser = self.new_parser();
            }
        }
    }

    /// Runs `question`. In `serve`, an entry with `keepWarmMs` reuses a *pooled* MCP session. If
    /// that session's server has died, a read-only question is repeated with a new server.
    fn ask<T>(
        &self,
        project: &Utf8Path,
        is_read_only: bool,
        question: impl Fn(PluginCall) -> Result<T, PluginError>,
    ) -> Result<T, PluginError> {
        let (answer, may_retry) = self.ask_once(project, &question);
        if let Err(failure) = &answer
            && may_retry
            && is_read_only
        {
            let message = format!("asking again: {failure}");
            log::ProviderLog::new(self.name()).write(log::Level::Warn, None, &message);
            let (answer, _) = self.ask_once(project, &question);
            return answer;
        }
        answer
    }

    /// Returns the answer, and whether the question may be retried. It may if the server of a
    /// pooled session died during the call, and was not stopped to make way for a job.
    fn ask_once<T>(
        &self,
        project: &Utf8Path,
        question: impl Fn(PluginCall) -> Result<T, PluginError>,
    ) -> (Result<T, PluginError>, bool) {
        let mut call = self.prepare_question(Some(project));
        if let Some(pool) = &self.pool
            && let Some(options) = self.entry.backend.options()
            && let Some(idle_timeout) = options.keep_warm
            && let Some(Ok(server)) = &call.access.server
        {
            // The pool starts a new session once `indexed_at` changes. That is not worth failing
            // the question for, so an unreadable record counts as missing.
            let record = self.index_dir(project).load_record().unwrap_or(None);
            let request = PoolRequest {
                target: self.target(project),
                idle_timeout,
                indexed_at: record.map(|record| record.indexed_at),
            };
            return pool.with_session(request, server.clone(), |server, handoff| {
                call.access.server = Some(Ok(server));
                call.session_handoff = handoff;
                with_backend_log(|| question(call))
            });
        }
        let may_retry = false;
        (with_backend_log(|| question(call)), may_retry)
    }

    /// Lists the projects that the provider has indexed.
    pub fn projects(&self) -> Result<Vec<IndexedProject>, PluginError> {
        // A listing is not about any one project, so a server that needs a project cannot be
        // started.
        if launch::needs_project(&self.entry) {
            return Err(PluginError::Unsupported);
        }
        if self.is_listed_by_host() {
            return self
                .projects_in_state_folder()
                .map_err(|error| PluginError::Failed(format!("{error:#}")));
        }
        let no_project = None;
        let mut projects =
            with_backend_log(|| self.plugin.projects(self.prepare_question(no_project)))?;
        for project in &mut projects {
            project.path = self.entry.path_map.to_local(&project.path);
        }
        Ok(projects)
    }

    fn projects_in_state_folder(&self) -> Result<Vec<IndexedProject>> {
        let mut projects = Vec::new();
        for target in inventory::all_targets(&self.state)? {
            if target.provider != self.name() {
                continue;
            }
            let index_dir = self.index_dir(&target.project);
            let record = index_dir.load_record()?;
            projects.push(IndexedProject {
                path: target.project.into(),
                collection: None,
                files: record.as_ref().map(|record| record.file_count.to_string()),
                // The format `{:.0}` leaves out the fraction of a second.
                last_indexed_at: record.map(|record| format!("{:.0}", record.indexed_at)),
                bytes: Some(data_folder::size(&index_dir.data_dir())),
                incomplete: index_dir.is_unfinished(),
            });
        }
        Ok(projects)
    }

    /// Returns the item for `project` in the provider's listing, or None if the project is not
    /// listed.
    pub fn find_project(&self, project: &Utf8Path) -> Result<Option<IndexedProject>, PluginError> {
        let project = paths::normalize(project);
        for listed in self.projects()? {
            if paths::normalize(listed.path.as_ref()) == project {
                return Ok(Some(listed));
            }
        }
        Ok(None)
    }
}

/// Returns the endpoint of the URL in the setting or variable that `grant` names. Returns None if
/// the setting or variable holds no URL, and for any other kind of grant.
pub fn endpoint_named_by(entry: &ProviderEntry, grant: &Grant) -> Option<Endpoint> {
    match grant {
        Grant::HostInSetting(name) => Endpoint::from_url(entry.settings.get(name)?.as_str()?),
        Grant::HostInVariable(name) => Endpoint::from_url(&entry.variable(name)?),
        Grant::HostInVariableWithPort(name, port) => {
            Endpoint::from_url_with_default_port(&entry.variable(name)?, *port)
        }
        _ => None,
    }
}

/// Runs `call`. If it returns `PluginError::Failed`, the last warnings and errors that the backend
/// logged are added to the reason, except those that the reason already quotes.
fn with_backend_log<T>(call: impl FnOnce() -> Result<T, PluginError>) -> Result<T, PluginError> {
    let (answer, lines) = log::capture_provider_lines(call);
    let Err(PluginError::Failed(mut reason)) = answer else {
        return answer;
    };

    let mut quotes = Vec::new();
    for line in &lines {
        // A line is `[provider:level] message`.
        let is_in_reason = match line.text.split_once("] ") {
            Some((_provider_and_level, message)) => reason.contains(message),
            None => false,
        };
        if line.is_warning_or_error && !is_in_reason {
            quotes.push(&line.text);
        }
    }
    let first_quoted = quotes.len().saturating_sub(MAX_QUOTED_LOG_LINES);
    for quote in &quotes[first_quoted..] {
        reason.push('\n');
        reason.push_str(quote);
    }
    Err(PluginError::Failed(reason))
}
