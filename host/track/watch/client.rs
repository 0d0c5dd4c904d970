//! The client's end of a watcher's socket: connecting, sending a request and reading the response.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use camino::Utf8PathBuf;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{Pid, Signal};

use super::WatcherPaths;
use super::protocol::{
    ChangesResponse, PROTOCOL_VERSION, RESTART_REMEDY, ScanReason, WatcherRequest, WatcherResponse,
};
use crate::program;

/// The timeout for writing a request. It also limits `connect`, which blocks once the backlog of a
/// suspended watcher is full.
const SEND_TIMEOUT: Duration = Duration::from_millis(100);
/// The timeout for reading a response. It is long because, after a change to the ignore rules, a
/// watcher sets all its watches again before it responds.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
/// The initial capacity of the buffer for a response.
const RESPONSE_BUFFER_BYTES: usize = 4096;

/// Facts about a watcher that is running and responding.
pub struct WatcherStatus {
    /// The watcher's process id, or `None` if the watcher is in another PID namespace.
    pub pid: Option<i32>,
    pub watched_folders: usize,
}

/// A connection on which a request has been sent. The response will cover every write to the
/// checkout that had finished when the request was sent.
pub struct PendingResponse {
    stream: UnixStream,
    checkout_top: Utf8PathBuf,
}

/// Connects to the watcher's socket and sends `request`, without waiting for the response.
pub fn send_request(
    watcher_paths: &WatcherPaths,
    request: &WatcherRequest,
) -> io::Result<PendingResponse> {
    let mut stream = UnixStream::from(new_socket()?);
    stream.set_write_timeout(Some(SEND_TIMEOUT))?;
    stream.set_read_timeout(Some(RESPONSE_TIMEOUT))?;
    watcher_paths.with_short_socket_path(|socket_path| {
        let address = SocketAddrUnix::new(socket_path)?;
        rustix::net::connect(&stream, &address)?;
        Ok(())
    })?;

    let bytes = postcard::to_stdvec(&(PROTOCOL_VERSION, request)).map_err(io::Error::other)?;
    stream.write_all(&bytes)?;
    stream.shutdown(Shutdown::Write)?;

    Ok(PendingResponse {
        stream,
        checkout_top: watcher_paths.top.clone(),
    })
}

/// Sends one stop request, and kills the watcher if it is suspended or does not react in time.
/// Errors are ignored, so the caller must check whether the watcher has exited.
pub fn stop_or_kill(watcher_paths: &WatcherPaths) {
    let Ok(pending_response) = send_request(watcher_paths, &WatcherRequest::Stop) else {
        return;
    };
    let Some(pid) = pending_response.watcher_pid() else {
        // A watcher in another PID namespace cannot be killed, so there is no reason to wait.
        return;
    };
    // `WouldBlock` means that the watcher is suspended, or has not closed the connection in time.
    if let Err(error) = pending_response.read_bytes()
        && error.kind() == io::ErrorKind::WouldBlock
    {
        // The kill may fail, as when the watcher has exited meanwhile.
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

impl PendingResponse {
    /// Waits for the response. An error says why the caller has to scan instead.
    pub fn wait(self) -> Result<ChangesResponse, ScanReason> {
        let checkout_top = self.checkout_top.clone();
        let Some(response) = self.read_response() else {
            return Err(ScanReason::new(
                "its watcher does not answer",
                RESTART_REMEDY,
            ));
        };
        // The watcher itself may respond with a reason to scan.
        let changes_response = response?;

        // The watcher sends a summary only to a client in another mount namespace.
        if let Some(watcher_summary) = &changes_response.file_system_summary
            && !watcher_summary.matches_this_process(&checkout_top)
        {
            return Err(ScanReason::new(
                "its watcher sees other mounts or git files than this command does, \
                 as when one of them runs in a sandbox",
                RESTART_REMEDY,
            ));
        }
        Ok(changes_response)
    }

    /// Works like `wait`, but waits only for `timeout`, for a caller that would rather go on
    /// without the watcher. Returns `None` on a timeout and on any other failure.
    pub fn wait_with_timeout(self, timeout: Duration) -> Option<ChangesResponse> {
        self.stream.set_read_timeout(Some(timeout)).ok()?;
        self.wait().ok()
    }

    /// Works like `wait`, but returns facts about the watcher instead of the changes.
    pub(super) fn wait_for_status(self) -> Result<WatcherStatus, ScanReason> {
        let pid = self.watcher_pid().map(|pid| pid.as_raw_pid());
        let response = self.wait()?;
        Ok(WatcherStatus {
            pid,
            watched_folders: response.watched_folders,
        })
    }

    /// Returns `None` if no response arrives in time, or if the response cannot be decoded.
    fn read_response(self) -> Option<WatcherResponse> {
        let bytes = self.read_bytes().ok()?;
        postcard::from_bytes(&bytes).ok()
    }

    /// Reads until the watcher closes the connection. Fails with `WouldBlock` on a timeout, and
    /// does so at once if the watcher's process is suspended.
    fn read_bytes(mut self) -> io::Result<Vec<u8>> {
        if let Some(pid) = self.watcher_pid()
            && program::is_suspended(pid.as_raw_pid())
        {
            return Err(io::ErrorKind::WouldBlock.into());
        }

        let mut bytes = Vec::with_capacity(RESPONSE_BUFFER_BYTES);
        self.stream.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns the watcher's process id, or `None` if the watcher is in another PID namespace.
    fn watcher_pid(&self) -> Option<Pid> {
        let raw_pid = peer_pid(&self.stream)?;
        // For another PID namespace `raw_pid` is 0, which becomes `None`.
        Pid::from_raw(raw_pid)
    }
}

/// Creates a Unix stream socket that is not connected yet, so that timeouts can be set first.
#[cfg(target_os = "linux")]
fn new_socket() -> io::Result<OwnedFd> {
    let flags = rustix::net::SocketFlags::CLOEXEC;
    let default_protocol = None;
    let socket = rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        flags,
        default_protocol,
    )?;
    Ok(socket)
}

/// Creates a Unix stream socket that is not connected yet, so that timeouts can be set first.
#[cfg(not(target_os = "linux"))]
fn new_socket() -> io::Result<OwnedFd> {
    let default_protocol = None;
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, default_protocol)?;
    Ok(socket)
}

/// Returns the id of the process at the other end of `stream`, or `None` if the system call fails.
///
/// The id is 0 for a process in another PID namespace. rustix's wrapper for `SO_PEERCRED` cannot
/// represent that value, so this function calls libc.
#[cfg(target_os = "linux")]
fn peer_pid(stream: &UnixStream) -> Option<i32> {
    use std::os::fd::AsRawFd;

    let mut credentials = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: `credentials` is the structure that `SO_PEERCRED` fills, and `length` is its size.
    let status = unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut credentials).cast(),
            &mut length,
        )
    };
    if status != 0 {
        return None;
    }
    Some(credentials.pid)
}

/// Returns `None`, because this system has no watcher to identify.
#[cfg(not(target_os = "linux"))]
fn peer_pid(_stream: &UnixStream) -> Option<i32> {
    None
}
