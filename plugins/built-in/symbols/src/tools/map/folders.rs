//! Describes the folders in a map, each with its languages and its size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use guest::file_kind::FileKind;
use guest::page::Hit;
use guest::paths;
use serde_json::json;

use super::MapFile;
use crate::index::ParseStatus;
use crate::resolve::ParsedSource;

/// A folder comes before those one level further out only if it is this many times as large.
const LEVEL_FACTOR: f64 = 4.0;
/// A folder is left out if one of its subfolders has this share of its files.
const WRAPPED_SHARE: f64 = 0.85;
const MAX_LANGUAGES: usize = 3;
/// A language is left out if it has less than this share of a folder's files.
const MIN_LANGUAGE_SHARE: f64 = 0.1;

/// Counts the source files in a folder, at any depth.
#[derive(Clone, Default)]
struct Size<'a> {
    files: usize,
    symbols: usize,
    files_by_language: BTreeMap<&'a str, usize>,
}

impl Size<'_> {
    fn add(&mut self, other: &Self) {
        self.files += other.files;
        self.symbols += other.symbols;
        for (language, count) in &other.files_by_language {
            *self.files_by_language.entry(language).or_default() += count;
        }
    }

    fn main_languages(&self) -> Vec<&str> {
        let mut counts = Vec::from_iter(&self.files_by_language);
        counts.sort_by_key(|(_, count)| Reverse(**count));
        let mut languages = Vec::new();
        for (language, count) in counts.into_iter().take(MAX_LANGUAGES) {
            if languages.is_empty() || *count as f64 >= MIN_LANGUAGE_SHARE * self.files as f64 {
                languages.push(*language);
            }
        }
        languages
    }
}

/// Returns a hit for each folder that has source, the most important first.
pub fn source_folders(root: &str, files: &[MapFile], sample: &[Rc<ParsedSource>]) -> Vec<Hit> {
    let sizes = measure(root, files, sample);
    // `src` and `src/main` say nothing new if nearly all their code is in `src/main/java`.
    let mut wrappers = BTreeSet::new();
    for (folder, size) in &sizes {
        if *folder != root
            && size.files as f64 >= WRAPPED_SHARE * sizes[parent(folder)].files as f64
        {
            wrappers.insert(parent(folder));
        }
    }

    let mut ranked = Vec::new();
    for (folder, size) in &sizes {
        if wrappers.contains(folder) {
            continue;
        }
        let outer_folders = folders_up_to(folder, root).into_iter().skip(1);
        let level = outer_folders
            .filter(|outer| !wrappers.contains(outer))
            .count();
        let priority = (size.symbols + size.files) as f64 / LEVEL_FACTOR.powi(level as i32);
        ranked.push((priority, folder, size));
    }
    ranked.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));

    let mut hits = Vec::new();
    for (_, folder, size) in ranked {
        let languages = size.main_languages();
        let text = format!(
            "{}; {}, {}",
            languages.join(", "),
            count_of(size.files, "file"),
            count_of(size.symbols, "symbol")
        );
        let fields = json!({"role": "folder", "languages": languages, "files": size.files, "symbols": size.symbols});
        hits.push(folder_hit(folder, text, fields));
    }
    hits
}

/// Returns the size of `root` and of each folder in it that has source.
fn measure<'a>(
    root: &str,
    files: &'a [MapFile],
    sample: &'a [Rc<ParsedSource>],
) -> BTreeMap<&'a str, Size<'a>> {
    // The index does not store languages. An extension that the sample lacks stands for itself.
    let mut languages_by_extension = BTreeMap::new();
    for source in sample {
        languages_by_extension.insert(extension(source.file.path()), source.language.as_str());
    }

    let mut own_sizes: BTreeMap<&str, Size> = BTreeMap::new();
    for file in files {
        let is_unparsed_code = file.indexed.summary.status == ParseStatus::OtherLanguage
            && paths::has_source_extension(file.path());
        let is_code = file.indexed.summary.status.is_parsed() || is_unparsed_code;
        if file.kind != FileKind::Source || !is_code {
            continue;
        }
        let extension = extension(file.path());
        let language = languages_by_extension.get(extension).unwrap_or(&extension);
        let size = own_sizes.entry(parent(file.path())).or_default();
        size.files += 1;
        size.symbols += file.indexed.summary.symbol_count as usize;
        *size.files_by_language.entry(language).or_default() += 1;
    }

    let mut sizes: BTreeMap<&str, Size> = BTreeMap::new();
    for (folder, own_size) in &own_sizes {
        for outer in folders_up_to(folder, root) {
            sizes.entry(outer).or_default().add(own_size);
        }
    }
    sizes
}

/// Returns one hit for each kind of file that is not source, at the folder that has most of them.
pub fn other_kinds(root: &str, files: &[MapFile]) -> Vec<Hit> {
    let mut counts: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    for file in files {
        let kind = match file.kind {
            FileKind::Source | FileKind::Settings => continue,
            FileKind::Test => "tests",
            FileKind::Example => "examples",
            FileKind::Benchmark => "benchmarks",
            FileKind::Prose => "prose",
            FileKind::VendoredOrGenerated if paths::is_vendored(file.path()) => "vendored",
            FileKind::VendoredOrGenerated => "generated",
        };
        let outer_folders = folders_up_to(parent(file.path()), root);
        let top_folder = outer_folders.iter().rev().nth(1).unwrap_or(&root);
        *counts
            .entry(kind)
            .or_default()
            .entry(top_folder)
            .or_default() += 1;
    }

    let mut hits = Vec::new();
    for (kind, counts_by_folder) in counts {
        let total: usize = counts_by_folder.values().sum();
        let Some((folder, &count)) = counts_by_folder.iter().max_by_key(|(_, count)| **count)
        else {
            continue;
        };
        let mut text = format!("{kind}; {}", count_of(count, "file"));
        if count < total {
            text += &format!(", and {} elsewhere", total - count);
        }
        hits.push(folder_hit(
            folder,
            text,
            json!({"role": kind, "files": total}),
        ));
    }
    hits
}

/// The path of a folder's hit ends in a slash, so that no line is printed after it.
fn folder_hit(folder: &str, text: String, fields: serde_json::Value) -> Hit {
    let folder = if folder.is_empty() { "." } else { folder };
    Hit {
        path: format!("{folder}/"),
        first_line: 1,
        last_line: 1,
        text,
        fields,
    }
}

/// Returns `folder` and the folders around it, the last of which is `root`.
fn folders_up_to<'a>(mut folder: &'a str, root: &str) -> Vec<&'a str> {
    let mut folders = vec![folder];
    while folder.len() > root.len() {
        folder = parent(folder);
        folders.push(folder);
    }
    folders
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Returns the extension with its dot or, without one, the file's name.
fn extension(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    &name[name.rfind('.').unwrap_or(0)..]
}

fn count_of(count: usize, noun: &str) -> String {
    if count == 1 {
        return format!("1 {noun}");
    }
    format!("{count} {noun}s")
}
