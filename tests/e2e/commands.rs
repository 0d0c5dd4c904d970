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
    repo.run(&["list"]).ok().says("fake: unclaimed");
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
    repo.run(&["claim"])
        .exits(1)
        .complains("[fake:error] port 6333 refused");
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
    world
        .empty_repo("elsewhere")
        .run(&["claim"])
        .exits(1)
        .complains("outside the root");
    repo.run(&["unclaim"]).ok().says("not claimed");
    repo.run(&["claim"]).exits(1).complains("--replace");
    repo.run(&["claim", "--replace", "--id", "a\"b"]).ok();
    assert_eq!(
        world.read(repo.dir.join("meta/marker.json")),
        r#"{"id":"a\"b"}"#
    );
    repo.run(&["claim"]).ok().says("already");
    repo.sync().ok();
    repo.run(&["unclaim", "--remove"])
        .exits(1)
        .complains("still lists");
    repo.sync().ok().says("[ok]");
    repo.run(&["unclaim", "--remove"]).ok();
    assert_eq!(
        (
            fake.seen("remove").len(),
            repo.dir.join("meta/marker.json").exists()
        ),
        (3, false)
    );

    repo.shell("rmdir meta; ln -s ~/tmp meta").ok();
    repo.run(&["claim"]).exits(1).complains("outside the files");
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
    world
        .run(&["cleanup"])
        .ok()
        .says("alone/deleted is gone")
        .says("--apply");
    assert_eq!(states(), ["gone", "gone", "ok", "gone"]);
    world
        .run(&["cleanup", "--apply"])
        .ok()
        .says("removed the index")
        .says("may just not be mounted");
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
    repo.run(&["remove", "--provider", "fake"])
        .ok()
        .says("unverified");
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
    world
        .run(&["remove", "--provider", "local", "no/such/folder"])
        .exits(1)
        .complains("no index of");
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
    world
        .run(&["cleanup", "--apply"])
        .exits(1)
        .says("database down")
        .says("mine: no longer configured");
    world
        .run(&["cleanup", "--apply"])
        .ok()
        .says("fake: removed");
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
    repo.run(&["list"]).ok().says("fake: indexed");
    repo.run(&["list"]).ok().says("fake: not indexed");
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
    world
        .run(&["completion", "csh"])
        .exits(1)
        .complains("bash, zsh or fish");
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
    world
        .run(&["log", "abc"])
        .ok()
        .says("[ok]")
        .complains("\"abc\" is not a number of lines");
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
