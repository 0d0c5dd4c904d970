//! Us as `rg`, with no real ripgrep at hand. `rg_peers` compares us with one.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::support::*;

/// Of its twenty-one files that ripgrep searches, only `src/a.py` has the word `needle`.
fn haystack(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("workspace/haystack");
    (0..20).for_each(|number| repo.write(format!("hay/{}/{number}.txt", number % 4), "straw\n"));
    repo.write(".gitignore", "dist/\n");
    repo.commit("src/a.py", "needle\n");
    repo
}

fn indexed_haystack(world: &World) -> Repo<'_> {
    world.configure_without_saves(json!({}));
    let repo = haystack(world);
    repo.sync_until_rg_prunes();
    repo
}

#[track_caller]
fn assert_prints(run: Run, stdout: &str) {
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (Some(0), stdout, "")
    );
}

#[test]
fn any_plugin_that_is_granted_the_exact_search_serves_search_and_rg() {
    let world = World::new();
    let plugin = source("plugins/prebuilt/local.wasm");
    let add = [
        "plugin",
        "add",
        "--yes",
        "--name",
        "mine",
        plugin.to_str().unwrap(),
    ];
    world.run(&add).ok().says("(exact-search)");
    world.configure_without_saves(json!({"providers": [{"name": "mine", "plugin": "mine"}]}));
    let repo = haystack(&world);

    assert_eq!(repo.search(&["needle"]).ok().stdout, "src/a.py:1:needle\n");
    assert_eq!(world.states(), ["mine fresh"]);
    repo.sync_until_rg_prunes();
    assert_eq!(repo.files_read("needle"), 1);

    world
        .run(&["plugin", "revoke", "mine", "exact-search"])
        .ok();
    assert_eq!(repo.search(&["needle"]).ok().stdout, "src/a.py:1:needle\n");
    assert_eq!(world.states(), ["local fresh", "mine fresh"]);
}

#[test]
fn the_link_and_the_command_are_ripgrep_to_their_callers() {
    let world = World::new();
    let repo = haystack(&world);
    assert_prints(repo.rg("needle"), "src/a.py:needle\n");
    assert_prints(repo.run(&["rg", "--", "needle"]), "src/a.py:needle\n");
    assert_prints(repo.rg("needle src/a.py"), "needle\n");
    assert_eq!(repo.rg("absent").exits(1).stderr, "");
    assert_prints(
        repo.rg("--version"),
        concat!(
            "ripgrep 16.0.0 (codeindex-sync ",
            env!("CARGO_PKG_VERSION"),
            ")\n"
        ),
    );
    repo.rg("-h").ok().says("--vimgrep").omits("--cached");
    assert_has(
        &repo.in_terminal(&["rg", "--color=never", "needle"], ""),
        "src/a.py\r\n1:needle\r\n",
    );
}

#[test]
fn it_builds_no_index_and_leaves_nothing_behind() {
    let world = World::new();
    let repo = haystack(&world);
    assert_eq!(repo.files_read("needle"), 21);
    assert!(!world.state().exists());
    world.repo("other").sync().ok();
    assert_eq!(repo.files_read("needle"), 21);
    assert_eq!(world.states(), ["local fresh"]);
}

#[test]
fn the_index_prunes_only_under_flags_that_allow_it() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    for flags in [
        "",
        "-i",
        "-w -c",
        "-l",
        "-L",
        "-u",
        "-z",
        "--crlf",
        "--no-unicode",
        "-g '*'  -g '!.git'",
        "-C2",
    ] {
        assert!(repo.files_read(&format!("{flags} needle")) <= 2, "{flags}");
    }
    let reading_all = [
        "-v",
        "--passthru",
        "--files-without-match",
        "-c --include-zero",
        "-E latin1",
        "--null-data",
        "-U",
        "-a",
        "--binary",
        "--pre cat",
        "--max-bytes 100",
    ];
    for flags in reading_all {
        assert_eq!(repo.files_read(&format!("{flags} needle")), 21, "{flags}");
    }
    assert_eq!(repo.files_read("needle hay ./src/"), 1);
}

#[test]
fn an_edit_is_seen_at_once_and_paths_are_printed_as_typed() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    repo.write("hay/1/1.txt", "needl\n");
    repo.write("hay/2/2.txt", "needle\n");
    let absolute = format!("{}/", repo.path());
    for (typed, shown) in [
        ("", ""),
        (".", "./"),
        ("./", "./"),
        ("hay/..", "hay/../"),
        (repo.path(), &absolute),
    ] {
        assert_prints(
            repo.rg(&format!("-l --sort path needle {typed}")),
            &format!("{shown}hay/2/2.txt\n{shown}src/a.py\n"),
        );
    }
    for (typed, shown) in [
        ("hay", "hay/"),
        ("hay/", "hay/"),
        ("./hay", "./hay/"),
        ("hay//", "hay//"),
    ] {
        assert_prints(
            repo.rg(&format!("-l needle {typed}")),
            &format!("{shown}2/2.txt\n"),
        );
    }
}

#[test]
fn files_that_the_index_rules_out_count_as_searched() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    #[cfg(target_os = "linux")]
    repo.watch();
    assert_eq!(repo.rg("-t txt needle").exits(1).stderr, "");
    assert_snapshot!(repo.rg("-t rust needle"), @"
    [stderr]
    rg: No files were searched, which means ripgrep probably applied a filter you didn't expect.
    Running with --debug will show why files are being skipped.
    [exit 2]
    ");
}

#[test]
fn a_broken_config_or_state_folder_only_means_no_index() {
    let damages = [
        "echo '{' > ~/.config/codeindex-sync/config.json",
        "echo 99 > $STATE/format",
        "for file in $STATE/indexes/*/data/*; do echo junk > $file; done",
        "for file in $STATE/indexes/*/snapshot; do echo junk > $file; done",
        "rm -r $STATE; touch $STATE",
    ];
    for damage in damages {
        let world = World::new();
        let repo = indexed_haystack(&world);
        repo.shell(&format!("STATE='{}'; {damage}", world.state().display()))
            .ok();
        assert_prints(repo.rg("needle"), "src/a.py:needle\n");
        assert_eq!(repo.files_read("needle"), 21, "{damage}");
    }
}

#[test]
fn it_does_not_wait_for_a_job() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    let locks = world
        .state()
        .join("locks")
        .read_dir()
        .unwrap()
        .map(|lock| File::open(lock.unwrap().path()).unwrap());
    let held = Vec::from_iter(locks.inspect(|lock| lock.lock().unwrap()));
    assert!(!held.is_empty());
    assert_prints(
        Running::start(repo.rg_command().arg("needle")).finish(),
        "src/a.py:needle\n",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn it_starts_the_watcher_and_then_opens_no_folder_that_it_does_not_need() {
    use rustix::fs::inotify;
    let world = World::new();
    let repo = indexed_haystack(&world);
    world.configure_without_saves(json!({"watch": "always"}));
    assert_eq!(repo.watcher(), None);
    repo.rg("needle").ok();
    let watcher = repo.wait_for_watcher();
    let opens_hay = |flags: &str| {
        let events =
            inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&events, repo.dir.join("hay/3"), inotify::WatchFlags::OPEN).unwrap();
        assert_prints(repo.rg(&format!("{flags} -l needle")), "src/a.py\n");
        rustix::io::read(&events, &mut [0; 4096]).is_ok()
    };
    repo.write("hay/3/untracked.txt", "straw\n");
    repo.sync().ok();
    for flags in [
        "",
        "-t py",
        "--hidden -g '!.git'",
        "--hidden",
        "--sort path",
        "-L",
        "-u",
        "-g '*.py'",
    ] {
        wait_until("the folder is passed over", || !opens_hay(flags));
    }
    assert!(opens_hay("-z"));
    repo.write("hay/3/dist/built.txt", "straw\n");
    assert!(opens_hay("-u") && !opens_hay(""));
    pause(watcher);
    repo.write("hay/3/3.txt", "needle\n");
    assert_prints(repo.rg("-l --sort path needle"), "hay/3/3.txt\nsrc/a.py\n");
}

#[cfg(target_os = "linux")]
#[test]
fn ignored_files_are_found_even_if_the_watcher_knows_too_many_to_name() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    repo.commit(".gitignore", "*.o\n");
    repo.watch();
    (0..5001).for_each(|number| repo.write(format!("hay/1/{number}.o"), ""));
    repo.write("hay/2/last.o", "needle\n");
    repo.sync().ok();
    assert_prints(
        repo.rg("-u -l --sort path needle"),
        "hay/2/last.o\nsrc/a.py\n",
    );
}

#[test]
fn any_number_is_safe_as_a_flags_value() {
    let world = World::new();
    let repo = haystack(&world);
    for flag in [
        "-A",
        "-B",
        "-C",
        "-j",
        "-m",
        "-M",
        "-d",
        "--max-filesize",
        "--dfa-size-limit",
    ] {
        let most = usize::MAX.to_string();
        assert_prints(
            repo.rg(&format!("{flag} {most} needle")),
            "src/a.py:needle\n",
        );
        repo.run(&["search", flag, &most, "needle"])
            .ok()
            .says("src/a.py:1:needle");
    }
}

#[test]
fn piped_text_is_searched_in_place_of_the_folder() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    let with_stdin = |stdin: Stdio| Run::of(repo.rg_command().arg("needle").stdin(stdin));
    let (pipe, mut pipe_writer) = std::io::pipe().unwrap();
    let (socket, mut socket_writer) = UnixStream::pair().unwrap();
    pipe_writer.write_all(b"a needle\n").unwrap();
    socket_writer.write_all(b"a needle\n").unwrap();
    drop((pipe_writer, socket_writer));
    let file = File::open(world.write("text", "a needle\n")).unwrap();
    for stdin in [pipe.into(), OwnedFd::from(socket).into(), file.into()] {
        assert_prints(with_stdin(stdin), "a needle\n");
    }
    assert_prints(
        with_stdin(File::open("/dev/null").unwrap().into()),
        "src/a.py:needle\n",
    );
    with_stdin(File::open(world.write("empty", "")).unwrap().into()).exits(1);
}

#[test]
fn what_it_lacks_is_an_error_without_a_real_ripgrep() {
    let world = World::new();
    let repo = haystack(&world);
    let cases = [
        (
            "--vimgerp needle",
            "unrecognized flag --vimgerp\n\ndid you mean --vimgrep?",
        ),
        ("--cached needle", "unrecognized flag --cached"),
        ("-P needle", "PCRE2 (-P) needs a real ripgrep"),
        (
            "--engine auto '(?<=n)eedle'",
            "needs a real ripgrep on PATH",
        ),
        ("--debug needle", "--debug needs a real ripgrep"),
        ("-A many needle", "error parsing flag -A"),
        ("-t nosuch needle", "unrecognized file type: nosuch"),
        ("'a\\nb'", "add -U"),
        ("", "no pattern"),
    ];
    for (words, message) in cases {
        assert_eq!(
            repo.rg(words).exits(2).complains(message).stdout,
            "",
            "{words}"
        );
    }
    assert_prints(repo.rg("--engine auto needle"), "src/a.py:needle\n");
    assert_prints(repo.rg("-P --no-pcre2 needle"), "src/a.py:needle\n");
}

#[test]
fn what_it_lacks_goes_to_the_first_rg_that_is_not_ours() {
    let world = World::new();
    let repo = haystack(&world);
    world.link_program("copy/rg");
    world.script("wrapper/rg", &format!("exec '{PROGRAM}' rg \"$@\""));
    world.script(repo.dir.join("rg"), "echo the checkout chose a program");
    world.script(
        "real/rg",
        "[ \"$1\" = --version ] || { printf '<%s>' \"$@\"; cat; exit 7; }",
    );
    let home = world.home.display();
    let path = format!(
        "{home}/copy:.::{home}/wrapper:{}:{home}/real",
        world.path_with_our_rg().display()
    );
    let run = |script: &str| {
        Run::of(
            repo.with_our_rg("sh")
                .env("PATH", &path)
                .args(["-c", script]),
        )
    };
    let cases = [
        ("echo text | rg -nP 'a b'", "<-nP><a b>text\n"),
        ("rg --of-a-later-release", "<--of-a-later-release>"),
        ("rg --engine auto '(?<=a)b'", "<--engine><auto><(?<=a)b>"),
        (
            "echo '(?<=a)b' | rg --engine auto -f -",
            "<--engine><auto><-f><->(?<=a)b\n",
        ),
    ];
    for (script, expected) in cases {
        assert_eq!(run(script).exits(7).stdout, expected);
    }
    // The patterns are used up, so a real ripgrep would find none and report no match.
    assert_snapshot!(run("echo '(' | rg -f -"), @"
    [stderr]
    rg: regex parse error:
        (?:()
        ^
    error: unclosed group
    [exit 2]
    ");
    assert_prints(run("rg --engine auto needle"), "src/a.py:needle\n");
}

#[test]
fn ripgreps_config_file_comes_before_the_command_line() {
    let world = World::new();
    let repo = haystack(&world);
    let config = world.write(
        "ripgreprc",
        "\u{feff}--ignore-case\r\n# a comment\r\n\r\n  --replace\r\na pin\r\n",
    );
    let run = |words: &[&str]| {
        Run::of(
            repo.rg_command()
                .env("RIPGREP_CONFIG_PATH", &config)
                .args(words),
        )
    };
    assert_prints(run(&["NEEDLE"]), "src/a.py:a pin\n");
    run(&["-s", "NEEDLE"]).exits(1);
    assert_prints(run(&["--no-config", "needle"]), "src/a.py:needle\n");
    let search = Run::of(
        repo.command(PROGRAM)
            .env("RIPGREP_CONFIG_PATH", &config)
            .args(["search", "needle"]),
    );
    assert_prints(search, "src/a.py:1:needle\n");
    std::fs::remove_file(&config).unwrap();
    run(&["needle"])
        .ok()
        .says("src/a.py:needle")
        .complains("RIPGREP_CONFIG_PATH");
}

#[test]
fn a_dangling_link_is_an_error_only_when_links_are_followed() {
    let world = World::new();
    let repo = indexed_haystack(&world);
    repo.shell("ln -s nowhere hay/1/link").ok();
    assert_prints(repo.rg("needle"), "src/a.py:needle\n");
    repo.rg("--follow needle")
        .exits(2)
        .says("src/a.py:needle")
        .complains("hay/1/link: No such file");
    assert_eq!(repo.rg("--follow --no-messages needle").exits(2).stderr, "");
}

#[test]
fn a_reader_that_leaves_is_no_error_and_a_full_disk_is_one() {
    let world = World::new();
    let repo = haystack(&world);
    repo.write("many", "needle\n".repeat(200_000));
    for flags in ["-j1", "-j2"] {
        let script = format!("{{ rg {flags} -I needle; echo $? >&2; }} | head -n 1");
        let run = Run::of(repo.with_our_rg("sh").args(["-c", &script]));
        assert_eq!((&*run.stdout, &*run.stderr), ("needle\n", "0\n"));
        #[cfg(target_os = "linux")]
        Run::of(
            repo.rg_command()
                .args([flags, "needle", "src"])
                .stdout(File::create("/dev/full").unwrap()),
        )
        .exits(2)
        .complains("cannot write the results");
    }
}

#[test]
fn the_link_never_takes_the_place_of_another_program() {
    let world = World::new();
    let link = world.home.join("new/bin/rg");
    for _ in 0..2 {
        world.run(&["install-rg", "~/new/bin"]).ok().says("Made");
        Run::of(world.at("").command(&link).arg("--version"))
            .ok()
            .says("codeindex-sync");
    }
    world.run(&["uninstall-rg", "new/bin"]).ok().says("Removed");
    assert!(link.symlink_metadata().is_err());
    assert_snapshot!(world.run(&["uninstall-rg", "new/bin"]), @"• There is no rg in new/bin");

    let real = world.script("real/rg", "echo ripgrep");
    std::os::unix::fs::symlink(&real, &link).unwrap();
    for words in [
        ["install-rg", "real"],
        ["uninstall-rg", "real"],
        ["install-rg", "new/bin"],
        ["uninstall-rg", "new/bin"],
    ] {
        world
            .run(&words)
            .exits(1)
            .complains("was not made by codeindex-sync");
        assert_has(&world.read(&link), "echo ripgrep");
    }
}

#[test]
fn doctor_says_which_rg_is_first_on_path() {
    let world = World::new();
    let (ours, real) = (
        world.path_with_our_rg(),
        world.script("real/rg", "echo ripgrep 15.2.0"),
    );
    let (ours, real) = (
        ours.to_str().unwrap(),
        real.parent().unwrap().to_str().unwrap(),
    );
    let run = |path: String, words: &[&str]| {
        Run::of(world.at("").command(PROGRAM).env("PATH", path).args(words))
    };
    run(format!("{ours}:{real}"), &["doctor"])
        .says(&format!("The first rg on PATH is ours: {ours}/rg"))
        .says(&format!("goes to {real}/rg"));
    run(ours.into(), &["doctor"]).says("No real ripgrep is on PATH");
    run(format!("{real}:{ours}"), &["doctor"]).says(&format!("is {real}/rg, which hides ours"));
    run(real.into(), &["doctor"]).says(&format!("is {real}/rg, which uses no index"));
    assert_snapshot!(run(format!("{real}:{ours}"), &["install-rg", ours]), @"
    ✔ Made $HOME/our-rg/rg
    ▲ The first rg on PATH is still $HOME/real/rg
      → put the folder first on PATH, or give this path to each program
    ");
    assert_snapshot!(run(ours.into(), &["install-rg", "elsewhere"]), @"
    ✔ Made $HOME/elsewhere/rg
    ▲ The folder of the new rg is not on PATH
      → put the folder first on PATH, or give this path to each program
    ");
    run(ours.into(), &["install-rg", ours]).ok().omits("PATH");
}

#[test]
fn a_caller_that_resolves_symlinks_gets_ripgrep_wherever_the_program_is() {
    for folder in ["bin", "my tools/it's", &"long/".repeat(60)] {
        let mut world = World::new();
        world.link_program(&format!("{folder}/codeindex-sync"));
        world.path.insert(0, world.home.join(folder));
        let repo = haystack(&world);
        let script =
            r#"codeindex-sync install-rg ~/rg >&2; "$(realpath ~/rg/rg)" -e needle -e 'a b' ."#;
        assert_prints(
            Run {
                stderr: String::new(),
                ..repo.shell(script)
            },
            "./src/a.py:needle\n",
        );
        assert_has(&world.read("rg/rg"), folder.trim_end_matches("'s"));
    }
}

#[test]
fn the_symlink_of_an_earlier_release_still_searches_and_doctor_has_it_replaced() {
    let mut world = World::new();
    world
        .at("")
        .shell(&format!("mkdir old; ln -s '{PROGRAM}' old/rg"))
        .ok();
    let link = world.home.join("old/rg");
    world.path.insert(0, world.home.join("old"));
    assert_snapshot!(haystack(&world).shell("rg needle ."), @"./src/a.py:needle");
    world
        .run(&["doctor"])
        .says("is a symlink")
        .says("install-rg");
    world.run(&["install-rg", "old"]).ok();
    assert!(!link.is_symlink());
    world.run(&["doctor"]).omits("is a symlink");
}

#[test]
fn a_bad_pattern_under_the_auto_engine_gives_the_line_that_vs_code_shows() {
    let world = World::new();
    let repo = haystack(&world);
    for pattern in ["'nee(?=d)'", "'nee(d'"] {
        repo.rg(&format!("--engine auto --json {pattern} ."))
            .exits(2)
            .complains("\nregex parse error:\n");
    }
}

#[test]
fn an_odd_name_cannot_send_commands_to_a_terminal() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a\x1b[2Jb", "needle\n");
    for command in ["rg", "search"] {
        assert_eq!(
            repo.in_terminal(&[command, "--color=never", "-l", "needle"], "")
                .lines()
                .last(),
            Some(r#""a\033[2Jb""#)
        );
    }
    assert_prints(repo.rg("-l needle"), "a\x1b[2Jb\n");
}

#[test]
fn paths_come_from_a_list_and_threads_from_a_variable() {
    let world = World::new();
    let repo = haystack(&world);
    let run = |script: &str| Run::of(repo.with_our_rg("sh").args(["-c", script]));
    assert_prints(run("echo src | rg --in - needle"), "src/a.py:needle\n");
    assert_snapshot!(run(": | rg --in - needle"), @"
    [stderr]
    rg: the list of paths is empty

    leave out --in to search the current folder
    [exit 2]
    ");
    assert_snapshot!(run("echo src | rg --in - -f -"), @"
    [stderr]
    rg: stdin can be read only once

    give - to only one -f, --in or --in0
    [exit 2]
    ");
    assert_snapshot!(run("printf 'src\\0' | rg --in - needle"), @"
    [stderr]
    rg: - holds a NUL

    use --in0
    [exit 2]
    ");
    assert_snapshot!(run("RIPGREP_THREADS=many rg needle"), @r#"
    [stderr]
    rg: invalid RIPGREP_THREADS: "many" is not a whole number from 0 up: invalid digit found in string
    [exit 2]
    "#);
    assert_prints(
        run("RIPGREP_THREADS=many rg -j1 needle"),
        "src/a.py:needle\n",
    );
}
