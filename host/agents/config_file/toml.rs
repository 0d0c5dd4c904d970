//! Reads and edits Codex's config, which is in TOML.
//!
//! Writing a parsed document back may reorder dotted keys, and gives the comments above a table to that table.
//! So our table is added and removed as text, and a document is written back only where that is not possible.

use std::ops::Range;

use anyhow::{Result, anyhow};
use serde_json::Value;
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, Table};

use crate::agents::Agent;
use crate::agents::server_command::ServerCommand;
use crate::program;

fn parse(text: &str) -> Result<Document<&str>> {
    Document::parse(text).map_err(|error| {
        // The error's own text quotes the line, which may hold a secret.
        let offset = error.span().map_or(0, |span| span.start.min(text.len()));
        let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1;
        anyhow!("{} on line {line}", error.message())
    })
}

/// Returns the value of a top-level key, with only its tables, lists, booleans and strings.
pub fn read_key(text: &str, key: &str) -> Result<Option<Value>> {
    Ok(parse(text)?.get(key).map(to_json))
}

fn to_json(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return table
            .iter()
            .map(|(key, item)| (key, to_json(item)))
            .collect();
    }
    if let Some(list) = item.as_array() {
        return list.iter().map(|value| value.as_str()).collect();
    }
    if let Some(flag) = item.as_bool() {
        return flag.into();
    }
    item.as_str().into()
}

pub fn set_entry(text: &str, command: &ServerCommand) -> Result<String> {
    let document = parse(text)?;
    let servers_key = Agent::Codex.servers_key();
    let can_append = match document.get(servers_key) {
        Some(servers) => servers.is_table() && servers.get(program::NAME).is_none(),
        None => true,
    };
    if can_append {
        let mut addition = command.to_config_text(Agent::Codex) + "\n";
        if !text.is_empty() {
            addition.insert(0, '\n');
        }
        return Ok(text.to_owned() + &with_line_endings_of(text, &addition));
    }

    let mut document = document.into_mut();
    let entry = &mut document[servers_key][program::NAME];
    entry["command"] = toml_edit::value(&command.program);
    entry["args"] = toml_edit::value(Array::from_iter(&command.args));
    if let Some(table) = entry.as_table_like_mut() {
        table.remove("env");
    }
    if !command.env.is_empty() {
        entry["env"] = toml_edit::value(InlineTable::from_iter(&command.env));
    }
    Ok(write_back(text, &document))
}

pub fn remove_entry(text: &str) -> Result<String> {
    let document = parse(text)?;
    let servers_key = Agent::Codex.servers_key();
    let entry = document
        .get(servers_key)
        .and_then(|servers| servers.get(program::NAME));
    if let Some(Item::Table(table)) = entry
        && !table.is_dotted()
    {
        let mut spans = Vec::new();
        collect_spans(table, &mut spans);
        spans.sort_by_key(|span| span.start);

        let mut new_text = text.to_owned();
        for span in spans.into_iter().rev() {
            new_text.replace_range(with_whole_lines(&new_text, span), "");
        }
        return Ok(new_text);
    }

    let mut document = document.into_mut();
    if let Some(servers) = document[servers_key].as_table_like_mut() {
        servers.remove(program::NAME);
    }
    Ok(write_back(text, &document))
}

/// Collects the span of each table at or under `table` that has a `[header]`, from there to its last value.
fn collect_spans(table: &Table, spans: &mut Vec<Range<usize>>) {
    if !table.is_implicit()
        && !table.is_dotted()
        && let Some(mut span) = table.span()
    {
        for (_keys, value) in table.get_values() {
            span.end = span.end.max(value.span().map_or(0, |span| span.end));
        }
        spans.push(span);
    }
    for (_key, item) in table {
        if let Item::Table(inner) = item {
            collect_spans(inner, spans);
        }
    }
}

/// Widens `span` to the end of its last line, and to a blank line before it.
fn with_whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let before = &text[..span.start];
    let mut start = span.start;
    for blank_line in ["\n", "\r\n"] {
        if let Some(rest) = before.strip_suffix(blank_line)
            && rest.ends_with('\n')
        {
            start = rest.len();
        }
    }
    match text[span.end..].find('\n') {
        Some(distance) => start..span.end + distance + 1,
        None => start..text.len(),
    }
}

fn write_back(old_text: &str, document: &DocumentMut) -> String {
    with_line_endings_of(old_text, &document.to_string().replace("\r\n", "\n"))
}

fn with_line_endings_of(old_text: &str, new_text: &str) -> String {
    if old_text.contains("\r\n") {
        return new_text.replace('\n', "\r\n");
    }
    new_text.into()
}
