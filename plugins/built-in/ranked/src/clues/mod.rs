//! Finds a report's *clues*: the places in the project that it points at more surely than by its words.
//!
//! - `frames` finds the project's own frames in its stack traces.
//! - `names` finds the files that it names, and the definitions of the names in it.
//! - `messages` finds where its error messages stand in the source.
//! - `instructions` is for a plain question, such as "how do I run the tests".

mod frames;
mod instructions;
mod messages;
mod names;

use std::collections::BTreeSet;

use guest::PluginError;
use guest::files::QuotedFiles;
use guest::paths::ProjectFolders;
use guest::segments::{Document, DocumentId, DocumentSet};

use crate::index::{Field, OpenSegment};
use crate::outlines::Outlines;
use crate::report::Report;
use crate::terms::{self, Analyzer, Term};
use guest::file_kind::{self, FileKind};

/// A name that more files have, such as `index`, is not looked up.
const MAX_FILES_WITH_NAME: usize = 2000;

/// Identifies a document in the index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId {
    pub segment_index: usize,
    pub document_id: DocumentId,
}

#[derive(Clone, Copy)]
pub struct Clue {
    pub file: FileId,
    /// The passage's index among those of its file. `None` if the clue is to the whole file.
    pub passage: Option<usize>,
    /// A line that the passage's excerpt must show, counting from 1.
    pub line: Option<u32>,
    /// What the clue adds to a score, in which the best match of words counts 1.
    pub strength: f32,
}

/// What the search for clues reads.
pub struct ClueSearch<'a> {
    pub segments: &'a mut [OpenSegment],
    /// For each segment, the documents that may be results.
    pub searched_documents: &'a [DocumentSet],
    pub analyzer: &'a mut Analyzer,
    pub quoted_files: &'a mut QuotedFiles,
    pub outlines: &'a mut Outlines,
    /// The name of the project's folder.
    pub project_name: &'a str,
    pub project_folders: ProjectFolders,
}

/// A file whose path ends as one in a report does.
struct PathMatch {
    file: FileId,
    document: Document,
    /// How many parts the two paths have in common at their ends, the file's name included.
    shared_parts: usize,
    /// Whether one of the paths is all in the other.
    is_whole: bool,
    /// Whether the report's path more likely belongs to a library.
    is_doubtful: bool,
}

impl ClueSearch<'_> {
    pub fn find(&mut self, report: &Report) -> Result<Vec<Clue>, PluginError> {
        let mut clues = self.find_frames(report)?;
        clues.extend(self.find_named_files(report)?);
        clues.extend(self.find_definitions(report)?);
        clues.extend(self.find_messages(report)?);
        Ok(clues)
    }

    fn document(&mut self, file: FileId) -> Result<Document, PluginError> {
        self.segments[file.segment_index]
            .stored
            .document(file.document_id)
    }

    fn kind_of(&self, file: FileId) -> FileKind {
        self.segments[file.segment_index]
            .file_info(file.document_id)
            .kind
    }

    /// Returns each passage that has `term` in `field`, as its file and its index in that file.
    fn passages_with(
        &mut self,
        field: Field,
        term: Term,
    ) -> Result<Vec<(FileId, usize)>, PluginError> {
        let mut passages = Vec::new();
        for (segment_index, segment) in self.segments.iter_mut().enumerate() {
            let list = segment.stored.table.get(field.key(term))?.to_vec();
            segment.for_each_live_posting(&list, |posting| {
                let document_id = posting.document_id as DocumentId;
                let file = FileId {
                    segment_index,
                    document_id,
                };
                passages.push((
                    file,
                    posting.passage - segment.passages_of(document_id).start,
                ));
            });
        }
        Ok(passages)
    }

    /// Returns the passages that seem to define `name`.
    fn passages_defining(&mut self, name: &str) -> Result<Vec<(FileId, usize)>, PluginError> {
        let is_capitalised = name.starts_with(|first: char| first.is_ascii_uppercase());
        self.passages_with(
            Field::for_definition(is_capitalised),
            terms::whole_word_term(name.as_bytes()),
        )
    }

    /// Returns the files that have the last word of `name` in their own names.
    fn files_named(&mut self, name: &str) -> Result<Vec<(FileId, Document)>, PluginError> {
        // The last term of a word is that of all its letters, which the fewest files have.
        let mut name_term = None;
        self.analyzer
            .for_each_term(name.as_bytes(), |term, _kind| name_term = Some(term));
        let Some(name_term) = name_term else {
            return Ok(Vec::new());
        };
        let passages = self.passages_with(Field::FileName, name_term)?;
        let files: BTreeSet<FileId> = passages.into_iter().map(|(file, _)| file).collect();
        if files.len() > MAX_FILES_WITH_NAME {
            return Ok(Vec::new());
        }

        let mut documents = Vec::new();
        for file in files {
            documents.push((file, self.document(file)?));
        }
        Ok(documents)
    }

    /// Returns the files whose paths end most like `path`, which may be from another machine.
    /// Extensions are not compared, since a compiler may have changed them.
    fn files_like(&mut self, path: &str) -> Result<Vec<PathMatch>, PluginError> {
        let (_folders, name) = file_kind::split_folders_and_name(path);
        let wanted_parts = parts_from_end(path);
        let mut matches = Vec::new();
        for (file, document) in self.files_named(name)? {
            let parts = parts_from_end(&document.path);
            let shared_parts = parts
                .iter()
                .zip(&wanted_parts)
                .take_while(|(a, b)| a == b)
                .count();
            // On another machine, a repository's own folder may have any name.
            let path_in_project = self.project_folders.path_in_project(&document.path);
            let part_count = parts_from_end(path_in_project).len();
            let is_whole = shared_parts >= part_count.min(wanted_parts.len());
            if shared_parts > 0 {
                matches.push(PathMatch {
                    file,
                    document,
                    shared_parts,
                    is_whole,
                    is_doubtful: false,
                });
            }
        }
        let most_shared = matches.iter().map(|found| found.shared_parts).max();
        matches.retain(|found| Some(found.shared_parts) == most_shared);
        // The order of segments depends on the index's history, which must not affect an answer.
        matches.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        Ok(matches)
    }
}

/// Returns a path's parts, the last first and without its extension. `shop/__init__.py` is `shop`.
fn parts_from_end(path: &str) -> Vec<&str> {
    let (folders, name) = file_kind::split_folders_and_name(path);
    let mut parts = vec![name];
    parts.extend(
        folders
            .rsplit('/')
            .filter(|folder| !matches!(*folder, "" | "." | "..")),
    );
    parts
}

fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}
