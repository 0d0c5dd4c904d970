//! A scratch HOME, with nothing of the developer's environment or git config in it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{
    Fake, PROGRAM, Run, Running, UNRULY, Value, assert_lacks, json, merged, source, wait_until,
};

pub struct World {
    pub home: PathBuf,
    /// Put before the machine's own PATH.
    pub path: Vec<PathBuf>,
    machine_path: OsString,
    _dir: tempfile::TempDir,
}

/// A watcher, or a drain that one has started, must not outlive its test.
impl Drop for World {
    fn drop(&mut self) {
        if self.state().join("watchers").exists() {
            let _ = self
                .command(PROGRAM, Path::new("/"))
                .args(["watch", "stop", "--all"])
                .output();
            let _ = fs::File::open(self.state().join("locks/drain"))
                .and_then(|drain| drain.lock_shared());
        }
    }
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let world = Self {
            home: dir.path().canonicalize().unwrap(),
            path: Vec::new(),
            machine_path: std::env::var_os("PATH").unwrap(),
            _dir: dir,
        };
        let identity = "[user]\n\tname = Test\n\temail = test@example.invalid\n";
        let habits = "[init]\n\tdefaultBranch = main\n[protocol \"file\"]\n\tallow = always\n[maintenance]\n\tauto = false\n";
        world.write(".gitconfig", format!("{identity}{habits}"));
        fs::create_dir(world.home.join("tmp")).unwrap();
        static COMPILED: std::sync::Once = std::sync::Once::new();
        COMPILED.call_once(|| world.compile_languages());
        world
    }

    /// Fills the shared cache. A language is otherwise compiled in the middle of a job, which on a busy
    /// machine can outlast a client's wait.
    fn compile_languages(&self) {
        let state = tempfile::tempdir().unwrap();
        for entry in source("plugins/built-in/languages").read_dir().unwrap() {
            let mut command = self.command(PROGRAM, &self.home);
            command.env("CODEINDEX_SYNC_STATE", state.path());
            command
                .args(["plugin", "inspect"])
                .arg(entry.unwrap().file_name());
            Run::of(&mut command).ok();
        }
    }

    /// With these real tools on its PATH.
    pub fn with(tools: &[&str]) -> Self {
        let mut world = Self::new();
        world
            .path
            .extend(tools.iter().map(|name| super::tool(name)));
        world
    }

    /// With only a few basic programs on its PATH, so that the developer's own agents are not found.
    pub fn without_agents() -> Self {
        let mut world = Self::new();
        let folder = world.home.join("basic-programs");
        fs::create_dir(&folder).unwrap();
        for name in ["cp", "env", "git", "ln", "sh"] {
            std::os::unix::fs::symlink(which::which(name).unwrap(), folder.join(name)).unwrap();
        }
        world.machine_path = folder.into();
        world
    }

    /// Puts the program at another path.
    pub fn link_program(&self, path: &str) -> PathBuf {
        let link = self.home.join(path);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        // In another process: a copy that we had open could be inherited, and then not be run.
        let place = "ln \"$0\" \"$1\" 2>/dev/null || cp \"$0\" \"$1\"";
        Run::of(Command::new("sh").args(["-c", place, PROGRAM]).arg(&link)).ok();
        link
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
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Another process writes it. A file that we had open could be inherited by another test's
        // child, and could not be run until that let go of it.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod 755 "$0""#;
        Run::of(Command::new("sh").args(["-c", write]).arg(&path).arg(body)).ok();
        path
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.home.join(path)).unwrap_or_default()).into()
    }

    /// One attempt and no back-off, unless `config` says otherwise.
    pub fn configure(&self, config: Value) {
        self.write(
            self.config_file(),
            merged(json!({"maxAttempts": 1, "backoffSeconds": 0}), config).to_string(),
        );
    }

    /// Without `onSave`, so that no job hides what the watcher reports.
    pub fn configure_without_saves(&self, config: Value) {
        let local = json!({"name": "local", "plugin": "local", "onSave": false});
        self.configure(merged(json!({"providers": [local]}), config));
    }

    /// Makes a fake server the only provider, named `fake`.
    pub fn serve(&self, script: Value, entry: Value) -> Fake {
        let fake = Fake::new(self, "fake", script);
        self.configure(json!({"providers": [fake.entry(entry)]}));
        fake
    }

    /// Installs the misbehaving guest, with all that it asks for.
    pub fn add_unruly(&self, settings: Value) {
        self.run(&["plugin", "add", "--yes", source(UNRULY).to_str().unwrap()])
            .ok();
        self.use_unruly(settings);
    }

    /// Makes it the only provider besides `local`.
    pub fn use_unruly(&self, settings: Value) {
        self.configure(
            json!({"providers": [{"name": "unruly", "plugin": "unruly", "alongside": true, "settings": settings}]}),
        );
    }

    /// The unruly guest with some of its text replaced by other text as long.
    pub fn unruly_variant(&self, from: &str, to: &str) -> String {
        self.variant_of(UNRULY, from, to)
    }

    /// Writes a copy of the component with some of its text replaced by other text as long.
    pub fn variant_of(&self, component: &str, from: &str, to: &str) -> String {
        assert_eq!(from.len(), to.len());
        let bytes = fs::read(source(component)).unwrap();
        let pattern = regex::bytes::Regex::new(&regex::escape(from)).unwrap();
        assert!(pattern.is_match(&bytes));
        self.write("variant.wasm", pattern.replace_all(&bytes, to.as_bytes()))
            .to_str()
            .unwrap()
            .into()
    }

    pub fn config(&self) -> Value {
        self.read(self.config_file()).parse().unwrap()
    }

    /// Writes a preset's config, with more variables for its server.
    pub fn use_preset(&self, id: &str, env: Value) -> Value {
        self.run(&["init", "--preset", id]).ok();
        let mut entry = self.config()["providers"][0].take();
        entry["env"] = merged(
            Some(entry["env"].take())
                .filter(Value::is_object)
                .unwrap_or(json!({})),
            env,
        );
        self.configure(json!({"providers": [entry]}));
        entry
    }

    pub fn log(&self) -> String {
        self.read(self.state().join("sync.log"))
    }

    pub fn command(&self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        let path = std::env::join_paths(
            self.path
                .iter()
                .cloned()
                .chain(std::env::split_paths(&self.machine_path)),
        )
        .unwrap();
        // Given a bare name and another PATH, `Command` would fork this large process to find it.
        let program = match which::which_in(&program, Some(&path), dir) {
            Ok(found) => found,
            Err(_) => PathBuf::from(program.as_ref()),
        };
        let mut command = Command::new(program);
        command.env_clear().current_dir(dir).stdin(Stdio::null());
        command
            .env("HOME", &self.home)
            .env("TMPDIR", self.home.join("tmp"))
            .env("PATH", path);
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_EDITOR", "true");
        // Shared, so that each component is compiled once for all tests.
        command.env(
            "CODEINDEX_SYNC_CACHE",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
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

    /// Such as `local fresh`, for each index that `status` lists.
    pub fn states(&self) -> Vec<String> {
        let state =
            |index: &Value| format!("{} {}", index["provider"], index["state"]).replace('"', "");
        self.status()["projects"]
            .as_array()
            .unwrap()
            .iter()
            .map(state)
            .collect()
    }

    /// Changes the file of the one job in the queue.
    pub fn edit_job(&self, edit: impl FnOnce(&mut Value)) {
        let mut job_files = self.state().join("jobs").read_dir().unwrap();
        let file = job_files.next().unwrap().unwrap().path();
        let mut job = self.read(&file).parse().unwrap();
        edit(&mut job);
        self.write(&file, job.to_string());
    }

    /// The process id of the drain, if one is running.
    pub fn worker(&self) -> Option<i64> {
        self.status()["worker"]["pid"].as_i64()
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
        repo.write("a.txt", "alpha\n");
        repo.git(&["add", "-A"]);
        // With one message, two repositories made within a second would share their history.
        repo.git(&["commit", "-qm", name]);
        repo
    }

    /// A folder with two repositories in Go: the library `money`, and `shop`, which calls it.
    pub fn library_and_its_user(&self) -> Repo<'_> {
        let money = self.empty_repo("work/money");
        money.write("go.mod", "module example.invalid/money\n");
        money.commit("round.go", "package money\n\n// Round drops the cents of an amount.\nfunc Round(amount int) int { return amount }\n");
        let shop = self.empty_repo("work/shop");
        shop.write("go.mod", "module example.invalid/shop\n");
        shop.commit("cart.go", "package shop\n\nimport \"example.invalid/money\"\n\nfunc Total() int { return money.Round(1) }\n");
        self.at("work")
    }

    pub fn empty_repo(&self, path: &str) -> Repo<'_> {
        let repo = self.at(path);
        fs::create_dir_all(&repo.dir).unwrap();
        repo.git(&["init", "-q"]);
        repo
    }

    pub fn at(&self, path: impl AsRef<Path>) -> Repo<'_> {
        Repo {
            world: self,
            dir: self.home.join(path),
        }
    }
}

/// A folder to run commands in, usually a repository's top level.
pub struct Repo<'a> {
    pub dir: PathBuf,
    pub(super) world: &'a World,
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

    /// Fails if the search did without its index, since it then gives the right answer however broken that is.
    #[track_caller]
    pub fn search(&self, args: &[&str]) -> Run {
        let run = self.run(&[&["search"], args].concat());
        assert_lacks(&run.stderr, "without an index");
        run
    }

    /// Tries again while a real server misses the health check's deadline, as one may on a loaded machine.
    pub fn doctor(&self) -> Run {
        let mut run = None;
        wait_until("the server starts in time", || {
            !run.insert(self.run(&["doctor"]))
                .stdout
                .contains("timed out after 8000 ms")
        });
        run.unwrap()
    }

    /// What `search` should print, by git's list of files and a plain reading of each.
    pub fn grep(&self, word: &str) -> String {
        let listing = self.git(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ]);
        let mut found = String::new();
        for name in std::collections::BTreeSet::from_iter(listing.split('\0')) {
            let path = self.dir.join(name);
            let text = fs::read_to_string(&path).unwrap_or_default();
            if path.canonicalize().is_ok_and(|real| real == path) && !text.contains('\0') {
                let lines = text
                    .lines()
                    .zip(1..)
                    .filter(|(line, _)| line.contains(word));
                found.extend(lines.map(|(line, number)| format!("{name}:{number}:{line}\n")));
            }
        }
        found
    }

    /// The program, without root's right to read and write any file.
    pub fn without_privilege(&self) -> Command {
        if !rustix::process::geteuid().is_root() {
            return self.command(PROGRAM);
        }
        let mut command = self.command("setpriv");
        command.args(["--bounding-set=-all", "--inh-caps=-all", PROGRAM]);
        command
    }

    #[track_caller]
    pub fn hook(&self) {
        assert_eq!(self.run(&["hook", "post-commit"]).ok().stdout, "");
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Run::of(self.command("git").args(args))
            .ok()
            .stdout
            .trim_end()
            .into()
    }

    pub fn shell(&self, script: &str) -> Run {
        self.start_shell(script).finish()
    }

    pub fn start_shell(&self, script: &str) -> Running {
        Running::start(self.command("sh").args(["-ec", script]))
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
