//! Lets `wasi:http` requests through to granted hosts only. The host follows no redirect, so a
//! guest that does comes by here again.

use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::host::Gate;
use super::{Grant, outgoing};

#[derive(Clone, PartialEq)]
pub struct Endpoint {
    host: String,
    port: u16,
}

impl Endpoint {
    pub fn in_url(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Some(Self { host: url.host_str()?.into(), port: url.port_or_known_default()? })
    }

    /// `host:port`, or a bare host's ports 80 and 443. Empty if it is neither.
    pub fn in_authority(authority: &str) -> Vec<Self> {
        let is_plain =
            authority.len() <= 260 && authority.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        let schemes = ["http", "https"].into_iter().filter(|_| is_plain);
        schemes.filter_map(|scheme| Self::in_url(&format!("{scheme}://{authority}"))).collect()
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let uri = request.uri();
        let default_port = if uri.scheme() == Some(&http::uri::Scheme::HTTPS) { 443 } else { 80 };
        let wanted = Endpoint {
            host: uri.host().unwrap_or_default().to_ascii_lowercase(),
            port: uri.port_u16().unwrap_or(default_port),
        };
        // With a user name in it, the authority that gets dialled is not the one we checked.
        let is_plain = uri.authority().is_some_and(|authority| !authority.as_str().contains('@'));
        if is_plain && self.endpoints.contains(&wanted) {
            let sending = outgoing::send(request, options.unwrap_or_default(), self.log.clone());
            // The client drives the connection by itself, so there is no further work to hand back.
            return Box::new(async { Ok((sending.await?, Box::new(async { Ok(()) }) as Pending<()>)) });
        }
        self.deny(&Grant::Host(wanted.to_string()));
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
