//! Installs and removes the timer that runs `sync --all`.

use std::io::Write;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::Steps;
use super::folder::current_checkout;
use crate::app::App;
use crate::error::problem;
use crate::mcp::launch;
use crate::scheduler::{Scheduler, TimerSettings};
use crate::state::files;

/// The text of each file that this scheduler needs.
pub fn units(app: &App, scheduler: Scheduler, interval_seconds: u32) -> Result<Vec<String>> {
    let path = launch::search_path(&app.state, current_checkout().as_deref());
    Ok(scheduler.render_units(&TimerSettings::new(
        interval_seconds,
        path.to_string_lossy().into(),
    )?))
}

/// Writes the unit files and starts the timer. Each step is a file that was written.
pub fn install(
    app: &App,
    interval_seconds: u32,
    on_step: impl FnMut(&Utf8PathBuf),
) -> Result<Vec<Utf8PathBuf>> {
    Steps::record(on_step, |written| {
        let scheduler = Scheduler::NATIVE;
        for (file, unit) in
            scheduler
                .unit_files()?
                .into_iter()
                .zip(units(app, scheduler, interval_seconds)?)
        {
            files::replace_user_file(&file, files::DEFAULT_MODE, |file| {
                file.write_all(unit.as_bytes())
            })?;
            written.push(file);
        }
        scheduler.activate().map_err(|failure| {
            problem(
                format!("the timer could not be started: {failure:#}"),
                "run this in a login session, or run `codeindex-sync sync --all` from cron",
            )
        })
    })
}

/// Removes the timer, and returns whether there was one.
pub fn uninstall() -> Result<bool> {
    let is_installed = Scheduler::NATIVE
        .unit_files()?
        .iter()
        .any(|file| file.exists());
    if is_installed {
        Scheduler::NATIVE.remove()?;
    }
    Ok(is_installed)
}
