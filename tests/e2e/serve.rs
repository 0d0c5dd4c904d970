//! Our own MCP server.

use crate::support::*;

#[test]
fn search_is_fresh_bounded_and_says_when_it_cut() {
    let world = World::new();
    let repo = world.repo("r");
    let search = |arguments: Value| repo.call_tool("search", arguments);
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
        let (failed, text) = repo.call_tool(tool, arguments.clone());
        assert!(failed && text.contains("is not served"), "{text}");
    }
    assert_eq!(world.status()["projects"], json!([]));
    other.sync().ok();
    attempts.into_iter().for_each(|(tool, arguments)| assert!(!repo.call_tool(tool, arguments).0));
}

#[test]
fn a_failed_sync_gives_the_reason() {
    let world = World::new();
    world.serve(json!({"update": [[{"toolError": "disk on fire"}]]}), json!({"alongside": true}));
    assert_eq!(
        world.repo("r").call_tool("sync", json!({})),
        (true, "local: indexed | fake: failed: disk on fire".into())
    );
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

#[test]
fn a_cut_reply_gives_the_total_and_a_long_line_shows_its_match() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("many", "needle\n".repeat(150));
    repo.write("one", "needle\n");
    repo.write("wide", format!("{0}tangerine{0}\n", "語".repeat(5000)));
    let search = |arguments: Value| repo.call_tool("search", arguments).1;
    assert_has(
        &search(json!({"pattern": "needle"})),
        "many:100:needle\n[The results were cut here, of 151 results in 2 files;",
    );
    assert_has(
        &search(json!({"pattern": "needle", "filesOnly": true, "limit": 1})),
        "many\n[The results were cut here, of 2 files;",
    );
    let wide = search(json!({"pattern": "tangerine"}));
    assert!(wide.starts_with("wide:1:") && wide.contains("語tangerine語") && wide.len() < 400, "{wide}");
    assert_lacks(&wide, "\u{fffd}");
}

#[test]
fn no_ignored_file_is_read_for_an_agent_and_the_reply_says_so() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit(".gitignore", ".env\nprivate/\n");
    repo.shell("git init -q private/clone; git init -q clone; echo .token > clone/.gitignore; ln -s .env link").ok();
    for path in [".env", "private/key", "private/clone/key", "clone/.token", ".git/key"] {
        repo.write(path, "sesame\n");
    }
    for path in [".env", "link", "private", "private/key", "private/clone", "clone/.token", ".git", ".git/key"] {
        let (_, text) = repo.call_tool("search", json!({"pattern": "sesame", "path": path}));
        assert_eq!(text, format!("No matches\n[{path} is ignored, and this server reads no ignored file]"));
    }
    repo.write("clone/open", "sesame\n");
    repo.write("binary", "sesame\0");
    for path in ["", "clone", "clone/open"] {
        assert_eq!(repo.call_tool("search", json!({"pattern": "sesame", "path": path})).1, "clone/open:1:sesame");
    }
    assert_has(&repo.call_tool("search", json!({"pattern": "sesame", "path": "binary"})).1, "binary file matches");
}

#[test]
fn an_unknown_argument_is_refused_by_name() {
    let world = World::new();
    let repo = world.repo("r");
    for (tool, arguments) in [("search", json!({"pattern": "a"})), ("status", json!({})), ("sync", json!({}))] {
        let (failed, text) = repo.call_tool(tool, merged(arguments, json!({"ignore_case": true})));
        assert!(failed && text.contains("ignore_case"), "{text}");
    }
}

#[test]
fn any_worktree_of_its_repository_is_served() {
    let world = World::new();
    let repo = world.repo("r");
    let linked = repo.worktree("workspace/r/.claude/worktrees/w");
    linked.write("b.txt", "beta\n");
    let reply = repo.call_tool("search", json!({"pattern": "beta", "project": linked.path()}));
    assert_eq!(reply, (false, "b.txt:1:beta".into()));
}

#[test]
fn a_sync_is_marked_harmless_reports_progress_and_waits_out_no_pause() {
    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({"update": [[{"await": "go"}, {"toolError": "store is down"}]]}));
    world.configure(json!({"maxAttempts": 3, "providers": [fake.entry(json!({"timeoutMs": 30_000}))]}));
    let mut served = Served::start(world.repo("r").command(PROGRAM));
    let tools = served.request("tools/list", json!({}))["result"]["tools"].take();
    let sync = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "sync").unwrap();
    assert_eq!(sync["annotations"], json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": true}));

    let mut message =
        served.request("tools/call", json!({"name": "sync", "arguments": {}, "_meta": {"progressToken": "t"}}));
    fake.release("go");
    assert_eq!(message["params"]["progressToken"], "t");
    while message["id"].is_null() {
        message = served.next_message();
    }
    assert_eq!(message["result"]["content"][0]["text"], "fake: failed: store is down");
    assert_eq!(fake.updated().len(), 1);
}
