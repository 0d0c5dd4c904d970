//! Pulls a Wasm artifact from an OCI registry, without logging in.

use anyhow::{Context, Result, anyhow, bail, ensure};
use oci_spec::distribution::Reference;
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};
use url::Url;

use super::download;
use crate::error::problem;
use crate::net;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large};

const WASM_LAYER: &str = "application/wasm";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The size limit for manifests and tokens. The OCI spec requires no registry to accept a larger manifest.
const MAX_JSON_BYTES: u64 = 4 << 20;

/// An image's manifest, which has layers, or an index, which has manifests.
#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Descriptor>,
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    #[serde(default)]
    platform: Value,
}

pub async fn pull(reference: &str) -> Result<Vec<u8>> {
    let reference: Reference =
        reference.parse().map_err(|error| problem(format!("{error}"), "write oci://registry/name:tag"))?;
    let mut repository = Repository::connect(&reference).await?;
    let mut manifest = repository.manifest(reference.digest().or(reference.tag()).unwrap_or("latest")).await?;
    if !manifest.manifests.is_empty() {
        let digest = wasm_entry(&manifest.manifests)?.digest.clone();
        manifest = repository.manifest(&digest).await?;
    }
    let remedy = format!("publish the component as a Wasm OCI artifact, with one {WASM_LAYER} layer");
    let layer = match &manifest.layers[..] {
        [layer] if layer.media_type == WASM_LAYER => layer,
        [] | [_] => return Err(problem(format!("it has no {WASM_LAYER} layer"), remedy)),
        layers => return Err(problem(format!("it has {} layers", layers.len()), remedy)),
    };
    if layer.size > MAX_COMPONENT_BYTES {
        return Err(too_large());
    }
    let bytes = repository.get("blobs", &layer.digest, layer.size).await?;
    check_digest(&bytes, &layer.digest).map(|()| bytes)
}

/// Picks the component from an image index. Some tools label it with the platform that built it, so
/// without a `wasm` entry, the first that is not `unknown` is taken.
fn wasm_entry(entries: &[Descriptor]) -> Result<&Descriptor> {
    let with = |is_wanted: fn(&Value) -> bool| entries.iter().find(|entry| is_wanted(&entry.platform["architecture"]));
    with(|name| name == "wasm").or(with(|name| name != "unknown")).context("its index has no entry for wasm")
}

fn check_digest(bytes: &[u8], digest: &str) -> Result<()> {
    let found = match digest.split_once(':') {
        Some(("sha256", _)) => format!("sha256:{}", hex::encode(Sha256::digest(bytes))),
        Some(("sha512", _)) => format!("sha512:{}", hex::encode(Sha512::digest(bytes))),
        _ => bail!("the digest {digest} is of an unknown kind"),
    };
    ensure!(found == digest, "the registry sent {found} in place of {digest}");
    Ok(())
}

struct Repository {
    /// Ends in a slash.
    url: Url,
    name: String,
    token: Option<String>,
}

impl Repository {
    async fn connect(reference: &Reference) -> Result<Self> {
        let (registry, name) = (reference.resolve_registry(), reference.repository());
        let plain = Url::parse(&format!("http://{registry}/v2/"))?;
        // A registry on loopback may or may not have TLS. One that has it drops a plain request, or answers 400.
        let is_plain = net::is_loopback(&plain)
            && download::get(plain, None, None)
                .await
                .is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST);
        let scheme = if is_plain { "http" } else { "https" };
        Ok(Self { url: Url::parse(&format!("{scheme}://{registry}/v2/{name}/"))?, name: name.into(), token: None })
    }

    /// `name` is a tag or a digest.
    async fn manifest(&mut self, name: &str) -> Result<Manifest> {
        let bytes = self.get("manifests", name, MAX_JSON_BYTES).await?;
        if name.contains(':') {
            check_digest(&bytes, name)?;
        }
        serde_json::from_slice(&bytes).context("its manifest is not valid")
    }

    async fn get(&mut self, kind: &str, name: &str, max_bytes: u64) -> Result<Vec<u8>> {
        let mut url = self.url.clone();
        url.path_segments_mut().map_err(|()| anyhow!("{} has no path", self.url))?.pop_if_empty().extend([kind, name]);
        let accept = (kind == "manifests").then_some(MANIFEST_TYPES);
        let mut response = download::get(url.clone(), accept, self.token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.token = self.answer_challenge(&response).await?;
            response = download::get(url, accept, self.token.as_deref()).await?;
        }
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        download::body(response, max_bytes)
            .await?
            .with_context(|| format!("the registry sent more than {max_bytes} bytes for {name}"))
    }

    /// Fetches an anonymous bearer token, if the registry offers one.
    async fn answer_challenge(&self, response: &Response) -> Result<Option<String>> {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let mut challenges = headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default());
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(None);
        };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let mut url = Url::parse(&parameter("realm").context("the registry's challenge names no realm")?)?;
        let scope = parameter("scope").unwrap_or(format!("repository:{}:pull", self.name));
        url.query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &scope);
        let response = download::get(url, None, None).await?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let grant: Value = serde_json::from_slice(&download::body(response, MAX_JSON_BYTES).await?.unwrap_or_default())
            .context("the registry's token is not valid")?;
        Ok(grant["token"].as_str().or(grant["access_token"].as_str()).map(Into::into))
    }
}

/// The error for a failed response, with the registry's own message if it gave one.
async fn refusal(mut response: Response) -> anyhow::Error {
    let status = response.status();
    let body: Value =
        serde_json::from_slice(&response.chunk().await.ok().flatten().unwrap_or_default()).unwrap_or_default();
    let message =
        format!("the registry answered {status} {}", body["errors"][0]["message"].as_str().unwrap_or_default());
    let remedy = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "check the name; from a private registry, download the file first"
        }
        _ => "check the name and the tag",
    };
    problem(message.trim_end(), remedy)
}
