//! A tool that a plugin offers, and the check of a call's arguments against its schema.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::problem;

const MAX_NAME_BYTES: usize = 40;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_SCHEMA_BYTES: usize = 16 << 10;
const SCHEMA_URL: &str = "urn:tool";
const QUOTED_FAULTS: usize = 3;

pub type Arguments = Map<String, Value>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Map<String, Value>,
    #[serde(rename = "readOnly")]
    pub is_read_only: bool,
    /// Set for a backend's own tool.
    #[serde(skip)]
    pub exposed: Option<Exposed>,
}

/// What a backend's tool has beyond a plugin's.
#[derive(Clone, Default, PartialEq)]
pub struct Exposed {
    pub title: Option<String>,
    pub output_schema: Option<Map<String, Value>>,
    pub annotations: Map<String, Value>,
    /// Sent with every call. Their placeholders are not yet filled in.
    pub fixed: Arguments,
    /// The arguments that were taken out of the schema, the fixed ones among them.
    pub withheld: Vec<String>,
}

/// Whether an agent would read this character while the user, who is asked for consent, could not see it.
fn is_hidden(character: char) -> bool {
    let is_format = matches!(character, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e0fff}');
    is_format || (character.is_control() && !character.is_ascii_whitespace())
}

impl Tool {
    /// Takes a plugin's declaration, or says what is wrong with it.
    pub(super) fn new(
        name: String,
        description: &str,
        schema: &str,
        is_read_only: bool,
    ) -> Result<Self, String> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_allowed) {
            return Err(format!(
                "a tool's name must be 1 to {MAX_NAME_BYTES} of a-z, A-Z, 0-9, - and _"
            ));
        }
        let refuse = |fault: String| format!("its tool {name} {fault}");
        if description.chars().nth(MAX_DESCRIPTION_CHARS).is_some() {
            return Err(refuse(format!(
                "has a description of over {MAX_DESCRIPTION_CHARS} characters"
            )));
        }
        if schema.len() > MAX_SCHEMA_BYTES {
            return Err(refuse(format!(
                "has a schema of over {MAX_SCHEMA_BYTES} bytes"
            )));
        }
        let input_schema: Map<_, _> = serde_json::from_str(schema)
            .map_err(|error| refuse(format!("has a schema that is no JSON object: {error}")))?;
        if input_schema.get("type").is_none_or(|kind| kind != "object") {
            return Err(refuse("needs \"type\": \"object\" in its schema".into()));
        }
        if description.contains(is_hidden)
            || Value::from(input_schema.clone())
                .to_string()
                .contains(is_hidden)
        {
            return Err(refuse(
                "has invisible characters in its description or schema".into(),
            ));
        }
        compile(&input_schema)
            .map_err(|fault| refuse(format!("has a schema that is not valid: {fault}")))?;
        let description = Vec::from_iter(description.split_whitespace()).join(" ");
        Ok(Self {
            name,
            description,
            input_schema,
            is_read_only,
            exposed: None,
        })
    }

    /// The schema of each argument that the tool names.
    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input_schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.input_schema.get("properties")?.get(name)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.input_schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.contains(&name.into()))
    }

    /// Such as `name, [limit]`, with the optional arguments in brackets.
    pub fn usage(&self) -> String {
        let (required, optional): (Vec<_>, Vec<_>) = self
            .properties()
            .map(|(name, _)| name)
            .partition(|name| self.requires(name));
        let names = required
            .into_iter()
            .cloned()
            .chain(optional.into_iter().map(|name| format!("[{name}]")));
        Vec::from_iter(names).join(", ")
    }

    pub fn check(&self, arguments: &Arguments) -> Result<()> {
        let usage = || {
            format!(
                "it takes {}",
                Some(self.usage())
                    .filter(|usage| !usage.is_empty())
                    .unwrap_or("no named arguments".into())
            )
        };
        // A server may take a withheld argument under another spelling, so no unknown one is passed on beside it.
        let withheld = self
            .exposed
            .as_ref()
            .map(|exposed| &exposed.withheld)
            .filter(|names| !names.is_empty());
        if let Some((withheld, name)) =
            withheld.zip(arguments.keys().find(|name| self.property(name).is_none()))
        {
            let why = if withheld.contains(name) {
                "the provider's entry decides it"
            } else {
                "it has none of that name"
            };
            return Err(problem(
                format!("{} refuses the argument {name}: {why}", self.name),
                usage(),
            ));
        }
        let (schemas, index) = match compile(&self.input_schema) {
            // A server's schema may refer to a document elsewhere. The server checks the arguments itself.
            Err(_) if self.exposed.is_some() => return Ok(()),
            compiled => compiled.map_err(anyhow::Error::msg)?,
        };
        let arguments = Value::from(arguments.clone());
        let Err(error) = schemas.validate(&arguments, index) else {
            return Ok(());
        };
        let describe = |fault: &boon::ValidationError| match fault
            .instance_location
            .to_string()
            .strip_prefix('/')
        {
            Some(place) => format!("{place}: {}", fault.kind),
            None => fault.kind.to_string(),
        };
        // A `$ref` or a group only says that something below it has failed.
        let first_cause = |fault| {
            std::iter::successors(Some(fault), |outer: &&boon::ValidationError| {
                outer.causes.first()
            })
            .last()
        };
        let faults = Vec::from_iter(
            error
                .causes
                .iter()
                .take(QUOTED_FAULTS)
                .filter_map(first_cause)
                .map(describe),
        )
        .join("; ");
        Err(problem(
            format!("the arguments do not fit {}: {faults}", self.name),
            usage(),
        ))
    }
}

fn compile(schema: &Map<String, Value>) -> Result<(boon::Schemas, boon::SchemaIndex), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // The default loader would read any file that a `$ref` names.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let describe = |error| format!("{error:#}");
    compiler
        .add_resource(SCHEMA_URL, schema.clone().into())
        .map_err(describe)?;
    let index = compiler
        .compile(SCHEMA_URL, &mut schemas)
        .map_err(describe)?;
    Ok((schemas, index))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Scratch;

    const ANY: &str = r#"{"type": "object"}"#;

    fn fault(name: &str, description: &str, schema: &str) -> String {
        Tool::new(name.into(), description, schema, true)
            .err()
            .unwrap_or_default()
    }

    #[test]
    fn a_declaration_is_refused_just_past_each_limit() {
        let padded = |bytes: usize| format!("{ANY:bytes$}");
        assert_eq!(
            fault(
                &"a".repeat(40),
                &"é".repeat(1000),
                &padded(MAX_SCHEMA_BYTES)
            ),
            ""
        );
        for (fault, expected) in [
            (fault(&"a".repeat(41), "", ANY), "name must be"),
            (fault("a b", "", ANY), "name must be"),
            (fault("", "", ANY), "name must be"),
            (fault("a", &"é".repeat(1001), ANY), "over 1000 characters"),
            (
                fault("a", "", &padded(MAX_SCHEMA_BYTES + 1)),
                "over 16384 bytes",
            ),
            (fault("a", "", "[]"), "no JSON object"),
            (fault("a", "", r#"{"type": "string"}"#), "needs \"type\""),
            (
                fault("a", "", r#"{"type": "object", "required": 1}"#),
                "not valid",
            ),
            (fault("a", "plain\u{e0041}", ANY), "invisible"),
            (fault("a", "\x1b[8mhidden", ANY), "invisible"),
            (
                fault("a", "", r#"{"type": "object", "title": "\udb40\udc41"}"#),
                "invisible",
            ),
        ] {
            assert!(
                fault.contains(expected),
                "expected {expected:?} in {fault:?}"
            );
        }
    }

    #[test]
    fn a_schema_cannot_make_us_read_a_file() {
        let scratch = Scratch::new();
        scratch.write("other.json", "{}");
        let schema =
            json!({"type": "object", "$ref": format!("file://{}/other.json", scratch.dir)});
        assert!(fault("a", "", &schema.to_string()).contains("not valid"));
    }

    #[test]
    fn wrong_arguments_are_named_with_the_right_ones() {
        let properties =
            json!({"limit": {"type": "integer", "minimum": 1}, "name": {"$ref": "#/$defs/text"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["name"], "additionalProperties": false, "$defs": {"text": {"type": "string"}}});
        let tool = Tool::new("find".into(), "", &schema.to_string(), true).unwrap();
        let check = |arguments: Value| {
            tool.check(arguments.as_object().unwrap())
                .map_err(|error| crate::error::format_with_remedy(&error))
        };
        assert_eq!(check(json!({"name": "a", "limit": 1})), Ok(()));
        for (arguments, fault) in [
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
            assert_eq!(
                check(arguments),
                Err(format!(
                    "the arguments do not fit find: {fault} → it takes name, [limit]"
                ))
            );
        }
    }
}
