//! Where a name is defined.

use std::collections::BTreeSet;

use on_demand::page::Run;
use on_demand::paths::{self, first_few};
use segments::Fault;

use super::source::{Label, Source};
use super::{Inquiry, gaps};
use crate::index::{self, File, Reading};
use crate::names::{self, Qualified};
use crate::symbol::{self, Kind, Symbol};

const SUGGESTIONS: usize = 5;

/// One symbol with the name. The fields are in the order by which results are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_test: bool,
    is_declaration: bool,
    /// A class is more likely to be meant than its constructor, and a function than a field.
    is_minor: bool,
    /// Positions in `Found::files`, and among that file's symbols.
    file: usize,
    symbol: usize,
    fits_exactly: bool,
}

#[derive(Default)]
struct Found {
    files: Vec<File>,
    candidates: Vec<Candidate>,
    /// The full names of the symbols that the qualifiers ruled out.
    others: BTreeSet<String>,
}

pub fn answer(inquiry: &mut Inquiry) -> Result<(), Fault> {
    let asked = inquiry.arguments.name.clone();
    let qualified = Qualified::parse(&asked);
    let mut found = find(inquiry, &qualified)?;
    // A key in JavaScript may hold dots, and a property in PHP is indexed without its `$`.
    let whole = Qualified {
        qualifiers: Vec::new(),
        name: &asked,
    };
    let bare = Qualified {
        qualifiers: qualified.qualifiers.clone(),
        name: qualified.name.trim_start_matches('$'),
    };
    for reading in [whole, bare]
        .iter()
        .filter(|reading| **reading != qualified)
    {
        if found.candidates.is_empty() {
            found = Found {
                others: found.others,
                ..find(inquiry, reading)?
            };
        }
    }
    let Found {
        files,
        candidates,
        others,
    } = found;
    let mut page = inquiry.page(candidates.len())?;
    // Results in one file follow each other, so the last file is all that is worth keeping.
    let mut open: Option<(usize, Vec<Symbol>, Option<Source>)> = None;
    for candidate in &candidates[page.among(0, candidates.len())] {
        let file = &files[candidate.file];
        let (_, symbols, source) = match open
            .take()
            .filter(|(position, ..)| *position == candidate.file)
        {
            Some(same) => open.insert(same),
            None => open.insert((
                candidate.file,
                inquiry.index.symbols(file)?,
                inquiry.source(file),
            )),
        };
        let hit = source.as_ref().map(|source| {
            let mut hit = source.hit(symbols, &symbols[candidate.symbol], Label::WithContainer);
            if inquiry.arguments.body {
                let body = source.body(&symbols[candidate.symbol]);
                hit.text += &format!("\n{body}");
                hit.fields["body"] = body.into();
            }
            hit
        });
        page.push(inquiry.answer, hit);
    }
    let runs: Vec<Run> = candidates
        .iter()
        .map(|it| Run {
            document: &files[it.file].document,
            first: it.symbol,
            count: 1,
        })
        .collect();
    page.finish(inquiry.answer, &runs)?;
    if candidates.is_empty() {
        explain_miss(inquiry, qualified.name, others)?;
    }
    gaps::report_for_name(inquiry, qualified.name, |mention| {
        mention.may_hide_definition(candidates.is_empty())
    })
}

/// `others` are the full names of the symbols that the qualifiers ruled out.
fn explain_miss(inquiry: &mut Inquiry, name: &str, others: BTreeSet<String>) -> Result<(), Fault> {
    if !inquiry.arguments.path.is_empty() {
        inquiry.files_asked_for()?;
    }
    let asked = inquiry.arguments.name.clone();
    if !others.is_empty() {
        let others = first_few(Vec::from_iter(others));
        inquiry.answer.add_note(&format!(
            "no definition of {asked}; that name is defined as: {others}"
        ));
        return Ok(());
    }
    let close = close_names(inquiry, name)?;
    if !close.is_empty() {
        inquiry.answer.add_note(&format!(
            "no definition of {asked}; close names: {}",
            first_few(close)
        ));
    }
    // A file that was not parsed explains the miss better, and is reported as a gap.
    let unparsed = inquiry
        .index
        .mentions(name, |mention| mention.may_hide_definition(false))?;
    if unparsed
        .iter()
        .any(|(file, _)| file.digest.reading != Reading::ProseOrData)
    {
        return Ok(());
    }
    let mut users = Vec::new();
    for (file, _) in inquiry.index.uses(index::name_hash(name.as_bytes()))? {
        if inquiry.is_wanted(&file) {
            users.push(file.document.path);
        }
    }
    if !users.is_empty() {
        let users = first_few(users);
        inquiry.answer.add_note(&format!(
            "{name} is used in {users}; it may be a local variable, come from a dependency, or be made by a macro"
        ));
    }
    Ok(())
}

/// The symbols that fit the qualifiers exactly or, if none does, loosely. The best come first.
fn find(inquiry: &mut Inquiry, asked: &Qualified) -> Result<Found, Fault> {
    let mut found = Found::default();
    for (file, positions) in inquiry.index.definitions(asked.name)? {
        if !inquiry.is_wanted(&file) {
            continue;
        }
        let (symbols, path) = (inquiry.index.symbols(&file)?, &file.document.path);
        for position in positions.into_iter().map(|position| position as usize) {
            let symbol = &symbols[position];
            let containers = symbol::containers(&symbols, symbol);
            if !asked.fits_loosely(path, &containers) {
                found
                    .others
                    .insert([&containers[..], &[asked.name]].concat().join("."));
                continue;
            }
            let is_test_module = |outer: &Symbol| {
                outer.kind == Kind::Module && matches!(&*outer.name, "test" | "tests")
            };
            found.candidates.push(Candidate {
                is_test: paths::is_test(path)
                    || symbol::ancestors(&symbols, symbol).any(is_test_module),
                is_declaration: symbol.is_declaration,
                is_minor: symbol.kind.is_data()
                    || matches!(symbol.kind, Kind::Constructor | Kind::Namespace),
                file: found.files.len(),
                symbol: position,
                fits_exactly: asked.fits_exactly(&containers),
            });
        }
        found.files.push(file);
    }
    if found
        .candidates
        .iter()
        .any(|candidate| candidate.fits_exactly)
    {
        found.candidates.retain(|candidate| candidate.fits_exactly);
    }
    found.candidates.sort();
    Ok(found)
}

/// Defined names that differ only in case, underscores or a slip of the hand, the closest first.
fn close_names(inquiry: &mut Inquiry, name: &str) -> Result<Vec<String>, Fault> {
    let wanted = String::from_utf8_lossy(&Vec::from_iter(names::folded(name))).into_owned();
    let edits = names::max_edits(wanted.len());
    let letters = |name: &str| names::folded(name).fold(0u128, |set, byte| set | 1 << (byte % 128));
    let (wanted_letters, mut close) = (letters(name), BTreeSet::new());
    inquiry
        .index
        .for_each_name(wanted.len() - edits, wanted.len() + edits, |other| {
            // An edit brings in one letter and takes out another at most, and that is much quicker to check.
            if other != name && (letters(other) ^ wanted_letters).count_ones() as usize <= 2 * edits
            {
                let distance = strsim::osa_distance(
                    &wanted,
                    &String::from_utf8_lossy(&Vec::from_iter(names::folded(other))),
                );
                close.extend((distance <= edits).then(|| (distance, other.to_owned())));
            }
        })?;
    Ok(close
        .into_iter()
        .take(SUGGESTIONS)
        .map(|(_, name)| name)
        .collect())
}
