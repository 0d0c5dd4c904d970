//! Reports an answer's gaps: the files that may hold results which the answer lacks.
//!
//! The index records a *use* where the parser recognised a reference to a name. It records a
//! *mention* where a word only may be a use or a definition, as in a string or an unparsed file.

use std::collections::BTreeMap;

use guest::PluginError;
use guest::gap::{self, GapKind};

use super::CallContext;
use crate::index::{self, Fields, IndexedFile, NON_UTF8_FILE_HASH, ParseStatus, UNREAD_FILE_HASH};
use crate::mention::Mention;
use crate::spellings;
use crate::symbol::SymbolKind;
use crate::words::longest_word;

/// A language may give each file a reason of its own, but an answer has room for only so many gaps.
const MAX_GAPS_BEFORE_GENERAL_REASON: usize = 10;
const OTHER_CASE_REASON: &str = "the name is there in another case, which PHP ignores";

/// Collects paths, so that all files with the same kind of gap and the same reason are reported
/// together.
#[derive(Default)]
struct GapList {
    paths_by_kind_and_reason: BTreeMap<(GapKind, String), Vec<String>>,
}

impl GapList {
    fn add(&mut self, kind: GapKind, reason: &str, file: &IndexedFile) {
        let key = (kind, reason.to_owned());
        let paths = self.paths_by_kind_and_reason.entry(key).or_default();
        paths.push(file.document.path.clone());
    }

    /// Adds a file with its `ParseStatus` as the reason. A file that was fully parsed is not added.
    fn add_by_status(&mut self, context: &CallContext, file: &IndexedFile) {
        let status = file.summary.status;
        let kind = match status {
            ParseStatus::Parsed => return,
            ParseStatus::ParsedInPart | ParseStatus::WithSkippedBranch => GapKind::PartlyParsed,
            ParseStatus::OtherLanguage | ParseStatus::WithEmbeddedCode => GapKind::OtherLanguage,
            ParseStatus::ProseOrData => GapKind::Prose,
            ParseStatus::NoText
            | ParseStatus::TooLarge
            | ParseStatus::Failed
            | ParseStatus::Binary
            | ParseStatus::Unreadable => GapKind::NotRead,
        };
        if let Some(reason) = &file.failure {
            let gaps = &self.paths_by_kind_and_reason;
            if gaps.len() < MAX_GAPS_BEFORE_GENERAL_REASON
                || gaps.contains_key(&(kind, reason.clone()))
            {
                self.add(kind, reason, file);
                return;
            }
        }
        self.add(kind, &status.describe(context.max_file_bytes), file);
    }

    /// Adds a file with the place of its mention as the reason.
    fn add_by_mention(&mut self, context: &CallContext, file: &IndexedFile, mention: Mention) {
        let (kind, reason) = match mention {
            Mention::InUnparsedFile => {
                self.add_by_status(context, file);
                return;
            }
            Mention::InEmbeddedCode => (GapKind::OtherLanguage, "in a part in another language"),
            Mention::InSkippedBranch | Mention::UseInSkippedBranch => (
                GapKind::PartlyParsed,
                "in a branch of #if that was not parsed",
            ),
            Mention::NearError | Mention::UseNearError | Mention::DefinitionNearError => (
                GapKind::PartlyParsed,
                "parsed only in part, for syntax errors or macros",
            ),
            Mention::InNameString | Mention::InMessage => (GapKind::String, "in a string"),
            Mention::InComment => (GapKind::Comment, "in a comment"),
            Mention::UseWithPrefix | Mention::DefinitionWithPrefix => {
                (GapKind::OtherSpelling, "with r# or @ before it")
            }
            Mention::UseInAnyCase => (GapKind::OtherSpelling, OTHER_CASE_REASON),
        };
        self.add(kind, reason, file);
    }

    /// Adds the gaps to the answer. `shared_word`, if given, occurs in each of the files.
    fn report(self, context: &CallContext, shared_word: Option<&str>) {
        for ((kind, reason), paths) in self.paths_by_kind_and_reason {
            gap::add(context.answer, kind, &reason, &paths, shared_word);
        }
    }

    /// Adds the gaps to the answer, without naming a word that the files contain.
    fn report_without_word(self, context: &CallContext) {
        self.report(context, None);
    }
}

/// Reports the gaps of the `definition` or `references` tool for a name. A file is a gap if it has
/// a mention of the name for which `may_hide_result` returns true, or if its words are unknown.
pub fn report_for_name(
    context: &mut CallContext,
    name: &str,
    may_hide_result: impl Fn(Mention) -> bool,
) -> Result<(), PluginError> {
    let Some(word) = longest_word(name) else {
        // A name such as `$` contains no word, so there are no mentions to look up. Any file that
        // was not fully parsed may hold the name.
        let files = context.files_in_requested_path()?;
        let includes_non_code = false;
        report_for_files(context, &files, includes_non_code);
        return Ok(());
    };

    let mut gaps = GapList::default();
    for (file, mention) in context.index().mentions(word, may_hide_result)? {
        if context.is_in_requested_path(&file) {
            gaps.add_by_mention(context, &file, mention);
        }
    }
    gaps.report(context, Some(word));

    report_files_with_unknown_words(context, name)
}

/// Reports the files that may hold more uses of a name, since they mention it in text that was not parsed as
/// code. A mention in a comment or a message is unlikely to be a use, so it counts only if `is_nothing_found`.
pub fn report_for_uses(
    context: &mut CallContext,
    name: &str,
    is_nothing_found: bool,
) -> Result<(), PluginError> {
    report_for_name(context, name, |mention| {
        mention.may_hide_use(is_nothing_found)
    })?;
    report_other_spellings(context, name, is_nothing_found)
}

/// Reports the files that may extend or override `name`, but whose bases are not known: those that were not
/// fully parsed, and those in a language that gives no links.
pub fn report_for_implementations(
    context: &mut CallContext,
    name: &str,
) -> Result<(), PluginError> {
    let includes_strings = false;
    report_for_name(context, name, |mention| {
        mention.may_hide_definition(includes_strings)
    })?;

    let uses = context.index().uses(index::name_hash(name.as_bytes()))?;
    let definitions = context.index().definitions(name, Fields::Included)?;
    let mut paths = Vec::new();
    for (file, _) in uses.into_iter().chain(definitions) {
        let stored = context.index().symbols(&file)?;
        let has_types = stored
            .symbols
            .iter()
            .any(|symbol| symbol.kind.has_members());
        if has_types && stored.family.is_empty() && context.is_in_requested_path(&file) {
            paths.push(file.document.path);
        }
    }
    paths.sort();
    paths.dedup();
    let reason = "in a language whose base types are not known";
    gap::add(
        context.answer,
        GapKind::OtherLanguage,
        reason,
        &paths,
        longest_word(name),
    );
    Ok(())
}

/// Reports the gaps of a tree of callers. `names` are those of the functions whose callers it has, with the
/// root's first. An answer has room for only so many gaps, so those of the other names are reported together.
pub fn report_for_callers(
    context: &mut CallContext,
    names: &[&str],
    is_nothing_found: bool,
) -> Result<(), PluginError> {
    let Some((root_name, other_names)) = names.split_first() else {
        return Ok(());
    };
    report_for_uses(context, root_name, is_nothing_found)?;

    let mut other_names = other_names.to_vec();
    other_names.retain(|name| name != root_name);
    let reason = "a caller's name is there, in a string or in code that was not parsed";
    report_for_several_names(context, &other_names, reason)
}

/// Reports the files that may hold more uses of the names that a change affects.
pub fn report_for_changed_names(
    context: &mut CallContext,
    names: &[&str],
) -> Result<(), PluginError> {
    let reason = "an affected name is there, in a string or in code that was not parsed";
    report_for_list_of_names(context, names, reason)
}

/// Reports the files that may define any of the names on a line which could not be resolved.
pub fn report_for_unresolved_names(
    context: &mut CallContext,
    names: &[String],
) -> Result<(), PluginError> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let reason = "a name of that line is there, in a string or in code that was not parsed";
    report_for_list_of_names(context, &names, reason)
}

/// Like `report_for_several_names`, and also reports the files whose words are unknown.
fn report_for_list_of_names(
    context: &mut CallContext,
    names: &[&str],
    reason: &str,
) -> Result<(), PluginError> {
    if names.is_empty() {
        return Ok(());
    }
    report_for_several_names(context, names, reason)?;
    let least_plain_name = names
        .iter()
        .find(|name| !name.is_ascii())
        .unwrap_or(&names[0]);
    report_files_with_unknown_words(context, least_plain_name)
}

/// Reports one gap, for all the files of code that mention any of the names.
fn report_for_several_names(
    context: &mut CallContext,
    names: &[&str],
    reason: &str,
) -> Result<(), PluginError> {
    let mut paths = Vec::new();
    for name in names {
        let includes_unlikely = false;
        let word = longest_word(name).unwrap_or(name);
        for (file, _) in context
            .index()
            .mentions(word, |mention| mention.may_hide_use(includes_unlikely))?
        {
            if file.summary.status != ParseStatus::ProseOrData {
                paths.push(file.document.path);
            }
        }
    }
    paths.sort();
    paths.dedup();
    gap::add(context.answer, GapKind::PartlyParsed, reason, &paths, None);
    Ok(())
}

/// Reports the files that may hold the name although the index has no mention of it: files that
/// were not read and, for a name that is not ASCII, files that are not UTF-8.
fn report_files_with_unknown_words(
    context: &mut CallContext,
    name: &str,
) -> Result<(), PluginError> {
    let mut gaps = GapList::default();
    // These are not real uses: the index lists each kind of file as the uses of a reserved hash.
    for (file, _) in context.index().uses(UNREAD_FILE_HASH)? {
        if context.is_in_requested_path(&file) {
            gaps.add_by_status(context, &file);
        }
    }
    if !name.is_ascii() {
        for (file, _) in context.index().uses(NON_UTF8_FILE_HASH)? {
            if context.is_in_requested_path(&file) {
                gaps.add(GapKind::NotRead, "not saved as UTF-8", &file);
            }
        }
    }
    gaps.report_without_word(context);
    Ok(())
}

/// Reports the files that may use the name under another spelling. `is_nothing_found` is whether
/// the `references` tool has no results.
fn report_other_spellings(
    context: &mut CallContext,
    name: &str,
    is_nothing_found: bool,
) -> Result<(), PluginError> {
    // A template in any language may write the component `MyButton` as `<my-button>`.
    if let Some(tag) = spellings::tag_name(name) {
        report_spelling(context, name, &tag, |file| {
            file.summary.status != ParseStatus::ProseOrData
        })?;
    }
    // Kotlin and a few other languages write Java's `getSize()` as `size`.
    if let Some(property) = spellings::property_name(name) {
        report_spelling(context, name, &property, |file| {
            spellings::has_properties(&file.document.path)
        })?;
    }
    // Java writes `getSize()` for Kotlin's property `size`, and for a field `size` in a class that uses Lombok.
    let definitions = context.index().definitions(name, Fields::Included)?;
    let lombok_users = context.index().uses(index::name_hash(b"lombok"))?;
    let has_generated_accessors = |file: &IndexedFile| {
        let path = &file.document.path;
        spellings::has_properties(path)
            || lombok_users
                .iter()
                .any(|(user, _)| user.document.path == *path)
    };
    if definitions
        .iter()
        .any(|(file, _)| has_generated_accessors(file))
    {
        for accessor in spellings::accessor_names(name) {
            report_spelling(context, name, &accessor, |file| {
                file.document.path.ends_with(".java")
            })?;
        }
    }
    // Ruby's `attr_reader :size` gives the variable `@size`.
    if has_ruby_attribute(context, &definitions)? {
        report_instance_variable(context, name)?;
    }
    // Report uses in another case only if there are no results. Such a use is usually of another
    // symbol, such as a method `user` beside a class `User`.
    if is_nothing_found {
        report_uses_in_another_case(context, name)?;
    }
    Ok(())
}

fn has_ruby_attribute(
    context: &mut CallContext,
    definitions: &[(IndexedFile, Vec<u32>)],
) -> Result<bool, PluginError> {
    for (file, positions) in definitions {
        if !file.document.path.ends_with(".rb") {
            continue;
        }
        let symbols = context.index().symbols(file)?.symbols;
        if positions
            .iter()
            .any(|position| symbols[*position as usize].kind == SymbolKind::Property)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn report_instance_variable(context: &mut CallContext, name: &str) -> Result<(), PluginError> {
    let variable = format!("@{name}");
    let mut gaps = GapList::default();
    for (file, _) in context
        .index()
        .uses(index::name_hash(variable.as_bytes()))?
    {
        if context.is_in_requested_path(&file) {
            gaps.add(GapKind::OtherSpelling, &format!("as {variable}"), &file);
        }
    }
    gaps.report(context, Some(name));
    Ok(())
}

/// Reports the files that use `spelling`, another way to write `name`, or that contain it and were
/// not parsed. `allows_spelling` returns whether a file's language can write the name in that way.
fn report_spelling(
    context: &mut CallContext,
    name: &str,
    spelling: &str,
    allows_spelling: impl Fn(&IndexedFile) -> bool,
) -> Result<(), PluginError> {
    let mentions = context
        .index()
        .mentions(spelling, |mention| mention == Mention::InUnparsedFile)?;
    let uses = context
        .index()
        .uses(index::name_hash(spelling.as_bytes()))?;
    let mut files: Vec<IndexedFile> = mentions.into_iter().map(|(file, _)| file).collect();
    files.extend(uses.into_iter().map(|(file, _)| file));

    // The host puts the reason at the end of a sentence, as in "my-button also occurs in a.html
    // (which may mean MyButton)".
    let reason = format!("which may mean {name}");
    let mut gaps = GapList::default();
    for file in files {
        if context.is_in_requested_path(&file) && allows_spelling(&file) {
            gaps.add(GapKind::OtherSpelling, &reason, &file);
        }
    }
    gaps.report(context, Some(spelling));
    Ok(())
}

/// Reports the PHP files that use the name, ignoring upper and lower case.
fn report_uses_in_another_case(context: &mut CallContext, name: &str) -> Result<(), PluginError> {
    // The index stores a `UseInAnyCase` in lower case.
    let lower_case = name.to_ascii_lowercase();
    let mentions = context
        .index()
        .mentions(&lower_case, |mention| mention == Mention::UseInAnyCase)?;

    let mut gaps = GapList::default();
    for (file, _) in mentions {
        if context.is_in_requested_path(&file) {
            gaps.add(GapKind::OtherSpelling, OTHER_CASE_REASON, &file);
        }
    }
    gaps.report_without_word(context);
    Ok(())
}

/// Reports each of the `files` that was not fully parsed. Nearly every folder has files that hold
/// no code, so such files are left out unless `includes_non_code` is set.
pub fn report_for_files(context: &CallContext, files: &[IndexedFile], includes_non_code: bool) {
    let mut gaps = GapList::default();
    for file in files {
        let is_code = !matches!(
            file.summary.status,
            ParseStatus::ProseOrData | ParseStatus::NoText
        );
        if is_code || includes_non_code {
            gaps.add_by_status(context, file);
        }
    }
    gaps.report_without_word(context);
}
