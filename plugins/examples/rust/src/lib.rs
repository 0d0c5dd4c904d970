//! Keeps a list of a project's TODO comments.
//!
//! The whole list is one JSON file, which suits a small index. For a large one, see `guest::job`.

use std::collections::BTreeMap;
use std::path::Path;

use guest::exports::{indexer, search, tools};
use guest::host::tool_calls::ToolHit;
use guest::{
    Content, Error, Level, Manifest, Outcome, PluginError, Query, Request, ToolAnswer, ToolCall,
    files, log,
};
use serde_json::Value;

/// The name of the file, in the plugin's data folder, that holds the list.
const STORED_AS: &str = "todos.json";
const MAX_FILE_BYTES: u64 = 1 << 20;
const LIST_SCHEMA: &str = r#"{
    "type": "object",
    "properties": {"folder": {"type": "string", "description": "Only in this folder."}},
    "additionalProperties": false
}"#;

/// Each file's TODO comments, as pairs of a line number and that line.
type Todos = BTreeMap<String, Vec<(u32, String)>>;

struct Plugin;
// Name any other optional interface of provider.wit here, and implement its `Guest` trait.
guest::export!(Plugin: indexer, search, tools);

impl indexer::Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("example-name", "0.1.0", "Lists TODO comments");
        // Ask to read the project's files, and for a data folder to store the list in.
        manifest.need_checkout();
        manifest.need_data();

        let description = "Lists the project's TODO comments.";
        let is_read_only = true;
        manifest.add_tool("list", description, LIST_SCHEMA, is_read_only);
    }

    fn index(request: Request) -> Outcome {
        Outcome::from(update(&request))
    }
}

impl search::Guest for Plugin {
    fn search(request: Request, query: Query) -> Result<search::Answer, Error> {
        let query_text = query.text();
        let mut hits = Vec::new();
        for (path, lines) in load(&request)? {
            for (line, text) in lines {
                if text.contains(&query_text) {
                    hits.push(search::Hit {
                        path: Some(path.clone()),
                        line: Some(line),
                        score: None,
                        text,
                    });
                }
            }
        }
        hits.truncate(query.limit() as usize);
        Ok(search::Answer::Hits(hits))
    }
}

impl tools::Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        // There is only one tool, so `call.name()` needs no check. The host has already checked the
        // arguments against `LIST_SCHEMA`.
        let arguments: Value = guest::parse_arguments(&call)?;
        // Without the argument, `folder` is empty, and every path starts with the empty path.
        let folder = arguments["folder"].as_str().unwrap_or_default();
        for (path, lines) in load(&request)? {
            if !Path::new(&path).starts_with(folder) {
                continue;
            }
            for (line, text) in lines {
                answer.add_hit(&ToolHit {
                    path: path.clone(),
                    line,
                    end_line: line,
                    text,
                    // A JSON object of further facts, of which this tool has none.
                    fields: "{}".into(),
                });
            }
        }
        Ok(())
    }
}

/// Updates the stored TODOs of the files that have changed, and returns a one-line summary.
fn update(request: &Request) -> Result<String, PluginError> {
    let words = words_setting(request)
        .map_err(|error| PluginError::Refused(format!("the setting `words`: {error}")))?;
    // When the host asks for a rebuild, it lists every file as changed.
    let mut todos = if request.start_over() {
        Todos::new()
    } else {
        load(request)?
    };

    let checkout = files::checkout(request)?;
    let changes = checkout.changes();
    // Remove the old entry of every changed file. Even an added file may have an entry, if an
    // earlier job was interrupted.
    for change in &changes {
        todos.remove(&change.path);
    }
    let paths = files::existing_paths(&changes);
    for file in files::read_all(&checkout, &paths, MAX_FILE_BYTES) {
        let Content::Text(bytes) = file.content else {
            // The file is binary, too large or unreadable.
            continue;
        };
        let lines = find_todos(&String::from_utf8_lossy(&bytes), &words);
        if !lines.is_empty() {
            todos.insert(file.path, lines);
        }
    }

    let json = serde_json::json!(todos).to_string();
    request
        .store(STORED_AS, json.as_bytes())
        .map_err(PluginError::Io)?;
    let total: usize = todos.values().map(Vec::len).sum();
    let report = format!("read {} files; {total} TODOs in all", paths.len());
    log(Level::Info, &report);
    Ok(format!("{total} TODOs"))
}

/// Returns the stored TODOs, or an empty list if none have been stored yet. If the file cannot be
/// read or parsed, the error is `Damaged`, which means that the index must be rebuilt.
fn load(request: &Request) -> Result<Todos, PluginError> {
    let Some(json) = request.load(STORED_AS).map_err(PluginError::Damaged)? else {
        return Ok(Todos::new());
    };
    serde_json::from_slice(&json).map_err(|error| PluginError::Damaged(error.to_string()))
}

/// Returns the words that mark a TODO comment.
fn words_setting(request: &Request) -> serde_json::Result<Vec<String>> {
    let settings: Value = serde_json::from_str(&request.settings())?;
    match settings.get("words") {
        Some(words) => serde_json::from_value(words.clone()),
        None => Ok(vec!["TODO".into(), "FIXME".into()]),
    }
}

fn find_todos(text: &str, words: &[String]) -> Vec<(u32, String)> {
    let mut todos = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if words.iter().any(|word| line.contains(word)) {
            todos.push((index as u32 + 1, line.trim().into()));
        }
    }
    todos
}
