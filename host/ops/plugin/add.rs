//! The `plugin add` command: installs a plugin and, unless it is a language, adds a provider that
//! runs it.
//!
//! `prepare` changes nothing, so that the user can be asked for consent before
//! `PreparedAdd::install`.
//!
//! An added plugin gets a *pin*: its source and SHA-256, saved in the config. A *link* gets none,
//! since its file is reloaded whenever its author rebuilds it.

use anyhow::Result;
use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::{FetchedPlugin, pin};
use crate::app::{self, App};
use crate::built_in;
use crate::config::edit::ConfigEditor;
use crate::config::{self, Config, ProviderEntry};
use crate::error::problem;
use crate::provider::installed::{self, InstalledPlugin};
use crate::provider::{link, source};

/// The plugin to add, and how to configure its provider.
pub struct AddRequest<'a> {
    pub source: &'a str,
    /// The digest that the plugin must have.
    pub sha256: Option<&'a str>,
    /// The name of the plugin and of its provider. The default is the plugin's own name.
    pub name: Option<&'a str>,
    pub settings: Map<String, Value>,
    /// Globs for the projects that the provider runs in. Empty for all projects.
    pub projects: &'a [String],
    /// Whether to link the plugin: its file is reloaded whenever it is rebuilt, and the config is
    /// not changed.
    pub is_link: bool,
}

/// A plugin that has passed all checks, and can be installed once the user consents.
pub struct PreparedAdd {
    pub fetched: FetchedPlugin,
    /// The provider that will run the plugin. `None` for a language.
    pub entry: Option<ProviderEntry>,
    /// The config's `root` after the plugin is added, if it has one. Hooks index every repository
    /// under that folder, so the plugin will see them all unless `entry` names its projects.
    pub root: Option<Utf8PathBuf>,
    /// The entry to store, or `None` if the config has the provider already or needs none.
    new_entry_json: Option<Value>,
}

/// Fetches the plugin, and checks that it can be added.
pub fn prepare(app: &App, request: AddRequest) -> Result<PreparedAdd> {
    if request.is_link && !source::is_file(request.source) {
        return Err(problem(
            "only a file can be linked",
            "give the .wasm file that your build makes, or leave out --link",
        ));
    }

    let mut fetched = FetchedPlugin::fetch(&app.loader, request.source, request.sha256)?;
    fetched.record.is_linked = request.is_link;
    if let Some(name) = request.name {
        fetched.record.name = name.into();
    }
    let name = &fetched.record.name;
    installed::check_name(name)?;
    check_name_is_free(app, &fetched.record)?;

    // Read the config file again, because `app.config` also has the providers of linked plugins,
    // which are not in the file.
    let file_config = app::config_file(&app.locations).load()?;
    let (entry, new_entry_json) = if fetched.record.is_language() {
        check_language_request(&request)?;
        (None, None)
    } else if let Some(existing_entry) = find_existing_provider(&file_config, name) {
        check_request_has_no_options(&request, existing_entry)?;
        (Some(existing_entry.clone()), None)
    } else {
        let entry_json = build_entry_json(name, &request);
        let entry = ProviderEntry::from_json(&entry_json)?;
        (Some(entry), Some(entry_json))
    };

    if request.is_link {
        // A link does not go through `edit_config`, so check here that no provider in the config
        // file has the new provider's name.
        let adds_provider = new_entry_json.is_some();
        if adds_provider && file_config.provider(name).is_some() {
            return Err(provider_exists_error(name));
        }
    } else {
        // Try the edit without saving it, to fail before the user is asked for consent. Dropping
        // the editor unlocks the config while the user decides.
        let trial_editor = edit_config(app, new_entry_json.as_ref(), &fetched.record)?;
        drop(trial_editor);
    }

    // The default root applies once the config file has a provider. A link adds none to that file.
    let mut root = app.config.root();
    if root.is_none() && !request.is_link {
        root = Some(config::default_root()?);
    }

    Ok(PreparedAdd {
        fetched,
        entry,
        root,
        new_entry_json,
    })
}

impl PreparedAdd {
    /// Installs the plugin and adds its provider. Returns the path of the config file that was
    /// written, or `None` for a link.
    pub fn install(&self, app: &App) -> Result<Option<Utf8PathBuf>> {
        if self.fetched.record.is_linked {
            self.install_as_link(app)?;
            Ok(None)
        } else {
            let config_file = self.install_and_save_config(app)?;
            Ok(Some(config_file))
        }
    }

    fn install_as_link(&self, app: &App) -> Result<()> {
        let name = &self.fetched.record.name;
        let old_record = InstalledPlugin::find(&app.state, name)?;

        self.fetched.install(&app.state)?;
        link::set_provider(&app.state, name, self.new_entry_json.clone())?;
        if let Some(old_record) = old_record {
            app.loader.discard_unused(&old_record.digest)?;
        }
        Ok(())
    }

    fn install_and_save_config(&self, app: &App) -> Result<Utf8PathBuf> {
        let record = &self.fetched.record;
        let editor = edit_config(app, self.new_entry_json.as_ref(), record)?;
        self.fetched.install(&app.state)?;

        let save_result = editor.save();
        if save_result.is_err() {
            // The error from saving is the one to report, even if undoing fails too.
            let _ = undo_install(app, record);
        }
        save_result
    }
}

fn undo_install(app: &App, record: &InstalledPlugin) -> Result<()> {
    record.delete(&app.state)?;
    app.loader.discard_unused(&record.digest)
}

/// Fails if another plugin is installed, linked or pinned under the new plugin's name. A new link
/// may take the name of a linked or a pinned plugin, though.
fn check_name_is_free(app: &App, new_record: &InstalledPlugin) -> Result<()> {
    let name = &new_record.name;
    let is_pinned = app.config.plugins.contains_key(name);
    let old_record = InstalledPlugin::find(&app.state, name)?;
    let is_old_linked = old_record.as_ref().is_some_and(|old| old.is_linked);

    // A link may replace another link. It may also replace a pinned plugin, since `plugin install`
    // can bring that plugin back.
    if new_record.is_linked && (is_old_linked || is_pinned) {
        return Ok(());
    }

    let (how_name_is_taken, remedy_command) = if is_old_linked {
        ("linked", format!("remove {name}"))
    } else if old_record.is_some() {
        ("installed", format!("update {name}"))
    } else if is_pinned {
        ("pinned in the config", "install".into())
    } else {
        return Ok(());
    };
    Err(problem(
        format!("a plugin named {name} is {how_name_is_taken} already"),
        format!("run `codeindex-sync plugin {remedy_command}`, or choose another --name"),
    ))
}

/// Returns the provider that the config already has for the plugin. Such a provider exists if the
/// config was written before pins existed, or if a link is replacing a pinned plugin.
fn find_existing_provider<'a>(config: &'a Config, plugin_name: &str) -> Option<&'a ProviderEntry> {
    // An entry with `"plugin": "local"` runs the built-in `local`, unless the config pins another
    // plugin of that name. So such an entry is not the new plugin's provider.
    let name_means_built_in =
        built_in::by_name(plugin_name).is_some() && !config.plugins.contains_key(plugin_name);
    if name_means_built_in {
        return None;
    }
    config.providers_of_plugin(plugin_name).first().copied()
}

fn check_language_request(request: &AddRequest) -> Result<()> {
    if request.settings.is_empty() && request.projects.is_empty() {
        return Ok(());
    }
    Err(problem(
        "a language has no settings, and is used in every project",
        "leave out --setting and --projects",
    ))
}

/// Fails if the request has settings or projects, since the existing entry keeps its own.
fn check_request_has_no_options(
    request: &AddRequest,
    existing_entry: &ProviderEntry,
) -> Result<()> {
    if request.settings.is_empty() && request.projects.is_empty() {
        return Ok(());
    }
    Err(problem(
        format!(
            "the config already has the provider {} for this plugin, with its own settings and projects",
            existing_entry.name
        ),
        "leave out --setting and --projects, or choose another --name",
    ))
}

/// Returns the entry for a new provider, which has the same name as its plugin.
fn build_entry_json(name: &str, request: &AddRequest) -> Value {
    // Of the providers without `alongside`, only the first indexes a project. The new provider
    // should run in addition to the others.
    let mut entry = json!({"name": name, "plugin": name, "alongside": true});
    if !request.settings.is_empty() {
        entry["settings"] = request.settings.clone().into();
    }
    if !request.projects.is_empty() {
        entry["projects"] = request.projects.into();
    }
    entry
}

/// Adds the plugin's pin and any new entry to the config, and checks the result without saving it.
/// The config stays locked until the returned editor is saved or dropped.
fn edit_config<'a>(
    app: &'a App,
    new_entry_json: Option<&Value>,
    record: &InstalledPlugin,
) -> Result<ConfigEditor<'a>> {
    let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
    // Another process may have taken the name while the user was asked for consent.
    check_name_is_free(app, record)?;

    if let Some(entry) = new_entry_json {
        if editor.has_provider(&entry["name"]) {
            return Err(provider_exists_error(&record.name));
        }
        editor.add_provider(entry)?;
    }
    editor.set_pin(&record.name, &pin::from_record(record))?;
    editor.check()?;
    Ok(editor)
}

fn provider_exists_error(name: &str) -> anyhow::Error {
    problem(
        format!("a provider named {name} is configured already"),
        "remove that entry, or choose another --name",
    )
}
