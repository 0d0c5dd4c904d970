//! Pushes a component to an OCI registry, in the layout that the CNCF's Wasm working group has
//! specified: a manifest that names a config blob and a single layer, which is the component.

use anyhow::{Context, Result};
use http::Method;
use http::header::LOCATION;
use serde_json::{Value, json};

use super::http_client::HttpRequest;
use super::registry::{OciRepository, REFERENCE_SYNTAX_REMEDY, WASM_LAYER_TYPE};
use crate::error::problem;
use crate::sandbox::{self, Manifest};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const BLOB_TYPE: &str = "application/octet-stream";

/// Uploads the component under the tag in `reference`. Returns the full reference, with registry
/// and tag.
pub async fn push_component(
    reference: &str,
    component: &[u8],
    plugin_manifest: &Manifest,
) -> Result<String> {
    let requested_access = "pull,push";
    let mut repository = OciRepository::connect(reference, requested_access).await?;
    let tag = match (repository.reference.tag(), repository.reference.digest()) {
        (Some(tag), None) => tag.to_owned(),
        _ => {
            let message = "the destination must have a tag, and no digest";
            return Err(problem(message, REFERENCE_SYNTAX_REMEDY));
        }
    };

    let mut layer_descriptor =
        upload_blob(&mut repository, WASM_LAYER_TYPE, component.to_vec()).await?;
    let file_name = format!("{}.wasm", plugin_manifest.name);
    layer_descriptor["annotations"] = json!({"org.opencontainers.image.title": file_name});

    let (imports, exports) = sandbox::inspect::imports_and_exports(component)?;
    let config = json!({
        // `.0` leaves out the fraction of a second.
        "created": format!("{:.0}", jiff::Timestamp::now()),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer_descriptor["digest"]],
        "component": {"imports": imports, "exports": exports},
    });
    let config_bytes = config.to_string().into_bytes();
    let config_descriptor = upload_blob(&mut repository, CONFIG_TYPE, config_bytes).await?;

    let oci_manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config_descriptor,
        "layers": [layer_descriptor],
        "annotations": {
            "org.opencontainers.image.version": plugin_manifest.version,
            "org.opencontainers.image.description": plugin_manifest.summary,
        },
    });
    let url = repository.url_for(&["manifests", &tag])?;
    let request = HttpRequest::with_body(Method::PUT, url, MANIFEST_TYPE, oci_manifest.to_string());
    repository.send(request).await?;
    Ok(repository.reference.whole())
}

/// Uploads a blob. Returns its OCI descriptor, by which a manifest refers to the blob.
async fn upload_blob(
    repository: &mut OciRepository,
    media_type: &str,
    blob: Vec<u8>,
) -> Result<Value> {
    let digest = format!("sha256:{}", sandbox::sha256(&blob));
    let descriptor = json!({"mediaType": media_type, "digest": digest, "size": blob.len()});

    // An empty POST starts the upload. The empty segment gives the URL its trailing slash.
    let start_url = repository.url_for(&["blobs", "uploads", ""])?;
    let start_request = HttpRequest::with_body(Method::POST, start_url, BLOB_TYPE, "");
    let start_response = repository.send(start_request).await?;
    let location = start_response
        .headers()
        .get(LOCATION)
        .context("the registry's response has no Location header to upload to")?;

    // `location` may be a relative URL.
    let mut upload_url = start_response.url().join(location.to_str()?)?;
    upload_url.query_pairs_mut().append_pair("digest", &digest);
    let upload_request = HttpRequest::with_body(Method::PUT, upload_url, BLOB_TYPE, blob);
    repository.send(upload_request).await?;
    Ok(descriptor)
}
