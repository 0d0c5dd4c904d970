//! Works out which terms every match of a regex must contain.
//!
//! A *symbol* is a byte, folded so that case is ignored. A term is a *trigram* (three symbols) or a
//! *joint* (an underscore, or a capital after a small letter, with three symbols on each side, as in
//! `get_nam` and `getName`).
//!
//! The planner reads the pattern from left to right. It keeps the possible *suffixes* of the text
//! matched so far, and appends each next character to them to find the terms that may end at that
//! character.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::terms::{self, JOINT_LENGTH, JOINT_MIDDLE};

/// The largest character class that is expanded. A larger one narrows too little to be worth its
/// lookups.
const MAX_CLASS_SIZE: usize = 12;
/// How many repetitions of `x{n}` are planned one by one. Three are enough for any trigram.
const MAX_UNROLLED_REPETITIONS: u32 = 3;
/// Bounds the work of planning, and so the lookups after it. Once it is spent, the rest of the
/// pattern requires no term.
const BUDGET: usize = 2000;

/// A length to cut suffixes to, and the most distinct suffixes that are kept at that length.
struct SuffixLimit {
    length: usize,
    max_count: usize,
}

/// The lengths that `suffixes_of` tries in turn. Only the longest suffixes can form joints. If
/// there are too many, cutting them shorter merges some: `gray` and `spray` both end in `ay`.
const SUFFIX_LIMITS: [SuffixLimit; 3] = [
    SuffixLimit {
        length: JOINT_LENGTH - 1,
        max_count: 8,
    },
    SuffixLimit {
        length: 2,
        max_count: 32,
    },
    SuffixLimit {
        length: 1,
        max_count: 32,
    },
];

/// A condition on a file's terms.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Plan {
    /// A joint, or a hump (see `terms`). This variant comes first so that a set of parts lists its joints
    /// first. They rule out the most files.
    Joint(u32),
    Trigram(u32),
    /// The files that meet every part. With no parts, that is every file.
    All(BTreeSet<Plan>),
    /// The files that meet at least one part. With no parts, that is no file.
    Any(BTreeSet<Plan>),
}

const EVERY_FILE: Plan = Plan::All(BTreeSet::new());

impl Plan {
    /// Returns the plan that requires every part. Nested `All`s are flattened, so that a search can
    /// choose the order of all their terms.
    fn all(parts: Vec<Plan>) -> Plan {
        let mut flattened = BTreeSet::new();
        for part in parts {
            if let Plan::All(inner_parts) = part {
                flattened.extend(inner_parts);
            } else {
                flattened.insert(part);
            }
        }
        Plan::All(flattened)
    }

    /// Returns the simplest plan that requires at least one of the `parts`.
    fn any(parts: Vec<Plan>) -> Plan {
        let mut parts: BTreeSet<Plan> = parts.into_iter().collect();
        if parts.contains(&EVERY_FILE) {
            return EVERY_FILE;
        }
        if parts.len() == 1
            && let Some(only_part) = parts.pop_first()
        {
            return only_part;
        }
        Plan::Any(parts)
    }
}

/// Returns the plan for a regex. An invalid regex rules out no file, and is left for the host to
/// report.
pub fn for_regex(regex: &str) -> Plan {
    // `utf8(false)` accepts a pattern that matches bytes which are not UTF-8, such as `(?-u:\xff)`.
    let mut parser = regex_syntax::ParserBuilder::new().utf8(false).build();
    let Ok(hir) = parser.parse(regex) else {
        return EVERY_FILE;
    };
    let mut planner = Planner {
        suffixes: unknown_suffixes(),
        budget: BUDGET,
    };
    planner.plan(&hir)
}

/// A byte that is neither a letter nor an underscore, and so makes no joint.
const UNKNOWN_BYTE: u8 = 0xff;

/// One byte of a match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MatchedByte {
    symbol: u8,
    /// The byte itself if it is ASCII and the pattern fixes its case, and otherwise `UNKNOWN_BYTE`.
    exact: u8,
}

/// The ways in which the text matched so far can end: its last few bytes, as far as they are known.
type Suffixes = BTreeSet<Vec<MatchedByte>>;

/// Returns the set that has only the empty suffix, which says nothing about the text.
fn unknown_suffixes() -> Suffixes {
    Suffixes::from([Vec::new()])
}

struct Planner {
    suffixes: Suffixes,
    budget: usize,
}

impl Planner {
    /// Returns the plan for `hir`, which follows the text matched so far, and updates `suffixes`.
    fn plan(&mut self, hir: &Hir) -> Plan {
        if !self.try_spend(1) {
            return self.plan_unknown_text();
        }
        match hir.kind() {
            // These match no text, so they require no term and leave `suffixes` as they are.
            HirKind::Empty | HirKind::Look(_) => EVERY_FILE,
            HirKind::Literal(literal) => {
                let mut parts = Vec::new();
                for &byte in &literal.0 {
                    let only_member = vec![byte];
                    parts.push(self.plan_character(vec![only_member]));
                }
                Plan::all(parts)
            }
            HirKind::Class(class) => match class_members(class) {
                Some(members) => self.plan_character(members),
                None => self.plan_unknown_text(),
            },
            HirKind::Capture(capture) => self.plan(&capture.sub),
            HirKind::Concat(items) => {
                let mut parts = Vec::new();
                for item in items {
                    parts.push(self.plan(item));
                }
                Plan::all(parts)
            }
            HirKind::Alternation(branches) => self.plan_alternation(branches),
            HirKind::Repetition(repetition) => self.plan_repetition(repetition),
        }
    }

    /// Subtracts `cost` from the budget, and returns whether any of the budget is left.
    fn try_spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0
    }

    /// Plans a part of the pattern that may match anything. Such a part requires no term, and makes
    /// `suffixes` unknown.
    fn plan_unknown_text(&mut self) -> Plan {
        self.suffixes = unknown_suffixes();
        EVERY_FILE
    }

    /// Plans one character of a class such as `[ae]`, and updates `suffixes`. Each of the class's
    /// `members` is given as bytes. A literal byte counts as a class with one member.
    fn plan_character(&mut self, members: Vec<Vec<u8>>) -> Plan {
        let folded_members = fold_members(&members);
        if !self.try_spend(self.suffixes.len() * folded_members.len()) {
            return self.plan_unknown_text();
        }

        let mut extended_suffixes = Vec::new();
        let mut plans = Vec::new();
        for suffix in &self.suffixes {
            for member in &folded_members {
                let mut text = suffix.clone();
                let mut required_terms = Vec::new();
                for &byte in member {
                    text.push(byte);
                    required_terms.extend(terms_at_end(&text));
                }
                extended_suffixes.push(text);
                plans.push(Plan::all(required_terms));
            }
        }
        self.suffixes = suffixes_of(&extended_suffixes);
        Plan::any(plans)
    }

    fn plan_alternation(&mut self, branches: &[Hir]) -> Plan {
        let suffixes_before = self.suffixes.clone();
        let mut suffixes_after = Vec::new();
        let mut plans = Vec::new();
        for branch in branches {
            self.suffixes = suffixes_before.clone();
            plans.push(self.plan(branch));
            suffixes_after.extend(std::mem::take(&mut self.suffixes));
        }
        self.suffixes = suffixes_of(&suffixes_after);
        Plan::any(plans)
    }

    fn plan_repetition(&mut self, repetition: &Repetition) -> Plan {
        let repeated: &Hir = &repetition.sub;
        if repetition.min == 0 {
            if repetition.max == Some(1) {
                // `x?` is the same as `(|x)`.
                return self.plan_alternation(&[Hir::empty(), repeated.clone()]);
            }
            // `x*` and `x{0,n}` may match nothing, so they require no term.
            return self.plan_unknown_text();
        }

        let unrolled_count = repetition.min.min(MAX_UNROLLED_REPETITIONS);
        let mut parts = Vec::new();
        for _ in 0..unrolled_count {
            parts.push(self.plan(repeated));
        }
        if repetition.max != Some(unrolled_count) {
            // More repetitions may follow, so only the last one is known to end the text. Plan that
            // one afresh: `ab+cd` then requires `bcd`, but not `abc`.
            self.suffixes = unknown_suffixes();
            parts.push(self.plan(repeated));
        }
        Plan::all(parts)
    }
}

/// Folds the bytes of a class's members to symbols, which merges members such as `a` and `A`.
fn fold_members(members: &[Vec<u8>]) -> BTreeSet<Vec<MatchedByte>> {
    let mut folded_members = BTreeSet::new();
    for member in members {
        let has_both_cases = member.iter().any(u8::is_ascii_alphabetic)
            && members.contains(&member.to_ascii_lowercase())
            && members.contains(&member.to_ascii_uppercase());
        let mut folded = Vec::new();
        for &byte in member {
            let is_exact = byte.is_ascii() && !has_both_cases;
            folded.push(MatchedByte {
                symbol: terms::symbol(byte),
                exact: if is_exact { byte } else { UNKNOWN_BYTE },
            });
        }
        folded_members.insert(folded);
    }
    folded_members
}

/// Returns the longest suffixes of `texts` that `SUFFIX_LIMITS` allows, or `unknown_suffixes()` if
/// there are too many at every length.
fn suffixes_of(texts: &[Vec<MatchedByte>]) -> Suffixes {
    for limit in SUFFIX_LIMITS {
        let mut suffixes = Suffixes::new();
        for text in texts {
            let start = text.len().saturating_sub(limit.length);
            suffixes.insert(text[start..].to_vec());
        }
        if suffixes.len() <= limit.max_count {
            return suffixes;
        }
    }
    unknown_suffixes()
}

/// Returns the indexed terms that end with the last of these bytes, if there are any.
fn terms_at_end(bytes: &[MatchedByte]) -> Vec<Plan> {
    let mut plans = Vec::new();
    if let Some(last_three) = bytes.last_chunk::<3>() {
        let mut trigram = 0;
        for byte in last_three {
            trigram = terms::next_trigram(trigram, byte.symbol);
        }
        if terms::is_indexed(trigram) {
            plans.push(Plan::Trigram(trigram));
        }
    }
    if let Some([previous, last]) = bytes.last_chunk()
        && let Some(hump) = terms::hump(previous.exact, last.exact)
    {
        plans.push(Plan::Joint(hump));
    }
    if let Some(last) = bytes.last_chunk::<JOINT_LENGTH>()
        && terms::is_joint_middle(last[JOINT_MIDDLE - 1].exact, last[JOINT_MIDDLE].exact)
    {
        let symbols = last.map(|byte| byte.symbol);
        let middle = last[JOINT_MIDDLE].exact;
        let next = last[JOINT_MIDDLE + 1];
        // If the pattern leaves the case of `next` open, either joint will do.
        let mut possible_bytes = [next.exact; 2];
        if next.exact == UNKNOWN_BYTE {
            possible_bytes = [
                next.symbol.to_ascii_lowercase(),
                next.symbol.to_ascii_uppercase(),
            ];
        }
        let mut alternatives = Vec::new();
        for byte in possible_bytes {
            let is_capitalised = terms::is_capitalised(middle, byte);
            alternatives.push(Plan::Joint(terms::joint(symbols, is_capitalised)));
        }
        plans.push(Plan::any(alternatives));
    }
    plans
}

/// Returns the bytes of each character in `class`, or None if it has more than `MAX_CLASS_SIZE`.
fn class_members(class: &Class) -> Option<Vec<Vec<u8>>> {
    // One more than the limit is enough to show that a class is too large.
    let members: Vec<Vec<u8>> = match class {
        Class::Unicode(class) => class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .take(MAX_CLASS_SIZE + 1)
            .map(|character| character.to_string().into_bytes())
            .collect(),
        Class::Bytes(class) => class
            .iter()
            .flat_map(|range| range.start()..=range.end())
            .take(MAX_CLASS_SIZE + 1)
            .map(|byte| vec![byte])
            .collect(),
    };
    if members.len() > MAX_CLASS_SIZE {
        return None;
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use fastrand::Rng;

    use super::*;
    use crate::terms::TermExtractor;

    /// Returns `count` seeds, times the variable SOAK if that is set.
    fn seeds(count: u64) -> std::ops::Range<u64> {
        let soak: u64 = std::env::var("SOAK").map_or(1, |times| times.parse().unwrap());
        0..count * soak
    }

    fn terms_of(text: &str) -> HashSet<u32> {
        let mut extractor = TermExtractor::new();
        let terms = extractor.distinct_terms(text.as_bytes());
        terms.iter().copied().collect()
    }

    fn is_met(plan: &Plan, terms: &HashSet<u32>) -> bool {
        match plan {
            Plan::Joint(term) | Plan::Trigram(term) => terms.contains(term),
            Plan::All(parts) => parts.iter().all(|part| is_met(part, terms)),
            Plan::Any(parts) => parts.iter().any(|part| is_met(part, terms)),
        }
    }

    #[track_caller]
    fn check(regex: &str, candidates: &[&str], ruled_out: &[&str]) {
        let plan = for_regex(regex);
        for text in candidates {
            assert!(is_met(&plan, &terms_of(text)), "{regex} rules out {text:?}");
        }
        for text in ruled_out {
            assert!(!is_met(&plan, &terms_of(text)), "{regex} allows {text:?}");
        }
    }

    #[test]
    fn a_file_is_a_candidate_only_if_it_has_the_trigrams_that_a_match_needs() {
        check(
            "needle",
            &["a needle", "NEEDLE", "need edle"],
            &["needl", "nee\ndle"],
        );
        check("cat|dog", &["cat", "dog"], &["cot"]);
        check("gr[ae]y", &["gray", "grey"], &["groy"]);
        check("colou?r", &["color", "colour"], &["colo"]);
        check("foo.*bar", &["bar foo"], &["foo", "bar"]);
        check(r"\bab+cd\b", &["abbbcd"], &["abd"]);
        check("(?i)ask", &["a\u{17f}\u{212a}"], &["ash"]);
        check("(ab){2}", &["abab"], &["ab ab"]);
    }

    #[test]
    fn a_file_is_a_candidate_only_if_it_has_the_joints_that_a_match_needs() {
        check(
            "get_name",
            &["get_name", "x.get_names"],
            &["get_x t_na name"],
        );
        check(
            "(get|set)_name",
            &["get_name", "set_name"],
            &["set_x get_x t_na name"],
        );
        check(
            "(?i)ask_name",
            &["a\u{17f}\u{212a}_name"],
            &["ask_x k_na name"],
        );
        check("et_na", &["et_na", "et_x t_na"], &["et_x"]);
    }

    #[test]
    fn a_capital_makes_a_joint_only_where_the_pattern_fixes_its_case() {
        let scattered = "getN tName";
        check("getName", &["x.getNames"], &[scattered]);
        check("TxOn", &["TxOn"], &["TXON"]);
        check("get_name", &["get_name"], &["GET_NAME"]);
        check("(?i)get_name", &["get_name", "GET_NAME", "get_Name"], &[]);
        check("[gs]etName", &["getName", "setName"], &[scattered]);
        check("(?i)getName", &["getname", "GETNAME", "getName"], &[]);
        check("get[nN]ame", &["getname", "getName"], &[]);
        check("ge[tT]Name", &["geTName", "getName"], &[]);
        check("get(N|n)ame", &["getname", "getName"], &[]);
    }

    #[test]
    fn a_pattern_that_is_short_vague_or_invalid_rules_nothing_out() {
        for regex in ["", "ab", r"\w{5}", "needle|x", "(needle)*", "needle("] {
            check(regex, &[""], &[]);
        }
    }

    #[test]
    fn the_end_of_a_pattern_too_long_to_plan_rules_nothing_out() {
        let start = "abcdefg".repeat(1000);
        check(&format!("{start}xyz"), &[&start], &["xyz"]);
    }

    #[test]
    fn a_name_is_never_ruled_out_by_a_part_of_it_in_another_case() {
        let letters = [
            'a', 'B', 'k', '\u{212a}', '\u{17f}', '\u{e9}', '7', '_', '_',
        ];
        let mut joint_count = 0;
        for seed in seeds(300) {
            let mut random = Rng::with_seed(seed);
            let name: Vec<char> = (0..40).map(|_| random.choice(letters).unwrap()).collect();
            let text: String = name.iter().collect();
            let part: String = name[random.usize(..18)..random.usize(22..=40)]
                .iter()
                .collect();
            terms::for_each_joint(part.as_bytes(), |_| joint_count += 1);

            check(&part, &[&text], &[]);
            check(&format!("(?i){}", part.to_uppercase()), &[&text], &[]);
            check(&part.replace('a', "[a-c]"), &[&text], &[]);
        }
        assert!(joint_count > 300, "only {joint_count} joints were tested");
    }

    /// Returns a regex over so few letters that it is likely to match some random texts and miss others.
    fn random_regex(random: &mut Rng, depth: u32) -> String {
        const ATOMS: &str = r"a b ab abk Ks é sa [ab] [a-s] [^a] . \b ^ $ (?i:ks) (?i:É)";
        const REPETITIONS: [&str; 7] = ["?", "*", "+", "{2}", "{2,}", "{1,2}", "{4}"];
        let atoms: Vec<&str> = ATOMS.split(' ').collect();
        let mut regex = String::new();
        for _ in 0..random.usize(1..5) {
            if depth == 0 || random.bool() {
                regex += random.choice(&atoms).unwrap();
            } else if random.bool() {
                regex += &format!(
                    "({}|{})",
                    random_regex(random, depth - 1),
                    random_regex(random, 0)
                );
            } else {
                regex += &format!("({})", random_regex(random, depth - 1));
                regex += random.choice(REPETITIONS).unwrap();
            }
        }
        regex
    }

    fn random_text(random: &mut Rng) -> String {
        // The long s and the Kelvin sign match s and k when case is ignored.
        let pieces = [
            "a", "b", "ab", "k", "K", "s", "é", "É", "ſ", "\u{212a}", " ", "\n",
        ];
        (0..random.usize(..10))
            .map(|_| random.choice(pieces).unwrap())
            .collect()
    }

    #[test]
    fn a_file_that_matches_is_never_ruled_out() {
        let mut ruled_out_count = 0;
        for seed in seeds(2) {
            let mut random = Rng::with_seed(seed);
            let texts: Vec<String> = (0..300).map(|_| random_text(&mut random)).collect();
            let terms: Vec<HashSet<u32>> = texts.iter().map(|text| terms_of(text)).collect();
            for _ in 0..150 {
                let pattern = random_regex(&mut random, 2);
                let plan = for_regex(&pattern);
                let regex = regex::Regex::new(&pattern).unwrap();
                for (text, terms) in texts.iter().zip(&terms) {
                    if is_met(&plan, terms) {
                        continue;
                    }
                    let has_match = text.lines().any(|line| regex.is_match(line));
                    assert!(!has_match, "seed {seed}: {pattern} matches {text:?}");
                    ruled_out_count += 1;
                }
            }
        }
        assert!(
            ruled_out_count > 10_000,
            "only {ruled_out_count} files were ruled out"
        );
    }
}
