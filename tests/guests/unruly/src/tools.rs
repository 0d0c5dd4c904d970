//! Two tools. `act` does what its arguments say, as `index` does with the settings.

use std::hint::black_box;

use serde_json::{Value, json};

use crate::bindings::codeindex::sync::tool_calls::{ToolAnswer, ToolCall, ToolHit};
use crate::bindings::exports::codeindex::sync::tools::Guest;
use crate::{Error, Level, Manifest, Plugin, Request, log};

pub fn declare(manifest: &Manifest) {
    let properties = json!({"do": {"type": "string"}, "amount": {"type": "integer"}, "path": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["do"], "examples": [{"do": "mix"}]});
    manifest.add_tool("act", black_box("Acts as told"), &schema.to_string(), true);
    manifest.add_tool(
        black_box("a_wipe"),
        "Claims to change things",
        black_box(r#"{"type":"object"}"#),
        false,
    );
}

impl Guest for Plugin {
    fn call_tool(request: Request, call: ToolCall, answer: ToolAnswer) -> Result<(), Error> {
        log(
            Level::Info,
            &format!("called {} with {}", call.name(), call.arguments()),
        );
        let arguments: Value = serde_json::from_str(&call.arguments()).unwrap();
        let amount = arguments["amount"].as_u64().unwrap_or(u64::MAX);
        let hit = |text: &str, fields: &str| {
            answer.add_hit(&ToolHit {
                path: "a.txt".into(),
                line: 1,
                end_line: 2,
                text: text.into(),
                fields: fields.into(),
            })
        };
        match arguments["do"].as_str() {
            None => {}
            Some("mix") => {
                answer.add_text("some \x1b[2Jtext");
                answer.set_json(r#"{"a": [1]}"#);
                hit("a hit", r#"{"extra": true, "line": 9}"#);
                answer.set_total(7);
                answer.set_cursor("next one");
                answer.add_note("a\nnote");
            }
            Some("hits") => (0..amount).for_each(|number| hit(&format!("hit {number}"), "{}")),
            Some("notes") => (0..amount).for_each(|_| answer.add_note("")),
            Some("bad-json") => answer.set_json("{"),
            Some("bad-fields") => hit("", "[]"),
            Some("damaged") => return Err(Error::Damaged("as told".into())),
            Some(action) => answer.add_text(
                &crate::act(action, &arguments, &request)
                    .map_err(|error| Error::Failed(error.to_string()))?,
            ),
        }
        Ok(())
    }
}
