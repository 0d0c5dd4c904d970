//! Finds what a question's `name` argument stands for: a name such as `Cart.total`, or a position such as
//! `src/cart.py:3:9`.
//!
//! A name may have *qualifiers*, such as `Cart` in `Cart::total`.

use std::collections::BTreeSet;
use std::rc::Rc;

use guest::PluginError;
use guest::paths::{self, abbreviate_list};

use super::CallContext;
use super::source::SourceFile;
use crate::index::Fields;
use crate::names::QualifiedName;
use crate::resolve::{Definition, Entity, ParsedSource, Target};
use crate::symbol::{self, SymbolKind};

/// The definitions that match a name.
#[derive(Default)]
pub struct Matches {
    /// The best comes first.
    pub definitions: Vec<Definition>,
    /// The full names of the symbols that have the name, but not the requested qualifiers.
    pub rejected_names: BTreeSet<String>,
}

/// What stands at a position.
pub enum NameAtPosition {
    Definition(Definition),
    /// The positions in `ParsedSource::facts` of the uses at one place.
    Uses(Rc<ParsedSource>, Vec<u32>),
}

/// Looks up `requested` in the whole project.
pub fn find_by_name(context: &mut CallContext, requested: &str) -> Result<Matches, PluginError> {
    let whole_project = [String::new()];
    find_by_name_in(context, requested, &whole_project)
}

/// Looks up `requested` in the files at or under any of `folders`.
pub fn find_by_name_in(
    context: &mut CallContext,
    requested: &str,
    folders: &[String],
) -> Result<Matches, PluginError> {
    let qualified = QualifiedName::parse(requested);
    let mut matches = find_matches(context, &qualified, folders)?;

    // A quoted key in JavaScript may hold dots, so try all of `requested` as one name.
    let unsplit = QualifiedName {
        qualifiers: Vec::new(),
        name: requested,
    };
    // A property in PHP is indexed without its `$`, so try the name without it.
    let without_dollar = QualifiedName {
        qualifiers: qualified.qualifiers.clone(),
        name: qualified.name.trim_start_matches('$'),
    };
    for fallback in [unsplit, without_dollar] {
        let is_already_tried = fallback == qualified;
        if matches.definitions.is_empty() && !is_already_tried {
            // Keep the `rejected_names` of the first lookup.
            matches.definitions = find_matches(context, &fallback, folders)?.definitions;
        }
    }
    Ok(matches)
}

/// Finds the symbols that match the qualifiers exactly or, if none does, loosely. `cart::total` matches a
/// `total` in `mod cart` exactly, and a `total` in `cart.rs` loosely.
pub fn find_matches(
    context: &mut CallContext,
    qualified: &QualifiedName,
    folders: &[String],
) -> Result<Matches, PluginError> {
    let mut matches = Matches::default();
    let mut exact = Vec::new();
    for (indexed, positions) in context
        .index()
        .definitions(qualified.name, Fields::Included)?
    {
        if !paths::is_within_any(&indexed.document.path, folders) {
            continue;
        }
        let file = context.resolver.project.file(indexed);
        context.resolver.project.check()?;
        for position in positions {
            let definition = file.definition(position as usize);
            let containers = symbol::container_names(&file.stored.symbols, definition.symbol());
            if !qualified.matches_loosely(file.path(), &containers) {
                matches.rejected_names.insert(definition.full_name());
                continue;
            }
            if qualified.matches_exactly(&containers) {
                exact.push(definition.clone());
            }
            matches.definitions.push(definition);
        }
    }

    if !exact.is_empty() {
        matches.definitions = exact;
    }
    sort_best_first(&mut matches.definitions);
    Ok(matches)
}

/// Sorts source before tests, the project's own before vendored code, bodies before declarations, and types
/// and functions before data. The sort is stable.
pub fn sort_best_first(definitions: &mut [Definition]) {
    definitions.sort_by_cached_key(|definition| {
        let symbol = definition.symbol();
        let path = definition.file.path_in_project();
        let is_minor_kind = symbol.kind.is_data()
            || matches!(symbol.kind, SymbolKind::Constructor | SymbolKind::Namespace);
        // `false` sorts first.
        [
            symbol.kind == SymbolKind::Alias,
            paths::is_test(path) || is_in_test_module(definition),
            paths::is_vendored(path),
            symbol.is_declaration,
            is_minor_kind,
        ]
    });
}

pub fn is_in_test_module(definition: &Definition) -> bool {
    symbol::ancestors(&definition.file.stored.symbols, definition.symbol()).any(|ancestor| {
        ancestor.kind == SymbolKind::Module && matches!(ancestor.name.as_str(), "test" | "tests")
    })
}

/// What a question about uses is about.
pub enum Subject {
    One(Target),
    /// A name with no definition, or a bare name that several things have.
    AnyOfName(String),
}

pub fn find_subject(context: &mut CallContext) -> Result<Subject, PluginError> {
    let requested = context.arguments.name.clone();
    match find_at_position(context, &requested)? {
        Some(NameAtPosition::Definition(definition)) => {
            Ok(Subject::One(context.resolver.target_for(&definition)))
        }
        Some(NameAtPosition::Uses(source, positions)) => {
            Ok(subject_of_use(context, &source, positions[0]))
        }
        None => subject_of_name(context, &requested),
    }
}

fn subject_of_use(context: &mut CallContext, source: &ParsedSource, position: u32) -> Subject {
    let name = source
        .text_of(source.facts.uses[position as usize].name)
        .into_owned();
    let mut target = Target {
        name: name.clone(),
        entities: Vec::new(),
    };
    for entity in context.resolver.meaning(source, position) {
        match &entity {
            Entity::Definition(definition) => {
                // An import may have given the definition another name.
                target.name = definition.name().into();
                target
                    .entities
                    .extend(context.resolver.target_for(definition).entities);
            }
            Entity::Local(..) => target.entities.push(entity),
            _ => {}
        }
    }
    if target.entities.is_empty() {
        let note = format!(
            "that {name} leads to no definition in the project, so these are the uses of any {name}"
        );
        context.answer.add_note(&note);
        return Subject::AnyOfName(name);
    }
    Subject::One(target)
}

fn subject_of_name(context: &mut CallContext, requested: &str) -> Result<Subject, PluginError> {
    let mut definitions = find_by_name(context, requested)?.definitions;
    // A constructor with its class's name is no other thing than the class.
    if definitions
        .iter()
        .any(|definition| definition.symbol().kind.is_type_or_module())
    {
        definitions.retain(|definition| !definition.is_named_after_its_class());
    }
    let has_alias = definitions
        .iter()
        .any(|definition| definition.symbol().kind == SymbolKind::Alias);
    let Some(best) = definitions.first().filter(|_| !has_alias).cloned() else {
        return Ok(Subject::AnyOfName(requested.into()));
    };

    let mut target = context.resolver.target_for(&best);
    let is_qualified =
        best.name() != requested && !QualifiedName::parse(requested).qualifiers.is_empty();
    for definition in definitions {
        if target
            .entities
            .contains(&Entity::Definition(definition.clone()))
        {
            continue;
        }
        if !is_qualified {
            return Ok(Subject::AnyOfName(requested.into()));
        }
        target
            .entities
            .extend(context.resolver.target_for(&definition).entities);
    }
    Ok(Subject::One(target))
}

/// The file of a position, and where the names start that it may mean.
pub struct NamesAtPosition {
    pub source: Rc<ParsedSource>,
    pub lines: SourceFile,
    pub offsets: Vec<u32>,
}

pub fn names_at_position(
    context: &mut CallContext,
    position: &paths::Position,
) -> Result<NamesAtPosition, PluginError> {
    let path = paths::normalize(position.path, &context.project_path);
    let Some(file) = context.resolver.project.file_at(&path) else {
        context.resolver.project.check()?;
        return Err(PluginError::Refused(paths::not_indexed_message(&path)));
    };
    let Some(source) = context.resolver.project.source(&file) else {
        let status = file.indexed.summary.status;
        let cause = match &file.indexed.failure {
            Some(reason) => reason.clone(),
            None if status.is_parsed() => "changing".into(),
            None => status.describe(context.max_file_bytes),
        };
        return Err(PluginError::Refused(format!(
            "{path} is {cause}; ask for the name itself"
        )));
    };

    let lines = SourceFile::new(&path, source.text.clone());
    let mut offsets = name_offsets_at(&source, &lines, position);
    offsets.sort_unstable();
    offsets.dedup();
    if position.column.is_none() {
        offsets = narrow_to_likely_names(context, &source, offsets);
    }
    Ok(NamesAtPosition {
        source,
        lines,
        offsets,
    })
}

/// Returns `None` if `argument` is no position. Fails if it is one, but no single name stands there.
pub fn find_at_position(
    context: &mut CallContext,
    argument: &str,
) -> Result<Option<NameAtPosition>, PluginError> {
    let Some(position) = paths::Position::parse(argument) else {
        return Ok(None);
    };
    let NamesAtPosition {
        source,
        lines,
        offsets,
    } = names_at_position(context, &position)?;
    match offsets[..] {
        [] => Err(PluginError::Refused(format!(
            "there is no name at {argument}; lines and columns count from 1, and columns count bytes"
        ))),
        [offset] => Ok(Some(name_at_offset(source, offset))),
        _ => {
            let columns = offsets
                .iter()
                .map(|offset| lines.column(*offset).to_string());
            Err(PluginError::Refused(format!(
                "{argument} has several names; add the column of one: {}",
                abbreviate_list(columns.collect())
            )))
        }
    }
}

/// Returns where the names start that are on the position's line and, if it has a column, cover that.
fn name_offsets_at(
    source: &ParsedSource,
    lines: &SourceFile,
    position: &paths::Position,
) -> Vec<u32> {
    let definitions = source
        .facts
        .definitions
        .iter()
        .map(|definition| definition.name.span);
    let uses = source.facts.uses.iter().map(|name_use| name_use.name.span);

    let mut offsets = Vec::new();
    for span in definitions.chain(uses) {
        if span.start == span.end || lines.line_number(span.start) != position.line {
            continue;
        }
        let first_column = lines.column(span.start) as u32;
        let columns = first_column..first_column + (span.end - span.start);
        if position
            .column
            .is_none_or(|column| columns.contains(&column))
        {
            offsets.push(span.start);
        }
    }
    // A name such as `operator bool` may have others inside it.
    if position.column.is_some() {
        offsets = Vec::from_iter(offsets.into_iter().min());
    }
    offsets
}

/// Of the names on a line, keeps those that it defines or, without any, those that the project defines.
fn narrow_to_likely_names(
    context: &mut CallContext,
    source: &Rc<ParsedSource>,
    offsets: Vec<u32>,
) -> Vec<u32> {
    let mut defined_here = Vec::new();
    let mut defined_in_project = Vec::new();
    for &offset in &offsets {
        match name_at_offset(source.clone(), offset) {
            NameAtPosition::Definition(_) => defined_here.push(offset),
            NameAtPosition::Uses(_, positions) => {
                let entities = context.resolver.meaning(source, positions[0]);
                if entities
                    .iter()
                    .any(|entity| matches!(entity, Entity::Definition(_) | Entity::Unknown))
                {
                    defined_in_project.push(offset);
                }
            }
        }
    }
    [defined_here, defined_in_project]
        .into_iter()
        .find(|list| !list.is_empty())
        .unwrap_or(offsets)
}

/// A definition or a use must start at `offset`.
pub fn name_at_offset(source: Rc<ParsedSource>, offset: u32) -> NameAtPosition {
    let mut positions = Vec::new();
    for (name_use, position) in source.facts.uses.iter().zip(0..) {
        if name_use.name.span.start == offset {
            positions.push(position);
        }
    }
    let symbols = source.file.symbols();
    let symbol = symbols.iter().position(|symbol| {
        symbol.name_offset == offset && (symbol.kind.defines_name() || positions.is_empty())
    });
    match symbol {
        Some(position) => NameAtPosition::Definition(source.file.definition(position)),
        None => NameAtPosition::Uses(source, positions),
    }
}
