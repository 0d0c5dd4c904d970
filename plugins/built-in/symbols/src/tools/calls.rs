//! The `calls` tool: the tree of a function's callers, or of what it calls.
//!
//! Each row is the place of one call. The rows below it, indented, are the calls of the function that it
//! leads to. Only a call that is resolved, or that goes through a base type, has rows below it.

use std::rc::Rc;

use guest::PluginError;
use guest::facts::Role;
use guest::page::ResultRun;
use guest::paths::abbreviate_list;

use super::source::Label;
use super::subject::{self, Subject};
use super::{CallContext, gaps, implicit_uses, uses};
use crate::index::Fields;
use crate::names::QualifiedName;
use crate::resolve::{Definition, Entity, File, ParsedSource, Target, Verdict};
use crate::symbol::SymbolKind;

/// No further function is expanded once the tree has this many rows.
const MAX_ROWS: usize = 10_000;
/// The most functions that a bare name may stand for.
const MAX_ROOTS: usize = 20;

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[default]
    Callers,
    Callees,
}

/// One call.
struct Row {
    file: Rc<File>,
    offset: u32,
    name: Rc<str>,
    role: Role,
    verdict: Verdict,
    /// The caller, or the callee. `None` for a call at the top level of a file, and for a callee that is
    /// known only by name.
    function: Option<Definition>,
    /// 0 for the definition that the question is about.
    depth: usize,
    /// Whether `function` is expanded elsewhere in the tree, as it is in a cycle.
    is_repeated: bool,
}

struct Tree {
    rows: Vec<Row>,
    /// The functions that have been expanded, each with the depth at which that was.
    expanded: Vec<(Definition, usize)>,
    is_cut: bool,
}

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let subject = subject::find_subject(context)?;
    let roots = find_roots(context, &subject)?;
    if roots.is_empty() {
        return run_without_definition(context, subject);
    }
    let mut tree = Tree {
        rows: Vec::new(),
        expanded: Vec::new(),
        is_cut: false,
    };
    for root in &roots {
        if context.arguments.direction == Direction::Callers {
            let target = context.resolver.target_for(root);
            implicit_uses::note_calls_without_name(context, &target);
        }
        let row_count = tree.rows.len();
        tree.rows.push(root_row(root));
        tree.expand(context, root, 1)?;
        // A function with no calls is no result.
        if tree.rows.len() == row_count + 1 {
            tree.rows.pop();
        }
    }

    write_page(context, &tree.rows)?;
    uses::note_budget(context);
    if tree.is_cut {
        context.answer.add_note(&format!(
            "the tree is cut at about {MAX_ROWS} calls; ask for less depth"
        ));
    }
    if context.arguments.direction == Direction::Callees {
        let mut files: Vec<_> = tree
            .expanded
            .iter()
            .map(|(function, _)| function.file.indexed.clone())
            .collect();
        files.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        files.dedup_by(|a, b| a.document.path == b.document.path);
        let includes_non_code = false;
        gaps::report_for_files(context, &files, includes_non_code);
        return Ok(());
    }
    let mut names: Vec<&str> = tree
        .expanded
        .iter()
        .map(|(function, _)| function.name())
        .collect();
    names.dedup();
    gaps::report_for_callers(context, &names, tree.rows.is_empty())
}

/// Lists the callers of a library's function or of a local variable. Neither has any callees to list.
fn run_without_definition(context: &mut CallContext, subject: Subject) -> Result<(), PluginError> {
    let note = format!(
        "the project has no definition of {}",
        context.arguments.name
    );
    context.answer.add_note(&note);
    let target = match subject {
        Subject::One(target) => target,
        Subject::AnyOfName(name) => Target {
            name: QualifiedName::parse(&name).name.into(),
            entities: Vec::new(),
        },
    };

    let mut rows = Vec::new();
    if context.arguments.direction == Direction::Callers {
        let depth = 1;
        rows = caller_rows(context, &target, depth)?;
    }
    write_page(context, &rows)?;
    uses::note_budget(context);
    gaps::report_for_uses(context, &target.name, rows.is_empty())
}

/// Returns one definition for each thing that the subject stands for.
fn find_roots(
    context: &mut CallContext,
    subject: &Subject,
) -> Result<Vec<Definition>, PluginError> {
    let mut definitions = match subject {
        Subject::One(target) => target.definitions(),
        Subject::AnyOfName(name) => subject::find_by_name(context, name)?.definitions,
    };
    definitions.retain(|definition| definition.symbol().kind != SymbolKind::Alias);
    subject::sort_best_first(&mut definitions);

    let mut roots = Vec::new();
    let mut covered = Vec::new();
    for definition in &definitions {
        if covered.contains(definition) {
            continue;
        }
        if roots.len() == MAX_ROOTS {
            let names = abbreviate_list(definitions.iter().map(Definition::full_name).collect());
            return Err(PluginError::Refused(format!(
                "over {MAX_ROOTS} things have that name, such as {names}; add its type, or give its position"
            )));
        }
        covered.extend(context.resolver.target_for(definition).definitions());
        roots.push(definition.clone());
    }
    Ok(roots)
}

fn root_row(root: &Definition) -> Row {
    Row {
        file: root.file.clone(),
        offset: root.symbol().name_offset,
        name: root.name().into(),
        role: Role::Unknown,
        verdict: Verdict::Resolved,
        function: Some(root.clone()),
        depth: 0,
        is_repeated: false,
    }
}

impl Tree {
    /// Adds the rows below `function`, which get this depth.
    fn expand(
        &mut self,
        context: &mut CallContext,
        function: &Definition,
        depth: usize,
    ) -> Result<(), PluginError> {
        let target = context.resolver.target_for(function);
        for part in target.definitions() {
            self.expanded.push((part, depth));
        }
        let rows = match context.arguments.direction {
            Direction::Callers => caller_rows(context, &target, depth)?,
            Direction::Callees => callee_rows(context, &target, depth)?,
        };

        for mut row in rows {
            let is_certain_enough =
                matches!(row.verdict, Verdict::Resolved | Verdict::ThroughBase(_));
            let next = row
                .function
                .clone()
                .filter(|_| is_certain_enough && depth < context.arguments.depth());
            let Some(next) = next else {
                self.rows.push(row);
                continue;
            };
            // A function that was expanded further down had fewer levels left, so it is expanded again.
            row.is_repeated = self
                .expanded
                .iter()
                .any(|(known, known_depth)| *known == next && *known_depth <= depth + 1);
            let is_repeated = row.is_repeated;
            self.rows.push(row);
            if self.rows.len() >= MAX_ROWS {
                self.is_cut = true;
            } else if !is_repeated {
                self.expand(context, &next, depth + 1)?;
            }
        }
        Ok(())
    }
}

/// Returns a row for each line that calls the target, or passes it on to be called. The resolved come first.
fn caller_rows(
    context: &mut CallContext,
    target: &Target,
    depth: usize,
) -> Result<Vec<Row>, PluginError> {
    let is_function = target
        .definitions()
        .iter()
        .any(|definition| definition.symbol().kind.is_callable());
    let is_constructor = target.definitions().iter().any(Definition::is_constructor);
    let any_file = &|_: &str| true;
    let mut rows = Vec::new();
    for mut file_uses in uses::find_uses(context, target, any_file)? {
        file_uses.uses.retain(|found| {
            let may_call = match found.role {
                Role::Call | Role::Construct | Role::Unknown => true,
                Role::Read => is_function,
                Role::Type => is_constructor,
                Role::Write | Role::Import => false,
            };
            may_call
                && !matches!(
                    found.verdict,
                    Verdict::Elsewhere | Verdict::ThroughOverride(_)
                )
        });
        if file_uses.uses.is_empty() {
            continue;
        }
        let file = context.resolver.project.file(file_uses.file);
        for found in file_uses.uses {
            rows.push(Row {
                file: file.clone(),
                offset: found.offset,
                name: found.name,
                role: found.role,
                verdict: found.verdict,
                function: caller_at(&file, found.offset),
                depth,
                is_repeated: false,
            });
        }
    }
    rows.sort_by_key(|row| row.verdict.rank());
    Ok(rows)
}

/// Returns the innermost function around `offset` or, without one, the innermost symbol.
pub fn caller_at(file: &Rc<File>, offset: u32) -> Option<Definition> {
    // Compare extents, not parents: in shell's `main() { out=$(deploy); }`, the innermost symbol is the global
    // variable `out`, which has no parent.
    let function = file
        .symbols()
        .iter()
        .rposition(|symbol| symbol.kind.is_callable() && symbol.whole.contains(&offset));
    match function {
        Some(position) => Some(file.definition(position)),
        None => file.definitions_around(offset).into_iter().next(),
    }
}

/// Returns a row for each call in the target's bodies, in their order, unless it leads out of the project.
fn callee_rows(
    context: &mut CallContext,
    target: &Target,
    depth: usize,
) -> Result<Vec<Row>, PluginError> {
    let mut rows = Vec::new();
    for definition in target.definitions() {
        let Some(source) = context.resolver.project.source(&definition.file) else {
            continue;
        };
        let first_row = rows.len();
        for (name_use, position) in source.facts.uses.iter().zip(0..) {
            let may_be_call = matches!(name_use.role, Role::Call | Role::Construct | Role::Unknown);
            if may_be_call && runs_when_called(&definition, name_use.name.span.start) {
                rows.extend(callee_row(context, &source, position, depth)?);
            }
        }
        rows[first_row..].sort_by_key(|row| row.offset);
    }
    Ok(rows)
}

/// Returns whether the code at `offset` belongs to a call of `definition`. A call of a class runs its
/// constructors and initializers, and none of its other methods.
fn runs_when_called(definition: &Definition, offset: u32) -> bool {
    if !definition.symbol().whole.contains(&offset) {
        return false;
    }
    if !definition.symbol().kind.has_members() {
        return true;
    }
    for container in definition.file.definitions_around(offset) {
        if container.parent().as_ref() == Some(definition) && container.symbol().kind.is_callable()
        {
            return container.is_constructor();
        }
    }
    true
}

fn callee_row(
    context: &mut CallContext,
    source: &ParsedSource,
    position: u32,
    depth: usize,
) -> Result<Option<Row>, PluginError> {
    let name_use = source.facts.uses[position as usize];
    let name = source.text_of(name_use.name);
    let entities = context.resolver.meaning(source, position);
    let mut callees: Vec<Definition> = entities
        .iter()
        .filter_map(Entity::as_definition)
        .cloned()
        .collect();
    subject::sort_best_first(&mut callees);

    let mut verdict = Verdict::Resolved;
    if callees.is_empty() {
        verdict = Verdict::ByName;
        let may_call = |candidate: &Definition, context: &mut CallContext| {
            let is_callable =
                name_use.role != Role::Unknown || candidate.symbol().kind.is_callable();
            is_callable
                && context
                    .resolver
                    .may_mean(source, position, &entities, candidate)
        };
        let is_possible = match context.resolver.project.definitions(&name) {
            Some(candidates) => candidates
                .iter()
                .any(|candidate| may_call(candidate, context)),
            None => !context
                .index()
                .definitions(&name, Fields::Excluded)?
                .is_empty(),
        };
        if !is_possible {
            return Ok(None);
        }
    }
    Ok(Some(Row {
        file: source.file.clone(),
        offset: name_use.name.span.start,
        name: name.into(),
        role: name_use.role,
        verdict,
        function: callees.into_iter().next(),
        depth,
        is_repeated: false,
    }))
}

fn write_page(context: &mut CallContext, rows: &[Row]) -> Result<(), PluginError> {
    let mut page = context.requested_page(rows.len())?;
    let on_page = &rows[page.remaining_in(0, rows.len())];
    for same_file in on_page.chunk_by(|a, b| a.file == b.file) {
        // `source` is `None` if the file has changed, and `push` then skips the result.
        let source = context.read_source(&same_file[0].file.indexed);
        for row in same_file {
            let hit = source.as_ref().map(|source| {
                let no_containers = &[];
                let mut hit =
                    source.use_hit(no_containers, &row.name, row.offset, label(context, row));
                hit.text = format!(
                    "{}{}: {}",
                    "  ".repeat(row.depth),
                    row_name(context, row),
                    hit.text
                );
                hit
            });
            page.push(context.answer, hit);
        }
    }
    context.resolver.project.check()?;

    let runs: Vec<ResultRun> = rows
        .iter()
        .map(|row| ResultRun {
            document: &row.file.indexed.document,
            first: row.offset as usize,
            count: 1,
        })
        .collect();
    page.finish(context.answer, &runs)
}

fn row_name(context: &CallContext, row: &Row) -> String {
    match (&row.function, context.arguments.direction) {
        (Some(function), _) => function.full_name(),
        (None, Direction::Callers) => "(top level)".into(),
        (None, Direction::Callees) => row.name.to_string(),
    }
}

fn label(context: &mut CallContext, row: &Row) -> Label {
    let mut label = Label::for_verdict(&row.verdict, row.role);
    let mut marks = Vec::from_iter(label.text.take());
    if row.role == Role::Read {
        marks.push("not called here".into());
    }
    if row.is_repeated {
        marks.push("see above".into());
    }
    if !marks.is_empty() {
        label.text = Some(marks.join("; "));
    }

    label.fields["depth"] = row.depth.into();
    label.fields["repeated"] = row.is_repeated.into();
    if row.depth == 0 {
        label.fields["role"] = "declaration".into();
    }
    if let Some(function) = &row.function {
        label.fields["function"] = context.describe_place(function);
    }
    label
}
