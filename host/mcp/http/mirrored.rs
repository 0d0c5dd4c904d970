//! The revision without a handshake repeats parts of each request in its headers, for gateways to route by.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::link::PROTOCOL_VERSION;
use crate::log::{Level, ProviderLog};
use crate::mcp::Failure;

/// The key by which a tool's schema asks for an argument to be repeated.
const ANNOTATION: &str = "x-mcp-header";

/// Each such argument's header, and the keys that lead to its value.
type Repeated = Vec<(HeaderName, Vec<String>)>;

/// By tool. The error says why the tool must not be called.
#[derive(Default)]
pub struct Mirrors(HashMap<String, Result<Repeated, String>>);

/// None in a revision with a handshake.
pub fn revision_of(request: &Value) -> Option<&Value> {
    request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion")
}

impl Mirrors {
    /// Takes in a page of `tools/list`, and drops from it the tools that must not be called.
    pub fn learn(&mut self, page: &mut Value, log: &ProviderLog) {
        let Some(tools) = page.get_mut("tools").and_then(Value::as_array_mut) else {
            return;
        };
        tools.retain(|tool| {
            let (name, mut repeated) = (tool["name"].as_str().unwrap_or_default(), Repeated::new());
            let found = collect(&tool["inputSchema"], &[], &mut repeated)
                .map_err(|fault| format!("its tool {name} cannot be used: {fault}"))
                .inspect_err(|reason| log.write(Level::Warn, None, reason));
            self.0.insert(name.into(), found.clone().map(|()| repeated));
            found.is_ok()
        });
    }

    pub fn headers_for(&self, request: &Value) -> Result<HeaderMap, Failure> {
        let Some(revision) = revision_of(request) else {
            return Ok(HeaderMap::new());
        };
        let params = &request["params"];
        let mut values = vec![
            (PROTOCOL_VERSION, revision),
            (HeaderName::from_static("mcp-method"), &request["method"]),
            (HeaderName::from_static("mcp-name"), &params["name"]),
        ];
        if let Some(repeated) = params["name"].as_str().and_then(|tool| self.0.get(tool)) {
            for (header, keys) in repeated.clone().map_err(Failure::rejected)? {
                values.push((
                    header,
                    keys.iter()
                        .fold(&params["arguments"], |value, key| &value[key]),
                ));
            }
        }
        Ok(values
            .into_iter()
            .filter_map(|(name, value)| Some((name, encode(value)?)))
            .collect())
    }
}

fn collect(schema: &Value, keys: &[String], repeated: &mut Repeated) -> Result<(), String> {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let keys = [keys, std::slice::from_ref(key)].concat();
        collect(property, &keys, repeated)?;
        let Some(name) = property.get(ANNOTATION) else {
            continue;
        };
        let header = name
            .as_str()
            .filter(|name| !name.is_empty())
            .map(|name| format!("mcp-param-{name}"));
        let header = header.and_then(|header| HeaderName::try_from(header).ok());
        let header =
            header.ok_or_else(|| format!("the {ANNOTATION} of {key} is no header's name"))?;
        let types = property["type"]
            .as_array()
            .map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
        let mut types = types.iter().filter(|kind| *kind != "null").peekable();
        if types.peek().is_none()
            || !types.all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean")))
        {
            return Err(format!(
                "{key} has an {ANNOTATION}, and is no string, integer or boolean"
            ));
        }
        if repeated.iter().any(|(other, _)| *other == header) {
            return Err(format!("two of its arguments have the {ANNOTATION} {name}"));
        }
        repeated.push((header, keys));
    }
    Ok(())
}

/// None for null, which is left out. Text that a header would not carry unchanged goes in Base64.
fn encode(value: &Value) -> Option<HeaderValue> {
    let text = value
        .as_str()
        .map(String::from)
        .or((!value.is_null()).then(|| value.to_string()))?;
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    HeaderValue::try_from(if is_plain {
        text
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
    .ok()
}
