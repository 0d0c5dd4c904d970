//! Seeded random histories. `SOAK=50 cargo test histories` runs fifty times as many.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::*;

#[test]
fn after_any_history_an_incremental_index_answers_as_a_new_one() {
    for seed in seeds(2) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.repo("r");
        for step in 0..25 {
            let scripts: Vec<_> = (0..random.usize(1..4)).map(|_| git_work(&mut random)).collect();
            scripts.iter().for_each(|script| drop(repo.shell(script)));
            repo.sync().ok();
            let word = word(&mut random);
            let found = repo.search(&["--cached", &word]).stdout;
            assert_eq!(found, repo.grep(&word), "seed {seed}, step {step}: {scripts:?}");
        }
        repo.run(&["verify", "."]).ok();
        let incremental = repo.search(&["--cached", "word"]).stdout;
        repo.run(&["sync", "--full"]).ok();
        assert_eq!(repo.search(&["--cached", "word"]).stdout, incremental, "seed {seed}");
    }
}

/// Over so few letters that most patterns match some files and miss others.
fn regex(random: &mut Rng, depth: u32) -> String {
    let atoms =
        ["a", "b", "ab", "abk", "Ks", "é", "sa", "[ab]", "[a-s]", "[^a]", ".", "\\b", "^", "$", "(?i:ks)", "(?i:É)"];
    let parts = (0..random.usize(1..5)).map(|_| match random.u8(..if depth == 0 { 1 } else { 4 }) {
        0 | 1 => atoms[random.usize(..atoms.len())].into(),
        2 => format!("({}|{})", regex(random, depth - 1), regex(random, 0)),
        _ => format!(
            "({}){}",
            regex(random, depth - 1),
            ["?", "*", "+", "{2}", "{2,}", "{1,2}", "{4}"][random.usize(..7)]
        ),
    });
    parts.collect()
}

#[test]
fn the_index_never_rules_out_a_file_that_matches() {
    for seed in seeds(1) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.empty_repo("r");
        let pieces = ["a", "b", "ab", "k", "K", "s", "é", "É", "ſ", "\u{212a}", " ", "\n"];
        let texts: Vec<String> =
            (0..600).map(|_| (0..random.usize(..10)).map(|_| pieces[random.usize(..12)]).collect()).collect();
        texts.iter().enumerate().for_each(|(name, text)| repo.write(name.to_string(), text));
        for _ in 0..120 {
            let pattern = regex(&mut random, 2);
            let regex = regex::Regex::new(&pattern).unwrap();
            let expected: BTreeSet<_> =
                (0..texts.len()).filter(|&at| texts[at].lines().any(|line| regex.is_match(line))).collect();
            let found =
                repo.search(&["--cached", "-l", &pattern]).stdout.lines().map(|name| name.parse().unwrap()).collect();
            assert_eq!(expected, found, "seed {seed}: {pattern}");
        }
    }
}
