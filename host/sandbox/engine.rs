//! The one wasmtime engine, which compiles and links components.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Resource, Rlimit};
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

use super::bindings::CompleteProvider;
use super::host::Host;
use super::{Plugin, cache};
use crate::built_in::{self, BuiltIn};
use crate::error::problem;
use crate::state::files;

const GUEST_STACK_BYTES: usize = 1 << 20;
/// The limit on open files that we ask for. It has room for several guests at their handle limit, so
/// that none can starve the worker.
const OPEN_FILES: u64 = 10_240;
/// A limit on address space below this has no room for several guests' usual 4 GiB each.
const AMPLE_ADDRESS_SPACE: u64 = 256 << 30;
/// When address space is short, the room that a guest's memory gets to grow in before it is moved.
const GROWTH_BYTES: u64 = 256 << 20;

/// A component's bytes, or where to find them.
pub enum Code<'a> {
    BuiltIn(&'a BuiltIn),
    Bytes(&'a [u8]),
    /// An installed plugin. The file is read, and checked against its SHA-256, only when it must be compiled.
    File {
        path: &'a Utf8Path,
        digest: &'a str,
    },
}

pub struct Sandbox {
    engine: Engine,
    linker: OnceLock<Linker<Host>>,
    cache_dir: Utf8PathBuf,
}

impl Sandbox {
    pub fn new(cache_dir: &Utf8Path) -> Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(4 * GUEST_STACK_BYTES);
        // Mach ports do not survive a fork, and we start git and servers while guests run.
        config.macos_use_mach_ports(false);
        if has_little_address_space() {
            // Without a large reservation, compiled code checks every access itself, which is
            // somewhat slower.
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(GROWTH_BYTES)
                .memory_guard_size(64 << 10);
        }
        allow_more_open_files();
        Ok(Self {
            engine: Engine::new(&config)?,
            linker: OnceLock::new(),
            cache_dir: cache_dir.into(),
        })
    }

    fn linker(&self) -> Result<&Linker<Host>> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker);
        }
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        CompleteProvider::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(self.linker.get_or_init(|| linker))
    }

    /// `after_compiling` is called if the cache has gained a file.
    pub fn load(&self, code: Code, after_compiling: impl FnOnce()) -> Result<Plugin> {
        let cache_file = self.cache_file(&code);
        let cached = std::thread::scope(|threads| {
            // The linker is built on another thread, so that a search does not wait first for the
            // compiled code's checksum and then for the linker.
            if self.linker.get().is_none() {
                let _ =
                    std::thread::Builder::new().spawn_scoped(threads, || self.linker().map(drop));
            }
            cache::load(&self.engine, &cache_file)
        });
        if let Some((component, manifest)) = cached {
            if let Code::Bytes(_) = code {
                cache::mark_as_used(&cache_file);
            }
            return Plugin::new(self.link(&component)?, manifest);
        }
        let component = self.compile(code)?;
        let plugin = Plugin::by_asking(self.link(&component)?)?;
        // A failure to cache is ignored, since it only makes the next start slower.
        if cache::store(&cache_file, &component, &plugin.manifest).is_ok() {
            after_compiling();
        }
        Ok(plugin)
    }

    fn cache_file(&self, code: &Code) -> Utf8PathBuf {
        let mut compatibility = twox_hash::XxHash3_64::new();
        self.engine
            .precompile_compatibility_hash()
            .hash(&mut compatibility);
        let digest = match *code {
            Code::BuiltIn(built_in) => built_in.cache_key(),
            Code::Bytes(bytes) => sha256(bytes),
            Code::File { digest, .. } => digest.into(),
        };
        self.cache_dir.join(format!(
            "{digest}-{:016x}{}",
            compatibility.finish(),
            cache::EXTENSION
        ))
    }

    fn compile(&self, code: Code) -> Result<Component> {
        let compiled = match code {
            Code::BuiltIn(built_in) => Component::from_binary(&self.engine, &built_in.component()?),
            Code::Bytes(bytes) => Component::from_binary(&self.engine, bytes),
            Code::File { path, digest } => {
                Component::from_binary(&self.engine, &read_checked(path, digest)?)
            }
        };
        compiled
            .map_err(anyhow::Error::from)
            .context("the component is not valid")
    }

    fn link(&self, component: &Component) -> Result<InstancePre<Host>> {
        self.linker()?.instantiate_pre(component).map_err(|error| {
            problem(
                format!("the component needs something that this host does not offer: {error:#}"),
                "upgrade codeindex-sync, or build the plugin against its WIT and WASI 0.2 alone",
            )
        })
    }

    /// Deletes compiled code that is no longer used. `installed` are the digests of the user's plugins.
    pub fn prune<'a>(&self, installed: impl Iterator<Item = &'a str>) -> Result<()> {
        let installed = installed.map(|digest| Code::File {
            path: "".as_ref(),
            digest,
        });
        let in_use = installed
            .chain(built_in::ALL.map(Code::BuiltIn))
            .map(|code| self.cache_file(&code));
        cache::prune(&self.cache_dir, &Vec::from_iter(in_use), SystemTime::now())
    }

    /// Deletes what was compiled from the component with this digest.
    pub fn evict(&self, digest: &str) -> Result<()> {
        let compiled = files::list(&self.cache_dir, "")?;
        let is_its = |path: &&Utf8PathBuf| {
            path.file_name()
                .is_some_and(|name| name.starts_with(digest) && cache::is_cache_file(name))
        };
        compiled
            .iter()
            .filter(is_its)
            .try_for_each(|path| files::remove(path))
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn read_checked(path: &Utf8Path, digest: &str) -> Result<Vec<u8>> {
    let remedy = "fetch it again with: codeindex-sync plugin update <name>";
    let bytes = std::fs::read(path)
        .map_err(|error| problem(format!("cannot read {path}: {error}"), remedy))?;
    if sha256(&bytes) != digest {
        return Err(problem(
            format!("{path} no longer has the SHA-256 digest that it was added with"),
            remedy,
        ));
    }
    Ok(bytes)
}

fn has_little_address_space() -> bool {
    rustix::process::getrlimit(Resource::As)
        .current
        .is_some_and(|limit| limit < AMPLE_ADDRESS_SPACE)
}

/// Limits glibc's heaps when address space is short. Each reserves 64 MiB, which on a machine with
/// many cores would leave guests no room under `ulimit -v`. Call this before any thread starts.
pub fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if has_little_address_space() {
        // SAFETY: `mallopt` only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 4) };
    }
}

fn allow_more_open_files() {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES));
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
