use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use crate::app::App;
use crate::queue::Parked;
use crate::ui::{self, Mark};

/// Queue parked jobs again
#[derive(clap::Args)]
pub struct Args {
    /// Only those whose path contains this
    #[arg(value_name = "MATCH")]
    text: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let parked = matching(&app, args.text.as_deref())?;
    for job in &parked {
        app.queue().retry(job)?;
        ui::item(Mark::Good, format!("Requeued {} for {}", job.target.project, job.target.provider));
    }
    if !parked.is_empty() {
        ui::remedy("run them with: codeindex-sync drain");
    }
    Ok(ExitCode::SUCCESS)
}

/// Says so if there are none.
pub fn matching(app: &App, text: Option<&str>) -> Result<Vec<Parked>> {
    let mut parked = app.queue().all_parked()?;
    parked.retain(|job| job.target.project.as_str().contains(text.unwrap_or_default()));
    if parked.is_empty() {
        ui::item(
            Mark::Note,
            text.map_or("No job is parked".into(), |text| format!("No parked job matches \"{text}\"")),
        );
    }
    Ok(parked)
}
