//! Questions in a folder of repositories, and in a checkout with clones in it.

use crate::support::*;

const DEFINITION: &str = "money/round.go:4";
const CALL: &str = "shop/cart.go:5";

fn indexed_projects(world: &World, provider: &str) -> Vec<String> {
    let mut names = Vec::new();
    for index in world.status()["projects"].as_array().unwrap() {
        if index["provider"] == provider {
            let path = index["path"].as_str().unwrap();
            names.push(path.rsplit('/').next().unwrap().to_owned());
        }
    }
    names
}

#[test]
fn every_question_covers_each_repository_from_its_own_index() {
    let world = World::new();
    let work = world.library_and_its_user();
    let places = |args: &[&str]| {
        let run = work.run(args).ok();
        assert_eq!(run.stderr, "", "{args:?}");
        run.places()
    };

    assert_eq!(places(&["search", r"Round\("]), [DEFINITION, CALL]);
    assert_eq!(places(&["find", "cart"]), ["shop/cart.go"]);
    assert_eq!(places(&["def", "Round"]), [DEFINITION]);
    assert_eq!(places(&["def", "cart.go:5:33"]), [DEFINITION]);
    assert_eq!(places(&["refs", "Round"]), [CALL]);
    assert_eq!(places(&["refs", DEFINITION]), [CALL]);
    assert_eq!(places(&["refs", "Round", "shop"]), [CALL]);
    assert_eq!(places(&["callers", "Round"]), [DEFINITION, CALL]);
    work.run(&["callees", "Total"]).ok().says("  Round: ");
    work.run(&["outline", "."]).ok().says(DEFINITION).says(CALL);
    work.run(&["map"]).ok().says("money/").says("shop/");
    work.run(&["ask", "drop the cents"])
        .ok()
        .says("money/round.go");
    work.run(&["history", "Round"]).ok().says("change");

    for provider in ["local", "symbols", "ranked"] {
        assert_eq!(indexed_projects(&world, provider), ["money", "shop"]);
    }
}

#[test]
fn an_edit_a_new_clone_and_a_removed_one_are_seen_by_the_next_question() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.sync().ok();
    work.run(&["status", "--check"]).ok();
    assert_eq!(work.run(&["refs", "Round"]).places(), [CALL]);

    work.shell(
        "sed -i 's/return amount/return amount + 1/' money/round.go; git clone -q shop till",
    )
    .ok();
    work.run(&["status", "--check"])
        .exits(1)
        .complains("money")
        .complains("till");
    assert_eq!(
        work.run(&["refs", "Round"]).places(),
        [CALL, "till/cart.go:5"]
    );
    work.run(&["impact"])
        .ok()
        .says(DEFINITION)
        .says(CALL)
        .says("till/cart.go:5");
    assert_eq!(work.search(&["amount . 1"]).places(), [DEFINITION]);

    work.shell("rm -rf shop").ok();
    assert_eq!(work.run(&["refs", "Round"]).places(), ["till/cart.go:5"]);
}

#[test]
fn folders_that_are_named_and_all_projects_are_asked_together() {
    let world = World::new();
    world.library_and_its_user();
    let money = world.at("work/money");
    money.run(&["refs", "Round"]).exits(1);
    let call = ["../shop/cart.go:5"];
    assert_eq!(
        money.run(&["refs", "Round", ".", "../shop"]).ok().places(),
        call
    );
    money.run(&["callers", "Round", ".."]).ok().says(call[0]);
    assert_eq!(
        money.run(&["find", "cart", "--in", ".."]).places(),
        ["../shop/cart.go"]
    );

    assert_eq!(money.run(&["refs", "--all", "Round"]).ok().places(), call);
    money
        .shell("sed -i 's/return amount/return 0/' round.go")
        .ok();
    for question in [
        "def Total",
        "callers Round",
        "outline",
        "map",
        "ask total",
        "find cart",
        "impact",
    ] {
        let args: Vec<&str> = question.split(' ').chain(["--all"]).collect();
        money.run(&args).ok().says("../shop/");
    }
    money.run(&["def", "--all", "Total", "."]).exits(2);
}

#[test]
fn a_clone_inside_a_checkout_is_asked_with_it_unless_it_is_ignored() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.shell("git clone -q money shop/secret; mv money shop; echo /secret >shop/.gitignore")
        .ok();
    let shop = world.at("work/shop");

    let run = shop.run(&["def", "Round", "--json"]).ok();
    assert_eq!((run.hits().len(), run.gaps()), (1, Vec::new()));
    assert_eq!(shop.run(&["refs", DEFINITION]).places(), ["cart.go:5"]);
    assert_eq!(shop.run(&["find", "round"]).places(), ["money/round.go"]);
    assert_eq!(
        work.run(&["def", "Round"]).places(),
        ["shop/money/round.go:4"]
    );
    assert_eq!(indexed_projects(&world, "symbols"), ["shop", "money"]);

    shop.write("money/more.go", "package money\n");
    shop.sync().ok();
    assert!(
        world.states().iter().all(|state| state.ends_with("fresh")),
        "{:?}",
        world.states()
    );

    world.configure(
        json!({"providers": [{"name": "local", "plugin": "local", "ignore": ["/money/round.go"]}]}),
    );
    shop.run(&["def", "Round"])
        .exits(1)
        .complains("not covered: money");
    shop.run(&["find", "round"]).exits(1);
}

#[test]
fn no_folder_that_is_named_is_dropped_in_silence() {
    let world = World::new();
    let work = world.library_and_its_user();
    let shop = world.at("work/shop");
    shop.write(".gitignore", "/plugin/*\n!.gitkeep\n");
    shop.write("a/x.txt", "");
    shop.write("b/x.txt", "");
    shop.commit("plugin/.gitkeep", "");
    work.shell("cp -r money/. shop/plugin").ok();

    assert_eq!(
        shop.run(&["find", "x", "--in", "a", "--in", "b"]).places(),
        ["a/x.txt", "b/x.txt"]
    );
    shop.run(&["def", "Total", ".", "plugin"])
        .ok()
        .complains("not covered: plugin (");
}

#[test]
fn limits_totals_and_ranks_cover_the_whole_folder() {
    let world = World::new();
    for (name, text) in [
        ("a", "retry"),
        ("b", "retry the failed upload"),
        ("c", "failed upload"),
    ] {
        let repo = world.empty_repo(&format!("work/{name}"));
        repo.commit("x.py", &format!("def same():\n    '{text}'\n"));
    }
    let work = world.at("work");
    work.run(&["def", "same", "-m2"])
        .ok()
        .complains("the first 2 of 3");

    let hits = work
        .run(&["ask", "retry a failed upload", "--json"])
        .ok()
        .hits();
    let paths: Vec<&Value> = hits.iter().map(|hit| &hit["path"]).collect();
    assert_eq!(paths, ["b/x.py", "c/x.py", "a/x.py"]);
}

#[test]
fn what_is_in_no_repository_is_searched_and_is_a_gap_for_other_questions() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.shell("mkdir notes; echo Round | tee notes/a.md notes/b.log script.go >/dev/null; echo '*.log' >.ignore").ok();

    let found = work.search(&["-l", "Round"]).ok();
    assert_eq!(
        found.places(),
        ["money/round.go", "notes/a.md", "script.go", "shop/cart.go"]
    );
    assert_eq!(found.stderr, "");
    assert_eq!(
        work.search(&["Round", "script.go"]).stdout,
        "script.go:1:Round\n"
    );
    assert_eq!(
        work.search(&["-l", "Round", "-g!shop", "-g!*.md"]).places(),
        ["money/round.go", "script.go"]
    );
    assert_eq!(work.search(&["-l", "Round", "-d1"]).places(), ["script.go"]);

    for question in ["def", "refs", "ask", "find"] {
        let run = work.run(&[question, "Round", "--json"]).ok();
        assert_eq!(run.gaps(), ["not-read: notes script.go"], "{question}");
    }
    work.run(&["outline", "script.go"])
        .exits(2)
        .complains("not in a git repository");
    work.run(&["outline", "script.go", "shop"])
        .ok()
        .says(CALL)
        .complains("script.go");
}

#[test]
fn a_broken_repository_and_a_further_worktree_are_gaps() {
    let world = World::new();
    let work = world.library_and_its_user();
    world.at("work/money").worktree("work/a-branch");
    work.shell("git clone -q money corrupt; echo junk >corrupt/.git/index; mkdir lost; echo 'gitdir: /gone' >lost/.git").ok();

    for args in [
        &["def", "Round"][..],
        &["search", "func Round"],
        &["find", "round"],
    ] {
        let run = work.run(args).ok();
        assert_eq!(run.stdout.lines().count(), 1, "{run}");
        run.says("money/round.go")
            .complains("reported twice: a-branch")
            .complains("not covered: lost (its .git leads to no repository)")
            .complains("not covered: corrupt (");
    }
    work.run(&["history", "Round"])
        .ok()
        .complains("not covered: corrupt (");
    assert_eq!(
        work.run(&["def", "Round", "a-branch"]).places(),
        ["a-branch/round.go:4"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_repository_whose_path_is_not_utf8_is_searched_and_is_otherwise_a_gap() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.shell(r#"mv shop "$(printf 'caf\351')""#).ok();
    assert_eq!(work.search(&["-q", "Total"]).ok().stderr, "");
    work.run(&["def", "Round"])
        .ok()
        .complains("(its path is not UTF-8; rename it)");
}

#[test]
fn a_repository_that_another_process_is_indexing_holds_up_no_other() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.run(&["def", "Round"]).ok();
    let locks = world.state().join("locks").read_dir().unwrap();
    let mut held_locks = Vec::new();
    for path in locks.map(|entry| entry.unwrap().path()) {
        if path.to_str().unwrap().contains("shop") {
            let lock = std::fs::File::open(path).unwrap();
            lock.lock().unwrap();
            held_locks.push(lock);
        }
    }
    assert!(!held_locks.is_empty());

    work.write("shop/tax.go", "package shop\nfunc Tax() {}\n");
    assert_eq!(work.run(&["def", "Tax"]).ok().places(), ["shop/tax.go:2"]);
    world
        .at(world.state())
        .shell("rm indexes/*shop*/snapshot")
        .ok();
    work.run(&["def", "Round"])
        .ok()
        .complains("shop (still being indexed");
}

#[test]
fn only_the_damaged_index_is_built_again() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.run(&["def", "Round"]).ok();
    // The times stay, so that only the plugin can notice.
    let damage = "cd indexes/*shop*/data; for f in *; do cp -p $f ../old; \
                  printf junk | dd of=$f conv=notrunc 2>/dev/null; touch -r ../old $f; done";
    world.at(world.state()).shell(damage).ok();

    let jobs_before = world.log().matches("work/money").count();
    assert_eq!(work.run(&["refs", "Round"]).ok().places(), [CALL]);
    assert_eq!(world.log().matches("work/money").count(), jobs_before);
}

#[test]
fn a_revision_is_looked_up_in_each_repository() {
    let world = World::new();
    let work = world.library_and_its_user();
    let money = world.at("work/money");
    money.git(&["tag", "v1"]);
    money.commit(
        "round.go",
        "package money\n\nfunc Round(cents int) int { return 0 }\n",
    );

    let old = work.run(&["def", "Round", "--rev", "v1"]).ok();
    old.says(DEFINITION)
        .complains("not covered: shop (\"v1\" names no commit");
    work.search(&["amount int", "--rev", "v1"])
        .ok()
        .says(DEFINITION)
        .complains("not covered: shop");
    work.run(&["impact", "v1..HEAD"])
        .ok()
        .says(CALL)
        .complains("count as unchanged: shop");
    work.run(&["def", "Round", "--rev", "v2"])
        .exits(2)
        .complains("names no commit");
    work.run(&["impact", "v2"])
        .exits(2)
        .complains("names no commit");
}

#[test]
fn the_home_folder_is_refused_and_a_folder_under_dotfiles_is_not() {
    let world = World::new();
    let work = world.library_and_its_user();
    for question in ["def", "search", "find"] {
        world
            .run(&[question, "Round"])
            .exits(2)
            .complains("name the folders that you want");
    }
    assert_eq!(
        world.run(&["def", "Round", "work"]).places(),
        ["work/money/round.go:4"]
    );

    world.empty_repo("").write(".gitignore", "*\n");
    assert_eq!(work.run(&["refs", "Round"]).ok().places(), [CALL]);
}

#[test]
fn a_backend_indexes_only_the_repositories_that_it_claims() {
    let world = World::new();
    let work = world.library_and_its_user();
    let server = world.serve(json!({}), json!({"projects": ["shop"]}));
    let name = world.config()["providers"][0]["name"]
        .as_str()
        .unwrap()
        .to_owned();

    work.run(&["def", "Round"]).ok();
    work.search(&["Round"]).ok();
    assert!(indexed_projects(&world, &name).is_empty());
    work.sync().ok();
    work.run(&["sync", "--provider", &name]).ok();
    work.run(&["search", "--provider", &name, "Round"])
        .complains("does not claim");
    assert_eq!(indexed_projects(&world, &name), ["shop"]);
    drop(server);
}

#[test]
#[ignore = "needs ripgrep"]
fn search_and_rg_print_what_ripgrep_does() {
    let world = World::new();
    let work = world.library_and_its_user();
    for number in 0..6 {
        work.write(format!("shop/other/{number}.txt"), "no match\n");
    }
    work.shell("mkdir -p deep/er; git clone -q money deep/er/copy; echo Round | tee loose.txt shop/out.log >/dev/null").ok();
    work.write("shop/.gitignore", "*.log\n");
    work.sync().ok();
    work.write("shop/other/0.txt", "Round, unsynced\n");

    for flags in [
        "",
        "-c",
        "-C1",
        "-g!shop",
        "-tgo",
        "-d2",
        "--no-ignore",
        "deep shop",
        "./",
    ] {
        let mut args = vec!["-n", "--sort=path", "Round"];
        args.extend(flags.split_terminator(' '));
        let expected = Run::of(work.command(tool("peers").join("rg")).args(&args))
            .ok()
            .stdout;
        assert_eq!(work.search(&args).stdout, expected, "search {flags}");
        assert_eq!(
            work.run(&[&["rg"], &args[..]].concat()).stdout,
            expected,
            "rg {flags}"
        );
    }
}
