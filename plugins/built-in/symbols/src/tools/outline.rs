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
        let on_page = page.remaining_in(symbols_before, symbol_count(file));
        symbols_before += symbol_count(file);
        if on_page.is_empty() {
            continue;
        }

        let symbols = context.index.symbols(file)?;
        let source = context.read_source(file);
        for symbol in &symbols[on_page] {
            // `source` is `None` if the file has changed, and `push` then skips the result.
            let hit = source
                .as_ref()
                .map(|source| source.symbol_hit(&symbols, symbol, HitStyle::Indented));
            page.push(context.answer, hit);
        }
    }

    // `finish` hashes these runs into the cursor, to notice if the results change between pages.
    let runs: Vec<ResultRun> = files
        .iter()
        .map(|file| ResultRun {
            document: &file.document,
            first: 0,
            count: symbol_count(file),
        })
        .collect();
    page.finish(context.answer, &runs)?;

    // Files without code are worth reporting only to explain an empty outline.
    let includes_non_code = total == 0;
    gaps::report_for_files(context, &files, includes_non_code);
    Ok(())
}

fn symbol_count(file: &IndexedFile) -> usize {
    file.summary.symbol_count as usize
}
