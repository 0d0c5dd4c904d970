//! Prints the answers of `call`, `find`, `ask`, `def`, `refs` and `outline`, as text or JSON.

use std::io::{self, BufWriter, ErrorKind, Seek, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use super::ui::{self, Mark};
use crate::checkout::names;
use crate::gap::{Gap, GapAudience};
use crate::ops::question::HitCollector;
use crate::sandbox::ToolHit;
use crate::{log, paths};

/// Buffered output beyond this size moves to a temporary file.
const MAX_BYTES_IN_MEMORY: usize = 64 * 1024 * 1024;

// The flags of the commands that print a list of hits.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// Stop after this many results
    #[arg(short, long, value_name = "NUM", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_count: Option<u64>,

    /// Print a line of JSON for each result
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub revision: RevisionArgs,
}

#[derive(clap::Args)]
pub struct RevisionArgs {
    /// Answer as if this commit, branch or tag were checked out
    #[arg(long, value_name = "REV", allow_hyphen_values = true)]
    pub rev: Option<String>,
}

#[derive(clap::Args)]
pub struct AllProjectsArg {
    /// Look in every indexed project
    #[arg(long, conflicts_with = "paths")]
    pub all: bool,
}

/// Prints a note on stderr if fewer hits were shown than exist.
pub fn print_note_if_truncated(shown: u64, total: u64) {
    if shown < total {
        ui::eprint_item(
            Mark::Note,
            format!("these are the first {shown} of {total}"),
        );
    }
}

/// Prints a warning on stderr for each [`Gap`], a part of the project that the answer does not
/// cover.
pub fn print_gaps(gaps: &[Gap]) -> Result<()> {
    if gaps.is_empty() {
        return Ok(());
    }

    let current_dir = real_current_dir()?;
    for gap in gaps {
        let description = gap.describe(GapAudience::Shell(&current_dir));
        ui::eprint_item(Mark::Warning, description.to_string());
    }
    Ok(())
}

/// Returns the current directory as an absolute path with symlinks resolved.
pub fn real_current_dir() -> Result<Utf8PathBuf> {
    let absolute = paths::absolute(Utf8Path::new("."))?;
    Ok(paths::resolve_symlinks(&absolute))
}

/// Buffers an answer, and prints it in `finish`.
///
/// Without the buffer, a slow reader such as a pager would delay the request for the next page
/// of hits, and the project could change meanwhile.
pub struct AnswerPrinter {
    buffer: BufWriter<SpooledTempFile>,
    is_json: bool,
    /// Whether plain output has only the path of each hit.
    pub shows_only_paths: bool,
    /// Paths are printed relative to this directory.
    current_dir: Utf8PathBuf,
}

impl AnswerPrinter {
    pub fn new(is_json: bool) -> Result<Self> {
        Ok(Self {
            buffer: new_buffer(),
            is_json,
            shows_only_paths: false,
            current_dir: real_current_dir()?,
        })
    }

    /// Adds a hit, either as `path:line:text` or as a line of JSON.
    fn write_hit(&mut self, project: &Utf8Path, hit: ToolHit) -> Result<()> {
        let absolute_path = paths::normalize(&project.join(&hit.path));
        let mut path = paths::relative_to(&absolute_path, &self.current_dir).to_string();
        let is_folder = hit.path.ends_with('/');
        if is_folder && path.is_empty() {
            path.push('.');
        }
        if is_folder {
            path.push('/');
        }

        if !self.is_json {
            let quoted_path = names::quote(path.as_str());
            if self.shows_only_paths {
                return self.write_raw_line(&quoted_path);
            }
            if is_folder {
                return self.write_text(&format!("{quoted_path}  {}", hit.text));
            }
            return self.write_text(&format!("{quoted_path}:{}:{}", hit.line, hit.text));
        }

        let mut data = json!({
            "path": path,
            "line": hit.line,
            "endLine": hit.end_line,
            "text": hit.text,
        });
        // The tool's extra fields cannot replace the four above.
        if let Some(object) = data.as_object_mut() {
            for (name, value) in hit.fields {
                object.entry(name).or_insert(value);
            }
        }
        self.write_json("hit", data)
    }

    /// Adds text without its escape sequences and control characters, except line breaks and tabs.
    pub fn write_text(&mut self, text: &str) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.write_raw_line(&log::printable_lines(text))
    }

    /// Adds a line of the form `{"type": kind, "data": data}`.
    pub fn write_json(&mut self, kind: &str, data: Value) -> Result<()> {
        let record = json!({"type": kind, "data": data});
        self.write_raw_line(&record.to_string())
    }

    /// Adds `line` unchanged, so it must already be safe for a terminal.
    pub fn write_raw_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.buffer, "{line}").context("cannot keep the output in a temporary file")
    }

    /// Prints the buffered answer on stdout, and then the gaps and notes on stderr. JSON output
    /// also gets a line for each gap. Fails if stdout cannot be written, except for a broken pipe.
    pub fn finish(mut self, gaps: &[Gap], notes: &[String]) -> Result<()> {
        if self.is_json {
            for gap in gaps {
                let description = gap.describe(GapAudience::Shell(&self.current_dir));
                let data = serde_json::to_value(description)?;
                self.write_json("gap", data)?;
            }
        }

        // The gaps and notes are printed even if writing to stdout fails.
        let write_result = self.copy_to_stdout();
        print_gaps(gaps)?;
        for note in notes {
            ui::eprint_item(Mark::Warning, note);
        }

        match write_result {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            Err(error) => Err(error).context("cannot write the output"),
        }
    }

    fn copy_to_stdout(self) -> io::Result<()> {
        let mut buffer = self.buffer.into_inner()?;
        buffer.rewind()?;

        let mut stdout = io::stdout().lock();
        io::copy(&mut buffer, &mut stdout)?;
        stdout.flush()
    }
}

impl HitCollector for AnswerPrinter {
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> Result<()> {
        for hit in hits {
            self.write_hit(project, hit)?;
        }
        Ok(())
    }

    /// Discards the whole buffer. This is called when a question starts over.
    fn clear(&mut self) {
        self.buffer = new_buffer();
    }
}

fn new_buffer() -> BufWriter<SpooledTempFile> {
    BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY))
}
