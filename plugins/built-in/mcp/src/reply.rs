//! A tool's reply, and what can be read from its text and its JSON.

use serde_json::Value;

use crate::recipe::{Comparison, Condition};
use crate::text;

/// A tool's reply. The default is an empty reply.
#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    /// The text without the project's path, whose words must not be mistaken for markers: the
    /// phrases that show a server's state, such as "in progress".
    pub text_without_path: String,
    /// Up to two JSON values, in this order: the reply's `structuredContent`, and its text parsed
    /// as JSON.
    pub json_documents: Vec<Value>,
}

impl Reply {
    /// Creates a reply from its text and its `structuredContent`. If the text is empty,
    /// `structured_json` is used as the text too.
    pub fn new(
        mut text: String,
        structured_json: Option<String>,
        project_path: Option<&str>,
    ) -> Self {
        let mut json_documents: Vec<Value> = Vec::new();
        if let Some(json) = &structured_json
            && let Ok(document) = serde_json::from_str(json)
        {
            json_documents.push(document);
        }
        if let Ok(document) = serde_json::from_str(&text) {
            json_documents.push(document);
        }

        if text.is_empty() {
            text = structured_json.unwrap_or_default();
        }
        let text_without_path = text::remove_project_path(&text, project_path);
        Self {
            text,
            text_without_path,
            json_documents,
        }
    }

    /// Returns the value at a JSON pointer, from the first of the `json_documents` that has one.
    pub fn field(&self, pointer: &str) -> Option<&Value> {
        self.json_documents
            .iter()
            .find_map(|json| json.pointer(pointer))
    }

    /// Returns the list at the first of the JSON `pointers` that leads to a list.
    pub fn first_list(&self, pointers: &[&str]) -> Option<&Vec<Value>> {
        pointers
            .iter()
            .find_map(|pointer| self.field(pointer)?.as_array())
    }

    /// Returns whether the text has one of the `markers` outside the project's path.
    pub fn has_any_marker(&self, markers: &[String]) -> bool {
        text::contains_any(&self.text_without_path, markers)
    }

    /// Returns whether `condition` holds. A test of a field that is missing never holds.
    pub fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Text(marker) => text::contains(&self.text_without_path, marker),
            Condition::Field(test) => {
                let Some(actual) = self.field(&test.pointer) else {
                    return false;
                };
                match &test.comparison {
                    Comparison::Equals(expected) => is_same_json(actual, expected),
                    Comparison::NotEquals(expected) => !is_same_json(actual, expected),
                }
            }
        }
    }

    pub fn meets_any(&self, conditions: &[Condition]) -> bool {
        conditions.iter().any(|condition| self.meets(condition))
    }

    fn status_field(&self) -> Option<&str> {
        self.field("/status")?.as_str()
    }

    /// Returns the value of the boolean field `success`, or else of `ok`. Returns `None` if the
    /// reply has neither.
    pub fn success_flag(&self) -> Option<bool> {
        ["/success", "/ok"]
            .into_iter()
            .find_map(|pointer| self.field(pointer)?.as_bool())
    }

    /// Returns whether the reply's JSON says, in one of the usual ways, that the tool failed.
    pub fn has_failure_field(&self) -> bool {
        if matches!(self.status_field(), Some("error" | "failed")) {
            return true;
        }
        // A reply that says it succeeded may still have an `error`, such as for one skipped file.
        if let Some(succeeded) = self.success_flag() {
            return !succeeded;
        }
        match self.field("/error") {
            Some(Value::Object(_)) => true,
            Some(Value::String(message)) => !message.is_empty(),
            _ => false,
        }
    }

    /// Returns whether the reply only says that the work has started, and not that it is done.
    pub fn announces_background_work(&self, async_markers: &[String]) -> bool {
        // `"asyncIndexMarkers": []` is the user's way to turn off all three tests below.
        if async_markers.is_empty() {
            return false;
        }
        let has_unfinished_status = matches!(
            self.status_field(),
            Some("started" | "queued" | "pending" | "running")
        );
        has_unfinished_status
            || self.has_any_marker(async_markers)
            || text::is_start_notice(&self.text_without_path)
    }

    /// Returns a short form of the reply, for the log and for messages. This is the reply's
    /// `error`, `summary` or `message` string if it has one, or else the plain fields of its JSON
    /// object, or else one line of its text.
    pub fn summary(&self) -> String {
        for pointer in ["/error", "/summary", "/message"] {
            if let Some(message) = self.field(pointer).and_then(non_empty_string) {
                return message;
            }
        }

        if let Ok(Value::Object(mut fields)) = serde_json::from_str::<Value>(&self.text) {
            // Nested objects and lists can be long, so only the plain fields are kept.
            fields.retain(|_, field| !field.is_object() && !field.is_array());
            return Value::Object(fields).to_string();
        }

        text::summary_line(&self.text, &self.text_without_path).to_owned()
    }

    /// Returns the message to report if this reply is a failure. Plain text is kept whole, since
    /// any line may hold the cause or its remedy.
    pub fn failure_message(&self) -> String {
        let text = self.text.trim();
        if text.is_empty() {
            return "the tool failed and gave no reason".into();
        }

        let has_error_string = self.field("/error").is_some_and(Value::is_string);
        // The `error` may come from `structuredContent`, while the text is prose.
        let text_is_json_object = text.starts_with('{');
        if text_is_json_object && has_error_string {
            // The summary is the `error` string, without the JSON around it.
            self.summary()
        } else {
            text.to_owned()
        }
    }
}

/// Compares two JSON values. Numbers are compared by value, so `0` is the same as `0.0`.
fn is_same_json(a: &Value, b: &Value) -> bool {
    match (a.as_f64(), b.as_f64()) {
        (Some(a_number), Some(b_number)) => a_number == b_number,
        _ => a == b,
    }
}

/// Tries each of the `keys` of a JSON object, and returns the first value that `parse` accepts.
pub fn first_field<T>(object: &Value, keys: &[&str], parse: fn(&Value) -> Option<T>) -> Option<T> {
    keys.iter().find_map(|key| parse(&object[key]))
}

/// Returns the text of a JSON string, or `None` for an empty string or another type of value.
pub fn non_empty_string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NO_PROJECT_PATH: Option<&str> = None;

    fn text_reply(text: &str) -> Reply {
        let structured_json = None;
        Reply::new(text.into(), structured_json, NO_PROJECT_PATH)
    }

    #[test]
    fn structured_content_is_looked_at_before_the_text() {
        let text = r#"{"state": "text", "only": 1}"#;
        let structured_json = r#"{"state": "structured"}"#;

        let reply = Reply::new(text.into(), Some(structured_json.into()), NO_PROJECT_PATH);

        assert_eq!(reply.field("/state"), Some(&json!("structured")));
        assert_eq!(reply.field("/only"), Some(&json!(1)));
    }

    #[test]
    fn a_reply_may_only_announce_the_work() {
        let markers = ["in the background".to_owned()];
        for text in [
            "Indexing in the background",
            "Indexing started",
            r#"{"status": "queued"}"#,
        ] {
            let reply = text_reply(text);
            assert!(reply.announces_background_work(&markers), "{text}");
            assert!(!reply.announces_background_work(&[]), "{text}");
        }

        let finished = text_reply("Started 09:15, finished 09:16");
        assert!(!finished.announces_background_work(&markers));
    }
}
