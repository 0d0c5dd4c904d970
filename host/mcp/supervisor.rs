//! The small process that owns a server's process group.
//!
//! Its stdin is a socket to the worker. Over it come the server's three pipes, the job's lock and
//! a `Launch`; `Report`s go back. When the worker closes its end, or dies, the supervisor stops
//! the group, and only then exits and so releases the lock.

use std::fs::File;
use std::io::{BufRead, BufReader, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::launch::Launch;
use super::right_of_way::JobPriorityLock;

/// The hidden subcommand that runs the supervisor.
pub const COMMAND: &str = "supervise";

/// How long a server may take to leave by itself once its stdin is closed.
const GRACE: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How long a warm server may go on with a question once a job wants the backend.
const LAST_QUESTION: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        pid: i32,
    },
    NotFound,
    /// The server cannot start until the provider's entry is corrected.
    Misconfigured(String),
    CannotStart(String),
    /// How the server's first process ended, such as `exited with code 1`.
    Exited(String),
    /// A job wants the backend. The server is stopped soon, even if the worker does not ask for that.
    GivingWay,
    Gone {
        needed_kill: bool,
    },
}

enum Event {
    StopRequested,
    ChildExited,
}

pub fn run() -> Result<()> {
    let control = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut descriptors = receive_descriptors(&control)?.into_iter();
    let mut next = || descriptors.next().context("the worker sent too few pipes");
    let pipes = [next()?, next()?, next()?];
    let _lock = descriptors.next();
    let mut orders = BufReader::new(control.try_clone()?);
    let mut launch = String::new();
    orders.read_line(&mut launch)?;
    let launch: Launch = serde_json::from_str(&launch)?;

    let (events, event_queue) = mpsc::channel();
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    stop_after(&events, move || _ = signals.forever().next());
    stop_after(&events, move || _ = orders.read(&mut [0]));

    // Adopt the server's orphans, so that we reap them. Left to a container's init, they could stay
    // in the group as zombies for ever.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let _place = launch
        .gives_way
        .as_ref()
        .map(JobPriorityLock::occupy)
        .transpose()?;
    let started = empty_folder(&launch)
        .and_then(|folder| Ok((spawn(&launch, folder.0.path(), pipes)?, folder)));
    let (group, empty_folder) = match started {
        Ok(started) => started,
        Err(report) => {
            send(&control, &report);
            return Ok(());
        }
    };
    send(
        &control,
        &Report::Started {
            pid: group.as_raw_pid(),
        },
    );
    // This is not left to the worker, which may be suspended along with the agent that started it.
    if let Some(right_of_way) = launch.gives_way.clone() {
        let reporter = control.try_clone()?;
        stop_after(&events, move || {
            right_of_way.wait_for_claim();
            send(&reporter, &Report::GivingWay);
            std::thread::sleep(LAST_QUESTION);
        });
    }
    let reporter = control.try_clone()?;
    std::thread::spawn(move || reap(group, &reporter, &events));

    while matches!(event_queue.recv(), Ok(Event::ChildExited)) {}
    let needed_kill = stop(group, launch.kill_after, &event_queue);
    drop((empty_folder, _lock, _place));
    send(&control, &Report::Gone { needed_kill });
    Ok(())
}

/// Makes an empty working folder for the server, and locks it so that `leftovers::sweep` spares it.
fn empty_folder(launch: &Launch) -> Result<(TempDir, File), Report> {
    let made = tempfile::tempdir_in(&launch.run_dir).and_then(|folder| {
        let handle = File::open(folder.path())?;
        let _ = handle.try_lock();
        Ok((folder, handle))
    });
    made.map_err(|error| Report::CannotStart(format!("cannot make its working folder: {error}")))
}

fn stop_after(events: &Sender<Event>, wait: impl FnOnce() + Send + 'static) {
    let events = events.clone();
    std::thread::spawn(move || {
        wait();
        events.send(Event::StopRequested)
    });
}

fn receive_descriptors(control: &UnixStream) -> Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        control,
        &mut [IoSliceMut::new(&mut [0])],
        &mut ancillary,
        RecvFlags::empty(),
    )?;
    let mut descriptors = Vec::new();
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            descriptors.extend(received);
        }
    }
    // A daemon started by the server must not inherit the lock.
    for descriptor in &descriptors {
        rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok(descriptors)
}

fn spawn(
    launch: &Launch,
    empty_folder: &std::path::Path,
    pipes: [OwnedFd; 3],
) -> Result<Pid, Report> {
    let [stdin, stdout, stderr] = pipes;
    let cwd = launch
        .cwd
        .as_ref()
        .map_or(empty_folder, |cwd| cwd.as_std_path());
    if !cwd.is_dir() {
        return Err(Report::Misconfigured(format!(
            "its cwd {} is not a folder",
            cwd.display()
        )));
    }
    let mut command = Command::new(&launch.command);
    crate::git::remove_hook_variables(&mut command);
    // `npm run` sets these variables, and they would lead npx back into the checkout.
    command
        .env_remove("npm_config_local_prefix")
        .env_remove("INIT_CWD")
        .env("PWD", cwd);
    command
        .args(&launch.args)
        .envs(&launch.env)
        .current_dir(cwd)
        .process_group(0);
    match command.stdin(stdin).stdout(stdout).stderr(stderr).spawn() {
        Ok(child) => Ok(Pid::from_child(&child)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(Report::NotFound),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Err(Report::Misconfigured(error.to_string()))
        }
        Err(error) => Err(Report::CannotStart(error.to_string())),
    }
}

fn reap(leader: Pid, control: &UnixStream, events: &Sender<Event>) {
    let wait = || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()));
    while let Ok(Some((pid, status))) = wait() {
        if pid == leader {
            let how = match (status.exit_status(), status.terminating_signal()) {
                (Some(code), _) => format!("exited with code {code}"),
                (_, signal) => {
                    let name = signal.and_then(signal_hook::low_level::signal_name);
                    format!(
                        "was killed by signal {} ({})",
                        signal.unwrap_or(0),
                        name.unwrap_or("unknown")
                    )
                }
            };
            send(control, &Report::Exited(how));
        }
        let _ = events.send(Event::ChildExited);
    }
}

/// Ends the process group: first by waiting, then by SIGTERM, then by SIGKILL. Returns whether
/// SIGKILL was needed.
fn stop(group: Pid, kill_after: Duration, events: &Receiver<Event>) -> bool {
    let is_gone_within = |patience: Duration| {
        let deadline = Instant::now() + patience;
        while rustix::process::test_kill_process_group(group).is_ok() {
            if Instant::now() >= deadline {
                return false;
            }
            let _ = events.recv_timeout(CHECK_INTERVAL);
        }
        true
    };
    for (patience, signal) in [
        (GRACE.min(kill_after), Signal::TERM),
        (kill_after, Signal::KILL),
    ] {
        if is_gone_within(patience) {
            return false;
        }
        let _ = rustix::process::kill_process_group(group, signal);
    }
    is_gone_within(GRACE);
    true
}

/// Ignores a failure to send, since the server must be stopped even if the worker is dead.
fn send(mut control: &UnixStream, report: &Report) {
    let line = serde_json::to_string(report).unwrap_or_default() + "\n";
    let _ = control.write_all(line.as_bytes());
}
