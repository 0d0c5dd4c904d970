//! The watcher's process: it sleeps until a file changes or someone asks, and ends when it is of no more use.

mod folders;
mod git_view;
mod history;
mod mounts;
mod observer;
mod outside_rules;
mod path_map;
mod polled;
mod rescan;
mod strays;
mod walk;

use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags};

use super::post::WatcherRecord;
use super::protocol::{Answer, FileId, Question, Reply, VERSION};
use super::surroundings::Namespace;
use super::{AfterPause, Changes, Obstacle, Token, WatcherPaths};
use crate::state::files;
use crate::state::lock::Lock;
use crate::{error, git, log, program};
use observer::Observer;

/// Edits count as paused when none has come for this long.
const PAUSE: Duration = Duration::from_millis(300);
/// Edits that never pause are dealt with this often.
const LONGEST_WAIT_FOR_PAUSE: Duration = Duration::from_secs(5);
/// Events are left to gather for this long, so that a stream of writes does not wake us for each.
const GATHERING: Duration = Duration::from_millis(10);
/// How long an asker may hold us up.
const ASKER_TIMEOUT: Duration = Duration::from_secs(1);
/// Edits start rescans for this long after a question, so that the next one seldom has to wait for one.
const ACTIVE_FOR: Duration = Duration::from_secs(600);
const MAX_QUESTION_BYTES: u64 = 1 << 20;

/// Watches the post's checkout, and returns at once if another watcher does. Whenever edits pause,
/// `on_pause` gets what has changed since its last call, or None if anything may have.
pub fn run(
    post: &WatcherPaths,
    max_unused: Duration,
    on_pause: impl FnMut(Option<&Changes>) -> AfterPause,
) -> Result<()> {
    let Some(lock) = Lock::try_acquire(&post.lock_file())? else {
        return Ok(());
    };
    let record = |gave_up| {
        files::write_json(
            &post.record_file(),
            &WatcherRecord {
                checkout: post.top.clone(),
                since: Timestamp::now(),
                gave_up,
                version: program::VERSION.into(),
            },
        )
    };
    files::remove(&post.socket_file())?;
    record(None)?;
    let own_record = FileId::of(post.record_file());
    let end = Server::start(post, max_unused).and_then(|server| server.serve(on_pause));
    // If the state folder was deleted or replaced, nothing may be written there.
    if FileId::of(post.record_file()) != own_record {
        return Ok(());
    }
    let Err(failure) = end else {
        return post.vacate(lock);
    };
    log::event(
        "watch",
        format!(
            "{} — scanned instead of watched: {}",
            post.top,
            error::format_with_remedy(&failure)
        ),
    );
    files::remove(&post.socket_file())?;
    record(Some(Obstacle::from(&failure)))
}

struct Server {
    observer: Observer,
    listener: UnixListener,
    /// The watcher ends when any of these paths no longer leads to the same file.
    anchors: Vec<(Utf8PathBuf, Option<FileId>)>,
    top: Utf8PathBuf,
    environment: String,
    namespace: Namespace,
    max_unused: Duration,
    last_use: Instant,
    /// When the first and the last change came that `on_pause` has not had.
    unsettled: Option<(Instant, Instant)>,
    /// What `on_pause` has had.
    settled: Option<Token>,
    /// See `AfterPause::call_again_at`.
    call_again_at: Option<Instant>,
}

impl Server {
    fn start(post: &WatcherPaths, max_unused: Duration) -> Result<Self> {
        let (top, program) = (post.top.clone(), program::stable_path()?);
        let mut anchors = Vec::from_iter(
            [top.clone(), post.record_file()].map(|path| (path.clone(), FileId::of(path))),
        );
        anchors.push((program.clone(), FileId::of("/proc/self/exe")));
        let mut observer = Observer::new(
            &top,
            vec![post.record_file(), post.state_dir.clone(), program],
        )?;
        // The socket comes last, so that nobody waits for the watches to be set.
        let _transient_failure = observer.catch_up()?;
        let listener = post.with_socket_name(|name| UnixListener::bind(name));
        let listener =
            listener.with_context(|| format!("cannot make the socket {}", post.socket_file()))?;
        listener.set_nonblocking(true)?;
        let (environment, now) = (git::rules::describe_environment(), Instant::now());
        let unsettled = Some((now, now));
        Ok(Self {
            observer,
            listener,
            anchors,
            top,
            environment,
            namespace: Namespace::own(),
            max_unused,
            last_use: now,
            unsettled,
            settled: None,
            call_again_at: None,
        })
    }

    fn serve(mut self, mut on_pause: impl FnMut(Option<&Changes>) -> AfterPause) -> Result<()> {
        let mut is_gathering = false;
        while self.is_wanted() {
            let pause_at = self
                .unsettled
                .map(|(first, last)| (last + PAUSE).min(first + LONGEST_WAIT_FOR_PAUSE));
            let pause_at = [pause_at, self.call_again_at].into_iter().flatten().min();
            let until_pause = pause_at.map(|at| at.saturating_duration_since(Instant::now()));
            if until_pause == Some(Duration::ZERO) {
                self.settle(&mut on_pause)?;
                continue;
            }
            let timeout = until_pause
                .unwrap_or(Duration::MAX)
                .min(self.max_unused.saturating_sub(self.last_use.elapsed()));
            self.sleep(
                if is_gathering {
                    timeout.min(GATHERING)
                } else {
                    timeout
                },
                !is_gathering,
            )?;
            let events = self.observer.read_events()?;
            is_gathering = events.has_any;
            if events.has_changes {
                self.note_change();
            }
            if let Ok((asker, _)) = self.listener.accept()
                && self.answer(asker)?.is_break()
            {
                break;
            }
        }
        Ok(())
    }

    fn is_wanted(&self) -> bool {
        self.last_use.elapsed() < self.max_unused
            && self
                .anchors
                .iter()
                .all(|(path, id)| FileId::of(path) == *id)
            && self.top.join(".git").exists()
    }

    /// Ends early for a question and, if `wakes_for_events`, for a change.
    fn sleep(&self, timeout: Duration, wakes_for_events: bool) -> Result<()> {
        let mut sources = [self.listener.as_fd(), self.observer.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match rustix::event::poll(
            &mut sources[..1 + usize::from(wakes_for_events)],
            timeout.try_into().ok().as_ref(),
        ) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error).context("cannot wait for changes"),
        }
    }

    fn note_change(&mut self) {
        let now = Instant::now();
        self.unsettled = Some((self.unsettled.map_or(now, |(first, _)| first), now));
    }

    fn settle(&mut self, on_pause: &mut impl FnMut(Option<&Changes>) -> AfterPause) -> Result<()> {
        self.unsettled = None;
        let is_awaited = self
            .call_again_at
            .take_if(|at| *at <= Instant::now())
            .is_some();
        if self.last_use.elapsed() < ACTIVE_FOR {
            self.observer.rescan_in_background_if_due(Instant::now());
        }
        let Ok(token) = self.observer.catch_up()? else {
            return Ok(());
        };
        let changes = self.observer.changes_since(self.settled.replace(token));
        let has_news = changes
            .as_ref()
            .is_none_or(|changes| !changes.touched.is_empty());
        // The checkout may have gone while git was asked about it.
        if (has_news || is_awaited) && self.is_wanted() {
            let next = on_pause(changes.as_ref());
            self.call_again_at = next.call_again_at;
            if next.counts_as_use {
                self.last_use = Instant::now();
            }
            if next.ends {
                self.max_unused = Duration::ZERO;
            }
        }
        Ok(())
    }

    fn answer(&mut self, mut asker: UnixStream) -> Result<ControlFlow<()>> {
        let mut bytes = Vec::new();
        let timeouts = asker
            .set_read_timeout(Some(ASKER_TIMEOUT))
            .and(asker.set_write_timeout(Some(ASKER_TIMEOUT)));
        let _ = timeouts.and_then(|()| (&asker).take(MAX_QUESTION_BYTES).read_to_end(&mut bytes));
        let question = match postcard::take_from_bytes(&bytes) {
            Ok((VERSION, question)) => postcard::from_bytes(question),
            Ok((newer, _)) if newer > VERSION => Ok(Question::Stop),
            Ok(_) => return Ok(ControlFlow::Continue(())),
            Err(error) => Err(error),
        };
        let reply: Reply = match question {
            Err(_) => return Ok(ControlFlow::Continue(())),
            Ok(Question::Stop) => return Ok(ControlFlow::Break(())),
            Ok(Question::Changes { top, .. }) if top != self.anchors[0].1 => Err(Obstacle {
                reason: "its watcher has another folder at this path".into(),
                remedy: None,
            }),
            Ok(Question::Changes { environment, .. }) if environment != self.environment => {
                Err(Obstacle::new(
                    "its watcher was started with other GIT_CONFIG, XDG_CONFIG_HOME or HOME variables",
                    "run `codeindex-sync watch stop` in the checkout; the next search starts another",
                ))
            }
            Ok(Question::Changes {
                since,
                is_use,
                is_for_ripgrep,
                namespace,
                ..
            }) => {
                let is_in_our_namespace = namespace == self.namespace;
                // Any other asker may refuse the answer, and must not keep a useless watcher alive.
                if is_use && is_in_our_namespace {
                    self.last_use = Instant::now();
                }
                self.reply(since, is_for_ripgrep, is_in_our_namespace)?
            }
        };
        // An asker that has given up scans by itself.
        let _ = asker.write_all(&postcard::to_stdvec(&reply)?);
        drop(asker);
        self.observer.rescan_in_background_if_due(Instant::now());
        Ok(ControlFlow::Continue(()))
    }

    fn reply(
        &mut self,
        since: Option<Token>,
        is_for_ripgrep: bool,
        is_in_our_namespace: bool,
    ) -> Result<Reply> {
        let token = self.observer.catch_up_for_asker(Instant::now())?;
        // Changes to git's own files are found only now.
        if self.unsettled.is_none()
            && token
                .as_ref()
                .is_ok_and(|token| Some(*token) != self.settled)
        {
            self.note_change();
        }
        let (changes, watched_folders) = (
            self.observer.changes_since(since),
            self.observer.watched_folders(),
        );
        let beyond_git = is_for_ripgrep.then(|| self.observer.beyond_git());
        let surroundings = if is_in_our_namespace {
            None
        } else {
            Some(self.observer.surroundings())
        };
        Ok(token.map(|token| Answer {
            token,
            changes,
            beyond_git,
            watched_folders,
            surroundings,
        }))
    }
}
