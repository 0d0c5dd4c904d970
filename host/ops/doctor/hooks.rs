//! Whether git wakes us where it should.

use anyhow::Result;
use camino::Utf8Path;
use rayon::prelude::*;

use super::{Finding, Severity};
use crate::app::App;
use crate::git::{GitConfig, Repository};
use crate::hooks::coverage::{self, Coverage};
use crate::hooks::per_ref;
use crate::ops::Folder;
use crate::worker::follow_record::FollowRecord;
use crate::worker::{discovery, follow};

pub fn check(App { state, config, .. }: &App, here: Option<&Folder>) -> Result<Vec<Finding>> {
    let known = FollowRecord::load_all(state)?;
    let is_in_use = !known.is_empty() || config.root().is_some();
    if let Some(Folder {
        checkout: repository,
        ..
    }) = here
    {
        let mut findings = vec![judge(
            GitConfig::Local(&repository.top),
            repository.top.as_str(),
            is_in_use,
        )];
        if !follow::is_followed(state, config, repository)? {
            findings.push(Finding::with_remedy(
                Severity::Warning,
                "This checkout is not followed, so hooks do nothing here",
                "run: codeindex-sync sync",
            ));
        }
        findings.extend(shadowed(repository));
        return Ok(findings);
    }
    let tops: Vec<&Utf8Path> = known
        .iter()
        .map(|known| known.top.as_path())
        .filter(|top| top.join(".git").exists())
        .collect();
    let mut faults: Vec<_> = tops
        .par_iter()
        .map(|top| judge(GitConfig::Local(top), top.as_str(), true))
        .collect();
    faults.retain(|finding| finding.severity == Severity::Fault);
    // If every known checkout is covered, as by `install-repo`, no global hooks are needed.
    let is_needed = is_in_use && (tops.is_empty() || !faults.is_empty());
    let global = judge(GitConfig::Global, "Globally", is_needed);
    let mut findings = if global.severity == Severity::Fault {
        vec![global]
    } else {
        [global].into_iter().chain(faults).collect()
    };
    findings.extend(
        discovery::known_checkouts(state, config)?
            .iter()
            .flat_map(shadowed),
    );
    Ok(findings)
}

/// Other people's hooks that ours keep from running. If git cannot be asked, `judge` has said so.
fn shadowed(repository: &Repository) -> impl Iterator<Item = Finding> + use<> {
    let hooks = per_ref::find_shadowed_hooks(repository).unwrap_or_default();
    hooks
        .into_iter()
        .map(|hook| Finding::with_remedy(Severity::Fault, hook.cause, hook.remedy))
}

/// `is_needed` says whether missing hooks are a fault here, or only worth a note.
fn judge(settings: GitConfig, place: &str, is_needed: bool) -> Finding {
    let severity = if is_needed {
        Severity::Fault
    } else {
        Severity::Note
    };
    let install = "run: codeindex-sync install, or install-repo in one repository";
    match coverage::check(settings) {
        Ok(Coverage::Covered(means)) => Finding::fine(format!("{place}: covered by {means}")),
        Ok(Coverage::Outdated {
            shortcoming: lack,
            remedy,
        }) => Finding::with_remedy(
            Severity::Warning,
            format!("{place}: covered by {lack}"),
            remedy,
        ),
        Ok(Coverage::NotInstalled) => Finding::with_remedy(
            severity,
            format!("{place}: our hooks are not installed"),
            install,
        ),
        Ok(Coverage::Broken { cause, remedy }) => {
            Finding::with_remedy(Severity::Fault, format!("{place}: {cause}"), remedy)
        }
        Err(failure) => Finding::of_error(&failure),
    }
}
