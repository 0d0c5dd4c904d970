//! Runs one of the instances that index the parts of a job beside each other.

use wasmtime::Store;
use wasmtime::component::Instance;

use super::bindings::codeindex::sync::files::FinishedPart;
use super::bindings::exports::codeindex::sync::parts;
use super::call::PartIndexer;
use super::host::Host;
use super::parts::PartFiles;
use super::{Plugin, PluginCall};
use crate::log::{Level, ProviderLog};

impl PartIndexer for Plugin {
    fn index_parts(&self, call: PluginCall, files: PartFiles) {
        let log = ProviderLog::new(&call.provider);
        // The job goes on with the remaining files once the last sender is dropped. This clone outlives
        // the instance, so that the instance's memory is free by then.
        let sender = files.sender.clone();
        let finished = self.run(call, async |store, instance| {
            tokio::select! {
                result = self.index_each_part(store, instance, files) => result,
                () = sender.closed() => Ok(Ok(())),
            }
        });

        let reason = match finished.result {
            Ok(Ok(())) => return,
            Ok(Err(reason)) => reason,
            Err(failure) => failure.reason,
        };
        let message = format!("a part failed, so the job indexes those files itself: {reason}");
        log.write_host_message(Level::Warn, &message);
    }
}

impl Plugin {
    /// Calls `index-part` until no file is left. The inner error is the guest's.
    async fn index_each_part(
        &self,
        store: &mut Store<Host>,
        instance: &Instance,
        mut files: PartFiles,
    ) -> wasmtime::Result<Result<(), String>> {
        let indices = parts::GuestIndices::new(&self.instance_pre)?;
        let guest = indices.load(&mut *store, instance)?;
        while files.reserve_next() {
            let host = store.data_mut();
            host.stopwatch.restart();
            host.part_files = Some(files);
            let request = host.new_handle()?;
            let part = host.new_handle()?;
            let output = match guest.call_index_part(&mut *store, request, part).await? {
                Ok(output) => output,
                Err(reason) => return Ok(Err(reason)),
            };

            files = store.data_mut().part_files.take().expect("it is set above");
            let paths = std::mem::take(&mut files.taken_paths);
            if paths.is_empty() {
                return Ok(Err("the plugin took no file".into()));
            }
            let finished_part = FinishedPart { paths, output };
            if files.sender.send(finished_part).await.is_err() {
                break;
            }
        }
        Ok(Ok(()))
    }
}
