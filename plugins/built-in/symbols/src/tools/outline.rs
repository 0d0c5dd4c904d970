//! The symbols of a file, or of each file in a folder.

use on_demand::page::run_in;
use segments::Fault;

use super::Inquiry;
use super::source::Label;
use crate::index::Reading;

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
            page.push(inquiry.answer, source.as_ref().map(|source| source.hit(&symbols, symbol, Label::Indented)));
        }
    }
    page.finish(
        inquiry.answer,
        files.iter().flat_map(|file| run_in(&file.document.path, file.digest.symbols as usize)),
    )?;
    // Nearly every folder has files in other languages, so they are named only if there is nothing else.
    let is_news = |reading| first == 0 || reading != Reading::OtherLanguage;
    inquiry.note_unparsed(
        &Vec::from_iter(files.iter().filter(|file| is_news(file.digest.reading))),
        "symbols may be missing from",
    );
    Ok(())
}
