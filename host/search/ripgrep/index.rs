//! Makes sieves from the indexes that exist. It builds none and waits for no job, and any failure only
//! means that every file is read.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::sieve::{Sieve, Sieves};
use super::survey::{Freshness, Survey};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::git::Repository;
use crate::model::Target;
use crate::paths::{folder_prefix, parent_folders};
use crate::sandbox::SearchAnswer;
use crate::search::lookup::Files;
use crate::search::spec::{Conversion, FileRules, SearchSpec};
use crate::track::watch::RipgrepDifferences;
use crate::track::{Baseline, FileState, IndexDir, Snapshot, StoredBaseline, WatcherReliance};
use crate::view::{ChangeCheck, View};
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

/// `paths` are as the user typed them, in the folder `here`.
pub fn sieves(app: &App, spec: &SearchSpec, here: &Path, paths: &[PathBuf]) -> Sieves {
    let mut by_target = HashMap::<_, Vec<_>>::new();
    for (target, root) in paths.iter().filter_map(|path| locate(app, here, path)) {
        by_target.entry(target).or_default().push(root);
    }
    let mut sieves = Sieves::default();
    for (target, roots) in by_target {
        let project = Project {
            app,
            spec,
            here,
            slot: app.index_dir(&target),
            roots: &roots,
        };
        if let Ok(Some(sieve)) = project.sieve().map(|sieve| sieve.map(Arc::new)) {
            roots.iter().for_each(|root| {
                sieves.add(root.as_typed, folder_prefix(&root.folder), sieve.clone())
            });
        }
        watching::start_if_wanted(&app.state, &app.config, &target);
    }
    sieves
}

/// The nearest indexed project around a folder. That of a submodule may be its superproject.
fn locate<'a>(app: &App, here: &Path, path: &'a Path) -> Option<(Target, Root<'a>)> {
    let real = Utf8PathBuf::try_from(path.is_dir().then(|| path.canonicalize().ok())??).ok()?;
    let is_usable = |target: &Target| {
        app.config
            .provider(&target.provider)
            .is_some_and(|entry| entry.claims(&target.project))
            && real.starts_with(&target.project)
            && app.index_dir(target).exists()
    };
    let checkouts = real.ancestors().filter_map(Repository::open);
    let search_target = |checkout: Repository| {
        let entry = app.config.search_provider(&checkout, &real);
        Target::new(
            &app.config.project_for(entry, &checkout, &real),
            &entry.name,
        )
    };
    let target = checkouts.map(search_target).find(is_usable)?;
    let folder = names::to_text(real.strip_prefix(&target.project).ok()?.as_str().as_bytes());
    let typed = path.to_str().unwrap_or_default();
    let tidied = typed.strip_prefix("./").unwrap_or(typed);
    let tidied = tidied.strip_suffix('/').unwrap_or(tidied);
    let is_typed_plainly =
        matches!(typed, "." | "./") || here.join(tidied).as_os_str() == real.as_os_str();
    Some((
        target,
        Root {
            as_typed: path,
            folder,
            is_typed_plainly,
        },
    ))
}

struct Project<'a> {
    app: &'a App,
    spec: &'a SearchSpec,
    here: &'a Path,
    slot: IndexDir,
    roots: &'a [Root<'a>],
}

impl Project<'_> {
    fn sieve(&self) -> Result<Option<Sieve>> {
        let (app, Target { project, provider }) = (self.app, self.slot.target());
        let is_preprocessed =
            matches!(self.spec.input.conversion, Some(Conversion::Program { .. }));
        if !self.spec.allows_pruning() || is_preprocessed || !self.is_worth_asking()? {
            return Ok(None);
        }
        let mut view = View::open(
            app,
            self.slot.target(),
            ChangeCheck::WatcherOnly,
            WatcherReliance::Trust,
        )?;
        if view.unusable_reason.is_some() {
            return Ok(None);
        }
        let provider = app.loader.load(app.config.require_provider(provider)?)?;
        let candidates = match provider.search(project, &self.spec.pattern.query(u32::MAX)) {
            // If most files must be read, sifting out the rest costs more than it saves.
            Ok(SearchAnswer::Candidates(paths))
                if paths.len() <= view.baseline.snapshot.file_count() / 2 =>
            {
                paths
            }
            _ => return Ok(None),
        };
        let ignore = provider.ignored_files(project)?;
        let needed = match view.ripgrep_differences.take() {
            Some(beyond_git) => {
                let Files {
                    candidates,
                    nested,
                    all,
                } = Files::of(candidates, &view)?;
                let others =
                    self.not_indexed(beyond_git, &ignore, &all.unwrap_or_default(), &candidates)?;
                [candidates, nested, others].concat()
            }
            None => {
                let baseline = view.baseline;
                let doubtful = [
                    candidates,
                    Vec::from_iter(baseline.dirty),
                    Vec::from_iter(baseline.unread),
                ]
                .concat();
                self.survey(
                    vec![String::new()],
                    &baseline.snapshot,
                    &doubtful,
                    Freshness::ByStamp,
                )?
            }
        };
        Ok(Some(Sieve::of(needed)))
    }

    fn is_worth_asking(&self) -> Result<bool> {
        if self.roots.iter().any(|root| root.folder.is_empty()) {
            return Ok(true);
        }
        let StoredBaseline::Usable(Baseline { snapshot, .. }) = self.slot.load_baseline()? else {
            return Ok(false);
        };
        let files = self
            .roots
            .iter()
            .map(|root| snapshot.estimate_file_count_in(&root.folder))
            .sum::<Result<usize>>()?;
        Ok(files > snapshot.file_count() / SMALLEST_SHARE)
    }

    /// What ripgrep may search that is not among the `shown` files of git, or is not searched as it was indexed.
    fn not_indexed(
        &self,
        beyond_git: RipgrepDifferences,
        ignore: &Ignore,
        shown: &Snapshot,
        to_read: &[String],
    ) -> Result<Vec<String>> {
        let reaching = self.roots_that_reach_strays(&beyond_git);
        let (folders, strays) = match beyond_git.extra_entries {
            // These two concern tracked files, which are no strays.
            _ if self.spec.input.conversion.is_some() || !ignore.is_empty() => {
                (vec![String::new()], Vec::new())
            }
            Some(strays) if !reaching.is_empty() => (Vec::new(), strays),
            _ => (reaching, Vec::new()),
        };
        let mut others = self.survey(
            [folders, beyond_git.paths].concat(),
            shown,
            to_read,
            Freshness::ByWatcher,
        )?;
        for stray in strays {
            others.extend((!shown.contains(&stray)?).then_some(stray));
        }
        Ok(others)
    }

    /// Everything in the `folders`, as far as they lie in a root, but the files of `held` that are ruled out.
    fn survey(
        &self,
        folders: Vec<String>,
        held: &Snapshot,
        to_read: &[String],
        freshness: Freshness,
    ) -> Result<Vec<String>> {
        let to_read = LazyCell::new(|| HashSet::<&String>::from_iter(to_read));
        let is_compressed = |path: &str| {
            self.spec
                .input
                .conversion
                .as_ref()
                .is_some_and(|it| it.applies_to(path.as_ref()))
        };
        let is_ruled_out = |file: &FileState| {
            let is_unsure = file.racy && freshness == Freshness::ByStamp;
            !is_unsure && !to_read.contains(&file.path) && !is_compressed(&file.path)
        };
        let survey = Survey {
            project: self.slot.target().project.as_ref(),
            freshness,
        };
        let mut others = Vec::new();
        for folder in overlaps(
            HashSet::from_iter(folders),
            self.roots.iter().map(|root| root.folder.clone()).collect(),
        ) {
            let mut files = held.files(&folder_prefix(&folder))?;
            files.retain(is_ruled_out);
            others.extend(survey.others(&folder, &files));
        }
        Ok(others)
    }

    /// The roots under which ripgrep may search what git ignores, or follow symlinks, in any folder at all.
    fn roots_that_reach_strays(&self, beyond_git: &RipgrepDifferences) -> Vec<String> {
        let (rules, project) = (&self.spec.files, &self.slot.target().project);
        let top = Repository::find(project).map_or(project.clone(), |checkout| checkout.top);
        let do_all_reach = rules.reach_beyond_git()
            || rules.globs.has_positive()
            || !rules.requires_git
            || rules.ignore_files_fold_case
            || (beyond_git.depends_on_current_folder && self.here != top)
            || top
                .ancestors()
                .skip(1)
                .any(|above| RipgrepDifferences::may_unignore_files_in(above.as_std_path()));
        // Ripgrep searches a folder that it is given even if git ignores it.
        let on_disk = |root: &Root| project.as_std_path().join(names::to_path(&root.folder));
        let unignored =
            LazyCell::new(|| reached_from(top.as_std_path(), self.roots.iter().map(on_disk)));
        let is_ignored = |root: &Root| on_disk(root) != top && !unignored.contains(&on_disk(root));
        let reaching = self
            .roots
            .iter()
            .filter(|root| do_all_reach || !root.is_typed_plainly || is_ignored(root));
        reaching.map(|root| root.folder.clone()).collect()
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
    walker
        .add(top)
        .max_depth(Some(deepest))
        .filter_entry(move |entry| on_the_way.contains(entry.path()));
    walker
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .collect()
}

/// The outermost folders that lie both in one of `these` and in one of `those`.
fn overlaps(these: HashSet<String>, those: HashSet<String>) -> Vec<String> {
    let is_below = |folder: &str, set: &HashSet<String>| {
        !folder.is_empty()
            && parent_folders(folder)
                .chain([""])
                .any(|above| set.contains(above))
    };
    let in_both = |folder: &&String| {
        [&these, &those]
            .iter()
            .all(|set| set.contains(*folder) || is_below(folder, set))
    };
    let all = HashSet::from_iter(these.union(&those).filter(in_both).cloned());
    all.iter()
        .filter(|folder| !is_below(folder, &all))
        .cloned()
        .collect()
}
