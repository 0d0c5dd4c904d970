//! A second clone, a moved repository, and a state folder that CI has restored.

use crate::support::*;

const SEEDED: &str = "starting from the index of";

fn with_three_files(world: &World) -> Repo<'_> {
    let repo = world.repo("first");
    repo.commit("b.txt", "beta\n");
    repo.commit("c.txt", "gamma\n");
    repo.sync().ok().says("— 3 files");
    repo
}

#[test]
fn a_second_clone_starts_from_the_first_and_neither_spoils_the_other() {
    let world = World::new();
    let (first, second) = (with_three_files(&world), world.at("second"));
    first.shell("git clone -q . ~/second").ok();
    first.commit("only-first", "alpha\n");
    first.sync().ok();
    second.commit("b.txt", "alpha\n");
    assert_snapshot!(second.sync(), @"
    $TIME [start] $HOME/second via local (attempt 1/3)
    $TIME [index] $HOME/second — starting from the index of $HOME/workspace/first (via local)
    $TIME [ok] $HOME/second — 0 added, 1 modified, 1 deleted (via local)
    ");
    for turn in 0..6 {
        let (changed, other) = if turn % 2 == 0 {
            (&first, &second)
        } else {
            (&second, &first)
        };
        changed.commit(&format!("new{turn}"), "alpha\n");
        changed
            .run(if turn == 4 {
                &["sync", "--full"]
            } else {
                &["sync"]
            })
            .ok();
        assert_eq!(
            other.search(&["--cached", "alpha"]).ok().stdout,
            other.grep("alpha")
        );
    }
    first.run(&["remove"]).ok();
    second.run(&["verify", "."]).ok();
    second.run(&["status", "--check"]).ok();
    world.repo("unrelated").sync().ok().omits(SEEDED);
}

#[test]
fn a_moved_repository_starts_from_its_old_index_which_cleanup_then_drops() {
    let world = World::new();
    let (old, new) = (with_three_files(&world), world.at("workspace/moved"));
    old.run(&["outline", "a.txt"]);
    std::fs::rename(&old.dir, &new.dir).unwrap();
    assert_snapshot!(new.sync(), @"
    $TIME [start] $HOME/workspace/moved via local (attempt 1/3)
    $TIME [index] $HOME/workspace/moved — starting from the index of $HOME/workspace/first (via local)
    $TIME [ok] $HOME/workspace/moved — 0 added, 0 modified, 0 deleted (via local)
    ");
    new.run(&["outline", "a.txt"]);
    assert_eq!(world.log().matches(SEEDED).count(), 2);
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    ✔ local: removed the index of $HOME/workspace/first
    ✔ symbols: removed the index of $HOME/workspace/first
    ");
    assert_eq!(
        new.search(&["--cached", "beta"]).ok().stdout,
        "b.txt:1:beta\n"
    );
}

/// Runs the recipe for CI in docs/configuration.md, on a new machine with a shallow clone at `path`.
fn run_in_ci(origin: &Repo, cache: &World, path: &str, config: Value) -> Run {
    let mut machine = World::new();
    machine.path.push(
        machine
            .link_program("bin/codeindex-sync")
            .parent()
            .unwrap()
            .into(),
    );
    let checkout = cache.home.join("builds").join(path);
    cache.at("").shell("rm -rf builds").ok();
    machine.at("").git(&[
        "clone",
        "-q",
        "--depth=1",
        &format!("file://{}", origin.path()),
        checkout.to_str().unwrap(),
    ]);
    let recipe = &code_block("docs/configuration.md", "## For a team, and in CI", "sh");
    let mut shell = machine.at(checkout).command("sh");
    Run::of(
        shell
            .args(["-c", recipe])
            .env("CACHED", &cache.home)
            .env("TEAM_CONFIG", config.to_string())
            .env("CI", "true"),
    )
}

#[test]
fn the_ci_recipe_indexes_only_the_difference_at_any_path() {
    let (world, cache) = (World::new(), World::new());
    let origin = with_three_files(&world);
    run_in_ci(&origin, &cache, "build-1", json!({}))
        .ok()
        .says("— 3 files");
    origin.commit("b.txt", "changed\n");
    run_in_ci(&origin, &cache, "build-2", json!({}))
        .ok()
        .says(SEEDED)
        .says("0 added, 1 modified, 0 deleted");
    let stored = cache.at("").shell("tar -tf indexes.tar").ok();
    stored.says("build_2").omits("build_1").omits("cwasm");
}

#[test]
fn the_ci_recipe_fails_with_its_check_and_trusts_no_index_that_a_server_kept() {
    let (world, cache) = (World::new(), World::new());
    let (origin, fake) = (world.repo("r"), Fake::new(&world, "fake", json!({})));
    let config = json!({"providers": [fake.entry(json!({"alongside": true}))]});
    run_in_ci(&origin, &cache, "build", config.clone()).ok();
    run_in_ci(&origin, &cache, "build", config.clone())
        .ok()
        .says("restored from elsewhere")
        .says("local is up to date");
    assert_eq!(fake.updated().len(), 2);
    fake.rescript(json!({"update": [[{"reply": "already in progress"}]]}));
    run_in_ci(&origin, &cache, "build", config)
        .exits(1)
        .complains("in fake is not fresh");
}

#[test]
fn a_state_restored_at_the_same_path_is_brought_up_by_the_difference() {
    let world = World::new();
    let repo = with_three_files(&world);
    let state = world.state().display().to_string();
    let archive = format!(
        "tar -C {state} -cf saved.tar indexes; rm -r {state}; mkdir {state}; tar -C {state} -xmf saved.tar"
    );
    world
        .at("")
        .shell(&format!(
            "{archive}; mv workspace/first origin; git clone -q origin workspace/first"
        ))
        .ok();
    repo.run(&["status", "--check"]).ok();
    repo.commit("d.txt", "");
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/first via local (attempt 1/3)
    $TIME [ok] $HOME/workspace/first — 1 added, 0 modified, 0 deleted (via local)
    ");
}

#[test]
fn status_check_prints_the_status_and_fails_unless_each_index_here_is_fresh() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"alongside": true}));
    let (repo, other) = (world.repo("r"), world.repo("other"));
    let check = || repo.run(&["status", "--check"]);
    assert_snapshot!(check(), @r"
    ✔ Working: answers include every saved edit
        search: ready; the first use builds its index
        def, refs, callers, callees, outline, map, impact: ready; the first use builds its index
        ask: ready; the first use builds its index
    ✔ Worker: idle
    ✔ Queue: empty
    [stderr]
    ✘ the index of $HOME/workspace/r in local is not fresh: it has not been synced yet
    ✘ the index of $HOME/workspace/r in fake is not fresh: it has not been synced yet
    [exit 1]
    ");
    repo.run(&["sync", "--provider", "local"]).ok();
    check().exits(1).complains("in fake is not fresh");
    for checkout in [&repo, &other] {
        checkout.sync().ok();
    }
    other.write("stale", "");
    check().ok().says(other.path());
    assert_eq!(
        repo.run(&["status", "--check", "--json"]).ok().json(),
        world.status()
    );
    repo.write("a.txt", "edited");
    check().exits(1).complains("1 file changed");
    fake.rescript(json!({"update": [[{"toolError": "disk full"}]]}));
    repo.sync().exits(1);
    check()
        .exits(1)
        .complains("in fake is not fresh: disk full");

    world
        .run(&["status", "--check"])
        .exits(1)
        .complains("not in a git repository");
    let mut without_config = repo.command(PROGRAM);
    Run::of(
        without_config
            .args(["status", "--check"])
            .env("CODEINDEX_SYNC_CONFIG", "/no/such.json"),
    )
    .exits(1);
    world.configure(json!({"providers": [fake.entry(json!({"projects": ["elsewhere"]}))]}));
    check().exits(1).complains("no provider claims");
}
