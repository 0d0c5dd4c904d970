//! `find`.

use crate::support::*;

#[test]
fn it_lists_what_git_shows_now_with_or_without_an_index() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit(".gitignore", "built/\n");
    let found = |at: &Repo, args: &[&str]| at.run(&[&["find"], args].concat()).ok().stdout;
    let local = json!({"name": "local", "plugin": "local"});
    for config in [
        None,
        Some(json!({"providers": [local]})),
        Some(json!({"providers": [local], "watch": "always"})),
        Some(json!({"providers": [merged(local.clone(), json!({"ignore": ["docs/"]}))]})),
    ] {
        repo.shell("rm -rf src").ok();
        repo.write("src/old_cart.py", "");
        match config {
            Some(config) => drop((world.configure(config), repo.sync().ok())),
            None => assert_eq!(found(&repo, &["cart"]), "src/old_cart.py\n"),
        }
        repo.shell("rm src/old_cart.py").ok();
        ["built/cart.py", "src/shop/cart.py", "src/carts.py"]
            .iter()
            .for_each(|path| repo.write(path, ""));
        assert_eq!(found(&repo, &["cart"]), "src/shop/cart.py\nsrc/carts.py\n");
        assert_eq!(
            found(&world.at("workspace/r/src"), &["CRT", "shp"]),
            "shop/cart.py\n"
        );
    }
    assert_eq!(
        repo.run(&["find", "cart", "-m1", "--json"])
            .ok()
            .complains("first 1 of 2")
            .hits(),
        [json!({"path": "src/shop/cart.py"})]
    );
}

#[test]
fn it_builds_nothing_exits_as_search_does_and_covers_a_clone_inside() {
    let world = World::new();
    let repo = world.repo("r");
    assert_eq!(repo.run(&["find", "zebra"]).exits(1).stderr, "");
    assert_eq!(world.status()["projects"], json!([]));
    repo.shell("git init -q clone; touch clone/zebra; mkdir empty")
        .ok();
    assert_eq!(repo.run(&["find", "zebra"]).ok().stdout, "clone/zebra\n");
    assert_snapshot!(world.at("workspace/r/empty").run(&["find", "a"]), @"
    [stderr]
    ▲ git shows no file in $HOME/workspace/r/empty
    [exit 1]
    ");
    assert_snapshot!(world.run(&["find", "a"]), @"
    [stderr]
    ✘ $HOME is not in a git repository, and none is looked for from the home folder or above
      → run this inside a git checkout, or name the folders that you want as arguments, or for `find` and `impact` with --in
    [exit 2]
    ");
    assert_snapshot!(repo.run(&["find", &"a".repeat(501)]), @"
    [stderr]
    ✘ the pattern is over 500 characters
      → shorten it
    [exit 2]
    ");
    assert_snapshot!(repo.run(&["find", &format!("{}/a.txt", repo.path())]), @"a.txt");
    repo.write("two\nlines", "");
    assert_eq!(repo.run(&["find", "two"]).ok().stdout, "\"two\\nlines\"\n");
}

#[test]
fn a_worktree_inside_the_main_checkout_has_its_own_files() {
    let world = World::new();
    let repo = world.repo("r");
    world.configure(
        json!({"providers": [{"name": "local", "plugin": "local", "worktrees": false}]}),
    );
    let linked = repo.worktree("workspace/r/trees/w");
    repo.sync().ok();
    linked.write("b.txt", "");
    assert_eq!(linked.run(&["find", "txt"]).ok().stdout, "a.txt\nb.txt\n");

    world.add_unruly(json!({}));
    assert_snapshot!(linked.run(&["call", "unruly", "act", "do=mix"]), @r#"
    some text
    {
      "a": [
        1
      ]
    }
    ../../a.txt:1:a hit
    [stderr]
    ▲ the index of $HOME/workspace/r in unruly is behind: it has not been synced yet; run `codeindex-sync sync --provider unruly $HOME/workspace/r`
    ▲ unruly does not index linked worktrees, so this answer is about $HOME/workspace/r
    ▲ a | note
    ▲ these are 1 of 7; for more, add 'cursor=next one'
    "#);
}
