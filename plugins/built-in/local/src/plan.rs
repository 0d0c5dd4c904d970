//! Works out which trigrams and joints every match of a regex must contain. It reads the pattern from left
//! to right, keeping the ways in which the text so far can end.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::{joint, trigram};

/// The largest character class that is expanded. A larger one narrows too little to be worth its lookups.
const MAX_CLASS: usize = 12;
/// How many symbols of each ending are kept, and the most endings for which that many are. Longer endings
/// let joints be seen, but there are more of them to extend.
const ENDING_LENGTHS: [(usize, usize); 3] = [(joint::LENGTH - 1, 8), (2, 32), (1, 32)];
/// Bounds the work of planning, and so the lookups after it. Once it is spent, the rest of the
/// pattern requires no trigram.
const BUDGET: usize = 2000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Plan {
    /// Joints sort first, since they rule out the most.
    Joint(u32),
    Trigram(u32),
    /// The files that meet every part. With no parts, that is every file.
    All(BTreeSet<Plan>),
    /// The files that meet at least one part. With no parts, that is no file.
    Any(BTreeSet<Plan>),
}

const EVERY_FILE: Plan = Plan::All(BTreeSet::new());

/// Nested plans are flattened, so that a search can choose the order of all their trigrams.
fn all(parts: impl IntoIterator<Item = Plan>) -> Plan {
    let flatten = |part| {
        if let Plan::All(inner) = part {
            inner
        } else {
            BTreeSet::from([part])
        }
    };
    Plan::All(parts.into_iter().flat_map(flatten).collect())
}

fn any(parts: impl IntoIterator<Item = Plan>) -> Plan {
    let mut parts: BTreeSet<_> = parts.into_iter().collect();
    match parts.len() {
        _ if parts.contains(&EVERY_FILE) => EVERY_FILE,
        1 => parts.pop_first().unwrap_or(EVERY_FILE),
        _ => Plan::Any(parts),
    }
}

/// The plan for a regex. An invalid regex rules out no file; the host reports it.
pub fn for_regex(regex: &str) -> Plan {
    let parsed = regex_syntax::ParserBuilder::new()
        .utf8(false)
        .build()
        .parse(regex);
    parsed.map_or(EVERY_FILE, |hir| {
        Planner {
            endings: unknown(),
            budget: BUDGET,
        }
        .read(&hir)
    })
}

/// The ways in which the text matched so far can end: its last few symbols, as far as they are known.
type Endings = BTreeSet<Vec<u8>>;

fn unknown() -> Endings {
    Endings::from([Vec::new()])
}

struct Planner {
    endings: Endings,
    budget: usize,
}

impl Planner {
    fn read(&mut self, hir: &Hir) -> Plan {
        if !self.spend(1) {
            return self.anything();
        }
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => EVERY_FILE,
            HirKind::Literal(literal) => {
                all(literal.0.iter().map(|&byte| self.one_of(vec![vec![byte]])))
            }
            HirKind::Class(class) => match members(class) {
                members if members.len() > MAX_CLASS => self.anything(),
                members => self.one_of(members),
            },
            HirKind::Capture(capture) => self.read(&capture.sub),
            HirKind::Concat(parts) => all(parts.iter().map(|part| self.read(part))),
            HirKind::Alternation(branches) => self.either(branches),
            HirKind::Repetition(repetition) => self.repeated(repetition),
        }
    }

    fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0
    }

    fn anything(&mut self) -> Plan {
        self.endings = unknown();
        EVERY_FILE
    }

    fn one_of(&mut self, characters: Vec<Vec<u8>>) -> Plan {
        let folded = |character: Vec<u8>| {
            character
                .into_iter()
                .map(trigram::symbol)
                .collect::<Vec<_>>()
        };
        let characters: BTreeSet<_> = characters.into_iter().map(folded).collect();
        if !self.spend(self.endings.len() * characters.len()) {
            return self.anything();
        }
        let pairs = self
            .endings
            .iter()
            .flat_map(|ending| characters.iter().map(move |next| (ending, next)));
        let (texts, plans): (Vec<_>, Vec<_>) = pairs
            .map(|(ending, next)| {
                let text = [&ending[..], next].concat();
                let plan =
                    all((ending.len()..text.len()).flat_map(|last| terms_at_end(&text[..=last])));
                (text, plan)
            })
            .unzip();
        self.end_in(&texts);
        any(plans)
    }

    fn end_in(&mut self, texts: &[Vec<u8>]) {
        let if_few_enough = |(kept, most): (usize, usize)| {
            let endings: Endings = texts
                .iter()
                .map(|text| text[text.len().saturating_sub(kept)..].to_vec())
                .collect();
            (endings.len() <= most).then_some(endings)
        };
        self.endings = ENDING_LENGTHS
            .into_iter()
            .find_map(if_few_enough)
            .unwrap_or_else(unknown);
    }

    fn either(&mut self, branches: &[Hir]) -> Plan {
        let before = self.endings.clone();
        let mut after = Vec::new();
        let plan = any(branches.iter().map(|branch| {
            self.endings = before.clone();
            let plan = self.read(branch);
            after.extend(std::mem::take(&mut self.endings));
            plan
        }));
        self.end_in(&after);
        plan
    }

    fn repeated(&mut self, Repetition { min, max, sub, .. }: &Repetition) -> Plan {
        match (*min, *max) {
            (0, Some(1)) => self.either(&[Hir::empty(), (**sub).clone()]),
            (0, _) => self.anything(),
            (min, max) => {
                let spelled_out = min.min(3);
                let first = all((0..spelled_out).map(|_| self.read(sub)));
                if max == Some(spelled_out) {
                    return first;
                }
                // The number of repetitions is unknown, but the text ends in one more match of `sub`.
                self.anything();
                all([first, self.read(sub)])
            }
        }
    }
}

/// The trigram and the joint that end with the last of these symbols, if the index keeps them.
fn terms_at_end(symbols: &[u8]) -> impl Iterator<Item = Plan> + use<> {
    let trigram = symbols
        .last_chunk::<3>()
        .map(|last| last.iter().copied().fold(0, trigram::next));
    let joint = symbols.last_chunk().and_then(|last| joint::term(*last));
    let is_kept = |term: &u32| !trigram::has_line_break(*term);
    trigram
        .filter(is_kept)
        .map(Plan::Trigram)
        .into_iter()
        .chain(joint.filter(is_kept).map(Plan::Joint))
}

/// The bytes of each character in the class. It stops after `MAX_CLASS + 1`, which is enough to show
/// that the class is too large.
fn members(class: &Class) -> Vec<Vec<u8>> {
    match class {
        Class::Unicode(class) => {
            let characters = class.iter().flat_map(|range| range.start()..=range.end());
            characters
                .take(MAX_CLASS + 1)
                .map(|character| character.to_string().into())
                .collect()
        }
        Class::Bytes(class) => {
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            bytes.take(MAX_CLASS + 1).map(|byte| vec![byte]).collect()
        }
    }
}
