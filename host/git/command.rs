//! Runs one git command, with a deadline and without the variables of the hook that started us.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::error::problem;

const TIMEOUT: Duration = Duration::from_secs(120);

/// What git exports to a hook, by itself or for one of its global options. Inherited, these would
/// point git at the hook's repository, or change what our questions mean. `GIT_CONFIG_COUNT` and
/// its keys are not here: only users set them, and git keeps them when it enters a submodule.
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

pub fn forget_hook_variables(command: &mut Command) {
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
}

pub struct Git {
    dir: PathBuf,
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn at(dir: impl AsRef<Path>) -> Self {
        let mut command = Command::new("git");
        forget_hook_variables(&mut command);
        command
            .arg("-C")
            .arg(dir.as_ref())
            .args(["-c", "core.fsmonitor=false"]);
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("LC_ALL", "C"),
        ]);
        Self {
            dir: dir.as_ref().into(),
            command,
            input: Vec::new(),
        }
    }

    /// Runs git in a submodule the way git itself does, so that the superproject's `safe.directory`
    /// entry is enough.
    pub fn in_submodule(top: impl AsRef<Path>) -> Self {
        Self::at(top)
            .with_variable("GIT_DIR", ".git")
            .with_variable("GIT_WORK_TREE", ".")
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// `setting` is `key=value`.
    pub fn with_setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn with_input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Runs the command and returns its stdout. If it fails, the error quotes its stderr.
    pub fn run(self, args: &[&str]) -> Result<Vec<u8>> {
        Ok(self.finish(args, &[0])?.stdout)
    }

    pub fn text(self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?)
            .trim_end_matches('\n')
            .into())
    }

    /// Like `run`, but exit status 1, by which some commands say "not found", gives None.
    pub fn look_up(self, args: &[&str]) -> Result<Option<Vec<u8>>> {
        let output = self.finish(args, &[0, 1])?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// Fails unless git ends with one of the `expected` exit statuses.
    pub(super) fn finish(self, args: &[&str], expected: &[i32]) -> Result<Output> {
        let Self {
            dir,
            mut command,
            input,
        } = self;
        let stdin = if input.is_empty() {
            Stdio::null()
        } else {
            Stdio::piped()
        };
        let spawned = command
            .args(args)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => problem(
                format!("cannot run git: {error}"),
                "install git, or add it to PATH",
            ),
            _ => anyhow::Error::new(error).context("cannot run git"),
        })?;
        if let Some(mut stdin) = child.stdin.take() {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let pid = rustix::process::Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = receiver.recv_timeout(TIMEOUT) else {
            rustix::process::kill_process(pid, rustix::process::Signal::KILL)?;
            bail!(
                "git {} gave no answer in {} s",
                args.join(" "),
                TIMEOUT.as_secs()
            );
        };
        let output = output?;
        if output
            .status
            .code()
            .is_some_and(|code| expected.contains(&code))
        {
            return Ok(output);
        }
        let (name, complaint) = (
            args.first().unwrap_or(&""),
            String::from_utf8_lossy(&output.stderr),
        );
        let message = format!(
            "git {name} failed in {} ({}): {}",
            dir.display(),
            output.status,
            complaint.trim()
        );
        match complaint.contains("safe.directory") {
            true => Err(problem(
                message,
                "if you trust that repository, do as git says",
            )),
            false => bail!(message),
        }
    }
}
