//! Runs a recipe's steps in one session, and judges each reply.

use serde_json::{Map, Value};

use crate::bindings::codeindex::sync::log::{Level, log};
use crate::bindings::codeindex::sync::mcp::{CallError, Session};
use crate::placeholders::Scope;
use crate::recipe::{Comparison, Condition, Recipe, Step};
use crate::{Query, Request, Settings, text};

/// The defaults of `busyMarkers`.
const CLEAR_BUSY_MARKERS: [&str; 3] = ["another indexer", "already in progress", "already indexing this project"];
/// A default too, but not against a reply that says that it succeeded: versions are "locked by" files.
const VAGUE_BUSY_MARKER: &str = "locked by";

pub enum Setback {
    Busy(String),
    /// The tool reported a failure; the session is still usable.
    Failed(String),
    /// The call never reached the tool, so repeating it in this session is pointless.
    Broken(String),
    /// No later attempt will do better, until the provider's entry or its server changes.
    Misconfigured(String),
}

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    /// The text without the project's path, whose words must not pass for markers.
    pub prose: String,
    /// `structuredContent` and the text as JSON, where there are such.
    documents: Vec<Value>,
}

impl Reply {
    pub fn field(&self, pointer: &str) -> Option<&Value> {
        self.documents.iter().find_map(|json| json.pointer(pointer))
    }

    fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Text(marker) => text::has(&self.prose, marker),
            Condition::Field(test) => self.field(&test.pointer).is_some_and(|found| match &test.comparison {
                Comparison::Equals(value) => same(found, value),
                Comparison::NotEquals(value) => !same(found, value),
            }),
        }
    }

    fn status(&self) -> Option<&str> {
        self.field("/status")?.as_str()
    }

    /// Whether a JSON reply says that the tool succeeded, if it says so either way.
    fn verdict(&self) -> Option<bool> {
        ["/success", "/ok"].into_iter().find_map(|pointer| self.field(pointer)?.as_bool())
    }

    /// Whether a JSON reply says, in one of the usual ways, that the tool failed.
    fn admits_failure(&self) -> bool {
        let has_error = self
            .field("/error")
            .is_some_and(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()));
        self.verdict().map_or(has_error, |succeeded| !succeeded) || matches!(self.status(), Some("error" | "failed"))
    }

    /// An empty list of markers turns this off altogether.
    fn only_announces(&self, markers: &[String]) -> bool {
        let is_under_way = matches!(self.status(), Some("started" | "queued" | "pending" | "running"));
        text::has_any(&self.prose, markers)
            || (!markers.is_empty() && (is_under_way || text::only_says_started(&self.prose)))
    }

    pub fn summary(&self) -> String {
        let stated = ["/error", "/summary", "/message"]
            .iter()
            .find_map(|pointer| self.field(pointer)?.as_str().filter(|text| !text.is_empty()));
        match (stated, serde_json::from_str::<Value>(&self.text)) {
            (Some(stated), _) => stated.into(),
            (None, Ok(Value::Object(mut fields))) => {
                fields.retain(|_, field| !field.is_object() && !field.is_array());
                Value::from(fields).to_string()
            }
            (None, _) => text::summary_line(&self.text, &self.prose).into(),
        }
    }

    /// For a failure, where any line may hold the cause or its remedy.
    fn explanation(&self) -> String {
        match self.text.trim() {
            "" => "the tool failed and gave no reason".into(),
            text if text.starts_with('{') && self.field("/error").is_some_and(Value::is_string) => self.summary(),
            text => text.into(),
        }
    }
}

fn same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|number| Some(number) == b.as_f64())
}

pub struct Runner<'a> {
    pub settings: &'a Settings,
    /// A reply that announced work which no later step has waited for.
    pub announcement: Option<Reply>,
    pub session: Session,
    scope: Scope<'a>,
    /// Off when only reading, since a status may well say "already in progress".
    heeds_busy_markers: bool,
}

impl<'a> Runner<'a> {
    pub fn open(request: &'a Request, settings: &'a Settings, query: Option<&'a Query>) -> Result<Self, Setback> {
        Ok(Self {
            settings,
            announcement: None,
            session: request.open_mcp().map_err(Setback::Broken)?,
            scope: Scope::new(request, query),
            heeds_busy_markers: true,
        })
    }

    /// Like `run`, for a recipe that asks something and so cannot be busy.
    pub fn read(&mut self, recipe: &Recipe, with_path: bool) -> Result<Reply, Setback> {
        self.heeds_busy_markers = false;
        self.run(recipe, with_path)
    }

    /// Returns the last reply. `with_path` gives the project's path to bare tool names.
    pub fn run(&mut self, recipe: &Recipe, with_path: bool) -> Result<Reply, Setback> {
        self.scope.replies.clear();
        let mut last = Reply::default();
        for step in self.steps(recipe, with_path) {
            let reply = match self.run_step(&step) {
                Ok(reply) => {
                    if step.until.is_some() {
                        self.announcement = None;
                    } else if reply.only_announces(&self.settings.async_index_markers) {
                        self.announcement = Some(reply.clone());
                    }
                    last = reply.clone();
                    reply
                }
                Err(Setback::Failed(reason) | Setback::Broken(reason) | Setback::Misconfigured(reason))
                    if step.optional =>
                {
                    log(Level::Info, &format!("going on without {}: {reason}", step.tool));
                    Reply::default()
                }
                Err(Setback::Failed(reason)) if let Some(hint) = &step.hint => {
                    let hint = self.scope.interpolate(hint).map_err(Setback::Broken)?;
                    return Err(Setback::Failed(format!("{hint}\n{reason}")));
                }
                Err(setback) => return Err(setback),
            };
            self.scope.replies.push(reply);
        }
        Ok(last)
    }

    fn steps(&self, recipe: &Recipe, with_path: bool) -> Vec<Step> {
        match recipe {
            Recipe::Step(step) => vec![(**step).clone()],
            Recipe::List(list) => list.iter().flat_map(|item| self.steps(item, with_path)).collect(),
            Recipe::Tool(name) => {
                let mut arguments = Map::new();
                if with_path {
                    arguments.insert(self.settings.repo_arg.clone(), "${projectPath}".into());
                }
                if self.scope.query.is_some() {
                    arguments.insert("query".into(), "${query}".into());
                }
                vec![Step { tool: name.clone(), arguments, ..Step::default() }]
            }
        }
    }

    fn run_step(&mut self, step: &Step) -> Result<Reply, Setback> {
        let arguments = Value::Object(step.arguments.clone());
        let arguments = self.scope.substitute(arguments).map_err(Setback::Broken)?.to_string();
        let Some(until) = &step.until else {
            return self.call(step, &arguments);
        };
        let mut gaps = self.settings.poll_gaps();
        let mut streak = 0;
        loop {
            let reply = self.call(step, &arguments)?;
            streak = if reply.meets(until) { streak + 1 } else { 0 };
            if streak >= step.times.unwrap_or(1) {
                return Ok(reply);
            }
            // Confirmations are a whole interval apart, or a brief false "done" would pass.
            let gap = gaps.next().filter(|_| streak == 0);
            std::thread::sleep(gap.unwrap_or(self.settings.poll_interval()));
        }
    }

    fn call(&self, step: &Step, arguments: &str) -> Result<Reply, Setback> {
        let (text, structured, is_error, rejected) = match self.session.call_tool(&step.tool, arguments) {
            Ok(reply) => (reply.text, reply.structured, reply.is_error, false),
            Err(CallError::Rejected(text)) => (text, None, true, true),
            Err(CallError::Lost(reason)) => return Err(Setback::Broken(reason)),
        };
        let documents = structured.iter().chain([&text]);
        let documents = documents.filter_map(|json| serde_json::from_str(json).ok()).collect();
        let text = structured.filter(|_| text.is_empty()).unwrap_or(text);
        let reply = Reply { prose: self.scope.without_path(&text), documents, text };
        let any = |conditions: &[Condition]| conditions.iter().any(|test| reply.meets(test));
        // Search results quote the user's code, which may hold any marker.
        let quotes_code = self.scope.query.is_some();
        let marked_failure = !quotes_code && text::has_any(&reply.prose, &self.settings.failure_markers);
        if let Some(line) = self.busy_line(&reply).filter(|_| self.heeds_busy_markers) {
            Err(Setback::Busy(line))
        } else if any(&step.busy_when) {
            Err(Setback::Busy(reply.summary()))
        } else if rejected {
            let setback = if text::disowns(&reply.text, &step.tool) { Setback::Misconfigured } else { Setback::Broken };
            Err(setback(format!("the server rejected {}: {}", step.tool, reply.text)))
        } else if is_error && text::disowns(&reply.text, &step.tool) {
            Err(Setback::Misconfigured(reply.explanation()))
        } else if is_error || marked_failure || reply.admits_failure() || any(&step.fail_when) {
            Err(Setback::Failed(reply.explanation()))
        } else {
            Ok(reply)
        }
    }

    /// What the server says if it refuses to run this tool without arguments.
    pub fn refusal_of(&self, tool: &str) -> Option<String> {
        match self.session.call_tool(tool, "{}") {
            Ok(reply) => reply.is_error.then_some(reply.text),
            Err(CallError::Rejected(reason) | CallError::Lost(reason)) => Some(reason),
        }
    }

    /// The line of the reply that holds a busy marker.
    pub fn busy_line(&self, reply: &Reply) -> Option<String> {
        let takes_its_word = reply.verdict() == Some(true) && self.settings.busy_markers.is_none();
        let markers = match &self.settings.busy_markers {
            Some(own) => own.iter().map(String::as_str).collect(),
            None if takes_its_word => CLEAR_BUSY_MARKERS.to_vec(),
            None => [&CLEAR_BUSY_MARKERS[..], &[VAGUE_BUSY_MARKER]].concat(),
        };
        let is_busy = |line: &&str| markers.iter().any(|marker| text::has_word(&self.scope.without_path(line), marker));
        // A report of success may quote anything, so only what it says at the top counts.
        let statements =
            reply.documents.iter().filter_map(Value::as_object).flat_map(Map::values).filter_map(Value::as_str);
        let lines: Vec<_> = if takes_its_word { statements.collect() } else { reply.text.lines().collect() };
        lines.into_iter().find(is_busy).map(str::to_owned)
    }
}
