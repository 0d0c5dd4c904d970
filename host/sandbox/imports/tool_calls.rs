//! The `tool-calls` interface. Its `tool-call` resource has the tool's name and arguments, and the
//! guest fills in its `tool-answer` resource with the result.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::gap::{FileGap, Gap, GapCause};
use crate::log;
use crate::sandbox::ToolHit;
use crate::sandbox::bindings::codeindex::sync::tool_calls as wit;
use crate::sandbox::host::Host;
use crate::sandbox::limits::LimitExceeded;

const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Added to the size of each part of an answer, so that a guest cannot add unlimited empty parts.
const OVERHEAD_BYTES_PER_PART: usize = 64;
const MAX_NOTES: usize = 32;
/// How many [`Gap`]s an answer may have. A gap names files that the answer does not cover.
const MAX_GAPS: usize = 32;
/// A gap may name a `word` that occurs in each of its files, so that the host can suggest a command
/// that searches for the word. A longer word is dropped.
const MAX_WORD_BYTES: usize = 500;
const MAX_CURSOR_BYTES: usize = 1000;

type CallHandle = Resource<wit::ToolCall>;
type AnswerHandle = Resource<wit::ToolAnswer>;

impl wit::Host for Host {}

impl wit::HostToolCall for Host {
    fn name(&mut self, _: CallHandle) -> Result<String> {
        Ok(self.call.tool.clone())
    }

    fn arguments(&mut self, _: CallHandle) -> Result<String> {
        Ok(serde_json::to_string(&self.call.arguments)?)
    }

    fn drop(&mut self, handle: CallHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

impl wit::HostToolAnswer for Host {
    fn add_text(&mut self, _: AnswerHandle, text: String) -> Result<()> {
        count_towards_size_limit(self, text.len())?;
        self.tool_answer.texts.push(text);
        Ok(())
    }

    fn set_json(&mut self, _: AnswerHandle, json: String) -> Result<()> {
        count_towards_size_limit(self, json.len())?;
        let value = serde_json::from_str(&json)
            .map_err(|error| answer_error(format!("has JSON that is not valid: {error}")))?;
        self.tool_answer.json = Some(value);
        Ok(())
    }

    fn add_hit(&mut self, _: AnswerHandle, hit: wit::ToolHit) -> Result<()> {
        count_towards_size_limit(self, hit.path.len() + hit.text.len() + hit.fields.len())?;
        let fields = serde_json::from_str(&hit.fields).map_err(|error| {
            answer_error(format!(
                "has a hit whose fields are no JSON object: {error}"
            ))
        })?;
        self.tool_answer.hits.push(ToolHit {
            path: hit.path,
            line: hit.line,
            end_line: hit.end_line,
            text: hit.text,
            fields,
        });
        Ok(())
    }

    fn set_total(&mut self, _: AnswerHandle, total: u64) -> Result<()> {
        self.tool_answer.total = Some(total);
        Ok(())
    }

    fn set_cursor(&mut self, _: AnswerHandle, cursor: String) -> Result<()> {
        if cursor.len() > MAX_CURSOR_BYTES {
            return Err(answer_error(format!(
                "has a cursor of over {MAX_CURSOR_BYTES} bytes"
            )));
        }
        self.tool_answer.cursor = Some(cursor);
        Ok(())
    }

    fn add_note(&mut self, _: AnswerHandle, text: String) -> Result<()> {
        count_towards_size_limit(self, text.len())?;
        if self.tool_answer.notes.len() >= MAX_NOTES {
            return Err(answer_error(format!("has more than {MAX_NOTES} notes")));
        }
        self.tool_answer.notes.push(log::clean(&text));
        Ok(())
    }

    fn add_gap(
        &mut self,
        _: AnswerHandle,
        kind: String,
        reason: String,
        mut paths: Vec<String>,
        word: Option<String>,
    ) -> Result<()> {
        if self.tool_answer.gaps.len() >= MAX_GAPS {
            return Err(answer_error(format!("has more than {MAX_GAPS} gaps")));
        }

        count_towards_size_limit(self, reason.len())?;
        // Add one byte for each path, so that empty paths also count towards the limit.
        let path_bytes: usize = paths.iter().map(|path| path.len() + 1).sum();
        count_towards_size_limit(self, path_bytes)?;

        // A gap without files says nothing, so it is left out.
        if paths.is_empty() {
            return Ok(());
        }

        // Code that reads a `Gap` relies on its paths being sorted.
        paths.sort();
        // An unsafe word is dropped, and the gap is kept without it.
        let safe_word = word.filter(|word| is_safe_in_command(word));
        let cause = GapCause::Files {
            kind: FileGap::from_name(&kind),
            reason: log::clean(&reason),
            word: safe_word,
        };
        // A tool call always has a project, so the default is never used.
        let project = self.call.project.clone().unwrap_or_default();
        self.tool_answer.gaps.push(Gap::new(&project, paths, cause));
        Ok(())
    }

    fn drop(&mut self, handle: AnswerHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

/// Adds one part to the size of the tool's answer, and fails if the answer is then too large.
fn count_towards_size_limit(host: &mut Host, part_bytes: usize) -> Result<()> {
    host.tool_answer_bytes += part_bytes + OVERHEAD_BYTES_PER_PART;
    if host.tool_answer_bytes > MAX_ANSWER_BYTES {
        let limit_mib = MAX_ANSWER_BYTES >> 20;
        return Err(answer_error(format!(
            "is over the limit of {limit_mib} MiB"
        )));
    }
    Ok(())
}

/// Returns the error that ends a call for a bad answer. `problem` completes "the tool's answer …".
/// The error is a `LimitExceeded`, so that it is not reported as a crash of the plugin.
fn answer_error(problem: String) -> wasmtime::Error {
    LimitExceeded::new(format!("the tool's answer {problem}")).into()
}

/// Returns whether a gap's word can go into the search command that the host suggests. A plugin
/// must not be able to add a flag such as `--pre` to that command.
fn is_safe_in_command(word: &str) -> bool {
    let has_valid_chars = word
        .chars()
        .all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    has_valid_chars && !word.starts_with('-') && (1..=MAX_WORD_BYTES).contains(&word.len())
}
