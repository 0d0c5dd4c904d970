//! Installs a plugin, and adds a provider that runs it. `prepare` changes nothing, so that the user
//! can be asked for consent before `install`.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::{Offer, pin};
use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::config::{self, ProviderEntry};
use crate::error::problem;
use crate::provider::installed::{self, Installed};
use crate::provider::{link, source};

pub struct Request<'a> {
    pub source: &'a str,
    pub sha256: Option<&'a str>,
    /// The name of the plugin and of its provider. The default is the plugin's own name.
    pub name: Option<&'a str>,
    pub settings: Map<String, Value>,
    pub projects: &'a [String],
    /// Follow the file as it is rebuilt, and leave the config alone.
    pub is_link: bool,
}

pub struct Prepared {
    pub offer: Offer,
    /// The provider that will run the plugin.
    pub entry: ProviderEntry,
    /// If the entry names no projects, the plugin will see every repository under this folder.
    pub root: Option<Utf8PathBuf>,
    /// The new entry as it is stored.
    written: Value,
}

pub fn prepare(app: &App, request: Request) -> Result<Prepared> {
    if request.is_link && !source::is_file(request.source) {
        return Err(problem(
            "only a file can be linked",
            "give the .wasm file that your build makes, or leave out --link",
        ));
    }
    let mut offer = Offer::fetch(&app.loader, request.source, request.sha256)?;
    offer.record.is_linked = request.is_link;
    if let Some(name) = request.name {
        offer.record.name = name.into();
    }
    let name = &offer.record.name;
    installed::check_name(name)?;
    let mut written = json!({"name": name, "plugin": name, "alongside": true});
    let has_choices = !request.settings.is_empty() || !request.projects.is_empty();
    if !request.settings.is_empty() {
        written["settings"] = request.settings.into();
    }
    if !request.projects.is_empty() {
        written["projects"] = request.projects.into();
    }
    let entry: ProviderEntry = serde_json::from_value(written.clone())?;
    if request.is_link {
        let entry = provider_for_link(app, entry, has_choices)?;
        return Ok(Prepared { entry, offer, root: app.config.root(), written });
    }
    // The edit is tried now and thrown away, so that the config is not locked while the user thinks.
    drop(edit_config(app, &written, &offer.record)?);
    // Configuring a first provider brings the default root into force.
    let root = app.config.root().map_or_else(config::default_root, Ok)?;
    Ok(Prepared { entry, offer, root: Some(root), written })
}

impl Prepared {
    /// Installs the plugin and adds its provider. Returns the config file's path, unless this is a link.
    pub fn install(&self, app: &App) -> Result<Option<Utf8PathBuf>> {
        let (state, record) = (&app.state, &self.offer.record);
        if record.is_linked {
            let replaced = Installed::find(state, &record.name)?.unwrap_or_default();
            self.offer.install(state)?;
            link::set_provider(state, &record.name, Some(self.written.clone()))?;
            return app.loader.discard_unused(&replaced.digest).map(|()| None);
        }
        let editor = edit_config(app, &self.written, record)?;
        self.offer.install(state)?;
        let undo = || record.delete(state).and_then(|()| app.loader.discard_unused(&record.digest));
        editor.save().map(Some).inspect_err(|_| drop(undo()))
    }
}

/// A link may stand in for a plugin that the config pins, since `plugin install` can bring that one back. Then, or if
/// the user has written an entry for it, the config's provider runs it.
fn provider_for_link(app: &App, own: ProviderEntry, has_choices: bool) -> Result<ProviderEntry> {
    let (name, config) = (&own.name, app::config_file(&app.places).load()?);
    if Installed::find(&app.state, name)?.is_some_and(|old| !old.is_linked) && !config.plugins.contains_key(name) {
        return Err(already_installed(name));
    }
    match config.providers.iter().find(|entry| entry.plugin() == name) {
        Some(entry) if has_choices => Err(problem(
            format!("the config's provider {} will run it, with its own settings and projects", entry.name),
            "leave out --setting and --projects, or choose another --name",
        )),
        Some(entry) => Ok(entry.clone()),
        None if config.provider(name).is_some() => Err(already_configured(name)),
        None => own.check().map(|()| own),
    }
}

fn edit_config<'a>(app: &'a App, entry: &Value, record: &Installed) -> Result<ConfigEditor<'a>> {
    let (name, editor) = (&record.name, ConfigEditor::open(app::config_file(&app.places), &app.state)?);
    match Installed::find(&app.state, name)? {
        Some(old) if old.is_linked => {
            let remedy = format!("run `codeindex-sync plugin remove {name}` first, or choose another --name");
            return Err(problem(format!("a plugin named {name} is linked already"), remedy));
        }
        Some(_) => return Err(already_installed(name)),
        None if app.config.plugins.contains_key(name) => {
            let remedy = "get that one with `codeindex-sync plugin install`, or choose another --name";
            return Err(problem(format!("the config pins a plugin named {name} already"), remedy));
        }
        None if editor.has_provider(&entry["name"]) => return Err(already_configured(name)),
        None => {}
    }
    editor.add_provider(entry)?;
    editor.set_pin(name, &pin::of(record))?;
    editor.check().map(|()| editor)
}

fn already_installed(name: &str) -> anyhow::Error {
    problem(
        format!("a plugin named {name} is installed already"),
        format!("run `codeindex-sync plugin update {name}`, or choose another --name"),
    )
}

fn already_configured(name: &str) -> anyhow::Error {
    problem(format!("a provider named {name} is configured already"), "remove that entry, or choose another --name")
}
