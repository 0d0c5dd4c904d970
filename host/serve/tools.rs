//! What the tools do, and for which projects. The config is read anew for each call.

use std::sync::Arc;

use anyhow::{Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::Deserialize;

use super::excerpt::Excerpt;
use crate::app::App;
use crate::error::problem;
use crate::git::Repository;
use crate::model::{Extent, Target};
use crate::places::Places;
use crate::provider::Loader;
use crate::search::{self, Currency, Format, IgnoredFiles, Layout, Pattern, Resolver, Search};
use crate::track::inventory;
use crate::worker::Outcome;
use crate::worker::follow::{self, Following};
use crate::worker::foreground::{self, Attempts};
use crate::worker::overview::Overview;
use crate::{log, words};

const DEFAULT_LINES: u16 = 100;
const MAX_LINES: u16 = 1000;
const SHOWN_ERRORS: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    /// The absolute path of one of its worktrees, or of another project that is already indexed.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchArguments {
    /// A Rust regex, matched within lines.
    #[serde(alias = "query")]
    pattern: String,
    /// Search only this file or folder, relative to the project.
    path: Option<String>,
    /// Search only paths that match, or with a leading ! only those that do not.
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    /// Take the pattern as plain text.
    #[serde(default)]
    fixed: bool,
    /// Match whole words only.
    #[serde(default)]
    word: bool,
    /// Give only the paths that match.
    #[serde(default)]
    files_only: bool,
    /// Lines to show around each match.
    #[serde(default)]
    context: u8,
    /// The most lines to give: 100 by default, and at most 1000.
    limit: Option<u32>,
    /// Ask this provider instead of the exact one, such as a semantic index.
    provider: Option<String>,
    /// The absolute path of one of its worktrees, or of another project that is already indexed.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncArguments {
    /// Run only this provider.
    provider: Option<String>,
    /// The absolute path of one of its worktrees, or of another project that is already indexed.
    project: Option<String>,
}

pub struct Tools {
    pub places: Places,
    pub loader: Arc<Loader>,
    /// The folder that we were started in, if it is in a repository.
    pub home: Option<(Repository, Utf8PathBuf)>,
}

impl Tools {
    fn app(&self) -> Result<App> {
        App::load(&self.places, self.loader.clone())
    }

    fn place(&self, project: Option<String>) -> Result<(Repository, Utf8PathBuf)> {
        let Some(project) = project.filter(|project| !project.is_empty()) else {
            return self
                .home
                .clone()
                .ok_or_else(|| problem("this server was not started in a repository", "name an indexed `project`"));
        };
        let path = self.home.as_ref().map_or(project.clone().into(), |(_, dir)| dir.join(&project));
        // The same refusal whether or not it exists, so that an agent learns nothing of the disk.
        Repository::around(&path)
            .ok()
            .filter(|(_, dir)| self.check_served(dir).is_ok())
            .ok_or_else(|| refusal(project.as_ref()))
    }

    fn check_served(&self, dir: &Utf8Path) -> Result<()> {
        let Repository { top, common_dir, .. } = Repository::find(dir).ok_or_else(|| refusal(dir))?;
        let is_home = self.home.as_ref().is_some_and(|(home, _)| home.common_dir == common_dir);
        let holds_it = |target: &Target| dir.starts_with(&target.project) && target.project.starts_with(&top);
        if is_home || inventory::all_targets(&self.loader.state)?.iter().any(holds_it) {
            Ok(())
        } else {
            Err(refusal(dir))
        }
    }

    pub fn search(&self, arguments: SearchArguments) -> Result<String> {
        let SearchArguments {
            pattern,
            path,
            glob,
            ignore_case,
            fixed,
            word,
            files_only,
            context,
            limit,
            provider,
            project,
        } = arguments;
        let (app, (_, dir)) = (self.app()?, self.place(project)?);
        let config = &app.config;
        let mut resolver = Resolver::new(&self.loader.state, config, provider.as_deref(), &dir, glob.as_slice())?;
        let scope = resolver.path(path.unwrap_or_default().as_ref())?;
        self.check_served(&scope.target.project)?;
        let max_lines = limit.unwrap_or(DEFAULT_LINES.into()).clamp(1, MAX_LINES.into());
        let search = Search {
            pattern: Pattern { alternatives: vec![pattern], ignore_case, fixed, word, smart_case: false },
            format: Format {
                layout: if files_only { Layout::Paths } else { Layout::Brief },
                before: context.into(),
                after: context.into(),
                max_count: None,
                counts_everything: true,
                colour: false,
            },
            max_hits: limit.map(|_| max_lines),
            currency: Currency::Fresh,
            ignored_files: IgnoredFiles::NeverRead,
        };
        let mut excerpt = Excerpt::new(max_lines as usize);
        let outcome = search.run(&app, &[scope], &mut excerpt)?;
        let found = if outcome.has_match { excerpt.text() } else { "No matches".into() };
        let notes = config.missing_file.iter().map(ToString::to_string).chain(notes(outcome, excerpt.is_cut));
        Ok(notes.fold(found, |text, note| format!("{text}\n[{}]", log::clean(&note))))
    }

    pub fn status(&self, StatusArguments { project }: StatusArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let is_for_all = project.is_none() && self.home.is_none();
        let top = if is_for_all { "/".into() } else { self.place(project)?.0.top };
        let mut overview = Overview::of_queue(&self.loader.state)?;
        overview.add_projects(&self.app()?, |project| project.starts_with(&top))?;
        Ok(serde_json::json!({"projects": overview.projects}).to_string())
    }

    pub fn sync(&self, SyncArguments { provider, project }: SyncArguments) -> Result<String> {
        self.loader.state.prepare()?;
        let (app, (repository, dir)) = (self.app()?, self.place(project)?);
        let config = &app.config;
        let targets = config.targets(provider.as_deref(), &repository, &dir)?;
        ensure!(!targets.is_empty(), "no provider claims {}", repository.top);
        targets.iter().try_for_each(|target| self.check_served(&target.project))?;
        targets
            .iter()
            .try_for_each(|target| follow::start(&app.state, target, Following::for_flag(provider.as_deref())))?;
        let outcomes = foreground::sync(&app, &targets, Extent::Changes, Attempts::One)?;
        let line = |(target, outcome): (&Target, &Outcome)| {
            let reason = foreground::why_behind(&app, target, *outcome)?.map(|reason| format!(": {reason}"));
            let name = if *outcome == Outcome::Retrying { Outcome::Failed } else { *outcome }.name();
            Ok(format!("{}: {name}{}", target.provider, reason.unwrap_or_default()))
        };
        let absence = config.missing_file.iter().map(|absence| Ok(format!("[{absence}]")));
        let report = targets.iter().zip(&outcomes).map(line).chain(absence).collect::<Result<Vec<_>>>()?.join("\n");
        ensure!(!outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed | Outcome::Retrying)), report);
        Ok(report)
    }
}

/// All that the agent must know of what is not in the reply.
fn notes(outcome: search::Outcome, is_cut: bool) -> Vec<String> {
    let search::Outcome { matched_files, matched_lines, errors, warnings: mut notes, .. } = outcome;
    let unshown_errors = errors.len().saturating_sub(SHOWN_ERRORS);
    notes.extend(errors.into_iter().take(SHOWN_ERRORS));
    notes.extend((unshown_errors > 0).then(|| format!("{unshown_errors} more files could not be read")));
    if is_cut {
        let counts = [(matched_lines, "result"), (matched_files, "file")].into_iter().filter(|(count, _)| *count > 0);
        let total = Vec::from_iter(counts.map(|(count, noun)| words::count(count as usize, noun))).join(" in ");
        notes.push(format!("The results were cut here, of {total}; narrow the search, or raise `limit`"));
    }
    notes
}

fn refusal(path: &Utf8Path) -> anyhow::Error {
    problem(
        format!("{path} is not served: it is neither this repository nor an indexed project"),
        "the user can run `codeindex-sync sync` there",
    )
}
