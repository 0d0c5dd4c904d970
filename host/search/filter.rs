//! Filters the files that git lists by globs, file types, depth, size and similar rules.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use camino::Utf8Path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::Override;

use super::FileRules;
use crate::error::problem;

/// The compiled form of the `FileRules` that can exclude a file.
///
/// The filter does not apply git's ignore files. Git has applied them already, and applying them
/// again would drop the tracked files that match an ignore rule.
pub struct FileFilter {
    rules: FileRules,
    globs: Override,
    /// The rules in the files that were given with `--ignore-file`.
    extra_ignore_rules: Gitignore,
    root: PathBuf,
}

impl FileFilter {
    /// Compiles the `rules`. Globs and ignore rules that contain a slash are relative to `root`,
    /// and so is every relative path that the filter is asked about.
    pub fn new(rules: &FileRules, root: &Utf8Path) -> Result<Self> {
        let globs = rules
            .globs
            .compile(root.as_std_path())
            .map_err(|error| problem(error.to_string(), "write globs as in .gitignore"))?;

        let mut ignore_builder = GitignoreBuilder::new(root);
        ignore_builder.case_insensitive(rules.ignore_file_case_insensitive)?;
        for ignore_file in &rules.extra_ignore_files {
            if let Some(error) = ignore_builder.add(ignore_file) {
                return Err(problem(
                    error.to_string(),
                    "give --ignore-file a readable file in .gitignore syntax",
                ));
            }
        }

        Ok(Self {
            rules: rules.clone(),
            globs,
            extra_ignore_rules: ignore_builder.build()?,
            root: root.into(),
        })
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Returns whether the filter has no rule that could exclude a file.
    pub fn allows_everything(&self) -> bool {
        !self.has_globs()
            && self.extra_ignore_rules.is_empty()
            && self.rules.types.is_empty()
            && self.rules.includes_hidden
            && self.rules.max_depth.is_none()
            && self.rules.max_filesize.is_none()
            && !self.rules.one_file_system
    }

    /// Returns whether the filter allows the file at `path`, which is `depth` levels below the
    /// searched folder.
    pub fn allows_file(&self, path: &Path, depth: usize) -> bool {
        let is_folder = false;
        self.allows(path, depth, is_folder)
    }

    /// Returns whether the filter allows the folder at `path`, which is `depth` levels below the
    /// searched folder.
    pub fn allows_folder(&self, path: &Path, depth: usize) -> bool {
        let is_folder = true;
        self.allows(path, depth, is_folder)
    }

    fn allows(&self, path: &Path, depth: usize, is_folder: bool) -> bool {
        if self.allows_everything() {
            return true;
        }

        // Excluding a folder excludes its contents, so check the path and then each of its parents
        // below the searched folder.
        for (levels_up, ancestor) in path.ancestors().take(depth).enumerate() {
            let ancestor_is_folder = is_folder || levels_up > 0;
            if !self.allows_name(ancestor, ancestor_is_folder) {
                return false;
            }
        }
        self.is_within_limits(path, depth)
    }

    /// Applies the rules that go by name: globs, ignore rules, file types and hidden files.
    fn allows_name(&self, path: &Path, is_folder: bool) -> bool {
        // As in ripgrep, the globs override all other rules. `is_whitelist` means "include".
        let glob_match = self.globs.matched(path, is_folder);
        if glob_match.is_whitelist() {
            return true;
        }
        if glob_match.is_ignore() {
            return false;
        }

        let ignore_rule_match = self.extra_ignore_rules.matched(path, is_folder);
        let type_match = self.rules.types.matched(path, is_folder);
        if ignore_rule_match.is_ignore() || type_match.is_ignore() {
            return false;
        }

        // As in ripgrep, a rule that explicitly includes a file does so even if the file is hidden.
        if ignore_rule_match.is_whitelist() || type_match.is_whitelist() {
            return true;
        }
        self.rules.includes_hidden || !is_hidden(path)
    }

    /// Applies the limits on depth, size and file system. A path whose metadata cannot be read is
    /// allowed, so that the attempt to read the file reports the error.
    fn is_within_limits(&self, path: &Path, depth: usize) -> bool {
        if let Some(max_depth) = self.rules.max_depth
            && depth > max_depth
        {
            return false;
        }

        if let Some(max_bytes) = self.rules.max_filesize
            && let Some(metadata) = self.metadata(path)
            && !metadata.is_dir()
            && metadata.len() > max_bytes
        {
            return false;
        }

        if self.rules.one_file_system
            && let Some(device) = self.device_id(path)
        {
            // `--one-file-system` allows only the device that the searched folder is on.
            let searched_folder = path.ancestors().nth(depth);
            let searched_device = searched_folder.and_then(|folder| self.device_id(folder));
            return searched_device == Some(device);
        }
        true
    }

    fn device_id(&self, path: &Path) -> Option<u64> {
        self.metadata(path).map(|metadata| metadata.dev())
    }

    fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.root.join(path).metadata().ok()
    }
}

pub(super) fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
