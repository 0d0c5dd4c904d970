//! The `call` command, which turns `KEY=VALUE` arguments into JSON and runs a provider's tool.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::answers::AnswerPrinter;
use super::context::{area_of, open_app_for_questions};
use super::{exit_code, ui};
use crate::error::{problem, shell_quote};
use crate::ops::call::{self, CallRequest};
use crate::ops::question::HitCollector;
use crate::ops::tools;
use crate::sandbox::{Arguments, Tool, ToolAnswer};

/// Run a provider's tool in this project
#[derive(clap::Args)]
pub struct Args {
    provider: String,

    /// A tool that `tools` lists
    tool: String,

    /// A value is JSON, unless the tool takes text for that key. Repeat a key for a list
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,

    /// Print a line of JSON for each part of the answer
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app_for_questions()?;
    let area = area_of(&[])?;
    let entry = app.config.require_provider(&args.provider)?;
    let tool = tools::find(&app, entry, area.folders().first(), &args.tool)?;

    let request = CallRequest {
        provider: &args.provider,
        tool: &tool,
        arguments: parse_arguments(&tool, &args.arguments)?,
        // No paths means the whole project.
        paths: &[],
    };
    let answer = call::run(&app, &area, request)?;
    // A tool that changes things may succeed with an empty answer, so only a read-only tool can
    // find nothing.
    let found_nothing = tool.is_read_only && answer.is_empty();

    let project = area.root_for(&app, entry)?;
    print_answer(answer, &project, args.json)?;
    Ok(exit_code(!found_nothing))
}

/// Prints every part of the answer, including its gaps (the parts of the project that it does not
/// cover). The paths of its hits are relative to `project`.
fn print_answer(answer: ToolAnswer, project: &Utf8Path, is_json: bool) -> Result<()> {
    let mut printer = AnswerPrinter::new(is_json)?;
    let truncation_note = answer.describe_truncation(describe_next_page);

    if is_json {
        for text in &answer.texts {
            printer.write_json("text", json!({"text": text}))?;
        }
        // JSON that only repeats the texts is in `answer.structured` alone. A person has no need
        // for it, but a program does.
        if let Some(value) = answer.json {
            printer.write_json("json", value)?;
        } else if let Some(value) = answer.structured {
            printer.write_json("json", value)?;
        }
    } else {
        for text in &answer.texts {
            printer.write_text(text)?;
        }
        if let Some(value) = answer.json {
            printer.write_text(&format!("{value:#}"))?;
        }
    }
    printer.add(project, answer.hits)?;

    let mut notes = answer.notes;
    if let Some(note) = truncation_note {
        if is_json {
            let more = json!({"total": answer.total, "cursor": answer.cursor});
            printer.write_json("more", ui::without_nulls(more))?;
        }
        notes.push(note);
    }
    printer.finish(&answer.gaps, &notes)
}

/// Tells the user how to get the page at `cursor`.
fn describe_next_page(cursor: &str) -> String {
    let argument = shell_quote(format!("cursor={cursor}"));
    format!("add {argument}")
}

/// Parses `KEY=VALUE` pairs into the tool's arguments. Only a list's key may be repeated.
fn parse_arguments(tool: &Tool, pairs: &[String]) -> Result<Arguments> {
    let mut arguments = Arguments::new();
    for pair in pairs {
        let Some((key, text)) = pair.split_once('=') else {
            return Err(problem(
                format!("\"{pair}\" is not KEY=VALUE"),
                format!("{} takes {}", tool.name, tool.usage()),
            ));
        };
        // An unknown key has no schema, but is no error here: `call::run` checks the arguments.
        let schema = tool.property(key).unwrap_or(&Value::Null);
        let value = parse_value(schema, text);

        let Some(earlier_value) = arguments.get_mut(key) else {
            arguments.insert(key.into(), value);
            continue;
        };
        match (earlier_value, value) {
            (Value::Array(earlier_items), Value::Array(items)) => earlier_items.extend(items),
            _ => return Err(problem(format!("{key} is given twice"), "give it once")),
        }
    }
    Ok(arguments)
}

/// Parses `text` as the type that `schema` asks for, so that `name=404` gives a string and
/// `limit=404` a number. Text that is not valid JSON becomes a string.
fn parse_value(schema: &Value, text: &str) -> Value {
    let parsed: Option<Value> = serde_json::from_str(text).ok();
    let allows_array = allows_type(schema, "array");

    if allows_array && let Some(Value::Array(items)) = parsed {
        return Value::Array(items);
    }
    if allows_type(schema, "string") || is_enum_member(schema, text) {
        return Value::from(text);
    }
    if allows_array {
        // `text` is not a JSON list, so it is the list's only item: `paths=a` gives `["a"]`.
        let item = parse_value(&schema["items"], text);
        return Value::Array(vec![item]);
    }
    parsed.unwrap_or_else(|| Value::from(text))
}

/// Returns whether the schema, or one of its `anyOf` or `oneOf` alternatives, has this JSON type.
fn allows_type(schema: &Value, type_name: &str) -> bool {
    for keyword in ["anyOf", "oneOf"] {
        if let Some(alternatives) = schema[keyword].as_array()
            && alternatives
                .iter()
                .any(|alternative| has_type(alternative, type_name))
        {
            return true;
        }
    }
    has_type(schema, type_name)
}

/// Returns whether the schema's `type` is `type_name`, or a list that contains it.
fn has_type(schema: &Value, type_name: &str) -> bool {
    match &schema["type"] {
        Value::String(name) => name == type_name,
        Value::Array(names) => names.contains(&Value::from(type_name)),
        _ => false,
    }
}

/// Returns whether the schema's `enum` lists `text` as a string.
fn is_enum_member(schema: &Value, text: &str) -> bool {
    match &schema["enum"] {
        Value::Array(members) => members.contains(&Value::from(text)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(schema: Value, text: &str, expected: Value) {
        assert_eq!(parse_value(&schema, text), expected, "{schema}");
    }

    #[test]
    fn a_value_takes_the_type_of_its_schema() {
        check(json!({"type": "string"}), "404", json!("404"));
        check(json!({"type": ["null", "string"]}), "true", json!("true"));
        let string_or_null = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        check(string_or_null, "1", json!("1"));
        check(json!({"enum": ["1", "2"]}), "1", json!("1"));

        check(json!({"type": "integer"}), "404", json!(404));
        check(json!({"type": "integer"}), "many", json!("many"));

        let string_list = json!({"type": "array", "items": {"type": "string"}});
        check(string_list.clone(), "1", json!(["1"]));
        check(string_list, r#"["a","b"]"#, json!(["a", "b"]));

        check(Value::Null, r#"{"a":1}"#, json!({"a": 1}));
    }
}
