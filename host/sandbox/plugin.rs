//! A loaded plugin, and calls into it.
//!
//! The *guest* is the plugin's WASM code, and the *host* is this program. Each call runs in a new
//! instance of the guest. Whatever the guest does there, including a trap or an exceeded limit, the
//! worst result for the host is a `PluginFailure`.

use std::sync::Arc;

use anyhow::anyhow;
use camino::Utf8Path;
use tokio::runtime::Runtime;
use wasmtime::component::{Instance, InstancePre, ResourceTableError};
use wasmtime::{Store, Trap, WasmBacktrace};

use super::bindings::codeindex::sync::types::Error as GuestError;
use super::bindings::exports::codeindex::sync::{
    health, indexer, inventory, parser, removal, search, status, tools, verification,
};
use super::host::Host;
use super::inspect::WIT_VERSION;
use super::limits::{self, EpochTicker, LimitExceeded, MAX_HANDLES};
use super::sessions::McpSessions;
use super::{
    Findings, IndexOutcome, IndexStatus, IndexedProject, Manifest, PluginCall, PluginError,
    SearchAnswer, SearchQuery, ToolAnswer,
};
use crate::error::problem;
use crate::log::{self, Level, ProviderLog};
use crate::mcp::pool::{HandoffState, SessionHandoff};
use crate::mcp::{Busy, Session};
use crate::model::PluginFailure;

const MAX_BACKTRACE_FRAMES: usize = 24;

/// An optional WIT interface that a provider may export.
#[derive(Clone, Copy, PartialEq)]
pub enum Export {
    Status,
    Inventory,
    Removal,
    Health,
    Search,
    Verification,
    Tools,
}

impl Export {
    /// Every optional interface. `Removal` is last because it deletes the index, which a caller
    /// that tries each interface in turn needs for the others.
    pub const ALL: [Export; 7] = [
        Self::Status,
        Self::Inventory,
        Self::Health,
        Self::Search,
        Self::Verification,
        Self::Tools,
        Self::Removal,
    ];

    /// Returns the interface's name in the WIT.
    pub fn name(self) -> &'static str {
        match self {
            Export::Status => "status",
            Export::Inventory => "inventory",
            Export::Removal => "removal",
            Export::Health => "health",
            Export::Search => "search",
            Export::Verification => "verification",
            Export::Tools => "tools",
        }
    }
}

/// A compiled and linked plugin, ready to be called.
#[derive(Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    pub(super) instance_pre: InstancePre<Host>,
}

impl Plugin {
    /// Creates a plugin whose manifest is known already.
    pub(super) fn new(instance_pre: InstancePre<Host>, manifest: Manifest) -> Self {
        Self {
            manifest,
            instance_pre,
        }
    }

    /// Creates a plugin, and calls its `describe` function to get the manifest. Fails if the
    /// manifest does not fit what the component exports.
    pub(super) fn from_describe_call(instance_pre: InstancePre<Host>) -> anyhow::Result<Self> {
        let mut plugin = Self::new(instance_pre, Manifest::default());
        if !plugin.is_language()
            && let Err(error) = indexer::GuestIndices::new(&plugin.instance_pre)
        {
            return Err(problem(
                format!("the component is not a provider: {error:#}"),
                "build it against the world codeindex:sync/provider",
            ));
        }
        plugin.manifest = plugin.describe().map_err(|failure| {
            anyhow!("the plugin could not describe itself: {}", failure.reason)
        })?;

        plugin.manifest.check_languages(plugin.is_language())?;
        if !plugin.manifest.tools.is_empty() && !plugin.has_export(Export::Tools) {
            return Err(problem(
                "the plugin declares tools, but exports no function to call them",
                "its world must export codeindex:sync/tools",
            ));
        }
        Ok(plugin)
    }

    /// Calls `describe`, with the default limits and no grants (permissions from the user).
    fn describe(&self) -> Result<Manifest, PluginFailure> {
        let call = PluginCall {
            // This call belongs to no provider, so its log lines get a generic tag.
            provider: "plugin".into(),
            ..PluginCall::default()
        };
        let finished = self.run(call, async |store, instance| {
            let manifest_handle = store.data_mut().new_handle()?;
            if self.is_language() {
                let indices = parser::GuestIndices::new(&self.instance_pre)?;
                let guest = indices.load(&mut *store, instance)?;
                guest.call_describe(&mut *store, manifest_handle).await?;
            } else {
                let indices = indexer::GuestIndices::new(&self.instance_pre)?;
                let guest = indices.load(&mut *store, instance)?;
                guest.call_describe(&mut *store, manifest_handle).await?;
            }

            // The guest has filled in the host's `manifest` through `manifest_handle`.
            Ok(store.data().manifest.clone())
        });
        finished.result
    }

    /// Returns whether the plugin is a language, and not a provider.
    pub fn is_language(&self) -> bool {
        self.exports_interface("parser")
    }

    /// Returns whether the plugin exports `parts`, which only its own `index` calls for.
    pub fn indexes_parts(&self) -> bool {
        self.exports_interface("parts")
    }

    pub fn has_export(&self, export: Export) -> bool {
        self.exports_interface(export.name())
    }

    fn exports_interface(&self, interface: &str) -> bool {
        let name = format!("codeindex:sync/{interface}@{WIT_VERSION}");
        let component = self.instance_pre.component();
        component.get_export_index(None, &name).is_some()
    }

    /// Brings the project's index up to date.
    pub fn index(&self, mut call: PluginCall) -> IndexOutcome {
        if self.indexes_parts() {
            call.part_indexer = Some(Arc::new(self.clone()));
        }
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let indices = indexer::GuestIndices::new(&self.instance_pre)?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_index(store, request).await
        });

        let diagnostics = finished.diagnostics;
        match finished.result {
            Ok(indexer::Outcome::Done(summary)) => IndexOutcome::Done(summary),
            Ok(indexer::Outcome::Busy(reason)) => IndexOutcome::Busy(Busy {
                reason,
                retry_after: None,
            }),
            Ok(indexer::Outcome::Failed(guest_failure)) => {
                // A guest sees a busy server as a lost connection, and so reports a failure. The
                // host knows the real cause, and reports `Busy` instead.
                if let Some(busy) = diagnostics.busy {
                    return IndexOutcome::Busy(busy);
                }
                let failure = PluginFailure {
                    reason: guest_failure.reason,
                    is_retryable: guest_failure.retry,
                };
                IndexOutcome::Failed(diagnostics.apply_to(&failure))
            }
            Err(failure) => IndexOutcome::Failed(diagnostics.apply_to(&failure)),
        }
    }

    /// Returns the state of the project's index.
    pub fn status(&self, call: PluginCall) -> Result<IndexStatus, PluginError> {
        let Ok(indices) = status::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_status(store, request).await
        });
        optional_export_result(finished)
    }

    /// Lists every project that the backend holds.
    pub fn projects(&self, call: PluginCall) -> Result<Vec<IndexedProject>, PluginError> {
        let Ok(indices) = inventory::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_projects(store, request).await
        });
        optional_export_result(finished)
    }

    /// Removes the project from the backend.
    pub fn remove(&self, call: PluginCall) -> Result<(), PluginError> {
        let Ok(indices) = removal::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_remove(store, request).await
        });
        optional_export_result(finished)
    }

    /// Checks that the backend can work. Returns the plugin's short description of what it found.
    pub fn check_health(&self, call: PluginCall) -> Result<String, PluginError> {
        let Ok(indices) = health::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_check(store, request).await
        });
        optional_export_result(finished)
    }

    /// Searches the project's index.
    pub fn search(
        &self,
        call: PluginCall,
        query: &SearchQuery,
    ) -> Result<SearchAnswer, PluginError> {
        let Ok(indices) = search::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            // The guest reads the host's `query` through `query_handle`.
            store.data_mut().query = query.clone();
            let request = store.data_mut().new_handle()?;
            let query_handle = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            let result = guest
                .call_search(&mut *store, request, query_handle)
                .await?;

            let end_lines = &store.data().end_lines;
            Ok(result.map(|answer| SearchAnswer::from_wit(answer, end_lines)))
        });
        optional_export_result(finished)
    }

    /// Checks what the index really holds. The plugin may also repair it, if `call.repair` is set.
    pub fn verify(&self, call: PluginCall) -> Result<Findings, PluginError> {
        let Ok(indices) = verification::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            guest.call_verify(store, request).await
        });
        optional_export_result(finished)
    }

    /// Calls the tool that `call.tool` names, with `call.arguments`.
    pub fn call_tool(&self, call: PluginCall) -> Result<ToolAnswer, PluginError> {
        let Ok(indices) = tools::GuestIndices::new(&self.instance_pre) else {
            return Err(PluginError::Unsupported);
        };
        let finished = self.run(call, async |store, instance| {
            let request = store.data_mut().new_handle()?;
            let call_handle = store.data_mut().new_handle()?;
            let answer_handle = store.data_mut().new_handle()?;
            let guest = indices.load(&mut *store, instance)?;
            let result = guest
                .call_call_tool(&mut *store, request, call_handle, answer_handle)
                .await?;

            // The guest has filled in the host's `tool_answer` through `answer_handle`.
            let answer = std::mem::take(&mut store.data_mut().tool_answer);
            Ok(result.map(|()| answer))
        });
        optional_export_result(finished)
    }

    /// Runs `call_guest` on a new instance. Returns only when any MCP server that the guest opened
    /// has stopped, or is back in the session pool.
    pub(super) fn run<T>(
        &self,
        call: PluginCall,
        call_guest: impl AsyncFnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> FinishedCall<T> {
        match self.set_up_and_run(call, call_guest) {
            Ok(finished) => finished,
            Err(setup_error) => FinishedCall {
                result: Err(PluginFailure {
                    reason: format!("{setup_error:#}"),
                    is_retryable: true,
                }),
                diagnostics: CallDiagnostics::default(),
            },
        }
    }

    /// Does the work of `run`. Fails only if the host cannot set up the call.
    fn set_up_and_run<T>(
        &self,
        call: PluginCall,
        call_guest: impl AsyncFnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> anyhow::Result<FinishedCall<T>> {
        let handoff = call.session_handoff.clone();
        // The ticker runs until it is dropped, at the end of this function.
        let _ticker = EpochTicker::start(self.instance_pre.engine())?;
        let mut host = Host::new(call)?;
        let (runtime, pooled_session) = take_or_create_runtime(handoff.as_ref())?;
        host.sessions = McpSessions::new(pooled_session);

        let (mut finished, sessions) = runtime.block_on(self.run_with_limits(host, call_guest));

        let shutdown_report = sessions.finish(runtime, handoff.as_ref());
        finished.diagnostics.server_was_killed = shutdown_report.needed_kill;
        Ok(finished)
    }

    /// Instantiates the plugin, and runs `call_guest` until it returns or exceeds a limit. Also
    /// returns the call's MCP sessions, which the caller must finish.
    async fn run_with_limits<T>(
        &self,
        host: Host,
        call_guest: impl AsyncFnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> (FinishedCall<T>, McpSessions) {
        let call_limits = host.call.limits;
        let writable_data_dir = match &host.call.access.data {
            Some(data) if data.is_writable => Some(data.dir.clone()),
            _ => None,
        };
        let limit_exceeded_future = limits::wait_until_exceeded(
            call_limits,
            host.stopwatch.clone(),
            writable_data_dir.as_deref(),
            host.progress.clone(),
        );

        let mut store = self.create_store(host);
        let guest_future = async {
            let instance = self.instance_pre.instantiate_async(&mut store).await?;
            let value = call_guest(&mut store, &instance).await?;
            // `limit_exceeded_future` measures only at intervals, and so misses the last writes.
            if let Some(data_dir) = &writable_data_dir {
                limits::check_data_size(data_dir, call_limits)?;
            }
            Ok(value)
        };
        // `biased` polls the guest first, so its result wins if both futures are ready.
        let result: wasmtime::Result<T> = tokio::select! {
            biased;
            result = guest_future => result,
            exceeded = limit_exceeded_future => Err(exceeded.into()),
        };

        let host = store.data_mut();
        host.stdout.finish();
        let stderr_tail = host.stderr.finish();
        let finished = FinishedCall {
            result: result.map_err(|error| describe_limit_or_crash(&error, &stderr_tail, host)),
            diagnostics: CallDiagnostics::from_host(host, writable_data_dir.as_deref()),
        };
        let sessions = std::mem::take(&mut host.sessions);
        (finished, sessions)
    }

    /// Creates a store that limits the guest's memory. The store also makes the guest yield at
    /// every tick of the `EpochTicker`, so that the other limits can be checked.
    pub(super) fn create_store(&self, host: Host) -> Store<Host> {
        let mut store = Store::new(self.instance_pre.engine(), host);
        store.limiter(|host| &mut host.memory_limiter);
        let ticks_between_yields = 1;
        store.set_epoch_deadline(ticks_between_yields);
        store.epoch_deadline_async_yield_and_update(ticks_between_yields);
        store
    }
}

/// Takes the MCP session that the pool has kept open and passed in `handoff`, together with the
/// async runtime that owns the session's pipes. If there is no such session, creates a runtime.
fn take_or_create_runtime(
    handoff: Option<&SessionHandoff>,
) -> std::io::Result<(Runtime, Option<Session>)> {
    if let Some(handoff) = handoff {
        let handoff_state = handoff.take();
        if let HandoffState::Session(pooled) = handoff_state {
            return Ok((pooled.runtime, Some(pooled.session)));
        }
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    Ok((runtime, None))
}

/// The result of one call into a plugin.
pub(super) struct FinishedCall<T> {
    /// The guest's return value. It is an error if the guest could not start, trapped or was
    /// stopped.
    pub result: Result<T, PluginFailure>,
    diagnostics: CallDiagnostics,
}

/// Facts that the host observed during a call, which help to explain a failure.
#[derive(Default)]
struct CallDiagnostics {
    /// Problems that the guest may not know of: denied grants, and a full disk.
    likely_causes: Vec<String>,
    /// The MCP server ignored SIGTERM, and got SIGKILL.
    server_was_killed: bool,
    /// A retry will not help until the user fixes the cause.
    needs_user: bool,
    /// Set if the MCP server refused the last request because it was busy.
    busy: Option<Busy>,
}

impl CallDiagnostics {
    /// Collects the diagnostics when the guest has ended. The server is still running then, so the
    /// caller sets `server_was_killed` later.
    fn from_host(host: &Host, writable_data_dir: Option<&Utf8Path>) -> Self {
        let denials = &host.grant_checker.denials;
        let mut likely_causes: Vec<String> = denials.iter().cloned().collect();
        if let Some(data_dir) = writable_data_dir
            && limits::is_disk_full(data_dir)
        {
            // The host names this cause, because WASI tells the guest only "I/O error".
            likely_causes.push(format!("the disk is full at {data_dir}"));
        }

        Self {
            likely_causes,
            server_was_killed: false,
            needs_user: host.sessions.needs_user || !denials.is_empty(),
            busy: host.sessions.busy.clone(),
        }
    }

    /// Returns `failure` with an explained reason. The result is not retryable if the user must act
    /// first, or the server had to be killed.
    fn apply_to(&self, failure: &PluginFailure) -> PluginFailure {
        PluginFailure {
            reason: self.explain(&failure.reason),
            is_retryable: failure.is_retryable && !self.needs_user && !self.server_was_killed,
        }
    }

    /// Returns `reason` with the likely causes put before it, since a guest may not say why it
    /// failed. If the server had to be killed, a note of that follows.
    fn explain(&self, reason: &str) -> String {
        let mut parts: Vec<&str> = Vec::new();
        for cause in &self.likely_causes {
            if !reason.contains(cause.as_str()) {
                parts.push(cause);
            }
        }
        if reason.trim().is_empty() {
            parts.push("the plugin failed and gave no reason");
        } else {
            parts.push(reason);
        }
        if self.server_was_killed {
            parts.push("the server ignored SIGTERM and was killed");
        }
        parts.join("; ")
    }
}

/// Merges the two ways in which an optional export can fail: the guest returns a `GuestError`, or
/// the call itself fails.
fn optional_export_result<T>(
    finished: FinishedCall<Result<T, GuestError>>,
) -> Result<T, PluginError> {
    let reason = match finished.result {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(GuestError::Unsupported)) => return Err(PluginError::Unsupported),
        Ok(Err(GuestError::Damaged(reason))) => return Err(PluginError::Damaged(reason)),
        Ok(Err(GuestError::Failed(reason))) => reason,
        Err(failure) => failure.reason,
    };
    Err(PluginError::Failed(finished.diagnostics.explain(&reason)))
}

/// Describes the exceeded limit or the crash that ended a call. Also logs a crash's backtrace.
pub(super) fn describe_limit_or_crash(
    error: &wasmtime::Error,
    stderr_tail: &str,
    host: &Host,
) -> PluginFailure {
    let mut failure = match error.downcast_ref::<LimitExceeded>() {
        Some(exceeded) => PluginFailure {
            reason: exceeded.reason.clone(),
            is_retryable: exceeded.is_timeout,
        },
        None => {
            log_backtrace(error, &host.log);
            describe_crash(error, stderr_tail)
        }
    };

    // If the plugin reports each file as it goes, the last report names the file that it failed on.
    let last_progress = log::clean(&host.last_progress_message);
    if !last_progress.is_empty() {
        failure.reason += &format!("; its last report of progress was: {last_progress}");
    }
    failure
}

fn describe_crash(error: &wasmtime::Error, stderr_tail: &str) -> PluginFailure {
    let is_stack_overflow = matches!(error.downcast_ref::<Trap>(), Some(Trap::StackOverflow));
    let is_out_of_handles = matches!(
        error.downcast_ref::<ResourceTableError>(),
        Some(ResourceTableError::Full)
    );

    let mut reason = if is_stack_overflow {
        "the plugin ran out of stack".to_owned()
    } else if is_out_of_handles {
        format!("the plugin went over the limit of {MAX_HANDLES} open handles")
    } else {
        format!("the plugin crashed ({})", error.root_cause())
    };
    if !stderr_tail.is_empty() {
        reason += &format!(": {stderr_tail}");
    }
    PluginFailure {
        reason,
        // As with a `LimitExceeded`, a retry would run into the same limit.
        is_retryable: !is_stack_overflow && !is_out_of_handles,
    }
}

/// Logs the guest's innermost frames on one line, as `callee < caller`, if `error` has a backtrace.
fn log_backtrace(error: &wasmtime::Error, log: &ProviderLog) {
    let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() else {
        return;
    };
    let mut names = Vec::new();
    for frame in backtrace.frames().iter().take(MAX_BACKTRACE_FRAMES) {
        let name = match frame.func_name() {
            // The `#` format leaves out the hash at the end of a Rust symbol.
            Some(mangled_name) => format!("{:#}", rustc_demangle::demangle(mangled_name)),
            None => format!("function {}", frame.func_index()),
        };
        names.push(name);
    }
    let message = format!("backtrace: {}", names.join(" < "));
    log.write_host_message(Level::Error, &message);
}
