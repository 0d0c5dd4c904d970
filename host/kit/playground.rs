//! A throwaway repository for a plugin under test.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use crate::git;
use crate::state::files;

/// The one word that is special to each file, by path.
pub type Words = BTreeMap<&'static str, &'static str>;

pub struct Playground {
    pub top: Utf8PathBuf,
    pub words: Words,
}

impl Playground {
    pub fn new(top: Utf8PathBuf) -> Result<Self> {
        files::create_dir(&top)?;
        run_git(&top, &["init", "--quiet", "--template="])?;
        Ok(Self {
            top,
            words: Words::new(),
        })
    }

    /// Commits exactly these files. An empty word makes a file empty, and a NUL makes it binary.
    pub fn set(&mut self, words: Words) -> Result<()> {
        for path in self.words.keys().filter(|path| !words.contains_key(*path)) {
            files::remove(&self.top.join(path))?;
        }
        for (path, word) in words
            .iter()
            .filter(|(path, word)| self.words.get(*path) != Some(word))
        {
            let code = format!("# TODO: document {word}\ndef {word}():\n    pass\n");
            files::write(
                &self.top.join(path),
                if word.is_empty() { "" } else { &code },
            )?;
        }
        self.words = words;
        run_git(&self.top, &["add", "--all", "--force"])?;
        run_git(
            &self.top,
            &["commit", "--quiet", "--allow-empty", "--message=step"],
        )
    }
}

/// Runs git without the user's config, and so without their hooks or signing.
fn run_git(dir: &Utf8Path, args: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    git::remove_hook_variables(&mut command);
    command.current_dir(dir).envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
    ]);
    // Git before 2.32 ignores GIT_CONFIG_GLOBAL, so HOME is changed too.
    command
        .env_remove("GIT_CONFIG_COUNT")
        .env_remove("XDG_CONFIG_HOME")
        .env("HOME", "/dev/null");
    command.args([
        "-c",
        "user.name=plugin test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "maintenance.auto=false",
    ]);
    let output = command.args(args).output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        args[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
