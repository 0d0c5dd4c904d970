//! Parses a server's list of projects: a path on a line, then indented `Key: value` lines.

use std::collections::HashSet;

use crate::inventory::IndexedProject;
use crate::text;

pub fn parse(listing: &str) -> Vec<IndexedProject> {
    let mut projects: Vec<IndexedProject> = Vec::new();
    let mut seen = HashSet::new();
    let mut in_record = false;
    for line in listing.lines() {
        let bulleted = line.trim().strip_prefix(['-', '*', '•']);
        let content = bulleted.unwrap_or(line).trim();
        if content.starts_with('/') {
            in_record = seen.insert(content);
            if in_record {
                projects.push(IndexedProject {
                    path: content.into(),
                    collection: None,
                    files: None,
                    last_indexed_at: None,
                    bytes: None,
                    incomplete: false,
                });
            }
        } else if bulleted.is_some() {
            in_record = false;
        } else if in_record
            && line.starts_with(char::is_whitespace)
            && let Some((key, value)) = content.split_once(':')
            && let Some(project) = projects.last_mut()
        {
            fill(project, &key.trim().to_lowercase(), value.trim());
        }
    }
    projects
}

fn fill(project: &mut IndexedProject, key: &str, value: &str) {
    match key {
        "collection" => project.collection = Some(value.into()),
        "last indexed" | "indexed at" | "updated" => project.last_indexed_at = Some(value.into()),
        "files" => {
            let count = value
                .split(|c: char| !c.is_ascii_digit() && c != ',' && c != '/')
                .next();
            project.files = count.filter(|count| !count.is_empty()).map(str::to_owned);
            project.incomplete = text::has(value, "incomplete");
        }
        _ => {}
    }
}
