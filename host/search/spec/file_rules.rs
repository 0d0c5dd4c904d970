//! The options that decide which files are searched, and in which order.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::Types;

/// Selects and orders the files to search.
#[derive(Clone)]
pub struct FileRules {
    pub globs: Globs,
    /// The file types that `--type` and `--type-not` select.
    pub types: Types,
    /// `--hidden`: search files and folders whose names start with a dot.
    pub includes_hidden: bool,
    /// `--follow`.
    pub follows_symlinks: bool,
    /// `--one-file-system`: do not descend into another file system.
    pub one_file_system: bool,
    /// `--max-depth`.
    pub max_depth: Option<usize>,
    /// `--max-filesize`, in bytes.
    pub max_filesize: Option<u64>,

    /// Whether `.ignore` and `.rgignore` apply. `--no-ignore-dot` turns this off.
    pub respects_dot_ignore: bool,
    /// Whether git's ignore files apply. `--no-ignore-vcs` turns this off, which also overrides
    /// `respects_git_exclude` and `respects_global_gitignore`.
    pub respects_gitignore: bool,
    /// Whether `.git/info/exclude` applies. `--no-ignore-exclude` turns this off.
    pub respects_git_exclude: bool,
    /// Whether the user's global ignore file for git applies. `--no-ignore-global` turns this off.
    pub respects_global_gitignore: bool,
    /// Whether ignore files above the searched folder apply. `--no-ignore-parent` turns this off.
    pub respects_parent_ignore_files: bool,
    /// Whether git's ignore files apply only in a repository. `--no-require-git` turns this off.
    pub requires_git: bool,
    /// `--ignore-file-case-insensitive`: the rules in ignore files match in any case.
    pub ignore_file_case_insensitive: bool,
    /// The files given to `--ignore-file`.
    pub extra_ignore_files: Vec<PathBuf>,

    /// `--sort` or `--sortr`. `None` means that no order was requested.
    pub sort_order: Option<SortOrder>,
}

impl Default for FileRules {
    /// Returns the rules that select the files that git lists: hidden files too, but not the files
    /// that git ignores.
    fn default() -> Self {
        Self {
            globs: Globs::default(),
            types: Types::empty(),
            includes_hidden: true,
            follows_symlinks: false,
            one_file_system: false,
            max_depth: None,
            max_filesize: None,
            respects_dot_ignore: false,
            respects_gitignore: true,
            respects_git_exclude: true,
            respects_global_gitignore: true,
            respects_parent_ignore_files: true,
            requires_git: true,
            ignore_file_case_insensitive: false,
            extra_ignore_files: Vec::new(),
            sort_order: None,
        }
    }
}

impl FileRules {
    /// Returns whether the flags can select a file that git does not list: a file that git ignores,
    /// or one behind a symlink. This considers neither the `!` rules in `.ignore` files nor the
    /// globs (see `Globs::has_include_glob`).
    pub fn may_include_files_outside_git(&self) -> bool {
        let ignores_what_git_ignores = self.respects_gitignore
            && self.respects_git_exclude
            && self.respects_global_gitignore
            && self.respects_parent_ignore_files;
        self.follows_symlinks || !ignores_what_git_ignores
    }

    /// Returns a `WalkBuilder` and the errors from loading `extra_ignore_files`. The builder has
    /// every rule but the globs and the sort order. The caller adds the paths to walk.
    ///
    /// The rules in a `.gitignore` are relative to its folder, but those in `extra_ignore_files`
    /// and in git's global ignore file are relative to `current_dir`.
    pub fn walk_builder(&self, current_dir: &Path) -> (WalkBuilder, Vec<ignore::Error>) {
        let mut builder = WalkBuilder::empty();
        builder.current_dir(current_dir);

        let mut errors = Vec::new();
        for file in &self.extra_ignore_files {
            if let Some(error) = builder.add_ignore(file) {
                errors.push(error);
            }
        }

        let skips_hidden = !self.includes_hidden;
        builder
            .types(self.types.clone())
            .hidden(skips_hidden)
            .follow_links(self.follows_symlinks)
            .same_file_system(self.one_file_system)
            .max_depth(self.max_depth)
            .max_filesize(self.max_filesize)
            .ignore(self.respects_dot_ignore)
            .git_ignore(self.respects_gitignore)
            .parents(self.respects_parent_ignore_files)
            .git_exclude(self.respects_gitignore && self.respects_git_exclude)
            .git_global(self.respects_gitignore && self.respects_global_gitignore)
            .require_git(self.requires_git)
            .ignore_case_insensitive(self.ignore_file_case_insensitive);
        if self.respects_dot_ignore {
            builder.add_custom_ignore_filename(".rgignore");
        }
        (builder, errors)
    }
}

/// Globs in the syntax of ripgrep's `--glob`, where a leading `!` excludes the matching paths.
/// If several globs match a path, the last one in the list wins.
#[derive(Clone, Default)]
pub struct Globs {
    /// The globs given to `--glob`.
    pub case_sensitive: Vec<String>,
    /// The globs given to `--iglob`. They win over all `case_sensitive` globs.
    pub case_insensitive: Vec<String>,
    /// `--glob-case-insensitive`: the `case_sensitive` globs ignore case too.
    pub force_case_insensitive: bool,
}

impl Globs {
    /// Builds the matcher for the globs. A glob that contains a slash is relative to `root`.
    pub fn compile(&self, root: &Path) -> Result<Override, ignore::Error> {
        let mut builder = OverrideBuilder::new(root);

        // `case_insensitive` applies to the globs that are added after the call.
        builder.case_insensitive(self.force_case_insensitive)?;
        for glob in &self.case_sensitive {
            builder.add(glob)?;
        }

        builder.case_insensitive(true)?;
        for glob in &self.case_insensitive {
            builder.add(glob)?;
        }
        builder.build()
    }

    /// Returns whether any glob includes files, rather than excluding them with `!`. In ripgrep,
    /// such a glob overrides every ignore file.
    pub fn has_include_glob(&self) -> bool {
        self.case_sensitive
            .iter()
            .chain(&self.case_insensitive)
            .any(|glob| !glob.starts_with('!'))
    }
}

/// The order in which files are searched and printed.
#[derive(Clone, Copy, PartialEq)]
pub struct SortOrder {
    pub key: SortKey,
    /// True for `--sortr`, and false for `--sort`.
    pub is_reversed: bool,
}

impl SortOrder {
    /// `--sort path`.
    pub const BY_PATH: Self = Self {
        key: SortKey::Path,
        is_reversed: false,
    };

    /// Sorts the files. Files with equal times keep their order, and a file whose time is unknown
    /// counts as the newest.
    pub fn sort<T>(self, files: Vec<T>, path_of: impl Fn(&T) -> &Path) -> Vec<T> {
        // Read each file's time once, not in every comparison. A sort by path reads no times.
        let mut timed_files: Vec<(Option<SystemTime>, T)> = files
            .into_iter()
            .map(|file| (self.key.read_time(path_of(&file)), file))
            .collect();

        timed_files.sort_by(|(left_time, left_file), (right_time, right_file)| {
            let ascending = if self.key == SortKey::Path {
                path_of(left_file).cmp(path_of(right_file))
            } else {
                compare_times(*left_time, *right_time)
            };
            if self.is_reversed {
                ascending.reverse()
            } else {
                ascending
            }
        });
        timed_files.into_iter().map(|(_, file)| file).collect()
    }
}

/// The value of `--sort` or `--sortr`.
#[derive(Clone, Copy, PartialEq)]
pub enum SortKey {
    Path,
    Modified,
    Accessed,
    Created,
}

impl SortKey {
    /// Returns the file's time to sort by, or `None` if the key is `Path` or the time is unknown.
    fn read_time(self, file: &Path) -> Option<SystemTime> {
        match self {
            SortKey::Path => None,
            SortKey::Modified => file.metadata().ok()?.modified().ok(),
            SortKey::Accessed => file.metadata().ok()?.accessed().ok(),
            SortKey::Created => file.metadata().ok()?.created().ok(),
        }
    }
}

/// Compares two times. An unknown time is later than every known time.
fn compare_times(left: Option<SystemTime>, right: Option<SystemTime>) -> Ordering {
    match (left, right) {
        (Some(left), Some(right)) => left.cmp(&right),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => Ordering::Equal,
    }
}
