//! Ready-made provider entries. What each backend needs is data, in `plugins/presets`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::error::problem;

macro_rules! presets {
    ($($id:literal),*) => {
        [$(($id, include_str!(concat!("../../plugins/presets/", $id, ".json")))),*]
    };
}

/// Each preset's id, and the text of its file.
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
    /// Whether version 0.5 had this preset. An entry that 0.5 wrote from the preset lacks some
    /// keys, which `compat::config` fills in.
    #[serde(default, rename = "wasIn0.5")]
    pub was_in_0_5: bool,
    /// If an entry's `command` or `tools.update` has this name, `compat::config` takes the entry to
    /// come from this preset, and adds the keys that the preset has gained since.
    pub recognised_by: Option<String>,
}

pub fn all() -> impl Iterator<Item = Preset> {
    FILES.iter().map(|&(id, json)| {
        let mut preset: Preset = serde_json::from_str(json).expect("a test loads every preset");
        preset.id = id;
        preset
    })
}

pub fn find(id: &str) -> Result<Preset> {
    if let Some(preset) = all().find(|preset| preset.id == id) {
        return Ok(preset);
    }
    let ids: Vec<&str> = FILES.iter().map(|(id, _)| *id).collect();
    Err(problem(
        format!("unknown preset \"{id}\""),
        format!("choose one of: {}", ids.join(", ")),
    ))
}
