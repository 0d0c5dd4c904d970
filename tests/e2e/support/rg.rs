//! Runs us as `rg`, and real ripgrep beside us.

use std::path::PathBuf;
use std::process::Command;

use super::{Repo, Run, World, wait_until};

/// All that we, and the callers under test, may run. The machine's own PATH may have a real ripgrep.
const HELPERS: &str = "git sh cat head tr tee xargs sort gzip bzip2 xz lz4 brotli zstd uncompress";

impl World {
    /// A PATH with our link first, and with no other `rg`.
    pub fn path_with_our_rg(&self) -> PathBuf {
        let folder = self.home.join("our-rg");
        if !folder.exists() {
            self.run(&["install-rg", "our-rg"]).ok();
            for (name, program) in HELPERS
                .split(' ')
                .filter_map(|name| Some((name, which::which(name).ok()?)))
            {
                std::os::unix::fs::symlink(program, folder.join(name)).unwrap();
            }
        }
        folder
    }
}

impl Repo<'_> {
    /// A command that finds our link, and only that, when it runs `rg`.
    pub fn with_our_rg(&self, program: &str) -> Command {
        let mut command = self
            .command(which::which(program).unwrap_or_else(|_| panic!("install {program} first")));
        command.env("PATH", self.world.path_with_our_rg());
        command
    }

    pub fn rg_command(&self) -> Command {
        let folder = self.world.path_with_our_rg();
        let mut command = self.command(folder.join("rg"));
        command.env("PATH", folder);
        command
    }

    /// `words` are split as by a shell.
    pub fn rg(&self, words: &str) -> Run {
        Run::of(self.rg_command().args(shlex::split(words).unwrap()))
    }

    /// How many files `rg` reads for a search.
    #[track_caller]
    pub fn files_read(&self, words: &str) -> usize {
        let run = self.rg(&format!("--stats {words}"));
        let count = run
            .stdout
            .lines()
            .find_map(|line| line.strip_suffix(" files searched")?.parse().ok());
        count.unwrap_or_else(|| panic!("no count in {run:?}"))
    }

    /// A file that is indexed just after it was written is read by each search that has no watcher.
    pub fn sync_until_rg_prunes(&self) {
        self.write(".newest", "");
        wait_until("the index rules out even the newest file", || {
            self.run(&["sync", "--full"]).ok();
            self.files_read("-g /.newest absent") == 0
        });
    }
}
