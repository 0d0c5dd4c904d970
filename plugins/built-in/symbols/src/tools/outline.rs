//! The `outline` tool: lists the symbols of a file, or of each file in a folder.

use guest::PluginError;
use guest::page::ResultRun;

use super::source::HitStyle;
use super::{CallContext, gaps};
use crate::index::IndexedFile;

pub fn run(context: &mut CallContext) -> Result<(), PluginError> {
    let files = context.files_in_requested_path()?;
    let total: usize = files.iter().map(symbol_count).sum();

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
            let hit = source
                .as_ref()
                .map(|source| source.symbol_hit(&symbols, symbol, HitStyle::Indented));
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

fn symbol_count(file: &IndexedFile) -> usize {
    file.summary.symbol_count as usize
}
