//! The MCP client's read loop, and what the `mcp` plugin makes of a 0.5 provider entry.

use crate::support::*;

fn sync_with(script: Value, entry: Value) -> Run {
    let world = World::new();
    world.serve(script, entry);
    world.repo("r").sync()
}

fn with_status() -> Value {
    json!({"tools": {"update": "update", "index": "index", "status": "status"}})
}

fn turns(replies: &[&str]) -> Value {
    replies
        .iter()
        .map(|text| json!([{"reply": text}]))
        .collect()
}

#[test]
fn update_by_default_and_index_when_full() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"repoArg": "root"}));
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(world.run(&["sync", repo.path(), "--full"]), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1, full)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    ");
    assert_eq!(fake.arguments("update"), [json!({"root": repo.path()})]);
    assert_eq!(fake.arguments("index"), [json!({"root": repo.path()})]);
    let order: Vec<_> = fake
        .events()
        .iter()
        .take(5)
        .map(|seen| seen["event"].clone())
        .collect();
    assert_eq!(
        order,
        [
            "start",
            "initialize",
            "notifications/initialized",
            "update",
            "eof"
        ]
    );
}

#[test]
fn junk_on_stdout_is_skipped() {
    let junk = [
        "null",
        "42",
        "\"text\"",
        "[1, null, {}]",
        "Starting up!",
        "{\"id\": $ID}",
        "{\"id\": 999, \"result\": {}}",
        "{broken",
    ];
    let mut turn: Vec<_> = junk.iter().map(|line| json!({"raw": line})).collect();
    turn.extend([
        json!({"bytes": [255, 254, 10]}),
        json!({"reply": "the real reply"}),
    ]);
    let run = sync_with(json!({"update": [turn]}), json!({}))
        .ok()
        .says("— the real reply");
    assert_eq!(run.log_lines().len(), 2);
}

#[test]
fn a_request_under_our_id_is_answered_and_is_no_reply() {
    let world = World::new();
    let fake = world
        .serve(json!({"update": [[{"ask": "ping"}, {"ask": "sampling/createMessage"}, {"reply": "real"}]]}), json!({}));
    assert_snapshot!(world.repo("r").sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — real (via fake)
    ");
    let answers = fake.seen("answer");
    assert_eq!(answers[0], json!({"jsonrpc": "2.0", "id": 2, "result": {}}));
    assert_eq!(answers[1]["error"]["code"], -32601);
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_reply() {
    let line = r#"{"id":"$ID","result":{"content":[{"text":"\ud83d\ude00 cut \ud83d"}]}}"#;
    assert_snapshot!(sync_with(json!({"update": [[{"raw": line}]]}), json!({})), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — 😀 cut � (via fake)
    ");
}

#[test]
fn an_endless_line_costs_bounded_memory() {
    let world = World::new();
    let lines =
        [false, true].map(|stderr| json!({"unbroken": {"stderr": stderr, "mebibytes": 200}}));
    let fake = world.serve(
        json!({"update": [[lines[0], lines[1], {"ask": "ping"}, {"await": "go"}, {"reply": "real"}]]}),
        json!({}),
    );
    let sync = world.repo("r").start(&["sync"]);
    fake.wait_for("answer", 1);
    let memory =
        Run::of(
            world
                .command("ps", &world.home)
                .args(["-o", "rss=", "-p", &sync.pid.to_string()]),
        );
    assert!(
        memory.stdout.trim().parse::<u64>().unwrap() < 190_000,
        "{} kB",
        memory.stdout
    );
    fake.release("go");
    sync.finish()
        .ok()
        .says("— real")
        .says(&format!("x… [{} more chars]", (200 << 20) - 2000));
}

#[test]
fn a_reply_over_the_limit_fails_at_once() {
    let turn = json!([{"bytes": br#"{"id":2,"result":{"x":""#}, {"unbroken": {"stderr": false, "mebibytes": 17}}]);
    sync_with(json!({"update": [turn]}), json!({}))
        .exits(1)
        .says("over the limit of 16 MiB");
}

#[test]
fn each_kind_of_failure_explains_itself() {
    let refusal = json!([[{"rpcError": {"code": -32000, "message": "no database"}}]]);
    let cases = [
        (
            json!({"initialize": refusal}),
            json!({}),
            "refused initialize: no database (error -32000)",
        ),
        (
            json!({"update": refusal}),
            json!({}),
            "rejected update: no database",
        ),
        (
            json!({"update": [[{"toolError": "first\nsecond"}]]}),
            json!({}),
            ": first | second",
        ),
        (
            json!({"update": [[{"result": null}]]}),
            json!({}),
            "not an object",
        ),
        (
            json!({"start": [[{"exit": 2}]]}),
            json!({}),
            "exited with code 2 before answering initialize",
        ),
        (
            json!({"update": [[{"shell": "kill -9 $PPID"}]]}),
            json!({}),
            "killed by signal 9 (SIGKILL)",
        ),
        (
            json!({}),
            json!({"command": "no-such-server"}),
            "cannot start no-such-server: not found → install it",
        ),
    ];
    for (script, entry, reason) in cases {
        sync_with(script, entry)
            .exits(1)
            .says("[give-up]")
            .says(reason);
    }
}

#[test]
fn busy_markers_match_whole_words_outside_the_path() {
    for action in [
        json!({"reply": "Project LOCKED by pid 81"}),
        json!({"toolError": "locked by x"}),
        json!({"rpcError": {"message": "locked by x"}}),
    ] {
        sync_with(json!({"update": [[action]]}), json!({}))
            .ok()
            .says("[busy]");
    }
    let output = sync_with(
        json!({"update": turns(&["not blocked by anything"])}),
        json!({}),
    );
    assert_snapshot!(output, @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — not blocked by anything (via fake)
    ");
    let output = sync_with(
        json!({"update": turns(&["locked by x"])}),
        json!({"busyMarkers": []}),
    );
    assert_snapshot!(output, @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — locked by x (via fake)
    ");
    sync_with(
        json!({"update": [[{"stderr": "locked by x"}, {"exit": 1}]]}),
        json!({}),
    )
    .exits(1);
    let world = World::new();
    world.serve(json!({"update": turns(&["Updated $PATH"])}), json!({}));
    assert_snapshot!(world.repo("locked by me").sync(), @"
    $TIME [start] $HOME/workspace/locked by me via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/locked by me — Updated $HOME/workspace/locked by me (via fake)
    ");
}

#[test]
fn background_work_is_polled_in_the_same_session() {
    let world = World::new();
    let statuses = turns(&[
        "$PATH: Scan in progress",
        "$PATH: actively indexing",
        "$PATH\nIndexed chunks: 310",
    ]);
    let fake = world.serve(
        json!({"update": turns(&["Going on in the background"]), "status": statuses}),
        with_status(),
    );
    assert_snapshot!(world.repo("in-progress/incomplete").sync(), @"
    $TIME [start] $HOME/workspace/in-progress/incomplete via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/in-progress/incomplete — Indexed chunks: 310 (via fake)
    ");
    assert_eq!(
        (fake.seen("start").len(), fake.seen("status").len()),
        (1, 3)
    );
}

#[test]
fn background_work_that_does_not_finish_well_is_a_failure() {
    let cases = [
        (turns(&["Indexed chunks: 5"]), "was never seen to start"),
        (
            turns(&["in progress", "Project is not indexed"]),
            "left no index",
        ),
        (
            turns(&["in progress", "Chunks: 9 (incomplete)"]),
            "the index is incomplete",
        ),
        (json!([[{"toolError": "store is down"}]]), "store is down"),
    ];
    for (statuses, reason) in cases {
        sync_with(
            json!({"update": turns(&["in the background"]), "status": statuses}),
            with_status(),
        )
        .exits(1)
        .says(reason);
    }
    assert_snapshot!(sync_with(json!({"update": turns(&["in the background"])}), json!({})), @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts (not retryable): the server only started the work (in the background); add tools.status, or a step with "until", to wait for it (via fake)
    [exit 1]
    "#);
}

#[test]
fn a_passing_status_error_is_waited_out() {
    let statuses = json!([[{"toolError": "warming up"}], [{"reply": "in progress"}], [{"reply": "Chunks: 4"}]]);
    let entry = merged(with_status(), json!({"pollIntervalMs": 2000}));
    let output = sync_with(
        json!({"update": turns(&["in the background"]), "status": statuses}),
        entry,
    );
    assert_snapshot!(output, @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — Chunks: 4 (via fake)
    ");
}

#[test]
fn a_reply_of_any_depth_is_read_and_an_unreadable_one_fails_at_once() {
    let reply = |result: &str| json!({"update": [[{"raw": format!(r#"{{"jsonrpc": "2.0", "id": $ID, "result": {result}}}"#)}]]});
    let tree = format!("{}{}", r#"{"a\"]": ["#.repeat(5000), "]}".repeat(5000));
    let deep = format!(
        r#"{{"structuredContent": {{"tree": {tree}, "success": false, "error": "no root"}}}}"#
    );
    let patient = || json!({"timeoutMs": 20_000});
    assert_snapshot!(sync_with(reply(&deep), patient()), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: no root (via fake)
    [exit 1]
    ");
    assert_snapshot!(sync_with(reply(r#"{"score": NaN}"#), patient()), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: the server's reply is not valid JSON: expected value at line 1 column 49 (via fake)
    [exit 1]
    ");
}

#[test]
fn an_error_without_an_id_is_for_the_request_only_if_no_notification_explains_it() {
    let error = |code: i32| json!([[{"rpcError": {"code": code, "message": "what is that"}}]]);
    let output = sync_with(
        json!({"notifications/initialized": error(-32601)}),
        json!({}),
    );
    assert_snapshot!(output, @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [fake:warn] the server answered a notification with an error: {"code":-32601,"message":"what is that"}
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    "#);
    let unparsed =
        json!({"id": null, "error": {"code": -32700, "message": "cannot parse"}}).to_string();
    assert_snapshot!(sync_with(json!({"update": [[{"raw": unparsed}]]}), json!({})), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: the server rejected update: cannot parse (error -32700) (via fake)
    [exit 1]
    ");
}

#[test]
fn text_in_a_resource_is_part_of_the_reply() {
    let content = json!([
        {"type": "resource", "resource": {"uri": "file:///a", "text": "embedded"}},
        {"type": "resource_link", "uri": "file:///b", "name": "b"},
    ]);
    let world = World::new();
    world.serve(
        json!({"search": [[{"result": {"content": content}}]]}),
        json!({"tools": {"update": "update", "search": "search"}}),
    );
    assert_eq!(
        world
            .repo("r")
            .search(&["--provider", "fake", "word"])
            .ok()
            .stdout,
        "embedded\nfile:///b\n"
    );
}

#[test]
fn a_reply_that_says_it_succeeded_is_busy_only_if_it_says_that_too() {
    let cases = [
        (
            json!({"success": true, "summary": "versions locked by Cargo.lock", "notes": ["another indexer's format"]}),
            "[ok]",
        ),
        (
            json!({"success": true, "message": "Indexing already in progress"}),
            "[busy]",
        ),
        (json!({"notes": ["locked by pid 81"]}), "[busy]"),
    ];
    for (reply, tag) in cases {
        sync_with(json!({"update": turns(&[&reply.to_string()])}), json!({}))
            .ok()
            .says(tag);
    }
}

#[test]
fn a_listing_that_cannot_be_read_is_not_an_empty_one() {
    let world = World::new();
    let replies = turns(&[
        "No projects are indexed yet",
        "Known projects:",
        "[]",
        r#"{"workspaces": [{"dir": "/srv/shop"}]}"#,
    ]);
    world.serve(
        json!({"list": replies}),
        json!({"tools": {"update": "update", "list": "list"}}),
    );
    for _ in 0..3 {
        world
            .run(&["list", "--all"])
            .ok()
            .says("No project is listed");
    }
    assert_snapshot!(world.run(&["list", "--all"]), @r#"
    [stderr]
    ✘ fake could not list its projects: the reply of tools.list is no list of projects: {"workspaces": [{"dir": "/srv/shop"}]}
    [exit 1]
    "#);
}

#[test]
fn a_crash_report_has_the_end_of_however_long_a_line() {
    let last_words = json!([[{"shell": "head -c 1000000 /dev/zero | tr '\\0' z; printf the-last-gasp"}, {"exit": 3}]]);
    sync_with(json!({"update": last_words}), json!({}))
        .exits(1)
        .says("zzzthe-last-gasp");
}
