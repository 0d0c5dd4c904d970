//! A backend's own tools, and hits from any JSON.

use crate::support::*;

fn declared() -> Value {
    let text = json!({"type": "string"});
    let properties = json!({"projectPath": text, "name": text, "depth": {"type": "integer"}, "out": text, "commit": text});
    json!({
        "name": "graph.callers", "title": "Callers", "description": "Who calls it.\n\nMore.",
        "inputSchema": {"type": "object", "properties": properties, "required": ["projectPath", "name"]},
        "outputSchema": {"type": "object", "properties": {"callers": {"type": "array"}}, "additionalProperties": false},
        "annotations": {"readOnlyHint": true, "idempotentHint": true, "openWorldHint": false},
    })
}

fn script() -> Value {
    let result = json!({"content": [{"type": "text", "text": "main"}], "structuredContent": {"callers": ["main"]}});
    json!({"tools/list": [[{"result": {"tools": [declared(), {"name": "drop"}]}}]], "graph.callers": [[{"result": result}]]})
}

fn exposing(world: &World, rules: Value) -> Fake {
    world.serve(
        script(),
        json!({"expose": [merged(json!({"tool": "graph.callers"}), rules)]}),
    )
}

#[test]
fn withheld_arguments_leave_the_schema_and_are_refused() {
    let world = World::new();
    let fake = exposing(
        &world,
        json!({"arguments": {"depth": 2, "commit": "at ${head}"}, "hide": ["out"]}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    repo.run(&["tools"])
        .ok()
        .says("fake graph.callers(name): read-only\n  Who calls it.\n")
        .omits("drop");
    assert_eq!(
        repo.run(&["call", "fake", "graph.callers", "name=${head}"])
            .ok()
            .says("callers")
            .stdout[..5],
        *"main\n"
    );
    assert_snapshot!(repo.run(&["call", "--json", "fake", "graph.callers", "name=a"]), @r#"
    {"type":"text","data":{"text":"main"}}
    {"type":"json","data":{"callers":["main"]}}
    "#);
    let commit = format!("at {}", repo.git(&["rev-parse", "HEAD"]));
    let sent = json!({"name": "${head}", "depth": 2, "commit": commit, "projectPath": repo.path()});
    assert_eq!(fake.arguments("graph.callers")[0], sent);
    for argument in ["projectPath=/", "depth=9", "out=/x", "ProjectPath=/"] {
        repo.run(&["call", "fake", "graph.callers", "name=a", argument])
            .exits(2)
            .complains("refuses the argument");
    }
    assert_snapshot!(repo.run(&["call", "fake", "drop"]), @r#"
    [stderr]
    ✘ fake has no tool named "drop"
      → choose one of: graph.callers
    [exit 2]
    "#);
    assert_eq!(
        (fake.seen("graph.callers").len(), fake.seen("drop").len()),
        (2, 0)
    );
}

#[test]
fn serve_passes_on_schemas_and_annotations_and_says_when_the_index_is_behind() {
    let world = World::new();
    let fake = exposing(&world, json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    let mut served = Served::start(repo.command(PROGRAM));
    let list = served.request("tools/list", json!({}))["result"]["tools"].take();
    let tool = list
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "fake_graph_callers")
        .unwrap();
    for key in ["title", "description", "annotations"] {
        assert_eq!(tool[key], declared()[key]);
    }
    assert_eq!(tool["inputSchema"]["required"], json!(["name"]));
    assert_eq!(
        tool["outputSchema"]["properties"]["indexWarnings"]["type"],
        "array"
    );

    let call = json!({"name": "fake_graph_callers", "arguments": {"name": "a"}});
    assert_eq!(
        served.request("tools/call", call.clone())["result"]["structuredContent"],
        json!({"callers": ["main"]})
    );
    repo.write("b", "");
    let result = served.request("tools/call", call)["result"].take();
    for place in ["/content/0/text", "/structuredContent/indexWarnings/0"] {
        assert_has(
            result.pointer(place).unwrap().as_str().unwrap(),
            "is behind: 1 file changed",
        );
    }
    assert!(
        served
            .call(
                "fake_graph_callers",
                json!({"name": "a", "projectPath": "/"})
            )
            .0
    );
    fake.rescript(json!({"graph.callers": [[{"toolError": "no such symbol"}]]}));
    let (failed, text) = served.call("fake_graph_callers", json!({"name": "a"}));
    assert!(failed && text.ends_with("no such symbol"), "{text}");
}

#[test]
fn a_reply_is_passed_on_once_and_whole_or_says_what_is_missing() {
    let world = World::new();
    let (fake, repo) = (exposing(&world, json!({})), world.repo("r"));
    repo.sync().ok();
    let call = |content: Value, structured: Value| {
        fake.rescript(
            json!({"graph.callers": [[{"result": {"content": [content], "structuredContent": structured}}]]}),
        );
        repo.run(&["call", "fake", "graph.callers", "name=a"])
    };
    let report = json!({"status": "failed", "error": "a test"});
    assert_eq!(
        call(json!({"text": report.to_string()}), report.clone())
            .ok()
            .stdout,
        format!("{report}\n")
    );
    assert_eq!(
        call(json!({"text": "main"}), json!({"result": "main"}))
            .ok()
            .stdout,
        "main\n"
    );
    assert_snapshot!(call(json!({"type": "image", "data": ""}), Value::Null), @"
    [stderr]
    ▲ left out: 1 part from the server without text, such as an image
    [exit 1]
    ");
}

#[test]
fn the_entry_cannot_make_a_tool_read_only_against_the_servers_word() {
    let world = World::new();
    let listing =
        json!([{"name": "silent"}, {"name": "writes", "annotations": {"readOnlyHint": false}}]);
    let expose = ["silent", "writes"].map(|tool| json!({"tool": tool, "readOnly": true}));
    world.serve(
        json!({"tools/list": [[{"result": {"tools": listing}}]]}),
        json!({"expose": expose}),
    );
    world
        .run(&["tools"])
        .ok()
        .says("silent(): read-only")
        .says("writes(): may change things");
}

#[test]
fn a_backend_is_started_for_its_list_once_and_each_job_renews_that() {
    let world = World::new();
    let fake = exposing(&world, json!({}));
    let repo = world.repo("r");
    repo.call_tool("outline", json!({"path": "a.txt"}));
    assert_eq!(fake.pids().len(), 0);
    for _ in 0..2 {
        repo.run(&["tools"]).ok().says("Who calls it.");
    }
    let upgraded = merged(declared(), json!({"description": "Upgraded."}));
    fake.rescript(json!({"tools/list": [[{"result": {"tools": [upgraded]}}]]}));
    repo.sync().ok();
    assert_snapshot!(repo.run(&["tools"]), @r#"
    fake graph.callers(name, [depth], [out], [commit]): read-only
      Upgraded.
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
    assert_eq!(fake.pids().len(), 2);
}

#[test]
fn a_rule_that_does_not_fit_the_tool_keeps_it_from_being_offered() {
    let world = World::new();
    let repo = world.repo("r");
    for (rules, fault) in [
        (
            json!({"tool": "graph.caller"}),
            "lists no tool graph.caller",
        ),
        (json!({"hide": ["outt"]}), "it has no argument outt"),
        (json!({"arguments": {"dept": 1}}), "it has no argument dept"),
        (json!({"hide": ["name"]}), "it requires name"),
    ] {
        exposing(&world, rules);
        repo.run(&["tools"])
            .exits(1)
            .complains(fault)
            .says("definition")
            .omits("Who calls");
        repo.doctor().exits(1).says(fault);
    }
    assert_has(
        &repo.call_tool("fake_graph_callers", json!({})).1,
        "it requires name",
    );
}

#[test]
fn a_recipe_names_where_its_hits_are() {
    let world = World::new();
    let repo = world.repo("r");
    let search = |hits: Value, reply: Value| {
        let tools = json!({"update": "update", "search": {"tool": "search", "hits": hits}});
        world.serve(
            json!({"search": [[{"reply": reply.to_string()}]]}),
            json!({"tools": tools}),
        );
        repo.search(&["--provider", "fake", "--json", "x"])
    };
    let first_hit = |run: Run| {
        run.ok()
            .stdout
            .lines()
            .next()
            .unwrap()
            .parse::<Value>()
            .unwrap()["data"]
            .take()
    };
    let hit = json!({"provider": "fake", "path": "a.txt", "line": 3, "score": 0.5, "text": "alpha", "endLine": 9});

    let pointers = json!({"list": "/data/items", "path": "/at/file", "line": "/at/lines", "score": "/rank", "text": "/code"});
    for lines in [json!("3-9"), json!([3, 9]), json!("L3-L9")] {
        let item = json!({"at": {"file": "a.txt", "lines": lines}, "rank": 0.5, "code": "alpha"});
        assert_eq!(
            first_hit(search(pointers.clone(), json!({"data": {"items": [item]}}))),
            hit
        );
    }
    let nested =
        json!({"list": "/files/*/matches", "line": "/from", "endLine": "/to", "zeroBased": true});
    let file =
        json!({"path": "a.txt", "matches": [{"from": 2, "to": 8, "score": 0.5, "text": "alpha"}]});
    assert_eq!(
        first_hit(search(
            nested.clone(),
            json!({"files": [{"matches": []}, {}, file]})
        )),
        hit
    );
    assert_eq!(
        first_hit(search(
            json!({}),
            json!([{"path": "a.txt", "line": "x = 2"}])
        ))["line"],
        Value::Null
    );

    search(pointers.clone(), json!({"data": {"items": null}})).exits(1);
    let output = search(
        pointers.clone(),
        json!({"data": {"items": [{"file": "a.txt"}]}}),
    );
    assert_snapshot!(output, @r#"
    [stderr]
    ✘ fake could not search: no hit has a path at "/at/file", which is the recipe's hits.path; the first hit was: {"file":"a.txt"}
    [exit 2]
    "#);
    assert_snapshot!(search(pointers, json!({"data": {"rows": []}})), @r#"
    [stderr]
    ✘ fake could not search: the reply has no list at "/data/items", which is the recipe's hits.list; the reply was: {"data":{"rows":[]}}
    [exit 2]
    "#);
    assert_snapshot!(search(nested, json!({"files": [{"hits": []}]})), @r#"
    [stderr]
    ✘ fake could not search: the reply has no list at "/files/*/matches", which is the recipe's hits.list; the reply was: {"files":[{"hits":[]}]}
    [exit 2]
    "#);
}

#[test]
fn a_worktree_inside_the_main_checkout_gets_that_ones_hits() {
    let world = World::new();
    let reply = json!([{"path": "a.txt", "line": 1, "text": "alpha"}]).to_string();
    world.serve(
        json!({"search": [[{"reply": reply}]]}),
        json!({"tools": {"update": "update", "search": "search"}}),
    );
    let repo = world.repo("r");
    let inside = repo.worktree("workspace/r/.claude/worktrees/w");
    let run = inside
        .search(&["--provider", "fake", "alpha"])
        .ok()
        .complains("does not index linked worktrees");
    assert_eq!(run.stdout, format!("{}/a.txt:1:alpha\n", repo.path()));
}

#[test]
fn a_reply_that_is_a_list_is_wrapped_to_say_that_the_index_is_behind() {
    let world = World::new();
    let tool = json!({"name": "callers", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}});
    let reply =
        json!({"content": [{"type": "text", "text": "[\"main\"]"}], "structuredContent": ["main"]});
    let script =
        json!({"tools/list": [[{"result": {"tools": [tool]}}]], "callers": [[{"result": reply}]]});
    world.serve(script, json!({"expose": ["callers"]}));
    let repo = world.repo("r");
    repo.sync().ok();
    let mut served = Served::start(repo.command(PROGRAM));
    assert_lacks(
        &served.request("tools/list", json!({})).to_string(),
        "outputSchema",
    );
    let mut structured = || {
        served.request("tools/call", json!({"name": "fake_callers"}))["result"]["structuredContent"]
            .take()
    };
    // In this revision a structured reply cannot be a list, so the agent reads the text.
    assert_eq!(structured(), Value::Null);
    repo.write("b.txt", "");
    let stale = structured();
    assert_eq!(stale["result"], json!(["main"]));
    assert_has(
        stale["indexWarnings"][0].as_str().unwrap(),
        "is behind: 1 file changed",
    );
}
