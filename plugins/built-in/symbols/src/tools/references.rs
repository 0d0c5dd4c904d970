//! The lines of code that use a name.

use on_demand::page::{Hit, Run};
use segments::Fault;
use serde_json::json;

use super::source::Source;
use super::{Inquiry, gaps};
use crate::index;
use crate::names::Qualified;
use crate::symbol::{self, Symbol};

pub fn answer(inquiry: &mut Inquiry) -> Result<(), Fault> {
    let asked = inquiry.arguments.name.clone();
    let Qualified {
        qualifiers,
        name: last_part,
    } = Qualified::parse(&asked);
    // Code spells PHP's `$size` and Ruby's `size=` as `size`, and Rust's `r#type` is a single name.
    let (mut name, mut files) = (last_part, Vec::new());
    for spelling in [
        &asked,
        last_part,
        last_part.trim_start_matches('$').trim_end_matches('='),
    ] {
        files = inquiry.index.uses(index::name_hash(spelling.as_bytes()))?;
        if !files.is_empty() {
            name = spelling;
            break;
        }
    }
    files.retain(|(file, _)| inquiry.is_wanted(file));
    let total = files.iter().map(|(_, offsets)| offsets.len()).sum();
    let (mut page, mut first) = (inquiry.page(total)?, 0);
    for (file, offsets) in &files {
        let wanted = page.among(first, offsets.len());
        first += offsets.len();
        if wanted.is_empty() {
            continue;
        }
        let (symbols, source) = (inquiry.index.symbols(file)?, inquiry.source(file));
        for &offset in &offsets[wanted] {
            page.push(
                inquiry.answer,
                source
                    .as_ref()
                    .map(|source| hit(source, &symbols, name, offset)),
            );
        }
    }
    let runs: Vec<Run> = files
        .iter()
        .map(|(file, offsets)| Run {
            document: &file.document,
            first: 0,
            count: offsets.len(),
        })
        .collect();
    page.finish(inquiry.answer, &runs)?;
    if !qualifiers.is_empty() && name != asked && total > 0 {
        inquiry.answer.add_note(&format!(
            "types are not resolved, so these are the uses of any {name}"
        ));
    }
    if total == 0 && !inquiry.arguments.path.is_empty() {
        inquiry.files_asked_for()?;
    }
    gaps::report_for_name(inquiry, name, |mention| mention.may_hide_use(total == 0))?;
    gaps::report_other_spellings(inquiry, name, total == 0)
}

fn hit(source: &Source, symbols: &[Symbol], name: &str, offset: u32) -> Hit {
    let (line, code) = (source.line(offset), source.excerpt(offset));
    let mut fields = json!({"name": name, "column": source.column(offset), "code": code});
    let mut text = code;
    if let Some(outer) = symbol::enclosing(symbols, offset) {
        let full_name = [symbol::containers(symbols, outer), vec![&outer.name]]
            .concat()
            .join(".");
        text += &format!("  [in {full_name}]");
        fields["container"] = full_name.into();
        fields["containerKind"] = outer.kind.name().into();
        fields["containerLine"] = source.line(outer.name_offset).into();
        fields["containerEndLine"] = source.end_line(outer).into();
    }
    Hit {
        path: source.path.clone(),
        lines: line..line,
        text,
        fields,
    }
}
