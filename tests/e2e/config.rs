//! Reading and writing the config, and the conventions of the command line.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn an_invalid_config_gives_the_position_the_cause_and_a_remedy() {
    let world = World::new();
    world.write(world.config_file(), "{\n  \"root\": \"a\"\n  \"b\": 1\n}");
    assert_snapshot!(world.run(&["providers"]), @"
    [stderr]
    ✘ invalid config $HOME/.config/codeindex-sync/config.json, line 2, column 14: Expected comma
      → correct it there, or start again with: codeindex-sync init --force --preset <id>
    [exit 1]
    ");
}

#[test]
fn an_invalid_config_loses_no_job() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let (before, during) = (world.repo("before"), world.repo("during"));
    before.hook();
    world.write(world.config_file(), "{ broken");
    during.run(&["hook", "post-commit"]).exits(1);
    assert_snapshot!(world.run(&["drain"]), @"
    [stderr]
    ✘ invalid config $HOME/.config/codeindex-sync/config.json, line 1, column 3: Expected string for object property
      → correct it there, or start again with: codeindex-sync init --force --preset <id>
    [exit 1]
    ");
    world
        .run(&["status"])
        .exits(1)
        .says("before")
        .says("during");
    assert_has(&world.log(), "[error] invalid config");
    world.serve(json!({}), json!({}));
    world.run(&["drain"]).ok();
    assert_eq!(fake.updated().len(), 2);
}

#[test]
fn values_of_the_wrong_type_that_0_5_ignored_still_load() {
    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    let entry = fake.entry(json!({"timeoutMs": "soon", "busyMarkers": 4, "env": [], "tools": {"update": "update", "status": false}, "mine": 1}));
    world.configure(
        json!({"root": 5, "maxAttempts": "many", "backoffSeconds": -1e300, "logMaxBytes": null, "providers": [entry]}),
    );
    world.repo("r").hook();
    assert_snapshot!(world.run(&["drain"]), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/3)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    ✔ 1 indexed
    ");
}

#[test]
fn init_writes_a_private_config_and_replaces_one_only_when_forced() {
    let world = World::new();
    assert_snapshot!(world.run(&["init"]), @"
    Presets
      local              Built-in exact code search; needs nothing else installed
      socraticode        SocratiCode semantic index (MCP)
      code-review-graph  code-review-graph call graph (MCP)
      jcodemunch         jCodeMunch symbol index (MCP)
      code-index-mcp     Code Index MCP symbol index (MCP)
      fastgraph          FastGraph code graph (MCP)
      codegraph          CodeGraph code graph (MCP); run `codegraph init` once in each repository
      claude-context     Claude Context semantic index (MCP); needs MILVUS_ADDRESS and an embedding provider in env
      generic-mcp        A starting point for any MCP indexer: fill in its command and tools
      → choose one with: codeindex-sync init --preset <id>
    ");
    assert_snapshot!(world.run(&["init", "--preset", "nope"]), @r#"
    [stderr]
    ✘ unknown preset "nope"
      → choose one of: local, socraticode, code-review-graph, jcodemunch, code-index-mcp, fastgraph, codegraph, claude-context, generic-mcp
    [exit 1]
    "#);
    Run::of(
        world
            .command(PROGRAM, &world.home)
            .args(["init", "--preset", "socraticode"])
            .env("CODEINDEX_SYNC_ROOT", "/for/now"),
    )
    .ok();
    let written: Value = serde_json::from_str(&world.read(world.config_file())).unwrap();
    let keys: Vec<_> = written.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "root",
            "excludePaths",
            "providers",
            "maxAttempts",
            "backoffSeconds",
            "logMaxBytes"
        ]
    );
    assert_eq!(written["root"], json!(world.home.join("workspace")));
    assert_eq!(
        written["providers"][0]["tools"]["update"],
        "codebase_update"
    );
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        (mode(world.config_file()), mode(world.state())),
        (0o600, 0o700)
    );

    assert_snapshot!(world.run(&["init", "--preset", "nope"]), @"
    [stderr]
    ✘ the config $HOME/.config/codeindex-sync/config.json already exists
      → add a preset with --add, or replace its providers with --force; `codeindex-sync providers` lists the presets
    [exit 1]
    ");
    world.write(world.config_file(), "{ broken");
    world
        .run(&["init", "--preset", "generic-mcp", "--force"])
        .ok();
    assert_eq!(
        world.read(world.config_file().with_extension("json.invalid")),
        "{ broken"
    );
    world
        .run(&["providers"])
        .ok()
        .says("my-backend (MCP server my-index-server)");
}

#[test]
fn the_example_loads_and_arguments_are_never_shown() {
    let world = World::new();
    let mut example = world.run(&["providers", "--example"]).ok().json();
    example["providers"][0]["args"] = json!(["--token", "hunter2"]);
    world.configure(example);
    world
        .run(&["providers"])
        .ok()
        .says("my-backend")
        .omits("hunter2");
}

#[test]
fn the_command_line_keeps_the_conventions_of_0_5() {
    let world = World::new();
    assert_eq!(
        world.run(&["-V"]).ok().stdout,
        format!("{}\n", env!("CARGO_PKG_VERSION"))
    );
    assert_snapshot!(world.run(&["stauts"]), @r"
    [stderr]
    error: unrecognized subcommand 'stauts'

      tip: some similar subcommands exist: 'setup', 'tags', 'status'

    Usage: codeindex-sync [OPTIONS] [COMMAND]

    For more information, try '--help'.
    [exit 1]
    ");
    world.run(&["sync", "--nope"]).exits(1);
    world.run(&["help", "sync"]).ok().says("--full");
    let output = Run::of(
        world
            .command(PROGRAM, &world.home)
            .env("CODEINDEX_ASCII", "1"),
    );
    assert_snapshot!(output, @"
    [ok] Working: answers include every saved edit
        Here: $HOME is not in a git repository, and none is looked for from the home folder or above
    [ok] Worker: idle
    [ok] Queue: empty
    ");
}

#[test]
fn a_root_that_is_not_utf8_loses_no_job() {
    let world = World::new();
    let root = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"/caf\xe9");
    Run::of(
        world
            .repo("r")
            .command(PROGRAM)
            .args(["hook", "post-commit"])
            .env("CODEINDEX_SYNC_ROOT", root),
    )
    .exits(1);
    assert_has(&world.log(), "not valid UTF-8");
    assert_eq!(world.status()["queue"][0]["hook"], "post-commit");
}
