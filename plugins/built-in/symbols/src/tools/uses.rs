//! Finds the uses of a *target*, the one thing that a question asks about, and sorts each by whether it
//! means that target.

use std::cmp::Reverse;
use std::rc::Rc;

use guest::PluginError;
use guest::facts::{Role, Value};
use guest::paths;

use super::{CallContext, implicit_uses};
use crate::index::{self, IndexedFile};
use crate::resolve::{self, Definition, Entity, File, ParsedSource, Target, Verdict};

/// How many files are parsed at once. Between two batches, the budget also serves to resolve their uses.
pub const BATCH_FILES: usize = 32;
/// The most other names that imports may give to one target.
const MAX_OTHER_NAMES: usize = 64;

/// The uses of a name in one file, at most one to a line.
pub struct FileUses {
    pub file: IndexedFile,
    pub uses: Vec<FoundUse>,
}

#[derive(Clone)]
pub struct FoundUse {
    pub name: Rc<str>,
    pub offset: u32,
    pub role: Role,
    pub verdict: Verdict,
}

/// A name to search for: the target's own, or one that an import has given it.
#[derive(PartialEq)]
struct Search {
    name: Rc<str>,
    /// The one file that can use the name, if it is not exported.
    only_in: Option<String>,
}

/// Returns the uses of the target in the files that `is_wanted` accepts, in order of path. Those that
/// belong elsewhere are among them.
pub fn find_uses(
    context: &mut CallContext,
    target: &Target,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<FileUses>, PluginError> {
    let only_in = match target.entities.first() {
        Some(Entity::Local(file, _)) => Some(file.path().to_owned()),
        _ => None,
    };
    let mut searches = vec![Search {
        name: target.name.as_str().into(),
        only_in,
    }];
    if resolve::is_setter(&target.name) {
        searches.push(Search {
            name: target.name.trim_end_matches('=').into(),
            only_in: None,
        });
    }
    let own_name_count = searches.len();
    searches.extend(default_import_names(context, target)?);

    let mut found: Vec<FileUses> = Vec::new();
    let mut next = 0;
    while next < searches.len().min(MAX_OTHER_NAMES) {
        let name = searches[next].name.clone();
        let mut files = context.index().uses(index::name_hash(name.as_bytes()))?;
        if let Some(path) = &searches[next].only_in {
            files.retain(|(file, _)| file.document.path == *path);
        }
        let is_own_name = next < own_name_count;
        for mut file_uses in classify_files(context, target, &name, files, &mut searches, is_wanted)
        {
            // Under another name, a use that the rules do not lead to the target is hardly one of its own.
            if !is_own_name && has_name_rules(context, &file_uses.file) {
                file_uses
                    .uses
                    .retain(|found| found.verdict == Verdict::Resolved);
            }
            found.push(file_uses);
        }
        next += 1;
    }
    found.extend(implicit_uses::find(context, target, is_wanted)?);
    context.resolver.project.check()?;

    found.retain(|file_uses| is_wanted(&file_uses.file.document.path));
    Ok(merge_by_path(context, found))
}

fn has_name_rules(context: &mut CallContext, indexed: &IndexedFile) -> bool {
    let file = context.resolver.project.file(indexed.clone());
    !file.stored.family.is_empty()
}

/// Returns the names under which other files may import the target as their module's default export.
fn default_import_names(
    context: &mut CallContext,
    target: &Target,
) -> Result<Vec<Search>, PluginError> {
    let mut searches = Vec::new();
    for definition in target.definitions() {
        let Some(source) = context.resolver.project.source(&definition.file) else {
            continue;
        };
        let has_default_export = source.facts.imports.iter().any(|import| {
            import.is_exported
                && import
                    .local
                    .is_some_and(|local| source.is_named(local, "default"))
        });
        if !has_default_export || definition.symbol().parent.is_some() {
            continue;
        }
        let hash = index::default_import_hash(definition.file.path());
        for (indexed, offsets) in context.index().uses(hash)? {
            let file = context.resolver.project.file(indexed);
            let Some(importer) = context.resolver.project.source(&file) else {
                continue;
            };
            for import in &importer.facts.imports {
                if let Some(local) = import.local
                    && offsets.contains(&local.span.start)
                {
                    add_search(&mut searches, target, &importer, local, import.is_exported);
                }
            }
        }
    }
    Ok(searches)
}

fn add_search(
    searches: &mut Vec<Search>,
    target: &Target,
    source: &ParsedSource,
    local: guest::facts::Snippet,
    is_exported: bool,
) {
    let search = Search {
        name: source.text_of(local).into(),
        only_in: if is_exported {
            None
        } else {
            Some(source.file.path().into())
        },
    };
    if *search.name != target.name && !searches.contains(&search) {
        searches.push(search);
    }
}

/// Classifies the uses of one name. The files nearest to the target come first, in case the budget runs out.
/// Adds to `searches` each new name that an import gives to the target.
fn classify_files(
    context: &mut CallContext,
    target: &Target,
    name: &Rc<str>,
    mut files: Vec<(IndexedFile, Vec<u32>)>,
    searches: &mut Vec<Search>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<FileUses> {
    let definitions = target.definitions();
    let home = definitions
        .first()
        .map_or("", |definition| definition.file.path());
    files.sort_by_cached_key(|(file, _)| {
        let path = &file.document.path;
        Reverse((
            is_wanted(path),
            path == home,
            paths::shared_folder_count(path, home),
        ))
    });

    let mut found = Vec::new();
    for batch in files.chunks(BATCH_FILES) {
        let mut to_parse = Vec::new();
        for (indexed, _) in batch {
            if !context.resolver.project.has_run_out() {
                let file = context.resolver.project.file(indexed.clone());
                if !has_own_definition(&file, &definitions, name) {
                    to_parse.push(file);
                }
            }
        }
        let was_in_budget = !context.resolver.project.has_run_out();
        context.resolver.project.parse_all(&to_parse);

        for (indexed, offsets) in batch {
            let file = to_parse
                .iter()
                .find(|file| file.path() == indexed.document.path);
            let uses = match file.map(|file| context.resolver.project.source(file)) {
                Some(Some(source)) => {
                    classify_file(context, target, &source, name, offsets, searches)
                }
                None if was_in_budget => unresolved_uses(name, offsets, Verdict::Elsewhere),
                Some(None) | None => unresolved_uses(name, offsets, Verdict::ByName),
            };
            found.push(FileUses {
                file: indexed.clone(),
                uses,
            });
        }
    }
    found
}

/// Returns whether the target is private to its file, while this other file has a private definition of the
/// same name. That spares parsing each of a thousand drivers for its own `probe`.
fn has_own_definition(file: &Rc<File>, targets: &[Definition], name: &str) -> bool {
    let is_private_elsewhere =
        |target: &Definition| target.symbol().is_private && target.file != *file;
    !targets.is_empty()
        && targets.iter().all(is_private_elsewhere)
        && file
            .definitions_of(name)
            .iter()
            .map(Definition::symbol)
            .any(|own| own.is_private && !own.is_declaration && !own.kind.is_member())
}

pub fn unresolved_uses(name: &Rc<str>, offsets: &[u32], verdict: Verdict) -> Vec<FoundUse> {
    let to_use = |&offset: &u32| FoundUse {
        name: name.clone(),
        offset,
        role: Role::Unknown,
        verdict: verdict.clone(),
    };
    offsets.iter().map(to_use).collect()
}

/// `indexed_offsets` has the first use on each line, which may be a word that the parser lost.
fn classify_file(
    context: &mut CallContext,
    target: &Target,
    source: &ParsedSource,
    name: &Rc<str>,
    indexed_offsets: &[u32],
    searches: &mut Vec<Search>,
) -> Vec<FoundUse> {
    let mut uses = Vec::new();
    for position in source.uses_of(name) {
        let name_use = source.facts.uses[position as usize];
        let verdict = context.resolver.classify(source, position, target);
        // A language with no rules resolves nothing, but its imports still rename.
        let may_be_renamed = verdict == Verdict::Resolved || source.facts.rules.is_none();
        if may_be_renamed && name_use.role != Role::Call {
            for import in &source.facts.imports {
                if let (Some(local), Value::OfUse(imported)) = (import.local, import.target)
                    && imported == position
                {
                    add_search(searches, target, source, local, import.is_exported);
                }
            }
        }
        uses.push(FoundUse {
            name: name.clone(),
            offset: name_use.name.span.start,
            role: name_use.role,
            verdict,
        });
    }

    let mut known_offsets: Vec<u32> = uses.iter().map(|found| found.offset).collect();
    known_offsets.sort_unstable();
    let mut lost_offsets = indexed_offsets.to_vec();
    lost_offsets.retain(|offset| known_offsets.binary_search(offset).is_err());
    uses.extend(unresolved_uses(name, &lost_offsets, Verdict::ByName));
    keep_best_on_each_line(&mut uses, &source.text);
    uses
}

/// Joins the lists of each file that uses the target under several names.
fn merge_by_path(context: &mut CallContext, mut found: Vec<FileUses>) -> Vec<FileUses> {
    found.retain(|file_uses| !file_uses.uses.is_empty());
    found.sort_by(|a, b| a.file.document.path.cmp(&b.file.document.path));
    let mut merged: Vec<FileUses> = Vec::new();
    for file_uses in found {
        let Some(last) = merged
            .last_mut()
            .filter(|last| last.file.document.path == file_uses.file.document.path)
        else {
            merged.push(file_uses);
            continue;
        };
        last.uses.extend(file_uses.uses);
        let file = context.resolver.project.file(file_uses.file);
        if let Some(source) = context.resolver.project.source(&file) {
            keep_best_on_each_line(&mut last.uses, &source.text);
        }
    }
    merged
}

/// Sorts the uses by offset, and keeps one for each line: the one with the best verdict, and a call before
/// any other role.
fn keep_best_on_each_line(uses: &mut Vec<FoundUse>, text: &[u8]) {
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
    let line_of = |found: &FoundUse| line_ends.partition_point(|end| *end < found.offset as usize);
    uses.sort_by_cached_key(|found| {
        let is_call = matches!(found.role, Role::Call | Role::Construct);
        (line_of(found), found.verdict.rank(), !is_call, found.offset)
    });
    uses.dedup_by(|later, earlier| line_of(later) == line_of(earlier));
}

/// Adds a note if the budget has run out.
pub fn note_budget(context: &CallContext) {
    if context.resolver.project.has_run_out() {
        context.answer.add_note(
            "this is too much to resolve in one question, so the remaining uses match by name; ask about a folder",
        );
    }
}

pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Call | Role::Construct => "call",
        Role::Read => "read",
        Role::Write => "write",
        Role::Type => "type",
        Role::Import => "import",
        Role::Unknown => "unknown",
    }
}
