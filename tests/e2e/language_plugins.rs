//! Language plugins: adding them, what they may cost, and what a change to them parses again.

use std::fs;

use crate::support::*;

const CACHE_VARIABLE: &str = "CODEINDEX_SYNC_CACHE";

fn add_toy(world: &World) {
    let component = source(UNRULY_LANGUAGE);
    world
        .run(&["plugin", "add", "--yes", component.to_str().unwrap()])
        .ok();
}

/// Runs `def glow`. Returns its places, its gaps, and the summary of each job that it ran.
#[track_caller]
fn def_glow(world: &World, repo: &Repo) -> Value {
    let old_log_length = world.log().len();
    let run = repo.run(&["def", "--json", "glow"]);
    let paths: Vec<Value> = run.hits().iter().map(|hit| hit["path"].clone()).collect();
    let summary = regex::Regex::new(r"\d+ added, \d+ modified").unwrap();
    let new_log = &world.log()[old_log_length..];
    let jobs: Vec<&str> = summary
        .find_iter(new_log)
        .map(|found| found.as_str())
        .collect();
    json!({"found": paths, "gaps": run.gaps(), "jobs": jobs})
}

fn mixed_repo(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("r");
    repo.write("a.py", "def glow(): pass\n");
    repo.write("b.toy", "def glow\nuse shine\n");
    repo.write("bin/script", "#!/usr/bin/env toy2\ndef glow\n");
    repo.write("notes.md", "# Notes\n");
    repo
}

#[test]
fn adding_updating_and_removing_a_language_parses_only_its_own_files() {
    let world = World::new();
    let repo = mixed_repo(&world);
    let without_toy = |jobs: &str| json!({"found": ["a.py"], "gaps": ["other-language: b.toy bin/script"], "jobs": [jobs]});
    let with_toy =
        |jobs: &[&str]| json!({"found": ["a.py", "b.toy", "bin/script"], "gaps": [], "jobs": jobs});
    assert_eq!(def_glow(&world, &repo), without_toy("4 added, 0 modified"));

    add_toy(&world);
    assert_eq!(world.config().get("providers"), None);
    assert_eq!(def_glow(&world, &repo), with_toy(&["0 added, 2 modified"]));
    assert_eq!(def_glow(&world, &repo), with_toy(&[]));
    assert_has(&world.log(), "[toy:info] parsing b.toy");
    assert_eq!(repo.run(&["refs", "shine"]).ok().places(), ["b.toy:2"]);
    repo.run(&["tags", "-o", "-"]).ok().says("glow\tb.toy\t1;");

    let new_build = world.variant_of(UNRULY_LANGUAGE, "version-1", "version-2");
    world.run(&["plugin", "update", "toy", &new_build]).ok();
    assert_eq!(world.states(), ["symbols stale"]);
    assert_eq!(def_glow(&world, &repo), with_toy(&["0 added, 2 modified"]));

    world.run(&["plugin", "remove", "toy"]).ok();
    assert_eq!(def_glow(&world, &repo), without_toy("0 added, 2 modified"));
}

#[test]
fn a_new_language_counts_where_no_job_can_run_and_in_a_new_worktree() {
    let world = World::new();
    let repo = mixed_repo(&world);
    repo.shell("git add . && git commit -qm all").ok();
    repo.run(&["def", "glow"]).ok();
    add_toy(&world);
    let expected = ["a.py:1", "b.toy:1", "bin/script:2"];

    let worktree = repo.worktree("other");
    assert_eq!(worktree.run(&["def", "glow"]).ok().places(), expected);
    assert_has(&world.log(), "starting from the index of");

    repo.shell("chmod -R a-w ~/.local").ok();
    let read_only = Run::of(repo.without_privilege().args(["def", "glow"]));
    repo.shell("chmod -R u+w ~/.local").ok();
    assert_eq!(read_only.stderr, "");
    assert_eq!(read_only.places(), expected);
}

#[test]
fn a_plugin_takes_over_a_built_in_language_of_the_same_name() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("a.pyi", "def glow\n");
    repo.write("b.go", "package b\nfunc glow() {}\n");
    let python = world.variant_of(UNRULY_LANGUAGE, "toyish", "python");
    repo.run(&["def", "glow"]);

    world.run(&["plugin", "add", "--yes", &python]).ok();
    let expected = json!({"found": ["a.pyi", "b.go"], "gaps": [], "jobs": ["0 added, 1 modified"]});
    assert_eq!(def_glow(&world, &repo), expected);
    assert_has(&world.log(), "[toy:info] parsing a.pyi");
}

#[test]
fn a_linked_language_uses_its_latest_build_that_loads() {
    let world = World::new();
    let repo = mixed_repo(&world);
    let build = world.variant_of(UNRULY_LANGUAGE, "version-1", "version-2");
    world
        .run(&["plugin", "add", "--yes", "--link", &build])
        .ok();
    assert!(!world.config_file().exists());
    repo.run(&["def", "glow"]).ok();

    world.variant_of(UNRULY_LANGUAGE, "version-1", "version-3");
    assert_eq!(
        def_glow(&world, &repo)["jobs"],
        json!(["0 added, 2 modified"])
    );

    fs::remove_file(build).unwrap();
    let run = repo.run(&["def", "glow"]).ok().says("b.toy:1");
    assert_eq!(
        run.stderr
            .matches("using the last build that loaded")
            .count(),
        1
    );
}

#[test]
fn whatever_a_language_does_costs_only_that_file() {
    let world = World::new();
    add_toy(&world);
    let repo = world.empty_repo("r");
    for first_line in [
        "allocate 2000",
        "crash",
        "flood",
        "overreach",
        "peek",
        "refuse too \x1b[31mugly",
    ] {
        let name = first_line.split(' ').next().unwrap();
        repo.write(format!("{name}.toy"), format!("{first_line}\ndef glow\n"));
    }
    assert_snapshot!(repo.run(&["def", "glow"]), @"
    peek.toy:2:glow  [function, line 2]
    [stderr]
    ▲ glow also occurs in crash.toy, flood.toy, overreach.toy (not parsed, since the plugin toy failed; the log says why); to see the lines, run `codeindex-sync search -wF glow crash.toy flood.toy overreach.toy`
    ▲ glow also occurs in allocate.toy (not parsed, since the plugin toy ran out of memory (maxMemoryMb)); to see the lines, run `codeindex-sync search -wF glow allocate.toy`
    ▲ glow also occurs in refuse.toy (too ugly); to see the lines, run `codeindex-sync search -wF glow refuse.toy`
    ");

    let log = world.log();
    assert_has(&log, "[toy:info] sees 0 variables; sees files: false");
    assert_has(&log, "[toy:error] crash.toy: the plugin crashed");
    assert_has(&log, "as the file asked");
    assert_has(
        &log,
        "[toy:error] flood.toy: the plugin's facts take more than 64 times",
    );
    assert_has(
        &log,
        "[toy:error] overreach.toy: the plugin's facts are invalid: 0..1073741824",
    );
    assert_eq!(world.states(), ["symbols fresh"]);
    // A file is a gap only for the names in it.
    assert_eq!(repo.run(&["def", "--json", "absent"]).exits(1).stdout, "");
}

#[test]
fn facts_that_would_exhaust_the_providers_memory_cost_only_that_file() {
    let world = World::new();
    add_toy(&world);
    let repo = mixed_repo(&world);
    repo.write(
        "c.toy",
        format!("repeat\ndef glow\n{}", " ".repeat(900_000)),
    );
    repo.run(&["def", "glow"])
        .ok()
        .says("b.toy")
        .complains("c.toy (too full of symbols)");
}

#[test]
fn a_question_with_no_index_answers_though_a_language_hangs_on_every_file() {
    let world = World::new();
    add_toy(&world);
    let repo = world.empty_repo("r");
    for number in 0..100 {
        repo.write(format!("{number}.toy"), "sleep\ndef glow\n");
    }
    repo.write("z.py", "def glow(): pass\n");
    repo.shell("chmod -R a-w ~/.local").ok();
    let run = Run::of(repo.without_privilege().args(["def", "glow"]));
    repo.shell("chmod -R u+w ~/.local").ok();
    run.ok().says("z.py:1").complains("the plugin toy hung");
}

#[test]
fn a_worktree_parses_a_script_again_that_its_sibling_no_longer_has() {
    let world = World::new();
    add_toy(&world);
    let repo = mixed_repo(&world);
    repo.shell("git add . && git commit -qm all").ok();
    repo.run(&["def", "glow"]).ok();
    repo.write("bin/script", "no script now\n");
    world.run(&["plugin", "remove", "toy"]).ok();

    let worktree = repo.worktree("other");
    assert_eq!(worktree.run(&["def", "glow"]).ok().places(), ["a.py:1"]);
    assert_has(&world.log(), "starting from the index of");
}

#[test]
fn a_language_that_hangs_is_stopped_whether_it_spins_or_sleeps() {
    let world = World::new();
    add_toy(&world);
    let repo = world.empty_repo("r");
    repo.write("a.toy", "spin\ndef glow\n");
    repo.write("b.toy", "sleep\ndef glow\n");
    repo.write("c.toy", "def glow\n");
    // The wait is long enough to be explained, in words that depend on the job's progress.
    let mut run = repo.run(&["def", "glow"]);
    run.stderr
        .replace_range(..run.stderr.find('▲').unwrap(), "");
    assert_snapshot!(run, @"
    c.toy:1:glow  [function, line 1]
    [stderr]
    ▲ glow also occurs in a.toy, b.toy (not parsed, since the plugin toy hung); to see the lines, run `codeindex-sync search -wF glow a.toy b.toy`
    ");
    assert_has(&world.log(), "[toy:error] b.toy: timed out after 10 s");
}

#[test]
fn files_that_fit_the_memory_budget_only_one_at_a_time_are_all_parsed() {
    let world = World::new();
    world.configure(json!({"providers": [{"name": "symbols", "plugin": "symbols", "alongside": true, "maxMemoryMb": 64}]}));
    add_toy(&world);
    let repo = world.empty_repo("r");
    for name in ["a", "b", "c", "d"] {
        repo.write(format!("{name}.toy"), "allocate 40\ndef glow\n");
    }
    let run = repo.run(&["def", "--json", "glow"]).ok();
    assert_eq!((run.hits().len(), run.gaps()), (4, Vec::new()));
}

#[test]
fn a_language_that_cannot_be_loaded_is_a_gap_until_it_is_mended() {
    let world = World::new();
    add_toy(&world);
    let repo = mixed_repo(&world);
    let digest = sha256(&fs::read(source(UNRULY_LANGUAGE)).unwrap());
    fs::write(
        world.state().join(format!("plugins/{digest}.wasm")),
        "damaged",
    )
    .unwrap();
    // An empty cache has no compiled code to fall back on.
    let def = || {
        let mut command = repo.command(PROGRAM);
        command.env(CACHE_VARIABLE, world.home.join("empty-cache"));
        Run::of(command.args(["def", "glow"])).ok()
    };
    def().complains("b.toy, bin/script (not parsed, since the plugin toy cannot be loaded");
    assert_has(&world.log(), "no longer has the SHA-256");

    world.run(&["plugin", "install", "--yes"]).ok();
    assert_eq!(def().places(), ["a.py:1", "b.toy:1", "bin/script:2"]);
}

#[test]
fn a_build_that_the_config_does_not_pin_is_not_run() {
    let world = World::new();
    add_toy(&world);
    let repo = mixed_repo(&world);
    let new_build = world.variant_of(UNRULY_LANGUAGE, "version-1", "version-2");
    let digest = sha256(&fs::read(&new_build).unwrap());
    world.configure(json!({"plugins": {"toy": {"source": new_build, "sha256": digest}}}));

    assert_snapshot!(repo.run(&["def", "glow"]), @"
    a.py:1:def glow()  [function, line 1]
    [stderr]
    ▲ glow also occurs in b.toy, bin/script (not parsed, since the config pins another build of toy; run: codeindex-sync plugin install); to see the lines, run `codeindex-sync search -wF glow b.toy bin/script`
    ");
    assert_lacks(&world.log(), "parsing");
    repo.run(&["doctor"]).exits(1).says("the config pins");
    fs::remove_file(world.state().join("plugins/toy.json")).unwrap();
    repo.run(&["def", "glow"])
        .ok()
        .complains("names the plugin toy, which is not installed");
    world.run(&["plugin", "install", "--yes"]).ok();
    assert_eq!(def_glow(&world, &repo)["gaps"], json!([]));
}

#[test]
fn a_language_gets_no_grant_and_is_no_provider() {
    let world = World::new();
    let greedy = world.variant_of(UNRULY_LANGUAGE, "asks-for-none", "asks-for-some");
    assert_snapshot!(world.run(&["plugin", "add", "--yes", &greedy]), @"
    [stderr]
    ✘ the plugin is a language, but asks for grants or offers tools
      → a language gets only a file's text; make the rest a provider of its own
    [exit 1]
    ");

    let component = source(UNRULY_LANGUAGE);
    let component = component.to_str().unwrap();
    world
        .run(&["plugin", "add", component])
        .exits(1)
        .says("toyish: *.toy *.inc #!toy")
        .complains("needs your consent");
    assert_snapshot!(world.run(&["plugin", "add", "--yes", "--projects", "a", component]), @"
    [stderr]
    ✘ a language has no settings, and is used in every project
      → leave out --setting and --projects
    [exit 1]
    ");

    add_toy(&world);
    assert_snapshot!(world.run(&["plugin", "grant", "toy", "checkout"]), @"
    [stderr]
    ✘ toy is a language, and can have no grants
      → it needs none: it is handed the text of each of its files
    [exit 1]
    ");
    let provider = source(UNRULY);
    assert_snapshot!(world.run(&["plugin", "update", "--yes", "toy", provider.to_str().unwrap()]), @"
    [stderr]
    ✘ an update cannot turn toy from a language into a provider, or the reverse
      → remove the plugin, and add the new one
    [exit 1]
    ");
    world.configure(json!({"providers": [{"name": "mine", "plugin": "toy"}]}));
    world.repo("r").sync().exits(1);
    assert_has(
        &world.log(),
        "the plugin \"toy\" is a language, and no provider",
    );
}

#[test]
fn a_language_is_compiled_only_when_a_file_needs_it() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("a.lua", "function glow() end\n");
    let cache = world.home.join("empty-cache");
    Run::of(
        repo.command(PROGRAM)
            .env(CACHE_VARIABLE, &cache)
            .args(["def", "glow"]),
    )
    .ok();

    let mut compiled = Vec::new();
    for entry in walkdir::WalkDir::new(cache).sort_by_file_name() {
        let name = entry.unwrap().file_name().to_str().unwrap().to_owned();
        if name.ends_with(".cwasm") {
            compiled.push(name.split('-').nth(2).unwrap().to_owned());
        }
    }
    assert_eq!(compiled, ["lua", "symbols"]);
}

#[test]
fn a_file_is_known_by_its_first_line_its_text_or_the_config() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("bin/tool", "#!/usr/bin/env python3\ndef glow(): pass\n");
    repo.write(
        "c.inc",
        "#include <stdio.h>\nint glow(void) { return 0; }\n",
    );
    repo.write("drupal.module", "<?php\nfunction glow() {}\n");
    repo.write("make.inc", "glow:\n\tcc -o glow glow.c\n");
    repo.write("page.tpl", "<?php\nfunction glow() {}\n");
    repo.write("php.inc", "<?php\nfunction glow() {}\n");
    repo.write("tasks.rake", "def glow; end\n");
    let expected = json!({
        "found": ["bin/tool", "c.inc", "drupal.module", "php.inc", "tasks.rake"],
        "gaps": ["other-language: make.inc page.tpl"],
        "jobs": ["7 added, 0 modified"],
    });
    assert_eq!(def_glow(&world, &repo), expected);

    world.configure(json!({"languages": {"*.tpl": "PHP", "bin/*": "none", "make.inc": "make"}}));
    assert_snapshot!(repo.run(&["def", "glow"]), @"
    c.inc:2:int glow(void)  [function, line 2]
    drupal.module:2:function glow()  [function, line 2]
    page.tpl:2:function glow()  [function, line 2]
    php.inc:2:function glow()  [function, line 2]
    tasks.rake:1:def glow  [function, line 1]
    [stderr]
    ▲ glow also occurs in make.inc (in make by the config's `languages`, but no plugin reads make); to see the lines, run `codeindex-sync search -wF glow make.inc`
    ▲ glow also occurs in bin/tool (in another language); to see the lines, run `codeindex-sync search -wF glow bin/tool`
    ");
    assert_has(&world.log(), "0 added, 3 modified");
    repo.run(&["doctor"])
        .exits(1)
        .says("gives make.inc the language make, which no plugin reads");

    world.configure(json!({"languages": {"*.{tpl": "php"}}));
    repo.run(&["def", "glow"])
        .exits(2)
        .complains("languages.*.{tpl: unclosed");
}

#[test]
fn languages_lists_what_is_read_and_what_is_not() {
    let world = World::new();
    add_toy(&world);
    world.configure(merged(
        world.config(),
        json!({"languages": {"*.tpl": "php"}}),
    ));
    let repo = mixed_repo(&world);
    for path in ["a.zig", "src/b.zig", "Makefile"] {
        repo.write(path, "all\n");
    }
    repo.write("broken.py", "def (\n");
    repo.write("page.php", "<script>go()</script><?php echo 1 ?>\n");
    assert_snapshot!(repo.run(&["languages"]), @"
     LANGUAGE    PLUGIN    FILES
     c           built-in  *.c *.h *.inl *.inc *.def
     c-sharp     built-in  *.cs *.csx
     cpp         built-in  *.cc *.cpp *.cxx *.c++ *.hh *.hpp *.hxx *.h++ *.ipp *.tpp *.cppm *.ixx *.tcc *.ino
     cuda        built-in  *.cu *.cuh
     dart        built-in  *.dart #!dart
     go          built-in  *.go
     java        built-in  *.java #!java
     javascript  built-in  *.js *.jsx *.mjs *.cjs *.js.flow #!node #!nodejs
     kotlin      built-in  *.kt *.kts #!kotlin
     lua         built-in  *.lua *.rockspec #!lua #!luajit
     notebook    built-in  *.ipynb
     php         built-in  *.php *.phtml *.inc *.module *.install *.theme *.profile *.engine #!php *.tpl
     python      built-in  *.py *.pyi *.pyw SConstruct SConscript #!python #!pypy
     ruby        built-in  *.rb *.rake *.gemspec *.ru *.rbi *.jbuilder *.podspec *.thor Brewfile Capfile Fastfile Gemfile Guardfile Podfile Rakefile Vagrantfile #!ruby #!jruby
     rust        built-in  *.rs
     scala       built-in  *.scala *.sc *.sbt #!scala
     shell       built-in  *.sh *.bash *.bats *.ksh *.zsh .bash_aliases .bash_login .bash_logout .bash_profile .bashrc .envrc .kshrc .profile .zlogin .zlogout .zprofile .zshenv .zshrc APKBUILD PKGBUILD #!sh #!ash #!bash #!bats #!dash #!ksh #!zsh
     svelte      built-in  *.svelte
     swift       built-in  *.swift #!swift
     toyish      toy       *.toy *.inc #!toy
     tsx         built-in  *.tsx
     typescript  built-in  *.ts *.mts *.cts #!ts-node #!tsx #!deno #!bun
     vue         built-in  *.vue

     NOT READ HERE  COUNT  SUCH AS
     *.zig          2      a.zig
     Makefile       1      Makefile
      → add a language with `codeindex-sync plugin add`, or map a file name to a language with the config's `languages`
    [stderr]
    ▲ results may be missing from broken.py (parsed only in part, for syntax errors or macros)
    ▲ results may be missing from page.php (partly in another language)
    ");

    let json = repo.run(&["languages", "--json"]).ok().json();
    assert_eq!(
        json["unread"][0],
        json!({"pattern": "*.zig", "paths": ["a.zig", "src/b.zig"]})
    );
    assert_eq!(json["gaps"][0]["paths"], json!(["broken.py"]));
    assert_eq!(json["gaps"][1]["paths"], json!(["page.php"]));
    let outside = world.run(&["languages", "--json"]).ok().json();
    assert_eq!(
        (&outside["languages"], &outside["unread"]),
        (&json["languages"], &json!([]))
    );
}

#[test]
fn plugin_test_checks_a_language_against_marked_samples() {
    let world = World::new();
    let component = source(UNRULY_LANGUAGE);
    let test = || {
        let mut run = world.run(&["plugin", "test", component.to_str().unwrap()]);
        let verdicts: Vec<&str> = run
            .stdout
            .lines()
            .filter(|line| !line.contains("[toy:"))
            .collect();
        run.stdout = verdicts.join("\n") + "\n";
        run
    };
    test().exits(1).complains("there are none in samples");

    world.write(
        "samples/good.toy",
        "\ndef glow @defines function glow\nuse shine @uses shine\n",
    );
    assert_snapshot!(test(), @"
    ✔ good.toy
    ✔ saved on Windows
    ✔ cut short or not UTF-8
    toy passes
    ");

    world.write("samples/unmarked.toy", "def glow\n");
    world.write("samples/other.txt", "def glow @defines function glow\n");
    world.write(
        "samples/wrong.toy",
        "def glow @defines class glow\nuse a\nuse b @uses a\n",
    );
    // Cut short, its first line is `crash`.
    world.write(
        "samples/later.toy",
        "crashes\ndef glow @defines function glow\n",
    );
    assert_snapshot!(test(), @"
    ✔ good.toy
    ✔ later.toy
    ✘ other.txt: no language of the plugin takes this file; check its patterns
    ✘ unmarked.toy: it has no marks; end lines with `@defines KIND NAME` or `@uses NAME`
    ✘ wrong.toy: line 1: class glow was not found; line 1: function glow was found, but is not marked; line 2: a use of a was found, but is not marked; line 3: no use of a was found
    ✔ saved on Windows
    ✘ cut short or not UTF-8: later.toy with a change at byte 5 is not parsed, since the plugin toy failed; the log says why
    toy fails 4 checks
    [exit 1]
    ");
}
