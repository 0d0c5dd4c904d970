//! The least of an HTTP client: it follows redirects, as real ones do.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use crate::Summary;

pub fn send(url: &str, body: Option<&[u8]>) -> Summary {
    let (scheme, rest) = url.split_once("://").ok_or("the URL needs a scheme")?;
    let (authority, path) = rest.split_once('/').ok_or("the URL needs a path")?;
    let request = OutgoingRequest::new(Fields::new());
    request
        .set_method(if body.is_some() {
            &Method::Post
        } else {
            &Method::Get
        })
        .unwrap();
    request
        .set_scheme(Some(if scheme == "https" {
            &Scheme::Https
        } else {
            &Scheme::Http
        }))
        .unwrap();
    request.set_authority(Some(authority)).unwrap();
    request
        .set_path_with_query(Some(&format!("/{path}")))
        .unwrap();
    let outgoing = request.body().unwrap();
    let pending = outgoing_handler::handle(request, None)?;
    if let Some(body) = body {
        outgoing.write().unwrap().blocking_write_and_flush(body)?;
    }
    // If the request was refused, the response says why.
    let _ = OutgoingBody::finish(outgoing, None);
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;
    let location = response.headers().get("location").pop();
    match location {
        Some(location) => send(&String::from_utf8(location)?, body),
        None => Ok(format!("status {}", response.status())),
    }
}
