//! Checkouts with a watcher, and searches that tell whether they had to scan.

use std::process::Stdio;

use rustix::process::Signal;

use super::{PROGRAM, Repo, Run, Value, World, signal, wait_until};

/// How a search learned what had changed.
#[derive(Debug, PartialEq)]
pub enum Tracked {
    ByWatcher,
    ByScan,
}

impl World {
    /// What `watch status` says of each checkout.
    pub fn checkouts(&self) -> Vec<Value> {
        self.run(&["watch", "status", "--json"]).ok().json()["checkouts"]
            .as_array()
            .unwrap()
            .clone()
    }
}

impl Repo<'_> {
    /// Starts the watcher and syncs, after which a search need not scan. Returns the watcher's pid.
    pub fn watch(&self) -> i64 {
        self.run(&["watch", "start"]).ok().says("is watched");
        self.sync().ok();
        self.watcher().unwrap()
    }

    pub fn tracking(&self) -> Value {
        self.world
            .checkouts()
            .into_iter()
            .find(|checkout| checkout["path"] == self.path())
            .unwrap_or_default()
    }

    /// The pid of the watcher, if one answers.
    pub fn watcher(&self) -> Option<i64> {
        self.tracking()["pid"].as_i64()
    }

    pub fn wait_for_watcher(&self) -> i64 {
        wait_until("a watcher answers", || self.watcher().is_some());
        self.watcher().unwrap()
    }

    /// Runs a command with a git on PATH that notes who asks it for all of this folder's files.
    pub fn run_tracked(&self, args: &[&str]) -> (Run, Tracked) {
        let (spy, notes) = (
            self.world.home.join("spy"),
            self.world.home.join("spy/listings"),
        );
        if !spy.exists() {
            let note =
                r#"case "$*" in *ls-files*--cached*) echo "$PPID $2" >> "${0%/*}/listings"; esac"#;
            self.world.script(
                "spy/git",
                &format!(
                    "{note}\nexec '{}' \"$@\"",
                    self.shell("command -v git").ok().stdout.trim()
                ),
            );
        }
        let mut command = self.command(PROGRAM);
        let path = command
            .get_envs()
            .find(|(name, _)| *name == "PATH")
            .unwrap()
            .1
            .unwrap()
            .to_owned();
        command
            .env("PATH", format!("{}:{}", spy.display(), path.display()))
            .args(args);
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let scan = format!("{} {}", child.id(), self.path());
        let run = child.wait_with_output().unwrap().into();
        let has_scanned = self.world.read(&notes).lines().any(|line| line == scan);
        let _ = std::fs::remove_file(notes);
        (
            run,
            if has_scanned {
                Tracked::ByScan
            } else {
                Tracked::ByWatcher
            },
        )
    }

    /// Runs a command that asks no watcher.
    pub fn run_unwatched(&self, args: &[&str]) -> Run {
        Run::of(
            self.command(PROGRAM)
                .env("CODEINDEX_SYNC_WATCH", "never")
                .args(args),
        )
    }

    /// Checks which files hold the word, and how the search came to know.
    #[track_caller]
    pub fn assert_found(&self, word: &str, files: &[&str], expected: Tracked) {
        let (run, tracked) = self.run_tracked(&["search", "-l", word]);
        assert_eq!(
            (Vec::from_iter(run.stdout.lines()), &*run.stderr, tracked),
            (files.to_vec(), "", expected)
        );
    }
}

/// Returns once the process has stopped.
pub fn pause(pid: i64) {
    signal(pid, Signal::STOP);
    let stat = || std::fs::read_to_string(format!("/proc/{pid}/stat"));
    wait_until("the process stops", || {
        !stat().is_ok_and(|stat| {
            [") R", ") S", ") D"]
                .iter()
                .any(|state| stat.contains(state))
        })
    });
}
