//! The plugins that ship inside the program. They run in the sandbox like anyone else's.

use std::borrow::Cow;
use std::io::Read;

use anyhow::Result;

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
    /// Has a provider without any config, which follows a project once one of its tools is called there.
    OnDemand,
}

pub struct BuiltIn {
    pub name: &'static str,
    /// What a provider entry calls it. If 1.0.0 let users give their own plugins its name, this is one
    /// that no installed plugin can have.
    pub id: &'static str,
    pub role: Role,
    /// What `plugin inspect --json` says of the component, so that nothing is compiled to learn that.
    pub record: &'static str,
    stored: &'static [u8],
}

/// Has a digest of each component, and a test keeps it true.
const FINGERPRINT: &[u8] = include_bytes!("../plugins/prebuilt/fingerprint");

impl BuiltIn {
    /// Changes whenever the component does. Hashing the component itself would slow every search.
    pub fn cache_key(&self) -> String {
        format!(
            "built-in-{}-{:032x}",
            self.name,
            twox_hash::XxHash3_128::oneshot(FINGERPRINT)
        )
    }

    /// A large component is stored compressed.
    pub fn component(&self) -> Result<Cow<'static, [u8]>> {
        if self.stored.starts_with(b"\0asm") {
            return Ok(self.stored.into());
        }
        let mut bytes = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(self.stored)?.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

macro_rules! built_in {
    ($name:literal, $id:literal, $role:ident, $extension:literal) => {
        BuiltIn {
            name: $name,
            id: $id,
            role: Role::$role,
            record: include_str!(concat!("../plugins/prebuilt/", $name, ".json")),
            stored: include_bytes!(concat!("../plugins/prebuilt/", $name, $extension)),
        }
    };
}

pub static EXACT_SEARCH: BuiltIn = built_in!("local", "local", ExactSearch, ".wasm");
pub static SERVER_DRIVER: BuiltIn = built_in!("mcp", "mcp", ServerDriver, ".wasm");
pub static SERVER_VERIFIER: BuiltIn =
    built_in!("qdrant-verify", "qdrant-verify", ServerVerifier, ".wasm");
pub static SYMBOLS: BuiltIn = built_in!("symbols", "built-in:symbols", OnDemand, ".wasm.zst");
pub static RANKED: BuiltIn = built_in!("ranked", "built-in:ranked", OnDemand, ".wasm");

pub static ALL: [&BuiltIn; 5] = [
    &EXACT_SEARCH,
    &SERVER_DRIVER,
    &SERVER_VERIFIER,
    &SYMBOLS,
    &RANKED,
];

pub fn find(id: &str) -> Option<&'static BuiltIn> {
    ALL.into_iter().find(|built_in| built_in.id == id)
}

pub fn named(name: &str) -> Option<&'static BuiltIn> {
    ALL.into_iter().find(|built_in| built_in.name == name)
}
