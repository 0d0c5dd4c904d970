//! Qdrant's REST interface, over `wasi:http`.

use std::collections::HashSet;
use std::io::{Read, Write};

use serde_json::{Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};

const TIMEOUT_NANOSECONDS: u64 = 30_000_000_000;
const QUOTED_CHARS: usize = 300;
const PAGE_POINTS: u64 = 1000;

pub struct Qdrant {
    /// Qdrant's URL without any password, for showing.
    pub endpoint: String,
    scheme: Scheme,
    authority: String,
    base_path: String,
    api_key: String,
}

impl Qdrant {
    pub fn from_environment() -> Result<Self, String> {
        let variable = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
        let url = variable("QDRANT_URL");
        if url.is_empty() {
            return Err(
                "an MCP provider is verified by reading SocratiCode's data in Qdrant; set QDRANT_URL in its env".into(),
            );
        }
        let parts = url
            .parse::<http::Uri>()
            .map(http::Uri::into_parts)
            .unwrap_or_default();
        let (Some(scheme), Some(authority)) = (parts.scheme, parts.authority) else {
            return Err("QDRANT_URL is not a URL; write it as http://host:port".into());
        };
        let authority = authority
            .as_str()
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .to_owned();
        let base_path = parts
            .path_and_query
            .map(|rest| rest.path().trim_end_matches('/').to_owned())
            .unwrap_or_default();
        Ok(Self {
            endpoint: format!("{scheme}://{authority}{base_path}"),
            scheme: if scheme == http::uri::Scheme::HTTPS {
                Scheme::Https
            } else {
                Scheme::Http
            },
            authority,
            base_path,
            api_key: variable("QDRANT_API_KEY"),
        })
    }

    /// The reply's `result`, or None if Qdrant says that there is no such thing. With a body, it is a POST.
    pub fn call(&self, route: &str, body: Option<Value>) -> Result<Option<Value>, String> {
        let what = format!("{} {route}", if body.is_some() { "POST" } else { "GET" });
        let sent = self.send(route, body.map(|body| body.to_string()));
        let (status, reply) = sent.map_err(|error| {
            let remedy = match error.downcast_ref() {
                Some(ErrorCode::TlsCertificateError) => {
                    "add its authority to the system's certificates, or set SSL_CERT_FILE"
                }
                _ => "start it, or correct QDRANT_URL",
            };
            format!(
                "{what}: cannot reach Qdrant at {} ({error}); {remedy}",
                self.endpoint
            )
        })?;
        let quoted = String::from_iter(String::from_utf8_lossy(&reply).chars().take(QUOTED_CHARS));
        match (status, serde_json::from_slice::<Value>(&reply)) {
            (404, Ok(reply)) if reply["status"]["error"].is_string() => Ok(None),
            (404, _) => Err(format!(
                "{what}: 404, and not from Qdrant's API at {}; correct QDRANT_URL",
                self.endpoint
            )),
            (401, _) => Err(format!("{what}: 401 {quoted}; check QDRANT_API_KEY")),
            (200..300, Ok(Value::Object(mut reply))) if reply.contains_key("result") => {
                Ok(reply.remove("result"))
            }
            _ => Err(format!("{what}: {status} {quoted}")),
        }
    }

    /// Calls `visit` with these payload fields of every point. Returns the number of pages.
    pub fn scroll(
        &self,
        collection: &str,
        fields: &[&str],
        mut visit: impl FnMut(&Value),
    ) -> Result<usize, String> {
        let mut body = json!({"limit": PAGE_POINTS, "with_payload": {"include": fields}, "with_vector": false});
        let mut cursors = HashSet::new();
        while let Some(page) = self.page(collection, &mut body)? {
            page["points"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|point| visit(&point["payload"]));
            body["offset"] = page["next_page_offset"].clone();
            if !cursors.insert(body["offset"].to_string()) {
                return Err(format!(
                    "Qdrant repeated the cursor {} while scrolling {collection}",
                    body["offset"]
                ));
            }
            if body["offset"].is_null() {
                return Ok(cursors.len());
            }
        }
        if cursors.is_empty() {
            Ok(0)
        } else {
            Err(format!("{collection} vanished while it was being read"))
        }
    }

    /// In strict mode Qdrant refuses large pages, so this lowers the limit in `body` until one is accepted.
    fn page(&self, collection: &str, body: &mut Value) -> Result<Option<Value>, String> {
        loop {
            match (
                self.call(
                    &format!("/collections/{collection}/points/scroll"),
                    Some(body.clone()),
                ),
                body["limit"].as_u64(),
            ) {
                (Err(refusal), Some(limit @ 2..)) if refusal.contains("Limit exceeded") => {
                    body["limit"] = (limit / 2).into()
                }
                (page, _) => return page,
            }
        }
    }

    fn send(
        &self,
        route: &str,
        body: Option<String>,
    ) -> Result<(u16, Vec<u8>), Box<dyn std::error::Error>> {
        let headers = Fields::new();
        if let Some(body) = &body {
            headers.append("content-type", b"application/json")?;
            headers.append("content-length", body.len().to_string().as_bytes())?;
        }
        if !self.api_key.is_empty() {
            headers.append("api-key", self.api_key.as_bytes())?;
        }
        let (request, options) = (OutgoingRequest::new(headers), RequestOptions::new());
        let outgoing = (request.set_method(if body.is_some() {
            &Method::Post
        } else {
            &Method::Get
        }))
        .and(request.set_scheme(Some(&self.scheme)))
        .and(request.set_authority(Some(&self.authority)))
        .and(request.set_path_with_query(Some(&format!("{}{route}", self.base_path))))
        .and(options.set_connect_timeout(Some(TIMEOUT_NANOSECONDS)))
        .and(options.set_first_byte_timeout(Some(TIMEOUT_NANOSECONDS)))
        .and(options.set_between_bytes_timeout(Some(TIMEOUT_NANOSECONDS)))
        .and(request.body())
        .map_err(|()| "the request is not valid")?;
        let pending = outgoing_handler::handle(request, Some(options))?;
        // If the connection fails while we write, the response says why.
        let _ = outgoing
            .write()
            .map(|mut stream| stream.write_all(body.unwrap_or_default().as_bytes()));
        let _ = OutgoingBody::finish(outgoing, None);
        pending.subscribe().block();
        let response = pending.get().and_then(Result::ok).ok_or("no response")??;
        let incoming = response.consume().map_err(|()| "no body")?;
        let mut reply = Vec::new();
        incoming
            .stream()
            .map_err(|()| "no body")?
            .read_to_end(&mut reply)?;
        Ok((response.status(), reply))
    }
}
