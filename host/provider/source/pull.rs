//! Pulls a Wasm artifact from an OCI registry.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::download::{self, Request};
use super::registry::{Repository, WASM_LAYER};
use crate::error::problem;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large_error};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The size limit for manifests. The OCI spec requires no registry to accept a larger one.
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

pub async fn run(reference: &str, wanted: Option<&str>) -> Result<Vec<u8>> {
    let repository = &mut Repository::connect(reference, "pull").await?;
    // A component's SHA-256 is also the name of its blob. If that is gone, the tag shows what there is instead.
    if let Some(wanted) = wanted
        && let Ok(bytes) = get(
            repository,
            "blobs",
            &format!("sha256:{wanted}"),
            MAX_COMPONENT_BYTES,
        )
        .await
    {
        return Ok(bytes);
    }
    let name = repository
        .reference
        .digest()
        .or(repository.reference.tag())
        .unwrap_or("latest")
        .to_owned();
    let mut manifest = get_manifest(repository, &name).await?;
    if !manifest.manifests.is_empty() {
        manifest = get_manifest(repository, &wasm_entry(&manifest.manifests)?.digest).await?;
    }
    let remedy =
        format!("publish the component as a Wasm OCI artifact, with one {WASM_LAYER} layer");
    let layer = match &manifest.layers[..] {
        [layer] if layer.media_type == WASM_LAYER => layer,
        [] | [_] => return Err(problem(format!("it has no {WASM_LAYER} layer"), remedy)),
        layers => return Err(problem(format!("it has {} layers", layers.len()), remedy)),
    };
    if layer.size > MAX_COMPONENT_BYTES {
        return Err(too_large_error());
    }
    let bytes = get(repository, "blobs", &layer.digest, layer.size).await?;
    check_digest(&bytes, &layer.digest).map(|()| bytes)
}

/// Picks the component from an image index. Some tools label it with the platform that built it, so
/// without a `wasm` entry, the first that is not `unknown` is taken.
fn wasm_entry(entries: &[Descriptor]) -> Result<&Descriptor> {
    let with = |is_wanted: fn(&Value) -> bool| {
        entries
            .iter()
            .find(|entry| is_wanted(&entry.platform["architecture"]))
    };
    with(|name| name == "wasm")
        .or(with(|name| name != "unknown"))
        .context("its index has no entry for wasm")
}

fn check_digest(bytes: &[u8], digest: &str) -> Result<()> {
    let found = match digest.split_once(':') {
        Some(("sha256", _)) => format!("sha256:{}", hex::encode(Sha256::digest(bytes))),
        Some(("sha512", _)) => format!("sha512:{}", hex::encode(Sha512::digest(bytes))),
        _ => bail!("the digest {digest} is of an unknown kind"),
    };
    ensure!(
        found == digest,
        "the registry sent {found} in place of {digest}"
    );
    Ok(())
}

/// `name` is a tag or a digest.
async fn get_manifest(repository: &mut Repository, name: &str) -> Result<Manifest> {
    let bytes = get(repository, "manifests", name, MAX_JSON_BYTES).await?;
    if name.contains(':') {
        check_digest(&bytes, name)?;
    }
    serde_json::from_slice(&bytes).context("its manifest is not valid")
}

async fn get(
    repository: &mut Repository,
    kind: &str,
    name: &str,
    max_bytes: u64,
) -> Result<Vec<u8>> {
    let accept = if kind == "manifests" {
        MANIFEST_TYPES
    } else {
        "*/*"
    };
    let response = repository
        .send(Request {
            accept,
            ..Request::get(repository.url_of(&[kind, name])?)
        })
        .await?;
    let body = download::body(response, max_bytes).await?;
    body.with_context(|| format!("the registry sent more than {max_bytes} bytes for {name}"))
}
