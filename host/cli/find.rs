use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::answers::{self, ListArgs, Printer};
use super::{context, exit_code};
use crate::checkout::names;
use crate::ops::{Folder, find};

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
    let app = context::app_for_questions()?;
    let report = find::run(&app, &Folder::at(".".as_ref())?, &pattern.join(" "))?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    let total = report.paths.len() as u64;
    let shown = list.max_count.map_or(total, |most| most.min(total));
    let mut printer = Printer::new(list.json)?;
    for path in &report.paths[..shown as usize] {
        if list.json {
            printer.json("hit", json!({"path": path}))?;
        } else {
            printer.line(&names::quote(path))?;
        }
    }
    printer.finish(&report.gaps, &report.notes)?;
    answers::note_if_cut(shown, total);
    Ok(exit_code(total > 0))
}
