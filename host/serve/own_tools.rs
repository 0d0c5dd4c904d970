//! Our own tools: `search`, `find`, `status` and `sync`. Each function runs an operation for a
//! call's arguments, and returns the text of the reply.
//!
//! The paths in arguments and replies are relative to `root`, the project's top folder. An
//! `Excerpt` keeps one page of the output that is written to it.

use std::io::Write;

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::arguments::{FindArguments, SearchArguments, StatusArguments, SyncArguments};
use super::context::ToolContext;
use super::excerpt::{Excerpt, append_notes};
use super::location::{CallLocation, path_for_reply};
use crate::app::App;
use crate::checkout::names;
use crate::model::{Extent, Target};
use crate::ops::search::SearchArea;
use crate::search::spec::{
    Boundary, CaseMode, FileRules, Globs, OutputFormat, OutputMode, PatternOptions, SearchSpec,
};
use crate::search::{IgnoredFilePolicy, Search, SearchMode, SearchOutcome};
use crate::worker::foreground::Attempts;
use crate::worker::{AttemptOutcome, background};
use crate::{formatting, ops};

/// The default `limit` of `search`, in lines.
const DEFAULT_SEARCH_LIMIT: u32 = 100;

/// The default `limit` of `find`, in paths.
const DEFAULT_FIND_LIMIT: u32 = 20;

/// The largest `limit` of either tool.
const MAX_LIMIT: u32 = 1000;

/// How many unreadable files a search's reply names. Any others are only counted.
const MAX_ERRORS_SHOWN: usize = 5;

/// Returns one page of the lines that match a regex, followed by notes.
pub fn search(context: &ToolContext, arguments: SearchArguments) -> Result<String> {
    let app = context.load_app()?;
    let location = CallLocation::new(&app, &context.access, arguments.project.as_deref())?;
    let root = match &arguments.provider {
        Some(name) => location.root_for_provider(&app, app.config.require_provider(name)?),
        None => location.root_for_search(&app),
    };
    let search_path = match &arguments.path {
        Some(path) => {
            let resolved = location.resolve_path(&app, &context.access, &root, path)?;
            // A search of a relative path prints relative paths, as the reply should.
            path_for_reply(&root, &resolved)
        }
        None => {
            location.check_dir(&app, &context.access)?;
            // The empty path stands for all of `root`.
            Utf8PathBuf::new()
        }
    };

    // `limit` caps both the lines on the page and the hits of a provider that ranks them. The two
    // have different defaults.
    let limit = arguments.limit.map(|limit| limit.clamp(1, MAX_LIMIT));
    let request = ops::search::SearchRequest {
        search: Search {
            spec: build_search_spec(&arguments),
            max_hits: limit,
            // Also read the files that have changed since they were indexed.
            mode: SearchMode::Fresh,
            // Ignored files may hold secrets, so an agent cannot read them even by name.
            ignored_files: IgnoredFilePolicy::NeverRead,
        },
        current_dir: &root,
        area: SearchArea::Paths(&[search_path]),
        provider: arguments.provider.as_deref(),
        revision: arguments.rev.as_deref(),
    };
    let mut prepared = ops::search::prepare(&app, request)?;
    // There is only one path, so nothing is left to search if that path is unsearchable.
    if let Some(failure) = prepared.unsearchable.pop() {
        return Err(failure);
    }
    for project in prepared.projects() {
        context.access.check(&app, project)?;
    }

    let max_lines = limit.unwrap_or(DEFAULT_SEARCH_LIMIT);
    let mut excerpt = Excerpt::from_cursor(arguments.cursor.as_deref(), max_lines as usize)?;
    let outcome = prepared.run(&app, &mut excerpt)?;
    // Only the output can show whether the earlier pages have changed since the cursor was made.
    excerpt.check_cursor()?;

    Ok(format_search_reply(
        &app, &location, &root, &outcome, &excerpt,
    ))
}

fn build_search_spec(arguments: &SearchArguments) -> SearchSpec {
    let case = if arguments.ignore_case {
        CaseMode::Insensitive
    } else {
        CaseMode::Sensitive
    };
    let boundary = if arguments.word {
        Some(Boundary::Word)
    } else {
        None
    };
    let pattern = PatternOptions {
        alternatives: vec![arguments.pattern.clone()],
        case,
        fixed_strings: arguments.fixed,
        boundary,
        ..PatternOptions::default()
    };

    let mut globs = Globs::default();
    if let Some(glob) = &arguments.glob {
        globs.case_sensitive.push(glob.clone());
    }
    let files = FileRules {
        globs,
        ..FileRules::default()
    };

    let mode = if arguments.files_only {
        OutputMode::FilesWithMatches
    } else {
        // Prints the matching lines, but cuts a long line to the part around its match.
        OutputMode::Brief
    };
    let format = OutputFormat {
        mode,
        before_context: arguments.context.into(),
        after_context: arguments.context.into(),
        // The note on a truncated page gives the totals of the whole search.
        counts_unprinted_matches: true,
        quotes_paths: true,
        ..OutputFormat::default()
    };

    SearchSpec {
        pattern,
        files,
        format,
        ..SearchSpec::default()
    }
}

/// Returns the page of results, followed by the notes: gaps (the parts of the project that were not
/// searched), warnings, errors and, last, the cursor of the next page.
fn format_search_reply(
    app: &App,
    location: &CallLocation,
    root: &Utf8Path,
    outcome: &SearchOutcome,
    excerpt: &Excerpt,
) -> String {
    let mut notes = location.gap_notes(&outcome.gaps, root);
    if let Some(warning) = &app.config.missing_file_warning {
        notes.push(warning.to_string());
    }
    // This note says what the results' paths are relative to, so it needs a result.
    if outcome.totals.has_match
        && let Some(note) = location.root_note(root)
    {
        notes.push(note);
    }
    notes.extend_from_slice(&outcome.warnings);

    notes.extend(outcome.errors.iter().take(MAX_ERRORS_SHOWN).cloned());
    if outcome.errors.len() > MAX_ERRORS_SHOWN {
        let omitted_count = outcome.errors.len() - MAX_ERRORS_SHOWN;
        notes.push(format!("{omitted_count} more files could not be read"));
    }

    if excerpt.is_truncated() {
        let totals = format_search_totals(outcome);
        let cursor = excerpt.next_cursor();
        notes.push(format!(
            "The results were cut here, of {totals}; for more, pass cursor \"{cursor}\", \
             narrow the search, or raise `limit`"
        ));
    }

    let results = if outcome.totals.has_match {
        excerpt.text()
    } else {
        String::from("No matches")
    };
    append_notes(results, &notes)
}

/// Formats totals such as `120 results in 7 files`. A count of zero is left out.
fn format_search_totals(outcome: &SearchOutcome) -> String {
    let mut counts = Vec::new();
    if outcome.totals.matched_lines > 0 {
        counts.push(formatting::pluralize(
            outcome.totals.matched_lines as usize,
            "result",
        ));
    }
    if outcome.totals.matched_files > 0 {
        counts.push(formatting::pluralize(
            outcome.totals.matched_files as usize,
            "file",
        ));
    }
    counts.join(" in ")
}

/// Returns one page of the paths that match a fuzzy pattern, followed by notes.
pub fn find(context: &ToolContext, arguments: FindArguments) -> Result<String> {
    let max_paths = arguments
        .limit
        .unwrap_or(DEFAULT_FIND_LIMIT)
        .clamp(1, MAX_LIMIT);
    let mut excerpt = Excerpt::from_cursor(arguments.cursor.as_deref(), max_paths as usize)?;

    let app = context.load_app()?;
    let location = CallLocation::new(&app, &context.access, arguments.project.as_deref())?;
    let root = location.root_for_search(&app);
    let area = location.area(&app, &context.access, &root)?;
    let revision = arguments.rev.as_deref();
    let report = ops::find::run(&app, &area, &arguments.pattern, revision)?;

    for path in &report.paths {
        let line = format!("{}\n", names::quote(path));
        let is_page_full = excerpt.write_all(line.as_bytes()).is_err();
        if is_page_full {
            break;
        }
    }
    excerpt.check_cursor()?;

    let mut notes = location.gap_notes(&report.gaps, &root);
    notes.extend(report.notes);
    if report.paths.is_empty() {
        return Ok(append_notes("No files".into(), &notes));
    }
    if let Some(note) = location.root_note(&root) {
        notes.push(note);
    }

    let results = excerpt.text();
    if excerpt.is_truncated() {
        let shown = results.lines().count();
        let total = report.paths.len();
        let cursor = excerpt.next_cursor();
        notes.push(format!(
            "these are {shown} of {total}; for more, pass cursor \"{cursor}\""
        ));
    }
    Ok(append_notes(results, &notes))
}

/// Returns, as JSON, the state of the indexes in the call's checkout. Outside a checkout, it covers
/// every project that the agent may read, and also lists the repositories in the call's folder.
pub fn status(context: &ToolContext, arguments: StatusArguments) -> Result<String> {
    let app = load_app_with_state(context)?;
    let location = CallLocation::new(&app, &context.access, arguments.project.as_deref())?;

    let report = ops::status::for_projects(&app, |project| {
        let is_covered = match location.checkout() {
            Some(checkout) => project.starts_with(&checkout.top),
            None => {
                location.dir() == context.access.start_dir || project.starts_with(location.dir())
            }
        };
        is_covered && context.access.allows(&app, project)
    })?;
    let mut reply = json!({"projects": report.projects});
    if location.checkout().is_none()
        && let Ok(area) = location.area(&app, &context.access, location.dir())
    {
        reply["repositories"] = json!(area.checkout_tops());
        reply["gaps"] = json!(location.gap_notes(&area.gaps(&app), location.dir()));
    }
    Ok(reply.to_string())
}

/// Updates the project's indexes, and returns a line for each. If a job fails, the same text is
/// returned as an error. If the call times out, the jobs continue in the background.
pub fn sync(context: &ToolContext, arguments: SyncArguments) -> Result<String> {
    let app = load_app_with_state(context)?;
    let location = CallLocation::new(&app, &context.access, arguments.project.as_deref())?;
    let area = location.area(&app, &context.access, location.dir())?;
    let provider = arguments.provider;

    let mut targets = Vec::new();
    for folder in area.folders() {
        targets.extend(ops::sync::select_targets(
            &app,
            folder,
            provider.as_deref(),
        )?);
    }
    if targets.is_empty() {
        bail!("no provider claims {}", area.checkout_tops()[0]);
    }
    for target in &targets {
        context.access.check(&app, &target.project)?;
    }

    // The sync covers every target, but `run_with_deadline` can watch the progress of only one.
    let watched_target = &targets[0];
    let result_if_finished = background::run_with_deadline(&app, watched_target, move |app, _| {
        run_agent_sync(app, &area, provider.as_deref())
    })?;
    let Some(sync_result) = result_if_finished else {
        return format_unfinished_sync(&app, &targets);
    };
    let report = sync_result?;

    let text = format_sync_report(&app, &targets, &report);
    let text = append_notes(text, &location.gap_notes(&report.gaps, location.dir()));
    if !report.is_success() {
        bail!(text);
    }
    Ok(text)
}

/// Like `ToolContext::load_app`, but first creates the state folder, and fails if that folder is
/// unusable. Unlike `search` and `find`, `status` and `sync` cannot work without it.
fn load_app_with_state(context: &ToolContext) -> Result<App> {
    context.loader.state.prepare()?;
    context.load_app()
}

fn run_agent_sync(
    app: &App,
    area: &ops::Area,
    provider: Option<&str>,
) -> Result<ops::sync::SyncReport> {
    let request = ops::sync::SyncRequest {
        provider,
        extent: Extent::Changes,
        // An agent cannot wait through the pauses between attempts.
        attempts: Attempts::One,
        // This tool is declared not to be destructive, so it must not count as a person's sync,
        // which may delete the indexes of deleted worktrees.
        is_from_user: false,
    };
    ops::sync::run(app, area, request)
}

/// Returns a line for each job that ran, for each of the `targets` that got no job, and for a
/// missing config file.
fn format_sync_report(app: &App, targets: &[Target], report: &ops::sync::SyncReport) -> String {
    let mut lines = Vec::new();
    let has_one_project = report
        .jobs
        .iter()
        .all(|job| job.target.project == targets[0].project);
    for job in &report.jobs {
        if has_one_project {
            lines.push(format_job_result(job));
        } else {
            lines.push(format!(
                "{}: {}",
                job.target.project,
                format_job_result(job)
            ));
        }
    }

    for target in targets {
        let has_job = report.jobs.iter().any(|job| job.target == *target);
        let entry = app.config.provider(&target.provider);
        // Only the user may add a project to a shared server.
        if !has_job && entry.is_some_and(|entry| entry.backend.is_shared()) {
            lines.push(format!(
                "{}: skipped: its server is shared, so the user must run `codeindex-sync sync` first",
                target.provider
            ));
        }
    }
    if let Some(warning) = &app.config.missing_file_warning {
        lines.push(format!("[{warning}]"));
    }
    lines.join("\n")
}

fn format_job_result(job: &ops::sync::JobResult) -> String {
    // This call makes no second attempt, so to the agent a job that awaits a retry has failed.
    let outcome = if job.outcome == AttemptOutcome::Retrying {
        AttemptOutcome::Failed
    } else {
        job.outcome
    };

    let provider = &job.target.provider;
    match &job.out_of_date_reason {
        Some(reason) => format!("{provider}: {}: {reason}", outcome.name()),
        None => format!("{provider}: {}", outcome.name()),
    }
}

/// Returns the reply of a `sync` that timed out, with the state of each running job.
fn format_unfinished_sync(app: &App, targets: &[Target]) -> Result<String> {
    let mut text =
        String::from("Not finished yet. The work goes on; call `sync` again to wait for it.");
    for target in targets {
        // A job holds the lock on its index while it runs.
        if app.index_dir(target).is_locked() {
            let job_state = background::describe_job(app, target)?;
            text += &format!("\n{}: its job is {job_state}", target.provider);
        }
    }
    Ok(text)
}
