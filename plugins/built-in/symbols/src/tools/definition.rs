//! The `definition` tool: finds where a name is defined, or explains why nothing was found.
//!
//! A *mention* is an occurrence of the name that the parser could not classify, as in a string or near a
//! syntax error.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use guest::PluginError;
use guest::facts::Role;
use guest::page::{Hit, ResultRun};
use guest::paths::{self, abbreviate_list};
use rustc_hash::FxHashSet;

use super::source::{HitStyle, Label, SourceFile};
use super::subject::{self, NameAtPosition, NamesAtPosition, Subject};
use super::{Arguments, CallContext, editor, gaps, implementations, uses};
use crate::index::{self, ParseStatus};
use crate::names::{self, QualifiedName};
use crate::resolve::{self, Definition, Entity, File, ParsedSource, Verdict};
use crate::symbol::{self, Symbol, SymbolKind};

const MAX_SUGGESTIONS: usize = 5;

/// One result.
enum Place {
    /// A definition with the requested name.
    Named(Definition),
    /// A definition that the rules lead to from a position.
    Resolved(Definition),
    /// A definition that matches only by name.
    Possible(Definition),
    /// A local variable or a module, with its name and that name's offset.
    Other(Rc<File>, String, u32),
}

impl Place {
    fn file_and_offset(&self) -> (&Rc<File>, u32) {
        match self {
            Place::Named(definition)
            | Place::Resolved(definition)
            | Place::Possible(definition) => (&definition.file, definition.symbol().name_offset),
            Place::Other(file, _name, offset) => (file, *offset),
        }
    }
}

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    if context.arguments.implementations {
        return run_for_implementations(context);
    }
    let requested = context.arguments.name.clone();
    if context.arguments.fuzzy {
        let definitions = editor::find_fuzzy(context)?;
        write_page(context, definitions.into_iter().map(Place::Named).collect())?;
        let name = QualifiedName::parse(&requested).name;
        // A few letters are a word in many strings.
        let includes_strings = false;
        return report_gaps(context, name, includes_strings);
    }
    if let Some(position) = paths::Position::parse(&requested)
        && position.column.is_none()
    {
        let (places, unresolved_names) = places_for_whole_line(context, &position)?;
        if !places.is_empty() {
            write_page(context, places)?;
            return gaps::report_for_unresolved_names(context, &unresolved_names);
        }
    }
    if let Some(found) = subject::find_at_position(context, &requested)? {
        return run_for_position(context, found);
    }

    let requested_paths = context.arguments.paths.clone();
    let matches = subject::find_by_name_in(context, &requested, &requested_paths)?;
    let is_nothing_found = matches.definitions.is_empty();
    write_page(
        context,
        matches.definitions.into_iter().map(Place::Named).collect(),
    )?;

    let name = QualifiedName::parse(&requested).name;
    if is_nothing_found {
        explain_miss(context, name, matches.rejected_names)?;
    }
    report_gaps(context, name, is_nothing_found)
}

/// Reports the files in which a mention may be a missed definition. A string seldom defines a name, so
/// callers include strings only if there are no results.
fn report_gaps(
    context: &mut CallContext,
    name: &str,
    includes_strings: bool,
) -> Result<(), PluginError> {
    gaps::report_for_name(context, name, |mention| {
        mention.may_hide_definition(includes_strings)
    })
}

fn run_for_implementations(context: &mut CallContext) -> Result<(), PluginError> {
    let mut targets = Vec::new();
    match subject::find_subject(context)? {
        Subject::One(target) => targets.push(target),
        Subject::AnyOfName(name) => {
            for definition in subject::find_by_name(context, &name)?.definitions {
                targets.push(context.resolver.target_for(&definition));
            }
        }
    }
    let Some(name) = targets.first().map(|target| target.name.clone()) else {
        let note = format!(
            "the project has no definition of {}",
            context.arguments.name
        );
        context.answer.add_note(&note);
        return Ok(());
    };

    let mut found = Vec::new();
    let mut possible = Vec::new();
    for target in &targets {
        found.extend(implementations::find(context, target)?);
        possible.extend(implementations::find_possible(context, target)?);
    }
    possible.retain(|definition| !found.contains(definition));
    for list in [&mut found, &mut possible] {
        list.sort_by(|a, b| (a.file.path(), a.position).cmp(&(b.file.path(), b.position)));
        list.dedup();
        subject::sort_best_first(list);
    }
    let mut places: Vec<Place> = found.into_iter().map(Place::Resolved).collect();
    places.extend(possible.into_iter().map(Place::Possible));
    write_page(context, places)?;

    if context.resolver.project.has_run_out() {
        context.answer.add_note(
            "this is too much to resolve in one question, so some implementations may be missing",
        );
    }
    gaps::report_for_implementations(context, &name)
}

/// For a line with several names, returns what they may mean. Failing that, or for a line with no name,
/// returns the definition around the line. Returns no place for a line with one name.
///
/// Also returns the names that could not be resolved.
fn places_for_whole_line(
    context: &mut CallContext,
    position: &paths::Position,
) -> Result<(Vec<Place>, Vec<String>), PluginError> {
    let names = subject::names_at_position(context, position)?;
    if names.offsets.len() == 1 {
        return Ok((Vec::new(), Vec::new()));
    }

    let mut resolved = Vec::new();
    let mut possible = Vec::new();
    let mut unresolved_names = Vec::new();
    for &offset in &names.offsets {
        let (source, positions) = match subject::name_at_offset(names.source.clone(), offset) {
            NameAtPosition::Uses(source, positions) => (source, positions),
            NameAtPosition::Definition(definition) => {
                resolved.push(definition);
                continue;
            }
        };
        let entities = context.resolver.meaning(&source, positions[0]);
        let definitions = resolve::definitions_in(&entities);
        if definitions.is_empty() && entities.contains(&Entity::Unknown) {
            possible.extend(possible_definitions(
                context,
                &source,
                positions[0],
                &entities,
            )?);
            unresolved_names.push(name_of_use(&source, positions[0]));
        }
        resolved.extend(definitions);
    }

    let mut seen = FxHashSet::default();
    resolved.retain(|definition| seen.insert(definition.key()));
    possible.retain(|definition| seen.insert(definition.key()));
    let mut places: Vec<Place> = resolved.into_iter().map(Place::Resolved).collect();
    places.extend(possible.into_iter().map(Place::Possible));
    if places.is_empty() {
        places.extend(definition_around_line(context, &names, position.line));
        return Ok((places, unresolved_names));
    }

    let mut columns = Vec::new();
    for &offset in &names.offsets {
        columns.push(names.lines.column(offset).to_string());
    }
    context.answer.add_note(&format!(
        "that line has several names; to ask about one, add its column: {}",
        abbreviate_list(columns)
    ));
    Ok((places, unresolved_names))
}

/// Returns the innermost definition that has `line`, and adds a note that says so.
fn definition_around_line(
    context: &CallContext,
    names: &NamesAtPosition,
    line: u32,
) -> Option<Place> {
    let file = &names.source.file;
    let innermost = symbol::without_aliases(file.symbols())
        .iter()
        .rposition(|symbol| names.lines.lines_with_doc(symbol).contains(&line))?;
    context
        .answer
        .add_note("no name on that line leads to a definition, so this is the one around it");
    Some(Place::Named(file.definition(innermost)))
}

fn name_of_use(source: &ParsedSource, position: u32) -> String {
    let name = source.facts.uses[position as usize].name;
    source.text_of(name).into_owned()
}

/// Returns the definitions that an unresolved use may mean, nearest first.
fn possible_definitions(
    context: &mut CallContext,
    source: &ParsedSource,
    position: u32,
    entities: &[Entity],
) -> Result<Vec<Definition>, PluginError> {
    let name = name_of_use(source, position);
    let mut candidates = subject::find_by_name(context, &name)?.definitions;
    candidates.retain(|candidate| {
        context
            .resolver
            .may_mean(source, position, entities, candidate)
    });
    sort_nearest_first(&mut candidates, &source.file);
    Ok(candidates)
}

fn run_for_position(context: &mut CallContext, found: NameAtPosition) -> Result<(), PluginError> {
    let (source, positions) = match found {
        NameAtPosition::Definition(definition) => {
            let mut parts = context.resolver.target_for(&definition).definitions();
            subject::sort_best_first(&mut parts);
            return write_page(context, parts.into_iter().map(Place::Resolved).collect());
        }
        NameAtPosition::Uses(source, positions) => (source, positions),
    };

    let mut entities = Vec::new();
    for &position in &positions {
        entities.extend(context.resolver.meaning(&source, position));
    }
    let name = name_of_use(&source, positions[0]);
    let mut places = resolved_places(context, &source, &name, &entities);
    if !places.is_empty() {
        return write_page(context, places);
    }

    let candidates = possible_definitions(context, &source, positions[0], &entities)?;
    places.extend(candidates.into_iter().map(Place::Possible));

    let is_nothing_found = places.is_empty();
    write_page(context, places)?;
    uses::note_budget(context);
    if is_nothing_found && !entities.contains(&Entity::Unknown) {
        context
            .answer
            .add_note(&format!("that {name} comes from outside the project"));
        return Ok(());
    }
    if is_nothing_found {
        context.answer.add_note(&format!(
            "nothing that the project defines fits that {name}"
        ));
    }
    report_gaps(context, &name, is_nothing_found)
}

fn resolved_places(
    context: &mut CallContext,
    source: &ParsedSource,
    name: &str,
    entities: &[Entity],
) -> Vec<Place> {
    let mut definitions = Vec::new();
    let mut other_places = Vec::new();
    for entity in entities {
        match entity {
            Entity::Definition(definition) if !definitions.contains(definition) => {
                definitions.push(definition.clone())
            }
            Entity::Local(file, binding) if *file == source.file => {
                let offset = source.facts.bindings[*binding as usize].name.span.start;
                other_places.push(Place::Other(file.clone(), name.into(), offset));
            }
            Entity::Module(paths) => {
                for path in paths.iter() {
                    if let Some(file) = context.resolver.project.file_at(path) {
                        other_places.push(Place::Other(file, name.into(), 0));
                    }
                }
            }
            _ => {}
        }
    }
    sort_nearest_first(&mut definitions, &source.file);
    definitions
        .into_iter()
        .map(Place::Resolved)
        .chain(other_places)
        .collect()
}

/// Sorts as `subject::sort_best_first` does, and otherwise by nearness to `file`. A definition in that very file
/// comes first, even if it is a test.
fn sort_nearest_first(definitions: &mut [Definition], file: &Rc<File>) {
    definitions.sort_by_key(|definition| {
        Reverse(paths::shared_folder_count(
            definition.file.path(),
            file.path(),
        ))
    });
    subject::sort_best_first(definitions);
    definitions.sort_by_key(|definition| {
        let symbol = definition.symbol();
        definition.file != *file || symbol.is_declaration || symbol.kind == SymbolKind::Alias
    });
}

/// Adds the requested page of the places in the requested path to the answer. Fails if the call's cursor is
/// invalid or out of date.
fn write_page(context: &mut CallContext, mut places: Vec<Place>) -> Result<(), PluginError> {
    context.resolver.project.check()?;
    places.retain(|place| context.is_in_requested_path(&place.file_and_offset().0.indexed));
    let mut page = context.requested_page(places.len())?;
    let on_page = &places[page.remaining_in(0, places.len())];

    for same_file in on_page.chunk_by(|a, b| a.file_and_offset().0 == b.file_and_offset().0) {
        // `source` is `None` if the file has changed, and `push` then skips the result.
        let source = context.read_source(&same_file[0].file_and_offset().0.indexed);
        for place in same_file {
            let hit = source
                .as_ref()
                .map(|source| place_hit(source, place, &context.arguments));
            page.push(context.answer, hit);
        }
    }

    // `finish` hashes these runs into the cursor, to notice if the results change between pages.
    let mut runs = Vec::new();
    for place in &places {
        let (file, offset) = place.file_and_offset();
        runs.push(ResultRun {
            document: &file.indexed.document,
            first: offset as usize,
            count: 1,
        });
    }
    page.finish(context.answer, &runs)
}

fn place_hit(source: &SourceFile, place: &Place, arguments: &Arguments) -> Hit {
    let (definition, match_name) = match place {
        Place::Named(definition) => (definition, None),
        Place::Resolved(definition) => (definition, Some("resolved")),
        Place::Possible(definition) => (definition, Some("name")),
        Place::Other(file, name, offset) => {
            let mut label = Label::for_verdict(&Verdict::Resolved, Role::Unknown);
            label.fields["role"] = "declaration".into();
            return source.use_hit(file.symbols(), name, *offset, label);
        }
    };

    let symbol = definition.symbol();
    let mut hit = source.symbol_hit(
        &definition.file.stored.symbols,
        symbol,
        HitStyle::WithContainer,
    );
    if let Some(match_name) = match_name {
        hit.fields["match"] = match_name.into();
    }
    if let Place::Possible(_) = place {
        hit.text += "  [by name]";
    }
    if arguments.body {
        add_body(&mut hit, source, symbol);
    }
    if arguments.for_editor {
        editor::add_details(&mut hit, source, symbol);
    }
    hit
}

fn add_body(hit: &mut Hit, source: &SourceFile, symbol: &Symbol) {
    if let Some(doc) = source.doc_comment_above(symbol) {
        hit.text += &format!("\n{doc}");
        hit.fields["doc"] = doc.into();
    }
    let body = source.body(symbol);
    hit.text += &format!("\n{body}");
    hit.fields["body"] = body.into();
}

/// Adds notes that help after nothing was found. If `name` is defined with other qualifiers, a note
/// lists those `rejected_names`. Otherwise, notes list similar names and the files that use `name`.
/// Fails if the `path` argument matches no indexed file.
fn explain_miss(
    context: &mut CallContext,
    name: &str,
    rejected_names: BTreeSet<String>,
) -> Result<(), PluginError> {
    context.check_requested_path()?;

    let requested = context.arguments.name.clone();
    if !rejected_names.is_empty() {
        let list = abbreviate_list(rejected_names.into_iter().collect());
        context.answer.add_note(&format!(
            "no definition of {requested}; that name is defined as: {list}"
        ));
        return Ok(());
    }

    let suggestions = similar_names(context, name)?;
    if !suggestions.is_empty() {
        let list = abbreviate_list(suggestions);
        context.answer.add_note(&format!(
            "no definition of {requested}; close names: {list}"
        ));
    }

    // If the definition may be in code that was not parsed, the guesses in the note below would
    // mislead. `run` reports that code as a gap: a file that may hold more results.
    if may_be_defined_in_unparsed_code(context, name)? {
        return Ok(());
    }
    let paths_with_uses = paths_using_name(context, name)?;
    if !paths_with_uses.is_empty() {
        let list = abbreviate_list(paths_with_uses);
        context.answer.add_note(&format!(
            "{name} is used in {list}; it may be a local variable, come from a dependency, or be made by a macro"
        ));
    }
    Ok(())
}

/// Returns whether the name occurs in code that was not parsed, or near a syntax error.
fn may_be_defined_in_unparsed_code(
    context: &mut CallContext,
    name: &str,
) -> Result<bool, PluginError> {
    let includes_strings = false;
    let mentions = context.index().mentions(name, |mention| {
        mention.may_hide_definition(includes_strings)
    })?;
    // A file of prose or data is not parsed either, but holds no code.
    let is_mentioned_in_code = mentions
        .iter()
        .any(|(file, _)| file.summary.status != ParseStatus::ProseOrData);
    Ok(is_mentioned_in_code)
}

fn paths_using_name(context: &mut CallContext, name: &str) -> Result<Vec<String>, PluginError> {
    let mut paths = Vec::new();
    for (file, _) in context.index().uses(index::name_hash(name.as_bytes()))? {
        if context.is_in_requested_path(&file) {
            paths.push(file.document.path);
        }
    }
    Ok(paths)
}

/// Returns up to `MAX_SUGGESTIONS` defined names that differ from `name` only by case, underscores
/// or a typo, the closest first.
fn similar_names(context: &mut CallContext, name: &str) -> Result<Vec<String>, PluginError> {
    let normalized = normalized_name(name);
    let characters = character_set(name);
    let max_edits = names::max_edits(normalized.len());

    let mut by_distance = BTreeSet::new();
    context
        .index()
        .visit_close_names(name, max_edits, |other| {
            if other == name {
                return;
            }
            // Rule out most names by their sets of characters, which is much quicker than computing the
            // distance. One edit changes the set by at most two characters: one added and one removed.
            let differing_characters = (character_set(other) ^ characters).count_ones() as usize;
            if differing_characters > 2 * max_edits {
                return;
            }
            let distance = strsim::osa_distance(&normalized, &normalized_name(other));
            if distance <= max_edits {
                by_distance.insert((distance, other.to_owned()));
            }
        })?;

    let closest = by_distance.into_iter().take(MAX_SUGGESTIONS);
    Ok(closest.map(|(_distance, name)| name).collect())
}

fn normalized_name(name: &str) -> String {
    let bytes: Vec<u8> = names::normalized_bytes(name).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns the bytes of the normalized name as a bit set. A byte above 127 shares a bit with an
/// ASCII byte.
fn character_set(name: &str) -> u128 {
    let mut set = 0_u128;
    for byte in names::normalized_bytes(name) {
        set |= 1_u128 << (byte % 128);
    }
    set
}
