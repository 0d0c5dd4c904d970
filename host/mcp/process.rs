//! The worker's end of a supervised server process.

use std::io::{IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::launch::Launch;
use super::supervisor::{self, Report};
use crate::error::problem;
use crate::state::lock::Lock;

pub struct Process {
    supervisor: Child,
    reports: Lines<BufReader<UnixStream>>,
    group: Option<Pid>,
    /// A job wants the backend, so the supervisor will soon stop this server.
    pub is_giving_way: bool,
}

pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

#[derive(Clone, Copy, Default)]
pub struct Ending {
    /// The server ignored the end of its input, and SIGTERM too.
    pub needed_kill: bool,
}

impl Process {
    /// Does not wait for the server: call `started` next.
    pub fn spawn(launch: &Launch, lock: Option<&Lock>) -> Result<(Self, Pipes)> {
        let (mut control, theirs) = std::os::unix::net::UnixStream::pair()?;
        // The supervisor gets its own process group, so that Ctrl-C reaches only the worker.
        let supervisor = crate::program::command()?
            .arg(supervisor::COMMAND)
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start the server's supervisor")?;
        let (their_stdin, stdin) = std::io::pipe()?;
        let (stdout, their_stdout) = std::io::pipe()?;
        let (stderr, their_stderr) = std::io::pipe()?;
        let mut descriptors = vec![
            their_stdin.as_fd(),
            their_stdout.as_fd(),
            their_stderr.as_fd(),
        ];
        descriptors.extend(lock.map(AsFd::as_fd));
        send_descriptors(&control, &descriptors)?;
        control.write_all((serde_json::to_string(launch)? + "\n").as_bytes())?;
        control.set_nonblocking(true)?;
        let process = Self {
            supervisor,
            reports: BufReader::new(UnixStream::from_std(control)?).lines(),
            group: None,
            is_giving_way: false,
        };
        let pipes = Pipes {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        Ok((process, pipes))
    }

    pub async fn started(&mut self, launch: &Launch, install_hint: Option<&str>) -> Result<()> {
        let command = &launch.command;
        match self.next_report().await {
            Some(Report::Started { pid }) => self.group = Pid::from_raw(pid),
            Some(Report::NotFound) => {
                let remedy = match install_hint {
                    Some(hint) => hint,
                    None if command.contains('/') => {
                        "give its absolute path; servers do not start in the checkout"
                    }
                    None => "install it, or give its absolute path as the provider's \"command\"",
                };
                return Err(problem(
                    format!("cannot start {command}: not found"),
                    remedy,
                ));
            }
            Some(Report::Misconfigured(reason)) => {
                return Err(problem(
                    format!("cannot start {command}: {reason}"),
                    "correct the provider's entry",
                ));
            }
            Some(Report::CannotStart(reason)) => bail!("cannot start {command}: {reason}"),
            _ => bail!("cannot start {command}: its supervisor ended"),
        }
        Ok(())
    }

    async fn next_report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.reports.next_line().await.ok()??).ok()
    }

    /// Waits for the server to end by itself, and says how it did.
    pub async fn exit(&mut self) -> String {
        loop {
            match self.next_report().await {
                Some(Report::GivingWay) => self.is_giving_way = true,
                Some(Report::Exited(_)) if self.is_giving_way => {
                    return "was stopped for a job".into();
                }
                Some(Report::Exited(how)) => return how,
                _ => return "lost its supervisor".into(),
            }
        }
    }

    /// Once the server has started, every report means that it has ended or is about to.
    pub async fn any_report(&mut self) {
        self.next_report().await;
    }

    /// Stops the server, and returns once its whole process group is gone. Close its stdin first.
    pub async fn stop(&mut self) -> Ending {
        let _ = self.reports.get_mut().get_mut().shutdown().await;
        let mut ending = None;
        while let Some(report) = self.next_report().await {
            if let Report::Gone { needed_kill } = report {
                ending = Some(Ending { needed_kill });
            }
        }
        // No `Gone` report means that the supervisor was killed, so we must kill the group ourselves.
        if let Some(group) = self.group.take().filter(|_| ending.is_none()) {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
        let _ = self.supervisor.wait();
        ending.unwrap_or_default()
    }
}

fn send_descriptors(control: impl AsFd, descriptors: &[BorrowedFd]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::net::sendmsg(
        control,
        &[IoSlice::new(&[0])],
        &mut ancillary,
        SendFlags::empty(),
    )?;
    Ok(())
}
