//! Reads the config file into a `Config`, with errors that give a line and a column.

use std::io::{self, Read};

use anyhow::Result;
use camino::Utf8Path;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::jsonc::{BYTE_ORDER_MARK, parse_options};
use super::raw::{RawConfig, RawEntry};
use super::validate::{self, ConfigError};
use super::{Config, ConfigWarning, Watch, default_root};
use crate::error::problem;
use crate::locations::Locations;

const MAX_BYTES: u64 = 1 << 20;

/// Where the config file is, and how to read a file that was written for an earlier release. The
/// two functions come from `compat`, which is a layer above this module.
#[derive(Clone, Copy)]
pub struct ConfigFile<'a> {
    pub locations: &'a Locations,
    /// Returns whether a value of the wrong type at this path of keys gets a warning instead of an
    /// error.
    pub ignores_wrong_type: fn(&[&str]) -> bool,
    /// Fills in the keys that an entry from an earlier release lacks.
    pub upgrade_entry: fn(&mut RawEntry),
}

impl ConfigFile<'_> {
    /// Reads the file, applies the environment variables that override it, and adds the default
    /// root and the default search where they apply. Without a file, the config has the built-in
    /// search and nothing else.
    pub fn load(self) -> Result<Config> {
        let path = &self.locations.config_file;
        let mut config = match read_text(path)? {
            Some(text) => self.parse(&text)?,
            None if self.locations.is_config_overridden => Config::for_missing_file(
                format!("CODEINDEX_SYNC_CONFIG names {path}, which does not exist"),
                "correct the variable, or write the file with `codeindex-sync init`",
            ),
            None => Config::default(),
        };

        if let Some(root_from_variable) = self.locations.root()? {
            config.root = Some(root_from_variable.into());
        } else if config.root.is_none() && !config.providers.is_empty() {
            // Hooks index every repository under the root, so a user who has not asked for any
            // provider gets no default.
            config.root = Some(default_root()?.into());
        }
        if let Some(value) = &self.locations.watch_variable
            && !value.is_empty()
        {
            config.watch = parse_watch_variable(&value.to_string_lossy())?;
        }
        config.add_default_search();
        Ok(config)
    }

    pub(super) fn parse(self, text: &str) -> Result<Config> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let parsed = match jsonc_parser::parse_to_ast(text, &Default::default(), &parse_options()) {
            Ok(parsed) => parsed,
            Err(error) => return Err(self.error_at(text, error.range().start, error.kind())),
        };
        let Some(tree) = parsed.value else {
            // An empty file may be a save that failed, so it gets a warning.
            return Ok(Config::for_missing_file(
                format!("the config {} is empty", self.locations.config_file),
                "restore the file, or delete it if you want no config",
            ));
        };
        let json = Value::from(tree.clone());
        match self.parse_json(json) {
            Ok(config) => Ok(config),
            Err(error) => {
                let offset = offset_of(&tree, &error.keys);
                Err(self.error_at(text, offset, &error))
            }
        }
    }

    fn parse_json(self, json: Value) -> Result<Config, ConfigError> {
        if !json.is_object() {
            return Err(ConfigError {
                keys: Vec::new(),
                cause: "expected an object, in braces".into(),
            });
        }

        let (mut raw, wrong_type_warnings) = self.deserialize_leniently(json)?;
        for entry in &mut raw.providers {
            (self.upgrade_entry)(entry);
        }
        let mut config = Config::parse(&raw)?;
        let mut warnings = wrong_type_warnings;
        warnings.append(&mut config.warnings);
        config.warnings = warnings;
        Ok(config)
    }

    /// Deserializes `json`, leaving out the values of the wrong type that `ignores_wrong_type`
    /// allows. Returns the config, and a warning for each value that was left out.
    fn deserialize_leniently(
        self,
        mut json: Value,
    ) -> Result<(RawConfig, Vec<ConfigWarning>), ConfigError> {
        let mut warnings = Vec::new();
        // Serde stops at its first error, so remove one wrong value at a time, and try again.
        loop {
            let error = match serde_path_to_error::deserialize(&json) {
                Ok(raw) => return Ok((raw, warnings)),
                Err(error) => config_error_from_serde(&error),
            };
            if !self.is_ignorable(&error) {
                return Err(error);
            }
            let was_removed = remove_value(&mut json, &error.keys).is_some();
            if !was_removed {
                return Err(error);
            }
            let key_path = validate::format_keys(&error.keys);
            warnings.push(ConfigWarning {
                message: format!("{key_path} is ignored: {}", error.cause),
                remedy: "give it a value of the right type".into(),
                is_mistake: true,
            });
        }
    }

    fn is_ignorable(self, error: &ConfigError) -> bool {
        let keys: Vec<&str> = error.keys.iter().map(String::as_str).collect();
        error.cause.starts_with("invalid type") && (self.ignores_wrong_type)(&keys)
    }

    /// Returns the error for the byte at `offset` in the file's `text`.
    fn error_at(self, text: &str, offset: usize, cause: &dyn std::fmt::Display) -> anyhow::Error {
        let before = text.get(..offset).unwrap_or(text);
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let path = &self.locations.config_file;
        problem(
            format!("invalid config {path}, line {line}, column {column}: {cause}"),
            "correct it there, or start again with: codeindex-sync init --force --preset <id>",
        )
    }
}

/// Returns the config file's text, or None if there is no such file.
pub(super) fn read_text(path: &Utf8Path) -> Result<Option<String>> {
    // Reading one byte past the limit shows whether the file is too large.
    let read_result =
        std::fs::File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
    match read_result {
        Ok(text) if text.len() as u64 > MAX_BYTES => Err(problem(
            format!("invalid config {path}: it is larger than 1 MiB"),
            "check that this is the right file",
        )),
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(problem(
            format!("cannot read the config {path}: {error}"),
            "it must be a readable file, saved as UTF-8",
        )),
    }
}

fn parse_watch_variable(value: &str) -> Result<Watch> {
    match value.trim().to_lowercase().as_str() {
        "auto" => Ok(Watch::Auto),
        "always" => Ok(Watch::Always),
        "never" => Ok(Watch::Never),
        _ => Err(problem(
            format!("CODEINDEX_SYNC_WATCH is \"{value}\""),
            "set it to auto, always or never",
        )),
    }
}

fn config_error_from_serde(error: &serde_path_to_error::Error<serde_json::Error>) -> ConfigError {
    let mut keys = Vec::new();
    for segment in error.path() {
        match segment {
            Segment::Seq { index } => keys.push(index.to_string()),
            Segment::Map { key } => keys.push(key.clone()),
            Segment::Enum { .. } | Segment::Unknown => {}
        }
    }

    let mut cause = error.inner().to_string();
    // For a missing key, serde's path ends at the enclosing object, so add the key to the path.
    if let Some(key) = cause.strip_prefix("missing field ") {
        keys.push(key.trim_matches('`').into());
        cause = "this is required".into();
    }
    // Serde quotes the offending string. In `args` or `env` that may be a secret, so it is left
    // out.
    if let Some(rest) = cause.strip_prefix("invalid type: string ")
        && let Some((_, expected)) = rest.rsplit_once(", expected ")
    {
        cause = format!("invalid type: string, expected {expected}");
    }
    ConfigError { keys, cause }
}

/// Removes and returns the value that `keys` lead to. Returns None if there is no such value.
fn remove_value(json: &mut Value, keys: &[String]) -> Option<Value> {
    let (last_key, parent_keys) = keys.split_last()?;
    let pointer: String = parent_keys.iter().map(|key| format!("/{key}")).collect();
    match json.pointer_mut(&pointer)? {
        Value::Object(fields) => fields.shift_remove(last_key),
        Value::Array(items) => {
            let index: usize = last_key.parse().ok()?;
            if index >= items.len() {
                return None;
            }
            Some(items.remove(index))
        }
        _ => None,
    }
}

/// Returns the offset of the value that `keys` lead to or, if that is missing, of its nearest
/// parent.
fn offset_of(tree: &ast::Value, keys: &[String]) -> usize {
    let mut value = tree;
    for key in keys {
        match child_of(value, key) {
            Some(child) => value = child,
            None => break,
        }
    }
    value.start()
}

fn child_of<'a>(value: &'a ast::Value<'a>, key: &str) -> Option<&'a ast::Value<'a>> {
    match value {
        ast::Value::Object(object) => Some(&object.get(key)?.value),
        ast::Value::Array(array) => array.elements.get(key.parse::<usize>().ok()?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;
    use serde_json::json;

    use super::*;
    use crate::app;
    use crate::testing::Scratch;

    /// Returns the error for a config file with this text, without the file's path.
    fn error_for(text: &str) -> String {
        let scratch = Scratch::new();
        scratch.write("config.json", text);
        let error = app::config_file(&scratch.locations).load().err().unwrap();
        assert!(crate::error::remedy(&error).is_some(), "{error}");

        let message = scratch.hide_dir(&format!("{error:#}"));
        message.replace("invalid config $HOME/config.json, ", "")
    }

    /// Returns the error for a provider that is valid except for its `key`.
    fn error_for_provider(key: &str, value: Value) -> String {
        let mut entry = json!({"name": "p", "command": "c", "tools": {"update": "u"}});
        entry[key] = value;
        error_for(&json!({"providers": [entry]}).to_string())
    }

    #[test]
    fn a_file_that_is_no_json_object_is_refused_with_the_position() {
        assert_snapshot!(error_for("{\n  \"root\": \"a\"\n  \"b\": 1\n}"), @"line 2, column 14: Expected comma");
        assert_snapshot!(error_for("[]"), @"line 1, column 1: expected an object, in braces");
        assert_snapshot!(error_for(&"[".repeat(100_000)), @"line 1, column 513: Maximum nesting depth exceeded");
        assert_snapshot!(error_for(&" ".repeat(2 << 20)), @"invalid config $HOME/config.json: it is larger than 1 MiB");
    }

    #[test]
    fn an_invalid_provider_is_refused_with_the_key_and_its_position() {
        let without_update =
            "{\"providers\": [\n {\"name\": \"p\", \"command\": \"c\",\n  \"tools\": {}}]}";
        assert_snapshot!(error_for(without_update), @"line 3, column 12: providers[0].tools.update: this is required");
        assert_snapshot!(error_for_provider("name", json!("")), @"line 1, column 23: providers[0].name: it must not be empty");
        assert_snapshot!(error_for_provider("command", Value::Null), @r#"line 1, column 37: providers[0].command: give the MCP server to start, or its "url", or a "plugin""#);
        assert_snapshot!(error_for_provider("tools", json!({"update": 7})), @"line 1, column 59: providers[0].tools.update: invalid type: integer `7`, expected a tool's name, a step or a list of steps");
        assert_snapshot!(error_for_provider("timeoutMs", json!(0)), @"line 1, column 76: providers[0].timeoutMs: it must be above 0 and at most 2147483647");
        assert_snapshot!(error_for_provider("killAfterMs", json!(1_u32 << 31)), @"line 1, column 78: providers[0].killAfterMs: it must be above 0 and at most 2147483647");
        assert_snapshot!(error_for_provider("pollIntervalMs", json!("5")), @"line 1, column 81: providers[0].pollIntervalMs: invalid type: string, expected f64");
        assert_snapshot!(error_for_provider("detectFiles", json!(["a", 1])), @"line 1, column 83: providers[0].detectFiles[1]: invalid type: integer `1`, expected a string");
        assert_snapshot!(error_for_provider("projects", json!(["a["])), @"line 1, column 76: providers[0].projects[0]: error parsing glob '**/a[': unclosed character class; missing ']'");

        let entry = json!({"name": "p", "plugin": "local"});
        assert_snapshot!(error_for(&json!({"providers": [entry, entry]}).to_string()), @r#"line 1, column 53: providers[1].name: duplicate provider name "p""#);
    }

    #[test]
    fn invalid_excluded_paths_are_refused() {
        assert_snapshot!(error_for(r#"{"excludePaths": "x"}"#), @"line 1, column 18: excludePaths: invalid type: string, expected a sequence");
        assert_snapshot!(error_for(r#"{"excludePaths": ["**"]}"#), @"line 1, column 19: excludePaths[0]: it needs a folder's name, or it would exclude everything");
        assert_snapshot!(error_for(r#"{"excludePaths": ["a", "*.tmp"]}"#), @"line 1, column 24: excludePaths[1]: the only wildcard is a whole ** segment");
    }
}
