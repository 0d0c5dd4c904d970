//! The built-in `qdrant-verify` plugin: compares the files that SocratiCode claims to have indexed
//! with the chunks that Qdrant holds. It never sees a checkout, so the host passes in the
//! project's `marker` file and, for a repair, the `stranded` paths.

mod qdrant;
mod store;

use bindings::codeindex::sync::types::{Error, Request};
use bindings::exports::codeindex::sync::indexer::{self, Manifest, Outcome};
use bindings::exports::codeindex::sync::verification::{self, Findings};
use serde_json::Value;
use store::Store;

mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        inline: "package codeindex:qdrant; world plugin {
            include codeindex:sync/provider@1.2.0;
            export codeindex:sync/verification@1.2.0;
        }",
        world: "codeindex:qdrant/plugin",
        generate_all,
    });
}

const ID_VARIABLE: &str = "SOCRATICODE_PROJECT_ID";

struct Plugin;
bindings::export!(Plugin with_types_in bindings);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify(
            "qdrant-verify",
            env!("CARGO_PKG_VERSION"),
            "Checks SocratiCode's index in Qdrant",
        );
        manifest.need_host_in_variable("QDRANT_URL");
        for name in [
            "QDRANT_URL",
            "QDRANT_API_KEY",
            "QDRANT_COLLECTION_PREFIX",
            ID_VARIABLE,
        ] {
            manifest.need_variable(name);
        }
    }

    fn index(_: Request) -> Outcome {
        Outcome::Done("nothing to do: this plugin only verifies".into())
    }
}

impl verification::Guest for Plugin {
    fn verify(request: Request) -> Result<Findings, Error> {
        let settings: Value = serde_json::from_str(&request.settings()).unwrap_or_default();
        // The host passes `marker` only when this plugin verifies an MCP provider. As a provider of
        // its own, the plugin has no index.
        settings.get("marker").ok_or(Error::Unsupported)?;
        findings(&request, &settings).map_err(Error::Failed)
    }
}

fn findings(request: &Request, settings: &Value) -> Result<Findings, String> {
    let store = Store::from_environment()?;
    let mut findings = Findings {
        endpoint: store.qdrant.endpoint.clone(),
        reports: Vec::new(),
        repair: None,
    };
    if request.project().is_none() {
        findings.reports = store
            .collections()?
            .iter()
            .map(|name| store.report(name))
            .collect::<Result<_, _>>()?;
        return Ok(findings);
    }
    let collection = store.collection(&project_id(
        settings["marker"].as_str().unwrap_or_default(),
    )?);
    if request.repair() {
        let stranded = settings["stranded"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        findings.repair = Some(store.repair(&collection, stranded)?);
    } else {
        findings.reports.push(store.report(&collection)?);
    }
    Ok(findings)
}

/// The project's id, found as SocratiCode finds it: from the variable, or else from the marker.
fn project_id(marker: &str) -> Result<String, &'static str> {
    let json: Value = serde_json::from_str(marker).unwrap_or_default();
    let variable = std::env::var(ID_VARIABLE).unwrap_or_default();
    let id = [
        variable.as_str(),
        json["projectId"].as_str().unwrap_or_default(),
    ]
    .map(str::trim)
    .into_iter()
    .find(|id| !id.is_empty());
    id.map(str::to_owned).ok_or(match marker.starts_with('\u{feff}') {
        true => "the marker file starts with a byte-order mark, so SocratiCode ignores it; save it without one",
        false => "the project has no marker file with a projectId; see `codeindex-sync claim`",
    })
}
