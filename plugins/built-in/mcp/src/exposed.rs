//! Passes a call through to one of the server's own tools. The host has checked that the entry exposes it.

use serde_json::{Map, Value};

use crate::bindings::codeindex::sync::mcp::{self, CallError};
use crate::recipe::FIXED_ARGUMENTS;
use crate::{Reply, Request, Runner, Setback, Settings};

pub fn call(request: &Request, tool: &str, given: &str) -> Result<mcp::Reply, Setback> {
    let object =
        |json: &str| serde_json::from_str(json).map_err(|error| Setback::Broken(error.to_string()));
    let (mut arguments, mut all_settings): (Map<_, _>, Map<_, _>) =
        (object(given)?, object(&request.settings())?);
    let settings = Settings::parse(&request.settings())?;
    let runner = Runner::open(request, &settings, None)?;
    // Only the entry's arguments are filled in: a `${…}` in the caller's is just text.
    let fixed = all_settings.remove(FIXED_ARGUMENTS).unwrap_or_default();
    if let Value::Object(fixed) = runner.scope.substitute(fixed).map_err(Setback::Broken)? {
        arguments.extend(fixed);
    }
    // The reply is for the caller to read, so nothing in it but `isError` is taken for a failure.
    match runner
        .session
        .call_tool(tool, &Value::from(arguments).to_string())
    {
        Ok(reply) if reply.is_error => Err(Setback::Failed(
            Reply::new(reply.text, reply.structured, None).explanation(),
        )),
        Ok(reply) => Ok(reply),
        Err(CallError::Rejected(reason)) => Err(Setback::Broken(format!(
            "the server rejected {tool}: {reason}"
        ))),
        Err(CallError::Lost(reason)) => Err(Setback::Lost(reason)),
    }
}
