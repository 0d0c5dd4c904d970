//! Which files count, and in which order.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::Types;

#[derive(Clone)]
pub struct FileRules {
    pub globs: Globs,
    pub types: Types,
    pub includes_hidden: bool,
    pub follows_links: bool,
    pub stays_on_file_system: bool,
    pub max_depth: Option<usize>,
    pub max_bytes: Option<u64>,

    /// `.ignore` and `.rgignore`.
    pub heeds_dot_ignore: bool,
    /// If this is off, none of git's ignore files is heeded.
    pub heeds_gitignore: bool,
    pub heeds_info_exclude: bool,
    pub heeds_global_ignore: bool,
    /// The ignore files in the folders above the one that is searched.
    pub heeds_parents: bool,
    /// Git's ignore files count only inside a repository.
    pub requires_git: bool,
    pub ignore_files_fold_case: bool,
    pub extra_ignore_files: Vec<PathBuf>,

    pub order: Option<Order>,
}

/// Globs as ripgrep's `-g` takes them. Of two that match a path, the later one wins.
#[derive(Clone, Default)]
pub struct Globs {
    pub plain: Vec<String>,
    /// These ignore case, and come after the `plain` ones.
    pub folded: Vec<String>,
    /// The `plain` ones ignore case too.
    pub all_fold_case: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Order {
    pub key: SortKey,
    pub is_reversed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SortKey {
    Path,
    Modified,
    Accessed,
    Created,
}

/// The files that git shows.
impl Default for FileRules {
    fn default() -> Self {
        Self {
            globs: Globs::default(),
            types: Types::empty(),
            includes_hidden: true,
            follows_links: false,
            stays_on_file_system: false,
            max_depth: None,
            max_bytes: None,
            heeds_dot_ignore: false,
            heeds_gitignore: true,
            heeds_info_exclude: true,
            heeds_global_ignore: true,
            heeds_parents: true,
            requires_git: true,
            ignore_files_fold_case: false,
            extra_ignore_files: Vec::new(),
            order: None,
        }
    }
}

impl FileRules {
    /// Whether the rules, apart from the globs, can let in a file that git does not show.
    pub fn reach_beyond_git(&self) -> bool {
        let heeds_all = self.heeds_gitignore && self.heeds_info_exclude && self.heeds_global_ignore;
        self.follows_links || !heeds_all || !self.heeds_parents
    }

    /// A walk by all the rules but the globs, with no folder to start from yet. Rules that belong to
    /// no folder are relative to `here`. The errors are about the `extra_ignore_files`.
    pub fn walker(&self, here: &Path) -> (WalkBuilder, Vec<ignore::Error>) {
        let mut walker = WalkBuilder::empty();
        walker.current_dir(here);
        let errors = self
            .extra_ignore_files
            .iter()
            .filter_map(|file| walker.add_ignore(file))
            .collect();
        walker
            .types(self.types.clone())
            .hidden(!self.includes_hidden)
            .follow_links(self.follows_links);
        walker
            .same_file_system(self.stays_on_file_system)
            .max_depth(self.max_depth)
            .max_filesize(self.max_bytes);
        walker
            .ignore(self.heeds_dot_ignore)
            .git_ignore(self.heeds_gitignore)
            .parents(self.heeds_parents);
        walker.git_exclude(self.heeds_gitignore && self.heeds_info_exclude);
        walker.git_global(self.heeds_gitignore && self.heeds_global_ignore);
        walker
            .require_git(self.requires_git)
            .ignore_case_insensitive(self.ignore_files_fold_case);
        if self.heeds_dot_ignore {
            walker.add_custom_ignore_filename(".rgignore");
        }
        (walker, errors)
    }
}

impl Globs {
    /// Globs with a slash are relative to `root`.
    pub fn compile(&self, root: &Path) -> Result<Override, ignore::Error> {
        let mut builder = OverrideBuilder::new(root);
        for (globs, folds_case) in [(&self.plain, self.all_fold_case), (&self.folded, true)] {
            builder.case_insensitive(folds_case)?;
            globs
                .iter()
                .try_for_each(|glob| builder.add(glob).map(drop))?;
        }
        builder.build()
    }

    /// Whether any glob lets files in. For ripgrep, such a glob outranks every ignore file.
    pub fn has_positive(&self) -> bool {
        self.plain
            .iter()
            .chain(&self.folded)
            .any(|glob| !glob.starts_with('!'))
    }
}

impl Order {
    pub const BY_PATH: Self = Self {
        key: SortKey::Path,
        is_reversed: false,
    };

    /// Files with equal times keep their order. One whose time is unknown counts as the newest.
    pub fn sort<T>(self, files: Vec<T>, path_of: impl Fn(&T) -> &Path) -> Vec<T> {
        let time_of = |file: &T| match self.key {
            SortKey::Path => None,
            SortKey::Modified => path_of(file)
                .metadata()
                .and_then(|meta| meta.modified())
                .ok(),
            SortKey::Accessed => path_of(file)
                .metadata()
                .and_then(|meta| meta.accessed())
                .ok(),
            SortKey::Created => path_of(file)
                .metadata()
                .and_then(|meta| meta.created())
                .ok(),
        };
        let mut timed = Vec::from_iter(files.into_iter().map(|file| (time_of(&file), file)));
        timed.sort_by(|(time_a, a), (time_b, b)| {
            let ascending = match self.key {
                SortKey::Path => path_of(a).cmp(path_of(b)),
                _ => (time_a.is_none(), time_a).cmp(&(time_b.is_none(), time_b)),
            };
            if self.is_reversed {
                ascending.reverse()
            } else {
                ascending
            }
        });
        timed.into_iter().map(|(_, file)| file).collect()
    }
}
