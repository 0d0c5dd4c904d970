//! The rules that types cannot express.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::recipe::{self, Condition, HitPointers, Recipe, Tools};
use super::{Config, ExposureRules, MCP_REVISIONS, ProviderEntry, Warning, routing};
use crate::built_in::Role;
use crate::checkout::Ignore;
use crate::error::problem;
use crate::paths;

const NOT_A_POINTER: &str = "a JSON pointer starts with a slash, as in /status";

pub struct Fault {
    /// Where the fault is: the keys and indexes that lead there from the top of the file.
    pub at: Vec<String>,
    pub cause: String,
}

impl Fault {
    /// Takes the offending string out of serde's message, since in `args` or `env` it may be a secret.
    pub fn without_value(self) -> Self {
        let expected = self
            .cause
            .strip_prefix("invalid type: string ")
            .and_then(|rest| rest.rsplit_once(", expected "));
        Self {
            cause: expected.map_or(self.cause.clone(), |(_, kind)| {
                format!("invalid type: string, expected {kind}")
            }),
            ..self
        }
    }

    fn within(mut self, key: impl ToString) -> Self {
        self.at.insert(0, key.to_string());
        self
    }
}

fn fault<T>(key: impl ToString, cause: impl Into<String>) -> Result<T, Fault> {
    Err(Fault {
        at: vec![key.to_string()],
        cause: cause.into(),
    })
}

/// Writes a path of keys like `providers[0].tools.update`.
pub fn show(at: &[String]) -> String {
    let step = |key: &String| match key.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{key}"),
    };
    at.iter()
        .map(step)
        .collect::<String>()
        .trim_start_matches('.')
        .into()
}

fn each<T>(
    key: &str,
    items: &[T],
    mut check: impl FnMut(&T) -> Result<(), String>,
) -> Result<(), Fault> {
    for (index, item) in items.iter().enumerate() {
        check(item)
            .or_else(|cause| fault(index, cause))
            .map_err(|fault| fault.within(key))?;
    }
    Ok(())
}

pub fn check(config: &Config) -> Result<(), Fault> {
    each(
        "excludePaths",
        &config.exclude_paths,
        |pattern| match routing::literal_segments(pattern) {
            segments if segments.is_empty() => {
                Err("it needs a folder's name, or it would exclude everything".into())
            }
            segments
                if segments
                    .iter()
                    .any(|part| part.contains(['*', '?', '[', ']', '{', '}'])) =>
            {
                Err("the only wildcard is a whole ** segment".into())
            }
            _ => Ok(()),
        },
    )?;
    for (name, pin) in &config.plugins {
        pin.fault(name)
            .map_or(Ok(()), |cause| fault(name, cause))
            .map_err(|fault| fault.within("plugins"))?;
    }
    let mut names = HashSet::new();
    for (index, provider) in config.providers.iter().enumerate() {
        let checked = match names.insert(&provider.name) {
            true => check_provider(provider),
            false => fault(
                "name",
                format!("duplicate provider name \"{}\"", provider.name),
            ),
        };
        checked.map_err(|fault| fault.within(index).within("providers"))?;
    }
    Ok(())
}

impl ProviderEntry {
    /// For an entry that is not from the config file.
    pub fn check(&self) -> anyhow::Result<()> {
        check_provider(self).map_err(|Fault { at, cause }| {
            problem(format!("{}: {cause}", show(&at)), "correct that value")
        })
    }
}

fn check_provider(provider: &ProviderEntry) -> Result<(), Fault> {
    if provider.name.trim().is_empty() {
        return fault("name", "it must not be empty");
    }
    if provider.role() == Some(Role::ServerDriver) {
        if !provider.is_shared()
            && provider
                .command
                .as_ref()
                .is_none_or(|command| command.trim().is_empty())
        {
            return fault(
                "command",
                "give the MCP server to start, or its \"url\", or a \"plugin\"",
            );
        }
        if provider.tools.is_none() {
            return fault("tools", "this is required, with at least tools.update");
        }
    }
    let amounts = [
        ("timeoutMs", provider.timeout_ms),
        ("pollIntervalMs", provider.poll_interval_ms),
        ("killAfterMs", provider.kill_after_ms),
        (
            "keepWarmMs",
            provider.keep_warm_ms.filter(|time| *time != 0.0),
        ),
        ("maxMemoryMb", provider.max_memory_mb),
        ("maxDataMb", provider.max_data_mb),
    ];
    for (key, amount) in amounts {
        if amount.is_some_and(|amount| amount <= 0.0 || amount > f64::from(i32::MAX)) {
            return fault(key, format!("it must be above 0 and at most {}", i32::MAX));
        }
    }
    if provider
        .protocol_version
        .as_deref()
        .is_some_and(|version| !MCP_REVISIONS.contains(&version))
    {
        return fault(
            "protocolVersion",
            format!("it must be one of {}", MCP_REVISIONS.join(", ")),
        );
    }
    if let Some(Err(error)) = provider.id_pattern.as_deref().map(regex_syntax::parse) {
        return fault("idPattern", error.to_string());
    }
    each("detectFiles", &provider.detect_files, |file| {
        match file.trim().is_empty() {
            true => Err("it must not be empty".into()),
            false => Ok(()),
        }
    })?;
    each("projects", &provider.projects, |glob| {
        match glob.split('/').next() {
            Some("." | "..") => Err(
                "there is no current folder here; write an absolute path, or a folder's name"
                    .into(),
            ),
            _ => routing::project_glob(glob)
                .map(drop)
                .map_err(|error| error.to_string()),
        }
    })?;
    each("ignore", &provider.ignore, |glob| {
        Ignore::new(std::slice::from_ref(glob))
            .map(drop)
            .map_err(|error| error.to_string())
    })?;
    check_address(provider)?;
    check_exposures(provider)?;
    provider
        .tools
        .iter()
        .try_for_each(check_tools)
        .map_err(|fault| fault.within("tools"))
}

/// Checks how the server is reached, and how it names our folders.
fn check_address(provider: &ProviderEntry) -> Result<(), Fault> {
    provider
        .checked_url()
        .transpose()
        .or_else(|cause| fault("url", cause))?;
    for (name, parts) in provider.header_parts() {
        parts
            .or_else(|cause| fault(name, cause))
            .map_err(|fault| fault.within("headers"))?;
    }
    if provider.is_shared() && provider.protocol_version.as_deref() == Some(MCP_REVISIONS[0]) {
        return fault(
            "protocolVersion",
            format!("Streamable HTTP began with {}", MCP_REVISIONS[1]),
        );
    }
    let is_relative = |(ours, theirs): &(&String, &String)| {
        paths::expand(ours).is_relative() || !theirs.starts_with('/')
    };
    match provider.path_map.iter().find(is_relative) {
        Some((ours, _)) => fault(ours, "give our folder and the server's as absolute paths")
            .map_err(|fault| fault.within("pathMap")),
        None => Ok(()),
    }
}

fn check_exposures(provider: &ProviderEntry) -> Result<(), Fault> {
    let mut names = HashSet::new();
    each("expose", &provider.expose, |exposure| {
        let ExposureRules {
            tool,
            arguments,
            hide,
            ..
        } = exposure.rules();
        if provider.role() != Some(Role::ServerDriver) {
            Err("only an MCP provider has tools to expose; a plugin declares its own".into())
        } else if tool.trim().is_empty() || !names.insert(tool) {
            Err("each item must name a tool, and no two the same one".into())
        } else if let Some(name) = hide.iter().find(|name| arguments.contains_key(*name)) {
            Err(format!(
                "{name} is in both \"arguments\" and \"hide\"; the first hides it too"
            ))
        } else {
            check_placeholders(&arguments.into(), 0)
        }
    })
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
        let Some(recipe) = recipe else { continue };
        check_recipe(recipe, 0).map_err(|fault| fault.within(key))?;
        if recipe
            .steps()
            .iter()
            .rev()
            .skip(usize::from(key == "search"))
            .any(|step| step.hits.is_some())
        {
            return fault(key, "\"hits\" goes in the last step of tools.search");
        }
    }
    Ok(())
}

fn check_recipe(recipe: &Recipe, steps_before: usize) -> Result<(), Fault> {
    match recipe {
        Recipe::Tool(_) => Ok(()),
        Recipe::List(steps) if steps.is_empty() => fault(0, "a list needs at least one step"),
        Recipe::List(steps) => steps
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| match step {
                Recipe::List(_) => fault(index, "lists of steps do not nest"),
                step => check_recipe(step, index).map_err(|fault| fault.within(index)),
            }),
        Recipe::Step(step) => {
            let conditions = [
                ("failWhen", &step.fail_when[..]),
                ("busyWhen", &step.busy_when),
                ("until", step.until.as_slice()),
            ];
            for (key, conditions) in conditions {
                if conditions.iter().any(
                    |test| matches!(test, Condition::Field(test) if !test.pointer.starts_with('/')),
                ) {
                    return fault(key, NOT_A_POINTER);
                }
            }
            step.hits
                .iter()
                .try_for_each(check_hit_pointers)
                .map_err(|fault| fault.within("hits"))?;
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

fn check_hit_pointers(
    HitPointers {
        list,
        path,
        line,
        end_line,
        score,
        text,
        ..
    }: &HitPointers,
) -> Result<(), Fault> {
    let pointers = [
        ("list", list),
        ("path", path),
        ("line", line),
        ("endLine", end_line),
        ("score", score),
        ("text", text),
    ];
    let is_wrong = |pointer: &String| !pointer.is_empty() && !pointer.starts_with('/');
    pointers
        .iter()
        .find(|(_, pointer)| pointer.iter().any(is_wrong))
        .map_or(Ok(()), |(key, _)| fault(key, NOT_A_POINTER))
}

fn check_placeholders(value: &Value, steps_before: usize) -> Result<(), String> {
    match value {
        Value::Array(items) => items
            .iter()
            .try_for_each(|item| check_placeholders(item, steps_before)),
        Value::Object(fields) => fields
            .values()
            .try_for_each(|item| check_placeholders(item, steps_before)),
        Value::String(text) => {
            let first = recipe::split_placeholder(text);
            for (_, name, _) in
                std::iter::successors(first, |(.., rest)| recipe::split_placeholder(rest))
            {
                let is_earlier_reply =
                    recipe::reply_reference(name).is_some_and(|(step, _)| step < steps_before);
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

/// A warning for each key that has no effect. For an unknown one, it names the key that was probably meant.
pub fn ignored_keys(config: &Config) -> Vec<Warning> {
    let mut warnings = unknown_in::<Config>("", &config.unknown);
    for (index, provider) in config.providers.iter().enumerate() {
        warnings.extend(unknown_in::<ProviderEntry>(
            &format!("providers[{index}]."),
            &provider.unknown,
        ));
        if !provider.is_shared() && (provider.url.is_some() || !provider.headers.is_empty()) {
            warnings.push(Warning {
                message: format!("providers[{index}] is not reached over HTTP, so its url and headers are ignored"),
                remedy: "give an MCP provider either a command or a url".into(),
                is_mistake: true,
            });
        }
        if let Some(tools) = &provider.tools {
            warnings.extend(unknown_in::<Tools>(
                &format!("providers[{index}].tools."),
                &tools.unknown,
            ));
        }
    }
    warnings
}

fn unknown_in<T: schemars::JsonSchema>(prefix: &str, unknown: &Map<String, Value>) -> Vec<Warning> {
    let warning = |key: &String| {
        let schema = Value::from(schemars::schema_for!(T));
        let known = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let distance = |known: &&String| {
            strsim::damerau_levenshtein(&known.to_lowercase(), &key.to_lowercase())
        };
        let meant = known
            .min_by_key(distance)
            .filter(|known| distance(known) <= known.len().div_ceil(4));
        Warning {
            message: format!("{prefix}{key} is not a known key, and is ignored"),
            remedy: meant.map_or("remove it, unless another tool reads it".into(), |meant| {
                format!("did you mean \"{meant}\"?")
            }),
            is_mistake: meant.is_some(),
        }
    };
    unknown
        .keys()
        .filter(|key| *key != "$schema")
        .map(warning)
        .collect()
}
