//! Asks a provider, and makes up for whatever its index lacks.

use std::io::IsTerminal;

use anyhow::{Context, Result};

use crate::checkout::{ChangeKind, Depth, Scan, Snapshot};
use crate::config::Config;
use crate::error::problem;
use crate::git::Repository;
use crate::log;
use crate::provider::{Loader, Provider};
use crate::queue::{Queue, wakeup};
use crate::sandbox::{Answer, Export, Hit, NoAnswer, Query};
use crate::state::baseline::Baseline;
use crate::state::lock::Lock;
use crate::state::members;
use crate::state::slot::{Record, Slot, Target};
use crate::ui::{self, Mark};
use crate::worker::foreground;
use crate::worker::freshness::{self, Lag, Trust};

pub enum Found {
    /// Sorted, and all of them files that git shows.
    Files(Vec<String>),
    Hits(Vec<Hit>),
}

pub struct Lookup {
    pub found: Found,
    /// Why the answer may be out of date.
    pub behind: Option<String>,
}

impl Lookup {
    /// `cached` takes the index as it is, without looking for changed files.
    pub fn run(loader: &Loader, config: &Config, target: &Target, query: &Query, cached: bool) -> Result<Self> {
        let slot = Slot::of(&loader.state, target);
        let record = if cached { slot.record()? } else { None };
        // Git lists the files while the plugin loads.
        let scan = record.is_none().then(|| Scan::start(&target.project)).transpose()?;
        let provider = loader.load(config.named(&target.provider)?)?;
        let asking = Asking { loader, provider, target, slot, query };
        if !asking.provider.plugin.exports(Export::Search) {
            return Err(asking.unsupported());
        }
        if let Some(record) = record
            && let Some(answer) = asking.ask()?
        {
            return asking.cached(answer, &record);
        }
        asking.fresh(scan.map_or_else(|| Scan::start(&target.project), Ok)?)
    }
}

struct Asking<'a> {
    loader: &'a Loader,
    provider: Provider,
    target: &'a Target,
    slot: Slot,
    query: &'a Query,
}

impl Asking<'_> {
    /// None if the index is damaged.
    fn ask(&self) -> Result<Option<Answer>> {
        match self.provider.search(&self.target.project, self.query) {
            Ok(answer) => Ok(Some(answer)),
            Err(NoAnswer::Damaged(reason)) => {
                log::event(
                    "index",
                    format!("{} — the index of {} is damaged: {reason}", self.target.project, self.target.provider),
                );
                Ok(None)
            }
            Err(NoAnswer::Unsupported) => Err(self.unsupported()),
            Err(failure) => Err(failure).with_context(|| format!("{} could not search", self.target.provider)),
        }
    }

    fn unsupported(&self) -> anyhow::Error {
        let remedy =
            if self.provider.reads_unseen() { "give its entry a tools.search" } else { "choose another --provider" };
        problem(format!("{} cannot search", self.target.provider), remedy)
    }

    fn cached(&self, answer: Answer, record: &Record) -> Result<Lookup> {
        let (state, project) = (&self.loader.state, &self.target.project);
        let repository = Repository::find(project).context("the repository is gone")?;
        let behind = if repository.head()? != record.head {
            Some("HEAD has moved")
        } else if Queue(state).job(self.target)?.is_some() || wakeup::is_waiting(state, &repository.top) {
            Some("a job is waiting")
        } else if self.slot.is_unfinished() || Queue(state).parked(self.target)?.is_some() {
            Some("its last job did not finish")
        } else {
            None
        };
        let found = match answer {
            Answer::Hits(hits) => Found::Hits(hits),
            Answer::Candidates(mut paths) => {
                if !members::include_all(&self.slot, &paths).unwrap_or(false) {
                    let now = self.list(Scan::start(project)?)?;
                    paths.retain(|path| now.get(path).is_some());
                }
                files(paths)
            }
        };
        Ok(Lookup { found, behind: behind.map(Into::into) })
    }

    fn fresh(&self, scan: Scan) -> Result<Lookup> {
        // Before the index is asked: a newer index than we expect is harmless, an older one is not.
        let trust = freshness::trust(&self.provider, &self.slot)?;
        let is_running = Lock::is_held(self.slot.lock_file());
        let reason = match trust {
            Trust::Usable(baseline) => match self.ask()? {
                Some(answer) => return self.completed(answer, &baseline, scan),
                None if is_running => return self.every_file(scan),
                None => return self.after_building(true),
            },
            Trust::Nothing if is_running => "its first job is still running",
            // A server's index outlives what we know of it, and updating it can take hours.
            Trust::Lost { reason, .. } if is_running || self.provider.reads_unseen() => reason,
            Trust::Nothing | Trust::Lost { .. } => return self.after_building(false),
        };
        match self.provider.search(&self.target.project, self.query) {
            Ok(Answer::Hits(hits)) => Ok(Lookup { found: Found::Hits(hits), behind: Some(reason.into()) }),
            Ok(Answer::Candidates(_)) | Err(NoAnswer::Damaged(_)) => self.every_file(scan),
            Err(NoAnswer::Unsupported) => Err(self.unsupported()),
            Err(failure) => {
                Err(failure).with_context(|| format!("{} could not search ({reason})", self.target.provider))
            }
        }
    }

    fn completed(&self, answer: Answer, baseline: &Baseline, scan: Scan) -> Result<Lookup> {
        let measure = |depth| Lag::measure(&self.provider, baseline, scan, depth);
        Ok(match answer {
            Answer::Hits(hits) => Lookup { found: Found::Hits(hits), behind: measure(Depth::Content)?.describe() },
            Answer::Candidates(mut paths) => {
                let Lag { now, changes, .. } = measure(Depth::Stamps)?;
                paths.retain(|path| now.snapshot.get(path).is_some());
                paths.extend(
                    changes.into_iter().filter(|change| change.kind != ChangeKind::Deleted).map(|change| change.path),
                );
                Lookup { found: files(paths), behind: None }
            }
        })
    }

    /// Slower than the index, but quicker than waiting for the job that builds it.
    fn every_file(&self, scan: Scan) -> Result<Lookup> {
        let paths = self.list(scan)?.files.into_iter().map(|file| file.path);
        Ok(Lookup { found: Found::Files(paths.collect()), behind: None })
    }

    fn list(&self, scan: Scan) -> Result<Snapshot> {
        Ok(scan.finish(&Snapshot::default(), &self.provider.ignore(&self.target.project)?, Depth::Stamps)?.snapshot)
    }

    fn after_building(&self, is_damaged: bool) -> Result<Lookup> {
        let Target { project, provider: name } = self.target;
        if is_damaged {
            ui::aside(Mark::Warning, format!("the index of {project} in {name} is damaged; rebuilding it"));
        } else if std::io::stderr().is_terminal() {
            ui::aside(Mark::Note, format!("indexing {project}"));
        }
        foreground::reindex(self.loader, &Config::load()?, self.target, (!is_damaged).then(Vec::new))?;
        let scan = Scan::start(project)?;
        match (freshness::trust(&self.provider, &self.slot)?, self.ask()?) {
            (Trust::Usable(baseline), Some(answer)) => self.completed(answer, &baseline, scan),
            (_, Some(_)) => self.every_file(scan),
            (_, None) => {
                Err(problem(format!("the new index in {name} is damaged too"), "`codeindex-sync log` has the details"))
            }
        }
    }
}

fn files(mut paths: Vec<String>) -> Found {
    paths.sort();
    paths.dedup();
    Found::Files(paths)
}
