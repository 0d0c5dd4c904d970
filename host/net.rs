//! Builds the HTTP clients for downloads, MCP servers and plugins, and has helpers for their URLs,
//! errors and response bodies.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

use crate::error::problem;
use crate::program;

/// Mozilla's root certificates, so that https works even on a system that has none.
static BUILT_IN_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    Arc::new(RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.into(),
    })
});

/// The built-in root certificates, plus the system's or those of `SSL_CERT_FILE` and
/// `SSL_CERT_DIR`.
static ALL_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::clone(&BUILT_IN_ROOTS);
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// Returns whether the URL's host is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        // `to_canonical` turns `::ffff:127.0.0.1` into `127.0.0.1`.
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Returns a builder of a client for requests to the host of `url`. The client trusts the system's
/// certificates, uses the user's proxy for every host but loopback, and follows no redirects.
pub fn client_for(url: &Url) -> Result<reqwest::ClientBuilder> {
    let mut builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls_config_for(url)?)
        .redirect(reqwest::redirect::Policy::none())
        // Some hosts refuse a request without a user agent.
        .user_agent(format!("{}/{}", program::NAME, program::VERSION));
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    Ok(builder)
}

fn tls_config_for(url: &Url) -> Result<ClientConfig> {
    // Reading the system's certificates takes a while, and plain http on loopback needs none.
    // Plain http to another host may need them, to reach a proxy over https.
    let roots = if url.scheme() == "http" && is_loopback(url) {
        &BUILT_IN_ROOTS
    } else {
        &ALL_ROOTS
    };

    #[expect(deprecated, reason = "the alternative to ring needs a long C build")]
    let crypto_provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(crypto_provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(Arc::clone(roots))
        .with_no_client_auth();
    Ok(config)
}

/// Returns an error that tells the user why a request to `url` got no response. An untrusted
/// certificate becomes a [`problem`], which is not retried.
pub fn explain_error(error: reqwest::Error, url: &Url) -> anyhow::Error {
    let display_url = without_secrets(url);
    let is_connect_error = error.is_connect();
    // The error's own copy of the URL may hold secrets.
    let error = anyhow::Error::new(error.without_url());
    let cause = error.root_cause().to_string();
    let is_certificate_error = cause.contains("certificate");

    if is_certificate_error {
        problem(
            format!("cannot trust {display_url}: {cause}"),
            "add the server's certificate authority to the system's certificates, or set SSL_CERT_FILE to a file that holds the authority's certificate",
        )
    } else if is_connect_error {
        anyhow!("cannot reach {display_url}: {cause}")
    } else {
        anyhow!("{display_url} gave no answer: {cause}")
    }
}

/// Formats a URL for messages: without its password, and without its query, which may hold a token.
pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Reads a response's body. Returns `None` if the body is longer than `max_bytes`.
pub async fn read_body(mut response: reqwest::Response, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    if let Some(content_length) = response.content_length()
        && content_length > max_bytes
    {
        return Ok(None);
    }

    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > max_bytes {
            return Ok(None);
        }
    }
    Ok(Some(body))
}
