//! The components that ship inside the program. They run like anyone else's.

/// Answers `verify` for the providers that run an MCP server.
pub const MCP_VERIFIER: &str = "qdrant-verify";

pub static ALL: &[(&str, &[u8])] = &[
    ("local", include_bytes!("../../plugins/prebuilt/local.wasm")),
    ("mcp", include_bytes!("../../plugins/prebuilt/mcp.wasm")),
    (MCP_VERIFIER, include_bytes!("../../plugins/prebuilt/qdrant-verify.wasm")),
];

pub fn find(name: &str) -> Option<&'static [u8]> {
    ALL.iter().find(|(builtin, _)| *builtin == name).map(|(_, bytes)| *bytes)
}
