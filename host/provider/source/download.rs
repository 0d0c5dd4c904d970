//! Requests for plugins' code. Every one, redirects included, must use https or stay on loopback.

use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use reqwest::Response;
use url::Url;

use crate::error::problem;
use crate::net;

const PATIENCE: Duration = Duration::from_secs(30);
/// No byte of the response comes until all of an upload has gone.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(900);
const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub accept: &'static str,
    /// With its media type.
    pub body: Option<(&'static str, Bytes)>,
    /// Goes only to the origin of `url`.
    pub authorization: Option<HeaderValue>,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            accept: "*/*",
            body: None,
            authorization: None,
        }
    }

    pub fn with_body(
        method: Method,
        url: Url,
        media_type: &'static str,
        body: impl Into<Bytes>,
    ) -> Self {
        Self {
            method,
            body: Some((media_type, body.into())),
            ..Self::get(url)
        }
    }
}

/// Follows redirects. A request with a body, which may hold a secret, is not redirected to another origin.
pub async fn send(
    Request {
        method,
        mut url,
        accept,
        body,
        authorization,
    }: Request,
) -> Result<Response> {
    let (origin, patience) = (
        url.origin(),
        if method == Method::PUT {
            UPLOAD_PATIENCE
        } else {
            PATIENCE
        },
    );
    for _ in 0..=MAX_REDIRECTS {
        check_scheme(&url)?;
        let client = net::client_for(&url)?
            .connect_timeout(PATIENCE)
            .read_timeout(patience)
            .build()?;
        let mut request = client
            .request(method.clone(), url.clone())
            .header(ACCEPT, accept);
        if let Some(authorization) = authorization.as_ref().filter(|_| url.origin() == origin) {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some((media_type, bytes)) = &body {
            request = request
                .header(CONTENT_TYPE, *media_type)
                .header(CONTENT_LENGTH, bytes.len())
                .body(bytes.clone());
        }
        let response = request
            .send()
            .await
            .map_err(|error| net::explain_error(error, &url))?;
        let Some(location) = response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection())
        else {
            return Ok(response);
        };
        url = url.join(location.to_str()?)?;
        if body.is_some() && url.origin() != origin {
            bail!(
                "it redirects to {}, and nothing was sent there",
                net::without_secrets(&url)
            );
        }
    }
    bail!("too many redirects")
}

fn check_scheme(url: &Url) -> Result<()> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if net::is_loopback(url) => Ok(()),
        scheme => Err(problem(
            format!("{scheme} is not safe for code: anyone on the way could change it"),
            "use https; http works on loopback only",
        )),
    }
}

/// The body of a successful response. None if it has more than `max_bytes`.
pub async fn body(response: Response, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    if !response.status().is_success() {
        let message = format!(
            "{} answered {}",
            net::without_secrets(response.url()),
            response.status()
        );
        return Err(problem(message, remedy_for(&response)));
    }
    net::read_body(response, max_bytes).await
}

/// What the user can do about a response that is no success.
pub fn remedy_for(response: &Response) -> String {
    let retry_after = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok());
    let when = retry_after.map_or("later".into(), |value| {
        format!("after its Retry-After: {value}")
    });
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => {
            format!("it limits how often it is asked; try again {when}")
        }
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            "put the proxy's user and password in https_proxy".into()
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "check the address, and your right to use it".into()
        }
        status if status.is_server_error() => {
            format!("the fault is the server's; try again {when}")
        }
        _ => "check the address, and what the server accepts".into(),
    }
}
