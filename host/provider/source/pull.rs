//! Pulls a component from an OCI registry, where it is the only layer of a Wasm artifact.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::http_client::{self, HttpRequest};
use super::registry::{OciRepository, WASM_LAYER_TYPE};
use crate::error::problem;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large_error};

/// The `Accept` header for manifests: an image manifest or an index, in the OCI or the Docker
/// format.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
/// The OCI spec does not require a registry to accept a larger manifest.
const MAX_MANIFEST_BYTES: u64 = 4 * 1024 * 1024;

/// Either an image manifest, which has `layers`, or an image index, which has `manifests`.
#[derive(Deserialize)]
struct OciManifest {
    #[serde(default)]
    layers: Vec<Descriptor>,
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

/// A manifest's reference to a layer, or an index's reference to a manifest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    #[serde(default)]
    platform: Value,
}

/// Downloads the component with the digest `pinned_sha256`. If there is no pin, or that download
/// fails for any reason, downloads the component that `reference` names.
///
/// The caller must check that the result has the digest `pinned_sha256`.
pub async fn pull_component(reference: &str, pinned_sha256: Option<&str>) -> Result<Vec<u8>> {
    let mut repository = OciRepository::connect(reference, "pull").await?;

    // A component's SHA-256 is also the name of its blob, so no manifest is needed.
    if let Some(sha256) = pinned_sha256 {
        let digest = format!("sha256:{sha256}");
        if let Ok(component) = get_blob(&mut repository, &digest, MAX_COMPONENT_BYTES).await {
            return Ok(component);
        }
    }

    let digest_or_tag = match repository.reference.digest() {
        Some(digest) => digest.to_owned(),
        None => repository.reference.tag().unwrap_or("latest").to_owned(),
    };
    let mut manifest = get_manifest(&mut repository, &digest_or_tag).await?;
    let is_index = !manifest.manifests.is_empty();
    if is_index {
        let digest = find_wasm_entry(&manifest.manifests)?.digest.clone();
        manifest = get_manifest(&mut repository, &digest).await?;
    }

    let layer = single_wasm_layer(&manifest.layers)?;
    if layer.size > MAX_COMPONENT_BYTES {
        return Err(too_large_error());
    }
    let component = get_blob(&mut repository, &layer.digest, layer.size).await?;
    check_digest(&component, &layer.digest)?;
    Ok(component)
}

/// Returns the component's entry in an image index.
fn find_wasm_entry(entries: &[Descriptor]) -> Result<&Descriptor> {
    let wasm_entry = entries
        .iter()
        .find(|entry| entry.platform["architecture"] == "wasm");
    if let Some(entry) = wasm_entry {
        return Ok(entry);
    }
    // Some tools label a component with the platform that built it, so accept any real platform.
    // Docker uses `unknown` for entries that only hold metadata.
    entries
        .iter()
        .find(|entry| entry.platform["architecture"] != "unknown")
        .context("its index has no entry for wasm")
}

/// Returns the manifest's Wasm layer. Fails unless that is the only layer.
fn single_wasm_layer(layers: &[Descriptor]) -> Result<&Descriptor> {
    if let [layer] = layers
        && layer.media_type == WASM_LAYER_TYPE
    {
        return Ok(layer);
    }

    let message = if layers.len() > 1 {
        format!("it has {} layers", layers.len())
    } else {
        format!("it has no {WASM_LAYER_TYPE} layer")
    };
    let remedy =
        format!("publish the component as a Wasm OCI artifact, with one {WASM_LAYER_TYPE} layer");
    Err(problem(message, remedy))
}

/// Fails unless `bytes` have the digest `expected`, which has the form `<algorithm>:<hex>`.
fn check_digest(bytes: &[u8], expected: &str) -> Result<()> {
    let actual = match expected.split_once(':') {
        Some(("sha256", _)) => format!("sha256:{}", hex::encode(Sha256::digest(bytes))),
        Some(("sha512", _)) => format!("sha512:{}", hex::encode(Sha512::digest(bytes))),
        _ => bail!("the digest {expected} is of an unknown kind"),
    };
    ensure!(
        actual == expected,
        "the registry sent {actual} in place of {expected}"
    );
    Ok(())
}

/// Downloads and parses a manifest. A manifest that is named by its digest is checked against that
/// digest.
async fn get_manifest(repository: &mut OciRepository, digest_or_tag: &str) -> Result<OciManifest> {
    let mut request = HttpRequest::get(repository.url_for(&["manifests", digest_or_tag])?);
    request.accept = MANIFEST_TYPES;
    let bytes = download(repository, request, digest_or_tag, MAX_MANIFEST_BYTES).await?;

    // A digest looks like `sha256:<hex>`, and a tag cannot have a colon.
    let is_digest = digest_or_tag.contains(':');
    if is_digest {
        check_digest(&bytes, digest_or_tag)?;
    }
    serde_json::from_slice(&bytes).context("its manifest is not valid")
}

/// Downloads a blob, without checking its digest.
async fn get_blob(repository: &mut OciRepository, digest: &str, max_bytes: u64) -> Result<Vec<u8>> {
    let request = HttpRequest::get(repository.url_for(&["blobs", digest])?);
    download(repository, request, digest, max_bytes).await
}

/// Sends the request, and returns the response's body. `name` identifies the download in an error
/// message.
async fn download(
    repository: &mut OciRepository,
    request: HttpRequest,
    name: &str,
    max_bytes: u64,
) -> Result<Vec<u8>> {
    let response = repository.send(request).await?;
    let body = http_client::read_success_body(response, max_bytes).await?;
    body.with_context(|| format!("the registry sent more than {max_bytes} bytes for {name}"))
}
