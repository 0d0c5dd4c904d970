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
    Ok(exit_code(
        doctor::run(open_app(), print)
            .iter()
            .all(Section::is_healthy),
    ))
}

fn print(section: &Section) {
    ui::heading(section.title);
    for finding in &section.findings {
        let mark = match finding.severity {
            Severity::Fine => Mark::Good,
            Severity::Note => Mark::Note,
            Severity::Warning => Mark::Warning,
            Severity::Fault => Mark::Bad,
        };
        ui::item(mark, &finding.text);
        finding.remedy.iter().for_each(ui::remedy);
    }
    ui::raw("");
}
