//! Decides whether a tool's reply means success, failure or "busy". A *marker* is a phrase to look
//! for in a reply.

use crate::recipe::Step;
use crate::reply::Reply;
use crate::settings::Settings;
use crate::{RecipeError, text};

/// The phrases that mean "busy" if the config has no `busyMarkers`.
const DEFAULT_BUSY_MARKERS: &[&str] = &[
    "another indexer",
    "already in progress",
    "already indexing this project",
];
/// Like `DEFAULT_BUSY_MARKERS`, but ignored in a reply that reports success, which may well say
/// "serde is locked by Cargo.lock".
const AMBIGUOUS_BUSY_MARKER: &str = "locked by";

/// How the server ended a call, at the level of the protocol.
#[derive(Clone, Copy, PartialEq)]
pub enum CallStatus {
    /// The tool ran, and did not set `isError`.
    Returned,
    /// The tool ran, and set `isError`.
    ToolError,
    /// The server answered with a JSON-RPC error, so the tool did not run.
    Rejected,
}

/// Applies the provider's markers and a step's conditions to replies.
pub struct ReplyClassifier<'a> {
    pub settings: &'a Settings,
    /// This path is removed from a reply, so that its words are not mistaken for markers.
    pub project_path: Option<String>,
    /// False for calls that do not index. A status tool that says "already in progress" has
    /// answered, and is not busy.
    pub checks_busy_markers: bool,
    /// False for a search, whose results quote the user's code, which may contain a failure marker.
    pub checks_failure_markers: bool,
}

impl ReplyClassifier<'_> {
    /// Returns `Ok` if `reply` means that `step` succeeded, and otherwise the error that it means.
    pub fn check(
        &self,
        step: &Step,
        reply: &Reply,
        call_status: CallStatus,
    ) -> Result<(), RecipeError> {
        if self.checks_busy_markers
            && let Some(line) = self.find_busy_line(reply)
        {
            return Err(RecipeError::Busy(line));
        }
        if reply.meets_any(&step.busy_when) {
            return Err(RecipeError::Busy(reply.summary()));
        }

        if call_status != CallStatus::Returned {
            return Err(error_for_failed_call(step, reply, call_status));
        }

        let has_failure_marker =
            self.checks_failure_markers && reply.has_any_marker(&self.settings.failure_markers);
        if has_failure_marker || reply.has_failure_field() || reply.meets_any(&step.fail_when) {
            return Err(RecipeError::ToolFailed(reply.failure_message()));
        }
        Ok(())
    }

    /// Returns the first line or JSON string of the reply that has a busy marker, if any. This
    /// searches even if `checks_busy_markers` is false.
    pub fn find_busy_line(&self, reply: &Reply) -> Option<String> {
        let lines: Vec<&str> = reply.text.lines().collect();
        if let Some(configured_markers) = &self.settings.busy_markers {
            let markers: Vec<&str> = configured_markers.iter().map(String::as_str).collect();
            return self.find_line_with_marker(&lines, &markers);
        }

        if reply.success_flag() == Some(true) {
            // A report of success may quote anything, so only the strings at its top level count.
            return self.find_line_with_marker(&top_level_strings(reply), DEFAULT_BUSY_MARKERS);
        }

        let mut markers = DEFAULT_BUSY_MARKERS.to_vec();
        markers.push(AMBIGUOUS_BUSY_MARKER);
        self.find_line_with_marker(&lines, &markers)
    }

    fn find_line_with_marker(&self, lines: &[&str], markers: &[&str]) -> Option<String> {
        for &line in lines {
            let line_without_path = text::remove_project_path(line, self.project_path.as_deref());
            for marker in markers {
                if text::contains_whole_words(&line_without_path, marker) {
                    return Some(line.to_owned());
                }
            }
        }
        None
    }
}

/// Returns the error for a call that the server rejected, or whose reply has `isError`. If the
/// server does not have the tool, the error is `Misconfigured`, so that the job is not retried.
fn error_for_failed_call(step: &Step, reply: &Reply, call_status: CallStatus) -> RecipeError {
    let was_rejected = call_status == CallStatus::Rejected;
    let message = if was_rejected {
        format!("the server rejected {}: {}", step.tool, reply.text)
    } else {
        reply.failure_message()
    };

    if text::says_no_such_tool(&reply.text, &step.tool) {
        RecipeError::Misconfigured(message)
    } else if was_rejected {
        RecipeError::CallFailed(message)
    } else {
        RecipeError::ToolFailed(message)
    }
}

/// Returns the string values of the top-level fields of the reply's JSON objects.
fn top_level_strings(reply: &Reply) -> Vec<&str> {
    let mut strings = Vec::new();
    for json in &reply.json_documents {
        if let Some(fields) = json.as_object() {
            strings.extend(fields.values().filter_map(|value| value.as_str()));
        }
    }
    strings
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A project's path that contains a busy marker.
    const PROJECT_PATH: &str = "/work/already in progress";

    /// The circumstances in which a reply is classified.
    struct Setup {
        step: Value,
        settings: Value,
        call_status: CallStatus,
        checks_failure_markers: bool,
    }

    impl Default for Setup {
        fn default() -> Self {
            Self {
                step: json!({"tool": "t"}),
                settings: json!({}),
                call_status: CallStatus::Returned,
                checks_failure_markers: true,
            }
        }
    }

    impl Setup {
        /// Classifies a reply with this text, and returns a name for the result.
        fn classify(&self, reply_text: &str) -> &'static str {
            let mut settings_json = self.settings.clone();
            settings_json["tools"] = json!({"update": "t"});
            let settings: Settings = serde_json::from_value(settings_json).unwrap();
            let classifier = ReplyClassifier {
                settings: &settings,
                project_path: Some(PROJECT_PATH.into()),
                checks_busy_markers: true,
                checks_failure_markers: self.checks_failure_markers,
            };

            let step: Step = serde_json::from_value(self.step.clone()).unwrap();
            let structured_json = None;
            let reply = Reply::new(reply_text.into(), structured_json, Some(PROJECT_PATH));
            match classifier.check(&step, &reply, self.call_status) {
                Ok(()) => "ok",
                Err(RecipeError::Busy(_)) => "busy",
                Err(RecipeError::ToolFailed(_)) => "tool failed",
                Err(RecipeError::CallFailed(_)) => "call failed",
                Err(RecipeError::ServerLost(_)) => "server lost",
                Err(RecipeError::Misconfigured(_)) => "misconfigured",
            }
        }

        #[track_caller]
        fn check(&self, reply_text: &str, expected: &str) {
            assert_eq!(self.classify(reply_text), expected, "{reply_text}");
        }
    }

    #[test]
    fn a_condition_is_text_in_any_case_or_a_test_of_a_field_that_is_present() {
        let step = json!({
            "tool": "t",
            "busyWhen": [{"pointer": "/state", "equals": "wait"}],
            "failWhen": ["Out Of Memory", {"pointer": "/errors", "notEquals": 0}],
        });
        let setup = Setup {
            step,
            ..Setup::default()
        };

        setup.check("ran out of memory", "tool failed");
        setup.check(r#"{"errors": 56}"#, "tool failed");
        setup.check(r#"{"errors": 0}"#, "ok");
        setup.check(r#"{"errors": 0.0}"#, "ok");
        setup.check(r#"{"files": 3}"#, "ok");
        setup.check(r#"{"state": "wait", "errors": 1}"#, "busy");
        setup.check(r#"{"state": "waited"}"#, "ok");
    }

    #[test]
    fn json_that_reports_failure_fails_without_any_condition() {
        let setup = Setup::default();

        setup.check(r#"{"status": "error"}"#, "tool failed");
        setup.check(r#"{"error": "database is down"}"#, "tool failed");
        setup.check(r#"{"success": false}"#, "tool failed");
        setup.check(r#"{"ok": true, "error": "one file was skipped"}"#, "ok");
        setup.check(r#"{"error": null}"#, "ok");
        setup.check(r#"{"error": ""}"#, "ok");
    }

    #[test]
    fn busy_markers_match_whole_words_outside_the_projects_path() {
        let setup = Setup::default();

        setup.check("Locked by pid 7", "busy");
        setup.check("blocked by a rule", "ok");
        setup.check(&format!("Indexed {PROJECT_PATH}"), "ok");
        setup.check(
            r#"{"ok": true, "note": "serde is locked by Cargo.lock"}"#,
            "ok",
        );
        setup.check(r#"{"ok": true, "note": "already in progress"}"#, "busy");
    }

    #[test]
    fn configured_busy_markers_replace_the_defaults() {
        let setup = Setup {
            settings: json!({"busyMarkers": ["hold on"]}),
            ..Setup::default()
        };

        setup.check("Hold on", "busy");
        setup.check("locked by 7", "ok");
    }

    #[test]
    fn failure_markers_do_not_apply_to_search_results() {
        let update = Setup {
            settings: json!({"failureMarkers": ["panic"]}),
            ..Setup::default()
        };
        update.check("fn panic()", "tool failed");

        let search = Setup {
            checks_failure_markers: false,
            ..update
        };
        search.check("fn panic()", "ok");
    }

    #[test]
    fn only_a_missing_tool_is_not_worth_another_attempt() {
        let tool_error = Setup {
            call_status: CallStatus::ToolError,
            ..Setup::default()
        };
        tool_error.check("Tool t not found", "misconfigured");
        tool_error.check("file not found", "tool failed");

        let rejected = Setup {
            call_status: CallStatus::Rejected,
            ..Setup::default()
        };
        rejected.check("Tool t not found", "misconfigured");
        rejected.check("file not found", "call failed");

        Setup::default().check("indexed the word: unknown tool", "ok");
    }
}
