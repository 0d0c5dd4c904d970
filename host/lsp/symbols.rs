//! The requests for the symbols of a document, and for those of the workspace that fit a query.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::documents::{self, Document};
use super::request::{self, Answer, RequestContext};
use super::text::Range;
use crate::ops::question::Question;
use crate::sandbox::ToolHit;

const MAX_WORKSPACE_SYMBOLS: u64 = 1000;

/// Returns the protocol's `SymbolKind` for one of our kinds.
pub fn symbol_kind(kind: &str) -> u8 {
    match kind {
        "file" => 1,
        "module" => 2,
        "namespace" => 3,
        "class" | "type" | "component" => 5,
        "method" => 6,
        "property" => 7,
        "field" => 8,
        "constructor" => 9,
        "enum" => 10,
        "interface" | "trait" => 11,
        "function" | "macro" => 12,
        "constant" => 14,
        "object" | "impl" | "extension" => 19,
        "variant" => 22,
        "struct" | "union" => 23,
        // A variable, or an alias.
        _ => 13,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DocumentSymbolParams {
    text_document: Document,
}

pub fn document_symbols(context: &mut RequestContext, params: Value) -> Result<Value> {
    let params: DocumentSymbolParams = request::parse_params(&params)?;
    let uri = params.text_document.uri;
    let Some(file) = documents::real_path(&uri) else {
        return Ok(Value::Null);
    };
    let all_hits = None;
    let answer = match context.ask_about_paths(Question::Outline, vec![file], all_hits) {
        Ok(answer) => answer,
        Err(failure) => {
            context.show_failure_once(&failure);
            return Ok(Value::Null);
        }
    };
    context.show_caveats_once(&answer, &uri);

    if !context.client.takes_nested_symbols {
        return flat_symbols(context, &answer);
    }
    let mut remaining_hits = answer.hits.as_slice();
    let top_level = 0;
    let symbols = nested_symbols(context, &answer, &mut remaining_hits, top_level)?;
    Ok(symbols.into())
}

/// Takes the hits at `depth` or deeper from the front of `hits`, in which a symbol is followed by those inside it.
fn nested_symbols(
    context: &mut RequestContext,
    answer: &Answer,
    hits: &mut &[ToolHit],
    depth: usize,
) -> Result<Vec<Value>> {
    // Editors limit the nesting of JSON, and the recursion here needs a limit too.
    const MAX_DEPTH: usize = 32;

    let mut symbols = Vec::new();
    while let Some((hit, rest)) = hits.split_first() {
        let own_depth = request::number_field(hit, "depth").min(MAX_DEPTH);
        if own_depth < depth {
            break;
        }
        *hits = rest;
        let mut symbol = describe_symbol(context, answer, hit)?;
        symbol["children"] = nested_symbols(context, answer, hits, own_depth + 1)?.into();
        symbols.push(symbol);
    }
    Ok(symbols)
}

/// Returns the fields that the protocol's `DocumentSymbol` and `CallHierarchyItem` share.
pub fn describe_symbol(
    context: &mut RequestContext,
    answer: &Answer,
    hit: &ToolHit,
) -> Result<Value> {
    let place = answer.place_of(hit);
    let number = |name| request::number_field(hit, name);
    let text = context.text_of(&place.file)?;
    let name_range = context.range_of(&place)?;
    let start = text.position_at(number("startLine"), number("startColumn"));
    let end = text.position_at(hit.end_line as usize, number("endColumn"));
    // An editor rejects a symbol whose range lacks its name, and a plugin may give any extent.
    let range = Range {
        start: start.min(name_range.start),
        end: end.max(name_range.end),
    };
    Ok(json!({
        "name": place.name,
        "kind": symbol_kind(hit.text_field("kind")),
        "detail": hit.text_field("signature"),
        "range": range,
        "selectionRange": name_range,
    }))
}

#[derive(Deserialize)]
struct WorkspaceSymbolParams {
    query: String,
}

pub fn workspace_symbols(context: &mut RequestContext, params: Value) -> Result<Value> {
    let params: WorkspaceSymbolParams = request::parse_params(&params)?;
    let folders = context.documents.folders();
    if folders.is_empty() {
        return Ok(json!([]));
    }
    let question = Question::FuzzyDefinition(&params.query);
    let answer = context.ask_about_paths(question, folders, Some(MAX_WORKSPACE_SYMBOLS))?;
    context.show_caveats_once(&answer, "workspace");
    flat_symbols(context, &answer)
}

/// Returns a list of the protocol's `SymbolInformation`.
fn flat_symbols(context: &mut RequestContext, answer: &Answer) -> Result<Value> {
    let mut symbols = Vec::new();
    for hit in &answer.hits {
        let mut symbol = json!({
            "name": hit.text_field("name"),
            "kind": symbol_kind(hit.text_field("kind")),
            "location": context.location_of(&answer.place_of(hit))?,
        });
        if let Some(container) = hit.fields.get("container") {
            symbol["containerName"] = container.clone();
        }
        symbols.push(symbol);
    }
    Ok(symbols.into())
}
