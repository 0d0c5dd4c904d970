//! Finds the files that a report names, and the definitions of the names in it.

use std::collections::{BTreeMap, BTreeSet};

use guest::PluginError;

use super::{Clue, ClueSearch, extension};
use crate::report::{Part, Report, frames};
use crate::{passages, report_question, terms};
use guest::file_kind::FileKind;

const PATH_STRENGTH: f32 = 0.6;
/// Quoted code imports and calls much that has no part in the bug.
const PATH_STRENGTH_IN_CODE: f32 = 0.2;
const NAME_STRENGTH_IN_TITLE: f32 = 0.6;
const NAME_STRENGTH_IN_PROSE: f32 = 0.25;
const NAME_STRENGTH_IN_CODE: f32 = 0.1;
const PLAIN_WORD_FACTOR: f32 = 0.3;

const MAX_NAMES: usize = 60;
const MAX_PATHS: usize = 30;
const MAX_PATH_BYTES: usize = 500;
/// A name that more files define, or a path that more files fit, says too little about any of them.
const MAX_FILES: usize = 8;

/// A path or a module as a report writes it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reference {
    path: String,
    line: Option<u32>,
    /// Whether it was written with dots, as `shop.cart.Cart` is. Its last parts may then be no file.
    is_dotted: bool,
}

impl ClueSearch<'_> {
    pub(super) fn find_named_files(&mut self, report: &Report) -> Result<Vec<Clue>, PluginError> {
        let mut strengths: BTreeMap<Reference, f32> = BTreeMap::new();
        for link in &report.source_links {
            let (path, anchor) = link.split_once("#L").unwrap_or((link, ""));
            let line = anchor.split('-').next().and_then(|line| line.parse().ok());
            strengths.insert(
                Reference {
                    path: path.into(),
                    line,
                    is_dotted: false,
                },
                PATH_STRENGTH,
            );
        }
        for (part, text) in &report.lines {
            let strength = match part {
                Part::Title | Part::Prose => PATH_STRENGTH,
                Part::Code | Part::Error => PATH_STRENGTH_IN_CODE,
                Part::Trace => continue,
            };
            let is_separator =
                |character: char| !terms::is_word_char(character) && !"./\\-:".contains(character);
            for reference in text.split(is_separator).filter_map(parse_reference) {
                let known = strengths.entry(reference).or_default();
                *known = known.max(strength);
            }
        }

        let mut references = Vec::from_iter(strengths);
        references.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut clues: Vec<Clue> = Vec::new();
        for (reference, strength) in references.into_iter().take(MAX_PATHS) {
            for clue in self.clues_for_reference(&reference, strength)? {
                // A report may name one file in several ways.
                if !clues.iter().any(|known| known.file == clue.file) {
                    clues.push(clue);
                }
            }
        }
        Ok(clues)
    }

    fn clues_for_reference(
        &mut self,
        reference: &Reference,
        strength: f32,
    ) -> Result<Vec<Clue>, PluginError> {
        let mut path = reference.path.as_str();
        let mut matches;
        loop {
            matches = self.files_like(path)?;
            if reference.is_dotted {
                matches.retain(|found| {
                    found.shared_parts >= 2
                        && found.is_whole
                        && self.kind_of(found.file) == FileKind::Source
                });
            } else {
                matches.retain(|found| {
                    (found.is_whole || found.shared_parts >= 2)
                        && extension(&found.document.path) == extension(path)
                });
            }
            match path.rsplit_once('/') {
                Some((module, _name)) if matches.is_empty() && reference.is_dotted => path = module,
                _ => break,
            }
        }
        if matches.len() > MAX_FILES {
            return Ok(Vec::new());
        }

        let mut clues = Vec::new();
        for found in &matches {
            // Such a file only gathers the names of its package.
            if reference.is_dotted && found.document.path.ends_with("__init__.py") {
                continue;
            }
            let mut passage = None;
            if let Some(line) = reference.line
                && let Some(bytes) = self.quoted_files.read(&found.document)
            {
                passage = Some(passages::index_of_line(
                    passages::strip_byte_order_mark(&bytes),
                    line,
                ));
            }
            clues.push(Clue {
                file: found.file,
                passage,
                line: reference.line,
                strength: strength / matches.len() as f32,
            });
        }
        Ok(clues)
    }

    pub(super) fn find_definitions(&mut self, report: &Report) -> Result<Vec<Clue>, PluginError> {
        let mut clues = Vec::new();
        for (name, strength) in names_in(report).into_iter().take(MAX_NAMES) {
            let mut definitions = self.passages_defining(name)?;
            definitions.retain(|(file, _)| self.kind_of(*file) == FileKind::Source);
            let files: BTreeSet<_> = definitions.iter().map(|(file, _)| *file).collect();
            if files.len() > MAX_FILES {
                continue;
            }
            for &(file, passage) in &definitions {
                clues.push(Clue {
                    file,
                    passage: Some(passage),
                    line: None,
                    strength: strength / definitions.len() as f32,
                });
            }
        }
        Ok(clues)
    }
}

/// Parses a word such as `src/cart.py`, `cart.py:12` or `shop.cart.Cart`.
fn parse_reference(word: &str) -> Option<Reference> {
    if word.len() > MAX_PATH_BYTES {
        return None;
    }
    let word = word.trim_end_matches(['.', ':', '-']).replace('\\', "/");
    let (path, line) = match frames::split_place(&word) {
        Some((path, line)) => (path, Some(line)),
        None => (word.as_str(), None),
    };
    let is_file = guest::paths::has_source_extension(path)
        || (path.contains('/') && frames::has_extension(path));
    if is_file {
        return Some(Reference {
            path: path.into(),
            line,
            is_dotted: false,
        });
    }
    let module = path.replace("::", ".");
    if !module.contains('.') || module.contains('/') {
        return None;
    }
    Some(Reference {
        path: module.replace('.', "/"),
        line: None,
        is_dotted: true,
    })
}

/// Returns the words that may be names in the project, each with its strength as a clue. The strongest
/// comes first.
fn names_in(report: &Report) -> Vec<(&str, f32)> {
    let mut strengths: BTreeMap<&str, f32> = BTreeMap::new();
    for (part, text) in &report.lines {
        let part_strength = match part {
            Part::Title => NAME_STRENGTH_IN_TITLE,
            Part::Prose => NAME_STRENGTH_IN_PROSE,
            Part::Code | Part::Error => NAME_STRENGTH_IN_CODE,
            Part::Trace => continue,
        };
        for range in terms::word_ranges(text.as_bytes()) {
            let word = &text[range.clone()];
            if !report_question::is_keyword(word) {
                continue;
            }
            let is_marked = text[..range.start].ends_with(['`', '.'])
                || text[range.end..].starts_with(['(', '`']);
            let is_compound = word.contains('_') || word.chars().skip(1).any(char::is_uppercase);
            let mut strength = part_strength;
            if !is_marked && !is_compound {
                // In prose, a plain word is seldom meant as a name.
                strength *= PLAIN_WORD_FACTOR;
            }
            let known = strengths.entry(word).or_default();
            *known = known.max(strength);
        }
    }
    let mut names = Vec::from_iter(strengths);
    names.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    names
}
