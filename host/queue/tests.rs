use std::time::Duration;

use serde_json::json;

use super::{Job, Request, Start, Verdict};
use crate::model::Extent::{self, Changes, Everything};
use crate::model::{Target, Trigger};
use crate::testing::{Scratch, seeds};
use crate::track::LockedIndexDir;

const MAX_ATTEMPTS: u32 = 3;
const SECOND: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_secs(10);

fn hook() -> Trigger {
    Trigger::Hook("post-commit".into())
}

fn retry() -> Verdict {
    Verdict::Retry {
        error: "down".into(),
        pause: PAUSE,
    }
}

fn park() -> Verdict {
    Verdict::Park {
        error: "down".into(),
        log: Vec::new(),
    }
}

/// The queue of one target. Starting a job that is marked as running stands for its worker's death.
struct OneJob {
    slot: LockedIndexDir,
    target: Target,
    scratch: Scratch,
}

impl OneJob {
    fn new() -> Self {
        let scratch = Scratch::new();
        let target = scratch.target("project");
        Self {
            slot: scratch.lock(&target),
            target,
            scratch,
        }
    }

    fn running() -> Self {
        let queue = Self::new();
        queue.ask(hook(), Changes);
        queue.start();
        queue
    }

    fn ask(&self, trigger: Trigger, extent: Extent) {
        self.scratch.clock.advance(SECOND);
        self.scratch
            .queue()
            .request(&self.target, trigger, extent)
            .unwrap();
    }

    fn start(&self) -> Start {
        self.scratch
            .queue()
            .start(&self.slot, MAX_ATTEMPTS)
            .unwrap()
    }

    fn finish(&self, verdict: Verdict) {
        self.scratch.queue().finish(&self.slot, verdict).unwrap();
    }

    fn job(&self) -> Option<Job> {
        self.scratch.queue().job(&self.target).unwrap()
    }

    fn is_parked(&self) -> bool {
        self.scratch.queue().parked(&self.target).unwrap().is_some()
    }

    fn pause_left(&self) -> Duration {
        self.job()
            .unwrap()
            .pause_left(PAUSE, self.scratch.clock.now())
    }
}

#[test]
fn jobs_come_oldest_first_and_a_repeated_request_keeps_its_place() {
    let scratch = Scratch::new();
    let targets = ["m", "z", "a"].map(|name| scratch.target(name));
    for target in targets.iter().chain(&targets[..1]) {
        scratch.clock.advance(SECOND);
        scratch.queue().request(target, hook(), Changes).unwrap();
    }
    assert_eq!(
        Vec::from_iter(
            scratch
                .queue()
                .jobs()
                .unwrap()
                .into_iter()
                .map(|job| job.target)
        ),
        targets
    );
}

#[test]
fn a_finished_job_is_gone() {
    let queue = OneJob::running();
    queue.finish(Verdict::Finished);
    assert!(matches!(queue.start(), Start::Gone));
}

#[test]
fn a_rebuild_survives_any_later_request() {
    for trigger in [Trigger::User, Trigger::Timer, Trigger::Search, hook()] {
        let (waiting, running) = (OneJob::new(), OneJob::running());
        for queue in [&waiting, &running] {
            queue.ask(Trigger::User, Everything);
            queue.ask(trigger.clone(), Changes);
        }
        running.finish(Verdict::Finished);
        assert_eq!(
            [waiting, running].map(|queue| queue.job().unwrap().request.extent),
            [Everything; 2],
            "{trigger:?}"
        );
    }
}

#[test]
fn requests_that_arrive_at_once_are_both_kept() {
    let scratch = Scratch::new();
    let (queue, together) = (scratch.queue(), std::sync::Barrier::new(2));
    for round in 0..100 {
        let target = scratch.target(&round.to_string());
        let ask = |extent| {
            together.wait();
            queue.request(&target, hook(), extent).unwrap();
        };
        std::thread::scope(|threads| {
            threads.spawn(|| ask(Changes));
            ask(Everything);
        });
        assert_eq!(
            queue.job(&target).unwrap().unwrap().request.extent,
            Everything,
            "round {round}"
        );
    }
}

#[test]
fn only_the_user_restarts_the_count_of_attempts_and_ends_the_pause() {
    let queue = OneJob::running();
    queue.finish(retry());
    for (trigger, seconds_left) in [(hook(), 9), (Trigger::Timer, 8), (Trigger::Search, 7)] {
        queue.ask(trigger, Changes);
        assert_eq!(
            (queue.job().unwrap().attempts, queue.pause_left()),
            (1, seconds_left * SECOND)
        );
    }
    queue.ask(Trigger::User, Changes);
    assert_eq!(
        (queue.job().unwrap().attempts, queue.pause_left()),
        (0, Duration::ZERO)
    );
}

#[test]
fn a_pause_ends_on_time_or_when_the_clock_is_set_back() {
    let queue = OneJob::running();
    let began = queue.scratch.clock.now();
    queue.finish(retry());
    for (now, left) in [
        (began, PAUSE),
        (began + PAUSE, Duration::ZERO),
        (began - SECOND, Duration::ZERO),
    ] {
        queue.scratch.clock.set(now);
        assert_eq!(queue.pause_left(), left);
    }
}

#[test]
fn a_busy_backend_costs_no_attempt() {
    let queue = OneJob::running();
    queue.finish(Verdict::Postponed { pause: None });
    assert!(matches!(
        queue.start(),
        Start::Ready(Job { attempts: 0, .. })
    ));
}

#[test]
fn each_dead_worker_costs_an_attempt_until_the_job_is_parked() {
    let queue = OneJob::running();
    assert!(matches!(
        queue.start(),
        Start::Recovered(Job { attempts: 1, .. })
    ));
    assert!(matches!(
        queue.start(),
        Start::Recovered(Job { attempts: 2, .. })
    ));
    assert!(matches!(queue.start(), Start::GaveUp(parked) if parked.attempts == MAX_ATTEMPTS));
    assert!(queue.is_parked() && queue.job().is_none());
}

#[test]
fn the_users_request_after_a_dead_worker_gets_every_attempt() {
    let queue = OneJob::running();
    queue.start();
    queue.start();
    queue.ask(Trigger::User, Changes);
    assert!(matches!(
        queue.start(),
        Start::Recovered(Job { attempts: 0, .. })
    ));
}

#[test]
fn a_hook_during_an_attempt_is_remembered_whatever_follows() {
    for verdict in [
        Verdict::Finished,
        Verdict::Postponed { pause: None },
        retry(),
        park(),
    ] {
        let queue = OneJob::running();
        [hook(), Trigger::User, Trigger::Timer]
            .into_iter()
            .for_each(|trigger| queue.ask(trigger, Changes));
        queue.finish(verdict);
        assert!(queue.job().unwrap().git_moved_during_last_attempt);
    }
}

#[test]
fn a_hook_from_before_the_attempt_does_not_count_as_during_it() {
    let queue = OneJob::running();
    let earlier = Request::new(hook(), Changes, queue.scratch.clock.now() - SECOND);
    queue
        .scratch
        .queue()
        .enqueue(&queue.target, earlier)
        .unwrap();
    queue.finish(Verdict::Finished);
    assert!(!queue.job().unwrap().git_moved_during_last_attempt);
}

#[test]
fn a_parked_job_stays_until_a_success_or_a_retry() {
    let queue = OneJob::new();
    for is_retried in [false, true] {
        queue.ask(Trigger::Timer, Everything);
        queue.start();
        queue.finish(park());
        if is_retried {
            queue
                .scratch
                .queue()
                .retry(&queue.scratch.queue().all_parked().unwrap()[0])
                .unwrap();
            assert_eq!(queue.job().unwrap().request.extent, Everything);
        } else {
            queue.ask(hook(), Changes);
            queue.start();
            assert!(queue.is_parked());
            queue.finish(Verdict::Finished);
        }
        assert!(!queue.is_parked());
    }
}

#[test]
fn a_trigger_is_stored_under_the_name_that_was_released() {
    let names = [
        (Trigger::User, "manual"),
        (Trigger::Timer, "manual"),
        (Trigger::Search, "manual"),
        (hook(), "post-commit"),
    ];
    for (trigger, name) in names {
        let stored = json!(Request::new(
            trigger.clone(),
            Everything,
            jiff::Timestamp::UNIX_EPOCH
        ));
        assert_eq!(
            (&stored["trigger"], &stored["full"]),
            (&json!(name), &json!(true))
        );
        assert_eq!(
            serde_json::from_value::<Request>(stored).unwrap().trigger,
            trigger
        );
    }
}

/// A request is served by an attempt that began after it, covered its extent, and either succeeded
/// or was parked, where `status` shows it.
#[test]
fn no_order_of_requests_failures_and_deaths_loses_a_request() {
    for seed in seeds(60) {
        let mut random = fastrand::Rng::with_seed(seed);
        let queue = OneJob::new();
        let mut unserved: Vec<(usize, Extent)> = Vec::new();
        // When the latest attempt began, and its extent. `is_alive` is false once its worker has died.
        let (mut attempt, mut is_alive) = ((0, Changes), false);
        let serve = |unserved: &mut Vec<(usize, Extent)>, (began, covered)| {
            unserved.retain(|&(at, extent)| at > began || extent > covered)
        };
        for step in 1.. {
            // After forty random steps, workers succeed until the queue is empty.
            let is_ending = step > 40;
            match if is_ending { 9 } else { random.u8(..10) } {
                0..3 => {
                    let trigger = random
                        .choice([Trigger::User, Trigger::Timer, Trigger::Search, hook()])
                        .unwrap();
                    let extent = Extent::from(random.u8(..4) == 0);
                    queue.ask(trigger, extent);
                    unserved.push((step, extent));
                }
                3 => is_alive = false,
                4 => queue.scratch.clock.set(queue.scratch.clock.now() - PAUSE),
                _ if is_alive => {
                    let verdicts = [
                        Verdict::Finished,
                        Verdict::Postponed { pause: None },
                        retry(),
                        park(),
                    ];
                    let verdict = if is_ending {
                        Verdict::Finished
                    } else {
                        random.choice(verdicts).unwrap()
                    };
                    let (is_final, parks) = (
                        matches!(verdict, Verdict::Finished),
                        matches!(verdict, Verdict::Park { .. }),
                    );
                    queue.finish(verdict);
                    assert!(!parks || queue.is_parked(), "seed {seed}, step {step}");
                    if is_final || parks {
                        serve(&mut unserved, attempt);
                    }
                    is_alive = false;
                }
                _ => match queue.start() {
                    Start::Ready(job) | Start::Recovered(job) => {
                        (attempt, is_alive) = ((step, job.request.extent), true)
                    }
                    Start::GaveUp(_) if queue.is_parked() => serve(&mut unserved, attempt),
                    Start::GaveUp(_) => {
                        panic!("seed {seed}, step {step}: given up, but not parked")
                    }
                    Start::Gone if is_ending => break,
                    Start::Gone => {}
                },
            }
            assert!(step < 50, "seed {seed}: the queue never empties");
        }
        assert_eq!(unserved, [], "seed {seed}");
    }
}
