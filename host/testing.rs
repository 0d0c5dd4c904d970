//! Shared setup for unit tests: a temporary folder with a state folder, a config and a manual clock.

use std::process::{Command, Output};
use std::sync::Arc;

use camino::Utf8PathBuf;
use fastrand::Rng;
use serde_json::Value;

use crate::app::App;
use crate::clock::Clock;
use crate::events::SilentEvents;
use crate::git::Repository;
use crate::locations::Locations;
use crate::model::Target;
use crate::provider::Loader;
use crate::queue::Queue;
use crate::state::{State, files};
use crate::track::{IndexDir, LockedIndexDir};

/// The global git config of the scripts that `Scratch::shell` runs.
const GIT_CONFIG: &str = "
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[protocol \"file\"]
allow = always
[maintenance]
auto = false
";

/// The environment of one unit test. Its folder is deleted when it is dropped.
pub struct Scratch {
    /// The temporary folder. The paths that the methods take are relative to it.
    pub dir: Utf8PathBuf,
    pub state: State,
    pub clock: Clock,
    pub locations: Locations,
    _temp_dir: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let temp_dir = tempfile::tempdir().unwrap();
        let dir = Utf8PathBuf::try_from(temp_dir.path().canonicalize().unwrap()).unwrap();
        let locations = Locations {
            config_file: dir.join("config.json"),
            is_config_overridden: false,
            state_dir: dir.join("state"),
            is_state_overridden: false,
            cache_dir: dir.join("cache"),
            root_variable: Some(dir.join("root").into()),
            watch_variable: None,
        };
        Self {
            dir,
            state: State::new(&locations),
            clock: Clock::manual(),
            locations,
            _temp_dir: temp_dir,
        }
    }

    /// Writes `config` to the config file, and loads an `App` from it. The config's root is `dir/root`.
    pub fn app(&self, config: Value) -> App {
        files::write_json(&self.locations.config_file, &config).unwrap();
        let loader = Loader::new(&self.state, Arc::new(SilentEvents));
        let mut app = App::load(&self.locations, loader.into()).unwrap();
        app.clock = self.clock.clone();
        app
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue::new(&self.state, &self.clock)
    }

    /// Returns a target for the folder `project`, which need not exist.
    pub fn target(&self, project: &str) -> Target {
        Target::new(&self.dir.join(project), "provider")
    }

    /// Locks the target's index directory.
    pub fn lock(&self, target: &Target) -> LockedIndexDir {
        let index_dir = IndexDir::new(&self.state, target);
        index_dir.lock(&SilentEvents).unwrap()
    }

    /// Writes a file, and creates its parent folders.
    pub fn write(&self, path: &str, content: &str) {
        files::write(&self.dir.join(path), content).unwrap();
    }

    /// Runs a shell script in `folder`, which is created if necessary. The script's HOME is `dir`.
    #[track_caller]
    pub fn shell(&self, folder: &str, script: &str) {
        let output = self.try_shell(folder, script);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\n{stderr}");
    }

    /// Works like `shell`, for a script that may fail.
    pub fn try_shell(&self, folder: &str, script: &str) -> Output {
        let folder = self.dir.join(folder);
        files::create_dir(&folder).unwrap();
        let git_config = self.dir.join(".gitconfig");
        if !git_config.exists() {
            files::write(&git_config, GIT_CONFIG).unwrap();
        }

        Command::new("/bin/sh")
            .args(["-ec", script])
            .current_dir(folder)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.dir)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_EDITOR", "true")
            .output()
            .unwrap()
    }

    /// Creates a real repository at `path`, with `a.txt` committed.
    pub fn repository(&self, path: &str) -> Repository {
        let script = "git init -q; echo alpha > a.txt; git add -A; git commit -qm first";
        self.shell(path, script);
        Repository::open(&self.dir.join(path)).unwrap()
    }

    /// Replaces this temporary folder's path in `text` with `$HOME`, for a snapshot.
    pub fn hide_dir(&self, text: &str) -> String {
        text.replace(self.dir.as_str(), "$HOME")
    }

    /// Creates just enough of a checkout for `Repository::open` to accept it, without running git.
    pub fn checkout(&self, path: &str) -> Repository {
        self.write(&format!("{path}/.git/HEAD"), "ref: refs/heads/main\n");
        Repository::open(&self.dir.join(path)).unwrap()
    }

    /// Creates a minimal linked worktree at `path`, for the checkout at `main_path`.
    pub fn linked_worktree(&self, main_path: &str, path: &str) -> Repository {
        let git_dir = format!("{main_path}/.git/worktrees/linked");
        self.write(&format!("{git_dir}/HEAD"), "ref: refs/heads/linked\n");
        self.write(&format!("{git_dir}/commondir"), "../..\n");

        let git_file_content = format!("gitdir: {}\n", self.dir.join(git_dir));
        self.write(&format!("{path}/.git"), &git_file_content);
        Repository::open(&self.dir.join(path)).unwrap()
    }
}

/// Returns `count` seeds for a property test. The environment variable `SOAK` multiplies the count.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let multiplier: u64 = match std::env::var("SOAK") {
        Ok(value) => value.parse().expect("SOAK is a number"),
        Err(_) => 1,
    };
    0..count * multiplier
}

/// Returns a script that does something to a checkout that is hard to follow. The script may fail. `text`
/// is the content that it writes.
pub fn random_script(random: &mut Rng, text: usize) -> String {
    let folders = ["dir", "dir/deep", "dir/deep/er", "out", "out/in", "b"];
    let rules = ["", "*.log", "deep", "out/", "/dir/*", "!e", "f"];
    let folder = random.choice(folders).unwrap();
    let other = random.choice(folders).unwrap();
    let name = random.choice(["e", "f", "x.log", "'c d'", "é"]).unwrap();
    let rule = random.choice(rules).unwrap();
    let branch = random.choice(["main", "one", "two"]).unwrap();

    let edit = format!("mkdir -p {folder}; echo {text} >> {folder}/{name}");
    let commit = "git add -A; git commit -qm change";
    let scripts = [
        edit.clone(),
        edit.clone(),
        format!("mkdir -p {folder}"),
        format!("mv {folder} {other}"),
        format!("mv {folder} ~/m; mv {other} {folder} || :; mv ~/m {other} || rm -rf ~/m"),
        format!(
            "rm -rf ~/n {folder}; mkdir -p ~/n/deep; echo {text} > ~/n/deep/e; mv ~/n {folder}"
        ),
        format!("rm -rf {folder}"),
        format!("rm -rf {folder}; ln -s {other} {folder}"),
        format!("rm -rf {folder}; echo {text} > {folder}"),
        format!("echo {text} > {folder}/new; mv {folder}/new {folder}/{name}"),
        format!("echo '{rule}' > {folder}/.gitignore"),
        format!("echo '{rule}' > .gitignore"),
        format!("echo '{rule}' > .git/info/exclude"),
        format!("{edit}; git add -f {folder}/{name}"),
        format!("git rm -rqf --cached {folder}"),
        format!("{edit}; cd {folder}; git init -q; {commit}"),
        format!("rm -rf {folder}/.git"),
        format!("{edit}; {commit}"),
        format!("{edit}; {commit}"),
        format!("git mv -f {folder} {other}; {commit}"),
        format!("git switch -q {branch} || git switch -qc {branch}"),
        format!("git merge -q {branch}"),
        format!("git rebase -q {branch}"),
        format!("git cherry-pick {branch}"),
        "git rebase --abort || git merge --abort || git cherry-pick --abort".into(),
        "git reset -q --hard HEAD~".into(),
        format!("{edit}; git stash -qu"),
        "git stash pop -q".into(),
        format!("git restore {folder}"),
    ];
    random.choice(scripts).unwrap()
}
