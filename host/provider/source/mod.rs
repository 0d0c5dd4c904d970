//! Fetches and publishes plugins' WASM components.
//!
//! A *source* is a string that says where a component is: a file path, a URL, or
//! `oci://registry/name:tag` for an OCI registry.

mod http_client;
mod login;
mod pull;
mod push;
mod registry;

use std::io::Read;

use anyhow::{Context, Result};
use camino::Utf8Path;
use url::Url;

use crate::error::problem;
use crate::sandbox::Manifest;
use crate::sandbox::inspect::{MAX_COMPONENT_BYTES, too_large_error};
use crate::{net, paths};
use http_client::HttpRequest;

const OCI_PREFIX: &str = "oci://";

/// Returns whether the source is a file path, and not a URL or an OCI reference.
pub fn is_file(source: &str) -> bool {
    !source.contains("://")
}

/// Returns the source in a form that works from any folder. A path is made absolute, and a URL is
/// unchanged.
pub fn absolute(source: &str) -> Result<String> {
    if !is_file(source) {
        return Ok(source.into());
    }
    let path = paths::absolute(&paths::expand_tilde(source))?;
    Ok(path.into())
}

/// Returns the source in a form that is safe to show. A URL loses its user, password and query, any
/// of which may hold a token.
pub fn redacted(source: &str) -> String {
    let Some((scheme, after_scheme)) = source.split_once("://") else {
        return source.into();
    };
    if let Ok(url) = Url::parse(source)
        && url.scheme().starts_with("http")
    {
        return net::without_secrets(&url);
    }

    // The source is an OCI reference or a malformed URL. Its credentials end at the last `@`, not
    // counting the `@` that starts an OCI digest.
    let digest_start = after_scheme
        .rfind("@sha256:")
        .or_else(|| after_scheme.rfind("@sha512:"))
        .unwrap_or(after_scheme.len());
    let without_credentials = match after_scheme[..digest_start].rfind('@') {
        Some(at_sign) => &after_scheme[at_sign + 1..],
        None => after_scheme,
    };
    let without_query = match without_credentials.split_once('?') {
        Some((before_query, _query)) => before_query,
        None => without_credentials,
    };
    format!("{scheme}://{without_query}")
}

/// Converts an absolute source to the form that is written to the config, which other users may
/// share. A path in the home folder starts with `~/`, and a URL loses its secrets.
pub fn for_config(source: &str) -> String {
    if let Ok(home) = paths::home_dir()
        && let Ok(path_in_home) = Utf8Path::new(source).strip_prefix(home)
    {
        return format!("~/{path_in_home}");
    }
    redacted(source)
}

/// Converts a source in the config to an absolute source. A relative path starts at the config
/// file's folder.
pub fn from_config(source: &str, config_file: &Utf8Path) -> String {
    let source = source.trim();
    if !is_file(source) {
        return source.into();
    }
    let mut config_dir = paths::resolve_symlinks(config_file);
    config_dir.pop();
    config_dir.join(paths::expand_tilde(source)).into()
}

/// Reads or downloads a component.
///
/// A registry is asked for the component with the digest `pinned_sha256`, if one is given, and for
/// the source's tag only if that fails. A file or a URL ignores `pinned_sha256`. So the result may
/// have another digest, and the caller must compare the two.
pub fn fetch(source: &str, pinned_sha256: Option<&str>) -> Result<Vec<u8>> {
    if is_file(source) {
        return read_component_file(source);
    }
    let result = match source.strip_prefix(OCI_PREFIX) {
        Some(reference) => block_on(pull::pull_component(reference, pinned_sha256)),
        None => block_on(download_component(source)),
    };
    result.with_context(|| format!("cannot fetch {}", redacted(source)))
}

/// Pushes a component to an OCI registry. Returns the component's new source, which always includes
/// the tag.
pub fn publish(component: &[u8], manifest: &Manifest, destination: &str) -> Result<String> {
    let result = match destination.strip_prefix(OCI_PREFIX) {
        Some(reference) => block_on(push::push_component(reference, component, manifest)),
        None => Err(problem(
            "a plugin is published to a registry, not to a file or a URL",
            registry::REFERENCE_SYNTAX_REMEDY,
        )),
    };
    let full_reference =
        result.with_context(|| format!("cannot publish to {}", redacted(destination)))?;
    Ok(format!("{OCI_PREFIX}{full_reference}"))
}

/// Runs `future` to completion on a new single-threaded runtime.
fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(future)
}

async fn download_component(url: &str) -> Result<Vec<u8>> {
    let request = HttpRequest::get(Url::parse(url)?);
    let response = http_client::send(request).await?;
    let body_within_limit = http_client::read_success_body(response, MAX_COMPONENT_BYTES).await?;
    body_within_limit.ok_or_else(too_large_error)
}

fn read_component_file(path: &str) -> Result<Vec<u8>> {
    let remedy = "give a .wasm file, an https URL or oci://registry/name:tag";
    let file = std::fs::File::open(paths::expand_tilde(path))
        .map_err(|error| problem(format!("cannot open {path}: {error}"), remedy))?;
    if file.metadata()?.len() > MAX_COMPONENT_BYTES {
        return Err(too_large_error());
    }

    // A pipe or a growing file can yield more than its reported size, so the read has a limit too.
    let mut bytes = Vec::new();
    file.take(MAX_COMPONENT_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| problem(format!("cannot read {path}: {error}"), remedy))?;
    if bytes.len() as u64 > MAX_COMPONENT_BYTES {
        return Err(too_large_error());
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::redacted;

    #[test]
    fn a_source_is_shown_without_its_secrets() {
        assert_eq!(
            redacted("oci://me:s3same@shard.example/p@sha256:00"),
            "oci://shard.example/p@sha256:00"
        );
        assert_eq!(
            redacted("oci://example.com/p:1?token=s3same"),
            "oci://example.com/p:1"
        );
        assert_eq!(
            redacted("https://me:s3/same@example.com/p.wasm?token=s3same"),
            "https://example.com/p.wasm"
        );
        assert_eq!(redacted("/a@b/c?.wasm"), "/a@b/c?.wasm");
    }
}
