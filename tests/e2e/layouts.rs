//! We see a repository as git does, however it is laid out and configured.

use crate::support::*;

#[test]
fn a_folder_that_git_calls_bare_is_no_checkout() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let origin = world.repo("origin");
    for (name, spelling) in [("plain", "\tbare = true"), ("terse", "\tBare")] {
        origin
            .shell(&format!(
                "git clone -q --bare . ~/{name}/.git; git -C ~/{name} worktree add -q main"
            ))
            .ok();
        let config = format!("{name}/.git/config");
        world.write(
            &config,
            world.read(&config).replace("\tbare = true", spelling),
        );
        let worktree = world.at(name).dir.join("main");
        world.at(&worktree).sync().ok();
        assert_eq!(fake.updated().last().unwrap(), worktree.to_str().unwrap());
    }
}

/// Makes git take every repository for another user's, as it does in a container.
fn as_stranger(repo: &Repo) -> std::process::Command {
    let mut command = repo.command(PROGRAM);
    command
        .env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        .args(["search", "-l", "alpha"]);
    command
}

#[test]
fn safe_directory_counts_from_the_environment_and_covers_submodules() {
    let world = World::new();
    let (repo, library) = (world.repo("r"), world.repo("library"));
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    Run::of(&mut as_stranger(&repo))
        .exits(2)
        .complains("dubious ownership");
    let exception = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_CONFIG_VALUE_0", repo.path()),
    ];
    assert_eq!(
        Run::of(as_stranger(&repo).envs(exception)).ok().stdout,
        "a.txt\nsub/a.txt\n"
    );
}

#[test]
fn a_commit_in_a_submodule_wakes_its_superproject_however_its_path_is_written() {
    let world = World::new();
    let (repo, library) = (world.repo("r"), world.repo("library"));
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.write(
        ".gitmodules",
        world
            .read(repo.dir.join(".gitmodules"))
            .replace("path = sub", "PATH = sub ; ours"),
    );
    repo.sync().ok();
    world.at(repo.dir.join("sub")).hook();
    assert_eq!(world.status()["queue"][0]["path"], repo.path());
}

#[test]
fn gits_global_options_do_not_reach_our_questions() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"detectFiles": [".mark"]}));
    let repo = world.repo("r");
    repo.commit("nested/.mark", "");
    world.run(&["install"]).ok();
    for (round, option) in [
        "--literal-pathspecs",
        "--icase-pathspecs",
        "--noglob-pathspecs",
    ]
    .into_iter()
    .enumerate()
    {
        repo.write("nested/.mark", option);
        repo.git(&[option, "commit", "-qam", "change"]);
        world.wait_until_idle();
        assert_eq!(fake.updated().len(), round + 1, "after git {option}");
    }
}

#[test]
fn a_sparse_checkout_wakes_a_job_and_adding_a_file_to_it_does_not() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("near/a", "word\n");
    repo.commit("far/b", "word\n");
    repo.run(&["install-repo"]).ok();
    for place in [&repo, &repo.worktree("linked")] {
        place.sync().ok();
        for step in ["set near", "add far", "set far", "disable"] {
            place.shell(&format!("git sparse-checkout {step}")).ok();
            world.wait_until_idle();
            assert!(
                world.states().iter().all(|state| state == "local fresh"),
                "after {step}: {:?}",
                world.states()
            );
        }
    }
    let log = world.log();
    repo.shell("echo more >> a.txt; git add a.txt").ok();
    world.wait_until_idle();
    assert_eq!(world.log(), log);
}

#[test]
fn a_job_waits_for_a_reset_to_move_head() {
    let world = World::new();
    let (repo, other) = (world.repo("r"), world.repo("other"));
    repo.commit("a.txt", "beta\n");
    // With "committed", git holds no lock: only its process shows that it is still at work.
    let pause = "[ $1 = committed ] && grep -q ORIG_HEAD && touch ~/paused && until [ -e ~/resume ]; do sleep 0.02; done; :";
    world.script(repo.dir.join(".git/hooks/reference-transaction"), pause);
    for place in [&repo, &other] {
        place.sync().ok();
        place.run(&["install-repo"]).ok();
    }
    let reset = repo.start_shell("git reset -q --hard HEAD~1");
    wait_until("git pauses", || world.home.join("paused").exists());
    // Jobs run oldest first, so by the end of this one the reset's job has had its chance.
    other.commit("b.txt", "beta\n");
    wait_until("the later job ends", || {
        world.log().contains("other — 1 added")
    });
    world.write("resume", "");
    reset.finish().ok();
    world.wait_until_idle();
    assert_eq!(world.states(), ["local fresh", "local fresh"]);
}

#[test]
#[ignore = "needs a git with reftable"]
fn a_rebase_that_stopped_at_a_conflict_holds_up_no_job_with_reftable() {
    let world = World::with(&["git"]);
    world
        .at("")
        .git(&["config", "--global", "init.defaultRefFormat", "reftable"]);
    let fake = world.serve(json!({}), json!({}));
    let (repo, other) = (world.repo("r"), world.repo("other"));
    repo.shell("git switch -qc side; echo side > a.txt; git commit -qam side; git switch -q main")
        .ok();
    repo.commit("a.txt", "main\n");
    repo.shell("git rebase side").exits(1);
    [&repo, &other].into_iter().for_each(Repo::hook);
    world.run(&["drain"]).ok();
    assert_eq!(fake.updated(), [repo.path(), other.path()]);
}

#[test]
fn a_git_that_is_too_old_is_refused() {
    let mut world = World::new();
    world.repo("r");
    let real = which::which("git").unwrap();
    world.script(
        "bin/git",
        &format!(
            "case \"$*\" in *version) echo git version 2.23.4;; *) exec {real:?} \"$@\";; esac"
        ),
    );
    world.path.push(world.home.join("bin"));
    let (repo, refusal) = (
        world.at("workspace/r"),
        "git version 2.23.4 is too old: codeindex-sync needs git 2.24",
    );
    assert_snapshot!(repo.run(&["install"]), @"
    [stderr]
    ✘ git version 2.23.4 is too old: codeindex-sync needs git 2.24 or later
      → upgrade git, or put a newer one first on PATH
    [exit 1]
    ");
    repo.run(&["doctor"]).exits(1).says(refusal);
    world.configure(json!({}));
    repo.sync().exits(1).says(refusal);
    assert_snapshot!(repo.search(&["alpha"]), @"
    [stderr]
    ✘ git version 2.23.4 is too old: codeindex-sync needs git 2.24 or later
      → upgrade git, or put a newer one first on PATH
    [exit 2]
    ");
}

#[test]
#[ignore = "needs git 2.24"]
fn the_oldest_git_does_it_all() {
    let world = World::with(&["oldest-git"]);
    let (repo, library) = (world.repo("r"), world.repo("library"));
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.sync().ok();
    world.run(&["install"]).ok();
    repo.commit("b.txt", "beta\n");
    repo.git(&["reset", "-q", "--hard", "HEAD~1"]);
    world.wait_until_idle();
    repo.run(&["doctor"])
        .ok()
        .says("git: 2.24")
        .says("is fresh");

    repo.commit("a.py", "def first(): ...\n");
    repo.commit("a.py", "def first():\n    return 1\n");
    repo.git(&["tag", "v1.0"]);
    repo.search(&["first", "--rev", "HEAD~"])
        .ok()
        .says("def first(): ...");
    repo.run(&["impact", "HEAD"]).ok().says("changed first");
    repo.run(&["history", "first"])
        .ok()
        .says("[in v1.0; added in a.py]");

    let linked = repo.worktree("linked");
    assert_eq!(
        linked.search(&["-l", "alpha", "."]).ok().stdout,
        "./a.txt\n"
    );
    repo.run(&["worktrees"]).ok().says(linked.path());
    // A drain that the hooks have started could drop the index before `sync` does.
    world.wait_until_idle();
    repo.git(&["worktree", "remove", linked.path()]);
    repo.sync().ok().says("dropped its index");
    world.run(&["uninstall"]).ok();
    world
        .run(&[
            "plugin",
            "test",
            source("plugins/prebuilt/local.wasm").to_str().unwrap(),
        ])
        .ok();
}
