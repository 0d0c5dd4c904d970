//! [`RunningGit`]: a git command whose output is read while it runs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout};
use std::thread::JoinHandle;

use anyhow::{Context, Result};

/// A git process with pipes for its stdin and stdout. Dropping it kills the process.
pub struct RunningGit {
    child: Child,
    stdin: Option<ChildStdin>,
    pub stdout: BufReader<ChildStdout>,
    /// Collects git's stderr, so that git never blocks on that pipe.
    stderr_thread: Option<JoinHandle<Vec<u8>>>,
}

impl RunningGit {
    /// All three of the child's streams must be pipes.
    pub(super) fn new(mut child: Child) -> Result<Self> {
        let stdout = child.stdout.take().context("git has no stdout")?;
        let mut stderr = child.stderr.take().context("git has no stderr")?;
        let stderr_thread = std::thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            // After a failed read, the message that has arrived so far is still worth showing.
            let _ = stderr.read_to_end(&mut bytes);
            bytes
        })?;
        Ok(Self {
            stdin: child.stdin.take(),
            stdout: BufReader::with_capacity(64 << 10, stdout),
            stderr_thread: Some(stderr_thread),
            child,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.stdin {
            Some(stdin) => stdin.write_all(bytes),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Returns the next line without its line ending, or `None` after the last. If git has failed,
    /// the error is git's own message.
    pub fn read_line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        if self.stdout.read_until(b'\n', &mut line)? > 0 {
            return Ok(Some(String::from_utf8_lossy(line.trim_ascii_end()).into()));
        }
        if self.child.wait()?.success() {
            return Ok(None);
        }

        let mut stderr = Vec::new();
        if let Some(thread) = self.stderr_thread.take() {
            stderr = thread.join().unwrap_or_default();
        }
        let message = String::from_utf8_lossy(&stderr);
        Err(io::Error::other(format!("git failed: {}", message.trim())))
    }
}

impl Drop for RunningGit {
    fn drop(&mut self) {
        // These fail only if git has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
