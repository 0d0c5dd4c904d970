//! One repository in an OCI registry. It logs in when it is challenged.
//!
//! The crate `oci-client` (0.18) cannot replace this. It takes no policy for redirects, so it sends the user's
//! login to a token server that a redirect's target names, and it reads a manifest of any size into memory.

use anyhow::{Result, anyhow};
use http::{HeaderValue, StatusCode};
use oci_spec::distribution::Reference;
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::download::{self, Request};
use super::login::Login;
use crate::error::problem;
use crate::net;

pub const WASM_LAYER: &str = "application/wasm";
pub const FORM: &str = "write oci://registry/name:tag";

pub struct Repository {
    pub reference: Reference,
    /// Ends in a slash.
    url: Url,
    /// The rights that we need, as a token server names them.
    scope: String,
    /// Looked up at the first challenge, since a credential helper may prompt the user.
    login: Option<Login>,
    authorization: Option<HeaderValue>,
}

impl Repository {
    /// `actions` is `pull`, or `pull,push`.
    pub async fn connect(reference: &str, actions: &str) -> Result<Self> {
        let reference: Reference = reference
            .parse()
            .map_err(|error| problem(format!("{error}"), FORM))?;
        let (registry, name) = (reference.resolve_registry(), reference.repository());
        let plain = Url::parse(&format!("http://{registry}/v2/"))?;
        // A registry on loopback may or may not have TLS. One that has it drops a plain request, or answers 400.
        let is_plain = net::is_loopback(&plain)
            && download::send(Request::get(plain))
                .await
                .is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST);
        let url = Url::parse(&format!(
            "{}://{registry}/v2/{name}/",
            if is_plain { "http" } else { "https" }
        ))?;
        Ok(Self {
            url,
            scope: format!("repository:{name}:{actions}"),
            reference,
            login: None,
            authorization: None,
        })
    }

    pub fn url_of(&self, segments: &[&str]) -> Result<Url> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| anyhow!("{} has no path", self.url))?
            .pop_if_empty()
            .extend(segments);
        Ok(url)
    }

    /// Fails unless the response is a success.
    pub async fn send(&mut self, mut request: Request) -> Result<Response> {
        // An upload, like a blob's redirect, may lead to a store that must see neither our token nor our login.
        let origin = self.url.origin();
        request.authorization = self
            .authorization
            .clone()
            .filter(|_| request.url.origin() == origin);
        let mut response = download::send(request.clone()).await?;
        let is_own = request.url.origin() == origin && response.url().origin() == origin;
        if response.status() == StatusCode::UNAUTHORIZED && is_own {
            let login = self
                .login
                .get_or_insert_with(|| Login::look_up(self.reference.resolve_registry()));
            self.authorization = login.answer(&response, &self.scope).await?;
            if self.authorization.is_some() {
                response = download::send(Request {
                    authorization: self.authorization.clone(),
                    ..request
                })
                .await?;
            }
        }
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(response).await)
        }
    }

    /// The error for a failed response, with the registry's own message if it gave one.
    async fn refusal(&self, mut response: Response) -> anyhow::Error {
        let status = response.status();
        let body: Value =
            serde_json::from_slice(&response.chunk().await.ok().flatten().unwrap_or_default())
                .unwrap_or_default();
        let words = body["errors"][0]["message"].as_str().unwrap_or_default();
        if response.url().origin() != self.url.origin() {
            let store = response.url().origin().ascii_serialization();
            return problem(
                format!("{store}, to which the registry sent us, answered {status}"),
                "try again later, or tell whoever runs the registry",
            );
        }
        let message = format!("the registry answered {status} {words}");
        let (message, registry) = (message.trim_end(), self.reference.registry());
        match (status, &self.login) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(login)) => problem(
                format!("{message}; {}", login.description),
                format!("check the name, or run: docker login {registry}"),
            ),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, None) => problem(
                message,
                format!("check the name, and that {registry} lets you in from this network"),
            ),
            (StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST, _) => {
                problem(message, "check the name and the tag")
            }
            _ => problem(message, download::remedy_for(&response)),
        }
    }
}
