//! The `ask`, `def`, `refs`, `callers`, `callees`, `outline`, `map` and `impact` commands. Each puts a `Question` to a
//! built-in plugin's tool, and prints the hits.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::answers::{self, AllProjectsArg, AnswerPrinter, OutputArgs, RevisionArgs};
use super::context::open_app_for_questions;
use super::exit_code;
use crate::error::problem;
use crate::ops::question::{self, Question, QuestionReport, QuestionRequest};

const MAX_QUESTION_BYTES: usize = 256 << 10;

/// Show the passages that best fit a question, a bug report or a stack trace
#[derive(clap::Args)]
pub struct AskArgs {
    /// In quotes, such as 'where are retries scheduled'. With - or nothing, it is read from stdin
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    question: Option<String>,

    /// Look only in these files or folders
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// Show this many passages
    #[arg(short, long, value_name = "NUM", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    max_count: u64,

    /// Print a line of JSON for each passage
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    revision: RevisionArgs,
}

pub fn run_ask(args: AskArgs) -> Result<ExitCode> {
    // If the user forgets the quotes, every word of the question but the first is parsed as a path.
    // So a word that names no file gets a hint about the quotes.
    let revision = args.revision.rev.as_deref();
    for path in &args.paths {
        let is_bare_word = !path.as_str().contains('/');
        if is_bare_word && revision.is_none() && path.symlink_metadata().is_err() {
            return Err(problem(
                format!("{path}: no such file or folder"),
                "put the whole question in quotes",
            ));
        }
    }

    let question = read_question(args.question)?;
    let request = QuestionRequest {
        question: Question::Ask(&question),
        paths: &args.paths,
        covers_all_projects: args.all_projects.all,
        max_hits: Some(args.max_count),
        revision,
    };
    let report = run_and_print(request, args.json)?;
    Ok(exit_code(report.hit_count > 0))
}

/// Returns the question from the command line or from stdin. Refuses a long one before any index is built.
fn read_question(argument: Option<String>) -> Result<String> {
    let mut bytes = Vec::new();
    match argument {
        Some(question) if question != "-" => bytes = question.into_bytes(),
        None if io::stdin().is_terminal() => {}
        _ => {
            let mut input = io::stdin().take(MAX_QUESTION_BYTES as u64 + 1);
            input
                .read_to_end(&mut bytes)
                .context("cannot read the question from stdin")?;
        }
    }

    if bytes.len() > MAX_QUESTION_BYTES {
        return Err(problem(
            "the question is over 256 kB",
            "keep its description, its errors and its stack traces",
        ));
    }
    // This also reads UTF-16 after a byte-order mark, as PowerShell saves a log.
    let (question, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    if question.trim().is_empty() {
        return Err(problem(
            "there is no question",
            "give it in quotes, or on stdin",
        ));
    }
    Ok(question.into_owned())
}

/// Show where a name is defined
#[derive(clap::Args)]
pub struct DefArgs {
    /// Such as total, Cart.total, Cart::total, or a place that uses it: PATH:LINE[:COLUMN]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Look only in these files or folders [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// Also print the source of each definition
    #[arg(long)]
    body: bool,

    /// Show what overrides the method, or extends or implements the type
    #[arg(long)]
    implementations: bool,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run_def(args: DefArgs) -> Result<ExitCode> {
    let question = Question::Definition {
        name: &args.name,
        with_body: args.body,
        wants_implementations: args.implementations,
    };
    run_symbol_question(question, &args.paths, &args.all_projects, &args.output)
}

/// Show the lines of code that use a definition
#[derive(clap::Args)]
pub struct RefsArgs {
    /// Such as total, Cart.total, or PATH:LINE[:COLUMN]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Look only in these files or folders [default: the whole project]
    #[arg(value_name = "PATH")]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// Look only in the files that match, or with ! in those that do not
    #[arg(short, long = "glob", value_name = "GLOB", value_parser = parse_glob)]
    globs: Vec<String>,

    /// Print only the path of each file
    #[arg(short = 'l', long)]
    files_with_matches: bool,

    /// Also show the declarations, with overrides and what they override: all that a rename must change
    #[arg(long)]
    declarations: bool,

    /// Show every use of the name, and resolve none
    #[arg(long)]
    by_name: bool,

    #[command(flatten)]
    output: OutputArgs,
}

fn parse_glob(glob: &str) -> Result<String, globset::Error> {
    globset::Glob::new(glob)?;
    Ok(glob.into())
}

pub fn run_refs(args: RefsArgs) -> Result<ExitCode> {
    let question = Question::References {
        name: &args.name,
        globs: &args.globs,
        files_only: args.files_with_matches,
        with_declarations: args.declarations,
        by_name: args.by_name,
    };
    run_symbol_question(question, &args.paths, &args.all_projects, &args.output)
}

// The arguments of both `callers` and `callees`.
#[derive(clap::Args)]
pub struct CallsArgs {
    /// Such as total, Cart.total, or PATH:LINE[:COLUMN]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    /// Look in the repositories at these folders [default: the current one]
    #[arg(value_name = "REPO", value_hint = clap::ValueHint::DirPath)]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// How many levels of calls to follow
    #[arg(long, value_name = "NUM", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=10))]
    depth: u8,

    #[command(flatten)]
    output: OutputArgs,
}

/// `direction` is the command's name.
pub fn run_calls(args: CallsArgs, direction: &'static str) -> Result<ExitCode> {
    let question = Question::Calls {
        name: &args.name,
        direction,
        depth: args.depth,
    };
    run_symbol_question(question, &args.paths, &args.all_projects, &args.output)
}

/// Show the symbols of a file, nested
#[derive(clap::Args)]
pub struct OutlineArgs {
    /// A file, a folder for each file in it, or PATH:LINE for the symbols around that line
    #[arg(value_name = "PATH", required_unless_present = "all")]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run_outline(args: OutlineArgs) -> Result<ExitCode> {
    run_symbol_question(
        Question::Outline,
        &args.paths,
        &args.all_projects,
        &args.output,
    )
}

/// Give an overview: the folders, the entry points and the most used definitions
#[derive(clap::Args)]
pub struct MapArgs {
    /// The folders to describe
    #[arg(value_name = "FOLDER", default_value = ".")]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// Keep the answer within about this many of a language model's tokens
    #[arg(long, value_name = "NUM", default_value_t = 1500, value_parser = clap::value_parser!(u32).range(100..=100_000))]
    tokens: u32,

    /// Print a line of JSON for each result
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    revision: RevisionArgs,
}

pub fn run_map(args: MapArgs) -> Result<ExitCode> {
    if let Some(file) = args.paths.iter().find(|path| path.is_file()) {
        return Err(problem(
            format!("{file} is not a folder"),
            "for the symbols of a file, use `codeindex-sync outline`",
        ));
    }
    let request = QuestionRequest {
        question: Question::Map {
            tokens: args.tokens,
        },
        paths: &args.paths,
        covers_all_projects: args.all_projects.all,
        max_hits: None,
        revision: args.revision.rev.as_deref(),
    };
    let report = run_and_print(request, args.json)?;
    Ok(exit_code(report.hit_count > 0))
}

/// Show what a change touches, what uses that, and the tests worth running
#[derive(clap::Args)]
pub struct ImpactArgs {
    /// A commit, A..B or A...B [default: all that is not committed]
    #[arg(value_name = "REV")]
    change: Option<String>,

    /// Look in the repositories at this folder. Repeat it for several [default: the current one]
    #[arg(long = "in", value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    paths: Vec<Utf8PathBuf>,

    #[command(flatten)]
    all_projects: AllProjectsArg,

    /// How many levels of uses to follow
    #[arg(long, value_name = "NUM", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=10))]
    depth: u8,

    /// Print only the test files, one to a line
    #[arg(long)]
    tests: bool,

    /// Show at most this many results, the most important of each kind
    #[arg(short, long, value_name = "NUM", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    max_count: u64,

    /// Print a line of JSON for each result
    #[arg(long)]
    json: bool,
}

pub fn run_impact(args: ImpactArgs) -> Result<ExitCode> {
    let request = QuestionRequest {
        question: Question::Impact {
            depth: args.depth,
            tests_only: args.tests,
        },
        paths: &args.paths,
        covers_all_projects: args.all_projects.all,
        max_hits: Some(args.max_count),
        revision: args.change.as_deref(),
    };
    let report = run_and_print(request, args.json)?;
    Ok(exit_code(report.hit_count > 0))
}

/// Prints the hits of a question about symbols, with a note if `--max-count` left some out.
fn run_symbol_question(
    question: Question,
    paths: &[Utf8PathBuf],
    all_projects: &AllProjectsArg,
    output: &OutputArgs,
) -> Result<ExitCode> {
    let request = QuestionRequest {
        question,
        paths,
        covers_all_projects: all_projects.all,
        max_hits: output.max_count,
        revision: output.revision.rev.as_deref(),
    };
    let report = run_and_print(request, output.json)?;

    let has_reached_max_count = output.max_count == Some(report.hit_count);
    if has_reached_max_count {
        answers::print_note_if_truncated(report.hit_count, report.total_hit_count);
    }
    Ok(exit_code(report.hit_count > 0))
}

/// Runs the question, and prints its hits, its notes and what the answer does not cover.
fn run_and_print(request: QuestionRequest, is_json: bool) -> Result<QuestionReport> {
    let app = open_app_for_questions()?;
    let mut printer = AnswerPrinter::new(is_json)?;
    printer.shows_only_paths = matches!(
        request.question,
        Question::References {
            files_only: true,
            ..
        } | Question::Impact {
            tests_only: true,
            ..
        }
    );
    let report = question::run(&app, request, &mut printer)?;
    // Dropping `app` would shut down the WASM engine, which wastes time just before the exit.
    std::mem::forget(app);

    printer.finish(&report.gaps, &report.notes)?;
    Ok(report)
}
