//! Reads hits and projects from replies in JSON, by the names that servers usually give them.

use serde_json::Value;

use crate::Reply;
use crate::inventory::IndexedProject;
use crate::search::Hit;

fn list<'a>(reply: &'a Reply, pointers: &[&str]) -> Option<&'a Vec<Value>> {
    pointers.iter().find_map(|pointer| reply.field(pointer)?.as_array())
}

fn first<'a, T>(record: &'a Value, keys: &[&str], read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
    keys.iter().find_map(|key| read(&record[key]))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(Into::into)
}

/// The hits in a reply. A reply that holds no JSON list of them becomes one hit, shown as it is.
pub fn hits(reply: &Reply) -> Vec<Hit> {
    let hit = |record: &Value| Hit {
        path: first(record, &["file", "file_path", "filePath", "path"], text),
        line: first(record, &["line", "line_start", "start_line", "startLine"], |line| line.as_u64()?.try_into().ok()),
        score: record["score"].as_f64(),
        text: first(record, &["text", "content", "signature", "name"], text)
            .or(text(record))
            .unwrap_or(record.to_string()),
    };
    match list(reply, &["/results", "/hits", "/matches", ""]) {
        Some(records) => records.iter().map(hit).collect(),
        None => Vec::from_iter(Some(reply.text.trim()).filter(|text| !text.is_empty()).map(|text| hit(&text.into()))),
    }
}

pub fn projects(reply: &Reply) -> Option<Vec<IndexedProject>> {
    let project = |record: &Value| {
        Some(IndexedProject {
            path: first(record, &["source_root", "path", "projectPath", "root"], text).or(text(record))?,
            collection: first(record, &["collection", "repo"], text),
            files: first(record, &["files", "file_count"], Value::as_u64).map(|count| count.to_string()),
            last_indexed_at: first(record, &["lastIndexedAt", "indexed_at"], text),
            bytes: record["bytes"].as_u64(),
            incomplete: record["incomplete"] == true,
        })
    };
    Some(list(reply, &["/repos", "/repositories", "/projects", "/indexes", ""])?.iter().filter_map(project).collect())
}
