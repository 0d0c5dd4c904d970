//! Uninstalls a plugin, with its providers, their jobs and their slots. No backend is told.

use std::io::ErrorKind;

use anyhow::Result;

use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::error;
use crate::provider::installed::InstalledPlugin;
use crate::provider::link;
use crate::track;

pub enum Removed {
    Wholly,
    /// It was a link, and the config still names a plugin of that name.
    OnlyTheLink,
}

/// Adding a link wrote nothing to the config, so removing one takes nothing out.
pub fn run(app: &App, name: &str) -> Result<Removed> {
    let (is_pinned, queue) = (app.config.plugins.contains_key(name), app.queue());
    let installed = match InstalledPlugin::require_or_blank(&app.state, name) {
        Err(_) if is_pinned => InstalledPlugin::blank(name),
        found => found?,
    };
    let providers = app.config.providers_of_plugin(name);
    let written = app::config_file(&app.locations).load()?;
    let is_in_config = is_pinned || !written.providers_of_plugin(name).is_empty();
    let edit_config = || -> Result<()> {
        if is_in_config && !installed.is_linked {
            let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
            editor.remove_providers(|entry| entry["plugin"] == name);
            editor.remove_pin(name);
            editor.save()?;
        }
        link::set_provider(&app.state, name, None)
    };
    // The config goes first, so that no job brings an index back. On a full disk the indexes must.
    if let Err(failure) = edit_config() {
        if !matches!(
            error::io_kind(&failure),
            Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        ) {
            return Err(failure);
        }
        for entry in &providers {
            track::delete_index_dirs_for_provider(&app.state, &entry.name)?;
        }
        edit_config()?;
    }
    for entry in providers {
        track::delete_index_dirs_for_provider(&app.state, &entry.name)?;
        let waiting = queue.jobs()?.into_iter().map(|job| job.target);
        let parked = queue.parked_jobs()?.into_iter().map(|job| job.target);
        waiting
            .chain(parked)
            .filter(|target| target.provider == entry.name)
            .try_for_each(|target| queue.cancel(&target))?;
    }
    installed.delete(&app.state)?;
    app.loader.discard_unused(&installed.digest)?;
    Ok(if is_in_config && installed.is_linked {
        Removed::OnlyTheLink
    } else {
        Removed::Wholly
    })
}
