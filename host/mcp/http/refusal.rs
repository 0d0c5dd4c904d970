//! What an HTTP status other than success means for a request.

use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use jiff::Timestamp;
use reqwest::Response;
use serde_json::Value;

use super::link::Link;
use crate::error::problem;
use crate::mcp::failure::{ServerFault, describe};
use crate::mcp::{Busy, Failure};
use crate::{log, net};

const MAX_BODY_BYTES: u64 = 64 << 10;
/// A server that stalls in the middle of its complaint has said enough by its status.
const BODY_PATIENCE: Duration = Duration::from_secs(2);
const QUOTED_CHARS: usize = 300;

pub async fn of(response: Response, link: &Link) -> Failure {
    let status = response.status();
    let retry_after = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| pause_in(value.to_str().ok()?, Timestamp::now()));
    let body = tokio::time::timeout(BODY_PATIENCE, net::read_body(response, MAX_BODY_BYTES)).await;
    let body = body.ok().and_then(Result::ok).flatten().unwrap_or_default();
    let json = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    let rpc_error = json.get("error").filter(|error| error["code"].is_i64());
    // Cleaned before it is cut, which could otherwise leave half a secret.
    let words =
        log::one_line(&rpc_error.map_or_else(|| String::from_utf8_lossy(&body).into(), describe));
    let reason = match String::from_iter(words.chars().take(QUOTED_CHARS)) {
        words if words.is_empty() || words.starts_with('<') => {
            format!("{} answered {status}", link.name())
        }
        words => format!("{} answered {status}: {words}", link.name()),
    };
    // The protocol says 404 for a forgotten session. Servers made from the SDKs' examples say 400.
    let is_about_session =
        status == StatusCode::BAD_REQUEST && words.to_lowercase().contains("session");
    match (status, rpc_error) {
        (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, _) => Failure::Lost(
            Busy {
                reason,
                retry_after,
            }
            .into(),
        ),
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => problem(
            reason,
            "put a key that it accepts in the provider's \"headers\"; OAuth is not supported",
        )
        .into(),
        (StatusCode::PROXY_AUTHENTICATION_REQUIRED, _) => problem(
            reason,
            "put the proxy's user and password in its variable, such as http_proxy",
        )
        .into(),
        _ if link.has_session() && (status == StatusCode::NOT_FOUND || is_about_session) => {
            Failure::Expired
        }
        (_, Some(error)) => Failure::Rejected(error.clone()),
        (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => Failure::rejected(
            reason + "; check the URL, which for Streamable HTTP often ends in /mcp",
        ),
        _ if status.is_client_error() => Failure::rejected(reason),
        _ => Failure::Lost(ServerFault(reason).into()),
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn pause_in(header: &str, now: Timestamp) -> Option<Duration> {
    let until = |date| {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()
    };
    let seconds = header
        .trim()
        .parse()
        .ok()
        .or_else(|| Some(until(header)?.duration_since(now).as_secs().max(0) as u64));
    seconds.map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        let headers = [
            "120",
            "Thu, 01 Jan 2026 00:01:30 GMT",
            "Wed, 31 Dec 2025 23:00:00 GMT",
            "-1",
            "soon",
        ];
        let seconds = headers.map(|header| pause_in(header, now).map(|pause| pause.as_secs()));
        assert_eq!(seconds, [Some(120), Some(90), Some(0), None, None]);
    }
}
