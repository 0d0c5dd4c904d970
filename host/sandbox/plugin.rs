//! A loaded plugin, and calls into it. Each call gets a new instance, and nothing a guest does
//! there can end as anything worse than a `Failure`.

use anyhow::anyhow;
use wasmtime::component::{Instance, InstancePre, ResourceTableError};
use wasmtime::{Store, Trap, WasmBacktrace};

use super::bindings::codeindex::sync::types::Error;
use super::bindings::exports::codeindex::sync::{
    health, indexer, inventory, removal, search, status, tools, verification,
};
use super::host::Host;
use super::limits::{self, LimitExceeded, MAX_HANDLES, Ticker};
use super::sessions::Sessions;
use super::{
    Answer, Call, Findings, IndexStatus, Indexed, IndexedProject, Manifest, NoAnswer, Query,
    ToolAnswer,
};
use crate::error::problem;
use crate::log::{self, Level};
use crate::mcp::Busy;
use crate::mcp::pool::HandoffState;
use crate::model::PluginFailure;

const BACKTRACE_FRAMES: usize = 24;

/// The optional interfaces.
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
    /// Every optional interface. Removal is last, so that they can be tried in this order on one index.
    pub const ALL: [Export; 7] = [
        Self::Status,
        Self::Inventory,
        Self::Health,
        Self::Search,
        Self::Verification,
        Self::Tools,
        Self::Removal,
    ];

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

pub struct Plugin {
    pub manifest: Manifest,
    linked: InstancePre<Host>,
    indexer: indexer::GuestIndices,
}

/// A call's result, and what else the host saw of it.
struct Finished<T> {
    result: Result<T, PluginFailure>,
    /// Likely causes of a failure, which the guest may not know.
    causes: Vec<String>,
    needed_kill: bool,
    /// Trying again will not help until the user acts.
    needs_user: bool,
    /// The server turned away the last request.
    busy: Option<Busy>,
}

impl<T> Finished<T> {
    /// Puts the causes that the host knows in front of the guest's reason, since a guest may not say
    /// why it failed.
    fn explain(&self, failure: &PluginFailure) -> PluginFailure {
        let unknown = self
            .causes
            .iter()
            .filter(|cause| !failure.reason.contains(*cause));
        let mut parts: Vec<&str> = unknown.map(String::as_str).collect();
        parts.push(if failure.reason.trim().is_empty() {
            "the plugin failed and gave no reason"
        } else {
            &failure.reason
        });
        if self.needed_kill {
            parts.push("the server ignored SIGTERM and was killed");
        }
        PluginFailure {
            reason: parts.join("; "),
            is_retryable: failure.is_retryable && !self.needs_user && !self.needed_kill,
        }
    }
}

/// Calls the one function of an optional interface.
macro_rules! ask {
    ($plugin:ident, $call:ident, $interface:ident::$function:ident) => {{
        let indices =
            $interface::GuestIndices::new(&$plugin.linked).map_err(|_| NoAnswer::Unsupported)?;
        let finished = $plugin.run($call, Query::default(), async |store, instance| {
            let request = store.data_mut().handle()?;
            indices
                .load(&mut *store, instance)?
                .$function(store, request)
                .await
        });
        answer(finished)
    }};
}

impl Plugin {
    pub(super) fn new(linked: InstancePre<Host>, manifest: Manifest) -> anyhow::Result<Self> {
        let indexer = indexer::GuestIndices::new(&linked).map_err(|error| {
            problem(
                format!("the component is not a provider: {error:#}"),
                "build it against the world codeindex:sync/provider",
            )
        })?;
        Ok(Self {
            manifest,
            linked,
            indexer,
        })
    }

    /// Gets the manifest by calling the plugin's `describe`.
    pub(super) fn by_asking(linked: InstancePre<Host>) -> anyhow::Result<Self> {
        let mut plugin = Self::new(linked, Manifest::default())?;
        let call = Call {
            provider: "plugin".into(),
            ..Call::default()
        };
        let described = plugin.run(call, Query::default(), async |store, instance| {
            let manifest = store.data_mut().handle()?;
            plugin
                .indexer
                .load(&mut *store, instance)?
                .call_describe(&mut *store, manifest)
                .await?;
            Ok(store.data().manifest.clone())
        });
        plugin.manifest = described.result.map_err(|failure| {
            anyhow!("the plugin could not describe itself: {}", failure.reason)
        })?;
        if !plugin.manifest.tools.is_empty() && !plugin.exports(Export::Tools) {
            return Err(problem(
                "the plugin declares tools, and cannot answer them",
                "its world must export codeindex:sync/tools",
            ));
        }
        Ok(plugin)
    }

    pub fn exports(&self, export: Export) -> bool {
        let name = format!(
            "codeindex:sync/{}@{}",
            export.name(),
            super::inspect::WIT_VERSION
        );
        self.linked
            .component()
            .get_export_index(None, &name)
            .is_some()
    }

    pub fn index(&self, call: Call) -> Indexed {
        let finished = self.run(call, Query::default(), async |store, instance| {
            let request = store.data_mut().handle()?;
            self.indexer
                .load(&mut *store, instance)?
                .call_index(store, request)
                .await
        });
        match &finished.result {
            Ok(indexer::Outcome::Done(summary)) => Indexed::Done(summary.clone()),
            Ok(indexer::Outcome::Busy(reason)) => Indexed::Busy(Busy {
                reason: reason.clone(),
                retry_after: None,
            }),
            Ok(indexer::Outcome::Failed(_)) if let Some(busy) = &finished.busy => {
                Indexed::Busy(busy.clone())
            }
            Ok(indexer::Outcome::Failed(failure)) => {
                Indexed::Failed(finished.explain(&failure.into()))
            }
            Err(failure) => Indexed::Failed(finished.explain(failure)),
        }
    }

    pub fn status(&self, call: Call) -> Result<IndexStatus, NoAnswer> {
        ask!(self, call, status::call_status)
    }

    pub fn projects(&self, call: Call) -> Result<Vec<IndexedProject>, NoAnswer> {
        ask!(self, call, inventory::call_projects)
    }

    pub fn remove(&self, call: Call) -> Result<(), NoAnswer> {
        ask!(self, call, removal::call_remove)
    }

    pub fn check_health(&self, call: Call) -> Result<String, NoAnswer> {
        ask!(self, call, health::call_check)
    }

    pub fn search(&self, call: Call, query: &Query) -> Result<Answer, NoAnswer> {
        let indices = search::GuestIndices::new(&self.linked).map_err(|_| NoAnswer::Unsupported)?;
        answer(self.run(call, query.clone(), async |store, instance| {
            let (request, query) = (store.data_mut().handle()?, store.data_mut().handle()?);
            let result = indices
                .load(&mut *store, instance)?
                .call_search(&mut *store, request, query)
                .await?;
            Ok(result
                .map(|answer| Answer::new(answer, std::mem::take(&mut store.data_mut().end_lines))))
        }))
    }

    pub fn verify(&self, call: Call) -> Result<Findings, NoAnswer> {
        ask!(self, call, verification::call_verify)
    }

    pub fn call_tool(&self, call: Call) -> Result<ToolAnswer, NoAnswer> {
        let indices = tools::GuestIndices::new(&self.linked).map_err(|_| NoAnswer::Unsupported)?;
        answer(self.run(call, Query::default(), async |store, instance| {
            let host = store.data_mut();
            let (request, call, answer) = (host.handle()?, host.handle()?, host.handle()?);
            let result = indices
                .load(&mut *store, instance)?
                .call_call_tool(&mut *store, request, call, answer)
                .await?;
            Ok(result.map(|()| std::mem::take(&mut store.data_mut().answer)))
        }))
    }

    /// Runs `body` in a new instance. Returns only when any server that the guest opened is gone, or back in its loan.
    fn run<T>(
        &self,
        call: Call,
        query: Query,
        body: impl AsyncFnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> Finished<T> {
        let loan = call.loan.clone();
        let run = || {
            let (_ticker, mut host) = (
                Ticker::start(self.linked.engine())?,
                Host::new(call, query)?,
            );
            let (runtime, warm) = match loan.as_ref().map(|loan| loan.replace(HandoffState::Empty))
            {
                Some(HandoffState::Session(warm)) => (warm.runtime, Some(warm.session)),
                _ => (
                    tokio::runtime::Builder::new_current_thread()
                        .enable_all()
                        .build()?,
                    None,
                ),
            };
            host.sessions = Sessions::starting_with(warm);
            let (mut finished, sessions) = runtime.block_on(self.run_limited(host, body));
            finished.needed_kill = sessions.finish(runtime, loan.as_ref()).needed_kill;
            anyhow::Ok(finished)
        };
        run().unwrap_or_else(|error| Finished {
            result: Err(PluginFailure {
                reason: format!("{error:#}"),
                is_retryable: true,
            }),
            causes: Vec::new(),
            needed_kill: false,
            needs_user: false,
            busy: None,
        })
    }

    async fn run_limited<T>(
        &self,
        host: Host,
        body: impl AsyncFnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
    ) -> (Finished<T>, Sessions) {
        let limits = host.call.limits;
        let data_dir = host
            .call
            .access
            .data
            .as_ref()
            .filter(|data| data.writable)
            .map(|data| data.dir.clone());
        let watch = limits::watch(
            limits,
            host.stopwatch.clone(),
            data_dir.as_deref(),
            host.progress.clone(),
        );
        let mut store = Store::new(self.linked.engine(), host);
        store.limiter(|host| &mut host.memory);
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        let work = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            let value = body(&mut store, &instance).await?;
            limits::check_data(data_dir.as_deref(), limits)?;
            Ok(value)
        };
        let result = tokio::select! {
            biased;
            result = work => result,
            exceeded = watch => Err(exceeded.into()),
        };
        let host = store.data_mut();
        host.stdout.finish();
        let last_words = host.stderr.finish();
        let finished = Finished {
            result: result.map_err(|error| failure_of(&error, &last_words, host)),
            causes: host
                .gate
                .denials
                .iter()
                .cloned()
                .chain(data_dir.as_deref().and_then(limits::full_disk))
                .collect(),
            needed_kill: false,
            needs_user: host.sessions.needs_user || !host.gate.denials.is_empty(),
            busy: host.sessions.busy.clone(),
        };
        (finished, std::mem::take(&mut host.sessions))
    }
}

fn answer<T>(finished: Finished<Result<T, Error>>) -> Result<T, NoAnswer> {
    let failure = match &finished.result {
        Ok(Ok(_)) => None,
        Ok(Err(Error::Unsupported)) => return Err(NoAnswer::Unsupported),
        Ok(Err(Error::Damaged(reason))) => return Err(NoAnswer::Damaged(reason.clone())),
        Ok(Err(Error::Failed(reason))) => Some(finished.explain(&PluginFailure {
            reason: reason.clone(),
            is_retryable: true,
        })),
        Err(failure) => Some(finished.explain(failure)),
    };
    match finished.result {
        Ok(Ok(value)) => Ok(value),
        _ => Err(NoAnswer::Failed(
            failure.map(|failure| failure.reason).unwrap_or_default(),
        )),
    }
}

fn failure_of(error: &wasmtime::Error, last_words: &str, host: &Host) -> PluginFailure {
    // A plugin that reports each file thereby names the one that it could not take.
    let place = Some(log::clean(&host.last_report)).filter(|report| !report.is_empty());
    let place = place
        .map(|report| format!("; its last report of progress was: {report}"))
        .unwrap_or_default();
    if let Some(exceeded) = error.downcast_ref::<LimitExceeded>() {
        return PluginFailure {
            reason: exceeded.reason.clone() + &place,
            is_retryable: exceeded.is_timeout,
        };
    }
    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        host.log.write(
            Level::Error,
            None,
            &format!("backtrace: {}", frames(backtrace)),
        );
    }
    let (what, retry) = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => ("the plugin ran out of stack".into(), false),
        (_, Some(ResourceTableError::Full)) => (
            format!("the plugin went over the limit of {MAX_HANDLES} open handles"),
            false,
        ),
        _ => (format!("the plugin crashed ({})", error.root_cause()), true),
    };
    let reason = if last_words.is_empty() {
        what
    } else {
        format!("{what}: {last_words}")
    };
    PluginFailure {
        reason: reason + &place,
        is_retryable: retry,
    }
}

fn frames(backtrace: &WasmBacktrace) -> String {
    let name = |frame: &wasmtime::FrameInfo| match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
        None => format!("function {}", frame.func_index()),
    };
    backtrace
        .frames()
        .iter()
        .take(BACKTRACE_FRAMES)
        .map(name)
        .collect::<Vec<_>>()
        .join(" < ")
}
