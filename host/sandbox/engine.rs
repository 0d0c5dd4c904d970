//! Configures the wasmtime engine, and uses it to compile and link components.
//!
//! A *component* is a plugin's WebAssembly file, and a *guest* is a running instance of it.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::Resource;
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

use super::bindings::AnyPlugin;
use super::host::Host;
use super::{Manifest, Plugin, cache};
use crate::built_in::{self, BuiltIn};
use crate::error::problem;
use crate::program;
use crate::state::files;

const GUEST_STACK_BYTES: usize = 1 << 20;
/// The size of the stack that a call runs on, which holds the frames of both the guest and the
/// host.
const ASYNC_STACK_BYTES: usize = 4 * GUEST_STACK_BYTES;
/// If the process's address space is capped below this size, it counts as limited. wasmtime usually
/// reserves 4 GiB for each guest, and several guests must fit at once.
const MIN_ADDRESS_SPACE_BYTES: u64 = 256 << 30;
/// With limited address space: how far a guest's memory can grow before it must be moved.
const SMALL_GROWTH_RESERVATION_BYTES: u64 = 256 << 20;
/// With limited address space: the size of the guard region after a guest's memory.
const SMALL_GUARD_BYTES: u64 = 64 << 10;

/// A component's bytes, or where to find them.
pub enum ComponentSource<'a> {
    BuiltIn(&'a BuiltIn),
    Bytes(&'a [u8]),
    /// An installed plugin. The file is read, and checked against the SHA-256 in `digest`, only
    /// when it must be compiled.
    File {
        path: &'a Utf8Path,
        digest: &'a str,
    },
}

impl ComponentSource<'_> {
    /// Returns the text that identifies the component in the name of its cache file.
    fn cache_key(&self) -> String {
        match *self {
            ComponentSource::BuiltIn(built_in) => built_in.cache_key(),
            ComponentSource::Bytes(bytes) => sha256(bytes),
            ComponentSource::File { digest, .. } => digest.into(),
        }
    }
}

/// Loads plugins. It owns the wasmtime engine, and the cache of compiled code.
pub struct Sandbox {
    engine: Engine,
    linker: OnceLock<Linker<Host>>,
    cache_dir: Utf8PathBuf,
}

impl Sandbox {
    /// Creates the engine. Also raises the process's limit on open files.
    pub fn new(cache_dir: &Utf8Path) -> Result<Self> {
        let mut config = Config::new();
        config
            // Lets an `EpochTicker` interrupt a busy guest, so that its limits can be checked.
            .epoch_interruption(true)
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(ASYNC_STACK_BYTES);
        // On macOS, catch traps with signals rather than Mach ports. Mach ports do not survive a
        // fork, and the host forks to start git and servers while guests run.
        config.macos_use_mach_ports(false);
        if is_address_space_limited() {
            // Reserve little address space for each guest. The compiled code must then check the
            // bounds of every memory access, which is somewhat slower.
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(SMALL_GROWTH_RESERVATION_BYTES)
                .memory_guard_size(SMALL_GUARD_BYTES);
        }

        program::raise_open_files_limit();
        Ok(Self {
            engine: Engine::new(&config)?,
            linker: OnceLock::new(),
            cache_dir: cache_dir.into(),
        })
    }

    /// Loads a plugin from the cache. If it is not there, compiles it, runs its `describe`
    /// function, and caches it. Calls `on_cache_write` if a file was added to the cache.
    pub fn load(&self, source: ComponentSource, on_cache_write: impl FnOnce()) -> Result<Plugin> {
        let cache_file = self.cache_file(&source.cache_key());
        if let Some((component, manifest)) = self.load_cached(&cache_file) {
            // `Bytes` may not belong to an installed plugin. `prune_cache` keeps such code only if
            // it was used recently, so record this use.
            if let ComponentSource::Bytes(_) = source {
                cache::mark_as_used(&cache_file);
            }
            return Ok(Plugin::new(self.link(&component)?, manifest));
        }

        let component = self.compile(source)?;
        let plugin = Plugin::from_describe_call(self.link(&component)?)?;
        // A failure to cache is ignored, since it only makes the next start slower.
        if cache::store(&cache_file, &component, &plugin.manifest).is_ok() {
            on_cache_write();
        }
        Ok(plugin)
    }

    /// Reads a cache file. To start a plugin sooner, another thread builds the linker meanwhile.
    fn load_cached(&self, cache_file: &Utf8Path) -> Option<(Component, Manifest)> {
        std::thread::scope(|scope| {
            if self.linker.get().is_none() {
                // Errors are ignored here, since `link` builds the linker if it is still missing.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                    let _ = self.linker();
                });
            }
            cache::load(&self.engine, cache_file)
        })
    }

    /// Returns the linker, which provides WASI and our WIT's imports. It is built on first use.
    fn linker(&self) -> Result<&Linker<Host>> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker);
        }
        let mut linker = Linker::new(&self.engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(self.linker.get_or_init(|| linker))
    }

    /// Returns the path at which this engine caches the component with this key.
    fn cache_file(&self, cache_key: &str) -> Utf8PathBuf {
        let mut hasher = twox_hash::XxHash3_64::new();
        self.engine
            .precompile_compatibility_hash()
            .hash(&mut hasher);
        let engine_hash = hasher.finish();

        let file_name = format!("{cache_key}-{engine_hash:016x}{}", cache::CODE_SUFFIX);
        self.cache_dir.join(file_name)
    }

    fn compile(&self, source: ComponentSource) -> Result<Component> {
        let compiled = match source {
            ComponentSource::BuiltIn(built_in) => {
                Component::from_binary(&self.engine, &built_in.component()?)
            }
            ComponentSource::Bytes(bytes) => Component::from_binary(&self.engine, bytes),
            ComponentSource::File { path, digest } => {
                let bytes = read_and_verify(path, digest)?;
                Component::from_binary(&self.engine, &bytes)
            }
        };
        compiled
            .map_err(anyhow::Error::from)
            .context("the component is not valid")
    }

    /// Resolves the component's imports, so that it is ready to be instantiated.
    fn link(&self, component: &Component) -> Result<InstancePre<Host>> {
        self.linker()?.instantiate_pre(component).map_err(|error| {
            problem(
                format!("the component needs something that this host does not offer: {error:#}"),
                "upgrade codeindex-sync, or build the plugin against its WIT and WASI 0.2 alone",
            )
        })
    }

    /// Deletes compiled code that belongs to no installed or built-in plugin, except for a few
    /// recently used files.
    pub fn prune_cache<'a>(&self, installed_digests: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut files_in_use = Vec::new();
        for digest in installed_digests {
            files_in_use.push(self.cache_file(digest));
        }
        for plugin in built_in::all() {
            files_in_use.push(self.cache_file(&plugin.cache_key()));
        }
        cache::prune(&self.cache_dir, &files_in_use, SystemTime::now())
    }

    /// Deletes all cache files of the component with this digest.
    pub fn remove_from_cache(&self, digest: &str) -> Result<()> {
        for path in files::list_all(&self.cache_dir)? {
            if let Some(name) = path.file_name()
                && name.starts_with(digest)
                && cache::is_cache_file(name)
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}

/// Returns the SHA-256 digest of `bytes`, in lowercase hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Reads an installed component, and fails unless its SHA-256 is `digest`.
fn read_and_verify(path: &Utf8Path, digest: &str) -> Result<Vec<u8>> {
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

fn is_address_space_limited() -> bool {
    let soft_limit = rustix::process::getrlimit(Resource::As).current;
    soft_limit.is_some_and(|bytes| bytes < MIN_ADDRESS_SPACE_BYTES)
}

/// Caps the number of glibc's malloc arenas if address space is limited. Call this before any
/// thread starts.
///
/// Each arena reserves 64 MiB, which on a machine with many cores would leave guests no room under
/// `ulimit -v`.
pub fn limit_malloc_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if is_address_space_limited() {
        const MAX_ARENAS: libc::c_int = 4;
        // SAFETY: `mallopt` only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, MAX_ARENAS) };
    }
}
