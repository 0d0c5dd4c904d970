//! Sessions that `serve` keeps between questions.

use rustix::process::Signal;

use crate::support::*;

/// A synced repository, whose server has answered one job and is gone.
fn warm_backend(world: &World, script: Value, keep_warm_ms: u32) -> (Repo<'_>, Fake) {
    let tools = json!({"update": "update", "search": "search"});
    let fake = world.serve(
        script,
        json!({"keepWarmMs": keep_warm_ms, "tools": tools, "expose": ["write"]}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    (repo, fake)
}

fn ask(served: &mut Served) -> (bool, String) {
    served.call("search", json!({"pattern": "x", "provider": "fake"}))
}

fn living(fake: &Fake) -> usize {
    fake.pids().into_iter().filter(|pid| is_alive(*pid)).count()
}

#[test]
fn one_server_answers_every_question_and_goes_with_serve() {
    let world = World::new();
    let turns = json!([[{"reply": "first"}, {"raw": r#"{"id": $ID, "result": {}}"#}], [{"reply": "second"}]]);
    let (repo, fake) = warm_backend(&world, json!({"search": turns}), 600_000);
    let mut served = Served::start(repo.command(PROGRAM));
    assert_eq!(
        [ask(&mut served).1, ask(&mut served).1],
        ["first", "second"]
    );
    assert_eq!((fake.pids().len(), living(&fake)), (2, 1));
    drop(served);
    assert_eq!(living(&fake), 0);
    repo.search(&["--provider", "fake", "x"]).ok();
    assert_eq!(living(&fake), 0);
}

#[test]
fn a_server_goes_when_its_time_is_up_or_its_entry_changes() {
    let world = World::new();
    let (repo, fake) = warm_backend(&world, json!({}), 50);
    let mut served = Served::start(repo.command(PROGRAM));
    ask(&mut served);
    wait_until("the server has gone", || living(&fake) == 0);
    for value in ["1", "2"] {
        let entry = json!({"keepWarmMs": 600_000, "env": {"API_KEY": value}, "tools": {"update": "update", "search": "search"}});
        world.configure(json!({"providers": [fake.entry(entry)]}));
        ask(&mut served);
    }
    assert_eq!((fake.pids().len(), living(&fake)), (4, 1));
}

#[test]
fn no_server_outlives_a_serve_that_is_killed() {
    let world = World::new();
    let (repo, fake) = warm_backend(
        &world,
        json!({"search": [["stubborn", {"reply": "found"}]]}),
        600_000,
    );
    let mut served = Served::start(repo.command(PROGRAM));
    ask(&mut served);
    assert_eq!(living(&fake), 2);
    served.kill();
    wait_until("the server and its child have gone", || living(&fake) == 0);
}

#[test]
fn a_job_gets_the_backend_even_while_serve_is_suspended() {
    let world = World::new();
    let alone = "for pid in $(cat pids); do [ $pid = $PPID ] || ! kill -0 $pid || exit 1; done";
    let script = json!({"start": [[{"shell": "echo $PPID >> pids"}]], "update": [[{"shell": alone}, {"reply": "Updated: 1"}]]});
    let (repo, fake) = warm_backend(&world, script, 600_000);
    let mut served = Served::start(repo.command(PROGRAM));
    let pid = served.process.id().into();
    for (file, first) in [("b", Signal::CONT), ("c", Signal::STOP)] {
        assert!(!ask(&mut served).0);
        signal(pid, first);
        repo.commit(file, "");
        let run = repo.sync();
        signal(pid, Signal::CONT);
        run.ok();
    }
    assert_eq!(ask(&mut served), (false, "Updated: 1".into()));
    assert_eq!((fake.pids().len(), living(&fake)), (6, 1));
}

#[test]
fn a_question_that_a_job_cuts_short_starts_no_rival_to_it() {
    let world = World::new();
    let update = json!([[{"reply": "Updated: 1"}], [{"await": "go"}, {"reply": "Updated: 1"}]]);
    let (repo, fake) = warm_backend(
        &world,
        json!({"search": [[{"await": "never"}], [{"reply": "x"}]], "update": update}),
        600_000,
    );
    repo.commit("b", "");
    let mut served = Served::start(repo.command(PROGRAM));
    served.send(json!({"id": 7, "method": "tools/call", "params": {"name": "search", "arguments": {"pattern": "x", "provider": "fake"}}}));
    fake.wait_for("search", 1);
    let job = repo.start(&["sync"]);
    let reply = served.next_message().to_string();
    fake.release("go");
    job.finish().ok();
    assert_has(&reply, "was stopped for a job");
}

#[test]
fn a_server_that_started_during_a_job_is_not_kept() {
    let world = World::new();
    let turns = json!([[{"reply": "Updated: 1"}], [{"await": "go"}, {"reply": "Updated: 1"}]]);
    let (repo, fake) = warm_backend(&world, json!({"update": turns}), 600_000);
    repo.commit("b", "");
    let job = repo.start(&["sync"]);
    fake.wait_for("update", 2);
    let (mut served, before) = (Served::start(repo.command(PROGRAM)), fake.pids().len());
    assert_has(&ask(&mut served).1, "is behind");
    let (started, left) = (fake.pids().len() - before, living(&fake));
    fake.release("go");
    job.finish().ok();
    assert_eq!((started, left), (1, 1));
}

#[test]
fn a_dead_server_is_started_again_once_unless_the_call_may_have_changed_something() {
    let world = World::new();
    let (found, dies) = (
        json!([{"reply": "found"}]),
        json!([{"stderr": "out of memory"}, {"exit": 3}]),
    );
    let listing = json!([[{"result": {"tools": [{"name": "write"}]}}]]);
    let script = json!({"search": [found, found, dies, found, dies], "write": [dies], "tools/list": listing});
    let (repo, fake) = warm_backend(&world, script, 600_000);
    let mut served = Served::start(repo.command(PROGRAM));
    ask(&mut served);
    signal(fake.pids()[1] as i64, Signal::KILL);
    assert_eq!(
        [ask(&mut served), ask(&mut served)],
        [(false, "found".into()), (false, "found".into())]
    );
    assert_has(&ask(&mut served).1, "out of memory");
    assert!(served.call("fake_write", json!({})).0);
    assert_eq!(
        (fake.seen("search").len(), fake.seen("write").len()),
        (6, 1)
    );
}

#[test]
fn a_late_reply_cannot_reach_the_next_question() {
    let world = World::new();
    let late = json!([{"await": "go"}, {"raw": r#"{"error": {"code": 1, "message": "late"}}"#}]);
    let (repo, fake) = warm_backend(
        &world,
        json!({"search": [late, [{"reply": "second"}]]}),
        600_000,
    );
    let mut served = Served::start(repo.command(PROGRAM));
    let call = json!({"name": "search", "arguments": {"pattern": "x", "provider": "fake"}});
    served.send(json!({"id": 7, "method": "tools/call", "params": call}));
    fake.wait_for("search", 1);
    served.send(json!({"method": "notifications/cancelled", "params": {"requestId": 7}}));
    wait_until("the server that owes a reply has gone", || {
        living(&fake) == 0
    });
    fake.release("go");
    assert_eq!(ask(&mut served), (false, "second".into()));
}

#[test]
fn an_http_session_is_kept_until_a_job_has_run() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    remote.configure(&world, json!({"name": "fake", "keepWarmMs": 600_000}));
    let repo = world.repo("r");
    repo.sync().ok();
    let mut served = Served::start(repo.command(PROGRAM));
    ask(&mut served);
    ask(&mut served);
    repo.commit("b", "");
    repo.sync().ok();
    ask(&mut served);
    drop(served);
    let sessions = remote
        .seen("search")
        .into_iter()
        .map(|call| call.headers["mcp-session-id"].clone());
    assert_eq!(
        Vec::from_iter(sessions),
        ["session-1", "session-1", "session-3"]
    );
    assert_eq!(remote.seen("DELETE").len(), 4);
}
