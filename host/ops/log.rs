//! Reads the log, and goes on reading as it grows and is rotated.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use crate::log::lines::{FREE_TEXT_LIMIT, LineSplitter};
use crate::state::State;

pub struct Tail {
    path: Utf8PathBuf,
    file: Option<File>,
    splitter: LineSplitter,
}

impl Tail {
    pub fn new(state: &State) -> Self {
        Self {
            path: state.log_file(),
            file: None,
            splitter: LineSplitter::new(FREE_TEXT_LIMIT),
        }
    }

    /// The lines written since the last call. After a rotation, the rest of the old file comes first.
    pub fn new_lines(&mut self) -> Result<Vec<String>> {
        let path = &self.path;
        let on_disk = path.metadata().ok().filter(|meta| meta.is_file());
        let mut bytes = Vec::new();
        let mut is_current = false;
        if let Some(file) = &mut self.file {
            let (inode, position) = (
                file.metadata()?.ino(),
                std::io::Seek::stream_position(file)?,
            );
            is_current = on_disk
                .as_ref()
                .is_some_and(|meta| meta.ino() == inode && meta.len() >= position);
            file.read_to_end(&mut bytes)?;
        }
        if on_disk.is_some() && !is_current {
            let file = File::open(path).with_context(|| format!("cannot read {path}"))?;
            self.file.insert(file).read_to_end(&mut bytes)?;
        }
        let mut lines = Vec::new();
        self.splitter.push(&bytes, |line| {
            lines.push(String::from_utf8_lossy(line.bytes).into())
        });
        Ok(lines)
    }
}
