//! When a watcher starts and ends, and what is said when there is none.

use std::path::Path;

use rustix::process::Signal;

use crate::support::Tracked::{ByScan, ByWatcher};
use crate::support::*;

fn world(watch: &str) -> World {
    let world = World::new();
    world.configure_without_saves(json!({"watch": watch}));
    world
}

#[track_caller]
fn wait_for_end(pid: i64) {
    wait_until("the watcher ends", || !is_alive(pid as u64));
}

/// Starting one makes this folder first, so its absence needs no waiting.
fn has_started_any(world: &World) -> bool {
    world.state().join("watchers").exists()
}

#[test]
fn by_default_only_a_large_project_gets_a_watcher_and_not_in_ci_or_from_the_timer() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.search(&["alpha"]).ok();
    world.run(&["status"]).ok().omits("scanned");
    repo.run(&["doctor"])
        .says("is scanned: it has no index of 5,000 files");

    (0..5000).for_each(|number| repo.write(format!("{}/{number}", number % 10), ""));
    let in_ci = |args: &[&str]| Run::of(repo.command(PROGRAM).env("CI", "true").args(args)).ok();
    in_ci(&["sync"]);
    in_ci(&["status"])
        .says("is scanned: the variable CI is set")
        .says("CODEINDEX_SYNC_WATCH=always");
    repo.run_unwatched(&["search", "alpha"]).ok();
    repo.run_unwatched(&["status"])
        .ok()
        .says("is scanned: watching is set to never");
    world.run(&["sync", "--all"]).ok();
    world
        .run(&["status"])
        .ok()
        .says("is scanned: no watcher runs");
    assert!(!has_started_any(&world));

    repo.search(&["alpha"]).ok();
    repo.wait_for_watcher();
    assert_eq!(world.status()["checkouts"][0]["state"], "watched");
    repo.run(&["doctor"]).says("is watched (pid");
}

#[test]
fn the_variable_overrides_the_config_and_a_wrong_word_is_refused() {
    let world = world("never");
    let repo = world.repo("r");
    repo.run(&["watch", "start"])
        .exits(1)
        .complains("watching is set to never")
        .complains("to auto");
    let sync = |word| {
        Run::of(
            repo.command(PROGRAM)
                .envs([("CODEINDEX_SYNC_WATCH", word), ("CI", "1")])
                .arg("sync"),
        )
    };
    assert_snapshot!(sync("sometimes"), @r#"
    [stderr]
    ✘ CODEINDEX_SYNC_WATCH is "sometimes"
      → set it to auto, always or never
    [exit 1]
    "#);
    assert!(!has_started_any(&world));
    sync("always").ok();
    let status = || {
        Run::of(
            repo.command(PROGRAM)
                .env("CODEINDEX_SYNC_WATCH", "auto")
                .args(["watch", "status"]),
        )
    };
    wait_until("a watcher answers", || {
        status().stdout.contains("is watched")
    });
    repo.assert_found("alpha", &["a.txt"], ByScan);
    world.configure(json!({"watch": "on"}));
    assert_snapshot!(repo.sync(), @"
    [stderr]
    ✘ invalid config $HOME/.config/codeindex-sync/config.json, line 1, column 45: watch: unknown variant `on`, expected one of `auto`, `always`, `never`
      → correct it there, or start again with: codeindex-sync init --force --preset <id>
    [exit 1]
    ");
}

#[test]
fn a_watcher_holds_nothing_of_its_parents() {
    let world = world("always");
    let repo = world.repo("r");
    // The shell ends only once every copy of the pipe is closed.
    repo.shell(&format!(
        "GIT_INDEX_FILE=/wrong '{PROGRAM}' search alpha 7>&1 2>&1 | cat"
    ))
    .ok();
    let process = format!("/proc/{}", repo.wait_for_watcher());
    assert_eq!(
        std::fs::read_link(format!("{process}/cwd")).unwrap(),
        Path::new("/")
    );
    assert_lacks(&world.read(format!("{process}/environ")), "GIT_INDEX_FILE");
}

#[test]
fn a_watcher_that_is_paused_killed_or_stopped_only_costs_scans() {
    let world = world("auto");
    let repo = world.repo("r");
    let watcher = repo.watch();
    pause(watcher);
    repo.write("a.txt", "while paused");
    repo.assert_found("paused", &["a.txt"], ByScan);
    world
        .run(&["status"])
        .ok()
        .says("its watcher does not answer")
        .says("watch stop");
    signal(watcher, Signal::CONT);
    repo.assert_found("paused", &["a.txt"], ByWatcher);

    signal(watcher, Signal::KILL);
    repo.write("b.txt", "while dead");
    repo.assert_found("dead", &["b.txt"], ByScan);
    repo.write("c.txt", "while dead");
    repo.run(&["watch", "start"]).ok();
    repo.assert_found("dead", &["b.txt", "c.txt"], ByScan);
    repo.assert_found("dead", &["b.txt", "c.txt"], ByWatcher);

    let watcher = repo.watcher().unwrap();
    pause(watcher);
    repo.run(&["watch", "stop"])
        .ok()
        .says("Stopped the watcher of");
    wait_for_end(watcher);
    repo.run(&["watch", "stop"])
        .ok()
        .says("No watcher was running");
    assert_eq!(
        world.state().join("watchers").read_dir().unwrap().count(),
        0
    );
}

#[test]
fn of_watchers_that_start_at_once_one_stays() {
    let world = world("auto");
    let repo = world.repo("r");
    let starts = Vec::from_iter((0..6).map(|_| repo.start(&["watch", "start"])));
    let reports = Vec::from_iter(starts.into_iter().map(|start| start.finish().ok().stdout));
    assert!(
        reports.iter().all(|report| *report == reports[0]),
        "{reports:?}"
    );
    let watchers = || {
        repo.shell(&format!("pgrep -cf 'watch run {}$'", repo.path()))
            .stdout
    };
    wait_until("the others end", || watchers() == "1\n");
    repo.watch();
    repo.write("a.txt", "edited");
    repo.assert_found("edited", &["a.txt"], ByWatcher);
}

#[test]
fn a_state_path_may_be_relative_or_too_long_for_a_sockets_name() {
    let world = world("auto");
    let repo = world.repo("r");
    let state = format!("../{}", "long/".repeat(40));
    let run = |args: &[&str]| {
        Run::of(
            repo.command(PROGRAM)
                .env("CODEINDEX_SYNC_STATE", &state)
                .args(args),
        )
    };
    let (started, stopped) = (run(&["watch", "start"]), run(&["watch", "stop"]));
    started.ok().says("is watched");
    assert_snapshot!(stopped, @"✔ Stopped the watcher of $HOME/workspace/r");
}

#[test]
fn a_watcher_ends_with_its_checkout_its_state_folder_or_its_program() {
    for end in [
        "rm -rf workspace/r",
        "mv workspace/r moved",
        "rm -rf .local",
        "mv .local/state/codeindex-sync old",
        "mv new bin/cis",
    ] {
        let world = world("auto");
        let repo = world.repo("r");
        world
            .at("")
            .shell(&format!("mkdir bin; cp '{PROGRAM}' bin/cis; touch new"))
            .ok();
        Run::of(
            repo.command(world.home.join("bin/cis"))
                .args(["watch", "start"]),
        )
        .ok();
        let watcher = repo.watcher().unwrap();
        wait_until_asleep(watcher);
        world.at("").shell(end).ok();
        wait_for_end(watcher);
        assert_eq!(world.state().exists(), !end.contains(".local"), "{end}");
    }
}

/// How often the process has been woken.
fn wake_ups(pid: i64) -> String {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .filter(|line| line.contains("ctxt_switches"))
        .collect()
}

/// Waits until the watcher has dealt with the pause after its start. Nothing shows that but its silence.
fn wait_until_asleep(pid: i64) {
    wait_until("the watcher sleeps", || {
        let before = wake_ups(pid);
        std::thread::sleep(std::time::Duration::from_millis(700));
        wake_ups(pid) == before
    });
}

#[test]
fn reading_files_does_not_wake_a_watcher() {
    let world = world("auto");
    let repo = world.repo("r");
    repo.commit("deep/file", "text");
    // A copy, since other tests make links to the program, which wakes its watchers.
    world.at("").shell(&format!("cp '{PROGRAM}' cis")).ok();
    Run::of(
        repo.command(world.home.join("cis"))
            .args(["watch", "start"]),
    )
    .ok();
    let watcher = repo.watcher().unwrap();
    wait_until_asleep(watcher);
    let before = wake_ups(watcher);
    repo.shell("grep -r text .; ls -lR; git log -p; git --no-optional-locks status")
        .ok();
    repo.run_unwatched(&["search", "text"]).ok();
    assert_eq!(wake_ups(watcher), before);
    repo.write("deep/file", "written");
    wait_until("a write wakes it", || wake_ups(watcher) != before);
}

#[test]
fn a_watcher_that_only_the_timer_and_status_ask_ends_as_unused() {
    let world = world("auto");
    let repo = world.repo("r");
    repo.sync().ok();
    let watcher = world.start(&["watch", "run", "--max-unused-seconds", "2", repo.path()]);
    wait_until("the watcher ends", || {
        world.run(&["sync", "--all"]).ok();
        world.run(&["status"]).ok();
        watcher.is_finished()
    });
    watcher.finish().ok();
    assert_eq!(
        world.state().join("watchers").read_dir().unwrap().count(),
        0
    );
}

#[test]
fn stop_all_and_uninstall_stop_every_watcher() {
    let world = world("auto");
    let repos = [world.repo("one"), world.repo("two")];
    for command in [&["watch", "stop", "--all"][..], &["uninstall"]] {
        let watchers = repos.each_ref().map(Repo::watch);
        world.run(command).ok().says("Stopped");
        watchers.into_iter().for_each(wait_for_end);
    }
}

#[test]
fn what_a_killed_watcher_left_is_swept() {
    let world = world("auto");
    let repo = world.repo("r");
    for command in [&["sync", "--all"][..], &["cleanup", "--apply"]] {
        let watcher = repo.watch();
        world.run(command).ok();
        assert_eq!(repo.watcher(), Some(watcher));
        signal(watcher, Signal::KILL);
        wait_for_end(watcher);
        world.run(command).ok();
        assert_eq!(
            world.state().join("watchers").read_dir().unwrap().count(),
            0
        );
    }
}

#[test]
fn a_checkout_whose_names_ignore_case_is_scanned_and_says_so() {
    let world = world("always");
    let repo = world.repo("r");
    repo.git(&["config", "core.ignoreCase", "true"]);
    repo.sync().ok();
    wait_until("the watcher gives up", || {
        world
            .run(&["status"])
            .stdout
            .contains("core.ignoreCase is on")
    });
    repo.write("a.txt", "edited");
    repo.assert_found("edited", &["a.txt"], ByScan);
    assert_eq!(world.log().matches("scanned instead of watched").count(), 1);
    repo.git(&["config", "core.ignoreCase", "false"]);
    repo.watch();
}

/// Runs the script as root of new user and mount namespaces. `cis` is the program.
fn in_namespace(world: &World, repo: &Repo, script: &str) -> Run {
    let preamble =
        format!("cis() {{ '{PROGRAM}' \"$@\"; }}; trap 'cis watch stop --all' EXIT; set -e");
    let script = world.script("test.sh", &format!("{preamble}\n{script}"));
    Run::of(
        repo.command("timeout")
            .args(["120", "unshare", "--map-root-user", "--mount"])
            .arg(script),
    )
    .ok()
}

#[test]
#[ignore = "needs unshare, and leave to set inotify's limits in it"]
fn when_watches_run_out_the_checkout_is_scanned_and_the_remedy_is_named() {
    let world = world("auto");
    let repo = world.repo("r");
    let script = "echo 20 > /proc/sys/user/max_inotify_watches
        cis watch start; cis sync
        for n in $(seq 30); do mkdir d$n; done; echo needle | tee d1/f d30/f
        cis search -l needle
        until cis status | grep -A1 'no inotify watches left'; do :; done
        cis doctor | grep -c max_user_watches=
        cis watch start || echo refused
        echo 100 > /proc/sys/user/max_inotify_watches; cis watch start";
    let run = in_namespace(&world, &repo, script)
        .says("d1/f\nd30/f\n")
        .says("sysctl fs.inotify.max_user_watches=");
    run.says("\n1\nrefused\n")
        .says("31 folders")
        .complains("no inotify watches left");
}

#[test]
#[ignore = "needs unshare, and leave to mount in it"]
fn a_mount_inside_the_checkout_is_seen_and_an_unknown_file_system_is_scanned() {
    let world = world("auto");
    let repo = world.repo("r");
    let script = "mkdir volume; cis watch start; cis sync
        mount -t tmpfs none volume; echo needle > volume/file
        cis search -l needle
        umount volume; mount -t tmpfs none volume; echo needle > volume/next
        cis search -l needle
        umount volume; mount -t devpts none volume
        cis search -l alpha
        until cis status | grep 'not known to report changes'; do :; done";
    in_namespace(&world, &repo, script).says("volume/file\nvolume/next\na.txt\n");
}

#[test]
#[ignore = "needs unshare, and leave to mount in it"]
fn an_edit_of_a_mounted_file_is_seen() {
    let world = world("auto");
    let repo = world.repo("r");
    let script = "echo old | tee 'my file' > ~/outside; mount --bind ~/outside 'my file'; cis watch start; cis sync
        echo needle >> ~/outside; cis search -l needle";
    in_namespace(&world, &repo, script).says("\nmy file\n");
}

#[test]
#[ignore = "needs unshare, and leave to mount in it"]
fn a_watcher_is_trusted_across_namespaces_only_if_they_show_the_same() {
    let world = world("auto");
    let repo = world.repo("r");
    repo.commit("private/b.txt", "needle");
    repo.write(".env", "needle");
    world.write(".config/git/ignore", ".env");
    let sandboxed = |script: &str| {
        let script = script.replace("cis ", &format!("'{PROGRAM}' "));
        Run::of(
            repo.command("unshare")
                .args(["--map-root-user", "--mount", "sh", "-ec", &script]),
        )
        .ok()
    };
    repo.watch();
    sandboxed("cis watch status").says("is watched");
    sandboxed("mount -t tmpfs none ~/.config/git; cis watch status; cis search -l needle")
        .says("other mounts")
        .says(".env");

    repo.run(&["watch", "stop"]).ok();
    sandboxed("mount -t tmpfs none private; cis watch start; cis sync");
    repo.write("private/c.txt", "needle");
    repo.assert_found(
        "needle",
        &["private/b.txt", "private/c.txt"],
        Tracked::ByScan,
    );
}

#[test]
fn a_serve_from_before_an_upgrade_starts_the_new_programs_watcher() {
    let world = world("always");
    let repo = world.repo("r");
    let program = world.link_program("bin/codeindex-sync");
    let mut served = Served::start(repo.command(&program));
    world
        .at("bin")
        .shell("cp codeindex-sync new; mv new codeindex-sync")
        .ok();
    assert_has(
        &served.call("search", json!({"pattern": "alpha"})).1,
        "a.txt:1:alpha",
    );
    wait_until("the watcher has started or given up", || {
        repo.watcher().is_some() || world.log().contains("[watch]")
    });
    assert_lacks(&world.log(), "[watch]");
}
