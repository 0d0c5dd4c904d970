//! Reports where the config sends each secret, and which hosts may receive the project's files.
//! A secret is identified by its name or origin. Its value is never shown.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Finding;
use crate::app::App;
use crate::config::http::{Header, HeaderPart, HttpServer, is_secret};
use crate::config::{Backend, ProviderEntry};
use crate::provider::endpoint_named_by;
use crate::sandbox::Grant;
use crate::{log, net};

pub fn check(app: &App) -> Vec<Finding> {
    let mut findings = Vec::new();
    for entry in &app.config.providers {
        for line in describe_provider(app, entry) {
            findings.push(Finding::note(format!("{}: {line}", entry.name)));
        }
    }

    if findings.is_empty() {
        let text = "The config sends no secret and no file anywhere";
        findings.push(Finding::good(text));
    }
    findings
}

/// Returns lines that say what the provider's server receives, and what its plugin can send.
fn describe_provider(app: &App, entry: &ProviderEntry) -> Vec<String> {
    let mut lines = match &entry.backend {
        Backend::None => Vec::new(),
        Backend::Http(server) => describe_http_server(server),
        Backend::Stdio(server) => vec![describe_server_program(entry, &server.command)],
    };

    match load_grants(app, entry) {
        Ok(grants) => {
            if let Some(line) = describe_plugin(entry, &grants) {
                lines.push(line);
            }
        }
        Err(_) => {
            let line = "what its plugin can send is not known until the plugin is installed";
            lines.push(line.into());
        }
    }
    lines
}

/// Returns the permissions that the user has granted to the entry's plugin. Fails if the plugin is
/// missing, or is not the build that the config pins by its SHA-256.
fn load_grants(app: &App, entry: &ProviderEntry) -> Result<BTreeSet<Grant>> {
    app.loader.check_pin(entry)?;
    let record = app.loader.record(&entry.plugin)?;
    Ok(record.grants)
}

/// Returns a line for the server's URL, and a line for each secret in the URL or in a header.
fn describe_http_server(server: &HttpServer) -> Vec<String> {
    let url = &server.url;
    let mut destination = net::without_secrets(url);
    if url.scheme() == "http" && !net::is_loopback(url) {
        destination += ", unencrypted";
    }

    let mut lines = vec![format!("paths and queries go to {destination}")];
    for (name, value) in url.query_pairs() {
        if is_secret(&name, &value) {
            lines.push(format!(
                "text in the config goes to {destination}, in the URL's {name}"
            ));
        }
    }
    for header in &server.headers {
        for origin in describe_secret_origins(header) {
            lines.push(format!(
                "{origin} goes to {destination}, in the header {}",
                header.name
            ));
        }
    }
    lines
}

/// Returns where each secret in the header's value comes from, such as "the variable TOKEN".
fn describe_secret_origins(header: &Header) -> Vec<String> {
    // A name such as `Authorization` makes literal text a secret only if that text is the whole
    // value: "Bearer " in `Bearer ${env:TOKEN}` is no secret. With an empty name, `is_secret` goes
    // by the text's length alone.
    let is_text_whole_value = header.parts.len() == 1;
    let name_for_text = if is_text_whole_value {
        header.name.as_str()
    } else {
        ""
    };

    let mut origins = Vec::new();
    for part in &header.parts {
        match part {
            HeaderPart::Variable(name) => origins.push(format!("the variable {name}")),
            HeaderPart::File(path) => origins.push(format!("the file {path}")),
            HeaderPart::Text(text) if is_secret(name_for_text, text) => {
                origins.push("text in the config".into());
            }
            HeaderPart::Text(_) => {}
        }
    }
    origins
}

/// Returns a line that names the variables of the server's process that may hold secrets. The
/// process gets the entry's `env`, and also inherits our environment.
fn describe_server_program(entry: &ProviderEntry, command: &str) -> String {
    let mut variable_names: BTreeSet<String> = entry.env.keys().cloned().collect();
    for (name, _value) in std::env::vars_os() {
        if let Ok(name) = name.into_string() {
            variable_names.insert(name);
        }
    }
    let secret_names: Vec<String> = variable_names
        .into_iter()
        .filter(|name| log::may_hold_secret(name))
        .collect();

    let mut line = format!("the program {command} runs unsandboxed, with its env and yours");
    if !secret_names.is_empty() {
        line += &format!(", which has {}", secret_names.join(", "));
    }
    line
}

/// Returns a line that says which private data the plugin can read, and which hosts it can send
/// that data to. Returns `None` if the plugin can read no private data, or if it has no host and
/// reads no environment variable.
fn describe_plugin(entry: &ProviderEntry, grants: &BTreeSet<Grant>) -> Option<String> {
    let mut readable_data: Vec<String> = Vec::new();
    let mut hosts: Vec<String> = Vec::new();
    let mut reads_variable = false;
    for grant in grants {
        match grant {
            Grant::Checkout => readable_data.push("the project's files".into()),
            Grant::Variable(name) => {
                readable_data.push(format!("the variable {name}"));
                reads_variable = true;
            }
            Grant::Host(host) => hosts.push(host.clone()),
            Grant::HostInSetting(_)
            | Grant::HostInVariable(_)
            | Grant::HostInVariableWithPort(..) => {
                if let Some(endpoint) = endpoint_named_by(entry, grant) {
                    hosts.push(endpoint.to_string());
                }
            }
            Grant::Data | Grant::ExactSearch | Grant::Mcp => {}
        }
    }
    for key in entry.settings.keys() {
        if log::may_hold_secret(key) {
            readable_data.push(format!("the setting {key}"));
        }
    }

    if readable_data.is_empty() {
        return None;
    }
    let data_list = readable_data.join(", ");
    if !hosts.is_empty() {
        let host_list = hosts.join(", ");
        Some(format!("its plugin can send {data_list} to {host_list}"))
    } else if reads_variable {
        // This report says where each secret goes, and a variable may hold one.
        Some(format!(
            "its plugin reads {data_list}, and is granted no host"
        ))
    } else {
        None
    }
}
