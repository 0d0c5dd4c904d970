//! Installs a plugin, and adds a provider that runs it. `prepare` changes nothing, so that the user
//! can be asked for consent before `install`.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::Offer;
use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::config::{self, ProviderEntry};
use crate::error::problem;
use crate::provider::installed::{self, Installed};

pub struct Request<'a> {
    pub source: &'a str,
    pub sha256: Option<&'a str>,
    /// The name of the plugin and of its provider. The default is the plugin's own name.
    pub name: Option<&'a str>,
    pub settings: Map<String, Value>,
    pub projects: &'a [String],
}

pub struct Prepared<'a> {
    pub offer: Offer<'a>,
    pub entry: ProviderEntry,
    /// The config's root. If the entry names no projects, the plugin will see every repository under it.
    pub root: Utf8PathBuf,
    /// The entry as it goes into the config.
    written: Value,
}

pub fn prepare<'a>(app: &'a App, request: Request) -> Result<Prepared<'a>> {
    let mut offer = Offer::fetch(&app.loader, request.source, request.sha256)?;
    if let Some(name) = request.name {
        offer.record.name = name.into();
    }
    let name = &offer.record.name;
    installed::check_name(name)?;
    let mut written = json!({"name": name, "plugin": name, "alongside": true});
    if !request.settings.is_empty() {
        written["settings"] = request.settings.into();
    }
    if !request.projects.is_empty() {
        written["projects"] = request.projects.into();
    }
    // The edit is tried now and thrown away, so that the config is not locked while the user thinks.
    drop(edit_config(app, &written, name)?);
    // Configuring a first provider brings the default root into force.
    let root = app.config.root().map_or_else(config::default_root, Ok)?;
    Ok(Prepared { entry: serde_json::from_value(written.clone())?, offer, root, written })
}

impl Prepared<'_> {
    /// Installs the plugin and adds its entry to the config. Returns the config file's path.
    pub fn install(&self, app: &App) -> Result<Utf8PathBuf> {
        let editor = edit_config(app, &self.written, &self.entry.name)?;
        self.offer.install()?;
        editor.save().inspect_err(|_| drop(self.offer.record.delete(&app.state)))
    }
}

fn edit_config<'a>(App { places, state, .. }: &'a App, entry: &Value, name: &str) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(app::config_file(places), state)?;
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
