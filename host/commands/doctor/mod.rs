mod backends;
mod hooks;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::context::open_app;
use super::exit_code;
use crate::app::App;
use crate::git::{self, Repository};
use crate::scheduler::Scheduler;
use crate::ui::{self, Mark};
use crate::{compat, error};

/// Find out why something does not work
#[derive(clap::Args)]
pub struct Args {}

struct Finding {
    mark: Mark,
    text: String,
    remedy: Option<String>,
}

impl Finding {
    fn fine(text: impl Into<String>) -> Self {
        Self { mark: Mark::Good, text: text.into(), remedy: None }
    }

    fn note(text: impl Into<String>) -> Self {
        Self { mark: Mark::Note, ..Self::fine(text) }
    }

    fn with_remedy(mark: Mark, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { mark, text: text.into(), remedy: Some(remedy.into()) }
    }

    fn of_error(failure: &anyhow::Error) -> Self {
        Self { mark: Mark::Bad, text: format!("{failure:#}"), remedy: error::remedy(failure).map(Into::into) }
    }
}

/// The checkout around the current folder, and that folder.
type Here<'a> = Option<&'a (Repository, Utf8PathBuf)>;

pub fn run(_: Args) -> Result<ExitCode> {
    let here = Repository::around(".".as_ref()).ok();
    let app = match open_app() {
        Ok(app) => app,
        Err(failure) => return Ok(exit_code(section("Configuration", Err(failure)))),
    };
    let healthy = [
        section("Configuration", configuration(&app)),
        section("Git hooks", hooks::check(&app, here.as_ref())),
        section("Scheduling", scheduling()),
        section("Backends", Ok(backends::check(&app, here.as_ref()))),
        section("Queue", work::queue(&app)),
        section("Indexes", work::indexes(&app, here.as_ref())),
    ];
    Ok(exit_code(!healthy.contains(&false)))
}

/// Returns whether it is healthy.
fn section(title: &str, findings: Result<Vec<Finding>>) -> bool {
    let findings = findings.unwrap_or_else(|failure| vec![Finding::of_error(&failure)]);
    ui::heading(title);
    for finding in &findings {
        ui::item(finding.mark, &finding.text);
        finding.remedy.iter().for_each(ui::remedy);
    }
    ui::raw("");
    findings.iter().all(|finding| finding.mark != Mark::Bad)
}

fn configuration(App { config, places, .. }: &App) -> Result<Vec<Finding>> {
    let file = places.config_file.clone();
    let mut findings = vec![
        Finding::fine(if file.exists() {
            file.into()
        } else {
            format!("No config at {file}; the local provider needs none")
        }),
        Finding::note(format!(
            "root: {}",
            config.root().map_or("none, so only what you sync is followed".into(), String::from)
        )),
        git::version::supported().map_or_else(
            |failure| Finding::of_error(&failure),
            |(major, minor)| Finding::note(format!("git: {major}.{minor}")),
        ),
        Finding::note(format!("excludePaths: {}", config.exclude_paths.join(", "))),
    ];
    findings.extend(config.missing_file.iter().chain(&config.warnings).map(|warning| {
        Finding::with_remedy(
            if warning.is_mistake { Mark::Bad } else { Mark::Warning },
            &warning.message,
            &warning.remedy,
        )
    }));
    Ok(findings)
}

fn scheduling() -> Result<Vec<Finding>> {
    let remedy = "run: codeindex-sync schedule";
    let Ok(unit) = std::fs::read_to_string(&Scheduler::NATIVE.files()?[0]) else {
        return Ok(vec![Finding::with_remedy(
            Mark::Note,
            "No timer; it would catch changes that no hook sees",
            remedy,
        )]);
    };
    Ok(vec![match Scheduler::NATIVE.check_active() {
        _ if let Some(shortcoming) = compat::timer::shortcoming(&unit) => {
            Finding::with_remedy(Mark::Warning, shortcoming, remedy)
        }
        Ok(()) => Finding::fine("The timer is running"),
        Err(failure) => Finding::with_remedy(Mark::Warning, format!("The timer is not running: {failure:#}"), remedy),
    }])
}
