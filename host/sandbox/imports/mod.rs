//! The functions that a *guest*, a plugin in the sandbox, can call. `wit/provider.wit` declares and
//! documents them. Wasmtime generates a trait for each of its interfaces, such as `progress::Host`,
//! and our struct [`Host`] implements all those traits.
//!
//! The three small interfaces `log`, `progress` and `queries` are in this file. Each of the others
//! has a submodule.
//!
//! Two conventions hold throughout:
//!
//! - Every function returns a `wasmtime::Result`, whose error traps the guest and ends the call. An
//!   inner `Result`, where there is one, is passed to the guest to handle.
//! - A method of a resource gets the guest's handle as its first argument. Most methods ignore the
//!   handle, since the resource's state is in `Host`.

mod description;
mod facts;
mod files;
mod mcp;
mod module_query;
mod parts;
mod request;
mod tool_calls;

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::log::Level;
use crate::sandbox::bindings::codeindex::sync::{log as wit_log, progress, queries};
use crate::sandbox::host::Host;

impl wit_log::Host for Host {
    fn log(&mut self, wit_level: wit_log::Level, text: String) -> Result<()> {
        let level = match wit_level {
            wit_log::Level::Debug => Level::Debug,
            wit_log::Level::Info => Level::Info,
            wit_log::Level::Warn => Level::Warn,
            wit_log::Level::Error => Level::Error,
        };
        let no_logger = None;
        self.log.write(level, no_logger, &text);
        Ok(())
    }
}

impl progress::Host for Host {
    fn report(&mut self, done: u64, total: Option<u64>, message: String) -> Result<()> {
        let total = total.map(|total| total as f64);
        self.progress.report(done as f64, total, &message);
        // If the guest crashes, the error quotes this message to show how far it got.
        self.last_progress_message = message;
        Ok(())
    }
}

type QueryHandle = Resource<queries::Query>;

impl queries::Host for Host {}

impl queries::HostQuery for Host {
    fn text(&mut self, _: QueryHandle) -> Result<String> {
        Ok(self.query.text.clone())
    }

    fn regex(&mut self, _: QueryHandle) -> Result<String> {
        Ok(self.query.regex.clone())
    }

    fn limit(&mut self, _: QueryHandle) -> Result<u32> {
        Ok(self.query.limit)
    }

    fn folders(&mut self, _: QueryHandle) -> Result<Vec<String>> {
        Ok(self.query.folders.clone())
    }

    /// Keeps the last line number of each hit that the guest is about to return.
    fn set_end_lines(&mut self, _: QueryHandle, lines: Vec<Option<u32>>) -> Result<()> {
        self.end_lines = lines;
        Ok(())
    }

    fn drop(&mut self, handle: QueryHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}
