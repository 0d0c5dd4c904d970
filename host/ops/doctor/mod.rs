//! Checks everything that must work for an index to stay fresh, and gives a remedy for each fault.

mod backends;
mod hooks;
mod plugins;
mod ripgrep;
mod secrets;
mod work;

use anyhow::Result;

use super::Folder;
use crate::app::App;
use crate::scheduler::Scheduler;
use crate::{compat, error, git};

const CONFIGURATION: &str = "Configuration";

pub struct Section {
    pub title: &'static str,
    pub findings: Vec<Finding>,
}

pub struct Finding {
    pub severity: Severity,
    pub text: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Fine,
    Note,
    Warning,
    /// Something does not work, and will not until the user acts.
    Fault,
}

impl Section {
    fn new(title: &'static str, findings: Result<Vec<Finding>>) -> Self {
        Self {
            title,
            findings: findings.unwrap_or_else(|failure| vec![Finding::of_error(&failure)]),
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.severity != Severity::Fault)
    }
}

impl Finding {
    fn fine(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Fine,
            text: text.into(),
            remedy: None,
        }
    }

    fn note(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            ..Self::fine(text)
        }
    }

    fn with_remedy(severity: Severity, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            severity,
            text: text.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn of_error(failure: &anyhow::Error) -> Self {
        Self {
            severity: Severity::Fault,
            text: format!("{failure:#}"),
            remedy: error::remedy(failure).map(Into::into),
        }
    }
}

/// Gives each section to `on_step` as it is finished, since backends can take seconds to answer. If
/// there is no `app`, the reason is all that there is to report.
pub fn run(app: Result<App>, on_step: impl FnMut(&Section)) -> Vec<Section> {
    let app = match app {
        Ok(app) => app,
        Err(failure) => {
            return std::iter::once(Section::new(CONFIGURATION, Err(failure)))
                .inspect(on_step)
                .collect();
        }
    };
    type Check = fn(&App, Option<&Folder>) -> Result<Vec<Finding>>;
    let checks: [(&str, Check); 9] = [
        (CONFIGURATION, |app, _| {
            Ok(configuration(app)
                .into_iter()
                .chain(plugins::check(app)?)
                .collect())
        }),
        ("Git hooks", hooks::check),
        ("Scheduling", |_, _| scheduling()),
        ("Backends", |app, here| Ok(backends::check(app, here))),
        ("Secrets", |app, _| Ok(secrets::check(app))),
        ("Queue", |app, _| work::queue(app)),
        ("Indexes", work::indexes),
        ("Watching", work::watchers),
        ("ripgrep", |_, _| Ok(ripgrep::check())),
    ];
    let here = Folder::current();
    checks
        .into_iter()
        .map(|(title, check)| Section::new(title, check(&app, here.as_ref())))
        .inspect(on_step)
        .collect()
}

fn configuration(
    App {
        config,
        locations: places,
        ..
    }: &App,
) -> Vec<Finding> {
    let file = places.config_file.clone();
    let mut findings = vec![
        Finding::fine(if file.exists() {
            file.into()
        } else {
            format!("No config at {file}; the local provider needs none")
        }),
        Finding::note(format!(
            "root: {}",
            config.root().map_or(
                "none, so only what you sync is followed".into(),
                String::from
            )
        )),
        git::check_version().map_or_else(
            |failure| Finding::of_error(&failure),
            |(major, minor)| Finding::note(format!("git: {major}.{minor}")),
        ),
        Finding::note(format!("excludePaths: {}", config.exclude_paths.join(", "))),
    ];
    findings.extend(
        config
            .missing_file
            .iter()
            .chain(&config.warnings)
            .map(|warning| {
                Finding::with_remedy(
                    if warning.is_mistake {
                        Severity::Fault
                    } else {
                        Severity::Warning
                    },
                    &warning.message,
                    &warning.remedy,
                )
            }),
    );
    findings
}

fn scheduling() -> Result<Vec<Finding>> {
    let remedy = "run: codeindex-sync schedule";
    let Ok(unit) = std::fs::read_to_string(&Scheduler::NATIVE.unit_files()?[0]) else {
        return Ok(vec![Finding::with_remedy(
            Severity::Note,
            "No timer; it would catch changes that no hook sees",
            remedy,
        )]);
    };
    Ok(vec![match Scheduler::NATIVE.check_active() {
        _ if compat::is_timer_of_0_5(&unit) => {
            let shortcoming = "The timer is from 0.5, and only drains the queue";
            Finding::with_remedy(Severity::Warning, shortcoming, remedy)
        }
        Ok(()) => Finding::fine("The timer is running"),
        Err(failure) => Finding::with_remedy(
            Severity::Warning,
            format!("The timer is not running: {failure:#}"),
            remedy,
        ),
    }])
}
