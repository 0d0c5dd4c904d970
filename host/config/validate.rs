//! The rules of the config that its types cannot express, and the warnings for keys that have no
//! effect.

use std::collections::HashSet;
use std::fmt;

use serde_json::{Map, Value};

use super::raw::{RawConfig, RawEntry};
use super::recipe::{self, Condition, HitPointers, Recipe, Step, Tools};
use super::{Backend, Config, ConfigWarning, ExposureRules, MCP_REVISIONS, routing};
use crate::checkout::Ignore;
use crate::{built_in, language_table, paths};

const NOT_A_POINTER: &str = "a JSON pointer starts with a slash, as in /status";
const MUST_NOT_BE_EMPTY: &str = "it must not be empty";

/// A mistake in the config, with its place.
pub struct ConfigError {
    /// The object keys and array indexes that lead to the wrong value.
    pub keys: Vec<String>,
    pub cause: String,
}

impl ConfigError {
    pub fn new(key: impl ToString, cause: impl ToString) -> Self {
        Self {
            keys: vec![key.to_string()],
            cause: cause.to_string(),
        }
    }

    /// Puts the key of the enclosing value in front of `keys`.
    pub fn under(mut self, key: impl ToString) -> Self {
        self.keys.insert(0, key.to_string());
        self
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.keys.is_empty() {
            return f.write_str(&self.cause);
        }
        write!(f, "{}: {}", format_keys(&self.keys), self.cause)
    }
}

/// Formats a path of keys like `providers[0].tools.update`.
pub fn format_keys(keys: &[String]) -> String {
    let mut text = String::new();
    for key in keys {
        match key.parse::<usize>() {
            Ok(index) => text += &format!("[{index}]"),
            Err(_) => text += &format!(".{key}"),
        }
    }
    text.trim_start_matches('.').into()
}

/// Checks `excludePaths` and `plugins`, and that the providers' names are unique. `check_entry`
/// checks the keys inside each provider's entry.
pub fn check_config(config: &RawConfig) -> Result<(), ConfigError> {
    check_list("excludePaths", &config.exclude_paths, check_exclude_pattern)?;
    for (name, pin) in &config.plugins {
        // A pin says where to fetch the plugin, and which digest it must have.
        pin.check(name)
            .map_err(|cause| ConfigError::new(name, cause).under("plugins"))?;
    }
    for glob in config.languages.keys() {
        check_language_glob(glob)
            .map_err(|cause| ConfigError::new(glob, cause).under("languages"))?;
    }

    let mut names = HashSet::new();
    for (index, entry) in config.providers.iter().enumerate() {
        let is_new = names.insert(&entry.name);
        if !is_new {
            let cause = format!("duplicate provider name \"{}\"", entry.name);
            return Err(ConfigError::new("name", cause)
                .under(index)
                .under("providers"));
        }
    }
    Ok(())
}

/// Runs `check` on each item of the list at `key`.
fn check_list(
    key: &str,
    items: &[String],
    check: fn(&str) -> Result<(), String>,
) -> Result<(), ConfigError> {
    for (index, item) in items.iter().enumerate() {
        check(item).map_err(|cause| ConfigError::new(index, cause).under(key))?;
    }
    Ok(())
}

fn check_language_glob(glob: &str) -> Result<(), String> {
    if glob.is_empty() || glob.ends_with('/') {
        return Err("it must match files, as `*.tpl` and `scripts/**` do".into());
    }
    match language_table::compile_glob(glob) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.kind().to_string()),
    }
}

fn check_exclude_pattern(pattern: &str) -> Result<(), String> {
    // `**/a/b/**` gives `a` and `b`.
    let folder_names = routing::literal_segments(pattern);
    if folder_names.is_empty() {
        return Err("it needs a folder's name, or it would exclude everything".into());
    }
    for name in folder_names {
        if name.contains(['*', '?', '[', ']', '{', '}']) {
            return Err("the only wildcard is a whole ** segment".into());
        }
    }
    Ok(())
}

/// Checks one provider's entry. `plugin` is the plugin that the entry names, or else the default.
/// `backend` is the MCP server that the entry describes, if any.
pub fn check_entry(entry: &RawEntry, plugin: &str, backend: &Backend) -> Result<(), ConfigError> {
    if entry.name.trim().is_empty() {
        return Err(ConfigError::new("name", MUST_NOT_BE_EMPTY));
    }
    if plugin == built_in::MCP.id {
        check_has_server_and_tools(backend)?;
    } else if !entry.expose.is_empty() {
        let cause = "only an MCP provider has tools to expose; a plugin declares its own";
        // Every item is wrong, so the error points at the first.
        return Err(ConfigError::new(0, cause).under("expose"));
    }
    check_amounts(entry)?;
    check_protocol_version(entry, backend)?;
    if let Some(pattern) = &entry.id_pattern
        && let Err(error) = regex_syntax::parse(pattern)
    {
        return Err(ConfigError::new("idPattern", error));
    }
    check_list("detectFiles", &entry.detect_files, check_not_empty)?;
    check_list("projects", &entry.projects, check_project_glob)?;
    check_list("ignore", &entry.ignore, check_ignore_glob)?;
    check_path_map(entry)?;
    check_exposures(backend.exposed_tools()).map_err(|error| error.under("expose"))?;
    if let Some(tools) = &entry.tools {
        check_tools(tools).map_err(|error| error.under("tools"))?;
    }
    Ok(())
}

fn check_has_server_and_tools(backend: &Backend) -> Result<(), ConfigError> {
    let command_or_url = backend.address();
    if command_or_url.is_none_or(|text| text.trim().is_empty()) {
        let cause = "give the MCP server to start, or its \"url\", or a \"plugin\"";
        return Err(ConfigError::new("command", cause));
    }
    if backend.tools().is_none() {
        let cause = "this is required, with at least tools.update";
        return Err(ConfigError::new("tools", cause));
    }
    Ok(())
}

fn check_amounts(entry: &RawEntry) -> Result<(), ConfigError> {
    check_amount("timeoutMs", entry.timeout_ms)?;
    check_amount("pollIntervalMs", entry.poll_interval_ms)?;
    check_amount("killAfterMs", entry.kill_after_ms)?;
    // 0 turns `keepWarmMs` off.
    if entry.keep_warm_ms != Some(0.0) {
        check_amount("keepWarmMs", entry.keep_warm_ms)?;
    }
    check_amount("maxMemoryMb", entry.max_memory_mb)?;
    check_amount("maxDataMb", entry.max_data_mb)
}

fn check_amount(key: &str, amount: Option<f64>) -> Result<(), ConfigError> {
    if let Some(amount) = amount
        && (amount <= 0.0 || amount > f64::from(i32::MAX))
    {
        let cause = format!("it must be above 0 and at most {}", i32::MAX);
        return Err(ConfigError::new(key, cause));
    }
    Ok(())
}

fn check_protocol_version(entry: &RawEntry, backend: &Backend) -> Result<(), ConfigError> {
    let Some(version) = entry.protocol_version.as_deref() else {
        return Ok(());
    };
    if !MCP_REVISIONS.contains(&version) {
        let cause = format!("it must be one of {}", MCP_REVISIONS.join(", "));
        return Err(ConfigError::new("protocolVersion", cause));
    }
    let only_revision_without_http = MCP_REVISIONS[0];
    let first_revision_with_http = MCP_REVISIONS[1];
    if backend.is_http() && version == only_revision_without_http {
        let cause = format!("Streamable HTTP began with {first_revision_with_http}");
        return Err(ConfigError::new("protocolVersion", cause));
    }
    Ok(())
}

fn check_not_empty(text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err(MUST_NOT_BE_EMPTY.into());
    }
    Ok(())
}

fn check_project_glob(glob: &str) -> Result<(), String> {
    let first_segment = glob.split('/').next();
    let is_relative_to_current_folder = matches!(first_segment, Some("." | ".."));
    if is_relative_to_current_folder {
        let cause = "there is no current folder here; write an absolute path, or a folder's name";
        return Err(cause.into());
    }
    match routing::compile_project_glob(glob) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

fn check_ignore_glob(glob: &str) -> Result<(), String> {
    match Ignore::new(&[glob.to_owned()]) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

fn check_path_map(entry: &RawEntry) -> Result<(), ConfigError> {
    for (local, on_server) in &entry.path_map {
        if paths::expand_tilde(local).is_relative() || !on_server.starts_with('/') {
            let cause = "give our folder and the server's as absolute paths";
            return Err(ConfigError::new(local, cause).under("pathMap"));
        }
    }
    Ok(())
}

fn check_exposures(exposures: &[ExposureRules]) -> Result<(), ConfigError> {
    let mut tool_names = HashSet::new();
    for (index, rules) in exposures.iter().enumerate() {
        let is_new = tool_names.insert(&rules.tool);
        if rules.tool.trim().is_empty() || !is_new {
            let cause = "each item must name a tool, and no tool may be named twice";
            return Err(ConfigError::new(index, cause));
        }
        for name in &rules.hide {
            if rules.arguments.contains_key(name) {
                let cause = format!(
                    "{name} is in both \"arguments\" and \"hide\"; remove it from \"hide\""
                );
                return Err(ConfigError::new(index, cause));
            }
        }
        // An exposed tool is called alone, so there is no earlier reply to refer to.
        let steps_before = 0;
        for value in rules.arguments.values() {
            check_placeholders(value, steps_before)
                .map_err(|cause| ConfigError::new(index, cause))?;
        }
    }
    Ok(())
}

/// Checks the *recipe* under each key of `tools`. A recipe is one call of an MCP tool, or a list of
/// calls. A call is written as the tool's bare name, or as a *step*: an object with more options.
fn check_tools(tools: &Tools) -> Result<(), ConfigError> {
    if let Recipe::Tool(name) = &tools.update
        && name.trim().is_empty()
    {
        return Err(ConfigError::new("update", MUST_NOT_BE_EMPTY));
    }
    let recipes = [
        ("update", Some(&tools.update)),
        ("index", tools.index.as_ref()),
        ("status", tools.status.as_ref()),
        ("health", tools.health.as_ref()),
        ("list", tools.list.as_ref()),
        ("remove", tools.remove.as_ref()),
        ("search", tools.search.as_ref()),
    ];
    for (key, recipe) in recipes {
        let Some(recipe) = recipe else {
            continue;
        };
        check_recipe(recipe).map_err(|error| error.under(key))?;

        // Only the last step of `search` may have `hits`. `steps` leaves out bare tool names.
        let mut steps_that_forbid_hits = recipe.steps();
        if key == "search" {
            steps_that_forbid_hits.pop();
        }
        if steps_that_forbid_hits
            .iter()
            .any(|step| step.hits.is_some())
        {
            let cause = "\"hits\" goes in the last step of tools.search";
            return Err(ConfigError::new(key, cause));
        }
    }
    Ok(())
}

fn check_recipe(recipe: &Recipe) -> Result<(), ConfigError> {
    let list = match recipe {
        Recipe::Tool(_) => return Ok(()),
        Recipe::Step(step) => {
            let steps_before = 0;
            return check_step(step, steps_before);
        }
        Recipe::List(list) => list,
    };
    if list.is_empty() {
        let index_of_missing_step = 0;
        return Err(ConfigError::new(
            index_of_missing_step,
            "a list needs at least one step",
        ));
    }
    for (index, item) in list.iter().enumerate() {
        match item {
            Recipe::Tool(_) => {}
            Recipe::Step(step) => {
                let steps_before = index;
                check_step(step, steps_before).map_err(|error| error.under(index))?;
            }
            Recipe::List(_) => return Err(ConfigError::new(index, "lists of steps do not nest")),
        }
    }
    Ok(())
}

/// `steps_before` is the number of earlier steps, whose replies this step's arguments may refer to.
fn check_step(step: &Step, steps_before: usize) -> Result<(), ConfigError> {
    check_conditions("failWhen", &step.fail_when)?;
    check_conditions("busyWhen", &step.busy_when)?;
    check_conditions("until", step.until.as_slice())?;
    if let Some(pointers) = &step.hits {
        check_hit_pointers(pointers).map_err(|error| error.under("hits"))?;
    }
    if step.times.is_some() && step.until.is_none() {
        return Err(ConfigError::new("times", "this goes with \"until\""));
    }
    for value in step.arguments.values() {
        check_placeholders(value, steps_before)
            .map_err(|cause| ConfigError::new("arguments", cause))?;
    }
    Ok(())
}

fn check_conditions(key: &str, conditions: &[Condition]) -> Result<(), ConfigError> {
    for condition in conditions {
        if let Condition::Field(test) = condition
            && !test.pointer.starts_with('/')
        {
            return Err(ConfigError::new(key, NOT_A_POINTER));
        }
    }
    Ok(())
}

fn check_hit_pointers(pointers: &HitPointers) -> Result<(), ConfigError> {
    let by_key = [
        ("list", &pointers.list),
        ("path", &pointers.path),
        ("line", &pointers.line),
        ("endLine", &pointers.end_line),
        ("score", &pointers.score),
        ("text", &pointers.text),
    ];
    for (key, pointer) in by_key {
        // The empty pointer is valid, and means the whole value.
        if let Some(pointer) = pointer
            && !pointer.is_empty()
            && !pointer.starts_with('/')
        {
            return Err(ConfigError::new(key, NOT_A_POINTER));
        }
    }
    Ok(())
}

/// Checks the placeholders in every string inside `value`.
fn check_placeholders(value: &Value, steps_before: usize) -> Result<(), String> {
    match value {
        Value::Array(items) => {
            for item in items {
                check_placeholders(item, steps_before)?;
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                check_placeholders(field, steps_before)?;
            }
        }
        Value::String(text) => {
            let mut rest = text.as_str();
            while let Some(placeholder) = recipe::split_placeholder(rest) {
                check_placeholder_name(placeholder.name, steps_before)?;
                rest = placeholder.after;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(())
}

fn check_placeholder_name(name: &str, steps_before: usize) -> Result<(), String> {
    let is_earlier_reply = recipe::referenced_step(name).is_some_and(|step| step < steps_before);
    if is_earlier_reply || recipe::PLACEHOLDERS.contains(&name) {
        return Ok(());
    }
    let known = recipe::PLACEHOLDERS.join(", ");
    Err(format!(
        "${{{name}}} is neither an earlier step's reply<N>/<pointer> nor one of {known}"
    ))
}

/// Returns a warning for each unknown key in `raw`, and for each entry whose `url` or `headers` go
/// unused. `config` must have been parsed from `raw`.
pub fn warn_of_ignored_keys(raw: &RawConfig, config: &Config) -> Vec<ConfigWarning> {
    let mut warnings = warn_of_unknown_keys::<RawConfig>("", &raw.unknown_keys);
    for (index, entry) in raw.providers.iter().enumerate() {
        let prefix = format!("providers[{index}].");
        warnings.extend(warn_of_unknown_keys::<RawEntry>(
            &prefix,
            &entry.unknown_keys,
        ));

        let has_http_keys = entry.url.is_some() || !entry.headers.is_empty();
        if has_http_keys && !config.providers[index].backend.is_http() {
            warnings.push(ConfigWarning {
                message: format!(
                    "providers[{index}] is not reached over HTTP, so its url and headers are ignored"
                ),
                remedy: "give an MCP provider either a command or a url".into(),
                is_mistake: true,
            });
        }

        if let Some(tools) = &entry.tools {
            let prefix = format!("providers[{index}].tools.");
            warnings.extend(warn_of_unknown_keys::<Tools>(&prefix, &tools.unknown_keys));
        }
    }
    warnings
}

/// Returns a warning for each of `unknown_keys`. They were found in an object of type `T`, whose
/// place in the file is `prefix`.
fn warn_of_unknown_keys<T: schemars::JsonSchema>(
    prefix: &str,
    unknown_keys: &Map<String, Value>,
) -> Vec<ConfigWarning> {
    let mut warnings = Vec::new();
    for key in unknown_keys.keys() {
        // `$schema` is meant for editors, so it gets no warning.
        if key == "$schema" {
            continue;
        }
        let similar_key = most_similar_key::<T>(key);
        let remedy = match &similar_key {
            Some(similar_key) => format!("did you mean \"{similar_key}\"?"),
            None => "remove it, unless another tool reads it".into(),
        };
        warnings.push(ConfigWarning {
            message: format!("{prefix}{key} is not a known key, and is ignored"),
            remedy,
            is_mistake: similar_key.is_some(),
        });
    }
    warnings
}

/// Returns the key of `T` that `key` is probably a misspelling of. The two may differ by one edit
/// for every four characters of the known key, ignoring case.
fn most_similar_key<T: schemars::JsonSchema>(key: &str) -> Option<String> {
    let schema = Value::from(schemars::schema_for!(T));
    let known_keys = schema["properties"].as_object()?.keys();
    let nearest = known_keys.min_by_key(|known| edit_distance(known, key))?;
    if edit_distance(nearest, key) > nearest.len().div_ceil(4) {
        return None;
    }
    Some(nearest.clone())
}

fn edit_distance(a: &str, b: &str) -> usize {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}
