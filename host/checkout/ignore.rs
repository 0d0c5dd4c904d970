//! The files that git shows and one provider does not get.

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct Ignore {
    globs: Gitignore,
    /// A hash of the globs as they were written.
    written: u64,
    /// The provider's backend indexes tracked files only.
    pub leaves_out_untracked: bool,
}

impl Ignore {
    /// The globs read like the lines of a `.gitignore`.
    pub fn new(globs: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        for glob in globs {
            builder.add_line(None, glob)?;
        }
        let written = twox_hash::XxHash3_64::oneshot(globs.join("\0").as_bytes());
        Ok(Self { globs: builder.build()?, written, leaves_out_untracked: false })
    }

    /// Differs between two of these that may choose other files.
    pub fn digest(&self) -> u64 {
        self.written ^ u64::from(self.leaves_out_untracked)
    }

    /// Whether the provider gets every file that git shows.
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && !self.leaves_out_untracked
    }

    pub fn covers_file(&self, path: &str) -> bool {
        self.covers(path, false)
    }

    pub fn covers_folder(&self, path: &str) -> bool {
        self.covers(path, true)
    }

    fn covers(&self, path: &str, is_folder: bool) -> bool {
        !self.globs.is_empty() && self.globs.matched_path_or_any_parents(path, is_folder).is_ignore()
    }
}
