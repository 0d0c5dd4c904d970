//! Writes a project's symbols as a tags file.

mod formats;

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::question::{self, Question};
use super::{Folder, call};
use crate::app::App;
use crate::error::problem;
use crate::gap::Gap;
use crate::state::files;
use crate::{formatting, paths};
pub use formats::Format;
use formats::Tags;

pub enum Destination<'a> {
    /// `tags` or `TAGS`, at the project's top level.
    Usual,
    File(&'a Utf8Path),
    /// Paths are then relative to the current folder.
    Stream(&'a mut dyn Write),
}

pub struct Report {
    /// None for a stream.
    pub file: Option<Utf8PathBuf>,
    pub tags: usize,
    pub notes: Vec<String>,
    pub gaps: Vec<Gap>,
}

pub fn run(app: &App, format: Format, destination: Destination) -> Result<Report> {
    let folder = Folder::at(".".as_ref())?;
    let entry = Question::Outline.provider_entry(app)?;
    let file = match destination {
        Destination::Usual => Some(call::target_for_folder(app, entry, &folder)?.project.join(
            if format == Format::Vim {
                "tags"
            } else {
                "TAGS"
            },
        )),
        Destination::File(file) => Some(paths::absolute(file)?),
        Destination::Stream(_) => None,
    };
    file.as_deref().map(check_replaceable).transpose()?;
    let base = file
        .as_deref()
        .and_then(Utf8Path::parent)
        .map_or(folder.path, paths::resolve_symlinks);
    let mut tags = Tags::new(format, base);
    let request = question::QuestionRequest {
        question: Question::Outline,
        paths: &[],
        max_hits: None,
    };
    let question::QuestionReport {
        mut notes, gaps, ..
    } = question::run(app, request, &mut tags)?;
    if !tags.unnameable.is_empty() {
        notes.push(format!(
            "left out, since a tags file cannot name them: {}",
            formatting::abbreviate_list(&tags.unnameable)
        ));
    }
    match (destination, &file) {
        (Destination::Stream(stream), _) => {
            tags.write(stream).or_else(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => Ok(()),
                _ => Err(error).context("cannot write the output"),
            })?
        }
        (_, Some(file)) => {
            files::replace_user_file(file, files::DEFAULT_MODE, |aside| tags.write(aside))?
        }
        (_, None) => {}
    }
    Ok(Report {
        file,
        tags: tags.count,
        notes,
        gaps,
    })
}

/// A project may well have a file or folder of its own that is called `tags`.
fn check_replaceable(file: &Utf8Path) -> Result<()> {
    let Some(found) = files::none_if_missing(file.symlink_metadata())
        .with_context(|| format!("cannot write {file}"))?
    else {
        return Ok(());
    };
    let mut start = Vec::new();
    let is_read = found.is_file()
        && std::fs::File::open(file)
            .and_then(|open| open.take(6).read_to_end(&mut start))
            .is_ok();
    if is_read && (start.is_empty() || start == b"!_TAG_" || start.starts_with(b"\x0c\n")) {
        return Ok(());
    }
    Err(problem(
        format!("{file} exists, and is no tags file"),
        "name another with --output, or - for stdout",
    ))
}
