//! `search` with the flags that it shares with `rg`. It keeps its own defaults, and git's choice of files.

use crate::support::*;

fn shop(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("shop");
    repo.write("kept.log", "refund\n");
    repo.git(&["add", "kept.log"]);
    repo.write(".gitignore", "*.log\n");
    repo.write(".ignore", "src\n");
    repo.write("debug.log", "refund\n");
    repo.write(".hidden/notes", "a refund\n");
    repo.write("plain.txt", "nothing\nat all\n");
    world.write("outside/x", "refund\n");
    repo.shell("ln -s ../outside link; echo refund > .git/note; echo refund | gzip > packed.gz")
        .ok();
    repo.commit("src/pay/refund.py", "def refund(): refund()\n");
    repo.sync().ok();
    repo
}

#[track_caller]
fn printed(dir: &Repo, words: &str) -> String {
    let words = shlex::split(words).unwrap();
    dir.search(&Vec::from_iter(words.iter().map(String::as_str)))
        .ok()
        .stdout
}

#[test]
fn flags_narrow_or_widen_the_files_that_git_shows() {
    let world = World::new();
    let repo = shop(&world);
    world.write("rules", "pay/\n");
    let cases = [
        ("", ".hidden/notes kept.log src/pay/refund.py"),
        ("-t py", "src/pay/refund.py"),
        ("-T py --no-hidden", "kept.log"),
        ("--type-add 'mine:notes' -t mine", ".hidden/notes"),
        ("--iglob '*.LOG'", "kept.log"),
        ("-d2", ".hidden/notes kept.log"),
        ("--max-filesize 8", "kept.log"),
        ("--ignore-file ../rules", ".hidden/notes kept.log"),
        (
            "--no-ignore --ignore",
            ".hidden/notes kept.log src/pay/refund.py",
        ),
        ("-uu", ".hidden/notes debug.log kept.log src/pay/refund.py"),
        (
            "-uu --cached",
            ".hidden/notes debug.log kept.log src/pay/refund.py",
        ),
        ("-u -t py -g '*.log'", "debug.log kept.log"),
        ("-L", ".hidden/notes kept.log link/x src/pay/refund.py"),
        ("-z -g '*.gz'", "packed.gz"),
        ("--sortr path", "src/pay/refund.py kept.log .hidden/notes"),
    ];
    for (flags, files) in cases {
        assert_eq!(
            printed(&repo, &format!("-l {flags} refund"))
                .trim_end()
                .replace('\n', " "),
            files,
            "{flags}"
        );
    }
    assert_snapshot!(repo.search(&["-t", "rust", "refund"]), @"
    [stderr]
    ✘ no files were searched in .: the flags that filter files exclude every file
    [exit 2]
    ");
}

#[test]
fn a_link_that_cannot_be_followed_is_an_error() {
    let world = World::new();
    let repo = shop(&world);
    repo.shell("ln -s nowhere src/dangling; ln -s .. src/pay/up")
        .ok();
    let run = repo
        .search(&["-L", "refund", "src"])
        .exits(2)
        .says("src/pay/refund.py");
    run.complains("src/dangling").complains("src/pay/up");
    repo.search(&["refund", "src"]).ok();
}

#[test]
fn flags_that_need_files_without_a_match_get_them() {
    let world = World::new();
    let repo = shop(&world);
    let cases = [
        ("-v refund", "plain.txt:1:nothing\nplain.txt:2:at all\n"),
        ("--files-without-match refund", "plain.txt\n"),
        (
            "-c --include-zero -e refund -g '*.py'",
            "plain.txt:0\nsrc/pay/refund.py:1\n",
        ),
        ("--files", "plain.txt\n"),
        (
            r"-U 'nothing\nat'",
            "plain.txt:1:nothing\nplain.txt:2:at all\n",
        ),
    ];
    for (words, expected) in cases {
        assert_eq!(
            printed(&repo, &format!("-g '*.txt' {words}")),
            expected,
            "{words}"
        );
    }
    assert_snapshot!(repo.search(&["--passthru", "-g", "*.txt", "refund"]), @"
    plain.txt-1-nothing
    plain.txt-2-at all
    [exit 1]
    ");
}

#[test]
fn output_flags_start_from_its_own_defaults() {
    let world = World::new();
    let repo = shop(&world);
    let cases = [
        ("", "src/pay/refund.py:1:def refund(): refund()\n"),
        (
            "-o --vimgrep",
            "src/pay/refund.py:1:5:refund\nsrc/pay/refund.py:1:15:refund\n",
        ),
        ("-NI -r pay", "def pay(): pay()\n"),
        ("--count-matches -0", "src/pay/refund.py\x002\n"),
        ("-q", ""),
    ];
    for (flags, expected) in cases {
        assert_eq!(
            printed(&repo, &format!("{flags} refund src/pay/refund.py")),
            expected,
            "{flags}"
        );
    }
    assert_has(
        &printed(&repo, "--stats refund"),
        "\n4 matches\n3 matched lines\n3 files contained matches\n",
    );
}

#[test]
fn it_never_hands_over_to_ripgrep() {
    let mut world = World::new();
    world.path.push(
        world
            .script("real/rg", "echo handed over")
            .parent()
            .unwrap()
            .into(),
    );
    let repo = shop(&world);
    for words in [
        &["-P", "refund"][..],
        &["--engine", "auto", "(?<=a )refund"],
        &["--debug", "refund"],
        &["--bogus"],
    ] {
        assert_ne!(repo.search(words).exits(2).omits("handed over").stderr, "");
    }
}

#[test]
fn separators_and_searches_that_cannot_match_are_as_in_rg() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("one.txt", "before\r\nbeacon\r\nafter\r\n");
    repo.write("two.txt", "before\r\nbeacon\r\nafter\r\n");
    for flags in [
        "--crlf -C1 beacon",
        "--null-data -C1 beacon",
        "--crlf --heading beacon",
        "-m0 --files-without-match beacon",
        "-f /dev/null --files-without-match",
    ] {
        let arguments: Vec<&str> = flags.split(' ').collect();
        let search = repo.search(&arguments);
        let rg = repo.rg(&format!("--line-number --sort path {flags}"));
        assert_eq!(
            (search.code, search.stdout),
            (rg.code, rg.stdout),
            "{flags}"
        );
    }
}
