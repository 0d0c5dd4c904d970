//! Each cause that `doctor` must find, with its remedy.

use crate::support::*;

fn installed(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    world.run(&["install"]).ok();
    repo
}

#[test]
fn the_built_ins_are_healthy_without_hooks_and_after_a_missed_commit() {
    let world = World::new();
    let repo = world.repo("r");
    repo.run(&["doctor"]).ok().says("needs none").omits("▲");
    repo.run(&["search", "alpha"]).ok();
    repo.run(&["def", "alpha"]).exits(1);
    repo.commit("b", "");
    repo.run(&["doctor"])
        .ok()
        .says("hooks are not installed")
        .says("catches up when asked: 1 file changed")
        .omits("▲");
    world.run(&["doctor"]).ok();
}

#[test]
fn a_backend_is_unhealthy_without_hooks_or_after_a_missed_commit() {
    let world = World::new();
    world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    repo.run(&["doctor"])
        .exits(1)
        .says("hooks are not installed")
        .says("codeindex-sync install");
    repo.commit("b", "");
    world.run(&["install"]).ok();
    repo.run(&["doctor"])
        .exits(1)
        .says("is stale: 1 file changed")
        .says("codeindex-sync sync");
    repo.sync().ok();
    repo.run(&["doctor"]).ok().says("is fresh");
    world.run(&["doctor"]).ok();
}

#[test]
fn hooks_that_do_not_fire() {
    let world = World::new();
    world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    world.run(&["install", "--hooks-dir", "hooks"]).ok();
    repo.git(&["config", "core.hooksPath", ".husky/_"]);
    repo.run(&["doctor"])
        .exits(1)
        .says("bypasses our hooks")
        .says("install-repo");
    world.run(&["doctor"]).exits(1).says("bypasses our hooks");
    repo.git(&["config", "--unset", "core.hooksPath"]);
    world.script("hooks/post-merge", "git lfs post-merge");
    repo.run(&["doctor"])
        .exits(1)
        .says("post-merge is missing, not executable, or another tool's");
    repo.git(&["config", "--global", "core.hooksPath", "/foreign"]);
    world.run(&["doctor"]).exits(1).says("not installed");
}

#[test]
fn a_launcher_that_is_missing_or_that_only_this_shell_finds() {
    let mut world = World::new();
    installed(&world);
    world.serve(
        json!({}),
        json!({"command": "launcher", "installHint": "run: pip install launcher"}),
    );
    world
        .run(&["doctor"])
        .exits(1)
        .says("cannot start launcher: not found → run: pip install launcher");
    world.script(
        "tools/launcher",
        &format!("exec '{}' \"$@\"", Fake::program().display()),
    );
    world.path.push(world.home.join("tools"));
    world
        .run(&["doctor"])
        .exits(1)
        .says("launcher is not on the PATH that hooks use");
    world.run(&["install"]).ok();
    world.run(&["doctor"]).ok();
}

#[test]
fn a_misspelt_key_or_a_broken_config() {
    let world = World::new();
    let repo = installed(&world);
    world.serve(json!({}), json!({"timeoutMS": 5}));
    repo.run(&["doctor"])
        .exits(1)
        .says("providers[0].timeoutMS is not a known key")
        .says("did you mean \"timeoutMs\"");
    world.serve(
        json!({}),
        json!({"args": "--token hunter2", "env": "API_KEY=hunter2"}),
    );
    repo.run(&["doctor"])
        .says("providers[0].args")
        .omits("hunter2");
    world.configure(json!({"providers": {"name": "mine"}}));
    assert_snapshot!(world.run(&["init", "--preset", "local", "--add"]), @r#"
    [stderr]
    ✘ "providers" in $HOME/.config/codeindex-sync/config.json is not a list
      → put its entries in [ and ]
    [exit 1]
    "#);
    world.write(world.config_file(), "{\n  \"root\": ,\n}");
    assert_snapshot!(repo.run(&["doctor"]), @"
    Configuration
    ✘ invalid config $HOME/.config/codeindex-sync/config.json, line 2, column 11: Unexpected comma
      → correct it there, or start again with: codeindex-sync init --force --preset <id>

    [exit 1]
    ");
}

#[test]
fn a_tool_that_the_server_rejects_but_not_one_that_it_hides() {
    let world = World::new();
    let repo = installed(&world);
    let script = json!({
        "tools/list": [[{"result": {"tools": [{"name": "reindex"}]}}]],
        "update": [[{"toolError": "projectPath is required"}], [{"toolError": "Unknown tool: update"}]],
    });
    let fake = world.serve(script, json!({"tools": {"update": "update"}}));
    repo.run(&["doctor"]).ok();
    repo.run(&["doctor"])
        .exits(1)
        .says("the server rejects tools.update update")
        .says("it lists reindex");
    assert_eq!(fake.arguments("update"), [json!({}), json!({})]);
    world.configure(json!({"providers": [fake.entry(json!({"tools": {"update": "reindex", "index": "reindx"}}))]}));
    repo.run(&["doctor"])
        .exits(1)
        .says("no tool reindx; did you mean reindex?");
}

#[test]
fn a_backend_that_hangs_and_a_parked_job() {
    let world = World::new();
    let repo = installed(&world);
    let fake = world.serve(
        json!({"update": [[{"toolError": "disk on fire"}]]}),
        json!({"timeoutMs": 3_600_000}),
    );
    repo.sync().exits(1);
    fake.rescript(json!({"initialize": [["stubborn", {"await": "never"}]]}));
    repo.run(&["doctor"])
        .exits(1)
        .says("timed out after 8000 ms")
        .says("disk on fire")
        .says("codeindex-sync retry");
}

#[test]
fn status_shows_what_it_could_find_out_before_an_error() {
    let world = World::new();
    world.repo("r").sync().ok();
    world.write(world.state().join("checkouts/folder.json/file"), "");
    world
        .run(&["status"])
        .exits(1)
        .says("fresh")
        .complains("folder.json");
    assert_eq!(world.run(&["status", "--json"]).exits(1).stdout, "");
}

#[test]
fn status_gives_the_whole_reason_why_an_index_cannot_be_checked() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.write(".git/config", "[broken");
    let reason = world.status()["projects"][0]["reason"].take();
    let reason = reason.as_str().unwrap();
    assert!(reason.len() > 100, "{reason}");
    world.run(&["status"]).ok().says(reason);
}
