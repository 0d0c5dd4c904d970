//! Where a component comes from, or is published: a file, a URL or an OCI registry.

mod download;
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

const OCI: &str = "oci://";

pub fn is_file(source: &str) -> bool {
    !source.contains("://")
}

/// The source in a form that works from any folder: a URL as it is, and a path made absolute.
pub fn absolute(source: &str) -> Result<String> {
    Ok(if is_file(source) {
        paths::absolute(&paths::expand_tilde(source))?.into()
    } else {
        source.into()
    })
}

/// The source as it may be shown. A URL loses its user, password and query, any of which may hold a token.
pub fn redacted(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else {
        return source.into();
    };
    match Url::parse(source) {
        Ok(url) if url.scheme().starts_with("http") => net::without_secrets(&url),
        _ => {
            // The `@` before an OCI digest is not the one that ends a login.
            let digest = rest
                .rfind("@sha256:")
                .or(rest.rfind("@sha512:"))
                .unwrap_or(rest.len());
            let after_login = &rest[rest[..digest].rfind('@').map_or(0, |at| at + 1)..];
            format!(
                "{scheme}://{}",
                after_login.split('?').next().unwrap_or_default()
            )
        }
    }
}

/// An absolute source as it goes into a config that others may use.
pub fn for_config(source: &str) -> String {
    let in_home = paths::home_dir().ok().and_then(|home| {
        Some(format!(
            "~/{}",
            Utf8Path::new(source).strip_prefix(home).ok()?
        ))
    });
    in_home.unwrap_or_else(|| redacted(source))
}

/// The reverse of `for_config`.
pub fn from_config(source: &str, config_file: &Utf8Path) -> String {
    let (source, config_file) = (source.trim(), paths::resolve_symlinks(config_file));
    if is_file(source) {
        config_file
            .with_file_name("")
            .join(paths::expand_tilde(source))
            .into()
    } else {
        source.into()
    }
}

/// A registry is asked for the component with the SHA-256 `wanted`, wherever its tag now points. The caller still
/// has to compare the digests.
pub fn fetch(source: &str, wanted: Option<&str>) -> Result<Vec<u8>> {
    if is_file(source) {
        return read(source);
    }
    let fetched = block_on(async {
        if let Some(reference) = source.strip_prefix(OCI) {
            return pull::run(reference, wanted).await;
        }
        let response = download::send(download::Request::get(Url::parse(source)?)).await?;
        download::body(response, MAX_COMPONENT_BYTES)
            .await?
            .ok_or_else(too_large_error)
    });
    fetched.with_context(|| format!("cannot fetch {}", redacted(source)))
}

/// Returns where it now is, with the tag spelt out.
pub fn publish(component: &[u8], manifest: &Manifest, destination: &str) -> Result<String> {
    let reference = destination
        .strip_prefix(OCI)
        .ok_or_else(|| problem("a plugin is published to a registry", registry::FORM));
    let pushed =
        reference.and_then(|reference| block_on(push::run(reference, component, manifest)));
    Ok(OCI.to_owned()
        + &pushed.with_context(|| format!("cannot publish to {}", redacted(destination)))?)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(work)
}

fn read(path: &str) -> Result<Vec<u8>> {
    let remedy = "give a .wasm file, an https URL or oci://registry/name:tag";
    let file = std::fs::File::open(paths::expand_tilde(path))
        .map_err(|error| problem(format!("cannot open {path}: {error}"), remedy))?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_COMPONENT_BYTES {
        return Err(too_large_error());
    }
    file.take(MAX_COMPONENT_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| problem(format!("cannot read {path}: {error}"), remedy))?;
    if bytes.len() as u64 > MAX_COMPONENT_BYTES {
        Err(too_large_error())
    } else {
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_source_is_shown_without_its_secrets() {
        for (source, shown) in [
            (
                "oci://me:s3same@shard.example/p@sha256:00",
                "oci://shard.example/p@sha256:00",
            ),
            (
                "oci://example.com/p:1?token=s3same",
                "oci://example.com/p:1",
            ),
            (
                "https://me:s3/same@example.com/p.wasm?token=s3same",
                "https://example.com/p.wasm",
            ),
            ("/a@b/c?.wasm", "/a@b/c?.wasm"),
        ] {
            assert_eq!(super::redacted(source), shown);
        }
    }
}
