//! Converts the result of a `tools/call` request to the form that a plugin receives.

use serde_json::Value;

/// JSON pointers to the text of a content block, in order of preference: the block's own text, the
/// text of its embedded resource, and the address of an embedded or linked resource.
const TEXT_POINTERS: [&str; 4] = ["/text", "/resource/text", "/resource/uri", "/uri"];

/// A tool's result.
pub struct ToolReply {
    /// The non-empty texts of the content blocks, joined with line breaks.
    pub text: String,
    /// The result's `structuredContent`.
    pub structured: Option<Value>,
    /// The tool reported that it failed, although the request succeeded.
    pub is_error: bool,
    /// How many content blocks were left out because they have no text, such as images and audio.
    pub omitted_blocks: usize,
}

impl ToolReply {
    /// Converts the `result` of a `tools/call` response.
    pub fn from_result(mut result: Value) -> Self {
        let mut texts = Vec::new();
        let mut omitted_blocks = 0;
        if let Some(blocks) = result["content"].as_array() {
            for block in blocks {
                match block_text(block) {
                    Some("") => {}
                    Some(text) => texts.push(text),
                    None => omitted_blocks += 1,
                }
            }
        }
        let text = texts.join("\n");

        let structured = match result.get_mut("structuredContent") {
            None | Some(Value::Null) => None,
            Some(content) => Some(content.take()),
        };
        let is_error = result["isError"].as_bool().unwrap_or(false);
        Self {
            text,
            structured,
            is_error,
            omitted_blocks,
        }
    }
}

fn block_text(block: &Value) -> Option<&str> {
    TEXT_POINTERS
        .into_iter()
        .find_map(|pointer| block.pointer(pointer)?.as_str())
}
