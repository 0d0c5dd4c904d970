//! Parses a file several times, each time with one branch of each `#if`, until every branch has
//! been parsed. The branches of one such *pass* are its *active* branches.

use std::collections::HashMap;
use std::ops::Range;

use language_kit::{Facts, Node, ParseError, Source};

use crate::directives::{Branch, Conditionals};
use crate::merge::MergedFacts;
use crate::rules::GRAMMAR;

/// The most times that one file is parsed. The branches that would need more are skipped.
const MAX_PASSES: usize = 32;
/// How many bytes all passes together may parse, so that a large file gets fewer passes.
const MAX_PARSED_BYTES: usize = 6 << 20;

#[derive(Clone, Copy, PartialEq)]
enum BranchState {
    Pending,
    Parsed,
    /// The branch causes a syntax error, as prose in an `#if false` does.
    Unparsable,
}

/// The value that a pass assumes for each `Condition::expression`. Two `#if`s with the same
/// condition must agree, since one may open a brace that the other closes.
type Assumptions<'a> = HashMap<&'a [u8], bool>;

/// Returns the facts of all branches. The branches that could not be parsed are `skipped_branches`.
pub fn parse_all_branches(
    source: &Source,
    conditionals: &Conditionals,
) -> Result<Facts, ParseError> {
    let text = source.text;
    let branches = &conditionals.branches;
    let mut states = vec![BranchState::Pending; branches.len()];
    let mut merged = MergedFacts::default();
    let mut first_pass_has_errors = false;

    let pass_count = (MAX_PARSED_BYTES / text.len()).clamp(1, MAX_PASSES);
    for pass in 0..pass_count {
        let is_first_pass = pass == 0;
        let is_active = choose_branches(branches, &states, is_first_pass);
        let new_branches: Vec<usize> = (0..branches.len())
            .filter(|&branch| is_active[branch] && states[branch] == BranchState::Pending)
            .collect();
        if new_branches.is_empty() && !is_first_pass {
            break;
        }

        let pass_text = text_with_branches(text, conditionals, &is_active);
        let tree = match GRAMMAR.build_tree(&pass_text) {
            Ok(tree) => tree,
            Err(error) if is_first_pass => return Err(error),
            Err(_) => break,
        };
        let root = tree.root_node();
        if is_first_pass {
            first_pass_has_errors = root.has_error();
        }
        // The errors of the first pass are the file's errors. If there are none, then an error in a
        // later pass is the fault of a new branch.
        if root.has_error() && !first_pass_has_errors {
            let faulty_branch = branch_at_error(branches, &new_branches, first_error(root));
            states[faulty_branch] = BranchState::Unparsable;
            continue;
        }

        let facts = crate::facts_of_tree(&tree, &pass_text, source.wants_links)?;
        merged.add_pass(facts, text, &pass_text);
        for branch in new_branches {
            states[branch] = BranchState::Parsed;
        }
    }

    let mut facts = merged.finish();
    add_directives_and_skipped_branches(&mut facts, text, conditionals, &states);
    Ok(facts)
}

/// Returns for each branch whether it is active in the next pass.
fn choose_branches(branches: &[Branch], states: &[BranchState], is_first_pass: bool) -> Vec<bool> {
    let mut assumptions = Assumptions::new();
    // The active branch of each `#if`, at the position of the `#if`'s first branch.
    let mut choices = vec![None; branches.len()];
    if !is_first_pass {
        choose_pending_branches(branches, states, &mut choices, &mut assumptions);
    }
    assumptions.entry(b"true").or_insert(true);
    assumptions.entry(b"false").or_insert(false);

    let mut is_active = vec![false; branches.len()];
    for (position, branch) in branches.iter().enumerate() {
        if branch.parent.is_some_and(|parent| !is_active[parent]) {
            continue;
        }
        if choices[branch.first_branch].is_none()
            && states[position] != BranchState::Unparsable
            && assume(&mut assumptions, branch, true)
        {
            choices[branch.first_branch] = Some(position);
        }
        is_active[position] = choices[branch.first_branch] == Some(position);
    }
    is_active
}

/// Chooses in each `#if` the first branch that is pending, or has a pending branch in it.
fn choose_pending_branches<'a>(
    branches: &'a [Branch],
    states: &[BranchState],
    choices: &mut [Option<usize>],
    assumptions: &mut Assumptions<'a>,
) {
    let mut has_pending_code = vec![false; branches.len()];
    // Going backwards visits nested branches before their parent, and an `#if`'s first branch last.
    for (position, branch) in branches.iter().enumerate().rev() {
        let is_wanted = match states[position] {
            BranchState::Pending => true,
            BranchState::Parsed => has_pending_code[position],
            BranchState::Unparsable => false,
        };
        if is_wanted {
            choices[branch.first_branch] = Some(position);
            if let Some(parent) = branch.parent {
                has_pending_code[parent] = true;
            }
        }
    }

    for (position, branch) in branches.iter().enumerate() {
        if let Some(parent) = branch.parent
            && choices[branches[parent].first_branch] != Some(parent)
        {
            // The whole `#if` has to wait for a later pass.
            choices[branch.first_branch] = None;
        }
        if let Some(choice) = choices[branch.first_branch]
            && position <= choice
        {
            assume(assumptions, branch, position == choice);
        }
    }
}

/// Assumes that the branch's condition `is_met` or not, unless the pass has an assumption about it
/// already. Returns whether the condition is now met.
fn assume<'a>(assumptions: &mut Assumptions<'a>, branch: &'a Branch, is_met: bool) -> bool {
    let Some(condition) = &branch.condition else {
        return true;
    };
    let wanted_value = condition.required_value == is_met;
    let value = assumptions
        .entry(&condition.expression)
        .or_insert(wanted_value);
    *value == condition.required_value
}

/// Returns the text with spaces in place of the directives and of the branches that are not active.
/// Their line breaks go too, so that a doc comment above a directive adjoins the code below it.
fn text_with_branches(text: &[u8], conditionals: &Conditionals, is_active: &[bool]) -> Vec<u8> {
    let mut pass_text = text.to_vec();
    let mut previous_end = 0;
    let mut is_in_active_code = true;
    for directive in &conditionals.directives {
        if !is_in_active_code {
            pass_text[previous_end..directive.line.start].fill(b' ');
        }
        pass_text[directive.line.clone()].fill(b' ');
        previous_end = directive.line.end;
        is_in_active_code = directive
            .following_branch
            .is_none_or(|branch| is_active[branch]);
    }
    pass_text
}

/// Returns the range of the innermost node at the tree's first syntax error.
fn first_error(root: Node) -> Range<usize> {
    let mut cursor = root.walk();
    let mut node = root;
    while let Some(child) = node.children(&mut cursor).find(Node::has_error) {
        node = child;
    }
    node.byte_range()
}

/// Returns the last of the `candidates` that starts before the end of the error, or else the first.
fn branch_at_error(branches: &[Branch], candidates: &[usize], error: Range<usize>) -> usize {
    let started_count =
        candidates.partition_point(|&branch| branches[branch].code.start <= error.end);
    candidates[started_count.saturating_sub(1)]
}

/// Adds the facts of the text that no pass has shown to the grammar.
fn add_directives_and_skipped_branches(
    facts: &mut Facts,
    text: &[u8],
    conditionals: &Conditionals,
    states: &[BranchState],
) {
    for directive in &conditionals.directives {
        facts.add_uses_in(text, directive.condition.clone());
        facts.regions.comments.extend(directive.comment.clone());
    }
    for (branch, &state) in conditionals.branches.iter().zip(states) {
        let is_in_skipped_branch = branch
            .parent
            .is_some_and(|parent| states[parent] != BranchState::Parsed);
        if state != BranchState::Parsed && !is_in_skipped_branch {
            facts.regions.skipped_branches.push(branch.code.clone());
        }
    }
}
