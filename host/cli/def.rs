use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::answers::{self, ListArgs};
use crate::ops::question::Question;

/// Show where a name is defined
#[derive(clap::Args)]
pub struct Args {
    /// Such as total, Cart.total or Cart::total
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Look only in this file or folder [default: the whole project]
    path: Option<Utf8PathBuf>,

    /// Also print the source of each definition
    #[arg(long)]
    body: bool,

    #[command(flatten)]
    list: ListArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    answers::print(
        Question::Definition {
            name: &args.name,
            with_body: args.body,
        },
        args.path.as_slice(),
        args.list,
    )
}
