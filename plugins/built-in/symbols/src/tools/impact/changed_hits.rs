//! Words what a change has done: a hit for each changed symbol, and for each file that those hits do
//! not account for.

use guest::host::files::ChangeKind;
use guest::page::Hit;
use guest::paths;
use rustc_hash::FxHashSet;
use serde_json::json;

use super::changed_files::{ChangedFile, FileVersion};
use super::symbol_changes::{SymbolChange, SymbolChangeKind};
use super::symbol_version::{Edit, SymbolVersion};
use crate::tools::source::HitStyle;

/// How likely a change is to break other code. The likeliest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    NameIsGone,
    Signature,
    Body,
    Moved,
    Added,
    File,
    Comments,
}

impl Importance {
    pub fn of(change: &SymbolChange) -> Self {
        match (change.kind, change.edit) {
            (SymbolChangeKind::Removed | SymbolChangeKind::Renamed, _) => Self::NameIsGone,
            (_, Edit::Signature) => Self::Signature,
            (_, Edit::Body) => Self::Body,
            (SymbolChangeKind::Moved | SymbolChangeKind::Reordered, _) => Self::Moved,
            (SymbolChangeKind::Added, _) => Self::Added,
            (SymbolChangeKind::Edited, _) => Self::Comments,
        }
    }
}

/// Returns the hits, the most important first. Changes to tests come after all others.
pub fn list(files: &[ChangedFile], changes: &[SymbolChange]) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut paths_with_hits = FxHashSet::default();
    for change in changes {
        for version in [change.old, change.new].into_iter().flatten() {
            paths_with_hits.insert(version.path());
        }
        if let Some(version) = change.new.or(change.old) {
            hits.push((Importance::of(change), symbol_hit(change, version)));
        }
    }

    for file in files {
        let has_hits = paths_with_hits.contains(file.path.as_str());
        if let Some(hit) = file_hit(file, has_hits) {
            hits.push((Importance::File, hit));
        }
    }
    hits.sort_by_cached_key(|(importance, hit)| {
        let is_test = paths::is_test(&hit.path);
        (is_test, *importance, hit.path.clone(), hit.first_line)
    });
    hits.into_iter().map(|(_, hit)| hit).collect()
}

/// `version` is the change's new symbol or, for a removal, its old one.
fn symbol_hit(change: &SymbolChange, version: SymbolVersion) -> Hit {
    let file = version.file;
    let symbol = version.symbol();
    let mut hit = file
        .source
        .symbol_hit(&file.symbols, symbol, HitStyle::WithContainer);

    let mut remarks = vec![symbol.kind.name().to_owned()];
    if symbol.is_declaration {
        remarks[0] += " declaration";
    }
    if let (Some(old), Some(new)) = (change.old, change.new) {
        let mut origin = Vec::new();
        if change.kind != SymbolChangeKind::Edited && old.full_name() != new.full_name() {
            origin.push(old.full_name());
            hit.fields["oldName"] = old.full_name().into();
        }
        if old.path() != new.path() {
            origin.push(format!("in {}", old.path()));
            hit.fields["oldPath"] = old.path().into();
        }
        if !origin.is_empty() {
            remarks.push(format!("was {}", origin.join(" ")));
        }
        if change.edit == Edit::Signature {
            hit.fields["oldSignature"] = old.file.source.signature(old.symbol()).into();
        }
    }
    if change.kind == SymbolChangeKind::Reordered {
        remarks.push("within the file".into());
    }
    if let Some(part) = edited_part(change.edit) {
        remarks.push(part.into());
        hit.fields["part"] = part.into();
    }

    let verb = match change.kind {
        SymbolChangeKind::Added => "added",
        SymbolChangeKind::Removed => "removed",
        SymbolChangeKind::Renamed => "renamed",
        SymbolChangeKind::Moved | SymbolChangeKind::Reordered => "moved",
        SymbolChangeKind::Edited => "changed",
    };
    // The name of a block or of `TEST(a, b)` does not tell it from others.
    let name = if symbol.kind.defines_name() {
        version.full_name()
    } else {
        file.source.signature(symbol)
    };
    hit.text = format!("{verb} {name}  [{}]", remarks.join("; "));
    hit.fields["role"] = "changed".into();
    hit.fields["change"] = verb.into();
    hit
}

fn edited_part(edit: Edit) -> Option<&'static str> {
    match edit {
        Edit::Nothing => None,
        Edit::Comments => Some("comments"),
        Edit::Body => Some("body"),
        Edit::Signature => Some("signature"),
    }
}

/// Returns a hit for the file itself, unless the hits of its symbols say all that has changed.
fn file_hit(file: &ChangedFile, has_symbol_hits: bool) -> Option<Hit> {
    let verb = match file.kind {
        ChangeKind::Added => "added",
        ChangeKind::Deleted => "removed",
        ChangeKind::Modified => "changed",
    };
    let mut text = format!("{verb} file");
    let mut line = 1;

    match (&file.old, &file.new) {
        (Some(old), Some(new)) if new.is_parsed && has_symbol_hits => {
            line = first_changed_line_outside_symbols(new, old)
                .or_else(|| first_changed_line_outside_symbols(old, new).map(|_| 1))?;
            text += "  [outside its symbols]";
        }
        _ if has_symbol_hits => return None,
        (Some(old), Some(new)) if old.text() == new.text() => text += "  [not its content]",
        (Some(old), Some(new)) => line = first_differing_line(old.text(), new.text()),
        _ => {}
    }
    Some(Hit {
        path: file.path.clone(),
        first_line: line,
        last_line: line,
        text,
        fields: json!({"role": "changed", "change": verb, "kind": "file"}),
    })
}

fn first_changed_line_outside_symbols(version: &FileVersion, other: &FileVersion) -> Option<u32> {
    let changed_lines = version.changed_lines_outside_symbols(other);
    let first = changed_lines.first()?;
    Some(version.source.line_number(first.start))
}

/// Returns a line of `new`, counting from 1. Line endings make no difference.
fn first_differing_line(old: &[u8], new: &[u8]) -> u32 {
    let old_lines = old.split_inclusive(|&byte| byte == b'\n');
    let mut old_lines = old_lines.map(<[u8]>::trim_ascii_end);
    let mut number = 0;
    for new_line in new.split_inclusive(|&byte| byte == b'\n') {
        number += 1;
        if old_lines.next() != Some(new_line.trim_ascii_end()) {
            break;
        }
    }
    number.max(1)
}
