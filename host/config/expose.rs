//! A provider's `expose` list in the config. Each item names a tool of the provider's MCP server
//! that our own users may call, and can fix or hide some of the tool's arguments.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

/// A tool's name, or an object with rules for it.
#[derive(Clone, JsonSchema)]
#[serde(untagged)]
pub enum Exposure {
    Name(String),
    WithRules(ExposureRules),
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExposureRules {
    pub tool: String,
    /// Sent with every call, and refused from the caller. Strings may hold placeholders such as `${projectPath}`.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// Arguments that are never sent, and are refused from the caller.
    #[serde(default)]
    pub hide: Vec<String>,
    /// Whether the tool changes nothing, if the server's annotations do not say.
    pub read_only: Option<bool>,
}

impl Exposure {
    /// Returns the tool's rules. A plain name fixes and hides no arguments.
    pub fn rules(&self) -> ExposureRules {
        match self {
            Exposure::Name(tool) => ExposureRules {
                tool: tool.clone(),
                ..ExposureRules::default()
            },
            Exposure::WithRules(rules) => rules.clone(),
        }
    }
}

// Not derived: an untagged enum would not say which key of the object is wrong.
impl<'de> Deserialize<'de> for Exposure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ExposureVisitor)
    }
}

struct ExposureVisitor;

impl<'de> Visitor<'de> for ExposureVisitor {
    type Value = Exposure;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a tool's name, or an object with \"tool\"")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Exposure, E> {
        Ok(Exposure::Name(name.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Exposure, A::Error> {
        let rules = ExposureRules::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Exposure::WithRules(rules))
    }
}
