//! The `search` command: its flags, its freshness, and which provider answers.

use crate::support::*;

fn shop(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("shop");
    repo.write(".gitignore", "*.log\n");
    repo.write("debug.log", "fn refund() {}\n");
    repo.write(".hidden/notes", "refund later\n");
    repo.write(
        "src/cart.rs",
        "// one\nfn add_item() {}\n// two\n// three\nfn Refund_all() {}\n",
    );
    repo.commit("src/pay/refund.rs", "fn refund() {}\nfn refunded() {}\n");
    repo
}

#[track_caller]
fn lines(dir: &Repo, args: &str) -> Vec<String> {
    dir.search(&args.split(' ').collect::<Vec<_>>())
        .ok()
        .stdout
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
fn with_no_config_and_no_index_it_builds_one_and_prints_only_matches() {
    let world = World::new();
    let repo = shop(&world);
    let run = repo.search(&["fn refund"]).ok();
    assert_eq!(
        run.stdout,
        "src/pay/refund.rs:1:fn refund() {}\nsrc/pay/refund.rs:2:fn refunded() {}\n"
    );
    assert_eq!(run.stderr, "");
    let index = &world.status()["projects"][0];
    assert_eq!(
        (&index["provider"], &index["state"]),
        (&json!("local"), &json!("fresh"))
    );
    assert_eq!(index["commit"], repo.git(&["rev-parse", "HEAD"]));
    assert_eq!(
        repo.git(&["status", "--porcelain", "--ignored"]),
        "!! debug.log"
    );
}

#[test]
fn flags_follow_ripgrep() {
    let world = World::new();
    let repo = shop(&world);
    let cases: [(&str, &[&str]); 13] = [
        ("-l refund", &[".hidden/notes", "src/pay/refund.rs"]),
        ("-li REFUND_", &["src/cart.rs"]),
        ("-lS refund_", &["src/cart.rs"]),
        ("-c refund src", &["src/pay/refund.rs:2"]),
        ("-cw refund src", &["src/pay/refund.rs:1"]),
        (
            "-m1 refund ./src/pay/",
            &["./src/pay/refund.rs:1:fn refund() {}"],
        ),
        ("-F item()", &["src/cart.rs:2:fn add_item() {}"]),
        ("-l -g *.rs -g !pay fn", &["src/cart.rs"]),
        ("-l -g src/pay/** fn", &["src/pay/refund.rs"]),
        (
            "-l -e later -e add_ . src/cart.rs",
            &["./.hidden/notes", "./src/cart.rs", "src/cart.rs"],
        ),
        (
            "-C1 -A0 add_item",
            &["src/cart.rs-1-// one", "src/cart.rs:2:fn add_item() {}"],
        ),
        (
            "-A1 later|Refund",
            &[
                ".hidden/notes:1:refund later",
                "--",
                "src/cart.rs:5:fn Refund_all() {}",
            ],
        ),
        ("-c ^\\W+\\w+$", &[".gitignore:1", "src/cart.rs:3"]),
    ];
    for (args, expected) in cases {
        assert_eq!(lines(&repo, args), expected, "{args}");
    }
    let below = world.at("shop/src/pay");
    assert_eq!(lines(&below, "-l fn"), ["refund.rs"]);
    assert_eq!(lines(&below, "-l add_item .."), ["../cart.rs"]);
    assert_eq!(
        lines(
            &world.at("shop/src"),
            &format!("-l -g pay/* fn {}", repo.path())
        )
        .len(),
        1
    );
    let messages: Vec<Value> = lines(&repo, "--json later")
        .iter()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| &message["type"])),
        ["begin", "match", "end", "summary"]
    );
    assert_eq!(messages[1]["data"]["submatches"][0]["start"], 7);
}

#[test]
fn exit_codes_are_match_no_match_and_error() {
    let world = World::new();
    let repo = shop(&world);
    assert_eq!(repo.search(&["-S", "REFUND"]).exits(1).stdout, "");
    assert_snapshot!(repo.search(&["(a"]), @"
    [stderr]
    ✘ invalid regex (a: unclosed group
      → write a Rust regex that matches within a line (or add -U), or search for plain text with -F
    [exit 2]
    ");
    assert_snapshot!(repo.search(&["a\\nb"]), @r#"
    [stderr]
    ✘ invalid regex a\nb: the literal "\n" is not allowed in a regex
      → write a Rust regex that matches within a line (or add -U), or search for plain text with -F
    [exit 2]
    "#);
    repo.search(&["add_item", "nowhere", "src"])
        .exits(2)
        .complains("nowhere")
        .says("src/cart.rs:2");
    assert_snapshot!(repo.search(&["-g", "[", "a"]), @"
    [stderr]
    ✘ error parsing glob '[': unclosed character class; missing ']'
      → write globs as in .gitignore
    [exit 2]
    ");
    repo.search(&["--bogus"]).exits(2);
    assert_snapshot!(world.run(&["search", "a"]), @"
    [stderr]
    ✘ $HOME is not in a git repository, and none is looked for from the home folder or above
      → run this inside a git checkout, or name the folders that you want as arguments, or for `find` and `impact` with --in
    [exit 2]
    ");
    repo.write("many", "line\n".repeat(100_000));
    let piped = repo
        .shell(&format!(
            "{{ '{PROGRAM}' search line; echo \"exit $?\" >&2; }} | head -n 1"
        ))
        .ok();
    assert_eq!(
        (&*piped.stdout, &*piped.stderr),
        ("many:1:line\n", "exit 0\n")
    );
}

#[test]
fn a_terminal_gets_headings_and_colour() {
    let world = World::new();
    let repo = shop(&world);
    let screen = repo.in_terminal(&["search", "-w", "refund"], "");
    assert_has(&screen, "\x1b[35msrc/pay/refund.rs\x1b[0m\r\n");
    assert_has(&screen, "\x1b[31mrefund\x1b[0m() {}");
}

#[test]
fn what_was_saved_a_moment_ago_is_found_unless_cached() {
    let world = World::new();
    let repo = shop(&world);
    repo.sync().ok();
    repo.write("src/new.rs", "fn just_saved() {}\n");
    repo.write("src/pay/refund.rs", "\nfn refund() {} // just_saved\n");
    assert_eq!(
        lines(&repo, "-l just_saved"),
        ["src/new.rs", "src/pay/refund.rs"]
    );
    assert_eq!(world.status()["projects"][0]["reason"], "2 files changed");
    assert_eq!(repo.search(&["--cached", "just_saved"]).exits(1).stderr, "");
    assert_eq!(
        lines(&repo, "--cached refund\\("),
        ["src/pay/refund.rs:2:fn refund() {} // just_saved"]
    );
    repo.hook();
    assert_snapshot!(repo.search(&["--cached", "refund"]), @"
    .hidden/notes:1:refund later
    src/pay/refund.rs:2:fn refund() {} // just_saved
    [stderr]
    ▲ the index of $HOME/shop in local is behind: a job is waiting; run `codeindex-sync sync --provider local`
    ");
    repo.commit("other", "");
    assert_snapshot!(repo.search(&["--cached", "refund"]), @"
    .hidden/notes:1:refund later
    src/pay/refund.rs:2:fn refund() {} // just_saved
    [stderr]
    ▲ the index of $HOME/shop in local is behind: HEAD has moved; run `codeindex-sync sync --provider local`
    ");
    repo.sync().ok();
    assert_eq!(repo.search(&["--cached", "just_saved"]).ok().stderr, "");
}

#[test]
fn a_search_waits_for_no_job() {
    let world = World::new();
    let repo = shop(&world);
    repo.sync().ok();
    std::fs::remove_dir_all(world.state().join("indexes")).unwrap();
    let locks = std::fs::read_dir(world.state().join("locks"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let job_lock = std::fs::File::open(
        locks
            .into_iter()
            .find(|path| path.to_string_lossy().contains(".local-"))
            .unwrap(),
    )
    .unwrap();
    job_lock.lock().unwrap();
    assert_eq!(
        lines(&repo, "-l refund"),
        [".hidden/notes", "src/pay/refund.rs"]
    );
}

#[test]
fn all_searches_every_indexed_project() {
    let world = World::new();
    assert_snapshot!(world.run(&["search", "--all", "alpha"]), @"
    [stderr]
    ✘ no project is indexed yet
      → run `codeindex-sync sync` in each repository
    [exit 2]
    ");
    let (one, two, gone) = (world.repo("one"), world.repo("two"), world.repo("gone"));
    world.repo("never-synced");
    [&one, &two, &gone]
        .iter()
        .for_each(|repo| drop(repo.sync().ok()));
    std::fs::remove_dir_all(&gone.dir).unwrap();
    assert_eq!(
        lines(&world.at("workspace"), "--all -l alpha"),
        ["one/a.txt", "two/a.txt"]
    );
    assert_eq!(
        lines(&one, "--all -l alpha"),
        ["a.txt".into(), format!("{}/a.txt", two.path())]
    );
}

#[test]
fn where_local_is_not_routed_a_search_starts_it_on_demand() {
    let world = World::new();
    let fake = world.serve(json!({"update": [[{"toolError": "down"}]]}), json!({}));
    let repo = world.repo("r");
    repo.search(&["alpha"]).ok();
    assert_eq!(fake.updated().len(), 0);
    repo.commit("b.txt", "beta\n");
    repo.sync().exits(1).says("1 added");
    repo.sync().exits(1).says("local is up to date");
    let states: Vec<_> = world.status()["projects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|index| index["state"].clone())
        .collect();
    assert_eq!(states, ["failed", "fresh"]);
}

#[test]
fn ranked_hits_are_shown_as_text_and_say_when_they_are_behind() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    let run = repo.search(&["--provider", "unruly", "not (a regex"]).ok();
    assert_eq!(
        (&*run.stdout, &*run.stderr),
        ("a.txt:1:ranked not (a regex\n", "")
    );
    repo.write("b.txt", "");
    let run = repo
        .search(&["--provider", "unruly", "--json", "x"])
        .ok()
        .complains("is behind: 1 file changed");
    assert_has(&run.stdout, r#""score":0.5"#);
}

#[test]
fn a_plugins_candidates_reach_only_what_git_shows() {
    let world = World::new();
    let repo = world.repo("r");
    world.write("workspace/outside/key", "alpha secret\n");
    repo.write(".env", "alpha secret\n");
    repo.write(".git/secret", "alpha secret\n");
    repo.write("d/key", "public\n");
    repo.commit(".gitignore", ".env\n");
    let absolute = world.home.join("workspace/outside/key");
    world.add_unruly(
        json!({"path": format!("a.txt,.env,.git/secret,../outside/key,link,d/key,{}", absolute.display())}),
    );
    repo.sync().ok();
    repo.shell("rm -r d; ln -s ../outside d; ln -s ../outside/key link")
        .ok();
    for mode in ["-n", "--cached"] {
        assert_eq!(
            lines(&repo, &format!("--provider unruly {mode} alpha")),
            ["a.txt:1:alpha"]
        );
    }
}

#[test]
#[ignore = "needs peers"]
fn it_prints_what_ripgrep_prints() {
    let world = World::new();
    let repo = world.empty_repo("copy");
    repo.shell(&format!(
        "cd '{}' && cp -R host wit plugins/prebuilt Cargo.lock \"$OLDPWD\"",
        source("").display()
    ))
    .ok();
    repo.write(
        "odd/utf16.txt",
        Vec::from_iter(
            "\u{feff}Straße ΣΊΣΥΦΟΣ\r\nfn main\r\n"
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        ),
    );
    repo.write(
        "odd/marked.txt",
        "\u{feff}use ſtd::\u{212a}ind;\r\nno line break at the end",
    );
    repo.write("odd/latin1.txt", b"caf\xe9 fn main\n");
    repo.write(
        "odd/late-nul.txt",
        format!("fn main\n{}\0fn main\n", "filler\n".repeat(20_000)),
    );
    repo.commit("odd/日本語.txt", "検索 index 🙂\n");
    let patterns: [&[&str]; 24] = [
        &["fn main"],
        &["-i", "STD::KIND"],
        &["-i", "σίσυφος"],
        &["-S", "Result<"],
        &["-F", "?;"],
        &["-w", "run"],
        &["-c", ""],
        &["-l", "."],
        &["-c", "^$"],
        &["^use"],
        &["end$"],
        &["検索"],
        &["\\p{Emoji_Presentation}"],
        &["(?-u)caf\\xe9"],
        &["-C2", "const [A-Z_]+: u(32|64)"],
        &["-m2", "-A3", "impl\\b.*\\bfor"],
        &["-B1", "(Ok|Err)\\((\\w+)?\\)"],
        &["colou?r"],
        &["(ab){2,}|se{2}n"],
        &["x*lock+ed"],
        &["[0-9a-f]{64}"],
        &["-g", "*.wit", "-c", "func"],
        &["-g", "!sandbox/", "-l", "wasm"],
        &[
            "-e",
            "tokio",
            "-e",
            "rayon",
            "host/checkout",
            "host/sandbox",
        ],
    ];
    for args in patterns {
        let flags = [
            "--hidden",
            "--sort=path",
            "--line-number",
            "--with-filename",
            "--glob=!.git",
        ];
        let theirs = Run::of(
            repo.command(tool("peers").join("rg"))
                .args(args)
                .args(flags),
        )
        .ok();
        for mode in ["-n", "--cached"] {
            let sorted = |text: &str| {
                std::collections::BinaryHeap::from_iter(text.lines().map(str::to_owned))
                    .into_sorted_vec()
            };
            assert_eq!(
                sorted(&repo.search(&[&[mode], args].concat()).ok().stdout),
                sorted(&theirs.stdout),
                "{mode} {args:?}"
            );
        }
    }
}
