//! The `local` index: which files it holds, and how it survives.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use crate::support::*;

/// After a sync, and from the index alone.
#[track_caller]
fn holders(repo: &Repo, word: &str) -> Vec<String> {
    repo.sync().ok();
    let run = repo.search(&["--cached", "-l", word]);
    assert_eq!(
        (run.code, &*run.stderr),
        (Some(run.stdout.is_empty().into()), "")
    );
    run.stdout.lines().map(Into::into).collect()
}

/// Of every project, with the catalogs last.
fn index_files(world: &World) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(world.state().join("indexes"))
        .min_depth(3)
        .into_iter();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().into_path()).collect();
    files.sort_by_key(|path| path.ends_with("catalog"));
    files
}

#[test]
fn the_change_list_is_the_difference_from_the_providers_own_last_success() {
    let world = World::new();
    let repo = world.repo("r");
    world.add_unruly(json!({}));
    repo.sync().ok().says("start-over=true changes=[+a.txt]");
    let steps = [
        (
            "for f in b c; do echo $f > $f; git add $f; git commit -qm $f; done",
            "+b +c",
        ),
        ("git mv b renamed; git rm -q c", "-b -c +renamed"),
        ("echo edit >> a.txt", "~a.txt"),
        ("git restore a.txt", "~a.txt"),
        (
            "git update-index --assume-unchanged a.txt; echo hidden >> a.txt",
            "~a.txt",
        ),
        (
            "git config status.showUntrackedFiles no; echo new > untracked",
            "+untracked",
        ),
        ("echo untracked > .git/info/exclude", "-untracked"),
        ("rm renamed; ln -s a.txt renamed", "-renamed"),
        ("touch a.txt; git commit -qm empty --allow-empty", ""),
    ];
    for (script, changes) in steps {
        repo.shell(script).ok();
        repo.run(&["sync", "--provider", "local"]).ok();
        repo.sync()
            .ok()
            .says(&format!("start-over=false changes=[{changes}]"));
    }
}

#[test]
fn what_an_interrupted_job_touched_joins_the_next_list() {
    let world = World::new();
    let repo = world.repo("r");
    world.add_unruly(json!({}));
    repo.sync().ok();
    repo.shell(
        "git switch -qc other; echo b > b; echo edit >> a.txt; git add -A; git commit -qm b",
    )
    .ok();
    world.use_unruly(json!({"do": "fail"}));
    repo.sync().exits(1);
    repo.git(&["switch", "-q", "main"]);
    world.use_unruly(json!({}));
    repo.sync().ok().says("changes=[~a.txt -b]");
}

#[test]
fn a_new_setting_starts_over_and_says_why() {
    let world = World::new();
    let repo = world.repo("r");
    world.add_unruly(json!({}));
    repo.sync().ok();
    world.use_unruly(json!({"shaping": 1}));
    repo.sync()
        .ok()
        .says("starting over: the provider's settings changed")
        .says("start-over=true");
}

#[test]
fn no_name_is_dropped() {
    let world = World::new();
    let repo = world.repo("r");
    let mut names: Vec<&[u8]> = vec![
        b"-dash",
        b"a b",
        b"line\nbreak",
        b"quo\"te'",
        "日本é".as_bytes(),
        b"tab\t*?[",
    ];
    // APFS refuses names that are not UTF-8.
    names.extend(cfg!(target_os = "linux").then_some(&b"latin\xe9"[..]));
    names
        .iter()
        .for_each(|name| repo.write(std::ffi::OsStr::from_bytes(name), "needle\n"));
    repo.sync().ok();
    let found = repo
        .command(PROGRAM)
        .args(["search", "--cached", "-l", "needle"])
        .output()
        .unwrap();
    assert!(
        found.status.success() && found.stderr.is_empty(),
        "{found:?}"
    );
    names.sort();
    assert_eq!(found.stdout, [names.join(&b'\n'), vec![b'\n']].concat());
}

#[test]
fn submodules_are_indexed_while_they_are_checked_out() {
    let world = World::new();
    let (repo, library) = (world.repo("r"), world.repo("library"));
    library.commit("lib.rs", "fn from_library() {}\n");
    repo.git(&["submodule", "add", "-q", library.path(), "vendor/lib"]);
    assert_eq!(holders(&repo, "from_library"), ["vendor/lib/lib.rs"]);
    repo.git(&["config", "submodule.vendor/lib.ignore", "all"]);
    repo.write("vendor/lib/new.rs", "from_library\n");
    assert_eq!(
        holders(&repo, "from_library"),
        ["vendor/lib/lib.rs", "vendor/lib/new.rs"]
    );
    assert_snapshot!(repo.search(&["-l", "fn from", "vendor/lib"]), @"vendor/lib/lib.rs");
    assert_eq!(world.status()["projects"].as_array().unwrap().len(), 1);
    world.repo("r/nested-clone");
    repo.search(&["alpha", "nested-clone"]).ok();
    world.at("workspace/r/vendor/lib").sync().ok();
    assert_eq!(
        repo.search(&["--all", "-l", "fn from"]).ok().stdout,
        "vendor/lib/lib.rs\n"
    );
    repo.git(&["submodule", "deinit", "-q", "-f", "--all"]);
    assert_eq!(holders(&repo, "from_library"), [""; 0]);
}

#[test]
fn unborn_shallow_sparse_and_conflicted_repositories_work() {
    let world = World::new();
    let repo = world.empty_repo("origin");
    assert_eq!(holders(&repo, "needle"), [""; 0]);
    repo.write("in/a", "needle\n");
    assert_eq!(holders(&repo, "needle"), ["in/a"]);
    repo.commit("out/b", "needle\n");
    world.at("").shell("git clone -q --depth 1 --sparse file://$PWD/origin clone; git -C clone sparse-checkout set --sparse-index in").ok();
    assert_eq!(holders(&world.at("clone"), "needle"), ["in/a"]);
    repo.shell(
        "git switch -qc x; echo x > in/a; git commit -qam x; git switch -q main; echo y > in/a; git commit -qam y",
    )
    .ok();
    repo.shell("git merge x").exits(1);
    assert_eq!(holders(&repo, "^<<<<<<<"), ["in/a"]);
}

#[test]
fn an_unreadable_file_is_reported_by_every_search() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("echo alpha > locked; chmod 0 locked").ok();
    Run::of(repo.without_privilege().arg("sync"))
        .ok()
        .says("[local:warn] cannot read locked: Permission denied");
    assert_snapshot!(Run::of(repo.without_privilege().arg("sync")), @"$TIME [unchanged] $HOME/workspace/r — local is up to date");
    let search = Run::of(
        repo.without_privilege()
            .args(["search", "--cached", "alpha"]),
    );
    search
        .exits(2)
        .says("a.txt:1:alpha")
        .complains("locked: Permission denied");
    repo.shell("rm locked; mkdir closed; echo alpha > closed/file; chmod 0 closed")
        .ok();
    Run::of(repo.without_privilege().args(["search", "alpha"]))
        .exits(2)
        .complains("closed/*: Permission denied");
    repo.shell("chmod 700 closed").ok();
}

#[test]
fn a_repository_of_dotfiles_does_not_index_its_own_index() {
    let world = World::new();
    let home = world.empty_repo("");
    home.git(&["add", ".gitconfig"]);
    assert_snapshot!(home.sync(), @"
    $TIME [start] $HOME via local (attempt 1/3)
    $TIME [ok] $HOME — 1 files (via local)
    ");
    home.git(&["add", "-A"]);
    assert_snapshot!(home.sync(), @"$TIME [unchanged] $HOME — local is up to date");
}

#[test]
fn binary_and_oversized_files_are_skipped_unloaded_and_counted() {
    let world = World::new();
    let repo = world.repo("r");
    // The guest's memory could not hold the large file, so loading it would fail the job.
    let entry = json!({"name": "local", "plugin": "local", "maxMemoryMb": 64, "settings": {"maxFileBytes": 100_000}});
    world.configure(json!({"providers": [entry]}));
    repo.write("image", "needle\0");
    repo.write("at-the-limit", "needle\n...".repeat(10_000));
    repo.write("huge", "needle\n...".repeat(10_000));
    fs::File::options()
        .write(true)
        .open(repo.dir.join("huge"))
        .unwrap()
        .set_len(400 << 20)
        .unwrap();
    assert_eq!(holders(&repo, "needle"), ["at-the-limit", "huge"]);
    repo.run(&["list"])
        .ok()
        .says("2 files")
        .says("1 skipped: binary")
        .says("1 skipped: over 100000 bytes");
    world.configure(
        json!({"providers": [merged(entry, json!({"settings": {"maxFileBytes": "big"}}))]}),
    );
    assert_snapshot!(repo.sync(), @r#"
    $TIME [start] $HOME/workspace/r via local (attempt 1/1)
    $TIME [index] $HOME/workspace/r — starting over: the provider's settings changed (via local)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts (not retryable): settings.maxFileBytes must be a number of bytes, not "big" (via local)
    [exit 1]
    "#);
}

#[test]
fn a_damaged_index_is_rebuilt_and_never_answered_from() {
    // Bit rot changes neither size nor time, so only a checksum can tell.
    let rot = |path: &PathBuf, at: fn(u64) -> u64| {
        let file = fs::File::options().write(true).open(path).unwrap();
        let before = file.metadata().unwrap();
        file.write_all_at(b"\x55\xaa", at(before.len())).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    };
    type Damage<'a> = &'a dyn Fn(&[PathBuf]);
    let damages: [Damage; 6] = [
        &|files| rot(&files[0], |_| 0),
        &|files| rot(&files[0], |length| length - 2),
        &|files| rot(&files[1], |_| 3),
        &|files| fs::write(&files[0], "").unwrap(),
        &|files| fs::remove_file(&files[0]).unwrap(),
        &|files| fs::remove_dir_all(files[0].parent().unwrap()).unwrap(),
    ];
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    for (number, damage) in damages.iter().enumerate() {
        for mode in ["--cached", "-n"] {
            damage(&index_files(&world));
            let jobs = world.log().matches("[start]").count();
            repo.search(&[mode, "alpha"]).ok().says("a.txt:1:alpha");
            assert_eq!(
                world.log().matches("[start]").count(),
                jobs + 1,
                "damage {number} went unnoticed with {mode}"
            );
            assert_eq!(repo.search(&["--cached", "alpha"]).ok().stderr, "");
        }
        damage(&index_files(&world));
        repo.write("b", number.to_string());
        repo.sync().ok().says("damaged").says("— 2 files");
    }
}

#[test]
fn many_updates_leave_few_segments() {
    let world = World::new();
    let repo = world.repo("r");
    for number in 0..40 {
        repo.write(format!("f{}", number % 25), format!("version{number}\n"));
        repo.sync().ok();
        assert!(index_files(&world).len() <= 7, "{:?}", index_files(&world));
    }
    assert_eq!(holders(&repo, "version(3|15|39)$"), ["f14", "f15"]);
}

#[test]
fn a_search_during_a_rebuild_or_after_a_kill_sees_a_whole_index() {
    let world = World::new();
    let repo = world.repo("r");
    (0..300).for_each(|number| repo.write(format!("f{number}"), format!("needle {number}\n")));
    repo.sync().ok();
    for round in 0..8 {
        repo.write("a.txt", round.to_string());
        let starts = world.log().matches("[start]").count();
        let sync = repo.start(&["sync", "--full"]);
        if round % 2 == 0 {
            wait_until("the job starts", || {
                world.log().matches("[start]").count() > starts
            });
            signal(sync.pid, rustix::process::Signal::KILL);
        }
        while {
            let is_over = sync.is_finished();
            assert_eq!(
                repo.search(&["--cached", "-l", "needle"])
                    .ok()
                    .stdout
                    .lines()
                    .count(),
                300
            );
            !is_over
        } {}
    }
    // A search that met half an index would have read the files instead, and said so only here.
    assert_lacks(&world.log(), "is damaged");
}

#[test]
fn a_worktree_starts_from_a_sibling_answers_for_itself_and_goes_with_git() {
    let world = World::new();
    let repo = world.repo("r");
    (0..20).for_each(|number| repo.write(format!("f{number}"), "shared\n"));
    repo.commit("only-main", "needle\n");
    repo.sync().ok();
    let segment = index_files(&world).remove(0);
    let worktree = repo.worktree("workspace/r/.claude/worktrees/agent");
    worktree.shell("git mv only-main only-agent").ok();
    assert_snapshot!(worktree.sync(), @"
    $TIME [start] $HOME/workspace/r/.claude/worktrees/agent via local (attempt 1/3)
    $TIME [index] $HOME/workspace/r/.claude/worktrees/agent — starting from the index of $HOME/workspace/r (via local)
    $TIME [ok] $HOME/workspace/r/.claude/worktrees/agent — 1 added, 0 modified, 1 deleted (via local)
    ");
    assert_eq!(segment.metadata().unwrap().nlink(), 2);
    assert_eq!(holders(&worktree, "needle"), ["only-agent"]);
    assert_eq!(holders(&repo, "needle"), ["only-main"]);
    repo.git(&["worktree", "remove", "--force", worktree.path()]);
    repo.sync().ok();
    assert_eq!(segment.metadata().unwrap().nlink(), 1);
    assert_eq!(world.status()["projects"].as_array().unwrap().len(), 1);
}

#[test]
fn a_long_sync_shows_a_progress_bar_on_a_terminal() {
    let world = World::new();
    let params = r#"{"progressToken":$ID,"progress":1,"total":4,"message":"embedding"}"#;
    let progress = json!({"raw": format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#)});
    let pause = json!({"shell": "sleep 0.5"});
    world.serve(
        json!({"update": [[pause, progress, pause, {"reply": "Updated: 1"}]]}),
        json!({}),
    );
    let screen = world.repo("r").in_terminal(&["sync"], "");
    assert_has(&screen, "25%");
    assert_has(&screen, "embedding");
}

#[test]
fn a_first_index_that_is_cut_short_resumes() {
    let world = World::new();
    let repo = world.empty_repo("r");
    // About 45 of these fill a segment of 4 MB, so the limit is reached while the second is written.
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..1_000_000).map(|_| random.u8(1..)).collect();
    for number in 0..90 {
        repo.write(format!("{number:02}"), &noise);
    }
    repo.write("00", "first needle");
    repo.write("99", "last needle");
    let entry = json!({"name": "local", "plugin": "local"});
    let limited = merged(entry.clone(), json!({"maxDataMb": 8}));
    world.configure(json!({"providers": [limited], "maxAttempts": 1}));
    repo.sync().exits(1).says("maxDataMb");

    world.configure(json!({"providers": [entry]}));
    repo.sync().ok().says(" added, ").omits("91 added");
    assert_eq!(holders(&repo, " needle"), ["00", "99"]);
}
