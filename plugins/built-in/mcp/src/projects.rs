//! Parses the reply in which a server lists the projects that it has indexed. The setting
//! `tools.list` names the server's tool that gives this reply.
//!
//! The reply is either JSON with the field names that servers usually use, or text in which each
//! project's path is on a line of its own, followed by indented `Key: value` lines.

use std::collections::HashSet;

use serde_json::Value;

use crate::inventory::IndexedProject;
use crate::reply::{Reply, first_field, non_empty_string};
use crate::text;

/// The JSON pointers at which servers usually put the list of projects. `""` is the whole reply.
const USUAL_LIST_POINTERS: &[&str] = &["/repos", "/repositories", "/projects", "/indexes", ""];
const USUAL_PATH_KEYS: &[&str] = &["source_root", "path", "projectPath", "root"];
const USUAL_COLLECTION_KEYS: &[&str] = &["collection", "repo"];
const USUAL_FILE_COUNT_KEYS: &[&str] = &["files", "file_count"];
const USUAL_INDEXED_AT_KEYS: &[&str] = &["lastIndexedAt", "indexed_at"];

/// Returns the projects that `reply` lists, or `None` if the reply is not a list of projects.
pub fn parse_projects(reply: &Reply) -> Option<Vec<IndexedProject>> {
    if let Some(records) = reply.first_list(USUAL_LIST_POINTERS) {
        return Some(records.iter().filter_map(parse_json_project).collect());
    }

    let projects = parse_text_listing(&reply.text);
    // A reply that cannot be parsed must not be mistaken for an empty list.
    if projects.is_empty() && !text::says_list_is_empty(&reply.text) {
        return None;
    }
    Some(projects)
}

/// Parses an item of a JSON list, which is an object or just a path. Returns `None` if the item has
/// no path.
fn parse_json_project(record: &Value) -> Option<IndexedProject> {
    let path = if record.is_string() {
        non_empty_string(record)?
    } else {
        first_field(record, USUAL_PATH_KEYS, non_empty_string)?
    };
    let file_count = first_field(record, USUAL_FILE_COUNT_KEYS, Value::as_u64);

    Some(IndexedProject {
        path,
        collection: first_field(record, USUAL_COLLECTION_KEYS, non_empty_string),
        files: file_count.map(|count| count.to_string()),
        last_indexed_at: first_field(record, USUAL_INDEXED_AT_KEYS, non_empty_string),
        bytes: record["bytes"].as_u64(),
        incomplete: record["incomplete"].as_bool().unwrap_or(false),
    })
}

/// Parses a list in text. If a path is listed twice, only its first entry counts.
fn parse_text_listing(listing: &str) -> Vec<IndexedProject> {
    let mut projects: Vec<IndexedProject> = Vec::new();
    let mut seen_paths = HashSet::new();
    // Whether an indented line at this point describes the last of the `projects`.
    let mut is_in_project = false;

    for line in listing.lines() {
        let after_bullet = line.trim().strip_prefix(['-', '*', '•']);
        let content = after_bullet.unwrap_or(line).trim();
        let is_indented = line.starts_with(char::is_whitespace);

        let is_path = content.starts_with('/');
        if is_path {
            let is_new_path = seen_paths.insert(content);
            if is_new_path {
                projects.push(project_without_details(content));
            }
            // The details under a repeated path are skipped.
            is_in_project = is_new_path;
        } else if after_bullet.is_some() {
            // A list item that is not a path ends the previous project's details.
            is_in_project = false;
        } else if is_in_project
            && is_indented
            && let Some((key, value)) = content.split_once(':')
            && let Some(project) = projects.last_mut()
        {
            set_detail(project, key.trim(), value.trim());
        }
    }
    projects
}

fn project_without_details(path: &str) -> IndexedProject {
    IndexedProject {
        path: path.into(),
        collection: None,
        files: None,
        last_indexed_at: None,
        bytes: None,
        incomplete: false,
    }
}

/// Applies one `Key: value` line to `project`. An unknown key is ignored.
fn set_detail(project: &mut IndexedProject, key: &str, value: &str) {
    match key.to_lowercase().as_str() {
        "collection" => project.collection = Some(value.into()),
        "last indexed" | "indexed at" | "updated" => project.last_indexed_at = Some(value.into()),
        "files" => {
            project.files = leading_file_count(value);
            project.incomplete = text::contains(value, "incomplete");
        }
        _ => {}
    }
}

/// Returns the count that `value` starts with, such as `1,204` or `1,204/1,530`, if there is one.
fn leading_file_count(value: &str) -> Option<String> {
    let count: String = value
        .chars()
        .take_while(|character| matches!(character, '0'..='9' | ',' | '/'))
        .collect();
    if count.is_empty() { None } else { Some(count) }
}
