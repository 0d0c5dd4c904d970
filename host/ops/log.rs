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
        // Check before reading. In the other order, lines that reach the old file between the read
        // and a rotation would be lost.
        let has_new_log = self.has_new_log_at_path()?;

        let mut bytes = Vec::new();
        if let Some(open_file) = &mut self.open_file {
            open_file.read_to_end(&mut bytes)?;
        }

        if has_new_log {
            let path = &self.path;
            let new_file = File::open(path).with_context(|| format!("cannot read {path}"))?;
            let open_file = self.open_file.insert(new_file);
            open_file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Returns whether `path` names a file that must be read from its start: no file is open yet,
    /// or the log has been replaced or truncated since `open_file` was opened.
    fn has_new_log_at_path(&mut self) -> Result<bool> {
        let metadata_at_path = match self.path.metadata() {
            Ok(metadata) if metadata.is_file() => metadata,
            // There is no log yet, or it is being rotated. A later call will find the new file.
            _ => return Ok(false),
        };
        let Some(open_file) = &mut self.open_file else {
            return Ok(true);
        };

        let was_replaced = metadata_at_path.ino() != open_file.metadata()?.ino();
        let was_truncated = metadata_at_path.len() < open_file.stream_position()?;
        Ok(was_replaced || was_truncated)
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
