//! The built-in `qdrant-verify` plugin. SocratiCode is an MCP server that cuts files into chunks,
//! and stores them in the Qdrant database. This plugin compares the files that SocratiCode records
//! as indexed with the chunks that Qdrant holds.
//!
//! The plugin never sees a checkout, so the host passes two settings:
//!
//! - `marker` is the content of the project's marker file: the JSON file that holds the project's
//!   id for SocratiCode. It is null if there is no such file.
//! - `stranded`, for a repair, lists the paths that are recorded as indexed but have no chunks.

mod qdrant;
mod socraticode;

use guest::exports::indexer::{self, Manifest, Outcome};
use guest::exports::verification::{self, Findings};
use guest::host::types::{Error, Request};
use serde_json::Value;

use socraticode::SocratiCodeStore;

const PROJECT_ID_VARIABLE: &str = "SOCRATICODE_PROJECT_ID";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The type that implements the plugin's WIT exports.
struct Plugin;
guest::export!(Plugin: indexer, verification);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify(
            "qdrant-verify",
            env!("CARGO_PKG_VERSION"),
            "Checks SocratiCode's index in Qdrant",
        );
        // Connecting to the URL's host and reading the variable are separate permissions.
        manifest.need_host_in_variable_with_port("QDRANT_URL", qdrant::DEFAULT_PORT);
        manifest.need_variable("QDRANT_URL");
        manifest.need_variable("QDRANT_API_KEY");
        manifest.need_variable("QDRANT_COLLECTION_PREFIX");
        manifest.need_variable(PROJECT_ID_VARIABLE);
    }

    fn index(_request: Request) -> Outcome {
        Outcome::Done("nothing to do: this plugin only verifies".into())
    }
}

impl verification::Guest for Plugin {
    fn verify(request: Request) -> Result<Findings, Error> {
        // Settings that do not parse become JSON null, which has no `marker`.
        let settings: Value = serde_json::from_str(&request.settings()).unwrap_or_default();
        // The `marker` key is present, even if null, whenever this plugin verifies an MCP provider.
        // Otherwise the plugin is configured as a provider itself, and has no index to verify.
        if settings.get("marker").is_none() {
            return Err(Error::Unsupported);
        }
        verify_or_repair(&request, &settings).map_err(Error::Failed)
    }
}

/// Verifies or repairs the index of the request's project. If the request has no project, verifies
/// every index in Qdrant and repairs none.
fn verify_or_repair(request: &Request, settings: &Value) -> Result<Findings, String> {
    let store = SocratiCodeStore::from_environment()?;
    let mut findings = Findings {
        endpoint: store.client.endpoint.clone(),
        reports: Vec::new(),
        repair: None,
    };

    if request.project().is_none() {
        for collection in store.list_collections()? {
            findings.reports.push(store.verify(&collection)?);
        }
        return Ok(findings);
    }

    // A project without a marker file gets empty text, since the environment may still give its id.
    let marker_text = settings["marker"].as_str().unwrap_or_default();
    let project_id = find_project_id(marker_text)?;
    let collection = store.collection_name(&project_id);
    if request.repair() {
        findings.repair = Some(store.repair(&collection, &stranded_paths(settings))?);
    } else {
        findings.reports.push(store.verify(&collection)?);
    }
    Ok(findings)
}

fn stranded_paths(settings: &Value) -> Vec<&str> {
    match settings["stranded"].as_array() {
        Some(paths) => paths.iter().filter_map(Value::as_str).collect(),
        None => Vec::new(),
    }
}

/// Finds the project's id as SocratiCode does: in the environment, or else in the marker file.
fn find_project_id(marker_text: &str) -> Result<String, &'static str> {
    let variable = std::env::var(PROJECT_ID_VARIABLE).unwrap_or_default();
    let id_from_variable = variable.trim();
    if !id_from_variable.is_empty() {
        return Ok(id_from_variable.to_owned());
    }

    // Text that is not JSON has no `projectId`, and so leads to one of the errors below.
    let marker: Value = serde_json::from_str(marker_text).unwrap_or_default();
    let id_from_marker = marker["projectId"].as_str().unwrap_or_default().trim();
    if !id_from_marker.is_empty() {
        return Ok(id_from_marker.to_owned());
    }

    if marker_text.starts_with(BYTE_ORDER_MARK) {
        Err(
            "the marker file starts with a byte-order mark, so SocratiCode ignores it; save the file without the mark",
        )
    } else {
        Err("the project has no marker file with a projectId; see `codeindex-sync claim`")
    }
}
