//! Translates each tool to an operation, and decides which projects an agent may reach.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use camino::Utf8Path;
use serde_json::json;

use super::arguments::{FindArguments, SearchArguments, StatusArguments, SyncArguments};
use super::asker::Asker;
use super::excerpt::Excerpt;
use crate::app::App;
use crate::checkout::names;
use crate::error::problem;
use crate::gap::Reader;
use crate::git::Repository;
use crate::model::{Extent, Target};
use crate::ops::search::{self, Within};
use crate::ops::{Folder, find, status, sync};
use crate::places::Places;
use crate::provider::Loader;
use crate::search::spec::{Boundary, Case, FileRules, Format, Globs, Layout, Pattern, SearchSpec};
use crate::search::{IgnoredFiles, Mode, Search};
use crate::track::inventory;
use crate::worker::Outcome;
use crate::worker::foreground::Attempts;
use crate::{log, words};

const DEFAULT_LINES: u32 = 100;
const DEFAULT_PATHS: u32 = 20;
const MAX_LINES: u32 = 1000;
const SHOWN_ERRORS: usize = 5;

pub struct Tools {
    pub places: Places,
    /// The loader lives as long as the server, so that each plugin is loaded once.
    pub loader: Arc<Loader>,
    /// The folder that we were started in, if it is in a repository.
    pub home: Option<Folder>,
    /// How long a question waits for an index.
    pub patience: Duration,
}

impl Tools {
    /// The same tools, for one call.
    pub(super) fn for_asker(&self, asker: Asker) -> Self {
        let loader = self.loader.reporting_to(Arc::new(asker)).into();
        Self { places: self.places.clone(), loader, home: self.home.clone(), patience: self.patience }
    }

    pub fn search(&self, arguments: SearchArguments) -> Result<String> {
        let (app, folder) = (self.app()?, self.folder(arguments.project)?);
        let max_lines = arguments.limit.unwrap_or(DEFAULT_LINES).clamp(1, MAX_LINES);
        let SearchArguments { pattern, ignore_case, fixed, word, context, .. } = arguments;
        let spec = SearchSpec {
            pattern: Pattern {
                alternatives: vec![pattern],
                case: if ignore_case { Case::Ignored } else { Case::Heeded },
                is_fixed: fixed,
                boundary: word.then_some(Boundary::Word),
                ..Pattern::default()
            },
            files: FileRules {
                globs: Globs { plain: Vec::from_iter(arguments.glob), ..Globs::default() },
                ..FileRules::default()
            },
            format: Format {
                layout: if arguments.files_only { Layout::Paths } else { Layout::Brief },
                before: context.into(),
                after: context.into(),
                counts_everything: true,
                ..Format::default()
            },
            ..SearchSpec::default()
        };
        let request = search::Request {
            search: Search {
                spec,
                max_hits: arguments.limit.map(|_| max_lines),
                mode: Mode::Fresh,
                ignored_files: IgnoredFiles::NeverRead,
            },
            here: &folder.path,
            within: Within::Paths(&[arguments.path.unwrap_or_default().into()]),
            provider: arguments.provider.as_deref(),
        };
        let mut prepared = search::prepare(&app, request)?;
        if let Some(failure) = prepared.unsearchable.pop() {
            return Err(failure);
        }
        prepared.projects().try_for_each(|project| self.check_served(project))?;
        let mut excerpt = Excerpt::continuing(arguments.cursor.as_deref(), max_lines as usize)?;
        let mut outcome = prepared.run(&app, &mut excerpt)?;
        let gaps = outcome.gaps.iter().map(|gap| gap.describe(Reader::Agent(&folder.path)).to_string());
        outcome.warnings.splice(..0, gaps);
        excerpt.check_start()?;
        let found = if outcome.has_match { excerpt.text() } else { "No matches".into() };
        let part = describe_part(&folder).filter(|_| !outcome.has_match);
        let notes = app.config.missing_file.iter().map(ToString::to_string).chain(notes(outcome, &excerpt)).chain(part);
        Ok(with_notes(found, notes))
    }

    pub fn find(&self, FindArguments { pattern, limit, cursor, project }: FindArguments) -> Result<String> {
        let max_paths = limit.unwrap_or(DEFAULT_PATHS).clamp(1, MAX_LINES);
        let mut excerpt = Excerpt::continuing(cursor.as_deref(), max_paths as usize)?;
        let folder = self.folder(project)?;
        let find::Report { paths, mut notes, gaps } = find::run(&self.app()?, &folder, &pattern)?;
        notes.extend(gaps.iter().map(|gap| gap.describe(Reader::Agent(&folder.path)).to_string()));
        notes.extend(describe_part(&folder));
        let _ = paths.iter().try_for_each(|path| excerpt.write_all(format!("{}\n", names::quote(path)).as_bytes()));
        excerpt.check_start()?;
        let (text, total) = (excerpt.text(), paths.len());
        let rest =
            || format!("these are {} of {total}; for more, pass cursor \"{}\"", text.lines().count(), excerpt.cursor());
        notes.extend(excerpt.is_cut.then(rest));
        Ok(with_notes(if paths.is_empty() { "No files".into() } else { text }, notes))
    }

    pub fn status(&self, StatusArguments { project }: StatusArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let is_for_all = project.is_none() && self.home.is_none();
        let top = if is_for_all { "/".into() } else { self.folder(project)?.checkout.top };
        let report = status::of_projects(&self.app()?, |project| project.starts_with(&top))?;
        Ok(json!({"projects": report.projects}).to_string())
    }

    pub fn sync(&self, SyncArguments { provider, project }: SyncArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let (app, folder, provider) = (self.app()?, self.folder(project)?, provider.as_deref());
        let targets = sync::targets(&app, &folder, provider)?;
        ensure!(!targets.is_empty(), "no provider claims {}", folder.checkout.top);
        targets.iter().try_for_each(|target| self.check_served(&target.project))?;
        // An agent cannot sit through the pauses between attempts, and is told that this tool deletes nothing.
        let request = sync::Request { provider, extent: Extent::Changes, attempts: Attempts::One, is_by_hand: false };
        let report = sync::run(&app, &folder, request)?;
        let line = |sync::JobResult { target, outcome, why_behind }: &_| {
            let name = if *outcome == Outcome::Retrying { Outcome::Failed } else { *outcome }.name();
            let reason = why_behind.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            format!("{}: {name}{reason}", target.provider)
        };
        let skipped =
            targets.iter().filter(|target| report.jobs.iter().all(|job| job.target != **target)).map(|target| {
                format!(
                    "{}: skipped: its server is shared, so the user must run `codeindex-sync sync` first",
                    target.provider
                )
            });
        let warning = app.config.missing_file.iter().map(|warning| format!("[{warning}]"));
        let text = Vec::from_iter(report.jobs.iter().map(line).chain(skipped).chain(warning)).join("\n");
        ensure!(report.is_success(), text);
        Ok(text)
    }

    /// Each call reads the config anew, since the server outlives edits to it.
    pub(super) fn app(&self) -> Result<App> {
        App::load(&self.places, self.loader.clone())
    }

    pub(super) fn folder(&self, project: Option<String>) -> Result<Folder> {
        let Some(project) = project.filter(|project| !project.is_empty()) else {
            let outside = || problem("this server was not started in a repository", "name an indexed `project`");
            return self.home.clone().ok_or_else(outside);
        };
        let path = self.home.as_ref().map_or(project.clone().into(), |home| home.path.join(&project));
        // The refusal is the same whether or not the path exists, so that an agent learns nothing of
        // the disk.
        Folder::at(&path)
            .ok()
            .filter(|folder| self.check_served(&folder.path).is_ok())
            .ok_or_else(|| refusal(project.as_ref()))
    }

    /// An agent may reach the worktrees of the repository that we were started in, and indexed projects.
    pub(super) fn check_served(&self, dir: &Utf8Path) -> Result<()> {
        let Repository { top, common_dir, .. } = Repository::find(dir).ok_or_else(|| refusal(dir))?;
        let is_home = self.home.as_ref().is_some_and(|home| home.checkout.common_dir == common_dir);
        let holds_it = |target: &Target| dir.starts_with(&target.project) && target.project.starts_with(&top);
        if is_home || inventory::all_targets(&self.loader.state)?.iter().any(holds_it) {
            Ok(())
        } else {
            Err(refusal(dir))
        }
    }
}

/// None at a checkout's top. Below it, our own tools cover less than those of providers.
fn describe_part(Folder { checkout, path }: &Folder) -> Option<String> {
    let top = &checkout.top;
    (path != top)
        .then(|| format!("This covers only {path}, and paths are relative to that; for more, pass project \"{top}\""))
}

pub(super) fn with_notes(found: String, notes: impl IntoIterator<Item = String>) -> String {
    notes.into_iter().fold(found, |text, note| format!("{text}\n[{}]", log::clean(&note)))
}

/// Tells the agent of everything that the reply leaves out.
fn notes(outcome: crate::search::Outcome, excerpt: &Excerpt) -> Vec<String> {
    let crate::search::Outcome { matched_files, matched_lines, errors, warnings: mut notes, .. } = outcome;
    let unshown_errors = errors.len().saturating_sub(SHOWN_ERRORS);
    notes.extend(errors.into_iter().take(SHOWN_ERRORS));
    notes.extend((unshown_errors > 0).then(|| format!("{unshown_errors} more files could not be read")));
    if excerpt.is_cut {
        let counts = [(matched_lines, "result"), (matched_files, "file")].into_iter().filter(|(count, _)| *count > 0);
        let total = Vec::from_iter(counts.map(|(count, noun)| words::count(count as usize, noun))).join(" in ");
        let more = format!("for more, pass cursor \"{}\"", excerpt.cursor());
        notes.push(format!("The results were cut here, of {total}; {more}, narrow the search, or raise `limit`"));
    }
    notes
}

fn refusal(path: &Utf8Path) -> anyhow::Error {
    problem(
        format!("{path} is not served: it is neither this repository nor an indexed project"),
        "the user can run `codeindex-sync sync` there",
    )
}
