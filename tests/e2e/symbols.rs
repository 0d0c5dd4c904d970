//! `def`, `refs` and `outline`, and the life of the index behind them.

use crate::support::*;

const CART: &str = "class Cart:\n    @property\n    def total(self):\n        return price(1)\n\n\ndef price(count):\n    return count\n";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop");
    repo.commit("src/cart.py", CART);
    repo
}

#[test]
fn with_no_config_all_three_answer_before_and_after_an_edit() {
    let world = World::new();
    let repo = shop(&world);
    let says = |args: &[&str]| {
        let run = repo.run(args).ok();
        assert_eq!(run.stderr, "");
        run.stdout
    };
    assert_eq!(
        says(&["def", "total"]),
        "src/cart.py:3:def total(self)  [method in Cart, lines 2-4]\n"
    );
    assert_eq!(
        says(&["refs", "price"]),
        "src/cart.py:4:return price(1)  [in Cart.total]\n"
    );
    let outline = "src/cart.py:1:class Cart  [class, lines 1-4]\nsrc/cart.py:3:  def total(self)  [method, lines 2-4]\n";
    assert_eq!(
        says(&["outline", "src/cart.py"]),
        format!("{outline}src/cart.py:7:def price(count)  [function, lines 7-8]\n")
    );

    repo.write("src/cart.py", CART.replace("total", "gross"));
    repo.write("new.py", "def total():\n\tprice(2)\n");
    assert_eq!(
        says(&["def", "total", "--body"]),
        "new.py:1:def total()  [function, lines 1-2]\ndef total():\n\tprice(2)\n"
    );
    assert_eq!(
        repo.run(&["refs", "price"])
            .ok()
            .says("[in Cart.gross]")
            .places(),
        ["src/cart.py:4", "new.py:2"]
    );
    repo.shell("rm new.py").ok();
    repo.run(&["def", "total"]).exits(1);
    let hit = repo
        .run(&["def", "Cart::gross", "--json", "--body"])
        .ok()
        .hits()
        .remove(0);
    let expected = json!({
        "path": "src/cart.py", "line": 3, "endLine": 4, "startLine": 2, "column": 9, "name": "gross", "kind": "method",
        "container": "Cart", "signature": "def gross(self)", "declaration": false,
        "body": "    @property\n    def gross(self):\n        return price(1)",
    });
    assert_eq!(merged(hit.clone(), expected), hit);
}

#[test]
#[ignore = "needs mcp-1"]
fn the_official_client_gets_all_three_before_and_after_an_edit() {
    let world = World::new();
    let origin = shop(&world);
    origin.git(&["clone", "-q", ".", "../clone"]);
    let repo = world.at("workspace/clone");
    let mut client = Client::start(&repo, &json!({"command": PROGRAM, "args": ["serve"]}));
    for method in ["total", "gross"] {
        repo.write("src/cart.py", CART.replace("total", method));
        let definition = client.text("definition", json!({"name": format!("Cart.{method}")}));
        assert_eq!(
            definition,
            format!("src/cart.py:3:def {method}(self)  [method in Cart, lines 2-4]")
        );
        let references = client.text("references", json!({"name": "price"}));
        assert_eq!(
            references,
            format!("#1 src/cart.py\n4:return price(1)  [in Cart.{method}]")
        );
        assert_has(
            &client.text("outline", json!({"path": "./src/cart.py"})),
            &format!(":3:  def {method}(self)"),
        );
    }
}

#[test]
fn source_comes_before_tests_and_bodies_before_declarations() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a/tests/t.c", "int open(void) { return 0; }\n");
    repo.write("api.h", "int open(void);\nstruct door { int open; };\n");
    repo.write(
        "lib.rs",
        "mod tests { fn open() {} }\nimpl Door { fn open() {} }\n",
    );
    let found = |args: &[&str]| repo.run(&[&["def"], args].concat()).ok().places();
    assert_eq!(
        found(&["open"]),
        [
            "lib.rs:2",
            "api.h:2",
            "api.h:1",
            "a/tests/t.c:1",
            "lib.rs:1"
        ]
    );
    assert_eq!(
        [
            found(&["Door::open"]),
            found(&["door.open"]),
            found(&["open", "a"])
        ],
        [["lib.rs:2"], ["api.h:2"], ["a/tests/t.c:1"]]
    );
    assert_eq!(found(&["t.open"]), ["a/tests/t.c:1"]);
    repo.write("door-kit/lock.rs", "fn turn() {}\n");
    assert_eq!(
        [
            found(&["door_kit::lock::turn"]),
            found(&["crate::lock::turn"])
        ],
        [["door-kit/lock.rs:1"]; 2]
    );
    assert_eq!(
        repo.run(&["def", "open", "-m", "1"])
            .ok()
            .complains("the first 1 of 5")
            .places(),
        ["lib.rs:2"]
    );
    assert_eq!(
        world
            .at("workspace/r/a")
            .run(&["def", "Door.open"])
            .ok()
            .places(),
        ["../lib.rs:2"]
    );
}

#[test]
fn a_miss_exits_1_with_close_names_and_an_error_exits_2() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(
        "b.js",
        "function readConfig() {}\nfunction unrelated() {}\n",
    );
    for (asked, hint) in [
        ("READ_CONFIG", "close names: readConfig\n"),
        ("raedConfig", "close names: readConfig\n"),
        ("Basket.total", "that name is defined as: Cart.total\n"),
    ] {
        assert_eq!(
            repo.run(&["def", asked]).exits(1).complains(hint).stdout,
            ""
        );
    }
    repo.shell("rm b.js").ok();
    assert_eq!(repo.run(&["def", "read_config"]).exits(1).stderr, "");
    repo.run(&["refs", "nothing"]).exits(1);
    repo.write("empty.py", "");
    repo.run(&["outline", "empty.py"]).exits(1);
    repo.run(&["outline", "missing.py"])
        .exits(2)
        .complains("missing.py");
    repo.run(&["def", ""]).exits(2);
    repo.run(&["refs", "--typo"]).exits(2);
    assert_snapshot!(world.run(&["def", "total"]), @"
    [stderr]
    ✘ $HOME is not in a git repository, and none is looked for from the home folder or above
      → run this inside a git checkout, or name the folders that you want as arguments, or for `find` and `impact` with --in
    [exit 2]
    ");
}

#[test]
fn what_is_not_parsed_is_counted_and_named_when_it_matters() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(
        "large.c",
        format!("int vast(void) {{ return 1; }}\n{}", "\n".repeat(1 << 20)),
    );
    repo.write(".gitignore", "built.py\n");
    repo.write("built.py", "def built(): pass\n");
    repo.run(&["def", "vast"])
        .exits(1)
        .complains("vast also occurs in large.c (too large");
    repo.run(&["refs", "vast"]).exits(1).complains("large.c");
    assert_eq!(repo.run(&["def", "price"]).ok().stderr, "");
    repo.run(&["outline", "large.c"])
        .exits(1)
        .complains("missing from large.c (too large");
    assert_snapshot!(repo.run(&["outline", "a.txt"]), @"
    [stderr]
    ▲ not covered: 1 prose or data file
    [exit 1]
    ");
    assert_snapshot!(repo.run(&["outline", "built.py"]), @r"
    [stderr]
    ✘ outline could not answer: the project has no file at or under built.py that git shows; name one that is not ignored, by its path from the project's top
    [exit 2]
    ");
    repo.run(&["outline", "."]).ok().complains("large.c");
    repo.run(&["list"]).ok().says(
        "symbols: indexed, 1 file, 3 symbols, 2 skipped: prose or data, 1 skipped: too large",
    );

    repo.write("blob.js", "function price() {}\0");
    assert_snapshot!(repo.run(&["def", "price"]), @"
    src/cart.py:7:def price(count)  [function, lines 7-8]
    [stderr]
    ▲ results may be missing from blob.js (binary)
    ");

    world.configure(json!({"providers": [{"name": "mine", "plugin": "symbols", "alongside": true, "settings": {"maxFileBytes": 2 << 20}}]}));
    assert_eq!(repo.run(&["def", "vast"]).ok().places(), ["large.c:1"]);
}

#[test]
fn a_file_in_the_middle_of_an_edit_gives_what_can_be_found_and_says_so() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(
        "a.py",
        "def before(): pass\n\nprint 1 +* ] ?\n\ndef after(): pass\n",
    );
    repo.write(
        "a.go",
        "package a\nfunc before() {\n\tif x {\n}\n\nfunc (c *Cart) after() {\n}\n",
    );
    repo.write(
        "a.rs",
        "fn before() {\n    \"open\n}\n/*\nfn after is prose\n*/\npub async fn after() { \"\" }\n",
    );
    repo.write(
        "a.c",
        "int before(void) { call( }\nint after(void) {}\nint cut(void) { if (",
    );
    assert_eq!(
        repo.run(&["def", "before"]).ok().places(),
        ["a.c:1", "a.go:2", "a.py:1", "a.rs:1"]
    );
    assert_eq!(
        repo.run(&["def", "after"]).ok().places(),
        ["a.c:2", "a.go:6", "a.py:5", "a.rs:7"]
    );
    assert_snapshot!(repo.run(&["outline", "a.py"]), @"
    a.py:1:def before()  [function, line 1]
    a.py:5:def after(): pass  [function, line 5]
    [stderr]
    ▲ results may be missing from a.py (parsed only in part, for syntax errors or macros)
    ");
    repo.write(
        "A.java",
        "class A {\n  /* never closed\n  void hidden() {}\n  String s = \"*/\";\n}\n",
    );
    assert_snapshot!(repo.run(&["def", "hidden"]), @"
    [stderr]
    ▲ hidden also occurs in A.java (parsed only in part, for syntax errors or macros); to see the lines, run `codeindex-sync search -wF hidden A.java`
    [exit 1]
    ");
    assert_snapshot!(repo.run(&["list"]), @"
    $HOME/workspace/r
    ▲ local: not indexed
    ✔ symbols: indexed, 5 files, 10 symbols, 5 parsed only in part, 1 skipped: prose or data
    ");
}

#[test]
fn a_script_with_binary_data_is_a_gap_and_any_other_binary_file_is_none() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("installer", "#!/bin/sh\nglow() { :; }\nexit\n\0\0");
    repo.write("program", "glow\0\0");
    let run = repo.run(&["def", "glow"]).exits(1);
    assert_has(&run.stderr, "results may be missing from installer (");
    assert_lacks(&run.stderr, "program");
}

#[test]
fn no_text_fails_the_job() {
    let world = World::new();
    let repo = shop(&world);
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "{", "}", "(", ")", "<", ">", "\"", "'", "`", "\\", "\n", "\n#if ", "#define ", "#else\n",
        "class ", "fn ", "def ", "A_B", "a", " ", "=", ";", ":", "é", "@", "!", "R\"", "<<~",
    ];
    for extension in [
        "c", "h", "cc", "cs", "go", "java", "js", "ts", "tsx", "php", "py", "rb", "rs",
    ] {
        for number in 0..20 {
            let noise = String::from_iter(
                (0..random.usize(..300)).map(|_| pieces[random.usize(..pieces.len())]),
            );
            repo.write(
                format!("noise/{number}.{extension}"),
                format!("<?php {noise}").get(number % 2 * 6..).unwrap(),
            );
        }
        repo.write(
            format!("deep/a.{extension}"),
            ["class A { ".repeat(3000), "(".repeat(3000)].concat(),
        );
    }
    let indented =
        String::from_iter((0..600).map(|depth| format!("{}if x: \n", " ".repeat(depth))));
    repo.write(
        "hard/indented.py",
        format!("{indented}{}f'{{a}}'\n", " ".repeat(600)),
    );
    repo.write(
        "hard/heredoc.rb",
        "X = <<~NAME\na\nNAME\n".replace("NAME", &"A".repeat(256)),
    );
    repo.write(
        "hard/rereading.py",
        format!("def f():\n    pass\n{}", "    # a ''' b\n".repeat(8000)),
    );
    repo.write(
        "commented.py",
        format!(
            "def f():\n    pass\n{}def after(): pass\n",
            "    # a b\n".repeat(8000)
        ),
    );
    repo.write(
        "deep/macros.rs",
        ["m! { ".repeat(500), "fn f() {}".into(), "}".repeat(500)].concat(),
    );
    repo.write(
        "latin.c",
        b"/* gr\xf6\xdfe */ int caf\xe9(void) { return price(); }\n",
    );
    repo.run(&["outline", "."]).ok();
    repo.run(&["refs", "a"]).ok();
    assert_snapshot!(repo.run(&["outline", "hard"]), @"
    [stderr]
    ▲ results may be missing from hard/heredoc.rb, hard/indented.py, hard/rereading.py (beyond the parser's limits)
    [exit 1]
    ");
    assert_eq!(
        repo.run(&["def", "after"]).ok().places(),
        ["commented.py:8003"]
    );
    assert_snapshot!(repo.run(&["def", "café"]), @"
    [stderr]
    ▲ results may be missing from latin.c (not saved as UTF-8)
    [exit 1]
    ");
    assert_eq!(
        repo.run(&["refs", "--by-name", "price"]).ok().places(),
        ["latin.c:1", "src/cart.py:4"]
    );
}

#[test]
fn it_costs_nothing_until_used_and_then_follows_the_project_until_removed() {
    let world = World::new();
    let repo = shop(&world);
    let in_own_cache = |args: &[&str]| {
        Run::of(
            repo.command(PROGRAM)
                .env_remove("CODEINDEX_SYNC_CACHE")
                .args(args),
        )
        .ok()
    };
    for command in [
        &["sync"][..],
        &["list"],
        &["list", "--all"],
        &["doctor"],
        &["status"],
        &["sync", "--all"],
    ] {
        Run::of(
            repo.command(PROGRAM)
                .env_remove("CODEINDEX_SYNC_CACHE")
                .args(command),
        )
        .omits("symbols");
    }
    assert_snapshot!(in_own_cache(&["tools"]), @r#"
    symbols definition(name, [body], [cursor], [implementations], [limit], [path]): read-only
      Find where a function, method, type, constant or macro is defined, with its signature and line range. Use it when you know the name, or a place that uses it.
    symbols references(name, [byName], [cursor], [declarations], [filesOnly], [glob], [limit], [path]): read-only
      Find the lines of code that use a definition, each with the function around it. Lines marked [by name] may mean something else.
    symbols calls(name, [cursor], [depth], [direction], [limit]): read-only
      Give the tree of a function's callers, or of what it calls, with the place of each call.
    symbols outline(path, [cursor], [limit], [line], [tokens]): read-only
      List the symbols of a file or folder with line ranges, or those around a line. A large folder gets an overview.
    symbols impact([depth], [limit], [testsOnly]): read-only
      Show what a change touches: its symbols, what uses them, removed names and strings that still stand elsewhere, and the tests worth running. Use it after editing, or to review a commit or branch.
    ranked ask(question, [cursor], [limit], [path]): read-only
      Find code by what it does, or from a whole bug report or stack trace. Ranks passages by words, so use those that the code would. Say "tests" or "docs" to get those.
    "#);
    in_own_cache(&["plugin", "list"]).says("symbols");
    let mut server = repo.command(PROGRAM);
    server.env_remove("CODEINDEX_SYNC_CACHE");
    assert_has(
        &Served::start(server)
            .request("tools/list", json!({}))
            .to_string(),
        r#""name":"references""#,
    );
    world
        .at(world.state())
        .shell("ls cache indexes")
        .ok()
        .says("local")
        .omits("symbols");

    let other = world.repo("other");
    other.sync().ok();
    world.run(&["install"]).ok();
    repo.run(&["def", "total"]).ok();
    [&repo, &other]
        .iter()
        .for_each(|repo| repo.commit("b.py", "def later(): pass\n"));
    world.wait_until_idle();
    assert_eq!(
        world.states(),
        ["local fresh", "local fresh", "symbols fresh"]
    );
    repo.write("c.py", "");
    repo.sync().ok().says("via symbols");
    repo.write("d.py", "");
    world.run(&["sync", "--all"]).ok().says("via symbols");
    world.run(&["list", "--all"]).ok().says("symbols");

    repo.run(&["remove"]).ok();
    repo.sync().ok().omits("symbols");
    repo.commit("e.py", "");
    world.wait_until_idle();
    assert_eq!(world.states(), ["local fresh", "local fresh"]);
}

#[test]
fn a_users_own_symbols_keeps_its_name() {
    let world = World::new();
    let repo = shop(&world);
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "symbols",
            source("tests/guests/frozen/local-1.0.0.wasm")
                .to_str()
                .unwrap(),
        ])
        .ok();
    repo.sync().ok();
    assert_eq!(repo.run(&["def", "total"]).ok().places(), ["src/cart.py:3"]);
    assert_eq!(
        repo.search(&["--provider", "symbols", "alpha"]).ok().stdout,
        "a.txt:1:alpha\n"
    );
    assert_has(
        &repo.call_tool("definition", json!({"name": "total"})).1,
        "src/cart.py:3:",
    );
    assert_eq!(
        world.states(),
        ["built-in-symbols fresh", "local fresh", "symbols fresh"]
    );
    world
        .run(&["plugin", "inspect", "symbols"])
        .ok()
        .says("Exact code search");
    world.run(&["plugin", "remove", "symbols"]).ok();
    world
        .run(&["plugin", "inspect", "symbols"])
        .ok()
        .says("definition(name");
}

#[test]
fn a_worktree_starts_from_its_siblings_index_and_has_answers_of_its_own() {
    let world = World::new();
    let repo = shop(&world);
    repo.run(&["def", "total"]).ok();
    let linked = repo.worktree("linked");
    linked.write("src/cart.py", format!("\n{CART}"));
    assert_eq!(
        [&linked, &repo].map(|at| at.run(&["def", "total"]).ok().places()),
        [["src/cart.py:4"], ["src/cart.py:3"]]
    );
    assert_has(&world.log(), "starting from the index of");
}

#[test]
fn a_damaged_index_is_rebuilt_and_a_failing_job_is_never_silent() {
    let world = World::new();
    let repo = shop(&world);
    repo.run(&["def", "total"]).ok();
    let alter = "for file in indexes/*/data/*.segment; do printf XXXX | dd of=$file bs=1 seek=9 conv=notrunc; done";
    world.at(world.state()).shell(alter).ok();
    assert_eq!(repo.run(&["def", "total"]).ok().places(), ["src/cart.py:3"]);

    let entry = json!({"name": "symbols", "plugin": "symbols", "alongside": true});
    world.configure(json!({"providers": [merged(entry.clone(), json!({"maxDataMb": 0.001}))]}));
    repo.write("b.py", "def total(): pass\n");
    let unsaved = repo
        .run(&["def", "total"])
        .ok()
        .complains("the index was not updated")
        .complains("maxDataMb");
    assert_eq!(unsaved.places(), ["b.py:1", "src/cart.py:3"]);
    world.configure(json!({"providers": [entry]}));
    assert_eq!(
        repo.run(&["def", "total"]).ok().places(),
        ["b.py:1", "src/cart.py:3"]
    );
}

#[test]
fn a_first_index_that_is_cut_short_resumes() {
    let world = World::new();
    let repo = world.repo("r");
    // Twelve of these fill a segment of 6 MB, so the limit is reached while the second is written.
    for number in 0..15 {
        repo.write(
            format!("{number:02}.c"),
            format!("void f{number}(void) {{\n{}}}", "a\n".repeat(500_000)),
        );
    }
    let entry = json!({"name": "symbols", "plugin": "symbols", "alongside": true});
    world.configure(json!({"providers": [merged(entry.clone(), json!({"maxDataMb": 6.9}))]}));
    let screen = repo.in_terminal(&["def", "f0"], "");
    ["indexing ", "def [", "could not index", "maxDataMb"]
        .iter()
        .for_each(|text| assert_has(&screen, text));
    world.configure(json!({"providers": [entry]}));
    assert_eq!(repo.run(&["outline", "."]).ok().places().len(), 15);
    assert!(
        !world.log().contains("— 16 added") && world.log().contains(" added"),
        "{}",
        world.log()
    );
}

#[test]
fn a_file_that_needs_too_much_memory_is_a_gap() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(
        "table.js",
        format!("const table = [{}];", "[1],".repeat(250_000)),
    );
    world.configure(
        json!({"providers": [{"name": "symbols", "plugin": "symbols", "maxMemoryMb": 40}]}),
    );
    repo.run(&["def", "total"]).ok();
    repo.run(&["def", "table"]).exits(1).complains(
        "table.js (not parsed, since the plugin javascript ran out of memory (maxMemoryMb))",
    );
}

#[test]
fn the_words_that_a_parser_loses_count_as_uses() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("a.go", "package a\nfunc f() {\n\t'glow is lost\n}\n");
    repo.write("b.py", "x = 1\nprint(1 \"glow\" ? \n# glow\n ? ]\n");
    assert_snapshot!(repo.run(&["refs", "glow"]), @r#"
    a.go:3:'glow is lost  [in f]
    b.py:2:print(1 "glow" ?
    [stderr]
    ▲ glow also occurs in b.py (parsed only in part, for syntax errors or macros); to see the lines, run `codeindex-sync search -wF glow b.py`
    "#);
}

#[test]
fn a_body_comes_with_the_doc_comment_directly_above_it() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "a.c",
        "int a; // about a\nvoid glow(void) // no part of the signature\n{}\n",
    );
    repo.write(
        "b.go",
        "package b\n\n// Far away.\n\n// First.\r\n// Second.\r\nfunc glow() {}\n",
    );
    repo.write(
        "c.java",
        "class C {\n  /** Indented. */\n  @Test\n  void glow() {}\n}\n",
    );
    repo.write(
        "d.py",
        "# Not the docstring.\ndef glow():\n    'Shown once.'\n",
    );
    repo.write("e.sh", "#!/bin/sh\nglow() { :; }\n");
    assert_snapshot!(repo.run(&["def", "--body", "glow"]), @"
    a.c:2:void glow(void)  [function, lines 2-3]
    void glow(void) // no part of the signature
    {}
    b.go:7:func glow()  [function, line 7]
    // First.
    // Second.
    func glow() {}
    c.java:4:void glow()  [method in C, lines 3-4]
      /** Indented. */
      @Test
      void glow() {}
    d.py:2:def glow()  [function, lines 2-3]
    def glow():
        'Shown once.'
    e.sh:2:glow()  [function, line 2]
    glow() { :; }
    ");

    let hit = &repo
        .run(&["def", "--body", "--json", "glow", "b.go"])
        .ok()
        .hits()[0];
    assert_eq!(
        json!([hit["doc"], hit["body"], hit["startLine"]]),
        json!(["// First.\n// Second.", "func glow() {}", 7])
    );
}

#[test]
fn a_renaming_import_is_found_after_any_definition_and_is_in_no_outline() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "a.cs",
        "class glowAttribute {}\nclass A { [glow] int b; }\n",
    );
    repo.write("a.kt", "import a.shine as glow\n");
    repo.write("a.lua", "local glow = require('a').shine\n");
    repo.write("a.php", "<?php use A\\Shine as glow;\n");
    repo.write(
        "a.py",
        "from a import shine as glow\nimport shine as other\n",
    );
    repo.write("a.rs", "pub use a::shine as glow;\nfn last() { glow() }\n");
    repo.write("a.scala", "import a.{shine => glow}\n");
    repo.write(
        "a.ts",
        "export {\n  shine as glow,\n  same as same,\n} from './a'\n",
    );
    repo.write("tests/z.go", "package z\nfunc glow() {}\n");
    assert_snapshot!(repo.run(&["def", "glow"]), @r"
    tests/z.go:2:func glow()  [function, line 2]
    a.cs:1:class glowAttribute {}  [alias, line 1]
    a.kt:1:import a.shine as glow  [alias, line 1]
    a.lua:1:local glow = require('a').shine  [alias, line 1]
    a.php:1:<?php use A\Shine as glow  [alias, line 1]
    a.py:1:from a import shine as glow  [alias, line 1]
    a.rs:1:pub use a::shine as glow  [alias, line 1]
    a.scala:1:import a.{shine => glow}  [alias, line 1]
    a.ts:2:shine as glow  [alias, line 2]
    ");

    repo.run(&["def", "same"]).exits(1);
    repo.run(&["def", "other"]).exits(1);
    assert_eq!(repo.run(&["outline", "a.rs"]).ok().places(), ["a.rs:2"]);
    repo.run(&["refs", "glow", "a.rs"])
        .ok()
        .says("[in last; by name]");
    assert_eq!(
        repo.run(&["refs", "glowAttribute"]).ok().places(),
        ["a.cs:2"]
    );
}

#[test]
fn the_projects_own_definition_comes_before_a_vendored_one() {
    let world = World::new();
    let repo = world.empty_repo("r");
    for path in ["Third_Party/a.c", "deps/lib/a.c", "web/a.c", "web/vendor.c"] {
        repo.write(path, "int glow(void) { return 1; }\n");
    }
    assert_eq!(
        repo.run(&["def", "glow"]).ok().places(),
        [
            "web/a.c:1",
            "web/vendor.c:1",
            "Third_Party/a.c:1",
            "deps/lib/a.c:1"
        ]
    );
}

#[test]
fn templates_and_notebooks_answer_at_the_lines_of_their_files() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("my-lamp.vue", "<template>\n  <p @click=\"glow\"/>\n</template>\n<script setup>\nfunction glow() {}\n</script>\n");
    repo.write("Shop.vue", "<template>\n  <my-lamp/>\n</template>\n");
    // With its picture, the notebook is larger than any other file that is parsed.
    let cell = json!({
        "cell_type": "code",
        "outputs": [{"data": {"image/png": "A".repeat(2 << 20)}}],
        "source": ["def glow(a,\n", "         b): pass\n", "glow(\"a\")"],
    });
    repo.write(
        "n.ipynb",
        format!("{:#}", json!({"cells": [cell], "nbformat": 4})),
    );

    assert_snapshot!(repo.run(&["def", "glow"]), @"
    my-lamp.vue:5:function glow()  [function, line 5]
    n.ipynb:13:def glow(a, b)  [function, lines 13-14]
    ");
    assert_snapshot!(repo.run(&["refs", "glow"]), @r#"
    my-lamp.vue:2:<p @click="glow"/>  [by name]
    n.ipynb:15:"glow(\"a\")"  [means glow of n.ipynb]
    "#);
    assert_snapshot!(repo.run(&["def", "MyLamp"]), @"my-lamp.vue:1:<MyLamp>  [component, line 1]");
    assert_eq!(repo.run(&["refs", "MyLamp"]).ok().places(), ["Shop.vue:2"]);
    assert_snapshot!(repo.run(&["tags", "--emacs", "-o", "-"]).stdout.escape_debug(), @r#"\u{c}\nShop.vue,20\n<template>\u{7f}Shop\u{1}1,0\n\u{c}\nmy-lamp.vue,51\n<template>\u{7f}MyLamp\u{1}1,0\nfunction glow() {}\u{7f}glow\u{1}5,59\n\u{c}\nn.ipynb,41\n        \"def glow(a,\\n\",\u{7f}glow\u{1}13,2097326\n"#);
}

#[test]
fn long_lists_come_whole_and_an_agent_can_page_through_them() {
    let world = World::new();
    let repo = world.repo("r");
    for file in ["a.py", "b.py", "c.py"] {
        repo.write(file, "tick(); tick()\n".repeat(7000));
    }
    let expected = ["a.py", "b.py", "c.py"]
        .into_iter()
        .flat_map(|file| (1..=7000).map(move |line| format!("{file}:{line}")));
    assert!(repo.run(&["refs", "tick"]).ok().places() == Vec::from_iter(expected));
    assert_eq!(
        repo.shell(&format!("'{PROGRAM}' refs tick | head -n 1"))
            .ok()
            .stderr,
        ""
    );

    let mut served = Served::start(repo.command(PROGRAM));
    let (_, first) = served.call("references", json!({"name": "tick", "limit": 2}));
    assert_has(
        &first,
        "\n2:tick(); tick()\n[these are 2 of 21000; for more, pass cursor \"",
    );
    let next = json!({"name": "tick", "limit": 1, "cursor": first.split('"').nth(1)});
    assert!(
        served
            .call("references", next.clone())
            .1
            .starts_with("#1 a.py\n3:")
    );
    repo.write("a.py", "");
    assert_has(
        &served.call("references", next).1,
        "the results have changed since that cursor",
    );
}

#[test]
fn a_seeded_history_gives_the_same_answers_as_a_new_index() {
    const NAMES: [&str; 5] = ["alpha", "alphas", "beta", "gamma", "delta"];
    let answers = |repo: &Repo| {
        let questions = NAMES
            .iter()
            .flat_map(|name| [["def", name], ["refs", name]])
            .chain([["outline", "."]]);
        let answer = |question: [&str; 2]| {
            let run = repo.run(&[question[0], question[1], "--json"]);
            format!("{question:?} {:?}\n{}{}", run.code, run.stdout, run.stderr)
        };
        String::from_iter(questions.map(answer))
    };
    for seed in seeds(2) {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        let repo = world.repo("r");
        for step in 1..=24 {
            let extension = ["py", "rs", "c"][random.usize(..3)];
            let path = format!(
                "{}{}.{extension}",
                ["", "lib/", "tests/"][random.usize(..3)],
                random.usize(..2)
            );
            let function = |_| match (NAMES[random.usize(..5)], NAMES[random.usize(..5)]) {
                (name, used) if extension == "py" => format!("def {name}(): {used}()\n"),
                (name, used) if extension == "rs" => format!("fn {name}() {{ {used}() }}\n"),
                (name, used) => format!("void {name}(void) {{ {used}(); }}\n"),
            };
            repo.write(&path, String::from_iter((0..step % 4).map(function)));
            let work = [
                "git add -A; git commit -qm step",
                "git stash -uq",
                "git clean -fdq",
                "rm -rf lib",
                "mv tests lib",
                ":",
                ":",
                ":",
            ];
            repo.shell(work[random.usize(..work.len())]);
            repo.run(&["def", "alpha"]);
            if step % 12 == 0 {
                repo.shell(&format!("cp -R . ../new-{step}")).ok();
                assert_eq!(
                    answers(&repo),
                    answers(&world.at(format!("workspace/new-{step}"))),
                    "seed {seed}, step {step}"
                );
            }
        }
        assert_lacks(&world.log(), "damaged");
    }
}

#[test]
fn no_text_in_a_source_file_becomes_an_escape_or_another_line() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(
        "p.py",
        "def painted(x='\u{10ff1b}[31m \x1b[31m \u{10ff0a}forged.py:1:line'): painted()\n",
    );
    repo.write(
        "k.js",
        "class A { 'a\\\nforged.py:1:line'() { painted() } }\n",
    );
    for question in [
        ["def", "painted"],
        ["refs", "painted"],
        ["ask", "painted"],
        ["outline", "."],
    ] {
        repo.run(&question).ok().omits("\x1b").omits("\nforged");
    }
}

#[test]
fn the_part_of_a_long_line_that_is_shown_has_whole_characters() {
    let world = World::new();
    let repo = world.repo("r");
    let wide_text = "語".repeat(200);
    for padding in ["", " ", "  "] {
        let line = format!("f('{wide_text}',{padding}tick, '{wide_text}')\n");
        repo.write(format!("a{}.py", padding.len()), line);
    }
    let run = repo.run(&["refs", "tick"]).ok().omits("\u{fffd}");
    assert_eq!(run.stdout.matches(":1:…語").count(), 3);
}
