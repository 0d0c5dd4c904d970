//! Any file in the state folder may be empty, cut or altered, and any disk may be full.

use std::fs;

use crate::support::*;

#[test]
fn a_project_whose_record_is_lost_is_still_known_and_gets_it_back() {
    let world = World::new();
    let (lost, other) = (world.repo("lost"), world.repo("other"));
    [&lost, &other]
        .into_iter()
        .for_each(|repo| drop(repo.sync().ok()));
    world
        .at(world.state())
        .shell("cd indexes/lost-*; : > record.json")
        .ok();
    assert_eq!(
        world
            .at("workspace")
            .search(&["--all", "-l", "alpha"])
            .ok()
            .stdout,
        "lost/a.txt\nother/a.txt\n"
    );
    assert_eq!(world.states(), ["local fresh", "local fresh"]);
    assert_snapshot!(lost.sync(), @"$TIME [unchanged] $HOME/workspace/lost — local is up to date");
    assert_eq!(
        world.status()["projects"][0]["commit"],
        lost.git(&["rev-parse", "HEAD"])
    );
}

#[test]
fn damage_to_what_is_followed_neither_ends_it_nor_undoes_a_removal() {
    let world = World::new();
    let fake = world.serve(
        json!({}),
        json!({"alongside": true, "tools": {"update": "update", "remove": "remove"}}),
    );
    let (under_root, outside) = (world.repo("r"), world.empty_repo("outside"));
    for repo in [&under_root, &outside] {
        repo.sync().ok();
        repo.run(&["remove", "--provider", "fake"]).ok();
        repo.commit("b.txt", "beta\n");
    }
    world
        .at(world.state())
        .shell("for file in checkouts/*; do : > $file; done")
        .ok();
    outside.hook();
    world.run(&["sync", "--all"]).ok();
    assert_eq!(
        (fake.updated().len(), world.states()),
        (2, vec!["local fresh".into(); 2])
    );
}

#[test]
fn a_damaged_plugin_record_says_so_and_an_update_mends_it() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    world.write(world.state().join("plugins/unruly.json"), "");
    repo.sync()
        .exits(1)
        .says("is damaged")
        .says("plugin update unruly <source>");
    world
        .run(&[
            "plugin",
            "update",
            "--yes",
            "unruly",
            source(UNRULY).to_str().unwrap(),
        ])
        .ok();
    repo.sync().ok();
}

#[test]
fn an_index_that_was_copied_without_its_times_is_kept() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    world
        .at(world.state())
        .shell("cd ..; cp -R codeindex-sync copy; rm -r codeindex-sync; mv copy codeindex-sync")
        .ok();
    assert_eq!(world.states(), ["local fresh"]);
    assert_snapshot!(repo.sync(), @"$TIME [unchanged] $HOME/workspace/r — local is up to date");
}

#[test]
fn litter_is_swept_unless_its_owner_lives() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.worktree("side").sync().ok();
    repo.git(&["worktree", "remove", "side"]);
    let state = world.at(world.state());
    state.shell("touch .tmp-codeindex-sync-Killed; for dir in jobs indexes/*; do touch $dir/.tmpKilled; done; mkdir -p run/.tmpKilled; touch -t 200001010000 run/.tmp*").ok();
    let in_use = fs::File::create(world.state().join("jobs/.tmpInUse")).unwrap();
    in_use.lock().unwrap();
    world.run(&["sync", "--all"]).ok();
    assert_eq!(
        state
            .shell("find . -name '.tmp*' -o -name 'side-*'")
            .ok()
            .stdout,
        "./jobs/.tmpInUse\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_fails_the_command() {
    let world = World::new();
    world.repo("r").sync().ok();
    for args in [&["status", "--json"][..], &["log"]] {
        let full = fs::File::create("/dev/full").unwrap();
        Run::of(world.command(PROGRAM, &world.home).args(args).stdout(full))
            .exits(1)
            .complains("No space left");
    }
}

type Damage = fn(&mut Vec<u8>);

const DAMAGES: [(&str, Damage); 3] = [
    ("emptied", Vec::clear),
    ("cut", |bytes| bytes.truncate(bytes.len() / 2)),
    ("altered", |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    }),
];

#[test]
fn damaged_compiled_code_is_compiled_again() {
    let world = World::new();
    let (repo, cache) = (world.repo("r"), world.home.join("cache"));
    let search = || {
        Run::of(
            repo.command(PROGRAM)
                .env("CODEINDEX_SYNC_CACHE", &cache)
                .args(["search", "alpha"]),
        )
        .ok()
    };
    search();
    let file = cache.read_dir().unwrap().next().unwrap().unwrap().path();
    let sound = fs::read(&file).unwrap();
    for (name, damage) in DAMAGES {
        let mut bytes = sound.clone();
        damage(&mut bytes);
        fs::write(&file, bytes).unwrap();
        let run = search();
        assert_eq!(
            (&*run.stdout, &*run.stderr),
            ("a.txt:1:alpha\n", ""),
            "{name}"
        );
        assert!(fs::read(&file).unwrap() == sound, "{name}");
    }
}

#[test]
fn damage_to_the_record_of_a_failed_removal_is_not_silent() {
    let world = World::new();
    world.serve(
        json!({"remove": [[{"toolError": "down"}]]}),
        json!({"tools": {"update": "update", "remove": "remove"}}),
    );
    let repo = world.repo("r");
    for (name, damage) in DAMAGES {
        repo.sync().ok();
        repo.run(&["remove"]).exits(1);
        let file = world
            .state()
            .join("indexes")
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
            .join("removal.json");
        let mut bytes = fs::read(&file).unwrap();
        damage(&mut bytes);
        fs::write(&file, bytes).unwrap();
        let warnings = world.status()["warnings"].to_string();
        assert!(
            warnings.contains("removal.damaged") || warnings.contains("could not be removed"),
            "{name}: {warnings}"
        );
        world.run(&["sync", "--all"]).ok();
    }
}

/// A repository whose last commit is not indexed, and a state folder with every kind of file.
fn with_every_kind_of_file(world: &World) -> Repo<'_> {
    let refusal = json!([[{"rpcError": {"code": -32601, "message": "no handshake"}}]]);
    let fake = Fake::new(
        world,
        "fake",
        json!({"initialize": refusal, "update": [[{"reply": "already in progress"}]]}),
    );
    let receiver =
        Http::serve(|request| (if request.body == "a.txt" { 200 } else { 302 }, "nowhere"));
    world.add_unruly(json!({"do": "post", "url": format!("{}/", receiver.url())}));
    world.configure(json!({"providers": [world.config()["providers"][0], fake.entry(json!({"alongside": true}))]}));
    let repo = world.repo("r");
    repo.commit("b.txt", "word before\n");
    repo.worktree("linked").search(&["word"]).ok();
    world.run(&["drain"]).ok();
    // This parks a job that has acknowledged a file, and leaves the fake's job waiting.
    repo.sync().exits(1);
    repo.commit("b.txt", "word after\n");
    repo.hook();
    world.run(&["install"]).ok();
    fake.rescript(json!({"initialize": refusal}));
    world.configure(merged(
        world.config(),
        json!({"providers": [
            {"name": "unruly", "plugin": "unruly", "alongside": true}, fake.entry(json!({"alongside": true})),
        ]}),
    ));
    repo
}

#[test]
fn any_damage_to_any_file_gives_a_repair_or_a_true_message() {
    let world = World::new();
    let repo = with_every_kind_of_file(&world);
    let files = walkdir::WalkDir::new(world.state())
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let files = files.filter(|file| {
        file.metadata()
            .is_ok_and(|meta| meta.is_file() && meta.len() > 0)
    });
    // The worktree's index has no kind of file that the checkout's lacks.
    let files = Vec::from_iter(
        files
            .map(walkdir::DirEntry::into_path)
            .filter(|file| !file.to_str().unwrap().contains("indexes/linked")),
    );
    let kinds = [
        "format",
        "path",
        "sync.log",
        "worker.json",
        "wakeups/",
        "jobs/",
        "parked/",
        "checkouts/",
        "worktrees/",
        ".wasm",
        "unruly.json",
        "snapshot",
        "journal",
        "record.json",
        ".files",
        "catalog",
        ".segment",
    ];
    for kind in kinds {
        assert!(
            files
                .iter()
                .any(|file| file.to_str().unwrap().contains(kind)),
            "no {kind} among {files:?}"
        );
    }
    let state = world.at(world.state().parent().unwrap());
    state.shell("cp -pR codeindex-sync sound").ok();
    for (file, (name, damage)) in files
        .iter()
        .flat_map(|file| DAMAGES.map(|damage| (file, damage)))
    {
        state
            .shell("rm -r codeindex-sync; cp -pR sound codeindex-sync")
            .ok();
        let mut bytes = fs::read(file).unwrap();
        damage(&mut bytes);
        fs::write(file, bytes).unwrap();
        println!("{} is {name}", file.display());

        let mut indexes = world.status()["projects"].as_array().unwrap().clone();
        indexes.retain(|index| index["path"] == repo.path());
        assert!(
            !indexes.is_empty() && indexes.iter().all(|index| index["state"] != "fresh"),
            "{indexes:?}"
        );
        let cached = repo.search(&["--cached", "after"]);
        assert!(
            cached.stdout == "b.txt:1:word after\n" || cached.stderr.contains("is behind"),
            "{cached:?}"
        );
        assert_eq!(repo.search(&["word"]).ok().stdout, "b.txt:1:word after\n");
        let sync = repo.sync();
        // Only a plugin cannot be made again from what is here.
        if sync.code != Some(0) && file.parent().unwrap().ends_with("plugins") {
            sync.exits(1).says("plugin update");
        } else {
            sync.ok();
        }
        let cached = repo.search(&["--cached", "word"]).ok();
        assert_eq!(
            (&*cached.stdout, &*cached.stderr),
            ("b.txt:1:word after\n", "")
        );
    }
}

#[test]
fn a_job_killed_between_its_success_and_deleting_its_journal_is_mended_by_the_next() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    // A file that is too new for its stamp to be trusted gets a new baseline anyway.
    let baseline = || {
        world
            .at(world.state())
            .shell("ls -i indexes/*/snapshot; cksum indexes/*/snapshot")
            .ok()
            .stdout
    };
    wait_until("a sync leaves the baseline alone", || {
        let before = baseline();
        repo.sync().ok();
        before == baseline()
    });
    world
        .at(world.state())
        .shell("cd indexes/*; : > journal")
        .ok();
    repo.sync().ok().says("[unchanged]");
    assert_eq!(repo.search(&["--cached", "alpha"]).ok().stderr, "");
    repo.run(&["list", "--all"]).ok().omits("incomplete");
}
