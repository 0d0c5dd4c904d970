//! Makes sieves from the indexes that exist. It builds none and waits for no job, and any failure only
//! means that every file is read.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::sieve::{Sieve, Sieves, Unless};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::Target;
use crate::sandbox::Answer;
use crate::search::lookup::Files;
use crate::search::{FileRules, SearchSpec};
use crate::track::watch::BeyondGit;
use crate::track::{Baseline, Reliance, Slot, Snapshot, StoredBaseline, Tracker};
use crate::worker::watching;

/// An index answers for its whole project, so a part that is smaller by this factor is quicker to read.
const SMALLEST_SHARE: usize = 32;

/// A folder that the walk starts from, inside an indexed project.
struct Root<'a> {
    as_typed: &'a Path,
    /// Relative to the project, and empty for its top folder.
    folder: String,
    /// It is typed without `..`, symlinks or doubled slashes, any of which can keep ripgrep from
    /// applying a rule.
    is_typed_plainly: bool,
}

impl Root<'_> {
    fn prefix(&self) -> String {
        if self.folder.is_empty() { String::new() } else { format!("{}/", self.folder) }
    }
}

/// `paths` are as the user typed them, in the folder `here`.
pub fn sieves(app: &App, spec: &SearchSpec, here: &Path, paths: &[PathBuf]) -> Sieves {
    let mut by_target = HashMap::<_, Vec<_>>::new();
    for (target, root) in paths.iter().filter_map(|path| locate(app, here, path)) {
        by_target.entry(target).or_default().push(root);
    }
    let mut sieves = Sieves::default();
    for (target, roots) in by_target {
        let project = Project { app, spec, here, slot: app.slot(&target), roots: &roots };
        if let Ok(Some(sieve)) = project.sieve().map(|sieve| sieve.map(Arc::new)) {
            roots.iter().for_each(|root| sieves.add(root.as_typed, root.prefix(), sieve.clone()));
        }
        watching::start_if_wanted(&app.state, &app.config, &target);
    }
    sieves
}

/// The nearest indexed project around a folder. That of a submodule may be its superproject.
fn locate<'a>(app: &App, here: &Path, path: &'a Path) -> Option<(Target, Root<'a>)> {
    let real = Utf8PathBuf::try_from(path.is_dir().then(|| path.canonicalize().ok())??).ok()?;
    let is_usable = |target: &Target| {
        app.config.provider(&target.provider).is_some_and(ProviderEntry::is_exact_search)
            && real.starts_with(&target.project)
            && app.slot(target).exists()
    };
    let checkouts = real.ancestors().filter_map(Repository::at);
    let target = checkouts.flat_map(|checkout| app.config.route(&checkout, &real)).find(is_usable)?;
    let folder = names::to_text(real.strip_prefix(&target.project).ok()?.as_str().as_bytes());
    let typed = path.to_str().unwrap_or_default();
    let tidied = typed.strip_prefix("./").unwrap_or(typed);
    let tidied = tidied.strip_suffix('/').unwrap_or(tidied);
    let is_typed_plainly = matches!(typed, "." | "./") || here.join(tidied).as_os_str() == real.as_os_str();
    Some((target, Root { as_typed: path, folder, is_typed_plainly }))
}

struct Project<'a> {
    app: &'a App,
    spec: &'a SearchSpec,
    here: &'a Path,
    slot: Slot,
    roots: &'a [Root<'a>],
}

impl Project<'_> {
    fn sieve(&self) -> Result<Option<Sieve>> {
        let (app, Target { project, provider }) = (self.app, self.slot.target());
        if !self.spec.allows_pruning() || !self.is_worth_asking()? {
            return Ok(None);
        }
        let tracker = Tracker::start_if_watched(&self.slot, app.reliance(Reliance::Use))?;
        let provider = app.loader.load(app.config.named(provider)?)?;
        // The baseline is read first. If a job ends in between, we only read more files than we had to.
        let StoredBaseline::Usable(baseline) = provider.baseline(&self.slot)? else { return Ok(None) };
        let Ok(Answer::Candidates(candidates)) = provider.search(project, &self.spec.pattern.query(u32::MAX)) else {
            return Ok(None);
        };
        let ignore = provider.ignore(project)?;
        match tracker.map(|tracker| tracker.diff_if_watched(&baseline, &ignore)).transpose()?.flatten() {
            Some((diff, beyond_git)) => {
                self.by_watcher(Files::fresh(candidates, &baseline, diff)?, beyond_git, &ignore)
            }
            None => self.by_stamps(&candidates, &baseline),
        }
        .map(Some)
    }

    fn is_worth_asking(&self) -> Result<bool> {
        if self.roots.iter().any(|root| root.folder.is_empty()) {
            return Ok(true);
        }
        let StoredBaseline::Usable(Baseline { snapshot, .. }) = self.slot.baseline()? else { return Ok(false) };
        let files = self.roots.iter().map(|root| snapshot.rough_count(&root.folder)).sum::<Result<usize>>()?;
        Ok(files > snapshot.count() / SMALLEST_SHARE)
    }

    /// With no watcher, the walk looks at the stamp of each file that it would pass over. That is
    /// cheaper than a scan, since git need not walk too.
    fn by_stamps(&self, candidates: &[String], baseline: &Baseline) -> Result<Sieve> {
        let doubtful = HashSet::<&String>::from_iter(candidates.iter().chain(&baseline.dirty).chain(&baseline.unread));
        let mut sieve = Sieve { walked: vec![String::new()], ..Sieve::default() };
        for root in self.roots {
            let files = baseline.snapshot.files(&root.prefix())?.into_iter();
            let settled = files.filter(|file| !file.racy && !doubtful.contains(&file.path));
            sieve.ruled_out.extend(settled.map(|file| (file.path, Unless::Changed(file.stamp))));
        }
        Ok(sieve)
    }

    fn by_watcher(&self, files: Files, beyond_git: BeyondGit, ignore: &Ignore) -> Result<Sieve> {
        let Files { candidates: to_read, nested, all } = files;
        let (mut walked, all) = (self.roots_to_walk(&beyond_git, ignore), all.unwrap_or_else(Snapshot::default));
        walked.extend(beyond_git.paths.into_iter().chain(nested));
        walked.sort();
        walked.dedup();
        let mut ruled_out = HashMap::new();
        let prefixes = Vec::from_iter(self.roots.iter().map(Root::prefix));
        for folder in &walked {
            let walked = if folder.is_empty() { String::new() } else { format!("{folder}/") };
            // Of a root and a walked folder that overlap, one lies inside the other.
            let overlaps = prefixes.iter().filter(|root| root.starts_with(&walked) || walked.starts_with(*root));
            for inner in HashSet::<&String>::from_iter(overlaps.map(|root| root.max(&walked))) {
                ruled_out.extend(all.paths(inner)?.into_iter().map(|path| (path, Unless::Nothing)));
            }
        }
        if !ruled_out.is_empty() {
            to_read.iter().for_each(|path| _ = ruled_out.remove(path));
        }
        Ok(Sieve { walked, to_read, ruled_out })
    }

    /// The roots under which ripgrep may find files that are in no index, in any folder at all.
    fn roots_to_walk(&self, beyond_git: &BeyondGit, ignore: &Ignore) -> Vec<String> {
        let (rules, project) = (&self.spec.files, &self.slot.target().project);
        let top = Repository::find(project).map_or(project.clone(), |checkout| checkout.top);
        let walks_all = rules.reach_beyond_git()
            || rules.globs.has_positive()
            || !rules.requires_git
            || rules.ignore_files_fold_case
            || self.spec.input.conversion.is_some()
            || !ignore.is_empty()
            || (beyond_git.depends_on_current_folder && self.here != top)
            || top.ancestors().skip(1).any(|above| BeyondGit::has_exceptions_in(above.as_std_path()));
        // Ripgrep searches a folder that it is given even if git ignores it.
        let on_disk = |root: &Root| project.as_std_path().join(names::to_path(&root.folder));
        let unignored = LazyCell::new(|| reached_from(top.as_std_path(), self.roots.iter().map(on_disk)));
        let is_ignored = |root: &Root| on_disk(root) != top && !unignored.contains(&on_disk(root));
        let to_walk = self.roots.iter().filter(|root| walks_all || !root.is_typed_plainly || is_ignored(root));
        to_walk.map(|root| root.folder.clone()).collect()
    }
}

/// Those of the `folders`, and of the folders on the way to them, that git's ignore files let a walk reach.
fn reached_from(top: &Path, folders: impl Iterator<Item = PathBuf>) -> HashSet<PathBuf> {
    let (mut on_the_way, mut deepest) = (HashSet::new(), 0);
    for folder in folders {
        deepest = deepest.max(folder.components().count() - top.components().count());
        on_the_way.extend(folder.ancestors().map(Path::to_owned));
    }
    let (mut walker, _) = FileRules::default().walker(top);
    walker.add(top).max_depth(Some(deepest)).filter_entry(move |entry| on_the_way.contains(entry.path()));
    walker.build().flatten().map(ignore::DirEntry::into_path).collect()
}
