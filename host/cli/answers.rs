//! Prints what tools answer, for `call` and for the commands that are names for a call.

use std::io::{BufWriter, ErrorKind, StdoutLock, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::context;
use super::ui::{self, Mark};
use crate::checkout::names;
use crate::ops::question::{self, Question, Report, Request};
use crate::sandbox::ToolHit;
use crate::{log, paths};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Stop after this many
    #[arg(short, long, value_name = "NUM", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_count: Option<u64>,

    /// Print a line of JSON for each
    #[arg(long)]
    pub json: bool,
}

/// Prints the hits of a question about symbols, and says if `-m` has cut them short.
pub fn print(question: Question, paths: &[Utf8PathBuf], ListArgs { max_count, json }: ListArgs) -> Result<ExitCode> {
    let report = print_hits(Request { question, paths, max_hits: max_count }, json)?;
    if max_count == Some(report.given) {
        note_if_cut(report.given, report.total);
    }
    Ok(super::exit_code(report.given > 0))
}

pub fn note_if_cut(shown: u64, total: u64) {
    if shown < total {
        ui::aside(Mark::Note, format!("these are the first {shown} of {total}"));
    }
}

/// Prints the hits as they come, and then the notes.
pub fn print_hits(request: Request, is_json: bool) -> Result<Report> {
    let (app, mut printer) = (context::open_app()?, Printer::new(is_json)?);
    let report =
        question::run(&app, request, |project, hits| hits.into_iter().try_for_each(|hit| printer.hit(project, hit)))?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    printer.finish(&report.notes).map(|()| report)
}

pub struct Printer {
    output: BufWriter<StdoutLock<'static>>,
    is_json: bool,
    /// Paths are printed relative to this folder.
    here: Utf8PathBuf,
    failure: Option<std::io::Error>,
}

impl Printer {
    pub fn new(is_json: bool) -> Result<Self> {
        let here = paths::real(&paths::absolute(".".as_ref())?);
        Ok(Self { output: BufWriter::new(std::io::stdout().lock()), is_json, here, failure: None })
    }

    pub fn hit(
        &mut self,
        project: &Utf8Path,
        ToolHit { path, line, end_line, text, fields }: ToolHit,
    ) -> ControlFlow<()> {
        let path = paths::relative(&paths::lexical(&project.join(path)), &self.here);
        if !self.is_json {
            return self.text(&format!("{}:{line}:{text}", log::printable(path.as_str())));
        }
        let mut data = json!({"path": path, "line": line, "endLine": end_line, "text": text});
        for (name, value) in fields {
            data.as_object_mut().map(|data| data.entry(name).or_insert(value));
        }
        self.json("hit", data)
    }

    /// Prints text without its escapes, and keeps its lines and tabs.
    pub fn text(&mut self, text: &str) -> ControlFlow<()> {
        let printable = |line: &str| Vec::from_iter(line.split('\t').map(log::printable)).join("\t");
        text.lines().try_for_each(|line| self.line(&names::to_bytes(&printable(line))))
    }

    pub fn json(&mut self, kind: &str, data: Value) -> ControlFlow<()> {
        self.line(json!({"type": kind, "data": data}).to_string().as_bytes())
    }

    fn line(&mut self, line: &[u8]) -> ControlFlow<()> {
        let Err(failure) = self.output.write_all(line).and_then(|()| self.output.write_all(b"\n")) else {
            return ControlFlow::Continue(());
        };
        self.failure = Some(failure);
        ControlFlow::Break(())
    }

    /// Prints the notes on stderr. It fails if any output was lost, unless the reader has gone away.
    pub fn finish(mut self, notes: &[String]) -> Result<()> {
        let written = self.failure.map_or_else(|| self.output.flush(), Err);
        notes.iter().for_each(|note| ui::aside(Mark::Warning, note));
        written
            .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
            .context("cannot write the output")
    }
}
