//! Downloads for plugins' code. Every request, redirects included, must use https or stay on loopback.

use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::Response;
use reqwest::header::{ACCEPT, LOCATION};
use url::Url;

use crate::error::problem;
use crate::net;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

/// Follows redirects. The bearer `token` goes only to the server that was asked first.
pub async fn get(mut url: Url, accept: Option<&str>, token: Option<&str>) -> Result<Response> {
    let origin = url.origin();
    for _ in 0..=MAX_REDIRECTS {
        check_scheme(&url)?;
        let client = net::client_for(&url)?.connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?;
        let mut request = client.get(url.clone()).header(ACCEPT, accept.unwrap_or("*/*"));
        if let Some(token) = token.filter(|_| url.origin() == origin) {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) else {
            return Ok(response);
        };
        url = url.join(location.to_str()?)?;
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
    net::body(response.error_for_status().map_err(reqwest::Error::without_url)?, max_bytes).await
}
