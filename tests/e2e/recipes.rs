//! Steps, placeholders and conditions; presets; and `providers probe`.

use crate::support::*;

fn run_recipe(script: Value, update: Value) -> (Run, Vec<Value>) {
    let world = World::new();
    let fake = world.serve(script, json!({"tools": {"update": update}}));
    (world.repo("r").sync(), fake.seen("t"))
}

fn replies(texts: &[&str]) -> Value {
    json!({"t": Value::from_iter(texts.iter().map(|text| json!([{"reply": text}])))})
}

#[test]
fn steps_share_a_session_and_are_given_typed_values() {
    let world = World::new();
    let arguments = json!({
        "job": "${reply1/job/id}", "label": "${projectName}@${head}", "force": false,
        "files": {"changed": "${changed}", "deleted": "${deleted}"},
    });
    let update = json!([{"tool": "open"}, {"tool": "run", "arguments": arguments}, "close"]);
    let script =
        json!({"open": [[{"result": {"content": [], "structuredContent": {"job": {"id": 7}}}}]]});
    let fake = Fake::new(&world, "fake", script);
    let entry = json!({"tools": {"update": update}, "args": [fake.dir, "--root=${projectPath}"], "env": {"AT": "${projectPath}"}, "cwd": "${projectPath}"});
    world.configure(json!({"providers": [fake.entry(entry)]}));
    let repo = world.repo("r");
    repo.sync().ok();
    repo.shell("git mv a.txt '${head}'; git commit -qm move")
        .ok();
    repo.sync().ok();
    let label = format!("r@{}", repo.git(&["rev-parse", "HEAD"]));
    assert_eq!(
        fake.arguments("run")[1],
        json!({"job": 7, "label": label, "force": false, "files": {"changed": ["${head}"], "deleted": ["a.txt"]}})
    );
    assert_eq!(
        (&fake.arguments("open")[0], &fake.arguments("close")[0]),
        (&json!({}), &json!({"projectPath": repo.path()}))
    );
    let starts = fake.seen("start");
    assert_eq!(
        (starts.len(), &starts[0]["args"][0]),
        (2, &json!(format!("--root={}", repo.path())))
    );
    assert_eq!(
        (&starts[0]["env"]["AT"], &starts[0]["cwd"]),
        (&json!(repo.path()), &json!(repo.path()))
    );
}

#[test]
fn a_steps_conditions_and_hint_reach_the_plugin() {
    let step = json!({
        "tool": "t", "hint": "see ${projectName}'s parser", "busyWhen": [{"pointer": "/state", "equals": "wait"}],
        "failWhen": [{"pointer": "/errors", "notEquals": 0}],
    });
    let run = |reply: &str| run_recipe(replies(&[reply]), step.clone()).0;
    assert_snapshot!(run(r#"{"errors": 56}"#), @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: see r's parser | {"errors": 56} (via fake)
    [exit 1]
    "#);
    assert_snapshot!(run(r#"{"state": "wait"}"#), @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [busy] $HOME/workspace/r — {"state":"wait"} (via fake)
    "#);
}

#[test]
fn work_that_was_only_started_is_no_success_wherever_its_step_stands() {
    let (started, waiting) = (
        replies(&["Indexing started"]),
        json!({"tool": "poll", "until": "Updated"}),
    );
    for steps in [json!(["t", "info"]), json!([waiting, "t"])] {
        run_recipe(started.clone(), steps)
            .0
            .exits(1)
            .says("only started the work");
    }
    run_recipe(started, json!(["t", waiting])).0.ok();
}

#[test]
fn a_step_may_fail_and_an_error_shows_its_data() {
    let script =
        json!({"t": [[{"rpcError": {"code": -32000, "message": "no", "data": {"why": "quota"}}}]]});
    let output = run_recipe(
        script.clone(),
        json!([{"tool": "t", "optional": true}, "next"]),
    )
    .0;
    assert_snapshot!(output, @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [fake:info] going on without t: the server rejected t: no (error -32000): {"why":"quota"}
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    "#);
    assert_snapshot!(run_recipe(script, json!(["t", "next"])).0, @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: the server rejected t: no (error -32000): {"why":"quota"} (via fake)
    [exit 1]
    "#);
}

#[test]
fn polling_ends_only_when_the_condition_has_held_several_times_running() {
    let statuses = replies(&["running", "done", "done", "running", "done", "done", "done"]);
    let (run, polls) = run_recipe(statuses, json!({"tool": "t", "until": "done", "times": 3}));
    assert_snapshot!(run, @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — done (via fake)
    ");
    assert_eq!(polls.len(), 7);
}

#[test]
fn a_search_reply_becomes_hits() {
    let world = World::new();
    let results = r#"{"results": [{"file": "$PATH/a.txt", "line": 1, "text": "alpha"}]}"#;
    let fake = world.serve(
        replies(&[results, "Found:\n  alpha", r#"{"results": []}"#]),
        json!({"tools": {"update": "update", "search": "t"}}),
    );
    let repo = world.repo("r");
    let search = || repo.search(&["--provider", "fake", "what (is) alpha"]);
    assert_eq!(
        [
            search().ok().stdout,
            search().ok().stdout,
            search().exits(1).stdout
        ],
        ["a.txt:1:alpha\n", "Found:\n  alpha\n", ""]
    );
    assert_eq!(fake.arguments("t")[0]["query"], "what (is) alpha");
}

#[test]
fn every_preset_loads_alongside_the_others_and_says_how_to_install_its_server() {
    let world = World::new();
    let files = source("plugins/presets")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let ids: Vec<String> = files
        .map(|path| path.file_stem().unwrap().to_string_lossy().into())
        .collect();
    ids.iter()
        .for_each(|id| drop(world.run(&["init", "--preset", id, "--add"]).ok()));
    assert_eq!(
        world.config()["providers"].as_array().unwrap().len(),
        ids.len()
    );
    world
        .at("")
        .shell("mkdir bare; ln -s $(command -v git) bare/")
        .ok();
    let doctor = Run::of(
        world
            .repo("r")
            .command(PROGRAM)
            .arg("doctor")
            .env("PATH", world.home.join("bare")),
    )
    .exits(1);
    doctor
        .omits("not a known key")
        .says("pip install jcodemunch-mcp")
        .says("npm install -g @colbymchenry/codegraph");
}

#[test]
fn probe_prints_the_tools_and_an_entry_that_works() {
    let world = World::new();
    let schema = json!({"properties": {"force": {"type": "boolean"}, "repo_root": {"type": "string"}}, "required": ["repo_root"]});
    let pages = [
        json!({"tools": [{"name": "index_status"}], "nextCursor": "2"}),
        json!({"tools": [{"name": "reindex", "inputSchema": schema}]}),
    ];
    let fake = Fake::new(
        &world,
        "fake",
        json!({"tools/list": pages.map(|page| json!([{"result": page}]))}),
    );
    let run = world
        .run(&[
            "providers",
            "probe",
            "--",
            Fake::program().to_str().unwrap(),
            fake.dir.to_str().unwrap(),
        ])
        .ok();
    let run = run
        .says("MCP revision 2025-11-25, with 2 tools")
        .says("repo_root: string, required");
    world.configure(json!({"providers": [run.stdout[run.stdout.find("\n{").unwrap()..].parse::<Value>().unwrap()]}));
    let repo = world.repo("r");
    repo.sync().ok();
    assert_eq!(
        fake.arguments("reindex"),
        [json!({"repo_root": repo.path()})]
    );
    world
        .run(&[
            "providers",
            "probe",
            "--",
            "sh",
            "-c",
            "echo no licence >&2; exit 3",
        ])
        .exits(1)
        .complains("no licence");
}
