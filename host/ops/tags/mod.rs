//! The `tags` command: asks for the outline of a whole project, and writes it as a tags file.

mod formats;

use std::fs::File;
use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::Folder;
use super::question::{self, Question, QuestionRequest};
use crate::app::App;
use crate::error::problem;
use crate::gap::Gap;
use crate::state::files;
use crate::{formatting, paths};
pub use formats::Format;
use formats::{EMACS_SECTION_START, TagCollector, VIM_PSEUDO_TAG_PREFIX};

/// Where the tags are written.
pub enum Destination<'a> {
    /// The file `tags` or `TAGS`, at the project's top level.
    DefaultFile,
    File(&'a Utf8Path),
    /// A stream such as stdout. The paths in the tags are relative to the current folder.
    Stream(&'a mut dyn Write),
}

/// What `run` has written, and what the tags lack.
pub struct TagsReport {
    /// The file that was written, or `None` for a stream.
    pub file: Option<Utf8PathBuf>,
    pub tag_count: usize,
    pub notes: Vec<String>,
    /// The parts of the project that the tags do not cover.
    pub gaps: Vec<Gap>,
}

/// Writes the tags of the project that contains the current folder.
pub fn run(app: &App, format: Format, destination: Destination) -> Result<TagsReport> {
    let folder = Folder::from_path(Utf8Path::new("."))?;
    let entry = Question::Outline.provider_entry(app)?;
    let output_file = match destination {
        Destination::DefaultFile => {
            let project = folder.target_for(&app.config, entry)?.project;
            Some(project.join(format.default_file_name()))
        }
        Destination::File(file) => Some(paths::absolute(file)?),
        Destination::Stream(_) => None,
    };
    if let Some(file) = &output_file {
        check_replaceable(file)?;
    }

    // The paths in the tags are relative to the tags file, or for a stream to the current folder.
    let base_dir = match output_file.as_deref().and_then(Utf8Path::parent) {
        Some(output_dir) => paths::resolve_symlinks(output_dir),
        None => folder.path,
    };
    let mut collector = TagCollector::new(format, base_dir);
    let request = QuestionRequest {
        question: Question::Outline,
        paths: &[],
        covers_all_projects: false,
        max_hits: None,
        revision: None,
    };
    let outline_report = question::run(app, request, &mut collector)?;

    let mut notes = outline_report.notes;
    if !collector.skipped_files.is_empty() {
        notes.push(format!(
            "left out, since a tags file cannot name them: {}",
            formatting::abbreviate_list(&collector.skipped_files)
        ));
    }

    // `output_file` is set for every destination but a stream.
    if let Some(file) = &output_file {
        files::replace_user_file(file, files::DEFAULT_MODE, |temp_file| {
            collector.write(temp_file)
        })?;
    } else if let Destination::Stream(stream) = destination {
        write_to_stream(&mut collector, stream)?;
    }
    Ok(TagsReport {
        file: output_file,
        tag_count: collector.tag_count,
        notes,
        gaps: outline_report.gaps,
    })
}

/// Writes the tags. A closed pipe, as in `tags -o - | head`, is not an error.
fn write_to_stream(collector: &mut TagCollector, stream: &mut dyn Write) -> Result<()> {
    match collector.write(stream) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(error).context("cannot write the output"),
    }
}

/// Fails if `file` exists and is not a tags file. A project may have a file or folder of its own
/// that is called `tags`.
fn check_replaceable(file: &Utf8Path) -> Result<()> {
    let metadata = files::none_if_missing(file.symlink_metadata())
        .with_context(|| format!("cannot write {file}"))?;
    let Some(metadata) = metadata else {
        return Ok(());
    };

    if metadata.is_file() && is_empty_or_tags_file(file) {
        return Ok(());
    }
    Err(problem(
        format!("{file} exists, and is no tags file"),
        "name another file with --output, or - for stdout",
    ))
}

/// Returns whether the file is empty, or starts like a tags file for Vim or Emacs. Returns false if
/// the file cannot be read.
fn is_empty_or_tags_file(path: &Utf8Path) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    // Read enough for either format: `VIM_PSEUDO_TAG_PREFIX` is longer than `EMACS_SECTION_START`.
    let byte_limit = VIM_PSEUDO_TAG_PREFIX.len() as u64;
    let mut first_bytes = Vec::new();
    if file.take(byte_limit).read_to_end(&mut first_bytes).is_err() {
        return false;
    }

    first_bytes.is_empty()
        || first_bytes.starts_with(VIM_PSEUDO_TAG_PREFIX.as_bytes())
        || first_bytes.starts_with(EMACS_SECTION_START)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn only_a_tags_file_or_an_empty_file_may_be_replaced() {
        for (script, is_replaceable) in [
            (":", true),
            (": > tags", true),
            ("echo '!_TAG_FILE_FORMAT' > tags", true),
            ("printf '\\f\\na.c,0\\n' > tags", true),
            ("echo mine > tags", false),
            ("printf '!_TAG' > tags", false),
            ("mkdir tags", false),
            (": > outside; ln -s outside tags", false),
        ] {
            let scratch = Scratch::new();
            scratch.shell("", script);
            let result = check_replaceable(&scratch.dir.join("tags"));
            assert_eq!(result.is_ok(), is_replaceable, "{script}");
        }
    }
}
