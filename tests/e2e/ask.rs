//! `ask`, and the life of the index behind it.

use crate::support::*;

const JOBS: &str = "import time\n\n\ndef schedule_retry(job):\n    # Wait longer after each failure.\n    job.delay *= 2\n";

fn first_paths(repo: &Repo, args: &[&str]) -> Vec<String> {
    let hits = repo.run(&[&["ask", "--json"], args].concat()).hits();
    hits.iter()
        .map(|hit| hit["path"].as_str().unwrap().into())
        .collect()
}

#[test]
fn with_no_config_it_answers_before_and_after_an_edit() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit("src/jobs.py", JOBS);
    repo.sync().ok().omits("ranked");
    let asked = repo
        .run(&["ask", "Where are retries scheduled after failures?"])
        .ok();
    let excerpt = "  4: def schedule_retry(job):\n  5: # Wait longer after each failure.\n";
    assert_eq!(
        (asked.stdout, asked.stderr),
        (
            format!("src/jobs.py:1:[lines 1-6, around schedule_retry]\n{excerpt}"),
            "".into()
        )
    );
    assert_eq!(world.states(), ["local fresh", "ranked fresh"]);

    repo.write("src/jobs.py", JOBS.replace("schedule_retry", "back_off"));
    repo.run(&["ask", "retries"]).exits(1);
    let hit = repo
        .run(&["ask", "--json", "waiting"])
        .ok()
        .hits()
        .remove(0);
    let excerpt = json!([{"line": 5, "text": "# Wait longer after each failure."}]);
    let expected = json!({"path": "src/jobs.py", "line": 1, "endLine": 6, "container": "back_off", "excerpt": excerpt});
    assert_eq!(merged(hit.clone(), expected), hit);
}

#[test]
fn a_hit_is_the_passage_with_the_words_however_its_file_was_saved() {
    let world = World::new();
    let repo = world.repo("r");
    let filler = String::from_iter(
        (0..100).map(|number| format!("def step{number}():\n    return {number}\n\n")),
    );
    let text = format!("{filler}def größe():\n    return \"Zürich\"\n\n{filler}");
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let answer = |bytes: Vec<u8>| {
        repo.write("a.py", bytes);
        repo.run(&["ask", "zurich"]).ok().stdout
    };
    let plain = answer(text.clone().into());
    assert_eq!(
        plain,
        "a.py:214:[lines 214-317, around größe]\n  302: return \"Zürich\"\n"
    );
    for bytes in [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        utf16,
    ] {
        assert_eq!(answer(bytes), plain);
    }
    for (filler, word) in [(" other ", "Zürich"), ("語", "再試行")] {
        repo.write("a.py", format!("{0}{word}{0}", filler.repeat(5000)));
        let shown = repo.run(&["ask", word]).ok().stdout;
        assert!(shown.len() < 250 && shown.contains(word), "{shown}");
    }
}

#[test]
fn each_rule_of_the_ranking_decides_between_files_that_are_otherwise_alike() {
    let world = World::new();
    let repo = world.repo("r");
    for (question, winner, its_text, loser, other_text) in [
        ("apple", "z.py", "apple", "tests/a.py", "apple apple"),
        (
            "tests of banana",
            "tests/z.py",
            "banana banana",
            "b.py",
            "banana",
        ),
        ("cherry", "y.py", "cherry", "c.md", "cherry cherry"),
        ("damson", "z/damson.py", "damson", "d.py", "damson"),
        (
            "elder",
            "elder/mod.rs",
            "nothing else",
            "tests/e.rs",
            "elder",
        ),
        ("fig", "fig/z.py", "fig", "f.py", "fig"),
        (
            "Grape",
            "x.py",
            "class Grape:\n    a, b, c, d = e, f, g, h",
            "g.py",
            "print(Grape, Grape, Grape, Grape)",
        ),
        ("honey melon", "w.py", "honeyMelon", "h.py", "melon honey"),
        (
            "where is the kiwi",
            "v.py",
            "kiwi kiwi",
            "k.py",
            "where is the kiwi",
        ),
    ] {
        repo.write(winner, its_text);
        repo.write(loser, other_text);
        assert_eq!(
            first_paths(&repo, &[question]),
            [winner, loser],
            "{question}"
        );
    }
    repo.write(
        "l.py",
        format!("lemon lemon {}\n\n", "-".repeat(1000)).repeat(2),
    );
    repo.write("m.py", "lemon");
    assert_eq!(first_paths(&repo, &["lemon"]), ["l.py", "m.py", "l.py"]);
}

#[test]
fn it_looks_in_the_current_folder_or_in_those_named_and_cuts_after_filtering() {
    let world = World::new();
    let repo = world.repo("r");
    ["a/x", "b/x", "b.c", "c/x"]
        .iter()
        .for_each(|path| repo.write(path, "needle"));
    assert_eq!(first_paths(&repo, &["needle", "-m", "2"]), ["a/x", "b.c"]);
    assert_eq!(
        first_paths(&repo, &["needle", "-m", "2", "c", "b"]),
        ["b/x", "c/x"]
    );
    assert_eq!(first_paths(&world.at("workspace/r/b"), &["needle"]), ["x"]);
    assert_eq!(
        first_paths(&world.at("workspace/r/b"), &["needle", "../b.c"]),
        ["../b.c"]
    );
    assert_has(
        &repo
            .call_tool("ask", json!({"question": "needle", "path": "./c/"}))
            .1,
        "c/x:1:",
    );

    repo.commit(".gitignore", "built\n");
    repo.write("built", "needle");
    for (args, complaint) in [
        (&["needle", "built"][..], "name one that is not ignored"),
        (&["where", "is", "it"], "put the whole question in quotes"),
        (&["?!"], "has no words"),
    ] {
        repo.run(&[&["ask"], args].concat())
            .exits(2)
            .complains(complaint);
    }
}

#[test]
fn what_is_not_covered_is_counted_and_named_when_it_matters() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("blob", "alpha\0");
    repo.write("utf32", b"\xff\xfe\0\0a\0\0\0");
    repo.write("latin", b"caf\xe9 alpha");
    repo.write("empty/alpha", "");
    assert_eq!(repo.run(&["ask", "alpha"]).ok().stderr, "");
    assert_snapshot!(repo.run(&["ask", "café"]), @"
    [stderr]
    ▲ results may be missing from latin (not saved as UTF-8)
    [exit 1]
    ");
    assert_snapshot!(repo.run(&["ask", "alpha", "blob", "utf32"]), @"
    [stderr]
    ▲ results may be missing from blob, utf32 (binary)
    [exit 1]
    ");
    world.configure(json!({"providers": [{"name": "mine", "plugin": "ranked", "alongside": true, "settings": {"maxFileBytes": 9}}]}));
    repo.run(&["ask", "alpha"])
        .ok()
        .complains("missing from latin (too large, at over 9 bytes");
    repo.run(&["list"])
        .ok()
        .says("mine: indexed, 2 files")
        .says("2 skipped: binary, 1 skipped: too large");
}

#[test]
fn no_text_and_no_question_fails() {
    let world = World::new();
    let repo = world.repo("r");
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "a", "B", "s", "_", "1", " ", "\n", "\r", "\t", "(", ")", "{", "<", ">", "=", ".", "def ",
        "pub", "struct ", "#define ", "é", "\u{301}", "İ", "ß", "語", "ﬁ", "½", "’", "\u{feff}",
        "\u{a0}", "😀", "ก", "्",
    ];
    let mut noise = |most| {
        String::from_iter((0..random.usize(1..most)).map(|_| pieces[random.usize(..pieces.len())]))
    };
    (0..300).for_each(|number| repo.write(format!("noise/{number}{}", noise(5)), noise(600)));
    repo.write("noise/\u{a0}a", "\u{a0}\n\x0b");
    repo.write("word", "aB".repeat(500_000));
    repo.write("lines", "a\n\n".repeat(500_000));
    for _ in 0..10 {
        repo.run(&["ask", "-m", "2000", &format!("a {}", noise(30))])
            .ok();
    }
}

#[test]
fn a_users_own_ranked_keeps_its_name() {
    let world = World::new();
    let (repo, own) = (
        world.repo("r"),
        source("tests/guests/frozen/local-1.0.0.wasm"),
    );
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "ranked",
            own.to_str().unwrap(),
        ])
        .ok();
    assert_eq!(
        repo.search(&["--provider", "ranked", "alpha"]).ok().stdout,
        "a.txt:1:alpha\n"
    );
    assert_has(
        &repo.call_tool("ask", json!({"question": "alpha"})).1,
        "a.txt:1:[line 1]",
    );
    assert_eq!(world.states(), ["built-in-ranked fresh", "ranked fresh"]);
}

#[test]
fn a_worktree_shares_its_siblings_index_and_a_damaged_one_is_rebuilt() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit("jobs.py", JOBS);
    repo.run(&["ask", "retry"]).ok();
    let linked = repo.worktree("linked");
    linked.write("a.txt", "retry");
    assert_eq!(
        [&linked, &repo].map(|at| first_paths(at, &["retry"]).len()),
        [2, 1]
    );
    assert_has(&world.log(), "starting from the index of");
    assert_has(&world.log(), "0 added, 1 modified, 0 deleted");

    let alter = "for file in indexes/*/data/*.segment; do printf XXXX | dd of=$file bs=1 seek=9 conv=notrunc; done";
    world.at(world.state()).shell(alter).ok();
    assert_eq!(first_paths(&repo, &["retry"]), ["jobs.py"]);
}

#[test]
fn after_a_seeded_history_it_ranks_as_a_new_index_does() {
    const WORDS: [&str; 8] = [
        "retry",
        "Timer",
        "retry_timer",
        "queue",
        "def queue():\n",
        "class Timer:\n",
        "\n\n",
        "a",
    ];
    let answers = |repo: &Repo| {
        let questions = ["Timer", "retry timer queue", "test the queue"];
        questions.map(|question| {
            repo.run(&["ask", "--json", "-m", "500", question])
                .ok()
                .stdout
        })
    };
    for seed in seeds(2) {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        let repo = world.repo("r");
        // This outweighs the other files, so their old versions stay in its segment, marked as deleted.
        repo.write(
            "heavy",
            String::from_iter((0..20_000).map(|number| format!("{number} "))),
        );
        let write_one = |random: &mut fastrand::Rng| {
            let text = Vec::from_iter((0..random.usize(..600)).map(|_| WORDS[random.usize(..8)]))
                .join(" ");
            let folder = ["", "timer/", "tests/"][random.usize(..3)];
            repo.write(
                format!("{folder}{}.py", ["queue", "retry", "b"][random.usize(..3)]),
                text,
            );
        };
        (0..8).for_each(|_| write_one(&mut random));
        repo.commit("twin.py", "Timer queue");
        for step in 1..=24 {
            write_one(&mut random);
            let work = [
                "git add -A; git commit -qm step",
                "git stash -uq",
                "rm -rf timer",
                "mv tests timer",
                "cp twin.py a.py",
                ":",
                ":",
            ];
            repo.shell(work[random.usize(..work.len())]);
            repo.run(&["ask", "retry"]);
            if step % 8 == 0 {
                repo.shell(&format!("cp -R . ../new-{step}")).ok();
                assert_eq!(
                    answers(&repo),
                    answers(&world.at(format!("workspace/new-{step}"))),
                    "seed {seed}, step {step}"
                );
            }
        }
        assert_lacks(&world.log(), "damaged");
    }
}
