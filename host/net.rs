//! HTTP clients, for downloads, MCP servers and plugins alike: the system's certificates, and the user's
//! proxy for everything but loopback. They follow no redirect.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

use crate::error::problem;
use crate::program;

/// Mozilla's root certificates, so that https works even on a system that has none.
static BUILT_IN_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.into(),
    }
    .into()
});

/// The built-in root certificates, plus the system's or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
static ALL_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::clone(&BUILT_IN_ROOTS);
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// A client for requests to the host of `url`.
pub fn client_for(url: &Url) -> Result<reqwest::ClientBuilder> {
    // Reading the system's certificates takes a while, and plain http on loopback needs none.
    let roots = if url.scheme() == "http" && is_loopback(url) {
        &BUILT_IN_ROOTS
    } else {
        &ALL_ROOTS
    };
    #[expect(deprecated, reason = "the alternative to ring needs a long C build")]
    let cryptography = rustls::crypto::ring::default_provider();
    let tls = ClientConfig::builder_with_provider(cryptography.into())
        .with_safe_default_protocol_versions()?;
    let tls = tls
        .with_root_certificates(Arc::clone(roots))
        .with_no_client_auth();
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none());
    // Some hosts refuse a request that names no program.
    let client = client.user_agent(format!("{}/{}", program::NAME, program::VERSION));
    Ok(if is_loopback(url) {
        client.no_proxy()
    } else {
        client
    })
}

/// Why a request to `url` got no response.
pub fn explain(error: reqwest::Error, url: &Url) -> anyhow::Error {
    let name = without_secrets(url);
    let is_unreached = error.is_connect();
    let cause = anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string();
    if cause.contains("certificate") {
        return problem(
            format!("cannot trust {name}: {cause}"),
            "add its authority to the system's certificates, or name a file that has it in SSL_CERT_FILE",
        );
    }
    if is_unreached {
        anyhow!("cannot reach {name}: {cause}")
    } else {
        anyhow!("{name} gave no answer: {cause}")
    }
}

/// The URL as it may be shown: without a password or a query, which may hold a token.
pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A response's body. None if it has more than `max_bytes`.
pub async fn body(mut response: reqwest::Response, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    let (announced, mut bytes) = (response.content_length().unwrap_or(0), Vec::new());
    while announced.max(bytes.len() as u64) <= max_bytes {
        let Some(chunk) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)?
        else {
            return Ok(Some(bytes));
        };
        bytes.extend_from_slice(&chunk);
    }
    Ok(None)
}
