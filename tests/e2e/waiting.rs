//! Nothing waits for ever, and one bad job delays no other.

use rustix::process::Signal;

use crate::support::*;

/// A repository whose job is waiting, after a busy backend put it off.
fn with_waiting_job(world: &World) -> (Repo<'_>, Fake) {
    let fake = world.serve(
        json!({"update": [[{"reply": "already in progress"}], [{"reply": "done"}]]}),
        json!({}),
    );
    let repo = world.repo("r");
    repo.sync().ok().says("[busy]");
    (repo, fake)
}

#[test]
fn a_job_whose_file_names_another_target_is_set_aside() {
    let world = World::new();
    with_waiting_job(&world);
    world.edit_job(|job| job["provider"] = "fakd".into());
    world
        .run(&["drain"])
        .ok()
        .says("belongs in a file with another name");
    world
        .run(&["status"])
        .ok()
        .says("Queue: empty")
        .says("run: codeindex-sync sync --all");
    assert_snapshot!(world.run(&["sync", "--all"]), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the last attempt did not finish (via fake)
    $TIME [ok] $HOME/workspace/r — done (via fake)
    ✔ 1 indexed
    ");
    world.run(&["status"]).ok().omits("damaged");
}

#[test]
fn a_job_that_cannot_be_run_delays_no_other_and_fails_the_drain() {
    let world = World::new();
    let (_, fake) = with_waiting_job(&world);
    world
        .at(world.state())
        .shell("for lock in locks/r-*; do rm $lock; mkdir $lock; done")
        .ok();
    let other = world.repo("other");
    other.hook();
    world
        .run(&["drain"])
        .exits(1)
        .says("cannot run the job of fake")
        .says("1 indexed, 1 error");
    assert_eq!(fake.updated()[1], other.path());
    assert_eq!(world.status()["queue"].as_array().unwrap().len(), 1);
}

#[test]
fn a_config_that_is_broken_for_a_moment_stops_no_drain() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "go"}, {"reply": "done"}]]}),
        json!({}),
    );
    let (slow, other) = (world.repo("slow"), world.repo("other"));
    // A hook reads the config too, so this wake-up is made now and delivered later.
    other.hook();
    let state = world.at(world.state());
    state.shell("mv wakeups later").ok();
    slow.hook();
    let drain = world.start(&["drain"]);
    fake.wait_for("update", 1);
    // A pipe, so that we know when the drain has read the typo.
    world
        .at("")
        .shell(
            "cd .config/codeindex-sync; mv config.json good; mkfifo pipe; ln -s pipe config.json",
        )
        .ok();
    state.shell("mv later/* wakeups").ok();
    world
        .at("")
        .shell("cd .config/codeindex-sync; exec 3> pipe; mv good config.json; echo '{' >&3")
        .ok();
    fake.release("go");
    drain.finish().ok().says("2 indexed");
}

#[test]
fn a_second_drain_leaves_the_queue_to_the_first_whatever_the_config_says() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "go"}, {"reply": "done"}]]}),
        json!({}),
    );
    world.repo("r").hook();
    let first = world.start(&["drain"]);
    fake.wait_for("update", 1);
    world.write(world.config_file(), "{ broken");
    world.run(&["drain"]).ok().says("already running");
    fake.release("go");
    first
        .finish()
        .exits(1)
        .says("[ok]")
        .complains("invalid config");
}

#[test]
fn a_job_that_kills_its_workers_goes_last_and_is_parked() {
    let world = World::new();
    let (heavy, light) = (world.repo("heavy"), world.repo("light"));
    let fake = Fake::new(
        &world,
        "fake",
        json!({"update": [[{"await": "never"}], [{"reply": "done"}], [{"await": "never"}]]}),
    );
    world.configure(
        json!({"maxAttempts": 2, "providers": [fake.entry(json!({"killAfterMs": 50}))]}),
    );
    [&heavy, &light].into_iter().for_each(Repo::hook);
    for calls in [1, 3] {
        let drain = world.start(&["drain"]);
        fake.wait_for("update", calls);
        signal(drain.pid, Signal::KILL);
        drain.finish();
        wait_until("its server is gone", || world.worker().is_none());
    }
    world
        .run(&["drain"])
        .ok()
        .says("parked after 2 attempts: its worker died");
    assert_eq!(fake.updated(), [heavy.path(), light.path(), heavy.path()]);
}

#[test]
fn a_sync_after_an_interrupted_one_runs_however_few_attempts_are_allowed() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "never"}], [{"reply": "done"}]]}),
        json!({"killAfterMs": 50}),
    );
    let repo = world.repo("r");
    let sync = repo.start(&["sync"]);
    fake.wait_for("update", 1);
    signal(sync.pid, Signal::INT);
    sync.finish();
    repo.sync().ok().says("(attempt 1/1)").omits("give-up");
}

#[test]
fn the_timer_does_not_start_a_count_of_attempts_again() {
    let world = World::new();
    let (_, fake) = with_waiting_job(&world);
    fake.rescript(json!({"update": [[{"toolError": "down"}]]}));
    world.configure(json!({"maxAttempts": 3, "providers": [fake.entry(json!({}))]}));
    world.edit_job(|job| job["attempts"] = 2.into());
    world
        .run(&["sync", "--all"])
        .exits(1)
        .says("(attempt 3/3)")
        .omits("[retry]");
}

#[test]
fn failed_jobs_do_not_make_the_state_grow() {
    let world = World::new();
    world.serve(json!({"update": [[{"toolError": "down"}]]}), json!({}));
    let repo = world.repo("r");
    let size_after_a_failure = || {
        repo.sync().exits(1);
        world
            .at(world.state())
            .shell("test -s indexes/*/snapshot; cat indexes/*/* | wc -c; find . | wc -l")
            .ok()
            .stdout
    };
    assert_eq!(size_after_a_failure(), size_after_a_failure());
}

#[test]
fn what_only_the_user_can_mend_is_not_tried_again() {
    let world = World::new();
    let (repo, not_executable) = (world.repo("r"), world.write("server", ""));
    let fake = Fake::new(
        &world,
        "fake",
        json!({"typo": [[{"toolError": "Unknown tool: typo"}]]}),
    );
    let entries = [
        json!({"command": "no-such-server"}),
        json!({"command": not_executable}),
        json!({"cwd": "no-such-folder"}),
        json!({"plugin": "no-such-plugin"}),
        json!({"tools": {"update": "typo"}}),
    ];
    for entry in entries {
        world.configure(json!({"maxAttempts": 3, "providers": [fake.entry(entry)]}));
        repo.sync()
            .exits(1)
            .says("parked after 1 attempts (not retryable)");
    }
}

#[test]
fn a_backends_own_git_commands_start_no_further_job() {
    let world = World::new();
    let checking_out =
        json!([{"shell": "cd ~/workspace/r; git checkout -q main"}, {"reply": "done"}]);
    let fake = world.serve(
        json!({"update": [checking_out, checking_out, [{"reply": "done"}]]}),
        json!({}),
    );
    let repo = world.repo("r");
    repo.run(&["install-repo"]).ok();
    repo.sync().ok();
    world.wait_until_idle();
    assert_eq!(fake.seen("update").len(), 1);
}

#[test]
fn once_goes_past_a_busy_job() {
    let world = World::new();
    let busy = json!([{"reply": "already in progress"}]);
    world.serve(
        json!({"update": [busy, busy, busy, [{"reply": "done"}]]}),
        json!({}),
    );
    for name in ["first", "second"] {
        world.repo(name).sync().ok().says("[busy]");
    }
    assert_has(world.run(&["once"]).ok().tagged("ok")[0], "second");
}
