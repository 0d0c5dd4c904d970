//! Sends a guest's granted request. wasmtime's own client knows neither the system's certificates
//! nor proxies, so ours takes its place.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use crate::log::{Level, ProviderLog};
use crate::net;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub async fn send(
    request: http::Request<WasiBody>,
    options: RequestOptions,
    log: ProviderLog,
) -> Result<http::Response<WasiBody>, Error> {
    let request = request.map(|body| reqwest::Body::wrap(SharedBody(Mutex::new(body))));
    let request = reqwest::Request::try_from(request).map_err(|_| Error::HttpRequestUriInvalid)?;
    let [connect, first_byte, between_bytes] = [
        options.connect_timeout,
        options.first_byte_timeout,
        options.between_bytes_timeout,
    ]
    .map(|timeout| timeout.unwrap_or(DEFAULT_TIMEOUT));
    // The client has a single timeout for all reads, so it gets the longer of the two. The first
    // byte's timeout is enforced separately below.
    let client = net::client_for(request.url())
        .and_then(|client| {
            Ok(client
                .connect_timeout(connect)
                .read_timeout(first_byte.max(between_bytes))
                .build()?)
        })
        .map_err(|error| Error::InternalError(Some(format!("{error:#}"))))?;
    let response = tokio::time::timeout(first_byte, client.execute(request))
        .await
        .map_err(|_| Error::ConnectionReadTimeout)?;
    let response =
        http::Response::<reqwest::Body>::from(response.map_err(|error| for_guest(error, &log))?);
    Ok(response.map(|body| {
        body.map_err(move |error| for_guest(error, &log))
            .boxed_unsync()
    }))
}

/// Turns the client's error into a WASI error code. Where the code hides the cause, the cause is logged.
fn for_guest(error: reqwest::Error, log: &ProviderLog) -> Error {
    let (is_connect, is_timeout) = (error.is_connect(), error.is_timeout());
    let error = anyhow::Error::new(error.without_url());
    let io_kind = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<io::Error>())
        .map(io::Error::kind);
    let text = format!("{error:#}");
    let code = match (is_connect, is_timeout) {
        (true, true) => return Error::ConnectionTimeout,
        (false, true) => return Error::ConnectionReadTimeout,
        (true, false) if io_kind == Some(ErrorKind::ConnectionRefused) => {
            return Error::ConnectionRefused;
        }
        // The client has no error types for DNS and certificate failures, so we go by its message.
        (true, false) if text.contains("dns error") => Error::DnsError {
            rcode: None,
            info_code: None,
        },
        (true, false) if text.contains("certificate") => Error::TlsCertificateError,
        (true, false) => Error::DestinationUnavailable,
        (false, false) => Error::HttpProtocolError,
    };
    log.write(Level::Warn, None, &text);
    code
}

/// The client wants a body that threads can share, which a guest's is not.
struct SharedBody(Mutex<WasiBody>);

impl Body for SharedBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(
            self.get_mut()
                .0
                .get_mut()
                .unwrap_or_else(PoisonError::into_inner),
        )
        .poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_ok_and(|body| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0
            .lock()
            .map(|body| body.size_hint())
            .unwrap_or_default()
    }
}
