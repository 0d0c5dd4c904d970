//! A provider's own ignore rules, which exclude files in addition to git's rules.

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Decides which of the files that git lists are withheld from one provider.
#[derive(Clone, Default)]
pub struct Ignore {
    /// A path is ignored if any one list ignores it, so a `!` rule cannot override another list.
    glob_lists: Vec<Gitignore>,
    /// A hash of the text of all the globs.
    globs_hash: u64,
    /// Whether untracked files are reported as left out, because the provider indexes only tracked
    /// files.
    pub leaves_out_untracked: bool,
    /// Whether untracked files are neither indexed nor reported, because the checkout contains the
    /// home folder, where they may be private keys.
    pub hides_untracked: bool,
}

impl Ignore {
    /// Creates rules from globs that have the syntax of the lines in a `.gitignore`.
    pub fn new(globs: &[String]) -> Result<Self> {
        let mut ignore = Self::default();
        ignore.add_list(globs)?;
        Ok(ignore)
    }

    /// Adds another list of globs, which is matched independently of the existing lists.
    pub fn add_list(&mut self, globs: &[String]) -> Result<()> {
        if globs.is_empty() {
            return Ok(());
        }

        // The paths to match are already relative to the project, so there is no root to strip.
        let mut builder = GitignoreBuilder::new("");
        for glob in globs {
            let no_source_file = None;
            builder.add_line(no_source_file, glob)?;
        }
        self.glob_lists.push(builder.build()?);

        // Seeding with the hash of the earlier lists makes the new hash cover them too.
        let seed = self.globs_hash;
        let globs_text = globs.join("\0");
        self.globs_hash = twox_hash::XxHash3_64::oneshot_with_seed(seed, globs_text.as_bytes());
        Ok(())
    }

    /// Returns a hash of the rules. Rules that may select different files have different hashes.
    pub fn digest(&self) -> u64 {
        // Each flag flips a different bit.
        let mut digest = self.globs_hash;
        if self.leaves_out_untracked {
            digest ^= 0b01;
        }
        if self.hides_untracked {
            digest ^= 0b10;
        }
        digest
    }

    /// Returns whether there are no rules, so that the provider gets every file that git lists.
    pub fn is_empty(&self) -> bool {
        self.glob_lists.is_empty() && !self.leaves_out_untracked && !self.hides_untracked
    }

    /// Returns whether the globs ignore the file, or a folder that contains it.
    pub fn ignores_file(&self, path: &str) -> bool {
        let is_folder = false;
        self.ignores_path(path, is_folder)
    }

    /// Returns whether the globs ignore the folder, or a folder that contains it.
    pub fn ignores_folder(&self, path: &str) -> bool {
        let is_folder = true;
        self.ignores_path(path, is_folder)
    }

    fn ignores_path(&self, path: &str, is_folder: bool) -> bool {
        self.glob_lists.iter().any(|list| {
            list.matched_path_or_any_parents(path, is_folder)
                .is_ignore()
        })
    }
}
