//! Converts an HTTP response with an error status to a `RequestError`.

use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Response;
use serde_json::Value;

use super::client::HttpClient;
use crate::error::problem;
use crate::mcp::error::{HttpServerError, format_rpc_error};
use crate::mcp::{Busy, RequestError};
use crate::{log, net};

const MAX_BODY_BYTES: u64 = 64 * 1024;
/// How long to wait for the body. If the server stalls, the status alone is enough for an error.
const BODY_TIMEOUT: Duration = Duration::from_secs(2);
/// How much of the body an error message quotes.
const MAX_QUOTED_CHARS: usize = 300;

/// Returns the error for a response whose status is not success.
pub async fn error_from_response(response: Response, client: &HttpClient) -> RequestError {
    let status = response.status();
    let retry_after = retry_after_delay(&response);
    let body = read_error_body(response).await;
    let rpc_error = parse_rpc_error(&body);

    // `one_line` redacts secrets. That must precede the truncation in `format_reason`, which could
    // cut a secret in half.
    let body_text = match &rpc_error {
        Some(rpc_error) => log::one_line(&format_rpc_error(rpc_error)),
        None => log::one_line(&String::from_utf8_lossy(&body)),
    };
    let reason = format_reason(&client.display_url(), status, &body_text);

    if status == StatusCode::TOO_MANY_REQUESTS || status == StatusCode::SERVICE_UNAVAILABLE {
        let busy = Busy {
            reason,
            retry_after,
        };
        // `Lost` covers every server that cannot be used. The caller downcasts to find `Busy`.
        return RequestError::Lost(busy.into());
    }
    if status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN {
        let remedy = "put a key that the server accepts in the provider's \"headers\"; OAuth is not supported";
        return RequestError::Lost(problem(reason, remedy));
    }
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        let remedy = "put the proxy's user and password in its variable, such as http_proxy";
        return RequestError::Lost(problem(reason, remedy));
    }
    if client.has_session_id() && means_session_expired(status, &body_text) {
        return RequestError::SessionExpired;
    }
    // A JSON-RPC error shows that an MCP server read the request, whatever the status.
    if let Some(rpc_error) = rpc_error {
        return RequestError::Rejected(rpc_error);
    }
    if status == StatusCode::NOT_FOUND || status == StatusCode::METHOD_NOT_ALLOWED {
        return RequestError::rejected(format!(
            "{reason}; check the URL, which for Streamable HTTP often ends in /mcp"
        ));
    }
    if status.is_client_error() {
        return RequestError::rejected(reason);
    }
    // What is left is a 5xx status, or a redirect without a valid target.
    RequestError::Lost(HttpServerError(reason).into())
}

/// Reads the body. The result is empty if the body is too large, too slow or unreadable.
async fn read_error_body(response: Response) -> Vec<u8> {
    let body_future = net::read_body(response, MAX_BODY_BYTES);
    let Ok(read_result) = tokio::time::timeout(BODY_TIMEOUT, body_future).await else {
        return Vec::new();
    };
    match read_result {
        Ok(Some(body)) => body,
        Ok(None) | Err(_) => Vec::new(),
    }
}

/// Returns the JSON-RPC error object in a body, if it has one.
fn parse_rpc_error(body: &[u8]) -> Option<Value> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let rpc_error = json.get("error")?;
    // Other kinds of server send an `error` field too, but JSON-RPC's has an integer `code`.
    if !rpc_error["code"].is_i64() {
        return None;
    }
    Some(rpc_error.clone())
}

/// Formats the status, and quotes the start of the body unless that is an HTML page.
fn format_reason(url: &str, status: StatusCode, body_text: &str) -> String {
    let is_html = body_text.starts_with('<');
    if body_text.is_empty() || is_html {
        return format!("{url} answered {status}");
    }
    let quote: String = body_text.chars().take(MAX_QUOTED_CHARS).collect();
    format!("{url} answered {status}: {quote}")
}

/// Returns whether a response says that the server does not know the session id. The protocol
/// prescribes 404 for that, but servers made from the SDKs' examples send 400.
fn means_session_expired(status: StatusCode, body_text: &str) -> bool {
    match status {
        StatusCode::NOT_FOUND => true,
        StatusCode::BAD_REQUEST => body_text.to_lowercase().contains("session"),
        _ => false,
    }
}

fn retry_after_delay(response: &Response) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    parse_retry_after(header, Timestamp::now())
}

/// Parses a `Retry-After` header, which is a number of seconds or a date. A past date gives zero.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let retry_at = DateTimeParser::new().parse_timestamp(header).ok()?;
    let seconds = retry_at.duration_since(now).as_secs().max(0);
    Some(Duration::from_secs(seconds as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        let cases = [
            ("120", Some(120)),
            ("Thu, 01 Jan 2026 00:01:30 GMT", Some(90)),
            ("Wed, 31 Dec 2025 23:00:00 GMT", Some(0)),
            ("-1", None),
            ("soon", None),
        ];
        for (header, expected_seconds) in cases {
            let seconds = parse_retry_after(header, now).map(|delay| delay.as_secs());
            assert_eq!(seconds, expected_seconds, "{header}");
        }
    }
}
