//! The one wasmtime engine, and the cache of compiled components.

use std::hash::{Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Resource, Rlimit};
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use super::Plugin;
use super::bindings::CompleteProvider;
use super::host::Host;
use crate::error::problem;
use crate::state::files;

/// How often a busy guest yields, so that its limits can be checked.
const TICK: Duration = Duration::from_millis(25);
const GUEST_STACK_BYTES: usize = 1 << 20;
/// Room for several guests at their handle limit, so that none can starve the worker.
const OPEN_FILES: u64 = 10_240;

/// A component's bytes, or where to find them.
pub enum Code<'a> {
    /// Trusted, and so known by a hash that costs each start less than SHA-256 would.
    BuiltIn(&'a [u8]),
    Bytes(&'a [u8]),
    /// Read, and checked against its SHA-256, only when it must be compiled.
    File {
        path: &'a Utf8Path,
        digest: &'a str,
    },
}

pub struct Sandbox {
    linker: Linker<Host>,
    cache_dir: Utf8PathBuf,
}

impl Sandbox {
    pub fn new(cache_dir: &Utf8Path) -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(GUEST_STACK_BYTES).async_stack_size(4 * GUEST_STACK_BYTES);
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        CompleteProvider::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        let ticked = engine.weak();
        std::thread::spawn(move || {
            while ticked.upgrade().inspect(Engine::increment_epoch).is_some() {
                std::thread::sleep(TICK);
            }
        });
        allow_more_open_files();
        Ok(Self { linker, cache_dir: cache_dir.into() })
    }

    pub fn load(&self, code: Code) -> Result<Plugin> {
        let component = self.compiled(code)?;
        let linked = self.linker.instantiate_pre(&component).map_err(|error| {
            problem(
                format!("the component needs something that this host does not offer: {error:#}"),
                "upgrade codeindex-sync, or build the plugin against its WIT and WASI 0.2 alone",
            )
        })?;
        Plugin::new(linked)
    }

    fn compiled(&self, code: Code) -> Result<Component> {
        let engine = self.linker.engine();
        let mut compatibility = twox_hash::XxHash3_64::new();
        engine.precompile_compatibility_hash().hash(&mut compatibility);
        let digest = match code {
            Code::BuiltIn(bytes) => format!("built-in-{:032x}", twox_hash::XxHash3_128::oneshot(bytes)),
            Code::Bytes(bytes) => sha256(bytes),
            Code::File { digest, .. } => digest.into(),
        };
        let cached = self.cache_dir.join(format!("{digest}-{:016x}.cwasm", compatibility.finish()));
        if is_private(&self.cache_dir) && is_private(&cached)
            // SAFETY: this is native code, but only we can have written it: the file and its folder
            // are closed to other users, no guest can reach them, and we never modify one in place.
            && let Ok(component) = unsafe { Component::deserialize_file(engine, &cached) }
        {
            return Ok(component);
        }
        let compiled = match code {
            Code::BuiltIn(bytes) | Code::Bytes(bytes) => Component::from_binary(engine, bytes),
            Code::File { path, .. } => Component::from_binary(engine, &read_checked(path, &digest)?),
        };
        let component = compiled.map_err(anyhow::Error::from).context("the component is not valid")?;
        let native = component.serialize()?;
        // Without a cache we are only slower.
        let _ = files::replace(&cached, |file| file.write_all(&native).and_then(|()| file.sync_all()));
        Ok(component)
    }

    /// Deletes what was compiled from the component with this digest.
    pub fn evict(&self, digest: &str) -> Result<()> {
        let compiled = files::list(&self.cache_dir, ".cwasm")?;
        let is_its = |path: &&Utf8PathBuf| path.file_name().is_some_and(|name| name.starts_with(digest));
        compiled.iter().filter(is_its).try_for_each(|path| files::remove(path))
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn read_checked(path: &Utf8Path, digest: &str) -> Result<Vec<u8>> {
    let remedy = "fetch it again with: codeindex-sync plugin update <name>";
    let bytes = std::fs::read(path).map_err(|error| problem(format!("cannot read {path}: {error}"), remedy))?;
    if sha256(&bytes) != digest {
        return Err(problem(format!("{path} no longer has the SHA-256 digest that it was added with"), remedy));
    }
    Ok(bytes)
}

fn is_private(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.uid() == rustix::process::geteuid().as_raw() && meta.mode() & 0o022 == 0)
}

fn allow_more_open_files() {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES));
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
