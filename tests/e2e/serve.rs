//! Our own MCP server.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::*;

/// One call in a session of its own. Returns whether it failed, and its text.
fn call(dir: &Repo, tool: &str, arguments: Value) -> (bool, String) {
    let mut server = dir.command(PROGRAM).arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let messages = [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ];
    messages.into_iter().for_each(|message| {
        writeln!(server.stdin.as_ref().unwrap(), "{}", merged(message, json!({"jsonrpc": "2.0"}))).unwrap()
    });
    let reply: Value = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap().parse().unwrap();
    assert!(server.wait().unwrap().success());
    (reply["result"]["isError"] == true, reply["result"]["content"][0]["text"].as_str().unwrap().into())
}

#[test]
fn search_is_fresh_bounded_and_says_when_it_cut() {
    let world = World::new();
    let repo = world.repo("r");
    let search = |arguments: Value| call(&repo, "search", arguments);
    assert_eq!(search(json!({"pattern": "ALPHA", "ignoreCase": true})), (false, "a.txt:1:alpha".into()));
    repo.write("many", "needle\n".repeat(5000));
    repo.write("wide", format!("haystack{}\n", "x".repeat(100_000)).repeat(200));
    assert_eq!(search(json!({"pattern": "needle", "limit": 2})).1.lines().count(), 3);
    for arguments in [json!({"pattern": "needle"}), json!({"pattern": "haystack", "limit": 100_000})] {
        let (_, text) = search(arguments);
        assert!(text.len() < 41_000 && text.ends_with("raise `limit`]"), "{text}");
    }
    assert_eq!(search(json!({"pattern": "nothing"})), (false, "No matches".into()));
    assert!(search(json!({"pattern": "("})).0);
}

#[test]
fn only_this_project_and_indexed_ones_are_served() {
    let world = World::new();
    let (repo, other) = (world.repo("r"), world.repo("other"));
    let attempts = [
        ("search", json!({"pattern": "alpha", "project": other.path()})),
        ("search", json!({"pattern": "alpha", "path": "../other"})),
        ("sync", json!({"project": other.path()})),
        ("status", json!({"project": other.path()})),
    ];
    for (tool, arguments) in &attempts {
        let (failed, text) = call(&repo, tool, arguments.clone());
        assert!(failed && text.contains("is not served"), "{text}");
    }
    assert_eq!(world.status()["projects"], json!([]));
    other.sync().ok();
    attempts.into_iter().for_each(|(tool, arguments)| assert!(!call(&repo, tool, arguments).0));
}

#[test]
fn a_failed_sync_gives_the_reason() {
    let world = World::new();
    world.serve(json!({"update": [[{"toolError": "disk on fire"}]]}), json!({"alongside": true}));
    assert_eq!(call(&world.repo("r"), "sync", json!({})), (true, "local: indexed | fake: failed: disk on fire".into()));
}

#[test]
#[ignore = "needs mcp-1"]
fn the_official_client_lists_and_calls_the_tools() {
    let world = World::new();
    let repo = world.repo("r");
    let mut client = Client::start(&repo, &json!({"command": PROGRAM, "args": ["serve"]}));
    assert_eq!(client.tools, json!(["search", "status", "sync"]));
    assert_eq!(client.text("sync", json!({})), "local: indexed");
    assert_has(&client.text("status", json!({})), r#""state":"fresh""#);
    repo.write("b", "just saved\n");
    assert_eq!(client.text("search", json!({"pattern": "sav.d"})), "b:1:just saved");
}
