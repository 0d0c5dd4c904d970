//! The files that git shows and one provider does not get.

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone)]
pub struct Ignore {
    globs: Gitignore,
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
        Ok(Self { globs: builder.build()?, leaves_out_untracked: false })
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
