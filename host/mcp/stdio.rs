//! JSON-RPC with one server process. Tasks read both of its streams all the time, so its lines
//! reach the log in order whatever the plugin is doing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::incoming::{self, Message};
use super::launch::Launch;
use super::listener::Listener;
use super::process::{Ending, Process};
use super::{Failure, Server};
use crate::log::lines::{FREE_TEXT_LIMIT, LineSplitter, RawLine};
use crate::log::{self, Level, ProviderLog};

/// How long to wait for a server's remaining output, or its exit, once it has begun to go.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the pipes when closing. Once the server's process group is gone, only a
/// daemon that left the group can keep one open.
const PIPE_CLOSE_TIMEOUT: Duration = Duration::from_millis(200);
/// How much stderr an error quotes. It leaves room in a log line for the message around it.
const STDERR_TAIL_CHARS: usize = 1200;
const QUEUED_MESSAGES: usize = 256;
const PARSE_ERROR: i64 = -32700;

type Waiter = (u64, oneshot::Sender<Result<Value, Failure>>);

/// What the reading tasks share with the caller.
#[derive(Default)]
struct Inbox {
    waiter: Option<Waiter>,
    stdout_closed: bool,
    /// Notifications that we sent, and that no error has answered.
    unanswered_notifications: usize,
    stderr_tail: VecDeque<char>,
}

#[derive(Clone, Default)]
struct SharedInbox(Arc<Mutex<Inbox>>);

impl SharedInbox {
    fn with<T>(&self, access: impl FnOnce(&mut Inbox) -> T) -> T {
        access(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Some servers answer a notification with an error that has no id, although JSON-RPC forbids
    /// it. Returns whether this error can be such an answer, and is now taken for one.
    fn take_for_notification(&self, error: &Value) -> bool {
        self.with(|inbox| {
            let is_for_notification =
                inbox.unanswered_notifications > 0 && error["code"] != PARSE_ERROR;
            inbox.unanswered_notifications -= usize::from(is_for_notification);
            is_for_notification
        })
    }

    /// Hands a response to the waiting request. A failure without an id goes to that request too,
    /// since it means that the server could not read it.
    fn deliver(&self, id: Option<u64>, body: Result<Value, Failure>) {
        let is_ours = |(awaited, _): &mut Waiter| id.map_or(body.is_err(), |id| id == *awaited);
        if let Some((_, waiter)) = self.with(|inbox| inbox.waiter.take_if(is_ours)) {
            let _ = waiter.send(body);
        }
    }
}

pub struct Connection {
    pub process: Process,
    outbox: mpsc::Sender<Value>,
    writer: tokio::task::JoinHandle<()>,
    readers: JoinSet<()>,
    inbox: SharedInbox,
    lost: Option<String>,
}

impl Connection {
    pub fn open(server: &Server, launch: &Launch, listener: Listener) -> Result<Self> {
        let (process, pipes) = Process::spawn(launch, server.lock.as_deref())?;
        let (outbox, queued) = mpsc::channel(QUEUED_MESSAGES);
        let (inbox, mut readers) = (SharedInbox::default(), JoinSet::new());
        let stderr_log = server.logs_stderr.then(|| listener.log.clone());
        readers.spawn(
            Router {
                inbox: inbox.clone(),
                outbox: outbox.downgrade(),
                listener,
            }
            .read(pipes.stdout),
        );
        readers.spawn(read_stderr(pipes.stderr, inbox.clone(), stderr_log));
        Ok(Self {
            process,
            outbox,
            writer: tokio::spawn(write_all(pipes.stdin, queued)),
            readers,
            inbox,
            lost: None,
        })
    }

    /// A failure to send is ignored, since the next request will notice it.
    pub async fn notify(&self, message: Value) {
        self.inbox.with(|inbox| inbox.unanswered_notifications += 1);
        let _ = self.outbox.send(message).await;
    }

    pub async fn request(&mut self, id: u64, message: Value) -> Result<Value, Failure> {
        if let Some(reason) = &self.lost {
            return Err(anyhow::Error::msg(reason.clone()).into());
        }
        let method = message["method"].as_str().unwrap_or_default().to_owned();
        let (waiter, mut response) = oneshot::channel();
        self.inbox
            .with(|inbox| inbox.waiter = Some((id, waiter)).filter(|_| !inbox.stdout_closed));
        let _ = self.outbox.send(message).await;
        let exit = tokio::select! {
            biased;
            response = &mut response => match response {
                Ok(body) => return body,
                Err(_) => timeout(EXIT_TIMEOUT, self.process.exit()).await.unwrap_or("closed its output".into()),
            },
            exit = self.process.exit() => exit,
        };
        self.finish_reading(EXIT_TIMEOUT).await;
        let reason = match self.stderr_tail() {
            tail if tail.is_empty() => format!("the server {exit} before answering {method}"),
            tail => {
                format!("the server {exit} before answering {method}; its stderr ended: {tail}")
            }
        };
        self.lost = Some(reason.clone());
        // The server may have answered just before it exited.
        response
            .try_recv()
            .unwrap_or_else(|_| Err(anyhow::Error::msg(reason).into()))
    }

    fn stderr_tail(&self) -> String {
        self.inbox
            .with(|inbox| inbox.stderr_tail.iter().skip(3).collect())
    }

    async fn finish_reading(&mut self, patience: Duration) {
        let _ = timeout(patience, async {
            while self.readers.join_next().await.is_some() {}
        })
        .await;
    }

    /// Closes the server's stdin, and keeps logging until its whole group is gone.
    pub async fn close(&mut self, last_message: Option<Value>) -> Ending {
        if let Some(message) = last_message {
            let _ = self.outbox.try_send(message);
        }
        // Dropping the only sender lets the writer finish, unless the server has stopped reading.
        self.outbox = mpsc::channel(1).0;
        if !self.writer.is_finished()
            && timeout(PIPE_CLOSE_TIMEOUT, &mut self.writer).await.is_err()
        {
            self.writer.abort();
        }
        let ending = self.process.stop().await;
        self.finish_reading(PIPE_CLOSE_TIMEOUT).await;
        self.readers.abort_all();
        ending
    }
}

async fn write_all(mut stdin: pipe::Sender, mut queued: mpsc::Receiver<Value>) {
    while let Some(message) = queued.recv().await {
        if stdin
            .write_all(format!("{message}\n").as_bytes())
            .await
            .is_err()
        {
            return;
        }
    }
}

async fn read_lines(mut stream: pipe::Receiver, limit: usize, mut on_line: impl FnMut(RawLine)) {
    let mut splitter = LineSplitter::new(limit);
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = stream.read(&mut buffer).await {
        splitter.push(&buffer[..read], &mut on_line);
        // A flood of output must not starve the deadline, or the reader of the other stream.
        tokio::task::yield_now().await;
    }
    splitter.flush(on_line);
}

async fn read_stderr(stream: pipe::Receiver, inbox: SharedInbox, log: Option<ProviderLog>) {
    read_lines(stream, FREE_TEXT_LIMIT, |line| {
        // Cleaned before the tail is cut, which could otherwise leave half a secret.
        let text = log::one_line(&String::from_utf8_lossy(line.tail));
        if !text.is_empty() {
            inbox.with(|inbox| {
                let tail = &mut inbox.stderr_tail;
                tail.extend(" | ".chars().chain(text.chars()));
                tail.drain(..tail.len().saturating_sub(STDERR_TAIL_CHARS));
            });
        }
        if let Some(log) = &log {
            log.write_raw(Level::Stderr, line);
        }
    })
    .await;
}

struct Router {
    inbox: SharedInbox,
    outbox: mpsc::WeakSender<Value>,
    listener: Listener,
}

impl Router {
    async fn read(self, stdout: pipe::Receiver) {
        let on_line = |line: RawLine| {
            incoming::parse(line)
                .into_iter()
                .for_each(|message| self.handle(message))
        };
        read_lines(stdout, incoming::MAX_LINE_BYTES, on_line).await;
        self.inbox
            .with(|inbox| (inbox.waiter, inbox.stdout_closed) = (None, true));
    }

    fn handle(&self, message: Message) {
        match message {
            Message::Response {
                id: None,
                body: Err(error),
            } if self.inbox.take_for_notification(&error) => {
                self.listener.log.write(
                    Level::Warn,
                    None,
                    &format!("it answered a notification with an error: {error}"),
                );
            }
            Message::Response { id, body } => {
                self.inbox.deliver(id, body.map_err(Failure::Rejected))
            }
            Message::UnreadableResponse(why) => self
                .inbox
                .deliver(None, Err(anyhow!("the server's reply {why}").into())),
            Message::Aside(aside) => {
                // If the server sends requests without reading our answers, the answers are dropped
                // once the queue is full, so memory stays bounded.
                if let Some((response, outbox)) =
                    self.listener.hear(aside).zip(self.outbox.upgrade())
                {
                    let _ = outbox.try_send(response);
                }
            }
        }
    }
}
