//! What was built against a release, or stored by one, keeps working. The components in
//! `tests/guests/frozen` and the archives in `tests/fixtures` are never made again. Between them,
//! the components have every export that is new in the WIT that they are named after.

use crate::support::*;

fn test_frozen(name: &str, digest: &str, args: &[&str]) -> Run {
    let (world, file) = (World::new(), source("tests/guests/frozen").join(name));
    world
        .run(&["plugin", "inspect", file.to_str().unwrap()])
        .ok()
        .says(digest);
    world
        .run(&[&["plugin", "test", file.to_str().unwrap()], args].concat())
        .ok()
}

#[test]
fn components_built_against_wit_1_0_0_still_run() {
    test_frozen("local-1.0.0.wasm", "0ee6b8901c048647", &[])
        .says("✔ status")
        .says("✔ search")
        .says("✔ verification");

    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    let (tools, program) = (
        r#"tools={"update":"update","remove":"remove"}"#,
        Fake::program(),
    );
    let args = [
        "--setting",
        tools,
        "--",
        program.to_str().unwrap(),
        fake.dir.to_str().unwrap(),
    ];
    test_frozen("mcp-1.0.0.wasm", "5f6f0b983538b92b", &args)
        .says("✔ health")
        .says("✔ removal");
}

#[test]
fn a_component_built_against_wit_1_1_0_still_runs() {
    let (world, file) = (
        World::new(),
        source("tests/guests/frozen/unruly-1.1.0.wasm"),
    );
    world
        .run(&["plugin", "add", "--yes", file.to_str().unwrap()])
        .ok()
        .says("a2180cafc5bf19af")
        .says("Acts as told");
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(repo.run(&["call", "unruly", "act", "do=mix"]), @r#"
    some text
    {
      "a": [
        1
      ]
    }
    a.txt:1:a hit
    [stderr]
    ▲ a | note
    ▲ these are 1 of 7; for more, add 'cursor=next one'
    "#);
    repo.run(&["call", "unruly", "act", "do=hash", "path=a.txt"])
        .ok()
        .says("hash 3bddaa0189adc31f");
    world.use_unruly(json!({"do": "tell-folders"}));
    assert_snapshot!(repo.run(&["search", "--provider", "unruly", "x", "a.txt"]), @r#"
    [stderr]
    ✘ unruly could not search: folders ["a.txt"]
    [exit 2]
    "#);
}

#[test]
fn a_component_that_uses_the_git_and_line_imports_of_wit_1_1_0_still_runs() {
    let (world, file) = (World::new(), source("tests/guests/frozen/mcp-1.1.0.wasm"));
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "own",
            file.to_str().unwrap(),
        ])
        .ok()
        .says("b2bece228e33a8a6");
    let hits = json!([{"path": "a.txt", "line": "1-4", "text": "alpha"}]).to_string();
    let search = json!({"tool": "search", "arguments": {"from": "${remoteUrl} ${branch}"}});
    let entry = json!({"plugin": "own", "tools": {"update": "update", "search": search}});
    let (fake, repo) = (
        world.serve(json!({"search": [[{"reply": hits}]]}), entry),
        world.repo("r"),
    );
    repo.git(&["remote", "add", "origin", "/srv/r.git"]);
    repo.search(&["--provider", "fake", "--json", "x"])
        .ok()
        .says(r#""endLine":4"#);
    assert_eq!(
        fake.arguments("search"),
        [json!({"from": "/srv/r.git main"})]
    );
}

/// Installs a frozen component, after checking that it is still the one that was frozen.
fn add_frozen(world: &World, name: &str, digest: &str) {
    let file = source("tests/guests/frozen").join(name);
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            name.trim_end_matches("-1.2.0.wasm"),
            file.to_str().unwrap(),
        ])
        .ok()
        .says(digest);
}

#[test]
fn a_component_of_the_world_provider_of_wit_1_2_0_still_runs() {
    let world = World::new();
    add_frozen(&world, "unruly-1.2.0.wasm", "75b9b3714fdf6358");
    let repo = world.repo("r");
    repo.sync().ok().says("changes=[+a.txt]");

    for number in 1..200 {
        repo.write(number.to_string(), "");
    }
    world.use_unruly(json!({"do": "parts", "amount": 1}));
    let has_one_core = std::thread::available_parallelism().unwrap().get() == 1;
    let count_in_parts = if has_one_core { 0 } else { 200 };
    repo.run(&["sync", "--full"])
        .ok()
        .says(&format!("— {count_in_parts} of 200 in parts"));
}

#[test]
fn a_component_of_the_world_complete_provider_of_wit_1_2_0_still_runs() {
    let world = World::new();
    add_frozen(&world, "complete-1.2.0.wasm", "c2b632c6931ac11c");
    let repo = world.repo("r");
    repo.sync().ok().says("stored the paths");
    repo.run(&["list"]).ok().says("complete: indexed, 1 file");
    repo.run(&["list", "--all"]).says("/srv/example");
    repo.doctor().says("needs no backend");
    repo.search(&["--provider", "complete", "alpha"])
        .ok()
        .says("a.txt:1:alpha");
    repo.run(&["verify", "--provider", "complete", "."])
        .ok()
        .says("the list of paths");
    repo.run(&["call", "complete", "count"])
        .ok()
        .says("1 paths");
    repo.run(&["remove", "--provider", "complete"]).ok();
}

#[test]
fn components_of_the_language_worlds_of_wit_1_2_0_still_run() {
    let world = World::new();
    // The worlds are `language` and `language-with-modules`, and `symbols` reads their facts.
    add_frozen(&world, "unruly-language-1.2.0.wasm", "37f54dc24fa9871f");
    add_frozen(&world, "go-1.2.0.wasm", "c40e1157a2793869");
    add_frozen(&world, "symbols-1.2.0.wasm", "977ca4c51d196ba2");
    let repo = world.repo("r");
    repo.write("a.toy", "def glow\n");
    repo.write("go.mod", "module example.invalid/shop\n");
    repo.write("money/round.go", "package money\nfunc Round() {}\n");
    repo.write(
        "main.go",
        "package main\nimport \"example.invalid/shop/money\"\nfunc main() { money.Round() }\n",
    );
    assert_snapshot!(repo.run(&["call", "symbols", "definition", "name=glow"]), @r"a.toy:1:glow  [function, line 1]");
    assert_snapshot!(repo.run(&["call", "symbols", "definition", "name=main.go:3:21"]), @r"money/round.go:2:func Round()  [function, line 2]");
    assert_eq!(world.config()["providers"][0]["plugin"], "symbols");
}

#[test]
fn an_installed_local_of_1_0_0_starts_over_when_it_is_updated() {
    let world = World::new();
    let released = source("tests/guests/frozen/local-1.0.0.wasm");
    let current = source("plugins/prebuilt/local.wasm");
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "own",
            released.to_str().unwrap(),
        ])
        .ok();
    let repo = world.repo("r");
    repo.write("old", "get_name");
    repo.sync().ok();

    world
        .run(&[
            "plugin",
            "update",
            "--yes",
            "own",
            current.to_str().unwrap(),
        ])
        .ok();
    let found = repo.search(&["--cached", "--provider", "own", "-l", "get_name"]);
    assert_eq!(found.ok().stdout, "old\n");
    assert_has(
        &world.log(),
        "starting over: the plugin's index version changed",
    );
}

/// Unpacks a HOME that a release wrote, with a project named `shop`.
fn home_in_format(format: u32) -> World {
    let (mut world, old_home) = (World::new(), &format!("/tmp/format-{format}"));
    let archive = source(&format!("tests/fixtures/state-format-{format}.tar.gz"));
    world
        .at("")
        .shell(&format!("tar -xzof '{}'", archive.display()))
        .ok();

    // Stored files hold the project's path, and are named after its hash.
    let home = world.home.to_str().unwrap();
    let [old_key, key] = [old_home.as_str(), home]
        .map(|home| sha256(format!("{home}/shop").as_bytes())[..16].to_owned());
    let entries = walkdir::WalkDir::new(home)
        .contents_first(true)
        .sort_by_file_name();
    for entry in entries.into_iter().map(Result::unwrap) {
        if let Some(text) = std::fs::read_to_string(entry.path())
            .ok()
            .filter(|text| text.contains(old_home))
        {
            std::fs::write(
                entry.path(),
                text.replace(old_home, home).replace(&old_key, &key),
            )
            .unwrap();
        }
        let name = entry.file_name().to_str().unwrap().replace(&old_key, &key);
        std::fs::rename(entry.path(), entry.path().with_file_name(name)).unwrap();
    }
    world.link_program("bin/codeindex-sync");
    world.path.push(Fake::program().parent().unwrap().into());
    world
}

/// In it, `shop` has three indexes, a parked job, and the dispatchers of `install-repo`.
#[test]
fn state_format_1_opens_whole_and_only_local_is_indexed_again() {
    let world = home_in_format(1);
    let (shop, graph) = (world.at("shop"), Fake::new(&world, "graph", json!({})));
    assert_eq!(
        world.states(),
        ["down failed", "graph fresh", "local stale", "symbols fresh"]
    );
    let parked = world.status()["parked"][0].take();
    assert_eq!(parked["error"], "database down");
    assert_eq!(
        parked["log"],
        json!(["[down:error] no route to the database"])
    );
    for provider in ["local", "symbols"] {
        let found = shop
            .search(&["--cached", "--provider", provider, "beacon"])
            .ok();
        assert_eq!(
            (&*found.stdout, &*found.stderr),
            ("src/more.py:1:def beacon(): pass\n", "")
        );
    }
    // Twice, since the first sync may store the state anew.
    for _ in 0..2 {
        assert_eq!(shop.sync().exits(1).tagged("unchanged").len(), 3);
    }
    assert_eq!(graph.events(), [] as [Value; 0]);
    // Each of the three indexes now has a table of files, and the list of paths that format 1 kept is gone.
    let stored = world
        .at(world.state())
        .shell("cat format; ls indexes/*/*.files | wc -l; find . -name members")
        .ok();
    assert_eq!(stored.stdout, "2\n3\n");

    Fake::new(&world, "down", json!({}));
    shop.commit("new.py", "lighthouse");
    world.wait_until_idle();
    assert_eq!(world.read("pre-commit-ran"), "ran\n");
    assert_eq!(
        world.states(),
        ["down fresh", "graph fresh", "local fresh", "symbols fresh"]
    );
    assert_eq!(
        world
            .log()
            .matches("1 added, 0 modified, 0 deleted")
            .count(),
        4
    );
    shop.run(&["uninstall-repo"]).ok();
    shop.shell("git config core.hooksPath").exits(1);
}

#[test]
fn state_format_2_opens_whole_and_only_the_built_ins_are_indexed_again() {
    let world = home_in_format(2);
    let (shop, graph) = (world.at("shop"), Fake::new(&world, "graph", json!({})));
    let states = [
        "down failed",
        "graph fresh",
        "local stale",
        "ranked stale",
        "symbols stale",
        "unruly fresh",
    ];
    assert_eq!(world.states(), states);
    // The index of `symbols` must now hold the words of other files too.
    assert_eq!(
        shop.run(&["def", "beacon"])
            .ok()
            .says("src/more.py:1:")
            .stderr,
        ""
    );
    // The index of `ranked` holds each file's kind, and the rules for tests have changed.
    shop.run(&["ask", "beacon"]).ok();
    // The index of `local` must hold more kinds of term.
    shop.search(&["beacon"]).ok();
    assert_eq!(world.status()["parked"][0]["error"], "database down");
    let log = world.log();
    for question in [
        &["search", "--cached", "beacon"][..],
        &["def", "beacon"],
        &["ask", "beacon"],
    ] {
        assert_eq!(shop.run(question).ok().says("src/more.py:1:").stderr, "");
    }
    assert_snapshot!(world.run(&["plugin", "install"]), @"✔ unruly 0.1.0 is installed already");
    assert_eq!(world.log(), log);
    assert_eq!(
        (
            shop.sync().exits(1).tagged("unchanged").len(),
            graph.events().len()
        ),
        (5, 0)
    );
}
