//! Shows what a plugin is and what it asks for, and asks for the user's consent.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};

use crate::cli::{tools, ui};
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::provider::installed::Installed;
use crate::sandbox::{self, Export, Grant, Plugin, Tool};

pub fn exports(plugin: &Plugin) -> Vec<&'static str> {
    Export::ALL.into_iter().filter(|export| plugin.exports(*export)).map(Export::name).collect()
}

pub fn show(record: &Installed, plugin: &Plugin) {
    let record = record.without_secrets();
    ui::heading(format!("{} {}", record.name, record.version));
    let exports = [vec!["indexer"], exports(plugin)].concat().join(", ");
    for (label, text) in
        [("about", &record.description), ("source", &record.source), ("sha256", &record.digest), ("exports", &exports)]
    {
        ui::line(format!("  {label:<9}{text}"));
    }
}

/// Lists the grants. With `entry`, it also names the hosts that come from that entry's settings and
/// variables.
pub fn show_grants<'a>(title: &str, grants: impl IntoIterator<Item = &'a Grant>, entry: Option<&ProviderEntry>) {
    let mut grants = grants.into_iter().peekable();
    ui::line(format!("{title}{}", if grants.peek().is_none() { " nothing" } else { "" }));
    for grant in grants {
        let url = match grant {
            Grant::HostInSetting(name) => entry.and_then(|entry| Some(entry.settings.get(name)?.as_str()?.to_owned())),
            Grant::HostInVariable(name) => entry.and_then(|entry| entry.variable(name)),
            _ => None,
        };
        let host =
            url.and_then(|url| sandbox::Endpoint::in_url(&url)).map(|host| format!(", now {host}")).unwrap_or_default();
        ui::line(format!("  {}{host} ({grant})", grant.action()));
    }
}

/// Shows all that an agent will be told of each tool. None of it is cut or redacted.
pub fn show_tools(title: &str, tools: &[Tool], plugin: &Installed) {
    if !tools.is_empty() {
        ui::line(title);
    }
    for tool in tools {
        ui::result(format!("  {}", tools::head(tool, plugin.is_open_world())));
        ui::result(format!("    {}", tool.description));
        ui::result(format!("    {}", serde_json::Value::from(tool.input_schema.clone())));
    }
}

/// Asks for consent, and fails unless the user says yes.
pub fn ask() -> Result<()> {
    if !std::io::stdin().is_terminal() {
        return Err(problem("this needs your consent, and there is no terminal to ask on", "add --yes to give it"));
    }
    write!(std::io::stderr(), "Allow this? [y/N] ")?;
    match std::io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => bail!("declined; nothing was changed"),
    }
}
