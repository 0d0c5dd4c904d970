//! Keeps a list of a project's TODO comments.

use std::collections::BTreeMap;
use std::error::Error;

use bindings::codeindex::sync::files::{ChangeKind, Content};
use bindings::codeindex::sync::log::{Level, log};
use bindings::codeindex::sync::queries::Query;
use bindings::codeindex::sync::tool_calls::{ToolAnswer, ToolCall, ToolHit};
use bindings::codeindex::sync::types::{self, Request};
use bindings::exports::codeindex::sync::indexer::{self, Failure, Manifest, Outcome};
use bindings::exports::codeindex::sync::search::{self, Answer, Hit};
use bindings::exports::codeindex::sync::tools;

mod bindings {
    wit_bindgen::generate!({ world: "plugin", generate_all });
}

const STORED_AS: &str = "todos.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
const LIST_SCHEMA: &str = r#"{
    "type": "object",
    "properties": {"folder": {"type": "string", "description": "Only in this folder."}},
    "additionalProperties": false
}"#;

/// Line numbers and lines, by path.
type Todos = BTreeMap<String, Vec<(u32, String)>>;

struct Plugin;
bindings::export!(Plugin with_types_in bindings);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("example-name", "0.1.0", "Lists TODO comments");
        manifest.need_checkout();
        manifest.need_data();
        let about = "Lists the project's TODO comments.";
        manifest.add_tool("list", about, LIST_SCHEMA, true);
    }

    fn index(request: Request) -> Outcome {
        match update(&request) {
            Ok(summary) => Outcome::Done(summary),
            Err(error) => Outcome::Failed(Failure {
                reason: error.to_string(),
                retry: false,
            }),
        }
    }
}

impl search::Guest for Plugin {
    fn search(request: Request, query: Query) -> Result<Answer, types::Error> {
        let todos = load(&request).map_err(|error| types::Error::Damaged(error.to_string()))?;
        let wanted = query.text();
        let mut hits = Vec::new();
        for (path, lines) in todos {
            let matching = lines.into_iter().filter(|(_, text)| text.contains(&wanted));
            hits.extend(matching.map(|(line, text)| Hit {
                path: Some(path.clone()),
                line: Some(line),
                score: None,
                text,
            }));
        }
        hits.truncate(query.limit() as usize);
        Ok(Answer::Hits(hits))
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), types::Error> {
        let todos = load(&request).map_err(|error| types::Error::Damaged(error.to_string()))?;
        // There is only one tool, and the host has checked the arguments against its schema.
        let arguments: serde_json::Value = call.arguments().parse().unwrap_or_default();
        let folder = arguments["folder"].as_str().unwrap_or_default();
        for (path, lines) in todos {
            if !std::path::Path::new(&path).starts_with(folder) {
                continue;
            }
            for (line, text) in lines {
                answer.add_hit(&ToolHit {
                    path: path.clone(),
                    line,
                    end_line: line,
                    text,
                    fields: "{}".into(),
                });
            }
        }
        Ok(())
    }
}

fn load(request: &Request) -> Result<Todos, Box<dyn Error>> {
    let stored = request.load(STORED_AS)?.unwrap_or(b"{}".into());
    Ok(serde_json::from_slice(&stored)?)
}

fn words(request: &Request) -> serde_json::Result<Vec<String>> {
    let settings: serde_json::Value = serde_json::from_str(&request.settings())?;
    match settings.get("words") {
        Some(words) => serde_json::from_value(words.clone()),
        None => Ok(vec!["TODO".into(), "FIXME".into()]),
    }
}

fn update(request: &Request) -> Result<String, Box<dyn Error>> {
    let words = words(request).map_err(|error| format!("the setting `words`: {error}"))?;
    let mut todos = Todos::new();
    if !request.start_over() {
        todos = load(request)?;
    }
    let checkout = request.checkout()?;
    let mut to_read = Vec::new();
    for change in checkout.changes() {
        // Whatever its kind, since an interrupted job may have applied it already.
        todos.remove(&change.path);
        if change.kind != ChangeKind::Deleted {
            to_read.push(change.path);
        }
    }
    let reader = checkout.read_text(&to_read, MAX_FILE_BYTES);
    let batches = std::iter::repeat_with(|| reader.next());
    for file in batches.take_while(|batch| !batch.is_empty()).flatten() {
        if let Content::Text(bytes) = file.content {
            let found = find(&String::from_utf8_lossy(&bytes), &words);
            todos.extend((!found.is_empty()).then_some((file.path, found)));
        }
    }
    request.store(STORED_AS, &serde_json::to_vec(&todos)?)?;
    let total: usize = todos.values().map(Vec::len).sum();
    let report = format!("read {} files; {total} TODOs in all", to_read.len());
    log(Level::Info, &report);
    Ok(format!("{total} TODOs"))
}

fn find(text: &str, words: &[String]) -> Vec<(u32, String)> {
    let lines = (1..).zip(text.lines());
    let marked = lines.filter(|(_, line)| words.iter().any(|word| line.contains(word)));
    marked.map(|(at, line)| (at, line.trim().into())).collect()
}
