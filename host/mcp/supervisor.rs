//! The supervisor: a small process that starts an MCP server and owns its process group.
//!
//! The supervisor's stdin is the control socket, which connects it to the worker, the process that
//! uses the server. The protocol on that socket is:
//!
//! 1. The worker sends one byte with file descriptors attached: the server's stdin, stdout and
//!    stderr, and then the job's lock if a job is running.
//! 2. The worker sends a `LaunchSpec`, as one line of JSON.
//! 3. The supervisor sends `SupervisorReport`s, each as one line of JSON.
//! 4. When the worker closes its end, or dies, the supervisor stops the process group.
//!
//! The supervisor releases the job's lock only when the process group is gone, so two jobs never
//! write to a backend at once. The worker's side of the protocol is in `process`.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use super::job_priority::JobPriorityLock;
use super::launch::LaunchSpec;

/// The hidden subcommand that runs the supervisor.
pub const COMMAND: &str = "supervise";

/// The most file descriptors that the worker sends: three pipes and a lock.
pub(super) const MAX_DESCRIPTORS: usize = 4;

/// How long a server may take to exit once its stdin is closed, and again after SIGKILL.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How often to check whether the process group is gone.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a pooled server (one that `SessionPool` keeps running between calls) may take to
/// finish its current call once an indexing job needs the backend.
const LAST_CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// A message from the supervisor to the worker.
#[derive(Serialize, Deserialize)]
pub enum SupervisorReport {
    /// The server is running. Its `pid` is also the id of its process group.
    Started { pid: i32 },
    /// The server's program does not exist.
    NotFound,
    /// The server cannot start until the provider's entry is corrected.
    Misconfigured(String),
    /// The server could not be started for another reason.
    CannotStart(String),
    /// The server's main process ended. The text says how, such as `exited with code 1`.
    Exited(String),
    /// A job needs the backend, so the server will be stopped soon, even if the worker does not
    /// ask for that.
    #[serde(rename = "GivingWay")]
    StoppingForJob,
    /// The whole process group has been stopped. This is the last report.
    #[serde(rename = "Gone")]
    Stopped { needed_kill: bool },
}

/// A message from a background thread to the supervisor's main thread.
enum SupervisorEvent {
    StopRequested,
    ChildExited,
}

/// The server's ends of its three pipes.
struct ServerStdio {
    stdin: OwnedFd,
    stdout: OwnedFd,
    stderr: OwnedFd,
}

/// An empty working folder for a server, which is deleted on drop.
struct ScratchDir {
    temp_dir: TempDir,
    /// A lock on the folder, so that it is not removed as a leftover while it is in use.
    _lock: File,
}

impl ScratchDir {
    fn create(launch: &LaunchSpec) -> std::io::Result<Self> {
        let temp_dir = tempfile::tempdir_in(&launch.run_dir)?;
        let lock = File::open(temp_dir.path())?;
        // A failure to lock is ignored. On a file system without locks, the cleanup cannot lock the
        // folder either, and so does not remove it.
        let _ = lock.try_lock();
        Ok(Self {
            temp_dir,
            _lock: lock,
        })
    }
}

/// Runs the supervisor in this process, and returns when the server's process group is gone.
pub fn run() -> Result<()> {
    let control_socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (server_stdio, job_lock) = receive_stdio_and_job_lock(&control_socket)?;
    let mut control_reader = BufReader::new(control_socket.try_clone()?);
    let launch = read_launch_spec(&mut control_reader)?;

    let (event_sender, event_receiver) = mpsc::channel();
    request_stop_on_signal(&event_sender)?;
    request_stop_on_disconnect(&event_sender, control_reader);

    // Adopt the server's orphans, so that we reap them. A container's init might not, and they
    // would stay in the process group as zombies for ever.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    // Only a pooled server, which is kept running between calls, has a `job_priority_lock`.
    let pooled_server_lock = match &launch.job_priority_lock {
        Some(priority_lock) => Some(priority_lock.lock_for_pooled_server()?),
        None => None,
    };
    let (server_pid, scratch_dir) = match start_server(&launch, server_stdio) {
        Ok(started) => started,
        Err(report) => {
            send_report(&control_socket, &report);
            return Ok(());
        }
    };
    let pid = server_pid.as_raw_pid();
    send_report(&control_socket, &SupervisorReport::Started { pid });

    if let Some(priority_lock) = launch.job_priority_lock.clone() {
        request_stop_on_job(&event_sender, priority_lock, control_socket.try_clone()?);
    }
    let reaper_socket = control_socket.try_clone()?;
    std::thread::spawn(move || reap_children(server_pid, &reaper_socket, &event_sender));

    wait_for_stop_request(&event_receiver);
    // The pid of the server's main process is also the id of its process group.
    let group = server_pid;
    let needed_kill = stop_process_group(group, launch.kill_after, &event_receiver);

    // Release everything before the worker learns that the server has stopped.
    drop(scratch_dir);
    drop(job_lock);
    drop(pooled_server_lock);
    send_report(&control_socket, &SupervisorReport::Stopped { needed_kill });
    Ok(())
}

/// Receives the server's pipes, and the job's lock if the worker is running a job.
fn receive_stdio_and_job_lock(
    control_socket: &UnixStream,
) -> Result<(ServerStdio, Option<OwnedFd>)> {
    const TOO_FEW_PIPES: &str = "the worker sent too few pipes";

    let mut descriptors = receive_descriptors(control_socket)?.into_iter();
    let server_stdio = ServerStdio {
        stdin: descriptors.next().context(TOO_FEW_PIPES)?,
        stdout: descriptors.next().context(TOO_FEW_PIPES)?,
        stderr: descriptors.next().context(TOO_FEW_PIPES)?,
    };
    let job_lock = descriptors.next();
    Ok((server_stdio, job_lock))
}

fn receive_descriptors(control_socket: &UnixStream) -> Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    // Descriptors can only be sent along with some data. The value of this byte means nothing.
    let mut placeholder_byte = [0];
    rustix::net::recvmsg(
        control_socket,
        &mut [IoSliceMut::new(&mut placeholder_byte)],
        &mut ancillary,
        RecvFlags::empty(),
    )?;

    let mut descriptors = Vec::new();
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }

    // Set close-on-exec, so that a daemon started by the server does not inherit the job's lock.
    for descriptor in &descriptors {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok(descriptors)
}

fn read_launch_spec(control_reader: &mut BufReader<UnixStream>) -> Result<LaunchSpec> {
    let mut line = String::new();
    control_reader.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// Sends a report to the worker. An error is ignored, because the server must be stopped even if
/// the worker is dead.
fn send_report(mut control_socket: &UnixStream, report: &SupervisorReport) {
    // Serialising a `SupervisorReport` cannot fail.
    let line = serde_json::to_string(report).unwrap_or_default() + "\n";
    let _ = control_socket.write_all(line.as_bytes());
}

fn request_stop_on_signal(event_sender: &Sender<SupervisorEvent>) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    request_stop_after(event_sender, move || {
        let _first_signal = signals.forever().next();
    });
    Ok(())
}

fn request_stop_on_disconnect(
    event_sender: &Sender<SupervisorEvent>,
    mut control_reader: BufReader<UnixStream>,
) {
    request_stop_after(event_sender, move || {
        // The worker sends nothing more, so this blocks until it closes the socket or dies.
        let _end_of_input = control_reader.read(&mut [0]);
    });
}

/// When a job needs the backend, warns the worker, and requests a stop `LAST_CALL_TIMEOUT` later.
/// The worker cannot be relied on to stop a pooled server, because it may be suspended along with
/// the agent that started it.
fn request_stop_on_job(
    event_sender: &Sender<SupervisorEvent>,
    priority_lock: JobPriorityLock,
    control_socket: UnixStream,
) {
    request_stop_after(event_sender, move || {
        priority_lock.wait_until_held_by_job();
        send_report(&control_socket, &SupervisorReport::StoppingForJob);
        std::thread::sleep(LAST_CALL_TIMEOUT);
    });
}

/// Spawns a thread that calls `wait`, and then sends `StopRequested`.
fn request_stop_after(
    event_sender: &Sender<SupervisorEvent>,
    wait: impl FnOnce() + Send + 'static,
) {
    let event_sender = event_sender.clone();
    std::thread::spawn(move || {
        wait();
        let _ = event_sender.send(SupervisorEvent::StopRequested);
    });
}

/// Waits for `StopRequested`. The server's exit does not end the wait, since the rest of its
/// process group may still be running.
fn wait_for_stop_request(event_receiver: &Receiver<SupervisorEvent>) {
    for event in event_receiver {
        if matches!(event, SupervisorEvent::StopRequested) {
            return;
        }
    }
}

/// Starts the server in a new process group, and returns its pid. The `ScratchDir` must be
/// kept until the server has stopped. The error is the report to send to the worker.
fn start_server(
    launch: &LaunchSpec,
    stdio: ServerStdio,
) -> Result<(Pid, ScratchDir), SupervisorReport> {
    let scratch_dir = ScratchDir::create(launch).map_err(|error| {
        SupervisorReport::CannotStart(format!("cannot make its working folder: {error}"))
    })?;
    let cwd = match &launch.cwd {
        Some(cwd) => cwd.as_std_path(),
        None => scratch_dir.temp_dir.path(),
    };
    if !cwd.is_dir() {
        let reason = format!("its cwd {} is not a folder", cwd.display());
        return Err(SupervisorReport::Misconfigured(reason));
    }

    let mut command = build_command(launch, cwd, stdio);
    match command.spawn() {
        Ok(child) => Ok((Pid::from_child(&child), scratch_dir)),
        Err(error) => Err(match error.kind() {
            ErrorKind::NotFound => SupervisorReport::NotFound,
            ErrorKind::PermissionDenied => SupervisorReport::Misconfigured(error.to_string()),
            _ => SupervisorReport::CannotStart(error.to_string()),
        }),
    }
}

fn build_command(launch: &LaunchSpec, cwd: &Path, stdio: ServerStdio) -> Command {
    let mut command = Command::new(&launch.command);
    // If a git hook started the worker, variables such as `GIT_DIR` would misdirect the server's
    // own git commands.
    crate::git::remove_hook_variables(&mut command);
    // `npm run` sets these variables to folders in the checkout. Remove them, or npx could run the
    // checkout's own copy of the server.
    command
        .env_remove("npm_config_local_prefix")
        .env_remove("INIT_CWD");
    command
        // `current_dir` does not update the inherited `PWD`.
        .env("PWD", cwd)
        .args(&launch.args)
        .envs(&launch.env)
        .current_dir(cwd)
        // 0 makes a new process group, whose id is the server's pid.
        .process_group(0)
        .stdin(stdio.stdin)
        .stdout(stdio.stdout)
        .stderr(stdio.stderr);
    command
}

/// Reaps child processes until none is left. Tells the main thread of each exit, and the worker of
/// the exit of the server's main process.
fn reap_children(
    server_pid: Pid,
    control_socket: &UnixStream,
    event_sender: &Sender<SupervisorEvent>,
) {
    while let Ok(Some((pid, status))) = wait_for_any_child() {
        if pid == server_pid {
            let report = SupervisorReport::Exited(describe_exit(status));
            send_report(control_socket, &report);
        }
        let _ = event_sender.send(SupervisorEvent::ChildExited);
    }
}

fn wait_for_any_child() -> rustix::io::Result<Option<(Pid, WaitStatus)>> {
    rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))
}

fn describe_exit(status: WaitStatus) -> String {
    if let Some(code) = status.exit_status() {
        return format!("exited with code {code}");
    }
    let signal = status.terminating_signal().unwrap_or(0);
    let signal_name = signal_hook::low_level::signal_name(signal).unwrap_or("unknown");
    format!("was killed by signal {signal} ({signal_name})")
}

/// Ends the process group: first by waiting, then by SIGTERM, then by SIGKILL. Returns whether
/// SIGKILL was needed. A failure to send a signal is ignored, since the group may have just ended.
fn stop_process_group(
    group: Pid,
    kill_after: Duration,
    event_receiver: &Receiver<SupervisorEvent>,
) -> bool {
    // A server normally exits by itself when the worker closes the server's stdin.
    let wait_before_sigterm = EXIT_GRACE_PERIOD.min(kill_after);
    if wait_for_group_exit(group, wait_before_sigterm, event_receiver) {
        return false;
    }

    let _ = rustix::process::kill_process_group(group, Signal::TERM);
    if wait_for_group_exit(group, kill_after, event_receiver) {
        return false;
    }

    let _ = rustix::process::kill_process_group(group, Signal::KILL);
    wait_for_group_exit(group, EXIT_GRACE_PERIOD, event_receiver);
    true
}

/// Waits until the process group is empty. Returns false if `timeout` passes first.
fn wait_for_group_exit(
    group: Pid,
    timeout: Duration,
    event_receiver: &Receiver<SupervisorEvent>,
) -> bool {
    let deadline = Instant::now() + timeout;
    // `test_kill_process_group` sends no signal. It succeeds while the group has a process.
    while rustix::process::test_kill_process_group(group).is_ok() {
        if Instant::now() >= deadline {
            return false;
        }
        // This sleeps, but wakes early when a child exits.
        let _ = event_receiver.recv_timeout(POLL_INTERVAL);
    }
    true
}
