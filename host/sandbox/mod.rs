//! Runs plugins. This folder is all that knows wasmtime.

mod answers;
mod cache;
mod call;
mod checkout;
mod engine;
mod grant;
mod host;
mod http;
pub mod inspect;
mod limits;
mod manifest;
mod mcp;
mod outgoing;
mod plugin;
mod stdio;
mod store;

pub use answers::{Answer, Indexed, NoAnswer};
pub use call::{Access, Call, Data, Query};
pub use checkout::{CheckoutView, Files};
pub use engine::{Code, Sandbox, sha256, spare_address_space};
pub use grant::Grant;
pub use http::Endpoint;
pub use limits::Limits;
pub use manifest::Manifest;
pub use plugin::{Export, Plugin};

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
            "codeindex:sync/files.reader": super::checkout::Reader,
        },
    });
}
