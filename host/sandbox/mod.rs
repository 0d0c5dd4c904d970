//! Runs plugins as WASM components. No other module uses wasmtime.
//!
//! A running plugin is the *guest*, and this program is the *host*. `Sandbox` loads a `Plugin`.
//! Each call into a provider gets a new instance, and a `PluginCall` with its inputs, grants
//! (permissions from the user) and limits. A plugin that is a language runs in a `LanguagePool`.
//!
//! The order of the `mod` lines matters: a submodule may use only those that are declared after it.

// Loading a plugin, and calling it.
mod engine;
mod cache;
mod language_pool;
mod language_instance;
mod part_instance;
mod plugin;
pub mod inspect;

// The functions that a guest can call, and the state behind them.
mod imports;
mod host;
mod grant_checker;
mod http_client;
mod sessions;
mod stdio;

// The inputs and results of a call.
mod call;
mod parts;
mod fact_reader;
pub mod facts;
mod checkout_view;
mod file_set;
mod limits;
mod answers;
mod manifest;
mod tool;
mod grant;

pub use answers::{IndexOutcome, PluginError, SearchAnswer, ToolAnswer, ToolHit};
pub use cache::is_cache_file;
pub use call::{
    Access, CombinedIndex, DataAccess, FileAccess, PluginCall, RefusedGrants, SearchQuery,
};
pub use checkout_view::CheckoutView;
pub use engine::{ComponentSource, Sandbox, limit_malloc_arenas, sha256};
pub use file_set::{FileSet, ProjectFiles};
pub use grant::{Endpoint, Grant};
pub use language_pool::{LanguagePool, decode_if_utf16};
pub use limits::Limits;
pub use manifest::Manifest;
pub use plugin::{Export, Plugin};
pub use tool::{Arguments, ExposedTool, Tool};

pub use bindings::exports::codeindex::sync::inventory::IndexedProject;
pub use bindings::exports::codeindex::sync::status::IndexStatus;
pub use bindings::exports::codeindex::sync::verification::{
    Findings, Repair, Repaired, Report as VerificationReport,
};

/// The types and traits that wasmtime generates from `wit/provider.wit`.
mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package host:bindings;
            world any-plugin {
                include codeindex:sync/complete-provider@1.2.0;
                include codeindex:sync/language-with-modules@1.2.0;
                export codeindex:sync/parts@1.2.0;
            }
        ",
        world: "host:bindings/any-plugin",
        // A `trappable` host function may return an error that aborts the guest.
        imports: {
            "codeindex:sync/files.[method]checkout.find-module": async | trappable,
            "codeindex:sync/files.[method]fact-reader.next": async | trappable,
            "codeindex:sync/files.[method]part-reader.next": async | trappable,
            "codeindex:sync/mcp.[method]session.call-tool": async | trappable,
            "codeindex:sync/mcp.[method]session.list-tools": async | trappable,
            "codeindex:sync/types.[method]request.open-mcp": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        // The Rust types that the host keeps for a guest's readers.
        with: {
            "codeindex:sync/files.checkout": super::checkout_view::CheckoutSide,
            "codeindex:sync/files.fact-reader": super::fact_reader::FactReader,
            "codeindex:sync/files.part-reader": super::parts::PartReader,
            "codeindex:sync/files.reader": super::checkout_view::TextReader,
        },
    });
}
