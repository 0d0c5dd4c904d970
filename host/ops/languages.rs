//! The `languages` command: lists the languages that are read, and finds what in a project is not.

use std::collections::BTreeMap;

use anyhow::Result;
use camino::Utf8Path;
use serde::Serialize;

use super::Folder;
use super::question::{self, HitCollector, Question, QuestionRequest};
use crate::app::App;
use crate::built_in;
use crate::gap::{FileGap, Gap, GapCause};
use crate::language_table::LanguageTable;
use crate::provider::languages::Languages;
use crate::sandbox::ToolHit;

#[derive(Default)]
pub struct LanguagesReport {
    /// In order of name.
    pub languages: Vec<ListedLanguage>,
    /// The project's files of code that no language reads, or reads only a part of. The largest group
    /// comes first.
    pub unread: Vec<UnreadFiles>,
    /// The other parts of the project whose symbols are missing, such as files that are too large.
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedLanguage {
    pub name: String,
    /// The installed plugin that reads the language. `None` for a built-in.
    pub plugin: Option<String>,
    /// The files that it reads, such as `*.rb`, `Gemfile` and `#!ruby`.
    pub patterns: Vec<String>,
}

#[derive(Serialize)]
pub struct UnreadFiles {
    /// Their extension, as in `*.zig`, or their name if they have none.
    pub pattern: String,
    /// Relative to the project.
    pub paths: Vec<String>,
}

/// Lists the languages. With a `folder`, also brings the symbols of its project up to date, since only
/// parsing shows what is not read.
pub fn run(app: &App, folder: Option<&Folder>) -> Result<LanguagesReport> {
    let languages = Languages::find(&app.loader, &app.config.languages)?;
    let mut report = LanguagesReport {
        languages: list_languages(languages.table()),
        ..LanguagesReport::default()
    };
    for (glob, name) in languages.table().unknown_names() {
        let note = format!("the config gives {glob} the language {name}, which no plugin reads");
        report.notes.push(note);
    }
    if folder.is_none() {
        return Ok(report);
    }

    // The gaps of an outline cover the whole project, however few symbols it shows.
    let request = QuestionRequest {
        question: Question::Outline,
        paths: &[],
        covers_all_projects: false,
        max_hits: Some(1),
        revision: None,
    };
    let outline = question::run(app, request, &mut IgnoreHits)?;
    report.notes.extend(outline.notes);

    let mut unread_paths = Vec::new();
    for gap in outline.gaps {
        match gap.file_gap() {
            Some(FileGap::OtherLanguage) if is_about_whole_files(&gap) => {
                unread_paths.extend(gap.paths)
            }
            Some(FileGap::Prose) => {}
            _ => report.gaps.push(gap),
        }
    }
    report.unread = group_by_pattern(unread_paths);
    Ok(report)
}

/// Returns false for the gap of files that are read apart from some embedded code, as PHP pages are.
fn is_about_whole_files(gap: &Gap) -> bool {
    matches!(&gap.cause, GapCause::Files { reason, .. } if !reason.starts_with("partly"))
}

struct IgnoreHits;

impl HitCollector for IgnoreHits {
    fn add(&mut self, _project: &Utf8Path, _hits: Vec<ToolHit>) -> Result<()> {
        Ok(())
    }

    fn clear(&mut self) {}
}

fn list_languages(table: &LanguageTable) -> Vec<ListedLanguage> {
    let mut by_name: BTreeMap<&str, ListedLanguage> = BTreeMap::new();
    for language in &table.languages {
        let name = &language.spec.name;
        let plugin = match built_in::by_id(&language.plugin) {
            Some(_) => None,
            None => Some(language.plugin.clone()),
        };
        // The first plugin with a language of this name also reads the files of the later ones.
        let listed = by_name.entry(name).or_insert(ListedLanguage {
            name: name.clone(),
            plugin,
            patterns: Vec::new(),
        });
        for pattern in language.spec.patterns() {
            if !listed.patterns.contains(&pattern) {
                listed.patterns.push(pattern);
            }
        }
    }
    for (glob, name) in &table.names_by_glob {
        if let Some(listed) = by_name.get_mut(name.as_str()) {
            listed.patterns.push(glob.clone());
        }
    }
    by_name.into_values().collect()
}

fn group_by_pattern(paths: Vec<String>) -> Vec<UnreadFiles> {
    let mut paths_by_pattern: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for path in paths {
        let file = Utf8Path::new(&path);
        let pattern = match file.extension() {
            Some(extension) => format!("*.{extension}"),
            None => file.file_name().unwrap_or_default().to_owned(),
        };
        paths_by_pattern.entry(pattern).or_default().push(path);
    }

    let mut groups = Vec::new();
    for (pattern, paths) in paths_by_pattern {
        groups.push(UnreadFiles { pattern, paths });
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.paths.len()));
    groups
}
