//! "No match" means that everything asked for was searched, whatever state the index is in.

use crate::support::*;

const MODES: [&str; 2] = ["-n", "--cached"];

fn configure_local(world: &World, entry: Value) {
    world.configure(
        json!({"providers": [merged(json!({"name": "local", "plugin": "local"}), entry)]}),
    );
}

#[test]
fn a_file_too_large_for_any_plugins_index_is_read_at_search_time() {
    let world = World::new();
    // It never names such a file as a candidate.
    let released = source("tests/guests/frozen/local-1.0.0.wasm");
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "old",
            "--setting",
            "maxFileBytes=10",
            released.to_str().unwrap(),
        ])
        .ok();
    let repo = world.repo("r");
    repo.write("large", "more than ten bytes\n");
    for edit in ["first", "second"] {
        repo.write("other", edit);
        repo.sync().ok();
        for mode in MODES {
            assert_eq!(
                repo.search(&[mode, "--provider", "old", "-l", "bytes"])
                    .ok()
                    .stdout,
                "large\n"
            );
        }
    }
}

#[test]
fn a_named_path_is_searched_even_if_it_is_ignored_or_binary() {
    let world = World::new();
    configure_local(&world, json!({"ignore": ["vendor/"]}));
    let repo = world.repo("r");
    for path in [
        "dist/app.js",
        "dist/kept",
        "dist/debug.log",
        "logs/a.log",
        "vendor/lib.js",
        ".git/note",
    ] {
        repo.write(path, "word\n");
    }
    repo.write("key.ts", "word\n\0");
    repo.write(".gitignore", "dist/\n*.log\n");
    repo.shell("git add -f dist/kept; mkfifo pipe").ok();
    repo.sync().ok();
    for mode in MODES {
        let holders = |path: &str| repo.search(&[mode, "-l", "word", path]).ok().stdout;
        assert_eq!(holders("."), "./dist/kept\n");
        assert_eq!(holders("dist"), "dist/app.js\ndist/kept\n");
        assert_eq!(holders("vendor"), "vendor/lib.js\n");
        assert_eq!(holders(".git"), ".git/note\n");
        for file in ["dist/app.js", "logs/a.log", "key.ts", ".git/note"] {
            assert_eq!(holders(file), format!("{file}\n"));
        }
        assert_eq!(
            world
                .at(repo.dir.join("dist"))
                .search(&[mode, "-l", "word"])
                .ok()
                .stdout,
            "app.js\nkept\n"
        );
        repo.search(&[mode, "word", "key.ts"])
            .ok()
            .says("binary file matches");
        repo.search(&[mode, "word", "pipe"])
            .exits(2)
            .complains("not a regular file");
        repo.search(&[mode, "word", "logs"])
            .exits(1)
            .complains("no files were searched in logs");
        repo.search(&[mode, "absent"]).exits(1).complains("vendor/");
    }
}

#[test]
fn globs_that_let_no_file_through_are_an_error() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("src/b.txt", "beta\n");
    for mode in MODES {
        repo.search(&[mode, "-g", "src", "beta"])
            .exits(2)
            .complains("no files were searched");
        assert_eq!(
            repo.search(&[mode, "-g", "src/**", "absent"])
                .exits(1)
                .stderr,
            ""
        );
    }
}

#[test]
fn a_folder_that_cannot_be_read_is_reported_through_any_glob() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("mkdir closed; chmod 0 closed").ok();
    Run::of(
        repo.without_privilege()
            .args(["search", "-g", "*.txt", "beta"]),
    )
    .exits(2)
    .complains("closed/*");
    repo.shell("chmod 700 closed").ok();
}

#[test]
fn a_clone_inside_the_checkout_is_read_but_never_indexed() {
    let world = World::new();
    world.add_unruly(json!({}));
    let (repo, clone) = (world.repo("r"), world.repo("r/clone"));
    repo.worktree("workspace/r/linked");
    clone.write(".gitignore", "built\n");
    clone.write("built", "alpha\n");
    repo.sync().ok().says("changes=[+a.txt]");
    for mode in MODES {
        assert_eq!(
            repo.search(&[mode, "-l", "alpha"]).ok().stdout,
            "a.txt\nclone/a.txt\n"
        );
        assert_eq!(
            repo.search(&[mode, "-l", "alpha", "clone"]).ok().stdout,
            "clone/a.txt\n"
        );
    }
    assert_eq!(world.states().len(), 2);
    clone.sync().ok();
    assert_eq!(
        repo.search(&["--all", "-l", "alpha"]).ok().stdout,
        "a.txt\nclone/a.txt\n"
    );
}

#[test]
fn in_a_clone_its_own_git_says_what_is_ignored() {
    let world = World::new();
    let (repo, clone) = (world.repo("r"), world.repo("r/clone"));
    world.repo("r/clone/inner");
    let files =
        "for file in tracked.log new.key private/file build/file; do echo word > $file; done";
    let rules =
        "echo '*.log' > .gitignore; echo private > .git/info/exclude; echo '*.key' > ~/rules";
    clone
        .shell(&format!(
            "mkdir private build; {files}; {rules}; echo word > inner/file"
        ))
        .ok();
    clone
        .shell("git add -f tracked.log; git config core.excludesFile ~/rules")
        .ok();
    repo.write(".gitignore", "build\n");
    assert_eq!(
        repo.search(&["-l", "word"]).ok().stdout,
        "clone/build/file\nclone/inner/file\nclone/tracked.log\n"
    );
    assert_eq!(
        repo.search(&["-l", "word", "clone/private"]).ok().stdout,
        "clone/private/file\n"
    );
    assert_eq!(
        repo.call_tool("search", json!({"pattern": "word", "path": "clone/build"}))
            .1,
        "clone/build/file:1:word"
    );
    repo.write(".gitignore", "clone\n");
    repo.search(&["-l", "word", "clone"])
        .ok()
        .says("clone/tracked.log")
        .omits("new.key");
}

#[test]
fn files_in_a_submodule_that_has_no_repository_are_searched() {
    let world = World::new();
    let repo = world.repo("r");
    world.repo("r/copied").write("built", "alpha\n");
    repo.shell("echo built > .gitignore; git add copied; rm -rf copied/.git")
        .ok();
    for mode in MODES {
        assert_eq!(
            repo.search(&[mode, "-l", "alpha"]).ok().stdout,
            "a.txt\ncopied/a.txt\n"
        );
    }
}

#[test]
fn a_project_without_a_file_for_the_globs_is_no_error_among_others() {
    let world = World::new();
    let (repo, other) = (world.repo("r"), world.repo("other"));
    other.write("b.py", "beta\n");
    repo.sync().ok();
    other.sync().ok();
    assert_eq!(
        repo.search(&["--all", "-g", "*.py", "beta"]).ok().stderr,
        ""
    );
    assert_snapshot!(repo.search(&["--all", "-g", "*.py", "absent"]), @"
    [stderr]
    ▲ no files were searched in .: the globs exclude every file; to name a folder, write folder/**
    [exit 1]
    ");
    repo.write("*", "beta\n");
    repo.search(&["-g", "*.txt", "beta"]).exits(1);
}

#[test]
fn smart_case_asks_the_index_what_it_asks_the_files() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("b", "Foobar\n");
    for (pattern, code) in [
        ("Foo[a-c&&[^B]]ar", 0),
        ("foobar", 0),
        ("FooBar", 1),
        (r"\Woobar|foo\S", 0),
        ("[A-E]oobar", 1),
    ] {
        repo.search(&["-S", pattern]).exits(code);
    }
}

fn ranking(paths: impl IntoIterator<Item = String>) -> Value {
    let hits = Vec::from_iter(
        paths
            .into_iter()
            .map(|path| json!({"path": path, "line": 1, "text": "hit"})),
    );
    json!([{"reply": json!({"results": hits}).to_string()}])
}

fn serve_hits(world: &World, script: Value, env: Value) -> Fake {
    let search = json!({"tool": "search", "arguments": {"limit": "${limit}"}});
    world.serve(
        script,
        json!({"env": env, "tools": {"update": "update", "search": search}}),
    )
}

#[test]
fn ranked_hits_are_normalised_and_filtered_before_they_are_cut() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("src/keep", "");
    let elsewhere = |count| (0..count).map(|number| format!("docs/{number}"));
    let spellings = [
        "./src/a".into(),
        "docs/../src/b".into(),
        format!("{}/src/c", repo.path()),
        format!("file://{}/src/d", repo.path()),
    ];
    let turns = json!([
        ranking(elsewhere(10)),
        ranking(elsewhere(12).chain(spellings)),
        ranking(elsewhere(10))
    ]);
    let fake = serve_hits(&world, json!({"search": turns}), json!({}));
    let search = || repo.search(&["--provider", "fake", "-l", "word", "src"]);
    assert_eq!(search().ok().stdout, "src/a\nsrc/b\nsrc/c\nsrc/d\n");
    assert_eq!(
        fake.arguments("search"),
        [json!({"limit": 10}), json!({"limit": 100})]
    );
    assert_snapshot!(search(), @"
    [stderr]
    ▲ fake ranks the whole project, and only 0 of its best 10 hits are in the paths asked for
    [exit 1]
    ");
}

#[test]
fn an_agent_gets_no_hit_in_an_ignored_file() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("echo .env > .gitignore; touch .env").ok();
    serve_hits(
        &world,
        json!({"search": [ranking([".env".into(), "a.txt".into()])]}),
        json!({}),
    );
    let (_, text) = repo.call_tool(
        "search",
        json!({"pattern": "word", "provider": "fake", "filesOnly": true}),
    );
    assert_eq!(
        text,
        "a.txt\n[1 hit left out: this server gives nothing from a file that git does not show]"
    );
    assert_eq!(
        repo.search(&["--provider", "fake", "-l", "word"])
            .ok()
            .stdout,
        ".env\na.txt\n"
    );
}

#[test]
fn an_agent_gets_no_hit_in_an_ignored_file_that_has_been_deleted() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(".gitignore", ".env\nsecrets/\n");
    let hits = [".env", "secrets/key", "deleted.txt", "a.txt"].map(String::from);
    serve_hits(&world, json!({"search": [ranking(hits)]}), json!({}));
    let (_, text) = repo.call_tool(
        "search",
        json!({"pattern": "word", "provider": "fake", "filesOnly": true}),
    );
    let warning = "[2 hits left out: this server gives nothing from a file that git does not show]";
    assert_eq!(text, format!("deleted.txt\na.txt\n{warning}"));
}

#[test]
fn a_deleted_file_is_withheld_if_any_repository_around_it_ignores_it() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("echo .env > .gitignore; git init -q clone; echo key > clone/.git/info/exclude")
        .ok();
    let hits = ["clone/key", "clone/.env", "clone/deleted.txt", "key"].map(String::from);
    serve_hits(&world, json!({"search": [ranking(hits)]}), json!({}));
    let (_, text) = repo.call_tool(
        "search",
        json!({"pattern": "word", "provider": "fake", "filesOnly": true}),
    );
    let warning = "[2 hits left out: this server gives nothing from a file that git does not show]";
    assert_eq!(text, format!("clone/deleted.txt\nkey\n{warning}"));
}

#[test]
fn the_rules_of_a_clone_cover_deleted_files_of_a_clone_inside_it() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("git init -q outer; git init -q outer/inner; echo key > outer/.git/info/exclude")
        .ok();
    serve_hits(
        &world,
        json!({"search": [ranking(["outer/inner/key".into(), "a.txt".into()])]}),
        json!({}),
    );
    let (_, text) = repo.call_tool(
        "search",
        json!({"pattern": "word", "provider": "fake", "filesOnly": true}),
    );
    assert_eq!(
        text,
        "a.txt\n[1 hit left out: this server gives nothing from a file that git does not show]"
    );
}

#[test]
fn an_agent_gets_no_hit_in_a_deleted_file_beyond_a_symlink() {
    let world = World::new();
    let repo = world.repo("r");
    world.repo("other");
    repo.shell("ln -s ../other link; test -d link/.git").ok();
    serve_hits(
        &world,
        json!({"search": [ranking(["link/key".into(), "a.txt".into()])]}),
        json!({}),
    );
    let (_, text) = repo.call_tool(
        "search",
        json!({"pattern": "word", "provider": "fake", "filesOnly": true}),
    );
    assert_eq!(
        text,
        "a.txt\n[1 hit left out: this server gives nothing from a file that git does not show]"
    );
}

#[test]
fn a_result_is_never_redacted() {
    let world = World::new();
    serve_hits(
        &world,
        json!({"search": [ranking(["bert_model.py".into()])]}),
        json!({"TOKENIZER": "bert"}),
    );
    let repo = world.repo("albert");
    assert_eq!(
        repo.search(&["--provider", "fake", "-l", "word"])
            .ok()
            .stdout,
        "bert_model.py\n"
    );
    world.run(&["status"]).ok().says(repo.path());
}

#[test]
fn a_backend_that_cannot_be_updated_still_answers_after_one_try() {
    for (update, cause) in [
        (json!({"reply": "already in progress"}), "busy"),
        (json!({"toolError": "store is down"}), "store is down"),
    ] {
        let world = World::new();
        let fake = serve_hits(
            &world,
            json!({"update": [[update]], "search": [ranking(["a.txt".into()])]}),
            json!({}),
        );
        world.configure(merged(world.config(), json!({"maxAttempts": 3})));
        world
            .repo("r")
            .search(&["--provider", "fake", "word"])
            .ok()
            .says("a.txt:1:hit")
            .complains(cause);
        assert_eq!(fake.updated().len(), 1);
    }
}

#[test]
fn an_index_that_cannot_be_built_is_tried_once_and_the_files_are_read() {
    let world = World::new();
    configure_local(&world, json!({"maxDataMb": 0.001}));
    let repo = world.repo("r");
    for mode in MODES {
        repo.run(&["search", mode, "alpha"])
            .ok()
            .says("a.txt:1:alpha")
            .complains("without an index")
            .complains("maxDataMb");
    }
    assert_eq!(world.log().matches("[start]").count(), 1);
}

#[test]
fn a_state_folder_that_cannot_be_used_means_only_no_index() {
    let world = World::new();
    let repo = world.repo("r");
    world.write("file", "");
    world.write("newer/format", "999\n");
    for state in ["file/state", "newer"] {
        let program = || {
            let mut program = repo.command(PROGRAM);
            program.env("CODEINDEX_SYNC_STATE", world.home.join(state));
            program
        };
        Run::of(program().args(["search", "alpha"]))
            .ok()
            .says("a.txt:1:alpha")
            .complains("without an index");
        assert_has(
            &Served::start(program())
                .call("search", json!({"pattern": "alpha"}))
                .1,
            "a.txt:1:alpha\n[searched without",
        );
    }
    assert_eq!(world.home.join("newer").read_dir().unwrap().count(), 1);
}

#[test]
fn long_outputs_come_whole_and_in_order() {
    let world = World::new();
    let repo = world.repo("r");
    for number in 0..40 {
        repo.write(
            format!("{number:02}"),
            format!("word {}\n", "x".repeat(995)).repeat(if number % 3 == 0 { 1500 } else { 1 }),
        );
    }
    assert!(repo.search(&["word"]).ok().stdout == repo.grep("word"));
    assert_eq!(
        repo.search(&["-A1", "word"])
            .ok()
            .stdout
            .matches("\n--\n")
            .count(),
        39
    );
}

#[cfg(target_os = "linux")]
#[test]
fn output_streams_in_bounded_memory() {
    use std::io::Read;
    use std::process::Stdio;

    let world = World::new();
    // Unindexed, so that the memory measured is the output's.
    configure_local(&world, json!({"settings": {"maxFileBytes": 0}}));
    let repo = world.repo("r");
    repo.shell("yes \"word $(printf %01000d 0)\" | head -c 200000000 > big; ln big twin")
        .ok();
    repo.sync().ok();
    let mut search = repo
        .command(PROGRAM)
        .args(["search", "word"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = search.stdout.take().unwrap();
    // Into the second file, which has had all of the first one's time to pile up its output.
    std::io::copy(&mut output.by_ref().take(220_000_000), &mut std::io::sink()).unwrap();
    let status = world.read(format!("/proc/{}/status", search.id()));
    let peak_kilobytes = status
        .split("VmHWM:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next())
        .unwrap();
    drop(output);
    assert!(search.wait().unwrap().success());
    assert!(
        peak_kilobytes.parse::<u32>().unwrap() < 150_000,
        "{peak_kilobytes} kB"
    );
}
