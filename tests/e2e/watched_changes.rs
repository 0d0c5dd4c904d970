//! Changes that watchers are known to miss. Each search runs straight after its change, with no pause.

use rustix::process::Signal;

use crate::support::Tracked::{ByScan, ByWatcher};
use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.configure_without_saves(json!({}));
    world
}

#[test]
fn files_are_seen_in_a_folder_that_is_new_moved_in_renamed_or_was_empty() {
    let world = world();
    let repo = world.repo("r");
    repo.shell("mkdir -p empty/deeper ~/outside/deep; echo moved > ~/outside/deep/m")
        .ok();
    repo.watch();
    repo.shell("mkdir -p new/a/b; echo made > new/a/b/n").ok();
    repo.assert_found("made", &["new/a/b/n"], ByWatcher);
    repo.shell("mv ~/outside in; echo filled > empty/deeper/e")
        .ok();
    repo.assert_found("moved|filled", &["empty/deeper/e", "in/deep/m"], ByWatcher);
    repo.sync().ok().says("3 added");
    repo.shell("mv in renamed; echo later >> renamed/deep/m")
        .ok();
    repo.assert_found("moved", &["renamed/deep/m"], ByWatcher);
    repo.sync().ok().says("1 added, 0 modified, 1 deleted");
    repo.shell("echo again >> renamed/deep/m; mv new ~/gone; echo again >> ~/gone/a/b/n")
        .ok();
    repo.assert_found("again", &["renamed/deep/m"], ByWatcher);
    repo.sync().ok().says("0 added, 1 modified, 1 deleted");
    repo.shell("mv renamed x; mv empty renamed; mv x empty")
        .ok();
    repo.sync().ok();
    repo.shell("echo swapped | tee -a empty/deep/m renamed/deeper/e")
        .ok();
    repo.assert_found("swapped", &["empty/deep/m", "renamed/deeper/e"], ByWatcher);
}

#[test]
fn a_save_by_rename_and_an_edit_that_keeps_size_and_time_are_seen() {
    let world = world();
    let repo = world.repo("r");
    repo.watch();
    repo.shell("echo gamma > a.txt.swp; mv a.txt.swp a.txt")
        .ok();
    repo.assert_found("gamma", &["a.txt"], ByWatcher);
    repo.sync().ok().says("0 added, 1 modified, 0 deleted");
    repo.shell("cp -p a.txt ~/before; echo delta > a.txt; touch -r ~/before a.txt")
        .ok();
    repo.assert_found("delta", &["a.txt"], ByWatcher);
    assert_eq!(world.states(), ["local stale"]);
}

#[test]
fn names_that_are_not_text_or_look_like_patterns_are_seen() {
    let world = world();
    let repo = world.repo("r");
    repo.watch();
    repo.shell(
        r#"for name in '*' ':!x' '-n' "$(printf 'caf\351')"; do mkdir "./$name"; echo odd > "./$name/$name"; done"#,
    )
    .ok();
    let (run, tracked) = repo.run_tracked(&["search", "-l", "odd"]);
    assert_eq!((run.stdout.lines().count(), tracked), (4, ByWatcher));
    repo.sync().ok().says("4 added");
    repo.shell("for file in ./*/*; do echo even >> \"$file\"; done")
        .ok();
    repo.sync().ok().says("4 modified");
}

#[test]
fn edits_in_a_submodule_or_a_nested_clone_are_seen() {
    let world = world();
    let (repo, library) = (world.repo("r"), world.repo("library"));
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.watch();
    repo.shell("echo edited >> sub/a.txt; mkdir sub/d; echo edited > sub/d/new")
        .ok();
    repo.assert_found("edited", &["sub/a.txt", "sub/d/new"], ByWatcher);
    repo.shell("echo new >> .git/modules/sub/info/exclude").ok();
    repo.assert_found("edited", &["sub/a.txt"], ByWatcher);
    repo.git(&["submodule", "-q", "add", library.path(), "later"]);
    repo.sync().ok();
    repo.shell("echo second >> later/a.txt").ok();
    repo.assert_found("second", &["later/a.txt"], ByWatcher);

    repo.sync().ok();
    repo.git(&["clone", "-q", library.path(), "clone"]);
    repo.shell("echo cloned >> clone/a.txt").ok();
    repo.assert_found("cloned", &["clone/a.txt"], ByWatcher);
    repo.sync().ok().says("[unchanged]");
    // Without its HEAD the clone is a plain folder, and nothing that is watched has changed.
    repo.shell("rm clone/.git/HEAD").ok();
    repo.sync().ok().says("1 added");
    repo.shell("echo plain >> clone/a.txt").ok();
    repo.assert_found("plain", &["clone/a.txt"], ByWatcher);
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
fn every_change_to_what_git_ignores_is_seen() {
    let world = world();
    let repo = world.repo("r");
    repo.shell("mkdir -p d/e; echo secret > d/e/key").ok();
    repo.watch();
    let places = [
        ("", "d/.gitignore", ByWatcher),
        ("", ".gitignore", ByScan),
        ("", ".git/info/exclude", ByScan),
        ("mkdir -p ~/.config/git", "~/.config/git/ignore", ByScan),
        (
            "git config --global core.excludesFile ~/link; ln -s target ~/link",
            "~/target",
            ByScan,
        ),
    ];
    for (set_up, file, expected) in places {
        repo.shell(set_up).ok();
        repo.sync().ok();
        repo.shell(&format!("echo e > {file}")).ok();
        repo.assert_found("secret", &[], expected);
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
fn a_commit_or_a_setting_that_changes_no_rule_costs_no_scan() {
    let world = world();
    let repo = world.repo("r");
    repo.watch();
    repo.commit("b.txt", "beta");
    repo.git(&["config", "branch.main.remote", "origin"]);
    let (run, tracked) = repo.run_tracked(&["sync"]);
    assert_eq!(tracked, ByWatcher);
    run.ok().says("1 added");
    assert_eq!(repo.run_tracked(&["status"]).1, ByWatcher);
}

#[test]
fn an_ignored_folder_takes_no_watches_until_a_file_in_it_is_added() {
    let world = world();
    let repo = world.repo("r");
    repo.commit(".gitignore", "node_modules\n");
    let install = "for n in $(seq 30); do mkdir -p $1/node_modules/$n/lib; echo module > $1/node_modules/$n/lib/m; done";
    repo.shell(&install.replace("$1", ".")).ok();
    repo.watch();
    repo.shell(&install.replace("$1", "web")).ok();
    repo.assert_found("module$", &[], ByWatcher);
    assert_eq!(repo.tracking()["folders"], 2);
    repo.git(&["add", "-f", "node_modules/7/lib/m"]);
    repo.assert_found("module$", &["node_modules/7/lib/m"], ByWatcher);
    assert_eq!(repo.tracking()["folders"], 5);
    repo.sync().ok();
    repo.shell("echo patched | tee -a node_modules/7/lib/m node_modules/7/lib/other")
        .ok();
    repo.assert_found("patched", &["node_modules/7/lib/m"], ByWatcher);
    repo.git(&["rm", "-qf", "--cached", "node_modules/7/lib/m"]);
    repo.assert_found("module$", &[], ByWatcher);
}

#[test]
fn a_change_to_what_the_provider_ignores_is_seen() {
    let world = World::new();
    let ignoring = |globs| json!({"providers": [{"name": "local", "plugin": "local", "onSave": false, "ignore": globs}]});
    world.configure(ignoring(json!(["*.txt"])));
    let repo = world.repo("r");
    repo.commit("b", "beta");
    repo.watch();
    world.configure(ignoring(json!([])));
    repo.assert_found("alpha", &["a.txt"], ByScan);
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
fn an_edit_through_another_hard_link_is_seen_under_every_name() {
    let world = world();
    let repo = world.repo("r");
    repo.shell("mkdir lib; echo old | tee b.txt > c.txt; ln a.txt lib/a.txt; ln b.txt ~/outside")
        .ok();
    repo.watch();
    repo.shell("echo one >> lib/a.txt; echo two >> ~/outside")
        .ok();
    repo.assert_found("one", &["a.txt", "lib/a.txt"], ByWatcher);
    repo.assert_found("two", &["b.txt"], ByWatcher);
    // The new name raises an event, and the old one none.
    for word in ["three", "four"] {
        repo.shell(&format!(
            "rm -f lib/c.txt; '{PROGRAM}' sync; ln c.txt lib/c.txt; echo {word} >> lib/c.txt"
        ))
        .ok();
        repo.assert_found(word, &["c.txt", "lib/c.txt"], ByWatcher);
    }
}

#[test]
fn writes_to_a_file_that_was_opened_without_a_name_are_seen() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    let world = world();
    let repo = world.repo("r");
    let linked_as = |opened_in: &std::path::Path, name: &str| {
        let file = rustix::fs::open(
            opened_in,
            OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::RUSR,
        )
        .unwrap();
        let source = format!("/proc/self/fd/{}", file.as_raw_fd());
        rustix::fs::linkat(
            CWD,
            source,
            CWD,
            repo.dir.join(name),
            AtFlags::SYMLINK_FOLLOW,
        )
        .unwrap();
        std::fs::File::from(file)
    };
    let early = linked_as(&repo.dir, "early");
    repo.watch();
    for (name, mut file) in [
        ("early", early),
        ("late", linked_as(&repo.dir, "late")),
        ("far", linked_as(&world.home, "far")),
    ] {
        repo.sync().ok();
        for word in [format!("{name}1"), format!("{name}2")] {
            writeln!(file, "{word}").unwrap();
            repo.assert_found(&word, &[name], ByWatcher);
            repo.sync().ok();
        }
    }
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
