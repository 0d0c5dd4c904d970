//! Starts and stops a server through a [`supervisor`]: a small process that stops the server even
//! if this process, the *worker*, dies. That module describes the protocol between the two.

use std::io::{IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream as BlockingUnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::launch::LaunchSpec;
use super::supervisor::{self, MAX_DESCRIPTORS, SupervisorReport};
use crate::error::problem;
use crate::state::lock::Lock;

/// A handle to a server process and its supervisor.
pub struct ServerProcess {
    supervisor: Child,
    /// The control socket, read line by line. Each line is a `SupervisorReport`.
    report_lines: Lines<BufReader<UnixStream>>,
    /// The server's process group, once the server has started.
    process_group: Option<Pid>,
    is_stopping_for_job: bool,
}

/// The worker's ends of the server's three pipes.
pub struct ServerPipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

/// What it took to stop a server.
#[derive(Clone, Copy, Default)]
pub struct ShutdownReport {
    /// The server ignored both the end of its input and SIGTERM, so it got SIGKILL.
    pub needed_kill: bool,
}

impl ServerProcess {
    /// Starts a supervisor, which starts the server and holds `job_lock` until the server is gone.
    /// This does not wait for the server: call `wait_until_started` next.
    pub fn spawn(launch: &LaunchSpec, job_lock: Option<&Lock>) -> Result<(Self, ServerPipes)> {
        let (mut control_socket, supervisor_socket) = BlockingUnixStream::pair()?;
        let supervisor = spawn_supervisor(supervisor_socket)?;

        let (stdin_reader, stdin_writer) = std::io::pipe()?;
        let (stdout_reader, stdout_writer) = std::io::pipe()?;
        let (stderr_reader, stderr_writer) = std::io::pipe()?;
        // The supervisor tells the descriptors apart by their order.
        let mut descriptors = vec![
            stdin_reader.as_fd(),
            stdout_writer.as_fd(),
            stderr_writer.as_fd(),
        ];
        if let Some(job_lock) = job_lock {
            descriptors.push(job_lock.as_fd());
        }
        send_descriptors(&control_socket, &descriptors)?;

        let launch_line = serde_json::to_string(launch)? + "\n";
        control_socket.write_all(launch_line.as_bytes())?;

        control_socket.set_nonblocking(true)?;
        let control_socket = UnixStream::from_std(control_socket)?;
        let process = Self {
            supervisor,
            report_lines: BufReader::new(control_socket).lines(),
            process_group: None,
            is_stopping_for_job: false,
        };
        let pipes = ServerPipes {
            stdin: pipe::Sender::from_owned_fd(stdin_writer.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout_reader.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr_reader.into())?,
        };
        Ok((process, pipes))
    }

    /// Waits until the supervisor has started the server. If the program is missing, `install_hint`
    /// is the remedy to show.
    pub async fn wait_until_started(
        &mut self,
        launch: &LaunchSpec,
        install_hint: Option<&str>,
    ) -> Result<()> {
        let command = &launch.command;
        match self.next_report().await {
            Some(SupervisorReport::Started { pid }) => {
                // The server's `pid` is also the id of its process group.
                self.process_group = Pid::from_raw(pid);
                Ok(())
            }
            Some(SupervisorReport::NotFound) => Err(not_found_error(command, install_hint)),
            Some(SupervisorReport::Misconfigured(reason)) => Err(problem(
                format!("cannot start {command}: {reason}"),
                "correct the provider's entry",
            )),
            Some(SupervisorReport::CannotStart(reason)) => {
                bail!("cannot start {command}: {reason}")
            }
            _ => bail!("cannot start {command}: its supervisor ended"),
        }
    }

    /// Returns whether `wait_for_exit` has read the supervisor's warning that it will soon stop
    /// the server, because an indexing job needs the same backend.
    pub fn is_stopping_for_job(&self) -> bool {
        self.is_stopping_for_job
    }

    /// Waits for the server to exit without being asked to. Returns a phrase that completes "the
    /// server …", such as `exited with code 1`. Sets `is_stopping_for_job` if that warning arrives
    /// meanwhile.
    pub async fn wait_for_exit(&mut self) -> String {
        loop {
            match self.next_report().await {
                Some(SupervisorReport::StoppingForJob) => self.is_stopping_for_job = true,
                Some(SupervisorReport::Exited(_)) if self.is_stopping_for_job => {
                    return "was stopped for a job".to_owned();
                }
                Some(SupervisorReport::Exited(description)) => return description,
                _ => return "lost its supervisor".to_owned(),
            }
        }
    }

    /// Waits until the server has exited or is about to be stopped.
    pub async fn wait_until_stopping(&mut self) {
        // Any report will do: each report after `Started` means that the server has exited or is
        // about to be stopped.
        self.next_report().await;
    }

    /// Stops the server, and returns once its whole process group is gone. The caller must close
    /// the server's stdin first.
    pub async fn stop(&mut self) -> ShutdownReport {
        // Closing our half of the socket tells the supervisor to stop the server.
        let buffered_reader = self.report_lines.get_mut();
        let control_socket = buffered_reader.get_mut();
        // This fails if the supervisor has died. No `Stopped` report comes then, and this function
        // kills the server's process group itself.
        let _ = control_socket.shutdown().await;

        let mut shutdown_report = None;
        while let Some(report) = self.next_report().await {
            if let SupervisorReport::Stopped { needed_kill } = report {
                shutdown_report = Some(ShutdownReport { needed_kill });
            }
        }

        // Without a `Stopped` report, the supervisor was killed, so we must kill the group.
        let process_group = self.process_group.take();
        if shutdown_report.is_none()
            && let Some(process_group) = process_group
        {
            // This fails if the group is already gone, which is fine.
            let _ = rustix::process::kill_process_group(process_group, Signal::KILL);
        }

        // Reap the supervisor, so that it does not stay a zombie.
        let _ = self.supervisor.wait();
        shutdown_report.unwrap_or_default()
    }

    /// Returns `None` if the supervisor has exited, or its report cannot be read.
    async fn next_report(&mut self) -> Option<SupervisorReport> {
        let Ok(Some(line)) = self.report_lines.next_line().await else {
            return None;
        };
        serde_json::from_str(&line).ok()
    }
}

fn spawn_supervisor(supervisor_socket: BlockingUnixStream) -> Result<Child> {
    crate::program::command()?
        .arg(supervisor::COMMAND)
        // Start in `/`, so that the supervisor keeps no folder in use.
        .current_dir("/")
        // The supervisor gets its own process group, so that Ctrl-C reaches only the worker.
        .process_group(0)
        .stdin(OwnedFd::from(supervisor_socket))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the server's supervisor")
}

fn send_descriptors(control_socket: impl AsFd, descriptors: &[BorrowedFd]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(descriptors));

    // Descriptors can only be sent along with data.
    let placeholder_byte = [0];
    rustix::net::sendmsg(
        control_socket,
        &[IoSlice::new(&placeholder_byte)],
        &mut ancillary,
        SendFlags::empty(),
    )?;
    Ok(())
}

fn not_found_error(command: &str, install_hint: Option<&str>) -> anyhow::Error {
    let remedy = match install_hint {
        Some(hint) => hint,
        None if command.contains('/') => {
            "give its absolute path; servers do not start in the checkout"
        }
        None => "install it, or give its absolute path as the provider's \"command\"",
    };
    problem(format!("cannot start {command}: not found"), remedy)
}
