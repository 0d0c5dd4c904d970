//! Config files written for 0.5, or from an earlier version of a preset.

use serde::Deserialize;

use crate::config::ProviderEntry;
use crate::config::presets::{self, Preset};
use crate::config::recipe::Recipe;

/// Keys whose value 0.5 ignored when it had the wrong type, or did not know. Such files must keep loading.
const LENIENT_KEYS: [&str; 6] = [
    "root",
    "providers",
    "plugins",
    "maxAttempts",
    "backoffSeconds",
    "logMaxBytes",
];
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

/// Whether 0.5 ignored a value of the wrong type at this path of keys.
pub fn ignores_wrong_type(at: &[&str]) -> bool {
    match *at {
        [key] => LENIENT_KEYS.contains(&key),
        ["providers", _, key] => LENIENT_PROVIDER_KEYS.contains(&key),
        ["providers", _, "tools", key] => key != "update",
        ["providers", _, key, _] => key != "detectFiles" && LENIENT_PROVIDER_KEYS.contains(&key),
        _ => false,
    }
}

/// Gives an entry that was written from a preset what that preset has gained since. What the user
/// set stays as it is.
pub fn upgrade(entry: &mut ProviderEntry) {
    let (update_tool, is_bare_name) = match entry.tools.as_ref().map(|tools| &tools.update) {
        Some(Recipe::Tool(name)) => (name, true),
        Some(Recipe::Step(step)) => (&step.tool, false),
        _ => return,
    };
    let program = entry
        .command
        .as_deref()
        .and_then(|command| command.rsplit('/').next());
    let drives_same_backend = |preset: &Preset| {
        preset
            .recognised_by
            .as_ref()
            .is_some_and(|name| name == update_tool || program == Some(name))
    };
    let Some(preset) = presets::all().find(drives_same_backend) else {
        return;
    };
    let current = ProviderEntry::deserialize(&preset.provider).expect("a test loads every preset");
    // `indexPaths`, `leavesOut` and `idPattern` only describe the backend, so adding them causes no rebuild.
    if entry.index_paths.is_empty() {
        entry.index_paths = current.index_paths.clone();
    }
    entry.leaves_out = entry.leaves_out.take().or(current.leaves_out.clone());
    entry.id_pattern = entry.id_pattern.take().or(current.id_pattern.clone());
    // 0.5 knew only bare tool names, so an entry whose `update` is a step is newer.
    if is_bare_name && preset.was_in_0_5 {
        upgrade_from_0_5(entry, current);
    }
}

fn upgrade_from_0_5(entry: &mut ProviderEntry, current: ProviderEntry) {
    for (name, value) in current.env {
        entry.env.entry(name).or_insert(value);
    }
    if let Some(markers) = entry
        .busy_markers
        .as_mut()
        .filter(|markers| !markers.is_empty())
    {
        markers.extend(current.busy_markers.into_iter().flatten());
    }
    entry.id_variable = entry.id_variable.take().or(current.id_variable);
    entry.failure_markers = entry.failure_markers.take().or(current.failure_markers);
    entry.completion_markers = entry
        .completion_markers
        .take()
        .or(current.completion_markers);
    if let Some((tools, current)) = entry.tools.as_mut().zip(current.tools) {
        tools.health = tools.health.take().or(current.health);
        tools.search = tools.search.take().or(current.search);
    }
}
