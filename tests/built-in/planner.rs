//! Which files the trigram planner rules out.

use std::collections::HashSet;

use crate::plan::{self, Plan};
use crate::random::{regex, seeds, short_texts};
use crate::trigram::Extractor;

fn trigrams(extractor: &mut Extractor, text: &str) -> HashSet<u32> {
    extractor.distinct(text.as_bytes()).collect()
}

fn allows(plan: &Plan, trigrams: &HashSet<u32>) -> bool {
    match plan {
        Plan::Joint(term) | Plan::Trigram(term) => trigrams.contains(term),
        Plan::All(parts) => parts.iter().all(|part| allows(part, trigrams)),
        Plan::Any(parts) => parts.iter().any(|part| allows(part, trigrams)),
    }
}

#[test]
fn a_file_is_a_candidate_only_if_it_has_the_trigrams_that_a_match_needs() {
    let cases: [(&str, &[&str], &[&str]); 12] = [
        (
            "needle",
            &["a needle", "NEEDLE", "need edle"],
            &["needl", "nee\ndle"],
        ),
        ("cat|dog", &["cat", "dog"], &["cot"]),
        ("gr[ae]y", &["gray", "grey"], &["groy"]),
        ("colou?r", &["color", "colour"], &["colo"]),
        ("foo.*bar", &["bar foo"], &["foo", "bar"]),
        (r"\bab+cd\b", &["abbbcd"], &["abd"]),
        ("(?i)ask", &["a\u{17f}\u{212a}"], &["ash"]),
        ("(ab){2}", &["abab"], &["ab ab"]),
        (
            "get_name",
            &["get_name", "x.GET_NAMES"],
            &["get_x t_na name"],
        ),
        (
            "(get|set)_name",
            &["get_name", "set_name"],
            &["set_x get_x t_na name"],
        ),
        (
            "(?i)ask_name",
            &["a\u{17f}\u{212a}_name"],
            &["ask_x k_na name"],
        ),
        ("et_na", &["et_na", "et_x t_na"], &["et_x"]),
    ];
    let mut extractor = Extractor::new();
    for (regex, candidates, ruled_out) in cases {
        for text in candidates.iter().chain(ruled_out) {
            let is_candidate = allows(&plan::for_regex(regex), &trigrams(&mut extractor, text));
            assert_eq!(
                is_candidate,
                candidates.contains(text),
                "{regex} in {text:?}"
            );
        }
    }
}

#[test]
fn a_pattern_that_is_short_vague_or_invalid_rules_nothing_out() {
    for regex in ["", "ab", r"\w{5}", "needle|x", "(needle)*", "needle("] {
        assert!(allows(&plan::for_regex(regex), &HashSet::new()), "{regex}");
    }
}

#[test]
fn the_end_of_a_pattern_too_long_to_plan_rules_nothing_out() {
    let (start, mut extractor) = ("abcdefg".repeat(1000), Extractor::new());
    let plan = plan::for_regex(&format!("{start}xyz"));
    assert_eq!(
        [&start, "xyz"].map(|text| allows(&plan, &trigrams(&mut extractor, text))),
        [true, false]
    );
}

#[test]
fn a_name_is_never_ruled_out_by_a_part_of_it_in_another_case() {
    let (mut extractor, mut joints) = (Extractor::new(), 0);
    for seed in seeds(300) {
        let mut random = fastrand::Rng::with_seed(seed);
        let letters = [
            'a', 'B', 'k', '\u{212a}', '\u{17f}', '\u{e9}', '7', '_', '_',
        ];
        let name = Vec::from_iter((0..20).map(|_| letters[random.usize(..letters.len())]));
        let text = String::from_iter(&name);
        let part = String::from_iter(&name[random.usize(..6)..random.usize(14..=20)]);
        joints += crate::joint::terms(part.as_bytes()).count();
        for pattern in [
            part.clone(),
            format!("(?i){}", part.to_uppercase()),
            part.replace('a', "[a-c]"),
        ] {
            assert!(
                allows(&plan::for_regex(&pattern), &trigrams(&mut extractor, &text)),
                "{pattern} in {text}"
            );
        }
    }
    assert!(joints > 300, "only {joints} joints were tested");
}

#[test]
fn a_file_that_matches_is_never_ruled_out() {
    let (mut extractor, mut ruled_out) = (Extractor::new(), 0);
    for seed in seeds(2) {
        let mut random = fastrand::Rng::with_seed(seed);
        let texts = short_texts(&mut random, 300);
        let indexed = Vec::from_iter(
            texts
                .iter()
                .map(|text| (text, trigrams(&mut extractor, text))),
        );
        for _ in 0..150 {
            let pattern = regex(&mut random, 2);
            let (plan, regex) = (
                plan::for_regex(&pattern),
                regex::Regex::new(&pattern).unwrap(),
            );
            for (text, _) in indexed
                .iter()
                .filter(|(_, trigrams)| !allows(&plan, trigrams))
            {
                assert!(
                    !text.lines().any(|line| regex.is_match(line)),
                    "seed {seed}: {pattern} matches {text:?}"
                );
                ruled_out += 1;
            }
        }
    }
    assert!(
        ruled_out > 10_000,
        "only {ruled_out} files were ruled out, so little was tested"
    );
}
