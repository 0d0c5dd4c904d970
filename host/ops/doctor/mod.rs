//! The `doctor` command: checks everything that must work for an index to stay fresh, and gives a
//! remedy for each problem.

mod agents;
mod backends;
mod configuration;
mod hooks;
mod indexing;
mod ripgrep;
mod secrets;

use anyhow::Result;

use super::Folder;
use crate::app::App;
use crate::scheduler::Scheduler;
use crate::{compat, error};

const CONFIGURATION_TITLE: &str = "Configuration";

/// The findings on one topic, such as the git hooks.
pub struct Section {
    pub title: &'static str,
    pub findings: Vec<Finding>,
}

impl Section {
    /// Returns whether no finding is an error. Warnings do not count.
    pub fn is_healthy(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.severity != Severity::Error)
    }
}

/// The result of one check.
pub struct Finding {
    pub severity: Severity,
    pub text: String,
    /// What the user can do about the finding.
    pub remedy: Option<String>,
}

/// How serious a finding is.
#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Good,
    Note,
    Warning,
    /// Something does not work, and will not until the user acts.
    Error,
}

impl Finding {
    fn good(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Good,
            text: text.into(),
            remedy: None,
        }
    }

    fn note(text: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            text: text.into(),
            remedy: None,
        }
    }

    fn with_remedy(severity: Severity, text: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            severity,
            text: text.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn from_error(failure: &anyhow::Error) -> Self {
        Self {
            severity: Severity::Error,
            text: format!("{failure:#}"),
            remedy: error::remedy(failure).map(String::from),
        }
    }
}

/// Runs all the checks, and returns their sections. Each section is also passed to `on_section` as
/// soon as it is finished, since backends can take seconds to answer.
///
/// If the app could not be opened, that error is the only finding.
pub fn run(app_or_error: Result<App>, on_section: impl FnMut(&Section)) -> Vec<Section> {
    let mut reporter = SectionReporter {
        sections: Vec::new(),
        on_section,
    };
    let app = match app_or_error {
        Ok(app) => app,
        Err(failure) => {
            reporter.add(CONFIGURATION_TITLE, Err(failure));
            return reporter.sections;
        }
    };
    let folder = Folder::current();

    reporter.add(CONFIGURATION_TITLE, configuration::check(&app));
    reporter.add("Git hooks", hooks::check(&app, folder.as_ref()));
    reporter.add("Scheduling", check_timer());
    reporter.add("Backends", Ok(backends::check(&app, folder.as_ref())));
    reporter.add("Agents", agents::check(&app));
    reporter.add("Secrets", Ok(secrets::check(&app)));
    reporter.add("Queue", indexing::check_queue(&app));
    reporter.add("Indexes", indexing::check_indexes(&app, folder.as_ref()));
    reporter.add("Watching", indexing::check_watchers(&app, folder.as_ref()));
    reporter.add("ripgrep", Ok(ripgrep::check()));
    reporter.sections
}

/// Collects the finished sections, and passes each to a callback.
struct SectionReporter<F> {
    sections: Vec<Section>,
    on_section: F,
}

impl<F: FnMut(&Section)> SectionReporter<F> {
    /// Adds a section. If its check failed, the error becomes the section's only finding.
    fn add(&mut self, title: &'static str, check_result: Result<Vec<Finding>>) {
        let findings = match check_result {
            Ok(findings) => findings,
            Err(failure) => vec![Finding::from_error(&failure)],
        };
        let section = Section { title, findings };
        (self.on_section)(&section);
        self.sections.push(section);
    }
}

/// Checks that the timer of `schedule` is installed, up to date and running.
fn check_timer() -> Result<Vec<Finding>> {
    let remedy = "run: codeindex-sync schedule";
    let unit_files = Scheduler::NATIVE.unit_files()?;
    // Systemd's `.service` file, or launchd's only file.
    let file_with_command = &unit_files[0];
    let Ok(unit_text) = std::fs::read_to_string(file_with_command) else {
        let text = "No timer; it would catch changes that no hook sees";
        return Ok(vec![Finding::with_remedy(Severity::Note, text, remedy)]);
    };

    let active_check = Scheduler::NATIVE.check_active();
    let finding = if compat::is_timer_of_0_5(&unit_text) {
        let text = "The timer is from 0.5, and only drains the queue";
        Finding::with_remedy(Severity::Warning, text, remedy)
    } else if let Err(failure) = active_check {
        let text = format!("The timer is not running: {failure:#}");
        Finding::with_remedy(Severity::Warning, text, remedy)
    } else {
        Finding::good("The timer is running")
    };
    Ok(vec![finding])
}
