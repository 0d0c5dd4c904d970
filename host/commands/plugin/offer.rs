//! A component that is not installed yet: fetching it, showing it, and asking for consent.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::config::ProviderEntry;
use crate::error::problem;
use crate::provider::installed::{self, Installed};
use crate::provider::{Loader, source};
use crate::sandbox::{self, Code, Export, Grant, Plugin};
use crate::state::files;
use crate::ui;

pub struct Offer<'a> {
    pub plugin: Arc<Plugin>,
    /// As it would be installed, with all that it asks for.
    pub record: Installed,
    bytes: Vec<u8>,
    loader: &'a Loader,
}

impl<'a> Offer<'a> {
    pub fn fetch(loader: &'a Loader, source: &str, pin: Option<&str>) -> Result<Self> {
        let bytes = source::fetch(source)?;
        let digest = sandbox::sha256(&bytes);
        if let Some(pin) = pin.filter(|pin| !pin.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&digest)) {
            return Err(problem(
                format!("its SHA-256 digest is {digest}, not {pin}"),
                "check the source and the digest with the plugin's author",
            ));
        }
        sandbox::inspect::check(&bytes)?;
        let plugin =
            loader.sandbox()?.load(Code::Bytes(&bytes)).inspect_err(|_| drop(loader.discard_unused(&digest)))?;
        let record = Installed {
            is_pinned: pin.is_some(),
            ..Installed::new(&plugin.manifest, digest, source::lasting(source)?)
        };
        Ok(Self { plugin: Arc::new(plugin), record, bytes, loader })
    }

    pub fn install(&self) -> Result<()> {
        let state = &self.loader.state;
        files::write(&installed::component_file(state, &self.record.digest), &self.bytes)?;
        self.record.save(state)
    }
}

/// An offer that is not taken leaves nothing behind.
impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let _ = self.loader.discard_unused(&self.record.digest);
    }
}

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

/// With `entry`, hosts that come from its settings are named.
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

pub fn consent(is_given: bool) -> Result<()> {
    if is_given {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(problem("this needs your consent, and there is no terminal to ask on", "add --yes to give it"));
    }
    write!(std::io::stderr(), "Allow this? [y/N] ")?;
    match std::io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => bail!("declined; nothing was changed"),
    }
}
