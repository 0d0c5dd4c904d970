//! A removal that fails reaches the exit status, and stays on record until it is done.

use crate::support::*;

fn failing_once(world: &World, entry: Value) -> Fake {
    let script = json!({"remove": [[{"toolError": "database down"}], [{"reply": "done"}]]});
    world.serve(
        script,
        merged(
            json!({"tools": {"update": "update", "remove": "remove"}}),
            entry,
        ),
    )
}

#[test]
fn a_worktrees_index_is_dropped_once_the_backend_is_back() {
    let world = World::new();
    let (fake, repo) = (
        failing_once(&world, json!({"worktrees": true})),
        world.repo("r"),
    );
    repo.worktree("side").sync().ok();
    repo.git(&["worktree", "remove", "side"]);
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    $TIME [remove] $HOME/side — git no longer lists this worktree, but its index in fake is still there: database down
    [exit 1]
    ");
    world
        .run(&["status"])
        .ok()
        .says("could not be removed: database down");
    assert_snapshot!(repo.sync(), @"
    $TIME [unchanged] $HOME/workspace/r — fake is up to date
    $TIME [remove] $HOME/side — git no longer lists this worktree; dropped its index in fake
    ");
    assert_eq!(
        (fake.seen("remove").len(), world.states()),
        (2, vec!["fake fresh".into()])
    );
}

#[test]
fn cleanup_finishes_what_remove_could_not() {
    let world = World::new();
    failing_once(&world, json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(repo.run(&["remove"]), @"
    • Hooks leave the project alone until you sync or search there again
    [stderr]
    ✘ cannot remove the index of $HOME/workspace/r: database down
    [exit 1]
    ");
    assert_eq!(world.states(), ["fake failed"]);
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    • fake cannot list its projects, so only our own records are checked
    ▲ fake: removed the index of $HOME/workspace/r, unverified since it has no listing
    ");
    world.run(&["sync", "--all"]).ok();
    assert_eq!(world.states(), [""; 0]);
}

#[test]
fn an_index_that_is_still_listed_or_has_no_tool_stays_on_record() {
    let world = World::new();
    let repo = world.repo("r");
    let listing = json!({"list": [[{"reply": repo.path()}]]});
    world.serve(listing.clone(), json!({}));
    repo.sync().ok();
    std::fs::remove_dir_all(&repo.dir).unwrap();
    let with_tools = json!({"tools": {"update": "update", "list": "list", "remove": "remove"}});
    for (entry, cause) in [
        (json!({}), "has no way to remove"),
        (with_tools, "still lists"),
    ] {
        world.serve(listing.clone(), entry);
        world.run(&["cleanup", "--apply"]).exits(1).says(cause);
        assert_eq!(world.states().len(), 1);
    }
    world.serve(json!({}), json!({}));
    assert_snapshot!(world.run(&["remove", repo.path()]), @"
    [stderr]
    ✘ fake has no way to remove the index of $HOME/workspace/r
      → add tools.remove to the provider's entry, or delete the index in the backend itself; `codeindex-sync remove` deletes only the local record of the index
    [exit 1]
    ");
    assert_eq!(world.states(), [""; 0]);
}

#[test]
fn a_server_that_starts_in_the_project_can_remove_a_deleted_one() {
    let world = World::new();
    let tools = json!({"update": "update", "list": "list", "remove": "remove"});
    let fake = world.serve(json!({}), json!({"cwd": "${projectPath}", "tools": tools}));
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(world.run(&["list", "--all"]), @"
    • No project is listed
    • fake cannot list its projects, as its entry has ${projectPath} in cwd, args or env, so its server cannot start without a project
    ");
    std::fs::remove_dir_all(&repo.dir).unwrap();
    world.run(&["cleanup", "--apply"]).ok();
    assert_eq!(
        fake.arguments("remove"),
        [json!({"projectPath": repo.path()})]
    );
}

#[test]
fn what_a_first_job_left_behind_when_it_failed_is_cleaned_up_too() {
    let world = World::new();
    world.add_unruly(json!({"do": "fail"}));
    let (repo, _neighbour) = (world.repo("r"), world.repo("neighbour"));
    repo.sync().exits(1);
    std::fs::remove_dir_all(&repo.dir).unwrap();
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    ✔ local: removed the index of $HOME/workspace/r
    ✔ unruly: removed the index of $HOME/workspace/r
    ");
    assert_eq!(world.state().join("indexes").read_dir().unwrap().count(), 0);
}

#[test]
fn a_failed_removal_is_on_record_even_if_no_sync_ever_succeeded() {
    let world = World::new();
    let script = json!({"update": [[{"toolError": "half done"}]], "remove": [[{"toolError": "down"}], [{"reply": "done"}]]});
    world.serve(
        script,
        json!({"tools": {"update": "update", "remove": "remove"}}),
    );
    let repo = world.repo("r");
    repo.sync().exits(1);
    repo.run(&["remove"]).exits(1);
    repo.run(&["doctor"])
        .exits(1)
        .says("cleanup --apply")
        .omits("run: codeindex-sync sync /");
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    • fake cannot list its projects, so only our own records are checked
    ▲ fake: removed the index of $HOME/workspace/r, unverified since it has no listing
    ");
}

#[test]
fn an_emptied_config_loses_no_removal_and_no_job() {
    let world = World::new();
    let script = json!({"update": [[{"reply": "done"}], [{"reply": "already in progress"}], [{"reply": "done"}]]});
    let fake = world.serve(
        script,
        json!({"worktrees": true, "tools": {"update": "update", "remove": "remove"}}),
    );
    let (repo, config) = (world.repo("r"), world.config());
    repo.worktree("side").sync().ok();
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [busy] $HOME/workspace/r — already in progress (via fake)
    ");
    repo.git(&["worktree", "remove", "side"]);
    world.write(world.config_file(), "");
    // An empty config has the default pauses between attempts, so go straight to the last attempt.
    world.edit_job(|job| job["attempts"] = 2.into());
    assert_has(world.run(&["drain"]).tagged("give-up")[0], "is empty");
    world.configure(config);
    world.run(&["retry"]).ok();
    world.run(&["drain"]).ok();
    assert_eq!(
        (fake.seen("remove").len(), world.states()),
        (1, vec!["fake fresh".into()])
    );
}

#[test]
fn a_sync_that_was_pausing_does_not_undo_a_removal() {
    let world = World::new();
    let script = json!({"update": [[{"toolError": "down"}], [{"reply": "done"}]]});
    let fake = world.serve(
        script,
        json!({"tools": {"update": "update", "remove": "remove"}}),
    );
    world.configure(merged(
        world.config(),
        json!({"maxAttempts": 2, "backoffSeconds": 1000}),
    ));
    let repo = world.repo("r");
    let sync = repo.start(&["sync"]);
    wait_until("the job pauses", || {
        world.status()["queue"][0]["attempts"] == 1
    });
    repo.run(&["remove"]).ok();
    sync.finish().ok().says("[skip]");
    assert_eq!((fake.seen("update").len(), world.states().len()), (1, 0));
}

#[test]
fn what_was_removed_is_printed_even_if_a_later_backend_hangs() {
    let world = World::new();
    let tools = json!({"update": "update", "remove": "remove"});
    let fake = world.serve(
        json!({"remove": [[{"await": "never"}]]}),
        json!({"alongside": true, "tools": tools, "killAfterMs": 50}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    let remove = repo.start(&["remove"]);
    fake.wait_for("remove", 1);
    signal(remove.pid, rustix::process::Signal::INT);
    assert_snapshot!(remove.finish(), @"
    ✔ local: removed the index of $HOME/workspace/r
    [killed]
    ");
    wait_until("the server is gone", || {
        !fake.pids().into_iter().any(is_alive)
    });
}
