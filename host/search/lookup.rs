//! Asks a provider, and makes up for whatever its index lacks. An index only saves work: when an
//! exact search cannot use one, it reads every file.

use anyhow::{Context, Result};

use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::Gap;
use crate::model::{ChangeKind, Hit, Target};
use crate::provider::Provider;
use crate::sandbox::{Export, PluginError, SearchAnswer, SearchQuery};
use crate::state::State;
use crate::track::{IndexDir, Snapshot, StoredBaseline, Tracker, WorkingTree, retry_if_damaged};
use crate::view::{ChangeCheck, View};
use crate::worker::refresh::{OpenIndex, RefreshPolicy};

/// How up to date an answer must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Files that differ from the index are found and read too.
    Fresh,
    /// The index is taken as it is, which saves looking at every file.
    Cached,
}

/// What a search must read in a project.
#[derive(Default)]
pub struct Files {
    /// The files to read, sorted. Git lists every one of them.
    pub candidates: Vec<String>,
    /// The repositories inside the checkout, which no index holds.
    pub nested: Vec<String>,
    /// Every file that git shows. None after a cached lookup.
    pub all: Option<Snapshot>,
}

impl Files {
    /// The index's `candidates`, and every file that the index does not hold as it is now.
    pub fn of(mut candidates: Vec<String>, view: &View) -> Result<Self> {
        let WorkingTree {
            snapshot,
            nested,
            left_out,
        } = &view.diff.working_tree;
        candidates.extend(view.baseline.unread.iter().cloned());
        // A plugin must not get an ignored file printed by naming it.
        let mut candidates = snapshot.filter_paths(candidates)?;
        for change in &view.diff.changes {
            if change.kind != ChangeKind::Deleted {
                candidates.push(change.path.clone());
            }
        }
        candidates.extend_from_slice(left_out);
        candidates.sort();
        candidates.dedup();
        let all = if view.is_checked {
            Some(snapshot.clone())
        } else {
            None
        };
        Ok(Self {
            candidates,
            nested: nested.clone(),
            all,
        })
    }

    /// Every file that git shows or, after a cached lookup, showed at the last sync.
    pub fn all_or_stored(&self, state: &State, target: &Target) -> Option<Snapshot> {
        self.all
            .clone()
            .or_else(|| match IndexDir::new(state, target).load_baseline() {
                Ok(StoredBaseline::Usable(baseline)) => Some(baseline.snapshot),
                _ => None,
            })
    }
}

pub enum Found {
    Files(Files),
    Hits(Vec<Hit>),
}

/// What a search is about, as paths in the project. The empty path is all of it.
pub struct Wanted {
    pub paths: Vec<String>,
    /// False if the user has not named the project, so that `View::read_untracked` must not apply.
    pub is_named: bool,
}

impl Wanted {
    fn named_paths(&self) -> &[String] {
        if self.is_named { &self.paths } else { &[] }
    }
}

pub struct Lookup {
    pub found: Found,
    pub gaps: Vec<Gap>,
    /// Why the answer came slowly.
    pub warning: Option<String>,
}

impl Lookup {
    pub fn run(
        app: &App,
        target: &Target,
        wanted: &Wanted,
        query: &SearchQuery,
        mode: Mode,
    ) -> Result<Self> {
        let entry = app.config.require_provider(&target.provider)?;
        match retry_if_damaged(|| Self::through_index(app, entry, target, wanted, query, mode)) {
            Err(failure) if entry.traits.is_exact_search => {
                let lookup = Self::every_file(app, entry, target, wanted)?;
                Ok(Self {
                    warning: Some(without_index(&failure)),
                    ..lookup
                })
            }
            answered => answered,
        }
    }

    /// Makes every file a candidate.
    pub fn every_file(
        app: &App,
        entry: &ProviderEntry,
        target: &Target,
        wanted: &Wanted,
    ) -> Result<Self> {
        let ignore = entry.ignored_files(&target.project, app.state.dir())?;
        let mut view = View::without_index(target, &ignore, "none is needed")?;
        view.add_untracked_files(app, wanted.named_paths())?;
        let gaps = Vec::from_iter(view.untracked_gap(&wanted.paths));
        Ok(Self {
            gaps,
            ..Self::of_files(Files::of(Vec::new(), &view)?)
        })
    }

    pub fn of_files(files: Files) -> Self {
        Self {
            found: Found::Files(files),
            gaps: Vec::new(),
            warning: None,
        }
    }

    fn through_index(
        app: &App,
        entry: &ProviderEntry,
        target: &Target,
        wanted: &Wanted,
        query: &SearchQuery,
        mode: Mode,
    ) -> Result<Self> {
        app.state.prepare()?;
        let is_exact = entry.traits.is_exact_search;
        if !is_exact {
            let provider = app.loader.load(entry)?;
            if !provider.plugin.has_export(Export::Search) {
                return Err(cannot_search(&provider));
            }
        }
        let check = match mode {
            Mode::Cached => ChangeCheck::Nothing,
            Mode::Fresh if is_exact => ChangeCheck::Stamps,
            Mode::Fresh => ChangeCheck::Content,
        };
        let mut index = OpenIndex::open(app, target, check, RefreshPolicy::IfUnusable)?;
        let answer = index.run_query(|provider, view| {
            if is_exact && view.unusable_reason.is_some() {
                return Ok(SearchAnswer::Candidates(Vec::new()));
            }
            provider.search(&target.project, query)
        })?;

        if !matches!(answer, Ok(SearchAnswer::Hits(_))) {
            index.add_untracked_files(wanted.named_paths())?;
        }
        let view = &index.view;
        let mut gaps = Vec::from_iter(view.untracked_gap(&wanted.paths));
        let candidates = match answer {
            // Ranked hits cannot be added to, so whatever their index lacks is a gap.
            Ok(SearchAnswer::Hits(hits)) => {
                gaps.extend(view.behind_gap());
                gaps.extend(view.left_out_gap());
                return Ok(Self {
                    found: Found::Hits(hits),
                    gaps,
                    warning: None,
                });
            }
            Ok(SearchAnswer::Candidates(candidates)) => candidates,
            // The view has set the index aside, and has every file as a change.
            Err(PluginError::Damaged(_)) => Vec::new(),
            Err(PluginError::Unsupported) => return Err(cannot_search(&index.provider)),
            Err(failure) => {
                let cause = view
                    .job_failure
                    .as_ref()
                    .map(|failure| format!(" ({failure:#})"));
                let cause = cause.or_else(|| Some(format!(" ({})", view.unusable_reason?)));
                return Err(failure).context(format!(
                    "{} could not search{}",
                    entry.name,
                    cause.unwrap_or_default()
                ));
            }
        };
        let files = if view.is_checked {
            Files::of(candidates, view)?
        } else {
            gaps.extend(view.behind_gap());
            cached_files(&index.provider, view, candidates)?
        };
        Ok(Self {
            found: Found::Files(files),
            gaps,
            warning: view.job_failure.as_ref().map(without_index),
        })
    }
}

fn cached_files(provider: &Provider, view: &View, candidates: Vec<String>) -> Result<Files> {
    let mut files = Files::of(candidates.clone(), view)?;
    // A job that did not finish may have indexed files that the baseline lacks. Git judges those.
    let mut unknown = candidates;
    unknown.retain(|path| files.candidates.binary_search(path).is_err());
    if !unknown.is_empty() {
        let project = &view.target.project;
        let listed = Tracker::list(project, &provider.ignored_files(project)?)?;
        files
            .candidates
            .extend(listed.snapshot.filter_paths(unknown)?);
        files.candidates.sort();
        files.candidates.dedup();
    }
    Ok(files)
}

fn without_index(failure: &anyhow::Error) -> String {
    format!(
        "searched without an index: {}",
        error::format_with_remedy(failure)
    )
}

fn cannot_search(provider: &Provider) -> anyhow::Error {
    let remedy = if provider.runs_server() {
        "give its entry a tools.search"
    } else {
        "choose another --provider"
    };
    problem(format!("{} cannot search", provider.name()), remedy)
}
