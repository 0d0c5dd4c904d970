//! The host's state during one call into a plugin. The functions in `imports` work on it.

use std::sync::Arc;

use anyhow::Context;
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::gate::Gate;
use super::limits::{MAX_HANDLES, MemoryCap, Stopwatch};
use super::sessions::Sessions;
use super::stdio::GuestOutput;
use super::{Call, Manifest, Query, ToolAnswer};
use crate::events::{Progress, SilentEvents};
use crate::log::{Level, ProviderLog};
use crate::state;

pub struct Host {
    pub call: Call,
    pub query: Query,
    /// The last line of each hit of a search.
    pub end_lines: Vec<Option<u32>>,
    pub manifest: Manifest,
    pub answer: ToolAnswer,
    pub answer_bytes: usize,
    pub log: ProviderLog,
    pub progress: Progress,
    /// The message of the plugin's last progress report, which says where a crash happened.
    pub last_report: String,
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

/// Stands in the table for a handle whose state lives in `Host`, so that it counts as a handle.
struct Placeholder;

impl Host {
    pub fn new(call: Call, query: Query) -> anyhow::Result<Self> {
        let log = ProviderLog::new(&call.provider);
        let stdout = GuestOutput::new(&log, Level::Info);
        let stderr = GuestOutput::new(&log, Level::Stderr);
        let mut wasi = WasiCtx::builder();
        // Python components import the socket interfaces, so those are linked, but refuse everything.
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        wasi.stdout(stdout.clone())
            .stderr(stderr.clone())
            .envs(&call.access.variables);
        // File operations are many times faster on this thread than when each is handed to another.
        // The setting applies only to folders that are opened after it.
        wasi.allow_blocking_current_thread(true);
        if let Some(data) = call
            .access
            .data
            .as_ref()
            .filter(|data| data.writable || data.dir.exists())
        {
            state::files::create_dir(&data.dir)?;
            let permissions = if data.writable {
                FsPerms::ReadWrite
            } else {
                FsPerms::ReadOnly
            };
            let opened = wasi.preopened_dir(&data.dir, "/data", permissions);
            opened
                .map_err(anyhow::Error::from)
                .with_context(|| format!("cannot open {}", data.dir))?;
        }
        let mut gate = Gate::new(&call, &log);
        // WASI does not tell us when a guest looks for a variable or a folder that it was not granted,
        // so each withheld grant is reported up front.
        for grant in &call.access.withheld {
            gate.deny(grant);
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Ok(Self {
            query,
            end_lines: Vec::new(),
            manifest: Manifest::default(),
            answer: ToolAnswer::default(),
            answer_bytes: 0,
            progress: call
                .progress
                .clone()
                .unwrap_or_else(|| Arc::new(SilentEvents)),
            last_report: String::new(),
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

    /// A handle for the guest to a resource that needs no entry of its own, such as `request`.
    pub fn handle<T: 'static>(&mut self) -> Result<Resource<T>> {
        Ok(Resource::new_own(self.table.push(Placeholder)?.rep()))
    }

    pub fn release<T: 'static>(&mut self, handle: Resource<T>) -> Result<()> {
        self.table
            .delete(Resource::<Placeholder>::new_own(handle.rep()))?;
        Ok(())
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
            hooks: &mut self.gate,
        }
    }
}
