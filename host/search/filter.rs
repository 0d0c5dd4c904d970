//! Narrows the files that git shows: by globs, types, depth and the like.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use camino::Utf8Path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::Override;

use super::FileRules;
use crate::error::problem;

/// Git has applied its own ignore files already, and knows which of the files that they cover are tracked.
pub struct Filter {
    rules: FileRules,
    globs: Override,
    extra_ignore_files: Gitignore,
    root: PathBuf,
}

impl Filter {
    /// Globs and rules with a slash are relative to `root`, and so is any path that is not absolute.
    pub fn new(rules: &FileRules, root: &Utf8Path) -> Result<Self> {
        let globs = rules.globs.compile(root.as_ref());
        let globs =
            globs.map_err(|error| problem(error.to_string(), "write globs as in .gitignore"))?;
        let mut extra = GitignoreBuilder::new(root);
        extra.case_insensitive(rules.ignore_files_fold_case)?;
        if let Some(error) = rules
            .extra_ignore_files
            .iter()
            .find_map(|file| extra.add(file))
        {
            return Err(problem(
                error.to_string(),
                "give --ignore-file a file that reads like a .gitignore",
            ));
        }
        Ok(Self {
            rules: rules.clone(),
            globs,
            extra_ignore_files: extra.build()?,
            root: root.into(),
        })
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        let FileRules {
            types,
            includes_hidden,
            stays_on_file_system,
            max_depth,
            max_bytes,
            ..
        } = &self.rules;
        let has_limit = max_depth.is_some() || max_bytes.is_some() || *stays_on_file_system;
        !self.has_globs()
            && self.extra_ignore_files.is_empty()
            && types.is_empty()
            && *includes_hidden
            && !has_limit
    }

    /// `path` lies `depth` levels below the folder that is searched.
    pub fn passes(&self, path: &Path, depth: usize, is_folder: bool) -> bool {
        let mut entries = path.ancestors().take(depth).enumerate();
        self.is_empty()
            || entries.all(|(up, entry)| self.passes_by_name(entry, is_folder || up > 0))
                && self.is_within_limits(path, depth)
    }

    /// As in ripgrep, a glob outranks the other rules, and any rule that names a hidden file lets it in.
    fn passes_by_name(&self, entry: &Path, is_folder: bool) -> bool {
        let by_globs = self.globs.matched(entry, is_folder).map(drop);
        if !by_globs.is_none() {
            return by_globs.is_whitelist();
        }
        let verdicts = [
            self.extra_ignore_files.matched(entry, is_folder).map(drop),
            self.rules.types.matched(entry, is_folder).map(drop),
        ];
        let is_hidden = entry
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !verdicts.iter().any(ignore::Match::is_ignore)
            && (self.rules.includes_hidden
                || !is_hidden
                || verdicts.iter().any(ignore::Match::is_whitelist))
    }

    /// A path that cannot be looked at passes, so that reading it reports why.
    fn is_within_limits(&self, path: &Path, depth: usize) -> bool {
        let metadata = |path: &Path| self.root.join(path).metadata().ok();
        let device = |up| {
            path.ancestors()
                .nth(up)
                .and_then(metadata)
                .map(|meta| meta.dev())
        };
        self.rules.max_depth.is_none_or(|most| depth <= most)
            && self
                .rules
                .max_bytes
                .is_none_or(|most| metadata(path).is_none_or(|it| it.is_dir() || it.len() <= most))
            && (!self.rules.stays_on_file_system
                || device(0).is_none_or(|own| Some(own) == device(depth)))
    }
}
