//! Checks that git runs our hooks, and that our hooks do not keep other hooks from running.

use anyhow::Result;
use camino::Utf8Path;
use rayon::prelude::*;

use super::{Finding, Severity};
use crate::app::App;
use crate::git::{GitConfig, Repository};
use crate::hooks::coverage::{self, Coverage};
use crate::hooks::per_ref;
use crate::ops::{Folder, schedule};
use crate::worker::follow_record::FollowRecord;
use crate::worker::{discovery, follow};

/// Checks the current checkout. Outside a checkout, checks the global hooks and all known
/// checkouts.
pub fn check(app: &App, current_folder: Option<&Folder>) -> Result<Vec<Finding>> {
    let follow_records = FollowRecord::load_all(&app.state)?;
    // Hooks sync only the *followed* checkouts: mainly those that the user has synced, and those
    // under the config's `root` folder.
    let follows_anything = !follow_records.is_empty() || app.config.root().is_some();
    // Without hooks, nothing is wrong unless some index has no other way to catch up.
    let providers = &app.config.providers;
    let has_backend = providers
        .iter()
        .any(|entry| !app.catches_up_when_asked(entry));
    let needs_hooks = follows_anything && has_backend && !schedule::is_installed()?;

    match current_folder {
        Some(folder) => check_one_checkout(app, &folder.checkout, needs_hooks),
        None => check_all_checkouts(app, &follow_records, needs_hooks),
    }
}

fn check_one_checkout(app: &App, checkout: &Repository, needs_hooks: bool) -> Result<Vec<Finding>> {
    let git_config = GitConfig::Local(&checkout.top);
    let mut findings = vec![check_coverage(git_config, needs_hooks)];

    if !follow::is_followed(&app.state, &app.config, checkout)? {
        let severity = if needs_hooks {
            Severity::Warning
        } else {
            Severity::Note
        };
        findings.push(Finding::with_remedy(
            severity,
            "This checkout is not followed, so hooks do nothing here",
            "run: codeindex-sync sync",
        ));
    }
    findings.extend(check_shadowed_hooks(checkout));
    Ok(findings)
}

fn check_all_checkouts(
    app: &App,
    follow_records: &[FollowRecord],
    needs_hooks: bool,
) -> Result<Vec<Finding>> {
    // A record may outlive its checkout, so keep only the checkouts that still exist.
    let checkout_tops: Vec<&Utf8Path> = follow_records
        .iter()
        .map(|record| record.top.as_path())
        .filter(|top| top.join(".git").exists())
        .collect();
    let checkout_errors: Vec<Finding> = checkout_tops
        .par_iter()
        .map(|top| check_coverage(GitConfig::Local(top), needs_hooks))
        .filter(|finding| finding.severity == Severity::Error)
        .collect();

    // If each of those checkouts has hooks, for instance from `install-repo`, no global hooks are
    // needed.
    let are_all_checkouts_covered = !checkout_tops.is_empty() && checkout_errors.is_empty();
    let needs_global_hooks = needs_hooks && !are_all_checkouts_covered;
    let global_finding = check_coverage(GitConfig::Global, needs_global_hooks);

    let has_global_error = global_finding.severity == Severity::Error;
    let mut findings = vec![global_finding];
    // The checkouts inherit the global config, so their errors would mostly repeat a global error.
    if !has_global_error {
        findings.extend(checkout_errors);
    }

    for repository in discovery::known_checkouts(&app.state, &app.config)? {
        findings.extend(check_shadowed_hooks(&repository));
    }
    Ok(findings)
}

/// Returns an error finding for each of the repository's own hooks that our hooks keep from
/// running.
fn check_shadowed_hooks(repository: &Repository) -> Vec<Finding> {
    // A failure of git is ignored here, because `check_coverage` has reported it already.
    let shadowed_hooks = per_ref::find_shadowed_hooks(repository).unwrap_or_default();
    shadowed_hooks
        .into_iter()
        .map(|hook| Finding::with_remedy(Severity::Error, hook.cause, hook.remedy))
        .collect()
}

/// Checks that git runs our hooks, either globally or in one checkout. Missing hooks are an error
/// if `needs_hooks` is true, and otherwise only a note.
fn check_coverage(git_config: GitConfig, needs_hooks: bool) -> Finding {
    let label = match git_config {
        GitConfig::Global => "Globally",
        GitConfig::Local(top) => top.as_str(),
    };

    match coverage::check(git_config) {
        Ok(Coverage::Covered(method)) => Finding::good(format!("{label}: covered by {method}")),
        Ok(Coverage::Outdated {
            shortcoming,
            remedy,
        }) => Finding::with_remedy(
            Severity::Warning,
            format!("{label}: covered by {shortcoming}"),
            remedy,
        ),
        Ok(Coverage::NotInstalled) => {
            let text = format!("{label}: our hooks are not installed");
            let remedy = "run: codeindex-sync install, or install-repo in one repository";
            if needs_hooks {
                Finding::with_remedy(Severity::Error, text, remedy)
            } else {
                Finding::with_remedy(Severity::Note, text + "; they are optional", remedy)
            }
        }
        Ok(Coverage::Broken { cause, remedy }) => {
            Finding::with_remedy(Severity::Error, format!("{label}: {cause}"), remedy)
        }
        Err(failure) => Finding::from_error(&failure),
    }
}
