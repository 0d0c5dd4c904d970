use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use crate::commands::context::open_state;
use crate::config::edit::ConfigEditor;
use crate::config::presets::{self, Preset};
use crate::config::{self, Config};
use crate::error::problem;
use crate::places::Places;
use crate::state::{State, files};
use crate::ui::{self, Mark};

/// Write a config from a preset
#[derive(clap::Args)]
pub struct Args {
    /// The preset to use; without it, they are listed
    #[arg(long, value_name = "ID")]
    preset: Option<String>,

    /// Replace the providers of an existing config
    #[arg(long)]
    force: bool,

    /// Add the preset alongside the providers that are there
    #[arg(long, requires = "preset", conflicts_with = "force")]
    add: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let places = &Places::from_environment()?;
    let path = &places.config_file;
    if path.exists() && !args.force && !args.add {
        return Err(problem(
            format!("the config {path} already exists"),
            "add a preset with --add, or replace its providers with --force; `codeindex-sync providers` lists the presets",
        ));
    }
    let Some(id) = args.preset else {
        super::providers::print_presets();
        ui::remedy("choose one with: codeindex-sync init --preset <id>");
        return Ok(ExitCode::SUCCESS);
    };
    let preset = presets::find(&id)?;
    let state = open_state()?;
    let editor = if args.add { add(places, &state, &preset)? } else { replace(places, &state, &preset)? };
    ui::item(Mark::Good, format!("Wrote {} with the provider {}", editor.save()?, preset.provider["name"]));
    let needs_marker = preset.provider.get("markerContent").is_some();
    ui::remedy(format!(
        "in a repository, run: {}codeindex-sync sync",
        if needs_marker { "codeindex-sync claim && " } else { "" }
    ));
    Ok(ExitCode::SUCCESS)
}

fn add<'a>(places: &'a Places, state: &State, preset: &Preset) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(crate::app::config_file(places), state)?;
    let mut entry = preset.provider.clone();
    if editor.has_provider(&entry["name"]) {
        return Err(problem(
            format!("a provider named {} is configured already", entry["name"]),
            "edit or remove that entry",
        ));
    }
    entry["alongside"] = true.into();
    editor.add_provider(&entry)?;
    Ok(editor)
}

/// Keeps the file's other keys if it is valid without its providers, and else a copy of it.
fn replace<'a>(places: &'a Places, state: &State, preset: &Preset) -> Result<ConfigEditor<'a>> {
    let fill = |editor: ConfigEditor<'a>| -> Result<ConfigEditor<'a>> {
        let defaults = Config::default();
        editor.set_if_absent("root", &json!(config::default_root()?));
        editor.set_if_absent("excludePaths", &json!(defaults.exclude_paths));
        editor.set("providers", &Value::from([preset.provider.clone()]));
        editor.set_if_absent("maxAttempts", &json!(defaults.max_attempts as u64));
        editor.set_if_absent("backoffSeconds", &json!(defaults.backoff_seconds as u64));
        editor.set_if_absent("logMaxBytes", &json!(defaults.log_max_bytes as u64));
        editor.check().map(|()| editor)
    };
    ConfigEditor::open(crate::app::config_file(places), state).and_then(fill).or_else(|_| {
        let path = &places.config_file;
        let copy = camino::Utf8PathBuf::from(format!("{path}.invalid"));
        files::write(&copy, files::read(path)?.unwrap_or_default())?;
        ui::item(Mark::Warning, format!("The old config was invalid; a copy is at {copy}"));
        fill(ConfigEditor::blank(crate::app::config_file(places), state)?)
    })
}
