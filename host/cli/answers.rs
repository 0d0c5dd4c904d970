//! Prints what tools answer, for `call` and for the commands that are names for a call.

use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use super::context;
use super::ui::{self, Mark};
use crate::checkout::names;
use crate::gap::{Gap, GapAudience};
use crate::ops::question::{self, Collector, Question, Report, Request};
use crate::sandbox::ToolHit;
use crate::{log, paths};

/// Output beyond this waits in a temporary file.
const MAX_OUTPUT_IN_MEMORY: usize = 64 << 20;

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
pub fn print(
    question: Question,
    paths: &[Utf8PathBuf],
    ListArgs { max_count, json }: ListArgs,
) -> Result<ExitCode> {
    let report = print_hits(
        Request {
            question,
            paths,
            max_hits: max_count,
        },
        json,
    )?;
    if max_count == Some(report.given) {
        note_if_cut(report.given, report.total);
    }
    Ok(super::exit_code(report.given > 0))
}

pub fn note_if_cut(shown: u64, total: u64) {
    if shown < total {
        ui::aside(
            Mark::Note,
            format!("these are the first {shown} of {total}"),
        );
    }
}

/// Prints the hits, and then the gaps and the notes.
pub fn print_hits(request: Request, is_json: bool) -> Result<Report> {
    let app = context::app_for_questions()?;
    let mut printer = Printer::new(is_json)?;
    let report = question::run(&app, request, &mut printer)?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    printer.finish(&report.gaps, &report.notes)?;
    Ok(report)
}

/// Prints the gaps on stderr.
pub fn warn_of(gaps: &[Gap]) -> Result<()> {
    if gaps.is_empty() {
        return Ok(());
    }
    let here = current_folder()?;
    for gap in gaps {
        ui::aside(
            Mark::Warning,
            gap.describe(GapAudience::Shell(&here)).to_string(),
        );
    }
    Ok(())
}

fn current_folder() -> Result<Utf8PathBuf> {
    Ok(paths::resolve_symlinks(&paths::absolute(".".as_ref())?))
}

/// Holds the output back until `finish`, so that a slow reader, such as a pager, cannot stretch a question
/// over several states of the project.
pub struct Printer {
    output: BufWriter<SpooledTempFile>,
    is_json: bool,
    /// Paths are printed relative to this folder.
    here: Utf8PathBuf,
}

impl Collector for Printer {
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> Result<()> {
        for hit in hits {
            self.hit(project, hit)?;
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.output = empty_output();
    }
}

fn empty_output() -> BufWriter<SpooledTempFile> {
    BufWriter::new(SpooledTempFile::new(MAX_OUTPUT_IN_MEMORY))
}

impl Printer {
    pub fn new(is_json: bool) -> Result<Self> {
        Ok(Self {
            output: empty_output(),
            is_json,
            here: current_folder()?,
        })
    }

    fn hit(
        &mut self,
        project: &Utf8Path,
        ToolHit {
            path,
            line,
            end_line,
            text,
            fields,
        }: ToolHit,
    ) -> Result<()> {
        let path = paths::relative_to(&paths::normalize(&project.join(path)), &self.here);
        if !self.is_json {
            return self.text(&format!("{}:{line}:{text}", names::quote(path.as_str())));
        }
        let mut data = json!({"path": path, "line": line, "endLine": end_line, "text": text});
        for (name, value) in fields {
            data.as_object_mut()
                .map(|data| data.entry(name).or_insert(value));
        }
        self.json("hit", data)
    }

    /// Prints text without its escapes, and keeps its lines and tabs.
    pub fn text(&mut self, text: &str) -> Result<()> {
        for line in text.lines() {
            let columns: Vec<String> = line.split('\t').map(log::printable).collect();
            self.line(&columns.join("\t"))?;
        }
        Ok(())
    }

    pub fn json(&mut self, kind: &str, data: Value) -> Result<()> {
        self.line(&json!({"type": kind, "data": data}).to_string())
    }

    /// The line must be safe for a terminal.
    pub fn line(&mut self, line: &str) -> Result<()> {
        writeln!(self.output, "{line}").context("cannot keep the output in a temporary file")
    }

    /// Prints the output, and the gaps and the notes on stderr. It fails if any output was lost, unless
    /// the reader has gone away.
    pub fn finish(mut self, gaps: &[Gap], notes: &[String]) -> Result<()> {
        if self.is_json {
            for gap in gaps {
                let description = gap.describe(GapAudience::Shell(&self.here));
                self.json("gap", serde_json::to_value(description)?)?;
            }
        }
        let written = self.copy_to_stdout();
        warn_of(gaps)?;
        for note in notes {
            ui::aside(Mark::Warning, note);
        }
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the output")
            }
            _ => Ok(()),
        }
    }

    fn copy_to_stdout(self) -> io::Result<()> {
        let mut output = self.output.into_inner()?;
        output.rewind()?;
        let mut stdout = io::stdout().lock();
        io::copy(&mut output, &mut stdout)?;
        stdout.flush()
    }
}
