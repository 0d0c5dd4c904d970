//! Which folder is the project, and which providers get it.

use camino::{Utf8Path, Utf8PathBuf};
use globset::{GlobBuilder, GlobMatcher};

use super::{Config, ProviderEntry};
use crate::git::Repository;
use crate::model::Target;
use crate::paths;

impl Config {
    /// The jobs that a sync in `dir` means: the first claiming provider's, and those alongside.
    pub fn route(&self, repository: &Repository, dir: &Utf8Path) -> Vec<Target> {
        let mut taken = false;
        let mut targets = Vec::new();
        for provider in &self.providers {
            let project = self.project_for(provider, repository, dir);
            if (provider.alongside || !taken) && provider.claims(&project) {
                taken |= !provider.alongside;
                targets.push(Target::new(&project, &provider.name));
            }
        }
        targets
    }

    /// The nearest folder from `dir` up that holds a marker, or else the top level.
    pub fn project_for(&self, provider: &ProviderEntry, repository: &Repository, dir: &Utf8Path) -> Utf8PathBuf {
        let top = if provider.indexes_worktrees() { repository.top.clone() } else { repository.main().top };
        let below_top = dir.strip_prefix(&repository.top).unwrap_or("".as_ref());
        // Rivals must agree on the project. One that runs alongside heeds only its own markers.
        let is_marked = |folder: &Utf8PathBuf| match provider.alongside {
            true => provider.is_marked(folder),
            false => self.providers.iter().any(|rival| !rival.alongside && rival.is_marked(folder)),
        };
        let mut folders = below_top.ancestors().map(|below| paths::lexical(&top.join(below)));
        folders.find(is_marked).unwrap_or_else(|| top.clone())
    }

    /// Whether hooks follow this folder without being asked.
    pub fn is_under_root(&self, dir: &Utf8Path) -> bool {
        self.root().is_some_and(|root| dir.starts_with(root)) && !self.is_excluded(dir)
    }

    pub fn is_excluded(&self, dir: &Utf8Path) -> bool {
        let parts: Vec<_> = dir.iter().collect();
        self.exclude_paths.iter().any(|pattern| {
            let pattern = paths::expand(pattern);
            let wanted = literal_segments(pattern.as_str());
            parts.windows(wanted.len().max(1)).any(|window| window == wanted)
        })
    }
}

impl ProviderEntry {
    pub fn claims(&self, project: &Utf8Path) -> bool {
        (self.detect_files.is_empty() || self.is_marked(project)) && self.is_in_projects(project)
    }

    pub fn is_marked(&self, folder: &Utf8Path) -> bool {
        self.detect_files.iter().any(|marker| folder.join(marker.trim_start_matches('/')).exists())
    }

    /// A linked worktree is also wherever its main checkout is.
    fn is_in_projects(&self, project: &Utf8Path) -> bool {
        let matches = |glob: GlobMatcher| {
            let main = Repository::find(project).map(|repository| repository.main().top);
            project.ancestors().chain(main.iter().flat_map(|top| top.ancestors())).any(|path| glob.is_match(path))
        };
        self.projects.is_empty() || self.projects.iter().flat_map(|glob| project_glob(glob)).any(matches)
    }
}

/// A relative glob may match at any depth, and `dir/**` includes `dir`.
pub(super) fn project_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = paths::expand(glob.strip_suffix("/**").unwrap_or(glob));
    let glob = if glob.is_absolute() { paths::real(&glob) } else { Utf8Path::new("**").join(paths::lexical(&glob)) };
    Ok(GlobBuilder::new(glob.as_str()).literal_separator(true).build()?.compile_matcher())
}

/// The folder names that an `excludePaths` pattern wants to find in a row.
pub(super) fn literal_segments(pattern: &str) -> Vec<&str> {
    pattern.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "**")).collect()
}
