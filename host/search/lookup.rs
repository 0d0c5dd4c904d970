//! Asks a provider, and makes up for whatever its index lacks. An index only saves work: when an
//! exact search cannot use one, it reads every file.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::app::App;
use crate::checkout::{Depth, Scan, Scanned, Snapshot};
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::git::Repository;
use crate::log;
use crate::model::{ChangeKind, Hit, Target};
use crate::provider::Provider;
use crate::queue::{Queue, wakeup};
use crate::sandbox::{Answer, Export, NoAnswer, Query};
use crate::state::baseline::{self, Baseline, Stored};
use crate::state::slot::{Record, Slot};
use crate::state::{State, members};
use crate::worker::foreground;
use crate::worker::freshness::{self, Lag, Trust};

/// What a search must read in a project.
#[derive(Default)]
pub struct Files {
    /// Sorted, and all of them files that git shows.
    pub candidates: Vec<String>,
    /// The repositories inside the checkout, which no index holds.
    pub nested: Vec<String>,
    /// Every file that git shows. None after a cached lookup.
    pub all: Option<Arc<Snapshot>>,
}

impl Files {
    fn new(mut candidates: Vec<String>, nested: Vec<String>, all: Option<Snapshot>) -> Self {
        candidates.sort();
        candidates.dedup();
        Self { candidates, nested, all: all.map(Into::into) }
    }

    /// After a cached lookup, the files as of the last sync.
    pub fn all_or_stored(&self, state: &State, target: &Target) -> Option<Arc<Snapshot>> {
        self.all.clone().or_else(|| match baseline::load(&Slot::of(state, target)) {
            Ok(Stored::Usable(baseline)) => Some(baseline.snapshot),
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
    /// `cached` takes the index as it is, without looking for changed files.
    pub fn run(app: &App, target: &Target, query: &Query, cached: bool) -> Result<Self> {
        let entry = app.config.named(&target.provider)?;
        match Self::through_index(app, target, query, cached) {
            Err(failure) if entry.is_local() => Self::every_file(&app.state, entry, target, Some(failure)),
            answered => answered,
        }
    }

    fn through_index(app: &App, target: &Target, query: &Query, cached: bool) -> Result<Self> {
        app.state.prepare()?;
        app.adopt_old_jobs()?;
        let slot = Slot::of(&app.state, target);
        let record = if cached { slot.record()? } else { None };
        // Git lists the files while the plugin loads.
        let scan = record.is_none().then(|| Scan::start(&target.project)).transpose()?;
        let provider = app.loader.load(app.config.named(&target.provider)?)?;
        let asking = Asking { app, provider, target, slot, query };
        if !asking.provider.plugin.exports(Export::Search) {
            return Err(asking.unsupported());
        }
        if let Some(record) = record
            && let Some(answer) = asking.ask()?
        {
            return asking.cached(answer, record);
        }
        asking.fresh(scan.map_or_else(|| Scan::start(&target.project), Ok)?)
    }

    /// `failure` is why the index is of no use, unless a job is just building it.
    fn every_file(
        state: &State,
        entry: &ProviderEntry,
        target: &Target,
        failure: Option<anyhow::Error>,
    ) -> Result<Self> {
        let Scanned { snapshot, nested, .. } = list(state, entry, target)?;
        let candidates = snapshot.files.iter().map(|file| file.path.clone()).collect();
        let warning = failure.map(|failure| format!("searched without an index: {}", error::with_remedy(&failure)));
        Ok(Self {
            found: Found::Files(Files::new(candidates, nested, Some(snapshot))),
            warnings: Vec::from_iter(warning),
        })
    }
}

fn list(state: &State, entry: &ProviderEntry, target: &Target) -> Result<Scanned> {
    Scan::list(&target.project, &entry.ignored_files(&target.project, state.dir())?)
}

struct Asking<'a> {
    app: &'a App,
    provider: Provider,
    target: &'a Target,
    slot: Slot,
    query: &'a Query,
}

impl Asking<'_> {
    /// None if the index is damaged.
    fn ask(&self) -> Result<Option<Answer>> {
        let Target { project, provider: name } = self.target;
        match self.provider.search(project, self.query) {
            Ok(answer) => Ok(Some(answer)),
            Err(NoAnswer::Damaged(reason)) => {
                log::event("index", format!("{project} — the index of {name} is damaged: {reason}"));
                Ok(None)
            }
            Err(NoAnswer::Unsupported) => Err(self.unsupported()),
            Err(failure) => Err(failure).with_context(|| format!("{name} could not search")),
        }
    }

    fn unsupported(&self) -> anyhow::Error {
        let remedy =
            if self.provider.reads_unseen() { "give its entry a tools.search" } else { "choose another --provider" };
        problem(format!("{} cannot search", self.target.provider), remedy)
    }

    fn behind(&self, why: &str) -> String {
        let Target { project, provider } = self.target;
        format!("the index of {project} in {provider} is behind: {why}; run `codeindex-sync sync`")
    }

    fn cached(&self, answer: Answer, record: Record) -> Result<Lookup> {
        let (state, project) = (&self.app.state, &self.target.project);
        let repository = Repository::find(project).context("the repository is gone")?;
        let mut behind = if repository.head()? != record.head {
            Some("HEAD has moved")
        } else if Queue(state).job(self.target)?.is_some() || wakeup::is_waiting(state, &repository.top) {
            Some("a job is waiting")
        } else if self.slot.is_unfinished() || Queue(state).parked(self.target)?.is_some() {
            Some("its last job did not finish")
        } else {
            None
        };
        let found = match answer {
            Answer::Hits(hits) => {
                // This costs little beside a server's start. Candidates vouch for their own index.
                if let Trust::Lost { reason, .. } = freshness::trust(&self.provider, &self.slot)? {
                    behind = Some(reason);
                }
                Found::Hits(hits)
            }
            Answer::Candidates(mut paths) => {
                paths.extend(record.unread);
                if !members::include_all(&self.slot, &paths).unwrap_or(false) {
                    let now = list(state, &self.provider.entry, self.target)?.snapshot;
                    paths.retain(|path| now.get(path).is_some());
                }
                Found::Files(Files::new(paths, record.nested, None))
            }
        };
        Ok(Lookup { found, warnings: Vec::from_iter(behind.map(|why| self.behind(why))) })
    }

    fn fresh(&self, scan: Scan) -> Result<Lookup> {
        // Before the index is asked: a newer index than we expect is harmless, an older one is not.
        match freshness::trust(&self.provider, &self.slot)? {
            Trust::Usable(baseline) => match self.ask()? {
                Some(answer) => self.completed(answer, &baseline, scan),
                None => self.after_building("it is damaged", true),
            },
            // A server's index outlives what we know of it, and updating it can take hours.
            Trust::Lost { reason, .. } if self.provider.reads_unseen() => self.as_it_is(reason, None),
            Trust::Lost { reason, .. } => self.after_building(reason, false),
            Trust::Nothing => self.after_building("its first job has not finished", false),
        }
    }

    fn completed(&self, answer: Answer, baseline: &Baseline, scan: Scan) -> Result<Lookup> {
        let measure = |depth| Lag::measure(&self.provider, baseline, scan, depth);
        Ok(match answer {
            Answer::Hits(hits) => {
                let lag = measure(Depth::Content)?;
                let left_out = freshness::describe_left_out(&lag.now.left_out);
                let left_out = left_out.map(|text| format!("{} is incomplete: {text}", self.target.provider));
                let warnings = lag.describe().map(|why| self.behind(&why)).into_iter().chain(left_out).collect();
                Lookup { found: Found::Hits(hits), warnings }
            }
            Answer::Candidates(mut paths) => {
                let Lag { now: Scanned { snapshot, nested, left_out }, changes, .. } = measure(Depth::Stamps)?;
                paths.extend(baseline.unread.iter().cloned());
                paths.retain(|path| snapshot.get(path).is_some());
                let changed = changes.into_iter().filter(|change| change.kind != ChangeKind::Deleted);
                paths.extend(changed.map(|change| change.path).chain(left_out));
                Lookup { found: Found::Files(Files::new(paths, nested, Some(snapshot))), warnings: Vec::new() }
            }
        })
    }

    /// Gives the job one attempt. `reason` is why the index needs it.
    fn after_building(&self, reason: &str, is_damaged: bool) -> Result<Lookup> {
        let Target { project, provider: name } = self.target;
        let announce = || {
            if is_damaged {
                self.app.events.warning(&format!("the index of {project} in {name} is damaged; rebuilding it"));
            } else {
                self.app.events.waiting(&format!("indexing {project}"));
            }
        };
        match foreground::try_now(self.app, self.target, is_damaged, announce) {
            Ok(true) => {}
            Ok(false) => return self.as_it_is(reason, None),
            Err(failure) => return self.as_it_is(reason, Some(failure)),
        }
        let scan = Scan::start(project)?;
        match (freshness::trust(&self.provider, &self.slot)?, self.ask()?) {
            (Trust::Usable(baseline), Some(answer)) => self.completed(answer, &baseline, scan),
            (_, Some(_)) => self.as_it_is(reason, None),
            (_, None) => {
                Err(problem(format!("the new index in {name} is damaged too"), "`codeindex-sync log` has the details"))
            }
        }
    }

    /// For an index that we cannot vouch for. `failure` is why it could not be brought up to date.
    fn as_it_is(&self, reason: &str, failure: Option<anyhow::Error>) -> Result<Lookup> {
        let entry = &self.provider.entry;
        let why = failure.as_ref().map_or(reason.into(), |failure| format!("{failure:#}"));
        match (!entry.is_local()).then(|| self.provider.search(&self.target.project, self.query)) {
            Some(Ok(Answer::Hits(hits))) => Ok(Lookup { found: Found::Hits(hits), warnings: vec![self.behind(&why)] }),
            None | Some(Ok(Answer::Candidates(_)) | Err(NoAnswer::Damaged(_))) => {
                Lookup::every_file(&self.app.state, entry, self.target, failure)
            }
            Some(Err(NoAnswer::Unsupported)) => Err(self.unsupported()),
            Some(Err(refusal)) => Err(refusal).with_context(|| format!("{} could not search ({why})", entry.name)),
        }
    }
}
