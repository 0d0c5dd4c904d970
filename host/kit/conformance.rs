//! The checks of `plugin test`.
//!
//! A provider indexes a scripted git history, through the same code as a real job. After each step,
//! its incrementally updated index must give the same answers as a fresh index of the same files.
//! Then each of its tools and optional exports is called.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use camino::Utf8Path;

use super::test_repository::{TestRepository, WordsByPath, strip_project_name};
use super::tool_checks::{self, RecordedAnswer, ToolSkipped};
use crate::events::SilentEvents;
use crate::model::{Extent, Hit, Trigger};
use crate::provider::removal::remove_index;
use crate::provider::{Provider, Removal};
use crate::sandbox::{Export, PluginError, SearchAnswer, SearchQuery};
use crate::track::{LastJob, StoredBaseline, Tracker, WatcherReliance};
use crate::worker::index::{self, AttemptOptions, IndexingResult};

/// How many ranked hits each search asks for.
const SEARCH_LIMIT: u32 = 100;

/// What `Edit::Write` takes in place of a word, for the empty file and the binary file.
const EMPTY_CONTENT: &str = "";
const BINARY_CONTENT: &str = "\0";

/// One change to the test repository.
enum Edit {
    /// Writes the file at this path, with this word in its content.
    Write(&'static str, &'static str),
    /// Deletes the file at this path.
    Delete(&'static str),
}

impl Edit {
    fn path(&self) -> &'static str {
        match *self {
            Edit::Write(path, _) | Edit::Delete(path) => path,
        }
    }
}

/// The steps of the scripted history. Each has the name of its check, and the edits of one commit.
const HISTORY: [(&str, &[Edit]); 5] = [
    (
        "first index",
        &[
            Edit::Write("app.py", "albatross"),
            Edit::Write("lib/util.py", "bittern"),
            Edit::Write("old.py", "curlew"),
        ],
    ),
    ("edit", &[Edit::Write("app.py", "dunlin")]),
    (
        "rename",
        &[
            Edit::Delete("lib/util.py"),
            Edit::Write("lib/moved.py", "bittern"),
        ],
    ),
    ("delete", &[Edit::Delete("old.py")]),
    (
        "odd names and contents",
        &[
            Edit::Write("a 'b' \"c\".py", "egret"),
            Edit::Write("line\nbreak.py", "fulmar"),
            Edit::Write("größe/語.py", "gannet"),
            Edit::Write("empty", EMPTY_CONTENT),
            Edit::Write("binary", BINARY_CONTENT),
        ],
    ),
];

/// The commit that follows `HISTORY`. The job that indexes it is interrupted.
const INTERRUPTED_EDITS: &[Edit] = &[
    Edit::Write("app.py", "heron"),
    Edit::Write("new.py", "ibis"),
    Edit::Delete("lib/moved.py"),
];

/// The result of one check.
pub enum Verdict {
    Passed,
    Skipped(&'static str),
    Failed(String),
}

impl Verdict {
    /// Converts a check's result. `PluginError::Unsupported` and `ToolSkipped` count as skipped.
    pub(super) fn from_result(result: Result<()>) -> Self {
        let Err(error) = result else {
            return Verdict::Passed;
        };
        if let Some(skipped) = error.downcast_ref::<ToolSkipped>() {
            return Verdict::Skipped(skipped.0);
        }
        match error.downcast_ref::<PluginError>() {
            Some(PluginError::Unsupported) => {
                Verdict::Skipped("not exported, or not supported with these settings")
            }
            Some(plugin_error) => Verdict::Failed(plugin_error.to_string()),
            None => Verdict::Failed(format!("{error:#}")),
        }
    }
}

/// Runs every check in `scratch_dir`, and calls `report` with the name and verdict of each. The
/// check of `Export::Removal` also removes the test repository's index, if the plugin can do that.
pub fn run(
    provider: &Provider,
    scratch_dir: &Utf8Path,
    mut report: impl FnMut(&str, Verdict),
) -> Result<()> {
    // A backend may key its indexes by project name, so the project takes the scratch folder's
    // unique name.
    let project_name = scratch_dir.file_name().unwrap_or_default();
    let project = scratch_dir.join(project_name);
    let mut checker = Checker {
        provider,
        repository: TestRepository::create(project)?,
        fresh_copy_count: 0,
    };

    for (name, edits) in HISTORY {
        let result = checker.check_commit(edits, Extent::Changes);
        report(name, Verdict::from_result(result));
    }

    let result = checker.check_interrupted_job();
    report("interrupted run", Verdict::from_result(result));

    // `Extent::Everything` makes the job rebuild the index, which must then lack the deleted file.
    let result = checker.check_commit(&[Edit::Delete("new.py")], Extent::Everything);
    report("starting over", Verdict::from_result(result));

    for tool in &provider.plugin.manifest.tools {
        let result =
            tool_checks::check_tool(provider, &checker.repository.root, tool, &all_words());
        report(&format!("tool {}", tool.name), Verdict::from_result(result));
    }

    for export in Export::ALL {
        let result = checker.check_export(export);
        report(export.name(), Verdict::from_result(result));
    }
    Ok(())
}

/// The state that the checks share. Each check continues from the repository and index that the
/// previous check left.
struct Checker<'a> {
    provider: &'a Provider,
    repository: TestRepository,
    /// How many copies of the repository have been made. It gives each copy a unique name.
    fresh_copy_count: usize,
}

impl Checker<'_> {
    /// Commits the edits, updates the index, and compares it with a fresh index.
    fn check_commit(&mut self, edits: &[Edit], extent: Extent) -> Result<()> {
        self.commit(edits)?;
        run_job(self.provider, &self.repository.root, extent)?;
        self.compare_with_fresh_index()
    }

    /// Checks that a job repairs the index after earlier jobs were interrupted.
    fn check_interrupted_job(&mut self) -> Result<()> {
        self.commit(INTERRUPTED_EDITS)?;
        self.simulate_interrupted_jobs()?;
        run_job(self.provider, &self.repository.root, Extent::Changes)?;
        self.compare_with_fresh_index()
    }

    fn commit(&mut self, edits: &[Edit]) -> Result<()> {
        let mut files = self.repository.words_by_path.clone();
        for edit in edits {
            match *edit {
                Edit::Write(path, word) => {
                    files.insert(path, word);
                }
                Edit::Delete(path) => {
                    files.remove(path);
                }
            }
        }
        self.repository.commit(files)
    }

    /// Runs one job that times out, and one that finishes without its success being recorded.
    fn simulate_interrupted_jobs(&self) -> Result<()> {
        let project = &self.repository.root;
        let index_dir = self.provider.index_dir(project);
        let StoredBaseline::Usable(mut old_baseline) = index_dir.load_baseline()? else {
            bail!("no earlier job succeeded")
        };

        let mut provider_with_short_timeout = self.provider.clone();
        provider_with_short_timeout.entry.limits.timeout = Some(Duration::from_millis(1));
        // This job is meant to time out, so its result is ignored.
        let _ = run_job(&provider_with_short_timeout, project, Extent::Changes);
        run_job(self.provider, project, Extent::Changes)?;

        // Put back the old record of what the index holds, with the edited paths marked as in doubt
        // (`dirty`). A job that is killed just before its end leaves the same record.
        for edit in INTERRUPTED_EDITS {
            old_baseline.dirty.insert(edit.path().into());
        }
        old_baseline.last_job = LastJob::Unfinished;
        index_dir.lock(&SilentEvents)?.store_baseline(&old_baseline)
    }

    /// Fails unless the index gives the same answers as a fresh index of a copy of the repository.
    fn compare_with_fresh_index(&mut self) -> Result<()> {
        let incremental_answers = record_all_answers(self.provider, &self.repository)?;
        // A plugin with no search and no read-only tool gives nothing to compare.
        if incremental_answers.is_empty() {
            return Ok(());
        }

        self.fresh_copy_count += 1;
        let copy_root = format!("{}-{}", self.repository.root, self.fresh_copy_count);
        let mut copy = TestRepository::create(copy_root.into())?;
        copy.commit(self.repository.words_by_path.clone())?;

        let fresh_result = index_and_record_answers(self.provider, &copy);
        // The copy's index is removed even if indexing or searching has failed. A failure to remove
        // it is ignored, since the check of `Export::Removal` tests removal.
        let _ = remove_index(self.provider, &copy.root);
        let fresh_answers = fresh_result?;

        for (incremental, fresh) in incremental_answers.iter().zip(&fresh_answers) {
            ensure!(
                incremental.results == fresh.results,
                "{} gives {:?}, but a fresh index gives {:?}",
                incremental.question,
                incremental.results,
                fresh.results
            );
        }
        Ok(())
    }

    /// Calls an optional export, and checks that its answer fits a fully indexed project. For
    /// `Export::Removal`, this removes the project's index.
    fn check_export(&self, export: Export) -> Result<()> {
        let provider = self.provider;
        let project = self.repository.root.as_path();
        if !provider.plugin.has_export(export) {
            return Err(PluginError::Unsupported.into());
        }

        match export {
            Export::Status => {
                let status = provider.status(project)?;
                ensure!(
                    status.indexed && !status.incomplete,
                    "it does not report the project as fully indexed"
                );
            }
            Export::Inventory => {
                let listing = provider.find_project(project)?;
                ensure!(listing.is_some(), "it does not list the project");
            }
            Export::Health => {
                provider.check_health(Some(project))?;
            }
            Export::Search => {
                record_search_answers(provider, &self.repository)?;
            }
            Export::Verification => check_verification(provider, project)?,
            Export::Tools => {
                let declares_tools = !provider.plugin.manifest.tools.is_empty();
                // A plugin that drives a server may offer only the server's own tools.
                if !declares_tools && provider.runs_server() {
                    return Err(PluginError::Unsupported.into());
                }
                ensure!(declares_tools, "it exports tools, and declares none");
            }
            Export::Removal => {
                let removal = remove_index(provider, project)?;
                if matches!(removal, Removal::Impossible) {
                    return Err(PluginError::Unsupported.into());
                }
            }
        }
        Ok(())
    }
}

/// Fails if the plugin's `verify` finds files that are missing from the index, or should not be in
/// it.
fn check_verification(provider: &Provider, project: &Utf8Path) -> Result<()> {
    let findings = provider
        .plugin
        .verify(provider.prepare_call(Some(project)))?;
    let mut wrong_paths: Vec<String> = Vec::new();
    for report in findings.reports {
        wrong_paths.extend(report.stranded);
        wrong_paths.extend(report.orphaned);
    }
    ensure!(
        wrong_paths.is_empty(),
        "it finds these files stranded (missing or out of date) or orphaned (extra): {wrong_paths:?}"
    );
    Ok(())
}

/// Runs one attempt of an indexing job, as the worker would.
fn run_job(provider: &Provider, project: &Utf8Path, extent: Extent) -> Result<()> {
    // The job scans the test repository itself, and asks no watcher what has changed.
    let reliance = WatcherReliance::None;
    let attempt = AttemptOptions {
        trigger: Trigger::User,
        extent,
        git_moved_during_last_attempt: false,
        number: 1,
        max_attempts: 1,
        reliance,
    };
    let index_dir = provider.index_dir(project).lock(&SilentEvents)?;
    let tracker = Tracker::start(&index_dir, reliance)?;

    match index::run(provider, &attempt, &index_dir, tracker)? {
        IndexingResult::Done(_) | IndexingResult::Unchanged(_) => Ok(()),
        IndexingResult::Busy(reason) => bail!("it was busy: {reason}"),
        IndexingResult::Failed(failure) => bail!(failure.reason),
    }
}

fn index_and_record_answers(
    provider: &Provider,
    repository: &TestRepository,
) -> Result<Vec<RecordedAnswer>> {
    run_job(provider, &repository.root, Extent::Changes)?;
    record_all_answers(provider, repository)
}

/// Returns every searchable word that any file has at any point in the history.
fn all_words() -> BTreeSet<&'static str> {
    let history_edits = HISTORY.iter().flat_map(|(_, edits)| *edits);
    let mut words = BTreeSet::new();
    for edit in history_edits.chain(INTERRUPTED_EDITS) {
        if let Edit::Write(_, word) = *edit
            && word != EMPTY_CONTENT
            && word != BINARY_CONTENT
        {
            words.insert(word);
        }
    }
    words
}

/// Runs every search and every read-only tool call. The result is empty if the plugin supports
/// neither.
fn record_all_answers(
    provider: &Provider,
    repository: &TestRepository,
) -> Result<Vec<RecordedAnswer>> {
    let mut answers = match record_search_answers(provider, repository) {
        Ok(search_answers) => search_answers,
        Err(error) if is_unsupported(&error) => Vec::new(),
        Err(error) => return Err(error),
    };
    let tool_answers = tool_checks::record_tool_answers(provider, &repository.root, &all_words());
    answers.extend(tool_answers);
    Ok(answers)
}

fn is_unsupported(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref::<PluginError>(),
        Some(PluginError::Unsupported)
    )
}

/// Searches for every word. A plugin answers with finished hits, or with *candidates*: the files
/// that may match. Fails if the candidates lack a file that has the word.
fn record_search_answers(
    provider: &Provider,
    repository: &TestRepository,
) -> Result<Vec<RecordedAnswer>> {
    let project = &repository.root;
    let mut answers = Vec::new();
    for word in all_words() {
        let query = SearchQuery {
            text: word.into(),
            regex: word.into(),
            limit: SEARCH_LIMIT,
            folders: Vec::new(),
        };
        let results: BTreeSet<String> = match provider.search(project, &query)? {
            SearchAnswer::Candidates(paths) => {
                let candidates: BTreeSet<String> = paths.into_iter().collect();
                check_candidates(&candidates, word, &repository.words_by_path)?;
                candidates
            }
            SearchAnswer::Hits(hits) => hits
                .into_iter()
                .map(|hit| format_hit(hit, project))
                .collect(),
        };
        answers.push(RecordedAnswer {
            question: format!("searching for {word}"),
            results,
        });
    }
    Ok(answers)
}

/// Formats a hit as `path:line:text`. The project's path and name are removed, since they differ
/// between the test repository and its copies.
fn format_hit(hit: Hit, project: &Utf8Path) -> String {
    let path = hit.path.unwrap_or_default();
    let line = hit.line.unwrap_or(0);
    strip_project_name(&format!("{path}:{line}:{}", hit.text), project)
}

/// Fails unless every file that has `word` is among the candidates. Extra candidates are harmless.
fn check_candidates(
    candidates: &BTreeSet<String>,
    word: &str,
    words_by_path: &WordsByPath,
) -> Result<()> {
    for (&path, &word_in_file) in words_by_path {
        if word_in_file == word && !candidates.contains(path) {
            bail!("{path} holds {word}, but is not among the candidates");
        }
    }
    Ok(())
}
