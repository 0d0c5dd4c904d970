//! The `outline` tool: lists the symbols of a file, or of each file in a folder, or those around a line.

use guest::PluginError;
use guest::host::tool_calls::ToolHit;
use guest::page::ResultRun;

use super::source::HitStyle;
use super::{CallContext, editor, gaps, map};
use crate::index::IndexedFile;
use crate::symbol;

/// A folder with more symbols gets an overview, unless the call asks for a page.
const MAX_SYMBOLS_WITHOUT_LIMIT: usize = 300;

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let files = context.files_in_requested_path()?;
    let total: usize = files.iter().map(symbol_count).sum();
    let is_file =
        matches!(&files[..], [file] if context.arguments.paths == [file.document.path.as_str()]);

    if let Some(line) = context.arguments.line {
        if !is_file {
            return Err(PluginError::Refused(
                "a line needs the path of a file".into(),
            ));
        }
        list_around_line(context, &files[0], line as u32)?;
        let includes_non_code = true;
        gaps::report_for_files(context, &files, includes_non_code);
        return Ok(());
    }
    if !is_file {
        if let Some(tokens) = context.arguments.tokens {
            return map::run(context, &files, (tokens as usize).max(map::MIN_TOKENS));
        }
        if total > MAX_SYMBOLS_WITHOUT_LIMIT && context.arguments.paging.is_unset() {
            return map::run(context, &files, map::DEFAULT_TOKENS);
        }
    }

    let mut page = context.requested_page(total)?;
    let mut symbols_before = 0;
    for file in &files {
        // Which of this file's symbols are on the page, as a range of indexes.
        let range_on_page = page.remaining_in(symbols_before, symbol_count(file));
        symbols_before += symbol_count(file);
        if range_on_page.is_empty() {
            continue;
        }

        let symbols = context.index().symbols(file)?.symbols;
        let source = context.read_source(file);
        for symbol in &symbols[range_on_page] {
            // `source` is `None` if the file has changed since it was indexed. `push` then counts
            // the result, but does not show it.
            let hit = source.as_ref().map(|source| {
                let mut hit = source.symbol_hit(&symbols, symbol, HitStyle::Indented);
                if context.arguments.for_editor {
                    editor::add_details(&mut hit, source, symbol);
                }
                hit
            });
            page.push(context.answer, hit);
        }
    }

    // Each file's symbols are one run of consecutive results. `finish` hashes the runs into the
    // cursor, to notice if the results change between pages.
    let runs: Vec<ResultRun> = files
        .iter()
        .map(|file| ResultRun {
            document: &file.document,
            first: 0,
            count: symbol_count(file),
        })
        .collect();
    page.finish(context.answer, &runs)?;

    // Report the files that were not fully parsed. Files without code, such as prose, are worth
    // reporting only to explain an empty outline.
    let includes_non_code = total == 0;
    gaps::report_for_files(context, &files, includes_non_code);
    Ok(())
}

/// Lists the symbols that have `line`, outermost first. Without any, lists the one before and the one after.
fn list_around_line(
    context: &mut CallContext,
    file: &IndexedFile,
    line: u32,
) -> Result<(), PluginError> {
    let all_symbols = context.index().symbols(file)?.symbols;
    let symbols = symbol::without_aliases(&all_symbols);
    let Some(source) = context.read_source(file) else {
        return Ok(());
    };
    let line_count = source.line_number(source.text().len().saturating_sub(1) as u32);
    if !(1..=line_count).contains(&line) {
        return Err(PluginError::Refused(format!(
            "{} has lines 1 to {line_count}",
            source.path
        )));
    }

    let mut around = Vec::new();
    let mut before = None;
    let mut after = None;
    for symbol in symbols {
        let lines = source.lines_with_doc(symbol);
        if *lines.end() < line {
            if symbol.parent.is_none() {
                before = Some(symbol);
            }
        } else if lines.contains(&line) {
            around.push(symbol);
        } else {
            after = after.or(Some(symbol));
        }
    }
    let has_line = !around.is_empty();
    if !has_line && !symbols.is_empty() {
        context.answer.add_note(&format!(
            "no symbol has line {line}; these are its neighbours"
        ));
        around.extend([before, after].into_iter().flatten());
    }

    for symbol in around {
        let mut hit = source.symbol_hit(symbols, symbol, HitStyle::Indented);
        hit.fields["hasLine"] = has_line.into();
        context.answer.add_hit(&ToolHit::from(hit));
    }
    Ok(())
}

fn symbol_count(file: &IndexedFile) -> usize {
    file.summary.symbol_count as usize
}
