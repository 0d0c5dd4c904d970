//! Turns events into a history of changes. An event only marks a path; `catch_up` then looks at the
//! marked paths as they are, so the order and the kinds of events never matter.

use std::collections::{BTreeSet, HashMap};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::folders::{Event, How};
use super::git_view::{Drift, RepositorySigns};
use super::history::{History, MAX_PATHS};
use super::mounts::Mounts;
use super::path_map::{PathMap, remove_tree};
use super::polled;
use super::rescan::{Changed, Rescans};
use super::walk::WatchedTree;
use crate::error;
use crate::paths::{folder_prefix, parent_folders};
use crate::track::file_state::stamp;
use crate::track::watch::surroundings::Surroundings;
use crate::track::watch::{BeyondGit, Changes, Obstacle, Shown, Token};

/// The marked path that stands for the whole checkout.
const EVERYTHING: &str = "";
const MAX_VERDICTS: usize = 20_000;
const MAX_REPORTED_STAMPS: usize = 5_000;

pub struct Observer {
    top: Utf8PathBuf,
    /// Paths outside the checkout whose loss must wake the watcher.
    anchors: Vec<Utf8PathBuf>,
    tree: WatchedTree,
    mounts: Mounts,
    marked: BTreeSet<String>,
    history: History,
    git_writes: u64,
    /// Whether git shows these untracked files, so that it is not asked again at each save.
    verdicts: PathMap<bool>,
    rescans: Rescans,
    /// The stamps of files that are in the history, so that a rescan does not report them again.
    reported_stamps: HashMap<String, u64>,
    has_nameless_write: bool,
}

#[derive(Default)]
pub struct EventsRead {
    pub has_any: bool,
    /// False if they were only about files that git is known to ignore.
    pub has_changes: bool,
}

impl Observer {
    /// Watches nothing until the first `catch_up`.
    pub fn new(top: &Utf8Path, anchors: Vec<Utf8PathBuf>) -> Result<Self> {
        let (tree, mounts, marked) = (
            WatchedTree::new(top)?,
            Mounts::under(top)?,
            [EVERYTHING.into()].into(),
        );
        let (history, verdicts) = (History::new(), PathMap::new());
        Ok(Self {
            top: top.into(),
            anchors,
            tree,
            mounts,
            marked,
            history,
            git_writes: 0,
            verdicts,
            rescans: Rescans::new(),
            reported_stamps: HashMap::new(),
            has_nameless_write: false,
        })
    }

    pub fn watched_folders(&self) -> usize {
        self.tree.folders.count()
    }

    /// Call `catch_up` first. None if we do not know.
    pub fn changes_since(&self, token: Option<Token>) -> Option<Changes> {
        self.history.since(token?)
    }

    /// Call `catch_up` first.
    pub fn beyond_git(&self) -> BeyondGit {
        self.tree.beyond_git()
    }

    pub fn read_events(&mut self) -> Result<EventsRead> {
        let mut read = EventsRead::default();
        // `affected_by` needs the rest of the tree meanwhile.
        let mut polled = std::mem::take(&mut self.tree.polled);
        let end = self.tree.folders.read(|event| {
            read.has_any = true;
            match event {
                Event::Changed { path, how } => {
                    let affected = self.tree.affected_by(&path);
                    if how == How::Folder || self.verdicts.get(affected) != Some(&false) {
                        read.has_changes = true;
                        self.marked.insert(
                            if self.marked.len() < MAX_PATHS {
                                affected
                            } else {
                                EVERYTHING
                            }
                            .into(),
                        );
                        match how {
                            How::Named => polled.note_new_name(&path),
                            How::Closed => polled.note_closed(&path),
                            How::Folder | How::Otherwise => {}
                        }
                    }
                }
                Event::NamelessWrite => self.has_nameless_write = true,
                Event::GitWrote => read.has_changes = true,
                Event::Other => {}
            }
        });
        self.tree.polled = polled;
        end.map(|()| read)
    }

    pub fn surroundings(&self) -> Surroundings {
        let rule_files = self
            .tree
            .repositories
            .values()
            .flat_map(|view| view.rule_files())
            .collect();
        Surroundings::new(self.mounts.inside.clone(), rule_files)
    }

    /// Like `catch_up`, and also covers the writes that raise no event, up to a minute before `now`.
    pub fn catch_up_for_asker(&mut self, now: Instant) -> Result<Result<Token, Obstacle>> {
        // Only an asker needs the poll, which costs as much as a scan in a checkout made of hard links.
        for (path, stamp) in self.tree.polled.poll(self.top.as_ref()) {
            self.mark_unless_reported(&path, stamp);
        }
        let token = self.catch_up()?;
        let needs_rescan = self.has_nameless_write
            || self.tree.polled.has_unknown_links
            || self.rescans.is_overdue(now);
        if token.is_err() || !needs_rescan {
            return Ok(token);
        }
        self.has_nameless_write = false;
        let changed = self.rescans.run_now(&self.tree.folders.list());
        self.mark_rescanned(changed);
        self.tree.polled.has_unknown_links = false;
        self.catch_up()
    }

    pub fn rescan_in_background_if_due(&mut self, now: Instant) {
        if self.rescans.is_due(now) {
            self.rescans.start_in_background(self.tree.folders.list());
        }
    }

    fn mark_rescanned(&mut self, changed: Changed) {
        for (path, stat) in changed {
            self.tree.polled.note(&path, &stat);
            self.mark_unless_reported(&path, stamp(&stat));
        }
    }

    fn mark_unless_reported(&mut self, path: &str, stamp: u64) {
        let affected = self.tree.affected_by(path);
        if self.reported_stamps.get(path) != Some(&stamp)
            && self.verdicts.get(affected) != Some(&false)
        {
            self.marked.insert(affected.into());
        }
    }

    /// Brings the history up to this moment. The outer error means that the checkout cannot be
    /// watched until the user acts. After the inner one, such as git failing, the next call starts over.
    pub fn catch_up(&mut self) -> Result<Result<Token, Obstacle>> {
        match self
            .read_events()
            .and_then(|_| self.mark_unwatched_changes())
            .and_then(|()| self.look_at_marked())
        {
            Ok(()) => Ok(Ok(self.history.token(self.git_writes))),
            Err(failure) if error::needs_user_action(&failure) => Err(failure),
            Err(failure) => {
                self.marked.insert(EVERYTHING.into());
                Ok(Err(Obstacle::from(&failure)))
            }
        }
    }

    /// Looks for the changes that raise no event in a watched folder.
    fn mark_unwatched_changes(&mut self) -> Result<()> {
        self.marked
            .extend(self.mounts.have_changed()?.then(|| EVERYTHING.into()));
        if self.marked.contains(EVERYTHING) {
            return Ok(());
        }
        let changed = self.rescans.take_finished();
        self.mark_rescanned(changed);
        let WatchedTree {
            folders,
            repositories,
            with_dot_git,
            ..
        } = &mut self.tree;
        let differs = |(folder, signs): &(&String, &RepositorySigns)| {
            RepositorySigns::of(&folders.on_disk(folder)) != **signs
        };
        self.marked.extend(
            with_dot_git
                .iter()
                .filter(differs)
                .map(|(folder, _)| folder.clone()),
        );
        let mut paths = Vec::new();
        for (top, view) in repositories
            .iter_mut()
            .filter(|(top, _)| !is_covered(top, &self.marked))
        {
            match view.refresh()? {
                Drift::None => continue,
                Drift::Rules => paths.push(top.clone()),
                Drift::Written(changed) => {
                    for path in changed.iter().map(|path| folder_prefix(top) + path) {
                        // Git looks into a clone only while it tracks files there.
                        let mut between =
                            parent_folders(&path).filter(|folder| folder.len() > top.len());
                        paths.push(
                            between
                                .find(|folder| with_dot_git.contains_key(*folder))
                                .unwrap_or(&path)
                                .into(),
                        );
                        self.verdicts.remove(&path);
                    }
                }
            }
            self.git_writes += 1;
        }
        self.marked.extend(
            paths
                .iter()
                .map(|path| self.tree.affected_by(path).to_owned()),
        );
        Ok(())
    }

    fn look_at_marked(&mut self) -> Result<()> {
        let marked = std::mem::take(&mut self.marked);
        if marked.contains(EVERYTHING) || marked.len() > MAX_PATHS {
            return self.start_over();
        }
        let touched = Vec::from_iter(
            marked
                .iter()
                .filter(|path| !parent_folders(path).any(|above| marked.contains(above)))
                .cloned(),
        );
        let mut by_owner = PathMap::<Vec<_>>::new();
        // All are forgotten before any is watched, since a folder may have moved from one to another.
        for path in &touched {
            self.tree.forget(path);
            if let Some(stat) = polled::regular_file(&self.tree.folders.on_disk(path)) {
                self.tree.polled.note(path, &stat);
                if self.reported_stamps.len() > MAX_REPORTED_STAMPS {
                    self.reported_stamps.clear();
                }
                self.reported_stamps
                    .extend(polled::reliable_stamp(&stat).map(|stamp| (path.clone(), stamp)));
            }
            let owner = self.tree.owner_of(path);
            by_owner
                .entry(owner.into())
                .or_default()
                .push(&path[folder_prefix(owner).len()..]);
        }
        let mut changes = Changes {
            touched: touched.clone(),
            shown: Vec::new(),
        };
        for (owner, paths) in by_owner {
            changes.shown.extend(self.look_at(&owner, &paths)?);
        }
        changes.shown = Vec::from_iter(
            changes
                .shown
                .iter()
                .filter(|(path, _)| changes.covers(path))
                .cloned(),
        );
        if !touched.is_empty() {
            self.history.add(changes);
        }
        Ok(())
    }

    /// Watches the folders among the `paths`, and gives what git shows at and under all of them. They are
    /// relative to the repository at `owner`, and the result is relative to the checkout.
    fn look_at(&mut self, owner: &str, paths: &[&str]) -> Result<Vec<(String, Shown)>> {
        let prefix = folder_prefix(owner);
        let (mut shown, mut folders, mut unknown_files) = (Vec::new(), Vec::new(), Vec::new());
        let view = &self.tree.repositories[owner];
        for &path in paths {
            let (in_checkout, is_tracked) = (format!("{prefix}{path}"), view.tracks(path));
            shown.extend(
                is_tracked
                    .then(|| path.into())
                    .into_iter()
                    .chain(view.tracked_in(path))
                    .map(|path| (path, Shown::Tracked)),
            );
            let verdict = self.verdicts.get(&in_checkout).copied();
            remove_tree(&mut self.verdicts, &in_checkout);
            match self.tree.folders.on_disk(&in_checkout).symlink_metadata() {
                Ok(meta) if meta.is_dir() => {
                    folders.push(path.to_owned());
                    continue;
                }
                Err(error) if error.kind() != std::io::ErrorKind::PermissionDenied => continue,
                Ok(meta) if meta.is_file() && is_tracked => {}
                _ => self.tree.strays.add(in_checkout.clone()),
            }
            match verdict {
                _ if is_tracked => {}
                Some(true) => {
                    shown.push((path.into(), Shown::Untracked));
                    self.verdicts.insert(in_checkout, true);
                }
                _ => unknown_files.push(path.to_owned()),
            }
        }
        self.tree.watch_folders(owner, folders.clone())?;
        let asked = [folders, unknown_files.clone()].concat();
        let view = &self.tree.repositories[owner];
        let untracked = PathMap::from_iter(view.untracked(&asked)?);
        if asked.is_empty() || view.is_current() {
            self.note_verdicts(&prefix, &unknown_files, &untracked)?;
        } else {
            // Git may have answered from a state of its index or rules that we shall never see.
            self.marked
                .extend(asked.iter().map(|path| format!("{prefix}{path}")));
        }
        Ok(shown
            .into_iter()
            .chain(untracked)
            .map(|(path, shown)| (format!("{prefix}{path}"), shown))
            .collect())
    }

    /// Remembers which of the `files` git has listed. `prefix` makes them relative to the checkout.
    fn note_verdicts(
        &mut self,
        prefix: &str,
        files: &[String],
        listed: &PathMap<Shown>,
    ) -> Result<()> {
        if self.verdicts.len() > MAX_VERDICTS {
            self.verdicts.clear();
        }
        let (shown, unlisted): (Vec<_>, Vec<_>) = files
            .iter()
            .cloned()
            .partition(|file| listed.contains_key(file));
        // A file may be unlisted only because it was gone for a moment, so the rules are asked for too.
        let view = &self.tree.repositories[prefix.trim_end_matches('/')];
        let unignored = BTreeSet::from_iter(view.unignored(unlisted.clone())?);
        let ignored = unlisted
            .into_iter()
            .filter(|file| !unignored.contains(file))
            .map(|file| (file, false));
        let verdicts = shown.into_iter().map(|file| (file, true)).chain(ignored);
        self.verdicts
            .extend(verdicts.map(|(file, is_shown)| (format!("{prefix}{file}"), is_shown)));
        Ok(())
    }

    fn start_over(&mut self) -> Result<()> {
        // A new inotify instance drops every watch without an event for each.
        (self.tree, self.history, self.verdicts) =
            (WatchedTree::new(&self.top)?, History::new(), PathMap::new());
        self.anchors
            .iter()
            .try_for_each(|anchor| self.tree.folders.wake_for_loss_of(anchor))?;
        self.rescans = Rescans::new();
        self.tree.watch_repository(EVERYTHING)?;
        // The walk has met every name of each file.
        self.tree.polled.has_unknown_links = false;
        for mount in &self.mounts.inside {
            if let Some(stat) = polled::regular_file(&self.tree.folders.on_disk(&mount.point)) {
                self.tree.polled.add(&mount.point, &stat);
            }
        }
        Ok(())
    }
}

fn is_covered(path: &str, marked: &BTreeSet<String>) -> bool {
    parent_folders(path)
        .chain([path])
        .any(|above| marked.contains(above))
}

impl AsFd for Observer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.tree.folders.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::git::Git;
    use crate::testing::Scratch;
    use crate::track::file_state::may_have_changed_since;

    /// An observer that has seen everything, and a write after that which has raised no event.
    fn after_silent_write(scratch: &Scratch) -> (Observer, Token) {
        scratch.write("r/sub/a.txt", "old");
        scratch.write("r/sub/b.txt", "old");
        let (top, outside) = (scratch.dir.join("r"), scratch.dir.join("outside"));
        Git::in_dir(&top).run(&["init", "-q"]).unwrap();
        let stat = rustix::fs::stat(top.join("sub/b.txt").as_std_path()).unwrap();
        while may_have_changed_since(&stat, SystemTime::now()) {
            std::thread::yield_now();
        }
        let mut observer = Observer::new(&top, Vec::new()).unwrap();
        let token = observer.catch_up().unwrap().ok().unwrap();
        std::fs::hard_link(top.join("sub/a.txt"), &outside).unwrap();
        std::fs::write(outside, "new").unwrap();
        (observer, token)
    }

    fn touched_at(observer: &mut Observer, since: Token, now: Instant) -> Vec<String> {
        observer.catch_up_for_asker(now).unwrap().ok().unwrap();
        observer.changes_since(Some(since)).unwrap().touched
    }

    #[test]
    fn an_answer_after_a_minute_has_a_write_that_raised_no_event() {
        let (scratch, began) = (Scratch::new(), Instant::now());
        let (mut observer, token) = after_silent_write(&scratch);
        assert_eq!(touched_at(&mut observer, token, began), [""; 0]);
        assert_eq!(
            touched_at(
                &mut observer,
                token,
                Instant::now() + Duration::from_secs(60)
            ),
            ["sub/a.txt"]
        );
    }

    #[test]
    fn files_with_several_links_are_polled_only_for_an_asker() {
        let scratch = Scratch::new();
        scratch.write("r/a.txt", "old");
        let top = scratch.dir.join("r");
        let outside = scratch.dir.join("outside");
        Git::in_dir(&top).run(&["init", "-q"]).unwrap();
        std::fs::hard_link(top.join("a.txt"), &outside).unwrap();
        let mut observer = Observer::new(&top, Vec::new()).unwrap();
        let token = observer.catch_up().unwrap().ok().unwrap();
        std::fs::write(outside, "longer").unwrap();

        observer.catch_up().unwrap().ok().unwrap();
        assert_eq!(
            observer.changes_since(Some(token)).unwrap().touched,
            [""; 0]
        );
        assert_eq!(touched_at(&mut observer, token, Instant::now()), ["a.txt"]);
    }

    #[test]
    fn a_background_rescan_finds_it_sooner() {
        let (scratch, began) = (Scratch::new(), Instant::now());
        let (mut observer, token) = after_silent_write(&scratch);
        observer.rescan_in_background_if_due(Instant::now() + Duration::from_secs(31));
        while touched_at(&mut observer, token, began).is_empty() {
            assert!(
                began.elapsed() < Duration::from_secs(120),
                "the rescan found nothing"
            );
        }
        assert_eq!(touched_at(&mut observer, token, began), ["sub/a.txt"]);
    }
}
