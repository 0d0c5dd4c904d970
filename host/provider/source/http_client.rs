//! Sends the HTTP requests that download and upload plugins. Every request, including each
//! redirect, must use https or stay on loopback.

use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use reqwest::Response;
use url::Url;

use crate::error::problem;
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// An upload needs a longer read timeout, since its response starts only after the whole body has
/// been sent.
const UPLOAD_READ_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_REDIRECTS: usize = 10;

/// An HTTP request that can be sent more than once.
#[derive(Clone)]
pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    /// The value of the `Accept` header.
    pub accept: &'static str,
    pub body: Option<RequestBody>,
    /// The value of the `Authorization` header. It is not sent after a redirect to another origin.
    pub authorization: Option<HeaderValue>,
}

/// The body of an [`HttpRequest`], with its `Content-Type`.
#[derive(Clone)]
pub struct RequestBody {
    media_type: &'static str,
    bytes: Bytes,
}

impl HttpRequest {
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
        bytes: impl Into<Bytes>,
    ) -> Self {
        let body = RequestBody {
            media_type,
            bytes: bytes.into(),
        };
        Self {
            method,
            body: Some(body),
            ..Self::get(url)
        }
    }
}

/// Sends the request, and follows redirects. A response with an error status is returned as `Ok`.
///
/// Fails if a request with a body is redirected to another origin, since the body may hold a
/// secret.
pub async fn send(request: HttpRequest) -> Result<Response> {
    let mut url = request.url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let response = send_once(&request, &url).await?;
        if !response.status().is_redirection() {
            return Ok(response);
        }
        let Some(location) = response.headers().get(LOCATION) else {
            return Ok(response);
        };

        url = url.join(location.to_str()?)?;
        if request.body.is_some() && url.origin() != request.url.origin() {
            bail!(
                "the server redirects to {}, and nothing was sent there",
                net::without_secrets(&url)
            );
        }
    }
    bail!("too many redirects")
}

/// Sends the request to `url`, which is the request's own URL or the target of a redirect.
async fn send_once(request: &HttpRequest, url: &Url) -> Result<Response> {
    check_scheme(url)?;
    let is_upload = request.method == Method::PUT;
    let read_timeout = if is_upload {
        UPLOAD_READ_TIMEOUT
    } else {
        READ_TIMEOUT
    };
    let client = net::client_for(url)?
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(read_timeout)
        .build()?;

    let mut builder = client
        .request(request.method.clone(), url.clone())
        .header(ACCEPT, request.accept);
    if let Some(authorization) = &request.authorization
        && url.origin() == request.url.origin()
    {
        builder = builder.header(AUTHORIZATION, authorization);
    }
    if let Some(body) = &request.body {
        builder = builder
            .header(CONTENT_TYPE, body.media_type)
            .header(CONTENT_LENGTH, body.bytes.len())
            .body(body.bytes.clone());
    }

    builder
        .send()
        .await
        .map_err(|error| net::explain_error(error, url))
}

/// Fails unless `url` uses https, or http on loopback.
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

/// Reads the response's body. Returns `None` if the body is longer than `max_bytes`. Fails if the
/// response's status is not a success.
pub async fn read_success_body(response: Response, max_bytes: u64) -> Result<Option<Vec<u8>>> {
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

/// Returns what the user can do about a response with an error status.
pub fn remedy_for(response: &Response) -> String {
    let when_to_retry = if let Some(header) = response.headers().get(RETRY_AFTER)
        && let Ok(retry_after) = header.to_str()
    {
        format!("after its Retry-After: {retry_after}")
    } else {
        "later".to_owned()
    };

    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => {
            format!("the server limits how often it is asked; try again {when_to_retry}")
        }
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            "put the proxy's user and password in https_proxy".into()
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            "check the address, and your right to use it".into()
        }
        status if status.is_server_error() => {
            format!("the fault is the server's; try again {when_to_retry}")
        }
        _ => "check the address, and what the server accepts".into(),
    }
}
