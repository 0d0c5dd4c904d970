//! The two resources of a tool's call: what is asked, and the answer that the guest fills in.

use serde::de::DeserializeOwned;
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::gap::{FileGap, Gap, GapCause};
use crate::sandbox::ToolHit;
use crate::sandbox::bindings::codeindex::sync::tool_calls::{
    self as wit, HostToolAnswer, HostToolCall,
};
use crate::sandbox::host::Host;
use crate::sandbox::limits::LimitExceeded;

const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Each part counts for this much more than its text, so that empty parts cannot pile up.
const BYTES_PER_PART: usize = 64;
const MAX_NOTES: usize = 32;
const MAX_GAPS: usize = 32;
/// A word goes into a command that the user may run.
const MAX_WORD_BYTES: usize = 500;
const MAX_CURSOR_BYTES: usize = 1000;

type Answer = Resource<wit::ToolAnswer>;

impl wit::Host for Host {}

impl HostToolCall for Host {
    fn name(&mut self, _: Resource<wit::ToolCall>) -> Result<String> {
        Ok(self.call.tool.clone())
    }

    fn arguments(&mut self, _: Resource<wit::ToolCall>) -> Result<String> {
        Ok(serde_json::to_string(&self.call.arguments)?)
    }

    fn drop(&mut self, handle: Resource<wit::ToolCall>) -> Result<()> {
        self.release(handle)
    }
}

impl Host {
    fn count_towards_answer(&mut self, texts: &[&str]) -> Result<()> {
        self.answer_bytes += BYTES_PER_PART + texts.iter().map(|text| text.len()).sum::<usize>();
        require(self.answer_bytes <= MAX_ANSWER_BYTES, || {
            format!("is over the limit of {} MiB", MAX_ANSWER_BYTES >> 20)
        })
    }
}

fn require(is_met: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if is_met {
        Ok(())
    } else {
        Err(refusal(fault()))
    }
}

/// A plugin must not be able to slip a flag such as `--pre` into the search that we suggest.
fn is_safe_in_a_command(word: &str) -> bool {
    let is_word = word
        .chars()
        .all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    is_word && !word.starts_with('-') && (1..=MAX_WORD_BYTES).contains(&word.len())
}

fn refusal(fault: String) -> wasmtime::Error {
    LimitExceeded::new(format!("the tool's answer {fault}")).into()
}

fn parse<T: DeserializeOwned>(json: &str, what: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| refusal(format!("has {what}: {error}")))
}

impl HostToolAnswer for Host {
    fn add_text(&mut self, _: Answer, text: String) -> Result<()> {
        self.count_towards_answer(&[&text])?;
        self.answer.texts.push(text);
        Ok(())
    }

    fn set_json(&mut self, _: Answer, json: String) -> Result<()> {
        self.count_towards_answer(&[&json])?;
        self.answer.json = Some(parse(&json, "JSON that is not valid")?);
        Ok(())
    }

    fn add_hit(
        &mut self,
        _: Answer,
        wit::ToolHit {
            path,
            line,
            end_line,
            text,
            fields,
        }: wit::ToolHit,
    ) -> Result<()> {
        self.count_towards_answer(&[&path, &text, &fields])?;
        let fields = parse(&fields, "a hit whose fields are no JSON object")?;
        self.answer.hits.push(ToolHit {
            path,
            line,
            end_line,
            text,
            fields,
        });
        Ok(())
    }

    fn set_total(&mut self, _: Answer, total: u64) -> Result<()> {
        self.answer.total = Some(total);
        Ok(())
    }

    fn set_cursor(&mut self, _: Answer, cursor: String) -> Result<()> {
        require(cursor.len() <= MAX_CURSOR_BYTES, || {
            format!("has a cursor of over {MAX_CURSOR_BYTES} bytes")
        })?;
        self.answer.cursor = Some(cursor);
        Ok(())
    }

    fn add_note(&mut self, _: Answer, text: String) -> Result<()> {
        self.count_towards_answer(&[&text])?;
        require(self.answer.notes.len() < MAX_NOTES, || {
            format!("has more than {MAX_NOTES} notes")
        })?;
        self.answer.notes.push(crate::log::clean(&text));
        Ok(())
    }

    fn add_gap(
        &mut self,
        _: Answer,
        kind: String,
        reason: String,
        mut paths: Vec<String>,
        word: Option<String>,
    ) -> Result<()> {
        require(self.answer.gaps.len() < MAX_GAPS, || {
            format!("has more than {MAX_GAPS} gaps")
        })?;
        self.count_towards_answer(&[&reason])?;
        for path in &paths {
            self.answer_bytes += path.len() + 1;
        }
        self.count_towards_answer(&[])?;
        if paths.is_empty() {
            return Ok(());
        }
        paths.sort();
        let word = word.filter(|word| is_safe_in_a_command(word));
        let cause = GapCause::Files {
            kind: FileGap::from_name(&kind),
            reason: crate::log::clean(&reason),
            word,
        };
        let project = self.call.project.clone().unwrap_or_default();
        self.answer.gaps.push(Gap::new(&project, paths, cause));
        Ok(())
    }

    fn drop(&mut self, handle: Answer) -> Result<()> {
        self.release(handle)
    }
}
