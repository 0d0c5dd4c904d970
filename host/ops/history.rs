//! The `history` command: lists the commits that changed one definition, the newest first.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::app::{App, Audience};
use crate::checkout::names;
use crate::error::problem;
use crate::gap::{Gap, GapCause};
use crate::git::Repository;
use crate::git::commit_log::{self, CommitSummary};
use crate::git::releases::Releases;
use crate::git::revision::{find_commit, short_id};
use crate::history::{
    self, DefinitionVersion, EndCause, HistoryEntry, HistoryWalk, RepositoryFiles,
};
use crate::ops::call::{self, CallRequest};
use crate::ops::place::split_position;
use crate::ops::question::Question;
use crate::ops::tools;
use crate::ops::{Area, Folder};
use crate::sandbox::{ToolAnswer, ToolHit};
use crate::track::ignored::{self, OuterRules};
use crate::{formatting, paths};

pub struct HistoryRequest<'a> {
    pub area: &'a Area,
    /// A name, or a position whose path is relative to the area's root.
    pub name: &'a str,
    /// The commit to start from, as the user has typed it. `None` for the working tree.
    pub revision: Option<&'a str>,
    pub wants_patches: bool,
}

/// A commit that changed the definition.
pub struct DefinitionCommit {
    pub id: String,
    pub summary: CommitSummary,
    /// The first release that has the commit.
    pub release: Option<String>,
    /// `added`, `moved`, `renamed` or `changed`. A commit that moves or renames may also edit.
    pub change: &'static str,
    pub is_edited: bool,
    pub place: Place,
    /// `None` if the commit added the definition.
    pub old_place: Option<Place>,
    /// The hunks of a unified diff of the definition alone, if they were asked for.
    pub patch: Option<String>,
}

/// Where a commit has the definition.
pub struct Place {
    /// Absolute.
    pub path: Utf8PathBuf,
    pub name: String,
    /// Lines count from 1.
    pub line: usize,
    pub end_line: usize,
}

#[derive(Default)]
pub struct HistoryReport {
    pub commit_count: u64,
    pub notes: Vec<String>,
    pub gaps: Vec<Gap>,
}

/// Passes each commit to `on_commit` as soon as it is found, until that returns `Break`.
pub fn run(
    app: &App,
    request: &HistoryRequest,
    on_commit: &mut dyn FnMut(DefinitionCommit) -> ControlFlow<()>,
) -> Result<HistoryReport> {
    let entry = Question::Outline.provider_entry(app)?;
    let mut report = HistoryReport::default();
    let Some(hit) = find_subject(app, request, &mut report)? else {
        return Ok(report);
    };

    let absolute_path = request.area.root_for(app, entry)?.join(&hit.path);
    let folder = folder_of_file(request.area, &absolute_path);
    let project = folder.target_for(&app.config, entry)?.project;
    // A file in a submodule or a clone has its history there.
    let mut repository = Repository::find(&project).context("the repository is gone")?;
    if request.revision.is_none() {
        repository = Repository::find(&absolute_path).unwrap_or(repository);
    }
    let path = absolute_path.strip_prefix(&repository.top)?.as_str();
    let files = RepositoryFiles::new(repository);

    let provider = app.loader.load(entry)?;
    let parser = provider
        .new_parser()
        .context("the plugin uses no languages")?;
    let ignore = provider.ignored_files(&project)?;
    let may_read = |path: &str| {
        let top = &files.repository.top;
        let absolute_path = top.join(path);
        let path_in_project = absolute_path.strip_prefix(&project);
        if path_in_project.is_ok_and(|path| ignore.ignores_file(path.as_str())) {
            return Ok(false);
        }
        if let Audience::User = app.audience {
            return Ok(true);
        }
        let ignored_paths =
            ignored::find_ignored_paths(top, &[path], OuterRules::ApplyInNestedRepositories)?;
        Ok(ignored_paths.is_empty())
    };

    let mut walk = HistoryWalk::new(&files, &*parser, &may_read);
    start_walk(
        &mut walk,
        &files.repository,
        request,
        path,
        &hit,
        &mut report,
    )?;
    let mut releases = Releases::new(files.repository.top.as_std_path())?;
    while !walk.is_finished() && !app.events.is_cancelled() {
        let Some(entry) = walk.step()? else {
            continue;
        };
        let commit = describe(
            &files.repository,
            &entry,
            &mut releases,
            request.wants_patches,
        )?;
        report.commit_count += 1;
        if on_commit(commit).is_break() {
            break;
        }
    }

    for (commit, path, cause) in walk.ends {
        let commit = short_id(&commit).to_owned();
        let cause = match cause {
            EndCause::NotInClone => GapCause::HistoryEnds {
                commit,
                is_shallow: files.repository.is_shallow(),
            },
            EndCause::HiddenFile => GapCause::HistoryInIgnoredFile { commit },
        };
        report
            .gaps
            .push(Gap::new(&files.repository.top, vec![path], cause));
    }
    Ok(report)
}

/// Returns the innermost folder of `area` whose checkout has the file.
fn folder_of_file<'a>(area: &'a Area, file: &Utf8Path) -> &'a Folder {
    let folders = area.folders();
    let enclosing = folders
        .iter()
        .filter(|folder| file.starts_with(&folder.checkout.top));
    enclosing
        .max_by_key(|folder| &folder.checkout.top)
        .unwrap_or(&folders[0])
}

/// Returns the definition that the request names, as `def` gives it. Adds a note if there is a choice.
fn find_subject(
    app: &App,
    request: &HistoryRequest,
    report: &mut HistoryReport,
) -> Result<Option<ToolHit>> {
    let name = request.name;
    let mut answer = call_tool(
        app,
        request,
        "definition",
        serde_json::json!({"name": name}),
    );
    let mut names = BTreeSet::new();
    if let Ok(answer) = &answer {
        for hit in answer.hits.iter().filter(|hit| is_symbol(hit)) {
            names.insert(hit.fields["name"].to_string());
        }
    }
    // A line with no one name to follow stands for the definition around it.
    if names.len() != 1
        && let Some((path, numbers)) = split_position(name)
        && let Ok(line) = numbers.trim_matches(':').parse::<u32>()
    {
        let arguments = serde_json::json!({"path": path, "line": line});
        let mut outline = call_tool(app, request, "outline", arguments)?;
        let innermost = outline
            .hits
            .into_iter()
            .rfind(|hit| hit.fields["hasLine"] == true);
        outline.hits = Vec::from_iter(innermost);
        if !outline.hits.is_empty() {
            answer = Ok(outline);
        }
    }

    let answer = answer?;
    let mut hits = answer.hits;
    hits.retain(is_symbol);
    if hits.iter().any(|hit| hit.fields["declaration"] == false) {
        hits.retain(|hit| hit.fields["declaration"] == false);
    }
    if hits.is_empty() {
        report.gaps = answer.gaps;
        report.notes = answer.notes;
        report.notes.push(format!(
            "no definition of {name} was found; for one that is gone, name a commit that has it"
        ));
        return Ok(None);
    }

    // A repository that was not asked may have the definition that is meant.
    report.gaps = answer.gaps;
    report.gaps.retain(Gap::is_for_unusable_repository);
    let subject = hits.remove(0);
    // A class's constructors have its name, and are a part of it.
    hits.retain(|hit| {
        hit.path != subject.path || !(subject.line..=subject.end_line).contains(&hit.line)
    });
    let place = |hit: &ToolHit| format!("{}:{}", names::quote(&hit.path), hit.line);
    if !hits.is_empty() {
        let others: Vec<String> = hits.iter().map(place).collect();
        report.notes.push(format!(
            "this is the history of {}; give a position for another of that name: {}",
            place(&subject),
            formatting::abbreviate_list(&others)
        ));
    } else if split_position(name).is_some() {
        let subject_name = subject.fields["name"].as_str().unwrap_or_default();
        report.notes.push(format!(
            "this is the history of {subject_name}, at {}",
            place(&subject)
        ));
    }
    Ok(Some(subject))
}

/// Returns false for a local variable, and for a name that an import gives.
fn is_symbol(hit: &ToolHit) -> bool {
    hit.fields.contains_key("declaration")
        && hit.fields.get("kind").is_some_and(|kind| kind != "alias")
}

fn call_tool(
    app: &App,
    request: &HistoryRequest,
    tool_name: &str,
    mut arguments: Value,
) -> Result<ToolAnswer> {
    let entry = Question::Outline.provider_entry(app)?;
    arguments[call::REVISION_ARGUMENT] = request.revision.into();
    let call_request = CallRequest {
        provider: &entry.name,
        tool: &tools::find(app, entry, None, tool_name)?,
        arguments: serde_json::from_value(arguments)?,
        paths: &[],
    };
    call::run(app, request.area, call_request)
}

/// Starts the walk at the request's commit, or else at HEAD. `hit` is the definition in the file at `path`.
fn start_walk(
    walk: &mut HistoryWalk,
    repository: &Repository,
    request: &HistoryRequest,
    path: &str,
    hit: &ToolHit,
    report: &mut HistoryReport,
) -> Result<()> {
    let mut commit = None;
    if let Some(revision) = request.revision {
        // `repository` may be the main checkout, whose HEAD is not that of the user's worktree.
        let folder = folder_of_file(request.area, &repository.top.join(path));
        commit = Some(find_commit(&folder.checkout, revision)?.id);
    }
    let name = hit.fields["name"].as_str().unwrap_or_default();
    let Some(version) = walk.find_definition(commit.as_deref(), path, hit.line, name)? else {
        let remedy = match commit {
            Some(_) => "if the file is in a submodule, ask in there",
            None => "if the file was being edited, ask again",
        };
        return Err(problem(
            format!("cannot find {name} in {}", names::quote(path)),
            remedy,
        ));
    };
    if let Some(commit) = commit {
        return walk.start_at(&commit, version);
    }

    if let Some(head) = repository.head()?
        && let Some(committed) = walk.find_committed(&head, &version)?
    {
        if !history::has_same_text(&committed, &version) || committed.file.path != path {
            report
                .notes
                .push(format!("{name} also has changes that are not committed"));
        }
        return walk.start_at(&head, committed);
    }
    if walk.ends.is_empty() {
        report.notes.push(format!("{name} is not committed yet"));
    }
    Ok(())
}

fn describe(
    repository: &Repository,
    entry: &HistoryEntry,
    releases: &mut Releases,
    wants_patch: bool,
) -> Result<DefinitionCommit> {
    let new = &entry.new;
    let change = match &entry.old {
        None => "added",
        Some(old) if old.file.path != new.file.path => "moved",
        Some(old) if old.definition.name != new.definition.name => "renamed",
        Some(_) => "changed",
    };
    let mut patch = None;
    if wants_patch {
        patch = Some(entry.patch());
    }
    Ok(DefinitionCommit {
        id: entry.commit.id.clone(),
        summary: commit_log::summary(repository.top.as_std_path(), &entry.commit.id)?,
        release: releases.first_with(&entry.commit)?,
        change,
        is_edited: entry.is_edited(),
        place: Place::of(&repository.top, new),
        old_place: entry
            .old
            .as_ref()
            .map(|old| Place::of(&repository.top, old)),
        patch,
    })
}

impl Place {
    fn of(top: &Utf8Path, version: &DefinitionVersion) -> Self {
        let lines = version.lines();
        Self {
            path: top.join(&version.file.path),
            name: version.definition.name.clone(),
            line: lines.start + 1,
            end_line: lines.end,
        }
    }
}

impl DefinitionCommit {
    /// Returns a line on the commit, and then its patch if it has one. Paths are relative to `base_dir`.
    /// The text is not yet safe for a terminal.
    pub fn to_text(&self, base_dir: &Utf8Path) -> String {
        let show_path = |place: &Place| {
            names::quote(paths::relative_to(&place.path, base_dir).as_str()).into_owned()
        };
        let mut remarks = Vec::new();
        remarks.push(match &self.release {
            Some(release) => format!("in {release}"),
            None => "in no release".into(),
        });
        match &self.old_place {
            None => remarks.push(format!("added in {}", show_path(&self.place))),
            Some(old) => {
                if old.path != self.place.path {
                    let verb = if self.is_edited {
                        "changed, and moved"
                    } else {
                        "moved"
                    };
                    remarks.push(format!("{verb} from {}", show_path(old)));
                }
                if old.name != self.place.name {
                    remarks.push(format!("renamed from {}", old.name));
                }
            }
        }

        let CommitSummary {
            date,
            author,
            subject,
        } = &self.summary;
        let day = date.split('T').next().unwrap_or(date);
        let mut text = format!(
            "{} {day} {author}: {subject}  [{}]\n",
            short_id(&self.id),
            remarks.join("; ")
        );
        if let Some(patch) = &self.patch
            && !patch.is_empty()
        {
            let old_path = self
                .old_place
                .as_ref()
                .map_or("/dev/null".into(), show_path);
            text += &format!("--- {old_path}\n+++ {}\n{patch}", show_path(&self.place));
        }
        text
    }
}
