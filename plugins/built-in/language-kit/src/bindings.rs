//! The Rust bindings for `provider.wit`.

pub use generated::codeindex::sync::description::{FilePattern, Manifest};
pub use generated::codeindex::sync::facts::{
    DefinitionKind as SymbolKind, ModuleFiles, NameRules, Role,
};
pub use generated::codeindex::sync::source_files::{ModuleQuery, SourceFile};
pub use generated::exports::codeindex::sync::parser::ParseError;

/// Public only because `export!` expands to paths in it.
pub mod generated {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "language-with-modules",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

/// Exports a static [`Plugin`](crate::Plugin), as in `language_kit::export!(PLUGIN)`.
#[macro_export]
macro_rules! export {
    ($plugin:ident) => {
        // A native linker refuses the names of the exports, and tests and examples are built natively.
        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::generated::exports::codeindex::sync::{modules, parser};

            struct Exports;

            impl parser::Guest for Exports {
                fn describe(manifest: parser::Manifest) {
                    $plugin.describe(&manifest);
                }

                fn parse(file: parser::SourceFile) -> Result<(), parser::ParseError> {
                    $plugin.parse(&file)
                }
            }

            impl modules::Guest for Exports {
                fn find_module(query: modules::ModuleQuery) -> modules::ModuleFiles {
                    $plugin.find_module(&query)
                }
            }

    $crate::generated::export_world!(Exports with_types_in $crate::generated);
        };
    };
}
