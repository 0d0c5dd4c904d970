//! Finds the files that say how to build, test or run the project.

use guest::PluginError;

use super::{Clue, ClueSearch};
use guest::file_kind;

/// The names of such files without their extensions, each with its strength as a clue.
const INSTRUCTION_FILES: [(&str, f32); 10] = [
    ("readme", 1.0),
    ("contributing", 1.0),
    ("testing", 0.6),
    ("building", 0.6),
    ("install", 0.6),
    ("hacking", 0.6),
    ("development", 0.6),
    ("makefile", 0.4),
    ("justfile", 0.4),
    ("package", 0.2),
];
/// The folders in which such a file speaks for the whole project.
const INSTRUCTION_FOLDERS: [&str; 4] = ["", ".github", "doc", "docs"];

impl ClueSearch<'_> {
    pub fn find_instructions(&mut self) -> Result<Vec<Clue>, PluginError> {
        let mut clues = Vec::new();
        for (name, strength) in INSTRUCTION_FILES {
            for (file, document) in self.files_named(name)? {
                let (folder, own_name) = file_kind::split_folders_and_name(&document.path);
                let is_code = guest::paths::has_source_extension(&document.path);
                if own_name.eq_ignore_ascii_case(name)
                    && INSTRUCTION_FOLDERS.contains(&folder)
                    && !is_code
                {
                    clues.push(Clue {
                        file,
                        passage: None,
                        line: None,
                        strength,
                    });
                }
            }
        }
        Ok(clues)
    }
}
