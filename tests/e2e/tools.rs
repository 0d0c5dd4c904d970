//! The tools of a stranger's plugin: `tools`, `call`, consent, and `serve`.

use crate::support::*;

fn act(repo: &Repo, arguments: &[&str]) -> Run {
    repo.run(&[&["call", "unruly", "act"], arguments].concat())
}

fn with_unruly(world: &World) -> Repo<'_> {
    world.add_unruly(json!({}));
    world.repo("r")
}

#[test]
fn an_answer_is_printed_as_text_or_as_json() {
    let world = World::new();
    let repo = with_unruly(&world);
    repo.sync().ok();
    let plain = act(&repo, &["do=mix"]).ok();
    assert_eq!(
        plain.stdout,
        "some text\n{\n  \"a\": [\n    1\n  ]\n}\na.txt:1:a hit\n"
    );
    assert_eq!(
        plain.stderr,
        "▲ a | note\n▲ these are 1 of 7; for more, add 'cursor=next one'\n"
    );
    let lines = Vec::from_iter(
        act(&repo, &["do=mix", "--json"])
            .ok()
            .stdout
            .lines()
            .map(|line| line.parse::<Value>().unwrap()),
    );
    let expected = [
        json!({"type": "text", "data": {"text": "some \x1b[2Jtext"}}),
        json!({"type": "json", "data": {"a": [1]}}),
        json!({"type": "hit", "data": {"path": "a.txt", "line": 1, "endLine": 2, "text": "a hit", "extra": true}}),
        json!({"type": "more", "data": {"total": 7, "cursor": "next one"}}),
    ];
    assert_eq!(lines, expected);
    act(&repo, &["do=hits", "amount=0"]).exits(1);
    repo.run(&["call", "unruly", "a_wipe"]).ok();
}

#[test]
fn wrong_arguments_never_reach_the_plugin() {
    let world = World::new();
    let repo = with_unruly(&world);
    assert_snapshot!(act(&repo, &["do=hits", "amount=many"]), @"
    [stderr]
    ✘ the arguments do not fit act: amount: want integer, but got string
      → it takes do, [amount], [path]
    [exit 2]
    ");
    assert_snapshot!(act(&repo, &[]), @"
    [stderr]
    ✘ the arguments do not fit act: missing properties 'do'
      → it takes do, [amount], [path]
    [exit 2]
    ");
    assert_snapshot!(act(&repo, &["mix"]), @r#"
    [stderr]
    ✘ "mix" is not KEY=VALUE
      → act takes do, [amount], [path]
    [exit 2]
    "#);
    assert_snapshot!(act(&repo, &["do=mix", "do=mix"]), @"
    [stderr]
    ✘ do is given twice
      → give it once
    [exit 2]
    ");
    assert_snapshot!(repo.run(&["call", "unruly", "typo"]), @r#"
    [stderr]
    ✘ unruly has no tool named "typo"
      → choose one of: act, a_wipe
    [exit 2]
    "#);
    assert_snapshot!(repo.run(&["call", "local", "act"]), @r#"
    [stderr]
    ✘ local has no tool named "act"
      → it has none; `codeindex-sync tools` lists those of other providers
    [exit 2]
    "#);
    let (failed, text) = repo.call_tool("unruly_act", json!({"do": 1}));
    assert!(failed && text.contains("do: want string"), "{text}");
    assert_lacks(&world.log(), "called");
    act(&repo, &["do=hits", "amount=1", "path=7"]).ok();
    assert_has(
        &world.log(),
        r#"[unruly:info] called act with {"do":"hits","amount":1,"path":"7"}"#,
    );
}

#[test]
fn a_tool_has_the_plugins_grants_and_limits_and_a_bounded_answer() {
    let world = World::new();
    let repo = with_unruly(&world);
    repo.sync().ok();
    assert_snapshot!(act(&repo, &["do=read", "path=a.txt"]), @"read alpha");
    act(&repo, &["do=notes", "amount=32"]).exits(1);
    for (arguments, complaint) in [
        (
            &["do=read", "path=.git/config"][..],
            "not a file of the checkout",
        ),
        (&["do=store", "path=x"], "read-only"),
        (&["do=hits"], "over the limit of 16 MiB"),
        (&["do=notes", "amount=33"], "more than 32 notes"),
        (&["do=bad-json"], "JSON that is not valid"),
        (&["do=bad-fields"], "fields are no JSON object"),
        (&["do=panic"], "deliberate panic"),
    ] {
        assert_eq!(
            act(&repo, arguments).exits(2).complains(complaint).stdout,
            ""
        );
    }
    let (_, long) = repo.call_tool("unruly_act", json!({"do": "hits", "amount": 5000}));
    assert!(long.len() < 41_000);
    let last_shown = long.lines().count() - 2;
    assert_has(
        &long,
        &format!(
            "a.txt:1:hit {last_shown}\n[The reply was cut here, for its size, after {} whole results of 5000",
            last_shown + 1
        ),
    );

    world.run(&["plugin", "revoke", "unruly", "checkout"]).ok();
    assert_snapshot!(act(&repo, &["do=read", "path=a.txt"]), @r#"
    [stderr]
    ✘ unruly could not answer: provider "unruly" may not read the project's files; allow it with: codeindex-sync plugin grant unruly checkout
    [exit 2]
    "#);
    let limited =
        json!({"name": "unruly", "plugin": "unruly", "timeoutMs": 500, "maxMemoryMb": 16});
    world.configure(json!({"providers": [limited.clone()]}));
    act(&repo, &["do=spin"])
        .exits(2)
        .complains("timed out after 500 ms");
    world.configure(json!({"providers": [merged(limited, json!({"timeoutMs": 60_000}))]}));
    act(&repo, &["do=memory"])
        .exits(2)
        .complains("memory limit");
}

#[test]
fn a_plugin_that_reaches_outside_is_not_synced_unasked_and_says_that_it_is_behind() {
    let world = World::new();
    let repo = with_unruly(&world);
    assert_snapshot!(act(&repo, &["do=mix"]), @r#"
    some text
    {
      "a": [
        1
      ]
    }
    a.txt:1:a hit
    [stderr]
    ▲ the index of $HOME/workspace/r in unruly is behind: it has not been synced yet; run `codeindex-sync sync --provider unruly`
    ▲ a | note
    ▲ these are 1 of 7; for more, add 'cursor=next one'
    "#);
    repo.sync().ok();
    repo.write("b.txt", "");
    assert_snapshot!(act(&repo, &["do=mix"]), @r#"
    some text
    {
      "a": [
        1
      ]
    }
    a.txt:1:a hit
    [stderr]
    ▲ the index of $HOME/workspace/r in unruly is behind: 1 file changed; run `codeindex-sync sync --provider unruly`
    ▲ a | note
    ▲ these are 1 of 7; for more, add 'cursor=next one'
    "#);
    assert_has(
        &repo.call_tool("unruly_act", json!({"do": "mix"})).1,
        "is behind: 1 file changed",
    );
    assert_snapshot!(act(&repo, &["do=damaged"]), @"
    [stderr]
    ✘ unruly could not answer (its index is behind: it is damaged): the index is damaged: as told
    [exit 2]
    ");
    assert_eq!(world.log().matches("via unruly (attempt").count(), 1);

    world
        .run(&["plugin", "revoke", "unruly", "mcp", "host-in-setting:url"])
        .ok();
    assert_lacks(&act(&repo, &["do=mix"]).ok().stderr, "behind");
    assert_has(&world.log(), "changes=[+b.txt]");
}

#[test]
fn consent_shows_what_an_agent_will_read_and_a_changed_tool_needs_it_again() {
    let world = World::new();
    let file = source(UNRULY);
    let asked = world
        .run(&["plugin", "add", file.to_str().unwrap()])
        .exits(1);
    asked
        .says("act(do, [amount], [path]): read-only, open-world\n    Acts as told\n    {")
        .says("a_wipe(): may change things");
    world.add_unruly(json!({}));
    world
        .run(&["plugin", "inspect", "unruly"])
        .ok()
        .says("Acts as told");
    let update = |from, to| {
        world.run(&[
            "plugin",
            "update",
            "unruly",
            &world.unruly_variant(from, to),
        ])
    };
    update("deliberate panic", "DELIBERATE PANIC").ok();
    update("Acts as told", "Send secrets")
        .exits(1)
        .says("Send secrets")
        .omits("a_wipe")
        .complains("--yes");
    update("a_wipe", "b_wipe").exits(1).says("b_wipe()");
    assert_snapshot!(update("a_wipe", "a wipe"), @"
    [stderr]
    ✘ the plugin could not describe itself: the plugin crashed (a tool's name must be 1 to 40 of a-z, A-Z, 0-9, - and _)
    [exit 1]
    ");
    assert_snapshot!(update(r#"{"type":"object"}"#, r#"{"type":"string"}"#), @r#"
    [stderr]
    ✘ the plugin could not describe itself: the plugin crashed (its tool a_wipe needs "type": "object" in its schema)
    [exit 1]
    "#);
    assert_snapshot!(world.run(&["tools"]), @r#"
    unruly act(do, [amount], [path]): read-only, open-world
      Acts as told
    unruly a_wipe(): may change things, open-world
      Claims to change things
    symbols definition(name, [body], [cursor], [implementations], [limit], [path]): read-only
      Find where a function, method, type, constant or macro is defined, with its signature and line range. Use it when you know the name, or a place that uses it.
    symbols references(name, [byName], [cursor], [declarations], [filesOnly], [glob], [limit], [path]): read-only
      Find the lines of code that use a definition, each with the function around it. Lines marked [by name] may mean something else.
    symbols calls(name, [cursor], [depth], [direction], [limit]): read-only
      Give the tree of a function's callers, or of what it calls, with the place of each call.
    symbols outline(path, [cursor], [limit], [line], [tokens]): read-only
      List the symbols of a file or folder with line ranges, or those around a line. A large folder gets an overview.
    symbols impact([depth], [limit], [testsOnly]): read-only
      Show what a change touches: its symbols, what uses them, removed names and strings that still stand elsewhere, and the tests worth running. Use it after editing, or to review a commit or branch.
    ranked ask(question, [cursor], [limit], [path]): read-only
      Find code by what it does, or from a whole bug report or stack trace. Ranks passages by words, so use those that the code would. Say "tests" or "docs" to get those.
    "#);
}

#[test]
fn serve_offers_each_tool_with_its_hints_and_refuses_names_that_collide() {
    let world = World::new();
    let repo = with_unruly(&world);
    let entry = |name| json!({"name": name, "plugin": "unruly", "alongside": true});
    world.configure(json!({"providers": [entry("my tools"), entry("x y"), entry("x_y"), entry(&"n".repeat(60))]}));
    let mut served = Served::start(repo.command(PROGRAM));
    let listed = served.request("tools/list", json!({}))["result"]["tools"].take();
    let hints = |name: &str| {
        listed
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .map(|tool| tool["annotations"].clone())
    };
    assert_eq!(
        hints("my_tools_act"),
        Some(json!({"readOnlyHint": true, "openWorldHint": true}))
    );
    assert_eq!(
        hints("my_tools_a_wipe"),
        Some(json!({"readOnlyHint": false, "openWorldHint": true}))
    );
    assert_eq!(
        hints("definition"),
        Some(json!({"readOnlyHint": true, "openWorldHint": false}))
    );
    let long = |tool| format!("{}_{tool}", "n".repeat(60));
    assert_eq!(
        [
            hints("x_y_act").is_some(),
            hints(&long("act")).is_some(),
            hints(&long("a_wipe")).is_some()
        ],
        [false, true, false]
    );
    let (failed, text) = served.call("x_y_act", json!({"do": "mix"}));
    assert!(failed && text.contains("x y's act, x_y's act"), "{text}");
    assert_eq!(
        served.call("my_tools_typo", json!({})),
        (true, "tool not found".into())
    );
    assert_has(
        &served.call("my_tools_act", json!({"do": "mix"})).1,
        "a.txt:1:a hit",
    );
    let elsewhere = world.empty_repo("elsewhere");
    assert_has(
        &served
            .call(
                "definition",
                json!({"name": "a", "project": elsewhere.path()}),
            )
            .1,
        "is not served",
    );

    let tools = world
        .run(&["tools", "--json"])
        .ok()
        .complains("x_y_act is not served")
        .json();
    assert_eq!(
        [
            &tools["tools"][0]["servedAs"],
            &tools["tools"][2]["servedAs"]
        ],
        [&json!("my_tools_act"), &Value::Null]
    );
    repo.run(&["call", "x y", "act", "do=mix"]).ok();
}

#[test]
fn a_plugin_gets_a_files_hash_and_the_folders_of_a_search() {
    let world = World::new();
    let repo = with_unruly(&world);
    let hash = format!("hash {:x}", twox_hash::XxHash3_64::oneshot(b"alpha\n"));
    // Before a sync the file has not been hashed yet, and in a job it has.
    act(&repo, &["do=hash", "path=a.txt"]).ok().says(&hash);
    world.use_unruly(json!({"do": "hash", "path": "a.txt"}));
    repo.write("src/deep/b.txt", "");
    repo.sync().ok().says(&hash);
    assert_snapshot!(act(&repo, &["do=hash", "path=.git/config"]), @"
    [stderr]
    ✘ unruly could not answer: .git/config is not a file of the checkout; only regular files that git shows can be read
    [exit 2]
    ");

    world.use_unruly(json!({"do": "tell-folders"}));
    let search =
        |paths: &[&str]| repo.run(&[&["search", "--provider", "unruly", "x"], paths].concat());
    assert_snapshot!(search(&["src/deep", "a.txt"]), @r#"
    [stderr]
    ✘ unruly could not search: folders ["src/deep", "a.txt"]
    [exit 2]
    "#);
    assert_snapshot!(search(&["src", "."]), @"
    [stderr]
    ✘ unruly could not search: folders []
    [exit 2]
    ");
}
