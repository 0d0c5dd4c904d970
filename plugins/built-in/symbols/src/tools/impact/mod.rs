//! The `impact` tool: what a change touches, what uses that, and which tests are worth running.
//!
//! The host gives the call two versions of the project: its checkout, and the *base* before the change.
//!
//! - `changed_files` reads both versions of each changed file, and `symbol_changes` compares their symbols.
//! - `users` finds what uses the new symbols, and `broken_uses` what still uses the old ones.
//! - `exports` finds the imports that a change affects, and `counterparts` the overrides and declarations.
//! - `leftovers` finds removed names and literals outside parsed code.
//! - `test_advice` ranks the tests, with `test_reach` and `test_files`.

mod broken_uses;
mod changed_files;
mod changed_hits;
mod counterparts;
mod exports;
mod leftovers;
mod symbol_changes;
mod symbol_version;
mod test_advice;
mod test_files;
mod test_reach;
mod users;

use guest::host::tool_calls::ToolHit;
use guest::page::Hit;
use guest::{Checkout, Manifest, PluginError, Request, ToolAnswer};
use serde_json::json;

use super::{CallContext, MAX_DEPTH, gaps, uses};
use crate::indexing::SymbolIndexer;
use broken_uses::GoneDefinition;
use exports::LostExport;

pub const NAME: &str = "impact";

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 20_000;
/// Further names are not checked for mentions in code that is not parsed.
const MAX_NAMES_FOR_GAPS: usize = 200;

pub fn declare(manifest: &Manifest) {
    let description = "Show what a change touches: its symbols, what uses them, removed names and strings that still \
        stand elsewhere, and the tests worth running. Use it after editing, or to review a commit or branch.";
    let schema = json!({
        "type": "object",
        "properties": {
            "depth": {"type": "integer", "minimum": 1, "maximum": MAX_DEPTH, "default": 1},
            "testsOnly": {"type": "boolean"},
            "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
        },
        "additionalProperties": false,
    });
    let is_read_only = true;
    manifest.add_tool(NAME, description, &schema.to_string(), is_read_only);
    manifest.compare_in_tool(NAME);
}

/// The hits of one kind, the most important first.
struct Section {
    /// What the note on omitted hits calls them.
    noun: &'static str,
    /// How many of its hits are taken in each round, as the sections take turns to fill the answer.
    share: usize,
    /// The first hits, of which there may be `total`.
    hits: Vec<Hit>,
    total: usize,
}

impl Section {
    fn new(noun: &'static str, share: usize, hits: Vec<Hit>) -> Self {
        let total = hits.len();
        Self {
            noun,
            share,
            hits,
            total,
        }
    }
}

pub fn run(request: &Request, mut context: CallContext) -> Result<(), PluginError> {
    let answer = context.answer;
    let checkout = guest::files::checkout(request)?;
    let Some(base) = checkout.base() else {
        return Err(PluginError::Refused(
            "the host has given no change to examine".into(),
        ));
    };
    let files = changed_files::read(&base, &checkout, context.max_file_bytes, answer);
    if files.is_empty() {
        answer.add_note("there is no change");
        return Ok(());
    }
    let limit = context.arguments.paging.limit_or(DEFAULT_LIMIT);
    let changes = symbol_changes::find(&files);

    // What is gone comes first, since one question resolves only so many uses.
    let mut gone = Vec::new();
    let mut has_more_gone = false;
    if !context.arguments.tests_only {
        (gone, has_more_gone) = broken_uses::find_remaining(&mut context, &changes)?;
    }
    let origins = users::find_origins(&mut context, &changes);
    let depth = context.arguments.depth();
    let users = users::find(&mut context, &origins, depth)?;
    let reaches = test_reach::find(&mut context, &origins, &users.list)?;
    let tests = Section::new(
        "tests",
        1,
        test_advice::rank(&mut context, &checkout, &files, &origins, reaches)?,
    );
    note_advice(answer, &tests);
    if context.arguments.tests_only {
        write_sections(answer, vec![tests], limit);
        return context.resolver.project.check();
    }

    let (lost_exports, has_more_exports) = exports::find_lost(&mut context, &files, &gone)?;
    let mut first_uses = counterparts::find_unchanged(&mut context, &changes)?;
    first_uses.extend(exports::find_uses_of_defaults(&mut context, &files)?);
    let ranked_users = users::rank(&users.list, &origins);
    let mut user_section = Section::new("uses", 2, first_uses);
    user_section.total += ranked_users.len();
    for user in ranked_users.into_iter().take(limit) {
        user_section
            .hits
            .extend(users::to_hit(&mut context, user, &origins));
    }
    let (leftover_hits, has_more_leftovers) = leftovers::find(&mut context, &files, &gone)?;

    if has_more_gone || has_more_exports || users.is_cut || has_more_leftovers {
        answer.add_note("this change is too large to follow in full, so uses are missing; ask about fewer commits");
    }
    let names: Vec<&str> = users
        .names
        .iter()
        .take(MAX_NAMES_FOR_GAPS)
        .map(String::as_str)
        .collect();
    gaps::report_for_changed_names(&mut context, &names)?;
    uses::note_budget(&context);
    let gone_hits = finish_in_base(request, context, base, gone, lost_exports)?;

    let mut leftover_hits = leftover_hits;
    leftover_hits.retain(|hit| {
        !gone_hits
            .iter()
            .any(|other| other.path == hit.path && other.first_line == hit.first_line)
    });
    let sections = vec![
        Section::new("changes", 3, changed_hits::list(&files, &changes)),
        Section::new("uses of what is gone", 3, gone_hits),
        Section::new("leftovers", 1, leftover_hits),
        user_section,
        tests,
    ];
    write_sections(answer, sections, limit);
    Ok(())
}

fn note_advice(answer: &ToolAnswer, tests: &Section) {
    if tests.hits.is_empty() {
        answer.add_note("no test was found for this change, which is no proof that the tests pass");
    } else {
        answer.add_note("the tests are advice, and no proof that the others pass");
    }
}

/// Ends the work on the new code, and resolves the remaining uses of what is gone in the `base`.
/// Returns those that are broken, the surest first.
fn finish_in_base(
    request: &Request,
    mut context: CallContext,
    base: Checkout,
    gone: Vec<GoneDefinition>,
    lost_exports: Vec<LostExport>,
) -> Result<Vec<Hit>, PluginError> {
    let answer = context.answer;
    context.resolver.project.check()?;
    context.quoted_files.report_changed(answer);
    if !gone.iter().any(GoneDefinition::has_remaining_uses) && lost_exports.is_empty() {
        return Ok(Vec::new());
    }

    let mut segments = context.resolver.project.index.into_segments();
    guest::job::revert_to_base::<SymbolIndexer>(request, &base, &mut segments, answer)?;
    let mut old_context =
        CallContext::new(request, context.arguments, segments, base.into(), answer)?;
    let broken = broken_uses::confirm(&mut old_context, gone)?;
    let mut hits = broken.certain;
    hits.extend(exports::confirm_lost(&mut old_context, lost_exports)?);
    hits.extend(broken.doubtful);
    uses::note_budget(&old_context);
    old_context.quoted_files.report_changed(answer);
    Ok(hits)
}

/// Adds up to `limit` hits to the answer, and a note on the others.
fn write_sections(answer: &ToolAnswer, sections: Vec<Section>, limit: usize) {
    let shown_counts = share_out(&sections, limit);
    let mut omitted = Vec::new();
    let mut total = 0;
    for (section, shown_count) in sections.into_iter().zip(shown_counts) {
        total += section.total;
        if shown_count < section.total {
            omitted.push(format!(
                "{} of {} {}",
                section.total - shown_count,
                section.total,
                section.noun
            ));
        }
        for hit in section.hits.into_iter().take(shown_count) {
            answer.add_hit(&ToolHit::from(hit));
        }
    }
    answer.set_total(total as u64);
    if !omitted.is_empty() {
        answer.add_note(&format!(
            "not shown: {}; raise the limit for more",
            omitted.join(", ")
        ));
    }
}

/// Returns how many hits of each section fit in `limit`.
fn share_out(sections: &[Section], limit: usize) -> Vec<usize> {
    let mut counts = vec![0; sections.len()];
    let hit_count: usize = sections.iter().map(|section| section.hits.len()).sum();
    let mut left = limit.min(hit_count);
    while left > 0 {
        for (section, count) in sections.iter().zip(&mut counts) {
            let taken = section.share.min(section.hits.len() - *count).min(left);
            *count += taken;
            left -= taken;
        }
    }
    counts
}
