//! Our own MCP server.

use crate::support::*;

#[test]
fn search_is_fresh_bounded_and_says_when_it_cut() {
    let world = World::new();
    let repo = world.repo("r");
    let search = |arguments: Value| repo.call_tool("search", arguments);
    assert_eq!(
        search(json!({"pattern": "ALPHA", "ignoreCase": true})),
        (false, "a.txt:1:alpha".into())
    );
    repo.write("many", "needle\n".repeat(5000));
    repo.write(
        "wide",
        format!("haystack{}\n", "x".repeat(100_000)).repeat(200),
    );
    assert_eq!(
        search(json!({"pattern": "needle", "limit": 2}))
            .1
            .lines()
            .count(),
        3
    );
    for arguments in [
        json!({"pattern": "needle"}),
        json!({"pattern": "haystack", "limit": 100_000}),
    ] {
        let (_, text) = search(arguments);
        assert!(
            text.len() < 41_000 && text.ends_with("raise `limit`]"),
            "{text}"
        );
    }
    assert_eq!(
        search(json!({"pattern": "nothing"})),
        (false, "No matches".into())
    );
    assert!(search(json!({"pattern": "("})).0);
}

#[test]
fn a_failed_sync_gives_the_reason() {
    let world = World::new();
    world.serve(
        json!({"update": [[{"toolError": "disk on fire"}]]}),
        json!({"alongside": true}),
    );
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
    assert_eq!(
        client.tools,
        json!([
            "ask",
            "calls",
            "definition",
            "find",
            "history",
            "impact",
            "outline",
            "references",
            "search",
            "status",
            "sync"
        ])
    );
    assert_eq!(client.text("sync", json!({})), "local: indexed");
    assert_has(&client.text("status", json!({})), r#""state":"fresh""#);
    repo.write("b", "just saved\n");
    assert_eq!(
        client.text("search", json!({"pattern": "sav.d"})),
        "b:1:just saved"
    );
    assert_eq!(
        client.text("ask", json!({"question": "what saves it"})),
        "b:1:[line 1]\n  1: just saved"
    );
    assert_eq!(client.text("find", json!({"pattern": "b"})), "b");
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
    assert!(
        wide.starts_with("wide:1:") && wide.contains("語tangerine語") && wide.len() < 400,
        "{wide}"
    );
    assert_lacks(&wide, "\u{fffd}");
}

#[test]
fn no_ignored_file_is_read_for_an_agent_and_the_reply_says_so() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit(".gitignore", ".env\nprivate/\n");
    repo.shell("git init -q private/clone; git init -q clone; echo .token > clone/.gitignore; ln -s .env link").ok();
    for path in [
        ".env",
        "private/key",
        "private/clone/key",
        "clone/.token",
        ".git/key",
    ] {
        repo.write(path, "sesame\n");
    }
    for path in [
        ".env",
        "link",
        "private",
        "private/key",
        "private/clone",
        "clone/.token",
        ".git",
        ".git/key",
    ] {
        let (_, text) = repo.call_tool("search", json!({"pattern": "sesame", "path": path}));
        let real = if path == "link" { ".env" } else { path };
        if path == "private/clone" {
            assert_has(&text, "private/clone is not served");
        } else {
            assert_eq!(
                text,
                format!("No matches\n[{real} is ignored, and this server reads no ignored file]")
            );
        }
    }
    repo.write("clone/open", "sesame\n");
    repo.write("binary", "sesame\0");
    for path in ["", "clone", "clone/open"] {
        assert_eq!(
            repo.call_tool("search", json!({"pattern": "sesame", "path": path}))
                .1,
            "clone/open:1:sesame"
        );
    }
    assert_has(
        &repo
            .call_tool("search", json!({"pattern": "sesame", "path": "binary"}))
            .1,
        "binary file matches",
    );
}

#[test]
fn an_unknown_argument_is_refused_by_name() {
    let world = World::new();
    let repo = world.repo("r");
    for (tool, arguments) in [
        ("search", json!({"pattern": "a"})),
        ("status", json!({})),
        ("sync", json!({})),
    ] {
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
    let reply = repo.call_tool(
        "search",
        json!({"pattern": "beta", "project": linked.path()}),
    );
    assert_eq!(reply, (false, "b.txt:1:beta".into()));
}

#[test]
fn a_sync_is_marked_harmless_reports_progress_and_waits_out_no_pause() {
    let world = World::new();
    let fake = Fake::new(
        &world,
        "fake",
        json!({"update": [[{"await": "go"}, {"toolError": "store is down"}]]}),
    );
    world.configure(
        json!({"maxAttempts": 3, "providers": [fake.entry(json!({"timeoutMs": 30_000}))]}),
    );
    let mut served = Served::start(world.repo("r").command(PROGRAM));
    let tools = served.request("tools/list", json!({}))["result"]["tools"].take();
    let sync = tools
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "sync")
        .unwrap();
    assert_eq!(
        sync["annotations"],
        json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": true})
    );

    let mut message = served.request(
        "tools/call",
        json!({"name": "sync", "arguments": {}, "_meta": {"progressToken": "t"}}),
    );
    fake.release("go");
    assert_eq!(message["params"]["progressToken"], "t");
    while message["id"].is_null() {
        message = served.next_message();
    }
    assert_eq!(
        message["result"]["content"][0]["text"],
        "fake: failed: store is down"
    );
    assert_eq!(fake.updated().len(), 1);
}

#[test]
fn with_no_config_the_list_of_tools_is_short_and_the_instructions_name_each_way_to_ask() {
    let world = World::new();
    let mut served = Served::start(world.repo("r").command(PROGRAM));
    let listing = served.request("tools/list", json!({}));
    assert!(
        listing.to_string().len() <= 9000,
        "{} bytes",
        listing.to_string().len()
    );
    let names = Vec::from_iter(
        listing["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["name"]),
    );
    assert_eq!(
        names,
        [
            "ask",
            "calls",
            "definition",
            "find",
            "history",
            "impact",
            "outline",
            "references",
            "search",
            "status",
            "sync"
        ]
    );
    let instructions = served.greeting["result"]["instructions"].as_str().unwrap();
    names[..6]
        .iter()
        .for_each(|name| assert_has(instructions, name.as_str().unwrap()));
}

#[test]
fn every_list_gives_its_total_and_can_be_continued_to_its_end() {
    let world = World::new();
    let repo = world.repo("r");
    // These lines are so long that the size of a reply cuts the last two lists, and not their limit.
    let code = |number| format!("def tick(): tick({number}) # {}\n", "x".repeat(250)).repeat(30);
    (0..7).for_each(|number| repo.write(format!("clock{number}.py"), code(number)));
    let mut served = Served::start(repo.command(PROGRAM));
    for (tool, arguments, total, command) in [
        (
            "search",
            json!({"pattern": "tick", "limit": 50}),
            "of 210 results",
            "search tick",
        ),
        (
            "search",
            json!({"pattern": "tick", "filesOnly": true, "limit": 2}),
            "of 7 files",
            "search -l tick",
        ),
        (
            "find",
            json!({"pattern": "clock", "limit": 3}),
            "3 of 7",
            "find clock",
        ),
        (
            "ask",
            json!({"question": "ticks", "limit": 8}),
            "8 of 28",
            "ask -m 99 ticks",
        ),
        (
            "definition",
            json!({"name": "tick"}),
            "100 of 210",
            "def tick",
        ),
        ("outline", json!({"path": "."}), "100 of 210", "outline ."),
        (
            "references",
            json!({"name": "tick", "limit": 1000}),
            " of 210",
            "refs tick",
        ),
        (
            "search",
            json!({"pattern": "tick", "limit": 1000}),
            "of 210 results",
            "search tick",
        ),
    ] {
        assert_has(&served.call(tool, arguments.clone()).1, total);
        let whole = repo.run(&Vec::from_iter(command.split(' '))).ok().stdout;
        assert_eq!(
            served.all_pages(tool, arguments),
            Vec::from_iter(whole.lines()),
            "{command}"
        );
    }
}

#[test]
fn a_cursor_is_refused_once_the_results_before_it_have_changed() {
    let world = World::new();
    let repo = world.repo("r");
    let mut served = Served::start(repo.command(PROGRAM));
    for (tool, key, value) in [
        ("search", "pattern", "ww"),
        ("find", "pattern", "py"),
        ("ask", "question", "ww"),
        ("definition", "name", "ww"),
        ("references", "name", "ww"),
        ("outline", "path", ""),
    ] {
        repo.shell("rm -f *.py").ok();
        ["1.py", "2.py", "3.py"]
            .iter()
            .for_each(|name| repo.write(name, "def ww(): ww()\n"));
        let (_, first) = served.call(tool, json!({key: value, "limit": 1}));
        let next = json!({key: value, "cursor": first.split('"').nth(1)});
        assert!(
            with_paths_on_each_line(&served.call(tool, next.clone()).1).starts_with("2.py"),
            "{tool}"
        );
        // The total stays the same.
        repo.shell("mv 1.py 4.py").ok();
        assert_has(
            &served.call(tool, next).1,
            "the results have changed since that cursor",
        );
        assert_has(
            &served.call(tool, json!({key: value, "cursor": "2"})).1,
            "is not one that this tool gave",
        );
    }
}

#[test]
fn the_entry_for_each_client_starts_a_server_of_the_project() {
    let world = World::new();
    let (repo, program) = (
        world.repo("r"),
        world.link_program("a \"b\" \\/codeindex-sync"),
    );
    let printed = |args: &[&str]| {
        Run::of(
            repo.command(&program)
                .args(["serve", "--print-config"])
                .args(args),
        )
        .ok()
    };
    let in_json = |client, key| printed(&[client]).json()[key]["codeindex-sync"].take();
    let toml = printed(&["codex", "--wait", "30", "."])
        .complains("config.toml")
        .stdout;
    let value = |key| {
        toml.lines()
            .find_map(|line| line.strip_prefix(key))
            .unwrap()
            .parse::<Value>()
            .unwrap()
    };
    assert!(
        toml.starts_with("[mcp_servers.codeindex-sync]\n") && toml.contains("--wait=30"),
        "{toml}"
    );
    for (entry, folder) in [
        (in_json("claude-code", "mcpServers"), &repo.dir),
        (in_json("cursor", "mcpServers"), &world.home),
        (in_json("vscode", "servers"), &world.home),
        (
            json!({"command": value("command = "), "args": value("args = ")}),
            &world.home,
        ),
    ] {
        let words = entry["args"].as_array().unwrap().iter();
        let words = words.map(|word| {
            word.as_str()
                .unwrap()
                .replace("${workspaceFolder}", repo.path())
        });
        let mut served = Served::start_as_given(
            world
                .command(entry["command"].as_str().unwrap(), folder)
                .args(words),
        );
        assert_eq!(
            served.call("find", json!({"pattern": "a"})),
            (false, "a.txt".into()),
            "{entry}"
        );
    }
    assert_snapshot!(repo.run(&["serve", "--print-config", "emacs"]), @r"
    [stderr]
    error: invalid value 'emacs' for '--print-config <CLIENT>'
      [possible values: claude-code, codex, cursor, vscode, gemini, opencode]

    For more information, try '--help'.
    [exit 1]
    ");
}
