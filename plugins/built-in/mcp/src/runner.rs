//! Runs a recipe's steps in one session, and has each reply judged.

use serde_json::{Map, Value};

use crate::bindings::codeindex::sync::log::{Level, log};
use crate::bindings::codeindex::sync::mcp::{CallError, Session};
use crate::judge::{Ending, Judge, Setback};
use crate::placeholders::Scope;
use crate::recipe::{Recipe, Step};
use crate::reply::Reply;
use crate::{Query, Request, Settings};

pub struct Runner<'a> {
    pub settings: &'a Settings,
    /// A reply that announced work which no later step has waited for.
    pub announcement: Option<Reply>,
    pub session: Session,
    pub scope: Scope<'a>,
    pub judge: Judge<'a>,
}

impl<'a> Runner<'a> {
    pub fn open(
        request: &'a Request,
        settings: &'a Settings,
        query: Option<&'a Query>,
    ) -> Result<Self, Setback> {
        Ok(Self {
            settings,
            announcement: None,
            session: request.open_mcp().map_err(Setback::Broken)?,
            scope: Scope::new(request, query),
            judge: Judge {
                settings,
                project_path: request.project().map(|project| project.path),
                heeds_busy_markers: true,
                is_search: query.is_some(),
            },
        })
    }

    /// Like `run`, for a recipe that asks something and so cannot be busy.
    pub fn read(&mut self, recipe: &Recipe, with_path: bool) -> Result<Reply, Setback> {
        self.judge.heeds_busy_markers = false;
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
                Err(
                    Setback::Failed(reason)
                    | Setback::Broken(reason)
                    | Setback::Misconfigured(reason),
                ) if step.optional => {
                    log(
                        Level::Info,
                        &format!("going on without {}: {reason}", step.tool),
                    );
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
            Recipe::Step(step) if step.is_name_with_hits() => {
                self.steps(&Recipe::Tool(step.tool.clone()), with_path)
            }
            Recipe::Step(step) => vec![(**step).clone()],
            Recipe::List(list) => list
                .iter()
                .flat_map(|item| self.steps(item, with_path))
                .collect(),
            Recipe::Tool(name) => {
                let mut arguments = Map::new();
                if with_path {
                    arguments.insert(self.settings.repo_arg.clone(), "${projectPath}".into());
                }
                if self.scope.query.is_some() {
                    arguments.insert("query".into(), "${query}".into());
                }
                vec![Step {
                    tool: name.clone(),
                    arguments,
                    ..Step::default()
                }]
            }
        }
    }

    fn run_step(&mut self, step: &Step) -> Result<Reply, Setback> {
        let arguments = Value::Object(step.arguments.clone());
        let arguments = self
            .scope
            .substitute(arguments)
            .map_err(Setback::Broken)?
            .to_string();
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
        let (text, structured, ending) = match self.session.call_tool(&step.tool, arguments) {
            Ok(reply) if reply.is_error => (reply.text, reply.structured, Ending::ToolError),
            Ok(reply) => (reply.text, reply.structured, Ending::Returned),
            Err(CallError::Rejected(text)) => (text, None, Ending::Rejected),
            Err(CallError::Lost(reason)) => return Err(Setback::Lost(reason)),
        };
        self.judge.judge(
            step,
            Reply::new(text, structured, self.judge.project_path.as_deref()),
            ending,
        )
    }

    /// What the server says if it refuses to run this tool without arguments.
    pub fn refusal_of(&self, tool: &str) -> Option<String> {
        match self.session.call_tool(tool, "{}") {
            Ok(reply) => reply.is_error.then_some(reply.text),
            Err(CallError::Rejected(reason) | CallError::Lost(reason)) => Some(reason),
        }
    }
}
