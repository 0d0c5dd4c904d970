//! Pushes a component to an OCI registry, in the layout that the CNCF's Wasm working group has specified.

use anyhow::{Context, Result};
use http::Method;
use http::header::LOCATION;
use serde_json::{Value, json};

use super::download::Request;
use super::registry::{FORM, Repository, WASM_LAYER};
use crate::error::problem;
use crate::sandbox::{self, Manifest};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const BLOB_TYPE: &str = "application/octet-stream";

/// Returns the reference in full.
pub async fn run(reference: &str, component: &[u8], plugin: &Manifest) -> Result<String> {
    let mut repository = Repository::connect(reference, "pull,push").await?;
    let tag = repository
        .reference
        .tag()
        .filter(|_| repository.reference.digest().is_none())
        .map(str::to_owned);
    let tag = tag.ok_or_else(|| problem("a digest cannot be chosen", FORM))?;
    let mut layer = upload(&mut repository, WASM_LAYER, component.into()).await?;
    let (imports, exports) = sandbox::inspect::imports_and_exports(component)?;
    let config = json!({
        "created": format!("{:.0}", jiff::Timestamp::now()), "architecture": "wasm", "os": "wasip2",
        "layerDigests": [layer["digest"]], "component": {"imports": imports, "exports": exports},
    });
    layer["annotations"] =
        json!({"org.opencontainers.image.title": format!("{}.wasm", plugin.name)});
    let manifest = json!({
        "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
        "config": upload(&mut repository, CONFIG_TYPE, config.to_string().into()).await?, "layers": [layer],
        "annotations": {"org.opencontainers.image.version": plugin.version, "org.opencontainers.image.description": plugin.summary},
    });
    let url = repository.url_of(&["manifests", &tag])?;
    repository
        .send(Request::with_body(
            Method::PUT,
            url,
            MANIFEST_TYPE,
            manifest.to_string(),
        ))
        .await?;
    Ok(repository.reference.whole())
}

/// Returns the blob's descriptor.
async fn upload(repository: &mut Repository, media_type: &str, blob: Vec<u8>) -> Result<Value> {
    let digest = format!("sha256:{}", sandbox::sha256(&blob));
    let descriptor = json!({"mediaType": media_type, "digest": digest, "size": blob.len()});
    let start = Request::with_body(
        Method::POST,
        repository.url_of(&["blobs", "uploads", ""])?,
        BLOB_TYPE,
        "",
    );
    let started = repository.send(start).await?;
    let location = started
        .headers()
        .get(LOCATION)
        .context("the registry names no place to upload to")?;
    let mut url = started.url().join(location.to_str()?)?;
    url.query_pairs_mut().append_pair("digest", &digest);
    repository
        .send(Request::with_body(Method::PUT, url, BLOB_TYPE, blob))
        .await
        .map(|_| descriptor)
}
