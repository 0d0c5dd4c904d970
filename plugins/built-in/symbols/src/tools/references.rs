//! The `references` tool: finds the lines of code that use a name.

use guest::PluginError;
use guest::page::{Hit, ResultRun};
use serde_json::json;

use super::source::SourceFile;
use super::{CallContext, gaps};
use crate::index::{self, Index, IndexedFile};
use crate::names::QualifiedName;
use crate::symbol::{self, Symbol};

/// The uses of one spelling of the requested name.
struct Uses<'a> {
    name: &'a str,
    /// Each file that uses the name, with the offsets of the uses.
    files: Vec<(IndexedFile, Vec<u32>)>,
}

impl Uses<'_> {
    fn count(&self) -> usize {
        self.files.iter().map(|(_, offsets)| offsets.len()).sum()
    }
}

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let requested = context.arguments.name.clone();
    let qualified = QualifiedName::parse(&requested);
    let mut uses = find_uses(&mut context.index, &requested, qualified.name)?;
    uses.files
        .retain(|(file, _)| context.is_in_requested_path(file));
    write_page(context, &uses)?;

    let name = uses.name;
    let is_nothing_found = uses.count() == 0;
    // True if `Cart.total` was looked up as `total`. False for `r#type`, which looks qualified but
    // is found whole.
    let were_qualifiers_ignored = !qualified.qualifiers.is_empty() && name != requested;
    if is_nothing_found {
        // A wrong `path` is an error, and not an empty answer.
        context.check_requested_path()?;
    } else if were_qualifiers_ignored {
        context.answer.add_note(&format!(
            "types are not resolved, so these are the uses of any {name}"
        ));
    }

    // Report the gaps: the files that may hold more uses, since they mention the name in text that
    // was not parsed as code. A mention in a comment or a message is unlikely to be a use, so it
    // counts only if there are no results.
    let includes_unlikely = is_nothing_found;
    gaps::report_for_name(context, name, |mention| {
        mention.may_hide_use(includes_unlikely)
    })?;
    gaps::report_other_spellings(context, name, is_nothing_found)
}

/// Tries several spellings of the name, and returns the uses of the first spelling that has any.
/// `unqualified` is the last part of `requested`: `total` for `Cart.total`. If no spelling has
/// uses, the result has the name `unqualified` and no files.
fn find_uses<'a>(
    index: &mut Index,
    requested: &'a str,
    unqualified: &'a str,
) -> Result<Uses<'a>, PluginError> {
    // Code spells PHP's `$size` and Ruby's `size=` as `size`.
    let without_punctuation = unqualified.trim_start_matches('$').trim_end_matches('=');

    // `requested` is tried first, since Rust's `r#type` looks qualified but is a single name.
    for name in [requested, unqualified, without_punctuation] {
        let files = index.uses(index::name_hash(name.as_bytes()))?;
        if !files.is_empty() {
            return Ok(Uses { name, files });
        }
    }
    Ok(Uses {
        name: unqualified,
        files: Vec::new(),
    })
}

/// Adds the requested page of the uses to the answer. Fails if the call's cursor is invalid or out
/// of date.
fn write_page(context: &mut CallContext, uses: &Uses) -> Result<(), PluginError> {
    let mut page = context.requested_page(uses.count())?;
    let mut uses_in_earlier_files = 0;
    for (file, offsets) in &uses.files {
        let indexes_on_page = page.remaining_in(uses_in_earlier_files, offsets.len());
        uses_in_earlier_files += offsets.len();
        if indexes_on_page.is_empty() {
            continue;
        }

        let symbols = context.index.symbols(file)?;
        let source = context.read_source(file);
        for &offset in &offsets[indexes_on_page] {
            // `source` is `None` if the file has changed, and `push` then skips the result.
            let hit = source
                .as_ref()
                .map(|source| use_hit(source, &symbols, uses.name, offset));
            page.push(context.answer, hit);
        }
    }

    // `finish` hashes the runs into the cursor, to notice if the results change between pages. A
    // run is all the uses in one file, so it starts at that file's use 0.
    let runs: Vec<ResultRun> = uses
        .files
        .iter()
        .map(|(file, offsets)| ResultRun {
            document: &file.document,
            first: 0,
            count: offsets.len(),
        })
        .collect();
    page.finish(context.answer, &runs)
}

/// Returns the hit for the use at `offset`: its line of code, and the symbol around it.
fn use_hit(source: &SourceFile, file_symbols: &[Symbol], name: &str, offset: u32) -> Hit {
    let line = source.line_number(offset);
    let code = source.excerpt(offset);
    let mut fields = json!({"name": name, "column": source.column(offset), "code": code});
    let mut text = code;

    if let Some(container) = symbol::enclosing_symbol(file_symbols, offset) {
        let full_name = symbol::full_name(file_symbols, container);
        text += &format!("  [in {full_name}]");
        fields["container"] = full_name.into();
        fields["containerKind"] = container.kind.name().into();
        fields["containerLine"] = source.line_number(container.name_offset).into();
        fields["containerEndLine"] = source.last_line_number(container).into();
    }
    Hit {
        path: source.path.clone(),
        first_line: line,
        last_line: line,
        text,
        fields,
    }
}
