//! Checks that each provider can work: its plugin loads and has the permissions ([`Grant`]s) that
//! it needs, and its backend (the MCP server that the plugin talks to, if any) answers.

use std::ffi::OsString;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Finding, Severity};
use crate::app::App;
use crate::config::{Backend, ProviderEntry};
use crate::error::shell_quote;
use crate::mcp::launch;
use crate::ops::Folder;
use crate::provider::exposed;
use crate::sandbox::{Grant, PluginError};
use crate::state::State;
use crate::track::inventory;

/// Checks the configured providers in parallel, so that a backend that hangs delays no other check.
pub fn check(app: &App, current_folder: Option<&Folder>) -> Vec<Finding> {
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for entry in &app.config.providers {
            threads.push(scope.spawn(move || check_provider(app, entry, current_folder)));
        }

        let mut findings = Vec::new();
        for thread in threads {
            match thread.join() {
                Ok(provider_findings) => findings.extend(provider_findings),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        findings
    })
}

fn check_provider(
    app: &App,
    entry: &ProviderEntry,
    current_folder: Option<&Folder>,
) -> Vec<Finding> {
    let name = &entry.name;
    let provider = match app.loader.load(entry).context(name.clone()) {
        Ok(provider) => provider,
        Err(failure) => return vec![Finding::from_error(&failure)],
    };

    let mut findings = Vec::new();
    for grant in provider.missing_grants() {
        findings.push(describe_missing_grant(entry, &grant));
    }
    if let Some(finding) = check_hooks_find_command(&app.state, entry) {
        findings.push(finding);
    }

    // Some servers need a project to start, or to answer a health check.
    let project = choose_project(app, entry, current_folder);
    if project.is_none() && launch::needs_project(entry) {
        findings.push(Finding::with_remedy(
            Severity::Note,
            format!("{name}: not tried, since its server needs a project to start"),
            "run this in a repository",
        ));
        return findings;
    }

    let health = provider.check_health(project.as_deref());
    let exposes_tools = !entry.backend.exposed_tools().is_empty();
    if health.is_ok() && exposes_tools {
        findings.extend(check_exposed_tools(app, entry, project.as_deref()));
    }
    findings.push(describe_health(name, health));
    findings
}

fn describe_missing_grant(entry: &ProviderEntry, grant: &Grant) -> Finding {
    let text = format!("{}: its plugin may not {}", entry.name, grant.action());
    let remedy = format!(
        "run: codeindex-sync plugin grant {} {}",
        shell_quote(&entry.plugin),
        shell_quote(grant.to_string())
    );
    Finding::with_remedy(Severity::Error, text, remedy)
}

/// Returns an error finding if this shell finds the server's command, but a hook that a GUI git
/// client runs would not.
fn check_hooks_find_command(state: &State, entry: &ProviderEntry) -> Option<Finding> {
    let Backend::Stdio(server) = &entry.backend else {
        return None;
    };
    let command = &server.command;
    // In both of these cases, the hook's `PATH` plays no part in finding the command.
    if command.contains('/') || entry.env.contains_key("PATH") {
        return None;
    }

    // A GUI client's hook has the `PATH` that `install` saved, and the system's minimal `PATH`.
    // Before `install` has run, there is nothing to check.
    let mut path_in_hooks: OsString = launch::saved_path(state)?;
    path_in_hooks.push(":/usr/bin:/bin");
    // If this shell cannot find the command either, the provider's health check reports that.
    let program_in_shell = which::which(command).ok()?;
    // `which_in` needs a current folder, but uses it only to resolve relative paths.
    let any_current_dir = "/";
    if which::which_in(command, Some(path_in_hooks), any_current_dir).is_ok() {
        return None;
    }

    let name = &entry.name;
    let text = format!("{name}: {command} is not on the PATH that hooks use");
    let remedy = format!(
        "run `codeindex-sync install` again from this shell, or set the provider's command to {}",
        program_in_shell.display()
    );
    Some(Finding::with_remedy(Severity::Error, text, remedy))
}

/// Returns a project to try the provider with: the current project if possible, and otherwise one
/// that the provider has indexed. The project must exist, and the provider must claim (accept) it.
fn choose_project(
    app: &App,
    entry: &ProviderEntry,
    current_folder: Option<&Folder>,
) -> Option<Utf8PathBuf> {
    let mut candidates = Vec::new();
    if let Some(folder) = current_folder {
        candidates.push(folder.project_for(&app.config, entry));
    }
    // If the indexes cannot be listed, the section "Indexes" reports the error.
    for target in inventory::all_targets(&app.state).unwrap_or_default() {
        if target.provider == entry.name {
            candidates.push(target.project);
        }
    }
    candidates
        .into_iter()
        .find(|project| project.is_dir() && entry.claims(project))
}

/// Returns an error finding for each tool in the entry's `expose` list that cannot be offered.
fn check_exposed_tools(
    app: &App,
    entry: &ProviderEntry,
    project: Option<&Utf8Path>,
) -> Vec<Finding> {
    let server_tools = match exposed::list_server_tools(&app.loader, entry, project) {
        Ok(server_tools) => server_tools,
        Err(failure) => return vec![Finding::from_error(&failure.context(entry.name.clone()))],
    };

    let mut findings = Vec::new();
    for rules in entry.backend.exposed_tools() {
        if let Err(failure) = exposed::describe_tool(entry, rules, &server_tools) {
            findings.push(Finding::from_error(&failure));
        }
    }
    findings
}

fn describe_health(provider_name: &str, health: Result<String, PluginError>) -> Finding {
    match health {
        Ok(summary) => Finding::good(format!("{provider_name}: {summary}")),
        // A plugin need not export a health check.
        Err(PluginError::Unsupported) => {
            Finding::good(format!("{provider_name}: the plugin loads"))
        }
        Err(failure) => Finding::with_remedy(
            Severity::Error,
            format!("{provider_name}: {failure}"),
            "check its entry in the config; `codeindex-sync --verbose doctor` shows everything that the provider logs",
        ),
    }
}
