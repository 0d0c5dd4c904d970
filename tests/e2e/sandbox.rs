//! What a plugin can and cannot do, tried by a guest that misbehaves on request.

use crate::support::*;

/// Syncs with the unruly guest, beside a provider that must finish whatever the guest does.
fn attempt_in(world: &World, repo: &Repo, settings: Value, entry: Value) -> Run {
    let bystander = Fake::new(world, "bystander", json!({}));
    let unruly = Fake::new(world, "unruly", json!({}))
        .entry(json!({"plugin": "unruly", "alongside": true, "settings": settings}));
    world.configure(json!({"providers": [bystander.entry(json!({})), merged(unruly, entry)]}));
    repo.git(&["commit", "-q", "--allow-empty", "-m", "again"]);
    repo.sync()
        .says(&format!("[ok] {} — Updated: 1", repo.path()))
}

fn attempt(settings: Value, entry: Value) -> Run {
    let world = World::new();
    world.add_unruly(json!({}));
    attempt_in(&world, &world.repo("r"), settings, entry)
}

#[test]
fn a_plugins_log_and_output_are_tagged() {
    let run = attempt(json!({"do": "log"}), json!({})).ok();
    let expected = [
        "debug] d",
        "info] two | lines",
        "warn] w",
        "error] e",
        "info] to stdout",
        "stderr] to stderr, unfinished",
    ];
    assert_eq!(
        run.tagged("unruly:"),
        expected.map(|line| format!("[unruly:{line}"))
    );
}

#[test]
fn a_trap_fails_only_its_job() {
    attempt(json!({"do": "panic"}), json!({}))
        .exits(1)
        .says("the plugin crashed")
        .says("deliberate panic")
        .says("backtrace: ");
    attempt(json!({"do": "exit"}), json!({}))
        .exits(1)
        .says("the plugin crashed");
    attempt(json!({"do": "stack"}), json!({}))
        .exits(1)
        .says("ran out of stack");
    attempt(json!({"do": "stack", "amount": 1000}), json!({})).ok();
}

#[test]
fn the_deadline_stops_spinning_sleeping_and_flooding() {
    for action in ["spin", "sleep", "flood", "repeat-acknowledgement"] {
        attempt(json!({"do": action}), json!({"timeoutMs": 300}))
            .exits(1)
            .says("timed out after 300 ms");
    }
    attempt(
        json!({"do": "sleep", "amount": 300}),
        json!({"timeoutMs": 60_000}),
    )
    .ok();
}

#[test]
fn a_log_flood_is_bounded_by_rotation() {
    let world = World::new();
    world.add_unruly(json!({"do": "flood", "amount": 5000}));
    world.configure(merged(world.config(), json!({"logMaxBytes": 10_000})));
    world.repo("r").sync().ok().says("line 4999");
    assert!(
        ["sync.log", "sync.log.1"]
            .iter()
            .all(|name| (1..11_000).contains(&world.read(world.state().join(name)).len()))
    );
}

#[test]
fn each_limit_stops_what_exceeds_it_and_nothing_within() {
    let limits = json!({"maxMemoryMb": 32, "maxDataMb": 2});
    let cases = [
        ("memory", 28, 32, "memory limit of 32 MiB"),
        ("handles", 2040, 2048, "limit of 2048 open handles"),
        ("readers", 4, 5, "more than 4 readers"),
        ("disk", 32, 33, "size limit of 2 MiB"),
        ("disk", 1, u64::MAX, "size limit of 2 MiB"),
        ("sessions-at-once", 1, 2, "too many MCP sessions"),
        ("sessions-in-turn", 8, 9, "too many MCP sessions"),
    ];
    for (action, within, beyond, reason) in cases {
        attempt(json!({"do": action, "amount": within}), limits.clone()).ok();
        attempt(json!({"do": action, "amount": beyond}), limits.clone())
            .exits(1)
            .says("(not retryable)")
            .says(reason);
    }
}

#[test]
fn only_regular_files_that_git_shows_can_be_read() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    let secret = world.write("workspace/outside/key", "top secret");
    repo.write("d/key", "public");
    repo.write(".env", "top secret");
    repo.write(".git/note", "top secret");
    repo.commit(".gitignore", ".env\n");
    repo.shell("rm -r d; ln -s ../outside d; ln -s ../outside/key link; git add link")
        .ok();
    let read = |action: &str, path: &str| {
        attempt_in(
            &world,
            &repo,
            json!({"do": action, "path": path}),
            json!({}),
        )
    };
    read("read", "a.txt").ok().says("read alpha");
    for path in [
        "../outside/key",
        secret.to_str().unwrap(),
        "link",
        "d/key",
        ".git/note",
        ".env",
        "./.env",
        "a.txt/../.env",
    ] {
        read("read", path)
            .exits(1)
            .says("is not a file of the checkout")
            .omits("top secret");
    }
    read("read-file", secret.to_str().unwrap())
        .exits(1)
        .omits("top secret");
}

#[test]
fn a_data_folder_is_private_and_leads_nowhere() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    let folder_of = |provider: &str| {
        let mut slots = world
            .state()
            .join("indexes")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        slots
            .find(|slot| slot.to_string_lossy().contains(provider))
            .unwrap()
            .join("data")
    };
    let (ours, theirs) = (folder_of(".unruly-"), folder_of(".local-").join("catalog"));
    std::os::unix::fs::symlink(&theirs, ours.join("link")).unwrap();
    let act = |action: &str, path: &str| {
        attempt_in(
            &world,
            &repo,
            json!({"do": action, "path": path}),
            json!({}),
        )
    };
    let sibling = format!(
        "../../{}",
        theirs
            .strip_prefix(world.state().join("indexes"))
            .unwrap()
            .display()
    );
    for path in [
        &format!("/data/{sibling}"),
        "/data/link",
        "/data/../snapshot",
    ] {
        act("read-file", path).exits(1).says(&format!("{path}: "));
    }
    act("load", &sibling).exits(1).says("not a plain file name");
    act("store", "../snapshot")
        .exits(1)
        .says("not a plain file name");
    act("load", "link").ok().says("loaded None");
    act("store", "link").ok();
    act("read-file", "/data/link").ok().says("read stored");
    assert_ne!(world.read(theirs), "stored");
}

#[test]
fn a_search_cannot_write_to_the_data_folder() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    world.use_unruly(json!({"do": "write-in-search"}));
    assert_snapshot!(repo.search(&["--provider", "unruly", "alpha"]), @"
    [stderr]
    ✘ unruly could not search: could write: (false, false)
    [exit 2]
    ");
}

#[test]
fn only_granted_variables_are_seen() {
    let env = json!({"GRANTED_VARIABLE": "yes", "OTHER": "no"});
    attempt(json!({"do": "variables"}), json!({"env": env}))
        .ok()
        .says(r#"sees [("GRANTED_VARIABLE", "yes")]"#);
}

#[test]
fn only_granted_ports_are_reached_directly_or_by_redirect() {
    let forbidden = Http::serve(|_| (200, ""));
    let elsewhere = format!("{}/", forbidden.url());
    let location = elsewhere.clone();
    let granted = Http::serve(move |request| {
        if request.path == "/away" {
            (302, location.clone())
        } else {
            (200, String::new())
        }
    });
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    let act = |action: &str, path: &str| {
        attempt_in(
            &world,
            &repo,
            json!({"do": action, "path": path, "url": granted.url()}),
            json!({}),
        )
    };
    act("get", &format!("{}/", granted.url()))
        .ok()
        .says("status 200");
    let grant = format!("host:{}", forbidden.address);
    for url in [elsewhere.clone(), format!("{}/away", granted.url())] {
        act("get", &url)
            .exits(1)
            .says(&format!("may not connect to {}", forbidden.address))
            .says(&format!("plugin grant unruly {grant}"));
    }
    act(
        "get",
        &format!("http://{}@{}/", granted.address, forbidden.address),
    )
    .exits(1);
    act("socket", &granted.address).exits(1).says("socket: ");
    assert_eq!((forbidden.seen().len(), granted.seen().len()), (0, 2));
    world.run(&["plugin", "grant", "unruly", &grant]).ok();
    act("get", &format!("{}/away", granted.url())).ok();
    assert_eq!(forbidden.seen().len(), 1);
}

#[test]
fn a_killed_job_resumes_from_what_was_acknowledged() {
    resumes(json!({}));
    resumes(json!({"command": "a-server-that-keeps-its-index"}));
}

fn resumes(entry: Value) {
    let (release, held) = std::sync::mpsc::channel::<()>();
    let server = Http::serve(move |request| {
        if request.body == "c" {
            let _ = held.recv();
        }
        (200, "")
    });
    let world = World::new();
    world.add_unruly(json!({"do": "post", "url": format!("{}/", server.url())}));
    world.configure(json!({"maxAttempts": 2, "providers": [merged(world.config()["providers"][0].take(), entry)]}));
    let repo = world.repo("r");
    repo.shell("touch b c d").ok();
    let sync = repo.start(&["sync"]);
    wait_until("the third file is posted", || server.seen().len() == 3);
    signal(sync.pid, rustix::process::Signal::KILL);
    sync.finish();
    drop(release);
    world.run(&["drain"]).ok().says("posted 2");
    assert_eq!(
        Vec::from_iter(server.seen().into_iter().map(|request| request.body)),
        ["a.txt", "b", "c", "c", "d"]
    );
}

#[test]
fn a_file_that_changes_while_it_is_read_counts_as_changed_next_time() {
    let world = World::new();
    let repo = world.repo("r");
    let (file, mut contents) = (repo.dir.join("a.txt"), ["passing", "alpha\n"].into_iter());
    let server = Http::serve(move |_| {
        std::fs::write(&file, contents.next().unwrap()).unwrap();
        (200, "")
    });
    let url = format!("{}/", server.url());
    world.add_unruly(json!({"do": "read-late", "url": url, "path": url}));
    repo.run(&["sync", "--provider", "unruly"]).ok();
    world.use_unruly(json!({"url": url}));
    repo.sync().ok().says("start-over=false changes=[~a.txt]");
}
