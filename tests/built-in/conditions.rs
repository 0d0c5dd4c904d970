//! What the `mcp` plugin makes of a reply.

use serde_json::{Value, json};

use crate::judge::{Ending, Judge, Setback};
use crate::reply::Reply;
use crate::settings::Settings;

const PROJECT: &str = "/work/already in progress";

struct Case {
    step: Value,
    settings: Value,
    ending: Ending,
    is_search: bool,
}

impl Default for Case {
    fn default() -> Self {
        Self {
            step: json!({"tool": "t"}),
            settings: json!({}),
            ending: Ending::Returned,
            is_search: false,
        }
    }
}

impl Case {
    fn verdict(&self, text: &str) -> &'static str {
        let mut settings = self.settings.clone();
        settings["tools"] = json!({"update": "t"});
        let settings: Settings = serde_json::from_value(settings).unwrap();
        let judge = Judge {
            settings: &settings,
            project_path: Some(PROJECT.into()),
            heeds_busy_markers: true,
            is_search: self.is_search,
        };
        let step = serde_json::from_value(self.step.clone()).unwrap();
        match judge.judge(
            &step,
            Reply::new(text.into(), None, Some(PROJECT)),
            self.ending,
        ) {
            Ok(_) => "ok",
            Err(Setback::Busy(_)) => "busy",
            Err(Setback::Failed(_)) => "failed",
            Err(Setback::Broken(_) | Setback::Lost(_)) => "broken",
            Err(Setback::Misconfigured(_)) => "misconfigured",
        }
    }

    #[track_caller]
    fn check(&self, expected: &[(&str, &str)]) {
        assert_eq!(
            Vec::from_iter(expected.iter().map(|&(text, _)| (text, self.verdict(text)))),
            expected
        );
    }
}

#[test]
fn a_condition_is_text_in_any_case_or_a_test_of_a_field_that_is_there() {
    let step = json!({
        "tool": "t", "busyWhen": [{"pointer": "/state", "equals": "wait"}],
        "failWhen": ["Out Of Memory", {"pointer": "/errors", "notEquals": 0}],
    });
    Case {
        step,
        ..Case::default()
    }
    .check(&[
        ("ran out of memory", "failed"),
        (r#"{"errors": 56}"#, "failed"),
        (r#"{"errors": 0}"#, "ok"),
        (r#"{"errors": 0.0}"#, "ok"),
        (r#"{"files": 3}"#, "ok"),
        (r#"{"state": "wait", "errors": 1}"#, "busy"),
        (r#"{"state": "waited"}"#, "ok"),
    ]);
}

#[test]
fn structured_content_is_looked_at_before_the_text() {
    let reply = Reply::new(
        r#"{"state": "text", "only": 1}"#.into(),
        Some(r#"{"state": "structured"}"#.into()),
        None,
    );
    assert_eq!(
        [reply.field("/state"), reply.field("/only")],
        [Some(&json!("structured")), Some(&json!(1))]
    );
}

#[test]
fn json_that_admits_failure_fails_without_any_condition() {
    Case::default().check(&[
        (r#"{"status": "error"}"#, "failed"),
        (r#"{"error": "database is down"}"#, "failed"),
        (r#"{"success": false}"#, "failed"),
        (r#"{"ok": true, "error": "one file was skipped"}"#, "ok"),
        (r#"{"error": null}"#, "ok"),
        (r#"{"error": ""}"#, "ok"),
    ]);
}

#[test]
fn busy_markers_match_whole_words_outside_the_projects_path() {
    Case::default().check(&[
        ("Locked by pid 7", "busy"),
        ("blocked by a rule", "ok"),
        (&format!("Indexed {PROJECT}"), "ok"),
        (
            r#"{"ok": true, "note": "serde is locked by Cargo.lock"}"#,
            "ok",
        ),
        (r#"{"ok": true, "note": "already in progress"}"#, "busy"),
    ]);
    Case {
        settings: json!({"busyMarkers": ["hold on"]}),
        ..Case::default()
    }
    .check(&[("Hold on", "busy"), ("locked by 7", "ok")]);
}

#[test]
fn failure_markers_do_not_apply_to_search_results() {
    for (is_search, verdict) in [(false, "failed"), (true, "ok")] {
        Case {
            settings: json!({"failureMarkers": ["panic"]}),
            is_search,
            ..Case::default()
        }
        .check(&[("fn panic()", verdict)]);
    }
}

#[test]
fn only_a_missing_tool_is_not_worth_another_attempt() {
    for (ending, otherwise) in [(Ending::ToolError, "failed"), (Ending::Rejected, "broken")] {
        Case {
            ending,
            ..Case::default()
        }
        .check(&[
            ("Tool t not found", "misconfigured"),
            ("file not found", otherwise),
        ]);
    }
    Case::default().check(&[("indexed the word: unknown tool", "ok")]);
}

#[test]
fn a_reply_may_only_announce_the_work() {
    let announces = |text: &str, markers: &[String]| {
        Reply::new(text.into(), None, None).only_announces(markers)
    };
    let markers = ["in the background".into()];
    for text in [
        "Indexing in the background",
        "Indexing started",
        r#"{"status": "queued"}"#,
    ] {
        assert!(announces(text, &markers) && !announces(text, &[]), "{text}");
    }
    assert!(!announces("Started 09:15, finished 09:16", &markers));
}
