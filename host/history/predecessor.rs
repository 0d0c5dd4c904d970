//! Finds a definition's *predecessor*: the same definition, one commit earlier.

use std::rc::Rc;

use bstr::ByteSlice;
use camino::Utf8Path;

use super::line_diff;
use super::versions::{Definition, DefinitionVersion, FileVersion};
use crate::sandbox::facts::FileParser;

/// The share of its words that a definition must keep to count as moved to another file or type.
const MIN_SIMILARITY_IF_MOVED: f64 = 0.3;
const MIN_SIMILARITY_IF_RENAMED: f64 = 0.6;
/// A definition with fewer words, such as `int size;`, resembles many others by chance.
const MIN_WORDS_IF_RENAMED: usize = 6;

/// Both versions of a file that a commit has changed or deleted.
pub struct FileChange {
    pub old: Rc<FileVersion>,
    pub new: Option<Rc<FileVersion>>,
}

/// Looks for the predecessor of `current`.
pub struct PredecessorSearch<'a> {
    pub current: &'a DefinitionVersion,
    pub parser: &'a dyn FileParser,
}

impl PredecessorSearch<'_> {
    /// Returns the predecessor in the old version of its own file, if it had the same name there.
    pub fn in_own_file(&self, old_file: &Rc<FileVersion>) -> Option<DefinitionVersion> {
        let current = self.current;
        if let Some(old) = line_diff::unchanged_definition(current, old_file) {
            return Some(DefinitionVersion::new(old_file, &old));
        }
        let hunks = line_diff::hunks(&old_file.text, &current.file.text);
        if let Some(old) = line_diff::old_definition(current, old_file, &hunks) {
            return Some(DefinitionVersion::new(old_file, &old));
        }

        // With one definition of this name and signature, the new version need not be parsed.
        let mut unchanged_heads = old_file
            .outline(self.parser)
            .definitions
            .iter()
            .filter(|old| {
                current.has_name_of(old)
                    && old.signature == current.definition.signature
                    && old.is_declaration == current.definition.is_declaration
            });
        if let (Some(only), None) = (unchanged_heads.next(), unchanged_heads.next()) {
            return Some(DefinitionVersion::new(old_file, only));
        }

        let change = FileChange {
            old: old_file.clone(),
            new: Some(current.file.clone()),
        };
        Some(self.with_same_name(&change)?.1)
    }

    /// Returns the best definition with the same name that `change` has taken out of its file, and
    /// its similarity.
    pub fn with_same_name(&self, change: &FileChange) -> Option<(f64, DefinitionVersion)> {
        let current = self.current;
        let name = &current.definition.name;
        if !change.old.text.contains_str(longest_word(name)) {
            return None;
        }
        let has_same_stem = stem(&change.old.path) == stem(&current.file.path);
        let is_own_file = change.old.path == current.file.path;
        let is_in_same_place = is_own_file || (has_same_stem && change.new.is_none());

        self.most_similar(change, |old| {
            if old.name != *name {
                return None;
            }
            if is_in_same_place && old.owners == current.definition.owners {
                return Some(0.0);
            }
            Some(MIN_SIMILARITY_IF_MOVED)
        })
    }

    /// Like `with_same_name`, for a definition that had another name.
    pub fn with_other_name(&self, change: &FileChange) -> Option<(f64, DefinitionVersion)> {
        if self.current.word_count() < MIN_WORDS_IF_RENAMED {
            return None;
        }
        self.most_similar(change, |old| {
            if old.is_callable != self.current.definition.is_callable {
                return None;
            }
            Some(MIN_SIMILARITY_IF_RENAMED)
        })
    }

    /// Returns the lines of `old_file` that have become the definition, if they have its name and the
    /// parser may have missed it there. That happens when a file is renamed from one language to
    /// another, and rewritten only in the next commit.
    pub fn in_unparsed_code(&self, old_file: &Rc<FileVersion>) -> Option<DefinitionVersion> {
        let current = self.current;
        let outline = old_file.outline(self.parser);
        let name = &current.definition.name;
        let is_parsed_there = outline.definitions.iter().any(|old| old.name == *name);
        if outline.is_complete || is_parsed_there {
            return None;
        }
        let hunks = line_diff::hunks(&old_file.text, &current.file.text);
        let extent = line_diff::rough_old_extent(current, old_file, &hunks);
        let name_position = old_file.text.get(extent.clone())?.find(name)?;
        let mut old = DefinitionVersion::new(old_file, &current.definition);
        old.definition.name_offset = extent.start + name_position;
        old.definition.extent = extent;
        Some(old)
    }

    /// Among the old definitions that are gone from the file, returns the one that is most like
    /// `current`. `min_similarity` says how alike each must be, or `None` to rule it out.
    fn most_similar(
        &self,
        change: &FileChange,
        min_similarity: impl Fn(&Definition) -> Option<f64>,
    ) -> Option<(f64, DefinitionVersion)> {
        let mut best: Option<(f64, DefinitionVersion)> = None;
        for definition in &change.old.outline(self.parser).definitions {
            if definition.is_declaration != self.current.definition.is_declaration {
                continue;
            }
            let Some(min_similarity) = min_similarity(definition) else {
                continue;
            };
            let old = DefinitionVersion::new(&change.old, definition);
            let similarity = old.similarity(self.current);
            let is_better = best.as_ref().is_none_or(|(best, _)| similarity > *best);
            if is_better && similarity >= min_similarity && !self.remains(&old, similarity, change)
            {
                best = Some((similarity, old));
            }
        }
        best
    }

    /// Returns whether the file's new version still has `old`, as a definition other than `current`.
    /// `similarity` is that between `old` and `current`.
    fn remains(&self, old: &DefinitionVersion, similarity: f64, change: &FileChange) -> bool {
        let Some(new_file) = &change.new else {
            return false;
        };
        let current = self.current;
        for definition in &new_file.outline(self.parser).definitions {
            let is_current = new_file.path == current.file.path
                && current.definition.extent.contains(&definition.name_offset);
            if is_current
                || definition.name != old.definition.name
                || definition.is_declaration != old.definition.is_declaration
            {
                continue;
            }
            let other = DefinitionVersion::new(new_file, definition);
            if !old.has_name_of(definition) {
                // A method that has moved to another type has not been renamed.
                let is_renamed = old.definition.name != current.definition.name;
                if is_renamed && old.similarity(&other) >= similarity {
                    return true;
                }
                continue;
            }
            let is_overload = new_file.path == current.file.path && current.has_name_of(definition);
            // A function that has given its body to `current`, and now only calls it, has not been renamed.
            if !is_overload || old.similarity(&other) > similarity {
                return true;
            }
        }
        false
    }
}

pub fn stem(path: &str) -> Option<&str> {
    Utf8Path::new(path).file_stem()
}

/// Returns the longest part of a name that its source is sure to have. A language may supply a name,
/// such as `operator ==`, that the file writes in another way.
fn longest_word(name: &str) -> &str {
    let words = name.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.max_by_key(|word| word.len()).unwrap_or(name)
}
