//! Runs a [`Recipe`], the tool calls that are configured for an operation, in one MCP session.

use guest::host::log::{Level, log};
use guest::host::mcp::{CallError, Session};
use guest::host::queries::Query;
use guest::host::types::Request;
use serde_json::{Map, Value};

use crate::RecipeError;
use crate::classifier::{CallStatus, ReplyClassifier};
use crate::placeholders::Placeholders;
use crate::recipe::{Recipe, Step};
use crate::reply::Reply;
use crate::settings::Settings;

/// Whether to pass the project's path, under `repoArg`, to a tool that a recipe gives only by name.
/// A step with its own `arguments` is not affected.
#[derive(Clone, Copy, PartialEq)]
pub enum PathArgument {
    Send,
    Omit,
}

/// An MCP session, with the state that is needed to run recipes in it.
pub struct RecipeRunner<'a> {
    pub settings: &'a Settings,
    /// The latest reply that said that the server goes on working in the background. `None` if
    /// there was no such reply, or a later step has waited for that work.
    pub pending_announcement: Option<Reply>,
    pub session: Session,
    pub placeholders: Placeholders<'a>,
    pub classifier: ReplyClassifier<'a>,
}

impl<'a> RecipeRunner<'a> {
    /// Opens a session for any operation but a search.
    pub fn open(request: &'a Request, settings: &'a Settings) -> Result<Self, RecipeError> {
        Ok(Self {
            settings,
            pending_announcement: None,
            session: request.open_mcp().map_err(RecipeError::CallFailed)?,
            placeholders: Placeholders::new(request),
            classifier: ReplyClassifier {
                settings,
                project_path: request.project().map(|project| project.path),
                checks_busy_markers: true,
                checks_failure_markers: true,
            },
        })
    }

    /// Opens a session for a search, in which `${query}` and `${limit}` have values. The
    /// `failureMarkers` phrases are ignored, since the results may quote them from the user's code.
    pub fn open_for_search(
        request: &'a Request,
        settings: &'a Settings,
        query: &'a Query,
    ) -> Result<Self, RecipeError> {
        let mut runner = Self::open(request, settings)?;
        runner.placeholders.query = Some(query);
        runner.classifier.checks_failure_markers = false;
        Ok(runner)
    }

    /// Runs a recipe that does not index. Its replies may mention indexing that is in progress, so
    /// the `busyMarkers` phrases are ignored, here and for the rest of the session.
    pub fn run_ignoring_busy_markers(
        &mut self,
        recipe: &Recipe,
        path_argument: PathArgument,
    ) -> Result<Reply, RecipeError> {
        self.classifier.checks_busy_markers = false;
        self.run(recipe, path_argument)
    }

    /// Runs the steps of `recipe`, and keeps `pending_announcement` up to date. Returns the reply
    /// of the last step that succeeded, or an empty reply if every step was optional and failed.
    pub fn run(
        &mut self,
        recipe: &Recipe,
        path_argument: PathArgument,
    ) -> Result<Reply, RecipeError> {
        // `${reply<N>}` counts the steps of this recipe only.
        self.placeholders.replies.clear();

        let mut last_reply = Reply::default();
        for step in self.expand_into_steps(recipe, path_argument) {
            match self.run_step(&step) {
                Ok(reply) => {
                    self.update_pending_announcement(&step, &reply);
                    self.placeholders.replies.push(reply.clone());
                    last_reply = reply;
                }
                // `Busy` and `ServerLost` end the recipe even in an optional step.
                Err(
                    RecipeError::ToolFailed(reason)
                    | RecipeError::CallFailed(reason)
                    | RecipeError::Misconfigured(reason),
                ) if step.optional => {
                    let message = format!("going on without {}: {reason}", step.tool);
                    log(Level::Info, &message);
                    // An empty reply keeps the numbering of `${reply<N>}` for the later steps.
                    self.placeholders.replies.push(Reply::default());
                }
                Err(RecipeError::ToolFailed(reason)) => {
                    let message = self.prepend_hint(&step, reason)?;
                    return Err(RecipeError::ToolFailed(message));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(last_reply)
    }

    /// Records whether background work is still outstanding after `step` has succeeded.
    fn update_pending_announcement(&mut self, step: &Step, reply: &Reply) {
        if step.until.is_some() {
            // A step with `until` has waited for any work that an earlier step started.
            self.pending_announcement = None;
        } else if reply.announces_background_work(&self.settings.async_index_markers) {
            self.pending_announcement = Some(reply.clone());
        }
    }

    /// Puts the step's `hint`, if it has one, on a line before the `reason` for its failure. Fails
    /// if a placeholder in the hint has no value.
    fn prepend_hint(&self, step: &Step, reason: String) -> Result<String, RecipeError> {
        let Some(template) = &step.hint else {
            return Ok(reason);
        };
        let hint = self
            .placeholders
            .fill_text(template)
            .map_err(RecipeError::CallFailed)?;
        Ok(format!("{hint}\n{reason}"))
    }

    /// Flattens `recipe` into a list of steps.
    fn expand_into_steps(&self, recipe: &Recipe, path_argument: PathArgument) -> Vec<Step> {
        match recipe {
            Recipe::Tool(name) => vec![self.step_for_tool_name(name, path_argument)],
            // `{"tool": …, "hits": …}` only adds how to parse the search results, so such a step
            // gets the default arguments too.
            Recipe::Step(step) if step.is_name_with_hits() => {
                vec![self.step_for_tool_name(&step.tool, path_argument)]
            }
            Recipe::Step(step) => vec![Step::clone(step)],
            Recipe::List(recipes) => recipes
                .iter()
                .flat_map(|inner| self.expand_into_steps(inner, path_argument))
                .collect(),
        }
    }

    /// Returns a step that calls the tool `name` with the default arguments.
    fn step_for_tool_name(&self, name: &str, path_argument: PathArgument) -> Step {
        let mut arguments = Map::new();
        if path_argument == PathArgument::Send {
            arguments.insert(self.settings.repo_arg.clone(), "${projectPath}".into());
        }
        if self.placeholders.query.is_some() {
            arguments.insert("query".into(), "${query}".into());
        }
        Step {
            tool: name.to_owned(),
            arguments,
            ..Step::default()
        }
    }

    /// Calls the step's tool. If the step has `until`, repeats the call until `times` replies in a
    /// row have met that condition.
    fn run_step(&self, step: &Step) -> Result<Reply, RecipeError> {
        let template = Value::Object(step.arguments.clone());
        let arguments = self
            .placeholders
            .fill_json(template)
            .map_err(RecipeError::CallFailed)?;
        let arguments_json = arguments.to_string();

        let Some(until) = &step.until else {
            return self.call_tool(step, &arguments_json);
        };

        let required_matches = step.times.unwrap_or(1);
        let mut consecutive_matches = 0;
        let mut backoff = self.settings.poll_backoff();
        loop {
            let reply = self.call_tool(step, &arguments_json)?;
            if reply.meets(until) {
                consecutive_matches += 1;
            } else {
                consecutive_matches = 0;
            }
            if consecutive_matches >= required_matches {
                return Ok(reply);
            }

            // The backoff starts short, and grows with every call.
            let backoff_delay = backoff.next_delay();
            let delay = if consecutive_matches == 0 {
                backoff_delay
            } else {
                // After a match, wait a whole interval. With a shorter delay, a server that says
                // "done" only briefly could match `times` times in a row.
                self.settings.poll_interval()
            };
            std::thread::sleep(delay);
        }
    }

    /// Calls the step's tool once, and returns the reply if it means success.
    fn call_tool(&self, step: &Step, arguments_json: &str) -> Result<Reply, RecipeError> {
        let project_path = self.classifier.project_path.as_deref();
        let (reply, call_status) = match self.session.call_tool(&step.tool, arguments_json) {
            Ok(raw_reply) => {
                let call_status = if raw_reply.is_error {
                    CallStatus::ToolError
                } else {
                    CallStatus::Returned
                };
                let reply = Reply::new(raw_reply.text, raw_reply.structured, project_path);
                (reply, call_status)
            }
            Err(CallError::Rejected(reason)) => {
                // A rejection is classified like a reply, since its text may say "busy" too.
                let no_structured_json = None;
                let reply = Reply::new(reason, no_structured_json, project_path);
                (reply, CallStatus::Rejected)
            }
            Err(CallError::Lost(reason)) => return Err(RecipeError::ServerLost(reason)),
        };

        self.classifier.check(step, &reply, call_status)?;
        Ok(reply)
    }
}
