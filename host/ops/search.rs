//! The `search` operation. It has two steps, `prepare` and `PreparedSearch::run`, so that a front
//! end can refuse a project, or report a bad path, before any result is printed.

use std::io::Write;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::error::problem;
use crate::search::{RequestedScope, ScopeResolver, Search, SearchOutcome};

pub struct SearchRequest<'a> {
    pub search: Search,
    /// The folder that relative paths and globs start from.
    pub current_dir: &'a Utf8Path,
    pub area: SearchArea<'a>,
    /// The provider's name, or `None` for the project's exact (regex) search, such as `local`.
    pub provider: Option<&'a str>,
    /// The commit to search, as the user has typed it. `None` for the working tree.
    pub revision: Option<&'a str>,
}

pub enum SearchArea<'a> {
    CurrentDir,
    Paths(&'a [Utf8PathBuf]),
    EveryIndexedProject,
}

pub struct PreparedSearch {
    /// Why some of the paths or projects cannot be searched. The others still are.
    pub unsearchable: Vec<anyhow::Error>,
    pub search: Search,
    /// The files and folders to search, each with its project and provider.
    scopes: Vec<RequestedScope>,
}

/// Works out which provider and project answer for each path. This works even if our state
/// folder cannot be used.
pub fn prepare(app: &App, request: SearchRequest) -> Result<PreparedSearch> {
    let mut resolver = ScopeResolver::new(
        &app.state,
        &app.config,
        request.provider,
        request.current_dir,
        &request.search.spec.files,
    )?;
    resolver.revision = request.revision;
    let scope_results = match request.area {
        SearchArea::CurrentDir => {
            let relative_current_dir = Utf8Path::new("");
            // An error is returned at once, since there is no other path to search.
            let scope = resolver.resolve_path(relative_current_dir)?;
            vec![Ok(scope)]
        }
        SearchArea::Paths(paths) => paths
            .iter()
            .map(|path| resolver.resolve_path(path))
            .collect(),
        SearchArea::EveryIndexedProject => {
            let project_scopes = resolver.resolve_indexed_projects()?;
            if project_scopes.is_empty() {
                return Err(nothing_indexed_error());
            }
            let scopes = project_scopes.into_iter();
            scopes
                .map(|scope| scope.map(RequestedScope::InProject))
                .collect()
        }
    };

    let mut prepared = PreparedSearch {
        unsearchable: Vec::new(),
        search: request.search,
        scopes: Vec::new(),
    };
    for scope_result in scope_results {
        match scope_result {
            Ok(scope) => prepared.scopes.push(scope),
            Err(failure) => prepared.unsearchable.push(failure),
        }
    }
    Ok(prepared)
}

pub(super) fn nothing_indexed_error() -> anyhow::Error {
    problem(
        "no project is indexed yet",
        "run `codeindex-sync sync` in each repository",
    )
}

impl PreparedSearch {
    /// Returns the project of each path that will be searched.
    pub fn projects(&self) -> impl Iterator<Item = &Utf8Path> {
        self.scopes
            .iter()
            .flat_map(RequestedScope::project_scopes)
            .map(|scope| scope.target.project.as_path())
    }

    pub fn is_one_file(&self) -> bool {
        self.unsearchable.is_empty()
            && matches!(&self.scopes[..], [RequestedScope::InProject(scope)] if !scope.is_folder)
    }

    /// Prints the results to `out` as they are found.
    pub fn run(&self, app: &App, out: impl Write + Send) -> Result<SearchOutcome> {
        self.search.run(app, &self.scopes, out)
    }
}
