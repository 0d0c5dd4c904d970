//! Walks back through the commits that changed one definition.
//!
//! Git lists the commits that changed the definition's file. For each, the definition is looked for in
//! the commit's parents: by a diff where that leaves no doubt, and otherwise by parsing. At a merge,
//! the walk follows only a parent that has the definition as it is, and all parents if none has.

mod files;
mod line_diff;
mod predecessor;
mod versions;

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::checkout::names;
use crate::git::commit_log::{self, FileLog};
use crate::git::objects::{Commit, is_partial_clone};
use crate::sandbox::facts::FileParser;
use files::NotInClone;
pub use files::RepositoryFiles;
use predecessor::{FileChange, PredecessorSearch, stem};
pub use versions::DefinitionVersion;
use versions::FileVersion;

/// If a commit deletes more files, only those with the name of the definition's file are parsed to
/// find a definition that was renamed along with its file.
const MAX_DELETED_FILES_TO_PARSE: usize = 10;

/// A commit that changed the definition.
pub struct HistoryEntry {
    pub commit: Commit,
    pub new: DefinitionVersion,
    /// `None` if the commit added the definition.
    pub old: Option<DefinitionVersion>,
}

impl HistoryEntry {
    pub fn is_edited(&self) -> bool {
        self.old
            .as_ref()
            .is_none_or(|old| !has_same_text(old, &self.new))
    }

    /// Returns the hunks of a unified diff of the definition alone.
    pub fn patch(&self) -> String {
        if !self.is_edited() {
            return String::new();
        }
        line_diff::patch(self.old.as_ref(), &self.new)
    }
}

/// Why the walk could not go further back than some commit.
#[derive(Clone, Copy, PartialEq)]
pub enum EndCause {
    NotInClone,
    /// The definition came from a file that `HistoryWalk::may_read` refuses.
    HiddenFile,
}

/// One chain of first parents that is being followed.
struct Branch {
    log: FileLog,
    /// The next commit that changed the definition's file.
    commit: Commit,
    /// The definition, as `commit` has it.
    version: DefinitionVersion,
}

pub struct HistoryWalk<'a> {
    files: &'a RepositoryFiles,
    parser: &'a dyn FileParser,
    /// Returns whether the file at a path may be shown.
    may_read: &'a dyn Fn(&str) -> Result<bool>,
    branches: Vec<Branch>,
    /// The commit, path and line of each version that has been examined. Two branches meet at their
    /// common ancestor.
    visited: HashSet<(String, String, usize)>,
    /// The commits past which the walk could not see, each with the definition's path there.
    pub ends: Vec<(String, String, EndCause)>,
}

impl<'a> HistoryWalk<'a> {
    pub fn new(
        files: &'a RepositoryFiles,
        parser: &'a dyn FileParser,
        may_read: &'a dyn Fn(&str) -> Result<bool>,
    ) -> Self {
        Self {
            files,
            parser,
            may_read,
            branches: Vec::new(),
            visited: HashSet::new(),
            ends: Vec::new(),
        }
    }

    /// Returns the definition called `name` whose name is on `line`, counting from 1, in `commit` or,
    /// for `None`, on disk.
    pub fn find_definition(
        &self,
        commit: Option<&str>,
        path: &str,
        line: u32,
        name: &str,
    ) -> Result<Option<DefinitionVersion>> {
        check_path(path)?;
        let Some(file) = self.files.read(commit, path)? else {
            return Ok(None);
        };
        let definitions = &file.outline(self.parser).definitions;
        let found = definitions.iter().find(|definition| {
            definition.name == name && file.line_at(definition.name_offset) + 1 == line as usize
        });
        Ok(found.map(|definition| DefinitionVersion::new(&file, definition)))
    }

    /// Returns how the commit `head` has a definition that is on disk, or `None` if it is not committed.
    pub fn find_committed(
        &mut self,
        head: &str,
        on_disk: &DefinitionVersion,
    ) -> Result<Option<DefinitionVersion>> {
        let old_file = self.files.read(Some(head), &on_disk.file.path)?;
        if let Some(old_file) = &old_file
            && let Some(old) = self.search_for(on_disk).in_own_file(old_file)
        {
            return Ok(Some(old));
        }
        let Some(old) = self.find_elsewhere(on_disk, old_file, head, None)? else {
            return Ok(None);
        };
        if !self.is_shown(&old, on_disk, head)? {
            return Ok(None);
        }
        Ok(Some(old))
    }

    /// Follows the definition back from `commit`, which has it as `version`.
    pub fn start_at(&mut self, commit: &str, version: DefinitionVersion) -> Result<()> {
        check_path(&version.file.path)?;
        let path = names::to_bytes(&version.file.path).into_owned();
        let log = FileLog::start(self.files.repository.top.as_std_path(), commit, &path)?;
        self.continue_log(log, commit, version)
    }

    /// Queues the next commit of `log`. `last_commit` is the one that the walk has reached.
    fn continue_log(
        &mut self,
        mut log: FileLog,
        last_commit: &str,
        version: DefinitionVersion,
    ) -> Result<()> {
        let next_id = match log.next_commit() {
            Ok(next_id) => next_id,
            Err(_) if is_partial_clone(&self.files.repository.top) => {
                self.add_end(last_commit, &version, EndCause::NotInClone);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(id) = next_id
            && let Some(commit) = self.files.store.commit(&id)?
        {
            self.branches.push(Branch {
                log,
                commit,
                version,
            });
        }
        Ok(())
    }

    pub fn is_finished(&self) -> bool {
        self.branches.is_empty()
    }

    /// Examines the newest commit that is queued, and returns it if it changed the definition.
    pub fn step(&mut self) -> Result<Option<HistoryEntry>> {
        let Some(Branch {
            log,
            commit,
            version,
        }) = self.take_newest_branch()?
        else {
            return Ok(None);
        };
        let key = (
            commit.id.clone(),
            version.file.path.clone(),
            version.lines().start,
        );
        if !self.visited.insert(key) {
            return Ok(None);
        }

        let predecessors = match self.find_predecessors(&commit, &version) {
            Ok(predecessors) => predecessors,
            Err(failure) if self.is_end_of_clone(&failure) => {
                self.add_end(&commit.id, &version, EndCause::NotInClone);
                return Ok(None);
            }
            Err(failure) => return Err(failure),
        };

        let is_merge = commit.parents.len() > 1;
        let is_unchanged = predecessors.iter().any(|(_, old)| {
            // A merge only brings in a move that one of its sides has made.
            has_same_text(old, &version) && (is_merge || old.file.path == version.file.path)
        });
        let old = predecessors.first().map(|(_, old)| old.clone());

        let mut log = Some(log);
        for (parent, old) in predecessors {
            let is_same_chain =
                commit.parents.first() == Some(&parent) && old.file.path == version.file.path;
            match log.take_if(|_| is_same_chain) {
                Some(log) => self.continue_log(log, &commit.id, old)?,
                None => self.start_at(&parent, old)?,
            }
        }
        if is_unchanged {
            return Ok(None);
        }
        Ok(Some(HistoryEntry {
            commit,
            new: version,
            old,
        }))
    }

    fn take_newest_branch(&mut self) -> Result<Option<Branch>> {
        if self.branches.is_empty() {
            return Ok(None);
        }
        let top = self.files.repository.top.as_std_path();
        let mut newest = 0;
        for (index, branch) in self.branches.iter().enumerate().skip(1) {
            let best = &self.branches[newest].commit;
            // A rebase gives many commits the same time.
            let is_newer = branch.commit.time > best.time
                || (branch.commit.time == best.time
                    && commit_log::is_ancestor(top, &best.id, &branch.commit.id)?);
            if is_newer {
                newest = index;
            }
        }
        Ok(Some(self.branches.remove(newest)))
    }

    /// Returns the parents to follow, each with its version of the definition.
    fn find_predecessors(
        &mut self,
        commit: &Commit,
        version: &DefinitionVersion,
    ) -> Result<Vec<(String, DefinitionVersion)>> {
        let mut in_own_file = Vec::new();
        for parent in &commit.parents {
            let old_file = self.files.read(Some(parent), &version.file.path)?;
            let old = old_file
                .as_ref()
                .and_then(|old_file| self.search_for(version).in_own_file(old_file));
            if let Some(old) = &old
                && has_same_text(old, version)
            {
                return Ok(vec![(parent.clone(), old.clone())]);
            }
            in_own_file.push((parent, old_file, old));
        }

        let mut predecessors = Vec::new();
        for (parent, old_file, mut old) in in_own_file {
            if old.is_none() {
                old = self.find_elsewhere(version, old_file, parent, Some(&commit.id))?;
            }
            if let Some(old) = old
                && self.is_shown(&old, version, &commit.id)?
            {
                predecessors.push((parent.clone(), old));
            }
        }
        Ok(predecessors)
    }

    /// Looks for a predecessor in another file of `parent`, or under another name. `old_file` is
    /// the parent's version of the definition's own file. `commit` is `None` for the working tree.
    fn find_elsewhere(
        &self,
        version: &DefinitionVersion,
        old_file: Option<Rc<FileVersion>>,
        parent: &str,
        commit: Option<&str>,
    ) -> Result<Option<DefinitionVersion>> {
        if self.files.store.commit(parent)?.is_none() {
            bail!(NotInClone);
        }
        let search = self.search_for(version);
        let own_path = &version.file.path;
        let mut changed_paths = self.files.changed_paths(parent, commit)?;
        // A file that has only moved keeps its name, so that is tried first.
        changed_paths.sort_by_key(|changed| stem(&changed.path) != stem(own_path));

        let mut moved = Vec::new();
        let mut deleted_files = Vec::new();
        for changed in &changed_paths {
            let Some(old) = self.files.read_old(changed)? else {
                continue;
            };
            if changed.path == *own_path {
                continue;
            }
            let change = self.files.change_of(old, commit)?;
            if let Some((similarity, old)) = search.with_same_name(&change) {
                if similarity == 1.0 && stem(&changed.path) == stem(own_path) {
                    return Ok(Some(old));
                }
                moved.push((similarity, old));
            } else if change.new.is_none() && deleted_files.len() < MAX_DELETED_FILES_TO_PARSE {
                deleted_files.push(change);
            }
        }
        if let Some(old) = most_similar(moved) {
            return Ok(Some(old));
        }

        // The definition may have had another name: in its own file, or in one that became its file.
        let earlier_files = match old_file {
            Some(old) => vec![FileChange {
                old,
                new: Some(version.file.clone()),
            }],
            None => deleted_files,
        };
        let renamed = earlier_files
            .iter()
            .filter_map(|change| search.with_other_name(change));
        if let Some(old) = most_similar(renamed.collect()) {
            return Ok(Some(old));
        }
        let mut same_files = earlier_files
            .iter()
            .filter(|change| stem(&change.old.path) == stem(own_path));
        Ok(same_files.find_map(|change| search.in_unparsed_code(&change.old)))
    }

    /// Returns whether `old`, the predecessor of `version` at `commit`, may be shown. If not, records
    /// that the walk ends there.
    fn is_shown(
        &mut self,
        old: &DefinitionVersion,
        version: &DefinitionVersion,
        commit: &str,
    ) -> Result<bool> {
        if old.file.path == version.file.path || (self.may_read)(&old.file.path)? {
            return Ok(true);
        }
        self.add_end(commit, version, EndCause::HiddenFile);
        Ok(false)
    }

    fn is_end_of_clone(&self, failure: &anyhow::Error) -> bool {
        let repository = &self.files.repository;
        (failure.is::<NotInClone>() && repository.is_shallow()) || is_partial_clone(&repository.top)
    }

    fn add_end(&mut self, commit: &str, version: &DefinitionVersion, cause: EndCause) {
        self.ends
            .push((commit.into(), version.file.path.clone(), cause));
    }

    fn search_for<'b>(&'b self, current: &'b DefinitionVersion) -> PredecessorSearch<'b> {
        PredecessorSearch {
            current,
            parser: self.parser,
        }
    }
}

/// Git reads the paths that it is asked about from lines.
fn check_path(path: &str) -> Result<()> {
    if names::to_bytes(path).find_byteset(b"\n\r").is_some() {
        bail!("cannot follow a file whose name has a line break; `git log -L` can");
    }
    Ok(())
}

/// Of equally similar versions, returns the first.
fn most_similar(mut candidates: Vec<(f64, DefinitionVersion)>) -> Option<DefinitionVersion> {
    candidates.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    candidates.into_iter().map(|(_, version)| version).next()
}

/// The extent of a definition in code that was not parsed is only rough, so equal files count too.
pub fn has_same_text(old: &DefinitionVersion, new: &DefinitionVersion) -> bool {
    old.text() == new.text() || old.file.text == new.file.text
}
