//! Passes a call through to one of the server's own tools. The host has checked that the entry exposes it.

use serde_json::{Map, Value};

use crate::recipe::{FIXED_ARGUMENTS, Step};
use crate::{Reply, Request, Runner, Setback, Settings};

pub fn call(request: &Request, tool: &str, given: &str) -> Result<Reply, Setback> {
    let object = |json: &str| serde_json::from_str(json).map_err(|error| Setback::Broken(error.to_string()));
    let (mut arguments, mut all_settings): (Map<_, _>, Map<_, _>) = (object(given)?, object(&request.settings())?);
    let settings = Settings::parse(&request.settings())?;
    let mut runner = Runner::open(request, &settings, None)?;
    // Only the entry's arguments are filled in: a `${…}` in the caller's is just text.
    let fixed = all_settings.remove(FIXED_ARGUMENTS).unwrap_or_default();
    if let Value::Object(fixed) = runner.scope.substitute(fixed).map_err(Setback::Broken)? {
        arguments.extend(fixed);
    }
    (runner.judge.heeds_busy_markers, runner.judge.may_quote_code) = (false, true);
    runner.call(&Step { tool: tool.into(), ..Step::default() }, &Value::from(arguments).to_string())
}
