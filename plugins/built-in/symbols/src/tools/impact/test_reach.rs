//! Finds the tests that reach a change within a few calls.
//!
//! The direct users are resolved, as `refs` does. Resolving all of their users too would parse much of
//! the project. So past a budget, calls are followed through the index alone, and match by name.

use std::collections::BTreeMap;
use std::rc::Rc;

use guest::{PluginError, paths};
use rustc_hash::FxHashSet;

use super::test_files::is_runnable_test;
use super::users::{self, Origin, User};
use crate::index::{Candidate, Fields};
use crate::resolve::{Definition, File, Verdict};

use crate::tools::{CallContext, calls, subject, uses};

const MAX_CALLS: usize = 3;
/// How much a test counts for each further call between it and the change.
const DECAY_PER_CALL: f64 = 0.5;
/// How much may be parsed beyond the direct users, in units of a document's weight.
const MAX_PARSED_WEIGHT: u32 = 20_000;
/// A function that more files use says too little about any of them.
const MAX_USING_FILES: usize = 100;
/// The most functions that are followed, times the number of the index's segments. Each lookup reads
/// every segment.
const MAX_LOOKUPS: usize = 600;

/// How strongly one test reaches the change.
pub struct Reach {
    pub strength: f64,
    /// Describes the test's strongest path to the change.
    pub reason: String,
    best_strength: f64,
}

/// A function that leads to the change.
struct Step {
    definition: Definition,
    /// The name of the changed definition that it leads to.
    origin_name: String,
    /// 0 for a changed definition.
    calls: usize,
    weight: f64,
    is_by_name: bool,
}

/// A place that uses a step's function.
struct Call {
    file: Rc<File>,
    caller: Option<Definition>,
    certainty: Certainty,
}

impl Call {
    fn new(file: &Rc<File>, offset: u32, certainty: Certainty) -> Self {
        Self {
            file: file.clone(),
            caller: calls::caller_at(file, offset),
            certainty,
        }
    }
}

/// How sure it is that a call means a function. The surest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Resolved,
    /// The call was not resolved, but the project has nothing else of that name.
    OnlyOfName,
    ByName,
}

impl Certainty {
    fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::ByName => Self::ByName,
            _ => Self::Resolved,
        }
    }

    fn weight(self) -> f64 {
        match self {
            Self::Resolved | Self::OnlyOfName => 1.0,
            Self::ByName => 0.5,
        }
    }
}

#[derive(Default)]
struct Search {
    reaches: BTreeMap<String, Reach>,
    next_steps: Vec<Step>,
    seen: FxHashSet<(usize, u32)>,
}

/// Returns the tests that reach an origin, by their paths.
pub fn find(
    context: &mut CallContext,
    origins: &[Origin],
    users: &[User],
) -> Result<BTreeMap<String, Reach>, PluginError> {
    let mut search = Search::default();
    search
        .seen
        .extend(origins.iter().map(|origin| origin.definition.key()));
    let direct_count = users.partition_point(|user| user.depth == 1);
    for same_origin in users[..direct_count].chunk_by(|a, b| a.origin == b.origin) {
        let definition = &origins[same_origin[0].origin].definition;
        let step = Step {
            definition: definition.clone(),
            origin_name: definition.full_name(),
            calls: 0,
            weight: 1.0,
            is_by_name: false,
        };
        let calls = same_origin.iter().map(|user| {
            Call::new(
                &user.file,
                user.found.offset,
                Certainty::of(&user.found.verdict),
            )
        });
        search.add_calls(&step, calls.collect());
    }

    let mut lookups_left = MAX_LOOKUPS / context.index().segment_count().max(1);
    let mut weight_left = MAX_PARSED_WEIGHT;
    while !search.next_steps.is_empty() {
        let mut steps = std::mem::take(&mut search.next_steps);
        steps.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        steps.truncate(lookups_left);
        lookups_left -= steps.len();
        for step in steps {
            let calls = find_calls(context, &step.definition, &mut weight_left)?;
            search.add_calls(&step, calls);
        }
    }
    Ok(search.reaches)
}

impl Search {
    /// Credits the tests among the callers of `step`, and queues its other callers.
    fn add_calls(&mut self, step: &Step, calls: Vec<Call>) {
        let mut calls_by_test: BTreeMap<&str, Vec<&Call>> = BTreeMap::new();
        let mut other_calls = Vec::new();
        for call in &calls {
            let is_inline_test = call.caller.as_ref().is_some_and(subject::is_in_test_module);
            if is_inline_test || is_runnable_test(call.file.path()) {
                calls_by_test
                    .entry(call.file.path())
                    .or_default()
                    .push(call);
            } else {
                other_calls.push(call);
            }
        }

        // A function that every test calls says little about which of them to run.
        let share = step.weight / (calls_by_test.len() as f64).sqrt();
        for (test, calls) in calls_by_test {
            let certainty = calls
                .iter()
                .map(|call| call.certainty)
                .fold(Certainty::ByName, Ord::min);
            let strength = share * certainty.weight() * (1.0 + (calls.len() as f64).ln() / 2.0);
            self.credit(test, strength, describe(step, certainty));
        }

        if step.calls + 1 == MAX_CALLS {
            return;
        }
        let weight = step.weight * DECAY_PER_CALL / (other_calls.len() as f64).sqrt();
        for call in other_calls {
            if let Some(caller) = &call.caller
                && caller.symbol().kind.defines_name()
                && !paths::is_vendored(call.file.path_in_project())
                && self.seen.insert(caller.key())
            {
                self.next_steps.push(Step {
                    definition: caller.clone(),
                    origin_name: step.origin_name.clone(),
                    calls: step.calls + 1,
                    weight: weight * call.certainty.weight(),
                    is_by_name: step.is_by_name || call.certainty != Certainty::Resolved,
                });
            }
        }
    }

    fn credit(&mut self, test: &str, strength: f64, reason: String) {
        let reach = self.reaches.entry(test.into()).or_insert(Reach {
            strength: 0.0,
            reason: String::new(),
            best_strength: 0.0,
        });
        reach.strength += strength;
        if strength > reach.best_strength {
            reach.best_strength = strength;
            reach.reason = reason;
        }
    }
}

fn describe(step: &Step, certainty: Certainty) -> String {
    let mut reason = format!("uses {}", step.origin_name);
    if step.calls > 0 {
        reason = format!(
            "reaches {} through {}",
            step.origin_name,
            step.definition.full_name()
        );
    }
    if certainty != Certainty::Resolved || step.is_by_name {
        reason += ", by name";
    }
    reason
}

/// Returns the places that use `definition`. They are resolved if parsing their files takes no more than
/// `weight_left`.
fn find_calls(
    context: &mut CallContext,
    definition: &Definition,
    weight_left: &mut u32,
) -> Result<Vec<Call>, PluginError> {
    let mut name = definition.name();
    if definition.is_constructor() {
        name = definition.owner_name().unwrap_or(name);
    }
    let Some(mut using_files) = context.index().few_uses(name, MAX_USING_FILES)? else {
        return Ok(Vec::new());
    };
    if definition.symbol().is_private {
        using_files.retain(|(file, _)| file.document.path == definition.file.path());
    }

    let project = &context.resolver.project;
    let unparsed = using_files
        .iter()
        .filter(|(file, _)| !project.has_parsed(file));
    let weight: u32 = unparsed.map(|(file, _)| file.document.weight).sum();
    if weight > *weight_left {
        return likely_calls(context, definition, name, using_files);
    }
    *weight_left -= weight;

    let target = context.resolver.target_for(definition);
    let (found_uses, _) = uses::examine(context, &target, &using_files, &|_| true)?;
    let mut found = Vec::new();
    for file_uses in found_uses {
        let file = context.resolver.project.file(file_uses.file);
        for found_use in file_uses.uses.into_iter().filter(users::may_reach_target) {
            found.push(Call::new(
                &file,
                found_use.offset,
                Certainty::of(&found_use.verdict),
            ));
        }
    }
    Ok(found)
}

/// Returns the uses of `name` that are likely to mean `definition`, without parsing any file. If other
/// things have that name, a use counts only in a file that also names the definition's type.
fn likely_calls(
    context: &mut CallContext,
    definition: &Definition,
    name: &str,
    mut using_files: Vec<Candidate>,
) -> Result<Vec<Call>, PluginError> {
    let mut certainty = Certainty::OnlyOfName;
    if has_namesake(context, name, definition)? {
        certainty = Certainty::ByName;
        let mut files_with_owner = Vec::new();
        if let Some(owner) = definition.owner_name() {
            files_with_owner = context
                .index()
                .few_uses(owner, MAX_USING_FILES)?
                .unwrap_or_default();
        }
        using_files.retain(|(file, _)| {
            let path = &file.document.path;
            path == definition.file.path()
                || files_with_owner
                    .iter()
                    .any(|(other, _)| other.document.path == *path)
        });
    }

    let mut found = Vec::new();
    for (indexed, offsets) in using_files {
        let file = context.resolver.project.file(indexed);
        if !may_share_names(&file, &definition.file) {
            continue;
        }
        for offset in offsets {
            found.push(Call::new(&file, offset, certainty));
        }
    }
    Ok(found)
}

/// Returns whether another file has a body for `name`. A declaration in a header does not count.
fn has_namesake(
    context: &mut CallContext,
    name: &str,
    definition: &Definition,
) -> Result<bool, PluginError> {
    for (indexed, positions) in context.index().definitions(name, Fields::Excluded)? {
        if indexed.document.path == definition.file.path() {
            continue;
        }
        let file = context.resolver.project.file(indexed);
        let symbols = &file.stored.symbols;
        if positions.iter().any(|&position| {
            symbols
                .get(position as usize)
                .is_some_and(|symbol| !symbol.is_declaration)
        }) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether two files are in one family of languages. The index has no family for a file
/// without symbols, so the extensions count too.
fn may_share_names(first: &File, second: &File) -> bool {
    let extension = |path| str::rsplit(path, '.').next();
    first.stored.family == second.stored.family
        || extension(first.path()) == extension(second.path())
}
