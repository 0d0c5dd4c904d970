//! The `init` operation, which writes the config file from a preset.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::StepRecorder;
use crate::config::ConfigFile;
use crate::config::edit::ConfigEditor;
use crate::config::presets::{self, Preset};
use crate::config::raw::RawConfig;
use crate::error::problem;
use crate::locations::Locations;
use crate::state::{State, files};
use crate::{app, config};

/// What to do if the config file exists already.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExists {
    Refuse,
    /// Replace the file's providers with the preset's provider, and keep the other keys.
    ReplaceProviders,
    /// Add the preset's provider with `alongside` set, so that it runs in addition to the others.
    AddAlongside,
}

/// A step that `run` reports.
pub enum InitStep {
    /// The old config file was invalid, so the whole file is replaced. Holds the path of a backup.
    KeptCopy(Utf8PathBuf),
    /// The config file was written.
    Wrote { file: Utf8PathBuf, preset: Preset },
}

/// Writes the preset's provider into the config file.
///
/// If `preset_id` is `None`, this only checks that `if_exists` allows writing, and returns no
/// steps. The `init` command then lists the presets to choose from.
pub fn run(
    locations: &Locations,
    preset_id: Option<&str>,
    if_exists: IfExists,
    on_step: impl FnMut(&InitStep),
) -> Result<Vec<InitStep>> {
    let config_path = &locations.config_file;
    if config_path.exists() && if_exists == IfExists::Refuse {
        return Err(problem(
            format!("the config {config_path} already exists"),
            "add a preset with --add, or replace its providers with --force; `codeindex-sync providers` lists the presets",
        ));
    }
    let Some(preset_id) = preset_id else {
        return Ok(Vec::new());
    };

    let preset = presets::find(preset_id)?;
    let config_file = app::config_file(locations);
    let state = app::open_state(locations)?;
    let mut steps = StepRecorder::new(on_step);

    let editor = if if_exists == IfExists::AddAlongside {
        let editor = ConfigEditor::open(config_file, &state)?;
        add_provider_alongside(&editor, &preset)?;
        editor
    } else if let Ok(editor) = open_and_replace_providers(config_file, &state, &preset) {
        editor
    } else {
        // Whatever made `open_and_replace_providers` fail, the old file is taken to be invalid. So
        // keep a copy of it, and start from an empty config.
        let copy_path = back_up_invalid_config(config_path)?;
        steps.record(InitStep::KeptCopy(copy_path));

        let blank_editor = ConfigEditor::blank(config_file, &state)?;
        replace_providers(blank_editor, &preset)?
    };

    let file = editor.save()?;
    steps.record(InitStep::Wrote { file, preset });
    Ok(steps.into_vec())
}

/// Adds the preset's provider with `alongside` set. Fails if a provider has that name already.
fn add_provider_alongside(editor: &ConfigEditor, preset: &Preset) -> Result<()> {
    let mut entry = preset.provider.clone();
    if editor.has_provider(&entry["name"]) {
        return Err(problem(
            format!("a provider named {} is configured already", entry["name"]),
            "edit or remove that entry",
        ));
    }

    entry["alongside"] = Value::Bool(true);
    editor.add_provider(&entry)
}

/// Fails if the config file cannot be read as JSON, or is still invalid with the new provider.
fn open_and_replace_providers<'a>(
    config_file: ConfigFile<'a>,
    state: &State,
    preset: &Preset,
) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(config_file, state)?;
    replace_providers(editor, preset)
}

/// Makes the preset's provider the only provider. The file keeps its other keys, and missing keys
/// are added with their default values. Fails if the resulting config is invalid.
fn replace_providers<'a>(editor: ConfigEditor<'a>, preset: &Preset) -> Result<ConfigEditor<'a>> {
    let defaults = RawConfig::default();
    editor.set_if_absent("root", &json!(config::default_root()?));
    editor.set_if_absent("excludePaths", &json!(defaults.exclude_paths));
    editor.set("providers", &Value::from([preset.provider.clone()]));
    // These defaults are floats. The casts make the file say `3`, and not `3.0`.
    editor.set_if_absent("maxAttempts", &json!(defaults.max_attempts as u64));
    editor.set_if_absent("backoffSeconds", &json!(defaults.backoff_seconds as u64));
    editor.set_if_absent("logMaxBytes", &json!(defaults.log_max_bytes as u64));

    editor.check()?;
    Ok(editor)
}

/// Copies the config file to `<config_path>.invalid`, and returns the path of the copy.
fn back_up_invalid_config(config_path: &Utf8Path) -> Result<Utf8PathBuf> {
    let copy_path = Utf8PathBuf::from(format!("{config_path}.invalid"));
    let content = files::read(config_path)?.unwrap_or_default();
    files::write(&copy_path, content)?;
    Ok(copy_path)
}
