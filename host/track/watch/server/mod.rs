//! The watcher's process, which watches one checkout, or all those of a folder.
//!
//! The process has one main thread, which sleeps until a file changes or a client connects. Each
//! checkout has its own [`CheckoutWatcher`], lock and socket, so a client need not know which
//! process serves it. The process exits when no checkout is left.

mod change_recorder;
mod checkout_watcher;
mod folder_watches;
mod history;
mod inotify;
mod mounts;
mod path_map;
mod polled_files;
mod repository_state;
mod rescan;
#[cfg(test)]
mod tests;
mod watched_tree;
mod watcher_lock;

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll};
use rustix::io::Errno;

use super::{ChangeHandler, WalkRules, WatcherPaths};
use crate::program;
use crate::state::State;
use checkout_watcher::CheckoutWatcher;
use inotify::Inotify;
use watcher_lock::WatcherLock;

/// After an event, further events are left in the queue for this long, so that a stream of writes
/// does not wake the watcher for each write.
const EVENT_BATCH_DELAY: Duration = Duration::from_millis(10);
const MAX_CLIENTS_PER_TURN: usize = 16;

/// Watches the checkouts at `tops` in this process, each until it has not been used for `idle_timeout`.
/// Returns at once if the first has a watcher already.
///
/// If a checkout cannot be watched, the error is logged and stored in its record, and is not returned.
pub fn run(
    state: &State,
    tops: &[Utf8PathBuf],
    walk_rules: &'static dyn WalkRules,
    idle_timeout: Duration,
    change_handler: &mut ChangeHandler,
) -> Result<()> {
    program::raise_open_files_limit();
    // Two watcher processes may start at once for the same checkouts. The one that fails to lock the first
    // checkout exits, so that they do not split the checkouts between them.
    let Some((first_top, other_tops)) = tops.split_first() else {
        return Ok(());
    };
    let first_paths = WatcherPaths::for_checkout(state, first_top);
    let Some(first_lock) = WatcherLock::try_acquire(first_paths)? else {
        return Ok(());
    };
    let mut waiting = VecDeque::from([first_lock]);
    waiting.extend(acquire_locks(state, other_tops));

    let inotify = match Inotify::new() {
        Ok(inotify) => inotify,
        Err(failure) => {
            for lock in waiting {
                lock.release(Some(&failure));
            }
            return Ok(());
        }
    };
    let mut server = Server {
        state,
        walk_rules,
        idle_timeout,
        inotify,
        sockets: epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot use epoll")?,
        waiting,
        running: Vec::new(),
        has_just_read_events: false,
    };
    while !server.waiting.is_empty() || !server.running.is_empty() {
        // Only one checkout is started in each turn, so that the clients of the others are not kept waiting.
        server.start_next_checkout();
        server.run_turn(change_handler)?;
    }
    Ok(())
}

/// Returns the locks of those checkouts that have no watcher yet.
fn acquire_locks(state: &State, tops: &[Utf8PathBuf]) -> Vec<WatcherLock> {
    let mut locks = Vec::new();
    for top in tops {
        let paths = WatcherPaths::for_checkout(state, top);
        match WatcherLock::try_acquire(paths.clone()) {
            Ok(lock) => locks.extend(lock),
            Err(failure) => watcher_lock::log_error(&paths, &failure),
        }
    }
    locks
}

struct Server<'a> {
    state: &'a State,
    walk_rules: &'static dyn WalkRules,
    idle_timeout: Duration,
    inotify: Inotify,
    /// An epoll instance with the socket of each running checkout. A question about many checkouts sends as
    /// many requests, so a turn must not cost a system call's work for each socket.
    sockets: OwnedFd,
    /// The checkouts whose watches have not been set yet.
    waiting: VecDeque<WatcherLock>,
    running: Vec<RunningCheckout>,
    has_just_read_events: bool,
}

struct RunningCheckout {
    watcher: CheckoutWatcher,
    lock: WatcherLock,
}

impl RunningCheckout {
    /// Identifies the checkout's socket in `Server::sockets`.
    fn socket_key(&self) -> u64 {
        self.watcher.listener.as_raw_fd() as u64
    }
}

/// What one checkout has to do in one turn, besides reading its events.
#[derive(Clone, Copy)]
struct DueWork {
    has_client: bool,
    calls_handler: bool,
}

impl Server<'_> {
    fn start_next_checkout(&mut self) {
        let Some(lock) = self.waiting.pop_front() else {
            return;
        };
        let started = CheckoutWatcher::start(
            &lock.paths,
            self.walk_rules,
            &self.inotify,
            self.idle_timeout,
        );
        let checkout = match started {
            Ok(watcher) => RunningCheckout { watcher, lock },
            Err(failure) => return lock.release(Some(&failure)),
        };

        let key = epoll::EventData::new_u64(checkout.socket_key());
        let added = epoll::add(
            &self.sockets,
            &checkout.watcher.listener,
            key,
            epoll::EventFlags::IN,
        );
        if let Err(failure) = added.context("cannot wait for clients") {
            self.stop_checkout(checkout, Some(failure));
        } else if checkout.watcher.should_keep_running() && checkout.lock.record_file.is_in_place()
        {
            self.running.push(checkout);
        } else {
            self.stop_checkout(checkout, None);
        }
    }

    fn stop_checkout(&self, checkout: RunningCheckout, failure: Option<anyhow::Error>) {
        // This fails only for a socket that was never added.
        let _ = epoll::delete(&self.sockets, &checkout.watcher.listener);
        drop(checkout.watcher);
        checkout.lock.release(failure.as_ref());
    }

    /// Sleeps until a checkout has work to do, and then does the work of each.
    fn run_turn(&mut self, change_handler: &mut ChangeHandler) -> Result<()> {
        if self.running.is_empty() {
            return Ok(());
        }
        self.sleep()?;
        self.inotify.distribute_events()?;
        self.has_just_read_events = false;

        // Going backwards keeps the other positions valid when a checkout is removed.
        for (position, work) in self.find_due_work()?.into_iter().rev() {
            let result = self.do_work(position, work, change_handler);
            if result.is_err() || !self.running[position].watcher.should_keep_running() {
                let checkout = self.running.remove(position);
                self.stop_checkout(checkout, result.err());
            }
        }
        Ok(())
    }

    /// Returns the position of each checkout that needs attention, in order.
    fn find_due_work(&self) -> Result<Vec<(usize, DueWork)>> {
        let mut ready_sockets: Vec<epoll::Event> = Vec::with_capacity(MAX_CLIENTS_PER_TURN);
        let no_wait = Timespec::default();
        match epoll::wait(
            &self.sockets,
            spare_capacity(&mut ready_sockets),
            Some(&no_wait),
        ) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno).context("cannot wait for clients"),
        }

        let now = Instant::now();
        let mut due_work = Vec::new();
        // A handler may be slow, so a second one waits until the clients have been served again.
        let mut may_call_handler = true;
        for (position, checkout) in self.running.iter().enumerate() {
            let watcher = &checkout.watcher;
            let work = DueWork {
                has_client: ready_sockets
                    .iter()
                    .any(|ready| ready.data.u64() == checkout.socket_key()),
                calls_handler: may_call_handler && watcher.time_until_handler_is_due(now).is_zero(),
            };
            if work.calls_handler {
                may_call_handler = false;
            }
            let is_idle = watcher.time_until_idle_exit(now).is_zero();
            if work.has_client || work.calls_handler || watcher.has_events() || is_idle {
                due_work.push((position, work));
            }
        }
        Ok(due_work)
    }

    /// Reads the events of the checkout at `position`, answers its client and calls the change handler, as far
    /// as `work` asks for that. After an error, the caller must stop watching that checkout.
    fn do_work(
        &mut self,
        position: usize,
        work: DueWork,
        change_handler: &mut ChangeHandler,
    ) -> Result<()> {
        let watcher = &mut self.running[position].watcher;
        if watcher.has_events() {
            self.has_just_read_events = true;
            watcher.read_events()?;
        }
        if work.has_client {
            let new_tops = watcher.serve_client()?;
            self.waiting.extend(acquire_locks(self.state, &new_tops));
        }
        if work.calls_handler && watcher.should_keep_running() {
            watcher.handle_changes(change_handler)?;
        }
        Ok(())
    }

    /// Sleeps until a client connects, an event or a signal arrives, or other work is due.
    fn sleep(&self) -> Result<()> {
        let mut timeout = self.time_until_work_is_due();
        let mut poll_fds = vec![PollFd::new(&self.sockets, PollFlags::IN)];
        if self.has_just_read_events {
            // Let further events collect in the queue, to read them as one batch.
            timeout = timeout.min(EVENT_BATCH_DELAY);
        } else {
            poll_fds.push(PollFd::new(&self.inotify, PollFlags::IN));
        }

        // A timeout that is too long for a `Timespec` becomes `None`, which means no timeout.
        let poll_timeout: Option<Timespec> = timeout.try_into().ok();
        match rustix::event::poll(&mut poll_fds, poll_timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(errno) => Err(errno).context("cannot wait for changes"),
        }
    }

    fn time_until_work_is_due(&self) -> Duration {
        if !self.waiting.is_empty() {
            return Duration::ZERO;
        }
        let now = Instant::now();
        let mut time_left = Duration::MAX;
        for RunningCheckout { watcher, .. } in &self.running {
            time_left = time_left.min(watcher.time_until_handler_is_due(now));
            time_left = time_left.min(watcher.time_until_idle_exit(now));
            // All checkouts share one inotify instance, so a read for another checkout may already have taken this
            // one's events from the kernel. Polling would not report those, so wake up soon to handle them.
            if watcher.has_events() {
                time_left = time_left.min(EVENT_BATCH_DELAY);
            }
        }
        time_left
    }
}
