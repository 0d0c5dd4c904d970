//! Sorts what a server writes to stdout. Whatever is not a message is skipped.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::log::Level;
use crate::log::lines::RawLine;

/// A longer line is thrown away as it arrives.
pub const MAX_LINE_BYTES: usize = 16 << 20;

pub enum Message {
    Response {
        id: Option<u64>,
        body: Result<Value, Value>,
    },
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
    /// A line over the limit that began like a response.
    OversizedResponse,
}

pub fn parse(line: RawLine) -> Vec<Message> {
    if line.dropped_chars > 0 {
        let start = String::from_utf8_lossy(&line.bytes[..256]);
        let is_response = start.starts_with('{') && start.contains("\"result\"") && !start.contains("\"method\"");
        return Vec::from_iter(is_response.then_some(Message::OversizedResponse));
    }
    let text = String::from_utf8_lossy(line.bytes);
    match serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_lone_surrogates(&text))) {
        Ok(Value::Array(batch)) => batch.into_iter().filter_map(classify).collect(),
        Ok(single) => Vec::from_iter(classify(single)),
        Err(_) => Vec::new(),
    }
}

/// JavaScript servers write half a surrogate pair when they cut a string inside an emoji.
fn without_lone_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("it is ours")
    });
    ESCAPES.replace_all(json, |escape: &Captures| escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned())
}

fn classify(message: Value) -> Option<Message> {
    let Value::Object(mut message) = message else { return None };
    let id = message.remove("id").filter(|id| !id.is_null());
    // Each side numbers its own requests, so only the lack of a method makes a response.
    let Some(method) = message.remove("method") else {
        let error = message.remove("error").filter(|error| !error.is_null());
        let body = error.map(Err).or_else(|| message.remove("result").map(Ok))?;
        let id = id.and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
        return Some(Message::Response { id, body });
    };
    match (method.as_str()?, id, message.remove("params")) {
        ("notifications/message", _, params) => log_line(params?.as_object_mut()?),
        ("notifications/progress", None, Some(params)) => Some(Message::Progress {
            done: params["progress"].as_f64()?,
            total: params["total"].as_f64(),
            message: params["message"].as_str().unwrap_or_default().into(),
        }),
        (method, id, _) => Some(Message::Request { id: id?, method: method.into() }),
    }
}

fn log_line(params: &mut Map<String, Value>) -> Option<Message> {
    let text = match params.remove("data")? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let field = |key| params.get(key).and_then(Value::as_str);
    let level = match field("level").unwrap_or_default().to_ascii_lowercase().as_str() {
        "debug" => Level::Debug,
        "warning" => Level::Warn,
        "error" | "critical" | "alert" | "emergency" => Level::Error,
        _ => Level::Info,
    };
    Some(Message::Log { level, logger: field("logger").map(str::to_owned), text })
}
