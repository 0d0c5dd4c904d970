//! The commands that look after indexes and worktrees.

use std::fs;

use crate::support::*;

fn replies(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!([{"reply": text}])).collect()
}

fn with_all_tools() -> Value {
    json!({
        "tools": {"update": "update", "status": "status", "list": "list", "remove": "remove"},
        "detectFiles": ["meta/marker.json"], "markerContent": "{\"id\":\"${name}\"}",
    })
}

#[test]
fn list_keeps_the_json_of_0_5() {
    let world = World::new();
    let repo = world.repo("shop");
    let listing = format!(
        "Known:\n  - /gone/b\n    Files: 1,204/1,530 (incomplete)\n  - (no path)\n    Collection: x\n  - {}\n    Collection: c\n    Last indexed: 2026-01-31T09:15:02.120Z",
        repo.path()
    );
    world.serve(
        json!({"status": replies(&["Indexed chunks: 310\nFiles: 1,240"]), "list": replies(&[&listing])}),
        with_all_tools(),
    );
    assert_eq!(
        repo.run(&["list", "--json"]).ok().json(),
        json!({"repo": repo.path(), "providers": []})
    );
    assert_snapshot!(repo.run(&["list"]), @"
    $HOME/workspace/shop
    • fake: unclaimed
    ");
    repo.write("meta/marker.json", "");
    let status = json!([{"provider": "fake", "indexed": true, "incomplete": false, "files": 1240, "chunks": 310}]);
    assert_eq!(
        repo.run(&["--verbose", "list", "--json"]).ok().json()["providers"],
        status
    );

    let shop = json!({"provider": "fake", "path": repo.path(), "exists": true, "state": "ok", "collection": "c", "lastIndexedAt": "2026-01-31T09:15:02.120Z"});
    let gone = json!({"provider": "fake", "path": "/gone/b", "exists": false, "state": "gone", "files": "1,204/1,530", "incomplete": true});
    let list = |args: &[&str]| {
        world
            .run(&[&["list", "--all", "--json"], args].concat())
            .ok()
            .json()
    };
    assert_eq!(
        list(&["--sort", "unknown"]),
        json!({"projects": [shop, gone], "unsupported": []})
    );
    assert_eq!(list(&["--sort", "name"])["projects"], json!([gone, shop]));
    assert_eq!(list(&["--stale"])["projects"], json!([gone]));
    repo.hook();
    assert_eq!(list(&[])["projects"][0]["state"], "queued");
}

#[test]
fn a_failed_question_quotes_the_backend_and_is_never_taken_for_unsupported() {
    let world = World::new();
    let down = json!([[{"log": {"level": "info", "data": "dialling"}}, {"log": {"level": "error", "data": "port 6333 refused"}}, {"toolError": "failed"}]]);
    world.serve(json!({"list": down, "status": down}), with_all_tools());
    let repo = world.repo("r");
    assert_snapshot!(repo.run(&["claim"]), @"
    [stderr]
    ✘ cannot tell whether fake has an index of $HOME/workspace/r: failed | [fake:error] port 6333 refused
      → see `codeindex-sync doctor`
    [exit 1]
    ");
    assert!(!repo.dir.join("meta").exists());
    repo.write("meta/marker.json", "");
    for command in ["list", "cleanup", "doctor"] {
        repo.run(&[command])
            .exits(1)
            .says("[fake:error] port 6333 refused")
            .omits("dialling");
    }
    let listing = repo
        .run(&["list", "--all", "--json", "--verbose"])
        .exits(1)
        .complains("[fake:info] dialling")
        .json();
    assert_eq!(
        (&listing["unsupported"], &listing["failed"][0]["provider"]),
        (&json!([]), &json!("fake"))
    );
}

#[test]
fn claim_and_unclaim_look_after_the_marker_and_the_index() {
    let world = World::new();
    let repo = world.repo("shop");
    let listed = repo.path();
    let fake = world.serve(
        json!({"list": replies(&[listed, listed, "", listed, ""])}),
        with_all_tools(),
    );
    assert_snapshot!(world.empty_repo("elsewhere").run(&["claim"]), @r#"
    [stderr]
    ✘ $HOME/elsewhere is outside the root, $HOME/workspace
      → move it there, or change "root" in the config
    [exit 1]
    "#);
    assert_snapshot!(repo.run(&["unclaim"]), @"• $HOME/workspace/shop is not claimed");
    assert_snapshot!(repo.run(&["claim"]), @"
    [stderr]
    ✘ fake already has an index of $HOME/workspace/shop, which a new id would orphan
      → add --replace to remove that index first
    [exit 1]
    ");
    repo.run(&["claim", "--replace", "--id", "a\"b"]).ok();
    assert_eq!(
        world.read(repo.dir.join("meta/marker.json")),
        r#"{"id":"a\"b"}"#
    );
    assert_snapshot!(repo.run(&["claim"]), @"• fake has already claimed $HOME/workspace/shop");
    repo.sync().ok();
    assert_snapshot!(repo.run(&["unclaim", "--remove"]), @"
    [stderr]
    ✘ cannot remove the index of $HOME/workspace/shop: fake still lists $HOME/workspace/shop after removing it
    [exit 1]
    ");
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/shop via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/shop — Updated: 1 (via fake)
    ");
    repo.run(&["unclaim", "--remove"]).ok();
    assert_eq!(
        (
            fake.seen("remove").len(),
            repo.dir.join("meta/marker.json").exists()
        ),
        (3, false)
    );

    repo.shell("rmdir meta; ln -s ~/tmp meta").ok();
    assert_snapshot!(repo.run(&["claim"]), @"
    [stderr]
    ✘ the marker meta/marker.json would be outside the files of $HOME/workspace/shop
      → make detectFiles name a file inside the project
    [exit 1]
    ");
}

#[test]
fn cleanup_is_a_dry_run_and_spares_what_may_be_unmounted() {
    let world = World::new();
    let repos = ["live", "alone/deleted", "unmounted/r", "emptied/r"].map(|name| world.repo(name));
    repos.iter().for_each(|repo| drop(repo.sync().ok()));
    world
        .at("workspace")
        .shell("rm -rf alone/deleted; mv unmounted emptied ~/tmp; mkdir emptied")
        .ok();
    let states = || {
        let listing = world
            .run(&["list", "--all", "--json", "--sort", "path"])
            .ok()
            .json();
        assert!(listing["projects"][0]["bytes"].as_u64().unwrap() > 0);
        Vec::from_iter(
            listing["projects"]
                .as_array()
                .unwrap()
                .iter()
                .map(|project| project["state"].as_str().unwrap().to_owned()),
        )
    };
    assert_snapshot!(world.run(&["cleanup"]), @"
    ▲ local: $HOME/workspace/alone/deleted is gone
    • local: keeping $HOME/workspace/emptied/r, whose volume may just not be mounted
      → if it is gone for good: codeindex-sync remove $HOME/workspace/emptied/r --provider local
    • local: keeping $HOME/workspace/unmounted/r, whose volume may just not be mounted
      → if it is gone for good: codeindex-sync remove $HOME/workspace/unmounted/r --provider local
      → remove them with: codeindex-sync cleanup --apply
    ");
    assert_eq!(states(), ["gone", "gone", "ok", "gone"]);
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    ✔ local: removed the index of $HOME/workspace/alone/deleted
    • local: keeping $HOME/workspace/emptied/r, whose volume may just not be mounted
      → if it is gone for good: codeindex-sync remove $HOME/workspace/emptied/r --provider local
    • local: keeping $HOME/workspace/unmounted/r, whose volume may just not be mounted
      → if it is gone for good: codeindex-sync remove $HOME/workspace/unmounted/r --provider local
    ");
    assert_eq!(states(), ["gone", "ok", "gone"]);
    world.run(&["remove", repos[2].path()]).ok();
    assert_eq!(states(), ["gone", "ok"]);
}

#[test]
fn remove_drops_an_index_and_stops_following_even_under_root() {
    let world = World::new();
    let fake = world.serve(
        json!({}),
        json!({"alongside": true, "tools": {"update": "update", "remove": "remove"}}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(repo.run(&["remove", "--provider", "fake"]), @"
    ▲ fake: removed the index of $HOME/workspace/r, unverified since it has no listing
    • Hooks leave the project alone until you sync or search there again
    ");
    assert_eq!(
        fake.arguments("remove"),
        [json!({"projectPath": repo.path()})]
    );
    repo.commit("b", "");
    repo.hook();
    world
        .run(&["sync", "--all"])
        .ok()
        .says("via local")
        .omits("via fake");
    repo.run(&["remove"]).ok();
    repo.hook();
    world.run(&["sync", "--all"]).ok().omits("[start]");
    assert_eq!(world.state().join("indexes").read_dir().unwrap().count(), 0);
    repo.sync().ok().says("via local").says("via fake");
}

#[test]
fn a_removal_hits_only_the_project_named_and_tells_its_clones() {
    let world = World::new();
    let fake = world.serve(
        json!({}),
        merged(with_all_tools(), json!({"alongside": true})),
    );
    let (repo, clone, nested) = (
        world.repo("r"),
        world.repo("clone"),
        world.at("workspace/r/nested"),
    );
    [&repo, &clone]
        .into_iter()
        .for_each(|repo| repo.commit("meta/marker.json", "same"));
    nested.commit("meta/marker.json", "nested");
    let worktree = repo.worktree("linked");
    [&repo, &clone, &nested, &worktree]
        .into_iter()
        .for_each(|place| drop(place.sync().ok()));
    worktree.run(&["remove"]).ok();
    nested.run(&["unclaim", "--remove"]).ok();
    assert_eq!(
        fake.arguments("remove"),
        [json!({"projectPath": nested.path()})]
    );
    repo.run(&["remove"]).ok();
    clone.sync().ok().says("via fake");
    assert_snapshot!(world.run(&["remove", "--provider", "local", "no/such/folder"]), @"
    [stderr]
    ✘ no index of $HOME/no/such/folder is known
      → find the index in `codeindex-sync list --all`, and pass its provider with --provider
    [exit 1]
    ");
}

#[test]
fn cleanup_keeps_what_it_could_not_remove_and_drops_what_no_provider_owns() {
    let world = World::new();
    let repo = world.repo("r");
    world.configure(json!({"providers": [{"name": "mine", "plugin": "local"}]}));
    repo.sync().ok();
    let turns = json!({"remove": [[{"toolError": "database down"}], [{"reply": "done"}]]});
    world.serve(
        turns,
        json!({"tools": {"update": "update", "remove": "remove"}}),
    );
    repo.sync().ok();
    fs::remove_dir_all(&repo.dir).unwrap();
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    • fake cannot list its projects, so only our own records are checked
    ✘ cannot remove the index of $HOME/workspace/r: database down
    ✔ mine: no longer configured; deleted what we kept for $HOME/workspace/r
    [exit 1]
    ");
    assert_snapshot!(world.run(&["cleanup", "--apply"]), @"
    • fake cannot list its projects, so only our own records are checked
    ▲ fake: removed the index of $HOME/workspace/r, unverified since it has no listing
    ");
    assert_eq!(world.state().join("indexes").read_dir().unwrap().count(), 0);
}

#[test]
fn a_status_is_read_by_its_values() {
    let world = World::new();
    let statuses = replies(&[
        r#"{"indexed": true, "incomplete": false}"#,
        "Indexed: false",
    ]);
    world.serve(
        json!({"status": statuses}),
        json!({"tools": {"update": "update", "status": "status"}}),
    );
    let repo = world.repo("r");
    assert_snapshot!(repo.run(&["list"]), @"
    $HOME/workspace/r
    ✔ fake: indexed
    ");
    assert_snapshot!(repo.run(&["list"]), @"
    $HOME/workspace/r
    ▲ fake: not indexed
    ");
}

#[test]
fn worktrees_gone_spares_all_work() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell(
        "git init -q --bare ~/origin; git remote add origin ~/origin; git push -qu origin main",
    )
    .ok();
    for name in ["merged", "unpushed", "dirty", "alive"] {
        repo.worktree(name).git(&["push", "-qu", "origin", name]);
    }
    world
        .at("alive")
        .git(&["commit", "--allow-empty", "-m", "[origin/alive: gone]"]);
    world.at("unpushed").commit("work", "");
    world.at("dirty").write("work", "");
    fs::remove_dir_all(repo.worktree("missing").dir).unwrap();
    repo.git(&["push", "-qd", "origin", "merged", "unpushed", "dirty"]);
    repo.run(&["worktrees", "--gone"])
        .ok()
        .says("(merged): its upstream")
        .says("unpushed commits")
        .says("uncommitted")
        .omits("alive");
    assert!(world.home.join("merged").exists());
    repo.run(&["worktrees", "--gone", "--apply", "--prune"])
        .ok();
    assert_eq!(
        repo.git(&["branch", "--format=%(refname:short)"]),
        "alive\ndirty\nmain\nmissing\nunpushed"
    );
    repo.run(&["worktrees"])
        .ok()
        .says("dangling")
        .omits("merged");
    repo.run(&["worktrees", "--prune"]).ok().omits("dangling");
}

#[test]
fn bash_completes_commands_and_flags() {
    let world = World::new();
    assert_snapshot!(world.run(&["completion", "csh"]), @"
    [stderr]
    ✘ there is no completion for csh
      → choose bash, zsh or fish
    [exit 1]
    ");
    world.write("script", world.run(&["completion"]).ok().stdout);
    let complete = |words: &str, at: u8| {
        let call = format!(
            "COMP_WORDS=(codeindex-sync {words}); COMP_CWORD={at}; $(complete -p codeindex-sync | sed 's/.*-F //; s/ .*//')"
        );
        let script = format!(
            "source ./script; {call} codeindex-sync \"${{COMP_WORDS[{at}]}}\" x; echo \"${{COMPREPLY[@]}}\""
        );
        Run::of(world.at("").command("bash").args(["-c", &script]))
            .ok()
            .stdout
    };
    assert_eq!(complete("install", 1), "install install-repo install-rg\n");
    assert_eq!(complete("sync --f", 2), "--full\n");
}

#[test]
#[ignore = "needs zsh and fish"]
fn zsh_and_fish_accept_their_scripts() {
    let world = World::new();
    for shell in ["zsh", "fish"] {
        world.write(shell, world.run(&["completion", shell]).ok().stdout);
    }
    world
        .at("")
        .shell("zsh -n zsh; fish -c 'source fish; complete -C \"codeindex-sync doc\"'")
        .ok()
        .says("doctor");
}

#[test]
fn a_count_or_sort_key_that_is_not_understood_gets_a_warning() {
    let world = World::new();
    world.repo("r").sync().ok();
    assert_snapshot!(world.run(&["log", "abc"]), @r#"
      $TIME [start] $HOME/workspace/r via local (attempt 1/3)
      $TIME [ok] $HOME/workspace/r — 1 files (via local)
    [stderr]
    ▲ "abc" is not a number of lines; showing the last 40
    "#);
    world
        .run(&["list", "--all", "--sort", "typo"])
        .ok()
        .says("workspace/r")
        .complains("not \"typo\"");
    assert_eq!(
        world
            .run(&["list", "--all", "--sort", "recency"])
            .ok()
            .stderr,
        ""
    );
}
