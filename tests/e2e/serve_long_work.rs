//! What `serve` does when work takes longer than a client waits.

use crate::support::*;

/// A plugin that reaches nothing outside, so that a question runs its job. That job stays at one part in `parts`.
fn with_stalling_plugin(world: &World, parts: u64) -> Repo<'_> {
    world.add_unruly(json!({"do": "stall", "amount": parts}));
    world
        .run(&["plugin", "revoke", "unruly", "mcp", "host-in-setting:url"])
        .ok();
    world.repo("r")
}

fn in_its_data_folder(world: &World, script: &str) {
    world
        .at(world.state())
        .shell(&format!("cd indexes/*.unruly*/data; {script}"))
        .ok();
}

fn serve(repo: &Repo, wait: &str) -> Served {
    Served::start_as_given(repo.command(PROGRAM).args(["serve", "--wait", wait]))
}

fn question(served: &mut Served) -> String {
    let (failed, text) = served.call("unruly_act", json!({"do": "hits", "amount": 1}));
    assert!(!failed, "{text}");
    text
}

/// The server then sends a message every few seconds, so that no wait for one hangs.
fn begin_call(served: &Served, tool: &str, arguments: Value) {
    let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "t"}});
    served.send(json!({"id": "long", "method": "tools/call", "params": params}));
}

fn cancel(served: &Served) {
    served.send(json!({"method": "notifications/cancelled", "params": {"requestId": "long"}}));
}

#[test]
fn a_first_question_says_how_far_indexing_has_come_and_the_job_goes_on() {
    let world = World::new();
    let repo = with_stalling_plugin(&world, 4);
    let mut served = serve(&repo, "0");
    assert_has(
        &question(&mut served),
        "No answer yet: unruly is still indexing",
    );
    wait_until("the share is known", || {
        question(&mut served).contains("its job is 25% done")
    });
    let mut second = serve(&repo, "0");
    assert_has(&question(&mut second), "25% done");
    assert_has(&question(&mut served), "Meanwhile `search` and `find` work");
    assert_eq!(served.call("find", json!({"pattern": "a"})).1, "a.txt");
    assert_eq!(world.status()["projects"][0]["percent"], 25);
    world.run(&["status"]).ok().says("25% done");

    in_its_data_folder(&world, "touch go");
    world.wait_until_idle();
    assert_eq!(question(&mut served), "a.txt:1:hit 0");
    // Only the second server has had a job of its own waiting, however often the first was asked.
    assert_eq!(
        ["[start]", "[unchanged]"].map(|tag| world.log().matches(tag).count()),
        [1, 1]
    );
}

#[test]
fn a_question_does_not_wait_for_a_job_that_plainly_will_not_end_in_time() {
    let world = World::new();
    let mut served = serve(&with_stalling_plugin(&world, 1_000_000), "1000");
    begin_call(&served, "unruly_act", json!({"do": "mix"}));
    wait_until("the reply comes", || {
        served.next_message()["result"]
            .to_string()
            .contains("its job is 0% done after ")
    });
}

#[test]
fn during_a_long_update_the_old_index_gives_no_answer_and_a_failure_is_told() {
    let world = World::new();
    let repo = with_stalling_plugin(&world, 4);
    for (action, status) in [("list", 0), ("fail", 1)] {
        world.use_unruly(json!({"do": action}));
        repo.write("b.txt", action);
        repo.run(&["sync", "--provider", "unruly"]).exits(status);
    }
    world.use_unruly(json!({"do": "stall", "amount": 4}));
    let reply = question(&mut serve(&repo, "0"));
    assert!(
        reply.starts_with("No answer yet") && reply.contains("told to fail)"),
        "{reply}"
    );
}

#[test]
fn a_search_reads_the_files_rather_than_wait_for_its_first_index() {
    let world = World::new();
    let repo = with_stalling_plugin(&world, 4);
    world.use_unruly(json!({"do": "stall", "amount": 4, "path": "nothing"}));
    let reply = serve(&repo, "0").call("search", json!({"pattern": "alpha", "provider": "unruly"}));
    assert_eq!(reply, (false, "a.txt:1:alpha".into()));
}

#[test]
fn a_cancelled_question_stops_its_job_at_no_cost_of_an_attempt() {
    let world = World::new();
    let repo = with_stalling_plugin(&world, 2);
    let mut served = serve(&repo, "1000");
    begin_call(&served, "unruly_act", json!({"do": "mix"}));
    wait_until("progress is reported", || {
        served.next_message()["params"]["message"]
            .to_string()
            .contains("unruly: 50% done")
    });
    cancel(&served);
    wait_until("the job stops", || world.states() == ["unruly stale"]);
    assert_has(&world.log(), "[cancel]");
    assert_eq!(world.status()["parked"], json!([]));
    in_its_data_folder(&world, "touch go");
    world.run(&["drain"]).ok().says("(attempt 1/1)");
    assert_eq!(world.states(), ["unruly fresh"]);
}

#[test]
fn a_cancelled_sync_stops_the_backend() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "go"}]]}),
        json!({"killAfterMs": 100}),
    );
    let served = Served::start(world.repo("r").command(PROGRAM));
    begin_call(&served, "sync", json!({}));
    fake.wait_for("update", 1);
    cancel(&served);
    wait_until("the job stops", || world.log().contains("[cancel]"));
    assert!(!fake.pids().into_iter().any(is_alive));
}

#[test]
fn a_sync_waits_no_longer_than_a_question_and_its_job_goes_on() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "go"}, {"reply": "done"}]]}),
        json!({}),
    );
    let mut served = serve(&world.repo("r"), "1");
    let (failed, text) = served.call("sync", json!({}));
    assert!(!failed && text.starts_with("Not finished yet"), "{text}");
    fake.release("go");
    wait_until("the job ends", || world.states() == ["fake fresh"]);
}
