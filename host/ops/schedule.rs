//! The `schedule` and `unschedule` operations, which install and remove the timer that runs
//! `sync --all`. The timer is defined by *unit files*: a service and a timer for systemd, or a
//! plist for launchd.

use std::io::Write;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::StepRecorder;
use super::folder::current_checkout;
use crate::app::App;
use crate::error::problem;
use crate::mcp::launch;
use crate::scheduler::{Scheduler, TimerSettings};
use crate::state::files;

/// Returns the content of each unit file that `scheduler` needs, in the order of
/// `Scheduler::unit_files`.
pub fn render_units(app: &App, scheduler: Scheduler, interval_seconds: u32) -> Result<Vec<String>> {
    // The current checkout is passed to keep its `node_modules/.bin` out of the timer's `PATH`.
    let search_path = launch::search_path(&app.state, current_checkout().as_deref());
    let settings = TimerSettings::new(interval_seconds, search_path.to_string_lossy().into())?;
    Ok(scheduler.render_units(&settings))
}

/// Writes the unit files and starts the timer. Returns the paths of the files, and passes each path
/// to `on_step` as soon as the file is written.
pub fn install(
    app: &App,
    interval_seconds: u32,
    on_step: impl FnMut(&Utf8PathBuf),
) -> Result<Vec<Utf8PathBuf>> {
    let scheduler = Scheduler::NATIVE;
    let unit_paths = scheduler.unit_files()?;
    let unit_texts = render_units(app, scheduler, interval_seconds)?;

    let mut written_files = StepRecorder::new(on_step);
    for (path, text) in unit_paths.into_iter().zip(unit_texts) {
        files::replace_user_file(&path, files::DEFAULT_MODE, |file| {
            file.write_all(text.as_bytes())
        })?;
        written_files.record(path);
    }

    if let Err(failure) = scheduler.activate() {
        return Err(problem(
            format!("the timer could not be started: {failure:#}"),
            "run this in a login session, or run `codeindex-sync sync --all` from cron",
        ));
    }
    Ok(written_files.into_vec())
}

/// Removes the timer, and returns whether it was installed.
pub fn uninstall() -> Result<bool> {
    if !is_installed()? {
        return Ok(false);
    }
    Scheduler::NATIVE.remove()?;
    Ok(true)
}

/// Returns whether any of the timer's unit files exists.
pub(super) fn is_installed() -> Result<bool> {
    let unit_paths = Scheduler::NATIVE.unit_files()?;
    Ok(unit_paths.iter().any(|path| path.exists()))
}
