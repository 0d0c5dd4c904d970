//! The plugins that ship inside the program. They run in the sandbox like anyone else's.

/// What the host relies on a built-in plugin for. It must know this without loading the plugin,
/// since a search still answers when loading fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Narrows a regex down to candidate files, so reading every file gives the same answer.
    ExactSearch,
    /// Drives the MCP server in its provider's entry.
    ServerDriver,
    /// Answers `verify` for a provider that runs an MCP server, by reading that server's store.
    ServerVerifier,
}

pub struct BuiltIn {
    pub name: &'static str,
    pub role: Role,
    pub component: &'static [u8],
}

/// Has a digest of each component, and a test keeps it true.
const FINGERPRINT: &[u8] = include_bytes!("../plugins/prebuilt/fingerprint");

impl BuiltIn {
    /// Changes whenever the component does. Hashing the component itself would slow every search.
    pub fn cache_key(&self) -> String {
        format!("built-in-{}-{:032x}", self.name, twox_hash::XxHash3_128::oneshot(FINGERPRINT))
    }
}

pub static EXACT_SEARCH: BuiltIn =
    BuiltIn { name: "local", role: Role::ExactSearch, component: include_bytes!("../plugins/prebuilt/local.wasm") };

pub static SERVER_DRIVER: BuiltIn =
    BuiltIn { name: "mcp", role: Role::ServerDriver, component: include_bytes!("../plugins/prebuilt/mcp.wasm") };

pub static SERVER_VERIFIER: BuiltIn = BuiltIn {
    name: "qdrant-verify",
    role: Role::ServerVerifier,
    component: include_bytes!("../plugins/prebuilt/qdrant-verify.wasm"),
};

pub static ALL: [&BuiltIn; 3] = [&EXACT_SEARCH, &SERVER_DRIVER, &SERVER_VERIFIER];

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    ALL.into_iter().find(|built_in| built_in.name == name)
}
