//! Prints what tools answer, for `call`, `def`, `refs` and `outline`.

use std::io::{BufWriter, ErrorKind, StdoutLock, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::context;
use super::ui::{self, Mark};
use crate::checkout::names;
use crate::ops::symbols::{self, Question, Request};
use crate::sandbox::ToolHit;
use crate::{log, paths};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Stop after this many
    #[arg(short, long, value_name = "NUM", value_parser = clap::value_parser!(u64).range(1..))]
    max_count: Option<u64>,

    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
}

/// Puts a question to the built-in `symbols`, and prints the hits as they come.
pub fn ask_symbols(
    question: Question,
    path: Option<&Utf8Path>,
    ListArgs { max_count, json }: ListArgs,
) -> Result<ExitCode> {
    let (app, mut printer) = (context::open_app()?, Printer::new(json)?);
    let report = symbols::run(&app, Request { question, path, max_hits: max_count }, |project, hits| {
        hits.into_iter().try_for_each(|hit| printer.hit(project, hit))
    })?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    printer.finish(&report.notes)?;
    if max_count == Some(report.given) && report.total > report.given {
        ui::aside(Mark::Note, format!("these are the first {} of {}", report.given, report.total));
    }
    Ok(super::exit_code(report.given > 0))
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
