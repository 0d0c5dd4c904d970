//! Seeded random histories. `SOAK=50 cargo test histories` runs fifty times as many.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::*;

/// What the index answers as it stands. A search that rebuilt it, or did without it, would hide a fault.
#[track_caller]
fn from_index(world: &World, repo: &Repo, args: &[&str]) -> String {
    let log = world.log();
    let run = repo.search(&[&["--cached"], args].concat());
    assert_eq!(
        (run.code, &*run.stderr),
        (Some(run.stdout.is_empty().into()), ""),
        "{args:?}"
    );
    assert_eq!(world.log(), log);
    run.stdout
}

#[test]
fn after_any_history_an_incremental_index_answers_as_a_new_one() {
    for seed in seeds(2) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.repo("r");
        repo.sync().ok();
        for step in 0..25 {
            let scripts: Vec<_> = (0..random.usize(1..4))
                .map(|_| git_work(&mut random))
                .collect();
            scripts.iter().for_each(|script| drop(repo.shell(script)));
            // A job that starts over would be right, and prove nothing about updates.
            repo.sync().ok().omits("starting over").omits("damaged");
            let word = word(&mut random);
            assert_eq!(
                from_index(&world, &repo, &[&word]),
                repo.grep(&word),
                "seed {seed}, step {step}: {scripts:?}"
            );
        }
        repo.run(&["verify", "."]).ok();
        let incremental = from_index(&world, &repo, &["word"]);
        repo.run(&["sync", "--full"]).ok();
        assert_eq!(
            from_index(&world, &repo, &["word"]),
            incremental,
            "seed {seed}"
        );
    }
}

/// The planner has many more patterns in `tests/built-in`. These are for the index that it is run against.
#[test]
fn the_index_never_rules_out_a_file_that_matches() {
    for seed in seeds(1) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.empty_repo("r");
        let texts = short_texts(&mut random, 600);
        texts
            .iter()
            .enumerate()
            .for_each(|(name, text)| repo.write(name.to_string(), text));
        repo.sync().ok();
        for _ in 0..30 {
            let pattern = regex(&mut random, 2);
            let regex = regex::Regex::new(&pattern).unwrap();
            let expected: BTreeSet<_> = (0..texts.len())
                .filter(|&at| texts[at].lines().any(|line| regex.is_match(line)))
                .collect();
            let found = from_index(&world, &repo, &["-l", &pattern])
                .lines()
                .map(|name| name.parse().unwrap())
                .collect();
            assert_eq!(expected, found, "seed {seed}: {pattern}");
        }
    }
}
