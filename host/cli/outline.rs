use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers::{self, ListArgs};
use crate::ops::question::Question;

/// Show the symbols of a file, nested
#[derive(clap::Args)]
pub struct Args {
    /// A file, or a folder for each file in it
    path: Utf8PathBuf,

    #[command(flatten)]
    list: ListArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    answers::print(Question::Outline, &[args.path], args.list)
}
