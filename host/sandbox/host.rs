//! The host's state during one call into a plugin (the *guest*). The functions in `imports` work on
//! this state. A *grant* is a permission that a plugin asks for, such as to read the checkout.

use std::sync::Arc;

use anyhow::Context;
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::facts::{ModuleQuery, SourceFile};
use super::grant_checker::GrantChecker;
use super::limits::{HANDLES_PER_COMBINED_INDEX, MAX_HANDLES, MemoryLimiter, Stopwatch};
use super::parts::PartFiles;
use super::sessions::McpSessions;
use super::stdio::GuestOutput;
use super::{
    Access, CheckoutView, CombinedIndex, FileAccess, Grant, Manifest, PluginCall, SearchQuery,
    ToolAnswer,
};
use crate::events::{Progress, SilentEvents};
use crate::log::{Level, ProviderLog};
use crate::state;
use crate::track::Tracker;

/// The data of the wasmtime `Store` in which one call runs.
pub struct Host {
    pub call: PluginCall,
    /// The query of a `search` call. It is empty in other calls.
    pub query: SearchQuery,
    /// The number of the line on which each hit ends. The guest sets these during `search`.
    pub end_lines: Vec<Option<u32>>,
    /// The manifest that the guest fills in during `describe`.
    pub manifest: Manifest,
    /// The answer that the guest fills in during `call-tool`.
    pub tool_answer: ToolAnswer,
    /// The size of `tool_answer` so far, as counted against its limit.
    pub tool_answer_bytes: usize,
    /// The file of a language's `parse` call. It is empty in other calls.
    pub source_file: SourceFile,
    /// Set during a language's `find-module` call.
    pub module_query: Option<ModuleQuery>,
    /// Set during a call of `index-part`.
    pub part_files: Option<PartFiles>,
    pub log: ProviderLog,
    pub progress: Progress,
    /// The message of the guest's last progress report, which shows where a crash happened.
    pub last_progress_message: String,
    /// Measures the time that counts towards the call's timeout.
    pub stopwatch: Stopwatch,
    pub memory_limiter: MemoryLimiter,
    /// Has an entry for each handle that the guest holds.
    pub table: ResourceTable,
    pub sessions: McpSessions,
    /// How many `TextReader`s, `FactReader`s and `PartReader`s the guest holds.
    pub open_readers: usize,
    pub grant_checker: GrantChecker,
    pub stdout: GuestOutput,
    pub stderr: GuestOutput,
    wasi: WasiCtx,
    http: WasiHttpCtx,
}

/// The entry in the `ResourceTable` for a resource whose state is in `Host` itself. The entry makes
/// the handle count towards `MAX_HANDLES`.
struct Placeholder;

impl Host {
    /// Sets up the state of a call. This also creates a writable data folder that is missing, and
    /// reports a denial for each grant that the plugin asks for and does not have.
    pub fn new(call: PluginCall) -> anyhow::Result<Self> {
        let log = ProviderLog::new(&call.provider);
        let stdout = GuestOutput::new(&log, Level::Info);
        let stderr = GuestOutput::new(&log, Level::Stderr);
        let wasi = build_wasi_context(&call.access, &stdout, &stderr)?;

        let mut grant_checker = GrantChecker::new(&call, &log);
        // WASI does not tell the host when a guest looks for a variable or a folder that it was not
        // granted, so each withheld grant is reported up front.
        for grant in &call.access.withheld_grants {
            grant_checker.deny(grant);
        }

        let mut table = ResourceTable::new();
        let index_count = call.access.combined_indexes.len();
        table.set_max_capacity(MAX_HANDLES + index_count * HANDLES_PER_COMBINED_INDEX);

        let memory_limiter = match &call.shared_memory {
            Some(budget) => MemoryLimiter::sharing(budget),
            None => MemoryLimiter::new(call.limits.memory_bytes),
        };

        Ok(Self {
            query: SearchQuery::default(),
            end_lines: Vec::new(),
            manifest: Manifest::default(),
            tool_answer: ToolAnswer::default(),
            tool_answer_bytes: 0,
            source_file: SourceFile::default(),
            module_query: None,
            part_files: None,
            progress: call
                .progress
                .clone()
                .unwrap_or_else(|| Arc::new(SilentEvents)),
            last_progress_message: String::new(),
            stopwatch: Stopwatch::start(),
            memory_limiter,
            table,
            sessions: McpSessions::default(),
            open_readers: 0,
            grant_checker,
            stdout,
            stderr,
            wasi,
            http: WasiHttpCtx::new(),
            log,
            call,
        })
    }

    /// Creates a guest handle for a resource whose state is in `Host` itself, such as `request`.
    pub fn new_handle<T: 'static>(&mut self) -> Result<Resource<T>> {
        let entry = self.table.push(Placeholder)?;
        Ok(Resource::new_own(entry.rep()))
    }

    /// Frees a handle that `new_handle` created.
    pub fn drop_handle<T: 'static>(&mut self, handle: Resource<T>) -> Result<()> {
        let entry = Resource::<Placeholder>::new_own(handle.rep());
        self.table.delete(entry)?;
        Ok(())
    }

    /// Returns the guest's view of the project's files, and scans the project first if the call has
    /// no view yet. The error is a message for the guest.
    pub fn checkout_view(&mut self) -> Result<Arc<CheckoutView>, String> {
        match &self.call.access.files {
            // The plugin lacks the `checkout` grant. `deny` records that, and returns the message.
            None => Err(self.grant_checker.deny(&Grant::Checkout)),
            Some(FileAccess::NoProject) => Err("this call concerns no project".into()),
            Some(FileAccess::Ready(view)) => Ok(view.clone()),
            Some(FileAccess::OnDemand { root, ignore }) => {
                let scan = Tracker::list(root, ignore).map_err(|error| format!("{error:#}"))?;
                // This scan has no index to compare with, and no job to keep a journal for.
                let no_changes = Vec::new();
                let no_journal = None;
                let view = CheckoutView::new(root, scan.snapshot, no_changes, no_journal)
                    .map_err(|error| format!("{error:#}"))?;
                let view = Arc::new(view);
                self.call.access.files = Some(FileAccess::Ready(view.clone()));
                Ok(view)
            }
        }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut self.table,
            hooks: &mut self.grant_checker,
        }
    }
}

/// Builds a WASI context with the granted environment variables and data folder, and no sockets.
/// Creates the data folder if it is writable and missing.
fn build_wasi_context(
    access: &Access,
    stdout: &GuestOutput,
    stderr: &GuestOutput,
) -> anyhow::Result<WasiCtx> {
    let mut builder = WasiCtx::builder();
    // Python components import the socket interfaces, so those are linked, but refuse everything.
    builder
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    builder
        .stdout(stdout.clone())
        .stderr(stderr.clone())
        .envs(&access.variables);
    // File operations are many times faster on this thread than when each is handed to another.
    // The setting applies only to folders that are opened after it.
    builder.allow_blocking_current_thread(true);

    if let Some(data) = &access.data
        && (data.is_writable || data.dir.exists())
    {
        // This creates only a writable folder, since a read-only one is known to exist here.
        state::files::create_dir(&data.dir)?;
        let permissions = if data.is_writable {
            FsPerms::ReadWrite
        } else {
            FsPerms::ReadOnly
        };
        builder
            .preopened_dir(&data.dir, "/data", permissions)
            .map_err(anyhow::Error::from)
            .with_context(|| format!("cannot open {}", data.dir))?;
    }
    for (position, index) in access.combined_indexes.iter().enumerate() {
        if let Some(dir) = &index.data_dir
            && dir.exists()
        {
            builder
                .preopened_dir(dir, CombinedIndex::guest_path(position), FsPerms::ReadOnly)
                .map_err(anyhow::Error::from)
                .with_context(|| format!("cannot open {dir}"))?;
        }
    }
    Ok(builder.build())
}
