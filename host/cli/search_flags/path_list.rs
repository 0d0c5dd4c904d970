//! The files of paths that `--in` and `--in0` name.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use crate::error::problem;
use crate::search::ripgrep::STDIN;

pub struct PathList {
    pub file: PathBuf,
    pub terminator: u8,
    /// How many words that are no flags came before the list's flag.
    pub position: usize,
}

impl PathList {
    pub fn read(&self) -> Result<Vec<PathBuf>> {
        let mut bytes = Vec::new();
        if self.file == Path::new(STDIN) {
            std::io::stdin()
                .read_to_end(&mut bytes)
                .context("cannot read paths from stdin")?;
        } else {
            bytes = std::fs::read(&self.file)
                .with_context(|| format!("cannot read {}", self.file.display()))?;
        }
        let names: Vec<&[u8]> = if self.terminator == 0 {
            bytes
                .split_inclusive(|byte| *byte == 0)
                .map(|name| name.strip_suffix(b"\0").unwrap_or(name))
                .collect()
        } else {
            ensure!(
                !bytes.contains(&0),
                problem(format!("{} holds a NUL", self.file.display()), "use --in0")
            );
            bytes.lines().collect()
        };
        Ok(names
            .into_iter()
            .map(|name| OsStr::from_bytes(name).into())
            .collect())
    }
}
