use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::answers::{self, ListArgs, Printer};
use super::{context, exit_code};
use crate::app::App;
use crate::log;
use crate::ops::{Folder, find};
use crate::places::Places;

/// List the files whose paths fit a loosely typed name, best first
#[derive(clap::Args)]
pub struct Args {
    /// Some letters of the path in their order, such as usrctl. Several words may come in any order
    #[arg(required = true)]
    pattern: Vec<String>,

    #[command(flatten)]
    list: ListArgs,
}

pub fn run(Args { pattern, list }: Args) -> Result<ExitCode> {
    let places = Places::from_environment()?;
    let app = App::load(&places, context::loader_with_any_state(&places))?;
    let report = find::run(&app, &Folder::at(".".as_ref())?, &pattern.join(" "))?;
    let (mut printer, total) = (Printer::new(list.json)?, report.paths.len() as u64);
    let shown = list.max_count.map_or(total, |most| most.min(total));
    let _ = report.paths[..shown as usize].iter().try_for_each(|path| match list.json {
        true => printer.json("hit", json!({"path": path})),
        false => printer.text(&log::printable(path)),
    });
    printer.finish(&report.notes)?;
    answers::note_if_cut(shown, total);
    Ok(exit_code(total > 0))
}
