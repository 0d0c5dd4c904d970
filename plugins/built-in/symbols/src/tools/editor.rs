//! What only an editor asks: which name a cursor touches, and which names fit the letters typed so far.

use std::collections::BTreeSet;

use guest::PluginError;
use guest::page::Hit;
use guest::paths::{self, Position};

use super::source::SourceFile;
use super::{CallContext, gaps, subject};
use crate::names::{self, QualifiedName};
use crate::resolve::Definition;
use crate::symbol::Symbol;

/// The most names whose definitions one fuzzy lookup gives.
const MAX_FUZZY_NAMES: usize = 200;

/// Returns the position of the name that the cursor is in or just after, or `None` if there is no such
/// name. A file that is not parsed has no names, and is reported as a gap.
pub fn name_at_cursor(context: &mut CallContext) -> Result<Option<String>, PluginError> {
    let argument = context.arguments.name.clone();
    let Some(Position {
        path,
        line,
        column: Some(cursor_column),
    }) = Position::parse(&argument)
    else {
        return Err(PluginError::Refused(format!(
            "{argument} is not PATH:LINE:COLUMN"
        )));
    };

    let path_in_project = paths::normalize(path, &context.project_path);
    if let Some(file) = context.resolver.project.file_at(&path_in_project)
        && !file.indexed.summary.status.is_parsed()
    {
        let includes_non_code = true;
        gaps::report_for_files(
            context,
            std::slice::from_ref(&file.indexed),
            includes_non_code,
        );
        return Ok(None);
    }

    for column in [cursor_column, cursor_column.saturating_sub(1)] {
        let position = Position {
            path,
            line,
            column: Some(column),
        };
        let names = subject::names_at_position(context, &position)?;
        if !names.offsets.is_empty() {
            return Ok(Some(format!("{path}:{line}:{column}")));
        }
    }
    Ok(None)
}

/// Adds the symbol's doc comment, and the columns of its first byte and of the one after its last.
pub fn add_details(hit: &mut Hit, source: &SourceFile, symbol: &Symbol) {
    if let Some(doc) = source.doc_comment(symbol) {
        hit.fields["doc"] = doc.into();
    }
    let last_byte = symbol.whole.end.saturating_sub(1);
    hit.fields["startColumn"] = source.column(symbol.whole.start).into();
    hit.fields["endColumn"] = (source.column(last_byte) + 1).into();
}

/// How well a name fits the typed letters. The best is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Prefix,
    Substring,
    /// The name has the letters in order, with others between them.
    Subsequence,
}

/// Both arguments must be normalized.
fn fit_of(name: &[u8], letters: &[u8]) -> Option<Fit> {
    let mut rest_of_name = name.iter();
    for letter in letters {
        // `find` consumes the name up to the letter, so the next letter must come later.
        rest_of_name.find(|byte| *byte == letter)?;
    }
    if name.starts_with(letters) {
        return Some(Fit::Prefix);
    }
    if memchr::memmem::find(name, letters).is_some() {
        return Some(Fit::Substring);
    }
    Some(Fit::Subsequence)
}

/// Returns the definitions whose names have the letters of the `name` argument, the best fit first. Case and
/// underscores do not count. Qualifiers, as in `Cart.tot`, narrow the result.
pub fn find_fuzzy(context: &mut CallContext) -> Result<Vec<Definition>, PluginError> {
    let query = context.arguments.name.clone();
    let typed = QualifiedName::parse(&query);
    let letters: Vec<u8> = names::normalized_bytes(typed.name).collect();

    let mut best_names = BTreeSet::new();
    let mut has_more_names = false;
    let mut normalized = Vec::new();
    context.index().visit_names_as_long_as(typed.name, |name| {
        normalized.clear();
        normalized.extend(names::normalized_bytes(name));
        let Some(fit) = fit_of(&normalized, &letters) else {
            return;
        };
        let is_other_spelling = name != typed.name;
        best_names.insert((fit, normalized.len(), is_other_spelling, name.to_owned()));
        if best_names.len() > MAX_FUZZY_NAMES {
            best_names.pop_last();
            has_more_names = true;
        }
    })?;
    if has_more_names {
        context.answer.add_note(&format!(
            "only the {MAX_FUZZY_NAMES} names that fit best are listed; type more of the name"
        ));
    }

    let folders = context.arguments.paths.clone();
    let mut definitions = Vec::new();
    for (.., name) in &best_names {
        let qualified = QualifiedName {
            qualifiers: typed.qualifiers.clone(),
            name,
        };
        definitions.extend(subject::find_matches(context, &qualified, &folders)?.definitions);
    }
    Ok(definitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fits_the_letters_that_it_has_in_order() {
        for (letters, expected) in [
            ("", Some(Fit::Prefix)),
            ("read", Some(Fit::Prefix)),
            ("file", Some(Fit::Substring)),
            ("rdf", Some(Fit::Subsequence)),
            ("fr", None),
            ("rr", None),
        ] {
            assert_eq!(
                fit_of(b"readfile", letters.as_bytes()),
                expected,
                "{letters}"
            );
        }
    }
}
