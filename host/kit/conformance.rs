//! Takes a provider through a scripted history, by the same code as a real job.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use camino::Utf8Path;

use super::playground::{Playground, Words};
use super::tool_trial;
use crate::events::SilentEvents;
use crate::model::{Extent, Trigger};
use crate::provider::removal;
use crate::provider::{Provider, Removal};
use crate::sandbox::{Export, PluginError, SearchAnswer, SearchQuery};
use crate::track::{LastJob, StoredBaseline, Tracker, WatcherReliance};
use crate::worker::index::{self, Attempt, Indexing};

/// A path, and the word that its file now holds. None deletes the file.
type Edit = (&'static str, Option<&'static str>);

const HISTORY: [(&str, &[Edit]); 5] = [
    (
        "first index",
        &[
            ("app.py", Some("albatross")),
            ("lib/util.py", Some("bittern")),
            ("old.py", Some("curlew")),
        ],
    ),
    ("edit", &[("app.py", Some("dunlin"))]),
    (
        "rename",
        &[("lib/util.py", None), ("lib/moved.py", Some("bittern"))],
    ),
    ("delete", &[("old.py", None)]),
    (
        "odd names and contents",
        &[
            ("a 'b' \"c\".py", Some("egret")),
            ("line\nbreak.py", Some("fulmar")),
            ("größe/語.py", Some("gannet")),
            ("empty", Some("")),
            ("binary", Some("\0")),
        ],
    ),
];
const INTERRUPTED: &[Edit] = &[
    ("app.py", Some("heron")),
    ("new.py", Some("ibis")),
    ("lib/moved.py", None),
];

pub enum Verdict {
    Passed,
    Skipped(&'static str),
    Failed(String),
}

/// Runs every check and reports each verdict. The test indexes are removed afterwards, if the plugin
/// can remove them.
pub fn run(
    provider: &Provider,
    dir: &Utf8Path,
    mut report: impl FnMut(&str, Verdict),
) -> Result<()> {
    // A backend may key its indexes by project name, so the project takes the scratch folder's unique name.
    let name = dir.file_name().unwrap_or_default();
    let mut trial = Trial {
        provider,
        repository: Playground::new(dir.join(name))?,
        fresh_copies: 0,
    };
    let mut check = |name: &str, result: Result<()>| {
        report(
            name,
            match result.map_err(anyhow::Error::downcast) {
                Ok(()) => Verdict::Passed,
                Err(Ok(PluginError::Unsupported)) => {
                    Verdict::Skipped("not exported, or not with these settings")
                }
                Err(Ok(failure)) => Verdict::Failed(failure.to_string()),
                Err(Err(failure)) => match failure.downcast() {
                    Ok(tool_trial::NotTried(why)) => Verdict::Skipped(why),
                    Err(failure) => Verdict::Failed(format!("{failure:#}")),
                },
            },
        );
    };
    for (name, edits) in HISTORY {
        check(
            name,
            trial
                .edit(edits)
                .and_then(|()| trial.index_and_compare(Extent::Changes)),
        );
    }
    check(
        "interrupted run",
        trial
            .interrupt()
            .and_then(|()| trial.index_and_compare(Extent::Changes)),
    );
    check(
        "starting over",
        trial
            .edit(&[("new.py", None)])
            .and_then(|()| trial.index_and_compare(Extent::Everything)),
    );
    for tool in &provider.plugin.manifest.tools {
        check(
            &format!("tool {}", tool.name),
            tool_trial::try_out(provider, &trial.repository.top, tool, &every_word()),
        );
    }
    for export in Export::ALL {
        let exported = provider
            .plugin
            .has_export(export)
            .then_some(())
            .ok_or(PluginError::Unsupported.into());
        check(export.name(), exported.and_then(|()| trial.ask(export)));
    }
    Ok(())
}

struct Trial<'a> {
    provider: &'a Provider,
    repository: Playground,
    fresh_copies: usize,
}

impl Trial<'_> {
    fn edit(&mut self, edits: &[Edit]) -> Result<()> {
        let mut words = self.repository.words.clone();
        for (path, word) in edits {
            words.remove(path);
            words.extend(word.map(|word| (*path, word)));
        }
        self.repository.set(words)
    }

    /// Cuts one job short, and lets another finish without its success being recorded.
    fn interrupt(&mut self) -> Result<()> {
        self.edit(INTERRUPTED)?;
        let (top, slot) = (
            &self.repository.top,
            self.provider.index_dir(&self.repository.top),
        );
        let StoredBaseline::Usable(mut before) = slot.load_baseline()? else {
            bail!("no earlier job succeeded")
        };
        let mut hurried = self.provider.clone();
        hurried.entry.limits.timeout = Some(std::time::Duration::from_millis(1));
        let _ = index(&hurried, top, Extent::Changes);
        index(self.provider, top, Extent::Changes)?;
        before
            .dirty
            .extend(INTERRUPTED.iter().map(|(path, _)| (*path).into()));
        before.last_job = LastJob::Unfinished;
        slot.lock(&SilentEvents)?.store_baseline(&before)
    }

    fn index_and_compare(&mut self, extent: Extent) -> Result<()> {
        index(self.provider, &self.repository.top, extent)?;
        let incremental = all_answers(self.provider, &self.repository)?;
        if incremental.is_empty() {
            return Ok(());
        }
        self.fresh_copies += 1;
        let mut copy =
            Playground::new(format!("{}-{}", self.repository.top, self.fresh_copies).into())?;
        copy.set(self.repository.words.clone())?;
        let fresh = index(self.provider, &copy.top, Extent::Changes)
            .and_then(|()| all_answers(self.provider, &copy));
        let _ = removal::remove_index(self.provider, &copy.top);
        for ((question, incremental), (_, fresh)) in incremental.iter().zip(&fresh?) {
            ensure!(
                incremental == fresh,
                "{question} gives {incremental:?}, but a fresh index gives {fresh:?}"
            );
        }
        Ok(())
    }

    fn ask(&self, export: Export) -> Result<()> {
        let (provider, top) = (self.provider, self.repository.top.as_path());
        match export {
            Export::Status => {
                let status = provider.status(top)?;
                ensure!(
                    status.indexed && !status.incomplete,
                    "it does not call the project wholly indexed"
                );
            }
            Export::Inventory => ensure!(
                provider.find_project(top)?.is_some(),
                "it does not list the project"
            ),
            Export::Health => drop(provider.check_health(Some(top))?),
            Export::Search => drop(answers(provider, &self.repository)?),
            Export::Verification => {
                let reports = provider
                    .plugin
                    .verify(provider.prepare_call(Some(top)))?
                    .reports;
                let wrong: Vec<_> = reports
                    .iter()
                    .flat_map(|report| report.stranded.iter().chain(&report.orphaned))
                    .collect();
                ensure!(
                    wrong.is_empty(),
                    "it finds these stranded or orphaned: {wrong:?}"
                );
            }
            // The tools of a plugin that drives a server may all be the server's own.
            Export::Tools
                if provider.runs_server() && provider.plugin.manifest.tools.is_empty() =>
            {
                return Err(PluginError::Unsupported.into());
            }
            Export::Tools => ensure!(
                !provider.plugin.manifest.tools.is_empty(),
                "it exports tools, and declares none"
            ),
            Export::Removal => ensure!(
                !matches!(removal::remove_index(provider, top)?, Removal::Impossible),
                PluginError::Unsupported
            ),
        }
        Ok(())
    }
}

fn index(provider: &Provider, project: &Utf8Path, extent: Extent) -> Result<()> {
    let (trigger, reliance) = (Trigger::User, WatcherReliance::None);
    let attempt = Attempt {
        trigger,
        extent,
        git_moved_during_last_attempt: false,
        number: 1,
        max_attempts: 1,
        reliance,
    };
    let slot = provider.index_dir(project).lock(&SilentEvents)?;
    match index::run(provider, &attempt, &slot, Tracker::start(&slot, reliance)?)? {
        Indexing::Done(_) | Indexing::Unchanged(_) => Ok(()),
        Indexing::Busy(reason) => bail!("it was busy: {reason}"),
        Indexing::Failed(failure) => bail!(failure.reason),
    }
}

/// Every word that any file has ever had.
fn every_word() -> BTreeSet<&'static str> {
    let edits = HISTORY
        .iter()
        .flat_map(|(_, edits)| *edits)
        .chain(INTERRUPTED);
    edits
        .filter_map(|(_, word)| *word)
        .filter(|word| word.len() > 1)
        .collect()
}

/// Each search and each call of a tool, with what it gives.
fn all_answers(
    provider: &Provider,
    playground: &Playground,
) -> Result<Vec<(String, BTreeSet<String>)>> {
    let searches = match answers(provider, playground) {
        Err(failure) if matches!(failure.downcast_ref(), Some(PluginError::Unsupported)) => {
            Vec::new()
        }
        searches => searches?,
    };
    let searches = searches
        .into_iter()
        .map(|(word, found)| (format!("searching for {word}"), found));
    Ok(searches
        .chain(tool_trial::answers(
            provider,
            &playground.top,
            &every_word(),
        ))
        .collect())
}

/// What a search gives for every word.
fn answers(
    provider: &Provider,
    Playground { top, words }: &Playground,
) -> Result<Vec<(&'static str, BTreeSet<String>)>> {
    let answer = |word: &'static str| match provider.search(
        top,
        &SearchQuery {
            text: word.into(),
            regex: word.into(),
            limit: 100,
            folders: Vec::new(),
        },
    )? {
        SearchAnswer::Candidates(paths) => complete(paths.into_iter().collect(), word, words),
        SearchAnswer::Hits(hits) => {
            let places = hits.into_iter().map(|hit| {
                format!(
                    "{}:{}:{}",
                    hit.path.unwrap_or_default(),
                    hit.line.unwrap_or(0),
                    hit.text
                )
            });
            Ok(places
                .map(|place| {
                    place
                        .replace(top.as_str(), "")
                        .replace(top.file_name().unwrap_or_default(), "")
                })
                .collect())
        }
    };
    every_word()
        .into_iter()
        .map(|word| Ok((word, answer(word)?)))
        .collect()
}

fn complete(candidates: BTreeSet<String>, word: &str, words: &Words) -> Result<BTreeSet<String>> {
    match words
        .iter()
        .find(|(path, holds)| **holds == word && !candidates.contains(**path))
    {
        Some((path, _)) => bail!("{path} holds {word}, but is not among the candidates"),
        None => Ok(candidates),
    }
}
