//! Shows what a plugin is and what it asks for, and asks for the user's consent.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use camino::Utf8Path;

use crate::cli::{tools, ui};
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::ops::plugin::Offer;
use crate::provider;
use crate::provider::installed::InstalledPlugin;
use crate::sandbox::{Export, Grant, Plugin, Tool};

pub fn exports(plugin: &Plugin) -> Vec<&'static str> {
    Export::ALL
        .into_iter()
        .filter(|export| plugin.has_export(*export))
        .map(Export::name)
        .collect()
}

pub fn show(record: &InstalledPlugin, plugin: &Plugin) {
    let record = record.without_secrets();
    ui::heading(format!("{} {}", record.name, record.version));
    let exports = [vec!["indexer"], exports(plugin)].concat().join(", ");
    for (label, text) in [
        ("about", &record.description),
        ("source", &record.source),
        ("sha256", &record.digest),
        ("exports", &exports),
    ] {
        ui::line(format!("  {label:<9}{text}"));
    }
}

/// Lists the grants. It also names the hosts that come from the settings and variables of the `entries`.
pub fn show_grants<'a>(
    title: &str,
    grants: impl IntoIterator<Item = &'a Grant>,
    entries: &[&ProviderEntry],
) {
    let mut grants = grants.into_iter().peekable();
    ui::line(format!(
        "{title}{}",
        if grants.peek().is_none() {
            " nothing"
        } else {
            ""
        }
    ));
    for grant in grants {
        let hosts = entries
            .iter()
            .flat_map(|entry| provider::endpoint_named_by(entry, grant));
        let host = String::from_iter(hosts.map(|host| format!(", now {host}")));
        ui::line(format!("  {}{host} ({grant})", grant.action()));
    }
}

/// Shows all that an agent will be told of each tool. None of it is cut or redacted.
pub fn show_tools(title: &str, tools: &[Tool], plugin: &InstalledPlugin) {
    if !tools.is_empty() {
        ui::line(title);
    }
    for tool in tools {
        ui::result(format!("  {}", tools::head(tool, plugin.is_open_world())));
        ui::result(format!("    {}", tool.description));
        ui::result(format!(
            "    {}",
            serde_json::Value::from(tool.input_schema.clone())
        ));
    }
}

/// Shows all that a plugin will get, through these providers, and asks unless `is_given`.
pub fn ask_for_all(
    offer: &Offer,
    entries: &[&ProviderEntry],
    root: Option<&Utf8Path>,
    is_given: bool,
) -> Result<()> {
    let Offer { record, plugin, .. } = offer;
    show(record, plugin);
    show_grants("It asks to:", &record.needs, entries);
    show_tools(
        "It offers these tools, and agents will read their text:",
        &record.tools,
        record,
    );
    let globs = Vec::from_iter(
        entries
            .iter()
            .flat_map(|entry| &entry.projects.globs)
            .map(String::as_str),
    );
    let under_root = root
        .map(|root| format!(", and every repository under {root}"))
        .unwrap_or_default();
    ui::line(if entries.is_empty() {
        "No provider in the config uses it yet.".into()
    } else if entries.iter().any(|entry| entry.projects.is_empty()) {
        format!(
            "It will see every project that you sync{under_root}; --projects, or its entry's \"projects\", narrows that."
        )
    } else {
        format!(
            "It will see only projects that match {}.",
            globs.join(" or ")
        )
    });
    if is_given { Ok(()) } else { ask() }
}

/// Asks for consent, and fails unless the user says yes.
pub fn ask() -> Result<()> {
    if !std::io::stdin().is_terminal() {
        return Err(problem(
            "this needs your consent, and there is no terminal to ask on",
            "add --yes to give it",
        ));
    }
    write!(std::io::stderr(), "Allow this? [y/N] ")?;
    match std::io::stdin()
        .lines()
        .next()
        .transpose()?
        .unwrap_or_default()
        .trim()
        .to_lowercase()
        .as_str()
    {
        "y" | "yes" => Ok(()),
        _ => bail!("declined; nothing was changed"),
    }
}
