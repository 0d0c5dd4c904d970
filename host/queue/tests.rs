//! Tests of the job queue: merging requests, counting attempts, pausing and parking.

use std::sync::Barrier;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use super::{AttemptStart, AttemptVerdict, Job, JobRequest};
use crate::model::Extent::{self, Changes, Everything};
use crate::model::{Target, Trigger};
use crate::testing::{Scratch, seeds};
use crate::track::LockedIndexDir;

const MAX_ATTEMPTS: u32 = 3;
const SECOND: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(10);

fn hook_trigger() -> Trigger {
    Trigger::Hook("post-commit".into())
}

fn retry_verdict() -> AttemptVerdict {
    AttemptVerdict::Retry {
        error: "down".into(),
        pause: RETRY_PAUSE,
    }
}

fn park_verdict() -> AttemptVerdict {
    AttemptVerdict::Park {
        error: "down".into(),
        log: Vec::new(),
    }
}

fn all_verdicts() -> [AttemptVerdict; 4] {
    [
        AttemptVerdict::Finished,
        AttemptVerdict::Postponed { pause: None },
        retry_verdict(),
        park_verdict(),
    ]
}

/// A queue with one target. To simulate the death of a worker, call `start` again without `finish`.
struct TestQueue {
    index_dir: LockedIndexDir,
    target: Target,
    scratch: Scratch,
}

impl TestQueue {
    fn new() -> Self {
        let scratch = Scratch::new();
        let target = scratch.target("project");
        Self {
            index_dir: scratch.lock(&target),
            target,
            scratch,
        }
    }

    fn with_running_job() -> Self {
        let queue = Self::new();
        queue.request(hook_trigger(), Changes);
        queue.start();
        queue
    }

    /// Advances the clock by a second, and then requests a job.
    fn request(&self, trigger: Trigger, extent: Extent) {
        self.scratch.clock.advance(SECOND);
        let queue = self.scratch.queue();
        queue.request_job(&self.target, trigger, extent).unwrap();
    }

    fn start(&self) -> AttemptStart {
        let queue = self.scratch.queue();
        queue.start_attempt(&self.index_dir, MAX_ATTEMPTS).unwrap()
    }

    fn finish(&self, verdict: AttemptVerdict) {
        let queue = self.scratch.queue();
        queue.finish_attempt(&self.index_dir, verdict).unwrap();
    }

    fn job(&self) -> Option<Job> {
        self.scratch.queue().job(&self.target).unwrap()
    }

    fn is_parked(&self) -> bool {
        let queue = self.scratch.queue();
        queue.parked_job(&self.target).unwrap().is_some()
    }

    fn retry_pause_left(&self) -> Duration {
        let job = self.job().unwrap();
        job.retry_pause_left(RETRY_PAUSE, self.scratch.clock.now())
    }
}

#[test]
fn jobs_come_oldest_first_and_a_repeated_request_keeps_its_place() {
    let scratch = Scratch::new();
    let queue = scratch.queue();
    for name in ["m", "z", "a", "m"] {
        scratch.clock.advance(SECOND);
        let target = scratch.target(name);
        queue.request_job(&target, hook_trigger(), Changes).unwrap();
    }

    let jobs = queue.jobs().unwrap();
    let targets: Vec<Target> = jobs.into_iter().map(|job| job.target).collect();
    assert_eq!(targets, ["m", "z", "a"].map(|name| scratch.target(name)));
}

#[test]
fn a_finished_job_is_gone() {
    let queue = TestQueue::with_running_job();
    queue.finish(AttemptVerdict::Finished);
    assert!(matches!(queue.start(), AttemptStart::Gone));
}

#[test]
fn a_rebuild_survives_any_later_request() {
    for trigger in [
        Trigger::User,
        Trigger::Timer,
        Trigger::Search,
        hook_trigger(),
    ] {
        let waiting = TestQueue::new();
        let running = TestQueue::with_running_job();
        for queue in [&waiting, &running] {
            queue.request(Trigger::User, Everything);
            queue.request(trigger.clone(), Changes);
        }
        running.finish(AttemptVerdict::Finished);

        for queue in [&waiting, &running] {
            let job = queue.job().unwrap();
            assert_eq!(job.request.extent, Everything, "{trigger:?}");
        }
    }
}

#[test]
fn requests_that_arrive_at_once_are_both_kept() {
    let scratch = Scratch::new();
    let queue = scratch.queue();
    let barrier = Barrier::new(2);
    for round in 0..100 {
        let target = scratch.target(&round.to_string());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                barrier.wait();
                queue.request_job(&target, hook_trigger(), Changes).unwrap();
            });
            barrier.wait();
            queue
                .request_job(&target, hook_trigger(), Everything)
                .unwrap();
        });

        let job = queue.job(&target).unwrap().unwrap();
        assert_eq!(job.request.extent, Everything, "round {round}");
    }
}

#[test]
fn only_the_user_resets_the_attempts_and_ends_the_pause() {
    let queue = TestQueue::with_running_job();
    queue.finish(retry_verdict());

    // Each request advances the clock by a second.
    for (trigger, seconds_left) in [
        (hook_trigger(), 9),
        (Trigger::Timer, 8),
        (Trigger::Search, 7),
    ] {
        queue.request(trigger, Changes);
        assert_eq!(queue.job().unwrap().attempts, 1);
        assert_eq!(queue.retry_pause_left(), Duration::from_secs(seconds_left));
    }

    queue.request(Trigger::User, Changes);
    assert_eq!(queue.job().unwrap().attempts, 0);
    assert_eq!(queue.retry_pause_left(), Duration::ZERO);
}

#[test]
fn a_pause_ends_on_time_or_when_the_clock_is_set_back() {
    let queue = TestQueue::with_running_job();
    let failed_at = queue.scratch.clock.now();
    queue.finish(retry_verdict());

    for (now, expected_time_left) in [
        (failed_at, RETRY_PAUSE),
        (failed_at + RETRY_PAUSE, Duration::ZERO),
        (failed_at - SECOND, Duration::ZERO),
    ] {
        queue.scratch.clock.set(now);
        assert_eq!(queue.retry_pause_left(), expected_time_left);
    }
}

#[test]
fn a_busy_backend_costs_no_attempt() {
    let queue = TestQueue::with_running_job();
    queue.finish(AttemptVerdict::Postponed { pause: None });
    assert!(matches!(
        queue.start(),
        AttemptStart::Ready(Job { attempts: 0, .. })
    ));
}

#[test]
fn each_dead_worker_costs_an_attempt_until_the_job_is_parked() {
    let queue = TestQueue::with_running_job();
    assert!(matches!(
        queue.start(),
        AttemptStart::Recovered(Job { attempts: 1, .. })
    ));
    assert!(matches!(
        queue.start(),
        AttemptStart::Recovered(Job { attempts: 2, .. })
    ));

    let AttemptStart::GaveUp(parked_job) = queue.start() else {
        panic!("the job was not given up")
    };
    assert_eq!(parked_job.attempts, MAX_ATTEMPTS);
    assert!(queue.is_parked());
    assert!(queue.job().is_none());
}

#[test]
fn the_users_request_after_a_dead_worker_gets_every_attempt() {
    let queue = TestQueue::with_running_job();
    queue.start();
    queue.start();
    queue.request(Trigger::User, Changes);
    assert!(matches!(
        queue.start(),
        AttemptStart::Recovered(Job { attempts: 0, .. })
    ));
}

#[test]
fn a_hook_during_an_attempt_is_remembered_whatever_follows() {
    for verdict in all_verdicts() {
        let queue = TestQueue::with_running_job();
        for trigger in [hook_trigger(), Trigger::User, Trigger::Timer] {
            queue.request(trigger, Changes);
        }
        queue.finish(verdict);
        assert!(queue.job().unwrap().git_moved_during_last_attempt);
    }
}

#[test]
fn a_hook_from_before_the_attempt_does_not_count_as_during_it() {
    let queue = TestQueue::with_running_job();
    let before_attempt = queue.scratch.clock.now() - SECOND;
    let request = JobRequest::new(hook_trigger(), Changes, before_attempt);
    queue
        .scratch
        .queue()
        .enqueue(&queue.target, request)
        .unwrap();

    queue.finish(AttemptVerdict::Finished);
    assert!(!queue.job().unwrap().git_moved_during_last_attempt);
}

#[test]
fn a_parked_job_stays_until_a_success_or_a_retry() {
    let queue = TestQueue::new();

    // A later job removes the parked job, but only once it has succeeded.
    queue.request(Trigger::Timer, Everything);
    queue.start();
    queue.finish(park_verdict());
    queue.request(hook_trigger(), Changes);
    queue.start();
    assert!(queue.is_parked());
    queue.finish(AttemptVerdict::Finished);
    assert!(!queue.is_parked());

    // A retry moves the parked job back into the queue, with the same extent.
    queue.request(Trigger::Timer, Everything);
    queue.start();
    queue.finish(park_verdict());
    let parked_jobs = queue.scratch.queue().parked_jobs().unwrap();
    queue
        .scratch
        .queue()
        .retry_parked_job(&parked_jobs[0])
        .unwrap();
    assert_eq!(queue.job().unwrap().request.extent, Everything);
    assert!(!queue.is_parked());
}

#[test]
fn a_trigger_is_stored_under_the_name_that_was_released() {
    let cases = [
        (Trigger::User, "manual"),
        (Trigger::Timer, "manual"),
        (Trigger::Search, "manual"),
        (hook_trigger(), "post-commit"),
    ];
    for (trigger, stored_name) in cases {
        let request = JobRequest::new(trigger.clone(), Everything, Timestamp::UNIX_EPOCH);
        let stored = json!(request);
        assert_eq!(stored["trigger"], json!(stored_name));
        assert_eq!(stored["full"], json!(true));

        let loaded: JobRequest = serde_json::from_value(stored).unwrap();
        assert_eq!(loaded.trigger, trigger);
    }
}

/// A request or an attempt in a [`Simulation`]: the step at which it happened, and its extent.
#[derive(Clone, Copy, Debug, PartialEq)]
struct SimulatedEvent {
    step: usize,
    extent: Extent,
}

/// Drives a queue with random requests, verdicts and worker deaths, and tracks the unserved requests.
///
/// A request is served by an attempt that started after the request, covered its extent, and either
/// succeeded or was parked, where `status` shows it.
struct Simulation {
    seed: u64,
    random: Rng,
    queue: TestQueue,
    step: usize,
    unserved_requests: Vec<SimulatedEvent>,
    latest_attempt: SimulatedEvent,
    /// Whether a live worker is running `latest_attempt`.
    is_worker_running: bool,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        Self {
            seed,
            random: Rng::with_seed(seed),
            queue: TestQueue::new(),
            step: 0,
            unserved_requests: Vec::new(),
            latest_attempt: SimulatedEvent {
                step: 0,
                extent: Changes,
            },
            is_worker_running: false,
        }
    }

    fn take_random_step(&mut self) {
        self.step += 1;
        match self.random.u8(..10) {
            0..3 => self.make_random_request(),
            // The worker dies.
            3 => self.is_worker_running = false,
            // The clock is set back.
            4 => {
                let clock = &self.queue.scratch.clock;
                clock.set(clock.now() - RETRY_PAUSE);
            }
            _ if self.is_worker_running => {
                let verdict = self.random.choice(all_verdicts()).unwrap();
                self.finish_attempt(verdict);
            }
            _ => {
                self.start_attempt();
            }
        }
    }

    /// Lets every attempt succeed until the queue is empty, which must happen by `last_step`.
    fn empty_the_queue(&mut self, last_step: usize) {
        while self.step < last_step {
            self.step += 1;
            if self.is_worker_running {
                self.finish_attempt(AttemptVerdict::Finished);
                continue;
            }
            let found_job = self.start_attempt();
            if !found_job {
                return;
            }
        }
        panic!("seed {}: the queue never empties", self.seed);
    }

    fn make_random_request(&mut self) {
        let triggers = [
            Trigger::User,
            Trigger::Timer,
            Trigger::Search,
            hook_trigger(),
        ];
        let trigger = self.random.choice(triggers).unwrap();
        let is_full = self.random.u8(..4) == 0;
        let extent = Extent::from(is_full);
        self.queue.request(trigger, extent);
        self.unserved_requests.push(SimulatedEvent {
            step: self.step,
            extent,
        });
    }

    /// Returns whether the queue had a job.
    fn start_attempt(&mut self) -> bool {
        match self.queue.start() {
            AttemptStart::Gone => return false,
            AttemptStart::Ready(job) | AttemptStart::Recovered(job) => {
                self.latest_attempt = SimulatedEvent {
                    step: self.step,
                    extent: job.request.extent,
                };
                self.is_worker_running = true;
            }
            AttemptStart::GaveUp(_) => {
                self.assert_parked();
                self.mark_requests_served();
            }
        }
        true
    }

    fn finish_attempt(&mut self, verdict: AttemptVerdict) {
        let is_success = matches!(verdict, AttemptVerdict::Finished);
        let should_park = matches!(verdict, AttemptVerdict::Park { .. });
        self.queue.finish(verdict);
        self.is_worker_running = false;

        if should_park {
            self.assert_parked();
        }
        if is_success || should_park {
            self.mark_requests_served();
        }
    }

    /// Removes the requests that `latest_attempt` has served.
    fn mark_requests_served(&mut self) {
        let attempt = self.latest_attempt;
        self.unserved_requests
            .retain(|request| request.step > attempt.step || request.extent > attempt.extent);
    }

    fn assert_parked(&self) {
        assert!(
            self.queue.is_parked(),
            "seed {}, step {}: given up, but not parked",
            self.seed,
            self.step
        );
    }
}

#[test]
fn no_order_of_requests_failures_and_deaths_loses_a_request() {
    const RANDOM_STEPS: usize = 40;
    const LAST_STEP: usize = 50;

    for seed in seeds(60) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..RANDOM_STEPS {
            simulation.take_random_step();
        }
        simulation.empty_the_queue(LAST_STEP);
        assert_eq!(simulation.unserved_requests, [], "seed {seed}");
    }
}
