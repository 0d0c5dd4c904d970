//! Where a component comes from: a file, a URL or an OCI registry.

mod download;
mod oci;

use std::io::Read;

use anyhow::{Context, Result};
use url::Url;

use crate::error::problem;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large};
use crate::{net, paths};

/// The source in a form that works from any folder: a URL as it is, and a path made absolute.
pub fn absolute(source: &str) -> Result<String> {
    Ok(if source.contains("://") { source.into() } else { paths::absolute(&paths::expand(source))?.into() })
}

/// The source as it may be shown. An http(s) URL loses its password and query, which may hold a token.
pub fn redacted(source: &str) -> String {
    let url = Url::parse(source).ok().filter(|url| url.scheme().starts_with("http"));
    url.map_or(source.into(), |url| net::without_secrets(&url))
}

pub fn fetch(source: &str) -> Result<Vec<u8>> {
    let Some((scheme, rest)) = source.split_once("://") else { return read(source) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let fetched = runtime.block_on(async {
        if scheme == "oci" {
            return oci::pull(rest).await;
        }
        let response = download::get(Url::parse(source)?, None, None).await?;
        download::body(response, MAX_COMPONENT_BYTES).await?.ok_or_else(too_large)
    });
    fetched.with_context(|| format!("cannot fetch {}", redacted(source)))
}

fn read(path: &str) -> Result<Vec<u8>> {
    let remedy = "give a .wasm file, an https URL or oci://registry/name:tag";
    let file = std::fs::File::open(paths::expand(path))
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
