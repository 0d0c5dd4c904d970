use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::answers::Printer;
use super::context::app_for_questions;
use super::{exit_code, ui};
use crate::error::{problem, shell_quote};
use crate::ops::call::{self, Request};
use crate::ops::question::Collector;
use crate::ops::{Folder, tools};
use crate::sandbox::{Arguments, Tool};

/// Run a provider's tool in this project
#[derive(clap::Args)]
pub struct Args {
    provider: String,

    /// One that `tools` lists
    tool: String,

    /// A value is JSON, unless the tool takes text there. Repeat a key for a list
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,

    /// Print a line of JSON for each part of the answer
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (app, folder) = (app_for_questions()?, Folder::at(".".as_ref())?);
    let entry = app.config.require_provider(&args.provider)?;
    let tool = tools::find(&app, entry, &folder, &args.tool)?;
    let request = Request {
        provider: &args.provider,
        tool: &tool,
        arguments: parse(&tool, &args.arguments)?,
        paths: &[],
    };
    let mut answer = call::run(&app, &folder, request)?;
    let is_success = !answer.is_empty() || !tool.is_read_only;
    let (project, mut printer) = (
        call::target(&app, entry, &folder)?.project,
        Printer::new(args.json)?,
    );
    let rest = answer
        .describe_truncation(|cursor| format!("add {}", shell_quote(format!("cursor={cursor}"))));
    for text in &answer.texts {
        if args.json {
            printer.json("text", json!({"text": text}))?;
        } else {
            printer.text(text)?;
        }
    }
    if args.json {
        if let Some(value) = answer.json.or(answer.structured) {
            printer.json("json", value)?;
        }
    } else if let Some(value) = answer.json {
        printer.text(&format!("{value:#}"))?;
    }
    printer.add(&project, answer.hits)?;
    if args.json && rest.is_some() {
        printer.json(
            "more",
            ui::without_nulls(json!({"total": answer.total, "cursor": answer.cursor})),
        )?;
    }
    answer.notes.extend(rest);
    printer.finish(&answer.gaps, &answer.notes)?;
    Ok(exit_code(is_success))
}

fn parse(tool: &Tool, words: &[String]) -> Result<Arguments> {
    let mut arguments = Arguments::new();
    for word in words {
        let unpaired = || {
            problem(
                format!("\"{word}\" is not KEY=VALUE"),
                format!("{} takes {}", tool.name, tool.usage()),
            )
        };
        let (key, text) = word.split_once('=').ok_or_else(unpaired)?;
        let schema = tool.property(key).unwrap_or(&Value::Null);
        match (value_of(schema, text), arguments.get_mut(key)) {
            (Value::Array(items), Some(Value::Array(earlier))) => earlier.extend(items),
            (_, Some(_)) => return Err(problem(format!("{key} is given twice"), "give it once")),
            (value, None) => drop(arguments.insert(key.into(), value)),
        }
    }
    Ok(arguments)
}

/// Reads a value as the type that its schema asks for, so that `name=404` is text and `limit=404` a number.
fn value_of(schema: &Value, text: &str) -> Value {
    let allows = |wanted: &str| {
        let alternatives = ["anyOf", "oneOf"]
            .into_iter()
            .filter_map(|key| schema[key].as_array())
            .flatten();
        let mut types = alternatives.chain([schema]).map(|schema| &schema["type"]);
        types.any(|kind| {
            kind == wanted
                || kind
                    .as_array()
                    .is_some_and(|kinds| kinds.contains(&wanted.into()))
        })
    };
    match serde_json::from_str(text) {
        Ok(list @ Value::Array(_)) if allows("array") => list,
        _ if allows("string")
            || schema["enum"]
                .as_array()
                .is_some_and(|choices| choices.contains(&text.into())) =>
        {
            text.into()
        }
        _ if allows("array") => json!([value_of(&schema["items"], text)]),
        parsed => parsed.unwrap_or(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_takes_the_type_of_its_schema() {
        let texts = json!({"type": "array", "items": {"type": "string"}});
        for (schema, text, expected) in [
            (json!({"type": "string"}), "404", json!("404")),
            (json!({"type": ["null", "string"]}), "true", json!("true")),
            (
                json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
                "1",
                json!("1"),
            ),
            (json!({"enum": ["1", "2"]}), "1", json!("1")),
            (json!({"type": "integer"}), "404", json!(404)),
            (json!({"type": "integer"}), "many", json!("many")),
            (texts.clone(), "1", json!(["1"])),
            (texts, r#"["a","b"]"#, json!(["a", "b"])),
            (Value::Null, r#"{"a":1}"#, json!({"a": 1})),
        ] {
            assert_eq!(value_of(&schema, text), expected, "{schema}");
        }
    }
}
