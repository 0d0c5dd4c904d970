//! The queue and the worker: nothing is lost, nothing overlaps, and "unchanged" is true.

use rustix::process::Signal;

use crate::support::*;

fn held_then_quick() -> Value {
    json!({"update": [[{"await": "go"}, {"reply": "done"}], [{"reply": "done"}]]})
}

#[test]
fn unchanged_starts_no_backend_even_when_dirty_in_the_same_way() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    let steps = [
        ("true", "[ok]"),
        ("true", "[unchanged]"),
        ("echo edit >> a.txt; echo new > untracked", "[ok]"),
        ("touch a.txt untracked", "[unchanged]"),
        ("echo wen > untracked", "[ok]"),
        ("git commit -qam edit", "[ok]"),
        (
            "echo ignored > .git/info/exclude; echo x > ignored",
            "[unchanged]",
        ),
        (
            "git update-index --assume-unchanged a.txt; echo hidden >> a.txt",
            "[ok]",
        ),
        (
            "git config status.showUntrackedFiles no; echo x > hidden",
            "[ok]",
        ),
        ("git pack-refs --all", "[unchanged]"),
    ];
    for (script, tag) in steps {
        repo.shell(script).ok();
        repo.sync().ok().says(tag);
    }
    assert_eq!(
        fake.seen("start").len(),
        steps.iter().filter(|(_, tag)| *tag == "[ok]").count()
    );
}

#[test]
fn a_changed_provider_gets_its_update_tool_and_ignored_paths_do_not_count() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"ignore": [".graph/"]}));
    let repo = world.repo("r");
    repo.sync().ok();
    repo.write(".graph/db", "the backend's own");
    assert_snapshot!(repo.sync(), @"$TIME [unchanged] $HOME/workspace/r — fake is up to date");
    world.serve(
        json!({}),
        json!({"ignore": [".graph/"], "env": {"URL": "elsewhere"}}),
    );
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the provider's settings changed (via fake)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    ");
    assert_eq!(
        (fake.seen("update").len(), fake.seen("index").len()),
        (2, 0)
    );
}

#[test]
fn a_failing_git_is_never_unchanged() {
    let world = World::new();
    world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    repo.write(
        ".git/index",
        "not an index, and long enough to be looked at as one",
    );
    repo.sync()
        .exits(1)
        .says("git ls-files failed")
        .says("index");
}

#[test]
fn a_hook_only_enqueues_and_drain_does_the_work() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    assert_snapshot!(world.run(&["drain"]), @"• The queue is empty");
    let repo = world.repo("shop");
    repo.run(&["hook", "pre-push", "--odd", "-x"]).ok();
    repo.run(&["hook", "post-index-change", "0", "0"]).ok();
    world.empty_repo("elsewhere").hook();
    world.empty_repo("workspace/x/.claude/worktrees/y").hook();
    repo.worktree("workspace/linked").hook();
    world.at("tmp").hook();
    assert_eq!(world.status()["queue"], json!([]));
    repo.run(&["hook", "post-checkout", "abc", "--help", "1"])
        .ok();
    world.run(&[]).ok().says("shop").says("post-checkout");
    assert_eq!(fake.events().len(), 0);
    assert_snapshot!(world.run(&["drain"]), @"
    $TIME [start] $HOME/workspace/shop via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/shop — Updated: 1 (via fake)
    ✔ 1 indexed
    ");
    assert_eq!(fake.updated(), [repo.path()]);
}

#[test]
fn alike_and_very_long_paths_have_jobs_of_their_own_oldest_first() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let long = format!("{0}/{0}/r", "l".repeat(200));
    let repos = ["z/a/b", "z/a_b", "é", "ü", &long].map(|name| world.repo(name));
    repos.iter().for_each(Repo::hook);
    world.run(&["once"]).ok();
    assert_eq!(fake.updated(), [repos[0].path()]);
    world.run(&["drain"]).ok().says("4 indexed");
    assert_eq!(fake.updated(), repos.each_ref().map(Repo::path));
}

#[test]
fn a_commit_during_a_job_is_indexed_with_no_further_trigger() {
    for command in ["drain", "sync"] {
        let world = World::new();
        let fake = world.serve(held_then_quick(), json!({}));
        let repo = world.repo("r");
        repo.hook();
        let worker = repo.start(&[command]);
        fake.wait_for("update", 1);
        repo.commit("b.txt", "late");
        repo.hook();
        fake.release("go");
        worker.finish().ok();
        assert_eq!(fake.seen("update").len(), 2);
        assert_eq!(
            world.status()["projects"][0]["commit"],
            repo.git(&["rev-parse", "HEAD"])
        );
    }
}

#[test]
fn a_commit_during_a_job_that_gets_parked_is_not_lost() {
    let world = World::new();
    let fake = world.serve(
        json!({"update": [[{"await": "go"}, {"toolError": "no"}], [{"reply": "done"}]]}),
        json!({}),
    );
    let repo = world.repo("r");
    repo.hook();
    let drain = world.start(&["drain"]);
    fake.wait_for("update", 1);
    repo.hook();
    fake.release("go");
    drain.finish().ok().says("1 indexed, 1 failed");
    assert_eq!(world.status()["parked"], json!([]));
}

#[test]
fn a_hook_just_as_the_worker_exits_is_not_lost() {
    let world = World::new();
    world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    // Hold the drain at its last step before it unlocks: reading the list of jobs.
    world.status();
    let fifo = world.state().join("jobs/pause.json");
    world.write(&fifo, "");
    repo.shell(&format!("rm '{0}'; mkfifo '{0}'", fifo.display()))
        .ok();
    let drain = world.start(&["drain"]);
    let pause = std::fs::File::create(&fifo).unwrap();
    std::fs::remove_file(&fifo).unwrap();
    repo.hook();
    world.run(&["drain"]).ok().says("already running");
    drop(pause);
    drain.finish().ok().says("1 indexed");
}

#[test]
fn what_moves_and_moves_back_during_a_servers_job_is_indexed_again() {
    let edit_and_undo = "cp a.txt ../kept; echo other > a.txt; cp ../kept a.txt";
    let come_and_go = &format!("echo x > brief; rm brief; '{PROGRAM}' hook post-checkout");
    for meanwhile in [edit_and_undo, come_and_go] {
        let world = World::new();
        let fake = world.serve(held_then_quick(), json!({}));
        let repo = world.repo("r");
        let sync = repo.start(&["sync"]);
        fake.wait_for("update", 1);
        repo.shell(meanwhile).ok();
        fake.release("go");
        sync.finish().ok();
        repo.sync().ok();
        repo.sync().ok().says("[unchanged]");
        assert_eq!(fake.seen("update").len(), 2, "{meanwhile}");
    }
}

#[test]
fn eight_syncs_at_once_reach_the_backend_once() {
    let world = World::new();
    let fake = world.serve(held_then_quick(), json!({}));
    let repo = world.repo("r");
    let syncs: Vec<_> = (0..8).map(|_| repo.start(&["sync"])).collect();
    fake.wait_for("update", 1);
    assert_eq!(world.status()["projects"][0]["state"], "running");
    fake.release("go");
    let runs: Vec<_> = syncs.into_iter().map(|sync| sync.finish().ok()).collect();
    assert_eq!(fake.seen("start").len(), 1);
    assert_eq!(
        runs.iter()
            .filter(|run| run.stdout.contains("[unchanged]"))
            .count(),
        7
    );
    assert_eq!(world.status()["queue"], json!([]));
}

#[test]
fn failures_back_off_then_park_until_retried_or_forgotten() {
    let world = World::new();
    let fake = Fake::new(
        &world,
        "fake",
        json!({"index": [[{"toolError": "store is down"}]]}),
    );
    world.configure(
        json!({"providers": [fake.entry(json!({}))], "maxAttempts": 3, "backoffSeconds": 0.05}),
    );
    let (repo, other) = (world.repo("shop"), world.repo("other"));
    assert_snapshot!(repo.run(&["sync", "--full"]), @"
    $TIME [start] $HOME/workspace/shop via fake (attempt 1/3, full)
    $TIME [retry] $HOME/workspace/shop in 0.05s (attempt 1): store is down (via fake)
    $TIME [start] $HOME/workspace/shop via fake (attempt 2/3, full)
    $TIME [index] $HOME/workspace/shop — starting over: the last attempt did not finish (via fake)
    $TIME [retry] $HOME/workspace/shop in 0.1s (attempt 2): store is down (via fake)
    $TIME [start] $HOME/workspace/shop via fake (attempt 3/3, full)
    $TIME [index] $HOME/workspace/shop — starting over: the last attempt did not finish (via fake)
    $TIME [give-up] $HOME/workspace/shop — parked after 3 attempts: store is down (via fake)
    [exit 1]
    ");
    other.run(&["sync", "--full"]).exits(1);
    assert_eq!(world.status()["projects"][0]["state"], "failed");
    assert_snapshot!(world.run(&["forget"]), @"
    [stderr]
    ✘ which parked jobs should be forgotten?
      → give part of a path, or --all
    [exit 1]
    ");
    world.run(&["forget", "other"]).ok();
    assert_snapshot!(world.run(&["retry", "nothing-like-it"]), @r#"• No parked job matches "nothing-like-it""#);
    world.run(&["retry"]).ok().says("shop").omits("other");
    assert_snapshot!(world.run(&["once"]), @"
    $TIME [start] $HOME/workspace/shop via fake (attempt 1/3, full)
    $TIME [index] $HOME/workspace/shop — starting over: the last attempt did not finish (via fake)
    $TIME [retry] $HOME/workspace/shop in 0.05s (attempt 1): store is down (via fake)
    $TIME [start] $HOME/workspace/shop via fake (attempt 2/3, full)
    $TIME [index] $HOME/workspace/shop — starting over: the last attempt did not finish (via fake)
    $TIME [retry] $HOME/workspace/shop in 0.1s (attempt 2): store is down (via fake)
    $TIME [start] $HOME/workspace/shop via fake (attempt 3/3, full)
    $TIME [index] $HOME/workspace/shop — starting over: the last attempt did not finish (via fake)
    $TIME [give-up] $HOME/workspace/shop — parked after 3 attempts: store is down (via fake)
    [exit 1]
    ");
    repo.sync().ok();
    assert_eq!(world.status()["parked"], json!([]));
}

#[test]
fn a_busy_or_backing_off_repository_delays_no_other() {
    let world = World::new();
    let script = json!({"update": [[{"reply": "locked by pid 1"}], [{"toolError": "no"}], [{"reply": "done"}]]});
    let fake = Fake::new(&world, "fake", script);
    world.configure(
        json!({"providers": [fake.entry(json!({}))], "maxAttempts": 2, "backoffSeconds": 3600}),
    );
    ["first", "second", "third"]
        .iter()
        .for_each(|name| world.repo(name).hook());
    let drain = world.start(&["drain"]);
    wait_until("the third is indexed", || world.log().contains("[ok]"));
    signal(drain.pid, Signal::KILL);
    drain.finish().says("[busy]").says("in 3600s");
    let queue = world.status()["queue"].clone();
    assert_eq!(
        json!([queue[0]["attempts"], queue[1]["attempts"]]),
        json!([0, 1])
    );
}

#[test]
fn a_slow_provider_delays_no_other() {
    let world = World::new();
    let (slow, quick) = (
        Fake::new(&world, "slow", held_then_quick()),
        Fake::new(&world, "quick", json!({})),
    );
    world.configure(
        json!({"providers": [slow.entry(json!({})), quick.entry(json!({"alongside": true}))]}),
    );
    world.repo("one").hook();
    let drain = world.start(&["drain"]);
    slow.wait_for("update", 1);
    world.repo("two").hook();
    quick.wait_for("end", 2);
    assert_eq!(slow.seen("update").len(), 1);
    slow.release("go");
    drain.finish().ok().says("4 indexed");
}

#[test]
fn after_a_failed_or_killed_job_the_old_commit_is_not_unchanged() {
    for is_killed in [false, true] {
        let world = World::new();
        let fake = world.serve(
            json!({"update": [[{"reply": "done"}], [{"await": "go"}, {"toolError": "no"}], [{"reply": "done"}]]}),
            json!({}),
        );
        let repo = world.repo("r");
        repo.sync().ok();
        repo.commit("b.txt", "only on the way");
        let sync = repo.start(&["sync"]);
        fake.wait_for("update", 2);
        if is_killed {
            signal(sync.pid, Signal::KILL);
        }
        fake.release("go");
        sync.finish().omits("[ok]");
        repo.git(&["reset", "-q", "--hard", "HEAD^"]);
        repo.sync().ok().says("[ok]");
    }
}

#[test]
fn a_project_that_is_gone_or_unclaimed_is_skipped() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"detectFiles": [".marker"]}));
    let (gone, unclaimed) = (world.repo("gone"), world.repo("unclaimed"));
    gone.hook();
    unclaimed.hook();
    std::fs::remove_dir_all(&gone.dir).unwrap();
    world
        .run(&["drain"])
        .ok()
        .says("gone — directory missing")
        .says("unclaimed — unclaimed: no provider follows it")
        .says("2 skipped");
    assert_snapshot!(unclaimed.sync(), @"$TIME [skip] $HOME/workspace/unclaimed — unclaimed: no provider claims it; see `codeindex-sync claim`");
    world
        .run(&["sync", gone.path()])
        .exits(1)
        .complains("cannot open");
    assert_snapshot!(world.run(&["sync"]), @"
    [stderr]
    ✘ $HOME is not in a git repository, and none is looked for from the home folder or above
      → run this inside a git checkout, or name the folders that you want as arguments, or for `find` and `impact` with --in
    [exit 1]
    ");
    assert_snapshot!(unclaimed.run(&["sync", "--provider", "nobody"]), @r#"
    [stderr]
    ✘ no provider named "nobody" is configured
      → choose one of: fake
    [exit 1]
    "#);
    assert_eq!(fake.events().len(), 0);
}

#[test]
fn nested_projects_and_submodules_are_projects_of_their_own() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"detectFiles": [".marker"]}));
    let (mono, library) = (world.repo("mono"), world.repo("library"));
    mono.commit("services/api/.marker", "");
    library.commit(".marker", "");
    mono.hook();
    world.run(&["drain"]).ok();
    mono.git(&["submodule", "add", "-q", library.path(), "vendored"]);
    world.at("workspace/mono/vendored").sync().ok();
    assert_eq!(
        fake.updated(),
        ["services/api", "vendored"].map(|dir| format!("{}/{dir}", mono.path()))
    );
}

#[test]
fn a_damaged_job_file_or_snapshot_blocks_nothing() {
    let world = World::new();
    world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    world.write(world.state().join("jobs/torn.json"), "{\"proj");
    world
        .at(world.state())
        .shell(
            "for f in indexes/*/snapshot; do printf X | dd of=$f bs=1 seek=90 conv=notrunc; done",
        )
        .ok();
    repo.hook();
    assert_snapshot!(world.run(&["drain"]), @"
    $TIME [error] $HOME/.local/state/codeindex-sync/jobs/torn.json is damaged (EOF while parsing a string at line 1 column 6); moved to $HOME/.local/state/codeindex-sync/jobs/torn.damaged
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the stored snapshot is damaged (via fake)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    ✔ 1 indexed
    ");
}

#[test]
fn sync_all_succeeds_if_it_makes_up_for_a_killed_workers_job() {
    let world = World::new();
    let fake = world.serve(held_then_quick(), json!({}));
    world.repo("r").hook();
    let drain = world.start(&["drain"]);
    fake.wait_for("update", 1);
    signal(drain.pid, Signal::KILL);
    fake.release("go");
    drain.finish();
    world
        .run(&["sync", "--all"])
        .ok()
        .says("[give-up]")
        .omits("see `codeindex-sync status`");
    assert_eq!(world.states(), ["fake fresh"]);
}
