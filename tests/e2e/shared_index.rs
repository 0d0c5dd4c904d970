//! An index on a team's server: who follows it, who may remove it, and when it is fresh.

use crate::support::*;

fn team_row(world: &World) -> String {
    let status = world.status();
    let row = status["projects"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["provider"] == "team")
        .unwrap();
    format!(
        "{} {}",
        row["state"].as_str().unwrap(),
        row["reason"].as_str().unwrap_or_default()
    )
}

/// A repository whose `main` is pushed, and a server that indexes with these arguments.
fn from_remote(world: &World, arguments: Value) -> (Repo<'_>, Remote) {
    let (repo, remote) = (world.repo("r"), Remote::serve(|_| None));
    remote
        .configure(world, json!({"tools": {"update": {"tool": "update", "arguments": arguments}, "search": "search"}}));
    repo.shell("git init -q --bare ~/origin.git; git remote add origin https://me:s3same@git.invalid/r.git").ok();
    repo.shell("git remote set-url --push origin ~/origin.git; git push -qu origin main")
        .ok();
    (repo, remote)
}

#[test]
fn an_index_from_the_remote_is_fresh_only_for_a_clean_pushed_head() {
    let world = World::new();
    let (repo, remote) = from_remote(
        &world,
        json!({"url": "${remoteUrl}", "ref": "${branch}", "files": "${changed}"}),
    );
    let search = || repo.search(&["--cached", "--provider", "team", "x"]).stderr;
    repo.sync().ok();
    assert_eq!((&*team_row(&world), &*search()), ("fresh ", ""));

    repo.write("a.txt", "edited\n");
    repo.sync()
        .ok()
        .says("team has nothing new to fetch")
        .says("until you commit and push them: a.txt");
    assert_has(
        &team_row(&world),
        "stale its server indexes from origin, so it lacks your changes",
    );
    assert_has(&search(), "a.txt");
    repo.git(&["checkout", "a.txt"]);
    assert_eq!(team_row(&world), "fresh ");

    repo.commit("b.txt", "");
    repo.sync().ok().says("while HEAD is at");
    assert_has(
        &team_row(&world),
        "stale its server indexes from origin, where main is at",
    );
    repo.git(&["push", "-q"]);
    assert_eq!(
        team_row(&world),
        "stale the remote has moved since the last sync"
    );
    repo.sync().ok();
    assert_eq!(team_row(&world), "fresh ");

    repo.git(&["checkout", "-qb", "topic"]);
    repo.sync().ok();
    assert_has(
        &team_row(&world),
        "stale its server indexes from origin, and topic has not been pushed",
    );
    repo.git(&["push", "-q", "origin", "topic"]);
    assert_eq!(team_row(&world), "stale it was synced on another branch");
    repo.sync().ok();
    repo.git(&["checkout", "-q", "--detach"]);
    repo.sync().ok();
    assert_has(&team_row(&world), "HEAD is detached");

    let call = |branch, files: &[&str]| json!({"url": "https://git.invalid/r.git", "ref": branch, "files": files});
    assert_eq!(
        remote.arguments("update"),
        [
            call("main", &["a.txt"]),
            call("main", &["b.txt"]),
            call("topic", &[])
        ]
    );
}

#[test]
fn its_lists_of_changes_go_by_what_was_pushed() {
    let world = World::new();
    let (repo, remote) = from_remote(
        &world,
        json!({"url": "${remoteUrl}", "files": "${changed}", "gone": "${deleted}"}),
    );
    repo.commit("later", "");
    repo.shell("rm a.txt; touch private").ok();
    repo.sync().ok();
    repo.git(&["push", "-q"]);
    repo.sync().ok();
    repo.shell("git commit -qm less a.txt; git push -q").ok();
    repo.sync().ok();
    repo.run(&["sync", "--full"]).ok();
    let lists = remote
        .arguments("update")
        .into_iter()
        .map(|call| format!("{} {}", call["files"], call["gone"]).replace('"', ""));
    assert_eq!(
        Vec::from_iter(lists),
        ["[a.txt] []", "[later] []", "[] [a.txt]", "[later] []"]
    );
}

#[test]
fn without_a_branch_in_its_recipe_it_holds_the_default_one() {
    let world = World::new();
    let (repo, _remote) = from_remote(&world, json!({"url": "${remoteUrl}"}));
    repo.shell(
        "git checkout -qb topic; git commit -q --allow-empty -m more; git push -qu origin topic",
    )
    .ok();
    repo.sync().ok();
    assert_has(
        &team_row(&world),
        "stale its server indexes from origin, where the default branch is at",
    );
    repo.git(&["branch", "-qdr", "origin/main"]);
    assert_has(&team_row(&world), "git remote set-head origin --auto");
}

#[test]
fn an_edit_that_git_status_hides_counts_and_no_filter_runs() {
    let world = World::new();
    let (repo, _remote) = from_remote(&world, json!({"url": "${remoteUrl}", "commit": "${head}"}));
    repo.shell(
        "git update-index --assume-unchanged a.txt; echo '* filter=spy' > .git/info/attributes",
    )
    .ok();
    repo.git(&["config", "filter.spy.clean", "touch ~/ran; cat"]);
    repo.sync().ok();
    assert_eq!(team_row(&world), "fresh ");
    repo.write("a.txt", "edited\n");
    assert_has(&team_row(&world), "push them: a.txt");
    assert!(!world.home.join("ran").exists());
    repo.commit("b", "");
    assert_has(&team_row(&world), "HEAD has not been pushed");
}

#[test]
fn a_project_that_was_never_pushed_is_refused_with_the_reason() {
    let world = World::new();
    let (repo, remote) = from_remote(&world, json!({"url": "${remoteUrl}"}));
    repo.git(&["remote", "remove", "origin"]);
    repo.sync()
        .exits(1)
        .says("its server indexes from a remote, and there is none");
    assert!(remote.all().is_empty());
}

#[test]
fn paths_are_mapped_in_both_directions() {
    let world = World::new();
    let remote = Remote::serve(|exchange| {
        let reply = match &*exchange.event {
            "search" => {
                json!({"results": [{"path": "/srv/r/a.txt", "line": 1, "text": "cd /srv/r/a.txt"}]})
            }
            "list" => json!({"projects": ["/srv/r", "/srv/theirs"]}),
            "tools/list" => {
                let tool = json!({"name": "open", "inputSchema": {"properties": {"projectPath": {}, "file": {}}}});
                return Answer::json(&exchange.result(json!({"tools": [tool]})));
            }
            "open" => json!({"opened": exchange.body["params"]["arguments"]["file"]}),
            _ => return None,
        };
        Answer::json(&exchange.reply(&reply.to_string()))
    });
    let tools = json!({"update": "update", "search": "search", "list": "list"});
    remote.configure(
        &world,
        json!({"pathMap": {"~/workspace": "/srv"}, "tools": tools, "expose": ["open"]}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    assert_eq!(
        remote.arguments("update"),
        [json!({"projectPath": "/srv/r"})]
    );
    assert_eq!(
        repo.search(&["--provider", "team", "cd"]).ok().stdout,
        "a.txt:1:cd /srv/r/a.txt\n"
    );
    world
        .run(&["list", "--all"])
        .ok()
        .omits("/srv")
        .omits("gone");
    let file = format!("{}/a.txt", repo.path());
    assert_snapshot!(repo.run(&["call", "team", "open", &format!("file={file}")]), @r#"{"opened":"$HOME/workspace/r/a.txt"}"#);
    assert_eq!(
        remote.arguments("open"),
        [json!({"file": "/srv/r/a.txt", "projectPath": "/srv/r"})]
    );
}

#[test]
fn only_remove_with_the_providers_name_takes_anything_off_the_server() {
    let world = World::new();
    let remote = Remote::serve(|exchange| {
        (exchange.event == "list")
            .then(|| Answer::json(&exchange.reply(r#"{"projects": ["/tmp/no such project"]}"#)))?
    });
    let tools = json!({"update": "update", "remove": "remove", "list": "list"});
    remote.configure(&world, json!({"worktrees": true, "tools": tools}));
    let [repo, deleted] = ["r", "deleted"].map(|name| world.repo(name));
    let linked = repo.worktree("linked");
    for checkout in [&repo, &deleted, &linked] {
        checkout.sync().ok();
    }
    repo.git(&["worktree", "remove", linked.path()]);
    repo.sync().ok().says("is the team's, and stays");
    std::fs::remove_dir_all(&deleted.dir).unwrap();
    world
        .run(&["cleanup", "--apply"])
        .ok()
        .says("is the team's, and stays")
        .omits("no such project");
    assert_snapshot!(repo.run(&["remove"]), @"
    ✔ local: removed the index of $HOME/workspace/r
    • team: forgot $HOME/workspace/r; its index on the server is the team's, and stays
      → to remove that index for everyone: codeindex-sync remove $HOME/workspace/r --provider team
    • Hooks leave the project alone until you sync or search there again
    ");
    assert_eq!((remote.seen("remove").len(), world.states().len()), (0, 0));
    repo.run(&["remove", "--provider", "team"]).ok();
    assert_eq!(
        remote.arguments("remove"),
        [json!({"projectPath": repo.path()})]
    );
}

#[test]
fn it_follows_only_what_was_synced_by_hand_or_is_in_its_projects() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    let [under_root, synced_before, by_hand] = ["a", "b", "c"].map(|name| world.repo(name));
    let outside = world.empty_repo("elsewhere/d");
    let updated_by_hooks = || {
        let before = remote.seen("update").len();
        for repo in [&under_root, &synced_before, &by_hand, &outside] {
            repo.commit(&format!("file{before}"), "");
            repo.hook();
            world.run(&["drain"]).ok();
        }
        world.run(&["sync", "--all"]).ok();
        Vec::from_iter(
            remote.arguments("update")[before..]
                .iter()
                .map(|call| call["projectPath"].clone()),
        )
    };
    synced_before.sync().ok();
    remote.configure(&world, json!({}));
    by_hand.sync().ok();
    assert_snapshot!(under_root.search(&["--provider", "team", "x"]), @"
    Updated: 1
    [stderr]
    ▲ the index of $HOME/workspace/a in team is behind: it has not been synced yet; run `codeindex-sync sync --provider team`
    ");
    assert_has(&under_root.call_tool("sync", json!({})).1, "team: skipped");
    assert_has(&by_hand.call_tool("sync", json!({})).1, "team: unchanged");
    assert_eq!(remote.seen("update").len(), 1);
    assert_eq!(updated_by_hooks(), [by_hand.path()]);
    remote.configure(&world, json!({"projects": ["workspace/a", "elsewhere"]}));
    assert_eq!(updated_by_hooks(), [under_root.path(), outside.path()]);
}

#[test]
fn only_a_new_url_or_path_map_starts_the_index_over() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    let repo = world.repo("r");
    let sync_with = |entry: Value| {
        remote.configure(
            &world,
            merged(
                json!({"tools": {"update": "update", "search": "search"}}),
                entry,
            ),
        );
        repo.run(&["sync", "--provider", "team"]).ok()
    };
    sync_with(json!({}));
    let tools = json!({"update": "update", "search": {"tool": "search", "hits": {"text": "/a"}}});
    let header = json!({"headers": {"A": "${env:PASS}"}, "env": {"PASS": "s3same"}});
    let output = sync_with(merged(
        header,
        json!({"expose": ["a"], "keepWarmMs": 5, "tools": tools}),
    ));
    assert_snapshot!(output, @"$TIME [unchanged] $HOME/workspace/r — team is up to date");
    repo.search(&["--provider", "team", "x"]).ok();
    assert_eq!(
        remote.arguments("search"),
        [json!({"projectPath": repo.path(), "query": "x"})]
    );
    assert_snapshot!(sync_with(json!({"pathMap": {"/a": "/b"}})), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the provider's settings changed (via team)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via team)
    ");
    let output = sync_with(json!({"pathMap": {"/a": "/b"}, "url": format!("{}2", remote.url)}));
    assert_snapshot!(output, @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the provider's settings changed (via team)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via team)
    ");
}
