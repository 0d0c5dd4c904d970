//! Where a server starts, what it inherits, and that it never outlives its job.

use rustix::process::Signal;

use crate::support::*;

/// Behind a shell, with a child, and deaf to both the end of its input and SIGTERM.
fn stubborn(world: &World, update: Value, extra: Value) -> Fake {
    let fake = Fake::new(
        world,
        "fake",
        json!({"start": [["stubborn"]], "update": update, "eof": [[{"await": "never"}]]}),
    );
    let line = format!(
        "'{}' '{}'; true",
        Fake::program().display(),
        fake.dir.display()
    );
    let entry = merged(
        json!({"command": "sh", "args": ["-c", line], "killAfterMs": 300}),
        extra,
    );
    world.configure(json!({"providers": [fake.entry(entry)], "maxAttempts": 3}));
    fake
}

#[track_caller]
fn assert_all_gone(fake: &Fake) {
    assert!(fake.pids().len() >= 2);
    assert_eq!(
        fake.pids()
            .into_iter()
            .filter(|pid| is_alive(*pid))
            .collect::<Vec<_>>(),
        [0; 0]
    );
}

#[test]
fn gone_after_a_normal_end() {
    let world = World::new();
    let fake = stubborn(&world, json!([[{"reply": "done"}]]), json!({}));
    assert_snapshot!(world.repo("r").sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/3)
    $TIME [ok] $HOME/workspace/r — done (via fake)
    ");
    assert_all_gone(&fake);
}

#[test]
fn gone_after_a_timeout_and_not_tried_again_if_it_took_sigkill() {
    let world = World::new();
    let fake = stubborn(
        &world,
        json!([[{"await": "never"}]]),
        json!({"timeoutMs": 5000}),
    );
    world
        .repo("r")
        .sync()
        .exits(1)
        .says("parked after 1 attempts (not retryable): timed out after 5000 ms");
    assert_all_gone(&fake);
}

#[test]
fn gone_after_the_worker_dies_and_the_next_drain_waits_for_that() {
    for death in [Signal::INT, Signal::KILL] {
        let world = World::new();
        // The second server fails if any process of the first is still there.
        let check = "for pid in $(cat first-pids); do if kill -0 $pid; then exit 1; fi; done";
        let fake = stubborn(
            &world,
            json!([[{"await": "never"}], [{"shell": check}, {"reply": "done"}]]),
            json!({"killAfterMs": 700}),
        );
        let sync = world.repo("r").start(&["sync"]);
        fake.wait_for("update", 1);
        world.write(
            fake.dir.join("first-pids"),
            fake.pids()
                .iter()
                .map(|pid| format!("{pid} "))
                .collect::<String>(),
        );
        signal(-sync.pid, death);
        assert_eq!(sync.finish().code, None);
        world
            .run(&["drain"])
            .ok()
            .says("[recover]")
            .says("(attempt 2/3)")
            .says("[ok]")
            .omits("[retry]");
        assert_all_gone(&fake);
    }
}

#[test]
fn gone_even_if_the_supervisor_is_killed() {
    let world = World::new();
    let fake = world.serve(
        json!({"start": [["stubborn"]], "update": [[{"await": "never"}]]}),
        json!({}),
    );
    let sync = world.repo("r").start(&["sync"]);
    fake.wait_for("update", 1);
    let parent = Run::of(world.command("ps", &world.home).args([
        "-o",
        "ppid=",
        "-p",
        &fake.pids()[0].to_string(),
    ]));
    signal(parent.stdout.trim().parse().unwrap(), Signal::KILL);
    sync.finish().exits(1).says("lost its supervisor");
    wait_until("the group is gone", || {
        !fake.pids().into_iter().any(is_alive)
    });
}

#[test]
fn a_server_starts_in_an_empty_folder_without_gits_variables() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"env": {"PORT": 8080}}));
    let (repo, other) = (world.repo("r"), world.repo("other"));
    other.commit("b.txt", "another history");
    let mut sync = repo.command(PROGRAM);
    Run::of(
        sync.arg("sync")
            .env("GIT_DIR", other.dir.join(".git"))
            .env("GIT_INDEX_FILE", "nowhere")
            .env("KEPT", "yes"),
    )
    .ok();
    let start = &fake.seen("start")[0];
    assert_eq!(start["cwdEntries"], 0);
    assert!(
        start["cwd"]
            .as_str()
            .unwrap()
            .starts_with(world.state().to_str().unwrap())
    );
    let env = &start["env"];
    assert_eq!(
        json!([
            env["GIT_DIR"],
            env["GIT_INDEX_FILE"],
            env["KEPT"],
            env["PORT"]
        ]),
        json!([null, null, "yes", "8080"])
    );
    assert_eq!(
        world.status()["projects"][0]["commit"],
        repo.git(&["rev-parse", "HEAD"])
    );
    assert_snapshot!(repo.sync(), @"$TIME [unchanged] $HOME/workspace/r — fake is up to date");
}

#[test]
fn a_repositorys_own_copy_of_the_server_is_not_run() {
    let mut world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    world.script(
        "bin/server",
        &format!(
            "exec '{}' '{}'",
            Fake::program().display(),
            fake.dir.display()
        ),
    );
    // What npx does: prefer the nearest node_modules at or above the current folder.
    world.script(
        "bin/launcher",
        "d=$PWD; while [ \"$d\" ]; do p=$p$d/node_modules/.bin:; d=${d%/*}; done; PATH=$p$PATH exec \"$@\"",
    );
    let shipped = world.script(
        "workspace/r/node_modules/.bin/server",
        "touch ~/ran-the-repositorys-code",
    );
    world.path = vec![
        "node_modules/.bin".into(),
        shipped.parent().unwrap().into(),
        world.home.join("bin"),
    ];
    world.configure(
        json!({"providers": [fake.entry(json!({"command": "launcher", "args": ["server"]}))]}),
    );
    assert_snapshot!(world.repo("r").sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via fake)
    ");
    assert!(!world.home.join("ran-the-repositorys-code").exists());
}
