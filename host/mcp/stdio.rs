//! JSON-RPC over the stdin and stdout of a server process, one message to a line.
//!
//! Background tasks read the server's stdout and stderr all the time, so its lines reach the log in
//! order, whatever the plugin is doing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;

use super::error::PARSE_ERROR;
use super::incoming::{self, IncomingMessage, MAX_MESSAGE_BYTES, UnsolicitedHandler};
use super::launch::LaunchSpec;
use super::process::{ServerProcess, ShutdownReport};
use super::{RequestError, Server};
use crate::log::lines::{LineSplitter, MAX_FREE_TEXT_LINE_BYTES, RawLine};
use crate::log::{self, Level, ProviderLog};

/// How long to wait for a server's exit after its stdout closes.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the remaining output of a server that has exited during a request.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the pipes when closing. Once the server's process group is gone, only a
/// daemon that left the group can keep a pipe open.
const PIPE_CLOSE_TIMEOUT: Duration = Duration::from_millis(200);
/// How much of stderr an error quotes. This leaves room in a log line for the rest of the error.
const STDERR_TAIL_CHARS: usize = 1200;
const STDERR_LINE_SEPARATOR: &str = " | ";
/// How many messages may wait to be written to the server's stdin.
const STDIN_QUEUE_CAPACITY: usize = 256;
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// A connection to a server process.
pub struct StdioConnection {
    pub process: ServerProcess,
    /// Queues messages for `writer_task`, which writes them to the server's stdin.
    stdin_sender: mpsc::Sender<Value>,
    writer_task: JoinHandle<()>,
    /// The tasks that read the server's stdout and stderr.
    reader_tasks: JoinSet<()>,
    state: SharedState,
    /// Set once the server is gone. Every later request fails with this message.
    lost_message: Option<String>,
}

impl StdioConnection {
    /// Starts the server process and the tasks that serve its pipes.
    pub fn open(server: &Server, launch: &LaunchSpec, handler: UnsolicitedHandler) -> Result<Self> {
        let (process, pipes) = ServerProcess::spawn(launch, server.job_lock.as_deref())?;
        let (stdin_sender, stdin_receiver) = mpsc::channel(STDIN_QUEUE_CAPACITY);
        let state = SharedState::default();

        let stderr_log = if server.logs_stderr {
            Some(handler.log.clone())
        } else {
            None
        };
        let stdout_reader = StdoutReader {
            state: state.clone(),
            stdin_sender: stdin_sender.downgrade(),
            handler,
        };
        let mut reader_tasks = JoinSet::new();
        reader_tasks.spawn(stdout_reader.run(pipes.stdout));
        reader_tasks.spawn(read_stderr(pipes.stderr, state.clone(), stderr_log));
        let writer_task = tokio::spawn(write_stdin(pipes.stdin, stdin_receiver));

        Ok(Self {
            process,
            stdin_sender,
            writer_task,
            reader_tasks,
            state,
            lost_message: None,
        })
    }

    /// Sends a notification. An error is ignored, because the next request will run into it too.
    pub async fn notify(&self, notification: Value) {
        self.state.count_notification();
        let _ = self.stdin_sender.send(notification).await;
    }

    /// Sends a request, and waits for its response or for the server to exit.
    pub async fn request(&mut self, id: u64, request: Value) -> Result<Value, RequestError> {
        if let Some(message) = &self.lost_message {
            return Err(RequestError::Lost(anyhow::Error::msg(message.clone())));
        }

        let method = request["method"].as_str().unwrap_or_default().to_owned();
        let mut response_receiver = self.state.expect_response(id);
        // Sending fails if the server has closed its stdin, usually by exiting. The wait below
        // reports that exit.
        let _ = self.stdin_sender.send(request).await;

        let exit_description = tokio::select! {
            // If both branches are ready, take the response.
            biased;
            received = &mut response_receiver => match received {
                Ok(response) => return response,
                // The sender is dropped when the server closes its stdout.
                Err(_) => self.describe_closed_stdout().await,
            },
            description = self.process.wait_for_exit() => description,
        };

        self.wait_for_readers(LAST_OUTPUT_TIMEOUT).await;
        let message = self.format_lost_message(&exit_description, &method);
        self.lost_message = Some(message.clone());

        // The server may have answered just before it exited.
        match response_receiver.try_recv() {
            Ok(response) => response,
            Err(_) => Err(RequestError::Lost(anyhow::Error::msg(message))),
        }
    }

    /// Says how the server ended before it answered `method`, and quotes the end of its stderr.
    fn format_lost_message(&self, exit_description: &str, method: &str) -> String {
        let mut message = format!("the server {exit_description} before answering {method}");
        let stderr_tail = self.state.stderr_tail();
        if !stderr_tail.is_empty() {
            message += &format!("; its stderr ended: {stderr_tail}");
        }
        message
    }

    /// Waits briefly for a server that has closed its stdout to exit. Returns a phrase that
    /// completes "the server …".
    async fn describe_closed_stdout(&mut self) -> String {
        match timeout(EXIT_TIMEOUT, self.process.wait_for_exit()).await {
            Ok(description) => description,
            Err(_) => "closed its output".to_owned(),
        }
    }

    /// Waits up to `limit` for the server's stdout and stderr to be read to their ends.
    async fn wait_for_readers(&mut self, limit: Duration) {
        let join_all = async { while self.reader_tasks.join_next().await.is_some() {} };
        let _ = timeout(limit, join_all).await;
    }

    /// Sends `last_message`, closes the server's stdin, and stops the server. Keeps logging the
    /// server's output until its whole process group is gone.
    pub async fn close(&mut self, last_message: Option<Value>) -> ShutdownReport {
        if let Some(message) = last_message {
            // If the queue is full, drop the message rather than delay the stop.
            let _ = self.stdin_sender.try_send(message);
        }
        self.close_stdin().await;

        let shutdown_report = self.process.stop().await;
        self.wait_for_readers(PIPE_CLOSE_TIMEOUT).await;
        self.reader_tasks.abort_all();
        shutdown_report
    }

    async fn close_stdin(&mut self) {
        // Drop the queue's only sender, by putting an unconnected one in its place. The writer task
        // then writes what is left in the queue, and ends, which closes the pipe.
        let (unconnected_sender, _) = mpsc::channel(1);
        self.stdin_sender = unconnected_sender;
        if self.writer_task.is_finished() {
            return;
        }

        // Wait only briefly, because the queue never empties if the server has stopped reading.
        let finished = timeout(PIPE_CLOSE_TIMEOUT, &mut self.writer_task).await;
        if finished.is_err() {
            self.writer_task.abort();
        }
    }
}

/// The request that is waiting for its response.
struct WaitingRequest {
    id: u64,
    response_sender: oneshot::Sender<Result<Value, RequestError>>,
}

/// The contents of `SharedState`.
#[derive(Default)]
struct ConnectionState {
    waiting_request: Option<WaitingRequest>,
    is_stdout_closed: bool,
    /// How many notifications we have sent that the server has not answered with an error.
    unanswered_notifications: usize,
    /// The end of stderr, with `STDERR_LINE_SEPARATOR` before each line.
    stderr_tail: VecDeque<char>,
}

/// The state that a `StdioConnection` shares with its reader tasks.
#[derive(Clone, Default)]
struct SharedState(Arc<Mutex<ConnectionState>>);

impl SharedState {
    fn lock(&self) -> MutexGuard<'_, ConnectionState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the channel on which the response to request `id` will arrive. The channel is closed
    /// from the start if the server has closed its stdout.
    fn expect_response(&self, id: u64) -> oneshot::Receiver<Result<Value, RequestError>> {
        let (response_sender, response_receiver) = oneshot::channel();
        let mut state = self.lock();
        if !state.is_stdout_closed {
            state.waiting_request = Some(WaitingRequest {
                id,
                response_sender,
            });
        }
        response_receiver
    }

    /// Passes a response to the waiting request. Discards the response if no request is waiting, or
    /// if it answers a different request.
    fn deliver_response(&self, id: Option<u64>, response: Result<Value, RequestError>) {
        let mut state = self.lock();
        let Some(waiting_request) = &state.waiting_request else {
            return;
        };
        let is_for_waiting_request = match id {
            Some(id) => id == waiting_request.id,
            // An error without an id means that the server could not read the request.
            None => response.is_err(),
        };
        if !is_for_waiting_request {
            return;
        }

        let waiting_request = state.waiting_request.take();
        drop(state);
        if let Some(request) = waiting_request {
            let _ = request.response_sender.send(response);
        }
    }

    /// Records that no more responses will come, and closes the waiting request's channel.
    fn mark_stdout_closed(&self) {
        let mut state = self.lock();
        state.waiting_request = None;
        state.is_stdout_closed = true;
    }

    fn count_notification(&self) {
        self.lock().unanswered_notifications += 1;
    }

    /// Returns whether an error without an id answers one of our notifications, and if so counts
    /// that notification as answered. Some servers send such answers, though JSON-RPC forbids it.
    fn try_attribute_to_notification(&self, rpc_error: &Value) -> bool {
        let mut state = self.lock();
        // This is how a server answers a request whose id it could not read.
        let is_parse_error = rpc_error["code"] == PARSE_ERROR;
        if is_parse_error || state.unanswered_notifications == 0 {
            return false;
        }
        state.unanswered_notifications -= 1;
        true
    }

    fn push_stderr_line(&self, line: &str) {
        let mut state = self.lock();
        let tail = &mut state.stderr_tail;
        tail.extend(STDERR_LINE_SEPARATOR.chars());
        tail.extend(line.chars());

        let excess = tail.len().saturating_sub(STDERR_TAIL_CHARS);
        tail.drain(..excess);
    }

    /// Returns the end of stderr as one line.
    fn stderr_tail(&self) -> String {
        let state = self.lock();
        // Skip the separator before the first line. If `push_stderr_line` has cut the start off,
        // this skips a little of the text instead, which does no harm.
        let separator_chars = STDERR_LINE_SEPARATOR.len();
        state.stderr_tail.iter().skip(separator_chars).collect()
    }
}

/// The task that reads the server's stdout and dispatches each message.
struct StdoutReader {
    state: SharedState,
    /// Weak, so that this task does not keep the server's stdin open.
    stdin_sender: mpsc::WeakSender<Value>,
    handler: UnsolicitedHandler,
}

impl StdoutReader {
    async fn run(self, stdout: pipe::Receiver) {
        read_lines(stdout, MAX_MESSAGE_BYTES, |line| {
            for message in incoming::parse_line(line) {
                self.dispatch(message);
            }
        })
        .await;
        self.state.mark_stdout_closed();
    }

    fn dispatch(&self, message: IncomingMessage) {
        match message {
            IncomingMessage::Response { id, body } => self.dispatch_response(id, body),
            IncomingMessage::UnreadableResponse { reason } => {
                let error = RequestError::Lost(anyhow!("the server's reply {reason}"));
                let unknown_id = None;
                self.state.deliver_response(unknown_id, Err(error));
            }
            IncomingMessage::Unsolicited(message) => {
                let Some(response) = self.handler.handle(message) else {
                    return;
                };
                // If the server sends requests without reading our responses, the responses are
                // dropped once the queue is full, so memory stays bounded.
                if let Some(stdin_sender) = self.stdin_sender.upgrade() {
                    let _ = stdin_sender.try_send(response);
                }
            }
        }
    }

    fn dispatch_response(&self, id: Option<u64>, body: Result<Value, Value>) {
        if id.is_none()
            && let Err(rpc_error) = &body
        {
            let is_for_notification = self.state.try_attribute_to_notification(rpc_error);
            if is_for_notification {
                let warning =
                    format!("the server answered a notification with an error: {rpc_error}");
                self.handler.log.write_host_message(Level::Warn, &warning);
                return;
            }
        }
        let response = body.map_err(RequestError::Rejected);
        self.state.deliver_response(id, response);
    }
}

/// Keeps the end of the server's stderr for error messages, and logs each line if `log` is given.
async fn read_stderr(stderr: pipe::Receiver, state: SharedState, log: Option<ProviderLog>) {
    read_lines(stderr, MAX_FREE_TEXT_LINE_BYTES, |line| {
        // `tail` is the whole line, or the end of a very long one.
        let end_of_line = String::from_utf8_lossy(line.tail);
        // `one_line` redacts secrets. That must precede the truncation in `push_stderr_line`, which
        // could cut a secret in half.
        let text = log::one_line(&end_of_line);
        if !text.is_empty() {
            state.push_stderr_line(&text);
        }
        if let Some(log) = &log {
            log.write_raw(Level::Stderr, line);
        }
    })
    .await;
}

/// Calls `on_line` for each line, until the pipe is closed or cannot be read.
async fn read_lines(
    mut pipe: pipe::Receiver,
    max_line_bytes: usize,
    mut on_line: impl FnMut(RawLine),
) {
    let mut splitter = LineSplitter::new(max_line_bytes);
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    loop {
        let bytes_read = match pipe.read(&mut buffer).await {
            Ok(0) | Err(_) => break,
            Ok(bytes_read) => bytes_read,
        };
        splitter.push(&buffer[..bytes_read], &mut on_line);
        // Yield, so that a flood of output starves neither the call's deadline timer nor the other
        // pipe's reader.
        tokio::task::yield_now().await;
    }
    splitter.flush(on_line);
}

/// Writes each queued message as a line, until the queue or the pipe is closed.
async fn write_stdin(mut stdin: pipe::Sender, mut queue: mpsc::Receiver<Value>) {
    while let Some(message) = queue.recv().await {
        let line = format!("{message}\n");
        if stdin.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}
