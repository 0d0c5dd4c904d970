use anyhow::Result;
use camino::Utf8Path;
use serde_json::json;

use super::SettingArgs;
use super::offer::{self, Offer};
use crate::app::App;
use crate::commands::context::open_app;
use crate::config::edit::ConfigEditor;
use crate::config::{self, Config, ProviderEntry};
use crate::error::problem;
use crate::paths;
use crate::places::Places;
use crate::provider::installed::{self, Installed};
use crate::state::State;
use crate::ui::{self, Mark};

/// Install a plugin, and add a provider that runs it alongside the others
#[derive(clap::Args)]
pub struct Args {
    /// A file, an https URL, or oci://registry/name:tag
    source: String,

    /// Refuse it unless it has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// What to call the plugin and its provider [default: the plugin's own name]
    #[arg(long)]
    name: Option<String>,

    #[command(flatten)]
    settings: SettingArgs,

    /// Run it only in projects whose path matches
    #[arg(long, value_name = "GLOB", value_parser = anchored)]
    projects: Vec<String>,

    /// Grant what it asks for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<()> {
    let app = open_app()?;
    let App { places, state, config, loader, .. } = &app;
    let mut offer = Offer::fetch(loader, &args.source, args.sha256.as_deref())?;
    offer.record.name = args.name.unwrap_or(offer.record.name.clone());
    let name = &offer.record.name;
    installed::check_name(name)?;
    let entry = ui::without_nulls(json!({
        "name": name, "plugin": name, "alongside": true,
        "settings": Some(args.settings.to_json()).filter(|settings| *settings != json!({})),
        "projects": Some(&args.projects).filter(|globs| !globs.is_empty()),
    }));
    // Tried before the question, but the file is not held open while the user thinks.
    drop(draft_with(places, state, &entry, name)?);
    offer::show(&offer.record, &offer.plugin);
    offer::show_grants(
        "It asks to:",
        &offer.record.needs,
        Some(&serde_json::from_value::<ProviderEntry>(entry.clone())?),
    );
    ui::line(format!("It will see {}.", audience(config, &args.projects)?));
    offer::consent(args.yes)?;

    let editor = draft_with(places, state, &entry, name)?;
    offer.install()?;
    let file = editor.save().inspect_err(|_| drop(offer.record.delete(state)))?;
    ui::item(Mark::Good, format!("Added {name} to {file}; the next sync runs it"));
    Ok(())
}

fn draft_with<'a>(
    places: &'a Places,
    state: &State,
    entry: &serde_json::Value,
    name: &str,
) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(crate::app::config_file(places), state)?;
    if Installed::find(state, name)?.is_some() {
        return Err(problem(
            format!("a plugin named {name} is installed already"),
            format!("run `codeindex-sync plugin update {name}`, or choose another --name"),
        ));
    }
    if editor.has_provider(&entry["name"]) {
        return Err(problem(
            format!("a provider named {name} is configured already"),
            "remove that entry, or choose another --name",
        ));
    }
    editor.add_provider(entry)?;
    editor.check().map(|()| editor)
}

fn audience(config: &Config, globs: &[String]) -> Result<String> {
    if !globs.is_empty() {
        return Ok(format!("only projects that match {}", globs.join(" or ")));
    }
    // A first provider brings the default root with it.
    let root = config.root().map_or_else(config::default_root, Ok)?;
    Ok(format!("every project that you sync, and every repository under {root}; --projects narrows that"))
}

/// In the config a relative glob matches at any depth, which is not what `.` or `../x` means here.
fn anchored(glob: &str) -> Result<String> {
    if !matches!(glob.split('/').next(), Some("." | "..")) {
        return Ok(glob.into());
    }
    let here = globset::escape(paths::absolute(".".as_ref())?.as_str());
    Ok(paths::lexical(&Utf8Path::new(&here).join(glob)).into())
}
