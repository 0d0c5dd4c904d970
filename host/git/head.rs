//! The commit that is checked out.

use anyhow::Result;

use super::repository::read_line;
use super::{Git, Repository};

impl Repository {
    /// The id of the commit that is checked out. None before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        // Starting git would cost a cached search a fifth of its time, so HEAD is read from git's
        // files. Git is run only for a reftable, a chain of symbolic refs or an unborn branch.
        if let Some(commit) = self.head_from_files() {
            return Ok(Some(commit));
        }
        let commit = Git::at(&self.top).look_up(&["rev-parse", "--quiet", "--verify", "HEAD"])?;
        Ok(commit.map(|commit| String::from_utf8_lossy(&commit).trim().into()))
    }

    fn head_from_files(&self) -> Option<String> {
        let head = read_line(&self.git_dir.join("HEAD"))?;
        let commit = match head.strip_prefix("ref: ") {
            None => head,
            Some(branch) => {
                read_line(&self.common_dir.join(branch)).or_else(|| self.packed(branch))?
            }
        };
        (commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then_some(commit)
    }

    fn packed(&self, branch: &str) -> Option<String> {
        let refs = std::fs::read_to_string(self.common_dir.join("packed-refs")).ok()?;
        let commit = refs
            .lines()
            .find_map(|line| line.strip_suffix(branch)?.strip_suffix(' '));
        commit.map(str::to_owned)
    }
}
