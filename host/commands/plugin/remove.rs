use anyhow::Result;

use crate::app::App;
use crate::commands::context::open_app;
use crate::config::edit::ConfigEditor;
use crate::provider::installed::Installed;
use crate::ui::{self, Mark};

/// Uninstall a plugin, with its providers, their jobs and their data folders
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,
}

pub fn run(args: Args) -> Result<()> {
    let app = open_app()?;
    let App { places, state, config, loader, .. } = &app;
    let installed = Installed::named_or_blank(state, &args.name)?;
    let users: Vec<_> =
        config.providers.iter().filter(|entry| entry.plugin() == installed.name).map(|entry| &entry.name).collect();
    if !users.is_empty() {
        let editor = ConfigEditor::open(crate::app::config_file(places), state)?;
        editor.remove_providers(|entry| entry["plugin"] == installed.name);
        editor.save()?;
    }
    for name in users {
        crate::track::delete_slots_of(state, name)?;
        let queue = app.queue();
        let jobs = queue
            .jobs()?
            .into_iter()
            .map(|job| job.target)
            .chain(queue.all_parked()?.into_iter().map(|job| job.target));
        jobs.filter(|target| target.provider == *name).try_for_each(|target| queue.cancel(&target))?;
    }
    installed.delete(state)?;
    loader.discard_unused(&installed.digest)?;
    ui::item(Mark::Good, format!("Removed {}; whatever it sent to a backend is still there", installed.name));
    Ok(())
}
