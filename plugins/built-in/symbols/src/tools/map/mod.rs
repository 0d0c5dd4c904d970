//! Gives an overview of a folder within a budget: its folders, its entry points, and the definitions that
//! its code uses most. This is the answer of `outline` when it is given `tokens`.

mod entry_points;
mod folders;
mod most_used;

use guest::PluginError;
use guest::file_kind::FileKind;
use guest::host::tool_calls::ToolHit;
use guest::page::Hit;
use guest::paths;

use super::{CallContext, gaps};
use crate::index::IndexedFile;

pub const DEFAULT_TOKENS: usize = 1500;
pub const MIN_TOKENS: usize = 100;
/// Code and paths take more tokens than prose, which has about four bytes in each.
const BYTES_PER_TOKEN: usize = 3;
/// What a hit's line has beside its path and its text.
const BYTES_AROUND_HIT: usize = 8;
const BYTES_FOR_NOTE: usize = 100;

/// A file in the folder.
struct MapFile<'a> {
    indexed: &'a IndexedFile,
    /// What the file is for, judged by its path below the folder.
    kind: FileKind,
}

impl MapFile<'_> {
    fn path(&self) -> &str {
        &self.indexed.document.path
    }

    fn is_parsed_source(&self) -> bool {
        self.kind == FileKind::Source && self.indexed.summary.status.is_parsed()
    }
}

/// `indexed_files` are those in the requested path.
pub fn run(
    context: &mut CallContext,
    indexed_files: &[IndexedFile],
    tokens: usize,
) -> Result<(), PluginError> {
    let root = common_folder(&context.arguments.paths).to_owned();
    let mut files = Vec::new();
    for indexed in indexed_files {
        let path = &indexed.document.path;
        // A folder with several repositories has one top for each.
        let project_folder = context.resolver.project.folders.folder_of(path);
        let top = if paths::is_within(project_folder, &root) {
            project_folder
        } else {
            &root
        };
        let mut kind = FileKind::from_path(path_below(path, top));
        // A folder named `doc` may be a package, such as one that writes man pages.
        if kind == FileKind::Prose && indexed.summary.status.is_parsed() {
            kind = FileKind::Source;
        }
        files.push(MapFile { indexed, kind });
    }
    // A folder may hold nothing but tests.
    if !files.iter().any(MapFile::is_parsed_source) {
        for file in &mut files {
            if file.indexed.summary.status.is_parsed() {
                file.kind = FileKind::Source;
            }
        }
    }

    let sample = most_used::read_sample(context, &files);
    let total_bytes = tokens
        .saturating_mul(BYTES_PER_TOKEN)
        .saturating_sub(BYTES_FOR_NOTE);
    let mut bytes_left = total_bytes;
    let mut hits = folders::source_folders(&root, &files, &sample);
    keep_within(&mut hits, total_bytes * 3 / 10, &mut bytes_left);
    hits.sort_by(|a, b| a.path.cmp(&b.path));
    let sections = [
        folders::other_kinds(&root, &files),
        entry_points::find(context, &root, &files)?,
    ];
    for mut section in sections {
        keep_within(&mut section, total_bytes / 4, &mut bytes_left);
        hits.extend(section);
    }
    let mut definitions = most_used::find(context, &files, &sample, bytes_left)?;
    keep_within(&mut definitions, usize::MAX, &mut bytes_left);
    hits.extend(definitions);

    for hit in hits {
        context.answer.add_hit(&ToolHit::from(hit));
    }
    let source_count = files.iter().filter(|file| file.is_parsed_source()).count();
    let note = format!(
        "this is an overview, with uses counted in {} of {source_count} source files; outline a file for more",
        sample.len()
    );
    context.answer.add_note(&note);
    report_unparsed_source(context, &files);
    context.resolver.project.check()
}

/// Reports the source files that have no symbols in the overview. A syntax error in a file costs too
/// few to change an overview.
fn report_unparsed_source(context: &CallContext, files: &[MapFile]) {
    let mut unparsed = Vec::new();
    for file in files {
        if file.kind == FileKind::Source && !file.is_parsed_source() {
            unparsed.push(file.indexed.clone());
        }
    }
    let includes_non_code = false;
    gaps::report_for_files(context, &unparsed, includes_non_code);
}

/// Keeps the first hits that fit in both `max_bytes` and `bytes_left`, and takes their size from the latter.
fn keep_within(hits: &mut Vec<Hit>, max_bytes: usize, bytes_left: &mut usize) {
    let max_bytes = max_bytes.min(*bytes_left);
    let mut used_bytes = 0;
    let mut count = 0;
    for hit in hits.iter() {
        if used_bytes + size_of_hit(hit) > max_bytes {
            break;
        }
        used_bytes += size_of_hit(hit);
        count += 1;
    }
    hits.truncate(count);
    *bytes_left -= used_bytes;
}

fn size_of_hit(hit: &Hit) -> usize {
    hit.path.len() + hit.text.len() + BYTES_AROUND_HIT
}

/// Returns `path` relative to `root`, or its name if it is `root` itself.
fn path_below<'a>(path: &'a str, root: &str) -> &'a str {
    if path == root || !paths::is_within(path, root) {
        return path.rsplit('/').next().unwrap_or(path);
    }
    path[root.len()..].trim_start_matches('/')
}

/// Returns the innermost folder that has all the `folders`, of which there is at least one.
fn common_folder(folders: &[String]) -> &str {
    let mut common = folders[0].as_str();
    while !folders
        .iter()
        .all(|folder| paths::is_within(folder, common))
    {
        common = common.rsplit_once('/').map_or("", |(parent, _name)| parent);
    }
    common
}
