//! Which secret the config sends where, and which hosts may get the project's files. No value is ever shown.

use super::Finding;
use crate::app::App;
use crate::config::http::{Header, HeaderPart, is_secret};
use crate::config::{Backend, ProviderEntry};
use crate::provider::endpoint_named_by;
use crate::sandbox::Grant;
use crate::{log, net};

pub fn check(app: &App) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in &app.config.providers {
        let record = app
            .loader
            .check_pin(entry)
            .and_then(|()| app.loader.record(entry.plugin.as_str()));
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
    let Backend::Http(server) = &entry.backend else {
        return Vec::new();
    };
    let url = &server.url;
    let is_exposed = url.scheme() == "http" && !net::is_loopback(url);
    let destination = net::without_secrets(url) + if is_exposed { ", unencrypted" } else { "" };
    let mut lines = vec![format!("paths and queries go to {destination}")];
    let secret_parameters = url
        .query_pairs()
        .filter(|(name, value)| is_secret(name, value));
    lines.extend(
        secret_parameters.map(|(name, _)| {
            format!("text in the config goes to {destination}, in the URL's {name}")
        }),
    );
    for Header {
        name: header,
        parts,
    } in &server.headers
    {
        let origins = parts.iter().filter_map(|part| match part {
            HeaderPart::Variable(name) => Some(format!("the variable {name}")),
            HeaderPart::File(path) => Some(format!("the file {path}")),
            HeaderPart::Text(text) => is_secret(if parts.len() == 1 { header } else { "" }, text)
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
    let Backend::Stdio(server) = &entry.backend else {
        return None;
    };
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = entry
        .env
        .keys()
        .cloned()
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
        server.command
    ))
}

fn to_plugin(entry: &ProviderEntry, grants: &[Grant]) -> Option<String> {
    let (mut reads, mut hosts) = (Vec::new(), Vec::new());
    for grant in grants {
        match grant {
            Grant::Checkout => reads.push("the project's files".into()),
            Grant::Variable(name) => reads.push(format!("the variable {name}")),
            Grant::Host(host) => hosts.push(host.clone()),
            _ => hosts.extend(endpoint_named_by(entry, grant).map(|host| host.to_string())),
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
