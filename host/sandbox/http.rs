//! Lets `wasi:http` requests through to granted hosts only. The host follows no redirect, so a
//! guest that follows one is checked again.

use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::gate::Gate;
use super::{Endpoint, Grant, outgoing};

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let uri = request.uri();
        let default_port = if uri.scheme() == Some(&http::uri::Scheme::HTTPS) {
            443
        } else {
            80
        };
        let wanted = Endpoint {
            host: uri.host().unwrap_or_default().to_ascii_lowercase(),
            port: uri.port_u16().unwrap_or(default_port),
        };
        // If the URL has a user name, the host that is dialled may not be the one that we checked.
        let is_plain = uri
            .authority()
            .is_some_and(|authority| !authority.as_str().contains('@'));
        if is_plain && self.endpoints.contains(&wanted) {
            let sending = outgoing::send(request, options.unwrap_or_default(), self.log.clone());
            // The client drives the connection by itself, so there is no further work to hand back.
            return Box::new(async {
                Ok((sending.await?, Box::new(async { Ok(()) }) as Pending<()>))
            });
        }
        self.deny(&Grant::Host(wanted.to_string()));
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
