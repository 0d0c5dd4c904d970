//! `def`, `refs`, `outline` and `ask`: calls of a built-in tool, followed through all their pages.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::call::{self, Caller};
use super::{Folder, tools};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::sandbox::{Arguments, ToolHit};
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
        let plugin = if let Self::InPlainWords(_) = self { &built_in::RANKED } else { &built_in::SYMBOLS };
        app.config.provider_of(plugin).with_context(|| format!("no provider runs the plugin {}", plugin.name))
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
    pub project: Utf8PathBuf,
    pub given: u64,
    pub total: u64,
    pub notes: Vec<String>,
}

/// `on_page` gets the project and some hits, whose paths are relative to it.
pub fn run(
    app: &App,
    request: Request,
    mut on_page: impl FnMut(&Utf8Path, Vec<ToolHit>) -> ControlFlow<()>,
) -> Result<Report> {
    let entry = request.question.provider(app)?;
    let paths: Vec<_> = request.paths.iter().map(|path| paths::existing("".as_ref(), path)).collect::<Result<_>>()?;
    let folder = folder_of(paths.first().map_or(".".as_ref(), Utf8PathBuf::as_path))?;
    let project = call::target(app, entry, &folder)?.project;
    // A linked worktree may be answered for by the main checkout.
    let top = &folder.checkout.top;
    let in_project = |path: &Utf8PathBuf| {
        let within = path.strip_prefix(if project.starts_with(top) { &project } else { top });
        let outside = |_| problem(format!("{path} is not in {project}"), "ask about one project at a time");
        Ok(names::to_text(within.map_err(outside)?.as_str().as_bytes()))
    };
    let paths: Vec<_> = paths.iter().map(in_project).collect::<Result<_>>()?;
    let path = paths.first().map_or("", String::as_str);
    let (tool, arguments) = match request.question {
        Question::Definition { name, with_body } => {
            ("definition", json!({"name": name, "body": with_body, "path": path}))
        }
        Question::References { name } => ("references", json!({"name": name, "path": path})),
        Question::Outline => ("outline", json!({"path": path})),
        Question::InPlainWords(question) => ("ask", json!({"question": question, "path": paths})),
    };
    let mut arguments: Arguments = serde_json::from_value(arguments)?;
    let (tool, mut caller) = (tools::find(app, entry, &folder, tool)?, Caller::new(app, entry, &folder)?);

    let (mut report, max_hits) = (Report { project, ..Report::default() }, request.max_hits.unwrap_or(u64::MAX));
    while report.given < max_hits {
        arguments.insert("limit".into(), PAGE.min(max_hits - report.given).into());
        let answer = caller.call(&tool, &arguments)?;
        report.given += answer.hits.len() as u64;
        report.total = answer.total.unwrap_or(report.given);
        let news = Vec::from_iter(answer.notes.into_iter().filter(|note| !report.notes.contains(note)));
        report.notes.extend(news);
        match (on_page(&report.project, answer.hits), answer.cursor) {
            (ControlFlow::Continue(()), Some(cursor)) => arguments.insert("cursor".into(), cursor.into()),
            _ => break,
        };
    }
    Ok(report)
}

fn folder_of(path: &Utf8Path) -> Result<Folder> {
    Folder::at(path.parent().filter(|_| !path.is_dir()).unwrap_or(path))
}
