//! What a plugin may ask for, and the words that users type for it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Endpoint;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Grant {
    Checkout,
    Data,
    Mcp,
    Host(String),
    HostInSetting(String),
    HostInVariable(String),
    Variable(String),
}

impl Grant {
    /// Whether it lets the plugin reach a host or a server.
    pub fn reaches_outside(&self) -> bool {
        matches!(
            self,
            Grant::Mcp | Grant::Host(_) | Grant::HostInSetting(_) | Grant::HostInVariable(_)
        )
    }

    /// Completes "it may …".
    pub fn action(&self) -> String {
        match self {
            Grant::Checkout => "read the project's files".into(),
            Grant::Data => "keep a data folder".into(),
            Grant::Mcp => "start the MCP server in its provider entry".into(),
            Grant::Host(host) => format!("connect to {host}"),
            Grant::HostInSetting(name) => format!("connect to the host in its \"{name}\" setting"),
            Grant::HostInVariable(name) => format!("connect to the host in the variable {name}"),
            Grant::Variable(name) => format!("read the variable {name}"),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Grant::Checkout => f.write_str("checkout"),
            Grant::Data => f.write_str("data"),
            Grant::Mcp => f.write_str("mcp"),
            Grant::Host(host) => write!(f, "host:{host}"),
            Grant::HostInSetting(name) => write!(f, "host-in-setting:{name}"),
            Grant::HostInVariable(name) => write!(f, "host-in-variable:{name}"),
            Grant::Variable(name) => write!(f, "env:{name}"),
        }
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| {
            (1..=100).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            ("checkout", "") => Grant::Checkout,
            ("data", "") => Grant::Data,
            ("mcp", "") => Grant::Mcp,
            ("host", host) if !Endpoint::in_authority(host).is_empty() => {
                Grant::Host(host.to_ascii_lowercase())
            }
            ("host-in-setting", name) if is_name(name) => Grant::HostInSetting(name.into()),
            ("host-in-variable", name) if is_name(name) => Grant::HostInVariable(name.into()),
            ("env", name) if is_name(name) => Grant::Variable(name.into()),
            _ => {
                let forms = "checkout, data, mcp, host:HOST[:PORT], host-in-setting:NAME, host-in-variable:NAME or env:NAME";
                return Err(format!("\"{text}\" is not a grant; write {forms}"));
            }
        })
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
