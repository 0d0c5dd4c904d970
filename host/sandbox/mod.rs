//! Runs plugins. No other folder uses wasmtime. As in `lib.rs`, a module may use only those that are
//! declared after it.

// Loading a plugin, and calling it.
mod engine;
mod cache;
mod plugin;
pub mod inspect;

// What a plugin can call while it runs, and the state behind that.
mod imports;
mod host;
mod http;
mod outgoing;
mod gate;
mod sessions;
mod stdio;

// What a call is given, and what it gives back.
mod call;
mod checkout_view;
mod limits;
mod answers;
mod manifest;
mod tool;
mod grant;
mod endpoint;

pub use answers::{Answer, Indexed, NoAnswer, ToolAnswer, ToolHit};
pub use cache::is_cache_file;
pub use call::{Access, Call, Data, Query, Refused};
pub use checkout_view::{CheckoutView, Files};
pub use endpoint::Endpoint;
pub use engine::{Code, Sandbox, sha256, spare_address_space};
pub use grant::Grant;
pub use limits::Limits;
pub use manifest::Manifest;
pub use plugin::{Export, Plugin};
pub use tool::{Arguments, Exposed, Tool};

pub use bindings::exports::codeindex::sync::inventory::IndexedProject;
pub use bindings::exports::codeindex::sync::status::IndexStatus;
pub use bindings::exports::codeindex::sync::verification::{Findings, Repair, Repaired, Report};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "complete-provider",
        imports: {
            "codeindex:sync/mcp.[method]session.call-tool": async | trappable,
            "codeindex:sync/mcp.[method]session.list-tools": async | trappable,
            "codeindex:sync/types.[method]request.open-mcp": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "codeindex:sync/files.reader": super::checkout_view::Reader,
        },
    });
}
