//! Commands that learn of changes from a real watcher. Each runs straight after its change, with no
//! pause. `host/track/watch/server/tests.rs` has the kinds of change that watchers tend to miss.

use rustix::process::Signal;

use crate::support::Tracked::{ByScan, ByWatcher};
use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.configure_without_saves(json!({}));
    world
}

#[test]
fn search_sync_and_status_need_no_scan() {
    let world = world();
    let (repo, library) = (world.repo("r"), world.repo("library"));
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.watch();
    repo.git(&["clone", "-q", library.path(), "clone"]);
    let edits = r#"mkdir new; echo edited | tee -a a.txt new/b sub/a.txt clone/a.txt"#;
    repo.shell(edits).ok();
    let edited_files = ["a.txt", "clone/a.txt", "new/b", "sub/a.txt"];
    repo.assert_found("edited", &edited_files, ByWatcher);
    assert_eq!(world.states(), ["local stale"]);

    repo.shell(r#"echo odd > "$(printf 'caf\351')""#).ok();
    let (run, tracked) = repo.run_tracked(&["search", "-l", "odd"]);
    assert_eq!((run.stdout.lines().count(), tracked), (1, ByWatcher));

    let (run, tracked) = repo.run_tracked(&["sync"]);
    assert_eq!(tracked, ByWatcher);
    run.ok().says("2 added, 2 modified");
    assert_eq!(repo.run_tracked(&["status"]).1, ByWatcher);
    assert_eq!(repo.tracking()["folders"], 3);
}

#[test]
fn a_project_below_the_top_level_gets_only_its_own_changes() {
    let world = World::new();
    world.configure(
        json!({"providers": [{"name": "local", "plugin": "local", "onSave": false, "detectFiles": [".m"]}]}),
    );
    let (repo, project) = (world.repo("r"), world.at("workspace/r/api"));
    repo.commit("api/.m", "");
    repo.run(&["watch", "start"]).ok();
    project.sync().ok();
    repo.shell("echo edited | tee api/inside api-beside").ok();
    project.assert_found("edited", &["inside"], ByWatcher);
    repo.shell("cp -R api new; echo replaced > new/inside; rm -r api; mv new api")
        .ok();
    project.assert_found("replaced", &["inside"], ByScan);
}

#[test]
fn a_new_checkout_is_seen_at_the_path_of_one_whose_parent_was_renamed() {
    let world = world();
    let old = world.repo("parent/r").watch();
    world.at("workspace").shell("mv parent elsewhere").ok();
    let repo = world.repo("parent/r");
    repo.commit("a.txt", "newcomer");
    repo.assert_found("newcomer", &["a.txt"], ByScan);
    wait_until("the old watcher ends", || !is_alive(old as u64));
}

#[test]
fn every_change_to_the_users_own_ignore_rules_is_seen() {
    let world = world();
    let repo = world.repo("r");
    repo.shell("mkdir -p d/e; echo secret > d/e/key").ok();
    repo.watch();
    let places = [
        ("mkdir -p ~/.config/git", "~/.config/git/ignore"),
        (
            "git config --global core.excludesFile ~/link; ln -s target ~/link",
            "~/target",
        ),
    ];
    for (set_up, file) in places {
        repo.shell(set_up).ok();
        repo.sync().ok();
        repo.shell(&format!("echo e > {file}")).ok();
        repo.assert_found("secret", &[], ByScan);
        // One scan is enough, though no job has run.
        repo.assert_found("secret", &[], ByWatcher);
        repo.sync().ok().says("1 deleted");
        repo.shell(&format!("rm {file}")).ok();
        assert_eq!(
            repo.search(&["-l", "secret"]).ok().stdout,
            "d/e/key\n",
            "{file}"
        );
    }
    repo.shell("git config include.path ~/included; echo key > ~/rules")
        .ok();
    repo.sync().ok();
    repo.shell("git config --file ~/included core.excludesFile ~/rules")
        .ok();
    repo.assert_found("secret", &[], ByScan);
}

#[test]
fn a_search_with_other_git_variables_than_the_watchers_scans() {
    let world = world();
    let repo = world.repo("r");
    repo.write("key", "secret");
    repo.watch();
    world.write("other/git/ignore", "key");
    let search = |config| {
        Run::of(
            repo.command(PROGRAM)
                .env("XDG_CONFIG_HOME", world.home.join(config))
                .args(["search", "secret"]),
        )
    };
    search("other").exits(1);
    search(".config").ok();
}

#[test]
fn a_queue_overflow_costs_one_scan() {
    let world = world();
    let repo = world.repo("r");
    let watcher = repo.watch();
    pause(watcher);
    let room: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    // The kernel merges equal events that follow each other, so two files take turns.
    let files = ["x", "y"].map(|name| std::fs::File::create(repo.dir.join(name)).unwrap());
    (0..=room).for_each(|turn| std::io::Write::write_all(&mut &files[turn % 2], b".").unwrap());
    repo.shell("mkdir late; echo overflowed > late/file").ok();
    signal(watcher, Signal::CONT);
    repo.assert_found("overflowed", &["late/file"], ByScan);
    repo.write("late/file", "watched again");
    repo.assert_found("again", &["late/file"], ByWatcher);
}

#[test]
fn the_timer_and_verify_find_and_log_a_write_that_raised_no_event() {
    for (command, code) in [(&["sync", "--all"][..], 0), (&["verify", "."], 1)] {
        let world = world();
        let repo = world.repo("r");
        repo.watch();
        repo.shell("ln a.txt ~/other-link; echo unseen >> ~/other-link; echo seen > b.txt")
            .ok();
        // A hook's request must not take the place of the timer's.
        repo.hook();
        repo.run(command).exits(code);
        assert_has(
            &world.log(),
            "a scan found 1 change that the watcher missed: a.txt\n",
        );
        repo.assert_found("unseen", &["a.txt"], ByWatcher);
    }
}

#[test]
fn a_backend_that_leaves_out_untracked_files_hears_of_git_add() {
    let world = World::new();
    world.serve(json!({}), json!({"leavesOut": ["untracked"]}));
    let repo = world.repo("r");
    repo.write("early", "");
    repo.watch();
    repo.write("late", "");
    repo.sync()
        .ok()
        .says("[unchanged]")
        .says("`git add` them: early, late\n");
    repo.git(&["add", "early"]);
    let (run, tracked) = repo.run_tracked(&["sync"]);
    assert_eq!(tracked, ByWatcher);
    run.ok()
        .says("[ok]")
        .says("`git add` them: late (via fake)\n");
}

#[test]
fn serve_asks_the_watcher_too() {
    let world = world();
    let repo = world.repo("r");
    repo.watch();
    let mut without_git = repo.command(PROGRAM);
    without_git.env("PATH", "/nowhere");
    let mut served = Served::start(without_git);
    repo.write("a.txt", "edited");
    assert_eq!(
        served.call("search", json!({"pattern": "edited"})),
        (false, "a.txt:1:edited".into())
    );
}

#[test]
fn a_damaged_bookmark_or_table_costs_a_scan_or_a_new_index() {
    let world = world();
    let repo = world.repo("r");
    (0..200).for_each(|number| repo.write(format!("f{number}"), "filler"));
    repo.watch();
    let damage = |files: &str| {
        let script = format!(
            "for file in indexes/*/{files}; do test -f $file; printf XX | dd of=$file bs=1 seek=9 conv=notrunc; done"
        );
        world.at(world.state()).shell(&script).ok();
    };
    repo.write("a.txt", "edited");
    damage("bookmark");
    repo.assert_found("edited", &["a.txt"], ByScan);
    damage("*.files");
    repo.assert_found("edited", &["a.txt"], ByScan);
    assert_has(
        &world.log(),
        "starting over: the stored snapshot is damaged",
    );
    repo.write("a.txt", "again");
    damage("*.files");
    repo.sync()
        .ok()
        .says("starting over: the stored snapshot is damaged")
        .omits("give-up");
}

#[test]
#[ignore = "needs git"]
fn rules_for_a_branch_are_followed_with_reftable() {
    let world = World::with(&["git"]);
    world.configure_without_saves(json!({}));
    let repo = world.at("r");
    world
        .at("")
        .shell("git init -q --ref-format=reftable r; echo notes.txt > ignore")
        .ok();
    repo.commit("a.txt", "");
    repo.shell(
        "git config --file ~/on-main core.excludesFile ~/ignore; git config includeIf.onbranch:main.path ~/on-main",
    )
    .ok();
    repo.write("notes.txt", "firefly");
    repo.watch();
    repo.assert_found("firefly", &[], ByWatcher);
    repo.git(&["switch", "-qc", "other"]);
    repo.assert_found("firefly", &["notes.txt"], ByScan);
}

#[test]
#[ignore = "needs oldest-git"]
fn the_usual_config_is_followed_where_git_is_too_old_to_heed_the_variable() {
    let world = World::with(&["oldest-git"]);
    world.configure_without_saves(json!({}));
    let repo = world.repo("r");
    repo.write("notes.txt", "firefly");
    let script = format!(
        "mkdir -p ~/.config/git; echo notes.txt > ~/.config/git/ignore
        export GIT_CONFIG_GLOBAL=/dev/null; '{PROGRAM}' watch start; '{PROGRAM}' sync
        git config -f ~/.config/git/config core.excludesFile /dev/null; '{PROGRAM}' search -l firefly"
    );
    repo.shell(&script).ok().says("\nnotes.txt\n");
}
