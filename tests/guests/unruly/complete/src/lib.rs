//! The least that a plugin of the world `complete-provider` can do. Its index is the list of paths. It is
//! built only to be frozen, when a version of the WIT is released.

use codeindex::sync::queries::Query;
use codeindex::sync::tool_calls::{ToolAnswer, ToolCall};
use codeindex::sync::types::{Error, Request};
use exports::codeindex::sync::indexer::{self, Failure, Manifest, Outcome};
use exports::codeindex::sync::{health, inventory, removal, search, status, tools, verification};

wit_bindgen::generate!({ path: "../../../../wit", world: "complete-provider" });

const INDEX_FILE: &str = "paths";

struct Plugin;
export!(Plugin);

fn store_paths(request: &Request) -> Result<(), String> {
    let paths = request.checkout()?.paths();
    request.store(INDEX_FILE, paths.join("\0").as_bytes())
}

fn load_paths(request: &Request) -> Result<Vec<String>, Error> {
    let stored = request.load(INDEX_FILE).map_err(Error::Failed)?;
    let bytes = stored.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.split_terminator('\0').map(String::from).collect())
}

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("complete", "1.0.0", "Has every export");
        manifest.need_checkout();
        manifest.need_data();
        manifest.add_tool("count", "Counts the files", r#"{"type": "object"}"#, true);
    }

    fn index(request: Request) -> Outcome {
        match store_paths(&request) {
            Ok(()) => Outcome::Done("stored the paths".into()),
            Err(reason) => Outcome::Failed(Failure {
                reason,
                retry: false,
            }),
        }
    }
}

impl status::Guest for Plugin {
    fn status(request: Request) -> Result<status::IndexStatus, Error> {
        Ok(status::IndexStatus {
            indexed: true,
            incomplete: false,
            files: Some(load_paths(&request)?.len() as u64),
            chunks: None,
            notes: Vec::new(),
        })
    }
}

impl inventory::Guest for Plugin {
    fn projects(_request: Request) -> Result<Vec<inventory::IndexedProject>, Error> {
        Ok(vec![inventory::IndexedProject {
            path: "/srv/example".into(),
            collection: None,
            files: None,
            last_indexed_at: None,
            bytes: None,
            incomplete: false,
        }])
    }
}

impl removal::Guest for Plugin {
    fn remove(request: Request) -> Result<(), Error> {
        request.store(INDEX_FILE, b"").map_err(Error::Failed)
    }
}

impl health::Guest for Plugin {
    fn check(_request: Request) -> Result<String, Error> {
        Ok("needs no backend".into())
    }
}

impl search::Guest for Plugin {
    fn search(request: Request, _query: Query) -> Result<search::Answer, Error> {
        Ok(search::Answer::Candidates(load_paths(&request)?))
    }
}

impl verification::Guest for Plugin {
    fn verify(request: Request) -> Result<verification::Findings, Error> {
        let count = load_paths(&request)?.len() as u64;
        let report = verification::Report {
            collection: INDEX_FILE.into(),
            project_path: None,
            claimed: count,
            present: count,
            stranded: Vec::new(),
            blank: Vec::new(),
            orphaned: Vec::new(),
            details: "{}".into(),
        };
        Ok(verification::Findings {
            endpoint: "the list of paths".into(),
            reports: vec![report],
            repair: None,
        })
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, _call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        answer.add_text(&format!("{} paths", load_paths(&request)?.len()));
        Ok(())
    }
}
