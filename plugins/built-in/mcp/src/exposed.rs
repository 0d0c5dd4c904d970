//! Passes a call through to one of the server's own tools. The host has already checked that the
//! provider's entry in the config lists the tool in `expose`.

use guest::host::mcp::{self, CallError};
use guest::host::types::Request;
use serde_json::{Map, Value};

use crate::RecipeError;
use crate::recipe::FIXED_ARGUMENTS;
use crate::reply::Reply;
use crate::runner::RecipeRunner;
use crate::settings::Settings;

/// Calls `tool` with the caller's arguments and the fixed arguments from the provider's entry. A
/// fixed argument replaces a caller's argument of the same name. Fails if the server's reply has
/// `isError`, and otherwise returns the reply unchanged.
pub fn call_tool(
    request: &Request,
    tool: &str,
    arguments_json: &str,
) -> Result<mcp::Reply, RecipeError> {
    let mut arguments = parse_json_object(arguments_json)?;
    // `Settings` has no field for the fixed arguments, so the settings are also read as plain JSON.
    let mut raw_settings = parse_json_object(&request.settings())?;
    let settings = Settings::parse(&request.settings())?;
    // The runner runs nothing here. It only provides the MCP session and the placeholders' values.
    let runner = RecipeRunner::open(request, &settings)?;

    // Placeholders are filled in only in the fixed arguments. A `${…}` from the caller is just
    // text.
    if let Some(fixed_template) = raw_settings.remove(FIXED_ARGUMENTS) {
        let filled = runner
            .placeholders
            .fill_json(fixed_template)
            .map_err(RecipeError::CallFailed)?;
        if let Value::Object(fixed_arguments) = filled {
            arguments.extend(fixed_arguments);
        }
    }

    // The reply is for the caller to interpret, so only `isError` counts as a failure.
    let all_arguments_json = Value::Object(arguments).to_string();
    match runner.session.call_tool(tool, &all_arguments_json) {
        Ok(reply) if reply.is_error => {
            // The `Reply` is only used to format the message, which needs no project path.
            let no_project_path = None;
            let error_reply = Reply::new(reply.text, reply.structured, no_project_path);
            Err(RecipeError::ToolFailed(error_reply.failure_message()))
        }
        Ok(reply) => Ok(reply),
        Err(CallError::Rejected(reason)) => Err(RecipeError::CallFailed(format!(
            "the server rejected {tool}: {reason}"
        ))),
        Err(CallError::Lost(reason)) => Err(RecipeError::ServerLost(reason)),
    }
}

fn parse_json_object(json: &str) -> Result<Map<String, Value>, RecipeError> {
    serde_json::from_str(json).map_err(|error| RecipeError::CallFailed(error.to_string()))
}
