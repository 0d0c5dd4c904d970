//! `LogTail`, which reads the log file for the `log` command, and keeps reading as the file grows
//! and is rotated.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::log::lines::{LineSplitter, MAX_FREE_TEXT_LINE_BYTES};
use crate::state::State;

/// A reader of the log that remembers how far it has read, like `tail -F`.
pub struct LogTail {
    path: Utf8PathBuf,
    /// The file that is being read, or `None` if none has been opened yet. After a rotation, this
    /// is no longer the file at `path`.
    open_file: Option<File>,
    /// Holds an unfinished last line until the rest of the line has been written.
    splitter: LineSplitter,
}

impl LogTail {
    pub fn new(state: &State) -> Self {
        Self {
            path: state.log_file(),
            open_file: None,
            splitter: LineSplitter::new(MAX_FREE_TEXT_LINE_BYTES),
        }
    }

    /// Returns the lines that were written since the last call. The first call returns the whole
    /// log. After a rotation, the rest of the old file comes first.
    pub fn read_new_lines(&mut self) -> Result<Vec<String>> {
        let bytes = self.read_new_bytes()?;

        let mut lines = Vec::new();
        self.splitter.push(&bytes, |line| {
            lines.push(String::from_utf8_lossy(line.bytes).into_owned());
        });
        Ok(lines)
    }

    fn read_new_bytes(&mut self) -> Result<Vec<u8>> {
        let path = &self.path;
        let metadata_at_path = match path.metadata() {
            Ok(metadata) if metadata.is_file() => Some(metadata),
            _ => None,
        };
        let mut bytes = Vec::new();

        // The open file is out of date if the log has been replaced or truncated.
        let mut is_open_file_current = false;
        if let Some(file) = &mut self.open_file {
            let inode = file.metadata()?.ino();
            let position = file.stream_position()?;
            if let Some(metadata) = &metadata_at_path {
                is_open_file_current = metadata.ino() == inode && metadata.len() >= position;
            }
            file.read_to_end(&mut bytes)?;
        }

        if metadata_at_path.is_some() && !is_open_file_current {
            let new_file = File::open(path).with_context(|| format!("cannot read {path}"))?;
            let file = self.open_file.insert(new_file);
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn every_line_is_read_once_however_the_log_is_written() {
        let scratch = Scratch::new();
        let mut tail = LogTail::new(&scratch.state);
        let mut lines_after = |script: &str| {
            scratch.shell("state", script);
            tail.read_new_lines().unwrap().join(" ")
        };

        assert_eq!(lines_after(":"), "");
        assert_eq!(lines_after(r"printf 'a\nb\nha' > sync.log"), "a b");
        assert_eq!(lines_after("echo lf >> sync.log"), "half");
        let rotation = "echo old >> sync.log; mv sync.log sync.log.1; echo fresh > sync.log";
        assert_eq!(lines_after(rotation), "old fresh");
        assert_eq!(lines_after("echo cut > sync.log"), "cut");
        assert_eq!(lines_after("rm sync.log"), "");
        assert_eq!(lines_after("echo again > sync.log"), "again");
    }
}
