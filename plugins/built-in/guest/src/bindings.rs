//! The Rust bindings for `provider.wit`.
//!
//! A WIT *world* fixes what a component exports, but each plugin exports a different set of
//! interfaces. So every exported interface is generated as a world of its own, and the linker
//! merges the worlds that a plugin names in `export!`.

/// The interfaces that the host gives to a plugin.
pub mod host {
    pub use super::imports::codeindex::sync::*;
}

/// The interfaces that a plugin can export. Each has a `Guest` trait to implement.
pub mod exports {
    pub use super::worlds::health::exports::codeindex::sync::health;
    pub use super::worlds::indexer::exports::codeindex::sync::indexer;
    pub use super::worlds::inventory::exports::codeindex::sync::inventory;
    pub use super::worlds::parts::exports::codeindex::sync::parts;
    pub use super::worlds::removal::exports::codeindex::sync::removal;
    pub use super::worlds::search::exports::codeindex::sync::search;
    pub use super::worlds::status::exports::codeindex::sync::status;
    pub use super::worlds::tools::exports::codeindex::sync::tools;
    pub use super::worlds::verification::exports::codeindex::sync::verification;
}

/// Exports a type's implementations of the named interfaces, as in
/// `guest::export!(Plugin: indexer, search)`.
#[macro_export]
macro_rules! export {
    ($plugin:ident: $($interface:ident),+) => {
        // Each world has its own `export!`, which wit-bindgen generates. `with_types_in` tells that
        // macro which module holds the world's bindings.
        $($crate::worlds::$interface::export!($plugin with_types_in $crate::worlds::$interface);)+
    };
}

mod imports {
    // `path` names the folder of `provider.wit`, and then that of this crate's `worlds.wit`.
    wit_bindgen::generate!({
        path: ["../../../wit", "wit"],
        world: "guest:worlds/imports",
        generate_all,
    });
}

/// Generates the module for one of the worlds in `wit/worlds.wit`. It reuses the types in `host`.
macro_rules! world {
    ($module:ident, $world:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: ["../../../wit", "wit"],
                world: $world,
                with: {
                    "codeindex:sync/description@1.2.0": crate::host::description,
                    "codeindex:sync/facts@1.2.0": crate::host::facts,
                    "codeindex:sync/files@1.2.0": crate::host::files,
                    "codeindex:sync/log@1.2.0": crate::host::log,
                    "codeindex:sync/mcp@1.2.0": crate::host::mcp,
                    "codeindex:sync/progress@1.2.0": crate::host::progress,
                    "codeindex:sync/queries@1.2.0": crate::host::queries,
                    "codeindex:sync/tool-calls@1.2.0": crate::host::tool_calls,
                    "codeindex:sync/types@1.2.0": crate::host::types,
                },
                generate_all,
                pub_export_macro: true,
            });
        }
    };
}

/// Public only because `export!` expands to paths in it.
#[doc(hidden)]
pub mod worlds {
    world!(health, "guest:worlds/health");
    world!(indexer, "guest:worlds/indexer");
    world!(inventory, "guest:worlds/inventory");
    world!(parts, "guest:worlds/parts");
    world!(removal, "guest:worlds/removal");
    world!(search, "guest:worlds/search");
    world!(status, "guest:worlds/status");
    world!(tools, "guest:worlds/tools");
    world!(verification, "guest:worlds/verification");
}
