//! One inotify instance, shared by all the checkouts of a watcher. A user may have only about a
//! hundred instances, and a folder may hold more checkouts than that.
//!
//! Each checkout has a [`Subscription`], which gets the events of its own watches.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::checkout::names;
use crate::error::problem;

const EVENT_BUFFER_BYTES: usize = 16 * 1024;

/// The number by which inotify identifies a watch.
pub type WatchDescriptor = i32;

type SubscriptionId = u64;

#[derive(Clone)]
pub struct Event {
    pub descriptor: WatchDescriptor,
    pub flags: ReadFlags,
    /// `None` if the event is about the watched path itself.
    pub file_name: Option<String>,
}

/// Clones share one instance.
#[derive(Clone)]
pub struct Inotify {
    fd: Rc<OwnedFd>,
    subscribers: Rc<RefCell<Subscribers>>,
}

#[derive(Default)]
struct Subscribers {
    next_id: SubscriptionId,
    /// Inotify has one watch for a path, however many subscriptions ask for it.
    by_descriptor: HashMap<WatchDescriptor, HashSet<SubscriptionId>>,
    /// The events that each subscription has yet to take. No queue is empty.
    queues: HashMap<SubscriptionId, Vec<Event>>,
}

impl Subscribers {
    fn deliver(&mut self, event: &Event) {
        if event.flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            // The lost events may have been for any subscription.
            let all_ids: HashSet<&SubscriptionId> = self.by_descriptor.values().flatten().collect();
            for id in all_ids {
                self.queues.entry(*id).or_default().push(event.clone());
            }
        } else if let Some(ids) = self.by_descriptor.get(&event.descriptor) {
            for id in ids {
                self.queues.entry(*id).or_default().push(event.clone());
            }
        }
    }
}

impl Inotify {
    pub fn new() -> Result<Self> {
        let fd = match inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK) {
            Ok(fd) => fd,
            // Inotify reports the user's limit on instances as "too many open files".
            Err(Errno::MFILE) => return Err(limit_error("instances")),
            Err(error) => return Err(error).context("cannot use inotify"),
        };
        Ok(Self {
            fd: Rc::new(fd),
            subscribers: Rc::default(),
        })
    }

    pub fn subscribe(&self) -> Subscription {
        let mut subscribers = self.subscribers.borrow_mut();
        let id = subscribers.next_id;
        subscribers.next_id += 1;
        Subscription {
            inotify: self.clone(),
            id,
            descriptors: HashSet::new(),
        }
    }

    /// Moves every event from the kernel's queue to the queues of the subscriptions.
    pub fn distribute_events(&self) -> Result<()> {
        let mut subscribers = self.subscribers.borrow_mut();
        let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
        let mut reader = inotify::Reader::new(self, &mut buffer);
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return Ok(()),
                Err(error) => return Err(error).context("cannot read inotify's events"),
            };
            let file_name = event.file_name();
            subscribers.deliver(&Event {
                descriptor: event.wd(),
                flags: event.events(),
                file_name: file_name.map(|name| names::to_text(name.to_bytes())),
            });
        }
    }
}

/// The file descriptor is readable when the kernel has events for `distribute_events`.
impl AsFd for Inotify {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// A set of watches. Dropping it removes them.
pub struct Subscription {
    pub inotify: Inotify,
    id: SubscriptionId,
    descriptors: HashSet<WatchDescriptor>,
}

impl Subscription {
    /// If the path has a watch already, `flags` are added to it. So a subscription may get events that
    /// only another has asked for.
    pub fn add_watch(&mut self, path: &Path, flags: WatchFlags) -> Result<WatchDescriptor, Errno> {
        let descriptor = inotify::add_watch(&self.inotify, path, flags | WatchFlags::MASK_ADD)?;
        self.descriptors.insert(descriptor);

        let mut subscribers = self.inotify.subscribers.borrow_mut();
        let ids = subscribers.by_descriptor.entry(descriptor).or_default();
        ids.insert(self.id);
        Ok(descriptor)
    }

    pub fn remove_watch(&mut self, descriptor: WatchDescriptor) {
        self.descriptors.remove(&descriptor);

        let mut subscribers = self.inotify.subscribers.borrow_mut();
        let ids = subscribers.by_descriptor.entry(descriptor).or_default();
        ids.remove(&self.id);
        if !ids.is_empty() {
            return;
        }
        subscribers.by_descriptor.remove(&descriptor);
        drop(subscribers);

        // This call fails for a deleted folder, whose watch the kernel has already removed.
        let _ = inotify::remove_watch(&self.inotify, descriptor);
        // Each removal queues an event, and a large tree's would overflow the kernel's queue. An error
        // here comes up again in `take_events`.
        let _ = self.inotify.distribute_events();
    }

    /// Returns whether `distribute_events` has found events that have not been taken yet.
    pub fn has_events(&self) -> bool {
        let subscribers = self.inotify.subscribers.borrow();
        subscribers.queues.contains_key(&self.id)
    }

    /// Returns all the events since the last call.
    ///
    /// Linux queues an event during the system call that makes the change. So the events cover
    /// every change that has finished, and there is no need to wait for more.
    pub fn take_events(&self) -> Result<Vec<Event>> {
        self.inotify.distribute_events()?;
        let mut subscribers = self.inotify.subscribers.borrow_mut();
        Ok(subscribers.queues.remove(&self.id).unwrap_or_default())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        for descriptor in std::mem::take(&mut self.descriptors) {
            self.remove_watch(descriptor);
        }
        let mut subscribers = self.inotify.subscribers.borrow_mut();
        subscribers.queues.remove(&self.id);
    }
}

/// Returns the error for an exhausted inotify limit, with the command that raises the limit.
/// `resource` is `watches` or `instances`.
pub fn limit_error(resource: &str) -> anyhow::Error {
    /// The limit that is assumed if the actual setting cannot be read.
    const FALLBACK_LIMIT: u64 = 256 * 1024;
    const SUGGESTED_FACTOR: u64 = 4;

    let setting_file = format!("/proc/sys/fs/inotify/max_user_{resource}");
    let setting = std::fs::read_to_string(setting_file).unwrap_or_default();
    let current_limit: u64 = setting.trim().parse().unwrap_or(FALLBACK_LIMIT);
    let new_limit = current_limit.saturating_mul(SUGGESTED_FACTOR);
    problem(
        format!("your user has no inotify {resource} left"),
        format!(
            "run: sudo sysctl fs.inotify.max_user_{resource}={new_limit} && codeindex-sync watch start"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_of(subscription: &Subscription) -> Vec<String> {
        let events = subscription.take_events().unwrap().into_iter();
        events.filter_map(|event| event.file_name).collect()
    }

    #[test]
    fn a_subscription_gets_its_own_events_and_keeps_a_watch_that_another_has_dropped() {
        let shared = tempfile::tempdir().unwrap();
        let private = tempfile::tempdir().unwrap();
        let inotify = Inotify::new().unwrap();
        let mut first = inotify.subscribe();
        let mut second = inotify.subscribe();
        first.add_watch(shared.path(), WatchFlags::CREATE).unwrap();
        first.add_watch(private.path(), WatchFlags::CREATE).unwrap();
        second.add_watch(shared.path(), WatchFlags::CREATE).unwrap();

        std::fs::write(shared.path().join("a"), "").unwrap();
        std::fs::write(private.path().join("b"), "").unwrap();
        assert_eq!(names_of(&second), ["a"]);
        assert_eq!(names_of(&first), ["a", "b"]);

        drop(first);
        std::fs::write(shared.path().join("c"), "").unwrap();
        assert_eq!(names_of(&second), ["c"]);
    }
}
