//! A *scope* is one file or folder that a search covers. It says how the files under it are named in the
//! results, and which of them are wanted.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::filter::FileFilter;
use crate::checkout::names;
use crate::gap::Gap;
use crate::model::Target;
use crate::paths;

/// One file or folder that a search covers, with the target whose index is used for it.
pub struct Scope {
    pub target: Target,
    /// Whether the user's path is in a linked worktree, and the main checkout is searched instead.
    pub(super) uses_main_checkout: bool,
    /// Whether the user chose this project, by a path or by the current folder. False with `--all`.
    pub(super) is_project_named: bool,
    /// Whether the search uses the target's index, and may build it. If not, every file is read.
    pub(super) uses_index: bool,
    /// The file or folder, relative to the project. It is empty for the whole project.
    pub(super) path_in_project: String,
    pub is_folder: bool,
    /// The commit to search. `None` for the working tree.
    pub(super) commit: Option<String>,
    /// The name of the file or folder in the results. It is empty for the current folder.
    pub(super) display_path: Utf8PathBuf,
    /// The projects that have scopes of their own in this search. If one of them is a clone nested
    /// in this project, it is not searched a second time as part of this scope.
    pub(super) separate_projects: Arc<BTreeSet<Utf8PathBuf>>,
    /// How many folders down from the requested one the scope is. It is 0 unless the scope is a repository
    /// that was found in a workspace.
    pub(super) depth: usize,
    pub(super) filter: Arc<FileFilter>,
}

/// What a requested path stands for.
pub enum RequestedScope {
    InProject(Scope),
    Workspace(WorkspaceScope),
}

impl RequestedScope {
    /// Returns the scopes that are in a project.
    pub fn project_scopes(&self) -> &[Scope] {
        match self {
            Self::InProject(scope) => std::slice::from_ref(scope),
            Self::Workspace(workspace) => &workspace.repositories,
        }
    }
}

/// A file or folder that is in no checkout.
pub struct WorkspaceScope {
    /// A scope for each repository in the folder.
    pub(super) repositories: Vec<Scope>,
    /// The scope of the files in no repository. Its target's project is only the folder that their paths
    /// start from, and has no index. `None` if those files are a gap.
    pub(super) loose_files: Option<Scope>,
    /// The repositories that cannot be searched.
    pub(super) repository_gaps: Vec<Gap>,
    /// The files in no repository, if `loose_files` is `None`. An agent may not see all their names.
    pub(super) loose_gaps: Vec<Gap>,
}

impl Scope {
    /// Converts `path`, which is relative to the project, to its name in the results. Returns
    /// `None` if the path is outside the scope, or if the scope's filter excludes it.
    pub(super) fn display_path_if_included(&self, path: &str) -> Option<PathBuf> {
        let suffix = path.strip_prefix(&self.path_in_project)?;
        if suffix.is_empty() {
            // The user named this very path, so the filter does not apply.
            return Some(self.display_path.clone().into_std_path_buf());
        }
        let path_in_scope = if self.path_in_project.is_empty() {
            suffix
        } else {
            // Without a slash, `path` is outside the scope, as `src2/a` is outside `src`.
            suffix.strip_prefix('/')?
        };
        let scope_dir = self.display_path.as_std_path();
        let display_path = scope_dir.join(names::to_path(path_in_scope));
        let depth = self.depth + path_in_scope.split('/').count();

        // A folder that cannot be read is listed as the placeholder `folder/*`. The filter may well
        // allow some of the unknown files in it, so the filter is applied to the folder instead.
        let is_placeholder = display_path.ends_with("*") && !self.exists_on_disk(path);
        let is_allowed = if is_placeholder {
            let unreadable_folder = display_path.parent()?;
            let folder_depth = depth - 1;
            self.filter.allows_folder(unreadable_folder, folder_depth)
        } else {
            self.filter.allows_file(&display_path, depth)
        };
        if is_allowed { Some(display_path) } else { None }
    }

    /// Returns whether `path`, which is relative to the project, exists.
    fn exists_on_disk(&self, path: &str) -> bool {
        let project = self.target.project.as_std_path();
        project.join(names::to_path(path)).exists()
    }

    pub(super) fn has_globs(&self) -> bool {
        self.filter.has_globs()
    }

    /// Returns whether any glob, file type, limit or other rule may exclude files from the scope.
    pub(super) fn has_filter(&self) -> bool {
        !self.filter.allows_everything()
    }

    /// Returns whether the scope is the project's top folder, without any filter.
    pub(super) fn covers_whole_project(&self) -> bool {
        self.path_in_project.is_empty() && !self.has_filter()
    }

    /// Returns the prefix of all project-relative paths in the scope's folder.
    pub(super) fn folder_prefix(&self) -> String {
        paths::folder_prefix(&self.path_in_project)
    }

    /// Returns the part of `sorted_paths` that is in the scope's folder.
    pub(super) fn paths_in_folder<'a>(&self, sorted_paths: &'a [String]) -> &'a [String] {
        let prefix = self.folder_prefix();
        let start = sorted_paths.partition_point(|path| *path < prefix);
        let count = sorted_paths[start..].partition_point(|path| path.starts_with(&prefix));
        &sorted_paths[start..start + count]
    }
}
