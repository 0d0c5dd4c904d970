//! `def`, `refs` and `outline`: calls of the built-in `symbols`, followed through all their pages.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::Folder;
use super::call::Caller;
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
}

pub struct Request<'a> {
    pub question: Question<'a>,
    /// The file or folder that is asked about. None for the whole project around the current folder.
    pub path: Option<&'a Utf8Path>,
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
    let path = request.path.map(existing).transpose()?;
    let folder = path.as_deref().map_or(".".into(), |path| path.parent().filter(|_| !path.is_dir()).unwrap_or(path));
    let folder = Folder::at(folder)?;
    let mut caller = Caller::new(app, provider(app)?, &folder)?;
    let (tool, mut arguments) = match request.question {
        Question::Definition { name, with_body } => ("definition", json!({"name": name, "body": with_body})),
        Question::References { name } => ("references", json!({"name": name})),
        Question::Outline => ("outline", json!({})),
    };
    let within =
        path.as_deref().map(|path| path.strip_prefix(caller.project()).or(path.strip_prefix(&folder.checkout.top)));
    arguments["path"] = names::to_text(within.transpose()?.map_or("", Utf8Path::as_str).as_bytes()).into();
    let mut arguments: Arguments = serde_json::from_value(arguments)?;

    let (mut report, max_hits) =
        (Report { project: caller.project().into(), ..Report::default() }, request.max_hits.unwrap_or(u64::MAX));
    while report.given < max_hits {
        arguments.insert("limit".into(), PAGE.min(max_hits - report.given).into());
        let answer = caller.call(tool, &arguments)?;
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

pub(super) fn provider(app: &App) -> Result<&ProviderEntry> {
    app.config.provider_of(&built_in::SYMBOLS).context("no provider runs the plugin symbols")
}

fn existing(path: &Utf8Path) -> Result<Utf8PathBuf> {
    paths::utf8(
        path.canonicalize()
            .map_err(|error| problem(format!("{path}: {error}"), "name a file or folder that exists"))?,
    )
}
