//! What `install`, `install-repo` and `schedule` write, and that their opposites take it back.

use crate::support::*;

/// Every file and folder in HOME but our state, with its content.
fn contents(world: &World) -> Vec<(std::path::PathBuf, String)> {
    let entries = walkdir::WalkDir::new(&world.home)
        .sort_by_file_name()
        .into_iter();
    let paths = entries
        .filter_entry(|entry| entry.file_name() != ".local")
        .map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), world.read(path))).collect()
}

fn hooks_path(world: &World) -> String {
    world
        .at("")
        .shell("git config --global core.hooksPath")
        .stdout
        .trim_end()
        .into()
}

fn undoes_itself(world: &World) {
    let repo = world.repo("r");
    repo.git(&["config", "core.hooksPath", ".githooks"]);
    let before = contents(world);
    for (install, uninstall) in [("install", "uninstall"), ("install-repo", "uninstall-repo")] {
        repo.run(&[install]).ok();
        repo.run(&[install]).ok();
        assert_ne!(contents(world), before);
        repo.run(&[uninstall]).ok();
        repo.run(&[uninstall]).ok();
        assert_eq!(contents(world), before);
    }
}

#[test]
fn uninstall_puts_back_exactly_what_was_there() {
    undoes_itself(&World::new());
}

#[test]
#[ignore = "needs git"]
fn config_hooks_leave_the_hooks_path_alone_and_replace_those_of_0_5() {
    let world = World::with(&["git"]);
    undoes_itself(&world);
    world.install_0_5();
    world.run(&["install"]).ok().says("Removed the dispatchers");
    assert_eq!(hooks_path(&world), "");
    world
        .at("")
        .git(&["config", "--global", "core.hooksPath", "/theirs"]);
    world.run(&["install"]).ok();
    assert_has(
        &world
            .at("workspace/r")
            .git(&["hook", "list", "post-commit"]),
        "codeindex-sync-post-commit",
    );
    world.run(&["uninstall"]).ok();
    assert_eq!(hooks_path(&world), "/theirs");
}

#[test]
fn a_foreign_hooks_path_is_taken_over_only_on_request_and_still_runs() {
    let world = World::new();
    let repo = world.repo("r");
    world.script("their $(hooks) `x`/post-commit", "echo ran >> ~/theirs");
    repo.git(&[
        "config",
        "--global",
        "core.hooksPath",
        "~/their $(hooks) `x`",
    ]);
    let before = world.read(".gitconfig");
    assert_snapshot!(world.run(&["install", "--hooks-dir", "ours"]), @"
    [stderr]
    ✘ core.hooksPath is $HOME/their $(hooks) `x`, which is not ours
      → add --yes to take it over: its hooks still run, and `uninstall` puts it back
    [exit 1]
    ");
    assert_snapshot!(world.run(&["uninstall"]), @"
    [stderr]
    ✘ core.hooksPath is $HOME/their $(hooks) `x`, which is not ours
      → there is nothing to uninstall; to unset it anyway: git config --global --unset core.hooksPath
    [exit 1]
    ");
    world.run(&["install", "--hooks-dir", "ours", "--yes"]).ok();
    world.run(&["install", "--hooks-dir", "moved"]).ok();
    assert_eq!(
        hooks_path(&world),
        format!("{}/moved", world.home.display())
    );
    repo.commit("b", "");
    assert_eq!(world.read("theirs"), "ran\n");
    world.run(&["uninstall"]).ok();
    assert_eq!(world.read(".gitconfig"), before);
    assert!(!world.home.join("ours").exists() && !world.home.join("moved").exists());
}

#[test]
fn foreign_hooks_in_the_folder_are_kept_and_still_run() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    world.script("hooks/post-commit", "echo ran >> ~/theirs");
    let theirs = world.read("hooks/post-commit");
    world.run(&["install", "--hooks-dir", "~/hooks"]).ok();
    repo.commit("b", "");
    world.wait_until_idle();
    assert_eq!(
        (
            &*world.read("theirs"),
            &world.status()["projects"][0]["state"]
        ),
        ("ran\n", &json!("fresh"))
    );
    world.run(&["uninstall"]).ok();
    assert_eq!(
        (
            world.read("hooks/post-commit"),
            world.home.join("hooks").read_dir().unwrap().count()
        ),
        (theirs, 1)
    );
}

#[test]
fn hooks_that_did_not_run_stay_off_and_those_of_an_include_stay_on() {
    let world = World::new();
    let repo = world.repo("r");
    world.script(".config/git/hooks/pre-commit", "exit 1");
    world.run(&["install"]).ok();
    repo.commit("b", "");
    world.run(&["uninstall"]).ok();
    world.write("work.inc", "[core]\nhooksPath = ~/.config/git/hooks\n");
    repo.git(&[
        "config",
        "--global",
        "includeIf.gitdir:~/workspace/.path",
        "work.inc",
    ]);
    assert_snapshot!(world.run(&["install", "--yes", "--hooks-dir", "ours"]), @"
    [stderr]
    ✘ $HOME/work.inc sets core.hooksPath for some repositories, and our global setting would turn those hooks off
      → use `install-repo` in each repository, or upgrade to git 2.54
    [exit 1]
    ");
    repo.shell("git commit --allow-empty -m blocked").exits(1);
}

#[test]
fn install_repo_keeps_other_hooks_through_an_uninstall_and_the_loss_of_our_state() {
    let world = World::new();
    let (repo, own) = (world.repo("r"), world.repo("own"));
    world.script("theirs/pre-commit", "exit 1");
    repo.git(&["config", "--global", "core.hooksPath", "~/theirs"]);
    own.git(&["config", "core.hooksPath", "../../theirs"]);
    world.run(&["install", "--yes", "--hooks-dir", "ours"]).ok();
    [&repo, &own]
        .into_iter()
        .for_each(|repo| drop(repo.run(&["install-repo"]).ok()));
    world.run(&["uninstall"]).ok();
    repo.shell("git commit --allow-empty -m blocked").exits(1);
    std::fs::remove_dir_all(world.state()).unwrap();
    own.run(&["install-repo"]).ok();
    own.shell("git commit --allow-empty -m blocked").exits(1);
}

#[test]
fn sync_all_finds_repositories_in_a_root_that_is_one_and_skips_a_bare_one() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let (root, repo) = (world.empty_repo("workspace"), world.repo("r"));
    root.shell("git clone -q --bare r layout/.bare; echo 'gitdir: ./.bare' > layout/.git")
        .ok();
    world.run(&["sync", "--all"]).ok();
    assert_eq!(fake.updated(), [root.path(), repo.path()]);
}

#[test]
fn a_config_that_git_cannot_write_is_an_error_and_leaves_nothing() {
    let world = World::new();
    world.write(".gitconfig.lock", "");
    let before = contents(&world);
    world.run(&["install"]).exits(1).complains("could not lock");
    assert_eq!(contents(&world), before);
}

#[test]
fn install_repo_follows_one_repository_and_keeps_its_hooks_path_working() {
    let world = World::new();
    let (repo, alike) = (world.repo("a-b"), world.repo("a.b"));
    for repo in [&repo, &alike] {
        world.script(
            repo.dir.join(".githooks/pre-commit"),
            &format!("echo {} >> ~/ran", repo.path()),
        );
        repo.git(&["config", "core.hooksPath", ".githooks"]);
        repo.run(&["install-repo"]).ok();
    }
    alike.run(&["uninstall-repo"]).ok();
    repo.commit("b", "");
    world.wait_until_idle();
    assert_eq!(
        (
            world.read("ran").trim_end(),
            &world.status()["projects"][0]["path"]
        ),
        (repo.path(), &json!(repo.path()))
    );
    assert_eq!(world.states(), ["local fresh"]);
    assert_eq!(hooks_path(&world), "");
}

#[test]
fn hooks_find_a_state_folder_that_was_moved_at_install() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell(&format!(
        "CODEINDEX_SYNC_STATE=~/moved '{PROGRAM}' install-repo"
    ))
    .ok();
    repo.commit("b", "");
    wait_until("it is indexed", || {
        world.read("moved/sync.log").contains("[ok]")
    });
}

#[test]
fn sync_all_catches_up_what_no_hook_saw() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let (under_root, by_hand) = (world.repo("team/r"), world.empty_repo("elsewhere"));
    world.empty_repo("never-asked-for");
    by_hand.sync().ok();
    by_hand.write("new", "");
    world.run(&["sync", "--all"]).ok().says("2 indexed");
    assert_snapshot!(world.run(&["sync", "--all"]), @"✔ 2 unchanged");
    assert_eq!(
        fake.updated(),
        [by_hand.path(), by_hand.path(), under_root.path()]
    );
}

/// With a scheduler that only records what it is told.
#[cfg(target_os = "linux")]
fn scheduled_world() -> World {
    let mut world = World::new();
    world.path.push(world.home.join("100% \"odd\" & <dir>"));
    for name in ["systemctl", "launchctl"] {
        world.script(
            world.path[0].join(name),
            "echo \"$@\" >> ~/told; ! test -e ~/down || { echo no bus >&2; exit 1; }",
        );
    }
    world
}

#[test]
#[cfg(target_os = "linux")]
fn schedule_activates_a_timer_and_unschedule_removes_it() {
    let world = scheduled_world();
    world.run(&["schedule", "--interval", "9"]).exits(1);
    world.run(&["schedule", "--interval", "45"]).ok();
    assert_has(
        &world.read(".config/systemd/user/codeindex-sync.timer"),
        "OnUnitActiveSec=45\nAccuracySec=1s\n",
    );
    assert_eq!(
        world.read("told"),
        "--user daemon-reload\n--user enable --now codeindex-sync.timer\n"
    );
    world.write("down", "");
    assert_snapshot!(world.run(&["schedule"]), @"
    ✔ Wrote $HOME/.config/systemd/user/codeindex-sync.service
    ✔ Wrote $HOME/.config/systemd/user/codeindex-sync.timer
    [stderr]
    ✘ the timer could not be started: `systemctl --user daemon-reload` failed: no bus
      → run this in a login session, or run `codeindex-sync sync --all` from cron
    [exit 1]
    ");
    world.run(&["doctor"]).says("is not running");
    world.run(&["unschedule"]).ok();
    assert_eq!(
        world
            .home
            .join(".config/systemd/user")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs systemd and Python"]
fn units_pass_their_schedulers_parsers_whatever_the_paths() {
    for folder in ["with space 100%", "q\"u'o\\te $HOME <&>\nExecStart=x"] {
        let world = scheduled_world();
        let (home, program) = (
            world.at(""),
            world.link_program(&format!("{folder}/codeindex-sync")),
        );
        Run::of(home.command(&program).arg("schedule")).ok();
        let verify = "XDG_RUNTIME_DIR=$TMPDIR SYSTEMD_LOG_LEVEL=$level systemd-analyze --user verify .config/systemd/user/*";
        assert_eq!(home.shell(&format!("level=info; {verify}")).ok().stderr, "");
        home.shell(&format!("level=debug; {verify}"))
            .ok()
            .says(&format!("Environment: PATH={}:", world.path[0].display()));
        world.write(
            "agent.plist",
            Run::of(
                home.command(&program)
                    .args(["schedule", "--print", "launchd"]),
            )
            .ok()
            .stdout,
        );
        let agent = home.shell(
            "python3 -c 'import json, plistlib; print(json.dumps(plistlib.load(open(\"agent.plist\", \"rb\"))))'",
        );
        assert_eq!(
            agent.ok().json()["ProgramArguments"],
            json!([program, "sync", "--all"])
        );
    }
}
