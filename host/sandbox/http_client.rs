//! Sends the HTTP requests of a guest (a running plugin), once `GrantChecker` has allowed them.
//!
//! This replaces wasmtime's own client, which supports neither the system's certificates nor
//! proxies.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

use crate::log::{Level, ProviderLog};
use crate::net;

/// The value of each timeout that the guest does not set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Sends the request, and returns when the response's headers have arrived. The body is streamed.
pub async fn send(
    request: http::Request<WasiBody>,
    options: RequestOptions,
    log: ProviderLog,
) -> Result<http::Response<WasiBody>, Error> {
    let request = request.map(to_reqwest_body);
    let request = reqwest::Request::try_from(request).map_err(|_| Error::HttpRequestUriInvalid)?;

    let connect_timeout = options.connect_timeout.unwrap_or(DEFAULT_TIMEOUT);
    let first_byte_timeout = options.first_byte_timeout.unwrap_or(DEFAULT_TIMEOUT);
    let between_bytes_timeout = options.between_bytes_timeout.unwrap_or(DEFAULT_TIMEOUT);
    // reqwest has a single timeout for all reads, so it gets the longer of the two. The first
    // byte's timeout is enforced separately below.
    let read_timeout = first_byte_timeout.max(between_bytes_timeout);
    let client = build_client(request.url(), connect_timeout, read_timeout)
        .map_err(|error| Error::InternalError(Some(format!("{error:#}"))))?;

    let result = tokio::time::timeout(first_byte_timeout, client.execute(request)).await;
    let response = match result {
        Ok(Ok(response)) => http::Response::<reqwest::Body>::from(response),
        Ok(Err(error)) => return Err(to_wasi_error(error, &log)),
        Err(_elapsed) => return Err(Error::ConnectionReadTimeout),
    };
    Ok(response.map(|body| to_wasi_body(body, log)))
}

fn to_reqwest_body(body: WasiBody) -> reqwest::Body {
    reqwest::Body::wrap(SyncBody(Mutex::new(body)))
}

fn to_wasi_body(body: reqwest::Body, log: ProviderLog) -> WasiBody {
    body.map_err(move |error| to_wasi_error(error, &log))
        .boxed_unsync()
}

fn build_client(
    url: &Url,
    connect_timeout: Duration,
    read_timeout: Duration,
) -> anyhow::Result<reqwest::Client> {
    let client = net::client_for(url)?
        .connect_timeout(connect_timeout)
        .read_timeout(read_timeout)
        .build()?;
    Ok(client)
}

/// Converts reqwest's error to a WASI error code. A code carries no details, so this also logs the
/// error, unless it is a timeout or a refused connection.
fn to_wasi_error(error: reqwest::Error, log: &ProviderLog) -> Error {
    let is_connect_error = error.is_connect();
    if error.is_timeout() {
        return if is_connect_error {
            Error::ConnectionTimeout
        } else {
            Error::ConnectionReadTimeout
        };
    }

    // The URL may hold secrets, so it is kept out of the log.
    let error = anyhow::Error::new(error.without_url());
    let io_error_kind = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<io::Error>())
        .map(io::Error::kind);
    if is_connect_error && io_error_kind == Some(ErrorKind::ConnectionRefused) {
        return Error::ConnectionRefused;
    }

    let message = format!("{error:#}");
    log.write_host_message(Level::Warn, &message);
    if !is_connect_error {
        return Error::HttpProtocolError;
    }

    // reqwest has no error types for DNS and certificate failures, so only its message shows them.
    if message.contains("dns error") {
        Error::DnsError {
            rcode: None,
            info_code: None,
        }
    } else if message.contains("certificate") {
        Error::TlsCertificateError
    } else {
        Error::DestinationUnavailable
    }
}

/// Wraps a guest's request body in a mutex to make it `Sync`, which reqwest requires.
struct SyncBody(Mutex<WasiBody>);

impl Body for SyncBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let mutex = &mut self.get_mut().0;
        let body = mutex.get_mut().unwrap_or_else(PoisonError::into_inner);
        Pin::new(body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_ok_and(|body| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self.0.lock() {
            Ok(body) => body.size_hint(),
            Err(_) => SizeHint::default(),
        }
    }
}
