//! The requests of the call hierarchy. An *item* is one function in it. An item is asked about by the place of
//! its name, so nothing is kept between requests.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{self, Answer, Cursor, NamePlace, RequestContext};
use super::text::Range;
use super::{navigation, symbols};
use crate::ops::question::Question;
use crate::sandbox::ToolHit;

pub fn prepare(context: &mut RequestContext, params: Value) -> Result<Value> {
    let cursor: Cursor = request::parse_params(&params)?;
    let mut answer = context.ask_at_cursor(navigation::DEFINITION, &cursor)?;
    // A local variable or a module has no kind, and no calls.
    answer.hits.retain(|hit| hit.fields.contains_key("kind"));
    let has_body = |hit: &ToolHit| hit.fields.get("declaration") != Some(&Value::Bool(true));
    if answer.hits.iter().any(has_body) {
        answer.hits.retain(has_body);
    }

    let mut items = Vec::new();
    for hit in &answer.hits {
        let mut item = symbols::describe_symbol(context, &answer, hit)?;
        let file = answer.place_of(hit).file;
        item["uri"] = context.documents.uri_for(&file).into();
        items.push(item);
    }
    context.show_caveats(&answer);
    Ok(items.into())
}

#[derive(Deserialize)]
struct CallsParams {
    item: Item,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    uri: String,
    selection_range: Range,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Incoming,
    Outgoing,
}

pub fn incoming_calls(context: &mut RequestContext, params: Value) -> Result<Value> {
    list_calls(context, &params, Direction::Incoming)
}

pub fn outgoing_calls(context: &mut RequestContext, params: Value) -> Result<Value> {
    list_calls(context, &params, Direction::Outgoing)
}

fn list_calls(context: &mut RequestContext, params: &Value, direction: Direction) -> Result<Value> {
    let CallsParams { item } = request::parse_params(params)?;
    // The item for a file's top level has no name to ask about.
    if item.selection_range.start == item.selection_range.end {
        return Ok(json!([]));
    }
    let (question_direction, item_key) = match direction {
        Direction::Incoming => ("callers", "from"),
        Direction::Outgoing => ("callees", "to"),
    };
    let question = Question::Calls {
        name: "",
        direction: question_direction,
        depth: 1,
    };
    let mut answer = context.ask_at(question, &item.uri, item.selection_range.start)?;
    // Depth 0 is the item itself.
    answer
        .hits
        .retain(|hit| request::number_field(hit, "depth") > 0);

    // The protocol has one entry for each function, with the places of all its calls. Resolved calls come
    // first, so a caller is marked as a match by name only if all its calls are.
    let mut groups: Vec<(Function, Vec<Range>)> = Vec::new();
    let mut group_positions = HashMap::new();
    for hit in &answer.hits {
        let function = Function::at_other_end(&answer, hit, direction);
        let position = *group_positions
            .entry(function.place.clone())
            .or_insert(groups.len());
        if position == groups.len() {
            groups.push((function, Vec::new()));
        }
        let call_range = context.range_of(&answer.place_of(hit))?;
        groups[position].1.push(call_range);
    }

    let mut calls = Vec::new();
    for (function, ranges) in groups {
        calls.push(json!({item_key: function.to_item(context)?, "fromRanges": ranges}));
    }
    context.show_caveats(&answer);
    Ok(calls.into())
}

/// A caller or a callee.
struct Function {
    title: String,
    kind: &'static str,
    place: NamePlace,
    is_match_by_name: bool,
}

impl Function {
    /// Returns the caller of an incoming call, or the callee of an outgoing one.
    fn at_other_end(answer: &Answer, call: &ToolHit, direction: Direction) -> Self {
        // This is right for a callee that is known only by name: its item is the call itself.
        let mut function = Self {
            title: call.text_field("name").into(),
            kind: "function",
            place: answer.place_of(call),
            is_match_by_name: request::is_match_by_name(call),
        };

        if let Some(known) = call.fields.get("function") {
            let full_name = known["name"].as_str().unwrap_or_default();
            let own_name = full_name.rsplit('.').next().unwrap_or_default();
            function.title = full_name.into();
            function.place = NamePlace {
                file: answer.root.join(known["path"].as_str().unwrap_or_default()),
                line: known["line"].as_u64().unwrap_or_default() as usize,
                column: known["column"].as_u64().unwrap_or_default() as usize,
                name: own_name.into(),
            };
        } else if direction == Direction::Incoming {
            // The call is at the top level of its file.
            function.title = call.path.clone();
            function.kind = "file";
            function.place.line = 1;
            function.place.column = 1;
            function.place.name = String::new();
        }
        function
    }

    fn to_item(&self, context: &mut RequestContext) -> Result<Value> {
        let range = context.range_of(&self.place)?;
        let mut item = json!({
            "name": self.title,
            "kind": symbols::symbol_kind(self.kind),
            "uri": context.documents.uri_for(&self.place.file),
            "range": range,
            "selectionRange": range,
        });
        if self.is_match_by_name {
            item["detail"] = "matched only by name".into();
        }
        Ok(item)
    }
}
