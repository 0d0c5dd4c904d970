//! Says at once what is wrong with a file that is not a provider, before anything compiles it.

use anyhow::Result;
use wasmparser::{Chunk, Parser, Payload};

use crate::error::problem;

/// The version in `wit/provider.wit`.
pub const WIT_VERSION: &str = "1.2.0";
pub const MAX_COMPONENT_BYTES: u64 = 128 << 20;

const PACKAGE: &str = "codeindex:sync/";

pub fn too_large() -> anyhow::Error {
    problem(
        format!(
            "the file is too large: a component may have at most {} MiB",
            MAX_COMPONENT_BYTES >> 20
        ),
        "check that it is the right file, and a release build",
    )
}

pub fn check(bytes: &[u8]) -> Result<()> {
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
    let (imports, exports) = interfaces(bytes).map_err(|error| {
        problem(
            format!("the component is truncated or damaged: {error}"),
            "download or build it again",
        )
    })?;
    let ours = major_and_minor(WIT_VERSION);
    for name in imports
        .iter()
        .chain(&exports)
        .filter(|name| name.starts_with(PACKAGE))
    {
        let version = name.split_once('@').map_or("none", |(_, version)| version);
        let theirs = major_and_minor(version);
        let versions = format!(
            "its version of {} is {version}, and this host's is {WIT_VERSION}",
            PACKAGE.trim_end_matches('/')
        );
        if theirs > ours {
            return Err(problem(
                format!("the component was built for a newer WIT: {versions}"),
                "upgrade codeindex-sync",
            ));
        }
        if theirs < Some((1, 0)) {
            return Err(problem(
                format!("the component was built for a WIT that was never released: {versions}"),
                "upgrade the plugin: it must be rebuilt against the current WIT",
            ));
        }
    }
    if !exports
        .iter()
        .any(|name| name.starts_with(&format!("{PACKAGE}indexer@")))
    {
        let exported = if exports.is_empty() {
            "nothing".into()
        } else {
            exports.join(", ")
        };
        return Err(problem(
            format!(
                "the component was built for another world: it exports {exported}, and no {PACKAGE}indexer"
            ),
            "the plugin must be rebuilt against the world codeindex:sync/provider; `plugin new` shows how",
        ));
    }
    Ok(())
}

fn major_and_minor(version: &str) -> Option<(u64, u64)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The names that the outermost component imports and exports.
pub fn interfaces(mut bytes: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    let (mut imports, mut exports) = (Vec::new(), Vec::new());
    let mut parser = Parser::new(0);
    while let Chunk::Parsed { consumed, payload } = parser.parse(bytes, true)? {
        let mut nested = 0;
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
                nested = unchecked_range.len();
            }
            Payload::End(_) => break,
            _ => {}
        }
        bytes = bytes
            .get(consumed + nested..)
            .ok_or_else(|| anyhow::anyhow!("it ends inside a section"))?;
    }
    Ok((imports, exports))
}
