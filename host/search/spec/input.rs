//! The options that decide how a file's bytes become the lines that are searched.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use grep_cli::{CommandError, CommandReader, CommandReaderBuilder, DecompressionMatcher};
use grep_matcher::LineTerminator;
use grep_searcher::{BinaryDetection, Encoding};
use ignore::Match;
use ignore::overrides::Override;

/// The options for reading each file.
#[derive(Default)]
pub struct InputOptions {
    pub binary: BinaryMode,
    pub encoding: EncodingMode,
    pub line_end: LineEnd,
    /// `--search-zip` or `--pre`. `None` means that every file is searched as it is.
    pub conversion: Option<Conversion>,
    /// `--mmap`: read files through memory maps.
    pub mmap: bool,
    /// `--max-bytes`: read only this many bytes of each file.
    pub max_bytes: Option<u64>,
}

impl InputOptions {
    /// Returns whether binary detection is off, so that a NUL byte does not make a file binary.
    pub fn treats_nul_as_text(&self) -> bool {
        self.binary == BinaryMode::AsText || self.line_end == LineEnd::Nul
    }

    /// Returns what the searcher should do when it finds a NUL byte in a file.
    pub fn binary_detection(&self, is_named_by_user: bool) -> BinaryDetection {
        if self.treats_nul_as_text() {
            BinaryDetection::none()
        } else if self.binary == BinaryMode::Skip && !is_named_by_user {
            BinaryDetection::quit(b'\0')
        } else {
            // The search goes on, and each NUL counts as a line end.
            BinaryDetection::convert(b'\0')
        }
    }
}

/// How to treat a binary file, which is a file with a NUL byte.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum BinaryMode {
    /// Stop reading at the NUL. A file named on the command line gets `ReportMatch` instead.
    #[default]
    Skip,
    /// `--binary`: report that the file matches, but do not print the matching line.
    ReportMatch,
    /// `--text`: search and print the file like a text file.
    AsText,
}

/// The value of `--encoding`.
#[derive(Default)]
pub enum EncodingMode {
    /// `auto`: decode a file only if it starts with a byte-order mark.
    #[default]
    Auto,
    /// Decode from this encoding, unless a byte-order mark names another encoding.
    Explicit(Encoding),
    /// `none`: search the raw bytes, even after a byte-order mark.
    Disabled,
}

/// The bytes that end a line.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LineEnd {
    #[default]
    Lf,
    /// `--crlf`.
    CrLf,
    /// `--null-data`.
    Nul,
}

impl LineEnd {
    pub fn terminator(self) -> LineTerminator {
        match self {
            LineEnd::Lf => LineTerminator::byte(b'\n'),
            LineEnd::CrLf => LineTerminator::crlf(),
            LineEnd::Nul => LineTerminator::byte(b'\0'),
        }
    }
}

/// A program that is run for a file, and whose output is searched in place of the file.
#[derive(Clone)]
pub enum Conversion {
    /// `--search-zip`: the decompressor for the file's extension.
    Decompress(DecompressionMatcher),
    /// `--pre`: a program of the user's choice.
    Preprocess {
        /// The program's path.
        path: PathBuf,
        /// `--pre-glob`: the files to run the program for. Without globs, it runs for every file.
        globs: Override,
    },
}

impl Conversion {
    /// Returns whether there is a program to run for this file.
    pub fn applies_to(&self, file_path: &Path) -> bool {
        match self {
            Conversion::Decompress(decompressors) => decompressors.has_command(file_path),
            Conversion::Preprocess { globs, .. } => {
                let is_dir = false;
                match globs.matched(file_path, is_dir) {
                    Match::Whitelist(_) => true,
                    // No glob matches, and there are only `!` globs or none at all.
                    Match::None => true,
                    // A `!` glob matches, or there are other globs and none of them matches.
                    Match::Ignore(_) => false,
                }
            }
        }
    }

    /// Starts the program for `file`, which was opened from `file_path`, and returns a reader of
    /// the program's output. `None` means that the file should be searched as it is.
    pub fn start(&self, file_path: &Path, file: &File) -> io::Result<Option<CommandReader>> {
        match self {
            Conversion::Decompress(decompressors) => {
                let Some(mut command) = decompressors.command(file_path) else {
                    return Ok(None);
                };
                // Without `--`, a file's name could be taken for an option.
                command.arg("--").arg(file_path);
                // As in ripgrep, the file is searched as it is if its decompressor cannot start.
                Ok(spawn_reader(&mut command).ok())
            }
            Conversion::Preprocess { path: program, .. } => {
                if !self.applies_to(file_path) {
                    return Ok(None);
                }
                let mut command = Command::new(program);
                command.stdin(file.try_clone()?).arg(file_path);
                match spawn_reader(&mut command) {
                    Ok(reader) => Ok(Some(reader)),
                    Err(error) => {
                        let message = format!("cannot start {}: {error}", program.display());
                        Err(io::Error::other(message))
                    }
                }
            }
        }
    }
}

/// Spawns the command and returns a reader of its stdout. A separate thread reads its stderr.
fn spawn_reader(command: &mut Command) -> Result<CommandReader, CommandError> {
    CommandReaderBuilder::new()
        .async_stderr(true)
        .build(command)
}
