//! Runs git commands, with a timeout and without the environment of the hook that started this
//! process. Also checks that the installed git is new enough.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::running::RunningGit;
use crate::error::problem;

const TIMEOUT: Duration = Duration::from_secs(120);

/// The major and minor version of the oldest git that the tests run with.
const MIN_VERSION: (u32, u32) = (2, 24);

/// The environment variables that git may export to a hook. A git command that inherited them would
/// work on the hook's repository, or would interpret its arguments differently.
///
/// `GIT_CONFIG_COUNT` and its keys are left out on purpose: they come from the user and not from
/// git, and git itself keeps them when it enters a submodule.
const HOOK_VARIABLES: [&str; 30] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_AUTHOR_DATE",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_CHERRY_PICK_HELP",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_EDITOR",
    "GIT_EXEC_PATH",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_REPLACE_REF_BASE",
    "GIT_SEQUENCE_EDITOR",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Removes the variables that git exports to hooks from the command's environment.
pub fn remove_hook_variables(command: &mut Command) {
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
}

/// A builder for one git command.
pub struct Git {
    /// The folder that git runs in.
    dir: PathBuf,
    command: Command,
    /// The bytes to write to git's stdin.
    input: Vec<u8>,
}

impl Git {
    /// Prepares a git command that runs in `dir`.
    pub fn in_dir(dir: impl AsRef<Path>) -> Self {
        let dir = dir.as_ref();
        let mut command = Command::new("git");
        remove_hook_variables(&mut command);
        command.arg("-C").arg(dir);

        // The repository's config could name any program as its fsmonitor.
        command.args(["-c", "core.fsmonitor=false"]);
        // A command that only reads must not write git's index, or fetch missing objects.
        command.env("GIT_OPTIONAL_LOCKS", "0");
        command.env("GIT_NO_LAZY_FETCH", "1");
        // Some of git's messages are parsed, so they must not be translated.
        command.env("LC_ALL", "C");

        Self {
            dir: dir.into(),
            command,
            input: Vec::new(),
        }
    }

    /// Prepares a git command that cannot use the network. In a partial clone, git before 2.45 would
    /// otherwise fetch any object that it needs.
    pub fn offline(dir: impl AsRef<Path>) -> Self {
        let no_protocols = "";
        Self::in_dir(dir).with_env("GIT_ALLOW_PROTOCOL", no_protocols)
    }

    /// Prepares a git command that runs in a submodule's top folder. It names the git folder
    /// explicitly, as git does when it enters a submodule. Git then skips its ownership check, so
    /// the submodule needs no `safe.directory` entry of its own.
    pub fn in_submodule(top: impl AsRef<Path>) -> Self {
        Self::in_dir(top)
            .with_env("GIT_DIR", ".git")
            .with_env("GIT_WORK_TREE", ".")
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Overrides a config value for this command. `setting` has the form `key=value`.
    pub fn with_config(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    /// Sets the bytes that git reads from its stdin.
    pub fn with_input(mut self, input: Vec<u8>) -> Self {
        self.input = input;
        self
    }

    /// Runs the command and returns its stdout. If git fails, the error quotes its stderr.
    pub fn run(self, args: &[&str]) -> Result<Vec<u8>> {
        let output = self.run_expecting(args, &[0])?;
        Ok(output.stdout)
    }

    /// Runs the command and returns its stdout as text, without trailing newlines.
    pub fn run_for_text(self, args: &[&str]) -> Result<String> {
        let stdout = self.run(args)?;
        let text = String::from_utf8_lossy(&stdout);
        Ok(text.trim_end_matches('\n').into())
    }

    /// Runs a command whose exit code 1 means "not found". Returns its stdout, or `None` for that
    /// code.
    pub fn run_lookup(self, args: &[&str]) -> Result<Option<Vec<u8>>> {
        let output = self.run_expecting(args, &[0, 1])?;
        if output.status.success() {
            Ok(Some(output.stdout))
        } else {
            Ok(None)
        }
    }

    /// Runs the command and returns its output. Fails unless its exit code is in
    /// `expected_exit_codes`.
    pub(super) fn run_expecting(
        mut self,
        args: &[&str],
        expected_exit_codes: &[i32],
    ) -> Result<Output> {
        let stdin = if self.input.is_empty() {
            Stdio::null()
        } else {
            Stdio::piped()
        };
        let mut child = self.spawn(args, stdin)?;
        if let Some(mut stdin) = child.stdin.take() {
            // A separate thread writes the input, since git may fill its stdout pipe before it has
            // read all of its stdin.
            let input = self.input;
            // A write error is dropped: it means that git has closed its stdin, and git's exit code
            // is checked below.
            std::thread::spawn(move || stdin.write_all(&input));
        }

        let output = wait_with_timeout(child, args)?;
        match output.status.code() {
            Some(code) if expected_exit_codes.contains(&code) => Ok(output),
            _ => Err(exit_status_error(&self.dir, args, &output)),
        }
    }

    /// Starts the command, for a caller that reads its output as it comes. There is no timeout.
    pub(super) fn start(mut self, args: &[&str]) -> Result<RunningGit> {
        RunningGit::new(self.spawn(args, Stdio::piped())?)
    }

    fn spawn(&mut self, args: &[&str], stdin: Stdio) -> Result<Child> {
        self.command
            .args(args)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());

        match self.command.spawn() {
            Ok(child) => Ok(child),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(problem(
                format!("cannot run git: {error}"),
                "install git, or add it to PATH",
            )),
            Err(error) => Err(anyhow::Error::new(error).context("cannot run git")),
        }
    }
}

/// Waits for git to exit, and returns its output. After `TIMEOUT`, kills git and fails.
fn wait_with_timeout(child: Child, args: &[&str]) -> Result<Output> {
    let pid = rustix::process::Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));

    let Ok(wait_result) = receiver.recv_timeout(TIMEOUT) else {
        rustix::process::kill_process(pid, rustix::process::Signal::KILL)?;
        bail!(
            "git {} timed out after {} s",
            args.join(" "),
            TIMEOUT.as_secs()
        );
    };
    Ok(wait_result?)
}

/// Returns the error for a git command that ended with an unexpected exit status.
fn exit_status_error(dir: &Path, args: &[&str], output: &Output) -> anyhow::Error {
    let subcommand = args.first().unwrap_or(&"");
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = format!(
        "git {subcommand} failed in {} ({}): {}",
        dir.display(),
        output.status,
        stderr.trim()
    );

    // Git refuses another user's repository, and prints the `safe.directory` setting to add.
    if stderr.contains("safe.directory") {
        problem(message, "if you trust that repository, do as git says")
    } else {
        anyhow!(message)
    }
}

/// Returns git's major and minor version, such as `(2, 54)`. Fails if git is older than
/// `MIN_VERSION`.
pub fn check_version() -> Result<(u32, u32)> {
    static CACHED_VERSION: OnceLock<(u32, u32)> = OnceLock::new();
    if let Some(version) = CACHED_VERSION.get() {
        return Ok(*version);
    }

    // `git version` needs no repository, and `/` is a folder that always exists.
    let version_text = Git::in_dir("/").run_for_text(&["version"])?;
    let Some(version) = parse_version(&version_text) else {
        bail!("`git version` printed {version_text:?}");
    };
    if version < MIN_VERSION {
        let (min_major, min_minor) = MIN_VERSION;
        return Err(problem(
            format!(
                "{version_text} is too old: codeindex-sync needs git {min_major}.{min_minor} or later"
            ),
            "upgrade git, or put a newer one first on PATH",
        ));
    }
    Ok(*CACHED_VERSION.get_or_init(|| version))
}

/// Returns the first two numbers in a text such as `git version 2.54.0`.
fn parse_version(version_text: &str) -> Option<(u32, u32)> {
    let mut numbers = version_text
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse::<u32>().ok());
    let major = numbers.next()?;
    let minor = numbers.next()?;
    Some((major, minor))
}
