//! Narrows a provider's ranked hits to the paths that were asked for. The provider ranks the whole
//! project, so it is asked for more until enough of them are left.

use std::collections::HashSet;

use camino::Utf8Path;

use super::Scope;
use super::ignored::{self, Reach};
use crate::model::{Hit, Target};
use crate::track::Snapshot;
use crate::{formatting, paths};

const MOST_ASKED_FOR: u32 = 1000;

pub struct Narrowed {
    pub hits: Vec<Hit>,
    /// Why hits in the requested paths may be missing.
    pub warnings: Vec<String>,
}

/// Keeps up to `limit` of the `hits` that lie in the scopes. `ask` repeats the query with a higher
/// limit, and gives None if the provider fails. If `shown` is given, hits in files that git does
/// not show are withheld.
pub fn narrow(
    mut hits: Vec<Hit>,
    scopes: &[&Scope],
    shown: Option<&Snapshot>,
    limit: u32,
    ask: impl Fn(u32) -> Option<Vec<Hit>>,
) -> Narrowed {
    let Target { project, provider } = &scopes[0].target;
    let mut asked = limit;
    loop {
        let hidden = shown
            .map(|shown| hidden_files(&hits, project, shown))
            .unwrap_or_default();
        let is_withheld = |hit: &Hit| {
            hit.path
                .as_ref()
                .is_some_and(|path| hidden.contains(&in_project(path, project)))
        };
        let (withheld, allowed): (Vec<_>, Vec<_>) = hits.iter().partition(|hit| is_withheld(hit));
        let withheld = withheld
            .into_iter()
            .filter_map(|hit| in_scope(hit, scopes))
            .count();
        let mut kept: Vec<_> = allowed
            .into_iter()
            .filter_map(|hit| in_scope(hit, scopes))
            .collect();
        let (got, is_enough) = (
            hits.len(),
            kept.len() >= limit as usize || kept.len() + withheld == hits.len(),
        );
        let may_have_more = got >= asked as usize;
        if !is_enough && may_have_more && asked < MOST_ASKED_FOR {
            asked = asked.saturating_mul(10).clamp(100, MOST_ASKED_FOR);
            if let Some(more) = ask(asked).filter(|more| more.len() > got) {
                hits = more;
                continue;
            }
        }
        let mut warnings = Vec::new();
        // A backend may cap its hits below our limit, so an empty result always gets the warning.
        if !is_enough && (may_have_more || kept.is_empty()) {
            warnings.push(format!(
                "{provider} ranks the whole project, and only {} of its best {got} hits are in the paths asked for",
                kept.len() + withheld
            ));
        }
        if withheld > 0 {
            let count = formatting::pluralize(withheld, "hit");
            warnings.push(format!(
                "{count} left out: this server gives nothing from a file that git does not show"
            ));
        }
        kept.truncate(limit as usize);
        return Narrowed {
            hits: kept,
            warnings,
        };
    }
}

/// The files among the hits that git does not show, or would ignore if they still existed: an index
/// can hold the text of a file that has since been deleted.
fn hidden_files(hits: &[Hit], project: &Utf8Path, shown: &Snapshot) -> HashSet<String> {
    let paths = hits
        .iter()
        .filter_map(|hit| Some(in_project(hit.path.as_ref()?, project)));
    let (mut hidden, missing): (HashSet<_>, HashSet<_>) = paths
        .filter(|path| !shown.contains(path).unwrap_or(false))
        .partition(|path| project.join(path).is_file());
    let missing = Vec::from_iter(
        missing
            .iter()
            .map(String::as_str)
            .filter(|path| Utf8Path::new(path).is_relative()),
    );
    // Git refuses to judge a path that leads through a symlink, and then none counts as safe.
    let ignored =
        ignored::by_git(project, &missing, Reach::AllBelow).map_or(missing, Vec::from_iter);
    hidden.extend(ignored.into_iter().map(String::from));
    hidden
}

/// The hit with its path as the user sees it, or None if it is out of scope. A hit without a path is
/// in every scope.
fn in_scope(hit: &Hit, scopes: &[&Scope]) -> Option<Hit> {
    let Some(path) = &hit.path else {
        return Some(hit.clone());
    };
    let path = in_project(path, &scopes[0].target.project);
    let shown = scopes.iter().find_map(|scope| scope.show(&path))?;
    Some(Hit {
        path: Some(shown.to_string_lossy().into()),
        ..hit.clone()
    })
}

/// A hit's path, made relative to the project. Backends write `./a`, `b/../a`, absolute paths and
/// `file:` URLs.
fn in_project(path: &str, project: &Utf8Path) -> String {
    let from_url = url::Url::parse(path)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok());
    let path = paths::normalize(
        &project.join(
            from_url
                .as_deref()
                .and_then(Utf8Path::from_path)
                .unwrap_or(path.into()),
        ),
    );
    path.strip_prefix(project).unwrap_or(&path).as_str().into()
}
