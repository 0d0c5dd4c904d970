//! Fills in `${…}` in a step's arguments.

use serde_json::Value;

use crate::bindings::codeindex::sync::files::ChangeKind;
use crate::bindings::codeindex::sync::types::Project;
use crate::recipe::{PLACEHOLDERS, reply_reference, split_placeholder};
use crate::{Query, Reply, Request};

pub struct Scope<'a> {
    pub query: Option<&'a Query>,
    /// The reply of each step run so far.
    pub replies: Vec<Reply>,
    request: &'a Request,
    project: Option<Project>,
}

impl<'a> Scope<'a> {
    pub fn new(request: &'a Request, query: Option<&'a Query>) -> Self {
        Self {
            query,
            replies: Vec::new(),
            request,
            project: request.project(),
        }
    }

    /// A string that is nothing but one placeholder takes the type of its value.
    pub fn substitute(&self, value: Value) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => match split_placeholder(&text) {
                Some(("", name, "")) => self.lookup(name)?,
                _ => self.interpolate(&text)?.into(),
            },
            Value::Array(items) => {
                let items = items.into_iter().map(|item| self.substitute(item));
                Value::Array(items.collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let fields = fields
                    .into_iter()
                    .map(|(key, item)| Ok((key, self.substitute(item)?)));
                Value::Object(fields.collect::<Result<_, String>>()?)
            }
            other => other,
        })
    }

    pub fn interpolate(&self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, name, after)) = split_placeholder(text) {
            filled += before;
            match self.lookup(name)? {
                Value::String(value) => filled += &value,
                other => filled += &other.to_string(),
            }
            text = after;
        }
        Ok(filled + text)
    }

    fn lookup(&self, name: &str) -> Result<Value, String> {
        if let Some((step, pointer)) = reply_reference(name) {
            let reply = self.replies.get(step);
            let whole_text = reply
                .filter(|_| pointer.is_empty())
                .map(|reply| reply.text.as_str().into());
            return reply
                .and_then(|reply| reply.field(pointer).cloned())
                .or(whole_text)
                .ok_or_else(|| {
                    format!(
                        "${{{name}}}: the reply of step {} has no {pointer}",
                        step + 1
                    )
                });
        }
        let absent = || format!("${{{name}}} has no value in this operation");
        let project = || self.project.as_ref().ok_or_else(absent);
        let query = || self.query.ok_or_else(absent);
        Ok(match name {
            "projectPath" => project()?.path.as_str().into(),
            "projectName" => project()?.name.as_str().into(),
            "projectId" => project()?.id.as_str().into(),
            "head" => self.request.head().into(),
            "branch" => self
                .request
                .branch()?
                .ok_or("${branch} has no value, since HEAD is detached")?
                .into(),
            "remoteUrl" => self
                .request
                .remote_url()?
                .ok_or("${remoteUrl} has no value: there is no remote")?
                .into(),
            "changed" => self.changes(|kind| kind != ChangeKind::Deleted)?,
            "added" => self.changes(|kind| kind == ChangeKind::Added)?,
            "modified" => self.changes(|kind| kind == ChangeKind::Modified)?,
            "deleted" => self.changes(|kind| kind == ChangeKind::Deleted)?,
            "query" => query()?.text().into(),
            "limit" => query()?.limit().into(),
            _ => {
                return Err(format!(
                    "${{{name}}} is none of {}",
                    PLACEHOLDERS.join(", ")
                ));
            }
        })
    }

    fn changes(&self, wanted: impl Fn(ChangeKind) -> bool) -> Result<Value, String> {
        let changes = self.request.checkout()?.changes().into_iter();
        Ok(changes
            .filter(|change| wanted(change.kind))
            .map(|change| change.path)
            .collect())
    }
}
