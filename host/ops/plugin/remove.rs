//! The `plugin remove` command: uninstalls a plugin, with its providers, their jobs and their index
//! directories. No backend is told to delete anything.

use std::io::ErrorKind;

use anyhow::Result;

use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::provider::installed::InstalledPlugin;
use crate::provider::link;
use crate::{error, track};

/// How much of a plugin was removed.
pub enum Removed {
    Everything,
    /// The plugin was a language, which has no providers and sends nothing anywhere.
    Language,
    /// The plugin was added with `--link`, and the config still names a plugin of that name.
    OnlyTheLink,
}

pub fn run(app: &App, name: &str) -> Result<Removed> {
    // A *pin* in the config gives a plugin's source and SHA-256.
    let is_pinned = app.config.plugins.contains_key(name);
    // If the record of the installation is damaged, a blank one lets the removal go ahead.
    let record = match InstalledPlugin::require_or_blank(&app.state, name) {
        Ok(record) => record,
        // The plugin is not installed here, but its pin can still be removed.
        Err(_) if is_pinned => InstalledPlugin::blank(name),
        Err(failure) => return Err(failure),
    };
    let entries = app.config.providers_of_plugin(name);

    // Read the config file again, because `app.config` also has the providers of linked plugins,
    // which are not in the file.
    let file_config = app::config_file(&app.locations).load()?;
    let is_in_config_file = is_pinned || !file_config.providers_of_plugin(name).is_empty();
    // Adding a link wrote nothing to the config file, so removing a link takes nothing out.
    let edits_config_file = is_in_config_file && !record.is_linked;

    // The providers are removed before their indexes, so that no job can bring an index back.
    if let Err(failure) = remove_providers(app, name, edits_config_file) {
        if !is_disk_full(&failure) {
            return Err(failure);
        }
        // Delete the indexes to make room for writing the config, and try again.
        for entry in &entries {
            track::delete_index_dirs_for_provider(&app.state, &entry.name)?;
        }
        remove_providers(app, name, edits_config_file)?;
    }

    for entry in entries {
        track::delete_index_dirs_for_provider(&app.state, &entry.name)?;
        cancel_jobs(app, &entry.name)?;
    }
    record.delete(&app.state)?;
    app.loader.discard_unused(&record.digest)?;

    if is_in_config_file && record.is_linked {
        Ok(Removed::OnlyTheLink)
    } else if record.is_language() {
        Ok(Removed::Language)
    } else {
        Ok(Removed::Everything)
    }
}

/// Removes the plugin's providers and its pin from the config file, if `edits_config_file` is true.
/// Always removes the provider that `plugin add --link` added, which is stored in the state folder.
fn remove_providers(app: &App, plugin_name: &str, edits_config_file: bool) -> Result<()> {
    if edits_config_file {
        let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
        editor.remove_providers(|entry| entry["plugin"] == plugin_name);
        editor.remove_pin(plugin_name);
        editor.save()?;
    }
    let no_provider = None;
    link::set_provider(&app.state, plugin_name, no_provider)
}

fn is_disk_full(failure: &anyhow::Error) -> bool {
    matches!(
        error::io_kind(failure),
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    )
}

/// Cancels the provider's queued jobs, and its *parked* jobs, which have failed and await `retry`.
fn cancel_jobs(app: &App, provider_name: &str) -> Result<()> {
    let queue = app.queue();
    let mut targets = Vec::new();
    for job in queue.jobs()? {
        targets.push(job.target);
    }
    for job in queue.parked_jobs()? {
        targets.push(job.target);
    }

    for target in targets {
        if target.provider == provider_name {
            queue.cancel(&target)?;
        }
    }
    Ok(())
}
