//! Builds the MCP declarations of the providers' tools, for `tools/list`.

use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use super::{NOTES_KEY, PROJECT_ARGUMENT};
use crate::config::{Config, ProviderEntry};
use crate::error;
use crate::ops::Folder;
use crate::ops::call::REVISION_ARGUMENT;
use crate::ops::tools::{self, OfferedTool, ToolsReport};
use crate::provider::installed::PluginRecords;
use crate::serve::arguments::{PROJECT_DESCRIPTION, REVISION_DESCRIPTION, split_union_types};
use crate::serve::context::ToolContext;

/// The description of the `rev` argument, for a tool that answers about a change.
const CHANGE_DESCRIPTION: &str = "A commit, A..B or A...B. By default, all that is not committed.";

/// JSON Schema keywords that could reject an added property, even one that `properties` lists.
const RESTRICTIVE_KEYWORDS: [&str; 7] = [
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "maxProperties",
    "propertyNames",
    "patternProperties",
];

/// Returns a declaration for each tool that the providers offer to agents. Warns about each tool
/// that cannot be listed or served.
pub fn declare_all(context: &ToolContext) -> Vec<Tool> {
    let report = list_offered_tools(context);

    let events = &context.loader.events;
    for failure in &report.failures {
        events.warning(&error::format_with_remedy(failure));
    }
    for refusal in report.refusals() {
        events.warning(refusal);
    }

    report
        .tools
        .into_iter()
        .filter(|offered| offered.reason_not_served.is_none())
        .map(declare_tool)
        .collect()
}

/// Lists the tools of all providers, or only the built-in plugins' tools if the config is broken.
fn list_offered_tools(context: &ToolContext) -> ToolsReport {
    let Ok(app) = context.load_app() else {
        // Most clients ask for the list only once, so an empty list would outlast the config's
        // repair. The error is not lost: each call of a tool reports it.
        return list_built_in_tools(context);
    };

    // This is `None` if `serve` was started outside a checkout.
    let start_folder = Folder::from_path(&context.access.start_dir).ok();
    let may_start_any_backend = |_: &ProviderEntry| true;
    tools::list(
        &app.config,
        &context.loader,
        start_folder.as_ref(),
        may_start_any_backend,
    )
}

/// Lists the built-in plugins' tools, without reading the config file.
fn list_built_in_tools(context: &ToolContext) -> ToolsReport {
    // `resolve_plugins` adds a provider for each built-in plugin that has tools.
    let mut config = Config::default();
    config.resolve_plugins(&PluginRecords(&context.loader.state));

    // These two arguments only affect backends, and the built-in plugins have none.
    let no_current_folder = None;
    let may_start_any_backend = |_: &ProviderEntry| true;
    tools::list(
        &config,
        &context.loader,
        no_current_folder,
        may_start_any_backend,
    )
}

fn declare_tool(offered: OfferedTool) -> Tool {
    let tool = offered.tool;
    // These are the title, output schema and annotations that a backend's MCP server gave its tool.
    // A plugin's own tool has none.
    let backend_details = tool.backend_details.unwrap_or_default();

    // Annotations are only hints, so malformed ones are dropped and the tool is still served.
    let backend_annotations: ToolAnnotations =
        serde_json::from_value(Value::Object(backend_details.annotations)).unwrap_or_default();
    let annotations = backend_annotations
        .read_only(tool.is_read_only)
        .open_world(offered.is_open_world);

    let mut added_arguments = Vec::new();
    if tool.compares {
        added_arguments.push((REVISION_ARGUMENT, CHANGE_DESCRIPTION));
    } else if offered.takes_revision {
        added_arguments.push((REVISION_ARGUMENT, REVISION_DESCRIPTION));
    }
    added_arguments.push((PROJECT_ARGUMENT, PROJECT_DESCRIPTION));
    let input_schema = served_input_schema(tool.input_schema, &added_arguments);
    let output_schema = backend_details.output_schema.and_then(served_output_schema);

    let mut declaration =
        Tool::new(offered.served_name, tool.description, input_schema).annotate(annotations);
    declaration.title = backend_details.title;
    declaration.output_schema = output_schema.map(Arc::new);
    declaration
}

/// Adds our arguments, each a name and a description, to a tool's input schema, unless the tool has
/// its own of that name. Also rewrites each `"type": [a, b]` as an `anyOf`, since some clients warn
/// about a list of types.
fn served_input_schema(
    mut schema: Map<String, Value>,
    added_arguments: &[(&str, &str)],
) -> Map<String, Value> {
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        for (name, description) in added_arguments {
            let argument_schema = json!({"type": "string", "description": description});
            properties.entry(*name).or_insert(argument_schema);
        }
    }
    split_union_types(&mut schema);
    schema
}

/// Adds `NOTES_KEY`, the property that holds a reply's warnings, to a tool's output schema.
///
/// Returns `None` if a reply with notes might not match the schema. The tool is then declared
/// without an output schema, since a client would reject such a reply.
fn served_output_schema(mut schema: Map<String, Value>) -> Option<Map<String, Value>> {
    if !can_add_property(&schema) {
        return None;
    }

    split_union_types(&mut schema);
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        let notes_schema = json!({
            "type": "array",
            "items": {"type": "string"},
            "description": "Says if this answer is stale or incomplete.",
        });
        properties.insert(NOTES_KEY.into(), notes_schema);
    }
    Some(schema)
}

/// Returns whether listing a new key under `properties` is enough to make the schema accept it.
fn can_add_property(schema: &Map<String, Value>) -> bool {
    let is_object = schema
        .get("type")
        .is_some_and(|type_name| type_name == "object");
    let is_restricted = RESTRICTIVE_KEYWORDS
        .iter()
        .any(|keyword| schema.contains_key(*keyword));
    is_object && !is_restricted
}
