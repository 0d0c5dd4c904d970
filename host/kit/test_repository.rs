//! A temporary git repository for a plugin under test to index.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use crate::git;
use crate::state::files;

/// Maps each file's path to the one word that distinguishes the file's content.
pub type WordsByPath = BTreeMap<&'static str, &'static str>;

/// A repository in which each file is a small Python function, named after the file's word.
pub struct TestRepository {
    pub root: Utf8PathBuf,
    /// The files of the latest commit.
    pub words_by_path: WordsByPath,
}

impl TestRepository {
    /// Creates the folder `root`, with an empty repository in it.
    pub fn create(root: Utf8PathBuf) -> Result<Self> {
        files::create_dir(&root)?;
        // The empty `--template` keeps git from copying any hooks into the repository.
        run_git(&root, &["init", "--quiet", "--template="])?;
        Ok(Self {
            root,
            words_by_path: WordsByPath::new(),
        })
    }

    /// Makes a commit that has exactly these files. A file whose word is unchanged is not
    /// rewritten.
    pub fn commit(&mut self, new_files: WordsByPath) -> Result<()> {
        for path in self.words_by_path.keys() {
            if !new_files.contains_key(path) {
                files::remove(&self.root.join(path))?;
            }
        }
        for (path, word) in &new_files {
            if self.words_by_path.get(path) != Some(word) {
                files::write(&self.root.join(path), file_content(word))?;
            }
        }
        self.words_by_path = new_files;

        // `--force` adds a file even if an ignore rule matches it.
        run_git(&self.root, &["add", "--all", "--force"])?;
        run_git(
            &self.root,
            &["commit", "--quiet", "--allow-empty", "--message=step"],
        )
    }
}

/// Returns the content of the file with this word. An empty word makes the file empty. The word
/// `"\0"` needs no special case: its NUL byte makes the file count as binary.
fn file_content(word: &str) -> String {
    if word.is_empty() {
        return String::new();
    }
    format!("# TODO: document {word}\ndef {word}():\n    pass\n")
}

/// Removes the project's path and name from `text`, so that the answers of two test repositories
/// can be compared.
pub fn strip_project_name(text: &str, project: &Utf8Path) -> String {
    let name = project.file_name().unwrap_or_default();
    text.replace(project.as_str(), "").replace(name, "")
}

/// Runs git without the user's config, and so without their hooks or signing.
fn run_git(dir: &Utf8Path, args: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    git::remove_hook_variables(&mut command);
    command
        .current_dir(dir)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        // Without this count, git ignores the settings in `GIT_CONFIG_KEY_<n>`.
        .env_remove("GIT_CONFIG_COUNT");
    // Git before 2.32 ignores GIT_CONFIG_GLOBAL, and finds the user's config through these
    // variables.
    command
        .env_remove("XDG_CONFIG_HOME")
        .env("HOME", "/dev/null");
    command
        .args(["-c", "user.name=plugin test"])
        .args(["-c", "user.email=test@example.invalid"])
        // Otherwise a commit may start git's maintenance in the background.
        .args(["-c", "maintenance.auto=false"])
        .args(args);

    let output = command.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        args[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
