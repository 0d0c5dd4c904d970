//! Reads projects from replies in JSON, by the names that servers usually give their fields.

use serde_json::Value;

use crate::Reply;
use crate::inventory::IndexedProject;

pub fn list<'a>(reply: &'a Reply, pointers: &[&str]) -> Option<&'a Vec<Value>> {
    pointers
        .iter()
        .find_map(|pointer| reply.field(pointer)?.as_array())
}

pub fn first<'a, T>(
    record: &'a Value,
    keys: &[&str],
    read: impl Fn(&'a Value) -> Option<T>,
) -> Option<T> {
    keys.iter().find_map(|key| read(&record[key]))
}

pub fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(Into::into)
}

pub fn projects(reply: &Reply) -> Option<Vec<IndexedProject>> {
    let project = |record: &Value| {
        Some(IndexedProject {
            path: first(
                record,
                &["source_root", "path", "projectPath", "root"],
                text,
            )
            .or(text(record))?,
            collection: first(record, &["collection", "repo"], text),
            files: first(record, &["files", "file_count"], Value::as_u64)
                .map(|count| count.to_string()),
            last_indexed_at: first(record, &["lastIndexedAt", "indexed_at"], text),
            bytes: record["bytes"].as_u64(),
            incomplete: record["incomplete"] == true,
        })
    };
    Some(
        list(
            reply,
            &["/repos", "/repositories", "/projects", "/indexes", ""],
        )?
        .iter()
        .filter_map(project)
        .collect(),
    )
}
