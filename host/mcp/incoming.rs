//! Parses the JSON-RPC messages that a server sends, in a line of its stdout or in an HTTP body or
//! event, and handles the messages that are not responses. Input that is not a message is skipped.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::error::METHOD_NOT_FOUND;
use crate::events::Progress;
use crate::log::lines::RawLine;
use crate::log::{Level, ProviderLog};

/// The size limit of one line, HTTP body or event. The excess is discarded as it arrives.
pub const MAX_MESSAGE_MIB: usize = 16;
pub const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB * 1024 * 1024;

/// The depth that `replace_deep_nesting` keeps. It is below the JSON parser's limit, both in the
/// host and in a plugin.
const MAX_NESTING_DEPTH: usize = 100;
/// How much of the start of an unparsable line is searched for the keys of a response.
const RESPONSE_PREFIX_BYTES: usize = 256;

/// A message from the server.
pub enum IncomingMessage {
    Response {
        /// `None` if the id is missing, or is not a whole number such as `7` or `"7"`.
        id: Option<u64>,
        /// The `result`, or the JSON-RPC `error` object.
        body: Result<Value, Value>,
    },
    /// A line that looks like a response, but cannot be parsed.
    UnreadableResponse {
        /// Completes the sentence "the reply …", as in `is not valid JSON`.
        reason: String,
    },
    Unsolicited(UnsolicitedMessage),
}

/// A request or notification from the server, as opposed to a response to one of our requests.
pub enum UnsolicitedMessage {
    Request {
        id: Value,
        method: String,
    },
    Log {
        level: Level,
        logger: Option<String>,
        text: String,
    },
    Progress {
        done: f64,
        total: Option<f64>,
        message: String,
    },
}

/// Writes a server's log messages to the log, reports its progress and answers its requests.
#[derive(Clone)]
pub struct UnsolicitedHandler {
    pub log: ProviderLog,
    /// Receives the server's progress reports. `set_progress` replaces it for each call, because a
    /// pooled session outlives the call that opened it.
    progress: Arc<Mutex<Progress>>,
    /// The result to send for `roots/list`, by which a server asks for the folders to work on.
    roots: Value,
}

impl UnsolicitedHandler {
    pub fn new(log: &ProviderLog, progress: &Progress, roots: Value) -> Self {
        Self {
            log: log.clone(),
            progress: Arc::new(Mutex::new(progress.clone())),
            roots,
        }
    }

    /// Sends all later progress reports to `progress`. This applies to the handler's clones too.
    pub fn set_progress(&self, progress: &Progress) {
        *self.lock_progress() = progress.clone();
    }

    /// Handles one message. If the message is a request, returns the response to send.
    pub fn handle(&self, message: UnsolicitedMessage) -> Option<Value> {
        match message {
            UnsolicitedMessage::Request { id, method } => Some(self.build_response(id, &method)),
            UnsolicitedMessage::Log {
                level,
                logger,
                text,
            } => {
                self.log.write(level, logger.as_deref(), &text);
                None
            }
            UnsolicitedMessage::Progress {
                done,
                total,
                message,
            } => {
                self.lock_progress().report(done, total, &message);
                None
            }
        }
    }

    fn build_response(&self, id: Value, method: &str) -> Value {
        match method {
            "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
            "roots/list" => json!({"jsonrpc": "2.0", "id": id, "result": self.roots}),
            _ => json!({
                "jsonrpc": "2.0",
                "id": id,
                "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"},
            }),
        }
    }

    fn lock_progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Parses a complete HTTP body, or the data of one server-sent event.
pub fn parse_body(bytes: &[u8]) -> Vec<IncomingMessage> {
    parse_line(RawLine {
        bytes,
        // Parsing does not use `tail`.
        tail: &[],
        // The body has not been truncated.
        dropped_chars: 0,
    })
}

/// Parses a line that holds one message or a batch of messages. Any other line gives an empty
/// result, unless it looks like a damaged response.
pub fn parse_line(line: RawLine) -> Vec<IncomingMessage> {
    match parse_json(&line) {
        Ok(Value::Array(batch)) => batch.into_iter().filter_map(parse_message).collect(),
        Ok(json) => match parse_message(json) {
            Some(message) => vec![message],
            None => Vec::new(),
        },
        // Report an unreadable response. If it were skipped, its request would wait until the
        // deadline.
        Err(reason) if looks_like_response(&line) => {
            vec![IncomingMessage::UnreadableResponse { reason }]
        }
        Err(_) => Vec::new(),
    }
}

/// Parses a line as JSON, repairing it if necessary. The error completes "the reply …".
fn parse_json(line: &RawLine) -> Result<Value, String> {
    if line.dropped_chars > 0 {
        return Err(format!("is over the limit of {MAX_MESSAGE_MIB} MiB"));
    }

    let text = String::from_utf8_lossy(line.bytes);
    if let Ok(json) = serde_json::from_str(&text) {
        return Ok(json);
    }

    let repaired = replace_deep_nesting(&replace_lone_surrogates(&text));
    serde_json::from_slice(&repaired).map_err(|error| format!("is not valid JSON: {error}"))
}

/// Guesses whether a line that cannot be parsed was meant as a JSON-RPC response.
fn looks_like_response(line: &RawLine) -> bool {
    let prefix_len = line.bytes.len().min(RESPONSE_PREFIX_BYTES);
    let prefix = String::from_utf8_lossy(&line.bytes[..prefix_len]);
    let has_result_or_error = prefix.contains("\"result\"") || prefix.contains("\"error\"");
    let is_request_or_notification = prefix.contains("\"method\"");
    if !prefix.starts_with('{') || !has_result_or_error || is_request_or_notification {
        return false;
    }

    // Require a `jsonrpc` key, except in a truncated line, which may have lost the key.
    let is_truncated = line.dropped_chars > 0;
    is_truncated || memchr::memmem::find(line.bytes, b"\"jsonrpc\"").is_some()
}

/// Replaces each array or object that is nested deeper than `MAX_NESTING_DEPTH` with `null`. A
/// syntax tree or a call graph may nest beyond the JSON parser's limit, which would fail the whole
/// reply. The deep parts can go, since no provider's config reads a reply to that depth.
fn replace_deep_nesting(json: &str) -> Vec<u8> {
    let mut output = Vec::with_capacity(json.len());
    let mut depth: usize = 0;
    let mut in_string = false;
    let mut is_escaped = false;

    for byte in json.bytes() {
        if !in_string && matches!(byte, b'{' | b'[') {
            depth += 1;
            let starts_replaced_value = depth == MAX_NESTING_DEPTH + 1;
            if starts_replaced_value {
                output.extend_from_slice(b"null");
            }
        }
        if depth <= MAX_NESTING_DEPTH {
            output.push(byte);
        }
        if !in_string && matches!(byte, b'}' | b']') {
            depth = depth.saturating_sub(1);
        }

        if is_escaped {
            is_escaped = false;
        } else if byte == b'"' {
            in_string = !in_string;
        } else if in_string && byte == b'\\' {
            is_escaped = true;
        }
    }
    output
}

/// Replaces each `\uXXXX` escape of a surrogate that lacks its other half with U+FFFD. JavaScript
/// servers write such escapes when they cut a string inside an emoji.
fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    // The first two alternatives consume valid text, so that the third cannot match inside it.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let escaped_backslash = r"\\\\";
        let surrogate_pair = r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}";
        let lone_surrogate = r"\\ud[89a-f][0-9a-f]{2}";
        let pattern =
            format!("(?i-u){escaped_backslash}|{surrogate_pair}|(?<lone>{lone_surrogate})");
        Regex::new(&pattern).expect("the pattern is valid")
    });

    ESCAPE.replace_all(json, |captures: &Captures| {
        if captures.name("lone").is_some() {
            char::REPLACEMENT_CHARACTER.to_string()
        } else {
            captures[0].to_owned()
        }
    })
}

/// Interprets one JSON value. Returns `None` if it is not a message, or is a notification that we
/// ignore.
fn parse_message(json: Value) -> Option<IncomingMessage> {
    let Value::Object(mut fields) = json else {
        return None;
    };
    let id = remove_non_null(&mut fields, "id");

    // Each side numbers its own requests, so the id says nothing about the kind of message. Only
    // the lack of a method marks a response.
    let Some(method) = fields.remove("method") else {
        return parse_response(id, fields);
    };
    let method = method.as_str()?;

    // A request has an id, and a notification has none. A log message is accepted either way.
    let message = match (method, id) {
        ("notifications/message", _) => parse_log_params(fields.remove("params")?)?,
        ("notifications/progress", None) => parse_progress_params(fields.get("params")?)?,
        (_, Some(id)) => UnsolicitedMessage::Request {
            id,
            method: method.to_owned(),
        },
        (_, None) => return None,
    };
    Some(IncomingMessage::Unsolicited(message))
}

/// Removes a field and returns its value. A null counts as a missing field.
fn remove_non_null(fields: &mut Map<String, Value>, key: &str) -> Option<Value> {
    fields.remove(key).filter(|value| !value.is_null())
}

/// Returns `None` if the message has neither an `error` nor a `result`.
fn parse_response(id: Option<Value>, mut fields: Map<String, Value>) -> Option<IncomingMessage> {
    let body = match remove_non_null(&mut fields, "error") {
        Some(rpc_error) => Err(rpc_error),
        None => Ok(fields.remove("result")?),
    };
    let id = match id {
        Some(Value::Number(number)) => number.as_u64(),
        // Accept `"7"` as the response to request `7`.
        Some(Value::String(text)) => text.parse().ok(),
        _ => None,
    };
    Some(IncomingMessage::Response { id, body })
}

fn parse_progress_params(params: &Value) -> Option<UnsolicitedMessage> {
    Some(UnsolicitedMessage::Progress {
        done: params["progress"].as_f64()?,
        total: params["total"].as_f64(),
        message: params["message"].as_str().unwrap_or_default().to_owned(),
    })
}

fn parse_log_params(mut params: Value) -> Option<UnsolicitedMessage> {
    let text = match params.as_object_mut()?.remove("data")? {
        Value::String(text) => text,
        json => json.to_string(),
    };
    let level_name = params["level"].as_str().unwrap_or_default();
    Some(UnsolicitedMessage::Log {
        level: parse_log_level(level_name),
        logger: params["logger"].as_str().map(str::to_owned),
        text,
    })
}

/// Maps MCP's eight levels to the log's four. An unknown level is `Info`.
fn parse_log_level(name: &str) -> Level {
    match name.to_ascii_lowercase().as_str() {
        "debug" => Level::Debug,
        "warning" => Level::Warn,
        "error" | "critical" | "alert" | "emergency" => Level::Error,
        _ => Level::Info,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the level and the text of a log notification with these `params`.
    fn parse_log_notification(params: Value) -> (Level, String) {
        let notification = json!({"method": "notifications/message", "params": params});
        match parse_message(notification) {
            Some(IncomingMessage::Unsolicited(UnsolicitedMessage::Log { level, text, .. })) => {
                (level, text)
            }
            _ => panic!("{params} was not parsed as a log message"),
        }
    }

    #[test]
    fn eight_levels_become_four() {
        let cases = [
            (json!("debug"), Level::Debug),
            (json!("info"), Level::Info),
            (json!("notice"), Level::Info),
            (json!("trace"), Level::Info),
            (json!(3), Level::Info),
            (json!(null), Level::Info),
            (json!("WARNING"), Level::Warn),
            (json!("Error"), Level::Error),
            (json!("critical"), Level::Error),
            (json!("alert"), Level::Error),
            (json!("emergency"), Level::Error),
        ];
        for (mcp_level, expected) in cases {
            let (level, _) = parse_log_notification(json!({"level": mcp_level, "data": "x"}));
            assert_eq!(level, expected, "{mcp_level}");
        }
    }

    #[test]
    fn data_is_text_or_compact_json() {
        let cases = [
            (json!("plain"), "plain"),
            (json!(null), "null"),
            (json!(false), "false"),
            (json!(0), "0"),
            (json!({"b": [1, 2], "a": "x y"}), r#"{"b":[1,2],"a":"x y"}"#),
        ];
        for (data, expected) in cases {
            let (_, text) = parse_log_notification(json!({"data": data}));
            assert_eq!(text, expected);
        }
    }
}
