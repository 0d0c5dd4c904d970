//! Where a component comes from: a file, a URL or an OCI registry.

use std::io::{Cursor, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use reqwest::Response;
use url::{Host, Url};

use crate::error::problem;
use crate::places;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const WASM_LAYER: &str = "application/wasm";

/// The same source, in words that hold from any folder.
pub fn lasting(source: &str) -> Result<String> {
    Ok(if source.contains("://") { source.into() } else { places::absolute(&places::expand(source))?.into() })
}

/// Without a password or a query, which may hold a token.
pub fn shown(source: &str) -> String {
    let url = Url::parse(source).ok().filter(|url| url.scheme().starts_with("http"));
    url.map_or(source.into(), |url| format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

pub fn fetch(source: &str) -> Result<Vec<u8>> {
    let Some((scheme, rest)) = source.split_once("://") else { return read(source) };
    // Fails only if it is installed already.
    #[expect(deprecated, reason = "wasi:http brings ring; the alternative needs a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let fetched = if scheme == "oci" { runtime.block_on(pull(rest)) } else { runtime.block_on(download(source)) };
    fetched.with_context(|| format!("cannot fetch {}", shown(source)))
}

fn read(path: &str) -> Result<Vec<u8>> {
    let remedy = "give a .wasm file, an https URL or oci://registry/name:tag";
    let file = std::fs::File::open(places::expand(path))
        .map_err(|error| problem(format!("cannot open {path}: {error}"), remedy))?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_COMPONENT_BYTES {
        return Err(too_large());
    }
    file.take(MAX_COMPONENT_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| problem(format!("cannot read {path}: {error}"), remedy))?;
    if bytes.len() as u64 > MAX_COMPONENT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn check_scheme(url: &Url) -> Result<()> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) => Ok(()),
        scheme => Err(problem(
            format!("{scheme} is not safe for code: anyone on the way could change it"),
            "use https; http works on loopback only",
        )),
    }
}

async fn download(url: &str) -> Result<Vec<u8>> {
    let url = Url::parse(url)?;
    check_scheme(&url)?;
    let redirects = reqwest::redirect::Policy::custom(|attempt| match check_scheme(attempt.url()) {
        Err(unsafe_scheme) => attempt.error(unsafe_scheme),
        Ok(()) if attempt.previous().len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        Ok(()) => attempt.follow(),
    });
    let client = reqwest::Client::builder().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE);
    let client = if is_loopback(&url) { client.no_proxy() } else { client }.build()?;
    let mut response =
        client.get(url).send().await.and_then(Response::error_for_status).map_err(reqwest::Error::without_url)?;
    let (announced, mut bytes) = (response.content_length().unwrap_or(0), Vec::new());
    while announced.max(bytes.len() as u64) <= MAX_COMPONENT_BYTES {
        let Some(chunk) = response.chunk().await? else { return Ok(bytes) };
        bytes.extend_from_slice(&chunk);
    }
    Err(too_large())
}

async fn pull(reference: &str) -> Result<Vec<u8>> {
    let reference: oci_client::Reference =
        reference.parse().map_err(|error| problem(format!("{error}"), "write oci://registry/name:tag"))?;
    let is_local = Url::parse(&format!("http://{}", reference.registry())).is_ok_and(|url| is_loopback(&url));
    let client = oci_client::Client::try_from(ClientConfig {
        protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
        connect_timeout: Some(PATIENCE),
        read_timeout: Some(PATIENCE),
        ..ClientConfig::default()
    })?;
    let (manifest, _) = client.pull_image_manifest(&reference, &RegistryAuth::Anonymous).await?;
    let layer = manifest.layers.iter().find(|layer| layer.media_type == WASM_LAYER);
    let layer = layer.ok_or_else(|| {
        problem(format!("it has no {WASM_LAYER} layer"), "publish the component as a Wasm OCI artifact")
    })?;
    let size = u64::try_from(layer.size).map_err(|_| anyhow!("its layer has a negative size"))?;
    if size > MAX_COMPONENT_BYTES {
        return Err(too_large());
    }
    // Of a fixed size, so that a registry cannot send more than it announced.
    let mut bytes = vec![0; size as usize];
    client.pull_blob(&reference, layer, Cursor::new(&mut bytes[..])).await?;
    Ok(bytes)
}
