use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::{answers, exit_code};
use crate::ops::question::{Question, Request};

/// Show the passages that best fit a question in plain words
#[derive(clap::Args)]
pub struct Args {
    /// In quotes, such as 'where are retries scheduled'
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    question: String,

    /// Look only in these files or folders
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<Utf8PathBuf>,

    /// Show this many
    #[arg(short, long, value_name = "NUM", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    max_count: u64,

    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
}

pub fn run(
    Args {
        question,
        paths,
        max_count,
        json,
    }: Args,
) -> Result<ExitCode> {
    if let Some(word) = paths
        .iter()
        .find(|path| !path.as_str().contains('/') && path.symlink_metadata().is_err())
    {
        return Err(crate::error::problem(
            format!("{word}: no such file or folder"),
            "put the whole question in quotes",
        ));
    }
    let request = Request {
        question: Question::InPlainWords(&question),
        paths: &paths,
        max_hits: Some(max_count),
    };
    Ok(exit_code(answers::print_hits(request, json)?.given > 0))
}
