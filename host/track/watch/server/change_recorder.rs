//! Turns inotify events, and the changes that raise no event, into a history of changed paths.
//!
//! - **An event only marks a path.** Before each response, [`ChangeRecorder::catch_up`] empties
//!   inotify's queue and inspects the marked paths as they are at that time. The order and the
//!   kinds of the events therefore never affect the result.
//! - **A marked folder gets its watches first, and is then reported as a whole.** That covers new,
//!   moved and replaced folders, and also a change to an ignore file, which marks the file's
//!   folder.
//! - **If the top level is marked, or inotify's queue overflows, the history starts over**, and
//!   every earlier *token* (a client's position in the history) becomes unknown.
//! - **Only git decides what is ignored.** The tracked paths are kept in memory, and git is asked
//!   about the other marked paths.
//! - **Some changes raise no event.** Git's own files (`repository_state`), the mounts (`mounts`)
//!   and a few files in the working tree (`polled_files`) are compared before each response.
//!   `rescan` finds the remaining writes by their ctime.
//!
//! Paths are relative to the checkout unless a comment says otherwise.

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;
use std::time::Instant;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::folder_watches::{ChangeKind, WatchEvent};
use super::history::{ChangeHistory, MAX_HISTORY_PATHS};
use super::inotify::Inotify;
use super::mounts::MountMonitor;
use super::path_map::{PathMap, TOP_LEVEL, remove_tree};
use super::polled_files::{reliable_stamp, stat_regular_file};
use super::repository_state::{DotGitState, RepositoryChange};
use super::rescan::{ChangedFile, Rescanner};
use super::watched_tree::WatchedTree;
use crate::error;
use crate::paths::{folder_prefix, parent_folders};
use crate::track::file_state::stamp;
use crate::track::watch::namespace::FileSystemSummary;
use crate::track::watch::{
    ChangedPaths, GitPathKind, ScanReason, WalkDifferences, WalkRules, WatcherToken,
};

/// `ChangeRecorder::ignore_cache` is emptied when it has more entries than this.
const MAX_IGNORE_CACHE_ENTRIES: usize = 20_000;
/// `ChangeRecorder::recorded_stamps` is emptied when it has more entries than this.
const MAX_RECORDED_STAMPS: usize = 5_000;

/// The token for an up-to-date history, or the temporary failure that prevented the update.
pub type CatchUpOutcome = Result<WatcherToken, ScanReason>;

/// Whether git ignores an untracked file.
#[derive(Clone, Copy, PartialEq)]
enum IgnoreStatus {
    Ignored,
    NotIgnored,
}

/// The changed paths of one repository, grouped by what remains to be done for them. Paths are
/// relative to that repository.
struct ClassifiedPaths {
    /// The paths that git is known to list, without running git.
    listed_by_git: Vec<(String, GitPathKind)>,
    /// The folders, which must be watched and then listed by git.
    folders: Vec<String>,
    /// The untracked files that git must be asked about.
    unknown_files: Vec<String>,
}

/// Watches one checkout, and records which of its paths change.
pub struct ChangeRecorder {
    top: Utf8PathBuf,
    /// Paths outside the checkout whose deletion or replacement must wake the watcher.
    required_paths: Vec<Utf8PathBuf>,
    tree: WatchedTree,
    mount_monitor: MountMonitor,
    /// The paths that may have changed, and that the next `catch_up` will inspect.
    marked_paths: BTreeSet<String>,
    history: ChangeHistory,
    /// Counts the writes to git's own files. See `WatcherToken::git_writes`.
    git_writes: u64,
    /// Git's answers about untracked files, so that git is not run again each time one is saved.
    ignore_cache: PathMap<IgnoreStatus>,
    rescanner: Rescanner,
    /// The [`stamp`]s (hashes of size, times and inode) that files had when they were added to the
    /// history, so that a rescan does not report the same change again.
    recorded_stamps: HashMap<String, u64>,
    /// Set by `WatchEvent::UnnamedFileWritten`. Only a rescan can find the file.
    has_unnamed_file_write: bool,
}

impl ChangeRecorder {
    /// Creates a recorder for the checkout at `top`. Nothing is watched until the first `catch_up`.
    pub fn new(
        top: &Utf8Path,
        required_paths: Vec<Utf8PathBuf>,
        walk_rules: &'static dyn WalkRules,
        inotify: &Inotify,
    ) -> Result<Self> {
        Ok(Self {
            top: top.into(),
            required_paths,
            tree: WatchedTree::new(top, walk_rules, inotify),
            mount_monitor: MountMonitor::new(top)?,
            // This makes the first `catch_up` call `start_over`, which sets the watches.
            marked_paths: BTreeSet::from([TOP_LEVEL.to_owned()]),
            history: ChangeHistory::new(),
            git_writes: 0,
            ignore_cache: PathMap::new(),
            rescanner: Rescanner::new(),
            recorded_stamps: HashMap::new(),
            has_unnamed_file_write: false,
        })
    }

    /// Returns whether `read_events` is known to have work to do.
    pub fn has_events(&self) -> bool {
        self.tree.watches.subscription.has_events()
    }

    pub fn watched_folder_count(&self) -> usize {
        self.tree.watches.folder_count()
    }

    /// Returns the changes between `token` and the last `catch_up`. Returns `None` if there is no
    /// token, or if the history does not know the token.
    pub fn changes_since(&self, token: Option<WatcherToken>) -> Option<ChangedPaths> {
        self.history.changes_since(token?)
    }

    /// Returns where ripgrep's walk of the folders may find more files than git, as of the last
    /// `catch_up`.
    pub fn walk_differences(&self) -> WalkDifferences {
        self.tree.walk_differences()
    }

    /// Describes the mounts and git files that the watcher sees, for a client in another namespace.
    pub fn file_system_summary(&self) -> FileSystemSummary {
        let mut git_files = Vec::new();
        for repository in self.tree.repositories.values() {
            git_files.extend(repository.git_files());
        }
        FileSystemSummary::new(self.mount_monitor.mounts.clone(), git_files)
    }

    /// Empties inotify's queue, and marks the paths that the events affect. Also starts polling the
    /// files that have just got a new name, and stops once their writer closes them.
    ///
    /// Returns whether an event may affect the files that git lists. Events for files that are known to be
    /// ignored do not count.
    pub fn read_events(&mut self) -> Result<bool> {
        let mut has_relevant_changes = false;
        // The closure borrows all of `self.tree`, so `polled_files`, which it modifies, is moved
        // out and put back afterwards.
        let mut polled_files = std::mem::take(&mut self.tree.polled_files);

        let result = self.tree.watches.read_events(|event| {
            match event {
                WatchEvent::PathChanged { path, kind } => {
                    // This is `path` or a folder above it, such as `src` for `src/.gitignore`.
                    let affected_path = self.tree.path_affected_by(&path);
                    let ignore_status = self.ignore_cache.get(affected_path);
                    // Skip the events of ignored files. The cache has no answers about folders,
                    // which may be subject to other rules than a file of the same name.
                    if kind != ChangeKind::Folder && ignore_status == Some(&IgnoreStatus::Ignored) {
                        return;
                    }

                    has_relevant_changes = true;
                    if self.marked_paths.len() < MAX_HISTORY_PATHS {
                        self.marked_paths.insert(affected_path.to_owned());
                    } else {
                        // The history could not hold this many paths, so make it start over.
                        self.marked_paths.insert(TOP_LEVEL.to_owned());
                    }
                    match kind {
                        ChangeKind::NewFileName => polled_files.add_new_name(&path),
                        ChangeKind::FileClosed => polled_files.remove_new_name(&path),
                        ChangeKind::Folder | ChangeKind::Other => {}
                    }
                }
                WatchEvent::UnnamedFileWritten => self.has_unnamed_file_write = true,
                WatchEvent::GitFileReplaced => has_relevant_changes = true,
                WatchEvent::Other => {}
            }
        });

        self.tree.polled_files = polled_files;
        result?;
        Ok(has_relevant_changes)
    }

    /// Brings the history up to date.
    ///
    /// The outer error means that the checkout cannot be watched until the user acts. The inner
    /// error is a temporary failure, such as a failed git command, and the next call starts over.
    pub fn catch_up(&mut self) -> Result<CatchUpOutcome> {
        match self.update_history() {
            Ok(token) => Ok(Ok(token)),
            Err(failure) if error::needs_user_action(&failure) => Err(failure),
            Err(failure) => {
                self.marked_paths.insert(TOP_LEVEL.to_owned());
                Ok(Err(ScanReason::from(&failure)))
            }
        }
    }

    /// Works like `catch_up`, and also finds the writes that raise no event. Such a write can still
    /// be missed if it happened in the last minute before `now`.
    pub fn catch_up_for_client(&mut self, now: Instant) -> Result<CatchUpOutcome> {
        // Files are polled here and not in every `catch_up`, because polling costs as much as a
        // scan if most of the checkout's files are hard links.
        for (path, current_stamp) in self.tree.polled_files.poll(self.top.as_std_path()) {
            self.mark_unless_recorded(&path, current_stamp);
        }
        let outcome = self.catch_up()?;

        let needs_rescan = self.has_unnamed_file_write
            || self.tree.polled_files.has_unknown_links
            || self.rescanner.is_overdue(now);
        if outcome.is_err() || !needs_rescan {
            return Ok(outcome);
        }

        self.has_unnamed_file_write = false;
        let changed_files = self.rescanner.rescan_now(&self.tree.watches.folder_list());
        self.mark_rescanned_files(changed_files);
        // A new hard link changes the ctime under each of the file's names, so the rescan has found
        // every name that was unknown.
        self.tree.polled_files.has_unknown_links = false;
        self.catch_up()
    }

    pub fn start_background_rescan_if_due(&mut self, now: Instant) {
        if self.rescanner.is_background_rescan_due(now) {
            let folder_list = self.tree.watches.folder_list();
            self.rescanner.start_in_background(folder_list);
        }
    }

    /// Does the work of `catch_up`, and returns the token for the updated history.
    fn update_history(&mut self) -> Result<WatcherToken> {
        self.read_events()?;
        self.mark_changes_without_events()?;
        self.record_marked_paths()?;
        Ok(self.history.current_token(self.git_writes))
    }

    /// Marks the files that a rescan has found, and starts polling any that have hard links.
    fn mark_rescanned_files(&mut self, changed_files: Vec<ChangedFile>) {
        for file in changed_files {
            self.tree
                .polled_files
                .add_if_hard_linked(&file.path, &file.stat);
            self.mark_unless_recorded(&file.path, stamp(&file.stat));
        }
    }

    /// Marks the file at `path`, unless the file is known to be ignored or the history already has
    /// it with this stamp.
    fn mark_unless_recorded(&mut self, path: &str, current_stamp: u64) {
        let affected_path = self.tree.path_affected_by(path);
        let is_recorded = self.recorded_stamps.get(path) == Some(&current_stamp);
        let is_ignored = self.ignore_cache.get(affected_path) == Some(&IgnoreStatus::Ignored);
        if !is_recorded && !is_ignored {
            self.marked_paths.insert(affected_path.to_owned());
        }
    }

    /// Marks the paths that are affected by changes that raise no event in a watched folder.
    fn mark_changes_without_events(&mut self) -> Result<()> {
        let have_mounts_changed = self.mount_monitor.check_for_changes()?;
        if have_mounts_changed {
            self.marked_paths.insert(TOP_LEVEL.to_owned());
        }
        // The history is about to start over, so no other path needs marking.
        if self.marked_paths.contains(TOP_LEVEL) {
            return Ok(());
        }

        let changed_files = self.rescanner.take_background_result();
        self.mark_rescanned_files(changed_files);
        self.mark_dot_git_changes();
        self.mark_git_file_changes()
    }

    /// Marks the folders that may have become a repository, or stopped being a repository.
    fn mark_dot_git_changes(&mut self) {
        for (folder, previous_state) in &self.tree.dot_git_states {
            let current_state = DotGitState::read(&self.tree.watches.absolute_path(folder));
            if current_state != *previous_state {
                self.marked_paths.insert(folder.clone());
            }
        }
    }

    /// Refreshes each repository, and marks the paths that are affected by changes to git's index,
    /// config and ignore files. Counts those changes in `git_writes`.
    fn mark_git_file_changes(&mut self) -> Result<()> {
        let mut changes = Vec::new();
        for (repository_top, repository) in &mut self.tree.repositories {
            // A repository in a marked folder will be loaded again anyway.
            if self.marked_paths.contains(repository_top)
                || is_inside_any(repository_top, &self.marked_paths)
            {
                continue;
            }
            changes.push((repository_top.clone(), repository.refresh()?));
        }

        for (repository_top, change) in changes {
            match change {
                RepositoryChange::Unchanged => {}
                RepositoryChange::IgnoreRulesChanged => {
                    self.git_writes += 1;
                    self.mark_path_affected_by(&repository_top);
                }
                RepositoryChange::IndexOrConfigWritten { added_or_removed } => {
                    self.git_writes += 1;
                    for repository_path in &added_or_removed {
                        self.mark_tracking_change(&repository_top, repository_path);
                    }
                }
            }
        }
        Ok(())
    }

    /// Marks a path that git has started or stopped tracking, and drops it from `ignore_cache`.
    /// `repository_path` is relative to the repository at `repository_top`.
    fn mark_tracking_change(&mut self, repository_top: &str, repository_path: &str) {
        let path = folder_prefix(repository_top) + repository_path;
        // The cache is only for untracked files, and an `Ignored` entry would hide the events of a
        // tracked file.
        self.ignore_cache.remove(&path);

        // Git looks into a nested clone only while it tracks files there, so a change to the
        // tracked paths in a clone affects the whole clone.
        let nested_clone = nested_clone_above(&path, repository_top, &self.tree.dot_git_states);
        self.mark_path_affected_by(nested_clone.unwrap_or(&path));
    }

    fn mark_path_affected_by(&mut self, changed_path: &str) {
        let affected_path = self.tree.path_affected_by(changed_path);
        self.marked_paths.insert(affected_path.to_owned());
    }

    /// Inspects the marked paths, updates their watches, and adds the paths to the history as one
    /// batch. Starts over instead if the top level is marked, or if too many paths are.
    fn record_marked_paths(&mut self) -> Result<()> {
        let marked_paths = std::mem::take(&mut self.marked_paths);
        if marked_paths.contains(TOP_LEVEL) || marked_paths.len() > MAX_HISTORY_PATHS {
            return self.start_over();
        }
        // The history calls the outermost marked paths "touched". It needs no others, since a
        // folder stands for everything in it.
        let touched: Vec<String> = marked_paths
            .iter()
            .filter(|path| !is_inside_any(path, &marked_paths))
            .cloned()
            .collect();

        // All old watches are removed before any new watch is set, because a folder may have moved
        // from one touched path to another.
        for path in &touched {
            self.tree.remove(path);
            self.record_file_stamp(path);
        }

        let paths_by_repository = self.group_by_repository(&touched);
        let mut batch = ChangedPaths {
            touched: touched.clone(),
            listed_by_git: Vec::new(),
        };
        for (repository_top, repository_paths) in paths_by_repository {
            let prefix = folder_prefix(&repository_top);
            let listed_by_git = self.watch_and_list(&repository_top, &repository_paths)?;
            for (repository_path, kind) in listed_by_git {
                let path = format!("{prefix}{repository_path}");
                // Git may have listed paths that were not touched, which the batch must not hold.
                if batch.covers(&path) {
                    batch.listed_by_git.push((path, kind));
                }
            }
        }

        if !batch.touched.is_empty() {
            self.history.add(batch);
        }
        Ok(())
    }

    /// Groups `paths` by the top folder of the repository that lists them. The grouped paths are
    /// relative to their repository.
    fn group_by_repository<'a>(&self, paths: &'a [String]) -> PathMap<Vec<&'a str>> {
        let mut paths_by_repository: PathMap<Vec<&'a str>> = PathMap::new();
        for path in paths {
            let repository_top = self.tree.repository_top_for(path);
            let repository_path = &path[folder_prefix(repository_top).len()..];
            paths_by_repository
                .entry(repository_top.to_owned())
                .or_default()
                .push(repository_path);
        }
        paths_by_repository
    }

    /// If `path` is a regular file, adds its stamp to `recorded_stamps`, and starts polling the
    /// file if it has hard links.
    fn record_file_stamp(&mut self, path: &str) {
        let Some(stat) = stat_regular_file(&self.tree.watches.absolute_path(path)) else {
            return;
        };
        self.tree.polled_files.add_if_hard_linked(path, &stat);

        if self.recorded_stamps.len() > MAX_RECORDED_STAMPS {
            self.recorded_stamps.clear();
        }
        if let Some(current_stamp) = reliable_stamp(&stat) {
            self.recorded_stamps.insert(path.to_owned(), current_stamp);
        }
    }

    /// Watches the folders among `paths`, and returns what git lists at and under all of `paths`.
    /// The result may include other paths too. Git's answers about files go into `ignore_cache`.
    ///
    /// Both `paths` and the result are relative to the repository at `repository_top`.
    fn watch_and_list(
        &mut self,
        repository_top: &str,
        paths: &[&str],
    ) -> Result<Vec<(String, GitPathKind)>> {
        let classified = self.classify_paths(repository_top, paths);
        self.tree
            .watch_folders(repository_top, classified.folders.clone())?;

        let mut queried_paths = classified.folders;
        queried_paths.extend_from_slice(&classified.unknown_files);
        let repository = &self.tree.repositories[repository_top];
        let untracked: PathMap<GitPathKind> = repository
            .list_untracked(&queried_paths)?
            .into_iter()
            .collect();

        // With nothing to query, git was not run, so its files need no check.
        let is_answer_reliable = queried_paths.is_empty() || repository.is_up_to_date();
        if is_answer_reliable {
            self.update_ignore_cache(repository_top, &classified.unknown_files, &untracked)?;
        } else {
            // Git's index or ignore rules were written meanwhile, so git's answer may rest on a
            // version that the watcher will never see. Mark the paths, so that the next `catch_up`
            // asks git again.
            let prefix = folder_prefix(repository_top);
            for path in &queried_paths {
                self.marked_paths.insert(format!("{prefix}{path}"));
            }
        }

        let mut listed_by_git = classified.listed_by_git;
        listed_by_git.extend(untracked);
        Ok(listed_by_git)
    }

    /// Groups `paths`, which are relative to the repository at `repository_top`, without running
    /// git. Also drops their outdated entries from `ignore_cache`, and adds the untracked files and
    /// the symlinks to `WatchedTree::extra_entries`, which `walk_differences` reports.
    fn classify_paths(&mut self, repository_top: &str, paths: &[&str]) -> ClassifiedPaths {
        let prefix = folder_prefix(repository_top);
        let repository = &self.tree.repositories[repository_top];
        let mut listed_by_git = Vec::new();
        let mut folders = Vec::new();
        let mut unknown_files = Vec::new();

        for &path in paths {
            let is_tracked = repository.is_tracked(path);
            if is_tracked {
                listed_by_git.push((path.to_owned(), GitPathKind::Tracked));
            }
            for tracked_path in repository.tracked_paths_in(path) {
                listed_by_git.push((tracked_path, GitPathKind::Tracked));
            }

            let checkout_path = format!("{prefix}{path}");
            let cached_status = self.ignore_cache.get(&checkout_path).copied();
            // The path may have been deleted or replaced, so drop the entries at and under it.
            remove_tree(&mut self.ignore_cache, &checkout_path);

            let absolute_path = self.tree.watches.absolute_path(&checkout_path);
            let is_regular_file = match absolute_path.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => {
                    folders.push(path.to_owned());
                    continue;
                }
                Ok(metadata) => metadata.is_file(),
                // The path may exist, so keep it, but do not count it as a regular file.
                Err(io_error) if io_error.kind() == ErrorKind::PermissionDenied => false,
                // The path has been deleted.
                Err(_) => continue,
            };
            let is_tracked_regular_file = is_tracked && is_regular_file;
            if !is_tracked_regular_file {
                self.tree.extra_entries.add(checkout_path.clone());
            }

            if is_tracked {
                continue;
            }
            if cached_status == Some(IgnoreStatus::NotIgnored) {
                listed_by_git.push((path.to_owned(), GitPathKind::Untracked));
                // Put back the entry that `remove_tree` removed above.
                self.ignore_cache
                    .insert(checkout_path, IgnoreStatus::NotIgnored);
            } else {
                unknown_files.push(path.to_owned());
            }
        }

        ClassifiedPaths {
            listed_by_git,
            folders,
            unknown_files,
        }
    }

    /// Caches whether git ignores each of the untracked `files`, given the paths that git has just
    /// listed. Both are relative to the repository at `repository_top`.
    fn update_ignore_cache(
        &mut self,
        repository_top: &str,
        files: &[String],
        listed_by_git: &PathMap<GitPathKind>,
    ) -> Result<()> {
        if self.ignore_cache.len() > MAX_IGNORE_CACHE_ENTRIES {
            self.ignore_cache.clear();
        }

        let (listed_files, unlisted_files): (Vec<String>, Vec<String>) = files
            .iter()
            .cloned()
            .partition(|file| listed_by_git.contains_key(file));
        // A file may be unlisted only because it was missing for a moment. So an unlisted file
        // counts as ignored only if git confirms that an ignore rule matches it.
        let repository = &self.tree.repositories[repository_top];
        let unignored_files: BTreeSet<String> = repository
            .unignored_among(&unlisted_files)?
            .into_iter()
            .collect();

        let prefix = folder_prefix(repository_top);
        for file in listed_files {
            self.ignore_cache
                .insert(format!("{prefix}{file}"), IgnoreStatus::NotIgnored);
        }
        for file in unlisted_files {
            let matches_ignore_rule = !unignored_files.contains(&file);
            if matches_ignore_rule {
                self.ignore_cache
                    .insert(format!("{prefix}{file}"), IgnoreStatus::Ignored);
            }
        }
        Ok(())
    }

    /// Discards the history and all watches, and watches the whole checkout again.
    fn start_over(&mut self) -> Result<()> {
        let inotify = &self.tree.watches.subscription.inotify;
        self.tree = WatchedTree::new(&self.top, self.tree.walk_rules, inotify);
        self.history = ChangeHistory::new();
        self.ignore_cache = PathMap::new();
        for path in &self.required_paths {
            self.tree.watches.wake_on_removal(path)?;
        }
        self.rescanner = Rescanner::new();

        self.tree.watch_repository(TOP_LEVEL)?;
        // `watch_repository` has visited every name of each hard-linked file, so no rescan is
        // needed.
        self.tree.polled_files.has_unknown_links = false;

        // A file that is mounted from elsewhere can be written without an event, so poll it.
        for mount in &self.mount_monitor.mounts {
            let absolute_path = self.tree.watches.absolute_path(&mount.mount_point);
            if let Some(stat) = stat_regular_file(&absolute_path) {
                self.tree.polled_files.add(&mount.mount_point, &stat);
            }
        }
        Ok(())
    }
}

/// Returns whether a folder above `path`, other than the top level, is in `folders`.
fn is_inside_any(path: &str, folders: &BTreeSet<String>) -> bool {
    parent_folders(path).any(|folder| folders.contains(folder))
}

/// Returns the outermost folder between `repository_top` and `path` that has a `.git`, if any.
fn nested_clone_above<'a>(
    path: &'a str,
    repository_top: &str,
    dot_git_states: &PathMap<DotGitState>,
) -> Option<&'a str> {
    parent_folders(path).find(|folder| {
        // `folder` and `repository_top` both contain `path`, so the longer one is the deeper one.
        let is_below_repository_top = folder.len() > repository_top.len();
        is_below_repository_top && dot_git_states.contains_key(*folder)
    })
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::git::Git;
    use crate::search::ripgrep::RipgrepRules;
    use crate::testing::Scratch;
    use crate::track::file_state::may_have_changed_since;

    /// Creates a repository with two files, and a recorder that has caught up with it. Then writes
    /// to `sub/a.txt` through a new hard link outside the checkout, which raises no event.
    ///
    /// Returns the recorder and its token from before the write.
    fn set_up_write_without_event(scratch: &Scratch) -> (ChangeRecorder, WatcherToken) {
        scratch.write("r/sub/a.txt", "old");
        scratch.write("r/sub/b.txt", "old");
        let top = scratch.dir.join("r");
        Git::in_dir(&top).run(&["init", "-q"]).unwrap();

        // Wait until the files are old enough that a rescan does not count them as changed.
        let stat = rustix::fs::stat(top.join("sub/b.txt").as_std_path()).unwrap();
        while may_have_changed_since(&stat, SystemTime::now()) {
            std::thread::yield_now();
        }
        let mut recorder =
            ChangeRecorder::new(&top, Vec::new(), &RipgrepRules, &Inotify::new().unwrap()).unwrap();
        let token = recorder.catch_up().unwrap().unwrap();

        let outside_link = scratch.dir.join("outside");
        std::fs::hard_link(top.join("sub/a.txt"), &outside_link).unwrap();
        std::fs::write(outside_link, "new").unwrap();
        (recorder, token)
    }

    /// Returns the touched paths that a client would get if it asked at the time `now`.
    fn touched_for_client(
        recorder: &mut ChangeRecorder,
        since: WatcherToken,
        now: Instant,
    ) -> Vec<String> {
        recorder.catch_up_for_client(now).unwrap().unwrap();
        recorder.changes_since(Some(since)).unwrap().touched
    }

    #[test]
    fn a_write_without_an_event_is_reported_after_a_minute() {
        let scratch = Scratch::new();
        let started_at = Instant::now();
        let (mut recorder, token) = set_up_write_without_event(&scratch);

        assert!(touched_for_client(&mut recorder, token, started_at).is_empty());

        let a_minute_later = Instant::now() + Duration::from_secs(60);
        assert_eq!(
            touched_for_client(&mut recorder, token, a_minute_later),
            ["sub/a.txt"]
        );
    }

    #[test]
    fn hard_linked_files_are_polled_only_for_a_client() {
        let scratch = Scratch::new();
        scratch.write("r/a.txt", "old");
        let top = scratch.dir.join("r");
        let outside_link = scratch.dir.join("outside");
        Git::in_dir(&top).run(&["init", "-q"]).unwrap();
        std::fs::hard_link(top.join("a.txt"), &outside_link).unwrap();
        let mut recorder =
            ChangeRecorder::new(&top, Vec::new(), &RipgrepRules, &Inotify::new().unwrap()).unwrap();
        let token = recorder.catch_up().unwrap().unwrap();
        std::fs::write(outside_link, "longer").unwrap();

        recorder.catch_up().unwrap().unwrap();
        let changes = recorder.changes_since(Some(token)).unwrap();
        assert!(changes.touched.is_empty());

        assert_eq!(
            touched_for_client(&mut recorder, token, Instant::now()),
            ["a.txt"]
        );
    }

    #[test]
    fn a_background_rescan_finds_a_write_without_an_event_sooner() {
        let scratch = Scratch::new();
        let started_at = Instant::now();
        let (mut recorder, token) = set_up_write_without_event(&scratch);

        recorder.start_background_rescan_if_due(Instant::now() + Duration::from_secs(31));
        while touched_for_client(&mut recorder, token, started_at).is_empty() {
            assert!(
                started_at.elapsed() < Duration::from_secs(120),
                "the rescan found nothing"
            );
        }
        assert_eq!(
            touched_for_client(&mut recorder, token, started_at),
            ["sub/a.txt"]
        );
    }
}
