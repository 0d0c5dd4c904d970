//! The `references` tool: finds the lines of code that use a definition, or a name.

use std::rc::Rc;

use guest::PluginError;
use guest::facts::Role;
use guest::page::{Hit, ResultRun};
use guest::segments::Document;

use super::checkpoint::Checkpoint;
use super::source::{Label, SourceFile};
use super::subject::{self, NameAtPosition, Subject};
use super::uses::{self, FileUses, FoundUse};
use super::{CallContext, gaps, implementations, implicit_uses};
use crate::index::{self, IndexedFile};
use crate::names::QualifiedName;
use crate::resolve::{Definition, Entity, File, Target, Verdict};

/// What the hits say of how each use matches.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Whether it means the one target.
    Target,
    /// Which definition it means.
    AnyDefinition,
    /// Nothing, since no use is resolved.
    NameOnly,
}

/// Consecutive results in one file.
enum Group {
    Declaration(Definition, Verdict),
    Uses(FileUses),
}

impl Group {
    fn file(&self) -> &IndexedFile {
        match self {
            Group::Declaration(definition, _) => &definition.file.indexed,
            Group::Uses(file_uses) => &file_uses.file,
        }
    }

    fn len(&self) -> usize {
        match self {
            Group::Declaration(..) => 1,
            Group::Uses(file_uses) => file_uses.uses.len(),
        }
    }
}

struct Results {
    mode: Mode,
    groups: Vec<Group>,
    /// Set if the budget has left some files unexamined.
    examined: Option<ExaminedPart>,
}

/// The results before a checkpoint.
struct ExaminedPart {
    checkpoint: Checkpoint,
    summary: Document,
    /// How many of `Results::groups` hold them. None do if the requested page comes after them.
    group_count: usize,
}

impl Results {
    /// Returns how many results come before the first group.
    fn skipped_count(&self) -> usize {
        match &self.examined {
            Some(examined) if examined.group_count == 0 => examined.checkpoint.result_count,
            _ => 0,
        }
    }

    fn count(&self) -> usize {
        let listed_count: usize = self.groups.iter().map(Group::len).sum();
        self.skipped_count().saturating_add(listed_count)
    }

    /// Returns the results as `Page::finish` takes them. It hashes them into the next cursor, and so notices if
    /// a file has changed between two pages.
    fn runs(&self) -> Vec<ResultRun<'_>> {
        let Some(examined) = &self.examined else {
            return to_runs(&self.groups);
        };
        let mut runs = vec![ResultRun {
            document: &examined.summary,
            first: 0,
            count: examined.checkpoint.result_count,
        }];
        runs.extend(to_runs(&self.groups[examined.group_count..]));
        runs
    }
}

fn to_runs(groups: &[Group]) -> Vec<ResultRun<'_>> {
    let mut runs = Vec::new();
    for group in groups {
        runs.push(ResultRun {
            document: &group.file().document,
            first: 0,
            count: group.len(),
        });
    }
    runs
}

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let subject = if context.arguments.by_name {
        Subject::AnyOfName(name_without_resolving(context)?)
    } else {
        subject::find_subject(context)?
    };
    let (name, mut results) = match subject {
        Subject::One(target) => (target.name.clone(), results_for_target(context, &target)?),
        Subject::AnyOfName(requested) => results_for_name(context, &requested)?,
    };
    if context.arguments.files_only {
        keep_one_result_in_each_file(&mut results.groups);
    }
    write_page(context, &results)?;
    uses::note_budget(context);

    let is_nothing_found = results.count() == 0;
    if is_nothing_found {
        // A wrong `path` is an error, and not an empty answer.
        context.check_requested_path()?;
    }
    gaps::report_for_uses(context, &name, is_nothing_found)
}

/// Returns the name that the `name` argument is, or has at its position.
fn name_without_resolving(context: &mut CallContext) -> Result<String, PluginError> {
    let requested = context.arguments.name.clone();
    let name = match subject::find_at_position(context, &requested)? {
        Some(NameAtPosition::Definition(definition)) => definition.name().into(),
        Some(NameAtPosition::Uses(source, positions)) => source
            .text_of(source.facts.uses[positions[0] as usize].name)
            .into(),
        None => requested,
    };
    Ok(name)
}

fn results_for_target(context: &mut CallContext, target: &Target) -> Result<Results, PluginError> {
    let filter = context.arguments.file_filter();
    let is_wanted = |path: &str| filter.accepts(path);
    let mut candidates = uses::candidate_files(context, target, &is_wanted)?;

    let mut groups = Vec::new();
    let checkpoint = match Checkpoint::passed_by(&context.arguments.paging) {
        Some(checkpoint) => {
            context.answer.add_note(uses::BUDGET_NOTE);
            checkpoint
        }
        None => {
            let (found, file_count) = uses::examine(context, target, &candidates, &is_wanted)?;
            groups = group_by_verdict(context, target, found)?;
            Checkpoint::new(file_count, &to_runs(&groups))
        }
    };

    let unexamined = candidates.split_off(checkpoint.file_count.min(candidates.len()));
    let mut examined = None;
    if !unexamined.is_empty() && !context.arguments.files_only {
        examined = Some(ExaminedPart {
            checkpoint,
            summary: checkpoint.summary(&candidates),
            group_count: groups.len(),
        });
    }
    for file_uses in uses::match_by_name(&target.name, unexamined, &is_wanted) {
        groups.push(Group::Uses(file_uses));
    }
    Ok(Results {
        mode: Mode::Target,
        groups,
        examined,
    })
}

/// Returns the declarations if they are asked for, then the resolved uses, and then those that match by name.
fn group_by_verdict(
    context: &mut CallContext,
    target: &Target,
    found: Vec<FileUses>,
) -> Result<Vec<Group>, PluginError> {
    let filter = context.arguments.file_filter();
    let mut groups = Vec::new();
    if context.arguments.declarations {
        let definitions = implementations::with_related_members(context, target)?;
        let mut possible = Vec::new();
        if definitions
            .iter()
            .any(|definition| definition.symbol().kind.is_member())
        {
            let related = Target {
                name: target.name.clone(),
                entities: definitions
                    .iter()
                    .cloned()
                    .map(Entity::Definition)
                    .collect(),
            };
            possible = implementations::find_possible(context, &related)?;
            possible.retain(|definition| !definitions.contains(definition));
        }
        for definition in definitions {
            groups.push(Group::Declaration(definition, Verdict::Resolved));
        }
        for definition in possible {
            groups.push(Group::Declaration(definition, Verdict::ByName));
        }
        groups.retain(|group| filter.accepts(&group.file().document.path));
    }

    let mut by_name_groups = Vec::new();
    let mut elsewhere_count = 0;
    for FileUses { file, mut uses } in found {
        let total = uses.len();
        uses.retain(|found| found.verdict != Verdict::Elsewhere);
        elsewhere_count += total - uses.len();

        let (resolved, by_name): (Vec<FoundUse>, Vec<FoundUse>) = uses
            .into_iter()
            .partition(|found| found.verdict == Verdict::Resolved);
        for (uses, list) in [(resolved, &mut groups), (by_name, &mut by_name_groups)] {
            if !uses.is_empty() {
                list.push(Group::Uses(FileUses {
                    file: file.clone(),
                    uses,
                }));
            }
        }
    }
    groups.append(&mut by_name_groups);
    implicit_uses::note_calls_without_name(context, target);

    if elsewhere_count > 0 {
        let lines = if elsewhere_count == 1 {
            "line uses"
        } else {
            "lines use"
        };
        let note = format!(
            "{elsewhere_count} more {lines} {} for something else",
            target.name
        );
        context.answer.add_note(&note);
    }
    Ok(groups)
}

/// Returns the spelling of `requested` that has uses, and all of those uses.
fn results_for_name(
    context: &mut CallContext,
    requested: &str,
) -> Result<(String, Results), PluginError> {
    let qualified = QualifiedName::parse(requested);
    // Code spells PHP's `$size` and Ruby's `size=` as `size`.
    let without_punctuation = qualified.name.trim_start_matches('$').trim_end_matches('=');

    let mut name = qualified.name;
    let mut files = Vec::new();
    // `requested` is tried first, since Rust's `r#type` looks qualified but is a single name.
    for spelling in [requested, qualified.name, without_punctuation] {
        files = context
            .index()
            .uses(index::name_hash(spelling.as_bytes()))?;
        if !files.is_empty() {
            name = spelling;
            break;
        }
    }
    let filter = context.arguments.file_filter();
    files.retain(|(file, _)| filter.accepts(&file.document.path));
    if !files.is_empty() && !qualified.qualifiers.is_empty() && name != requested {
        let cause = if context.arguments.by_name {
            "names are not resolved"
        } else {
            "nothing defines it so"
        };
        context
            .answer
            .add_note(&format!("{cause}, so these are the uses of any {name}"));
    }

    let mut groups = Vec::new();
    if context.arguments.declarations {
        let mut definitions = subject::find_by_name(context, name)?.definitions;
        definitions.retain(|definition| filter.accepts(definition.file.path()));
        for definition in definitions {
            groups.push(Group::Declaration(definition, Verdict::Resolved));
        }
    }
    let shared_name: Rc<str> = name.into();
    for (file, offsets) in files {
        let uses = uses::unresolved_uses(&shared_name, &offsets, Verdict::ByName);
        groups.push(Group::Uses(FileUses { file, uses }));
    }

    let is_defined = !context
        .index()
        .definitions(name, index::Fields::Included)?
        .is_empty();
    // The name at a position means one thing. Since that is not known, no use can be said to mean it too.
    let is_position = guest::paths::Position::parse(&context.arguments.name).is_some();
    let needs_definitions =
        is_defined && !is_position && !context.arguments.by_name && !context.arguments.files_only;
    let mode = if needs_definitions {
        Mode::AnyDefinition
    } else {
        Mode::NameOnly
    };
    let results = Results {
        mode,
        groups,
        examined: None,
    };
    Ok((name.into(), results))
}

fn keep_one_result_in_each_file(groups: &mut Vec<Group>) {
    let mut seen_paths = rustc_hash::FxHashSet::default();
    groups.retain_mut(|group| {
        if let Group::Uses(file_uses) = group {
            file_uses.uses.truncate(1);
        }
        seen_paths.insert(group.file().document.path.clone())
    });
}

/// Adds the requested page of the results to the answer. Fails if the call's cursor is invalid or out of date.
fn write_page(context: &mut CallContext, results: &Results) -> Result<(), PluginError> {
    let mode = results.mode;
    let mut page = context.requested_page(results.count())?;
    if let Some(examined) = &results.examined {
        page.set_tool_state(examined.checkpoint.to_text());
    }
    let mut on_page = Vec::new();
    let mut earlier_count = results.skipped_count();
    for group in &results.groups {
        if !page.remaining_in(earlier_count, group.len()).is_empty() {
            on_page.push((group, earlier_count));
        }
        earlier_count += group.len();
    }

    for batch in on_page.chunks(uses::BATCH_FILES) {
        if mode == Mode::AnyDefinition && !context.resolver.project.has_run_out() {
            let project = &mut context.resolver.project;
            let files: Vec<Rc<File>> = batch
                .iter()
                .map(|(group, _)| project.file(group.file().clone()))
                .collect();
            project.parse_all(&files);
        }
        for (group, earlier_count) in batch {
            let indexes_on_page = page.remaining_in(*earlier_count, group.len());
            if indexes_on_page.is_empty() {
                continue;
            }
            let symbols = context.index().symbols(group.file())?.symbols;
            // `source` is `None` if the file has changed, and `push` then skips the result.
            let source = context.read_source(group.file());
            for index in indexes_on_page {
                let hit = source.as_ref().map(|source| match group {
                    Group::Declaration(definition, verdict) => {
                        declaration_hit(source, definition, verdict)
                    }
                    Group::Uses(FileUses { file, uses }) => {
                        let label = label_for_use(context, file, &uses[index], source, mode);
                        source.use_hit(&symbols, &uses[index].name, uses[index].offset, label)
                    }
                });
                page.push(context.answer, hit);
            }
        }
    }
    context.resolver.project.check()?;
    page.finish(context.answer, &results.runs())
}

fn declaration_hit(source: &SourceFile, definition: &Definition, verdict: &Verdict) -> Hit {
    let mut label = Label::for_verdict(verdict, Role::Unknown);
    let mut remarks = vec![format!("declares {}", definition.full_name())];
    remarks.extend(label.text);
    label.text = Some(remarks.join("; "));
    label.fields["role"] = "declaration".into();
    let no_containers = &[];
    source.use_hit(
        no_containers,
        definition.name(),
        definition.symbol().name_offset,
        label,
    )
}

fn label_for_use(
    context: &mut CallContext,
    file: &IndexedFile,
    found: &FoundUse,
    source: &SourceFile,
    mode: Mode,
) -> Label {
    match mode {
        Mode::Target => Label::for_verdict(&found.verdict, found.role),
        Mode::AnyDefinition => label_with_definition(context, file, found, source),
        Mode::NameOnly => Label {
            text: None,
            ..Label::for_verdict(&Verdict::ByName, found.role)
        },
    }
}

/// Says which definitions the uses on a line belong to.
fn label_with_definition(
    context: &mut CallContext,
    indexed: &IndexedFile,
    found: &FoundUse,
    lines: &SourceFile,
) -> Label {
    let mut parsed = None;
    if !context.resolver.project.has_run_out() {
        let file = context.resolver.project.file(indexed.clone());
        parsed = context.resolver.project.source(&file);
    }
    let Some(parsed) = parsed else {
        return Label::for_verdict(&Verdict::ByName, found.role);
    };

    let mut role = found.role;
    let mut entities = Vec::new();
    for position in parsed.uses_of(&found.name) {
        let name_use = parsed.facts.uses[position as usize];
        if name_use.name.span.start == found.offset {
            role = name_use.role;
        }
        if lines.line_number(name_use.name.span.start) == lines.line_number(found.offset) {
            entities.extend(context.resolver.meaning(&parsed, position));
        }
    }

    let mut label = Label::for_verdict(&Verdict::ByName, role);
    let mut definitions: Vec<Definition> = entities
        .iter()
        .filter_map(Entity::as_definition)
        .cloned()
        .collect();
    subject::sort_best_first(&mut definitions);
    if let Some(best) = definitions.first() {
        let mut descriptions = Vec::new();
        for definition in &definitions {
            let description = describe_definition(definition);
            let is_part_of_best =
                definition.symbol().is_declaration && definition.full_name() == best.full_name();
            if descriptions.is_empty() || !(is_part_of_best || descriptions.contains(&description))
            {
                descriptions.push(description);
            }
        }
        label = Label::for_verdict(&Verdict::Resolved, role);
        label.text = Some(format!(
            "means {}",
            guest::paths::abbreviate_list(descriptions)
        ));
        label.fields["definition"] = context.describe_place(best);
    } else if !entities.is_empty() && !entities.contains(&Entity::Unknown) {
        let is_local = entities
            .iter()
            .any(|entity| matches!(entity, Entity::Local(..)));
        label.text = Some(
            if is_local {
                "a local"
            } else {
                "none of the project's"
            }
            .into(),
        );
    }
    label
}

/// Returns `Cart.total` for a member, and `total of cart.py` for a name at the top level.
fn describe_definition(definition: &Definition) -> String {
    let full_name = definition.full_name();
    if full_name != definition.name() {
        return full_name;
    }
    format!("{full_name} of {}", definition.file.path())
}
