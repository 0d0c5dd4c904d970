//! Checks that a file is a plugin's component without compiling it, so that a wrong file gets a
//! quick and specific error.

use anyhow::{Result, anyhow};
use wasmparser::{Chunk, Parser, Payload};

use crate::error::problem;

/// The version of *the WIT*, the interface between host and plugins in `wit/provider.wit`.
pub const WIT_VERSION: &str = "1.2.0";
pub const MAX_COMPONENT_BYTES: u64 = 128 << 20;

const WIT_PACKAGE: &str = "codeindex:sync";
/// The major and minor version of the first WIT that was released.
const FIRST_RELEASED_VERSION: (u64, u64) = (1, 0);

/// Returns the error for a file that is over `MAX_COMPONENT_BYTES`.
pub fn too_large_error() -> anyhow::Error {
    let limit_mib = MAX_COMPONENT_BYTES >> 20;
    problem(
        format!("the file is too large: a component may have at most {limit_mib} MiB"),
        "check that it is the right file, and a release build",
    )
}

/// Fails unless `bytes` is a component that exports `indexer` or `parser`, and uses a version of the
/// WIT that this host supports.
pub fn check_component(bytes: &[u8]) -> Result<()> {
    if Parser::is_core_wasm(bytes) {
        return Err(problem(
            "this is a core WebAssembly module, not a component",
            "the plugin must be rebuilt as a component; in Rust, with --target wasm32-wasip2",
        ));
    }
    if !Parser::is_component(bytes) {
        return Err(problem(
            "this is not a WebAssembly component",
            "give the .wasm file that the plugin's build made",
        ));
    }
    let (imports, exports) = imports_and_exports(bytes).map_err(|error| {
        problem(
            format!("the component is truncated or damaged: {error}"),
            "download or build it again",
        )
    })?;

    let package_prefix = format!("{WIT_PACKAGE}/");
    for interface in imports.iter().chain(&exports) {
        if interface.starts_with(&package_prefix) {
            check_wit_version(interface)?;
        }
    }
    check_world(&exports)
}

/// Fails unless this host supports the version in a name such as `codeindex:sync/log@1.2.0`.
fn check_wit_version(interface: &str) -> Result<()> {
    let version = match interface.split_once('@') {
        Some((_, version)) => version,
        None => "none",
    };
    // A missing or malformed version counts as 0.0, which was never released. `WIT_VERSION` always
    // parses.
    let component_version = parse_major_and_minor(version).unwrap_or((0, 0));
    let host_version = parse_major_and_minor(WIT_VERSION).unwrap_or((0, 0));

    let versions =
        format!("its version of {WIT_PACKAGE} is {version}, and this host's is {WIT_VERSION}");
    if component_version > host_version {
        return Err(problem(
            format!("the component was built for a newer WIT: {versions}"),
            "upgrade codeindex-sync",
        ));
    }
    if component_version < FIRST_RELEASED_VERSION {
        return Err(problem(
            format!("the component was built for a WIT that was never released: {versions}"),
            "upgrade the plugin: it must be rebuilt against the current WIT",
        ));
    }
    Ok(())
}

fn parse_major_and_minor(version: &str) -> Option<(u64, u64)> {
    let mut parts = version.split('.');
    let major = parts.next()?.parse().ok()?;
    let minor = parts.next()?.parse().ok()?;
    Some((major, minor))
}

fn check_world(exports: &[String]) -> Result<()> {
    let has_export = |interface: &str| {
        let prefix = format!("{WIT_PACKAGE}/{interface}@");
        exports.iter().any(|name| name.starts_with(&prefix))
    };
    if has_export("indexer") && has_export("parser") {
        return Err(problem(
            "the component is both a provider and a language",
            "build two plugins: one that exports indexer, and one that exports parser",
        ));
    }
    if has_export("indexer") || has_export("parser") {
        return Ok(());
    }

    let export_list = if exports.is_empty() {
        "nothing".into()
    } else {
        exports.join(", ")
    };
    Err(problem(
        format!(
            "the component was built for another world: it exports {export_list}, and no {WIT_PACKAGE}/indexer"
        ),
        "the plugin must be rebuilt against the world codeindex:sync/provider or codeindex:sync/language; `plugin new` shows how",
    ))
}

/// Returns the names that the outermost component imports, and the names that it exports.
pub fn imports_and_exports(mut bytes: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    let start_offset = 0;
    let mut parser = Parser::new(start_offset);
    let is_whole_file = true;

    while let Chunk::Parsed { consumed, payload } = parser.parse(bytes, is_whole_file)? {
        // For a nested module or component, `consumed` covers only the header, so this loop must
        // skip the body itself.
        let mut nested_body_length = 0;
        match payload {
            Payload::ComponentImportSection(section) => {
                for import in section {
                    imports.push(import?.name.name.to_owned());
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    exports.push(export?.name.name.to_owned());
                }
            }
            Payload::ModuleSection {
                unchecked_range, ..
            }
            | Payload::ComponentSection {
                unchecked_range, ..
            } => {
                nested_body_length = unchecked_range.len();
            }
            Payload::End(_) => break,
            _ => {}
        }
        bytes = bytes
            .get(consumed + nested_body_length..)
            .ok_or_else(|| anyhow!("the file ends inside a section"))?;
    }
    Ok((imports, exports))
}
