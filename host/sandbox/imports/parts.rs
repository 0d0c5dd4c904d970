//! The resources `part` and `part-reader`, through which a guest (a running plugin) indexes on several cores.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::sandbox::CheckoutView;
use crate::sandbox::bindings::codeindex::sync::files as wit;
use crate::sandbox::host::Host;
use crate::sandbox::parts::{FILES_PER_BATCH, PartReader};

/// Starts the instances that index `paths`, each on a thread of its own. It may start none.
pub(super) fn start(
    host: &Host,
    view: &Arc<CheckoutView>,
    paths: Vec<String>,
    instance_bytes: u64,
) -> PartReader {
    let memory = &host.memory_limiter.budget;
    let instances_that_fit = memory.free_bytes() / instance_bytes.max(1);
    let instance_count = (instances_that_fit as usize)
        .min(host.call.max_threads())
        .min(paths.len().div_ceil(FILES_PER_BATCH));
    let (reader, files_by_instance) = PartReader::new(view, paths, instance_count);

    // One instance would be no quicker than the guest itself.
    if instance_count >= 2
        && let Some(indexer) = &host.call.part_indexer
    {
        for files in files_by_instance {
            let indexer = indexer.clone();
            let call = host.call.for_parts(view, memory);
            // If a limit refuses this thread, the others do its share.
            let _ = std::thread::Builder::new().spawn(move || indexer.index_parts(call, files));
        }
    }
    reader
}

impl wit::HostPart for Host {
    fn next_file(&mut self, _: Resource<wit::Part>, max_bytes: u64) -> Result<Option<wit::File>> {
        let Some(files) = &mut self.part_files else {
            return Ok(None);
        };
        Ok(files.take_next(self.call.limits.cap_file_bytes(max_bytes)))
    }

    fn drop(&mut self, handle: Resource<wit::Part>) -> Result<()> {
        self.drop_handle(handle)
    }
}

impl wit::HostPartReader for Host {
    async fn next(&mut self, handle: Resource<PartReader>) -> Result<Option<wit::FinishedPart>> {
        let reader = self.table.get_mut(&handle)?;
        Ok(reader.next_part().await)
    }

    fn drop(&mut self, handle: Resource<PartReader>) -> Result<()> {
        self.open_readers -= 1;
        self.table.delete(handle)?;
        Ok(())
    }
}
