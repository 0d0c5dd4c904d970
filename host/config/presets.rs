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
    /// Entries whose `tools.update` is this name were written from 0.5's version of the preset.
    upgrades: Option<String>,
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

/// Gives an entry from 0.5 what its preset has gained since. What the user set stays.
pub(super) fn upgrade(entry: &mut ProviderEntry) {
    let Some(Recipe::Tool(update)) = entry.tools.as_ref().map(|tools| &tools.update) else { return };
    let Some(preset) = all().find(|preset| preset.upgrades.as_ref() == Some(update)) else { return };
    let current = ProviderEntry::deserialize(&preset.provider).expect("a test loads every preset");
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
