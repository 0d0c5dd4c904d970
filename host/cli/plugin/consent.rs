//! Shows what a plugin is and what it asks for, and asks for the user's consent.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use camino::Utf8Path;
use serde_json::Value;

use crate::cli::tools::format_tool_signature;
use crate::cli::ui;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::ops::plugin::FetchedPlugin;
use crate::provider;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::{Export, Grant, Plugin, Tool};

/// Asks for consent on the terminal, and fails unless the user says yes.
pub fn ask_user() -> Result<()> {
    if !io::stdin().is_terminal() {
        return Err(problem(
            "this needs your consent, and there is no terminal to ask on",
            "add --yes to give it",
        ));
    }

    if !ui::confirm("Allow this?")? {
        bail!("declined; nothing was changed");
    }
    Ok(())
}

/// Prints everything that the user consents to by installing a plugin.
///
/// `entries` are the providers that will run the plugin. `followed_root` is the config's `root`:
/// the folder under which hooks follow every repository.
pub fn print_offer(
    fetched: &FetchedPlugin,
    entries: &[&ProviderEntry],
    followed_root: Option<&Utf8Path>,
) {
    let record = &fetched.record;
    print_plugin_summary(record, &fetched.plugin);
    if record.is_language() {
        print_languages(record);
        ui::print_line(
            "It gets the files of these languages in every project, and may read any other file that git does not ignore. It can only report what the files contain.",
        );
        return;
    }
    print_grants_with_hosts("It asks to:", &record.needs, entries);
    print_tools(
        "It offers these tools, and agents will read their text:",
        &record.tools,
        record,
    );
    ui::print_line(describe_visible_projects(entries, followed_root));
}

/// Prints the plugin's languages, with the files that each reads.
pub fn print_languages(record: &InstalledPlugin) {
    ui::print_line("It reads these languages:");
    for language in &record.languages {
        ui::print_line(format!(
            "  {}: {}",
            language.name,
            language.patterns().join(" ")
        ));
    }
}

/// Returns a sentence that says which projects a plugin will see through these providers.
fn describe_visible_projects(
    entries: &[&ProviderEntry],
    followed_root: Option<&Utf8Path>,
) -> String {
    if entries.is_empty() {
        return "No provider in the config uses it yet.".into();
    }

    // An entry without `projects` accepts every project.
    let has_unrestricted_provider = entries.iter().any(|entry| entry.projects.is_empty());
    if has_unrestricted_provider {
        let mut projects = String::from("every project that you sync");
        if let Some(root) = followed_root {
            projects += &format!(", and every repository under {root}");
        }
        return format!(
            "It will see {projects}. To limit that, pass --projects, or set \"projects\" in its entry."
        );
    }

    let globs: Vec<&str> = entries
        .iter()
        .flat_map(|entry| &entry.projects.globs)
        .map(String::as_str)
        .collect();
    format!(
        "It will see only projects that match {}.",
        globs.join(" or ")
    )
}

/// Prints a plugin's name, version, description, source, digest and exports.
pub fn print_plugin_summary(record: &InstalledPlugin, plugin: &Plugin) {
    let record = record.without_secrets();
    let required_export = if plugin.is_language() {
        "parser"
    } else {
        "indexer"
    };
    let mut exports = vec![required_export];
    exports.extend(optional_export_names(plugin));

    ui::print_heading(format!("{} {}", record.name, record.version));
    ui::print_line(format!("  about    {}", record.description));
    ui::print_line(format!("  source   {}", record.source));
    ui::print_line(format!("  sha256   {}", record.digest));
    ui::print_line(format!("  exports  {}", exports.join(", ")));
}

/// Returns the names of the optional interfaces that the plugin exports.
pub fn optional_export_names(plugin: &Plugin) -> Vec<&'static str> {
    let mut names = Vec::new();
    for export in Export::ALL {
        if plugin.has_export(export) {
            names.push(export.name());
        }
    }
    if plugin.indexes_parts() {
        names.push("parts");
    }
    names
}

/// Prints the grants (the things that a plugin may do, such as reading files) under `title`.
pub fn print_grants(title: &str, grants: &BTreeSet<Grant>) {
    let no_entries: &[&ProviderEntry] = &[];
    print_grants_with_hosts(title, grants, no_entries);
}

/// Like `print_grants`. If a grant takes its host from a setting or a variable, its line also names
/// the host that each of the `entries` currently sets there.
pub fn print_grants_with_hosts(title: &str, grants: &BTreeSet<Grant>, entries: &[&ProviderEntry]) {
    if grants.is_empty() {
        ui::print_line(format!("{title} nothing"));
        return;
    }

    ui::print_line(title);
    for grant in grants {
        let mut current_hosts = String::new();
        for entry in entries {
            if let Some(host) = provider::endpoint_named_by(entry, grant) {
                current_hosts += &format!(", now {host}");
            }
        }
        ui::print_line(format!("  {}{current_hosts} ({grant})", grant.action()));
    }
}

/// Prints, under `title`, all the text that an agent will get about each tool. None of the text is
/// truncated or redacted. `record` is the tools' plugin. Prints nothing if there are no tools.
pub fn print_tools(title: &str, tools: &[Tool], record: &InstalledPlugin) {
    if tools.is_empty() {
        return;
    }

    ui::print_line(title);
    for tool in tools {
        let reaches_host_or_server = record.is_open_world();
        let signature = format_tool_signature(tool, reaches_host_or_server);
        let input_schema = Value::from(tool.input_schema.clone());
        ui::print_unredacted(format!("  {signature}"));
        ui::print_unredacted(format!("    {}", tool.description));
        ui::print_unredacted(format!("    {input_schema}"));
    }
}
