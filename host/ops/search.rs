//! Searches the code. It takes two steps, so that a front end can refuse a project, or complain of a
//! path, before any result is written.

use std::io::Write;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::error::problem;
use crate::search::{Outcome, Scope, ScopeResolver, Search};

pub struct Request<'a> {
    pub search: Search,
    /// The folder that relative paths and globs start from.
    pub here: &'a Utf8Path,
    pub within: Within<'a>,
    /// None for the provider with the exact search.
    pub provider: Option<&'a str>,
}

pub enum Within<'a> {
    Here,
    Paths(&'a [Utf8PathBuf]),
    EveryIndexedProject,
}

pub struct Prepared {
    /// Why some of the paths or projects cannot be searched. The others still are.
    pub unsearchable: Vec<anyhow::Error>,
    search: Search,
    scopes: Vec<Scope>,
}

/// Works out which provider and project answer for each path. The state folder need not be usable.
pub fn prepare(app: &App, request: Request) -> Result<Prepared> {
    let rules = &request.search.spec.files;
    let mut resolver = ScopeResolver::new(
        &app.state,
        &app.config,
        request.provider,
        request.here,
        rules,
    )?;
    let resolved = match request.within {
        Within::Here => vec![Ok(resolver.resolve_path("".as_ref())?)],
        Within::Paths(paths) => paths
            .iter()
            .map(|path| resolver.resolve_path(path))
            .collect(),
        Within::EveryIndexedProject => Some(resolver.resolve_indexed_projects()?)
            .filter(|all| !all.is_empty())
            .ok_or_else(|| {
                problem(
                    "no project is indexed yet",
                    "run `codeindex-sync sync` in each repository",
                )
            })?,
    };
    let mut prepared = Prepared {
        unsearchable: Vec::new(),
        search: request.search,
        scopes: Vec::new(),
    };
    for scope in resolved {
        match scope {
            Ok(scope) => prepared.scopes.push(scope),
            Err(failure) => prepared.unsearchable.push(failure),
        }
    }
    Ok(prepared)
}

impl Prepared {
    pub fn projects(&self) -> impl Iterator<Item = &Utf8Path> {
        self.scopes
            .iter()
            .map(|scope| scope.target.project.as_path())
    }

    /// Writes the results to `out` as they are found.
    pub fn run(&self, app: &App, out: impl Write + Send) -> Result<Outcome> {
        self.search.run(app, &self.scopes, out)
    }
}
