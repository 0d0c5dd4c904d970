//! The `doctor` command, which checks the setup and prints its findings in sections.

use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::exit_code;
use super::ui::{self, Mark};
use crate::ops::doctor::{self, Section, Severity};

/// Find out why something does not work
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    // A failure to open the app is reported as a finding, so it is passed on and not returned.
    let app_or_error = open_app();
    let sections = doctor::run(app_or_error, print_section);
    Ok(exit_code(sections.iter().all(Section::is_healthy)))
}

fn print_section(section: &Section) {
    ui::print_heading(section.title);
    for finding in &section.findings {
        let mark = match finding.severity {
            Severity::Good => Mark::Good,
            Severity::Note => Mark::Note,
            Severity::Warning => Mark::Warning,
            Severity::Error => Mark::Bad,
        };
        ui::print_item(mark, &finding.text);
        if let Some(remedy) = &finding.remedy {
            ui::print_remedy(remedy);
        }
    }
    ui::print_blank_line();
}
