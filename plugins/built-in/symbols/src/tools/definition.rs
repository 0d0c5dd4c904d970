//! The `definition` tool: finds where a name is defined, or explains why nothing was found.
//!
//! The requested name may have *qualifiers*, such as `Cart` in `Cart::total`. A *mention* is an
//! occurrence of the name that the parser could not classify, as in a string or near a syntax
//! error.

use std::collections::BTreeSet;

use guest::PluginError;
use guest::page::{Hit, ResultRun};
use guest::paths::{self, abbreviate_list};

use super::source::{HitStyle, SourceFile};
use super::{CallContext, gaps};
use crate::index::{self, IndexedFile, ParseStatus};
use crate::names::{self, QualifiedName};
use crate::symbol::{self, Symbol, SymbolKind};

const MAX_SUGGESTIONS: usize = 5;

/// A symbol that matches the requested name. The fields are in the order by which results are
/// sorted, and `false` sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_alias: bool,
    is_test: bool,
    is_vendored: bool,
    is_declaration: bool,
    /// Whether the symbol's kind is less likely to be meant: a constructor or a namespace ranks
    /// below a class, and a field below a function.
    is_minor_kind: bool,
    /// The position of the symbol's file in `Matches::files`.
    file_position: usize,
    /// The position of the symbol in its file's list of symbols.
    symbol_position: usize,
    /// Whether the qualifiers name the containers directly around the symbol. This field never
    /// decides the order.
    matches_exactly: bool,
}

/// The result of looking up one name.
#[derive(Default)]
struct Matches {
    files: Vec<IndexedFile>,
    /// The best candidate comes first.
    candidates: Vec<Candidate>,
    /// The full names of the symbols that have the name, but not the requested qualifiers.
    rejected_names: BTreeSet<String>,
}

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let requested = context.arguments.name.clone();
    let qualified = QualifiedName::parse(&requested);
    let matches = find_with_fallbacks(context, &requested, &qualified)?;
    write_page(context, &matches)?;

    let is_nothing_found = matches.candidates.is_empty();
    if is_nothing_found {
        explain_miss(context, qualified.name, matches.rejected_names)?;
    }

    // Report the files in which a mention may be a missed definition. A string seldom defines a
    // name, so strings count only if there are no results.
    let includes_strings = is_nothing_found;
    gaps::report_for_name(context, qualified.name, |mention| {
        mention.may_hide_definition(includes_strings)
    })
}

/// Looks up `qualified`, which is the parsed form of `requested`. If that finds nothing, tries the
/// other ways to read `requested`.
fn find_with_fallbacks(
    context: &mut CallContext,
    requested: &str,
    qualified: &QualifiedName,
) -> Result<Matches, PluginError> {
    let mut matches = find_matches(context, qualified)?;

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
        let is_already_tried = fallback == *qualified;
        if matches.candidates.is_empty() && !is_already_tried {
            let fallback_matches = find_matches(context, &fallback)?;
            // Keep the `rejected_names` of the first lookup, which `explain_miss` shows.
            matches.files = fallback_matches.files;
            matches.candidates = fallback_matches.candidates;
        }
    }
    Ok(matches)
}

/// Finds the symbols that match the qualifiers exactly or, if none does, loosely. `cart::total`
/// matches a `total` in `mod cart` exactly, and a `total` in `cart.rs` loosely.
fn find_matches(
    context: &mut CallContext,
    qualified: &QualifiedName,
) -> Result<Matches, PluginError> {
    let mut matches = Matches::default();
    for (file, positions) in context.index.definitions(qualified.name)? {
        if !context.is_in_requested_path(&file) {
            continue;
        }

        let symbols = context.index.symbols(&file)?;
        let path = &file.document.path;
        let file_position = matches.files.len();
        for position in positions {
            let symbol = &symbols[position as usize];
            let containers = symbol::container_names(&symbols, symbol);
            if qualified.matches_loosely(path, &containers) {
                matches.candidates.push(Candidate {
                    is_alias: symbol.kind == SymbolKind::Alias,
                    is_test: paths::is_test(path) || is_in_test_module(&symbols, symbol),
                    is_vendored: paths::is_vendored(path),
                    is_declaration: symbol.is_declaration,
                    is_minor_kind: is_minor_kind(symbol.kind),
                    file_position,
                    symbol_position: position as usize,
                    matches_exactly: qualified.matches_exactly(&containers),
                });
            } else {
                matches
                    .rejected_names
                    .insert(symbol::full_name(&symbols, symbol));
            }
        }
        matches.files.push(file);
    }

    let candidates = &mut matches.candidates;
    if candidates.iter().any(|candidate| candidate.matches_exactly) {
        candidates.retain(|candidate| candidate.matches_exactly);
    }
    candidates.sort();
    Ok(matches)
}

fn is_in_test_module(file_symbols: &[Symbol], symbol: &Symbol) -> bool {
    symbol::ancestors(file_symbols, symbol).any(|ancestor| {
        ancestor.kind == SymbolKind::Module && matches!(ancestor.name.as_str(), "test" | "tests")
    })
}

fn is_minor_kind(kind: SymbolKind) -> bool {
    kind.is_data() || matches!(kind, SymbolKind::Constructor | SymbolKind::Namespace)
}

/// Adds the requested page of the candidates to the answer. Fails if the call's cursor is invalid
/// or out of date.
fn write_page(context: &mut CallContext, matches: &Matches) -> Result<(), PluginError> {
    let total = matches.candidates.len();
    let mut page = context.requested_page(total)?;
    let indexes_on_page = page.remaining_in(0, total);
    let on_page = &matches.candidates[indexes_on_page];

    for same_file in on_page.chunk_by(|a, b| a.file_position == b.file_position) {
        let file = &matches.files[same_file[0].file_position];
        let symbols = context.index.symbols(file)?;
        let source = context.read_source(file);
        for candidate in same_file {
            // `source` is `None` if the file has changed, and `push` then skips the result.
            let hit = source.as_ref().map(|source| {
                let symbol = &symbols[candidate.symbol_position];
                definition_hit(source, &symbols, symbol, context.arguments.body)
            });
            page.push(context.answer, hit);
        }
    }

    // `finish` hashes these runs into the cursor, to notice if the results change between pages.
    let runs: Vec<ResultRun> = matches
        .candidates
        .iter()
        .map(|candidate| ResultRun {
            document: &matches.files[candidate.file_position].document,
            first: candidate.symbol_position,
            count: 1,
        })
        .collect();
    page.finish(context.answer, &runs)
}

fn definition_hit(
    source: &SourceFile,
    file_symbols: &[Symbol],
    symbol: &Symbol,
    includes_body: bool,
) -> Hit {
    let mut hit = source.symbol_hit(file_symbols, symbol, HitStyle::WithContainer);
    if includes_body {
        let body = source.body(symbol);
        if let Some(doc) = source.doc_comment_above(symbol) {
            hit.text += &format!("\n{doc}");
            hit.fields["doc"] = doc.into();
        }
        hit.text += &format!("\n{body}");
        hit.fields["body"] = body.into();
    }
    hit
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
    let mentions = context.index.mentions(name, |mention| {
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
    for (file, _) in context.index.uses(index::name_hash(name.as_bytes()))? {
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
    // Each edit changes the length by at most one. `max_edits` never exceeds the length.
    let lengths = normalized.len() - max_edits..=normalized.len() + max_edits;

    let mut by_distance = BTreeSet::new();
    context.index.visit_defined_names(lengths, |other| {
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
