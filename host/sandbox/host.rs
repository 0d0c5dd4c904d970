//! The host's side of one call: its WASI context, and the `request`, `query`, `log` and
//! `progress` imports.

use std::collections::BTreeSet;

use anyhow::Context;
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::bindings::codeindex::sync::{files, log as wit_log, mcp, progress, queries, types};
use super::limits::{MAX_HANDLES, MemoryCap, Stopwatch};
use super::mcp::Sessions;
use super::stdio::GuestOutput;
use super::{Call, Endpoint, Grant, Manifest, Query};
use crate::error::shell_word;
use crate::events::{Progress, Unwatched};
use crate::log::{Level, ProviderLog};
use crate::state;

const MAX_REPORTED_DENIALS: usize = 8;

pub struct Host {
    pub call: Call,
    pub query: Query,
    pub manifest: Manifest,
    pub log: ProviderLog,
    pub progress: Progress,
    pub stopwatch: Stopwatch,
    pub memory: MemoryCap,
    pub table: ResourceTable,
    pub sessions: Sessions,
    pub open_readers: usize,
    pub gate: Gate,
    pub stdout: GuestOutput,
    pub stderr: GuestOutput,
    wasi: WasiCtx,
    http: WasiHttpCtx,
}

/// Refuses what is not granted, and remembers it to explain a failure.
pub struct Gate {
    pub endpoints: Vec<Endpoint>,
    pub denials: BTreeSet<String>,
    provider: String,
    plugin: String,
    pub log: ProviderLog,
}

impl Gate {
    pub fn deny(&mut self, grant: &Grant) -> String {
        let denial = format!(
            "provider \"{}\" may not {}; allow it with: codeindex-sync plugin grant {} {}",
            self.provider,
            grant.action(),
            shell_word(&self.plugin),
            shell_word(grant.to_string()),
        );
        if self.denials.len() < MAX_REPORTED_DENIALS && self.denials.insert(denial.clone()) {
            self.log.write(Level::Warn, None, &denial);
        }
        denial
    }
}

/// Stands in the table for a handle whose state lives in `Host`, so that it counts as a handle.
struct Placeholder;

impl Host {
    pub fn new(call: Call, query: Query) -> anyhow::Result<Self> {
        let log = ProviderLog::new(&call.provider);
        let stdout = GuestOutput::new(&log, Level::Info);
        let stderr = GuestOutput::new(&log, Level::Stderr);
        let mut wasi = WasiCtx::builder();
        // Python links the socket interfaces, so they exist, and refuse everything.
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.stdout(stdout.clone()).stderr(stderr.clone()).envs(&call.access.variables);
        // Many times faster than a thread for each operation, and only if set before the preopen.
        wasi.allow_blocking_current_thread(true);
        if let Some(data) = call.access.data.as_ref().filter(|data| data.writable || data.dir.exists()) {
            state::files::create_dir(&data.dir)?;
            let permissions = if data.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let opened = wasi.preopened_dir(&data.dir, "/data", permissions);
            opened.map_err(anyhow::Error::from).with_context(|| format!("cannot open {}", data.dir))?;
        }
        let mut gate = Gate {
            endpoints: call.access.endpoints.clone(),
            denials: BTreeSet::new(),
            provider: call.provider.clone(),
            plugin: call.plugin.clone(),
            log: log.clone(),
        };
        // WASI does not tell us when a guest misses a variable or a folder, so say it up front.
        for grant in &call.access.withheld {
            gate.deny(grant);
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Ok(Self {
            query,
            manifest: Manifest::default(),
            progress: call.events.as_deref().unwrap_or(&Unwatched).begin_task(&call.provider),
            stopwatch: Stopwatch::start(),
            memory: MemoryCap::new(call.limits.memory_bytes),
            table,
            sessions: Sessions::default(),
            open_readers: 0,
            gate,
            stdout,
            stderr,
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            log,
            call,
        })
    }

    pub fn handle<T: 'static>(&mut self) -> Result<Resource<T>> {
        Ok(Resource::new_own(self.table.push(Placeholder)?.rep()))
    }

    pub fn release<T: 'static>(&mut self, handle: Resource<T>) -> Result<()> {
        self.table.delete(Resource::<Placeholder>::new_own(handle.rep()))?;
        Ok(())
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.gate }
    }
}

impl wit_log::Host for Host {
    fn log(&mut self, level: wit_log::Level, text: String) -> Result<()> {
        let level = match level {
            wit_log::Level::Debug => Level::Debug,
            wit_log::Level::Info => Level::Info,
            wit_log::Level::Warn => Level::Warn,
            wit_log::Level::Error => Level::Error,
        };
        self.log.write(level, None, &text);
        Ok(())
    }
}

impl progress::Host for Host {
    fn report(&mut self, done: u64, total: Option<u64>, message: String) -> Result<()> {
        self.progress.report(done as f64, total.map(|total| total as f64), &message);
        Ok(())
    }
}

type Request = Resource<types::Request>;

impl types::Host for Host {}

impl types::HostRequest for Host {
    fn provider(&mut self, _: Request) -> Result<String> {
        Ok(self.call.provider.clone())
    }

    fn settings(&mut self, _: Request) -> Result<String> {
        Ok(self.call.settings.clone())
    }

    fn project(&mut self, _: Request) -> Result<Option<types::Project>> {
        Ok(self.call.project.as_ref().map(|path| types::Project {
            id: state::path_key(path),
            name: path.file_name().unwrap_or_default().into(),
            path: path.to_string(),
        }))
    }

    fn head(&mut self, _: Request) -> Result<Option<String>> {
        Ok(self.call.head.clone())
    }

    fn trigger(&mut self, _: Request) -> Result<String> {
        Ok(self.call.trigger.name().into())
    }

    fn start_over(&mut self, _: Request) -> Result<bool> {
        Ok(self.call.start_over)
    }

    fn full(&mut self, _: Request) -> Result<bool> {
        Ok(self.call.full)
    }

    fn repair(&mut self, _: Request) -> Result<bool> {
        Ok(self.call.repair)
    }

    fn acknowledge(&mut self, _: Request, paths: Vec<String>) -> Result<Result<(), String>> {
        let was_progress = self.view().and_then(|view| view.acknowledge(paths));
        // Only new work buys time, or a guest could live for ever by repeating itself.
        if was_progress == Ok(true) {
            self.stopwatch.restart();
        }
        Ok(was_progress.map(drop))
    }

    fn checkout(&mut self, _: Request) -> Result<Result<Resource<files::Checkout>, String>> {
        match self.view() {
            Ok(_) => self.handle().map(Ok),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn load(&mut self, _: Request, name: String) -> Result<Result<Option<Vec<u8>>, String>> {
        Ok(self.load_file(&name))
    }

    fn store(&mut self, _: Request, name: String, bytes: Vec<u8>) -> Result<Result<(), String>> {
        Ok(self.store_file(&name, &bytes))
    }

    async fn open_mcp(&mut self, _: Request) -> Result<Result<Resource<mcp::Session>, String>> {
        self.open_session().await
    }

    fn drop(&mut self, handle: Request) -> Result<()> {
        self.release(handle)
    }
}

impl queries::Host for Host {}

impl queries::HostQuery for Host {
    fn text(&mut self, _: Resource<queries::Query>) -> Result<String> {
        Ok(self.query.text.clone())
    }

    fn regex(&mut self, _: Resource<queries::Query>) -> Result<String> {
        Ok(self.query.regex.clone())
    }

    fn limit(&mut self, _: Resource<queries::Query>) -> Result<u32> {
        Ok(self.query.limit)
    }

    fn drop(&mut self, handle: Resource<queries::Query>) -> Result<()> {
        self.release(handle)
    }
}
