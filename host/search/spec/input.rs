//! How a file's bytes become the lines that are searched.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use grep_cli::{CommandReader, CommandReaderBuilder, DecompressionMatcher};
use grep_matcher::LineTerminator;
use grep_searcher::{BinaryDetection, Encoding};
use ignore::overrides::Override;

#[derive(Default)]
pub struct Input {
    pub binary: Binary,
    pub decoding: Decoding,
    pub line_end: LineEnd,
    pub conversion: Option<Conversion>,
    pub maps_memory: bool,
    /// Only this much of each file is read.
    pub max_bytes: Option<u64>,
}

/// What becomes of a file with a NUL byte.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Binary {
    /// Reading stops at the NUL, unless the user named the file.
    #[default]
    Skipped,
    /// A match is reported, but its line is not printed.
    Reported,
    AsText,
}

#[derive(Default)]
pub enum Decoding {
    #[default]
    ByByteOrderMark,
    /// A byte-order mark still wins.
    From(Encoding),
    None,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum LineEnd {
    #[default]
    Lf,
    CrLf,
    Nul,
}

/// A program whose output is searched in place of a file.
#[derive(Clone)]
pub enum Conversion {
    Decompress(DecompressionMatcher),
    /// With no globs, it applies to every file.
    Program {
        path: PathBuf,
        globs: Override,
    },
}

impl Input {
    pub fn takes_nul_as_text(&self) -> bool {
        self.binary == Binary::AsText || self.line_end == LineEnd::Nul
    }

    pub fn binary_detection(&self, is_named: bool) -> BinaryDetection {
        match self.binary {
            _ if self.takes_nul_as_text() => BinaryDetection::none(),
            Binary::Skipped if !is_named => BinaryDetection::quit(0),
            _ => BinaryDetection::convert(0),
        }
    }
}

impl LineEnd {
    pub fn terminator(self) -> LineTerminator {
        match self {
            LineEnd::Lf => LineTerminator::byte(b'\n'),
            LineEnd::CrLf => LineTerminator::crlf(),
            LineEnd::Nul => LineTerminator::byte(0),
        }
    }
}

impl Conversion {
    pub fn applies_to(&self, file: &Path) -> bool {
        match self {
            Conversion::Decompress(formats) => formats.has_command(file),
            Conversion::Program { globs, .. } => !globs.matched(file, false).is_ignore(),
        }
    }

    /// Starts the program for a file. None if the file is to be searched as it is, which as in ripgrep
    /// includes one whose decompressor is not installed.
    pub fn start(&self, file: &Path, open: &File) -> io::Result<Option<CommandReader>> {
        let start = |command: &mut Command| {
            CommandReaderBuilder::new()
                .async_stderr(true)
                .build(command.arg(file))
        };
        match self {
            Conversion::Decompress(formats) => {
                let Some(mut command) = formats.command(file) else {
                    return Ok(None);
                };
                // Without `--`, a file's name could be taken for an option.
                Ok(start(command.arg("--")).ok())
            }
            Conversion::Program { .. } if !self.applies_to(file) => Ok(None),
            Conversion::Program { path, .. } => start(Command::new(path).stdin(open.try_clone()?))
                .map(Some)
                .map_err(|error| {
                    io::Error::other(format!("cannot start {}: {error}", path.display()))
                }),
        }
    }
}
