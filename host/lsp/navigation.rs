//! The requests whose answer is a list of places: definition, implementation and references.

use anyhow::Result;
use serde_json::Value;

use super::request::{self, Cursor, RequestContext};
use crate::ops::question::Question;

/// The question for the definition of the name at a cursor.
pub const DEFINITION: Question = Question::Definition {
    name: "",
    with_body: false,
    wants_implementations: false,
};

pub fn definition(context: &mut RequestContext, params: Value) -> Result<Value> {
    list_locations(context, DEFINITION, &params)
}

pub fn implementation(context: &mut RequestContext, params: Value) -> Result<Value> {
    let question = Question::Definition {
        name: "",
        with_body: false,
        wants_implementations: true,
    };
    list_locations(context, question, &params)
}

pub fn references(context: &mut RequestContext, params: Value) -> Result<Value> {
    let question = Question::References {
        name: "",
        globs: &[],
        files_only: false,
        with_declarations: params["context"]["includeDeclaration"] == true,
        by_name: false,
    };
    list_locations(context, question, &params)
}

fn list_locations(
    context: &mut RequestContext,
    question: Question,
    params: &Value,
) -> Result<Value> {
    let cursor: Cursor = request::parse_params(params)?;
    let answer = context.ask_at_cursor(question, &cursor)?;
    let mut locations = Vec::new();
    for hit in &answer.hits {
        locations.push(context.location_of(&answer.place_of(hit))?);
    }
    context.show_caveats(&answer);
    Ok(locations.into())
}
