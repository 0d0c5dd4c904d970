//! Runs a search over its scopes, one project after another.

use std::collections::HashMap;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use camino::Utf8Path;
use grep_regex::RegexMatcher;

use super::check::Checker;
use super::lookup::{CandidateFiles, Lookup, LookupAnswer, RequestedPaths};
use super::report::{Outcome, Report};
use super::select::{FileSelection, IgnoredFilePolicy};
use super::{Scope, SearchMode, SearchSpec, ranked};
use crate::app::App;
use crate::error;
use crate::gap::{Gap, GapCause};
use crate::git::Repository;
use crate::sandbox::{SearchAnswer, SearchQuery};
use crate::track::{Snapshot, Tracker};

const DEFAULT_HITS: u32 = 10;

pub struct Search {
    pub spec: SearchSpec,
    /// The most hits to show from a provider that ranks them.
    pub max_hits: Option<u32>,
    pub mode: SearchMode,
    pub ignored_files: IgnoredFilePolicy,
}

impl Search {
    /// Writes the results to `out`. Once `out` takes no more, the search stops, or with
    /// `counts_everything` only counts. The state folder need not be usable.
    pub fn run(&self, app: &App, scopes: &[Scope], out: impl Write + Send) -> Result<Outcome> {
        let (began, is_full) = (Instant::now(), AtomicBool::new(false));
        let mut report = Report::new(&self.spec.format, out, &is_full);
        let (matcher, is_for_one_scope) = (OnceLock::new(), scopes.len() == 1);
        let running = Running {
            search: self,
            app,
            matcher,
            is_full: &is_full,
            is_for_one_scope,
        };
        let projects = by_project(scopes);
        std::thread::scope(|threads| {
            // The regex is compiled while the index is asked.
            threads.spawn(|| running.matcher().map(drop));
            for scopes in &projects {
                match running.in_project(scopes, &mut report) {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => break,
                    Err(failure) if projects.len() > 1 => report
                        .outcome
                        .errors
                        .push(error::format_with_remedy(&failure)),
                    Err(failure) => return Err(failure),
                }
            }
            Ok(report.finish(began.elapsed()))
        })
    }
}

/// Groups the scopes by project, in the order in which each project is first named.
fn by_project(scopes: &[Scope]) -> Vec<Vec<&Scope>> {
    let (mut projects, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for scope in scopes {
        let position = *positions.entry(&scope.target).or_insert(projects.len());
        projects.resize_with(projects.len().max(position + 1), Vec::new);
        projects[position].push(scope);
    }
    projects
}

struct Running<'a> {
    search: &'a Search,
    app: &'a App,
    /// A pattern that is no valid regex is an error only for an exact search.
    matcher: OnceLock<Result<RegexMatcher, grep_regex::Error>>,
    is_full: &'a AtomicBool,
    is_for_one_scope: bool,
}

impl Running<'_> {
    fn matcher(&self) -> Result<RegexMatcher> {
        let SearchSpec { pattern, input, .. } = &self.search.spec;
        self.matcher
            .get_or_init(|| pattern.build_matcher(input))
            .clone()
            .map_err(|error| pattern.explain_regex_error(&error))
    }

    fn in_project(
        &self,
        scopes: &[&Scope],
        report: &mut Report<impl Write + Send>,
    ) -> Result<ControlFlow<()>> {
        let (search, target) = (self.search, &scopes[0].target);
        let (name, entry) = (
            &target.provider,
            self.app.config.require_provider(&target.provider)?,
        );
        let limit = search.max_hits.unwrap_or(DEFAULT_HITS);
        let needs_no_index = entry.traits.is_exact_search
            && search.ignored_files == IgnoredFilePolicy::ReadIfNamed
            && scopes.iter().all(|scope| !scope.is_folder);
        let spec = &search.spec;
        let folders = Vec::from_iter(scopes.iter().map(|scope| scope.path_in_project.clone()));
        let wanted = RequestedPaths {
            paths: folders.clone(),
            is_project_named: scopes[0].is_project_named,
        };
        let folders = if folders.iter().any(String::is_empty) {
            Vec::new()
        } else {
            folders
        };
        let query = |limit| SearchQuery {
            folders: folders.clone(),
            ..spec.pattern.provider_query(limit)
        };
        let Lookup {
            answer: found,
            gaps,
            warning,
        } = if needs_no_index {
            Lookup::from_files(CandidateFiles::default())
        } else if scopes[0].uses_index && spec.allows_pruning() && spec.input.conversion.is_none() {
            Lookup::run(self.app, target, &wanted, &query(limit), search.mode)?
        } else {
            Lookup::without_index(self.app, entry, target, &wanted)?
        };
        report.outcome.warnings.extend(warning);
        report.outcome.gaps.extend(gaps);
        if scopes[0].uses_main_checkout {
            let cause = GapCause::MainCheckout {
                provider: name.clone(),
            };
            report
                .outcome
                .gaps
                .push(Gap::new(&target.project, Vec::new(), cause));
        }
        match found {
            LookupAnswer::Files(files) => self.check_files(scopes, &files, report),
            LookupAnswer::Hits(hits) => {
                let ask = |limit| match self.app.loader.ask(entry, |provider| {
                    provider.search(&target.project, &query(limit))
                }) {
                    Ok(SearchAnswer::Hits(hits)) => Some(hits),
                    Ok(SearchAnswer::Candidates(_)) | Err(_) => None,
                };
                let shown = match search.ignored_files {
                    IgnoredFilePolicy::ReadIfNamed => None,
                    IgnoredFilePolicy::NeverRead => {
                        Some(self.files_open_to_agents(&target.project)?)
                    }
                };
                let narrowed = ranked::filter_hits(hits, scopes, shown.as_ref(), limit, ask);
                report.outcome.warnings.extend(narrowed.warnings);
                Ok(report.hits(name, &narrowed.hits))
            }
        }
    }

    /// What the built-in search would read. A backend may have indexed more than that.
    fn files_open_to_agents(&self, project: &Utf8Path) -> Result<Snapshot> {
        let (checkout, _) = Repository::find_for_user_path(project)?;
        let ignore = self
            .app
            .config
            .search_provider(&checkout, project)
            .ignored_files(project, self.app.state.dir())?;
        Ok(Tracker::list(project, &ignore)?.snapshot)
    }

    fn check_files(
        &self,
        scopes: &[&Scope],
        files: &CandidateFiles,
        report: &mut Report<impl Write + Send>,
    ) -> Result<ControlFlow<()>> {
        let (target, state) = (&scopes[0].target, &self.app.state);
        let entry = self.app.config.require_provider(&target.provider)?;
        let ignore = entry.ignored_files(&target.project, state.dir())?;
        let Search {
            spec,
            ignored_files,
            ..
        } = self.search;
        let selection = FileSelection::new(scopes, files, &ignore, *ignored_files, &spec.files)?;
        let checker = Checker {
            spec,
            matcher: &self.matcher()?,
            project: &target.project,
            only_counts: self.is_full,
        };
        let mut take = |checked| {
            if self.app.events.is_cancelled() {
                ControlFlow::Break(())
            } else {
                report.file(checked)
            }
        };
        let flow = checker.check(&selection.candidates, &mut take)?;
        if flow.is_continue() && !report.outcome.has_match {
            let explanations =
                selection.explain_no_match(|| files.listed_or_last_synced_files(state, target));
            // As in ripgrep, a filter that lets no file through is an error only if no path was named.
            let is_error =
                self.is_for_one_scope && scopes[0].has_filter() && scopes[0].display_path == "";
            if is_error {
                &mut report.outcome.errors
            } else {
                &mut report.if_no_match
            }
            .extend(explanations);
            if !entry.ignore.is_empty() && scopes.iter().any(|scope| scope.is_folder) {
                let (name, globs) = (&entry.name, entry.ignore.join(", "));
                report.if_no_match.push(format!(
                    "what {name} is set to ignore ({globs}) is searched only if it is named"
                ));
            }
        }
        report.outcome.errors.extend(selection.errors);
        report.outcome.warnings.extend(selection.warnings);
        Ok(flow)
    }
}
