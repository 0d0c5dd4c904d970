//! `def`, `refs`, `outline` and `ask`: calls of a built-in tool, followed through all their pages.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::call::{self, Caller, MAX_RETRIES};
use super::{Folder, tools};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::gap::Gap;
use crate::sandbox::{Arguments, Tool, ToolHit};
use crate::worker::refresh::RefreshPolicy;
use crate::{built_in, paths};

/// The most hits that the tools give at once.
const PAGE: u64 = 20_000;

pub enum Question<'a> {
    Definition { name: &'a str, with_body: bool },
    References { name: &'a str },
    Outline,
    InPlainWords(&'a str),
}

impl Question<'_> {
    pub(super) fn provider<'a>(&self, app: &'a App) -> Result<&'a ProviderEntry> {
        let plugin = if let Self::InPlainWords(_) = self {
            &built_in::RANKED
        } else {
            &built_in::SYMBOLS
        };
        app.config
            .first_provider_of_plugin(plugin.id)
            .with_context(|| format!("no provider runs the plugin {}", plugin.name))
    }
}

pub struct Request<'a> {
    pub question: Question<'a>,
    /// The files or folders that are asked about. Empty for the whole project around the current folder.
    /// Only a question in plain words may have several.
    pub paths: &'a [Utf8PathBuf],
    pub max_hits: Option<u64>,
}

#[derive(Default)]
pub struct Report {
    pub given: u64,
    pub total: u64,
    pub notes: Vec<String>,
    pub gaps: Vec<Gap>,
}

/// Keeps the hits of a question. It must show none before `run` returns, since they may be taken back.
pub trait Collector {
    /// The paths of the `hits` are relative to the `project`.
    fn add(&mut self, project: &Utf8Path, hits: Vec<ToolHit>) -> Result<()>;

    /// Forgets the hits so far.
    fn clear(&mut self);
}

/// All the hits are of one state of the project. If that changes between pages, the question starts over.
pub fn run(app: &App, request: Request, collector: &mut impl Collector) -> Result<Report> {
    let entry = request.question.provider(app)?;
    let paths: Vec<_> = request
        .paths
        .iter()
        .map(|path| paths::resolve_existing("".as_ref(), path))
        .collect::<Result<_>>()?;
    let folder = folder_of(paths.first().map_or(".".as_ref(), Utf8PathBuf::as_path))?;
    let target = call::target(app, entry, &folder)?;
    let project = &target.project;
    // A linked worktree may be answered for by the main checkout.
    let top = &folder.checkout.top;
    let in_project = |path: &Utf8PathBuf| {
        let within = path.strip_prefix(if project.starts_with(top) {
            project
        } else {
            top
        });
        let outside = |_| {
            problem(
                format!("{path} is not in {project}"),
                "ask about one project at a time",
            )
        };
        Ok(names::to_text(within.map_err(outside)?.as_str().as_bytes()))
    };
    let paths: Vec<_> = paths.iter().map(in_project).collect::<Result<_>>()?;
    let path = paths.first().map_or("", String::as_str);
    let (tool, arguments) = match request.question {
        Question::Definition { name, with_body } => (
            "definition",
            json!({"name": name, "body": with_body, "path": path}),
        ),
        Question::References { name } => ("references", json!({"name": name, "path": path})),
        Question::Outline => ("outline", json!({"path": path})),
        Question::InPlainWords(question) => ("ask", json!({"question": question, "path": paths})),
    };
    let pages = Pages {
        project,
        tool: tools::find(app, entry, &folder, tool)?,
        arguments: serde_json::from_value(arguments)?,
        max_hits: request.max_hits.unwrap_or(u64::MAX),
    };

    let mut caller = Caller::open(app, entry, &folder, &paths, RefreshPolicy::IfBehind)?;
    let mut lock = None;
    let mut retries_left = MAX_RETRIES;
    loop {
        let mut report = Report::default();
        let end = pages.collect(&mut caller, &mut report, collector);
        let is_disturbed = match &end {
            Ok(()) => report.gaps.iter().any(Gap::is_from_concurrent_change),
            // The tool refuses its cursor once a job has changed the index.
            Err(_) => report.given > 0,
        };
        if !is_disturbed || retries_left == 0 {
            return end.map(|()| report);
        }
        retries_left -= 1;
        collector.clear();
        // The lock keeps jobs away from now on, and the tool reads the changed files itself. Where the
        // state folder is read-only there is no lock to be had.
        if lock.is_none() {
            lock = app.lock_index_dir(&target).ok();
        }
        caller = Caller::open(app, entry, &folder, &paths, RefreshPolicy::Never)?;
    }
}

struct Pages<'a> {
    project: &'a Utf8Path,
    tool: Tool,
    arguments: Arguments,
    max_hits: u64,
}

impl Pages<'_> {
    fn collect(
        &self,
        caller: &mut Caller,
        report: &mut Report,
        collector: &mut impl Collector,
    ) -> Result<()> {
        let mut arguments = self.arguments.clone();
        while report.given < self.max_hits {
            arguments.insert(
                "limit".into(),
                PAGE.min(self.max_hits - report.given).into(),
            );
            let answer = caller.call(&self.tool, &arguments)?;
            report.given += answer.hits.len() as u64;
            report.total = answer.total.unwrap_or(report.given);
            add_new(&mut report.notes, answer.notes);
            add_new(&mut report.gaps, answer.gaps);
            collector.add(self.project, answer.hits)?;
            let Some(cursor) = answer.cursor else { break };
            arguments.insert("cursor".into(), cursor.into());
        }
        Ok(())
    }
}

/// Each page repeats the notes and the gaps of the whole answer.
fn add_new<T: PartialEq>(known: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

fn folder_of(path: &Utf8Path) -> Result<Folder> {
    Folder::at(path.parent().filter(|_| !path.is_dir()).unwrap_or(path))
}
