//! Whether each provider can work. They are tried side by side, so one that hangs delays no other.

use anyhow::Context;
use camino::Utf8Path;

use super::{Finding, Severity};
use crate::app::App;
use crate::config::Backend;
use crate::config::ProviderEntry;
use crate::error::shell_quote;
use crate::mcp::launch;
use crate::ops::Folder;
use crate::provider::exposed;
use crate::sandbox::PluginError;
use crate::state::State;
use crate::track::inventory;

pub fn check(app: &App, here: Option<&Folder>) -> Vec<Finding> {
    std::thread::scope(|scope| {
        let checks: Vec<_> = app
            .config
            .providers
            .iter()
            .map(|entry| scope.spawn(move || check_one(app, entry, here)))
            .collect();
        checks
            .into_iter()
            .flat_map(|check| {
                check
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

fn check_one(app: &App, entry: &ProviderEntry, here: Option<&Folder>) -> Vec<Finding> {
    let name = &entry.name;
    let provider = match app.loader.load(entry).context(name.clone()) {
        Ok(provider) => provider,
        Err(failure) => return vec![Finding::of_error(&failure)],
    };
    let ungranted = |grant: crate::sandbox::Grant| {
        let remedy = format!(
            "run: codeindex-sync plugin grant {} {}",
            shell_quote(entry.plugin.as_str()),
            shell_quote(grant.to_string())
        );
        Finding::with_remedy(
            Severity::Fault,
            format!("{name}: it may not {}", grant.action()),
            remedy,
        )
    };
    let mut findings: Vec<_> = provider
        .missing_grants()
        .into_iter()
        .map(ungranted)
        .collect();
    findings.extend(launcher_fault(&app.state, entry));
    // Some servers can only be started, or asked, about a project.
    let synced = inventory::all_targets(&app.state)
        .unwrap_or_default()
        .into_iter();
    let synced = synced
        .filter(|target| target.provider == *name)
        .map(|target| target.project);
    let here = here.map(|folder| folder.project_for(&app.config, entry));
    let project = here
        .into_iter()
        .chain(synced)
        .find(|project| project.is_dir() && entry.claims(project));
    if project.is_none() && launch::needs_project(entry) {
        findings.push(Finding::with_remedy(
            Severity::Note,
            format!("{name}: not tried, since it starts for one project"),
            "run this in a repository",
        ));
        return findings;
    }
    let health = provider.check_health(project.as_deref());
    if health.is_ok() && !entry.backend.exposed_tools().is_empty() {
        findings.extend(
            exposure_faults(app, entry, project.as_deref())
                .iter()
                .map(Finding::of_error),
        );
    }
    match health {
        Ok(summary) => findings.push(Finding::fine(format!("{name}: {summary}"))),
        Err(PluginError::Unsupported) => {
            findings.push(Finding::fine(format!("{name}: the plugin loads")))
        }
        Err(failure) => {
            let remedy = "check its entry in the config; `codeindex-sync --verbose doctor` shows all that it logs";
            findings.push(Finding::with_remedy(
                Severity::Fault,
                format!("{name}: {failure}"),
                remedy,
            ));
        }
    }
    findings
}

/// Reports a server's command that this shell finds, but that a hook in a GUI client would not.
fn launcher_fault(state: &State, entry: &ProviderEntry) -> Option<Finding> {
    let Backend::Stdio(server) = &entry.backend else {
        return None;
    };
    let command = &server.command;
    if command.contains('/') || entry.env.contains_key("PATH") {
        return None;
    }
    let mut hooks_path = launch::saved_path(state)?;
    hooks_path.push(":/usr/bin:/bin");
    let found = which::which(command)
        .ok()
        .filter(|_| which::which_in(command, Some(hooks_path), "/").is_err())?;
    Some(Finding::with_remedy(
        Severity::Fault,
        format!(
            "{}: {command} is not on the PATH that hooks use",
            entry.name
        ),
        format!(
            "run `codeindex-sync install` again from this shell, or make its command {}",
            found.display()
        ),
    ))
}

/// Why any of the tools in `expose` cannot be offered.
fn exposure_faults(
    app: &App,
    entry: &ProviderEntry,
    project: Option<&Utf8Path>,
) -> Vec<anyhow::Error> {
    match exposed::list_server_tools(&app.loader, entry, project) {
        Ok(listed) => entry
            .backend
            .exposed_tools()
            .iter()
            .filter_map(|item| exposed::describe_tool(entry, item, &listed).err())
            .collect(),
        Err(failure) => vec![failure.context(entry.name.clone())],
    }
}
