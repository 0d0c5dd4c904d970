//! The declaration of a tool, and the validation of a call's arguments against the tool's schema.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::problem;

const MAX_NAME_BYTES: usize = 40;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_SCHEMA_BYTES: usize = 16 << 10;
/// The schema compiler needs a URL for each schema. Nothing is loaded from this URL.
const SCHEMA_URL: &str = "urn:tool";
/// How many validation errors one message lists.
const MAX_LISTED_ERRORS: usize = 3;

/// The arguments of a tool call, as a JSON object.
pub type Arguments = Map<String, Value>;

/// A function that a provider offers to the `call` command and to agents.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub input_schema: Map<String, Value>,
    /// A call changes nothing on any host or server, so it may be repeated.
    #[serde(rename = "readOnly")]
    pub is_read_only: bool,
    /// The tool answers about a change, and so gets the project before it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compares: bool,
    /// Set if the tool belongs to the provider's MCP server, which is its backend. `None` for a
    /// tool that a plugin declares.
    #[serde(skip)]
    pub backend_details: Option<ExposedTool>,
}

/// What only an MCP server's tool has. Such a tool is offered if the provider's config entry lists
/// it under `expose`.
#[derive(Clone, Default, PartialEq)]
pub struct ExposedTool {
    pub title: Option<String>,
    pub output_schema: Option<Map<String, Value>>,
    pub annotations: Map<String, Value>,
    /// The arguments that the provider's entry adds to every call. Placeholders in their values are
    /// not yet filled in.
    pub fixed_arguments: Arguments,
    /// The names of the arguments that a caller may not pass, including those of `fixed_arguments`.
    /// They were removed from the tool's `input_schema`.
    pub withheld_arguments: Vec<String>,
}

impl Tool {
    /// Validates a plugin's declaration of a tool, and joins the description into one line. The
    /// error says what is wrong with the declaration.
    pub(super) fn new(
        name: String,
        description: &str,
        schema_json: &str,
        is_read_only: bool,
    ) -> Result<Self, String> {
        if !is_valid_name(&name) {
            return Err(format!(
                "a tool's name must be 1 to {MAX_NAME_BYTES} of a-z, A-Z, 0-9, - and _"
            ));
        }
        if description.chars().count() > MAX_DESCRIPTION_CHARS {
            return Err(format!(
                "its tool {name} has a description of over {MAX_DESCRIPTION_CHARS} characters"
            ));
        }
        let input_schema = parse_schema(&name, schema_json)?;

        // Do not search `schema_json`, where an escape such as `\u200b` would hide a character.
        let schema_text = Value::from(input_schema.clone()).to_string();
        if description.contains(is_invisible) || schema_text.contains(is_invisible) {
            return Err(format!(
                "its tool {name} has invisible characters in its description or schema"
            ));
        }
        if let Err(error) = compile_schema(&input_schema) {
            return Err(format!(
                "its tool {name} has a schema that is not valid: {error}"
            ));
        }

        let description_words: Vec<&str> = description.split_whitespace().collect();
        Ok(Self {
            name,
            description: description_words.join(" "),
            input_schema,
            is_read_only,
            compares: false,
            backend_details: None,
        })
    }

    /// Returns the name and schema of each argument in the input schema's `properties`.
    pub fn properties(&self) -> Vec<(&String, &Value)> {
        match self.input_schema.get("properties") {
            Some(Value::Object(properties)) => properties.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the schema of the argument with this name, or `None` if the tool has no such
    /// argument.
    pub fn property(&self, name: &str) -> Option<&Value> {
        self.input_schema.get("properties")?.get(name)
    }

    pub fn requires_argument(&self, name: &str) -> bool {
        match self.input_schema.get("required") {
            Some(Value::Array(required_names)) => required_names.contains(&Value::from(name)),
            _ => false,
        }
    }

    /// Lists the arguments, as in `name, [limit]`. Optional arguments come last, in brackets.
    pub fn usage(&self) -> String {
        let mut required = Vec::new();
        let mut optional = Vec::new();
        for (name, _) in self.properties() {
            if self.requires_argument(name) {
                required.push(name.clone());
            } else {
                optional.push(format!("[{name}]"));
            }
        }
        [required, optional].concat().join(", ")
    }

    /// Fails unless `arguments` are valid for this tool. The error's remedy lists the tool's
    /// arguments.
    pub fn check_arguments(&self, arguments: &Arguments) -> Result<()> {
        self.check_argument_names(arguments)?;

        let schema = match compile_schema(&self.input_schema) {
            Ok(schema) => schema,
            // An MCP server's schema fails to compile if it refers to an external document, which
            // is never loaded. Skip the check then, since the server checks the arguments itself.
            Err(_) if self.backend_details.is_some() => return Ok(()),
            Err(message) => return Err(anyhow::Error::msg(message)),
        };
        let arguments_json = Value::from(arguments.clone());
        let Err(error) = schema.schemas.validate(&arguments_json, schema.root) else {
            return Ok(());
        };

        let causes: Vec<String> = error
            .causes
            .iter()
            .take(MAX_LISTED_ERRORS)
            .map(describe_validation_error)
            .collect();
        Err(problem(
            format!(
                "the arguments do not fit {}: {}",
                self.name,
                causes.join("; ")
            ),
            self.usage_remedy(),
        ))
    }

    /// If the tool has withheld arguments, fails on any argument that is not in its schema.
    /// Refusing only the withheld names is not enough: a server might take `repo_path` for a
    /// withheld `repoPath`.
    fn check_argument_names(&self, arguments: &Arguments) -> Result<()> {
        let Some(details) = &self.backend_details else {
            return Ok(());
        };
        if details.withheld_arguments.is_empty() {
            return Ok(());
        }
        let unknown_name = arguments.keys().find(|name| self.property(name).is_none());
        let Some(name) = unknown_name else {
            return Ok(());
        };

        let reason = if details.withheld_arguments.contains(name) {
            "the provider's entry decides its value"
        } else {
            "the tool has no argument of that name"
        };
        Err(problem(
            format!("{} refuses the argument {name}: {reason}", self.name),
            self.usage_remedy(),
        ))
    }

    fn usage_remedy(&self) -> String {
        let usage = self.usage();
        if usage.is_empty() {
            "it takes no named arguments".into()
        } else {
            format!("it takes {usage}")
        }
    }
}

fn is_valid_name(name: &str) -> bool {
    let has_valid_chars = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    has_valid_chars && (1..=MAX_NAME_BYTES).contains(&name.len())
}

/// Returns whether a character is invisible on screen. Such characters could hide text that an
/// agent reads, but that the user does not see when approving the plugin.
fn is_invisible(character: char) -> bool {
    match character {
        // The zero-width space.
        '\u{200b}' => true,
        // Overrides of the text's direction.
        '\u{202a}'..='\u{202e}' => true,
        // The word joiner, invisible operators and directional isolates.
        '\u{2060}'..='\u{2069}' => true,
        // Tag characters and variation selectors.
        '\u{e0000}'..='\u{e0fff}' => true,
        _ => character.is_control() && !character.is_ascii_whitespace(),
    }
}

/// Parses a tool's input schema, and checks its size and its `type`.
fn parse_schema(tool_name: &str, json: &str) -> Result<Map<String, Value>, String> {
    if json.len() > MAX_SCHEMA_BYTES {
        return Err(format!(
            "its tool {tool_name} has a schema of over {MAX_SCHEMA_BYTES} bytes"
        ));
    }
    let schema: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
        format!("its tool {tool_name} has a schema that is no JSON object: {error}")
    })?;
    if schema.get("type").and_then(Value::as_str) != Some("object") {
        return Err(format!(
            "its tool {tool_name} needs \"type\": \"object\" in its schema"
        ));
    }
    Ok(schema)
}

/// A JSON Schema that is ready to validate values.
struct CompiledSchema {
    /// The schema and all of its subschemas.
    schemas: boon::Schemas,
    root: boon::SchemaIndex,
}

fn compile_schema(schema: &Map<String, Value>) -> Result<CompiledSchema, String> {
    let mut compiler = boon::Compiler::new();
    // Use a loader that supports no URL scheme, and so loads nothing. The default loader would read
    // any file that a `$ref` names.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler
        .add_resource(SCHEMA_URL, schema.clone().into())
        .map_err(|error| format!("{error:#}"))?;

    let mut schemas = boon::Schemas::new();
    let root = compiler
        .compile(SCHEMA_URL, &mut schemas)
        .map_err(|error| format!("{error:#}"))?;
    Ok(CompiledSchema { schemas, root })
}

/// Describes one root cause of `error`, as in `limit: must be >=1, but got 0`.
fn describe_validation_error(error: &boon::ValidationError) -> String {
    // Descend, because the error of a `$ref` or a group only says that something inside it failed.
    let mut innermost = error;
    while let Some(cause) = innermost.causes.first() {
        innermost = cause;
    }

    // The location is a JSON pointer, such as `/limit`. It is empty for the whole arguments object.
    let location = innermost.instance_location.to_string();
    match location.strip_prefix('/') {
        Some(argument) => format!("{argument}: {}", innermost.kind),
        None => innermost.kind.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    const ANY_OBJECT: &str = r#"{"type": "object"}"#;
    const READ_ONLY: bool = true;

    #[track_caller]
    fn assert_refused(name: &str, description: &str, schema: &str, expected: &str) {
        let Err(error) = Tool::new(name.into(), description, schema, READ_ONLY) else {
            panic!("expected an error with {expected:?}");
        };
        assert!(
            error.contains(expected),
            "expected {expected:?} in {error:?}"
        );
    }

    /// Returns a valid schema that is padded with spaces to this length.
    fn schema_of_length(length: usize) -> String {
        format!("{ANY_OBJECT:length$}")
    }

    #[test]
    fn a_declaration_is_refused_just_past_each_limit() {
        let longest_schema = schema_of_length(MAX_SCHEMA_BYTES);
        let at_limits = Tool::new(
            "a".repeat(40),
            &"é".repeat(1000),
            &longest_schema,
            READ_ONLY,
        );
        assert_eq!(at_limits.err(), None);

        assert_refused(&"a".repeat(41), "", ANY_OBJECT, "name must be");
        assert_refused("a b", "", ANY_OBJECT, "name must be");
        assert_refused("", "", ANY_OBJECT, "name must be");

        assert_refused("a", &"é".repeat(1001), ANY_OBJECT, "over 1000 characters");
        assert_refused("a", "plain\u{e0041}", ANY_OBJECT, "invisible");
        assert_refused("a", "\x1b[8mhidden", ANY_OBJECT, "invisible");

        let too_long_schema = schema_of_length(MAX_SCHEMA_BYTES + 1);
        assert_refused("a", "", &too_long_schema, "over 16384 bytes");
        assert_refused("a", "", "[]", "no JSON object");
        assert_refused("a", "", r#"{"type": "string"}"#, "needs \"type\"");
        assert_refused("a", "", r#"{"type": "object", "required": 1}"#, "not valid");
        let escaped_tag_character = r#"{"type": "object", "title": "\udb40\udc41"}"#;
        assert_refused("a", "", escaped_tag_character, "invisible");
    }

    #[test]
    fn a_schema_cannot_make_us_read_a_file() {
        let scratch = Scratch::new();
        scratch.write("other.json", "{}");
        let schema =
            json!({"type": "object", "$ref": format!("file://{}/other.json", scratch.dir)});
        assert_refused("a", "", &schema.to_string(), "not valid");
    }

    #[test]
    fn an_argument_error_names_the_wrong_argument_and_lists_the_right_ones() {
        let schema = json!({
            "type": "object",
            "properties": {
                "limit": {"type": "integer", "minimum": 1},
                "name": {"$ref": "#/$defs/text"},
            },
            "required": ["name"],
            "additionalProperties": false,
            "$defs": {"text": {"type": "string"}},
        });
        let tool = Tool::new("find".into(), "", &schema.to_string(), READ_ONLY).unwrap();

        let valid = json!({"name": "a", "limit": 1});
        tool.check_arguments(valid.as_object().unwrap()).unwrap();

        for (arguments, expected) in [
            (json!({}), "missing properties 'name'"),
            (json!({"name": 1}), "name: want string, but got number"),
            (
                json!({"name": "a", "limit": 0}),
                "limit: must be >=1, but got 0",
            ),
            (
                json!({"name": "a", "nmae": 0}),
                "additionalProperties 'nmae' not allowed",
            ),
        ] {
            let result = tool.check_arguments(arguments.as_object().unwrap());
            assert_eq!(
                crate::error::format_with_remedy(&result.unwrap_err()),
                format!("the arguments do not fit find: {expected} → it takes name, [limit]")
            );
        }
    }
}
