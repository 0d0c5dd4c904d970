//! The `files` interface, through which a guest (a running plugin) lists and reads a project's
//! files. Its `CheckoutView` holds the files that it may read.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::parts;
use crate::model::{Change, ChangeKind};
use crate::sandbox::CheckoutView;
use crate::sandbox::bindings::codeindex::sync::files as wit;
use crate::sandbox::checkout_view::{CheckoutSide, TextReader};
use crate::sandbox::fact_reader::{FactReader, FactRequest};
use crate::sandbox::facts::{FileParser, ModuleFiles, ModuleQuery, ParseOptions};
use crate::sandbox::host::Host;
use crate::sandbox::limits::LimitExceeded;
use crate::sandbox::parts::PartReader;

const MAX_OPEN_READERS: usize = 4;
/// One file may take only this fraction of the call's timeout, so that a question still has time to
/// answer after a language has hung on a few files.
const FILES_THAT_FILL_TIMEOUT: u32 = 6;
const MIN_TIME_FOR_FILE: Duration = Duration::from_secs(5);
const MIN_PATHS_TO_TRIM_HEAP: usize = 10_000;

type CheckoutHandle = Resource<wit::Checkout>;

impl wit::Host for Host {}

impl wit::HostCheckout for Host {
    fn paths(&mut self, handle: CheckoutHandle) -> Result<Vec<String>> {
        let view = granted_view(self, &handle)?;
        let any_prefix = "";
        view.files
            .paths(any_prefix)
            .map_err(wasmtime::Error::from_anyhow)
    }

    fn changes(&mut self, handle: CheckoutHandle) -> Result<Vec<wit::Change>> {
        let view = granted_view(self, &handle)?;
        Ok(view.changes.iter().map(to_wit_change).collect())
    }

    fn read(&mut self, handle: CheckoutHandle, path: String) -> Result<Result<Vec<u8>, String>> {
        let view = granted_view(self, &handle)?;
        let from_start = 0;
        let to_end = None;
        Ok(view.read_range(&path, from_start, to_end))
    }

    fn read_range(
        &mut self,
        handle: CheckoutHandle,
        path: String,
        offset: u64,
        length: u32,
    ) -> Result<Result<Vec<u8>, String>> {
        let view = granted_view(self, &handle)?;
        Ok(view.read_range(&path, offset, Some(length.into())))
    }

    fn content_hash(
        &mut self,
        handle: CheckoutHandle,
        path: String,
    ) -> Result<Result<u64, String>> {
        let view = granted_view(self, &handle)?;
        Ok(view.content_hash(&path))
    }

    fn read_text(
        &mut self,
        handle: CheckoutHandle,
        paths: Vec<String>,
        max_bytes: u64,
    ) -> Result<Resource<TextReader>> {
        count_new_reader(self, paths.len())?;
        let reader = granted_view(self, &handle)?
            .read_ahead(paths, self.call.limits.cap_file_bytes(max_bytes));
        Ok(self.table.push(reader)?)
    }

    fn read_facts(
        &mut self,
        handle: CheckoutHandle,
        paths: Vec<String>,
        max_bytes: u64,
        max_parsed_bytes: u64,
        wants_links: bool,
    ) -> Result<Resource<FactReader>> {
        let parser = declared_parser(self, &handle)?;
        count_new_reader(self, paths.len())?;
        let request = FactRequest {
            paths,
            max_bytes: self.call.limits.cap_file_bytes(max_bytes),
            parse_options: ParseOptions {
                max_bytes: max_parsed_bytes,
                wants_links,
                max_time: MIN_TIME_FOR_FILE.max(self.call.limits.time / FILES_THAT_FILL_TIMEOUT),
            },
        };
        let view = granted_view(self, &handle)?;
        let reader = FactReader::start(view, parser, request, self.call.max_threads())?;
        Ok(self.table.push(reader)?)
    }

    fn index_parts(
        &mut self,
        handle: CheckoutHandle,
        paths: Vec<String>,
        instance_bytes: u64,
    ) -> Result<Resource<PartReader>> {
        count_new_reader(self, paths.len())?;
        let view = granted_view(self, &handle)?;
        let reader = parts::start(self, &view, paths, instance_bytes);
        Ok(self.table.push(reader)?)
    }

    async fn find_module(
        &mut self,
        handle: CheckoutHandle,
        language: String,
        importer: String,
        name: String,
    ) -> Result<ModuleFiles> {
        let parser = declared_parser(self, &handle)?;
        let query = ModuleQuery {
            language,
            importer,
            name,
            view: granted_view(self, &handle)?,
        };
        // A language has a runtime of its own, which cannot run inside this call's.
        let (sender, receiver) = tokio::sync::oneshot::channel();
        std::thread::Builder::new().spawn(move || sender.send(parser.find_module(query)))?;
        Ok(receiver.await?)
    }

    fn base(&mut self, handle: CheckoutHandle) -> Result<Option<CheckoutHandle>> {
        if granted_view(self, &handle)?.base.is_none() {
            return Ok(None);
        }
        Ok(Some(self.table.push(CheckoutSide::Base)?))
    }

    fn recent_commits(
        &mut self,
        handle: CheckoutHandle,
        paths: Vec<String>,
    ) -> Result<Vec<Vec<String>>> {
        let view = granted_view(self, &handle)?;
        visible_recent_commits(&view, &paths).map_err(wasmtime::Error::from_anyhow)
    }

    fn drop(&mut self, handle: CheckoutHandle) -> Result<()> {
        self.table.delete(handle)?;
        Ok(())
    }
}

impl wit::HostReader for Host {
    fn next(&mut self, handle: Resource<TextReader>) -> Result<Vec<wit::File>> {
        let reader = self.table.get(&handle)?;
        Ok(reader.next_batch())
    }

    fn drop(&mut self, handle: Resource<TextReader>) -> Result<()> {
        self.open_readers -= 1;
        self.table.delete(handle)?;
        Ok(())
    }
}

/// Returns what each recent commit up to the view's base touched, if that includes any of `paths`. The
/// guest must not learn the name of a file that it may not read, so such files are left out.
fn visible_recent_commits(
    view: &CheckoutView,
    paths: &[String],
) -> anyhow::Result<Vec<Vec<String>>> {
    let Some(base) = &view.base else {
        return Ok(Vec::new());
    };
    let mut commits = Vec::new();
    for mut touched_paths in base.files.recent_commits(paths)? {
        touched_paths.sort();
        let mut visible_paths = Vec::new();
        for path in touched_paths {
            if view.files.get(&path)?.is_some() {
                visible_paths.push(path);
            }
        }
        commits.push(visible_paths);
    }
    Ok(commits)
}

fn declared_parser(host: &Host, handle: &CheckoutHandle) -> Result<Arc<dyn FileParser>> {
    let parser = match host.table.get(handle)? {
        CheckoutSide::Current => &host.call.access.parser,
        CheckoutSide::Base => &host.call.access.base_parser,
    };
    let Some(parser) = parser.clone() else {
        let reason = "the plugin asks for facts, but its manifest lacks use-languages";
        return Err(LimitExceeded::new(reason.into()).into());
    };
    Ok(parser)
}

/// Counts a reader of this many files towards `MAX_OPEN_READERS`, and fails if it is one too many.
fn count_new_reader(host: &mut Host, path_count: usize) -> Result<()> {
    if host.open_readers == MAX_OPEN_READERS {
        let reason = format!("the plugin holds more than {MAX_OPEN_READERS} readers at once");
        return Err(LimitExceeded::new(reason).into());
    }
    host.open_readers += 1;

    // Listing this many files has left the host with much freed memory, and the guest is about to
    // need much memory to index them.
    if path_count >= MIN_PATHS_TO_TRIM_HEAP {
        trim_heap();
    }
    Ok(())
}

/// Returns the files that the guest may read. A guest that holds a `CheckoutHandle` was granted
/// this view already, so an error is unexpected, and ends the guest's call.
fn granted_view(host: &mut Host, handle: &CheckoutHandle) -> Result<Arc<CheckoutView>> {
    let view = host.checkout_view().map_err(wasmtime::Error::msg)?;
    match (host.table.get(handle)?, &view.base) {
        (CheckoutSide::Base, Some(base)) => Ok(base.clone()),
        _ => Ok(view),
    }
}

fn to_wit_change(change: &Change) -> wit::Change {
    let kind = match change.kind {
        ChangeKind::Added => wit::ChangeKind::Added,
        ChangeKind::Modified => wit::ChangeKind::Modified,
        ChangeKind::Deleted => wit::ChangeKind::Deleted,
    };
    wit::Change {
        path: change.path.clone(),
        kind,
    }
}

/// Returns freed memory to the system. glibc keeps freed memory for later allocations, but a
/// guest's memory is a separate mapping and cannot reuse it.
fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}
