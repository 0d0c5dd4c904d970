//! Asks a watcher, or stops it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use camino::Utf8PathBuf;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{Pid, Signal};

use super::protocol::{Answer, FileId, Question, Reply, VERSION};
use super::surroundings::Namespace;
use super::{Obstacle, Token, WatcherPaths};
use crate::git;

/// How long a reply is waited for. After a change to ignore rules, a watcher first sets all its watches anew.
const PATIENCE: Duration = Duration::from_secs(3);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const RESTART: &str =
    "run `codeindex-sync watch stop` in the checkout; the next search starts another";

/// A question that has been sent. The reply will cover every write that had finished by then.
pub struct Asked {
    stream: UnixStream,
    top: Utf8PathBuf,
}

/// What a watcher that is at work says of itself.
pub struct Report {
    pub pid: Option<i32>,
    pub watched_folders: usize,
}

impl WatcherPaths {
    /// None if no watcher listens here.
    pub fn ask(&self, since: Option<Token>, is_use: bool) -> Option<Asked> {
        self.ask_for_changes(since, is_use, false)
    }

    /// Like `ask`, and the answer also says where ripgrep may find more than git.
    pub fn ask_for_ripgrep(&self, since: Option<Token>, is_use: bool) -> Option<Asked> {
        self.ask_for_changes(since, is_use, true)
    }

    fn ask_for_changes(
        &self,
        since: Option<Token>,
        is_use: bool,
        is_for_ripgrep: bool,
    ) -> Option<Asked> {
        let (top, environment) = (FileId::of(&self.top), git::rules::describe_environment());
        let namespace = Namespace::own();
        self.send(&Question::Changes {
            since,
            top,
            environment,
            namespace,
            is_use,
            is_for_ripgrep,
        })
        .ok()
    }

    /// Whether a search from this process would get answers. None if no watcher listens here.
    pub fn report(&self, is_use: bool) -> Option<Result<Report, Obstacle>> {
        let asked = self.ask(None, is_use)?;
        let pid = asked.pid().map(|pid| pid.as_raw_pid());
        Some(asked.reply().map(
            |Answer {
                 watched_folders, ..
             }| Report {
                pid,
                watched_folders,
            },
        ))
    }

    /// Returns once no watcher runs here, and says whether one did.
    pub fn stop(&self) -> Result<bool> {
        let (began, was_running) = (Instant::now(), self.is_taken());
        // A watcher that is still starting has no socket yet, so the question is repeated.
        while self.is_taken() {
            ensure!(
                began.elapsed() < STOP_TIMEOUT,
                "the watcher of {} does not end",
                self.top
            );
            if let Ok(asked) = self.send(&Question::Stop)
                && let Some(pid) = asked.pid()
                && asked
                    .read()
                    .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.clear().map(|()| was_running)
    }

    fn send(&self, question: &Question) -> io::Result<Asked> {
        let mut stream = UnixStream::from(new_socket()?);
        // The timeout also bounds `connect`, which waits once a paused watcher's backlog is full.
        stream.set_write_timeout(Some(Duration::from_millis(100)))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        self.with_socket_name(|name| {
            Ok(rustix::net::connect(&stream, &SocketAddrUnix::new(name)?)?)
        })?;
        stream.write_all(&postcard::to_stdvec(&(VERSION, question)).map_err(io::Error::other)?)?;
        stream.shutdown(Shutdown::Write).map(|()| Asked {
            stream,
            top: self.top.clone(),
        })
    }
}

impl Asked {
    pub fn reply(self) -> Reply {
        let top = self.top.clone();
        let reply: Option<Reply> = self
            .read()
            .ok()
            .and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let answer =
            reply.ok_or_else(|| Obstacle::new("its watcher does not answer", RESTART))??;
        if answer
            .surroundings
            .as_ref()
            .is_some_and(|theirs| !theirs.are_ours(&top))
        {
            return Err(Obstacle::new(
                "its watcher sees other mounts than this command, as from a sandbox",
                RESTART,
            ));
        }
        Ok(answer)
    }

    /// Like `reply`, for a caller that has a quicker way than waiting for a busy watcher.
    pub fn reply_within(self, patience: Duration) -> Option<Answer> {
        self.stream.set_read_timeout(Some(patience)).ok()?;
        self.reply().ok()
    }

    fn read(mut self) -> io::Result<Vec<u8>> {
        if self
            .pid()
            .is_some_and(|pid| crate::program::is_suspended(pid.as_raw_pid()))
        {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let mut bytes = Vec::with_capacity(4096);
        self.stream.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// None if the watcher is in another PID namespace.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(peer_of(&self.stream)?)
    }
}

#[cfg(target_os = "linux")]
fn new_socket() -> io::Result<std::os::fd::OwnedFd> {
    Ok(rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        rustix::net::SocketFlags::CLOEXEC,
        None,
    )?)
}

#[cfg(not(target_os = "linux"))]
fn new_socket() -> io::Result<std::os::fd::OwnedFd> {
    Ok(rustix::net::socket(
        AddressFamily::UNIX,
        SocketType::STREAM,
        None,
    )?)
}

/// The process id at the other end. rustix's own call cannot hold the 0 of another namespace.
#[cfg(target_os = "linux")]
fn peer_of(stream: &UnixStream) -> Option<i32> {
    let (mut peer, mut length) = (
        libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        },
        size_of::<libc::ucred>() as libc::socklen_t,
    );
    let socket = std::os::fd::AsRawFd::as_raw_fd(stream);
    // SAFETY: `peer` is the structure that this option fills, and `length` is its size.
    let status = unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut length,
        )
    };
    (status == 0).then_some(peer.pid)
}

#[cfg(not(target_os = "linux"))]
fn peer_of(_: &UnixStream) -> Option<i32> {
    None
}
