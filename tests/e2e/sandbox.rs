//! What a plugin can and cannot do, tried by a guest that misbehaves on request.

use crate::support::*;

/// Syncs with the unruly guest, beside a provider that must finish whatever the guest does.
fn attempt_in(world: &World, repo: &Repo, settings: Value, entry: Value) -> Run {
    let bystander = Fake::new(world, "bystander", json!({}));
    let unruly = Fake::new(world, "unruly", json!({}))
        .entry(json!({"plugin": "unruly", "alongside": true, "settings": settings}));
    world.configure(json!({"providers": [bystander.entry(json!({})), merged(unruly, entry)]}));
    repo.git(&["commit", "-q", "--allow-empty", "-m", "again"]);
    repo.sync().says(&format!("[ok] {} — Updated: 1", repo.path()))
}

fn attempt(settings: Value, entry: Value) -> Run {
    let world = World::new();
    world.add_unruly(json!({}));
    attempt_in(&world, &world.repo("r"), settings, entry)
}

#[test]
fn a_plugins_log_and_output_are_tagged() {
    let run = attempt(json!({"do": "log"}), json!({})).ok();
    let expected =
        ["debug] d", "info] two | lines", "warn] w", "error] e", "info] to stdout", "stderr] to stderr, unfinished"];
    assert_eq!(run.tagged("unruly:"), expected.map(|line| format!("[unruly:{line}")));
}

#[test]
fn a_trap_fails_only_its_job() {
    attempt(json!({"do": "panic"}), json!({}))
        .exits(1)
        .says("the plugin crashed")
        .says("deliberate panic")
        .says("backtrace: ");
    attempt(json!({"do": "exit"}), json!({})).exits(1).says("the plugin crashed");
    attempt(json!({"do": "stack"}), json!({})).exits(1).says("ran out of stack");
    attempt(json!({"do": "stack", "amount": 1000}), json!({})).ok();
}

#[test]
fn the_deadline_stops_spinning_sleeping_and_flooding() {
    for action in ["spin", "sleep", "flood", "repeat-acknowledgement"] {
        attempt(json!({"do": action}), json!({"timeoutMs": 300})).exits(1).says("timed out after 300 ms");
    }
    attempt(json!({"do": "sleep", "amount": 300}), json!({"timeoutMs": 60_000})).ok();
}

#[test]
fn each_limit_stops_what_exceeds_it_and_nothing_within() {
    let limits = json!({"maxMemoryMb": 32, "maxDataMb": 2});
    let cases = [
        ("memory", 28, 32, "memory limit of 32 MiB"),
        ("handles", 2040, 2048, "limit of 2048 open handles"),
        ("readers", 4, 5, "more than 4 readers"),
        ("disk", 32, 33, "size limit of 2 MiB"),
        ("disk", 1, u64::MAX, "size limit of 2 MiB"),
        ("sessions-at-once", 1, 2, "too many MCP sessions"),
        ("sessions-in-turn", 8, 9, "too many MCP sessions"),
    ];
    for (action, within, beyond, reason) in cases {
        attempt(json!({"do": action, "amount": within}), limits.clone()).ok();
        attempt(json!({"do": action, "amount": beyond}), limits.clone()).exits(1).says("(not retryable)").says(reason);
    }
}
