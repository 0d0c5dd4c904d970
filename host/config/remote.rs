//! The keys of an entry whose server is reached over HTTP: its URL, and where its headers come from.

use std::io::Read;

use anyhow::Result;
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::ProviderEntry;
use super::parse::BYTE_ORDER_MARK;
use super::recipe::split_placeholder;
use crate::built_in::Role;
use crate::error::problem;
use crate::{log, net, paths};

const MAX_FILE_BYTES: u64 = 16 << 10;
/// A header that is written out in the config counts as a secret from this length, whatever its name. Hiding
/// a short one, such as a project's name, would garble the log.
const SECRET_CHARS: usize = 16;
/// A header with a shorter value and a harmless name is not redacted, since that would garble other text.
const REDACTED_HEADER_CHARS: usize = 8;

/// A piece of a header's value.
pub enum Part {
    Text(String),
    Variable(String),
    File(String),
}

impl ProviderEntry {
    /// The URL as it is written, if the provider's server is a shared one. 1.0.0 ignored this key, so it counts
    /// only where nothing else says what runs.
    pub fn url(&self) -> Option<&str> {
        let can_drive_server = matches!(self.role(), None | Some(Role::ServerDriver));
        self.url
            .as_deref()
            .filter(|_| self.command.is_none() && can_drive_server)
    }

    /// Whether the index belongs to a team, and not to this user.
    pub fn is_shared(&self) -> bool {
        self.url().is_some()
    }

    /// The error does not quote the URL, which may hold a secret.
    pub fn checked_url(&self) -> Option<Result<Url, String>> {
        let check = |url: Url| {
            match url.scheme() {
            "http" | "https" if !url.username().is_empty() || url.password().is_some() => {
                Err("it must not hold a user or a password; put credentials in \"headers\"".into())
            }
            "http" if !self.allow_http && !net::is_loopback(&url) => {
                Err("plain http would show code and keys to anyone on the way; use https, or set \"allowHttp\": true"
                    .into())
            }
            "http" | "https" => Ok(url),
            _ => Err("it must start with https://".into()),
        }
        };
        let text = self.url()?.trim();
        if text.contains("${") {
            return Some(Err(
                "nothing is filled in here; put variables and files in \"headers\"".into(),
            ));
        }
        Some(
            Url::parse(text)
                .map_err(|error| format!("{error}; write it as https://host/path"))
                .and_then(check),
        )
    }

    /// Each header's name as it is written, with the parts of its value or what is wrong with it.
    pub fn header_parts(&self) -> impl Iterator<Item = (&String, Result<Vec<Part>, &'static str>)> {
        self.headers
            .iter()
            .map(|(name, value)| match HeaderName::try_from(name) {
                Ok(_) => (name, parts_of(&value.text())),
                Err(_) => (
                    name,
                    Err("this is not a header's name, which has no space or colon"),
                ),
            })
    }

    pub fn fills_header_from(&self, variable: &str) -> bool {
        let mut parts = self.header_parts().flat_map(|(_, parts)| parts).flatten();
        self.is_shared()
            && parts.any(|part| matches!(part, Part::Variable(name) if name == variable))
    }

    /// Reads the variables and files that the headers name, and has the log hide every secret that a request will have.
    pub fn filled_headers(&self) -> Result<HeaderMap> {
        // A server's error may quote the URL that it was asked for, with or without its escapes.
        for url in self.checked_url().into_iter().flatten() {
            let written = url
                .query()
                .into_iter()
                .flat_map(|query| query.split('&'))
                .flat_map(|pair| pair.split_once('='));
            let pairs = written
                .map(|(name, value)| (name.into(), value.into()))
                .chain(url.query_pairs());
            pairs
                .filter(|(name, value)| is_secret(name, value))
                .for_each(|(_, value)| log::hide(&value));
        }
        let mut headers = HeaderMap::new();
        for (name, parts) in self.header_parts() {
            let mut value = String::new();
            for part in parts.map_err(anyhow::Error::msg)? {
                value += &match part {
                    Part::Text(text) => text,
                    Part::Variable(variable) => secret(self.header_variable(name, &variable)?),
                    Part::File(path) => secret(self.header_file(name, &path)?),
                };
            }
            if is_secret(name, &value) || value.len() >= REDACTED_HEADER_CHARS {
                log::hide_with_parts(&value);
            }
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
                problem(
                    format!(
                        "the header {name} of {} has a line break or a control character",
                        self.name
                    ),
                    "its variable or file must hold the value alone, on one line",
                )
            })?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name)?, value);
        }
        Ok(headers)
    }

    fn header_variable(&self, header: &str, variable: &str) -> Result<String> {
        self.variable(variable).filter(|value| !value.trim().is_empty()).ok_or_else(|| {
            problem(
                format!("the header {header} of {} needs the variable {variable}, which is not set", self.name),
                "set it or, since hooks and the timer may lack your environment, use ${file:PATH} in its place",
            )
        })
    }

    fn header_file(&self, header: &str, path: &str) -> Result<String> {
        // A relative path must not lead into whichever checkout a hook runs in.
        let path = paths::home()?.join(paths::expand(path));
        let unusable = |why: String| {
            problem(
                format!(
                    "the header {header} of {} needs the file {path}: {why}",
                    self.name
                ),
                "save the value there, as UTF-8",
            )
        };
        let read = std::fs::File::open(&path)
            .and_then(|file| std::io::read_to_string(file.take(MAX_FILE_BYTES + 1)));
        let text = read.map_err(|error| unusable(error.to_string()))?;
        match text.trim_start_matches(BYTE_ORDER_MARK).trim() {
            _ if text.len() as u64 > MAX_FILE_BYTES => {
                Err(unusable(format!("it is over {MAX_FILE_BYTES} bytes")))
            }
            "" => Err(unusable("it is empty".into())),
            value => Ok(value.into()),
        }
    }
}

/// For a header, or a parameter in the URL's query.
pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    log::may_hold_secret(&name) || name.contains("auth") || value.len() >= SECRET_CHARS
}

fn secret(value: String) -> String {
    log::hide_with_parts(&value);
    value.trim().into()
}

fn parts_of(mut value: &str) -> Result<Vec<Part>, &'static str> {
    const FORMS: &str = "write a variable as ${env:NAME}, and a file as ${file:PATH}";
    let mut parts = Vec::new();
    while let Some((before, placeholder, after)) = split_placeholder(value) {
        parts.push(Part::Text(before.into()));
        parts.push(
            match placeholder
                .split_once(':')
                .filter(|(_, name)| !name.is_empty())
            {
                Some(("env", name)) => Part::Variable(name.into()),
                Some(("file", path)) => Part::File(path.into()),
                _ => return Err(FORMS),
            },
        );
        value = after;
    }
    parts.push(Part::Text(value.into()));
    if value.contains("${") {
        Err(FORMS)
    } else {
        Ok(parts)
    }
}
