//! Calls a provider's tool. An index that is cheap to update is brought up to date first, and the answer
//! from any other says how far behind it is.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Folder;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{problem, shell_word};
use crate::model::{Extent, Target, Trigger};
use crate::provider::{Lag, Provider};
use crate::sandbox::{Arguments, CheckoutView, NoAnswer, Tool, ToolAnswer};
use crate::track::{Depth, Reliance, Snapshot, StoredBaseline, Tracker, again_if_damaged};
use crate::worker::follow::{self, Following};
use crate::worker::foreground::{self, Attempts};
use crate::worker::{patience, watching};
use crate::{log, words};

/// How often a call is made again because files changed while the tool read them, or its index was damaged.
const MAX_REPEATS: usize = 2;

pub struct Request<'a> {
    pub provider: &'a str,
    pub tool: &'a Tool,
    pub arguments: Arguments,
}

/// The asker could wait no longer for the job that brings the index up to date.
#[derive(Debug)]
pub struct StillIndexing(String);

impl std::fmt::Display for StillIndexing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StillIndexing {}

/// Checks the arguments against the tool's schema before anything runs.
pub fn run(app: &App, folder: &Folder, request: Request) -> Result<ToolAnswer> {
    let entry = app.config.named(request.provider)?;
    request.tool.check(&request.arguments)?;
    Caller::new(app, entry, folder)?.call(request.tool, &request.arguments)
}

/// The index that answers a provider's tools in this folder.
pub fn target(app: &App, entry: &ProviderEntry, folder: &Folder) -> Result<Target> {
    entry.target_in(&folder.project_for(&app.config, entry))
}

/// What is known of an index and its project, as of one moment.
#[derive(Default)]
struct Standing {
    /// The project's files. None if the index has no baseline to compare them with.
    files: Option<Snapshot>,
    why_behind: Option<String>,
    /// Names the files that the provider never gets.
    left_out: Option<String>,
    nested: Vec<String>,
}

/// Calls the tools of one provider in one project. Its answers are as of its making, or later.
pub(super) struct Caller<'a> {
    app: &'a App,
    provider: Provider,
    target: Target,
    standing: Standing,
    /// The project is the main checkout, standing in for a linked worktree.
    uses_main_checkout: bool,
}

impl<'a> Caller<'a> {
    pub fn new(app: &'a App, entry: &ProviderEntry, folder: &Folder) -> Result<Self> {
        let target = target(app, entry, folder)?;
        app.state.prepare()?;
        let tracker = Tracker::start(&app.slot(&target), app.reliance(Reliance::Use))?;
        let uses_main_checkout = !target.project.starts_with(&folder.checkout.top);
        let provider = app.loader.load(entry)?;
        let mut caller = Self { app, provider, target, standing: Standing::default(), uses_main_checkout };
        caller.catch_up(Some(tracker))?;
        watching::start_if_wanted(&app.state, &app.config, &caller.target);
        Ok(caller)
    }

    /// The answer's notes include whatever makes it stale or incomplete.
    pub fn call(&mut self, tool: &Tool, arguments: &Arguments) -> Result<ToolAnswer> {
        // A provider that is cheap to update reaches nothing outside, so repeating its call does no harm.
        let mut repeats = 0..if self.provider.behaviour.is_cheap_to_update { MAX_REPEATS } else { 0 };
        loop {
            let Target { project, provider: name } = &self.target;
            let view = self.standing.files.clone().map(|files| CheckoutView::new(project, files, Vec::new(), None));
            let view: Option<Arc<_>> = view.transpose()?;
            let answered = self.provider.call_tool(project, view.clone(), tool, arguments);
            let moved = Vec::from_iter(view.iter().flat_map(|view| view.changed_since_snapshot()));
            match answered {
                Err(NoAnswer::Damaged(reason)) if repeats.next().is_some() => {
                    log::event("index", format!("{project} — the index of {name} is damaged: {reason}"));
                    self.app.events.warning(&format!("the index of {project} in {name} is damaged; rebuilding it"));
                    self.sync(Extent::Everything)?;
                }
                Ok(_) if !moved.is_empty() && repeats.next().is_some() => self.catch_up(None)?,
                Ok(answer) => return Ok(self.with_warnings(answer, &moved)),
                Err(failure) => {
                    let behind = self.standing.why_behind.as_ref().map(|why| format!(" (its index is behind: {why})"));
                    return Err(failure)
                        .with_context(|| format!("{name} could not answer{}", behind.unwrap_or_default()));
                }
            }
        }
    }

    fn catch_up(&mut self, mut tracker: Option<Tracker>) -> Result<()> {
        let slot = self.app.slot(&self.target);
        self.standing = again_if_damaged(|| {
            let tracker = tracker.take().map_or_else(|| Tracker::start(&slot, self.app.reliance(Reliance::Use)), Ok)?;
            let unknown = |why: &str| Ok(Standing { why_behind: Some(why.into()), ..Standing::default() });
            let baseline = match self.provider.baseline(&slot)? {
                StoredBaseline::Usable(baseline) => baseline,
                StoredBaseline::Missing => return unknown("it has not been synced yet"),
                StoredBaseline::Unusable { reason, .. } => return unknown(reason),
            };
            let diff = tracker.diff(&baseline, &self.provider.ignore(&self.target.project)?, Depth::Content)?;
            let upstream = self.provider.upstream(&self.target.project)?;
            let Lag { behind: why_behind, left_out } = self.provider.lag(&slot, &diff, &upstream)?;
            Ok(Standing { why_behind, left_out, files: Some(diff.now.snapshot), nested: diff.now.nested })
        })?;
        let needs_job = self.standing.why_behind.is_some() && self.provider.behaviour.is_cheap_to_update;
        if needs_job { self.sync(Extent::Changes) } else { Ok(()) }
    }

    /// Makes one attempt, after any job that is running. It fails only if no usable index is left.
    fn sync(&mut self, extent: Extent) -> Result<()> {
        let (app, target @ Target { project, provider: name }) = (self.app, &self.target);
        if self.standing.files.is_none() {
            app.events.waiting(&format!("indexing {project}"));
        }
        follow::start(&app.state, target, Following::OneProvider)?;
        let job = move |app: &App, target: &Target| {
            app.queue().request(target, Trigger::User, extent)?;
            foreground::run(app, target, Attempts::One)
        };
        let Some(outcome) = patience::wait_for(app, target, job)? else {
            let job = patience::describe_job(app, target)?;
            bail!(StillIndexing(format!("{name} is still indexing {project}: its job is {job}")));
        };
        let (failure, slot) = (foreground::why_behind(app, target, outcome?)?, app.slot(target));
        match (failure, self.provider.baseline(&slot)?) {
            (None, StoredBaseline::Usable(baseline)) => {
                let nested = slot.record()?.map(|record| record.nested).unwrap_or_default();
                let left_out = self.standing.left_out.take();
                self.standing = Standing { files: Some(baseline.snapshot), why_behind: None, left_out, nested };
            }
            (Some(failure), StoredBaseline::Usable(_)) if self.standing.files.is_some() && !extent.is_full() => {
                let why = self.standing.why_behind.take().unwrap_or_default();
                self.standing.why_behind = Some(format!("{why}, and its job failed: {failure}"));
            }
            (failure, _) => {
                let reason = failure.unwrap_or("another job has begun to rebuild the index".into());
                return Err(problem(
                    format!("{name} could not index {project}: {reason}"),
                    "`codeindex-sync log` has the details",
                ));
            }
        }
        Ok(())
    }

    /// `moved` are the files that changed while the tool read them.
    fn with_warnings(&self, mut answer: ToolAnswer, moved: &[String]) -> ToolAnswer {
        let (Target { project, provider: name }, Standing { why_behind, left_out, nested, .. }) =
            (&self.target, &self.standing);
        let sync = format!("codeindex-sync sync --provider {}", shell_word(name));
        let warnings = [
            why_behind.as_ref().map(|why| format!("the index of {project} in {name} is behind: {why}; run `{sync}`")),
            left_out.as_ref().map(|text| format!("{name} is incomplete: {text}")),
            (!moved.is_empty()).then(|| format!("these changed while {name} read them: {}", words::first_few(moved))),
            (!nested.is_empty()).then(|| words::nested_not_covered(nested)),
            self.uses_main_checkout
                .then(|| format!("{name} does not index linked worktrees, so this answer is about {project}")),
        ];
        answer.notes.extend(warnings.into_iter().flatten());
        answer
    }
}
