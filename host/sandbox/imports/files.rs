//! The `files` interface: a guest's way to the files in its view of the checkout.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::model::{Change, ChangeKind};
use crate::sandbox::bindings::codeindex::sync::files as wit;
use crate::sandbox::bindings::codeindex::sync::files::{HostCheckout, HostReader};
use crate::sandbox::checkout_view::{Files, Reader};
use crate::sandbox::host::Host;
use crate::sandbox::limits::LimitExceeded;
use crate::sandbox::{CheckoutView, Grant};
use crate::track::Tracker;

const MAX_TEXT_BYTES: u64 = 1 << 30;
const MAX_READERS: usize = 4;
/// Listing this many files has left much freed memory, and the guest is about to need much of its own.
const MANY_FILES: usize = 10_000;

/// Returns freed memory to the system. glibc keeps it for our own later use, but a guest's memory is
/// mapped apart, and would come on top.
fn give_back_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}

impl Host {
    pub fn view(&mut self) -> Result<Arc<CheckoutView>, String> {
        let view = match &self.call.access.files {
            Some(Files::Ready(view)) => return Ok(view.clone()),
            Some(Files::NoProject) => return Err("this call concerns no project".into()),
            None => return Err(self.gate.deny(&Grant::Checkout)),
            Some(Files::OnDemand { root, ignore }) => Tracker::list(root, ignore)
                .and_then(|tree| CheckoutView::new(root, tree.snapshot, Vec::new(), None))
                .map_err(|error| format!("{error:#}"))?,
        };
        self.call.access.files = Some(Files::Ready(view.clone()));
        Ok(view)
    }

    /// The view, for methods of the `checkout` resource. Holding that handle proves that there is one.
    fn granted_view(&mut self) -> Result<Arc<CheckoutView>> {
        self.view().map_err(wasmtime::Error::msg)
    }
}

type Handle = Resource<wit::Checkout>;

impl wit::Host for Host {}

impl HostCheckout for Host {
    fn paths(&mut self, _: Handle) -> Result<Vec<String>> {
        self.granted_view()?
            .snapshot
            .paths("")
            .map_err(wasmtime::Error::from_anyhow)
    }

    fn changes(&mut self, _: Handle) -> Result<Vec<wit::Change>> {
        let convert = |change: &Change| wit::Change {
            path: change.path.clone(),
            kind: match change.kind {
                ChangeKind::Added => wit::ChangeKind::Added,
                ChangeKind::Modified => wit::ChangeKind::Modified,
                ChangeKind::Deleted => wit::ChangeKind::Deleted,
            },
        };
        Ok(self.granted_view()?.changes.iter().map(convert).collect())
    }

    fn read(&mut self, _: Handle, path: String) -> Result<Result<Vec<u8>, String>> {
        Ok(self.granted_view()?.read_range(&path, 0, None))
    }

    fn read_range(
        &mut self,
        _: Handle,
        path: String,
        offset: u64,
        length: u32,
    ) -> Result<Result<Vec<u8>, String>> {
        Ok(self
            .granted_view()?
            .read_range(&path, offset, Some(length.into())))
    }

    fn content_hash(&mut self, _: Handle, path: String) -> Result<Result<u64, String>> {
        Ok(self.granted_view()?.content_hash(&path))
    }

    fn read_text(
        &mut self,
        _: Handle,
        paths: Vec<String>,
        max_bytes: u64,
    ) -> Result<Resource<Reader>> {
        if self.open_readers == MAX_READERS {
            return Err(LimitExceeded::new(format!(
                "the plugin holds more than {MAX_READERS} readers at once"
            ))
            .into());
        }
        self.open_readers += 1;
        if paths.len() >= MANY_FILES {
            give_back_freed_memory();
        }
        // A file too large for the guest's memory must not be loaded into the host's either.
        let max_bytes = max_bytes
            .min(MAX_TEXT_BYTES)
            .min(self.call.limits.memory_bytes);
        let batches = self.granted_view()?.read_ahead(paths, max_bytes);
        Ok(self.table.push(Reader(batches))?)
    }

    fn drop(&mut self, handle: Handle) -> Result<()> {
        self.release(handle)
    }
}

impl HostReader for Host {
    fn next(&mut self, reader: Resource<Reader>) -> Result<Vec<wit::File>> {
        Ok(self.table.get(&reader)?.0.recv().unwrap_or_default())
    }

    fn drop(&mut self, reader: Resource<Reader>) -> Result<()> {
        self.open_readers -= 1;
        self.table.delete(reader)?;
        Ok(())
    }
}
