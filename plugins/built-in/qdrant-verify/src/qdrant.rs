//! A client for Qdrant's REST API, over `wasi:http`.
//!
//! Qdrant keeps *points* in named *collections*. Each point has an id and a JSON *payload*.

use std::collections::HashSet;
use std::error::Error;
use std::io::{Read, Write};

use serde_json::{Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions,
    Scheme,
};

/// The port to use if `QDRANT_URL` is `http://` and names no port. SocratiCode, the MCP server
/// whose data this plugin checks, has the same default.
pub const DEFAULT_PORT: u16 = 6333;
const TIMEOUT_NANOSECONDS: u64 = 30_000_000_000;
/// How much of a response's body an error message quotes.
const MAX_QUOTED_CHARACTERS: usize = 300;
/// How many points [`QdrantClient::scroll`] asks for at a time, unless Qdrant refuses that many.
const POINTS_PER_PAGE: u64 = 1000;

const NOT_A_URL_MESSAGE: &str = "QDRANT_URL is not a URL; write it as http://host:port";

/// The address of a Qdrant server, and the key for it. Errors are messages for the user.
pub struct QdrantClient {
    /// The server's URL without any user name or password, for messages.
    pub endpoint: String,
    scheme: Scheme,
    /// The result of `request_authority`: the host, usually with a port.
    authority: String,
    /// The path that comes before every route, without a trailing slash.
    base_path: String,
    /// Empty if no key is set.
    api_key: String,
}

/// The status and the whole body of an HTTP response.
struct HttpResponse {
    status: u16,
    body: Vec<u8>,
}

impl QdrantClient {
    /// Creates a client from `QDRANT_URL` and `QDRANT_API_KEY`.
    pub fn from_environment() -> Result<Self, String> {
        let url = trimmed_variable("QDRANT_URL");
        if url.is_empty() {
            return Err(
                "an MCP provider is verified by reading SocratiCode's data in Qdrant; set QDRANT_URL in the provider's env".into(),
            );
        }

        let Ok(uri) = url.parse::<http::Uri>() else {
            return Err(NOT_A_URL_MESSAGE.into());
        };
        let url_parts = uri.into_parts();
        let (Some(url_scheme), Some(url_authority)) = (url_parts.scheme, url_parts.authority)
        else {
            return Err(NOT_A_URL_MESSAGE.into());
        };

        let scheme = if url_scheme == http::uri::Scheme::HTTPS {
            Scheme::Https
        } else {
            Scheme::Http
        };
        let authority = request_authority(&url_scheme, &url_authority);
        let base_path = match url_parts.path_and_query {
            Some(path_and_query) => path_and_query.path().trim_end_matches('/').to_owned(),
            None => String::new(),
        };
        Ok(Self {
            endpoint: format!("{url_scheme}://{authority}{base_path}"),
            scheme,
            authority,
            base_path,
            api_key: trimmed_variable("QDRANT_API_KEY"),
        })
    }

    /// Sends a GET request. Returns the response's `result`, or `None` if Qdrant answers "not
    /// found".
    pub fn get(&self, route: &str) -> Result<Option<Value>, String> {
        let no_body = None;
        let response = self.send(&Method::Get, route, no_body);
        self.parse_response(&format!("GET {route}"), response)
    }

    /// Sends a POST request. Returns the response's `result`, or `None` if Qdrant answers "not
    /// found".
    pub fn post(&self, route: &str, body: &Value) -> Result<Option<Value>, String> {
        let response = self.send(&Method::Post, route, Some(body.to_string()));
        self.parse_response(&format!("POST {route}"), response)
    }

    /// Calls `visit` with the payload of every point in a collection, limited to `payload_fields`.
    /// Returns the number of pages that were read, which is 0 if the collection does not exist.
    ///
    /// `encoded_collection` is the collection's name, percent-encoded for a URL.
    pub fn scroll(
        &self,
        encoded_collection: &str,
        payload_fields: &[&str],
        mut visit: impl FnMut(&Value),
    ) -> Result<usize, String> {
        let mut request_body = json!({
            "limit": POINTS_PER_PAGE,
            "with_payload": {"include": payload_fields},
            "with_vector": false,
        });
        let mut seen_cursors = HashSet::new();
        let mut page_count = 0;

        loop {
            let Some(page) = self.fetch_page(encoded_collection, &mut request_body)? else {
                if page_count == 0 {
                    return Ok(0);
                }
                return Err(format!(
                    "{encoded_collection} vanished while it was being read"
                ));
            };
            page_count += 1;

            if let Some(points) = page["points"].as_array() {
                for point in points {
                    visit(&point["payload"]);
                }
            }

            let cursor = &page["next_page_offset"];
            if cursor.is_null() {
                return Ok(page_count);
            }
            let is_new_cursor = seen_cursors.insert(cursor.to_string());
            if !is_new_cursor {
                return Err(format!(
                    "Qdrant repeated the cursor {cursor} while scrolling {encoded_collection}"
                ));
            }
            request_body["offset"] = cursor.clone();
        }
    }

    /// Fetches one page of points for `scroll`, or returns `None` if the collection does not exist.
    ///
    /// In strict mode Qdrant refuses large pages, so this halves the `limit` in `request_body`
    /// until Qdrant accepts the request. Later pages reuse the lower limit.
    fn fetch_page(
        &self,
        encoded_collection: &str,
        request_body: &mut Value,
    ) -> Result<Option<Value>, String> {
        let route = format!("/collections/{encoded_collection}/points/scroll");
        loop {
            let result = self.post(&route, request_body);
            let is_page_too_large =
                matches!(&result, Err(message) if message.contains("Limit exceeded"));
            if is_page_too_large
                && let Some(limit) = request_body["limit"].as_u64()
                && limit > 1
            {
                request_body["limit"] = Value::from(limit / 2);
            } else {
                return result;
            }
        }
    }

    /// Returns the `result` field of the response that `send` gave, or `None` if Qdrant answers
    /// "not found". An error's message starts with `request_label`, such as `GET /collections/a`.
    fn parse_response(
        &self,
        request_label: &str,
        send_result: Result<HttpResponse, Box<dyn Error>>,
    ) -> Result<Option<Value>, String> {
        let endpoint = &self.endpoint;
        let response = match send_result {
            Ok(response) => response,
            Err(error) => {
                let remedy = match error.downcast_ref::<ErrorCode>() {
                    Some(ErrorCode::TlsCertificateError) => {
                        "add the issuer of Qdrant's certificate to the system's certificates, or set SSL_CERT_FILE"
                    }
                    _ => "start it, or correct QDRANT_URL",
                };
                return Err(format!(
                    "{request_label}: cannot reach Qdrant at {endpoint} ({error}); {remedy}"
                ));
            }
        };

        // A body that is not JSON becomes JSON null, and the errors below report the response.
        let mut json_body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        if (200..300).contains(&response.status)
            && let Some(result) = json_body.get_mut("result")
        {
            return Ok(Some(result.take()));
        }

        // Qdrant's own errors have `status.error`. A 404 without it means that the URL is wrong,
        // and not that a collection is missing.
        let is_qdrant_error = json_body["status"]["error"].is_string();
        let quoted_body: String = String::from_utf8_lossy(&response.body)
            .chars()
            .take(MAX_QUOTED_CHARACTERS)
            .collect();
        match response.status {
            404 if is_qdrant_error => Ok(None),
            404 => Err(format!(
                "{request_label}: 404 from {endpoint}, which does not answer like Qdrant's API; correct QDRANT_URL"
            )),
            401 => Err(format!(
                "{request_label}: 401 {quoted_body}; check QDRANT_API_KEY"
            )),
            status => Err(format!("{request_label}: {status} {quoted_body}")),
        }
    }

    /// Sends one HTTP request with an optional JSON `body`, and waits for the whole response.
    fn send(
        &self,
        method: &Method,
        route: &str,
        body: Option<String>,
    ) -> Result<HttpResponse, Box<dyn Error>> {
        let headers = Fields::new();
        if let Some(body) = &body {
            headers.append("content-type", b"application/json")?;
            headers.append("content-length", body.len().to_string().as_bytes())?;
        }
        if !self.api_key.is_empty() {
            headers.append("api-key", self.api_key.as_bytes())?;
        }

        let request = OutgoingRequest::new(headers);
        let options = RequestOptions::new();
        let outgoing_body = self
            .prepare_request(&request, &options, method, route)
            .map_err(|()| "the request is not valid")?;
        let pending_response = outgoing_handler::handle(request, Some(options))?;

        // Errors are ignored here. If the connection fails during the write, the response says why.
        if let Ok(mut stream) = outgoing_body.write() {
            let _ = stream.write_all(body.unwrap_or_default().as_bytes());
        }
        let no_trailers = None;
        let _ = OutgoingBody::finish(outgoing_body, no_trailers);

        pending_response.subscribe().block();
        // `get` gives `None` before the response is ready, and `Some(Err(()))` on a second call.
        let Some(Ok(response_or_error)) = pending_response.get() else {
            return Err("no response".into());
        };
        let response = response_or_error?;
        read_response(&response)
    }

    /// Sets the request's method, URL and timeouts, and returns the handle for writing its body.
    /// `wasi:http` gives no reason if it refuses one of the values.
    fn prepare_request(
        &self,
        request: &OutgoingRequest,
        options: &RequestOptions,
        method: &Method,
        route: &str,
    ) -> Result<OutgoingBody, ()> {
        let path = format!("{}{route}", self.base_path);
        request.set_method(method)?;
        request.set_scheme(Some(&self.scheme))?;
        request.set_authority(Some(&self.authority))?;
        request.set_path_with_query(Some(&path))?;

        options.set_connect_timeout(Some(TIMEOUT_NANOSECONDS))?;
        options.set_first_byte_timeout(Some(TIMEOUT_NANOSECONDS))?;
        options.set_between_bytes_timeout(Some(TIMEOUT_NANOSECONDS))?;

        request.body()
    }
}

fn read_response(response: &IncomingResponse) -> Result<HttpResponse, Box<dyn Error>> {
    let incoming_body = response.consume().map_err(|()| "no body")?;
    let mut stream = incoming_body.stream().map_err(|()| "no body")?;
    let mut body = Vec::new();
    stream.read_to_end(&mut body)?;
    Ok(HttpResponse {
        status: response.status(),
        body,
    })
}

/// Returns the trimmed value of an environment variable, which is empty if the variable is not set.
fn trimmed_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_owned()
}

/// Returns the `host:port` to connect to, without any `user:password@` that the URL has. If the URL
/// has no port, `http` gets `DEFAULT_PORT`, and any other scheme gets only the host.
fn request_authority(scheme: &http::uri::Scheme, authority: &http::uri::Authority) -> String {
    let host = authority.host();
    match authority.port() {
        Some(port) => format!("{host}:{port}"),
        None if *scheme == http::uri::Scheme::HTTP => format!("{host}:{DEFAULT_PORT}"),
        None => host.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_url_without_a_port_gets_qdrants() {
        for (url, expected) in [
            ("http://db/a", "db:6333"),
            ("http://[::1]", "[::1]:6333"),
            ("http://user:80@db:80/a", "db:80"),
            ("https://db", "db"),
        ] {
            let uri: http::Uri = url.parse().unwrap();
            let authority = request_authority(uri.scheme().unwrap(), uri.authority().unwrap());
            assert_eq!(authority, expected, "{url}");
        }
    }
}
