//! The rules that types cannot express.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::recipe::{self, Condition, Recipe, Tools};
use super::{Config, MCP_REVISIONS, ProviderEntry, Warning, routing};
use crate::built_in::Role;
use crate::checkout::Ignore;

pub struct Fault {
    /// Where the fault is: the keys and indexes that lead there from the top of the file.
    pub at: Vec<String>,
    pub cause: String,
}

impl Fault {
    /// Takes the offending string out of serde's message, since in `args` or `env` it may be a secret.
    pub fn without_value(self) -> Self {
        let expected =
            self.cause.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected "));
        Self {
            cause: expected.map_or(self.cause.clone(), |(_, kind)| format!("invalid type: string, expected {kind}")),
            ..self
        }
    }

    fn within(mut self, key: impl ToString) -> Self {
        self.at.insert(0, key.to_string());
        self
    }
}

fn fault<T>(key: impl ToString, cause: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { at: vec![key.to_string()], cause: cause.into() })
}

/// Writes a path of keys like `providers[0].tools.update`.
pub fn show(at: &[String]) -> String {
    let step = |key: &String| match key.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{key}"),
    };
    at.iter().map(step).collect::<String>().trim_start_matches('.').into()
}

fn each<T>(key: &str, items: &[T], mut check: impl FnMut(&T) -> Result<(), String>) -> Result<(), Fault> {
    for (index, item) in items.iter().enumerate() {
        check(item).or_else(|cause| fault(index, cause)).map_err(|fault| fault.within(key))?;
    }
    Ok(())
}

pub fn check(config: &Config) -> Result<(), Fault> {
    each("excludePaths", &config.exclude_paths, |pattern| match routing::literal_segments(pattern) {
        segments if segments.is_empty() => Err("it needs a folder's name, or it would exclude everything".into()),
        segments if segments.iter().any(|part| part.contains(['*', '?', '[', ']', '{', '}'])) => {
            Err("the only wildcard is a whole ** segment".into())
        }
        _ => Ok(()),
    })?;
    let mut names = HashSet::new();
    for (index, provider) in config.providers.iter().enumerate() {
        let checked = match names.insert(&provider.name) {
            true => check_provider(provider),
            false => fault("name", format!("duplicate provider name \"{}\"", provider.name)),
        };
        checked.map_err(|fault| fault.within(index).within("providers"))?;
    }
    Ok(())
}

fn check_provider(provider: &ProviderEntry) -> Result<(), Fault> {
    if provider.name.trim().is_empty() {
        return fault("name", "it must not be empty");
    }
    if provider.role() == Some(Role::ServerDriver) {
        if provider.command.as_ref().is_none_or(|command| command.trim().is_empty()) {
            return fault("command", "give the MCP server to start, or a \"plugin\"");
        }
        if provider.tools.is_none() {
            return fault("tools", "this is required, with at least tools.update");
        }
    }
    let amounts = [
        ("timeoutMs", provider.timeout_ms),
        ("pollIntervalMs", provider.poll_interval_ms),
        ("killAfterMs", provider.kill_after_ms),
        ("maxMemoryMb", provider.max_memory_mb),
        ("maxDataMb", provider.max_data_mb),
    ];
    for (key, amount) in amounts {
        if amount.is_some_and(|amount| amount <= 0.0 || amount > f64::from(i32::MAX)) {
            return fault(key, format!("it must be above 0 and at most {}", i32::MAX));
        }
    }
    if provider.protocol_version.as_deref().is_some_and(|version| !MCP_REVISIONS.contains(&version)) {
        return fault("protocolVersion", format!("it must be one of {}", MCP_REVISIONS.join(", ")));
    }
    if let Some(Err(error)) = provider.id_pattern.as_deref().map(regex_syntax::parse) {
        return fault("idPattern", error.to_string());
    }
    each("detectFiles", &provider.detect_files, |file| match file.trim().is_empty() {
        true => Err("it must not be empty".into()),
        false => Ok(()),
    })?;
    each("projects", &provider.projects, |glob| match glob.split('/').next() {
        Some("." | "..") => Err("there is no current folder here; write an absolute path, or a folder's name".into()),
        _ => routing::project_glob(glob).map(drop).map_err(|error| error.to_string()),
    })?;
    each("ignore", &provider.ignore, |glob| {
        Ignore::new(std::slice::from_ref(glob)).map(drop).map_err(|error| error.to_string())
    })?;
    provider.tools.iter().try_for_each(check_tools).map_err(|fault| fault.within("tools"))
}

fn check_tools(tools: &Tools) -> Result<(), Fault> {
    if matches!(&tools.update, Recipe::Tool(name) if name.trim().is_empty()) {
        return fault("update", "it must not be empty");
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
        recipe.map_or(Ok(()), |recipe| check_recipe(recipe, 0)).map_err(|fault| fault.within(key))?;
    }
    Ok(())
}

fn check_recipe(recipe: &Recipe, steps_before: usize) -> Result<(), Fault> {
    match recipe {
        Recipe::Tool(_) => Ok(()),
        Recipe::List(steps) if steps.is_empty() => fault(0, "a list needs at least one step"),
        Recipe::List(steps) => steps.iter().enumerate().try_for_each(|(index, step)| match step {
            Recipe::List(_) => fault(index, "lists of steps do not nest"),
            step => check_recipe(step, index).map_err(|fault| fault.within(index)),
        }),
        Recipe::Step(step) => {
            let conditions =
                [("failWhen", &step.fail_when[..]), ("busyWhen", &step.busy_when), ("until", step.until.as_slice())];
            for (key, conditions) in conditions {
                if conditions
                    .iter()
                    .any(|test| matches!(test, Condition::Field(test) if !test.pointer.starts_with('/')))
                {
                    return fault(key, "a JSON pointer starts with a slash, as in /status");
                }
            }
            if step.times.is_some() && step.until.is_none() {
                return fault("times", "this goes with \"until\"");
            }
            let mut arguments = step.arguments.values();
            arguments
                .try_for_each(|value| check_placeholders(value, steps_before))
                .or_else(|cause| fault("arguments", cause))
        }
    }
}

fn check_placeholders(value: &Value, steps_before: usize) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| check_placeholders(item, steps_before)),
        Value::Object(fields) => fields.values().try_for_each(|item| check_placeholders(item, steps_before)),
        Value::String(text) => {
            let first = recipe::split_placeholder(text);
            for (_, name, _) in std::iter::successors(first, |(.., rest)| recipe::split_placeholder(rest)) {
                let is_earlier_reply = recipe::reply_reference(name).is_some_and(|(step, _)| step < steps_before);
                if !is_earlier_reply && !recipe::PLACEHOLDERS.contains(&name) {
                    let known = recipe::PLACEHOLDERS.join(", ");
                    return Err(format!(
                        "${{{name}}} is neither an earlier step's reply<N>/<pointer> nor one of {known}"
                    ));
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// A warning for each unknown key, which names the key that was probably meant.
pub fn unknown_keys(config: &Config) -> Vec<Warning> {
    let mut warnings = unknown_in::<Config>("", &config.unknown);
    for (index, provider) in config.providers.iter().enumerate() {
        warnings.extend(unknown_in::<ProviderEntry>(&format!("providers[{index}]."), &provider.unknown));
        if let Some(tools) = &provider.tools {
            warnings.extend(unknown_in::<Tools>(&format!("providers[{index}].tools."), &tools.unknown));
        }
    }
    warnings
}

fn unknown_in<T: schemars::JsonSchema>(prefix: &str, unknown: &Map<String, Value>) -> Vec<Warning> {
    let warning = |key: &String| {
        let schema = Value::from(schemars::schema_for!(T));
        let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let distance = |known: &&String| strsim::damerau_levenshtein(&known.to_lowercase(), &key.to_lowercase());
        let meant = known.min_by_key(distance).filter(|known| distance(known) <= known.len().div_ceil(4));
        Warning {
            message: format!("{prefix}{key} is not a known key, and is ignored"),
            remedy: meant
                .map_or("remove it, unless another tool reads it".into(), |meant| format!("did you mean \"{meant}\"?")),
            is_mistake: meant.is_some(),
        }
    };
    unknown.keys().filter(|key| *key != "$schema").map(warning).collect()
}
