//! Config files written for 0.5, or from an earlier version of a preset.

use serde::Deserialize;

use crate::config::presets::{self, Preset};
use crate::config::raw::RawEntry;
use crate::config::recipe::Recipe;

/// The keys that 0.5 did not know, or ignored if their value had the wrong type. A config with a
/// wrong type at one of these keys must keep loading.
const LENIENT_KEYS: [&str; 6] = [
    "root",
    "providers",
    "plugins",
    "maxAttempts",
    "backoffSeconds",
    "logMaxBytes",
];
/// The same, for the keys of an entry in `providers`.
const LENIENT_PROVIDER_KEYS: [&str; 10] = [
    "args",
    "description",
    "env",
    "repoArg",
    "detectFiles",
    "markerContent",
    "busyMarkers",
    "asyncIndexMarkers",
    "progressMarkers",
    "timeoutMs",
];

/// Returns whether 0.5 ignored a value of the wrong type at this path of keys.
pub fn ignores_wrong_type(keys: &[&str]) -> bool {
    match *keys {
        [key] => LENIENT_KEYS.contains(&key),
        ["providers", _index, key] => LENIENT_PROVIDER_KEYS.contains(&key),
        // `update` is the only required tool.
        ["providers", _index, "tools", operation] => operation != "update",
        ["providers", _index, "detectFiles", _item] => false,
        ["providers", _index, key, _item] => LENIENT_PROVIDER_KEYS.contains(&key),
        _ => false,
    }
}

/// Gives an entry that was written from a preset the keys that the preset has gained since. The
/// values that the user has set are kept.
pub fn upgrade_entry(entry: &mut RawEntry) {
    let Some(preset) = preset_of(entry) else {
        return;
    };
    let preset_entry = RawEntry::deserialize(&preset.provider).expect("a test loads every preset");

    // These three keys only describe the backend, so adding them does not make an index start over.
    if entry.index_paths.is_empty() {
        entry.index_paths = preset_entry.index_paths.clone();
    }
    set_if_none(&mut entry.leaves_out, &preset_entry.leaves_out);
    set_if_none(&mut entry.id_pattern, &preset_entry.id_pattern);

    // In 0.5, `update` was always a tool's name. An entry with any other form was written later.
    let update = entry.tools.as_ref().map(|tools| &tools.update);
    if preset.was_in_0_5 && matches!(update, Some(Recipe::Tool(_))) {
        upgrade_from_0_5(entry, &preset_entry);
    }
}

/// Returns the preset that drives the same backend as `entry`, judged by its update tool or its
/// program.
fn preset_of(entry: &RawEntry) -> Option<Preset> {
    let update_tool = match &entry.tools.as_ref()?.update {
        Recipe::Tool(name) => name,
        Recipe::Step(step) => &step.tool,
        Recipe::List(_) => return None,
    };
    let command = entry.command.as_deref().unwrap_or_default();
    let program = command.rsplit('/').next().unwrap_or(command);
    for preset in presets::all() {
        if let Some(name) = &preset.recognised_by
            && (name == update_tool || name == program)
        {
            return Some(preset);
        }
    }
    None
}

/// Adds the variables, markers and tools that the preset has and the entry lacks. These markers are
/// phrases that show a server's state in its replies.
fn upgrade_from_0_5(entry: &mut RawEntry, preset_entry: &RawEntry) {
    for (name, value) in &preset_entry.env {
        entry.env.entry(name.clone()).or_insert(value.clone());
    }
    // The preset's markers are added to the user's own. An empty `busyMarkers` turns the detection
    // of a busy server off, and must stay empty.
    if let Some(markers) = &mut entry.busy_markers
        && !markers.is_empty()
    {
        markers.extend(preset_entry.busy_markers.clone().unwrap_or_default());
    }
    set_if_none(&mut entry.id_variable, &preset_entry.id_variable);
    set_if_none(&mut entry.failure_markers, &preset_entry.failure_markers);
    set_if_none(
        &mut entry.completion_markers,
        &preset_entry.completion_markers,
    );
    if let Some(tools) = &mut entry.tools
        && let Some(preset_tools) = &preset_entry.tools
    {
        set_if_none(&mut tools.health, &preset_tools.health);
        set_if_none(&mut tools.search, &preset_tools.search);
    }
}

fn set_if_none<T: Clone>(value: &mut Option<T>, default: &Option<T>) {
    if value.is_none() {
        value.clone_from(default);
    }
}
