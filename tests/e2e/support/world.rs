//! A scratch HOME, with nothing of the developer's environment or git config in it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Fake, PROGRAM, Run, Running, Value, json, merged, source, wait_until};

pub struct World {
    pub home: PathBuf,
    /// Put before the machine's own PATH.
    pub path: Vec<PathBuf>,
    _dir: tempfile::TempDir,
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let world = Self { home: dir.path().canonicalize().unwrap(), path: Vec::new(), _dir: dir };
        let identity = "[user]\n\tname = Test\n\temail = test@example.invalid\n";
        let habits =
            "[init]\n\tdefaultBranch = main\n[protocol \"file\"]\n\tallow = always\n[maintenance]\n\tauto = false\n";
        world.write(".gitconfig", format!("{identity}{habits}"));
        fs::create_dir(world.home.join("tmp")).unwrap();
        world
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/codeindex-sync")
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.join(".config/codeindex-sync/config.json")
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.home.join(path)).unwrap_or_default()).into()
    }

    /// One attempt and no back-off, unless `config` says otherwise.
    pub fn configure(&self, config: Value) {
        self.write(self.config_file(), merged(json!({"maxAttempts": 1, "backoffSeconds": 0}), config).to_string());
    }

    /// Makes a fake server the only provider, named `fake`.
    pub fn serve(&self, script: Value, entry: Value) -> Fake {
        let fake = Fake::new(self, "fake", script);
        self.configure(json!({"providers": [fake.entry(entry)]}));
        fake
    }

    /// Installs the misbehaving guest, with all that it asks for.
    pub fn add_unruly(&self) {
        let bytes = fs::read(source("tests/guests/prebuilt/unruly.wasm")).unwrap();
        let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&bytes));
        self.write(self.state().join(format!("plugins/{digest}.wasm")), bytes);
        let grants = ["checkout", "data", "mcp", "host-in-setting:url", "env:GRANTED_VARIABLE"];
        let record = json!({"name": "unruly", "version": "", "description": "", "sha256": digest, "source": "", "needs": grants, "grants": grants});
        self.write(self.state().join("plugins/unruly.json"), record.to_string());
    }

    pub fn log(&self) -> String {
        self.read(self.state().join("sync.log"))
    }

    pub fn command(&self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        let machine = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(self.path.iter().cloned().chain(std::env::split_paths(&machine))).unwrap();
        let mut command = Command::new(program);
        command.env_clear().current_dir(dir).stdin(Stdio::null());
        command.env("HOME", &self.home).env("TMPDIR", self.home.join("tmp")).env("PATH", path);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        // Shared, so that each component is compiled once for all tests.
        command.env("CODEINDEX_SYNC_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.start(args).finish()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(PROGRAM, &self.home).args(args))
    }

    pub fn status(&self) -> Value {
        self.run(&["status", "--json"]).ok().json()
    }

    pub fn wait_until_idle(&self) {
        wait_until("the queue is empty and the worker idle", || {
            let status = self.status();
            status["queue"] == json!([]) && status["worker"]["state"] == "idle"
        });
    }

    /// A repository under the default `root`, with `a.txt` committed.
    pub fn repo(&self, name: &str) -> Repo<'_> {
        let repo = self.empty_repo(&format!("workspace/{name}"));
        repo.commit("a.txt", "alpha\n");
        repo
    }

    pub fn empty_repo(&self, path: &str) -> Repo<'_> {
        let repo = self.at(path);
        fs::create_dir_all(&repo.dir).unwrap();
        repo.git(&["init", "-q"]);
        repo
    }

    pub fn at(&self, path: impl AsRef<Path>) -> Repo<'_> {
        Repo { world: self, dir: self.home.join(path) }
    }
}

/// A folder to run commands in, usually a repository's top level.
pub struct Repo<'a> {
    pub dir: PathBuf,
    world: &'a World,
}

impl Repo<'_> {
    pub fn path(&self) -> &str {
        self.dir.to_str().unwrap()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.world.command(program, &self.dir)
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.start(args).finish()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(PROGRAM).args(args))
    }

    pub fn sync(&self) -> Run {
        self.run(&["sync"])
    }

    #[track_caller]
    pub fn hook(&self) {
        assert_eq!(self.run(&["hook", "post-commit"]).ok().stdout, "");
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Run::of(self.command("git").args(args)).ok().stdout.trim_end().into()
    }

    pub fn shell(&self, script: &str) -> Run {
        Running::start(self.command("sh").args(["-ec", script])).finish()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.world.write(self.dir.join(path), content);
    }

    #[track_caller]
    pub fn commit(&self, path: &str, content: &str) {
        self.write(path, content);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "change"]);
    }

    pub fn worktree(&self, path: &str) -> Self {
        let worktree = self.world.at(path);
        self.git(&["worktree", "add", "-q", worktree.path()]);
        worktree
    }
}
