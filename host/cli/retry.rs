use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::ui::{self, Mark};
use crate::model::Target;
use crate::ops;

/// Queue parked jobs again
#[derive(clap::Args)]
pub struct Args {
    /// Queue only the jobs whose project's path contains this
    #[arg(value_name = "MATCH")]
    text: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path_part = args.text.as_deref();
    let requeued = ops::parked::retry(&open_app()?, path_part, |job| print_job("Requeued", job))?;
    if requeued.is_empty() {
        print_none(path_part);
    } else {
        ui::remedy("run them with: codeindex-sync drain");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print_job(verb: &str, Target { project, provider }: &Target) {
    ui::item(Mark::Good, format!("{verb} {project} for {provider}"));
}

pub fn print_none(path_part: Option<&str>) {
    ui::item(
        Mark::Note,
        path_part.map_or("No job is parked".into(), |text| {
            format!("No parked job matches \"{text}\"")
        }),
    );
}
