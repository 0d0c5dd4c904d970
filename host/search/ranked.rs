//! Filters a provider's ranked hits down to the paths that the user asked for, and formats them.
//!
//! The provider ranks the whole project, so the query is repeated with a higher limit until enough
//! hits pass the filter.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::Scope;
use super::spec::{OutputFormat, OutputMode};
use crate::checkout::names;
use crate::model::Hit;
use crate::track::Snapshot;
use crate::track::ignored::{self, OuterRules};
use crate::{formatting, log, paths};

/// Each repeat of a query multiplies its limit by this factor, within the two bounds below.
const RETRY_LIMIT_FACTOR: u32 = 10;
const MIN_RETRY_LIMIT: u32 = 100;
const MAX_RETRY_LIMIT: u32 = 1000;

/// The result of `filter_hits`.
pub struct FilteredHits {
    pub hits: Vec<Hit>,
    /// Why hits in the requested paths may be missing.
    pub warnings: Vec<String>,
}

/// Returns up to `limit` hits that are in the `scopes`, the files and folders that the user asked
/// for. There must be at least one scope, and all must belong to one project.
///
/// `first_hits` are the provider's answer to a query for `limit` hits. If too few of them are in
/// the scopes, `search_again` repeats the query with a higher limit. It returns `None` if the
/// provider fails.
///
/// `allowed_files` keeps ignored files, which may hold secrets, from an agent: hits in other files
/// are *withheld*, as `find_files_to_withhold` decides. With `None`, no hit is withheld.
pub fn filter_hits(
    first_hits: &[Hit],
    scopes: &[&Scope],
    allowed_files: Option<&Snapshot>,
    limit: u32,
    search_again: impl Fn(u32) -> Option<Vec<Hit>>,
) -> FilteredHits {
    let mut query_limit = limit;
    let mut in_scope = HitsInScope::new(first_hits, scopes, allowed_files);
    let mut provider_may_have_more = first_hits.len() >= query_limit as usize;

    while in_scope.scopes_leave_too_few(limit)
        && provider_may_have_more
        && query_limit < MAX_RETRY_LIMIT
    {
        query_limit = query_limit
            .saturating_mul(RETRY_LIMIT_FACTOR)
            .clamp(MIN_RETRY_LIMIT, MAX_RETRY_LIMIT);
        let Some(hits) = search_again(query_limit) else {
            break;
        };
        if hits.len() <= in_scope.unfiltered_count {
            // The higher limit brought no more hits, so keep the earlier answer.
            break;
        }
        in_scope = HitsInScope::new(&hits, scopes, allowed_files);
        provider_may_have_more = hits.len() >= query_limit as usize;
    }

    let mut warnings = Vec::new();
    // A backend may cap its hits below our limit, so an empty result gets the warning even if the
    // provider seems to have no more hits.
    let may_miss_hits = provider_may_have_more || in_scope.allowed.is_empty();
    if in_scope.scopes_leave_too_few(limit) && may_miss_hits {
        warnings.push(format!(
            "{} ranks the whole project, and only {} of its best {} hits are in the paths asked for",
            scopes[0].target.provider,
            in_scope.count_with_withheld(),
            in_scope.unfiltered_count
        ));
    }
    if in_scope.withheld_count > 0 {
        warnings.push(format!(
            "{} left out: this server gives nothing from a file that git does not show",
            formatting::pluralize(in_scope.withheld_count, "hit")
        ));
    }

    in_scope.allowed.truncate(limit as usize);
    FilteredHits {
        hits: in_scope.allowed,
        warnings,
    }
}

/// The hits from one query that are in the scopes of the search.
struct HitsInScope {
    /// The hits that may be returned, with their paths converted for display.
    allowed: Vec<Hit>,
    /// The number of hits that must not be returned. See `find_files_to_withhold`.
    withheld_count: usize,
    /// The number of hits that the query returned, including those outside the scopes.
    unfiltered_count: usize,
}

impl HitsInScope {
    fn new(hits: &[Hit], scopes: &[&Scope], allowed_files: Option<&Snapshot>) -> Self {
        let project = &scopes[0].target.project;
        let withheld_files = match allowed_files {
            Some(allowed_files) => find_files_to_withhold(hits, project, allowed_files),
            None => HashSet::new(),
        };

        let mut allowed = Vec::new();
        let mut withheld_count = 0;
        for hit in hits {
            let Some(hit_path) = &hit.path else {
                // A hit without a path is in every scope.
                allowed.push(hit.clone());
                continue;
            };
            let path = to_path_in_project(hit_path, project);
            let display_path = scopes
                .iter()
                .find_map(|scope| scope.display_path_if_included(&path));
            let Some(display_path) = display_path else {
                continue;
            };

            if withheld_files.contains(&path) {
                withheld_count += 1;
            } else {
                allowed.push(Hit {
                    path: Some(display_path.to_string_lossy().into_owned()),
                    ..hit.clone()
                });
            }
        }
        Self {
            allowed,
            withheld_count,
            unfiltered_count: hits.len(),
        }
    }

    /// Returns whether the scopes exclude some hits, and fewer than `limit` hits are allowed.
    fn scopes_leave_too_few(&self, limit: u32) -> bool {
        let scopes_exclude_hits = self.count_with_withheld() < self.unfiltered_count;
        scopes_exclude_hits && self.allowed.len() < limit as usize
    }

    /// Returns the number of hits in the scopes, including the withheld hits.
    fn count_with_withheld(&self) -> usize {
        self.allowed.len() + self.withheld_count
    }
}

/// Returns the files of the `hits` that exist but are not in `allowed_files`, and the missing files
/// that git would ignore if they existed. Missing files matter because an index can still hold the
/// text of a deleted file.
fn find_files_to_withhold(
    hits: &[Hit],
    project: &Utf8Path,
    allowed_files: &Snapshot,
) -> HashSet<String> {
    let mut withheld_files = HashSet::new();
    let mut missing_files = HashSet::new();
    for hit in hits {
        let Some(hit_path) = &hit.path else {
            continue;
        };
        let path = to_path_in_project(hit_path, project);
        // If `allowed_files` cannot be read, the safe choice is to allow nothing.
        let is_allowed = matches!(allowed_files.contains(&path), Ok(true));
        if is_allowed {
            continue;
        }
        if project.join(&path).is_file() {
            withheld_files.insert(path);
        } else if Utf8Path::new(&path).is_relative() {
            // Git can be asked only about a path in the project, and such a path is relative.
            missing_files.insert(path);
        }
    }

    let missing_paths: Vec<&str> = missing_files.iter().map(String::as_str).collect();
    let outer_rules = OuterRules::ApplyInNestedRepositories;
    match ignored::find_ignored_paths(project, &missing_paths, outer_rules) {
        Ok(ignored_paths) => withheld_files.extend(ignored_paths.into_iter().map(String::from)),
        // Git fails if a path leads through a symlink. Any of the missing files may then be
        // ignored, so all are withheld.
        Err(_) => withheld_files.extend(missing_paths.into_iter().map(String::from)),
    }
    withheld_files
}

/// Returns a hit's path relative to the project, or as an absolute path if it is outside the
/// project. Backends write paths as `./a`, `b/../a`, absolute paths and `file:` URLs.
fn to_path_in_project(hit_path: &str, project: &Utf8Path) -> String {
    let url_path = parse_file_url(hit_path);
    let path = url_path.as_deref().unwrap_or(Utf8Path::new(hit_path));

    let absolute_path = paths::normalize(&project.join(path));
    match absolute_path.strip_prefix(project) {
        Ok(relative_path) => relative_path.as_str().to_owned(),
        Err(_) => absolute_path.as_str().to_owned(),
    }
}

/// Returns the path in a `file:` URL, or `None` if `text` is not such a URL with a UTF-8 path.
fn parse_file_url(text: &str) -> Option<Utf8PathBuf> {
    let url = url::Url::parse(text).ok()?;
    if url.scheme() != "file" {
        return None;
    }
    let path = url.to_file_path().ok()?;
    Utf8PathBuf::from_path_buf(path).ok()
}

/// Returns the number of distinct files that the hits are in.
pub fn count_files(hits: &[Hit]) -> u64 {
    let paths: HashSet<&String> = hits.iter().filter_map(|hit| hit.path.as_ref()).collect();
    paths.len() as u64
}

/// Returns the text that `search` prints for a provider's hits.
pub fn format_hits(provider: &str, hits: &[Hit], format: &OutputFormat) -> String {
    let mut text = String::new();
    if format.quiet {
        return text;
    }
    let is_count = matches!(format.mode, OutputMode::Count | OutputMode::CountMatches);
    let has_one_line_per_file = is_count || format.mode == OutputMode::FilesWithMatches;
    let mut printed_paths = HashSet::new();
    for hit in hits {
        if format.mode == OutputMode::Json {
            text += &format_as_json(provider, hit);
        } else if has_one_line_per_file && let Some(path) = &hit.path {
            let is_new = printed_paths.insert(path);
            if !is_new {
                continue;
            }
            text += &names::quote(path);
            if is_count {
                let count = hits.iter().filter(|other| other.path == hit.path).count();
                text += &format!(":{count}");
            }
        } else {
            text += &format_as_lines(hit);
        }
        text.push('\n');
    }
    text
}

fn format_as_json(provider: &str, hit: &Hit) -> String {
    let mut data = json!({
        "provider": provider,
        "path": hit.path,
        "line": hit.line,
        "score": hit.score,
        "text": hit.text,
    });
    if let Some(end_line) = hit.end_line {
        data["endLine"] = json!(end_line);
    }
    json!({"type": "hit", "data": data}).to_string()
}

/// Returns `path:line:text`, without the parts that the hit lacks.
fn format_as_lines(hit: &Hit) -> String {
    let mut parts = Vec::new();
    if let Some(path) = &hit.path {
        parts.push(names::quote(path).into_owned());
    }
    if let Some(line) = hit.line {
        parts.push(line.to_string());
    }
    // The text comes from a backend, so it must not send control codes to the terminal.
    let lines: Vec<String> = hit.text.lines().map(log::printable).collect();
    parts.push(lines.join("\n"));
    parts.join(":")
}
