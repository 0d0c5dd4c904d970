//! A running instance of a language plugin, which parses one file after another.
//!
//! A provider gets a new instance for each call. A language does not, since it may need longer to
//! start than to parse a file.

use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Runtime;
use wasmtime::Store;

use super::bindings::exports::codeindex::sync::{modules, parser};
use super::facts::{Facts, ModuleFiles, ModuleQuery, SourceFile};
use super::host::Host;
use super::limits::{LimitExceeded, MemoryBudget};
use super::plugin::describe_limit_or_crash;
use super::{Plugin, PluginCall};
use crate::log;

/// The time for one file is this, and as much again for each MiB. Real code takes under a second for
/// each MiB.
const BASE_TIMEOUT: Duration = Duration::from_secs(10);
const FIND_MODULE_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout is counted in steps of this length. However long the process is suspended, as by
/// Ctrl-Z, that is only one step, and so does not make a file time out.
const TIMEOUT_STEP: Duration = Duration::from_millis(250);
const MAX_REASON_CHARS: usize = 150;

/// Why a file has no facts.
pub enum ParseFailure {
    /// The plugin says that the file is in another language.
    OtherLanguage,
    /// The plugin has given the file up, for this reason.
    Refused(String),
    TimedOut(Duration),
    /// The plugin and the others that share its `MemoryBudget` have used it up.
    OutOfMemory,
    /// The plugin has crashed, or its facts are invalid. The text is for the log.
    Fault(String),
}

pub struct LanguageInstance {
    store: Store<Host>,
    guest: parser::Guest,
    /// `None` if the plugin does not export `modules`.
    modules: Option<modules::Guest>,
    runtime: DetachedRuntime,
    /// False once the guest has trapped or been stopped.
    is_usable: bool,
}

impl LanguageInstance {
    /// Starts an instance with no grants, whose log lines are tagged with `name`. The caller must
    /// keep an `EpochTicker` running.
    pub(super) fn start(plugin: &Plugin, name: &str, budget: &MemoryBudget) -> Result<Self> {
        let host = Host::new(PluginCall {
            provider: name.into(),
            plugin: name.into(),
            shared_memory: Some(budget.clone()),
            ..PluginCall::default()
        })?;
        let mut store = plugin.create_store(host);
        let runtime = DetachedRuntime::new()?;

        let instantiate = plugin.instance_pre.instantiate_async(&mut store);
        let instance = runtime.block_on(with_timeout(BASE_TIMEOUT, instantiate))?;
        let guest = parser::GuestIndices::new(&plugin.instance_pre)?.load(&mut store, &instance)?;
        let mut modules = None;
        if let Ok(indices) = modules::GuestIndices::new(&plugin.instance_pre) {
            modules = Some(indices.load(&mut store, &instance)?);
        }
        Ok(Self {
            modules,
            store,
            guest,
            runtime,
            is_usable: true,
        })
    }

    pub(super) fn parse(
        &mut self,
        file: SourceFile,
        max_time: Duration,
    ) -> Result<Facts, ParseFailure> {
        let text_length = file.text.len();
        let mebibytes = (text_length >> 20) as u32;
        let timeout = max_time.min(BASE_TIMEOUT * (1 + mebibytes));
        self.store.data_mut().source_file = file;

        let call = async {
            let handle = self.store.data_mut().new_handle()?;
            self.guest.call_parse(&mut self.store, handle).await
        };
        let result = self.runtime.block_on(with_timeout(timeout, call));
        let facts = std::mem::take(&mut self.store.data_mut().source_file).facts;

        match result {
            Ok(Ok(())) => match facts.check(text_length) {
                Ok(()) => Ok(facts),
                Err(cause) => Err(ParseFailure::Fault(format!(
                    "the plugin's facts are invalid: {cause}"
                ))),
            },
            Ok(Err(parser::ParseError::OtherLanguage)) => Err(ParseFailure::OtherLanguage),
            Ok(Err(parser::ParseError::Failed(reason))) => {
                let reason = log::truncate(&log::one_line(&reason), MAX_REASON_CHARS);
                Err(ParseFailure::Refused(reason))
            }
            Err(error) => {
                self.is_usable = false;
                Err(self.classify(&error, timeout))
            }
        }
    }

    pub(super) fn find_module(&mut self, query: ModuleQuery) -> Result<ModuleFiles, ParseFailure> {
        let Some(modules) = &self.modules else {
            return Ok(ModuleFiles::Unknown);
        };
        self.store.data_mut().module_query = Some(query);
        let call = async {
            let handle = self.store.data_mut().new_handle()?;
            modules.call_find_module(&mut self.store, handle).await
        };
        let result = self
            .runtime
            .block_on(with_timeout(FIND_MODULE_TIMEOUT, call));
        self.store.data_mut().module_query = None;

        result.map_err(|error| {
            self.is_usable = false;
            self.classify(&error, FIND_MODULE_TIMEOUT)
        })
    }

    fn classify(&self, error: &wasmtime::Error, timeout: Duration) -> ParseFailure {
        let host = self.store.data();
        if host.memory_limiter.has_run_out() {
            return ParseFailure::OutOfMemory;
        }
        if let Some(exceeded) = error.downcast_ref::<LimitExceeded>()
            && exceeded.is_timeout
        {
            return ParseFailure::TimedOut(timeout);
        }
        let stderr_tail = host.stderr.finish();
        ParseFailure::Fault(describe_limit_or_crash(error, &stderr_tail, host).reason)
    }

    /// Returns whether the instance can parse another file, and holds at most `max_bytes` of memory.
    pub(super) fn is_reusable(&self, max_bytes: u64) -> bool {
        self.is_usable && self.store.data().memory_limiter.used_bytes() <= max_bytes
    }
}

/// A runtime that may be dropped anywhere. A plain `Runtime` panics if it is dropped inside another
/// runtime, as an idle instance is when the provider's call ends.
struct DetachedRuntime(Option<Runtime>);

impl DetachedRuntime {
    fn new() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()?;
        Ok(Self(Some(runtime)))
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let runtime = self.0.as_ref().expect("only `drop` takes the runtime");
        runtime.block_on(future)
    }
}

impl Drop for DetachedRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

async fn with_timeout<T>(
    timeout: Duration,
    guest: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let timer = async {
        for _ in 0..timeout.as_millis() / TIMEOUT_STEP.as_millis() {
            tokio::time::sleep(TIMEOUT_STEP).await;
        }
        LimitExceeded {
            reason: format!("timed out after {} s", timeout.as_secs()),
            is_timeout: true,
        }
    };
    tokio::select! {
        biased;
        result = guest => result,
        exceeded = timer => Err(exceeded.into()),
    }
}
