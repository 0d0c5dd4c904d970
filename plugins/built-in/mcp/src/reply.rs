//! A tool's reply, and what can be read from it.

use serde_json::Value;

use crate::recipe::{Comparison, Condition};
use crate::text;

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    /// The text without the project's path, whose words must not pass for markers.
    pub prose: String,
    /// The reply's JSON: `structuredContent` if there is any, then the text if it parses.
    pub documents: Vec<Value>,
}

impl Reply {
    /// `structured` is `structuredContent`, as JSON. It stands in for the text if that is empty.
    pub fn new(text: String, structured: Option<String>, project_path: Option<&str>) -> Self {
        let documents = structured
            .iter()
            .chain([&text])
            .filter_map(|json| serde_json::from_str(json).ok())
            .collect();
        let text = structured.filter(|_| text.is_empty()).unwrap_or(text);
        Self {
            prose: text::without_path(&text, project_path),
            documents,
            text,
        }
    }

    pub fn field(&self, pointer: &str) -> Option<&Value> {
        self.documents.iter().find_map(|json| json.pointer(pointer))
    }

    pub fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Text(marker) => text::has(&self.prose, marker),
            Condition::Field(test) => {
                self.field(&test.pointer)
                    .is_some_and(|found| match &test.comparison {
                        Comparison::Equals(value) => same(found, value),
                        Comparison::NotEquals(value) => !same(found, value),
                    })
            }
        }
    }

    fn status(&self) -> Option<&str> {
        self.field("/status")?.as_str()
    }

    /// Whether a JSON reply says that the tool succeeded, if it says so either way.
    pub fn verdict(&self) -> Option<bool> {
        ["/success", "/ok"]
            .into_iter()
            .find_map(|pointer| self.field(pointer)?.as_bool())
    }

    /// Whether a JSON reply says, in one of the usual ways, that the tool failed.
    pub fn admits_failure(&self) -> bool {
        let has_error = self.field("/error").is_some_and(|error| {
            error.is_object() || error.as_str().is_some_and(|text| !text.is_empty())
        });
        self.verdict().map_or(has_error, |succeeded| !succeeded)
            || matches!(self.status(), Some("error" | "failed"))
    }

    /// Whether the reply says that the work has begun, and not that it is done. With an empty list
    /// of markers, no reply does.
    pub fn only_announces(&self, markers: &[String]) -> bool {
        let is_under_way = matches!(
            self.status(),
            Some("started" | "queued" | "pending" | "running")
        );
        text::has_any(&self.prose, markers)
            || (!markers.is_empty() && (is_under_way || text::only_says_started(&self.prose)))
    }

    pub fn summary(&self) -> String {
        let stated = ["/error", "/summary", "/message"]
            .iter()
            .find_map(|pointer| {
                self.field(pointer)?
                    .as_str()
                    .filter(|text| !text.is_empty())
            });
        match (stated, serde_json::from_str::<Value>(&self.text)) {
            (Some(stated), _) => stated.into(),
            (None, Ok(Value::Object(mut fields))) => {
                fields.retain(|_, field| !field.is_object() && !field.is_array());
                Value::from(fields).to_string()
            }
            (None, _) => text::summary_line(&self.text, &self.prose).into(),
        }
    }

    /// The text to report for a failure. Prose is kept whole, since any line may hold the cause or
    /// its remedy.
    pub fn explanation(&self) -> String {
        match self.text.trim() {
            "" => "the tool failed and gave no reason".into(),
            text if text.starts_with('{') && self.field("/error").is_some_and(Value::is_string) => {
                self.summary()
            }
            text => text.into(),
        }
    }
}

fn same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|number| Some(number) == b.as_f64())
}
