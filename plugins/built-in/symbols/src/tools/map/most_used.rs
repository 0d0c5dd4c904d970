//! Finds the definitions that the most files use.
//!
//! Resolving every use would take minutes in a large project. So names are counted in a *sample* of the
//! source files, and a few uses of each common name are resolved to learn what it means.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use guest::PluginError;
use guest::file_kind::FileKind;
use guest::page::Hit;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MapFile, size_of_hit};
use crate::index::Fields;
use crate::resolve::{Definition, ParsedSource, definitions_in};
use crate::symbol::{Symbol, SymbolKind};
use crate::tools::CallContext;
use crate::tools::source::HitStyle;

/// The sample's size, in the index's unit of weight: about one for each use of a name.
const SAMPLE_WEIGHT: u64 = 120_000;
/// One name is resolved for this many bytes of the answer. Most names turn out to be variables or methods.
const BYTES_PER_EXAMINED_NAME: usize = 15;
/// The commonest names of all are those of methods, so even a short answer needs this many.
const MIN_EXAMINED_NAMES: usize = 170;
/// How many files' uses of one name are resolved.
const FILES_TO_RESOLVE: usize = 3;
/// The least share of those uses that must mean one definition.
const MIN_SHARE: f64 = 0.3;
/// A name with more definitions, such as `init`, is not resolved.
const MAX_DEFINITIONS: usize = 20;
/// A type tells a newcomer more than a helper function that is used as often.
const TYPE_FACTOR: f64 = 2.0;
/// Multiplies a score once for each better definition in the same file.
const SAME_FILE_FACTOR: f64 = 0.5;
const MAX_SIGNATURE_BYTES: usize = 90;

/// A file of the sample that uses a name, and the position of its first such use.
type FirstUse<'a> = (&'a Rc<ParsedSource>, u32);

struct UsedDefinition {
    definition: Definition,
    /// How many other files of the sample use it, by estimate.
    file_count: f64,
    score: f64,
}

/// Parses all the source files or, if they are too many, some that are spread evenly among them.
pub fn read_sample(context: &mut CallContext, files: &[MapFile]) -> Vec<Rc<ParsedSource>> {
    let weight_of = |file: &MapFile| u64::from(file.indexed.document.weight);
    let mut candidates = Vec::from_iter(files);
    candidates.retain(|file| file.is_parsed_source() && weight_of(file) < SAMPLE_WEIGHT / 5);
    let total_weight: u64 = candidates.iter().map(|file| weight_of(file)).sum();
    let step = total_weight.div_ceil(SAMPLE_WEIGHT).max(1) as usize;

    let project = &mut context.resolver.project;
    let mut chosen = Vec::new();
    for file in candidates.into_iter().step_by(step) {
        chosen.push(project.file(file.indexed.clone()));
    }
    // Names are resolved in the first files that use them, and each such file costs a look at its imports.
    chosen.sort_by_key(|file| Reverse(file.indexed.document.weight));
    project.parse_all(&chosen);
    chosen
        .iter()
        .filter_map(|file| project.source(file))
        .collect()
}

/// Returns the hits for the most used definitions in `files`, the first of which fill `max_bytes`.
pub fn find(
    context: &mut CallContext,
    files: &[MapFile],
    sample: &[Rc<ParsedSource>],
    max_bytes: usize,
) -> Result<Vec<Hit>, PluginError> {
    let mut used = Vec::new();
    let max_examined = MIN_EXAMINED_NAMES.max(max_bytes / BYTES_PER_EXAMINED_NAME);
    let mut examined_count = 0;
    for (name, first_uses) in count_names(sample) {
        if examined_count > max_examined || context.resolver.project.has_run_out() {
            break;
        }
        let defining_files = context.index().definitions(&name, Fields::Excluded)?;
        if !(1..=MAX_DEFINITIONS).contains(&defining_files.len()) {
            continue;
        }
        examined_count += 1;
        if let Some(found) = resolve_name(context, &first_uses)
            && let Ok(position) =
                files.binary_search_by(|file| file.path().cmp(found.definition.file.path()))
            && files[position].is_parsed_source()
        {
            used.push(found);
        }
    }
    rank(&mut used);

    let mut hits = Vec::new();
    let mut used_bytes = 0;
    for found in used {
        if used_bytes > max_bytes {
            break;
        }
        if let Some(hit) = to_hit(context, &found, sample.len()) {
            used_bytes += size_of_hit(&hit);
            hits.push(hit);
        }
    }
    Ok(hits)
}

/// Returns each name with the files that use it. The name that most files use comes first.
fn count_names(sample: &[Rc<ParsedSource>]) -> Vec<(String, Vec<FirstUse<'_>>)> {
    let mut uses_by_name: FxHashMap<String, Vec<FirstUse>> = FxHashMap::default();
    for source in sample {
        let mut seen = FxHashSet::default();
        for (name_use, position) in source.facts.uses.iter().zip(0..) {
            let name = source.text_of(name_use.name);
            if seen.insert(name.clone()) {
                uses_by_name
                    .entry(name.into_owned())
                    .or_default()
                    .push((source, position));
            }
        }
    }
    let mut names = Vec::from_iter(uses_by_name);
    names.sort_by(|(a, a_uses), (b, b_uses)| {
        (Reverse(a_uses.len()), a).cmp(&(Reverse(b_uses.len()), b))
    });
    names
}

/// Returns the definition that most of a name's uses mean, if that is a type or a function.
fn resolve_name(context: &mut CallContext, first_uses: &[FirstUse]) -> Option<UsedDefinition> {
    let resolved_uses = &first_uses[..first_uses.len().min(FILES_TO_RESOLVE)];
    let mut meanings = Vec::new();
    for (source, position) in resolved_uses {
        let entities = context.resolver.meaning(source, *position);
        // In C, a name may mean any of several definitions. The outermost is most likely the shared one.
        let likeliest = definitions_in(&entities)
            .into_iter()
            .min_by_key(|definition| {
                let path = definition.file.path_in_project();
                let is_source = FileKind::from_path(path) == FileKind::Source;
                (
                    !is_source,
                    definition.symbol().is_declaration,
                    path.matches('/').count(),
                )
            });
        meanings.extend(likeliest.filter(is_worth_showing));
    }

    let count_of =
        |definition: &Definition| meanings.iter().filter(|other| *other == definition).count();
    let definition = meanings
        .iter()
        .max_by_key(|definition| count_of(definition))?;
    let share = count_of(definition) as f64 / resolved_uses.len() as f64;
    let other_files = first_uses
        .iter()
        .filter(|(source, _)| source.file != definition.file);
    let file_count = share * other_files.count() as f64;
    if file_count == 0.0 || share < MIN_SHARE {
        return None;
    }
    let factor = if definition.symbol().kind.is_callable() {
        1.0
    } else {
        TYPE_FACTOR
    };
    Some(UsedDefinition {
        definition: definition.clone(),
        file_count,
        score: factor * file_count,
    })
}

fn is_worth_showing(definition: &Definition) -> bool {
    use SymbolKind::{
        Class, Component, Enum, Function, Interface, Object, Struct, Trait, Type, Union,
    };
    let symbol = definition.symbol();
    let is_type = matches!(
        symbol.kind,
        Class | Component | Enum | Interface | Object | Struct | Trait | Type | Union
    );
    let is_nested = definition
        .parent()
        .is_some_and(|parent| parent.symbol().kind.has_members());
    !is_nested && !symbol.is_declaration && (is_type || symbol.kind == Function)
}

/// Sorts the best first, so that one file of helpers does not fill the list.
fn rank(used: &mut Vec<UsedDefinition>) {
    used.sort_by(|a, b| b.score.total_cmp(&a.score));
    // An import may have given one definition a second name.
    let mut seen = FxHashSet::default();
    used.retain(|found| seen.insert(found.definition.key()));

    let mut factors_by_file: BTreeMap<usize, f64> = BTreeMap::new();
    for found in used.iter_mut() {
        let factor = factors_by_file
            .entry(found.definition.file.id)
            .or_insert(1.0);
        found.score *= *factor;
        *factor *= SAME_FILE_FACTOR;
    }
    used.sort_by(|a, b| b.score.total_cmp(&a.score));
}

/// Returns `None` if the definition's file has changed since it was indexed.
fn to_hit(context: &mut CallContext, found: &UsedDefinition, sample_size: usize) -> Option<Hit> {
    let definition = &found.definition;
    let source = context.read_source(&definition.file.indexed)?;
    let mut hit = source.symbol_hit(
        definition.file.symbols(),
        definition.symbol(),
        HitStyle::WithContainer,
    );
    let signature = shorten(source.signature(definition.symbol()), definition.symbol());
    let percent = (100.0 * found.file_count / sample_size as f64).ceil() as u32;
    hit.text = format!("{signature}  [used by {percent}%]");
    hit.fields["role"] = "definition".into();
    hit.fields["usedByPercent"] = percent.into();
    Some(hit)
}

/// Leaves out a signature's comments, the fields of a C `typedef struct`, and whatever is too long.
fn shorten(mut signature: String, symbol: &Symbol) -> String {
    if !symbol.kind.is_callable() && signature.contains('{') {
        return format!("{} {}", symbol.kind.name(), symbol.name);
    }
    while let Some(start) = signature.find("/*") {
        let end = signature[start..]
            .find("*/")
            .map_or(signature.len(), |length| start + length + 2);
        signature = format!("{}{}", &signature[..start], signature[end..].trim_start());
    }
    if signature.len() > MAX_SIGNATURE_BYTES {
        signature.truncate(signature.floor_char_boundary(MAX_SIGNATURE_BYTES));
        signature.push('…');
    }
    signature
}
