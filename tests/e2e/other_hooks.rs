//! Our hooks neither slow nor silence anyone else's.

use crate::support::*;

#[test]
fn a_per_ref_hook_gets_a_dispatcher_only_when_a_repository_has_one() {
    let world = World::new();
    let repo = world.empty_repo("r");
    let install = |place: &Repo| place.run(&["install", "--hooks-dir", "~/hooks"]).ok();
    install(&world.at(""));
    assert!(
        !world.home.join("hooks/reference-transaction").exists()
            && !world.home.join("hooks/update").exists()
    );

    world.script("r/.git/hooks/reference-transaction", "echo ran >> ~/ran");
    for (command, code) in [("status", 0), ("doctor", 1)] {
        repo.run(&[command])
            .exits(code)
            .says("reference-transaction does not run")
            .says("run: codeindex-sync install");
    }
    // The second time, from elsewhere, the repository must be remembered.
    for place in [&repo, &world.at("")] {
        install(place).omits("does not run");
        world.write("ran", "");
        repo.git(&["commit", "--allow-empty", "-m", "empty"]);
        assert_has(&world.read("ran"), "ran");
    }
    repo.run(&["status"]).ok().omits("does not run");
}

#[test]
fn a_push_meets_the_update_hook_of_a_repository_that_we_never_saw() {
    let world = World::new();
    let repo = world.repo("r");
    world.run(&["install", "--hooks-dir", "hooks"]).ok();
    repo.git(&["init", "-q", "--bare", "../../server"]);
    world.script("server/hooks/update", "echo refused by policy; exit 1");
    repo.shell("git push ~/server main")
        .exits(1)
        .complains("refused by policy");
    world.run(&["uninstall"]).ok();
    assert!(!world.home.join("hooks").exists());
}

#[test]
fn a_repositorys_hooks_outlive_our_folders_and_a_move() {
    let world = World::new();
    let repo = world.repo("r");
    world.script(repo.dir.join(".git/hooks/pre-commit"), "exit 1");
    repo.run(&["install-repo"]).ok();
    repo.shell("rm -rf ~/.local ~/.config/codeindex-sync; mv \"$PWD\" ~/moved")
        .ok();
    world
        .at("moved")
        .shell("git commit --allow-empty -m refused")
        .exits(1);
}

#[test]
fn install_repo_takes_no_hook_from_a_repository_that_moved_or_was_copied() {
    let world = World::new();
    let first = world.repo("r");
    world.script(first.dir.join(".husky/pre-commit"), "exit 1");
    first.git(&["config", "core.hooksPath", ".husky"]);
    first.run(&["install-repo"]).ok();
    first.shell("mv \"$PWD\" ~/moved").ok();
    let second = world.repo("r");
    for command in ["install-repo", "uninstall-repo"] {
        second.run(&[command]).ok();
        world
            .at("moved")
            .shell("git commit --allow-empty -m refused")
            .exits(1);
    }
    world.at("moved").shell("cp -R . ~/copy").ok();
    world.at("moved").run(&["install-repo"]).ok();
    world
        .at("copy")
        .shell("git commit --allow-empty -m refused")
        .exits(1);
}

#[test]
fn a_per_ref_hook_counts_in_a_bare_repository_and_in_a_linked_worktree() {
    let world = World::new();
    let repo = world.repo("r");
    let linked = repo.worktree("linked");
    repo.shell("git clone -q --bare . ~/bare; git config core.hooksPath .hooks")
        .ok();
    for folder in ["bare/hooks", "linked/.hooks"] {
        world.script(
            format!("{folder}/reference-transaction"),
            "echo refused >&2; exit 1",
        );
    }
    world
        .at("bare")
        .run(&["install", "--hooks-dir", "~/hooks"])
        .ok();
    world.run(&["install", "--hooks-dir", "~/hooks"]).ok();
    linked.run(&["install-repo"]).ok();
    repo.run(&["install-repo"]).ok();
    for place in [world.at("bare"), linked] {
        place.shell("git tag new").exits(128).complains("refused");
    }
}

#[test]
#[ignore = "needs git"]
fn leaving_dispatchers_for_config_hooks_says_which_hooks_stop() {
    let world = World::with(&["git"]);
    world.script("theirs/pre-push", "");
    world
        .at("")
        .shell("git config --global core.hooksPath ~/theirs")
        .ok();
    world
        .run(&["install", "--yes", "--hooks-dir", "~/ours"])
        .ok();
    world
        .run(&["install"])
        .ok()
        .says("no longer a repository's own");
}

fn uninstall_after_a_second_global_file_appears(world: World) {
    let home = world.at("");
    home.shell("mkdir -p .config/git; mv .gitconfig .config/git/config")
        .ok();
    let before = world.read(".config/git/config");
    world.run(&["install"]).ok();
    world.write(".gitconfig", "");
    world.run(&["uninstall"]).ok();
    assert_eq!(world.read(".config/git/config"), before);
}

#[test]
fn uninstall_looks_in_both_of_gits_global_files() {
    uninstall_after_a_second_global_file_appears(World::new());
}

#[test]
#[ignore = "needs git 2.54"]
fn uninstall_looks_in_both_of_gits_global_files_for_config_hooks() {
    uninstall_after_a_second_global_file_appears(World::with(&["git"]));
}

#[test]
#[ignore = "needs git 2.55"]
fn hooks_that_ran_side_by_side_still_do() {
    let world = World::with(&["git"]);
    let repo = world.repo("r");
    world.run(&["install"]).ok();
    repo.git(&["config", "hook.jobs", "4"]);
    // Each waits for the other, and gives up in the end.
    for (name, other) in [("one", "two"), ("two", "one")] {
        let wait = format!(
            "for _ in $(seq 600); do [ -e ~/{other} ] && exec touch ~/{name}-met; sleep 0.05; done"
        );
        let script = world.script(format!("{name}.sh"), &format!("touch ~/{name}; {wait}"));
        for (key, value) in [
            ("command", script.to_str().unwrap()),
            ("event", "post-merge"),
            ("parallel", "true"),
        ] {
            repo.git(&["config", &format!("hook.{name}.{key}"), value]);
        }
    }
    repo.shell("git switch -qc side; git commit -q --allow-empty -m side; git switch -q main; git merge side").ok();
    assert!(world.home.join("one-met").exists() && world.home.join("two-met").exists());
}
