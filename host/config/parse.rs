//! From the file's text to a `Config`, with errors that say where.

use std::io::Read;

use anyhow::Result;
use camino::Utf8Path;
use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};
use serde_json::Value;
use serde_path_to_error::Segment;

use super::validate::{self, Fault};
use super::{Config, ConfigFile, Warning};
use crate::error::problem;

const MAX_BYTES: u64 = 1 << 20;
pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

/// JSON with comments and trailing commas, but nothing that would hide a typo.
pub(super) fn syntax() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_non_finite_numbers: false,
        ..ParseOptions::default()
    }
}

/// None if there is no such file.
pub(super) fn read_text(path: &Utf8Path) -> Result<Option<String>> {
    let mut text = String::new();
    match std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
    {
        Ok(size) if size as u64 > MAX_BYTES => Err(problem(
            format!("invalid config {path}: it is larger than 1 MiB"),
            "check that this is the right file",
        )),
        Ok(_) => Ok(Some(text)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(problem(
            format!("cannot read the config {path}: {error}"),
            "it must be a readable file, saved as UTF-8",
        )),
    }
}

pub(super) fn parse(file: ConfigFile, text: &str) -> Result<Config> {
    let path = &file.places.config_file;
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let invalid = |place: String, cause: String| {
        problem(
            format!("invalid config {path}{place}: {cause}"),
            "correct it there, or start again with: codeindex-sync init --force --preset <id>",
        )
    };
    let tree =
        jsonc_parser::parse_to_ast(text, &Default::default(), &syntax()).map_err(|error| {
            invalid(
                line_and_column(text, error.range().start),
                error.kind().to_string(),
            )
        })?;
    let Some(tree) = tree.value else {
        return Ok(Config::absent(
            format!("the config {path} is empty"),
            "restore it, or delete it if that is meant",
        ));
    };
    from_value(file, tree.clone().into()).map_err(|Fault { at, cause }| {
        let place = line_and_column(text, offset_of(&tree, &at));
        invalid(
            place,
            if at.is_empty() {
                cause
            } else {
                format!("{}: {cause}", validate::show(&at))
            },
        )
    })
}

fn from_value(file: ConfigFile, mut json: Value) -> Result<Config, Fault> {
    if !json.is_object() {
        return Err(Fault {
            at: Vec::new(),
            cause: "expected an object, in braces".into(),
        });
    }
    let mut warnings = Vec::new();
    let mut config: Config = loop {
        let fault = match serde_path_to_error::deserialize(&json) {
            Ok(config) => break config,
            Err(error) => fault_of(error).without_value(),
        };
        let at: Vec<_> = fault.at.iter().map(String::as_str).collect();
        let is_ignored = fault.cause.starts_with("invalid type") && (file.ignores_wrong_type)(&at);
        if !is_ignored || !remove(&mut json, &fault.at) {
            return Err(fault);
        }
        warnings.push(Warning {
            message: format!("{} is ignored: {}", validate::show(&fault.at), fault.cause),
            remedy: "give it a value of the right type".into(),
            is_mistake: true,
        });
    };
    validate::check(&config)?;
    warnings.extend(validate::ignored_keys(&config));
    config.warnings = warnings;
    config.hand_out_pins();
    Ok(config)
}

fn fault_of(error: serde_path_to_error::Error<serde_json::Error>) -> Fault {
    let segments = error.path().iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } => Some(key.clone()),
        Segment::Enum { .. } | Segment::Unknown => None,
    });
    let mut fault = Fault {
        at: segments.collect(),
        cause: error.inner().to_string(),
    };
    if let Some(key) = fault.cause.strip_prefix("missing field ") {
        fault.at.push(key.trim_matches('`').into());
        fault.cause = "this is required".into();
    }
    fault
}

fn remove(json: &mut Value, at: &[String]) -> bool {
    let Some((last, parents)) = at.split_last() else {
        return false;
    };
    let pointer: String = parents.iter().map(|key| format!("/{key}")).collect();
    match (json.pointer_mut(&pointer), last.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => fields.shift_remove(last).is_some(),
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => {
            items.remove(index);
            true
        }
        _ => false,
    }
}

/// Where the value at `at` starts, or the nearest thing around it that exists.
fn offset_of(value: &ast::Value, at: &[String]) -> usize {
    let inner = at.first().and_then(|key| match value {
        ast::Value::Object(object) => object.get(key).map(|property| &property.value),
        ast::Value::Array(array) => array.elements.get(key.parse::<usize>().ok()?),
        _ => None,
    });
    inner.map_or(value.start(), |inner| offset_of(inner, &at[1..]))
}

fn line_and_column(text: &str, offset: usize) -> String {
    let before = text.get(..offset).unwrap_or(text);
    let column = before.chars().rev().take_while(|&c| c != '\n').count();
    format!(
        ", line {}, column {}",
        before.matches('\n').count() + 1,
        column + 1
    )
}
