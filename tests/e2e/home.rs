//! A checkout that is the user's home, and what the config hides.

use crate::support::*;

/// A repository of dotfiles, with a key beside them and some work in a plain folder.
fn dotfiles(world: &World) -> (Repo<'_>, Repo<'_>) {
    let home = world.empty_repo("");
    home.write("bin/tool.py", "def read_key(): pass\n");
    home.git(&["add", "bin"]);
    home.git(&["commit", "-qm", "dotfiles"]);
    home.write(".aws/keys.py", "read_key = 'MADEUP'\n");
    home.write("scratch/x.py", "def read_key(): pass\n");
    world.repo("private").write("b.py", "read_key = 'MADEUP'\n");
    (home, world.at("scratch"))
}

#[test]
fn a_home_indexes_tracked_files_and_reads_untracked_ones_where_it_is_asked() {
    let world = World::new();
    let (home, scratch) = dotfiles(&world);
    let found = scratch
        .run(&["def", "read_key"])
        .ok()
        .complains("untracked files outside");
    assert_eq!(found.places(), ["../bin/tool.py:1", "x.py:1"]);
    assert_eq!(
        scratch
            .run(&["ask", "read key", "--json"])
            .ok()
            .hits()
            .len(),
        1
    );
    assert_eq!(scratch.run(&["find", "py"]).ok().stdout, "x.py\n");
    let searched = scratch.search(&["-l", "read_key"]).ok();
    assert_eq!((&*searched.stdout, &*searched.stderr), ("x.py\n", ""));
    assert_eq!(
        home.search(&["-l", "MADEUP", ".aws"]).ok().stdout,
        ".aws/keys.py\n"
    );
    assert_snapshot!(scratch.search(&["--all", "MADEUP"]), @"
    [stderr]
    ▲ untracked files are not covered, since this checkout is the home folder
    [exit 1]
    ");

    let listed = home.run(&["list", "--json"]).ok().json();
    let counts = Vec::from_iter(
        listed["providers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|provider| &provider["files"]),
    );
    assert_eq!(counts, [1, 1, 1]);
    assert_eq!(
        world.states(),
        ["local fresh", "ranked fresh", "symbols fresh"]
    );
}

#[test]
fn an_agent_gets_untracked_files_only_from_the_folder_below_home_where_it_started() {
    let world = World::new();
    let (home, scratch) = dotfiles(&world);
    let questions = [
        ("search", json!({"pattern": "read_key"})),
        ("definition", json!({"name": "read_key"})),
        ("ask", json!({"question": "read key"})),
        ("outline", json!({"path": "."})),
        ("find", json!({"pattern": "py"})),
    ];
    for (start, has_own_files) in [(&scratch, true), (&home, false)] {
        let mut served = Served::start(start.command(PROGRAM));
        for (tool, arguments) in &questions {
            let (_, text) = served.call(tool, arguments.clone());
            assert_has(&text, "bin/tool.py");
            assert_eq!(
                text.contains("scratch/x.py"),
                has_own_files,
                "{tool}: {text}"
            );
            let elsewhere = [".aws", "workspace/private"].map(|folder| world.home.join(folder));
            for extra in [
                json!({}),
                json!({"project": elsewhere[0]}),
                json!({"project": elsewhere[1]}),
            ]
            .into_iter()
            .chain(elsewhere.iter().map(|folder| json!({"path": folder})))
            .chain([json!({"path": elsewhere[0].join("keys.py")})])
            {
                let (_, text) = served.call(tool, merged(arguments.clone(), extra));
                assert!(
                    !text.contains("MADEUP") && !text.contains("b.py"),
                    "{tool}: {text}"
                );
                assert!(
                    !text.lines().any(|line| line.starts_with(".aws/keys.py")),
                    "{tool}: {text}"
                );
            }
        }
    }
}

#[test]
fn what_is_hidden_from_the_search_is_hidden_from_every_built_in_tool() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("secrets/prod.py", "def password(): password('quokka')\n");
    repo.run(&["def", "password"]).ok();
    repo.run(&["ask", "password"]).ok();
    repo.shell("git init -q secrets/clone; cp secrets/prod.py secrets/clone")
        .ok();
    let local = json!({"name": "local", "plugin": "local", "ignore": ["secrets/"]});
    let symbols =
        json!({"name": "symbols", "plugin": "symbols", "alongside": true, "ignore": ["!secrets/"]});
    world.configure(json!({"providers": [local, symbols]}));
    for question in [
        ["def", "password"],
        ["refs", "password"],
        ["ask", "password"],
        ["find", "prod"],
        ["outline", "."],
    ] {
        repo.run(&question).exits(1);
    }
    assert_snapshot!(repo.run(&["refs", "password"]), @"
    [stderr]
    ▲ what the config hides with `ignore` (!secrets/, secrets/) is not covered
    [exit 1]
    ");
    repo.run(&["tags", "-o", "-"]).ok().omits("password");
    for arguments in [
        json!({"path": "secrets/prod.py"}),
        json!({"project": "secrets/clone"}),
    ] {
        assert_lacks(
            &repo
                .call_tool("definition", merged(arguments, json!({"name": "password"})))
                .1,
            "def password",
        );
    }
}
