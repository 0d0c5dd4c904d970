use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers::{self, ListArgs};
use crate::ops::question::Question;

/// Show the lines of code that use a name
#[derive(clap::Args)]
pub struct Args {
    /// Anything with this name counts, since types are not resolved
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Look only in this file or folder [default: the whole project]
    path: Option<Utf8PathBuf>,

    #[command(flatten)]
    list: ListArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    answers::print(
        Question::References { name: &args.name },
        args.path.as_slice(),
        args.list,
    )
}
