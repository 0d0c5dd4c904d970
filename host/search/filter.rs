//! Narrows the files that git shows in one folder: by globs, types, depth and the like.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use camino::Utf8Path;
use ignore::IncrementalIgnore;
use ignore::overrides::Override;

use super::FileRules;
use crate::checkout::names;
use crate::error::problem;

pub struct Filter {
    globs: Arc<Override>,
    /// The other rules. It fills a cache of ignore files as it runs.
    rules: Option<Mutex<IncrementalIgnore>>,
    /// The folder and its device, if files on other devices are left out.
    device: Option<(PathBuf, u64)>,
}

/// Globs with a slash are relative to `root`.
pub fn globs(rules: &FileRules, root: &Utf8Path) -> Result<Arc<Override>> {
    let compiled = rules.globs.compile(root.as_std_path());
    compiled.map(Arc::new).map_err(|error| problem(error.to_string(), "write globs as in .gitignore"))
}

impl Filter {
    /// `folder` is as the user typed it, in the folder `here`.
    pub fn new(rules: &FileRules, globs: Arc<Override>, here: &Utf8Path, folder: &Utf8Path) -> Result<Self> {
        if !rules.leave_out_any_of_gits() {
            return Ok(Self { globs, rules: None, device: None });
        }
        let folder = here.join(folder).into_std_path_buf();
        // Git has applied its own ignore files, and knows which of the files that they cover are tracked.
        let (mut walker, errors) = FileRules { heeds_gitignore: false, ..rules.clone() }.walker(here.as_std_path());
        if let Some(error) = errors.first() {
            return Err(problem(error.to_string(), "give --ignore-file a file that reads like a .gitignore"));
        }
        let matcher = walker.add(&folder).overrides(Override::clone(&globs)).build_matchers().pop();
        let device = folder.metadata().ok().filter(|_| rules.stays_on_file_system).map(|meta| (folder, meta.dev()));
        Ok(Self { globs, rules: matcher.map(Mutex::new), device })
    }

    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_globs() && self.rules.is_none()
    }

    /// `shown` is the path as it is printed, and `below` is the part of it that lies below the folder.
    pub fn passes(&self, shown: &Path, below: &str, is_folder: bool) -> bool {
        let depth = if self.has_globs() { below.split('/').count() } else { 0 };
        let fails_globs = |(up, path): (usize, &Path)| self.globs.matched(path, is_folder || up > 0).is_ignore();
        let fails_rules = |rules: &Mutex<IncrementalIgnore>| {
            rules.lock().unwrap_or_else(PoisonError::into_inner).matched(names::to_path(below), is_folder).is_ignore()
        };
        let is_elsewhere = |(folder, device): &(PathBuf, u64)| {
            folder.join(names::to_path(below)).metadata().is_ok_and(|meta| meta.dev() != *device)
        };
        !shown.ancestors().take(depth).enumerate().any(fails_globs)
            && !self.rules.as_ref().is_some_and(fails_rules)
            && !self.device.as_ref().is_some_and(is_elsewhere)
    }
}
