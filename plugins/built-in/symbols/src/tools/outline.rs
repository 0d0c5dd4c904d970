//! The symbols of a file, or of each file in a folder.

use on_demand::page::Run;
use segments::Fault;

use super::source::Label;
use super::{Inquiry, gaps};

pub fn answer(inquiry: &mut Inquiry) -> Result<(), Fault> {
    let files = inquiry.files_asked_for()?;
    let mut page = inquiry.page(files.iter().map(|file| file.digest.symbols as usize).sum())?;
    let mut first = 0;
    for file in &files {
        let wanted = page.among(first, file.digest.symbols as usize);
        first += file.digest.symbols as usize;
        if wanted.is_empty() {
            continue;
        }
        let (symbols, source) = (inquiry.index.symbols(file)?, inquiry.source(file));
        for symbol in &symbols[wanted] {
            page.push(
                inquiry.answer,
                source
                    .as_ref()
                    .map(|source| source.hit(&symbols, symbol, Label::Indented)),
            );
        }
    }
    let runs: Vec<Run> = files
        .iter()
        .map(|file| Run {
            document: &file.document,
            first: 0,
            count: file.digest.symbols as usize,
        })
        .collect();
    page.finish(inquiry.answer, &runs)?;
    let is_nothing_found = first == 0;
    gaps::report_for_files(inquiry, &files, is_nothing_found);
    Ok(())
}
