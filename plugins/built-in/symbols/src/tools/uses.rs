//! Finds the uses of a *target*, the one thing that a question asks about, and sorts each by whether it
//! means that target.

use std::cmp::Reverse;
use std::rc::Rc;

use guest::PluginError;
use guest::facts::{Role, Value};
use guest::paths;

use super::other_names::{Search, SearchKind, add_search, default_import_names};
use super::{CallContext, implicit_uses};
use crate::index::{self, Candidate, IndexedFile};
use crate::resolve::{self, Definition, Entity, File, ParsedSource, Target, Verdict};
use crate::symbol::SymbolKind;

/// How many files are parsed at once. Between two batches, the budget also serves to resolve their uses.
pub const BATCH_FILES: usize = 32;
pub const BUDGET_NOTE: &str = "this is too much to resolve in one question, so the remaining uses match by name; ask about a folder";

/// The uses of a name in one file. There is at most one to a line, except for an editor.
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

/// Returns the uses of the target in the files that `is_wanted` accepts, in order of path. Those that
/// belong elsewhere are among them.
pub fn find_uses(
    context: &mut CallContext,
    target: &Target,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<FileUses>, PluginError> {
    let mut candidates = candidate_files(context, target, is_wanted)?;
    let (mut found, examined_count) = examine(context, target, &candidates, is_wanted)?;
    let unexamined = candidates.split_off(examined_count);
    found.extend(match_by_name(&target.name, unexamined, is_wanted));
    Ok(merge_by_path(context, found))
}

/// Returns the files in which the target's name occurs. Those in or near the folder of its definition come first,
/// since one question parses only so many files, and these are the likeliest to mean the target.
pub fn candidate_files(
    context: &mut CallContext,
    target: &Target,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Candidate>, PluginError> {
    let mut search = Search::for_own_name(&target.name);
    if let Some(Entity::Local(file, _)) = target.entities.first() {
        search.only_in = Some(file.path().into());
    }
    files_for(context, target, &search, is_wanted)
}

fn files_for(
    context: &mut CallContext,
    target: &Target,
    search: &Search,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Candidate>, PluginError> {
    let hash = index::name_hash(search.name.as_bytes());
    if let Some(path) = &search.only_in {
        // Thousands of files may each have `import { total as sum }`, so read the index's list for `sum` once.
        if !context.uses_by_name_hash.contains_key(&hash) {
            let files = context.index().uses(hash)?;
            context.uses_by_name_hash.insert(hash, files);
        }
        let found = context.uses_by_name_hash[&hash]
            .iter()
            .find(|(file, _)| file.document.path == *path);
        return Ok(Vec::from_iter(found.cloned()));
    }

    let mut files = context.index().uses(hash)?;
    // Files that `is_wanted` rejects are kept, as they may export the target under another name. No file can
    // rename a field, though.
    let definitions = target.definitions();
    if definitions
        .first()
        .is_some_and(|definition| definition.symbol().kind == SymbolKind::Field)
    {
        files.retain(|(file, _)| is_wanted(&file.document.path));
    }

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
    Ok(files)
}

/// Returns the uses in files that the budget did not reach, in order of path.
pub fn match_by_name(
    name: &str,
    mut files: Vec<Candidate>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<FileUses> {
    files.retain(|(file, _)| is_wanted(&file.document.path));
    files.sort_by(|(a, _), (b, _)| a.document.path.cmp(&b.document.path));
    let name: Rc<str> = name.into();
    let mut found = Vec::new();
    for (file, offsets) in files {
        let uses = unresolved_uses(&name, &offsets, Verdict::ByName);
        found.push(FileUses { file, uses });
    }
    found
}

/// Resolves the uses in `candidates`, until the limit on one question's work is reached. Also resolves the uses
/// of the other names that imports give to the target. Returns the uses in order of path, and the number of
/// candidates that were examined.
pub fn examine(
    context: &mut CallContext,
    target: &Target,
    candidates: &[Candidate],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<(Vec<FileUses>, usize), PluginError> {
    let mut searches = Vec::new();
    if resolve::is_setter(&target.name) {
        searches.push(Search::for_own_name(target.name.trim_end_matches('=')));
    }
    searches.extend(default_import_names(context, target)?);

    let own_name = target.name.as_str().into();
    let mut found = classify_files(context, target, &own_name, candidates, &mut searches);
    let examined_count = found.len();

    let mut next = 0;
    // Only a file that was parsed adds a search, so the budget limits their number.
    while next < searches.len() {
        let name = searches[next].name.clone();
        let mut files = files_for(context, target, &searches[next], is_wanted)?;
        let mut under_name = classify_files(context, target, &name, &files, &mut searches);
        let unexamined = files.split_off(under_name.len());
        under_name.extend(match_by_name(&name, unexamined, is_wanted));

        for mut file_uses in under_name {
            adjust_for_search_kind(context, &searches[next], &mut file_uses);
            found.push(file_uses);
        }
        next += 1;
    }
    found.extend(implicit_uses::find(context, target, is_wanted)?);
    context.resolver.project.check()?;

    found.retain(|file_uses| is_wanted(&file_uses.file.document.path));
    Ok((merge_by_path(context, found), examined_count))
}

/// Drops or marks the uses that were found under a name which an import gives.
fn adjust_for_search_kind(context: &mut CallContext, search: &Search, file_uses: &mut FileUses) {
    let uses = &mut file_uses.uses;
    match search.kind {
        SearchKind::OwnName => {}
        // The resolver does not follow a wrapper, so it can neither confirm these uses nor rule them out.
        SearchKind::Wrapper => {
            for found in uses {
                found.verdict = Verdict::ByName;
            }
        }
        SearchKind::Import => {
            uses.retain(|found| found.verdict != Verdict::Elsewhere);
            // After `export { total as sum }`, every file is searched for `sum`, and most that have the word
            // mean an unrelated `sum`. So drop the matches by name, if the file's uses could be resolved.
            let is_exported = search.only_in.is_none();
            if is_exported
                && !context.resolver.project.has_run_out()
                && has_name_rules(context, &file_uses.file)
            {
                uses.retain(|found| found.verdict == Verdict::Resolved);
            }
        }
    }
}

fn has_name_rules(context: &mut CallContext, indexed: &IndexedFile) -> bool {
    let file = context.resolver.project.file(indexed.clone());
    !file.stored.family.is_empty()
}

/// Classifies the uses of one name, until the budget runs out. Returns one entry for each file that it has
/// reached. Adds to `searches` each new name that an import gives to the target.
fn classify_files(
    context: &mut CallContext,
    target: &Target,
    name: &Rc<str>,
    candidates: &[Candidate],
    searches: &mut Vec<Search>,
) -> Vec<FileUses> {
    let definitions = target.definitions();
    let mut found = Vec::new();
    for batch in candidates.chunks(BATCH_FILES) {
        if context.resolver.project.has_run_out() {
            break;
        }
        let mut to_parse = Vec::new();
        for (indexed, _) in batch {
            let file = context.resolver.project.file(indexed.clone());
            if !has_own_definition(&file, &definitions, name) {
                to_parse.push(file);
            }
        }
        context.resolver.project.parse_all(&to_parse);

        for (indexed, offsets) in batch {
            let file = context.resolver.project.file(indexed.clone());
            let uses = if !to_parse.contains(&file) {
                unresolved_uses(name, offsets, Verdict::Elsewhere)
            } else if let Some(source) = context.resolver.project.source(&file) {
                classify_file(context, target, &source, name, offsets, searches)
            } else {
                unresolved_uses(name, offsets, Verdict::ByName)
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
                    add_search(
                        searches,
                        target,
                        Search::for_import(source, local, import.is_exported),
                    );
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
    drop_repeats(context, &mut uses, &source.text);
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
            drop_repeats(context, &mut last.uses, &source.text);
        }
    }
    merged
}

/// Sorts the uses by offset, and keeps one for each line or, for an editor, for each offset: the one with the
/// best verdict, and a call before any other role.
fn drop_repeats(context: &CallContext, uses: &mut Vec<FoundUse>, text: &[u8]) {
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
    let place_of = |found: &FoundUse| {
        let offset = found.offset as usize;
        if context.arguments.for_editor {
            return offset;
        }
        line_ends.partition_point(|end| *end < offset)
    };
    uses.sort_by_cached_key(|found| {
        let is_call = matches!(found.role, Role::Call | Role::Construct);
        (
            place_of(found),
            found.verdict.rank(),
            !is_call,
            found.offset,
        )
    });
    uses.dedup_by(|later, earlier| place_of(later) == place_of(earlier));
}

/// Adds a note if the budget has run out.
pub fn note_budget(context: &CallContext) {
    if context.resolver.project.has_run_out() {
        context.answer.add_note(BUDGET_NOTE);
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
