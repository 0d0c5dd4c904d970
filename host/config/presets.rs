//! Ready-made provider entries. What each backend needs is data, in `plugins/presets`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::ProviderEntry;
use super::recipe::Recipe;
use crate::error::problem;

macro_rules! presets {
    ($($id:literal),*) => {
        [$(($id, include_str!(concat!("../../plugins/presets/", $id, ".json")))),*]
    };
}

const FILES: &[(&str, &str)] = &presets![
    "local",
    "socraticode",
    "code-review-graph",
    "jcodemunch",
    "code-index-mcp",
    "fastgraph",
    "codegraph",
    "claude-context",
    "generic-mcp"
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preset {
    #[serde(skip)]
    pub id: &'static str,
    /// The entry, as it goes into the config.
    pub provider: Value,
    /// 0.5 had this preset, without the variables, tools and markers that it has now.
    #[serde(default, rename = "wasIn0.5")]
    was_in_0_5: bool,
    /// An entry with this `command` or update tool drives the same backend, so the preset's facts hold for it.
    recognised_by: Option<String>,
}

pub fn all() -> impl Iterator<Item = Preset> {
    FILES.iter().map(|(id, json)| Preset { id, ..serde_json::from_str(json).expect("a test loads every preset") })
}

pub fn find(id: &str) -> Result<Preset> {
    all().find(|preset| preset.id == id).ok_or_else(|| {
        let ids: Vec<_> = FILES.iter().map(|(id, _)| *id).collect();
        problem(format!("unknown preset \"{id}\""), format!("choose one of: {}", ids.join(", ")))
    })
}

/// Gives an entry that was written from an earlier preset what that preset has gained since. What
/// the user set stays.
pub(super) fn upgrade(entry: &mut ProviderEntry) {
    let (update, is_bare_name) = match entry.tools.as_ref().map(|tools| &tools.update) {
        Some(Recipe::Tool(name)) => (name, true),
        Some(Recipe::Step(step)) => (&step.tool, false),
        _ => return,
    };
    let program = entry.command.as_deref().and_then(|command| command.rsplit('/').next());
    let is_its =
        |preset: &Preset| preset.recognised_by.as_ref().is_some_and(|name| name == update || program == Some(name));
    let Some(preset) = all().find(is_its) else { return };
    let current = ProviderEntry::deserialize(&preset.provider).expect("a test loads every preset");
    // These only describe the backend, so they start no index over.
    if entry.index_paths.is_empty() {
        entry.index_paths = current.index_paths.clone();
    }
    entry.leaves_out = entry.leaves_out.take().or(current.leaves_out.clone());
    entry.id_pattern = entry.id_pattern.take().or(current.id_pattern.clone());
    if is_bare_name && preset.was_in_0_5 {
        upgrade_from_0_5(entry, current);
    }
}

fn upgrade_from_0_5(entry: &mut ProviderEntry, current: ProviderEntry) {
    for (name, value) in current.env {
        entry.env.entry(name).or_insert(value);
    }
    if let Some(markers) = entry.busy_markers.as_mut().filter(|markers| !markers.is_empty()) {
        markers.extend(current.busy_markers.into_iter().flatten());
    }
    entry.id_variable = entry.id_variable.take().or(current.id_variable);
    entry.failure_markers = entry.failure_markers.take().or(current.failure_markers);
    entry.completion_markers = entry.completion_markers.take().or(current.completion_markers);
    if let Some((tools, current)) = entry.tools.as_mut().zip(current.tools) {
        tools.health = tools.health.take().or(current.health);
        tools.search = tools.search.take().or(current.search);
    }
}
