//! Installs a plugin, and adds a provider that runs it. `prepare` changes nothing, so that the user
//! can be asked for consent before `install`.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::{Offer, pin};
use crate::app::{self, App};
use crate::built_in;
use crate::config::edit::ConfigEditor;
use crate::config::{self, ProviderEntry};
use crate::error::problem;
use crate::provider::installed::{self, InstalledPlugin};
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
    /// The entry as it is stored, if it is new.
    written: Option<Value>,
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
    check_name_is_free(app, name, request.is_link)?;
    let mut written = json!({"name": name, "plugin": name, "alongside": true});
    let has_choices = !request.settings.is_empty() || !request.projects.is_empty();
    if !request.settings.is_empty() {
        written["settings"] = request.settings.into();
    }
    if !request.projects.is_empty() {
        written["projects"] = request.projects.into();
    }
    // A config from before pins, or one that pins the plugin that a link stands in for, has its provider already.
    // An unpinned entry with a built-in's name means the built-in.
    let config = app::config_file(&app.locations).load()?;
    let (entry, written) = match config
        .providers_of_plugin(name)
        .first()
        .filter(|_| built_in::by_name(name).is_none() || config.plugins.contains_key(name))
    {
        Some(entry) if has_choices => {
            return Err(problem(
                format!(
                    "the config's provider {} will run it, with its own settings and projects",
                    entry.name
                ),
                "leave out --setting and --projects, or choose another --name",
            ));
        }
        Some(entry) => ((*entry).clone(), None),
        None => (ProviderEntry::from_json(&written)?, Some(written)),
    };
    if request.is_link {
        if written.is_some() && config.provider(name).is_some() {
            return Err(already_configured(name));
        }
        return Ok(Prepared {
            entry,
            offer,
            root: app.config.root(),
            written,
        });
    }
    // The edit is tried now and thrown away, so that the config is not locked while the user thinks.
    drop(edit_config(app, written.as_ref(), &offer.record)?);
    // Configuring a first provider brings the default root into force.
    let root = app.config.root().map_or_else(config::default_root, Ok)?;
    Ok(Prepared {
        entry,
        offer,
        root: Some(root),
        written,
    })
}

impl Prepared {
    /// Installs the plugin and adds its provider. Returns the config file's path, unless this is a link.
    pub fn install(&self, app: &App) -> Result<Option<Utf8PathBuf>> {
        let (state, record) = (&app.state, &self.offer.record);
        if record.is_linked {
            let replaced = InstalledPlugin::find(state, &record.name)?.unwrap_or_default();
            self.offer.install(state)?;
            link::set_provider(state, &record.name, self.written.clone())?;
            return app.loader.discard_unused(&replaced.digest).map(|()| None);
        }
        let editor = edit_config(app, self.written.as_ref(), record)?;
        self.offer.install(state)?;
        let undo = || {
            record
                .delete(state)
                .and_then(|()| app.loader.discard_unused(&record.digest))
        };
        editor.save().map(Some).inspect_err(|_| drop(undo()))
    }
}

/// A link may stand in for a plugin that the config pins, since `plugin install` can bring that one back.
fn check_name_is_free(app: &App, name: &str, is_link: bool) -> Result<()> {
    let is_pinned = app.config.plugins.contains_key(name);
    let (state, command) = match InstalledPlugin::find(&app.state, name)? {
        _ if is_link && is_pinned => return Ok(()),
        Some(old) if old.is_linked && is_link => return Ok(()),
        Some(old) if old.is_linked => ("linked", format!("remove {name}")),
        Some(_) => ("installed", format!("update {name}")),
        None if is_pinned => ("pinned in the config", "install".into()),
        None => return Ok(()),
    };
    Err(problem(
        format!("a plugin named {name} is {state} already"),
        format!("run `codeindex-sync plugin {command}`, or choose another --name"),
    ))
}

fn edit_config<'a>(
    app: &'a App,
    entry: Option<&Value>,
    record: &InstalledPlugin,
) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
    // Another process may have taken the name while the user was asked.
    check_name_is_free(app, &record.name, false)?;
    if let Some(entry) = entry {
        if editor.has_provider(&entry["name"]) {
            return Err(already_configured(&record.name));
        }
        editor.add_provider(entry)?;
    }
    editor.set_pin(&record.name, &pin::of(record))?;
    editor.check().map(|()| editor)
}

fn already_configured(name: &str) -> anyhow::Error {
    problem(
        format!("a provider named {name} is configured already"),
        "remove that entry, or choose another --name",
    )
}
