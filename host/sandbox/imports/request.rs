//! The `request` resource: what a call is about, and the way to everything that it is granted.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::git::Repository;
use crate::sandbox::bindings::codeindex::sync::{files, mcp, types};
use crate::sandbox::host::Host;
use crate::{error, state};

type Request = Resource<types::Request>;

impl Host {
    /// None if the call has no project, or its folder is gone.
    fn ask_git(
        &self,
        question: fn(&Repository) -> anyhow::Result<Option<String>>,
    ) -> Result<Option<String>, String> {
        let checkout = self
            .call
            .project
            .as_deref()
            .filter(|project| project.is_dir())
            .and_then(Repository::find);
        checkout
            .as_ref()
            .map_or(Ok(None), question)
            .map_err(|failure| error::format_with_remedy(&failure))
    }
}

impl types::Host for Host {}

impl types::HostRequest for Host {
    fn provider(&mut self, _: Request) -> Result<String> {
        Ok(self.call.provider.clone())
    }

    fn settings(&mut self, _: Request) -> Result<String> {
        Ok(self.call.settings.clone())
    }

    fn project(&mut self, _: Request) -> Result<Option<types::Project>> {
        let on_server = self
            .call
            .access
            .server
            .as_ref()
            .and_then(|server| server.as_ref().ok()?.project.as_ref());
        Ok(self.call.project.as_ref().map(|path| types::Project {
            id: state::path_key(path),
            name: path.file_name().unwrap_or_default().into(),
            path: on_server.unwrap_or(path).to_string(),
        }))
    }

    fn head(&mut self, _: Request) -> Result<Option<String>> {
        Ok(self.call.head.clone())
    }

    fn branch(&mut self, _: Request) -> Result<Result<Option<String>, String>> {
        Ok(self.ask_git(Repository::branch))
    }

    fn remote_url(&mut self, _: Request) -> Result<Result<Option<String>, String>> {
        Ok(self.ask_git(|checkout| {
            Ok(checkout
                .remote(checkout.branch()?.as_deref())?
                .map(|remote| remote.url))
        }))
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
        // Only newly acknowledged paths restart the deadline, or a guest could run for ever by
        // repeating itself.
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
