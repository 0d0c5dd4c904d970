//! Runs the `search` command. For each project or workspace in turn, it queries the provider, and passes the
//! provider's answer to the executor, which reads files and prints results.
//!
//! A *scope* is one file or folder that the search covers.

use std::collections::HashMap;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use camino::Utf8Path;

use super::executor::{self, Candidate, Executor, SearchProblem, SearchTotals};
use super::lookup::{CandidateFiles, Lookup, LookupAnswer, RequestedPaths};
use super::scope::{RequestedScope, WorkspaceScope};
use super::select::{FileSelection, IgnoredFilePolicy};
use super::spec::{PatternMatcher, SearchSpec};
use super::{Scope, SearchMode, ranked};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::{Gap, GapCause};
use crate::git::Repository;
use crate::git::revision::Versions;
use crate::model::Hit;
use crate::sandbox::{SearchAnswer, SearchQuery};
use crate::track::{Snapshot, Tracker};
use crate::worker::refresh::OpenIndex;

const DEFAULT_MAX_HITS: u32 = 10;

/// A request for a search. The paths to search are passed to `run`.
pub struct Search {
    pub spec: SearchSpec,
    /// The most hits to show from a provider that ranks them. `None` means `DEFAULT_MAX_HITS`.
    pub max_hits: Option<u32>,
    pub mode: SearchMode,
    pub ignored_files: IgnoredFilePolicy,
}

/// What there is to say about a search once its results are printed.
pub struct SearchOutcome {
    pub totals: SearchTotals,
    /// What could not be searched.
    pub errors: Vec<String>,
    /// The parts of the projects that the results do not cover.
    pub gaps: Vec<Gap>,
    /// Why the search was slow, or covered less than the user may have meant.
    pub warnings: Vec<String>,
}

/// The messages that a search collects as it goes through its projects.
#[derive(Default)]
pub(super) struct Notes {
    pub gaps: Vec<Gap>,
    pub warnings: Vec<String>,
    /// Warnings that matter only if the whole search finds nothing.
    warnings_if_no_match: Vec<String>,
}

impl Search {
    /// Prints the results to `out`. If the state folder is unusable, an exact search still works,
    /// by reading every file.
    pub fn run(
        &self,
        app: &App,
        scopes: &[RequestedScope],
        out: impl Write + Send,
    ) -> Result<SearchOutcome> {
        let errors = Mutex::new(Vec::new());
        // Only the `rg` command reports other kinds of `SearchProblem`, so nothing is lost here.
        let collect_error = |problem| {
            if let SearchProblem::Error(message) = problem {
                errors
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(message);
            }
        };
        let mut notes = Notes::default();
        let totals = executor::run(&self.spec, out, &collect_error, |executor| {
            let running = RunningSearch {
                search: self,
                app,
                executor,
                matcher: OnceLock::new(),
                has_one_scope: scopes.len() == 1,
            };
            running.search_projects(scopes, &mut notes)
        })?;

        if !totals.has_match {
            // Consecutive projects with the same provider give the same warning about its `ignore`.
            notes.warnings_if_no_match.dedup();
            notes.warnings.append(&mut notes.warnings_if_no_match);
        }
        Ok(SearchOutcome {
            totals,
            errors: errors.into_inner().unwrap_or_else(PoisonError::into_inner),
            gaps: notes.gaps,
            warnings: notes.warnings,
        })
    }

    fn max_hits(&self) -> u32 {
        self.max_hits.unwrap_or(DEFAULT_MAX_HITS)
    }

    /// Returns the query for the provider of these scopes, which are all in one project.
    fn query(&self, scopes: &[&Scope], limit: u32) -> SearchQuery {
        let mut query = self.spec.pattern.provider_query(limit);
        let covers_whole_project = scopes.iter().any(|scope| scope.path_in_project.is_empty());
        if !covers_whole_project {
            query.folders = paths_of(scopes);
        }
        query
    }
}

/// What is searched in one step.
enum ScopeGroup<'a> {
    Project(Vec<&'a Scope>),
    Workspace(&'a WorkspaceScope),
}

/// Groups the scopes by project, in the order in which each project or workspace is first named.
fn group_by_project(scopes: &[RequestedScope]) -> Vec<ScopeGroup<'_>> {
    let mut groups = Vec::new();
    let mut group_index_by_target: HashMap<_, usize> = HashMap::new();
    for requested in scopes {
        match requested {
            RequestedScope::Workspace(workspace) => groups.push(ScopeGroup::Workspace(workspace)),
            RequestedScope::InProject(scope) => {
                let index = *group_index_by_target
                    .entry(&scope.target)
                    .or_insert(groups.len());
                match groups.get_mut(index) {
                    Some(ScopeGroup::Project(project_scopes)) => project_scopes.push(scope),
                    _ => groups.push(ScopeGroup::Project(vec![scope])),
                }
            }
        }
    }
    groups
}

fn paths_of(scopes: &[&Scope]) -> Vec<String> {
    scopes
        .iter()
        .map(|scope| scope.path_in_project.clone())
        .collect()
}

/// A search while it runs.
///
/// Except in `search_projects`, a `scopes` argument is never empty, and all of its scopes are in
/// one project. A method returns `Break` to end the whole search.
pub(super) struct RunningSearch<'a, 'e> {
    pub search: &'a Search,
    pub app: &'a App,
    pub executor: &'a Executor<'e>,
    /// The compiled regex. An error is reported only when files are to be read, because a provider
    /// that ranks hits accepts text that is not a valid regex.
    matcher: OnceLock<Result<PatternMatcher, grep_regex::Error>>,
    /// Whether the whole search, across all projects, has just one scope.
    has_one_scope: bool,
}

impl RunningSearch<'_, '_> {
    fn search_projects(&self, scopes: &[RequestedScope], notes: &mut Notes) -> Result<()> {
        let scopes_by_project = group_by_project(scopes);
        std::thread::scope(|threads| {
            // Another thread compiles the regex while this thread queries the first index.
            threads.spawn(|| self.compile_matcher_once());
            for group in &scopes_by_project {
                let result = match group {
                    ScopeGroup::Project(project_scopes) => {
                        self.search_project(project_scopes, notes)
                    }
                    ScopeGroup::Workspace(workspace) => self.search_workspace(workspace, notes),
                };
                match result {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => break,
                    Err(failure) if scopes_by_project.len() == 1 => return Err(failure),
                    // The other projects are still searched.
                    Err(failure) => self.report_error(error::format_with_remedy(&failure)),
                }
            }
            Ok(())
        })
    }

    fn compile_matcher_once(&self) -> &Result<PatternMatcher, grep_regex::Error> {
        let spec = &self.search.spec;
        self.matcher
            .get_or_init(|| spec.pattern.build_matcher(&spec.input))
    }

    pub fn matcher(&self) -> Result<&PatternMatcher> {
        match self.compile_matcher_once() {
            Ok(matcher) => Ok(matcher),
            Err(error) => Err(self.search.spec.pattern.explain_regex_error(error)),
        }
    }

    pub fn report_error(&self, message: String) {
        self.executor.report(SearchProblem::Error(message));
    }

    pub fn search_project(&self, scopes: &[&Scope], notes: &mut Notes) -> Result<ControlFlow<()>> {
        let target = &scopes[0].target;
        let entry = self.app.config.require_provider(&target.provider)?;
        let not_opened_yet = None;
        let lookup = self.look_up(entry, scopes, not_opened_yet)?;
        if let Some(warning) = lookup.warning {
            notes.warnings.push(warning);
        }
        notes.gaps.extend(lookup.gaps);
        // The user's path is in a linked worktree, but the results come from the main checkout.
        if scopes[0].uses_main_checkout {
            let cause = GapCause::MainCheckout {
                provider: entry.name.clone(),
            };
            notes
                .gaps
                .push(Gap::new(&target.project, Vec::new(), cause));
        }

        match lookup.answer {
            LookupAnswer::Files(files) => self.search_files(entry, scopes, &files, notes),
            LookupAnswer::Hits(hits) => self.print_hits(entry, scopes, &hits, notes),
        }
    }

    /// Finds out which files to read, or gets the provider's ranked hits.
    pub fn look_up(
        &self,
        entry: &ProviderEntry,
        scopes: &[&Scope],
        opened_index: Option<Result<OpenIndex>>,
    ) -> Result<Lookup> {
        let search = self.search;
        // A file that the user has named is read whatever the index or git says, so a search of
        // only such files needs no lookup.
        let reads_only_named_files = entry.is_exact_search
            && scopes[0].commit.is_none()
            && search.ignored_files == IgnoredFilePolicy::ReadIfNamed
            && scopes.iter().all(|scope| !scope.is_folder);
        if reads_only_named_files {
            return Ok(Lookup::from_files(CandidateFiles::default()));
        }

        let target = &scopes[0].target;
        let requested = RequestedPaths {
            paths: paths_of(scopes),
            is_project_named: scopes[0].is_project_named,
            versions: Versions {
                commit: scopes[0].commit.clone(),
                ..Versions::default()
            },
        };
        if requested.versions.commit.is_some() && !entry.is_exact_search {
            return Err(problem(
                format!("{} cannot search another commit", entry.name),
                "leave out the provider, to use the exact search",
            ));
        }
        if !self.wants_index(scopes[0]) {
            return Lookup::without_index(self.app, entry, target, &requested);
        }
        let query = search.query(scopes, search.max_hits());
        Lookup::run(
            self.app,
            target,
            &requested,
            &query,
            search.mode,
            opened_index,
        )
    }

    pub fn wants_index(&self, scope: &Scope) -> bool {
        let spec = &self.search.spec;
        // No index holds the text that `--search-zip` or `--pre` produces.
        let converts_files = spec.input.conversion.is_some();
        scope.uses_index && spec.allows_pruning() && !converts_files
    }

    pub fn select_files<'s>(
        &self,
        entry: &ProviderEntry,
        scopes: &[&'s Scope],
        files: &CandidateFiles,
    ) -> Result<FileSelection<'s>> {
        let ignore = entry.ignored_files(&scopes[0].target.project, self.app.state.dir())?;
        let search = self.search;
        FileSelection::new(
            scopes,
            files,
            &ignore,
            search.ignored_files,
            &search.spec.files,
        )
    }

    /// Searches the `candidates`, which were selected from `files`, and prints their matches.
    pub fn read_candidates(
        &self,
        project: &Utf8Path,
        candidates: &[Candidate],
        files: &CandidateFiles,
    ) -> Result<ControlFlow<()>> {
        executor::search_candidates(
            self.executor,
            self.matcher()?,
            project,
            candidates,
            files.commit_files.as_deref(),
            &|| self.app.events.is_cancelled(),
        )
    }

    /// Selects the files to read, searches them, and prints their matches. Also reports what was
    /// not searched, and the likely reasons if nothing has matched so far.
    fn search_files(
        &self,
        entry: &ProviderEntry,
        scopes: &[&Scope],
        files: &CandidateFiles,
        notes: &mut Notes,
    ) -> Result<ControlFlow<()>> {
        let target = &scopes[0].target;
        let selection = self.select_files(entry, scopes, files)?;
        let flow = self.read_candidates(&target.project, &selection.candidates, files)?;

        if flow.is_continue() && !self.executor.has_match() {
            let load_listed_files = || files.listed_or_last_synced_files(&self.app.state, target);
            let explanations = selection.explain_no_match(load_listed_files);
            self.report_no_match(entry, scopes, explanations, notes);
        }
        for message in selection.errors {
            self.report_error(message);
        }
        notes.warnings.extend(selection.warnings);
        Ok(flow)
    }

    /// Reports the likely reasons why a project had no match. `explanations` has a message for each
    /// scope that had no file to search.
    pub fn report_no_match(
        &self,
        entry: &ProviderEntry,
        scopes: &[&Scope],
        explanations: Vec<String>,
        notes: &mut Notes,
    ) {
        // If the user names no path, the only scope is the current folder, which has no name.
        let user_named_no_path = self.has_one_scope && scopes[0].display_path == "";
        // As in ripgrep, filters that exclude every file are an error only in that case.
        let is_error = user_named_no_path && scopes[0].has_filter();
        for explanation in explanations {
            if is_error {
                self.report_error(explanation);
            } else {
                notes.warnings_if_no_match.push(explanation);
            }
        }
        if !entry.ignore.is_empty() && scopes.iter().any(|scope| scope.is_folder) {
            notes.warnings_if_no_match.push(format!(
                "the files that {} is set to ignore ({}) are searched only if you name them",
                entry.name,
                entry.ignore.join(", ")
            ));
        }
    }

    /// Prints the provider's ranked hits that are in the scopes. If there are too few, first
    /// repeats the query with a higher limit.
    fn print_hits(
        &self,
        entry: &ProviderEntry,
        scopes: &[&Scope],
        hits: &[Hit],
        notes: &mut Notes,
    ) -> Result<ControlFlow<()>> {
        let search = self.search;
        let allowed_files = match search.ignored_files {
            // Hits in any file may be shown.
            IgnoredFilePolicy::ReadIfNamed => None,
            IgnoredFilePolicy::NeverRead => {
                Some(self.files_open_to_agents(&scopes[0].target.project)?)
            }
        };
        let filtered = ranked::filter_hits(
            hits,
            scopes,
            allowed_files.as_ref(),
            search.max_hits(),
            |limit| self.ask_for_hits(entry, scopes, limit),
        );
        notes.warnings.extend(filtered.warnings);

        let text = ranked::format_hits(&entry.name, &filtered.hits, &search.spec.format);
        let hit_count = filtered.hits.len() as u64;
        let file_count = ranked::count_files(&filtered.hits);
        Ok(self
            .executor
            .print_ranked_hits(&text, hit_count, file_count))
    }

    /// Repeats the query with another limit. Returns `None` if the provider fails, or answers with
    /// candidate files.
    fn ask_for_hits(
        &self,
        entry: &ProviderEntry,
        scopes: &[&Scope],
        limit: u32,
    ) -> Option<Vec<Hit>> {
        let project = &scopes[0].target.project;
        let query = self.search.query(scopes, limit);
        match self
            .app
            .loader
            .ask(entry, |provider| provider.search(project, &query))
        {
            Ok(SearchAnswer::Hits(hits)) => Some(hits),
            Ok(SearchAnswer::Candidates(_)) | Err(_) => None,
        }
    }

    /// Returns the files whose hits an agent may see, which are the files that an exact search
    /// would read. A backend may also have indexed ignored files, which can hold secrets.
    fn files_open_to_agents(&self, project: &Utf8Path) -> Result<Snapshot> {
        let (checkout, _real_folder) = Repository::find_for_user_path(project)?;
        let exact_search_entry = self.app.config.search_provider(&checkout, project);
        let ignore = exact_search_entry.ignored_files(project, self.app.state.dir())?;
        Ok(Tracker::list(project, &ignore)?.snapshot)
    }
}
