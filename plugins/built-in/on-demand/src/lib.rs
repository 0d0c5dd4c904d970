//! What `symbols` and `ranked` share: their world, a job that resumes, and the manners of their tools.

mod fresh;
pub mod gap;
pub mod job;
pub mod page;
pub mod paths;
mod sources;

pub use bindings::codeindex::sync::files::{Checkout, Content};
pub use bindings::codeindex::sync::tool_calls::{ToolAnswer, ToolCall};
pub use bindings::codeindex::sync::types::{Error, Request};
pub use bindings::exports::codeindex::sync::indexer::{Manifest, Outcome};
pub use bindings::exports::codeindex::sync::{indexer, status, tools};
pub use fresh::open_index;
pub use sources::{Sources, checksum};

use bindings::codeindex::sync::log::{Level, log};
use segments::{Catalog, Fault};
use serde::de::DeserializeOwned;

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:on-demand; world plugin {
            include codeindex:sync/provider@1.2.0;
            export codeindex:sync/status@1.2.0;
            export codeindex:sync/tools@1.2.0;
        }",
        world: "codeindex:on-demand/plugin",
        generate_all,
        pub_export_macro: true,
        default_bindings_module: "on_demand::bindings",
    });
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damaged(reason) => Error::Damaged(reason),
            Fault::Io(reason) | Fault::Refused(reason) => Error::Failed(reason),
        }
    }
}

/// Describes a plugin that reads the checkout, and keeps segments that worktrees can share.
pub fn describe(manifest: &Manifest, name: &str, summary: &str, catalog: &Catalog) {
    manifest.identify(name, env!("CARGO_PKG_VERSION"), summary);
    manifest.set_index_version(catalog.format);
    manifest.need_checkout();
    manifest.need_data();
    manifest.share_data();
    manifest.read_changes_in_tools();
}

pub fn max_file_bytes(request: &Request, default: u64) -> Result<u64, Fault> {
    segments::max_file_bytes(&request.settings(), default, warn)
}

pub fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, Fault> {
    let refusal = |error| Fault::Refused(format!("the arguments are not valid: {error}"));
    serde_json::from_str(&call.arguments()).map_err(refusal)
}

/// The project's absolute path.
pub fn project(request: &Request) -> String {
    request
        .project()
        .map(|project| project.path)
        .unwrap_or_default()
}

fn warn(text: &str) {
    log(Level::Warn, text);
}
