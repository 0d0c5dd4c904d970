//! Parses what a server sends: a line of its stdout, or an HTTP body or event. Whatever is not a message is skipped.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::log::Level;
use crate::log::lines::RawLine;

/// The longest line that is parsed. The rest of a longer one is thrown away as it arrives.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// The nesting that `without_deep_nesting` keeps. It is below the JSON parser's limit, here and in a plugin.
const MAX_DEPTH: usize = 100;
/// How much of a line that cannot be parsed is looked at, to see whether it is a response.
const SNIFFED_BYTES: usize = 256;

pub enum Message {
    Response {
        id: Option<u64>,
        body: Result<Value, Value>,
    },
    /// A line that began like a response. The text completes "the reply …".
    UnreadableResponse(String),
    Aside(Aside),
}

/// A message that answers no request of ours.
pub enum Aside {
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

pub fn parse_whole(bytes: &[u8]) -> Vec<Message> {
    parse(RawLine {
        bytes,
        tail: &[],
        dropped_chars: 0,
    })
}

pub fn parse(line: RawLine) -> Vec<Message> {
    // To skip a response would leave its request waiting until the deadline.
    let unreadable = |why: String| {
        let start = String::from_utf8_lossy(&line.bytes[..line.bytes.len().min(SNIFFED_BYTES)]);
        let is_response = start.starts_with('{')
            && (start.contains("\"result\"") || start.contains("\"error\""))
            && !start.contains("\"method\"")
            && (line.dropped_chars > 0
                || memchr::memmem::find(line.bytes, b"\"jsonrpc\"").is_some());
        Vec::from_iter(is_response.then_some(Message::UnreadableResponse(why)))
    };
    if line.dropped_chars > 0 {
        return unreadable(format!("is over the limit of {} MiB", MAX_LINE_BYTES >> 20));
    }
    let text = String::from_utf8_lossy(line.bytes);
    match serde_json::from_str(&text)
        .or_else(|_| serde_json::from_slice(&without_deep_nesting(&without_lone_surrogates(&text))))
    {
        Ok(Value::Array(batch)) => batch.into_iter().filter_map(classify).collect(),
        Ok(single) => Vec::from_iter(classify(single)),
        Err(error) => unreadable(format!("is not valid JSON: {error}")),
    }
}

/// Replaces whatever is nested deeper than `MAX_DEPTH` with null. A syntax tree or a call graph may
/// nest beyond the parser's limit, and no recipe looks that deep.
fn without_deep_nesting(json: &str) -> Vec<u8> {
    let mut shallow = Vec::with_capacity(json.len());
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for byte in json.bytes() {
        if !in_string && matches!(byte, b'{' | b'[') {
            depth += 1;
            if depth == MAX_DEPTH + 1 {
                shallow.extend(b"null");
            }
        }
        if depth <= MAX_DEPTH {
            shallow.push(byte);
        }
        if !in_string && matches!(byte, b'}' | b']') {
            depth = depth.saturating_sub(1);
        }
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = in_string && byte == b'\\' && !is_escaped;
    }
    shallow
}

/// JavaScript servers write half a surrogate pair when they cut a string inside an emoji.
fn without_lone_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("it is ours")
    });
    ESCAPES.replace_all(json, |escape: &Captures| {
        escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned()
    })
}

fn classify(message: Value) -> Option<Message> {
    let Value::Object(mut message) = message else {
        return None;
    };
    let id = message.remove("id").filter(|id| !id.is_null());
    // Each side numbers its own requests, so only the lack of a method makes a response.
    let Some(method) = message.remove("method") else {
        let error = message.remove("error").filter(|error| !error.is_null());
        let body = error
            .map(Err)
            .or_else(|| message.remove("result").map(Ok))?;
        let id = id.and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
        return Some(Message::Response { id, body });
    };
    let aside = match (method.as_str()?, id, message.remove("params")) {
        ("notifications/message", _, params) => log_line(params?.as_object_mut()?),
        ("notifications/progress", None, Some(params)) => Some(Aside::Progress {
            done: params["progress"].as_f64()?,
            total: params["total"].as_f64(),
            message: params["message"].as_str().unwrap_or_default().into(),
        }),
        (method, id, _) => Some(Aside::Request {
            id: id?,
            method: method.into(),
        }),
    };
    aside.map(Message::Aside)
}

fn log_line(params: &mut Map<String, Value>) -> Option<Aside> {
    let text = match params.remove("data")? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    let field = |key| params.get(key).and_then(Value::as_str);
    let level = match field("level")
        .unwrap_or_default()
        .to_ascii_lowercase()
        .as_str()
    {
        "debug" => Level::Debug,
        "warning" => Level::Warn,
        "error" | "critical" | "alert" | "emergency" => Level::Error,
        _ => Level::Info,
    };
    Some(Aside::Log {
        level,
        logger: field("logger").map(str::to_owned),
        text,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn logged(params: Value) -> (Level, String) {
        match classify(json!({"method": "notifications/message", "params": params})) {
            Some(Message::Aside(Aside::Log { level, text, .. })) => (level, text),
            _ => panic!("{params} gives no line"),
        }
    }

    #[test]
    fn eight_levels_become_four() {
        let cases = [
            (json!(["debug"]), Level::Debug),
            (json!(["info", "notice", "trace", 3, null]), Level::Info),
            (json!(["WARNING"]), Level::Warn),
            (
                json!(["Error", "critical", "alert", "emergency"]),
                Level::Error,
            ),
        ];
        for (theirs, ours) in cases {
            for level in theirs.as_array().unwrap() {
                assert_eq!(
                    logged(json!({"level": level, "data": "x"})).0,
                    ours,
                    "{level}"
                );
            }
        }
    }

    #[test]
    fn data_is_text_or_compact_json() {
        let data = [
            json!("plain"),
            json!(null),
            json!(false),
            json!(0),
            json!({"b": [1, 2], "a": "x y"}),
        ];
        assert_eq!(
            data.map(|data| logged(json!({"data": data})).1),
            ["plain", "null", "false", "0", r#"{"b":[1,2],"a":"x y"}"#]
        );
    }
}
