//! Writes a config from a preset.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::Steps;
use crate::app;
use crate::config::edit::ConfigEditor;
use crate::config::presets::{self, Preset};
use crate::config::raw::RawConfig;
use crate::config::{self};
use crate::error::problem;
use crate::locations::Locations;
use crate::state::files;

/// What to do if there is a config already.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExists {
    Refuse,
    ReplaceProviders,
    AddAlongside,
}

pub enum Step {
    /// The old file was not valid, so it is replaced whole, and this is a copy of it.
    KeptCopy(Utf8PathBuf),
    Wrote {
        file: Utf8PathBuf,
        preset: Preset,
    },
}

/// With None for `preset_id` there is no step: it only checks that a config could be written.
pub fn run(
    places: &Locations,
    preset_id: Option<&str>,
    if_exists: IfExists,
    on_step: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        if places.config_file.exists() && if_exists == IfExists::Refuse {
            return Err(problem(
                format!("the config {} already exists", places.config_file),
                "add a preset with --add, or replace its providers with --force; `codeindex-sync providers` lists the presets",
            ));
        }
        let Some(preset) = preset_id.map(presets::find).transpose()? else {
            return Ok(());
        };
        let (file, state) = (app::config_file(places), app::open_state(places)?);
        let opened = ConfigEditor::open(file, &state);
        let editor = if if_exists == IfExists::AddAlongside {
            add_alongside(opened?, &preset)?
        } else if let Ok(editor) = opened.and_then(|editor| replace_providers(editor, &preset)) {
            editor
        } else {
            let copy = Utf8PathBuf::from(format!("{}.invalid", places.config_file));
            files::write(&copy, files::read(&places.config_file)?.unwrap_or_default())?;
            done.push(Step::KeptCopy(copy));
            replace_providers(ConfigEditor::blank(file, &state)?, &preset)?
        };
        done.push(Step::Wrote {
            file: editor.save()?,
            preset,
        });
        Ok(())
    })
}

fn add_alongside<'a>(editor: ConfigEditor<'a>, preset: &Preset) -> Result<ConfigEditor<'a>> {
    let mut entry = preset.provider.clone();
    if editor.has_provider(&entry["name"]) {
        return Err(problem(
            format!("a provider named {} is configured already", entry["name"]),
            "edit or remove that entry",
        ));
    }
    entry["alongside"] = true.into();
    editor.add_provider(&entry).map(|()| editor)
}

/// Keeps the file's other keys, and spells out the defaults of those that it lacks.
fn replace_providers<'a>(editor: ConfigEditor<'a>, preset: &Preset) -> Result<ConfigEditor<'a>> {
    let defaults = RawConfig::default();
    editor.set_if_absent("root", &json!(config::default_root()?));
    editor.set_if_absent("excludePaths", &json!(defaults.exclude_paths));
    editor.set("providers", &Value::from([preset.provider.clone()]));
    editor.set_if_absent("maxAttempts", &json!(defaults.max_attempts as u64));
    editor.set_if_absent("backoffSeconds", &json!(defaults.backoff_seconds as u64));
    editor.set_if_absent("logMaxBytes", &json!(defaults.log_max_bytes as u64));
    editor.check().map(|()| editor)
}
