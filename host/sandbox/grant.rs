//! The permissions that a plugin can ask for, and the network endpoints that they name.
//!
//! A grant has one text form, such as `host:example.com:8080`. Users type that form, and plugin
//! records store it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

/// The longest name of a setting or variable in a grant.
const MAX_NAME_BYTES: usize = 100;
/// The longest `host:port` in a grant.
const MAX_AUTHORITY_BYTES: usize = 260;

/// One thing that the user can allow a plugin to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Grant {
    /// List and read the project's files.
    Checkout,
    /// Keep files in a private data folder.
    Data,
    /// Replace the built-in index as the default provider for the `search` and `rg` commands.
    ExactSearch,
    /// Use the MCP server in the provider's config entry.
    Mcp,
    /// Send HTTP requests to this `host` or `host:port`.
    Host(String),
    /// Send HTTP requests to the host of the URL in this setting.
    HostInSetting(String),
    /// Send HTTP requests to the host of the URL in this environment variable.
    HostInVariable(String),
    /// Like `HostInVariable`, but a plain http URL without a port means this port, rather than 80.
    HostInVariableWithPort(String, u16),
    /// Read this environment variable.
    Variable(String),
}

impl Grant {
    /// Returns whether the grant lets the plugin reach a network host or an MCP server.
    pub fn allows_external_access(&self) -> bool {
        matches!(
            self,
            Grant::Mcp
                | Grant::Host(_)
                | Grant::HostInSetting(_)
                | Grant::HostInVariable(_)
                | Grant::HostInVariableWithPort(..)
        )
    }

    /// Describes what the grant allows, as a phrase that completes "the plugin may …".
    pub fn action(&self) -> String {
        match self {
            Grant::Checkout => "read the project's files".into(),
            Grant::Data => "keep a data folder".into(),
            Grant::ExactSearch => "choose the files that `search` and `rg` read".into(),
            Grant::Mcp => "start the MCP server in its provider entry".into(),
            Grant::Host(host) => format!("connect to {host}"),
            Grant::HostInSetting(name) => format!("connect to the host in its \"{name}\" setting"),
            Grant::HostInVariable(name) => format!("connect to the host in the variable {name}"),
            Grant::HostInVariableWithPort(name, port) => {
                format!("connect to the host in the variable {name}, by default on port {port}")
            }
            Grant::Variable(name) => format!("read the variable {name}"),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Grant::Checkout => f.write_str("checkout"),
            Grant::Data => f.write_str("data"),
            Grant::ExactSearch => f.write_str("exact-search"),
            Grant::Mcp => f.write_str("mcp"),
            Grant::Host(host) => write!(f, "host:{host}"),
            Grant::HostInSetting(name) => write!(f, "host-in-setting:{name}"),
            Grant::HostInVariable(name) => write!(f, "host-in-variable:{name}"),
            Grant::HostInVariableWithPort(name, port) => {
                write!(f, "host-in-variable:{name}:{port}")
            }
            Grant::Variable(name) => write!(f, "env:{name}"),
        }
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, argument) = text.split_once(':').unwrap_or((text, ""));
        match kind {
            "checkout" if argument.is_empty() => Ok(Grant::Checkout),
            "data" if argument.is_empty() => Ok(Grant::Data),
            "exact-search" if argument.is_empty() => Ok(Grant::ExactSearch),
            "mcp" if argument.is_empty() => Ok(Grant::Mcp),
            "host" if is_valid_authority(argument) => {
                Ok(Grant::Host(argument.to_ascii_lowercase()))
            }
            "host-in-setting" if is_valid_name(argument) => {
                Ok(Grant::HostInSetting(argument.into()))
            }
            "host-in-variable" if is_valid_name(argument) => {
                Ok(Grant::HostInVariable(argument.into()))
            }
            "host-in-variable" if let Some((name, port)) = parse_name_and_port(argument) => {
                Ok(Grant::HostInVariableWithPort(name.into(), port))
            }
            "env" if is_valid_name(argument) => Ok(Grant::Variable(argument.into())),
            _ => {
                let forms = "checkout, data, exact-search, mcp, host:HOST[:PORT], \
                             host-in-setting:NAME, host-in-variable:NAME[:PORT] or env:NAME";
                Err(format!("\"{text}\" is not a grant; write {forms}"))
            }
        }
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> String {
        grant.to_string()
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Returns whether `name` is acceptable as the name of a setting or an environment variable.
fn is_valid_name(name: &str) -> bool {
    let has_valid_chars = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    has_valid_chars && (1..=MAX_NAME_BYTES).contains(&name.len())
}

/// Parses `NAME:PORT`. Returns `None` if either part is missing or invalid.
fn parse_name_and_port(text: &str) -> Option<(&str, u16)> {
    let (name, port) = text.split_once(':')?;
    if !is_valid_name(name) {
        return None;
    }
    let port: u16 = port.parse().ok()?;
    Some((name, port))
}

/// Returns whether `authority` has the form `host` or `host:port`.
fn is_valid_authority(authority: &str) -> bool {
    !Endpoint::from_authority(authority).is_empty()
}

/// A host and port that a plugin may be allowed to send HTTP requests to.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

impl Endpoint {
    /// Returns the URL's host and port. Returns `None` if the URL is invalid, has no host, or has
    /// neither a port nor a scheme with a default port.
    pub fn from_url(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Some(Self {
            host: url.host_str()?.into(),
            port: url.port_or_known_default()?,
        })
    }

    /// Like `from_url`, but a plain http URL without a port gets `default_port`.
    pub fn from_url_with_default_port(url: &str, default_port: u16) -> Option<Self> {
        let mut endpoint = Self::from_url(url)?;
        // Parse again as a `Uri`, because `Url` cannot tell an explicit `:80` from no port.
        if let Ok(uri) = url.trim().parse::<http::Uri>()
            && uri.scheme() == Some(&http::uri::Scheme::HTTP)
            && uri.port().is_none()
        {
            endpoint.port = default_port;
        }
        Some(endpoint)
    }

    /// Returns the endpoints that `host:port` or `host` stands for. A host without a port stands
    /// for ports 80 and 443. The result is empty if `authority` has neither form.
    pub fn from_authority(authority: &str) -> Vec<Self> {
        let has_valid_chars = authority
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        if !has_valid_chars || authority.len() > MAX_AUTHORITY_BYTES {
            return Vec::new();
        }

        // The URL parser checks and normalizes the host. If `authority` has a port, both URLs give
        // that port.
        let by_default_port_80 = Self::from_url(&format!("http://{authority}"));
        let by_default_port_443 = Self::from_url(&format!("https://{authority}"));
        by_default_port_80
            .into_iter()
            .chain(by_default_port_443)
            .collect()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_url_without_a_port_gets_the_default_port() {
        for (url, expected) in [
            ("http://db/a", "db:6333"),
            ("http://[::1]", "[::1]:6333"),
            ("http://db:80", "db:80"),
            ("http://user:80@db:80/a", "db:80"),
            ("http://db:7000", "db:7000"),
            ("https://db", "db:443"),
        ] {
            let endpoint = Endpoint::from_url_with_default_port(url, 6333).unwrap();
            assert_eq!(endpoint.to_string(), expected, "{url}");
        }
    }

    #[test]
    fn a_grant_is_stored_as_it_is_typed() {
        for text in [
            "exact-search",
            "host-in-variable:URL",
            "host-in-variable:URL:6333",
        ] {
            assert_eq!(text.parse::<Grant>().unwrap().to_string(), text);
        }
        assert!("host-in-variable:URL:65536".parse::<Grant>().is_err());
    }
}
