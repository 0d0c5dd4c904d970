//! Searches a workspace: asks the indexes of its repositories side by side, and then reads their files and
//! the loose ones in one order.

use std::ops::ControlFlow;

use anyhow::{Result, bail};

use super::Scope;
use super::executor::Candidate;
use super::lookup::{self, CandidateFiles, LookupAnswer};
use super::loose_files::{
    LooseFiles, without_folders_closed_to_agent, without_paths_closed_to_agent,
};
use super::run::{Notes, RunningSearch};
use super::scope::WorkspaceScope;
use super::select::FileSelection;
use super::spec::SortOrder;
use crate::gap::Gap;
use crate::model::Target;
use crate::parallel;
use crate::worker::refresh::{OpenIndex, RefreshPolicy};
use crate::worker::{refresh_all, watching};

/// The files to read in one repository, or among the loose files.
struct ScopeFiles<'a> {
    scope: &'a Scope,
    files: CandidateFiles,
    selection: FileSelection<'a>,
    gaps: Vec<Gap>,
}

impl<'a> RunningSearch<'a, '_> {
    pub(super) fn search_workspace(
        &self,
        workspace: &WorkspaceScope,
        notes: &mut Notes,
    ) -> Result<ControlFlow<()>> {
        let repository_gaps = without_folders_closed_to_agent(self.app, &workspace.repository_gaps);
        notes.gaps.extend(repository_gaps);
        let loose_gaps = without_paths_closed_to_agent(self.app, &workspace.loose_gaps);
        notes.gaps.extend(loose_gaps);

        if let Some(scope) = workspace.repositories.first() {
            let entry = self.app.config.require_provider(&scope.target.provider)?;
            if !entry.is_exact_search {
                return Ok(self.search_one_by_one(&workspace.repositories, notes));
            }
        }

        let mut parts = self.select_in_repositories(&workspace.repositories, notes)?;
        if let Some(scope) = &workspace.loose_files {
            parts.push(self.select_loose_files(scope)?);
        }

        // Each file with the position of its part.
        let mut files: Vec<(usize, Candidate)> = Vec::new();
        for (position, part) in parts.iter_mut().enumerate() {
            for candidate in part.selection.candidates.drain(..) {
                files.push((position, candidate));
            }
        }
        let has_candidates = !files.is_empty();
        let order = self
            .search
            .spec
            .files
            .sort_order
            .unwrap_or(SortOrder::BY_PATH);
        let files = order.sort(files, |(_, candidate)| &candidate.display_path);
        let flow = self.read_in_order(&parts, files)?;

        if flow.is_continue() && !self.executor.has_match() {
            self.explain_no_match(&parts, has_candidates, notes)?;
        }
        for part in parts {
            for message in part.selection.errors {
                self.report_error(message);
            }
            notes.warnings.extend(part.selection.warnings);
            notes.gaps.extend(part.gaps);
        }
        notes.warnings.dedup();
        Ok(flow)
    }

    /// Searches with a provider that ranks its hits. Its scores in two projects cannot be compared.
    fn search_one_by_one(&self, scopes: &[Scope], notes: &mut Notes) -> ControlFlow<()> {
        for scope in scopes {
            match self.search_project(&[scope], notes) {
                Ok(flow) => flow?,
                Err(failure) => Gap::for_failed_repository(&scope.target.project, &failure)
                    .merge_into(&mut notes.gaps),
            }
        }
        ControlFlow::Continue(())
    }

    /// A repository that fails becomes a gap.
    fn select_in_repositories<'s>(
        &self,
        scopes: &'s [Scope],
        notes: &mut Notes,
    ) -> Result<Vec<ScopeFiles<'s>>> {
        let (indexed, unindexed): (Vec<&Scope>, Vec<&Scope>) =
            scopes.iter().partition(|scope| self.wants_index(scope));
        let mut repositories = Vec::new();
        for (scope, index) in indexed.iter().zip(self.open_indexes(&indexed)?) {
            repositories.push((*scope, Some(index)));
        }
        for scope in unindexed {
            repositories.push((scope, None));
        }

        let results = parallel::map(repositories, |(scope, index)| {
            (scope, self.select_in_repository(scope, index))
        });
        let mut parts = Vec::new();
        for (scope, result) in results {
            match result {
                Ok(part) => parts.push(part),
                Err(failure) => Gap::for_failed_repository(&scope.target.project, &failure)
                    .merge_into(&mut notes.gaps),
            }
        }
        Ok(parts)
    }

    fn open_indexes(&self, scopes: &[&Scope]) -> Result<Vec<Result<OpenIndex<'a>>>> {
        let app = self.app;
        let targets: Vec<Target> = scopes.iter().map(|scope| scope.target.clone()).collect();
        let is_exact_search = true;
        let check = lookup::change_check(self.search.mode, is_exact_search);
        let indexes = refresh_all::open_all(app, &targets, check, RefreshPolicy::IfUnusable)?;
        watching::start_for_all_if_wanted(&app.state, &app.config, &targets);
        Ok(indexes)
    }

    fn select_in_repository<'s>(
        &self,
        scope: &'s Scope,
        index: Option<Result<OpenIndex>>,
    ) -> Result<ScopeFiles<'s>> {
        let entry = self.app.config.require_provider(&scope.target.provider)?;
        let lookup = self.look_up(entry, &[scope], index)?;
        let LookupAnswer::Files(files) = lookup.answer else {
            bail!(
                "{} gave ranked hits, though it is an exact search",
                entry.name
            );
        };
        let mut selection = self.select_files(entry, &[scope], &files)?;
        selection.warnings.extend(lookup.warning);
        Ok(ScopeFiles {
            scope,
            files,
            selection,
            gaps: lookup.gaps,
        })
    }

    fn select_loose_files<'s>(&self, scope: &'s Scope) -> Result<ScopeFiles<'s>> {
        let loose_files = LooseFiles::find(self.app, scope, &self.search.spec.files)?;
        let mut selection = FileSelection::default();
        selection.candidates = loose_files.candidates;
        selection.errors = loose_files.errors;
        Ok(ScopeFiles {
            scope,
            files: CandidateFiles::default(),
            selection,
            gaps: loose_files.gaps,
        })
    }

    /// Searches each run of consecutive `files` that are in the same one of the `parts`.
    fn read_in_order(
        &self,
        parts: &[ScopeFiles],
        files: Vec<(usize, Candidate)>,
    ) -> Result<ControlFlow<()>> {
        // An invalid regex is an error even if there is no file.
        self.matcher()?;
        let mut files = files.into_iter().peekable();
        while let Some((position, first)) = files.next() {
            let mut candidates = vec![first];
            while let Some((_, next)) =
                files.next_if(|(next_position, _)| *next_position == position)
            {
                candidates.push(next);
            }
            let part = &parts[position];
            if self
                .read_candidates(&part.scope.target.project, &candidates, &part.files)?
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Reports that nothing matched. The filters are blamed only if they exclude every file of every part.
    fn explain_no_match(
        &self,
        parts: &[ScopeFiles],
        has_candidates: bool,
        notes: &mut Notes,
    ) -> Result<()> {
        let Some(first) = parts.first() else {
            return Ok(());
        };
        let mut explanations = Vec::new();
        if !has_candidates
            && first.scope.has_filter()
            && parts.iter().all(|part| self.is_excluded_by_filters(part))
        {
            explanations
                .push("no files were searched: the globs or other flags exclude every file".into());
        }
        let entry = self
            .app
            .config
            .require_provider(&first.scope.target.provider)?;
        self.report_no_match(entry, &[first.scope], explanations, notes);
        Ok(())
    }

    /// Returns whether the filters, and not the index, are why `part` has no file to read.
    fn is_excluded_by_filters(&self, part: &ScopeFiles) -> bool {
        if !part.scope.uses_index {
            return true;
        }
        let target = &part.scope.target;
        let load_listed_files = || {
            part.files
                .listed_or_last_synced_files(&self.app.state, target)
        };
        let explanations = part.selection.explain_no_match(load_listed_files);
        !explanations.is_empty()
    }
}
