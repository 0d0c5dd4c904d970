//! The `plugin pin` command, and the pin handling that other `plugin` commands share. A pin records
//! a plugin's source and SHA-256 in the config, so that `plugin install` can get it on another
//! machine.

use anyhow::Result;

use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::config::pin::Pin;
use crate::error::problem;
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;

/// Pins the installed build of a plugin, and returns its record. Nothing is fetched, so this works
/// even if the source has a newer build.
pub fn run(app: &App, name: &str) -> Result<InstalledPlugin> {
    let record = InstalledPlugin::require(&app.state, name)?;
    if record.is_linked {
        return Err(problem(
            format!("{name} is linked, and a link is never pinned"),
            "remove it, and add it without --link",
        ));
    }
    write_to_config(app, &record)?;
    Ok(record)
}

pub(super) fn from_record(record: &InstalledPlugin) -> Pin {
    Pin {
        source: source::for_config(&record.source),
        sha256: record.digest.clone(),
    }
}

/// Stores the plugin's pin in the config. Leaves the file alone if it has that pin already.
pub(super) fn write_to_config(app: &App, record: &InstalledPlugin) -> Result<()> {
    let mut new_pin = from_record(record);
    if let Some(old_pin) = app.config.plugins.get(&record.name)
        && is_same_source(app, old_pin, record)
    {
        let is_already_pinned = old_pin.digest() == record.digest;
        if is_already_pinned {
            return Ok(());
        }
        // Only the digest is new. Keep the config's spelling of the source, which may be relative.
        new_pin.source = old_pin.source.clone();
    }

    let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
    editor.set_pin(&record.name, &new_pin)?;
    editor.save()?;
    Ok(())
}

/// Returns where to fetch a pinned plugin from. If the installed plugin's `record` has the same
/// source, `record.source` is returned, since it may have credentials that the config leaves out.
pub(super) fn source_to_fetch(app: &App, pin: &Pin, record: Option<&InstalledPlugin>) -> String {
    if let Some(record) = record
        && is_same_source(app, pin, record)
    {
        return record.source.clone();
    }
    source::from_config(&pin.source, &app.locations.config_file)
}

/// Returns whether the pin has the record's source, with or without its credentials.
fn is_same_source(app: &App, pin: &Pin, record: &InstalledPlugin) -> bool {
    let pinned_source = source::from_config(&pin.source, &app.locations.config_file);
    pinned_source == record.source || pinned_source == source::redacted(&record.source)
}
