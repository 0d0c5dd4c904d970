//! The files that git shows and one provider does not get.

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Clone, Default)]
pub struct Ignore {
    /// A path is covered if any one of these covers it, so a `!` rule cannot undo another list.
    lists: Vec<Gitignore>,
    /// A hash of the globs as they were written.
    written: u64,
    /// The provider's backend indexes tracked files only. The others are reported as left out.
    pub leaves_out_untracked: bool,
    /// Untracked files are not even listed. See `Repository::holds_home`.
    pub hides_untracked: bool,
}

impl Ignore {
    /// The globs read like the lines of a `.gitignore`.
    pub fn new(globs: &[String]) -> Result<Self> {
        let mut ignore = Self::default();
        ignore.add_list(globs)?;
        Ok(ignore)
    }

    pub fn add_list(&mut self, globs: &[String]) -> Result<()> {
        if globs.is_empty() {
            return Ok(());
        }
        let mut builder = GitignoreBuilder::new("");
        for glob in globs {
            builder.add_line(None, glob)?;
        }
        self.lists.push(builder.build()?);
        self.written =
            twox_hash::XxHash3_64::oneshot_with_seed(self.written, globs.join("\0").as_bytes());
        Ok(())
    }

    /// Differs between two of these that may choose other files.
    pub fn digest(&self) -> u64 {
        self.written ^ u64::from(self.leaves_out_untracked) ^ (u64::from(self.hides_untracked) << 1)
    }

    /// Whether the provider gets every file that git shows.
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty() && !self.leaves_out_untracked && !self.hides_untracked
    }

    pub fn covers_file(&self, path: &str) -> bool {
        self.covers(path, false)
    }

    pub fn covers_folder(&self, path: &str) -> bool {
        self.covers(path, true)
    }

    fn covers(&self, path: &str, is_folder: bool) -> bool {
        self.lists.iter().any(|list| {
            list.matched_path_or_any_parents(path, is_folder)
                .is_ignore()
        })
    }
}
