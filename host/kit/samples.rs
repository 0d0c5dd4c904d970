//! The sample files with which `plugin test` checks a language, and the marks in them.
//!
//! A mark ends its line, and is cut off before the file is parsed. It may stand in a line comment.
//!
//! - `@defines KIND NAME, …` lists all that the line defines, as in `@defines method Cart.total`.
//! - `@uses NAME, …` says that the line uses these names. No unmarked line may use them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::error::problem;
use crate::sandbox::facts::{DefinitionKind, Facts};
use crate::{log, paths, sandbox};

const DEFINES_MARK: &str = "@defines ";
const USES_MARK: &str = "@uses ";
/// A longer name is cut, since it goes into a message.
const MAX_NAME_CHARS: usize = 200;

pub struct Sample {
    /// Relative to the folder of samples.
    pub path: String,
    /// The file's text without its marks, with `\n` as its line ending.
    pub text: String,
    pub marks: Places,
}

/// The definitions and uses in a file. Each is a line number, and the text that a mark has for it.
#[derive(Default)]
pub struct Places {
    definitions: BTreeSet<(usize, String)>,
    uses: BTreeSet<(usize, String)>,
}

/// Reads every file in `folder` and its subfolders that is not hidden. Fails if there is none.
pub fn read_all(folder: &Utf8Path) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    if folder.exists() {
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            // Such as `.gitkeep`, and the `.DS_Store` that Finder leaves behind.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if is_hidden || entry.path().is_dir() {
                continue;
            }
            let path = paths::to_utf8(entry.into_path())?;
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
            let text = sandbox::decode_if_utf16(&bytes);
            let relative_path = path.strip_prefix(folder)?.as_str();
            samples.push(Sample::parse(
                relative_path,
                &String::from_utf8_lossy(&text),
            ));
        }
    }
    if samples.is_empty() {
        return Err(problem(
            format!("a language is tested with sample files, and there are none in {folder}"),
            "write one with marks such as `@defines function total` and `@uses price`, or pass --samples",
        ));
    }
    Ok(samples)
}

impl Sample {
    fn parse(path: &str, marked_text: &str) -> Self {
        let mut sample = Self {
            path: path.into(),
            text: String::new(),
            marks: Places::default(),
        };
        let marked_text = marked_text.trim_start_matches('\u{feff}');
        for (line, number) in marked_text.lines().zip(1..) {
            let mut code = line;
            // The marks may come in either order, so the last one is cut off first.
            while let Some(start) = code.rfind(DEFINES_MARK).max(code.rfind(USES_MARK)) {
                sample.marks.add_mark(number, &code[start..]);
                code = code[..start].trim_end();
            }
            sample.text.push_str(code);
            sample.text.push('\n');
        }
        sample
    }
}

impl Places {
    /// Returns the places in a text that its facts describe.
    pub fn from_facts(facts: &Facts, text: &[u8]) -> Self {
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
        let line_at = |offset: u32| 1 + line_ends.partition_point(|end| *end < offset as usize);

        let mut places = Self::default();
        let mut full_names: Vec<String> = Vec::new();
        for definition in &facts.definitions {
            let mut parts = Vec::new();
            if let Some(parent) = definition.parent {
                parts.push(full_names[parent as usize].clone());
            }
            if let Some(qualifier) = definition.qualifier {
                parts.push(facts.texts[qualifier as usize].clone());
            }
            parts.push(String::from_utf8_lossy(facts.text_of(definition.name, text)).into());
            let full_name = log::truncate(&parts.join("."), MAX_NAME_CHARS);

            let description = format!("{} {full_name}", kind_name(definition.kind));
            let line = line_at(definition.name.span.start);
            places.definitions.insert((line, description));
            full_names.push(full_name);
        }
        for name_use in &facts.uses {
            let name = String::from_utf8_lossy(facts.text_of(name_use.name, text));
            let line = line_at(name_use.name.span.start);
            places
                .uses
                .insert((line, log::truncate(&name, MAX_NAME_CHARS)));
        }
        places
    }

    pub fn is_empty(&self) -> bool {
        self.definitions.is_empty() && self.uses.is_empty()
    }

    fn add_mark(&mut self, line: usize, mark: &str) {
        let (set, list) = match mark.strip_prefix(DEFINES_MARK) {
            Some(list) => (&mut self.definitions, list),
            None => (&mut self.uses, &mark[USES_MARK.len()..]),
        };
        for item in list.split(',') {
            let words: Vec<&str> = item.split_whitespace().collect();
            if !words.is_empty() {
                set.insert((line, words.join(" ")));
            }
        }
    }

    /// Compares these marks with what the language has `found`. Returns a message for each
    /// difference, in order of line.
    pub fn differences(&self, found: &Places) -> Vec<String> {
        let mut differences = Vec::new();
        for (line, definition) in self.definitions.difference(&found.definitions) {
            differences.push((line, format!("{definition} was not found")));
        }
        for (line, definition) in found.definitions.difference(&self.definitions) {
            differences.push((line, format!("{definition} was found, but is not marked")));
        }
        for (line, name) in self.uses.difference(&found.uses) {
            differences.push((line, format!("no use of {name} was found")));
        }
        for (line, name) in found.uses.difference(&self.uses) {
            if self.uses.iter().any(|(_, marked)| marked == name) {
                differences.push((
                    line,
                    format!("a use of {name} was found, but is not marked"),
                ));
            }
        }

        differences.sort();
        differences
            .into_iter()
            .map(|(line, message)| format!("line {line}: {message}"))
            .collect()
    }
}

/// Returns the word that `def` shows for a kind.
fn kind_name(kind: DefinitionKind) -> &'static str {
    match kind {
        DefinitionKind::Class => "class",
        DefinitionKind::Struct => "struct",
        DefinitionKind::Union => "union",
        DefinitionKind::Enum => "enum",
        DefinitionKind::Interface => "interface",
        DefinitionKind::Trait => "trait",
        DefinitionKind::Type => "type",
        DefinitionKind::Function | DefinitionKind::MacroFunction => "function",
        DefinitionKind::Method => "method",
        DefinitionKind::Constructor => "constructor",
        DefinitionKind::Macro => "macro",
        DefinitionKind::Module => "module",
        DefinitionKind::Namespace => "namespace",
        DefinitionKind::Constant => "constant",
        DefinitionKind::Variable => "variable",
        DefinitionKind::Field => "field",
        DefinitionKind::Property => "property",
        DefinitionKind::Variant => "variant",
        DefinitionKind::Object => "object",
        DefinitionKind::Component => "component",
        DefinitionKind::Impl => "impl",
        DefinitionKind::Extension => "extension",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_cut_off_in_either_order_and_compared_line_by_line() {
        let marked =
            "\u{feff}a # @uses b,c @defines function  a\r\nd @defines class D, field D.e @uses b";
        let sample = Sample::parse("a", marked);
        assert_eq!(sample.text, "a #\nd\n");

        let found = Sample::parse(
            "a",
            "@defines function a @uses b, c\n@defines class D @uses b, x\n@uses c",
        );
        assert_eq!(
            sample.marks.differences(&found.marks),
            [
                "line 2: field D.e was not found",
                "line 3: a use of c was found, but is not marked"
            ]
        );
    }
}
