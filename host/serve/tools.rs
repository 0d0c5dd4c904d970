//! Translates each of our own tools to an operation.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use camino::Utf8Path;
use serde_json::json;

use super::arguments::{FindArguments, SearchArguments, StatusArguments, SyncArguments};
use super::asker::Asker;
use super::excerpt::{Excerpt, with_notes};
use super::{Reach, place};
use crate::app::{App, Audience};
use crate::checkout::names;
use crate::formatting;
use crate::gap::{Gap, GapAudience};
use crate::locations::Locations;
use crate::model::{Extent, Target};
use crate::ops::search::{self, Within};
use crate::ops::{Folder, find, status, sync};
use crate::provider::Loader;
use crate::search::spec::{Boundary, Case, FileRules, Format, Globs, Layout, Pattern, SearchSpec};
use crate::search::{IgnoredFiles, Mode, Search};
use crate::worker::foreground::Attempts;
use crate::worker::{Outcome, patience};

const DEFAULT_LINES: u32 = 100;
const DEFAULT_PATHS: u32 = 20;
const MAX_LINES: u32 = 1000;
const SHOWN_ERRORS: usize = 5;

pub struct Tools {
    pub places: Locations,
    /// The loader lives as long as the server, so that each plugin is loaded once.
    pub loader: Arc<Loader>,
    pub reach: Reach,
    /// How long a question waits for an index.
    pub patience: Duration,
}

impl Tools {
    /// The same tools, for one call.
    pub(super) fn for_asker(&self, asker: Asker) -> Self {
        let loader = self.loader.with_events(Arc::new(asker)).into();
        Self {
            places: self.places.clone(),
            loader,
            reach: self.reach.clone(),
            patience: self.patience,
        }
    }

    pub fn search(&self, arguments: SearchArguments) -> Result<String> {
        let app = self.app()?;
        let place = self.place(&app, arguments.project.as_deref())?;
        let root = match &arguments.provider {
            Some(name) => place.root(&app, app.config.require_provider(name)?),
            None => place.search_root(&app),
        };
        let path = match &arguments.path {
            Some(typed) => place::shown_from(&root, &self.resolve(&app, &place, &root, typed)?.0),
            None => place.folder().map(|_| "".into())?,
        };
        let max_lines = arguments.limit.unwrap_or(DEFAULT_LINES).clamp(1, MAX_LINES);
        let SearchArguments {
            pattern,
            ignore_case,
            fixed,
            word,
            context,
            ..
        } = arguments;
        let spec = SearchSpec {
            pattern: Pattern {
                alternatives: vec![pattern],
                case: if ignore_case {
                    Case::Ignored
                } else {
                    Case::Heeded
                },
                is_fixed: fixed,
                boundary: word.then_some(Boundary::Word),
                ..Pattern::default()
            },
            files: FileRules {
                globs: Globs {
                    plain: Vec::from_iter(arguments.glob),
                    ..Globs::default()
                },
                ..FileRules::default()
            },
            format: Format {
                layout: if arguments.files_only {
                    Layout::Paths
                } else {
                    Layout::Brief
                },
                before: context.into(),
                after: context.into(),
                counts_everything: true,
                quotes_paths: true,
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
            here: &root,
            within: Within::Paths(&[path]),
            provider: arguments.provider.as_deref(),
        };
        let mut prepared = search::prepare(&app, request)?;
        if let Some(failure) = prepared.unsearchable.pop() {
            return Err(failure);
        }
        prepared
            .projects()
            .try_for_each(|project| self.reach.check(&app, project))?;
        let mut excerpt = Excerpt::continuing(arguments.cursor.as_deref(), max_lines as usize)?;
        let outcome = prepared.run(&app, &mut excerpt)?;
        excerpt.check_start()?;

        let mut notes = describe_gaps(&outcome.gaps, &root, &place);
        notes.extend(app.config.missing_file.iter().map(ToString::to_string));
        let mut found = "No matches".to_owned();
        if outcome.has_match {
            found = excerpt.text();
            notes.extend(place.describe_root(&root));
        }
        notes.extend(search_notes(outcome, &excerpt));
        Ok(with_notes(found, notes))
    }

    pub fn find(
        &self,
        FindArguments {
            pattern,
            limit,
            cursor,
            project,
        }: FindArguments,
    ) -> Result<String> {
        let max_paths = limit.unwrap_or(DEFAULT_PATHS).clamp(1, MAX_LINES);
        let mut excerpt = Excerpt::continuing(cursor.as_deref(), max_paths as usize)?;
        let app = self.app()?;
        let place = self.place(&app, project.as_deref())?;
        let root = place.search_root(&app);
        let report = find::run(
            &app,
            &Folder {
                path: root.clone(),
                ..place.folder()?
            },
            &pattern,
        )?;
        for path in &report.paths {
            if excerpt
                .write_all(format!("{}\n", names::quote(path)).as_bytes())
                .is_err()
            {
                break;
            }
        }
        excerpt.check_start()?;

        let mut notes = describe_gaps(&report.gaps, &root, &place);
        notes.extend(report.notes);
        if report.paths.is_empty() {
            return Ok(with_notes("No files".into(), notes));
        }
        notes.extend(place.describe_root(&root));
        let text = excerpt.text();
        if excerpt.is_cut {
            let (shown, total) = (text.lines().count(), report.paths.len());
            notes.push(format!(
                "these are {shown} of {total}; for more, pass cursor \"{}\"",
                excerpt.cursor()
            ));
        }
        Ok(with_notes(text, notes))
    }

    pub fn status(&self, StatusArguments { project }: StatusArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let app = self.app()?;
        let place = self.place(&app, project.as_deref())?;
        let top = if place.is_in_checkout() {
            place.folder()?.checkout.top
        } else {
            "/".into()
        };
        let report = status::of_projects(&app, |project| {
            project.starts_with(&top) && self.reach.covers(&app, project)
        })?;
        Ok(json!({"projects": report.projects}).to_string())
    }

    pub fn sync(&self, SyncArguments { provider, project }: SyncArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let app = self.app()?;
        let folder = self.place(&app, project.as_deref())?.folder()?;
        let targets = sync::targets(&app, &folder, provider.as_deref())?;
        ensure!(
            !targets.is_empty(),
            "no provider claims {}",
            folder.checkout.top
        );
        targets
            .iter()
            .try_for_each(|target| self.reach.check(&app, &target.project))?;
        let job = move |app: &App, _: &Target| {
            let provider = provider.as_deref();
            // An agent cannot sit through the pauses between attempts, and is told that this tool deletes nothing.
            let request = sync::Request {
                provider,
                extent: Extent::Changes,
                attempts: Attempts::One,
                is_by_hand: false,
            };
            sync::run(app, &folder, request)
        };
        let Some(report) = patience::wait_for(&app, &targets[0], job)?.transpose()? else {
            return describe_unfinished(&app, &targets);
        };
        let line = |sync::JobResult {
                        target,
                        outcome,
                        why_behind,
                    }: &_| {
            let name = if *outcome == Outcome::Retrying {
                Outcome::Failed
            } else {
                *outcome
            }
            .name();
            let reason = why_behind
                .as_ref()
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            format!("{}: {name}{reason}", target.provider)
        };
        let skipped =
            targets.iter().filter(|target| report.jobs.iter().all(|job| job.target != **target)).map(|target| {
                format!(
                    "{}: skipped: its server is shared, so the user must run `codeindex-sync sync` first",
                    target.provider
                )
            });
        let warning = app
            .config
            .missing_file
            .iter()
            .map(|warning| format!("[{warning}]"));
        let text =
            Vec::from_iter(report.jobs.iter().map(line).chain(skipped).chain(warning)).join("\n");
        ensure!(report.is_success(), text);
        Ok(text)
    }

    /// Each call reads the config anew, since the server outlives edits to it.
    pub(super) fn app(&self) -> Result<App> {
        let app = App::load(&self.places, self.loader.clone())?;
        Ok(App {
            audience: Audience::Agent(self.reach.started_in.clone()),
            ..app
        })
    }
}

/// `root` is the folder that the reply's paths start from.
pub(super) fn describe_gaps(gaps: &[Gap], root: &Utf8Path, place: &place::Place) -> Vec<String> {
    let reader = GapAudience::Agent {
        root,
        has_project_argument: place.is_named,
    };
    gaps.iter()
        .map(|gap| gap.describe(reader).to_string())
        .collect()
}

fn describe_unfinished(app: &App, targets: &[Target]) -> Result<String> {
    let mut text =
        "Not finished yet. The work goes on; call `sync` again to wait for it.".to_owned();
    for target in targets {
        if app.slot(target).is_locked() {
            text += &format!(
                "\n{}: its job is {}",
                target.provider,
                patience::describe_job(app, target)?
            );
        }
    }
    Ok(text)
}

/// Tells the agent of everything that the reply leaves out.
fn search_notes(outcome: crate::search::Outcome, excerpt: &Excerpt) -> Vec<String> {
    let crate::search::Outcome {
        matched_files,
        matched_lines,
        errors,
        warnings: mut notes,
        ..
    } = outcome;
    let unshown_errors = errors.len().saturating_sub(SHOWN_ERRORS);
    notes.extend(errors.into_iter().take(SHOWN_ERRORS));
    notes.extend(
        (unshown_errors > 0).then(|| format!("{unshown_errors} more files could not be read")),
    );
    if excerpt.is_cut {
        let counts = [(matched_lines, "result"), (matched_files, "file")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let total =
            Vec::from_iter(counts.map(|(count, noun)| formatting::pluralize(count as usize, noun)))
                .join(" in ");
        let more = format!("for more, pass cursor \"{}\"", excerpt.cursor());
        notes.push(format!(
            "The results were cut here, of {total}; {more}, narrow the search, or raise `limit`"
        ));
    }
    notes
}
