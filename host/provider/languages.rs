//! The language plugins that a provider can use, and what a change to them means for its index.
//!
//! An index that holds facts is stored with the [`LanguageTable`] that it was built with. If today's
//! table differs, only the files whose languages differ are indexed again.

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use super::Loader;
use super::installed::InstalledPlugin;
use crate::built_in;
use crate::checkout::Tree;
use crate::config::LanguageConfig;
use crate::error;
use crate::language_table::{Language, LanguageMatcher, LanguageTable, MAX_FIRST_LINE_BYTES};
use crate::sandbox::{self, LanguagePool};
use crate::track::{FileState, Snapshot};

/// The installed and the built-in languages. Cloning is cheap.
#[derive(Clone)]
pub struct Languages {
    pub matcher: Arc<LanguageMatcher>,
    loader: Loader,
}

impl Languages {
    /// Reads the plugins' records. Nothing is compiled, except a linked plugin that has been rebuilt.
    pub fn find(loader: &Loader, config: &LanguageConfig) -> Result<Self> {
        for name in config.pinned_digests.keys() {
            if !InstalledPlugin::exists(&loader.state, name) {
                loader.warn_once(format!(
                    "the config names the plugin {name}, which is not installed, so any language of it is not used; run: codeindex-sync plugin install"
                ));
            }
        }

        let mut languages = Vec::new();
        for record in installed_languages(loader) {
            let unusable_reason = differs_from_pin(&record, config);
            add_languages(&mut languages, &record.name, &record, unusable_reason);
        }
        for built_in in &built_in::LANGUAGES {
            let record = loader.record(built_in.id)?;
            add_languages(&mut languages, built_in.id, &record, None);
        }

        let table = LanguageTable {
            languages,
            names_by_glob: config.names_by_glob.clone(),
        };
        Ok(Self {
            matcher: Arc::new(LanguageMatcher::new(table)),
            loader: loader.clone(),
        })
    }

    pub fn table(&self) -> &LanguageTable {
        &self.matcher.table
    }

    /// Returns a pool that runs the languages within `max_memory_bytes`.
    pub fn new_pool(&self, max_memory_bytes: u64) -> LanguagePool {
        let loader = self.loader.clone();
        let load = move |language: &Language| loader.load_language(language);
        LanguagePool::new(self.matcher.clone(), max_memory_bytes, Box::new(load))
    }

    /// Returns the files of `snapshot` that would be parsed in another way than under `old_table`.
    pub fn affected_paths(
        &self,
        old_table: LanguageTable,
        project: &Utf8Path,
        snapshot: &Snapshot,
    ) -> Result<Vec<String>> {
        let old_matcher = LanguageMatcher::new(old_table);
        let mut tree = Tree::new(project)?;
        let any_prefix = "";
        let mut paths = Vec::new();
        for file in snapshot.files(any_prefix)? {
            // Both matchers may ask for the file's start, which is read only once.
            let mut start = None;
            let mut get_start = || {
                let start = start.get_or_insert_with(|| read_indexed_start(&mut tree, &file));
                start.clone().unwrap_or_default()
            };
            let old_readers = readers_of(&old_matcher, &file.path, &mut get_start);
            let new_readers = readers_of(&self.matcher, &file.path, &mut get_start);

            // A new worktree may start from this index, and still have the indexed version.
            let is_start_unknown = start == Some(None);
            if old_readers != new_readers || is_start_unknown {
                paths.push(file.path);
            }
        }
        Ok(paths)
    }
}

/// Returns the records of the installed plugins that are languages, in order of name.
fn installed_languages(loader: &Loader) -> Vec<InstalledPlugin> {
    // A question must work without the state folder. The files of an installed language are then
    // reported as in another language.
    let mut records = InstalledPlugin::all(&loader.state).unwrap_or_default();
    records.retain(InstalledPlugin::is_language);
    records.sort_by(|a, b| a.name.cmp(&b.name));

    for record in &mut records {
        if !record.is_linked {
            continue;
        }
        match loader.record(&record.name) {
            Ok(latest_build) => *record = latest_build,
            Err(failure) => loader.warn_once(format!(
                "using the last build that loaded: {}",
                error::format_with_remedy(&failure)
            )),
        }
    }
    records
}

/// Returns why the plugin must not run, if the config pins another build of it.
fn differs_from_pin(record: &InstalledPlugin, config: &LanguageConfig) -> Option<String> {
    let pinned_digest = config.pinned_digests.get(&record.name)?;
    // A linked plugin is under development, so its digest need not match the pin.
    if record.is_linked || *pinned_digest == record.digest {
        return None;
    }
    Some(format!(
        "the config pins another build of {}; run: codeindex-sync plugin install",
        record.name
    ))
}

/// Appends the languages of `record`, whose plugin the loader knows by the name `plugin`.
pub fn add_languages(
    languages: &mut Vec<Language>,
    plugin: &str,
    record: &InstalledPlugin,
    unusable_reason: Option<String>,
) {
    for spec in &record.languages {
        languages.push(Language {
            spec: spec.clone(),
            plugin: plugin.into(),
            digest: record.digest.clone(),
            unusable_reason: unusable_reason.clone(),
        });
    }
}

/// All that decides which facts a language gives for a file, apart from the file itself.
#[derive(PartialEq)]
struct Reader<'a> {
    language_name: &'a str,
    is_guess: bool,
    /// The plugin's digest and `unusable_reason`, or `None` if no plugin reads the language.
    build: Option<(&'a str, Option<&'a str>)>,
}

fn readers_of<'a>(
    matcher: &'a LanguageMatcher,
    path: &str,
    read_start: impl FnOnce() -> Vec<u8>,
) -> Vec<Reader<'a>> {
    let mut readers = Vec::new();
    for candidate in matcher.candidates(path, read_start) {
        let language = matcher.table.find(candidate.name);
        readers.push(Reader {
            language_name: candidate.name,
            is_guess: candidate.is_guess,
            build: language
                .map(|language| (&*language.digest, language.unusable_reason.as_deref())),
        });
    }
    readers
}

/// Returns the start of a file, in which to look for a `#!` line. Returns `None` if the file cannot be
/// read, or may differ from the version that was indexed.
fn read_indexed_start(tree: &mut Tree, indexed: &FileState) -> Option<Vec<u8>> {
    let file = tree.open(&indexed.path).ok()?.file;
    // UTF-16 takes two bytes for each character.
    let max_bytes = 2 * MAX_FIRST_LINE_BYTES as u64;
    let mut bytes = Vec::new();
    (&file).take(max_bytes).read_to_end(&mut bytes).ok()?;
    if !indexed.matches_open_file(&file) {
        return None;
    }
    Some(sandbox::decode_if_utf16(&bytes).into_owned())
}
