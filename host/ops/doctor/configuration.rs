//! Checks the config file, its languages and git's version, and finds the installed plugins that a
//! teammate could not get from the config.

use anyhow::Result;

use super::{Finding, Severity};
use crate::app::App;
use crate::config::{Config, ConfigWarning, ProviderEntry};
use crate::git;
use crate::provider::installed::InstalledPlugin;
use crate::provider::languages::Languages;

pub fn check(app: &App) -> Result<Vec<Finding>> {
    let config = &app.config;
    let mut findings = vec![
        describe_config_file(app),
        describe_root(config),
        check_git_version(),
        Finding::note(format!("excludePaths: {}", config.exclude_paths.join(", "))),
    ];

    if let Some(warning) = &config.missing_file_warning {
        findings.push(describe_warning(warning));
    }
    for warning in &config.warnings {
        findings.push(describe_warning(warning));
    }

    for plugin in InstalledPlugin::all(&app.state)? {
        if let Some(finding) = check_plugin_source(config, &plugin) {
            findings.push(finding);
        }
    }
    findings.extend(check_languages(app)?);
    Ok(findings)
}

/// Returns a finding for each language that the config needs, and that cannot be used.
fn check_languages(app: &App) -> Result<Vec<Finding>> {
    let config = &app.config;
    let mut findings = Vec::new();
    for (name, digest) in &config.languages.pinned_digests {
        let mut entry = ProviderEntry::for_plugin(name, name);
        entry.pinned_digest = Some(digest.clone());
        if let Err(failure) = app.loader.check_pin(&entry) {
            findings.push(Finding::from_error(&failure));
        }
    }

    let languages = Languages::find(&app.loader, &config.languages)?;
    for (glob, name) in languages.table().unknown_names() {
        findings.push(Finding::with_remedy(
            Severity::Error,
            format!("languages gives {glob} the language {name}, which no plugin reads"),
            "use a name that `codeindex-sync languages` lists, or add a plugin for it",
        ));
    }
    Ok(findings)
}

fn describe_config_file(app: &App) -> Finding {
    let config_file = &app.locations.config_file;
    if config_file.exists() {
        Finding::good(config_file.as_str())
    } else {
        Finding::good(format!(
            "No config at {config_file}; the local provider needs none"
        ))
    }
}

fn describe_root(config: &Config) -> Finding {
    match config.root() {
        Some(root) => Finding::note(format!("root: {root}")),
        None => Finding::note("root: none, so only what you sync is followed"),
    }
}

fn check_git_version() -> Finding {
    match git::check_version() {
        Ok((major, minor)) => Finding::note(format!("git: {major}.{minor}")),
        Err(failure) => Finding::from_error(&failure),
    }
}

fn describe_warning(warning: &ConfigWarning) -> Finding {
    let severity = if warning.is_mistake {
        Severity::Error
    } else {
        Severity::Warning
    };
    Finding::with_remedy(severity, &warning.message, &warning.remedy)
}

/// Returns a finding if the plugin is linked to a local file, or is not pinned. A plugin is pinned
/// if the config records its source and SHA-256.
fn check_plugin_source(config: &Config, plugin: &InstalledPlugin) -> Option<Finding> {
    let name = &plugin.name;
    let source = &plugin.source;
    let is_pinned = config.plugins.contains_key(name);

    if plugin.is_linked && is_pinned {
        Some(Finding::with_remedy(
            Severity::Warning,
            format!("The plugin {name} is linked to {source}, in place of the pinned one"),
            format!(
                "to go back: codeindex-sync plugin remove {name} && codeindex-sync plugin install"
            ),
        ))
    } else if plugin.is_linked {
        let text = format!("The plugin {name} is linked to {source}");
        Some(Finding::note(text))
    } else if !is_pinned {
        Some(Finding::with_remedy(
            Severity::Note,
            format!("The plugin {name} is not pinned, so nobody can get it from this config"),
            format!("run: codeindex-sync plugin pin {name}"),
        ))
    } else {
        None
    }
}
