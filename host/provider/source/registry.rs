//! [`OciRepository`]: a client for one repository in an OCI registry, which logs in when the
//! registry asks.
//!
//! The crate `oci-client` (0.18) cannot replace this module. It has no redirect policy, so it sends
//! the user's login to any token server that a redirect's target names. It also reads a manifest of
//! any size into memory.

use anyhow::{Result, anyhow};
use http::{HeaderValue, StatusCode};
use oci_spec::distribution::Reference;
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::http_client::{self, HttpRequest};
use super::login::Login;
use crate::error::problem;
use crate::net;

/// The media type of the layer that holds a component.
pub const WASM_LAYER_TYPE: &str = "application/wasm";
/// The remedy for a reference that has the wrong form.
pub const REFERENCE_SYNTAX_REMEDY: &str = "write oci://registry/name:tag";

/// A client for one repository in an OCI registry.
pub struct OciRepository {
    pub reference: Reference,
    /// The repository's URL, `<scheme>://<registry>/v2/<name>/`.
    base_url: Url,
    /// The access to request from a token server, such as `repository:<name>:pull`.
    scope: String,
    /// Loaded only when the registry first answers 401, since a credential helper may prompt the
    /// user.
    login: Option<Login>,
    /// The `Authorization` header from the latest login.
    authorization: Option<HeaderValue>,
}

impl OciRepository {
    /// Creates a client for `reference`, which has no `oci://` prefix. `actions` is the access to
    /// ask a token server for: `pull` or `pull,push`.
    pub async fn connect(reference: &str, actions: &str) -> Result<Self> {
        let reference = reference
            .parse::<Reference>()
            .map_err(|error| problem(error.to_string(), REFERENCE_SYNTAX_REMEDY))?;
        let registry = reference.resolve_registry();
        let name = reference.repository();

        let scheme = detect_scheme(registry).await?;
        let base_url = Url::parse(&format!("{scheme}://{registry}/v2/{name}/"))?;
        let scope = format!("repository:{name}:{actions}");
        Ok(Self {
            reference,
            base_url,
            scope,
            login: None,
            authorization: None,
        })
    }

    /// Returns the repository's URL with `segments` appended to its path.
    pub fn url_for(&self, segments: &[&str]) -> Result<Url> {
        let mut url = self.base_url.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("{} has no path", self.base_url))?
            // `base_url` ends in a slash, which would otherwise be doubled.
            .pop_if_empty()
            .extend(segments);
        Ok(url)
    }

    /// Sends the request. If the registry answers 401, logs in and sends the request again. Fails
    /// unless the final response is a success.
    pub async fn send(&mut self, mut request: HttpRequest) -> Result<Response> {
        // An upload URL or a redirect may lead to a separate storage server, which must get neither
        // the registry's token nor the user's login.
        let is_request_to_registry = self.is_registry_url(&request.url);
        request.authorization = if is_request_to_registry {
            self.authorization.clone()
        } else {
            None
        };
        let mut response = http_client::send(request.clone()).await?;

        // After a redirect, `response.url()` is the redirect's target.
        let is_response_from_registry = self.is_registry_url(response.url());
        if response.status() == StatusCode::UNAUTHORIZED
            && is_request_to_registry
            && is_response_from_registry
        {
            let registry = self.reference.resolve_registry();
            let login = self.login.get_or_insert_with(|| Login::load(registry));
            self.authorization = login.authorization_for(&response, &self.scope).await?;
            // With no authorization to try, the 401 becomes the error below.
            if self.authorization.is_some() {
                request.authorization = self.authorization.clone();
                response = http_client::send(request).await?;
            }
        }

        if !response.status().is_success() {
            return Err(self.error_for(response).await);
        }
        Ok(response)
    }

    fn is_registry_url(&self, url: &Url) -> bool {
        url.origin() == self.base_url.origin()
    }

    /// Returns the error for a response with an error status, including the registry's own message
    /// if any.
    async fn error_for(&self, mut response: Response) -> anyhow::Error {
        let status = response.status();
        let registry_message = read_error_message(&mut response).await;
        if !self.is_registry_url(response.url()) {
            let storage_server = response.url().origin().ascii_serialization();
            return problem(
                format!("{storage_server}, to which the registry sent us, answered {status}"),
                "try again later, or tell whoever runs the registry",
            );
        }

        let message = format!("the registry answered {status} {registry_message}");
        let message = message.trim_end();
        // Show `docker.io`, and not the `index.docker.io` that `resolve_registry` gives.
        let registry = self.reference.registry();
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => match &self.login {
                Some(login) => problem(
                    format!("{message}; {}", login.rejection_note),
                    format!("check the name, or run: docker login {registry}"),
                ),
                None => problem(
                    message,
                    format!("check the name, and that {registry} lets you in from this network"),
                ),
            },
            StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST => {
                problem(message, "check the name and the tag")
            }
            _ => problem(message, http_client::remedy_for(&response)),
        }
    }
}

/// Returns `http` for a registry on loopback that has no TLS, and `https` for any other registry.
async fn detect_scheme(registry: &str) -> Result<&'static str> {
    let http_url = Url::parse(&format!("http://{registry}/v2/"))?;
    if !net::is_loopback(&http_url) {
        return Ok("https");
    }
    // A server that expects TLS drops a plain request, or answers 400.
    match http_client::send(HttpRequest::get(http_url)).await {
        Ok(response) if response.status() != StatusCode::BAD_REQUEST => Ok("http"),
        _ => Ok("https"),
    }
}

/// Returns the first message in a registry's JSON error response, or an empty string if there is
/// none. Only the first chunk of the body is read.
async fn read_error_message(response: &mut Response) -> String {
    let Ok(Some(chunk)) = response.chunk().await else {
        return String::new();
    };
    let body: Value = serde_json::from_slice(&chunk).unwrap_or_default();
    let message = body["errors"][0]["message"].as_str().unwrap_or_default();
    message.to_owned()
}
