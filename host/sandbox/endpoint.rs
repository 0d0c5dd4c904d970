//! A host and port that a plugin may be allowed to reach.

use url::Url;

#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

impl Endpoint {
    pub fn in_url(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Some(Self {
            host: url.host_str()?.into(),
            port: url.port_or_known_default()?,
        })
    }

    /// `host:port`, or a bare host's ports 80 and 443. Empty if it is neither.
    pub fn in_authority(authority: &str) -> Vec<Self> {
        let is_plain = authority.len() <= 260
            && authority
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        let schemes = ["http", "https"].into_iter().filter(|_| is_plain);
        schemes
            .filter_map(|scheme| Self::in_url(&format!("{scheme}://{authority}")))
            .collect()
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
