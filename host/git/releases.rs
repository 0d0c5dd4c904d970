//! Finds the first release that has a commit. A *release* is a tag with a version such as `1.2` in its
//! name or, in a repository that has no such tag, with any digit. The first has the oldest commit.
//!
//! `git tag --contains` would walk the history once for each commit. This walks it once in all, and only
//! as far back as the oldest commit that is asked about.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use anyhow::Result;

use super::Git;
use super::objects::Commit;
use super::running::RunningGit;

/// How much older than its parent a commit may claim to be, as when a clock was wrong. Git's own
/// `name-rev` allows as much.
const MAX_CLOCK_SKEW_SECONDS: i64 = 24 * 60 * 60;
const MAX_LINES_AHEAD: usize = 20_000;

pub struct Releases {
    /// The oldest comes first.
    names: Vec<String>,
    /// Lists the commits of all releases, the newest first. `None` after the last.
    walk: Option<Receiver<io::Result<String>>>,
    /// The time of the commit that `walk` has listed last.
    reached_time: i64,
    parents_by_commit: HashMap<String, Vec<String>>,
    /// The position in `names` of the first release that is known to have each commit.
    first_by_commit: HashMap<String, usize>,
}

impl Releases {
    pub fn new(top: &Path) -> Result<Self> {
        // For an annotated tag, the fields with `*` describe its commit, and the plain date is empty.
        let format = "--format=%(committerdate:unix)%(*committerdate:unix) %(objectname) %(*objectname) %(refname:strip=2)";
        let listing = Git::offline(top).run_for_text(&[
            "for-each-ref",
            "--sort=version:refname",
            format,
            "refs/tags",
        ])?;

        let mut tags = Vec::new();
        for line in listing.lines() {
            let fields: Vec<&str> = line.split(' ').collect();
            if let [time, object, tagged_commit, name] = fields[..]
                && let Ok(time) = time.parse::<i64>()
                && name.contains(|character: char| character.is_ascii_digit())
            {
                let commit = if tagged_commit.is_empty() {
                    object
                } else {
                    tagged_commit
                };
                tags.push((time, commit, name));
            }
        }
        if tags.iter().any(|(.., name)| has_dotted_version(name)) {
            tags.retain(|(.., name)| has_dotted_version(name));
        }
        // The sort is stable, so releases of the same second stay in the order of their versions.
        tags.sort_by_key(|(time, ..)| *time);

        let mut releases = Self {
            names: Vec::new(),
            walk: None,
            reached_time: i64::MAX,
            parents_by_commit: HashMap::new(),
            first_by_commit: HashMap::new(),
        };
        let mut input = String::new();
        for (position, (_, commit, name)) in tags.into_iter().enumerate() {
            releases.names.push(name.into());
            releases.mark(commit, position);
            input += &format!("{commit}\n");
        }
        if !input.is_empty() {
            // Git would otherwise make a system call for each line.
            let mut walk = Git::offline(top).with_env("GIT_FLUSH", "0").start(&[
                "rev-list",
                "--timestamp",
                "--parents",
                "--stdin",
            ])?;
            walk.write(input.as_bytes())?;
            walk.close_stdin();
            releases.walk = Some(read_ahead(walk));
        }
        Ok(releases)
    }

    /// Returns `None` if no release has the commit yet.
    pub fn first_with(&mut self, commit: &Commit) -> Result<Option<String>> {
        while self.reached_time >= commit.time.saturating_sub(MAX_CLOCK_SKEW_SECONDS)
            && let Some(walk) = &self.walk
        {
            match walk.recv() {
                Ok(line) => self.add_commit(&line?),
                Err(_) => self.walk = None,
            }
        }
        let position = self.first_by_commit.get(&commit.id);
        Ok(position.map(|&position| self.names[position].clone()))
    }

    /// `line` has a commit's time, its id and its parents.
    fn add_commit(&mut self, line: &str) {
        let mut fields = line.split(' ');
        let (Some(time), Some(id)) = (fields.next(), fields.next()) else {
            return;
        };
        self.reached_time = time.parse().unwrap_or(self.reached_time);
        let parents: Vec<String> = fields.map(String::from).collect();
        if let Some(&position) = self.first_by_commit.get(id) {
            for parent in &parents {
                self.mark(parent, position);
            }
        }
        self.parents_by_commit.insert(id.into(), parents);
    }

    /// Records that the release at `position` has `commit`, and so each ancestor that has been listed.
    fn mark(&mut self, commit: &str, position: usize) {
        let mut pending = vec![commit.to_owned()];
        while let Some(commit) = pending.pop() {
            if self
                .first_by_commit
                .get(&commit)
                .is_some_and(|&first| first <= position)
            {
                continue;
            }
            if let Some(parents) = self.parents_by_commit.get(&commit) {
                pending.extend_from_slice(parents);
            }
            self.first_by_commit.insert(commit, position);
        }
    }
}

/// Reads git's lines on another thread, so that git does not wait for the caller. Dropping the receiver
/// ends git.
fn read_ahead(mut git: RunningGit) -> Receiver<io::Result<String>> {
    let (sender, receiver) = mpsc::sync_channel(MAX_LINES_AHEAD);
    std::thread::spawn(move || {
        while let Some(line) = git.read_line().transpose() {
            if sender.send(line).is_err() {
                return;
            }
        }
    });
    receiver
}

fn has_dotted_version(name: &str) -> bool {
    let is_dotted =
        |bytes: &[u8]| bytes[0].is_ascii_digit() && bytes[1] == b'.' && bytes[2].is_ascii_digit();
    name.as_bytes().windows(3).any(is_dotted)
}
