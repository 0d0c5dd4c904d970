//! Asks a provider, and makes up for whatever its index lacks. An index only saves work: when an
//! exact search cannot use one, it reads every file.

use anyhow::{Context, Result};

use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::git::Repository;
use crate::log;
use crate::model::{ChangeKind, Extent, Hit, Target};
use crate::provider::{Lag, Provider};
use crate::queue::wakeup;
use crate::sandbox::{Answer, Export, NoAnswer, Query};
use crate::state::State;
use crate::track::{
    Baseline, Depth, Diff, Record, Reliance, Slot, Snapshot, Source, StoredBaseline, Tracker, WorkingTree,
    again_if_damaged,
};
use crate::worker::{foreground, patience, watching};

/// How up to date an answer must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Files that differ from the index are found and read too.
    Fresh,
    /// The index is taken as it is, which saves looking at every file.
    Cached,
}

/// What a search must read in a project.
#[derive(Default)]
pub struct Files {
    /// The files to read, sorted. Git lists every one of them.
    pub candidates: Vec<String>,
    /// The repositories inside the checkout, which no index holds.
    pub nested: Vec<String>,
    /// Every file that git shows. None after a cached lookup.
    pub all: Option<Snapshot>,
}

impl Files {
    fn new(mut candidates: Vec<String>, nested: Vec<String>, all: Option<Snapshot>) -> Self {
        candidates.sort();
        candidates.dedup();
        Self { candidates, nested, all }
    }

    /// The index's `candidates`, and every file that the index does not hold as it is now.
    pub fn fresh(mut candidates: Vec<String>, baseline: &Baseline, diff: Diff) -> Result<Self> {
        let Diff { now: WorkingTree { snapshot, nested, left_out }, changes, .. } = diff;
        candidates.extend(baseline.unread.iter().cloned());
        candidates = snapshot.among(candidates)?;
        let changed = changes.into_iter().filter(|change| change.kind != ChangeKind::Deleted);
        candidates.extend(changed.map(|change| change.path).chain(left_out));
        Ok(Self::new(candidates, nested, Some(snapshot)))
    }

    /// Every file that git shows or, after a cached lookup, showed at the last sync.
    pub fn all_or_stored(&self, state: &State, target: &Target) -> Option<Snapshot> {
        self.all.clone().or_else(|| match Slot::of(state, target).baseline() {
            Ok(StoredBaseline::Usable(baseline)) => Some(baseline.snapshot),
            _ => None,
        })
    }
}

pub enum Found {
    Files(Files),
    Hits(Vec<Hit>),
}

pub struct Lookup {
    pub found: Found,
    /// Why the answer may be out of date, or came slowly.
    pub warnings: Vec<String>,
}

impl Lookup {
    pub fn run(app: &App, target: &Target, query: &Query, mode: Mode) -> Result<Self> {
        let entry = app.config.named(&target.provider)?;
        match again_if_damaged(|| Self::through_index(app, entry, target, query, mode)) {
            Err(failure) if entry.is_exact_search() => Self::every_file(app, entry, target, Some(failure)),
            answered => answered.inspect(|_| watching::start_if_wanted(&app.state, &app.config, target)),
        }
    }

    fn through_index(app: &App, entry: &ProviderEntry, target: &Target, query: &Query, mode: Mode) -> Result<Self> {
        app.state.prepare()?;
        app.adopt_old_jobs()?;
        let slot = app.slot(target);
        let record = if mode == Mode::Cached { slot.record()? } else { None };
        let track = || Tracker::start(&slot, app.reliance(Reliance::Use));
        let tracker = record.is_none().then(track).transpose()?;
        let index = Index { app, provider: app.loader.load(entry)?, slot: &slot, query };
        if !index.provider.plugin.exports(Export::Search) {
            return Err(index.cannot_search());
        }
        // HEAD tells nothing of an index that is built from a remote, so that one is always compared.
        if let Some(record) = record.filter(|record| record.source == Source::default())
            && let Some(answer) = index.ask()?
        {
            return index.cached(answer, record);
        }
        index.fresh(tracker.map_or_else(track, Ok)?)
    }

    /// Makes every file a candidate. `failure` is why the index is of no use, if the user should be told.
    pub fn every_file(
        app: &App,
        entry: &ProviderEntry,
        target: &Target,
        failure: Option<anyhow::Error>,
    ) -> Result<Self> {
        let ignore = entry.ignored_files(&target.project, app.state.dir())?;
        let WorkingTree { snapshot, nested, .. } = Tracker::list(&target.project, &ignore)?;
        let candidates = snapshot.paths("")?;
        let warning = failure.map(|failure| format!("searched without an index: {}", error::with_remedy(&failure)));
        Ok(Self {
            found: Found::Files(Files::new(candidates, nested, Some(snapshot))),
            warnings: Vec::from_iter(warning),
        })
    }
}

/// One provider's index of one project, and the query that is put to it.
struct Index<'a> {
    app: &'a App,
    provider: Provider,
    slot: &'a Slot,
    query: &'a Query,
}

impl Index<'_> {
    /// Puts the query to the provider. None if the index is damaged.
    fn ask(&self) -> Result<Option<Answer>> {
        let Target { project, provider: name } = self.slot.target();
        match self.provider.search(project, self.query) {
            Ok(answer) => Ok(Some(answer)),
            Err(NoAnswer::Damaged(reason)) => {
                log::event("index", format!("{project} — the index of {name} is damaged: {reason}"));
                Ok(None)
            }
            Err(NoAnswer::Unsupported) => Err(self.cannot_search()),
            Err(failure) => Err(failure).with_context(|| format!("{name} could not search")),
        }
    }

    fn cannot_search(&self) -> anyhow::Error {
        let remedy = if self.provider.behaviour.runs_server {
            "give its entry a tools.search"
        } else {
            "choose another --provider"
        };
        problem(format!("{} cannot search", self.provider.name()), remedy)
    }

    fn stale_warning(&self, why: &str) -> String {
        let Target { project, provider } = self.slot.target();
        format!("the index of {project} in {provider} is behind: {why}; run `codeindex-sync sync`")
    }

    /// Takes the answer as it is, and warns if there is any cheap sign that the index is stale.
    fn cached(&self, answer: Answer, record: Record) -> Result<Lookup> {
        let (target, queue) = (self.slot.target(), self.app.queue());
        let repository = Repository::find(&target.project).context("the repository is gone")?;
        let mut why_stale = if repository.head()? != record.head {
            Some("HEAD has moved")
        } else if queue.job(target)?.is_some() || wakeup::is_waiting(&self.app.state, &repository.top) {
            Some("a job is waiting")
        } else if self.slot.is_unfinished() || queue.parked(target)?.is_some() {
            Some("its last job did not finish")
        } else {
            None
        };
        let found = match answer {
            Answer::Hits(hits) => {
                // Hits come from a server, and loading the baseline costs little beside starting one.
                // For candidates the check is skipped, since their plugin reports damage by itself.
                if let StoredBaseline::Unusable { reason, .. } = self.provider.baseline(self.slot)? {
                    why_stale = Some(reason);
                }
                Found::Hits(hits)
            }
            Answer::Candidates(mut paths) => {
                paths.extend(record.unread);
                // A plugin must not get an ignored file printed by naming it.
                let seen = match self.slot.baseline()? {
                    StoredBaseline::Usable(baseline) => baseline.snapshot.among(paths.clone())?,
                    StoredBaseline::Missing | StoredBaseline::Unusable { .. } => Vec::new(),
                };
                if seen.len() < paths.len() {
                    paths = Tracker::list(&target.project, &self.provider.ignore(&target.project)?)?
                        .snapshot
                        .among(paths)?;
                }
                Found::Files(Files::new(paths, record.nested, None))
            }
        };
        Ok(Lookup { found, warnings: Vec::from_iter(why_stale.map(|why| self.stale_warning(why))) })
    }

    fn fresh(&self, tracker: Tracker) -> Result<Lookup> {
        // The baseline is read before the index is asked. If a job ends in between, the index is
        // newer than the baseline says, and we only read more files than we had to.
        match self.provider.baseline(self.slot)? {
            StoredBaseline::Usable(baseline) => match self.ask()? {
                Some(answer) => self.with_changes(answer, &baseline, tracker),
                None => self.after_indexing("it is damaged", Extent::Everything),
            },
            StoredBaseline::Unusable { reason, .. } if self.provider.behaviour.is_costly_to_rebuild => {
                self.without_baseline(reason, None)
            }
            StoredBaseline::Unusable { reason, .. } => self.after_indexing(reason, Extent::Changes),
            StoredBaseline::Missing => self.after_indexing("its first job has not finished", Extent::Changes),
        }
    }

    /// Adds the changed files to the candidates. Ranked hits cannot be added to, so they get a warning.
    fn with_changes(&self, answer: Answer, baseline: &Baseline, tracker: Tracker) -> Result<Lookup> {
        let ignore = self.provider.ignore(&self.slot.target().project)?;
        Ok(match answer {
            Answer::Hits(hits) => {
                let diff = tracker.diff(baseline, &ignore, Depth::Content)?;
                Lookup { found: Found::Hits(hits), warnings: self.warnings_of(&diff)? }
            }
            Answer::Candidates(paths) => {
                let files = Files::fresh(paths, baseline, tracker.diff(baseline, &ignore, Depth::Stamps)?)?;
                Lookup { found: Found::Files(files), warnings: Vec::new() }
            }
        })
    }

    fn warnings_of(&self, diff: &Diff) -> Result<Vec<String>> {
        let upstream = self.provider.upstream(&self.slot.target().project)?;
        let Lag { behind, left_out } = self.provider.lag(self.slot, diff, &upstream)?;
        let incomplete = left_out.map(|text| format!("{} is incomplete: {text}", self.provider.name()));
        Ok(behind.map(|why| self.stale_warning(&why)).into_iter().chain(incomplete).collect())
    }

    /// Makes one attempt to bring the index up to date, and then queries it. `reason` is why the
    /// index cannot be used as it is.
    fn after_indexing(&self, reason: &str, extent: Extent) -> Result<Lookup> {
        let target @ Target { provider: name, .. } = self.slot.target();
        // A mere question must not put a project on a team's server.
        if self.provider.entry.is_shared() {
            return self.without_baseline("it has not been synced from here", None);
        }
        let job = move |app: &App, target @ Target { project, provider: name }: &Target| {
            foreground::try_now(app, target, extent, || match extent {
                Extent::Everything => {
                    app.events.warning(&format!("the index of {project} in {name} is damaged; rebuilding it"))
                }
                Extent::Changes => app.events.waiting(&format!("indexing {project}")),
            })
        };
        match patience::wait_for(self.app, target, job)? {
            Some(Ok(true)) => {}
            Some(Ok(false)) | None => return self.without_baseline(reason, None),
            Some(Err(failure)) => return self.without_baseline(reason, Some(failure)),
        }
        // The job may have taken long, so the files are looked at anew.
        let tracker = Tracker::start(self.slot, self.app.reliance(Reliance::Use))?;
        match (self.provider.baseline(self.slot)?, self.ask()?) {
            (StoredBaseline::Usable(baseline), Some(answer)) => self.with_changes(answer, &baseline, tracker),
            (_, Some(_)) => self.without_baseline(reason, None),
            (_, None) => {
                Err(problem(format!("the new index in {name} is damaged too"), "`codeindex-sync log` has the details"))
            }
        }
    }

    /// Answers when the index's content is unknown: ranked hits come with a warning, and an exact
    /// search reads every file. `failure` is why a job could not mend the index.
    fn without_baseline(&self, reason: &str, failure: Option<anyhow::Error>) -> Result<Lookup> {
        let (entry, target) = (&self.provider.entry, self.slot.target());
        let why = failure.as_ref().map_or(reason.into(), |failure| format!("{failure:#}"));
        match (!entry.is_exact_search()).then(|| self.provider.search(&target.project, self.query)) {
            Some(Ok(Answer::Hits(hits))) => {
                Ok(Lookup { found: Found::Hits(hits), warnings: vec![self.stale_warning(&why)] })
            }
            None | Some(Ok(Answer::Candidates(_)) | Err(NoAnswer::Damaged(_))) => {
                Lookup::every_file(self.app, entry, target, failure)
            }
            Some(Err(NoAnswer::Unsupported)) => Err(self.cannot_search()),
            Some(Err(refusal)) => Err(refusal).with_context(|| format!("{} could not search ({why})", entry.name)),
        }
    }
}
