//! Keeps sessions with MCP servers open between the calls of a long-lived `serve` process.
//!
//! Each call into a plugin has an async runtime of its own, and a session's pipes and tasks belong
//! to the runtime that opened it. So the pool keeps each session together with its runtime, drives
//! that runtime on a thread while the session is idle, and hands both to the next call.
//!
//! A pooled server must stop while an indexing job runs, since it may lock its database or answer
//! from old data. The job signals that by holding the `JobPriorityLock`. The server's *supervisor*,
//! the small process that started the server, then stops it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::server::ServerAddress;
use super::{Server, Session};
use crate::model::Target;

/// A session, and the runtime that its tasks and pipes belong to.
pub struct PooledSession {
    pub runtime: Runtime,
    pub session: Session,
}

/// A shared cell through which the pool passes a session to a call, and the call passes it back.
#[derive(Clone, Default)]
pub struct SessionHandoff(Arc<Mutex<HandoffState>>);

/// The contents of a `SessionHandoff`.
#[derive(Default)]
pub enum HandoffState {
    #[default]
    Empty,
    Session(Box<PooledSession>),
    /// The server died during the call, so a retry with a new server may succeed.
    ServerDied,
}

impl SessionHandoff {
    pub fn put(&self, state: HandoffState) {
        *lock(&self.0) = state;
    }

    /// Returns the contents, and leaves the handoff `Empty`.
    pub fn take(&self) -> HandoffState {
        std::mem::replace(&mut lock(&self.0), HandoffState::Empty)
    }
}

/// Says which session a call needs, and how long to keep it afterwards.
pub struct PoolRequest {
    /// The project and the provider that the session is for.
    pub target: Target,
    /// How long the session may stay idle after the call before it is closed.
    pub idle_timeout: Duration,
    /// When the target's last job succeeded. A session from before that job is not reused.
    pub indexed_at: Option<Timestamp>,
}

/// A target's idle session, if it has one. A call holds the mutex while it uses the session.
type PoolEntry = Arc<Mutex<Option<IdleSession>>>;

/// Holds at most one session for each target.
#[derive(Default)]
pub struct SessionPool {
    entries: Mutex<HashMap<Target, PoolEntry>>,
}

impl SessionPool {
    /// Runs `call` with the target's pooled session, first waiting for any other call that is using
    /// the session.
    ///
    /// `call` gets a [`SessionHandoff`] that holds the pooled session, and a `Server` to start if
    /// the handoff is empty. While an indexing job is running, `call` gets no handoff, so its
    /// session is not pooled.
    ///
    /// Returns the result of `call`, and `may_retry`: whether the server died during the call, so
    /// that the caller may repeat the call with a new server.
    pub fn with_session<T>(
        &self,
        request: PoolRequest,
        mut server: Server,
        call: impl FnOnce(Server, Option<SessionHandoff>) -> T,
    ) -> (T, bool) {
        let entry = self.entry_for(request.target);
        let mut entry_guard = lock(&entry);
        let reuse_key = json!([server.fingerprint(), request.indexed_at]);
        let priority_lock = server.job_priority_lock.clone();

        if priority_lock.is_held_by_job() {
            if let Some(idle_session) = entry_guard.take() {
                idle_session.close();
            }
            // This call does not use the entry, so other calls need not wait for it.
            drop(entry_guard);
            let no_handoff = None;
            let may_retry = false;
            return (call(server, no_handoff), may_retry);
        }

        let handoff = SessionHandoff::default();
        if let Some(idle_session) = entry_guard.take()
            && let Some(pooled) = idle_session.resume_or_close(&reuse_key)
        {
            handoff.put(HandoffState::Session(pooled));
        }

        // If the call starts a server, its supervisor must stop it when a job takes the lock.
        if let ServerAddress::Program(launch) = &mut server.address {
            launch.job_priority_lock = Some(priority_lock.clone());
        }
        let result = call(server, Some(handoff.clone()));

        let may_retry = match handoff.take() {
            HandoffState::Session(pooled) => {
                *entry_guard = IdleSession::spawn(pooled, reuse_key, request.idle_timeout);
                false
            }
            // A server that was stopped for a job is not replaced, because the new server would
            // race with the job's own server.
            HandoffState::ServerDied => !priority_lock.is_held_by_job(),
            HandoffState::Empty => false,
        };
        (result, may_retry)
    }

    fn entry_for(&self, target: Target) -> PoolEntry {
        let mut entries = lock(&self.entries);
        entries.entry(target).or_default().clone()
    }

    /// Stops the idle servers, and returns once they are gone. A server that is in use is stopped
    /// by its supervisor when this process exits.
    pub fn close(&self) {
        let entries = std::mem::take(&mut *lock(&self.entries));

        // Drop all senders before joining, so that the servers stop in parallel.
        let mut threads = Vec::new();
        for entry in entries.values() {
            // Skip a locked entry, whose session is in use by a call.
            let Ok(mut entry_guard) = entry.try_lock() else {
                continue;
            };
            if let Some(idle_session) = entry_guard.take() {
                drop(idle_session.resume_sender);
                threads.push(idle_session.thread);
            }
        }
        for thread in threads {
            let _ = thread.join();
        }
    }
}

/// A session between calls. A thread drives its runtime, so that the server's logs and requests are
/// still handled, and closes the session after the idle timeout.
struct IdleSession {
    /// The settings and index time that the session was opened with. The session is reused only
    /// while they stay the same.
    reuse_key: Value,
    /// Sending makes the thread return the session. Dropping the sender makes it close the session.
    resume_sender: oneshot::Sender<()>,
    thread: JoinHandle<Option<Box<PooledSession>>>,
}

impl IdleSession {
    /// Moves the session to a new thread. If the thread cannot be spawned, drops the session and
    /// returns `None`.
    fn spawn(pooled: Box<PooledSession>, reuse_key: Value, idle_timeout: Duration) -> Option<Self> {
        let (resume_sender, resume_receiver) = oneshot::channel();
        let thread = std::thread::Builder::new()
            .spawn(move || drive_idle_session(pooled, resume_receiver, idle_timeout))
            .ok()?;
        Some(Self {
            reuse_key,
            resume_sender,
            thread,
        })
    }

    /// Takes the session back from the thread, or closes it if it was opened with another
    /// `reuse_key`. If the session is closed, here or already by the thread, waits until the server
    /// is gone and returns `None`.
    fn resume_or_close(self, reuse_key: &Value) -> Option<Box<PooledSession>> {
        if self.reuse_key != *reuse_key {
            self.close();
            return None;
        }
        // Sending fails if the thread has begun to close the session. The thread then returns
        // `None`.
        let _ = self.resume_sender.send(());
        let Ok(session_if_open) = self.thread.join() else {
            // The thread panicked, so the session is lost.
            return None;
        };
        session_if_open
    }

    /// Closes the session, and waits until its server is gone.
    fn close(self) {
        drop(self.resume_sender);
        let _ = self.thread.join();
    }
}

/// Runs an `IdleSession`'s thread. Returns the session if it is resumed, and otherwise closes it.
fn drive_idle_session(
    mut pooled: Box<PooledSession>,
    resume_receiver: oneshot::Receiver<()>,
    idle_timeout: Duration,
) -> Option<Box<PooledSession>> {
    let runtime = &pooled.runtime;
    let session = &mut pooled.session;
    let is_resumed = runtime.block_on(async {
        // `biased` checks the branches in order, so that a stopping server is not resumed.
        tokio::select! {
            biased;
            () = session.wait_until_stopping() => false,
            received = resume_receiver => received.is_ok(),
            () = tokio::time::sleep(idle_timeout) => false,
        }
    });
    if is_resumed {
        return Some(pooled);
    }

    runtime.block_on(session.close());
    // Do not wait for the runtime's threads, since one may hang in a DNS lookup.
    pooled.runtime.shutdown_background();
    None
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
