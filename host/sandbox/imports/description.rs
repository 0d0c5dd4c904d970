//! The `manifest` resource, which a plugin fills in to describe itself. All of it is untrusted text.

use wasmtime::component::Resource;
use wasmtime::{Result, ensure, format_err};

use crate::log;
use crate::sandbox::Tool;
use crate::sandbox::bindings::codeindex::sync::description::{self, HostManifest};
use crate::sandbox::host::Host;

const MAX_ENTRIES: usize = 64;
const MAX_TOOLS: usize = 32;
const MAX_VERSION_CHARS: usize = 40;
const MAX_SUMMARY_CHARS: usize = 200;

type Handle = Resource<description::Manifest>;

impl Host {
    fn need(&mut self, grant: &str) -> Result<()> {
        ensure!(
            self.manifest.needs.len() < MAX_ENTRIES,
            "it asks for more than {MAX_ENTRIES} grants"
        );
        self.manifest.needs.insert(
            grant
                .parse()
                .map_err(|error: String| format_err!(log::clean(&error)))?,
        );
        Ok(())
    }
}

impl description::Host for Host {}

impl HostManifest for Host {
    fn identify(
        &mut self,
        _: Handle,
        name: String,
        version: String,
        summary: String,
    ) -> Result<()> {
        let short = |text: &str, chars| log::one_line(text).chars().take(chars).collect();
        self.manifest.name = name.chars().take(MAX_SUMMARY_CHARS).collect();
        self.manifest.version = short(&version, MAX_VERSION_CHARS);
        self.manifest.summary = short(&summary, MAX_SUMMARY_CHARS);
        Ok(())
    }

    fn set_index_version(&mut self, _: Handle, version: u32) -> Result<()> {
        self.manifest.index_version = version;
        Ok(())
    }

    fn ignore_setting(&mut self, _: Handle, name: String) -> Result<()> {
        let settings = &mut self.manifest.ignored_settings;
        ensure!(
            settings.len() < MAX_ENTRIES && name.len() <= MAX_SUMMARY_CHARS,
            "it ignores too many settings"
        );
        settings.insert(name);
        Ok(())
    }

    fn share_data(&mut self, _: Handle) -> Result<()> {
        self.manifest.shares_data = true;
        Ok(())
    }

    fn read_changes_in_tools(&mut self, _: Handle) -> Result<()> {
        self.manifest.reads_changes_in_tools = true;
        Ok(())
    }

    fn need_checkout(&mut self, _: Handle) -> Result<()> {
        self.need("checkout")
    }

    fn need_data(&mut self, _: Handle) -> Result<()> {
        self.need("data")
    }

    fn need_mcp(&mut self, _: Handle) -> Result<()> {
        self.need("mcp")
    }

    fn need_host(&mut self, _: Handle, host: String) -> Result<()> {
        self.need(&format!("host:{host}"))
    }

    fn need_host_in_setting(&mut self, _: Handle, name: String) -> Result<()> {
        self.need(&format!("host-in-setting:{name}"))
    }

    fn need_host_in_variable(&mut self, _: Handle, name: String) -> Result<()> {
        self.need(&format!("host-in-variable:{name}"))
    }

    fn need_variable(&mut self, _: Handle, name: String) -> Result<()> {
        self.need(&format!("env:{name}"))
    }

    fn add_tool(
        &mut self,
        _: Handle,
        name: String,
        description: String,
        schema: String,
        read_only: bool,
    ) -> Result<()> {
        let tools = &mut self.manifest.tools;
        ensure!(
            tools.len() < MAX_TOOLS,
            "it has more than {MAX_TOOLS} tools"
        );
        let tool = Tool::new(name, &description, &schema, read_only)
            .map_err(|fault| format_err!(log::clean(&fault)))?;
        ensure!(
            tools.iter().all(|other| other.name != tool.name),
            "it has two tools named {}",
            tool.name
        );
        tools.push(tool);
        Ok(())
    }

    fn drop(&mut self, handle: Handle) -> Result<()> {
        self.release(handle)
    }
}
