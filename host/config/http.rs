//! A server that is reached over HTTP: its URL, and where the values of its headers come from.

use std::io::Read;

use anyhow::Result;
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::ProviderEntry;
use super::backend::ServerOptions;
use super::jsonc::BYTE_ORDER_MARK;
use super::raw::RawEntry;
use super::recipe::split_placeholder;
use super::validate::ConfigError;
use crate::error::problem;
use crate::{log, net, paths};

const MAX_HEADER_FILE_BYTES: u64 = 16 << 10;
/// A header value or query parameter of at least this length counts as a secret, whatever its name.
const MIN_SECRET_CHARS: usize = 16;
/// To be safe, the log also redacts a header value that is no secret, from this length on. A
/// shorter value may be a common word, and hiding that would garble the log.
const MIN_REDACTED_HEADER_CHARS: usize = 8;

#[derive(Clone)]
pub struct HttpServer {
    pub url: Url,
    /// `url` as the user wrote it, before parsing normalised it.
    pub written_url: String,
    pub headers: Vec<Header>,
    pub options: ServerOptions,
}

#[derive(Clone)]
pub struct Header {
    /// The name as the user wrote it.
    pub name: String,
    /// The value is these parts, joined.
    pub parts: Vec<HeaderPart>,
}

#[derive(Clone)]
pub enum HeaderPart {
    Text(String),
    /// `${env:NAME}`
    Variable(String),
    /// `${file:PATH}`
    File(String),
}

impl HttpServer {
    pub(super) fn parse(
        written_url: &str,
        raw: &RawEntry,
        options: ServerOptions,
    ) -> Result<Self, ConfigError> {
        let url = parse_url(written_url.trim(), raw.allow_http)
            .map_err(|cause| ConfigError::new("url", cause))?;
        let mut headers = Vec::new();
        for (name, value) in &raw.headers {
            let header = Header::parse(name, &value.to_text())
                .map_err(|cause| ConfigError::new(name, cause).under("headers"))?;
            headers.push(header);
        }
        Ok(Self {
            url,
            written_url: written_url.into(),
            headers,
            options,
        })
    }

    /// Returns whether any header takes a part of its value from `variable`.
    pub fn sends_variable(&self, variable: &str) -> bool {
        self.headers
            .iter()
            .flat_map(|header| &header.parts)
            .any(|part| matches!(part, HeaderPart::Variable(name) if name == variable))
    }

    /// Reads the variables and files that the headers name. It also makes the log redact every
    /// secret that a request will carry.
    pub fn resolve_headers(&self, entry: &ProviderEntry) -> Result<HeaderMap> {
        self.hide_secrets_in_query();
        let mut headers = HeaderMap::new();
        for header in &self.headers {
            headers.insert(HeaderName::try_from(&header.name)?, header.resolve(entry)?);
        }
        Ok(headers)
    }

    /// Makes the log redact the secrets in the URL's query. A server's error may quote the URL with
    /// or without percent-encoding, so both forms are hidden.
    fn hide_secrets_in_query(&self) {
        let encoded_query = self.url.query().unwrap_or_default();
        for pair in encoded_query.split('&') {
            if let Some((name, value)) = pair.split_once('=')
                && is_secret(name, value)
            {
                log::hide_value(value);
            }
        }
        for (name, decoded_value) in self.url.query_pairs() {
            if is_secret(&name, &decoded_value) {
                log::hide_value(&decoded_value);
            }
        }
    }
}

/// Parses and checks an entry's `url`. The errors do not quote the URL, since it may hold a secret.
fn parse_url(text: &str, allows_http: bool) -> Result<Url, String> {
    if text.contains("${") {
        return Err(
            "a URL cannot have placeholders; put variables and files in \"headers\"".into(),
        );
    }
    let url =
        Url::parse(text).map_err(|error| format!("{error}; write it as https://host/path"))?;
    if url.scheme() != "http" && url.scheme() != "https" {
        return Err("it must start with https://".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it must not hold a user or a password; put credentials in \"headers\"".into());
    }
    if url.scheme() == "http" && !allows_http && !net::is_loopback(&url) {
        let cause = "plain http would show code and keys to anyone on the way; \
                     use https, or set \"allowHttp\": true";
        return Err(cause.into());
    }
    Ok(url)
}

impl Header {
    fn parse(name: &str, value: &str) -> Result<Self, &'static str> {
        const BAD_PLACEHOLDER: &str = "write a variable as ${env:NAME}, and a file as ${file:PATH}";
        if HeaderName::try_from(name).is_err() {
            return Err("this is not a header's name, which has no space or colon");
        }

        let mut parts = Vec::new();
        let mut rest = value;
        while let Some(placeholder) = split_placeholder(rest) {
            parts.push(HeaderPart::Text(placeholder.before.into()));
            let part = match placeholder.name.split_once(':') {
                Some(("env", name)) if !name.is_empty() => HeaderPart::Variable(name.into()),
                Some(("file", path)) if !path.is_empty() => HeaderPart::File(path.into()),
                _ => return Err(BAD_PLACEHOLDER),
            };
            parts.push(part);
            rest = placeholder.after;
        }
        // Any `${` that remains has no closing brace.
        if rest.contains("${") {
            return Err(BAD_PLACEHOLDER);
        }
        parts.push(HeaderPart::Text(rest.into()));

        Ok(Self {
            name: name.into(),
            parts,
        })
    }

    /// Returns the header's value with its variables and files filled in, and makes the log redact
    /// the secrets in that value.
    fn resolve(&self, entry: &ProviderEntry) -> Result<HeaderValue> {
        let mut text = String::new();
        for part in &self.parts {
            let secret = match part {
                HeaderPart::Text(literal) => {
                    text.push_str(literal);
                    continue;
                }
                HeaderPart::Variable(variable) => self.read_variable(entry, variable)?,
                HeaderPart::File(path) => self.read_file(entry, path)?,
            };
            log::hide_value_and_parts(&secret);
            text.push_str(secret.trim());
        }
        if is_secret(&self.name, &text) || text.len() >= MIN_REDACTED_HEADER_CHARS {
            log::hide_value_and_parts(&text);
        }

        let Ok(mut value) = HeaderValue::try_from(text.trim()) else {
            return Err(problem(
                format!(
                    "the header {} of {} has a line break or a control character",
                    self.name, entry.name
                ),
                "its variable or file must hold the value alone, on one line",
            ));
        };
        value.set_sensitive(true);
        Ok(value)
    }

    fn read_variable(&self, entry: &ProviderEntry, variable: &str) -> Result<String> {
        let value = entry.variable(variable).unwrap_or_default();
        if value.trim().is_empty() {
            return Err(problem(
                format!(
                    "the header {} of {} needs the variable {variable}, which is not set",
                    self.name, entry.name
                ),
                "set it or, since hooks and the timer may lack your environment, \
                 use ${file:PATH} in its place",
            ));
        }
        Ok(value)
    }

    fn read_file(&self, entry: &ProviderEntry, path: &str) -> Result<String> {
        // A relative path starts at the home folder, since the current folder may be any checkout
        // that a hook runs in.
        let path = paths::home_dir()?.join(paths::expand_tilde(path));
        read_header_file(&path).map_err(|cause| {
            problem(
                format!(
                    "the header {} of {} needs the file {path}: {cause}",
                    self.name, entry.name
                ),
                "save the value there, as UTF-8",
            )
        })
    }
}

fn read_header_file(path: &camino::Utf8Path) -> Result<String> {
    let file = std::fs::File::open(path)?;
    // One byte more than the limit is enough to tell that the file is too large.
    let text = std::io::read_to_string(file.take(MAX_HEADER_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_HEADER_FILE_BYTES {
        anyhow::bail!("it is over {MAX_HEADER_FILE_BYTES} bytes");
    }
    let value = text.trim_start_matches(BYTE_ORDER_MARK).trim();
    if value.is_empty() {
        anyhow::bail!("it is empty");
    }
    Ok(value.into())
}

/// Returns whether a header, or a parameter in the URL's query, is taken to be a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    log::may_hold_secret(&name) || name.contains("auth") || value.len() >= MIN_SECRET_CHARS
}
