//! No answer looks whole when it is not, and each remedy that a gap names works.

use crate::support::*;

#[track_caller]
fn gaps(repo: &Repo, question: &[&str]) -> Vec<String> {
    let run = repo.run(&[question, &["--json"]].concat());
    assert!(matches!(run.code, Some(0 | 1)), "{run:?}");
    run.gaps()
}

/// Runs the first command that a warning names.
#[track_caller]
fn follow_remedy(repo: &Repo, warning: &str) -> Run {
    let command = warning
        .split('`')
        .nth(1)
        .unwrap_or_else(|| panic!("no command in {warning:?}"));
    repo.shell(&command.replacen("codeindex-sync", &format!("'{PROGRAM}'"), 1))
}

#[test]
fn files_that_are_not_parsed_are_named_if_they_contain_the_word() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("lamp.py", "def glow(): pass\nglow()\n");
    repo.write("app/Lamp.groovy", "val text = \"$glow\"\n");
    repo.write("app/Other.groovy", "fun glowing() = afterglow\n");
    repo.write("bin/deploy", "#!/usr/bin/env perl\nglow()\n");
    repo.write("rows.tbl", b"{caf\xe9,glow}");
    repo.write(
        "Menu.astro",
        Vec::from_iter("\u{feff}glow()".encode_utf16().flat_map(u16::to_le_bytes)),
    );
    repo.write("CMakeLists.txt", "\u{feff}glow()");
    repo.write("README.md", "Call “glow”.");
    repo.write("routes.yml", "handler: glow");
    repo.write("logo.png", "glow\0");
    let expected = [
        "other-language: CMakeLists.txt Menu.astro app/Lamp.groovy bin/deploy rows.tbl",
        "prose: README.md routes.yml",
    ];
    assert_eq!(gaps(&repo, &["refs", "glow"]), expected);
    assert_eq!(gaps(&repo, &["def", "glow"]), expected);
    assert_eq!(
        gaps(&repo, &["refs", "glow", "app"]),
        ["other-language: app/Lamp.groovy"]
    );
    assert_eq!(gaps(&repo, &["def", "absent"]), [""; 0]);
    assert_eq!(
        gaps(&repo, &["outline", "app"]),
        ["other-language: app/Lamp.groovy app/Other.groovy"]
    );
    assert_eq!(
        gaps(&repo, &["def", "$", "app"]),
        ["other-language: app/Lamp.groovy app/Other.groovy"]
    );

    let below = world.at("workspace/r/app");
    let warned = below
        .run(&["refs", "glow"])
        .ok()
        .complains("glow also occurs in 2 prose or data files");
    assert_lacks(&warned.stderr, "README");
    let shown = follow_remedy(&below, &warned.stderr).ok();
    for file in [
        "Lamp.groovy:1",
        "../bin/deploy:2",
        "../rows.tbl:1",
        "../Menu.astro:1",
    ] {
        assert_has(&shown.stdout, file);
    }

    repo.write("Wide.kt", "g\0l\0o\0w\0");
    assert_eq!(gaps(&repo, &["def", "absent"]), ["not-read: Wide.kt"]);
}

#[test]
fn parts_of_a_file_that_are_not_parsed_are_gaps_beside_other_results() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("sound.rs", "fn glow() {}\nfn one() { glow(); }\n");
    repo.write(
        "edited.rs",
        "fn two() {\n let a = \"open;\n glow();\n let b = \"x\";\n}\n",
    );
    repo.write(
        "broken_elsewhere.rs",
        "fn three() { glow(); }\nfn four( {\n",
    );
    repo.write(
        "page.php",
        "<script>\nlet a = <?php echo 1 ?>;\nglow();\n</script>\n",
    );
    repo.write("off.c", "#if 0\nint glow(void) { return 1; }\n#endif\n");
    repo.write("body.c", "int f(void) {\n#if 0\n glow();\n#endif\n}\n");
    assert_eq!(
        gaps(&repo, &["refs", "glow"]),
        ["partly-parsed: edited.rs", "other-language: page.php"]
    );
    assert_eq!(
        gaps(&repo, &["def", "glow"]),
        [
            "partly-parsed: off.c",
            "partly-parsed: edited.rs",
            "other-language: page.php"
        ]
    );
    assert_eq!(
        gaps(&repo, &["outline", "."]),
        [
            "partly-parsed: broken_elsewhere.rs edited.rs",
            "partly-parsed: off.c",
            "other-language: page.php"
        ]
    );
}

#[test]
fn a_name_that_only_strings_or_comments_hold_is_not_taken_for_unused() {
    let world = World::new();
    let repo = world.repo("r");
    let sources = [
        ("a.c", "void *f(void) { return dlsym(0, \"NAME\"); }"),
        ("b.c", "#pragma weak NAME"),
        ("a.cs", "class A { string s = \"NAME\"; }"),
        ("b.cs", "class A { string s = @\"NAME\"; }"),
        ("c.cs", "class A { string s = $\"{1}.NAME\"; }"),
        ("d.cs", "class A { string s = \"\"\"NAME\"\"\"; }"),
        ("a.go", "package a\nvar s = \"NAME\""),
        ("b.go", "package a\nvar s = `{{.NAME}}`"),
        ("A.java", "class A { String s = \"x.NAME\"; }"),
        ("B.java", "class A { String s = \"\"\"\nNAME\"\"\"; }"),
        ("a.js", "dispatch('user/NAME')"),
        ("a.ts", "run(`call NAME now`)"),
        ("a.php", "<?php call_user_func('NAME');"),
        ("b.php", "<?php echo <<<X\nNAME\nX;\n"),
        ("c.php", "<?php echo <<<'X'\nNAME\nX;\n"),
        ("a.py", "getattr(a, 'NAME')"),
        ("a.rb", "send('NAME')"),
        ("b.rb", "before %i[NAME]"),
        ("c.rb", "run(NAME:)"),
        ("a.rs", "#[serde(default = \"NAME\")]\nstruct A;"),
        ("b.rs", "const A: &str = r#\"NAME\"#;"),
    ];
    for (path, source) in sources {
        repo.write(path, source.replace("NAME", "looked_up") + "\n");
    }
    let mut paths = sources.map(|(path, _)| path);
    paths.sort();
    assert_eq!(
        gaps(&repo, &["refs", "looked_up"]),
        [format!("string: {}", paths.join(" "))]
    );

    repo.write("typed.js", "/** @type {Shape} */\nlet a;\n");
    repo.write("log.js", "log('cannot draw a Shape');\n");
    repo.write("doc.py", "def f():\n    'Gives a Shape.'\n");
    assert_eq!(
        gaps(&repo, &["refs", "Shape"]),
        ["string: log.js", "comment: doc.py typed.js"]
    );
    // Beside real uses, only a string that may be a lookup is worth a line.
    repo.write("use.py", "Shape()\n");
    assert_eq!(gaps(&repo, &["refs", "Shape"]), [""; 0]);
    repo.write("hint.py", "f('shapes.Shape')\n");
    assert_eq!(gaps(&repo, &["refs", "Shape"]), ["string: hint.py"]);
    assert_snapshot!(repo.run(&["def", "Shape"]), @"
    [stderr]
    ▲ Shape also occurs in hint.py, log.js (in a string); to see the lines, run `codeindex-sync search -F Shape hint.py log.js`
    ▲ Shape is used in use.py; it may be a local variable, come from a dependency, or be made by a macro
    [exit 1]
    ");

    repo.write("macro.rs", "fn f() { assert!(A::default()); }\n");
    assert_eq!(
        repo.run(&["refs", "default", "macro.rs"]).ok().places(),
        ["macro.rs:1"]
    );
}

#[test]
fn a_folder_that_cannot_be_listed_is_a_gap_for_every_question() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a.py", "def glow(): glow()\n");
    repo.write("shut/b.py", "glow()\n");
    repo.shell("chmod 000 shut").ok();
    let run = |args: &[&str]| Run::of(repo.without_privilege().args(args));
    for question in [
        ["def", "glow"],
        ["refs", "glow"],
        ["outline", "."],
        ["ask", "glow"],
        ["find", "py"],
    ] {
        let answer = run(&[&question[..], &["--json"]].concat())
            .ok()
            .complains("shut/*");
        assert_eq!(answer.gaps(), ["not-read: shut/*"], "{question:?}");
    }
    run(&["search", "glow"])
        .exits(2)
        .says("a.py")
        .complains("shut");
    run(&["search", "--cached", "glow"])
        .exits(2)
        .complains("shut");
    repo.shell("chmod 700 shut").ok();
}

#[test]
fn a_broken_nested_clone_is_a_gap_only_where_it_was_asked_about() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("src/a.py", "def glow(): pass\n");
    repo.shell("git init -q vendor/clone; echo junk >vendor/clone/.git/index")
        .ok();
    repo.worktree("workspace/r/trees/w");
    assert_eq!(
        gaps(&repo, &["def", "glow"]),
        ["other-checkout: vendor/clone"]
    );
    assert_eq!(gaps(&repo, &["def", "glow", "src"]), [""; 0]);
}

#[test]
fn an_agent_gets_the_same_gaps_with_a_search_that_it_can_call() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a.ts", "export function glow() {}\n");
    repo.write("ui/Menu.astro", "<p @click=\"glow\"/>\n");
    repo.write("ui/Panel.marko", "<p on:click={glow}/>\n");
    let mut served = Served::start(repo.command(PROGRAM));
    let (failed, text) = served.call("references", json!({"name": "glow"}));
    assert!(!failed && !text.contains("Nothing found\n"), "{text}");
    assert_has(
        &text,
        "[glow also occurs in ui/Menu.astro, ui/Panel.marko (in another language)",
    );
    let arguments = text
        .rsplit_once("call search with ")
        .unwrap()
        .1
        .trim_end_matches(']');
    let (_, lines) = served.call("search", arguments.parse().unwrap());
    assert_eq!(
        lines,
        "ui/Menu.astro:1:<p @click=\"glow\"/>\nui/Panel.marko:1:<p on:click={glow}/>"
    );
}

#[test]
fn the_sync_that_a_warning_names_ends_the_warning() {
    let world = World::new();
    world
        .configure(json!({"providers": [{"name": "local", "plugin": "local"}, {"name": "second", "plugin": "local"}]}));
    let (repo, elsewhere) = (world.repo("r"), world.repo("elsewhere"));
    repo.run(&["sync", "--provider", "second"]).ok();
    repo.commit("b.txt", "beta\n");
    let search = || {
        elsewhere
            .run(&[
                "search",
                "--cached",
                "--provider",
                "second",
                "alpha",
                "../r",
            ])
            .ok()
    };
    follow_remedy(&elsewhere, &search().complains("is behind").stderr).ok();
    assert_eq!(search().stderr, "");
}

#[test]
fn search_all_covers_a_project_that_only_another_index_has() {
    let world = World::new();
    let (synced, by_def) = (world.repo("synced"), world.repo("by-def"));
    synced.sync().ok();
    by_def.run(&["def", "anything"]).exits(1);
    let found = world.run(&["search", "--all", "-l", "alpha"]).ok();
    assert_eq!(
        found.stdout,
        "workspace/by-def/a.txt\nworkspace/synced/a.txt\n"
    );
    assert_eq!(world.states(), ["symbols fresh", "local fresh"]);
}

#[test]
fn status_names_a_plugin_that_is_not_installed() {
    let world = World::new();
    let pin = json!({"source": "oci://registry.example/todos:1", "sha256": "0".repeat(64)});
    world.configure(
        json!({"plugins": {"todos": pin}, "providers": [{"name": "mine", "plugin": "todos"}]}),
    );
    assert_snapshot!(world.run(&["status"]), @r#"
    ✘ Something is wrong: see the warnings below
      → run: codeindex-sync doctor
        Here: $HOME is not in a git repository, and none is looked for from the home folder or above
    ✔ Worker: idle
    ✔ Queue: empty
    ▲ mine cannot run: the plugin "todos" is named in the config, and is not installed
      → run: codeindex-sync plugin install
    "#);
}

#[test]
fn a_cursor_is_refused_once_a_result_before_it_has_been_edited() {
    let world = World::new();
    let repo = world.repo("r");
    let calls = |first: &str| format!("def g():\n    {first}(1)\n    old(2)\n    old(3)\n");
    repo.write("a.py", calls("old"));
    let mut served = Served::start(repo.command(PROGRAM));
    let (_, page) = served.call("references", json!({"name": "old", "limit": 1}));
    let next = json!({"name": "old", "limit": 1, "cursor": page.split('"').nth(1)});
    repo.write("z.py", "old(4)\n");
    assert_has(
        &served.call("references", next.clone()).1,
        "#1 a.py\n3:old(2)",
    );
    repo.write("a.py", calls("new"));
    assert_has(
        &served.call("references", next).1,
        "the results have changed since that cursor",
    );
}

#[test]
fn a_long_outline_is_of_one_state_though_files_change_while_it_is_read() {
    let world = World::new();
    let repo = world.repo("r");
    for file in 0..21 {
        repo.write(format!("m{file:02}.py"), "a=1\n".repeat(1000));
    }
    let pager = format!(
        "'{PROGRAM}' outline . | {{ read -r first; echo 'b=1' | tee -a m00.py >> m20.py; '{PROGRAM}' def b >/dev/null; wc -l; }}"
    );
    let paged = repo.shell(&pager).ok();
    assert_eq!((paged.stdout.trim(), &*paged.stderr), ("20999", ""));
}

#[test]
#[cfg(target_os = "linux")]
fn a_wait_for_a_suspended_job_says_so_without_a_terminal() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a.py", "def glow(): pass\n");
    repo.run(&["def", "glow"]).ok();
    repo.write("b.py", "glow()\n");
    let holder = world
        .at(world.state())
        .start_shell("exec flock --no-fork locks/*.symbols-* sh -c ': > held; exec sleep 600'");
    wait_until("the lock is held", || world.state().join("held").exists());
    pause(holder.pid);
    let asking = repo.start_shell(&format!("exec '{PROGRAM}' refs glow 2> ../said"));
    wait_until("the wait is explained", || {
        world.read("workspace/said").contains("is suspended")
    });
    assert_has(
        &world.read("workspace/said"),
        &format!("job of symbols in {}: process {}", repo.path(), holder.pid),
    );
    signal(holder.pid, rustix::process::Signal::KILL);
    holder.finish();
    assert_eq!(asking.finish().ok().places(), ["b.py:1"]);
}

#[test]
fn questions_are_answered_and_fresh_where_the_state_folder_is_read_only() {
    let world = World::new();
    let (indexed, new) = (world.repo("indexed"), world.repo("new"));
    indexed.write("old.py", "def glow(): pass\n");
    indexed.write("gone.py", "def glow(): pass\n");
    indexed.run(&["def", "glow"]).ok();
    indexed.run(&["ask", "glow"]).ok();
    indexed.shell("rm gone.py; chmod -R a-w ~/.local").ok();
    new.write("old.py", "def glow(): pass\n");
    for repo in [&indexed, &new] {
        repo.write("new.py", "\ndef glow(): glow()\n");
        let ask = |args: &[&str]| {
            let run = Run::of(repo.without_privilege().args(args)).ok();
            assert_eq!(run.stderr, "", "{args:?}");
            run
        };
        assert_eq!(ask(&["def", "glow"]).places(), ["new.py:2", "old.py:1"]);
        assert_eq!(ask(&["refs", "glow"]).places(), ["new.py:2"]);
        assert_eq!(ask(&["outline", "new.py"]).places(), ["new.py:2"]);
        assert_eq!(ask(&["ask", "glow", "--json"]).hits().len(), 2);
        assert_eq!(ask(&["find", "py"]).stdout.lines().count(), 2);
        ask(&["tags", "-o", "-"]).says("glow\tnew.py");
    }
    // There is not even a state folder, and none can be made.
    let mut without_state = new.without_privilege();
    without_state.env("CODEINDEX_SYNC_STATE", world.home.join(".local/absent"));
    assert_eq!(
        Run::of(without_state.args(["def", "glow"])).ok().places(),
        ["new.py:2", "old.py:1"]
    );

    // What is too much to read for one question is a gap.
    new.write("a.log", " ".repeat(25 << 20));
    let partial = Run::of(new.without_privilege().args(["def", "glow", "--json"])).exits(1);
    assert_eq!(
        partial.complains("the index was not updated").gaps(),
        ["behind: a.txt new.py old.py"]
    );
    new.shell("chmod -R u+w ~/.local").ok();
}

#[test]
fn what_is_not_checked_out_is_a_gap_until_its_remedy_is_followed() {
    let world = World::new();
    world.repo("lib").commit("use.py", "glow()\n");
    let origin = world.repo("origin");
    origin.commit("core/lamp.py", "def glow(): pass\n");
    origin.commit("app/deep/main.py", "glow()\n");
    origin
        .shell(
            "git config --global protocol.file.allow always; git submodule add -q ~/workspace/lib core/lib; git commit -qm lib",
        )
        .ok();
    origin
        .shell("git clone -q . ../r; git -C ../r sparse-checkout set core")
        .ok();

    let below = world.at("workspace/r/core");
    assert_eq!(
        gaps(&below, &["refs", "glow"]),
        ["not-read: lib", "not-read: ../app"]
    );
    assert_eq!(gaps(&below, &["refs", "glow", "lamp.py"]), [""; 0]);
    for _ in 0..2 {
        follow_remedy(&below, &below.run(&["refs", "glow"]).stderr).ok();
    }
    assert_eq!(
        below
            .run(&["refs", "glow"])
            .ok()
            .says("app/deep/main.py")
            .says("lib/use.py")
            .stderr,
        ""
    );
}

#[test]
fn code_in_an_odd_place_or_spelling_is_not_taken_for_dead() {
    let world = World::new();
    let cases = [
        ("a.py", r#"exec("x = 1\nglow()")"#, "refs glow", "string"),
        ("a.js", r#"eval("x = 1\nglow()")"#, "refs glow", "string"),
        (
            "a.ipynb",
            r#"{"source": "import a\nglow()"}"#,
            "refs glow",
            "not-read",
        ),
        (
            "a.c",
            "#if A\nint glow(long a) {\n#else\nint glow(int a) {\n#endif\nreturn 0; }",
            "def glow",
            "partly-parsed",
        ),
        (
            "a.php",
            "<?php glow(); ?>\n<a onclick=\"glow(this)\">",
            "refs glow",
            "other-language",
        ),
        (
            "a.go",
            "package a\n// int glow() {}\nimport \"C\"\nvar a = C.glow()",
            "refs glow",
            "other-language",
        ),
        (
            "a.html",
            "<template><my-lamp/></template>",
            "refs MyLamp",
            "other-spelling",
        ),
        (
            "a.kt",
            "val a = Lamp().urlPath",
            "refs getURLPath",
            "other-spelling",
        ),
        ("a.rs", "fn r#try() {}", "def try", "other-spelling"),
        (
            "a.cs",
            "class A { int a = @Glow(); }",
            "refs Glow",
            "other-spelling",
        ),
    ];
    for (path, source, question, kind) in cases {
        let repo = world.repo(&path.replace('.', "-"));
        repo.write(path, format!("{source}\n"));
        let question = Vec::from_iter(question.split(' '));
        assert_eq!(gaps(&repo, &question), [format!("{kind}: {path}")]);
        follow_remedy(&repo, &repo.run(&question).stderr)
            .ok()
            .says(path);
    }

    let repo = world.repo("r");
    repo.write("Lamp.kt", "class Lamp(val size: Int)\n");
    repo.write("Shop.java", "class Shop { int a = lamp.getSize(); }\n");
    assert_eq!(
        gaps(&repo, &["refs", "size"]),
        ["other-spelling: Shop.java"]
    );
    repo.shell("rm Lamp.kt Shop.java").ok();
    repo.write(
        "a.php",
        "<?php function getUser() {} getuser(); $lamp = 1;\n",
    );
    assert_eq!(repo.run(&["refs", "getUser"]).places(), ["a.php:1"]);
    assert_eq!(
        gaps(&repo, &["refs", "--by-name", "getUser"]),
        ["other-spelling: a.php"]
    );
    assert_eq!(gaps(&repo, &["refs", "Lamp"]), [""; 0]);
    repo.write("nul.js", "const zebra = '\0';\n");
    repo.write("logo.png", "zebra\0");
    assert_eq!(gaps(&repo, &["ask", "zebra"]), ["not-read: nul.js"]);
}
