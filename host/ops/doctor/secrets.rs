//! Which secret the config sends where, and which hosts may get the project's files. No value is ever shown.

use super::Finding;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::config::remote::{Part, is_secret};
use crate::provider::host_named_by;
use crate::sandbox::Grant;
use crate::{log, net};

pub fn check(app: &App) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in &app.config.providers {
        let record = app
            .loader
            .check_pin(entry)
            .and_then(|()| app.loader.record(entry.plugin()));
        let plugin = match record {
            Ok(record) => to_plugin(entry, &Vec::from_iter(record.grants)),
            Err(_) => Some("what its plugin can send is not known until that is installed".into()),
        };
        let lines = to_url(entry)
            .into_iter()
            .chain(to_command(entry))
            .chain(plugin);
        findings.extend(lines.map(|text| Finding::note(format!("{}: {text}", entry.name))));
    }
    if findings.is_empty() {
        vec![Finding::fine(
            "The config sends no secret and no file anywhere",
        )]
    } else {
        findings
    }
}

fn to_url(entry: &ProviderEntry) -> Vec<String> {
    let Some(Ok(url)) = entry.checked_url() else {
        return Vec::new();
    };
    let is_exposed = url.scheme() == "http" && !net::is_loopback(&url);
    let destination = net::without_secrets(&url) + if is_exposed { ", unencrypted" } else { "" };
    let mut lines = vec![format!("paths and queries go to {destination}")];
    let secret_parameters = url
        .query_pairs()
        .filter(|(name, value)| is_secret(name, value));
    lines.extend(
        secret_parameters.map(|(name, _)| {
            format!("text in the config goes to {destination}, in the URL's {name}")
        }),
    );
    for (header, parts) in entry.header_parts() {
        let parts = parts.unwrap_or_default();
        let origins = parts.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(format!("the variable {name}")),
            Part::File(path) => Some(format!("the file {path}")),
            Part::Text(text) => is_secret(if parts.len() == 1 { header } else { "" }, text)
                .then(|| "text in the config".into()),
        });
        lines.extend(
            origins.map(|origin| format!("{origin} goes to {destination}, in the header {header}")),
        );
    }
    lines
}

/// A server inherits our environment, so it gets the secrets there too.
fn to_command(entry: &ProviderEntry) -> Option<String> {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = entry
        .environment()
        .into_keys()
        .chain(inherited)
        .filter(|name| log::may_hold_secret(name));
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
    let among = if names.is_empty() {
        String::new()
    } else {
        format!(", which has {}", names.join(", "))
    };
    Some(format!(
        "the program {} runs unsandboxed, with its env and yours{among}",
        entry.command.as_ref()?
    ))
}

fn to_plugin(entry: &ProviderEntry, grants: &[Grant]) -> Option<String> {
    let (mut reads, mut hosts) = (Vec::new(), Vec::new());
    for grant in grants {
        match grant {
            Grant::Checkout => reads.push("the project's files".into()),
            Grant::Variable(name) => reads.push(format!("the variable {name}")),
            Grant::Host(host) => hosts.push(host.clone()),
            _ => hosts.extend(host_named_by(entry, grant).map(|host| host.to_string())),
        }
    }
    reads.extend(
        entry
            .settings
            .keys()
            .filter(|key| log::may_hold_secret(key))
            .map(|key| format!("the setting {key}")),
    );
    let (what, reads_variable) = (
        reads.join(", "),
        grants
            .iter()
            .any(|grant| matches!(grant, Grant::Variable(_))),
    );
    if hosts.is_empty() {
        reads_variable.then(|| format!("its plugin reads {what}, and is granted no host"))
    } else {
        (!reads.is_empty()).then(|| format!("its plugin can send {what} to {}", hosts.join(", ")))
    }
}
