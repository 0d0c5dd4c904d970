//! "Fresh" is said only on evidence.

use std::fs;

use crate::support::*;

#[test]
fn a_backend_index_that_was_deleted_or_made_anew_is_rebuilt() {
    let world = World::new();
    let make = json!([[{"shell": "mkdir -p ~/workspace/r/.index; touch ~/workspace/r/.index/db"}, {"reply": "done"}]]);
    let fake = world.serve(
        json!({"update": make, "index": make}),
        json!({"indexPaths": [".index/db"], "ignore": [".index/"]}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    repo.shell("echo the backend writes >> .index/db").ok();
    assert_eq!(world.states(), ["fake fresh"]);
    for (round, damage) in [
        "git clean -qfdx",
        "touch .index/new; mv .index/new .index/db",
    ]
    .into_iter()
    .enumerate()
    {
        repo.shell(damage).ok();
        world
            .run(&["status"])
            .ok()
            .says("stale")
            .says("the backend's index was deleted or replaced");
        repo.sync().ok();
        assert_eq!(
            (fake.seen("index").len(), world.states()),
            (round + 1, vec!["fake fresh".into()])
        );
    }
    // It has no tool for removal, and needs none for an index that went with the project.
    fs::remove_dir_all(&repo.dir).unwrap();
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    • fake cannot list its projects, so only our own records are checked
    ✔ fake: removed the index of $HOME/workspace/r
    ");
}

#[test]
fn a_file_that_the_backend_leaves_out_is_named_until_it_is_added() {
    let world = World::new();
    let fake = world.serve(
        json!({}),
        json!({"leavesOut": ["untracked"], "tools": {"update": "update", "search": "search"}}),
    );
    let repo = world.repo("r");
    repo.write("new.py", "");
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — Updated: 1; its backend leaves out untracked files until you `git add` them: new.py (via fake)
    ");
    world.run(&["status"]).ok().says("stale").says("new.py");
    assert_snapshot!(repo.search(&["--provider", "fake", "anything"]), @"
    Updated: 1
    [stderr]
    ▲ fake is incomplete: its backend leaves out untracked files until you `git add` them: new.py
    ");
    repo.git(&["add", "new.py"]);
    repo.sync().ok().omits("new.py");
    assert_eq!(
        (fake.updated().len(), world.states()),
        (2, vec!["fake fresh".into()])
    );
}

#[test]
fn a_variable_that_only_looks_like_a_credential_shapes_the_index() {
    let (world, mut env) = (World::new(), json!({}));
    let repo = world.repo("r");
    let changes = [
        ("MODEL", "small", 1),
        ("TOKENIZER", "bert", 2),
        ("TOKENIZER", "gpt2", 3),
        ("API_KEY", "sesame", 3),
    ];
    for (name, value, updates) in changes {
        env[name] = value.into();
        let fake = world.serve(json!({}), json!({"env": env}));
        repo.sync().ok();
        assert_eq!(fake.updated().len(), updates, "after {name}={value}");
    }
}

#[test]
fn a_config_that_is_empty_or_named_in_vain_is_said_to_be() {
    let world = World::new();
    let repo = world.repo("r");
    for args in [&["sync"][..], &["search", "alpha"], &["status"]] {
        Run::of(
            repo.command(PROGRAM)
                .env("CODEINDEX_SYNC_CONFIG", "typo.json")
                .args(args),
        )
        .ok()
        .complains("typo.json");
        assert_eq!(repo.run(args).ok().stderr, "");
    }
    for nothing in ["", "\u{feff}\n", "// to do\n"] {
        world.write(world.config_file(), nothing);
        repo.sync().ok().complains("config.json is empty");
    }
    assert_snapshot!(world.run(&["drain"]), @"
    $TIME [error] the config $HOME/.config/codeindex-sync/config.json is empty, so no provider but the built-in search is configured → restore the file, or delete it if you want no config
    • The queue is empty
    ");
}

#[test]
fn what_a_failed_job_changed_is_repaired_whatever_becomes_of_its_journal() {
    for damage in [": > journal", "rm journal", "echo rubbish > journal"] {
        let world = World::new();
        world.add_unruly(json!({}));
        let repo = world.repo("r");
        repo.sync().ok();
        repo.write("a.txt", "beta\n");
        repo.write("brief", "");
        world.use_unruly(json!({"do": "fail"}));
        repo.sync().exits(1);
        world
            .at(world.state())
            .shell(&format!("cd indexes/*unruly*; {damage}"))
            .ok();
        repo.shell("git checkout -q a.txt; rm brief").ok();
        world.use_unruly(json!({}));
        repo.sync()
            .ok()
            .says("start-over=false changes=[~a.txt -brief]");
    }
}

#[test]
fn a_file_that_a_failed_job_may_have_read_in_passing_is_indexed_again() {
    let world = World::new();
    let turns = json!([[{"reply": "done"}], [{"shell": "cd ~/workspace/r; echo x > a.txt; git checkout -q a.txt"}, {"toolError": "down"}], [{"reply": "done"}]]);
    let fake = world.serve(
        json!({"update": turns}),
        json!({"tools": {"update": {"tool": "update", "arguments": {"files": "${changed}"}}}}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    repo.write("b.txt", "");
    repo.sync().exits(1);
    repo.sync().ok();
    assert_eq!(
        fake.arguments("update")[2]["files"],
        json!(["a.txt", "b.txt"])
    );
}

#[test]
fn an_edit_that_keeps_a_files_size_and_time_is_seen() {
    let world = World::new();
    let repo = world.repo("r");
    // Once the file is older than a tick of the coarsest clock, its metadata alone is relied on.
    let written = repo
        .dir
        .join("a.txt")
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    let tick = if written
        .duration_since(std::time::UNIX_EPOCH)
        .unwrap()
        .subsec_nanos()
        == 0
    {
        4000
    } else {
        100
    };
    wait_until("the file is no longer new", || {
        written.elapsed().is_ok_and(|age| age.as_millis() > tick)
    });
    repo.sync().ok();
    repo.shell("touch -r a.txt ~/then; echo gamma > a.txt; touch -r ~/then a.txt")
        .ok();
    repo.search(&["gamma"]).ok();
    repo.sync().ok().says("1 modified");
}
