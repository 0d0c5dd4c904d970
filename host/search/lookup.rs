//! Queries a provider's index, and adds the files that the index is missing or has in an old
//! version.
//!
//! For an exact search the index is only an optimization: if the index cannot be used, the search
//! reads every file.
//!
//! A [`View`] is an index together with the project's changes since it was built. A [`Gap`] is a
//! part of the project that an answer does not cover.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::Gap;
use crate::git::revision::Versions;
use crate::model::{ChangeKind, Hit, Target};
use crate::provider::Provider;
use crate::sandbox::{Export, PluginError, SearchAnswer, SearchQuery};
use crate::state::State;
use crate::track::{CommitFiles, IndexDir, Snapshot, StoredBaseline, Tracker, retry_if_damaged};
use crate::view::{ChangeCheck, View};
use crate::worker::refresh::{OpenIndex, RefreshPolicy};

/// How up to date the results of a search must be.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchMode {
    /// The project is compared with the index, and the files that differ are read too.
    Fresh,
    /// The index is used as it is, which saves checking every file for changes.
    Cached,
}

/// The parts of a project that a search covers.
pub struct RequestedPaths {
    /// Files and folders, relative to the project. The empty path means the whole project.
    pub paths: Vec<String>,
    /// Whether the user chose this project. False in a search of all indexed projects.
    pub is_project_named: bool,
    pub versions: Versions,
}

impl RequestedPaths {
    /// Returns the paths under which to search untracked files, if the project is in a checkout of
    /// the home folder. Those files may be private, so the user must have named the project.
    fn paths_for_untracked_files(&self) -> &[String] {
        if self.is_project_named {
            &self.paths
        } else {
            &[]
        }
    }

    fn gaps(&self, view: &View) -> Result<Vec<Gap>> {
        // Like ripgrep, a search of the working tree says nothing of what is not checked out.
        if view.commit_files.is_some() {
            return view.absent_gaps(&self.paths);
        }
        Ok(Vec::from_iter(view.untracked_gap(&self.paths)))
    }
}

/// The files that a search must read in one project. All paths are relative to the project.
#[derive(Default)]
pub struct CandidateFiles {
    /// The files that may match, sorted. Git lists all of them.
    pub candidates: Vec<String>,
    /// The repositories that are nested in the checkout. No index holds their files.
    pub nested_repositories: Vec<String>,
    /// All the files that git lists. It is `None` if the project was not compared with the index,
    /// as in a cached lookup.
    pub listed_files: Option<Snapshot>,
    /// Set if a commit is searched.
    pub commit_files: Option<Arc<CommitFiles>>,
}

impl CandidateFiles {
    /// Combines the `index_candidates` with every file whose current content is not in the index.
    pub fn from_view(mut index_candidates: Vec<String>, view: &View) -> Result<Self> {
        let working_tree = &view.diff.working_tree;

        // The index cannot rule out a file that was too large or unreadable when it was built.
        index_candidates.extend(view.baseline.unread.iter().cloned());
        // Keep only the files that git lists, so that a plugin cannot get an ignored file printed
        // by returning its path.
        let mut candidates = working_tree.snapshot.contained_paths(index_candidates)?;

        for change in &view.diff.changes {
            if change.kind != ChangeKind::Deleted {
                candidates.push(change.path.clone());
            }
        }
        // If the provider indexes only tracked files, `left_out` has the untracked files.
        candidates.extend_from_slice(&working_tree.left_out);
        candidates.sort();
        candidates.dedup();

        let listed_files = if view.is_checked {
            Some(working_tree.snapshot.clone())
        } else {
            None
        };
        Ok(Self {
            candidates,
            nested_repositories: working_tree.nested.clone(),
            listed_files,
            commit_files: view.commit_files.clone(),
        })
    }

    /// Returns `listed_files`, or after a cached lookup the files that git listed at the last sync.
    /// Returns `None` if neither is available.
    pub fn listed_or_last_synced_files(&self, state: &State, target: &Target) -> Option<Snapshot> {
        if let Some(listed_files) = &self.listed_files {
            return Some(listed_files.clone());
        }
        match IndexDir::new(state, target).load_baseline() {
            Ok(StoredBaseline::Usable(baseline)) => Some(baseline.snapshot),
            _ => None,
        }
    }
}

/// The two kinds of answer that a lookup can give.
pub enum LookupAnswer {
    /// Files that the host must still read to find the matches.
    Files(CandidateFiles),
    /// Finished results from a provider that ranks them.
    Hits(Vec<Hit>),
}

/// The result of looking up a query in one project.
pub struct Lookup {
    pub answer: LookupAnswer,
    /// The parts of the project that the answer does not cover.
    pub gaps: Vec<Gap>,
    /// Why the index could not be built or used, which made the search slow.
    pub warning: Option<String>,
}

impl Lookup {
    /// Queries the target's index, which `open_index` may build first unless the caller has tried to open
    /// it already. If that fails, an exact search falls back to reading every file.
    pub fn run(
        app: &App,
        target: &Target,
        requested: &RequestedPaths,
        query: &SearchQuery,
        mode: SearchMode,
        mut opened_index: Option<Result<OpenIndex>>,
    ) -> Result<Self> {
        let entry = app.config.require_provider(&target.provider)?;
        let result = retry_if_damaged(|| match opened_index.take() {
            Some(index) => Self::with_index(index?, entry, requested, query),
            None => Self::with_index(
                open_index(app, entry, target, mode)?,
                entry,
                requested,
                query,
            ),
        });
        match result {
            Ok(lookup) => Ok(lookup),
            Err(failure) if entry.is_exact_search => {
                let mut lookup = Self::without_index(app, entry, target, requested)?;
                lookup.warning = Some(format_no_index_warning(&failure));
                Ok(lookup)
            }
            Err(failure) => Err(failure),
        }
    }

    /// Returns a lookup in which every file that git lists is a candidate.
    pub fn without_index(
        app: &App,
        entry: &ProviderEntry,
        target: &Target,
        requested: &RequestedPaths,
    ) -> Result<Self> {
        let ignore = entry.ignored_files(&target.project, app.state.dir())?;
        // A view needs a reason for having no index, but this lookup never shows the reason.
        let unused_reason = "none is needed";
        let mut view = View::without_index(target, &ignore, unused_reason)?;
        view.select_versions(app, &requested.versions)?;
        view.add_untracked_files(app, requested.paths_for_untracked_files())?;
        let gaps = requested.gaps(&view)?;

        // A view without an index reports every file as changed, so every file becomes a candidate.
        let files = CandidateFiles::from_view(Vec::new(), &view)?;
        Ok(Self {
            answer: LookupAnswer::Files(files),
            gaps,
            warning: None,
        })
    }

    /// Wraps `files` in a lookup that has no gaps and no warning.
    pub fn from_files(files: CandidateFiles) -> Self {
        Self {
            answer: LookupAnswer::Files(files),
            gaps: Vec::new(),
            warning: None,
        }
    }

    fn with_index(
        mut index: OpenIndex,
        entry: &ProviderEntry,
        requested: &RequestedPaths,
        query: &SearchQuery,
    ) -> Result<Self> {
        index.select_versions(&requested.versions)?;
        // The `?` is for a failure to replace a damaged index. `search_result` holds the
        // provider's own error. If the index is damaged, `run_query` also replaces `index.view`.
        let search_result = index.run_query(|provider, view| {
            // Without a usable index the view reports every file as changed, so an exact search
            // needs no candidates from the provider.
            if entry.is_exact_search && view.unusable_reason.is_some() {
                return Ok(SearchAnswer::Candidates(Vec::new()));
            }
            provider.search(&view.target.project, query)
        })?;

        // The host reads no files for ranked hits, so it has no use for the untracked files then.
        if !matches!(search_result, Ok(SearchAnswer::Hits(_))) {
            index.add_untracked_files(requested.paths_for_untracked_files())?;
        }
        let view = &index.view;
        let mut gaps = requested.gaps(view)?;

        let index_candidates = match search_result {
            Ok(SearchAnswer::Hits(_)) if entry.is_exact_search => {
                anyhow::bail!(
                    "{} gave ranked hits, though it is an exact search",
                    entry.name
                )
            }
            Ok(SearchAnswer::Hits(hits)) => return Ok(Self::from_hits(hits, view, gaps)),
            Ok(SearchAnswer::Candidates(candidates)) => candidates,
            // `run_query` has switched to a view without the index. That view reports every file as
            // changed, so every file becomes a candidate below.
            Err(PluginError::Damaged(_)) => Vec::new(),
            Err(PluginError::Unsupported) => return Err(cannot_search_error(&index.provider)),
            Err(failure) => return Err(failure).context(describe_failed_search(entry, view)),
        };

        let files = if view.is_checked {
            CandidateFiles::from_view(index_candidates, view)?
        } else {
            // The changed files are unknown, so an outdated index can only be reported as a gap.
            if let Some(gap) = view.behind_gap() {
                gaps.push(gap);
            }
            candidates_for_cached_lookup(&index.provider, view, index_candidates)?
        };
        Ok(Self {
            answer: LookupAnswer::Files(files),
            gaps,
            warning: view.job_failure.as_ref().map(format_no_index_warning),
        })
    }

    /// Wraps ranked `hits` in a lookup. The host cannot add to a ranking, so anything that the
    /// index is missing is added to `gaps`.
    fn from_hits(hits: Vec<Hit>, view: &View, mut gaps: Vec<Gap>) -> Self {
        if let Some(gap) = view.behind_gap() {
            gaps.push(gap);
        }
        if let Some(gap) = view.left_out_gap() {
            gaps.push(gap);
        }
        Self {
            answer: LookupAnswer::Hits(hits),
            gaps,
            warning: None,
        }
    }
}

/// Opens the target's index for a search. If there is no usable index, first builds one where
/// `RefreshPolicy::IfUnusable` allows that.
///
/// Fails without building anything if the state folder is unusable, or the plugin cannot search.
fn open_index<'a>(
    app: &'a App,
    entry: &ProviderEntry,
    target: &Target,
    mode: SearchMode,
) -> Result<OpenIndex<'a>> {
    app.state.prepare()?;

    let is_exact_search = entry.is_exact_search;
    if !is_exact_search {
        let provider = app.loader.load(entry)?;
        if !provider.plugin.has_export(Export::Search) {
            return Err(cannot_search_error(&provider));
        }
    }

    let check = change_check(mode, is_exact_search);
    OpenIndex::open(app, target, check, RefreshPolicy::IfUnusable)
}

pub fn change_check(mode: SearchMode, is_exact_search: bool) -> ChangeCheck {
    match mode {
        SearchMode::Cached => ChangeCheck::Nothing,
        // An exact search reads the changed files itself, so it is enough to compare each file's
        // stamp: its size, times and inode.
        SearchMode::Fresh if is_exact_search => ChangeCheck::Stamps,
        SearchMode::Fresh => ChangeCheck::Content,
    }
}

/// Returns the files to read when the `view` has not scanned the project, and so knows only the
/// baseline: the files that the index is known to hold.
fn candidates_for_cached_lookup(
    provider: &Provider,
    view: &View,
    index_candidates: Vec<String>,
) -> Result<CandidateFiles> {
    let mut files = CandidateFiles::from_view(index_candidates.clone(), view)?;

    // `from_view` has dropped the candidates that are not in the baseline, but an unfinished job
    // may have indexed such files. Add them back if git lists them.
    let mut not_in_baseline = index_candidates;
    not_in_baseline.retain(|path| files.candidates.binary_search(path).is_err());
    if !not_in_baseline.is_empty() {
        let project = &view.target.project;
        let working_tree = Tracker::list(project, &provider.ignored_files(project)?)?;
        let listed_by_git = working_tree.snapshot.contained_paths(not_in_baseline)?;
        files.candidates.extend(listed_by_git);
        files.candidates.sort();
        files.candidates.dedup();
    }
    Ok(files)
}

/// Returns the context for a provider's search error, with the likely cause if the `view` has one.
fn describe_failed_search(entry: &ProviderEntry, view: &View) -> String {
    let provider_name = &entry.name;
    if let Some(job_failure) = &view.job_failure {
        format!("{provider_name} could not search ({job_failure:#})")
    } else if let Some(reason) = view.unusable_reason {
        format!("{provider_name} could not search ({reason})")
    } else {
        format!("{provider_name} could not search")
    }
}

fn format_no_index_warning(failure: &anyhow::Error) -> String {
    format!(
        "searched without an index: {}",
        error::format_with_remedy(failure)
    )
}

/// Returns the error for a provider that does not support searching.
fn cannot_search_error(provider: &Provider) -> anyhow::Error {
    let remedy = if provider.runs_server() {
        "add `tools.search` to the provider's entry in the config"
    } else {
        "choose another --provider"
    };
    problem(format!("{} cannot search", provider.name()), remedy)
}
