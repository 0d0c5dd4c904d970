//! Uninstalls a plugin, with its providers, their jobs and their slots. No backend is told.

use anyhow::Result;

use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::provider::installed::Installed;
use crate::track;

pub fn run(app: &App, name: &str) -> Result<()> {
    let (installed, queue) = (Installed::named_or_blank(&app.state, name)?, app.queue());
    let providers = Vec::from_iter(app.config.providers.iter().filter(|entry| entry.plugin() == name));
    if !providers.is_empty() {
        let editor = ConfigEditor::open(app::config_file(&app.places), &app.state)?;
        editor.remove_providers(|entry| entry["plugin"] == name);
        editor.save()?;
    }
    for entry in providers {
        track::delete_slots_of(&app.state, &entry.name)?;
        let waiting = queue.jobs()?.into_iter().map(|job| job.target);
        let parked = queue.all_parked()?.into_iter().map(|job| job.target);
        waiting
            .chain(parked)
            .filter(|target| target.provider == entry.name)
            .try_for_each(|target| queue.cancel(&target))?;
    }
    installed.delete(&app.state)?;
    app.loader.discard_unused(&installed.digest)
}
