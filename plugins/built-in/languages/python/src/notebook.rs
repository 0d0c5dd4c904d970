//! Jupyter notebooks. Each code cell is parsed by itself, so an error in one does not reach the
//! others. All facts have the offsets of the JSON file.

mod cell_text;
mod format;
mod json;
mod magics;

use std::ops::Range;

use language_kit::{Facts, ParseError};

use cell_text::CellText;

/// A larger cell is not parsed. The host does not limit a notebook's size, and parsing can take a
/// hundred times the code's size in memory.
const MAX_CELL_BYTES: usize = 1024 * 1024;

pub fn parse(file: &[u8]) -> Result<Facts, ParseError> {
    let notebook = format::read_notebook(file)?;
    if let Some(language) = notebook.language
        && !is_python(&file[language])
    {
        return Err(ParseError::OtherLanguage);
    }

    let mut facts = Facts::default();
    for cell in notebook.cells {
        let (Some(first), Some(last)) = (cell.source.first(), cell.source.last()) else {
            continue;
        };
        let whole = first.start..last.end;
        if whole.is_empty() {
            continue;
        }
        if !cell.is_code {
            facts.regions.comments.push(whole);
        } else if whole.len() <= MAX_CELL_BYTES
            && let Ok(cell_facts) = parse_code_cell(file, &cell.source)
        {
            facts.append(cell_facts);
        } else {
            facts.regions.lost.push(whole.clone());
            facts.regions.near_errors.push(whole);
        }
    }

    // What a cell imports at its top level, every cell can use.
    for import in &mut facts.links.imports {
        if import.is_exported {
            import.scope = 0..file.len();
        }
    }
    Ok(facts)
}

fn is_python(language: &[u8]) -> bool {
    let language = language.to_ascii_lowercase();
    language.starts_with(b"python") || language.starts_with(b"ipython")
}

fn parse_code_cell(file: &[u8], source: &[Range<usize>]) -> Result<Facts, ParseError> {
    let cell = CellText::decode(file, source);
    let mut magic_facts = Facts::default();
    let python = magics::extract_python(&cell, &mut magic_facts);
    cell.move_facts_to_file(&mut magic_facts);
    if python.bytes.is_empty() {
        return Ok(magic_facts);
    }

    let mut facts = crate::parse_python(&python.bytes)?;
    // In the file, a comment does not start its line, so it would not be attached later.
    facts.attach_doc_comments(&python.bytes);
    // In the file, a word of lost code may be joined to an escape, as in `\nword`.
    for lost in facts.regions.lost.clone() {
        facts.add_uses_in(&python.bytes, lost);
    }
    facts.uses.sort_by_key(|name| name.start);
    facts.uses.dedup();
    python.move_facts_to_file(&mut facts);
    facts.append(magic_facts);
    Ok(facts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notebook_of(sources: &[&str]) -> String {
        let cells: Vec<String> = sources
            .iter()
            .map(|source| format!(r#"{{"cell_type": "code", "source": {source:?}}}"#))
            .collect();
        format!(r#"{{"cells": [{}]}}"#, cells.join(","))
    }

    #[test]
    fn a_broken_cell_does_not_reach_the_next() {
        let file = notebook_of(&["x = f('''", "# Adds.\ndef add(a=\"b\"): pass"]);
        let facts = parse(file.as_bytes()).unwrap();
        let add = facts.symbols.last().unwrap();
        assert_eq!(add.signature_text.as_deref(), Some("def add(a=\"b\")"));
        assert_eq!(&file[add.doc.clone().unwrap()], "# Adds.");
        assert_eq!(facts.regions.near_errors.len(), 1);
        assert!(facts.regions.near_errors[0].end < add.whole.start);
    }

    #[test]
    fn a_shell_cell_is_embedded_code() {
        let facts = parse(notebook_of(&["%%bash\nx=1"]).as_bytes()).unwrap();
        assert_eq!(facts.regions.embedded_code.len(), 1);
        assert!(facts.symbols.is_empty() && !facts.has_errors());
    }

    #[test]
    fn another_kernel_is_another_language() {
        let file = br#"{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}"#;
        assert!(matches!(parse(file), Err(ParseError::OtherLanguage)));
    }

    #[test]
    fn invalid_json_fails() {
        for file in [
            "",
            r#"{"cells": []"#,
            r#"{"cells": [],}"#,
            r#"{"cells": [], "a": [1 2]}"#,
        ] {
            assert!(
                matches!(parse(file.as_bytes()), Err(ParseError::Failed(_))),
                "{file}"
            );
        }
    }
}
