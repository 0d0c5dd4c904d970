//! A command's result, and assertions on it.

use std::fmt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::thread::JoinHandle;

use regex::{NoExpand, Regex};

use super::{Value, assert_has, assert_lacks, signal, wait_until};

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command in a process group of its own, as a shell would start it.
pub struct Running {
    pub pid: i64,
    output: JoinHandle<Output>,
    _guard: KillOnFailure,
}

/// Keeps a test that fails from leaving this process group behind.
struct KillOnFailure(i64);

impl Drop for KillOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            signal(-self.0, rustix::process::Signal::KILL);
        }
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        // A test run in the background inherits SIGINT as ignored, and so would the command. Resetting
        // the signal in `pre_exec` would make every start a fork of this large process.
        // SAFETY: the default action runs none of our code.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let child = command
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let pid = child.id().into();
        Self {
            pid,
            _guard: KillOnFailure(pid),
            output: std::thread::spawn(|| child.wait_with_output().unwrap()),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.output.is_finished()
    }

    #[track_caller]
    pub fn finish(self) -> Run {
        wait_until("the command ends", || self.is_finished());
        self.output.join().unwrap().into()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

/// The form for snapshots: stdout, then stderr if there is any, then the exit status unless it is 0.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&normalize(&self.stdout))?;
        if !self.stderr.is_empty() {
            write!(f, "[stderr]\n{}", normalize(&self.stderr))?;
        }
        match self.code {
            Some(0) => Ok(()),
            Some(code) => write!(f, "[exit {code}]"),
            None => write!(f, "[killed]"),
        }
    }
}

/// Replaces what differs between runs or machines with a placeholder.
fn normalize(text: &str) -> String {
    static REPLACEMENTS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let temp_dir = std::env::temp_dir().canonicalize().unwrap();
        let home = regex::escape(temp_dir.to_str().unwrap()) + r"/\.tmp\w{6}";
        let source_dir = regex::escape(env!("CARGO_MANIFEST_DIR")) + "/";
        [
            (home.as_str(), "$HOME"),
            (source_dir.as_str(), "$SOURCE/"),
            (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "$TIME"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:$PORT"),
        ]
        .map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder))
    });

    let mut text = text.to_owned();
    for (pattern, placeholder) in REPLACEMENTS.iter() {
        text = pattern
            .replace_all(&text, NoExpand(placeholder))
            .into_owned();
    }
    text
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"))
            .into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        assert_lacks(&self.stderr, "panicked at host");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_has(&self.stdout, text);
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert_lacks(&self.stdout, text);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert_has(&self.stderr, text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}\n{}", self.stdout, self.stderr))
    }

    /// The `data` of each hit on stdout. Every other line there must be a gap.
    #[track_caller]
    pub fn hits(&self) -> Vec<Value> {
        self.data_of("hit")
    }

    /// Each gap on stdout as its kind and its paths, such as `string: a.py b.py`.
    #[track_caller]
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        for gap in self.data_of("gap") {
            let paths: Vec<_> = gap["paths"]
                .as_array()
                .unwrap()
                .iter()
                .map(|path| path.as_str().unwrap())
                .collect();
            gaps.push(format!(
                "{}: {}",
                gap["kind"].as_str().unwrap(),
                paths.join(" ")
            ));
        }
        gaps
    }

    #[track_caller]
    fn data_of(&self, kind: &str) -> Vec<Value> {
        let mut found = Vec::new();
        for line in self.stdout.lines() {
            let mut line: Value = line.parse().unwrap();
            assert!(line["type"] == "hit" || line["type"] == "gap", "{line}");
            if line["type"] == kind {
                found.push(line["data"].take());
            }
        }
        found
    }

    /// The `path:line` at the start of each line of stdout.
    pub fn places(&self) -> Vec<String> {
        self.stdout
            .lines()
            .map(|line| Vec::from_iter(line.split(':').take(2)).join(":"))
            .collect()
    }

    /// The log lines on stdout, without their times.
    pub fn log_lines(&self) -> Vec<&str> {
        self.stdout
            .lines()
            .filter_map(|line| line.split_once("Z "))
            .map(|(_, rest)| rest)
            .collect()
    }

    /// Those whose tag starts with `prefix`.
    pub fn tagged(&self, prefix: &str) -> Vec<&str> {
        self.log_lines()
            .into_iter()
            .filter(|line| line.get(1..).is_some_and(|line| line.starts_with(prefix)))
            .collect()
    }
}
