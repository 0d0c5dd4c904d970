//! Copies parts of a request's body into HTTP headers, so that gateways can route by them. Only the
//! no-handshake revision of MCP (2026-07-28, which has no `initialize`) has these headers:
//!
//! - `Mcp-Protocol-Version` and `Mcp-Method`, on every request.
//! - `Mcp-Name`, on a request with a `name` parameter. We send that only in `tools/call`.
//! - `Mcp-Param-<name>` for each argument whose schema has `"x-mcp-header": "<name>"`.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::client::PROTOCOL_VERSION_HEADER;
use crate::log::{Level, ProviderLog};
use crate::mcp::RequestError;

const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
const TOOL_NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");

/// The key by which a tool's schema asks for an argument to be copied into a header.
const ANNOTATION: &str = "x-mcp-header";
/// The start of a header value that is encoded in Base64.
const BASE64_PREFIX: &str = "=?base64?";

/// A tool argument that must be copied into a header.
struct HeaderArgument {
    header: HeaderName,
    /// The object keys that lead from the call's `arguments` to the value.
    key_path: Vec<String>,
}

impl HeaderArgument {
    /// Returns this argument's value, which is null if the call omits the argument.
    fn find_value<'a>(&self, arguments: &'a Value) -> &'a Value {
        let mut value = arguments;
        for key in &self.key_path {
            value = &value[key];
        }
        value
    }
}

/// Builds the routing headers of requests, from the tool schemas seen so far.
#[derive(Default)]
pub struct RoutingHeaders {
    /// For each tool name, its header arguments, or the reason why the tool must not be called.
    tools: HashMap<String, Result<Vec<HeaderArgument>, String>>,
}

impl RoutingHeaders {
    /// Reads the schemas in a page of `tools/list`. A tool with an invalid annotation must not be
    /// called, so it is logged and removed from the page.
    pub fn register_tools(&mut self, page: &mut Value, log: &ProviderLog) {
        let Some(Value::Array(page_tools)) = page.get_mut("tools") else {
            return;
        };

        let mut valid_tools = Vec::new();
        for tool in std::mem::take(page_tools) {
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            let mut arguments = Vec::new();
            match collect_header_arguments(&tool["inputSchema"], &[], &mut arguments) {
                Ok(()) => {
                    self.tools.insert(name, Ok(arguments));
                    valid_tools.push(tool);
                }
                Err(reason) => {
                    let message = format!("its tool {name} cannot be used: {reason}");
                    log.write_host_message(Level::Warn, &message);
                    self.tools.insert(name, Err(message));
                }
            }
        }
        *page_tools = valid_tools;
    }

    /// Returns the routing headers for a request, which are none in a revision with a handshake.
    /// Fails if the request calls a tool whose schema has an invalid annotation.
    pub fn for_request(&self, request: &Value) -> Result<HeaderMap, RequestError> {
        let mut headers = HeaderMap::new();
        let Some(revision) = no_handshake_revision(request) else {
            return Ok(headers);
        };

        let params = &request["params"];
        add_header(&mut headers, PROTOCOL_VERSION_HEADER, revision);
        add_header(&mut headers, METHOD_HEADER, &request["method"]);

        // Of the requests that we send, only `tools/call` has a `name` parameter.
        let Some(tool_name) = params["name"].as_str() else {
            return Ok(headers);
        };
        add_header(&mut headers, TOOL_NAME_HEADER, &params["name"]);
        match self.tools.get(tool_name) {
            Some(Ok(header_arguments)) => {
                for argument in header_arguments {
                    let value = argument.find_value(&params["arguments"]);
                    add_header(&mut headers, argument.header.clone(), value);
                }
            }
            Some(Err(message)) => return Err(RequestError::rejected(message.clone())),
            // The server has not listed this tool, so no header arguments are known.
            None => {}
        }
        Ok(headers)
    }
}

/// Returns the revision in a request's `_meta`. Only the no-handshake revision puts it there, so
/// this is `None` in a session that had a handshake.
pub fn no_handshake_revision(request: &Value) -> Option<&Value> {
    request["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion")
}

/// Adds the annotated properties of `schema`, at any depth, to `found`. `schema_path` is the path
/// of keys to `schema` itself. The error says what is wrong with an annotation.
fn collect_header_arguments(
    schema: &Value,
    schema_path: &[String],
    found: &mut Vec<HeaderArgument>,
) -> Result<(), String> {
    let Some(properties) = schema["properties"].as_object() else {
        return Ok(());
    };

    for (key, property) in properties {
        let mut key_path = schema_path.to_vec();
        key_path.push(key.clone());
        collect_header_arguments(property, &key_path, found)?;

        let Some(annotation) = property.get(ANNOTATION) else {
            continue;
        };
        let Some(header) = parse_header_name(annotation) else {
            return Err(format!(
                "the {ANNOTATION} of {key} is not a valid header name"
            ));
        };
        if !is_allowed_in_header(&property["type"]) {
            return Err(format!(
                "{key} has an {ANNOTATION}, but is not a string, integer or boolean"
            ));
        }
        if found.iter().any(|other| other.header == header) {
            return Err(format!(
                "two of its arguments have the {ANNOTATION} {annotation}"
            ));
        }
        found.push(HeaderArgument { header, key_path });
    }
    Ok(())
}

/// Returns the header that an annotation asks for, or `None` if the annotation is not a valid name.
fn parse_header_name(annotation: &Value) -> Option<HeaderName> {
    let name = annotation.as_str()?;
    if name.is_empty() {
        return None;
    }
    HeaderName::try_from(format!("mcp-param-{name}")).ok()
}

/// Returns whether a schema's `type`, which is a name or a list of names, allows only strings,
/// integers and booleans. The list may have `"null"` as well.
fn is_allowed_in_header(schema_type: &Value) -> bool {
    let type_names = match schema_type {
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };

    let mut has_allowed_type = false;
    for type_name in type_names {
        match type_name.as_str() {
            Some("string" | "integer" | "boolean") => has_allowed_type = true,
            Some("null") => {}
            _ => return false,
        }
    }
    has_allowed_type
}

/// Adds a header with a JSON value, unless the value is null.
fn add_header(headers: &mut HeaderMap, name: HeaderName, value: &Value) {
    let text = match value {
        Value::Null => return,
        Value::String(text) => text.clone(),
        json => json.to_string(),
    };
    // This always succeeds, since the encoded text is printable ASCII.
    if let Ok(header_value) = HeaderValue::try_from(encode_header_text(text)) {
        headers.append(name, header_value);
    }
}

/// Encodes text as `=?base64?…?=` if a header would not carry it unchanged.
fn encode_header_text(text: String) -> String {
    let is_printable_ascii = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let has_outer_whitespace = text.trim() != text;
    let looks_encoded = text.starts_with(BASE64_PREFIX);
    if is_printable_ascii && !has_outer_whitespace && !looks_encoded {
        return text;
    }
    format!("{BASE64_PREFIX}{}?=", BASE64_STANDARD.encode(text))
}
