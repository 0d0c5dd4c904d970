//! The `history` tool: one page of the commits that changed a definition.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;

use super::arguments::HistoryArguments;
use super::context::ToolContext;
use super::excerpt::{Excerpt, append_notes};
use super::location::CallLocation;
use super::provider_tools;
use crate::log;
use crate::ops::history::{self, HistoryRequest};
use crate::ops::question::Question;
use crate::worker::refresh::StillIndexing;

/// The default `limit`, in commits.
const DEFAULT_LIMIT: u32 = 20;

pub fn history(context: &ToolContext, arguments: HistoryArguments) -> Result<String> {
    let app = context.load_app()?;
    let location = CallLocation::new(&app, &context.access, arguments.project.as_deref())?;
    let entry = Question::Outline.provider_entry(&app)?;
    let root = location.root_for_provider(&app, entry);
    let (area, name) =
        provider_tools::locate_name(&app, &context.access, entry, &location, &arguments.name)?;
    let request = HistoryRequest {
        area: &area,
        name: &name,
        revision: arguments.rev.as_deref(),
        wants_patches: arguments.patch,
    };

    let any_number_of_lines = usize::MAX;
    let mut excerpt = Excerpt::from_cursor(arguments.cursor.as_deref(), any_number_of_lines)?;
    let mut commits_left = arguments.limit.unwrap_or(DEFAULT_LIMIT).max(1);
    let mut has_more = false;
    let result = history::run(&app, &request, &mut |commit| {
        let text = log::printable_lines(&commit.to_text(&root)) + "\n";
        has_more = commits_left == 0 || excerpt.write_all(text.as_bytes()).is_err();
        if has_more {
            return ControlFlow::Break(());
        }
        // `excerpt` drops the commits of earlier pages, and those must not use up the limit.
        if !excerpt.is_empty() {
            commits_left -= 1;
        }
        ControlFlow::Continue(())
    });
    let report = match result {
        Ok(report) => report,
        Err(failure) if failure.is::<StillIndexing>() => {
            return Ok(provider_tools::still_indexing_text(&failure));
        }
        Err(failure) => return Err(failure),
    };
    excerpt.check_cursor()?;

    let mut notes = location.gap_notes(&report.gaps, &root);
    notes.extend(report.notes);
    if report.commit_count == 0 {
        return Ok(append_notes("No commits".into(), &notes));
    }
    notes.extend(location.root_note(&root));
    if has_more {
        notes.push(format!(
            "for more, pass cursor \"{}\"",
            excerpt.next_cursor()
        ));
    }
    Ok(append_notes(excerpt.text(), &notes))
}
