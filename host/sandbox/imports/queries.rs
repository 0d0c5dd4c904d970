//! The `query` resource of a search.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::sandbox::bindings::codeindex::sync::queries;
use crate::sandbox::host::Host;

impl queries::Host for Host {}

impl queries::HostQuery for Host {
    fn text(&mut self, _: Resource<queries::Query>) -> Result<String> {
        Ok(self.query.text.clone())
    }

    fn regex(&mut self, _: Resource<queries::Query>) -> Result<String> {
        Ok(self.query.regex.clone())
    }

    fn limit(&mut self, _: Resource<queries::Query>) -> Result<u32> {
        Ok(self.query.limit)
    }

    fn folders(&mut self, _: Resource<queries::Query>) -> Result<Vec<String>> {
        Ok(self.query.folders.clone())
    }

    fn set_end_lines(
        &mut self,
        _: Resource<queries::Query>,
        lines: Vec<Option<u32>>,
    ) -> Result<()> {
        self.end_lines = lines;
        Ok(())
    }

    fn drop(&mut self, handle: Resource<queries::Query>) -> Result<()> {
        self.release(handle)
    }
}
