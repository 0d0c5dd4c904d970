//! A HOME as 0.5 leaves it.

use crate::support::*;

/// With 0.5's SocratiCode entry, its dispatchers, and `npx` standing for the fake server.
fn old_home(script: Value) -> (World, Fake) {
    let mut world = World::new();
    let fake = Fake::new(&world, "fake", script);
    world.script(
        "bin/npx",
        &format!(
            "exec '{}' '{}'",
            Fake::program().display(),
            fake.dir.display()
        ),
    );
    world.link_program("bin/codeindex-sync");
    world.path.push(world.home.join("bin"));
    let tools = json!({
        "update": "codebase_update", "index": "codebase_index", "status": "codebase_status",
        "list": "codebase_list_projects", "remove": "codebase_remove",
    });
    let entry = json!({
        "name": "socraticode", "command": "npx", "args": ["-y", "socraticode"], "tools": tools, "repoArg": "projectPath",
        "detectFiles": [".socraticode.json"], "markerContent": "{\"projectId\":\"${name}\"}\n",
        "busyMarkers": ["another indexer", "BUSY"], "timeoutMs": 3_600_000,
    });
    world.configure(json!({"root": world.home.join("workspace"), "providers": [entry]}));
    (world, fake)
}

fn claimed<'a>(world: &'a World, name: &str) -> Repo<'a> {
    let repo = world.repo(name);
    repo.commit(".socraticode.json", "{\"projectId\":\"x\"}");
    repo
}

fn leave_job(world: &World, folder: &str, repo: &Repo, more: &str) {
    let job = format!(
        "repo_path={}\nhook=post-merge\nenqueued_at=2026-01-31T09:15:02Z\nattempts=0\n{more}",
        repo.path()
    );
    world.write(
        world
            .state()
            .join(folder)
            .join(repo.path().replace('/', "_") + ".job"),
        job,
    );
}

#[test]
fn the_whole_command_table_runs() {
    let (world, fake) = old_home(json!({
        "codebase_status": [[{"reply": "Indexed chunks: 3"}]], "codebase_list_projects": [[{"reply": "Known projects:"}]],
    }));
    let [queued, running, parked, own_hooks] =
        ["queued", "running", "parked", "own.hooks"].map(|name| claimed(&world, name));
    leave_job(&world, "queue", &queued, "");
    leave_job(&world, "processing", &running, "pid=99999999\n");
    leave_job(
        &world,
        "failed",
        &parked,
        "full=1\nlast_error=Qdrant is down\nfailed_at=2026-01-31T09:16:00Z\n",
    );
    world.write(world.state().join("worker.lock/pid"), "99999999\n");
    let scripts = world.state().join("repo-hooks").join(
        own_hooks
            .path()
            .replace(|c: char| !c.is_alphanumeric(), "_"),
    );
    world.write_0_5_dispatchers(&scripts);
    world.write(scripts.join(".original-hooks-path"), ".husky/_");
    own_hooks.git(&["config", "core.hooksPath", scripts.to_str().unwrap()]);
    world.install_0_5();
    let config = world.read(world.config_file());

    let table = [
        ("status", 0, "Qdrant is down"),
        ("doctor", 1, "Parked"),
        ("unlock", 0, "Deleted"),
        ("once", 0, "[ok]"),
        ("drain", 0, "1 indexed"),
        ("retry parked", 0, "Requeued"),
        ("forget --all", 0, "No job"),
        ("drain", 0, ", full)"),
        ("doctor", 0, "hooks of 0.5"),
        ("list", 0, "indexed, 3 chunks"),
        ("list --all --stale", 0, "No listed project needs attention"),
        ("sync", 0, "[unchanged]"),
        ("log 1", 0, "[unchanged]"),
        ("providers", 0, "socraticode"),
        ("providers --example", 0, "my-backend"),
        ("extensions", 0, "the first provider that claims"),
        ("worktrees --prune", 0, "live"),
        (
            "cleanup --apply",
            0,
            "No index belongs to a deleted project",
        ),
        ("claim", 0, "already"),
        ("unclaim", 0, "Deleted"),
        ("claim", 0, "Wrote"),
        ("completion zsh", 0, "#compdef"),
        ("init", 1, "already exists"),
        ("verify", 1, "QDRANT_URL"),
        ("unschedule", 0, "No timer"),
        ("schedule --interval 5", 1, "is not in 10.."),
        ("hook pre-commit x", 0, ""),
        ("help sync", 0, "--full"),
    ];
    for (command, code, text) in table {
        let run = queued
            .run(&command.split(' ').collect::<Vec<_>>())
            .exits(code);
        assert_has(&(run.stdout + &run.stderr), text);
    }
    assert_eq!(
        fake.arguments("codebase_index"),
        [json!({"projectPath": parked.path()})],
        "only the job that asked for it"
    );
    assert_eq!(
        fake.seen("start")[0]["env"]["SOCRATICODE_AUTO_RESUME"],
        "off"
    );

    let is_followed = |repo: &Repo| {
        let before = fake.seen("codebase_update").len();
        repo.git(&["commit", "--allow-empty", "-m", "x"]);
        fake.wait_for("codebase_update", before + 1);
        world.wait_until_idle();
    };
    is_followed(&running);
    world.run(&["install"]).ok();
    running.run(&["doctor"]).ok().omits("hooks of 0.5");
    is_followed(&running);
    is_followed(&own_hooks);
    own_hooks.run(&["uninstall-repo"]).ok();
    assert_eq!(
        (
            &*own_hooks.git(&["config", "core.hooksPath"]),
            scripts.exists()
        ),
        (".husky/_", false)
    );
    world.run(&["uninstall"]).ok();
    assert_lacks(&world.read(".gitconfig"), "hook");
    assert_eq!(world.read(world.config_file()), config);
}

#[test]
fn failures_that_socraticode_reports_as_replies_are_no_success() {
    let (world, fake) = old_home(json!({}));
    let repo = claimed(&world, "r");
    fake.rescript(json!({"codebase_update": [[{"reply": "❌ Docker is not available."}]]}));
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via socraticode (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: ❌ Docker is not available. (via socraticode)
    [exit 1]
    ");
    fake.rescript(json!({"codebase_update": [[{"reply": "Updated: 0\nAnother process is already indexing this project, skipping"}]]}));
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via socraticode (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the last attempt did not finish (via socraticode)
    $TIME [busy] $HOME/workspace/r — Another process is already indexing this project, skipping (via socraticode)
    ");
}

#[test]
fn the_jobs_of_0_5_are_migrated_once_whatever_its_lock_says() {
    let (world, _fake) = old_home(json!({}));
    let [early, late] = ["early", "late"].map(|name| claimed(&world, name));
    leave_job(&world, "queue", &early, "");
    let live_pid = std::process::id().to_string();
    world.write(world.state().join("worker.lock/pid"), live_pid);
    assert_snapshot!(world.run(&["drain"]), @"
    $TIME [start] $HOME/workspace/early via socraticode (attempt 1/1)
    $TIME [ok] $HOME/workspace/early — Updated: 1 (via socraticode)
    ✔ 1 indexed
    ");

    leave_job(&world, "queue", &late, "");
    late.search(&["x"]).ok();
    assert_snapshot!(world.run(&["drain"]), @"• The queue is empty");
}

#[test]
fn a_newer_state_format_is_refused_and_left_alone() {
    let world = World::new();
    let repo = world.repo("r");
    world.write(world.state().join("format"), "3\n");
    assert_snapshot!(repo.sync(), @"
    [stderr]
    ✘ $HOME/.local/state/codeindex-sync has state format 3, from a newer codeindex-sync; this release reads format 2
      → upgrade codeindex-sync, or set CODEINDEX_SYNC_STATE to another folder
    [exit 1]
    ");
    assert_eq!(
        (
            world.state().read_dir().unwrap().count(),
            &*world.read(world.state().join("format"))
        ),
        (1, "3\n")
    );
}
