//! The plugins that ship inside the program. They run in the sandbox like anyone else's.

use std::borrow::Cow;
use std::io::Read;

use anyhow::Result;

pub struct BuiltIn {
    pub name: &'static str,
    /// Identifies the plugin in `ProviderEntry::plugin`. It is usually `name`. But `symbols` and
    /// `ranked` have the prefix `built-in:`, since a user of version 1.0.0 may have installed other
    /// plugins under those names. So do the languages, which a user's plugin may take over.
    pub id: &'static str,
    /// The output of `plugin inspect --json` for the component, so that the plugin can be described
    /// without being compiled.
    pub record: &'static str,
    /// The component, which is compressed with zstd if it is large.
    stored: &'static [u8],
}

/// Lists a digest of each component. A test checks that it is up to date.
const FINGERPRINT: &[u8] = include_bytes!("../plugins/prebuilt/fingerprint");
const WASM_MAGIC: &[u8] = b"\0asm";

impl BuiltIn {
    /// Returns the key under which the plugin's compiled code is cached. The key changes whenever
    /// any built-in does.
    pub fn cache_key(&self) -> String {
        // Hashing the component itself would slow every search.
        let hash = twox_hash::XxHash3_128::oneshot(FINGERPRINT);
        format!("built-in-{}-{hash:032x}", self.name)
    }

    /// Returns the plugin's WebAssembly component, decompressed.
    pub fn component(&self) -> Result<Cow<'static, [u8]>> {
        if self.stored.starts_with(WASM_MAGIC) {
            return Ok(self.stored.into());
        }
        let mut bytes = Vec::new();
        ruzstd::decoding::StreamingDecoder::new(self.stored)?.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

macro_rules! built_in {
    (name: $name:literal, id: $id:literal, file: $file:literal) => {
        BuiltIn {
            name: $name,
            id: $id,
            record: include_str!(concat!("../plugins/prebuilt/", $name, ".json")),
            stored: include_bytes!(concat!("../plugins/prebuilt/", $file)),
        }
    };
}

/// Narrows a regex down to candidate files for `search` and `rg`, unless the config has another
/// plugin for that.
pub static LOCAL: BuiltIn = built_in!(name: "local", id: "local", file: "local.wasm");
/// Drives a provider's MCP server. This is the default for a provider entry without `plugin`.
pub static MCP: BuiltIn = built_in!(name: "mcp", id: "mcp", file: "mcp.wasm");
/// Answers `verify` for a provider that runs an MCP server, by reading that server's store.
pub static SERVER_VERIFIER: BuiltIn =
    built_in!(name: "qdrant-verify", id: "qdrant-verify", file: "qdrant-verify.wasm");
/// Answers `def`, `refs` and `outline`.
pub static SYMBOLS: BuiltIn =
    built_in!(name: "symbols", id: "built-in:symbols", file: "symbols.wasm.zst");
/// Answers `ask`.
pub static RANKED: BuiltIn = built_in!(name: "ranked", id: "built-in:ranked", file: "ranked.wasm");

pub static PROVIDERS: [&BuiltIn; 5] = [&LOCAL, &MCP, &SERVER_VERIFIER, &SYMBOLS, &RANKED];

macro_rules! language {
    ($name:literal) => {
        BuiltIn {
            name: $name,
            id: concat!("built-in:", $name),
            record: include_str!(concat!("../plugins/prebuilt/languages/", $name, ".json")),
            stored: include_bytes!(concat!(
                "../plugins/prebuilt/languages/",
                $name,
                ".wasm.zst"
            )),
        }
    };
}

/// If two share an extension, the earlier is asked first. PHP can tell its files for certain, so it
/// comes before C.
pub static LANGUAGES: [BuiltIn; 15] = [
    language!("php"),
    language!("c"),
    language!("c-sharp"),
    language!("dart"),
    language!("go"),
    language!("java"),
    language!("javascript"),
    language!("kotlin"),
    language!("lua"),
    language!("python"),
    language!("ruby"),
    language!("rust"),
    language!("scala"),
    language!("shell"),
    language!("swift"),
];

pub fn all() -> impl Iterator<Item = &'static BuiltIn> {
    PROVIDERS.into_iter().chain(&LANGUAGES)
}

pub fn by_id(id: &str) -> Option<&'static BuiltIn> {
    all().find(|built_in| built_in.id == id)
}

pub fn by_name(name: &str) -> Option<&'static BuiltIn> {
    all().find(|built_in| built_in.name == name)
}
