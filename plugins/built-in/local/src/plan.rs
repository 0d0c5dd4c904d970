//! Works out which trigrams every match of a regex must contain. It reads the pattern from left
//! to right, keeping the ways in which the text so far can end.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::trigram;

/// The largest character class that is expanded. A larger one narrows too little to be worth its lookups.
const MAX_CLASS: usize = 12;
const MAX_ENDINGS: usize = 32;
/// Bounds the work of planning, and so the lookups after it. Once it is spent, the rest of the
/// pattern requires no trigram.
const BUDGET: usize = 2000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Plan {
    Trigram(u32),
    /// The files that meet every part. With no parts, that is every file.
    All(BTreeSet<Plan>),
    /// The files that meet at least one part. With no parts, that is no file.
    Any(BTreeSet<Plan>),
}

const EVERY_FILE: Plan = Plan::All(BTreeSet::new());

fn all(parts: impl IntoIterator<Item = Plan>) -> Plan {
    Plan::All(parts.into_iter().filter(|part| *part != EVERY_FILE).collect())
}

fn any(parts: impl IntoIterator<Item = Plan>) -> Plan {
    let parts: BTreeSet<_> = parts.into_iter().collect();
    if parts.contains(&EVERY_FILE) { EVERY_FILE } else { Plan::Any(parts) }
}

/// The plan for a regex. An invalid regex rules out no file; the host reports it.
pub fn for_regex(regex: &str) -> Plan {
    let parsed = regex_syntax::ParserBuilder::new().utf8(false).build().parse(regex);
    parsed.map_or(EVERY_FILE, |hir| Planner { endings: unknown(), budget: BUDGET }.read(&hir))
}

/// The ways in which the text matched so far can end: its last two symbols, or fewer if no more are known.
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
            HirKind::Literal(literal) => all(literal.0.iter().map(|&byte| self.one_of(vec![vec![byte]]))),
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
        let folded = |character: Vec<u8>| character.into_iter().map(trigram::symbol).collect::<Vec<_>>();
        let characters: BTreeSet<_> = characters.into_iter().map(folded).collect();
        let extend = |ending: &Vec<u8>| characters.iter().map(|next| [&ending[..], next].concat()).collect::<Vec<_>>();
        let texts: Vec<_> = self.endings.iter().flat_map(extend).collect();
        if !self.spend(texts.len()) {
            return self.anything();
        }
        self.end_in(&texts);
        any(texts.iter().map(|text| {
            let trigrams = text.windows(3).map(|symbols| symbols.iter().copied().fold(0, trigram::next));
            all(trigrams.filter(|&trigram| !trigram::has_line_break(trigram)).map(Plan::Trigram))
        }))
    }

    fn end_in(&mut self, texts: &[Vec<u8>]) {
        let last = |kept: usize| texts.iter().map(|text| text[text.len().saturating_sub(kept)..].to_vec()).collect();
        let few_enough = [2, 1].into_iter().map(last).find(|endings: &Endings| endings.len() <= MAX_ENDINGS);
        self.endings = few_enough.unwrap_or_else(unknown);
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

/// The bytes of each character in the class. It stops after `MAX_CLASS + 1`, which is enough to show
/// that the class is too large.
fn members(class: &Class) -> Vec<Vec<u8>> {
    match class {
        Class::Unicode(class) => {
            let characters = class.iter().flat_map(|range| range.start()..=range.end());
            characters.take(MAX_CLASS + 1).map(|character| character.to_string().into()).collect()
        }
        Class::Bytes(class) => {
            let bytes = class.iter().flat_map(|range| range.start()..=range.end());
            bytes.take(MAX_CLASS + 1).map(|byte| vec![byte]).collect()
        }
    }
}
